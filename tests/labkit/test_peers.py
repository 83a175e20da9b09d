"""Lesson 10's recordings are of today's programs, and the table says what the tools said."""

import json

import pytest

import labkit
from labkit import workbook
from labkit.ops import peers, recordings
from tools.peers import CHECKS

ENTRIES = recordings.read(peers.FOLDER)
TOOLS = ("nvcc", "clang-tidy", "plain", "ubsan", "memcheck", "initcheck")


def test_each_tool_is_recorded_on_todays_programs():
    wanted = {f"{tool} {stem}": peers.fingerprint(stem) for tool in TOOLS for stem in peers.ROWS}
    assert {key: entry["code"] for key, entry in ENTRIES.items()} == wanted, (
        "see docs/internals/recordings.md"
    )


@pytest.mark.parametrize("stem", [stem for stem in peers.ROWS if stem != "f"])
def test_the_simulator_gives_the_outcome_of_the_real_program(stem):
    said = ENTRIES[f"plain {stem}"]["said"]["true"]
    signs = {
        "launch_failed": "cudaGetLastError: cudaError",
        "out_of_bounds": "cudaErrorIllegalAddress",
        "wrong": "the last element: 0",
        "ok": "the last element: 1",
    }
    measured = next(outcome for outcome, sign in signs.items() if sign in said)
    assert labkit.op(f"peers/{stem}").run().outcome["optimized"] == measured


def test_a_table_says_how_each_row_was_got_and_inconclusive_is_no_alarm():
    compared = labkit.compare_tools("f")
    assert (compared.alarms("labkit"), compared.alarms("memcheck")) == ((), ("f",))
    assert "cannot tell" in compared.html and "cannot tell" not in compared.only("memcheck").html
    assert "Recorded: NVIDIA" in repr(compared.said("memcheck", "f"))
    assert "clang -Wconversion (run here): none" in repr(compared)


def test_an_edit_gets_no_recorded_row_and_stays_text():
    edit = labkit.op("peers/a").source().replace("out[i] = 1;", "out[i] = 1;  // <script>")
    compared = labkit.compare_tools("a", source=edit)
    assert repr(compared) == "clang -Wconversion (run here): a\nlabkit (run here): a"
    assert "&lt;script&gt;" in compared.said("labkit", "a").html


def test_a_stale_recording_is_refused(monkeypatch):
    monkeypatch.setitem(peers.ROWS, "a", 5)
    with pytest.raises(labkit.LabkitError, match="has not been recorded"):
        labkit.compare_tools("a")


@pytest.mark.parametrize(("programs", "how"), [(["z"], {}), (["a", "b"], {"source": ""})])
def test_bad_input_is_named(programs, how):
    with pytest.raises(labkit.LabkitError, match="program"):
        labkit.compare_tools(*programs, **how)


def test_the_lesson_lists_the_checks_that_were_run():
    cells = json.loads(workbook.lessons()[10].read_bytes())["cells"]
    lines = [line.strip(" ,\n") for cell in cells for line in cell["source"]]
    assert [line for line in lines if line.startswith("bugprone-")] == list(CHECKS)


@pytest.mark.parametrize(("rows", "outcome"), [(0, "ok"), (2**29, "rejected"), (2**30 + 1, "rejected")])
def test_the_launch_check_refuses_a_grid_that_would_be_cut(rows, outcome):
    report = labkit.op("peers/checked").run(rows=rows)
    assert (report.verdict, report.outcome["debug"]) == ("clean", outcome)
