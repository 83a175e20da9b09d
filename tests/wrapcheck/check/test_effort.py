"""A limit on the work never hides a bug. benchmarks/waiting.py has the times."""

import pytest

from labkit import Launch, Tensor, check_kernel
from wrapcheck import nvrtc
from wrapcheck.frontend import MAX_MATH_CALLS

ROUND = "h = (h ^ (h >> 15)) * 2654435761u + 1u;  // labkit: wraps\n"


@pytest.mark.every_case
@pytest.mark.parametrize(("modulus", "verdict"), [(1000, "clean"), (1001, "bug")])
def test_a_marked_hash_may_have_any_value(modulus, verdict):
    body = f"unsigned h = blockIdx.x * 1024 + threadIdx.x;\n{ROUND * 40}x[h % {modulus}u] = 1;"
    source = f"__global__ void k(float* x) {{ {body} }}"
    assert check_kernel(source, Launch(2**20, 1024, {"x": Tensor(1000)})).verdict == verdict


@pytest.mark.every_case
@pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")
@pytest.mark.parametrize(("size", "verdict"), [(2, "inconclusive"), (1, "bug")])
def test_a_kernel_with_very_many_math_calls_has_no_optimized_build_and_says_so(size, verdict):
    calls = "s = sinf(s);" * (MAX_MATH_CALLS + 1)
    source = f"__global__ void k(float* x) {{ float s = x[0]; {calls} x[1] = s; }}"
    report = check_kernel(source, Launch(1, 1, {"x": Tensor(size)}))
    assert (report.verdict, report.outcome["optimized"]) == (verdict, "unknown")
    assert verdict == "bug" or "so it was not optimized" in report.message


ALIGNED = """struct __align__(16) V { float a, b, c, d; };
__global__ void k(float* x, float* y, int n) {
    float v = 0;
    for (int a = 0; a < n; a++) for (int b = 0; b < n; b++) for (int c = 0; c < n; c++)
        v = v * 0.5f + y[(a ^ b ^ c) % 32];
    V* p = (V*)x + threadIdx.x;
    y[threadIdx.x] = v + p->a + p->b + p->c + p->d;
}"""


@pytest.mark.slow
@pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")
@pytest.mark.parametrize(("n", "verdicts"), [(34, {"bug"}), (100, {"bug", "inconclusive"})])
def test_a_long_loop_does_not_hide_what_only_the_optimized_build_shows(n, verdicts):
    args = {"x": Tensor(128, fill=1, offset=1), "y": Tensor(32, fill=1), "n": n}
    assert check_kernel(ALIGNED, Launch(1, 32, args)).verdict in verdicts
