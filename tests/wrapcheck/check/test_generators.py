"""Wraps inside cuRAND and tl.rand count as marked. A value that wrapped before it went in does not."""

from pathlib import Path

import pytest

import labkit
from labkit import Launch, Tensor
from tests.wrapcheck.answers import assert_proved
from wrapcheck import nvrtc

VERDICTS = Path(__file__).parents[1] / "verdicts"
CURAND = """#include <curand_kernel.h>
__global__ void k(float* x, unsigned long long seed) {
    long long i = blockIdx.x * 256LL + threadIdx.x;
    COUNTER at = i;
    curandStatePhilox4_32_10_t state;
    curand_init(seed, at, 0, &state);
    x[i] = curand_uniform(&state);
}"""


def curand_report(counter):
    if not (
        nvrtc.version() and any((folder / "curand_kernel.h").exists() for folder in nvrtc.include_dirs())
    ):
        pytest.skip("needs NVRTC and the headers of cuRAND")
    launch = Launch(2**25, 256, {"x": Tensor(2**33), "seed": 1234})
    return labkit.check_kernel(CURAND, launch, defines={"COUNTER": counter})


@pytest.mark.slow
def test_curand_needs_no_mark():
    assert_proved(curand_report("long long"))


@pytest.mark.slow
def test_a_counter_that_wraps_before_curand_is_found():
    report = curand_report("unsigned")
    assert report.verdict != "clean" and report.findings[0].line == 4


def triton_report(name, **options):
    pytest.importorskip("triton")
    pytest.importorskip("torch")
    return labkit.check_kernel(VERDICTS / f"{name}.py", VERDICTS / f"{name}.json", **options)


def test_tl_rand_needs_no_mark():
    assert_proved(triton_report("tri_philox_i64", strict=True))


def test_an_offset_that_wraps_before_tl_rand_is_found():
    report = triton_report("tri_rand_offset")
    assert report.verdict != "clean" and report.findings[0].line == 8
