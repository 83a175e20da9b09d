"""Every kernel in tests/wrapcheck/reasoned, against what reading it says."""

import json
from pathlib import Path

import pytest

import labkit
from tests.wrapcheck.answers import check_right_kernel

KERNELS = sorted((Path(__file__).parents[1] / "reasoned").glob("*/*.cu"))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_line_and_the_debug_outcome(kernel):
    if kernel.stem == "fixed":
        assert check_right_kernel(kernel).outcome["debug"] == "ok"
    else:
        report = labkit.check_kernel(kernel, kernel.with_name("launch.json"))
        expected = json.loads(kernel.with_name("expected.json").read_text(encoding="utf-8"))
        assert (report.verdict, report.outcome["debug"]) == ("bug", expected["outcome"]["debug"])
        assert report.findings[0].line == expected["line"]
