import json
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import labkit
from labkit import LabkitError, choices, ops, workbook


@pytest.fixture(autouse=True)
def originals(tmp_path, monkeypatch):
    folder = tmp_path / "originals"
    (folder / ".ipynb_checkpoints").mkdir(parents=True)
    for name in ("00_start_here.ipynb", "01_lerp.ipynb", ".ipynb_checkpoints/01_lerp-checkpoint.ipynb"):
        answer = new_code_cell(
            "print(2**31)", execution_count=1, outputs=[new_output("stream", text="spoiler")]
        )
        nbformat.write(new_notebook(cells=[new_markdown_cell("2³¹"), answer]), folder / name)
    (folder / "launch.json").write_text("{}", encoding="utf-8")
    monkeypatch.setattr(workbook, "source_folder", lambda: folder)
    return folder


@pytest.fixture
def mine(tmp_path):
    return tmp_path / "my lessons é"


def test_copies_have_no_outputs(mine):
    workbook.lab(mine, launch=False)
    assert sorted(path.name for path in mine.iterdir()) == [
        "00_start_here.ipynb",
        "01_lerp.ipynb",
        "launch.json",
    ]
    copy = nbformat.read(mine / "01_lerp.ipynb", 4)
    nbformat.validate(copy)
    assert [cell.source for cell in copy.cells] == ["2³¹", "print(2**31)"]
    assert (copy.cells[1].outputs, copy.cells[1].execution_count) == ([], None)


def test_edits_are_kept_and_deleted_lessons_come_back(mine, capsys):
    workbook.lab(mine, launch=False)
    (mine / "01_lerp.ipynb").write_bytes(b"edited")
    (mine / "00_start_here.ipynb").unlink()
    workbook.lab(mine, solved=True, launch=False)
    assert (mine / "01_lerp.ipynb").read_bytes() == b"edited"
    assert (mine / "00_start_here.ipynb").exists()
    assert "--reset" in capsys.readouterr().out


def test_each_reset_keeps_its_own_backup(mine):
    workbook.lab(mine, launch=False)
    lesson = mine / "01_lerp.ipynb"
    fresh = lesson.read_bytes()
    names = ["01", "1", "lerp", "01_lerp", "01_lerp.ipynb"]
    for name in names:
        lesson.write_bytes(name.encode())
        workbook.lab(mine, reset=[name], launch=False)
        assert lesson.read_bytes() == fresh
    assert [path.read_bytes().decode() for path in sorted(mine.glob("*.backup-*"))] == names


@pytest.mark.parametrize("content", [b"", b'{"cells": [', b"[]"])
def test_a_damaged_lesson_is_named_and_restored_only_if_the_learner_agrees(mine, capsys, content):
    workbook.lab(mine, launch=False)
    lesson = mine / "01_lerp.ipynb"
    fresh = lesson.read_bytes()
    lesson.write_bytes(content)
    workbook.lab(mine, launch=False)
    said = capsys.readouterr().out
    assert "damaged, and JupyterLab cannot open them: 01_lerp.ipynb" in said and "1 were there" in said
    assert lesson.read_bytes() == content
    workbook.lab(mine, launch=False, agrees=lambda question: "01_lerp" in question)
    assert (lesson.read_bytes(), (mine / "01_lerp.backup-1.ipynb").read_bytes()) == (fresh, content)


def test_an_interrupted_copy_leaves_no_part_of_a_lesson(mine, monkeypatch):
    def interrupted(path, data):
        path.touch()
        assert not list(mine.glob("*.ipynb"))  # which is what a killed process would leave
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        workbook.lab(mine, launch=False)
    assert not list(mine.iterdir())


def test_a_new_lesson_is_announced(mine, originals, capsys):
    workbook.lab(mine, launch=False)
    assert "New" not in capsys.readouterr().out
    (originals / "02_cross.ipynb").write_bytes((originals / "01_lerp.ipynb").read_bytes())
    workbook.lab(mine, launch=False)
    assert "New in this folder: 02_cross.ipynb." in capsys.readouterr().out


def test_a_reset_forgets_the_predictions_of_its_lesson(mine, monkeypatch):
    workbook.lab(mine, launch=False)
    monkeypatch.setenv("JPY_SESSION_NAME", str(mine / "01_lerp.ipynb"))
    choices.write("question", "2")
    workbook.lab(mine, reset=["00"], launch=False)
    assert choices.read("question") == "2"
    workbook.lab(mine, reset=["01"], launch=False)
    assert choices.read("question") is None


def test_reset_all(mine):
    workbook.lab(mine, launch=False)
    workbook.lab(mine, reset=["all", "01"], launch=False)
    assert len(list(mine.glob("*.backup-*"))) == 2


def test_an_unknown_lesson_changes_nothing(mine):
    with pytest.raises(LabkitError, match=r"'lurp'.*01_lerp"):
        workbook.lab(mine, reset=["01", "lurp"], launch=False)
    assert not mine.exists()


def test_bad_folders(mine, originals):
    with pytest.raises(LabkitError, match="originals"):
        workbook.lab(originals, reset=["all"], launch=False)
    mine.write_bytes(b"a file")
    with pytest.raises(LabkitError, match="cannot write"):
        workbook.lab(mine, launch=False)
    assert mine.read_bytes() == b"a file"


def test_without_jupyterlab_it_copies_and_says_what_to_install(mine, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    with pytest.raises(LabkitError, match="pip install jupyterlab"):
        workbook.lab(mine)
    assert (mine / "01_lerp.ipynb").exists()


def test_the_solved_copy_holds_the_solution_that_is_graded(mine, originals):
    name = ops.get("lerp").exercises[0].name
    task = labkit.exercise(name)
    cells = [
        new_code_cell(f"%%exercise {name}\n{task.starter}"),
        new_markdown_cell(f"%%exercise {name}\nprose"),
    ]
    nbformat.write(new_notebook(cells=cells), originals / "01_lerp.ipynb")
    workbook.lab(mine, solved=True, launch=False)
    solved, prose = ("".join(c["source"]) for c in json.loads((mine / "01_lerp.ipynb").read_bytes())["cells"])
    assert solved == f"%%exercise {name}\n{task.solution.rstrip()}"
    assert prose == cells[1].source
