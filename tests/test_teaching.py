"""The teaching kit names only what the notebooks hold, its plans add up, and its answers are right."""

import doctest
import json
import re
from pathlib import Path

import pytest

from labkit import workbook
from labkit.ops.sweep.audit import DECISIONS, SNIPPETS, judge
from wrapcheck.frontend import nvrtc

DOCS = Path(__file__).parents[1] / "docs"
KIT = "\n".join((DOCS / "teach" / name).read_text(encoding="utf-8") for name in ("workshop.md", "answers.md"))
LESSONS = {
    path.name[:2] if path.name[0].isdigit() else "primer": json.loads(path.read_bytes())["cells"]
    for path in workbook.lessons()
}
SECTION = r"\*(\d\d) § (.+?)\*"


def text(lesson, kind):
    return "\n".join("".join(cell["source"]) for cell in LESSONS[lesson] if cell["cell_type"] == kind)


def headings(lesson):
    return re.findall(r"^#+ (.*)", text(lesson, "markdown"), re.MULTILINE)


def table(page, heading):
    """The rows of the first table under a heading, without its head."""
    below = page.split(f"# {heading}\n")[1]
    lines = re.search(r"(^\|.*\n)+", below, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_each_section_that_is_named_exists():
    named = re.findall(SECTION, KIT)
    assert len(named) == KIT.count("§") > 0
    assert [(lesson, title) for lesson, title in named if title not in headings(lesson)] == []


def test_each_range_of_sections_runs_forwards():
    ranges = re.findall(f"{SECTION} to {SECTION}", KIT)
    assert ranges
    for lesson, first, same, last in ranges:
        assert lesson == same and headings(lesson).index(first) < headings(lesson).index(last)


def test_each_exercise_that_is_named_is_in_a_lesson():
    named = set(re.findall(r"(?:Pass|exercise) `(\S+/\S+)`", KIT))
    code = "\n".join(text(lesson, "code") for lesson in LESSONS)
    assert named and named <= set(re.findall(r"^%%exercise (\S+)", code, re.MULTILINE))


@pytest.mark.parametrize("total", [90, 180])
def test_a_plan_adds_up_and_keeps_learners_busy(total):
    rows, clock = table(KIT, f"The {total}-minute plan"), 0
    for start, minutes, where, task, _ in rows:
        assert int(start) == clock
        assert int(minutes) <= 15 and (task or where == "Break")
        clock += int(minutes)
    assert clock == total
    assert "Break" in [row[2] for row in rows]
    assert all(
        any(word in row[3] for row in rows) for word in ("buggy RawKernel", "fixed RawKernel", "slider")
    )


def test_each_misconception_names_its_cure():
    assert all(re.fullmatch(SECTION, cure) for _, cure, _ in table(KIT, "Misconceptions"))


@pytest.mark.skipif(nvrtc.version() is None, reason="one task compiles new source, which needs NVRTC")
@pytest.mark.slow
def test_the_stretch_tasks_have_the_answers_given():
    runs = doctest.DocTestParser().get_doctest(KIT, {}, "answers.md", "answers.md", 0)
    checked = [number for run in runs.examples for number in re.findall(r"# (\d+)$", run.source)]
    assert checked == [row[0] for row in table(KIT, "Stretch tasks")]
    assert doctest.DocTestRunner(verbose=False).run(runs).failed == 0


@pytest.mark.slow
def test_the_audits_answers_pass_and_no_other_decision_does():
    rows = table(KIT, "The audit")
    assert [row[0] for row in rows] == list(SNIPPETS)
    for snippet, decisions, shape, _ in rows:
        passing = [each for each in DECISIONS if judge(snippet, each, shape.strip("`") or "3, 5").passed]
        assert passing == decisions.split(" or ")


def test_the_exit_checks_answers_are_those_that_the_lesson_shows():
    questions = [cell for cell in LESSONS["06"] if "".join(cell["source"]).startswith("# @title Question")]
    for cell, (_, answer, _) in zip(questions, table(KIT, "The exit check"), strict=True):
        assert f"<b>The answer:</b> {answer}<" in "".join(cell["outputs"][-1]["data"]["text/html"])


def test_each_term_of_the_glossary_is_in_its_lesson():
    rows = table((DOCS / "learn/glossary.md").read_text(encoding="utf-8"), "The lessons' terms")
    terms = [(term.strip("`").lower(), lesson) for term, _, lesson in rows]
    assert terms == sorted(terms)
    prose = {lesson: text(lesson, "markdown").lower() for lesson in LESSONS}
    assert [term for term, lesson in terms if term.split()[0] not in prose[lesson]] == []
