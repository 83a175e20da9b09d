"""Floats that become indices: their ranges, and the comparisons that bound them."""

import pytest

import labkit
from labkit import Launch, Tensor
from tests.wrapcheck.answers import assert_bug, assert_open, assert_proved

N = 2**30


def check(body, dtype="float32", **described):
    """`body` is line 3. It has `v`, an element of `at`, and `bins`, which has 1,000 elements."""
    type_ = {"float32": "float", "float64": "double"}[dtype]
    source = (
        f"__global__ void k(const {type_}* at, char* bins) {{\n"
        f"{type_} v = at[blockIdx.x * 256 + threadIdx.x];\n{body}\n}}"
    )
    args = {"at": Tensor(N, dtype, **described), "bins": Tensor(1000, "int8")}
    return labkit.check_kernel(source, Launch(N // 256, 256, args))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_range_of_floats_decides_the_verdict(dtype):
    body = "bins[(int)(v * 1000)] = 1;"
    assert_open(check(body, dtype), "data")
    assert_proved(check(body, dtype, range=(0, 0.99)))
    assert_bug(check(body, dtype, range=(0, 1)), 3)
    assert_bug(check(body, dtype, range=(-0.01, 0.99)), 3)


def test_a_launch_file_takes_a_range_of_floats():
    source = "__global__ void k(const float* at, char* bins) { bins[(int)at[blockIdx.x]] = 1; }"
    args = [{"name": "at", "shape": N, "range": [-0.5, 9.5]}, {"name": "bins", "shape": 10, "dtype": "int8"}]
    args[0]["dtype"] = "float32"
    assert_proved(labkit.check_kernel(source, {"grid": N, "block": 1, "args": args}))


def test_floats_that_no_index_depends_on_need_no_description():
    assert_proved(check("if (v > 0) bins[threadIdx.x] = v < 3; else bins[0] = 1;"))


@pytest.mark.parametrize(
    "body",
    [
        "if (v >= 0 && v < 1000) bins[(int)v] = 1;",
        "if (v > -1 && v <= 999) bins[(int)v] = 1;",
        "if (!(v >= 0 && v <= 998)) return; bins[(int)floorf(v) + 1] = 1;",
        "bins[(int)fminf(fmaxf(v, 0.f), 999.f)] = 1;",
        "if (v >= 0 && v <= 0.5f) bins[(int)(v * 1000)] = 1;",
    ],
)
def test_a_comparison_bounds_an_index(body):
    assert_proved(check(body))


@pytest.mark.parametrize(
    "body",
    [
        "if (v >= 0 && v <= 1000) bins[(int)v] = 1;",
        "if (v >= -1 && v < 1000) bins[(int)v] = 1;",
        "if (v < 1000) bins[(int)v] = 1;",
        "if (v >= 0 || v < 1000) bins[(int)v] = 1;",
        "if (v >= 0 && v < 1000) bins[(int)ceilf(v)] = 1;",
        "if (v >= 0 && v < 1000) bins[__float2int_rn(v)] = 1;",
        "if (v > -1 && v < 1000) bins[(int)floorf(v)] = 1;",
        "if (v >= 0 && v < 1) bins[(int)(v + 999)] = 1;",  # the sum may round up to 1000
        "if (v < 0 || v > 999) return; bins[(long long)v] = 1;",  # a NaN gets past, and becomes -2^63
        "bins[(int)fminf(fmaxf(v, 0.f), 1000.f)] = 1;",
        "bins[(int)fminf(v, 999.f)] = 1;",
    ],
)
def test_a_comparison_that_is_too_loose_proves_nothing(body):
    assert check(body).verdict != "clean"
