"""Learners' copies of the first release's notebooks, whose launchers are `plan` kernels, still run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import labkit
from labkit import workbook
from labkit.ops.exercise import edited

RELEASED = Path(__file__).with_name("released")
NOTEBOOKS = sorted(RELEASED.glob("*.ipynb"))
ANSWERS = json.loads((RELEASED / "answers.json").read_text(encoding="utf-8"))
# Runs cells as a notebook's kernel would. Each comes with whether it must pass, if it is an exercise.
RUN = """
import json, sys
from IPython import InteractiveShell
shell = InteractiveShell.instance()
for cell, passes in json.load(sys.stdin):
    done = shell.run_cell(cell)
    done.raise_error()
    assert passes is None or (done.result.passed, bool(done.result.report)) == (passes, True), done.result
"""


def code_of(path):
    cells = json.loads(path.read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


STARTERS = {
    cell.split()[1]: cell.partition("\n")[2] + "\n"
    for path in NOTEBOOKS
    for cell in code_of(path)
    if cell.startswith("%%exercise")
}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
@pytest.mark.one_in(5)
def test_a_notebook_runs_to_its_end_unsolved_and_solved(path, tmp_path):
    cells = []
    for cell in code_of(path):
        if cell.startswith("%%exercise"):
            cells += [(cell, False), (edited(cell, ANSWERS[cell.split()[1]][0]), True)]
        else:
            cells.append((cell, None))
    done = subprocess.run(
        [sys.executable, "-c", RUN],
        input=json.dumps(cells),
        capture_output=True,
        encoding="utf-8",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("name", [name for name, starter in STARTERS.items() if "void plan(" in starter])
@pytest.mark.one_in(5)
def test_half_fixes_of_a_plan_still_fail(name):
    for edits in ANSWERS[name][1:]:
        attempt = labkit.exercise(name).check(edited(STARTERS[name], edits))
        assert not attempt.passed and attempt.report.verdict != "inconclusive", edits


def test_a_plan_is_blamed_by_its_own_line_under_either_compiler(either_compiler):
    report = labkit.op("lerp").run(source=STARTERS["lerp/launcher"], shape=2**31, weight=2**31)
    assert (report.findings[0].line, report.findings[0].variable) == (24, "expanded")


def test_a_plan_that_starts_no_kernel():
    plan = 'extern "C" __global__ void plan(int64_t samples, Out done) { int batch = samples; done = batch; }'
    report = labkit.op("sweep/unfold").run(source=f'#include "labkit.cuh"\n{plan}')
    assert [(v.name, v.value, v.exact) for v in report.handed_on] == [("done", -(2**31), 2**31)]


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("lerp", {"blocks": 4456449, "threads": 512, "out_size": 2281701379}),
        ("allclose", {"blocks": 2097153, "threads": 512, "n": 4294967300, "variant": 1}),
        ("sweep/isclose", {"blocks": 1024, "threads": 1024, "wide": 0}),
    ],
)
def test_handed_on_keeps_its_names_and_its_order(name, numbers):
    assert [(v.name, v.value) for v in labkit.op(name).run("fixed").handed_on] == list(numbers.items())


def test_lab_says_which_copies_have_a_newer_version(tmp_path, capsys):
    workbook.lab(tmp_path, launch=False)
    edited_copy = json.loads((tmp_path / "02_cross.ipynb").read_bytes())
    edited_copy["cells"][-1]["source"] = ["my notes"]
    (tmp_path / "02_cross.ipynb").write_text(json.dumps(edited_copy), encoding="utf-8")
    (tmp_path / "03_grid_sample.ipynb").write_text("not a notebook", encoding="utf-8")
    (tmp_path / "01_lerp.ipynb").write_bytes((RELEASED / "01_lerp.ipynb").read_bytes())
    workbook.lab(tmp_path, launch=False)
    said = capsys.readouterr().out
    assert "newer version: 01_lerp.ipynb." in said and "--reset 01" in said
    assert (tmp_path / "01_lerp.ipynb").read_bytes() == (RELEASED / "01_lerp.ipynb").read_bytes()
    workbook.lab(tmp_path, reset=["01"], launch=False)
    assert "newer version" not in capsys.readouterr().out
