"""Outcomes recorded on a real GPU: one file in each op's folder, keyed by what was run."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from wrapcheck import (
    Answer,
    LabkitError,
    Measurement,
    Report,
    Result,
    Span,
    Step,
    Tensor,
    TensorMap,
    Unavailable,
    combine,
    read_text,
    simulate_step,
    tokens,
    with_measurements,
    write_whole,
)

FILE = "recordings.json"
Entry = dict[str, Any]  # docs/internals/recordings.md describes it


def fingerprint(name: str, settings: Mapping[str, Any], steps: Sequence[Step]) -> str:
    """Changes with the code, the sizes and the arguments; not with comments, layout or a file's name."""

    def argument(value: Any) -> Any:
        if isinstance(value, Tensor):
            return [value.shape, value.dtype.name, value.offset, [*value.set.items()]]
        return None if isinstance(value, Result) else value

    described = [
        [
            [tokens(text) for text in step.kernel.texts.values()],
            [step.kernel.name, step.kernel.defines],
            {key: argument(value) for key, value in step.args.items()},
        ]
        for step in steps
    ]
    return hashlib.sha256(json.dumps([name, settings, described], default=str).encode()).hexdigest()[:20]


def read(folder: Path) -> dict[str, Entry]:
    path = folder / FILE
    try:
        entries: dict[str, Entry] = json.loads(read_text(path, 2**26)) if path.exists() else {}
    except json.JSONDecodeError as error:
        raise LabkitError(f"{path} is damaged ({error}): restore it, or delete it and record again") from None
    return entries


def write(folder: Path, entries: Mapping[str, Entry]) -> None:
    """An entry to a line, replacing the file whole, so that an interrupted recording loses nothing."""
    lines = (
        f"{json.dumps(key)}:{json.dumps(entry, separators=(',', ':'))}" for key, entry in entries.items()
    )
    write_whole(folder / FILE, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def stored(result: Measurement) -> dict[str, Any]:
    maps = [asdict(t) | {"spans": [[s.start, s.stop, s.state] for s in t.spans]} for t in result.tensors]
    kept = {"outcome": result.outcome, "message": result.message, "first_bad": result.first_bad}
    return kept | {"tensors": maps, "answer": result.answer and asdict(result.answer)}


def _restored(data: Mapping[str, Any]) -> Measurement:
    maps = tuple(
        replace(
            TensorMap(**t),
            shape=tuple(t["shape"]),
            strays=tuple(t["strays"]),
            spans=tuple(Span(*s) for s in t["spans"]),
        )
        for t in data["tensors"]
    )
    answer = data["answer"] and Answer(**data["answer"])
    return Measurement(data["outcome"], data["message"], maps, answer, data["first_bad"])


def recorded_report(entry: Entry | None, steps: Sequence[Step]) -> Report:
    """The GPU's outcomes and maps, with the simulator's lines."""
    if entry is None:
        raise Unavailable(
            "there is no recording for these settings: only an op's defaults and presets have one"
        )
    if "skipped" in entry:
        raise Unavailable(f"there is no recording for these settings: {entry['skipped']}")

    def report(step: Step, run: Mapping[str, Any] | None) -> Report:
        simulated = simulate_step(step)
        if run is None:
            return simulated.report
        results = {build: _restored(data) for build, data in run["measured"].items()}
        measured = with_measurements(simulated, results, entry["card"], entry["cuda"])
        evidence = replace(
            measured.evidence, backend="recorded", arch=entry["arch"], simulated=run["simulated"]
        )
        return replace(measured, evidence=replace(evidence, sanitizer=entry.get("sanitizer")))

    return combine(map(report, steps, entry["steps"]))
