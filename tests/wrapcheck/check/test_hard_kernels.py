"""Every kernel in tests/wrapcheck/hard, against its known answer."""

import json
from pathlib import Path

import pytest

import labkit

HARD = Path(__file__).parents[1] / "hard"
KERNELS = sorted([*HARD.glob("*/*.cu"), *HARD.glob("*/*.py")])


def expected(kernel):
    return json.loads(kernel.with_name("expected.json").read_text(encoding="utf-8"))


def check(kernel, **more):
    text = kernel.read_text(encoding="utf-8")
    for package in ["triton", "torch"] * ("import triton" in text) + ["cupy"] * ("import cupy" in text):
        pytest.importorskip(package)
    return labkit.check_kernel(
        kernel, kernel.with_name("launch.json"), arch=expected(kernel).get("arch"), **more
    )


def each(kernels):
    return pytest.mark.parametrize("kernel", kernels, ids=lambda path: f"{path.parent.name}-{path.stem}")


@each(KERNELS)
def test_the_verdict_and_the_line(kernel):
    report, known = check(kernel), expected(kernel)
    if report.verdict == "inconclusive":
        assert known.get("or_inconclusive")
        assert report.message
    elif kernel.stem == "fixed":
        assert report.verdict == "clean"
        assert report.evidence.proved != bool(report.unproved)
        assert report.evidence.proved or kernel.suffix == ".cu"
    else:
        assert (report.verdict, report.findings[0].line) == ("bug", known["line"])
        assert not report.evidence.proved


@each([kernel for kernel in KERNELS if kernel.stem == "buggy" and "first_failing" in expected(kernel)])
@pytest.mark.one_in(4)
def test_the_first_failing_size(kernel):
    ((size, first),) = expected(kernel)["first_failing"].items()
    assert check(kernel, vary=size, from_=first // 2, up_to=first * 3).search.first_failing == first
