"""Races on shared memory are found in the blocks that run, as compute-sanitizer's racecheck finds them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from labkit import Launch, Tensor, check_kernel

KERNELS = Path(__file__).with_name("races.cu")
NAMES = re.findall(r"^KERNEL\((\w+)\)", KERNELS.read_text(encoding="utf-8"), re.MULTILINE)
SCATTER = """__global__ void k(const int* to, int* out) {
    __shared__ int s[64];
    s[to[threadIdx.x]] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = s[threadIdx.x];
}"""


@pytest.mark.parametrize("name", NAMES)
def test_a_race_is_a_finding_and_nothing_else_is(name):
    report = check_kernel(KERNELS, Launch(1, 64, {"out": Tensor(64, "int32")}), name=name)
    expected = ("bug", ["race"]) if name.startswith("racy") else ("clean", [])
    assert (report.verdict, [finding.kind for finding in report.findings]) == expected, report.message


@pytest.mark.parametrize(
    ("values", "verdict"),
    [({"fill": "arange"}, "clean"), ({"fill": 0}, "bug"), ({"range": (0, 63)}, "inconclusive")],
)
def test_a_race_that_only_some_values_bring_on_is_a_bug_only_if_they_are_described(values, verdict):
    args = {"to": Tensor(64, "int32", **values), "out": Tensor(64, "int32")}
    assert check_kernel(SCATTER, Launch(1, 64, args)).verdict == verdict


@pytest.mark.gpu
def test_racecheck_agrees(tmp_path):
    if not (shutil.which("nvcc") and shutil.which("compute-sanitizer")):
        pytest.skip("needs nvcc and compute-sanitizer")
    calls = "".join(f'if (!strcmp(argv[1], "{name}")) {name}<<<1, 64>>>(out);' for name in NAMES)
    main = (
        f"int main(int, char** argv) {{ int* out; cudaMalloc(&out, 256); {calls} cudaDeviceSynchronize(); }}"
    )
    source, program = tmp_path / "races.cu", tmp_path / "races"
    source.write_text(f"#include <cstring>\n{KERNELS.read_text(encoding='utf-8')}{main}", encoding="utf-8")
    subprocess.run(["nvcc", "-G", "-arch=native", source, "-o", program], check=True)

    def hazards(name):
        command = ["compute-sanitizer", "--tool", "racecheck", program, name]
        said = subprocess.run(command, capture_output=True, text=True).stdout
        if "Device not supported" in said:
            pytest.skip("compute-sanitizer does not support this GPU or this container")
        assert "Error: " not in said.replace("Error: Race", ""), said
        return int(re.search(r"RACECHECK SUMMARY: (\d+) hazard", said)[1])

    # racecheck does not report a store that races with an atomic, though the store can undo the addition.
    differing = [name for name in NAMES if bool(hazards(name)) != name.startswith("racy")]
    assert differing == ["racy_atomic_beside_a_store"]
