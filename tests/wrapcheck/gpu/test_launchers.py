"""Host functions whose launches are then made on a GPU."""

from pathlib import Path

import pytest

from wrapcheck import Launcher, Tensor, check_kernel

pytestmark = pytest.mark.gpu

WARP_ROWS = Path(__file__).parents[1] / "hard" / "warp_rows_host"
ADD = """
__global__ void add(char* y, long long n) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += 1;
}
"""
CHUNKS = "for (INDEX k = 0; k < 5; k++) add<<<1 << 22, 256>>>(y + k * (1 << 30), 1 << 30);"


@pytest.mark.parametrize(
    ("body", "n", "value", "outcome"),
    [
        ("cudaMemsetAsync(y, 2, n); add<<<4, 256>>>(y, n); add<<<4, 256>>>(y, n);", 1000, 4, "ok"),
        ("cudaMemsetAsync(y, 2, n - 1); add<<<4, 256>>>(y, n);", 1000, 3, "wrong"),
        ("cudaMemset(y, 0, n); " + CHUNKS.replace("INDEX", "long long"), 5 << 30, 1, "ok"),
        ("cudaMemset(y, 0, n); " + CHUNKS.replace("INDEX", "unsigned"), 5 << 30, 1, "wrong"),
        ("cudaMemset(y, 0, n); " + CHUNKS.replace("INDEX", "int"), 5 << 30, 1, "out_of_bounds"),
        ("cudaMemset(y, 0, n); add<<<(1LL << 32) + 5, 1>>>(y, n);", 6, 1, "wrong"),
        ("add<<<1LL << 31, 1>>>(y, n);", 6, 1, "launch_failed"),
    ],
)
def test_the_card_runs_what_a_launcher_starts(body, n, value, outcome):
    source = f"{ADD}void go(char* y, long long n) {{ {body} }}"
    launcher = Launcher("go", {"y": Tensor(n, "int8"), "n": n})
    right = {"y": lambda i: i * 0 + value}
    # The prover does not know what an earlier launch has left in y, so it cannot bound the sum.
    report = check_kernel(source, launcher, reference=right, backend="gpu", allow_unproved=True)
    assert (report.evidence.backend, report.outcome["debug"]) == ("gpu", outcome)
    assert report.verdict == ("clean" if outcome == "ok" else "bug")


@pytest.mark.parametrize(("file", "verdict"), [("buggy.cu", "bug"), ("fixed.cu", "clean")])
def test_a_launch_file_s_launcher(file, verdict):
    report = check_kernel(WARP_ROWS / file, WARP_ROWS / "launch.json", backend="gpu", allow_unproved=True)
    assert report.verdict == verdict
