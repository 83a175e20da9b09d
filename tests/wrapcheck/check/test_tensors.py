"""What a tensor's description promises (fill, range, strides, written), and what it leaves unknown."""

import dataclasses
import itertools

import numpy as np
import pytest

from labkit import LabkitError, Launch, Launcher, Tensor, check_kernel
from tests.wrapcheck.answers import assert_open, assert_proved
from wrapcheck.model.launch_file import LaunchFile

SOURCE = """#define I ((long long)blockIdx.x * blockDim.x + threadIdx.x)
__global__ void flat(float* y, long long n) { if (I < n) y[I] = 1; }
__global__ void loop(float* y, long long n) { for (long long i = I; i < n; i += gridDim.x * 256LL) y[i] = 1; }
__global__ void holes(float* y, long long n) { if (I < n && threadIdx.x != 77) y[I] = 1; }
__global__ void late(float* y, long long n) { if (I + 1 < n) y[I + 1] = 1; }
__global__ void mixed(float* y, long long n) { y[blockIdx.x * 7919LL % gridDim.x * 256 + threadIdx.x] = 1; }
__global__ void across(float* y, long long n) { y[threadIdx.x * (n / 256) + blockIdx.x] = 1; }
__global__ void rows(float* y, long long pitch) { y[blockIdx.x * pitch + threadIdx.x] = 1; }
__global__ void gather(const float* x, const int* ids, const int* add, float* y) {
    y[I] = x[ids[I] * 128 + 5] + add[I];
}
void halves(float* y, long long n, long long second) {
    flat<<<n / 512, 256>>>(y, n / 2);
    if (second > 0) flat<<<n / 512, 256>>>(y + n / 2, second);
    if (second < 0) cudaMemset(y + n / 2, 0, -second * 4);
}
void idle(float* y) {}
__global__ void tiles(float* y, long long rows, long long cols) {
    long long row = blockIdx.x * 16 + threadIdx.x, col = blockIdx.y * 16 + threadIdx.y;
    if (row < rows && col < cols) y[row * cols + col] = 1;
}
"""
SMALL, LARGE = 2**12, 2**32


def write(name, size, n=None, written=False):
    blocks = min(size // 256, 1000) if name == "loop" else size // 256
    launch = Launch(blocks, 256, {"y": Tensor(size, written=written), "n": size if n is None else n})
    return check_kernel(SOURCE, launch, name=name)


def gather(ids):
    args = {"x": Tensor([2**25, 128]), "ids": ids, "add": Tensor(2**20, "int32", "zeros"), "y": Tensor(2**20)}
    return check_kernel(SOURCE, Launch(2**12, 256, args), name="gather")


@pytest.mark.parametrize("size", [2, 3, 4, 5, 2**40])
@pytest.mark.parametrize(("dtype", "ends"), [("int8", (-128, 127)), ("uint64", (3, 2**64 - 1))])
def test_a_range_has_both_ends_early_and_late(size, dtype, ends):
    tensor = Tensor(size, dtype, range=ends)
    early, late = (tensor.at(np.array(index)).tolist() for index in ([0, 1], [size - 2, size - 1]))
    assert set(early) == set(late) == set(ends)
    assert tensor.at(tensor.sample()).min() == ends[0]
    assert dataclasses.replace(tensor, set={1: 7}).at(np.arange(2)).tolist() == [ends[1], 7]


def test_the_top_of_a_range_overflows():
    right = gather(Tensor(2**20, "int32", range=(0, 2**24 - 1)))
    assert (right.verdict, right.cautions) == ("clean", ())
    assert gather(Tensor(2**20, "int32", range=(0, 2**24))).findings[0].kind == "overflow"


def test_an_index_table_with_no_fill_is_asked_for():
    report = gather(Tensor(2**20, "int32"))
    assert_open(report, "data")
    assert "line 10" in report.message and "`ids`" in report.message
    assert_proved(gather(Tensor(2**20, "int32", "zeros")))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"range": [0, 1e6], "dtype": "float16"}, "fits in float16"),
        ({"range": [0.5, 0.25], "dtype": "float32"}, "empty"),
        ({"range": 5}, r"\[low, high\]"),
        ({"range": [5, 4]}, "empty"),
        ({"range": [0, "2^31"]}, "does not fit in int32"),
        ({"range": [0, 4], "set": {"1": 5}}, "fill or set has 5"),
        ({"range": [0, 4], "fill": "arange"}, "fill or set has 11"),
        ({"written": "yes"}, "true or false"),
        ({"strides": [1]}, "each axis"),
        ({"strides": [4, -1]}, "negative"),
        ({"strides": ["2^60", 1]}, "limit"),
        ({"strides": [1, 1], "written": True}, "overlap"),
        ({"strides": [8, 1], "fill": [0] * 12}, "storage has 20"),
    ],
)
def test_a_mistake_is_named(keys, cause):
    tensor = {"name": "x", "shape": [3, 4], "dtype": "int32"} | keys
    with pytest.raises(LabkitError, match=cause):
        LaunchFile({"grid": 1, "block": 1, "args": [tensor]}).launch()


@pytest.mark.parametrize("strides", [(12, 4, 1), (1, 2, 6), (100, 0, 3), (2, 40, 7)])
def test_a_views_elements_are_numbered_in_order(strides):
    tensor = Tensor([2, 3, 4], strides=strides)
    places = sorted({int(np.dot(at, strides)) for at in itertools.product(range(2), range(3), range(4))})
    assert tensor.elements.place(np.arange(tensor.elements.count)).tolist() == places
    assert np.flatnonzero(tensor.elements.hold(np.arange(tensor.size))).tolist() == places


@pytest.mark.parametrize("count", [8, 2**23])
def test_a_view_is_bounded_by_its_storage_and_its_gaps_need_no_writing(count):
    def rows(pitch, **options):
        y = Tensor([count, 256], strides=[1000, 1], written=True)
        return check_kernel(SOURCE, Launch(count, 256, {"y": y, "pitch": pitch}), name="rows", **options)

    assert rows(1000, reference={"y": np.ones_like}).verdict == "clean"
    assert rows(1001).findings[0].kind == "out_of_bounds"
    assert rows(256).findings[0].kind == "unwritten"


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.parametrize(
    ("name", "short"), [("flat", 1), ("flat", 999), ("loop", 999), ("holes", 0), ("late", 0)]
)
def test_an_output_left_in_part_is_a_caution_or_if_marked_a_bug(name, size, short):
    plain, marked = (write(name, size, size - short, written) for written in (False, True))
    assert plain.verdict == "clean"
    assert plain.cautions[0].startswith("`y` was only partly written")
    index = marked.findings[0].index
    assert (marked.verdict, marked.findings[0].kind, marked.outcome["debug"]) == ("bug", "unwritten", "wrong")
    assert {"holes": index % 256 == 77, "late": index == 0}.get(name, index >= size - short)


@pytest.mark.parametrize("size", [SMALL, 2**20, LARGE])
@pytest.mark.parametrize("name", ["flat", "loop", "mixed", "across"])
def test_a_whole_output_is_never_blamed_nor_vouched_for_without_a_proof(name, size):
    plain, marked = write(name, size), write(name, size, written=True)
    assert (plain.verdict, plain.cautions) == ("clean", ())
    if (name, size) == ("mixed", LARGE):
        assert_open(marked, "other")
        assert "not proved of the rest" in marked.message
    else:
        assert_proved(marked)


@pytest.mark.parametrize(("short", "right"), [(0, True), (1, False)])
def test_tiles_are_followed_to_each_probe(short, right):
    args = {"y": Tensor([70_001, 50_003], written=True), "rows": 70_001, "cols": 50_003}
    report = check_kernel(SOURCE, Launch((4376, 3126 - short), (16, 16), args), name="tiles")
    assert report.verdict == ("clean" if right else "bug")


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_launchers_launches_and_memsets_are_judged_together(size, sign):
    def halves(second, written):
        args = {"y": Tensor(size, written=written), "n": size, "second": sign * second}
        return check_kernel(SOURCE, Launcher("halves", args))

    assert halves(size // 2, False).cautions == ()
    assert halves(size // 2, True).verdict == "clean"
    assert "partly written" in halves(size // 2 - 3, False).cautions[0]
    assert halves(size // 2 - 3, True).findings[0].index == size - 3


def test_a_launcher_that_starts_nothing_writes_nothing():
    assert check_kernel(SOURCE, Launcher("idle", {"y": Tensor(9, written=True)})).findings[0].index == 0


@pytest.mark.parametrize(
    ("dtype", "size", "fill", "said"),
    [
        ("int32", 3, np.array([1, 2**32 + 5, 3]), "x[1] would be 4,294,967,301"),
        ("int32", 2**31 + 1, "arange", "x[2,147,483,648] would be 2,147,483,648"),
        ("uint32", 9, lambda i: i - 1, "x[0] would be -1"),
        ("int64", 9, lambda i: i / 2, "x[1] would be 0.5"),
        ("float16", 2**17, "arange", "x[65,520] would be 65,520"),
        ("bfloat16", 1, 1e300, "1e+300"),
        ("uint8", 1, 256, "256"),
        ("int8", 300, "pattern", None),
        ("int32", 2**31, "arange", None),
        ("int32", 2, np.array([-1.0, 2.0]), None),
        ("bfloat16", 2, np.array([0.1, np.inf]), None),
        ("bool", 2**20, lambda i: i % 2, None),
    ],
)
def test_a_fill_that_does_not_fit_is_an_error(dtype, size, fill, said):
    def check():
        launch = Launch(1, 1, {"x": Tensor(size, dtype, fill)})
        return check_kernel("__global__ void k(char* x) { x[0] = 1; }", launch)

    if said:
        with pytest.raises(LabkitError, match=f"does not fit (in )?{dtype}") as error:
            check()
        assert said in str(error.value)
    else:
        assert_proved(check())


def test_a_search_passes_over_the_sizes_at_which_a_fill_does_not_fit():
    def launch(n):
        return Launch(1, 1, {"x": Tensor(n, "int8", "arange"), "n": n})

    source = "__global__ void k(char* x, long long n) { x[n - 1] = 1; }"
    report = check_kernel(source, launch, vary="n", up_to=1000)
    assert report.verdict != "bug" and max(size for size, _ in report.search.tried) <= 128
