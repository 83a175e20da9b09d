"""The proof that every element of a `written` output is written."""

import pytest

import labkit
from labkit import Launch, Tensor
from tests.wrapcheck.answers import assert_proved

N = 2**33
# The threads that each kernel needs, and its body.
WHOLE = {
    "flat": (N, "if (i < n) y[i] = 1;"),
    "reversed": (N, "y[n - 1 - i] = 1;"),
    "both branches": (N, "if (i % 3) y[i] = 1; else y[i] = 2;"),
    "two halves": (N // 2, "y[i] = 1; y[i + n / 2] = 1;"),
    "pairs": (N // 2, "y[2 * i] = 1; y[2 * i + 1] = 1;"),
    "vectors": (N // 4, "((float4*)y)[i] = make_float4(1, 1, 1, 1);"),
    "a grid-stride loop": (2**20, "for (; i < n; i += gridDim.x * 256LL) y[i] = 1;"),
    "rows": (N // 16, "for (int c = threadIdx.x; c < 4096; c += 256) y[blockIdx.x * 4096LL + c] = 1;"),
    "a transpose": (N, "y[i % 131072 * 65536 + i / 131072] = 1;"),
    "three axes, turned round": (N, "y[i % 512 * 16777216 + i / 512 % 4096 * 4096 + i / 512 / 4096] = 1;"),
}
HOLED = {
    "a transpose with a short row": (N, "y[i % 131072 * 65535 + i / 131072] = 1;"),
    "a transpose that skips": (N, "if (i != 5555555555) y[i % 131072 * 65536 + i / 131072] = 1;"),
    "one element": (N, "if (i != 5555555555) y[i] = 1;"),
    "one block": (N, "if (blockIdx.x != 12345678) y[i] = 1;"),
    "one element goes elsewhere": (N, "y[i == 5555555555 ? 0 : i] = 1;"),
    "data": (N, "if (x[i] == 0) y[i] = 1;"),
    "only read": (N, "if (i != 5555555555) y[i] = 1; else y[0] = y[i];"),
    "a part of an element": (N, "if (i != 5555555555) y[i] = 1; else ((char*)y)[4 * i] = 1;"),
    "one of a pair": (N // 2, "y[2 * i] = 1; if (i != 2777777777) y[2 * i + 1] = 1;"),
    "a loop that skips": (2**20, "for (; i < n; i += gridDim.x * 256LL) if (i != 5555555555) y[i] = 1;"),
    "a loop that breaks": (
        2**20,
        "for (; i < n; i += gridDim.x * 256LL) { if (i == 5555555555) break; y[i] = 1; }",
    ),
    "an early return": (N // 2, "y[i] = 1; if (i == 2777777777) return; y[i + n / 2] = 1;"),
}


def check(threads, body):
    source = (
        "__global__ void k(const float* x, float* y, long long n) {\n"
        f"long long i = blockIdx.x * 256LL + threadIdx.x;\n{body}\n}}"
    )
    args = {"x": Tensor(N), "y": Tensor(N, written=True), "n": N}
    return labkit.check_kernel(source, Launch(threads // 256, 256, args))


@pytest.mark.parametrize(("threads", "body"), WHOLE.values(), ids=WHOLE)
def test_a_whole_output_is_proved(threads, body):
    assert_proved(check(threads, body))


@pytest.mark.parametrize(("threads", "body"), HOLED.values(), ids=HOLED)
def test_a_hole_that_the_sample_misses_is_never_clean(threads, body):
    assert check(threads, body).verdict != "clean"


def test_a_small_output_is_run_whole_on_the_described_data_only():
    source = "__global__ void k(const float* x, float* y) { if (x[threadIdx.x] == 0) y[threadIdx.x] = 1; }"

    def verdict(**described):
        launch = Launch(1, 32, {"x": Tensor(32, **described), "y": Tensor(32, written=True)})
        return labkit.check_kernel(source, launch).verdict

    assert (verdict(fill="zeros"), verdict(), verdict(fill="arange")) == ("clean", "inconclusive", "bug")
