"""Holds every op's exercises to the same standard: a new op's are found by themselves."""

from dataclasses import replace

import pytest

from labkit import LabkitError, ops
from labkit.grade import find, grade
from wrapcheck.compile import nvrtc
from wrapcheck.errors import CompileError

EXERCISES = [exercise for name in ops.names(unlisted=True) for exercise in ops.get(name).exercises]
each_exercise = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.name)
needs_nvrtc = pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")


@each_exercise
def test_the_starter_fails(exercise):
    result = grade(exercise, exercise.starter)
    assert not result.passed
    assert result.runs[-1][1].verdict != "inconclusive"


@each_exercise
def test_the_solution_passes_every_case(exercise):
    result = grade(exercise, exercise.source(exercise.solution))
    assert result.passed, result.complaint
    assert len(result.runs) == len(exercise.cases) > 0
    assert result.why == exercise.solution.why


@each_exercise
def test_clang_alone_grades_the_solution_alike(exercise, clang_alone):
    result = grade(exercise, exercise.source(exercise.solution))
    assert result.passed, result.complaint
    assert all(report.evidence.clang for _, report in result.runs)


@pytest.mark.parametrize(
    ("exercise", "fix"),
    [
        pytest.param(exercise, fix, id=f"{exercise.name}-{number}")
        for exercise in EXERCISES
        for number, fix in enumerate(exercise.half_fixes)
    ],
)
def test_a_half_fix_fails_and_is_explained(exercise, fix):
    result = grade(exercise, exercise.source(fix))
    assert not result.passed, fix.label
    assert result.runs[-1][1].verdict != "inconclusive"
    assert result.why == fix.why


@each_exercise
def test_an_exercise_can_be_found_and_its_choices_told_apart(exercise):
    assert find(exercise.name) == exercise
    labels = [fix.label for fix in (exercise.solution, *exercise.half_fixes)]
    assert len(set(labels)) == len(labels) > 1
    assert exercise.hints


@pytest.fixture
def lerp():
    return ops.get("lerp").exercises[0]


@needs_nvrtc
def test_a_right_answer_that_nobody_listed_passes(lerp):
    result = grade(lerp, lerp.source(lerp.solution) + "\ntypedef int unused;\n")
    assert result.passed
    assert not result.why


@needs_nvrtc
def test_a_candidate_is_recognised_through_comments_and_spacing(lerp):
    fix = lerp.half_fixes[0]
    assert grade(lerp, "/* mine */\n" + lerp.source(fix).replace(";\n", " ; // yes\n")).why == fix.why


@needs_nvrtc
def test_a_compile_error_is_raised(lerp):
    with pytest.raises(CompileError):
        grade(lerp, lerp.starter + "\nnonsense")


def test_a_demand_can_fail_a_clean_run(lerp):
    strict = replace(lerp, demand=lambda settings, report: "Too slow.")
    result = grade(strict, lerp.source(lerp.solution))
    assert (result.complaint, len(result.runs)) == ("Too slow.", 1)


@pytest.mark.parametrize(("verdict", "outcome"), [("inconclusive", "unknown"), ("clean", "rejected")])
def test_a_run_that_did_not_do_the_work_never_passes(lerp, monkeypatch, verdict, outcome):
    op = ops.get("lerp")
    report = replace(op.run(shape=8), verdict=verdict, outcome={"debug": outcome, "optimized": outcome})
    monkeypatch.setattr(type(op), "run", lambda *args, **settings: report)
    assert not grade(lerp, lerp.starter).passed


@pytest.mark.parametrize("name", ["lerp/nothing", "nothing", ""])
def test_an_unknown_name_lists_the_known_ones(lerp, name):
    with pytest.raises(LabkitError, match=lerp.name):
        find(name)
