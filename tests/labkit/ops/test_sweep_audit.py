"""The audit, and the checklist that follows it."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from labkit import LabkitError, ops
from labkit.ops.sweep.audit import AUDIT, DECISIONS, SNIPPETS, judge
from labkit.widgets.audit import audit
from wrapcheck.model.verdict import Unproved

ROOT = Path(__file__).parents[3]
# The decisions that should pass, and a shape to go with them.
ANSWERS = {
    "a": ({"widen"}, "2,2^31"),
    "b": ({"leave"}, "2^18,2^18"),
    "c": ({"cast first"}, "1,2^32+1"),
    "d": ({"guard"}, "1,2^31"),
    "e": ({"leave"}, "3,2^33+7"),
    "f": ({"widen"}, "2^31+1,1"),
    "g": ({"widen", "cast first"}, "2^15,2^14"),
    "h": ({"leave"}, "2^18,2^18"),
}


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_only_the_right_decisions_pass(snippet):
    right, shape = ANSWERS[snippet]
    assert {decision for decision in DECISIONS if judge(snippet, decision, shape).passed} == right
    assert len({AUDIT.source(snippet=snippet, decision=decision) for decision in DECISIONS}) == 4


@pytest.mark.parametrize(
    ("snippet", "decision", "shape"),
    [("a", "widen", "1,2^31"), ("c", "cast first", "1,2^32"), ("g", "widen", "1,2^31")],
)
def test_a_shape_that_breaks_nothing_does_not_pass(snippet, decision, shape):
    result = judge(snippet, decision, shape)
    assert (result.complaint, result.passed, result.tried.verdict) == (None, False, "clean")


@pytest.mark.parametrize("shape", ["5", "0,4", "2^20,2^20", "<b>"])
def test_a_bad_shape_is_refused(shape):
    with pytest.raises(LabkitError, match="shape"):
        judge("a", "widen", shape)


def test_a_run_that_cannot_finish_is_not_called_a_mistake(monkeypatch):
    unfinished = replace(AUDIT.run(), findings=(), unproved=(Unproved("", None, "It was cut short."),))
    monkeypatch.setattr("labkit.ops.sweep.audit._run", lambda *_: unfinished)
    attempt = audit().check("b", "leave", "3,5")
    assert not attempt.passed
    assert "cannot tell" in attempt.html and "not yet" not in attempt.html


def test_the_audit_is_not_listed():
    assert AUDIT.name not in ops.names()


def test_the_widget_grades_and_keeps_the_score():
    widget = audit()
    widget.run.click()
    assert "choose a decision" in widget.panel.body
    widget.decision.value, widget.shape.value = "guard", "2, 2^31"
    assert "REQUIRE" in widget.panel.body
    widget.run.click()
    assert "refuses shapes" in widget.panel.body and not widget.solved
    widget.decision.value = "widen"
    widget.run.click()
    assert widget.solved == {"a"} and widget.score.value.endswith(": b, c, d, e, f, g, h")
    widget.snippet.value = "d"
    assert "vendor_sort" in widget.listing.body and not widget.panel.body
    assert not widget.check("d", "leave", (3, 5)).passed


def test_the_lesson_holds_the_checklist_of_the_docs():
    page = (ROOT / "docs" / "learn" / "checklist.md").read_text(encoding="utf-8").strip()
    cells = json.loads((ROOT / "notebooks" / "06_sweep_host.ipynb").read_bytes())["cells"]
    assert page.replace("# ", "## ", 1) in ["".join(cell["source"]) for cell in cells]
