"""Every kernel in tests/wrapcheck/hard and tests/wrapcheck/reports, against its known answer."""

import json
from pathlib import Path

import pytest

import labkit
from tests.wrapcheck.answers import assert_bug, assert_open, check_right_kernel

HARD = Path(__file__).parents[1] / "hard"
KERNELS = sorted([*HARD.glob("*/*.cu"), *HARD.glob("*/*.py"), *HARD.with_name("reports").glob("*/*.cu")])
OUT_OF_REACH = HARD.with_name("reports") / "tile_run_starts" / "fixed.cu"


def expected(kernel):
    return json.loads(kernel.with_name("expected.json").read_text(encoding="utf-8"))


def skip_without_packages(kernel):
    text = kernel.read_text(encoding="utf-8")
    for package in ["triton", "torch"] * ("import triton" in text) + ["cupy"] * ("import cupy" in text):
        pytest.importorskip(package)


def check(kernel, **more):
    skip_without_packages(kernel)
    return labkit.check_kernel(
        kernel, kernel.with_name("launch.json"), arch=expected(kernel).get("arch"), **more
    )


def each(kernels):
    return pytest.mark.parametrize("kernel", kernels, ids=lambda path: f"{path.parent.name}-{path.stem}")


@each([kernel for kernel in KERNELS if kernel.stem == "buggy"])
def test_a_broken_kernel_is_a_bug_on_its_line(kernel):
    report, known = check(kernel), expected(kernel)
    if report.verdict == "inconclusive":
        assert known.get("or_inconclusive")
        assert report.message and not report.findings
    else:
        assert_bug(report, known["line"])
    assert not report.evidence.proved


def test_a_right_kernel_whose_loop_ends_by_an_earlier_launch_s_values_is_no_bug():
    launch = OUT_OF_REACH.with_name("launch_fixed.json")
    assert_open(labkit.check_kernel(OUT_OF_REACH, launch), "data")


@each([kernel for kernel in KERNELS if kernel.stem == "fixed" and kernel != OUT_OF_REACH])
def test_a_right_kernel_is_clean_or_is_known_not_to_be(kernel):
    skip_without_packages(kernel)
    check_right_kernel(kernel, arch=expected(kernel).get("arch"))


@each([kernel for kernel in KERNELS if kernel.stem == "buggy" and "first_failing" in expected(kernel)])
@pytest.mark.slow
def test_the_first_failing_size(kernel):
    ((size, first),) = expected(kernel)["first_failing"].items()
    assert check(kernel, vary=size, from_=first // 2, up_to=first * 3).search.first_failing == first
