"""Confirms a simulation on a GPU. Outcomes and maps come from the card, and lines from the simulator."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from wrapcheck.check.findings import against_reference
from wrapcheck.check.simulate import Simulated
from wrapcheck.gpu.job import Measurement
from wrapcheck.model.report import BUILDS, Build, Finding, Outcome, Report

_HARMLESS = ("ok", "unknown")


def confirm(
    simulated: Simulated, guards: bool = True, progress: Callable[[str], None] | None = None
) -> Report:
    """`simulated` must be for the card's own target."""
    from wrapcheck import gpu

    device, report = gpu.require(), simulated.report
    if not simulated.jobs:
        return replace(report, notes=(*report.notes, f"Nothing was run on the GPU: {simulated.no_jobs}."))
    results = gpu.measure(list(simulated.jobs.values()), guards=guards, progress=progress)
    return with_measurements(
        simulated, dict(zip(simulated.jobs, results, strict=True)), device.name, device.cuda
    )


def with_measurements(
    simulated: Simulated, results: Mapping[Build, Measurement], card: str, cuda: str
) -> Report:
    report = simulated.report
    outcome: dict[Build, Outcome] = {b: results[b].outcome if b in results else "unknown" for b in BUILDS}
    shown = next(
        (result for result in results.values() if result.outcome not in _HARMLESS), [*results.values()][-1]
    )
    findings, verdict = report.findings, report.verdict
    notes = [note for note in report.notes if note not in simulated.sampling_notes]
    if shown.outcome not in _HARMLESS and not findings:
        fault = Finding(
            "launch" if shown.outcome == "launch_failed" else "out_of_bounds", message=shown.message
        )
        findings = (against_reference(*shown.first_bad) if shown.first_bad else fault,)
    # A reference accepts an element that keeps its fill, so it does not settle whether one was written.
    marked = any(tensor.written for job in simulated.jobs.values() for tensor in job.launch.tensors.values())
    if findings:
        verdict = "bug"
    elif all(result.outcome == "ok" for result in results.values()) and not (marked and verdict != "clean"):
        verdict = "clean"
    elif report.evidence.reference or report.verdict != "clean":
        verdict = "inconclusive"
    if "unknown" in outcome.values() and not report.evidence.reference:
        notes.append("With no reference, a GPU shows only faults: the verdict is the simulator's.")
    total = report.evidence.blocks_total
    blocks = 0 if shown.outcome == "launch_failed" else total
    evidence = replace(report.evidence, backend="gpu", blocks_run=blocks, trips_skipped=False)
    return replace(
        report,
        verdict=verdict,
        outcome=outcome,
        evidence=replace(evidence, device=card, cuda=cuda, simulated=report.outcome),
        findings=findings,
        message=shown.message or (report.message if verdict != "clean" else ""),
        notes=tuple(notes),
        tensors=shown.tensors,
        answer=shown.answer or (report.answer if shown.outcome == "launch_failed" else None),
    )
