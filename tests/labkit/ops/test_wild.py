"""The kernels of lessons 07 and 09. tests/labkit/test_grade.py runs their exercises."""

import json
import re
from pathlib import Path

import pytest

import labkit
from labkit import grade, ops, views
from wrapcheck.frontend import nvrtc
from wrapcheck.model.launch_file import LaunchFile

CASES = Path(__file__).parents[2] / "wrapcheck" / "cases"
MEASURED = {
    "channels": "channel_copy",
    "a": "warp_softmax",
    "c": "bin_count",
    "d": "chunked_sgd",
    "e": "window_average",
    "g": "rms_rows",
    "h": "tile_checksums",
}


def tokens(source):
    return re.findall(r"\w+|\S", re.sub(r"//.*", "", source))


def sizes(launch):
    args = [(arg.size, arg.dtype) if isinstance(arg, labkit.Tensor) else arg for arg in launch.args.values()]
    return launch.grid, launch.block, args


@pytest.mark.parametrize(("stem", "case"), MEASURED.items())
def test_what_the_lessons_call_measured_is_this_kernel_and_launch(stem, case):
    op, folder = labkit.op(f"wild/{stem}"), CASES / case
    source = (folder / "buggy.cu").read_text(encoding="utf-8")
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    [step] = op.steps(op.code("buggy", {}), "buggy", op.parse({}))
    assert tokens(op.source()) == tokens(source)
    assert sizes(labkit.Launch(step.grid, step.block, step.args)) == sizes(
        LaunchFile.read(folder / "launch.json").launch()
    )
    assert expected["measured_on"] == "H100"

    report = op.run()
    assert (report.verdict, report.outcome) == ("bug", expected["outcome"])
    blamed = op.source().split("\n")[report.findings[0].line - 1]
    assert blamed.strip() in source.split("\n")[expected["line"] - 1]


@pytest.mark.parametrize(
    ("stem", "small"), [("b", {"height": 3, "width": 300}), ("f", {"n": 3000})], ids=["b", "f"]
)
def test_the_clean_ones_match_their_references(stem, small):
    for settings in (small, {}):
        report = labkit.op(f"wild/{stem}").run(**settings)
        assert (report.verdict, report.evidence.reference) == ("clean", True)


def test_only_the_file_of_the_hash_is_marked():
    op = labkit.op("wild/f")
    assert [wrap.line for wrap in op.run().excused] == [5, 6, 8, 10]
    report = op.run(source=op.source())
    assert (report.verdict, report.findings[0].question) == ("inconclusive", True)
    assert "wider type" in views.text(report) and not re.search("mark|launch file|allow", views.text(report))


@pytest.mark.parametrize(
    ("arch", "failing"),
    [("compute_75", [5, 6, 7, 8]), ("compute_90", [5, 6, 7, 8]), ("compute_100", [3, 5, 6, 7])],
)
def test_where_the_optimiser_stops_hiding_the_bug(arch, failing):
    runs = {c: labkit.op("wild/channels").run(channels=c, arch=arch) for c in range(2, 9)}
    assert [c for c, run in runs.items() if run.verdict == "clean"] == [2]
    assert [c for c, run in runs.items() if run.outcome["optimized"] != "ok"] == failing


@pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")
@pytest.mark.parametrize("stem", MEASURED)
def test_a_kernel_that_does_nothing_fails(stem):
    exercise = grade.find(f"wild/{stem}/fix")
    result = grade.grade(exercise, exercise.starter.replace(") {\n", ") {\n    return;\n", 1))
    assert not result.passed
    assert result.runs[-1][1].findings[0].kind in ("unwritten", "wrong_value")


def test_they_are_not_listed():
    assert "wild/a" in set(ops.names(unlisted=True)) - set(ops.names())


def test_a_size_must_be_positive():
    with pytest.raises(labkit.LabkitError, match="tile must be at least 1"):
        labkit.op("wild/h").run(tile=0)
