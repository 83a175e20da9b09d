"""The shipped recordings are current and agree with the simulator; and recording is resumable."""

import json
from dataclasses import replace

import pytest

import labkit
from labkit import ops
from labkit.ops import recorder, recordings
from tools import agreement
from wrapcheck import Measurement, gpu
from wrapcheck.model.errors import Unavailable

LERP = labkit.op("lerp")


@pytest.mark.parametrize("name", ops.names())
def test_recordings_are_of_todays_code_and_the_simulator_agrees(name):
    op = ops.get(name)
    wanted = recorder.cases(op)
    entries = {key: entry for key, entry in recordings.read(op.folder).items() if entry["op"] == name}
    assert entries.keys() == wanted.keys(), f"run `labkit record {name}` on a GPU"
    for key, entry in entries.items():
        if "steps" in entry:
            today = [
                step.report.outcome if step.jobs else None for step in wanted[key].simulate(entry["arch"])
            ]
            assert today == [run and run["simulated"] for run in entry["steps"]], entry["settings"]
            assert not list(recorder.disagree(entry))


def test_a_recorded_report_names_the_card_and_keeps_the_simulators_line():
    report = LERP.run(backend="recorded")
    assert (report.verdict, report.evidence.backend) == ("bug", "recorded")
    assert "NVIDIA" in report.evidence.device
    assert report.evidence.sanitizer == "0 errors"
    assert report.findings[0].line == LERP.run().findings[0].line
    assert {span.state for tensor in report.tensors for span in tensor.spans} >= {"unwritten"}


def test_a_size_with_no_recording_says_so():
    with pytest.raises(Unavailable, match="no recording"):
        LERP.run(backend="recorded", shape=12345)


def test_a_comment_keeps_the_fingerprint_and_code_changes_it():
    def fingerprint(source):
        settings = LERP.parse({})
        return recordings.fingerprint(
            "lerp", settings, LERP.steps(LERP.code("buggy", settings, source), "buggy", settings)
        )

    source = LERP.source()
    assert fingerprint(source) == fingerprint(None) == fingerprint(f"/* a note */\n{source}  // and another")
    assert fingerprint(source) != fingerprint(source.replace("int x_size", "unsigned x_size"))


def test_recording_resumes_and_reports_disagreement(tmp_path, monkeypatch):
    launched, budget = [], [1]

    def measure(jobs, **options):
        if not budget[0]:
            raise KeyboardInterrupt
        budget[0] -= 1
        launched.extend(jobs)
        return [Measurement("ok") for _ in jobs]

    monkeypatch.setattr(gpu, "require", lambda: gpu.Device("a stand-in", "compute_75", "13.0", 10**12))
    monkeypatch.setattr(gpu, "measure", measure)
    monkeypatch.setattr(gpu, "sanitize", lambda job: None)
    monkeypatch.setattr(recordings, "FILE", "trial.json")
    monkeypatch.setattr(recorder, "_BATCH", 2)
    monkeypatch.setattr(LERP, "presets", (replace(LERP.presets[0], settings={"shape": "1000"}),))
    with pytest.raises(KeyboardInterrupt):
        recorder.record([LERP], print, tmp_path)
    assert len(json.loads((tmp_path / "lerp" / "trial.json").read_text())) == 2
    budget[0] = 99
    disagreements = recorder.record([LERP], print, tmp_path)
    recorder.record([LERP], print, tmp_path)
    assert len(launched) == 2 * len(recorder.cases(LERP))
    assert disagreements == [
        f"lerp buggy  ({b}): simulated wrong, measured ok" for b in ("debug", "optimized")
    ]


def test_the_agreement_table_is_current():
    assert agreement.PAGE.read_text(encoding="utf-8") == agreement.updated(), "run `make agreement`"
