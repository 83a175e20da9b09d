"""A struct argument meets its declaration member by member, under either compiler."""

import numpy as np
import pytest

import labkit
from labkit import LabkitError, Launch, Struct, Tensor, check_kernel, views

SOURCE = """#include <cuda_fp16.h>
struct Empty {};
struct Base { char tag; };
template <class T, int N> struct Dims { T at[N][2]; };
struct alignas(32) Wide { short s; };
enum Mode { A, B, C };
struct All : Empty, Base {
    static const int shared = 9;
    Dims<long long, 1> dims;
    Wide wide[2];
    alignas(16) int n;
    union { int i; double d; };
    unsigned low : 3; int high : 7;
    __half h; Mode mode; bool on; int2 pair;
    const float* p[2];
};
__global__ void all(All a, double* out) {
    double seen[] = {1. * a.tag, 1. * a.dims.at[0][0], 1. * a.dims.at[0][1], 1. * a.wide[0].s,
        1. * a.wide[1].s, 1. * a.n, a.d, 1. * a.low, 1. * a.high, __half2float(a.h), 1. * a.mode, 1. * a.on,
        1. * a.pair.x, 1. * a.pair.y, a.p[0][0], 1. * !a.p[1]};
    for (int k = 0; k < 16; k++) out[k] = seen[k];
}
struct Sizes { __device__ Sizes(int); long long rows, cols; };
struct View { float* data; int sizes[2]; int strides[2]; };
struct Padded { char c; alignas(8) int n; };
struct Counts { unsigned u; int n; };
__global__ void sizes(Sizes s, char* x) { x[s.rows * s.cols] = 1; }
__global__ void view(View v) { v.data[v.sizes[1] * v.strides[0]] = 1; }
__global__ void padded(Padded s, char* x) { x[s.n] = 1; }
__device__ long long count(Counts c) { return c.n; }
__global__ void copied(Counts c, char* x) { Counts d = c; if (threadIdx.x < count(d)) x[0] = 1; }
__global__ void wide(Counts c, char* x) { x[c.u] = 1; }
void launch(Sizes s, char* x) { sizes<<<1, 1>>>(s, x); }
"""
ALL = {
    "tag": ("int8", 1),
    "dims": Struct({"at": ("int64", [2, 2**40])}),
    "wide": ("int16", [4, 5]),
    "n": ("int32", -6),
    "d": ("float64", 7.5),
    "low": ("uint32", 5),
    "high": ("int32", -9),
    "h": ("float16", 0.5),
    "mode": ("int32", 2),
    "on": ("bool", True),
    "pair": ("int32", [12, 13]),
    "first": Tensor(1, fill=14),
    "second": None,
}
X = Tensor(16, "int8")


def check(name, struct, x=X, source=SOURCE):
    args = {"s": Struct(struct) if isinstance(struct, dict) else struct} | (
        {} if name == "view" else {"x": x}
    )
    return check_kernel(source, Launch(1, 1, args), name=name)


def test_each_member_gets_its_value(either_compiler):
    right = np.array([1, 2, 2**40, 4, 5, -6, 7.5, 5, -9, 0.5, 2, 1, 12, 13, 14, 1])
    launch = Launch(1, 1, {"a": Struct(ALL), "out": Tensor(16, "float64")})
    # Reading the signed bit field shifts bits out, which needs a mark.
    report = check_kernel(SOURCE, launch, name="all", reference={"out": lambda i: right[i]}, wraps=[19])
    assert (report.verdict, report.tensors[-1].complete) == ("clean", True)


TWO, DATA = ("int32", [1, 1]), Tensor(4)


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("sizes", {"rows": ("int32", 3), "cols": ("int32", 5)}, "s.rows is int32, .* `long long rows`"),
        ("sizes", {"rows": ("int64", 3)}, "end before the member `long long cols`"),
        ("sizes", {"a": ("int64", [3, 5]), "b": ("int8", 0)}, "no member left for field s.b"),
        ("sizes", {"rows": ("float64", 3), "cols": ("int64", 5)}, "s.rows is float64"),
        ("sizes", {"rows": DATA, "cols": ("int64", 5)}, "s.rows is a tensor"),
        ("sizes", {"cols": ("int64", 3), "rows": ("int64", 5)}, "s.cols meets the member `long long rows`"),
        ("view", {"data": Tensor(4, "float16"), "sizes": TWO, "strides": TWO}, "tensor of float16"),
        ("view", {"data": ("uint64", 4096), "sizes": TWO, "strides": TWO}, "s.data is uint64"),
        ("view", {"data": DATA, "sizes": ("int32", 1), "strides": ("int32", [1] * 3)}, r"`int sizes\[2\]`"),
        ("all", ALL | {"low": ("uint32", 8)}, "does not fit in 3 bits"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(either_compiler, name, fields, cause):
    with pytest.raises(LabkitError, match=cause):
        check(name, fields)


def test_so_is_one_for_a_launcher():
    with pytest.raises(LabkitError, match="does not fit `Sizes`"):
        check_kernel(SOURCE, labkit.Launcher("launch", {"s": Struct({"a": TWO}), "x": X}))


@pytest.mark.parametrize(
    ("name", "struct"),
    [
        ("sizes", {"height": ("uint64", 4), "inner": Struct({"width": ("int64", 5)})}),
        ("sizes", np.array((4, 5), [("rows", "i8"), ("cols", "i8")])[()]),
        ("sizes", np.array(([(4,), (5,)],), [("both", [("n", "i8")], 2)])[()]),
        ("padded", {"c": ("int8", 1), "n": ("int32", 20)}),
        ("padded", {"c": ("int8", 1), "padding": ("int32", 0), "n": ("int32", 20)}),
    ],
)
def test_other_right_descriptions(either_compiler, name, struct):
    assert check(name, struct).findings[0].index == 20


def test_ptx_with_no_debug_information_is_laid_out_as_c_does():
    ptx = labkit.ptx(SOURCE, name="sizes")
    assert check("sizes", {"a": ("int64", [4, 5])}, source=ptx).findings[0].index == 20


@pytest.mark.parametrize(("name", "field"), [("copied", "n"), ("wide", "u")])
def test_a_value_too_large_for_its_member_is_a_narrowing(either_compiler, name, field):
    fields, x = {"u": ("uint32", 2**31), "n": ("int32", 1)}, Tensor(2**33, "int8")
    assert check(name, fields, x).verdict == "clean"
    first = check(name, fields | {field: ("int32", 2**32)}, x).findings[0]
    assert (first.kind, first.exact, first.machine, first.bits) == ("narrowing", 2**32, 0, 32)


@pytest.mark.slow
def test_nor_is_it_clean_where_a_copy_hides_it(either_compiler):
    source = """struct Big { int table[320], n; };
    __device__ long long count(Big b) { return b.n; }
    __global__ void k(Big b, char* x) { Big d = b; if (threadIdx.x < count(d)) x[0] = 1; }"""
    report = check("k", {"table": ("int32", [0] * 320), "n": ("int32", 2**32)}, source=source)
    assert report.verdict != "clean"
    assert "`s.n`" in views.text(report)
