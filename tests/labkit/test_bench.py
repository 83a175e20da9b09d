"""The benchmark's cases, targets and recording. No test judges a time that it has measured."""

import json
from dataclasses import replace

import numpy as np
import pytest

import labkit
import wrapcheck
from labkit import bench, cli
from labkit.bench import cases
from labkit.bench.result import Benchmark, Timing
from wrapcheck import gpu


def all_cases():
    sizes = (bench.ELEMENTS // 10, bench.ELEMENTS)
    return [case for make in cases.PARTS.values() for size in sizes for case in make(size)]


@pytest.mark.slow
def test_everything_that_is_timed_is_clean_and_only_the_guard_refuses():
    refused = []
    for case in (*cases.widths(bench.ELEMENTS), *cases.tuned(bench.ELEMENTS)):
        for version, step in (*case.steps.items(), *case.controls.items()):
            report = wrapcheck.simulate_step(step).report
            assert report.verdict == "clean", (case.kernel, version)
            refused += [(case.kernel, version)] * (report.outcome["optimized"] != "ok")
    assert refused == [("twice", "int32"), ("permute", "int32")]


@pytest.mark.parametrize(("elements", "index"), [(2**31 - 1, "int"), (2**31 + 6720, "long long")])
def test_the_dispatch_picks_by_size(elements, index):
    for case in cases.widths(elements):
        assert wrapcheck.kernels_of(case.steps["dispatch"])[0].name == f"{case.kernel}<{index}>"
        assert wrapcheck.simulate_step(case.steps["dispatch"]).report.verdict == "clean"


def test_permute_is_a_transpose():
    _, case = cases.widths(2 * 6720)
    index = np.arange(2 * 6720)
    want = case.tensors["x"].at(index).reshape(2, 7, 5, 3, 64).swapaxes(1, 3).ravel()
    np.testing.assert_array_equal(case.steps["int32"].expect["out"].values(index), want)


def test_the_grid_is_a_rotation_by_a_tenth_of_a_radian():
    *_, case = cases.tuned(bench.ELEMENTS)
    points = case.tensors["grid"].at(np.arange(2 * 256 * 256)).reshape(256, 256, 2) @ [1, 1j]
    axis = np.linspace(-1, 1, 256)
    np.testing.assert_allclose(points, (axis + 1j * axis[:, None]) * np.exp(0.1j), atol=1e-3)


@pytest.mark.parametrize(
    ("kernel", "ours", "theirs", "met"),
    [
        ("lerp", 10.5, 10.5, True),
        ("lerp", 10.5, 10.4, False),
        ("lerp", 11.0, 20.0, False),
        ("lerp", 11.0, None, False),
        ("lerp", 10.5, None, None),
        ("lerp", None, 20.0, False),
        ("grid_sample", 20.0, 26.1, True),
        ("grid_sample", 20.0, 25.9, False),
        ("grid_sample", 20.0, None, None),
    ],
)
def test_targets(kernel, ours, theirs, met):
    row = Timing(kernel, "float32", 1000, "tuned", "ok" if ours else "wrong", ours, 10.0)
    rival = replace(row, version="pytorch", outcome="ok" if theirs else "no_memory", ms=theirs)
    result = Benchmark("gpu", "a GPU", {}, "", (row, rival))
    assert [target["met"] for target in result.to_dict()["targets"]] == [met]
    assert f"{ {True: 'met', False: 'missed', None: 'unsettled'}[met] }  {kernel}" in repr(result)


@pytest.mark.slow
def test_the_recording_is_of_this_code():
    recorded = labkit.benchmark(backend="recorded")
    assert recorded.code == cases.fingerprint(all_cases()), (
        "record it again: see docs/internals/performance.md"
    )
    assert {row.outcome for row in recorded.rows} == {"ok", "rejected"}


def test_every_view_of_the_recording_is_labelled():
    recorded = labkit.benchmark("widths", backend="recorded")
    assert {row.kernel for row in recorded.rows} == {"twice", "permute"}
    assert len(recorded.only(kernel="twice", version="int64").rows) == 2
    for shown in (repr(recorded), recorded._repr_html_(), recorded.plot().html):
        assert f"Recorded on {recorded.card}" in shown
    with pytest.raises(labkit.LabkitError, match="no row has"):
        recorded.only(kernel="lerp")


def test_the_command_prints_json(capsys):
    assert cli.main(["bench", "tuned", "--backend", "recorded", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["backend"] == "recorded" and len(printed["targets"]) == 14


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"part": "fast"}, "part cannot be"),
        ({"backend": "sim"}, "backend cannot be"),
        ({"elements": 1000}, "at least"),
        ({"elements": "many"}, "many"),
        ({"backend": "recorded", "elements": "1e9"}, "no recording"),
    ],
)
def test_bad_input_is_named(given, complaint):
    with pytest.raises(labkit.LabkitError, match=complaint):
        labkit.benchmark(**given)


def test_without_a_gpu_the_command_says_so(monkeypatch, capsys):
    monkeypatch.setattr(gpu, "device", lambda: None)
    assert cli.main(["bench"]) == 2
    assert "No GPU" in capsys.readouterr().err


@pytest.mark.gpu
def test_a_small_card_is_refused_and_told_a_size_that_fits(monkeypatch):
    monkeypatch.setenv("LABKIT_GPU_MEMORY", "3e9")
    with pytest.raises(labkit.LabkitError, match="Set elements to") as refusal:
        labkit.benchmark("widths")
    result = labkit.benchmark("widths", elements=str(refusal.value).split()[-3])
    assert [row.outcome for row in result.rows] == ["ok"] * 12


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("kernel", "old", "new"), [("lerp", "= w * g", "= g"), ("allclose", "!close", "false")]
)
def test_a_wrong_kernel_gets_no_time(kernel, old, new, monkeypatch):
    def job(step, arch):  # the simulator would refuse it first
        sound = wrapcheck.simulate_step(step, arch).jobs["optimized"]
        return replace(sound, kernel=replace(sound.kernel, source=sound.kernel.source.replace(old, new)))

    monkeypatch.setattr(bench, "_job", job)
    case = next(case for case in cases.tuned(10**7) if case.kernel == kernel)
    *_, row = bench._timings(case, gpu.require().arch, None)
    assert (row.version, row.outcome, row.ms) == ("tuned", "wrong", None)
