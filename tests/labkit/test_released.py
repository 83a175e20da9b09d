"""Learners' copies of the released notebooks still run, and those of the first release still open."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import labkit
from labkit import grade, workbook
from labkit.ops.exercise import edited

RELEASED = Path(__file__).with_name("released")
NOTEBOOKS = sorted(RELEASED.glob("*.ipynb"))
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


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_notebook_runs_to_its_end_unsolved_and_solved(path, tmp_path):
    cells = []
    for cell in code_of(path):
        if cell.startswith("%%exercise"):
            cells += [(cell, False), (edited(cell, grade.find(cell.split()[1]).solution.edits), True)]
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


def test_lab_keeps_the_edits_in_older_copies_and_says_how_to_get_the_new_ones(tmp_path, capsys):
    workbook.lab(tmp_path, launch=False)
    for source in (RELEASED / "first" / "01_lerp.ipynb", RELEASED / "02_cross.ipynb"):
        notebook = json.loads(source.read_bytes())
        notebook["cells"][-1]["source"] = ["my notes"]
        (tmp_path / source.name).write_text(json.dumps(notebook), encoding="utf-8")
    workbook.lab(tmp_path, launch=False)
    said = capsys.readouterr().out
    assert "01_lerp.ipynb. Yours still open, but" in said and "--reset 01" in said
    assert "02_cross.ipynb. Yours still run" in said and "--reset 02" in said
    assert nbformat.read(tmp_path / "01_lerp.ipynb", 4).cells[-1].source == "my notes"
    workbook.lab(tmp_path, reset=["1", "2"], launch=False)
    assert "newer version" not in capsys.readouterr().out
    assert nbformat.read(tmp_path / "01_lerp.backup-1.ipynb", 4).cells[-1].source == "my notes"
