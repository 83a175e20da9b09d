"""Holds every op's exercises to the same standard: a new op's are found by themselves."""

from dataclasses import replace

import pytest

from labkit import LabkitError, ops
from labkit.grade import find, grade
from wrapcheck import whole
from wrapcheck.frontend import nvrtc
from wrapcheck.model.errors import CompileError
from wrapcheck.model.verdict import Unproved

EXERCISES = [exercise for name in ops.names(unlisted=True) for exercise in ops.get(name).exercises]
IN_CUDA = [exercise for exercise in EXERCISES if not exercise.name.startswith("triton/")]
ONLY_IN_CASES = {"grid_sample/widen", "grid_sample/dispatch", "grid_sample/edges", "wild/c/fix"}
each_exercise = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.name)
needs_nvrtc = pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")


@each_exercise
def test_the_starter_fails(exercise):
    result = grade(exercise, exercise.starter)
    assert result.result == "failed"


@each_exercise
def test_the_solution_passes_every_case(exercise):
    result = grade(exercise, exercise.source(exercise.solution))
    assert result.passed, result.complaint
    assert result.all_sizes or all(report.evidence.proved for _, report in result.runs)
    assert result.all_sizes == (exercise in IN_CUDA and exercise.name not in ONLY_IN_CASES), (
        result.why_sampled
    )
    assert len(result.runs) >= len(exercise.cases) > 0
    assert result.why == exercise.solution.why


@pytest.mark.parametrize("exercise", IN_CUDA, ids=lambda exercise: exercise.name)
@pytest.mark.slow
def test_clang_alone_grades_the_solution_alike(exercise, clang_alone):
    result = grade(exercise, exercise.source(exercise.solution))
    assert result.passed, result.complaint
    assert all(report.evidence.clang for _, report in result.runs)


@pytest.mark.parametrize(
    ("exercise", "fix"),
    [
        pytest.param(exercise, fix, id=f"{exercise.name}-{number}")
        for exercise in IN_CUDA
        for number, fix in enumerate(exercise.half_fixes)
    ],
)
def test_a_half_fix_fails_and_is_explained(exercise, fix, either_compiler):
    result = grade(exercise, exercise.source(fix))
    assert result.result == "failed", fix.label
    assert result.why == fix.why


@each_exercise
def test_an_exercise_can_be_found_and_its_choices_told_apart(exercise):
    assert find(exercise.name) == exercise
    labels = [fix.label for fix in (exercise.solution, *exercise.half_fixes)]
    assert len(set(labels)) == len(labels) > 1
    assert exercise.hints


@each_exercise
def test_no_limit_on_a_product_keeps_a_size_from_passing_32_bits(exercise):
    for domain in exercise.domains:
        for name, size in domain.sizes.items():
            values = replace(domain, settings=f"value={{{name}}}", modes=[""]).large()
            assert max(whole(case["value"], name) for case in values) >= min(size.most, 2**32 + 1), name


@pytest.fixture
def lerp():
    return ops.get("lerp").exercises[0]


@needs_nvrtc
@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("evidence", "result"),
    [
        ({"unproved": (Unproved("", None, "The run was cut short.", blocking=True),)}, "undecided"),
        ({"unproved": (Unproved("exercise.cu", 9, "an access may leave `dx`"),)}, "undecided"),
        ({"observed": {"debug": "rejected", "optimized": "rejected"}}, "failed"),
    ],
)
def test_a_run_that_is_not_proved_to_do_the_work_never_passes(lerp, monkeypatch, evidence, result):
    op = ops.get("lerp")
    report = replace(op.run(shape=8), **evidence)
    monkeypatch.setattr(type(op), "run", lambda *args, **settings: report)
    assert grade(lerp, lerp.starter).result == result


def test_runs_with_no_proof_do_not_hide_a_later_bug(lerp, monkeypatch):
    op = ops.get("lerp")
    unproved = replace(op.run(shape=8), unproved=(Unproved("exercise.cu", 9, "an access may leave `dx`"),))
    reports = iter([unproved] * 5 + [op.run()])
    monkeypatch.setattr(type(op), "run", lambda *args, **settings: next(reports))
    assert grade(lerp, lerp.starter).result == "failed"


@pytest.mark.parametrize("name", ["lerp/nothing", "nothing", ""])
def test_an_unknown_name_lists_the_known_ones(lerp, name):
    with pytest.raises(LabkitError, match=lerp.name):
        find(name)
