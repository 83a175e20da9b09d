"""`labkit progress` grades saved notebooks, and runs none of a learner's Python."""

import csv
import json
import shutil

import pytest

import labkit
from labkit import workbook
from labkit.cli import main
from labkit.progress import grading

FILL = "start/fill/widen"
TASK = labkit.exercise(FILL)
UNSIGNED = TASK.starter.replace("int i", "unsigned i")


def save(folder, *sources, name="00_start_here.ipynb"):
    folder.mkdir(parents=True, exist_ok=True)
    cells = [{"cell_type": "code", "source": source.splitlines(keepends=True)} for source in sources]
    (folder / name).write_text(json.dumps({"cells": cells}), encoding="utf-8")


def answer(source, name=FILL):
    return f"%%exercise {name}\n{source}"


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def table(*words):
        assert main(["progress", *words, "--csv", "out.csv"]) == 0
        with open("out.csv", encoding="utf-8", newline="") as file:
            return {row["folder"]: row for row in csv.DictReader(file)}

    return table


@pytest.mark.slow
def test_each_result_has_its_word(tmp_path, table, capsys):
    answers = {
        "right": TASK.solution,
        "wrong": UNSIGNED,
        "typo": TASK.solution.replace("out[i]", "uot[i]"),
        "unproved": TASK.solution.replace("i < n", "__shfl_sync(~0u, i, threadIdx.x % 32) < n"),
        "notes": f"// to do\n{TASK.starter}\n\n",
    }
    for name, source in answers.items():
        save(tmp_path / name, answer(source))
    rows = table(*answers)
    assert [row[FILL] for row in rows.values()] == ["passed", "failed", "failed", "undecided", "not started"]
    assert list(rows["right"]) == ["folder", *grading.exercises(), "note"]
    assert "1 of 5" in capsys.readouterr().out


def test_a_fresh_workbook_has_every_exercise_and_none_is_started(tmp_path, table):
    workbook.lab(tmp_path / "mine", launch=False)
    assert set(table("mine")["mine"].values()) == {"mine", "not started", ""}
    (learner,) = grading.learners_in(tmp_path / "mine")
    assert learner.answers.keys() == grading.exercises().keys()


def test_a_class_in_folders_and_zip_files_is_graded_once_for_each_answer(tmp_path, table, capsys):
    save(tmp_path / "class" / "one" / "workbook", answer(TASK.solution))
    save(tmp_path / "two", answer(f"/* mine */ {TASK.solution}".replace("    ", "\t").replace("\n", "\r\n")))
    shutil.make_archive("class/two", "zip", ".", "two")
    (tmp_path / "class" / "three").mkdir()
    shutil.make_archive("all", "zip", "class")
    rows = table("class", "all.zip")
    expected = {"one": "passed", "three": "not started", "two.zip": "passed"}
    assert {name: row[FILL] for name, row in rows.items()} == {
        f"{top}/{name}": result for top in ("class", "all.zip") for name, result in expected.items()
    }
    assert "Graded 1 of 1 " in capsys.readouterr().err


def test_the_best_cell_counts_but_no_backup_does(tmp_path, table):
    save(tmp_path / "twice", answer(UNSIGNED), answer(TASK.solution))
    save(tmp_path / "reset", answer(TASK.starter))
    save(tmp_path / "reset", answer(TASK.solution), name="00_start_here.backup-1.ipynb")
    save(tmp_path / "reset" / ".ipynb_checkpoints", answer(TASK.solution))
    assert [row[FILL] for row in table("twice", "reset").values()] == ["passed", "not started"]


@pytest.mark.parametrize("content", [b"", b"\xff\x00", b'{"cells": [{"cell_type": "code", "source": 1}]}'])
def test_what_is_damaged_is_a_note(tmp_path, table, content):
    save(tmp_path / "mine", answer(TASK.solution), answer("", "lerp/nothing"))
    (tmp_path / "mine" / "01_lerp.ipynb").write_bytes(content)
    (tmp_path / "broken.zip").write_bytes(content)
    rows = table("mine", "broken.zip")
    assert rows["mine"][FILL] == "passed" and "cannot be read" in rows["broken.zip"]["note"]
    assert "01_lerp.ipynb is damaged" in rows["mine"]["note"] and "lerp/nothing" in rows["mine"]["note"]


def test_no_python_of_a_learner_runs(tmp_path, table):
    name, harm = "triton/repeat/fix", f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    save(tmp_path / "mine", harm, answer(harm + labkit.exercise(name).solution, name), answer(harm))
    row = table("mine")["mine"]
    assert (row[name], row[FILL]) == ("undecided", "failed") and "--run-triton" in row["note"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_triton_answers_are_graded_when_asked_for(tmp_path, table):
    name = "triton/repeat/fix"
    save(tmp_path / "mine", answer(labkit.exercise(name).solution, name))
    assert table("mine", "--run-triton")["mine"][name] == "passed"


def test_an_answer_that_runs_out_of_time_is_undecided(tmp_path, table, monkeypatch):
    monkeypatch.setattr(grading, "_TIME_LIMIT", 0)
    save(tmp_path / "mine", answer(TASK.solution))
    row = table("mine")["mine"]
    assert row[FILL] == "undecided" and "time limit" in row["note"]


def test_a_learners_text_stays_text(tmp_path, table, capsys):
    save(tmp_path / "=1+1", answer("", "\x1b[2J"))
    assert list(table("=1+1")) == ["'=1+1"]
    assert "\x1b" not in capsys.readouterr().out


def test_a_stray_notebook_hides_no_learner(tmp_path, table):
    save(tmp_path / "class", answer(TASK.solution), name="solutions.ipynb")
    save(tmp_path / "class" / "one", answer(UNSIGNED))
    save(tmp_path / "class" / "two", "print(1)", name="Untitled.ipynb")
    save(tmp_path / "class" / "two" / "workbook", answer(TASK.solution))
    results = {name: row[FILL] for name, row in table("class").items()}
    assert results == {"class": "passed", "class/one": "failed", "class/two": "passed"}


def test_two_notebooks_that_answer_one_exercise_are_noted(tmp_path, table):
    for name, source in (("one.ipynb", UNSIGNED), ("two.ipynb", TASK.solution)):
        save(tmp_path / "flat", answer(source), name=name)
    assert "one.ipynb, two.ipynb answer the same" in table("flat")["flat"]["note"]


@pytest.mark.parametrize(
    ("one", "other"),
    [('sizeof(" ")', 'sizeof("  ")'), ("__LINE__", "\n__LINE__"), ("1", "\N{EM SPACE}1"), ("- -1", "--1")],
)
def test_answers_that_mean_different_things_do_not_share_a_result(one, other):
    exercise = grading.exercises()[FILL]
    assert (
        len({grading._key(exercise, TASK.solution.replace("= 1", f"= {text}")) for text in (one, other)}) == 2
    )
