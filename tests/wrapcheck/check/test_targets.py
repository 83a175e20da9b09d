"""A verdict holds for each target for which the code differs."""

import pytest

import labkit
from labkit import Launch, Tensor
from tests.wrapcheck.answers import assert_bug, assert_open, assert_proved
from wrapcheck.frontend.nvcc import installed as nvcc_installed

LAUNCH = Launch(2**24 + 1, 1, {"x": Tensor(2**33, "int8")})
RIGHT, WRONG = "x[blockIdx.x * 256LL] = 1;", "x[blockIdx.x * 256u] = 1;"


def source(condition, then, otherwise=RIGHT):
    """`then` is line 3, and `otherwise` line 5."""
    return f"__global__ void k(char* x) {{\n#if {condition}\n{then}\n#else\n{otherwise}\n#endif\n}}"


@pytest.mark.parametrize(
    ("condition", "target"),
    [
        ("__CUDA_ARCH__ >= 800", "compute_80"),
        ("__CUDA_ARCH__ == 890", "compute_89"),
        ("defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1200", "compute_120"),
        ("__CUDA_ARCH__ < 700", "compute_61"),
    ],
)
def test_a_bug_on_another_side_of_a_test_is_found(condition, target):
    report = labkit.check_kernel(source(condition, WRONG), LAUNCH)
    assert_bug(report, 3)
    assert report.evidence.arch == target and target in report.cautions[0]


def test_a_target_that_the_user_names_is_the_only_one():
    assert_proved(labkit.check_kernel(source("__CUDA_ARCH__ >= 800", WRONG), LAUNCH, arch="75"))


def test_two_right_sides_are_proved():
    report = labkit.check_kernel(source("__CUDA_ARCH__ >= 800", RIGHT.replace("= 1", "= 2")), LAUNCH)
    assert_proved(report)
    assert any("compute_80" in note for note in report.notes)


def test_a_test_in_a_header_counts(tmp_path):
    header = "#if __CUDA_ARCH__ >= 900\ntypedef unsigned Index;\n#else\ntypedef long long Index;\n#endif\n"
    (tmp_path / "index.h").write_text(header, encoding="utf-8")
    text = '#include "index.h"\n__global__ void k(char* x) { x[(Index)blockIdx.x * 256] = 1; }'
    assert_bug(labkit.check_kernel(text, LAUNCH, include_dirs=[tmp_path]), 2)


def test_a_question_on_another_side_is_asked():
    report = labkit.check_kernel(source("__CUDA_ARCH__ >= 800", "x[blockIdx.x * 999u % 77u] = 1;"), LAUNCH)
    assert (report.verdict, report.findings[0].line) == ("inconclusive", 3)


def test_a_side_that_does_not_compile_is_open():
    report = labkit.check_kernel(source("__CUDA_ARCH__ >= 900", "not_declared(x);"), LAUNCH)
    assert_open(report, "other")
    assert "compute_90" in report.message


@pytest.mark.skipif(not nvcc_installed(), reason="needs nvcc")
@pytest.mark.parametrize(
    ("targets", "verdict"), [([75, 80], "bug"), ([80, 90], "bug"), ([75, 90], "clean")], ids=str
)
@pytest.mark.slow
def test_each_target_of_an_nvcc_command_is_checked(targets, verdict, tmp_path):
    (tmp_path / "k.cu").write_text(source("__CUDA_ARCH__ == 800", WRONG), encoding="utf-8")
    flags = " ".join(f"-gencode arch=compute_{number},code=sm_{number}" for number in targets)
    assert labkit.check_kernel(tmp_path / "k.cu", LAUNCH, nvcc=flags).verdict == verdict
