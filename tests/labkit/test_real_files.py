"""A project's own files, compiled by its own nvcc."""

import json
import shutil
from pathlib import Path

import pytest

import labkit
from labkit import cli
from wrapcheck.frontend import nvcc
from wrapcheck.frontend.nvcc import installed as nvcc_installed

needs_nvcc = pytest.mark.skipif(nvcc_installed() is None, reason="needs nvcc")

SOURCE = """\
#include <cstdio>
#include "walk.cuh"
struct Log { FILE* to = stderr; } the_log;
namespace ops {
template <class T> static __global__ void fill(T* x, long long n) {
    long long i = place();
    if (i < n) x[i] = 1;
}
}
__global__ void rows(char* x, int width) { x[blockIdx.x * width + threadIdx.x] = 1; }
__global__ void newer(char* x) {
#if __CUDA_ARCH__ >= 900
    x[1] = 1;
#endif
}
void run(char* x, float* y) { ops::fill<<<1, 1>>>(x, 1); ops::fill<<<1, 1>>>(y, 1); }
"""
HEADER = "__device__ inline long long place() {{\n    return ({})blockIdx.x * blockDim.x + threadIdx.x;\n}}\n"
LAUNCH = {
    "kernel": "fill<char>",
    "grid": "2^24 + 1",
    "block": 256,
    "args": [{"name": "x", "shape": ["2^32 + 256"], "dtype": "int8"}, {"name": "n", "value": "2^32 + 256"}],
}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")


@pytest.fixture(autouse=True)
def project(tmp_path_factory, monkeypatch):
    """One for all tests, so that they share the cache. Its path is one that a toolkit might have."""
    root = tmp_path_factory.getbasetemp() / "cuda kernels"
    root.mkdir(exist_ok=True)
    monkeypatch.chdir(root)
    monkeypatch.setenv("LABKIT_CACHE", str(root / "cache"))
    shutil.rmtree("first", ignore_errors=True)
    write("src/k.cu", SOURCE)
    write("cuda/include/walk.cuh", HEADER.format("long long"))
    write("k.json", LAUNCH)
    targets = "-gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80"
    command = f"nvcc -I../first -I../cuda/include {targets} -dc ../src/k.cu -o k.o"
    write(
        "build/compile_commands.json",
        [{"directory": str(root / "build"), "file": "../src/k.cu", "command": command}],
    )


def check(launch=LAUNCH, **options):
    return labkit.check_kernel("src/k.cu", launch, compile_commands="build", **options)


@needs_nvcc
@pytest.mark.slow
def test_both_builds_are_made_once_and_named(capsys):
    assert cli.main(["check", "src/k.cu", "--launch", "k.json", "-p", "build/compile_commands.json"]) == 0
    out, err = capsys.readouterr()
    assert "nvcc, debug build of k.cu: compiling" in err and "Both builds: ok" in out
    assert ", nvcc 1" in out and "NVRTC" not in out
    nvcc._ptx.cache_clear()
    said = []
    report = check(progress=said.append)
    assert said == [] and report.evidence.proved and report.evidence.arch == "compute_80"
    assert any("compute_75, which was checked too" in note for note in report.notes)
    assert sorted(path.name for path in Path("build").iterdir()) == ["compile_commands.json"]


@needs_nvcc
@pytest.mark.parametrize("folder", ["cuda/include", "first"], ids=["edited", "found first"])
@pytest.mark.slow
def test_another_header_is_never_served_from_the_cache(folder):
    assert check().verdict == "clean"
    write(f"{folder}/walk.cuh", HEADER.format("unsigned"))
    report = check()
    assert (report.findings[0].file, report.findings[0].line) == (f"../{folder}/walk.cuh", 2)
    assert "(unsigned)" in report.sources[f"../{folder}/walk.cuh"]


@needs_nvcc
def test_a_header_that_changes_while_it_compiles_is_refused():
    write("cuda/include/walk.cuh", HEADER.format("unsigned int"))
    with pytest.raises(labkit.LabkitError, match="changed while it was checked"):
        check(progress=lambda _: write("cuda/include/walk.cuh", HEADER.format("long long")))


@needs_nvcc
def test_kernels_go_by_their_cpp_names(capsys):
    assert cli.main(["kernels", "src/k.cu", "-p", "build", "--json"]) == 0
    assert sorted(json.loads(capsys.readouterr().out)) == [
        "newer",
        "ops::fill<char>",
        "ops::fill<float>",
        "rows",
    ]


@needs_nvcc
def test_a_value_of_unknown_sign_past_int_rules_a_proof_out():
    launch = labkit.Launch(2**23 + 1, 256, {"x": labkit.Tensor(2**31 + 256, "int8"), "width": 256})
    report = check(launch, name="rows")
    assert report.verdict == "inconclusive" and not any(entry.blocking for entry in report.unproved)
    assert "signedness is not in the PTX" in report.unproved[0].why


@needs_nvcc
def test_a_kernel_that_the_target_leaves_empty_does_not_pass():
    report = check(labkit.Launch(1, 1, {"x": labkit.Tensor(1, "int8")}), name="newer")
    assert report.verdict == "inconclusive" and "empty for compute_80" in report.unproved[0].advice


@needs_nvcc
@pytest.mark.slow
def test_all_targets_mean_the_newest_and_native_must_be_named():
    launch = labkit.Launch(1, 1, {"x": labkit.Tensor(1, "int8")})
    report = labkit.check_kernel("src/k.cu", launch, name="newer", nvcc="-Icuda/include -arch=all-major")
    assert report.verdict == "bug" and int(report.evidence.arch.removeprefix("compute_")) > 90
    with pytest.raises(labkit.LabkitError, match="name it with --arch"):
        labkit.check_kernel("src/k.cu", launch, nvcc="-arch=native")


@needs_nvcc
def test_nvcc_s_complaint_is_passed_on(capsys):
    assert cli.main(["kernels", "src/k.cu", "--nvcc", "-std=c++17"]) == 2
    assert "walk.cuh" in capsys.readouterr().err


def test_without_nvcc_it_says_how_to_get_one(monkeypatch, capsys):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert cli.main(["check", "src/k.cu", "--launch", "k.json", "--nvcc", ""]) == 2
    assert "CUDA Toolkit" in capsys.readouterr().err


def test_flags_and_a_database_are_not_both_taken():
    with pytest.raises(labkit.LabkitError, match="not both"):
        check(nvcc="-O3")


@needs_nvcc
@pytest.mark.slow
def test_code_for_one_card_alone_is_never_served_from_the_cache():
    source = """__global__ void fill(char* x, long long n) {{
    #ifdef __CUDA_ARCH_FEAT_SM90_ALL
        long long i = ({})blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) x[i] = 1;
    #endif
    }}"""
    for index, verdict in ("long long", "clean"), ("unsigned", "bug"):
        write("hopper.cu", source.format(index))
        report = labkit.check_kernel("hopper.cu", LAUNCH | {"kernel": "fill"}, nvcc="-arch=sm_90a")
        assert report.verdict == verdict


@needs_nvcc
@pytest.mark.slow
def test_the_kernel_that_cub_puts_in_every_file_is_not_listed(capsys):
    write("cub.cu", "#include <cub/util_device.cuh>\n__global__ void own() {}")
    assert cli.main(["kernels", "cub.cu", "--nvcc", ""]) == 0
    assert capsys.readouterr().out.split() == ["own"]
