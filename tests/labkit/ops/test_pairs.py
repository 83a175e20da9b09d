"""Each core lesson calls a buggy and a fixed RawKernel, and tells the same story with no CuPy."""

import json
import re
from pathlib import Path

import pytest

import labkit
from labkit import workbook

# By lesson: its op's folder, a size that works, and one that fails.
LESSONS = {
    1: ("lerp", (1000,), (2.2e9,)),
    2: ("cross", (1000, 3), (7.7e8, 3)),
    3: ("grid_sample", (10,), (4e4,)),
    4: ("allclose", (1000,), (2.0**32 + 4,)),
    5: ("sweep", (1000,), (2.2e9,)),
}


def cells_of(number):
    cells = json.loads(workbook.lessons()[number].read_bytes())["cells"]
    return [(cell["cell_type"], "".join(cell["source"])) for cell in cells]


def first(number, text):
    return next(k for k, (kind, source) in enumerate(cells_of(number)) if kind == "code" and text in source)


def check_of(number):
    """The variables of the lesson, with its function `check`."""
    variables = {}
    for kind, source in cells_of(number)[2 : first(number, "def check(") + 1]:
        if kind == "code" and not source.startswith("# @title"):
            exec(source, variables)
    return variables


@pytest.mark.parametrize("number", LESSONS)
def test_the_buggy_kernel_comes_early_and_the_fixed_one_after_the_exercise(number):
    count = len(cells_of(number))
    assert first(number, 'check("buggy"') < count / 4
    assert first(number, "labkit.explore(") < count / 2
    assert first(number, 'check("fixed"') > first(number, "%%exercise")


@pytest.mark.parametrize("number", LESSONS)
def test_the_lesson_quotes_its_module(number):
    module = Path(labkit.__file__).with_name("ops") / LESSONS[number][0] / "kernels.py"
    prose = "\n".join(source for kind, source in cells_of(number) if kind == "markdown")
    (quoted,) = re.findall("```python\n(.*?RawKernel.*?)```", prose, re.DOTALL)
    assert quoted in module.read_text(encoding="utf-8")


@pytest.mark.parametrize("with_cupy", [True, False])
@pytest.mark.parametrize("number", LESSONS)
def test_the_call_survives_an_edit_of_its_size(number, with_cupy):
    variables, (_, safe, failing) = check_of(number), LESSONS[number]
    if with_cupy:
        cupy = pytest.importorskip("cupy")
        assert {type(variables["kernels"].buggy), type(variables["kernels"].fixed)} == {cupy.RawKernel}
    else:
        variables["cp"] = None
    check = variables["check"]
    told = [check("buggy", *safe), check("buggy", *failing), check("fixed", *failing)]
    assert [view.text.partition(":")[0] for view in told] == ["CLEAN, PROVED", "BUG", "CLEAN, PROVED"]


@pytest.mark.gpu
def test_the_lessons_cupy_code_runs_on_a_gpu():
    lerp, cross, grid_sample, allclose, sweep = map(check_of, LESSONS)

    def both(variables, function, size):
        kernels = variables["kernels"]
        return [variables[function](kernel, size) for kernel in (kernels.buggy, kernels.fixed)]

    assert all((dx == 0.75).all() and (dy == 0.25).all() for dx, dy in both(lerp, "gradients", 1000))
    assert all((out == 0).all() for out in both(cross, "cross_product", (1000, 3)))
    assert all((out == 1).all() for out in both(grid_sample, "sample_corners", 10))
    assert all((out == 0).all() for out in both(sweep, "second_derivative", 1000))
    assert [bool(result[0]) for result in both(allclose, "compare_all", 1000)] == [False, False]
    assert [bool(result[0]) for result in both(allclose, "compare_all", 2**32 + 4)] == [True, False]
    assert float(lerp["gradients"](lerp["kernels"].fixed, 2**31)[0][-1]) == 0.75
