"""Lesson 11: what it says of Triton, and answers that no exercise lists. Those are model-labelled."""

import sys
from importlib.util import find_spec

import pytest

import labkit
from labkit.grade import find, grade
from labkit.ops.exercise import edited
from labkit.ops.triton.exercises import EXERCISES
from labkit.widgets.exercises import Task, run_cell
from wrapcheck import CompileError

needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="compiles new source, which needs Triton")
COLUMN = labkit.op("triton/column")
ID = "tl.program_id(0).to(tl.int64)"
# Edits of the solution.
WRONG = [
    ("repeat", (f"{ID} * BLOCK", "(tl.program_id(0) * BLOCK).to(tl.int64)")),
    ("repeat", ("cast(copy, tl.int64)", "cast(copy, tl.uint32)")),
    ("repeat", ("values, mask=i < n", "values")),
    ("repeat", ("range(copies)", "range(min(copies, 32))")),
    ("repeat", ("values, mask=i < n", "values, mask=(i < n) & (i < 2**31)")),
    ("gate", ("at = row * stride", "at = (row * stride).to(tl.int32)")),
    ("gate", ("row * cols", "tl.program_id(0) * cols")),
    ("gate", ("row * stride", "row * 2 * cols")),
    ("gate", ("col < cols", "(col < cols) & (row < 262144)")),
    ("gate", (ID, "tl.program_id(0)"), ("stride, cols,", "stride: tl.int64, cols,")),
]
RIGHT = [
    (
        "repeat",
        ("tl.cast(copy, tl.int64) * n + i, values, mask=i < n)", "i, values, i < n)\n        out += n"),
    ),
    ("gate", (ID, "tl.program_id(0)"), ("stride, cols,", "stride: tl.int64, cols: tl.int64,")),
]


def graded(stem, *edits):
    exercise = find(f"triton/{stem}/fix")
    return grade(exercise, edited(exercise.source(exercise.solution), edits))


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.name)
@pytest.mark.slow
def test_each_half_fix_fails_and_is_explained(exercise):
    results = [grade(exercise, exercise.source(fix)) for fix in exercise.half_fixes]
    assert [(r.result, r.why) for r in results] == [("failed", fix.why) for fix in exercise.half_fixes]


@needs_triton
@pytest.mark.parametrize("entry", WRONG + RIGHT, ids=lambda entry: f"{entry[0]}: {entry[-1][1]}")
@pytest.mark.slow
def test_an_answer_is_graded_by_what_it_does(entry):
    assert graded(*entry).result == ("passed" if entry in RIGHT else "failed")


@needs_triton
@pytest.mark.parametrize(("stride", "sizes"), [(1, []), (2, [4]), (2**31 - 1, [4]), (2**31, [8])])
def test_an_arguments_type_is_as_the_lesson_says(stride, sizes):
    from wrapcheck import compile_kernel

    (step,) = COLUMN.steps_of("buggy", COLUMN.parse({"stride": stride}))
    parameters = dict(zip(step.args, compile_kernel(step.kernel).parameters, strict=True))
    assert [parameter.size for name, parameter in parameters.items() if name == "stride"] == sizes


@needs_triton
@pytest.mark.slow
def test_the_ways_to_widen_an_argument_are_as_the_lesson_says():
    for edit in (("* stride", "* tl.cast(stride, tl.int64)"), ("stride):", "stride: tl.int64):")):
        source = COLUMN.source().replace(*edit)
        assert [COLUMN.run(source=source, stride=stride).verdict for stride in (1, 2**30)] == ["clean"] * 2
    fragile = COLUMN.source().replace("* stride", "* stride.to(tl.int64)")
    assert COLUMN.run(source=fragile).verdict == "clean"
    with pytest.raises(CompileError, match="no attribute 'to'"):
        COLUMN.run(source=fragile, stride=1)


@needs_triton
@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [("):", ")", "SyntaxError"), ("def column", "def other", "no function"), (", stride", "", "TypeError")],
)
def test_a_mistake_in_the_text_is_named(old, new, complaint):
    with pytest.raises(CompileError, match=complaint):
        COLUMN.run(source=COLUMN.source().replace(old, new))


def test_without_triton_the_choices_are_graded_and_an_edit_says_what_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    task = labkit.exercise("triton/gate/fix")
    assert task.check(task.solution).passed
    offered = run_cell("triton/gate/fix", f"{task.starter}# mine\n")
    assert isinstance(offered, Task) and "needs Triton" in offered._static
