"""Every kernel in tests/wrapcheck/cases, against what a GPU did with it."""

import json
from pathlib import Path

import pytest

import labkit
from tests.wrapcheck.answers import check_right_kernel

CASES = Path(__file__).parents[1] / "cases"


def folders(file):
    return pytest.mark.parametrize(
        "case", sorted(p.parent for p in CASES.glob(f"*/{file}")), ids=lambda p: p.name
    )


@folders("buggy.cu")
def test_the_line_and_both_outcomes_are_the_recorded_ones(case):
    expected = json.loads((case / "expected.json").read_text(encoding="utf-8"))
    report = labkit.check_kernel(case / "buggy.cu", case / "launch.json")
    assert report.verdict == "bug"
    assert report.findings[0].line == expected["line"]
    assert report.outcome == expected["outcome"]
    assert report.findings[0].exact != report.findings[0].machine
    assert any(step.marked and step.line == expected["line"] for step in report.trace)


@folders("fixed.cu")
def test_the_fixed_kernel_is_clean_or_is_known_not_to_be(case):
    assert check_right_kernel(case / "fixed.cu").outcome == {"debug": "ok", "optimized": "ok"}
