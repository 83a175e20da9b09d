"""Confirms a simulation on a GPU. Outcomes and maps come from the GPU, and lines from the simulator."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from wrapcheck.check.findings import against_reference
from wrapcheck.check.simulate import Simulated
from wrapcheck.check.status import doubt
from wrapcheck.job import Measurement
from wrapcheck.model.dtypes import FLOAT8
from wrapcheck.model.errors import Unavailable
from wrapcheck.model.report import BUILDS, Build, Finding, Outcome, Report

_HARMLESS = ("ok", "unknown")


def confirm(
    simulated: Simulated, guards: bool = True, progress: Callable[[str], None] | None = None
) -> Report:
    """`simulated` must be for the GPU's own target."""
    from wrapcheck import gpu

    device, report = gpu.require(), simulated.report
    if not simulated.jobs:
        return replace(report, notes=(*report.notes, f"Nothing was run on the GPU: {simulated.no_jobs}."))
    if any(t.dtype.name in FLOAT8 for job in simulated.jobs.values() for t in job.launch.tensors.values()):
        raise Unavailable("float8 tensors are only simulated. For a GPU, describe them as uint8.")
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
    findings = report.findings
    notes = [note for note in report.notes if note not in simulated.sampling_notes]
    if shown.outcome not in _HARMLESS and not findings:
        fault = Finding(
            "launch" if shown.outcome == "launch_failed" else "out_of_bounds", message=shown.message
        )
        findings = (against_reference(*shown.first_bad) if shown.first_bad else fault,)
    if shown.outcome not in _HARMLESS:  # a wrap that comes with a failure is no question
        findings = tuple(replace(finding, question=False) for finding in findings)
    # A reference accepts an element that keeps its fill, so it does not settle whether one was written.
    marked = any(tensor.written for job in simulated.jobs.values() for tensor in job.launch.tensors.values())
    unproved = report.unproved
    if all(result.outcome == "ok" for result in results.values()):
        if not marked:  # every thread has run, but only on one set of values
            varies = any(t.range for job in simulated.jobs.values() for t in job.launch.tensors.values())
            unproved = tuple(
                e for e in unproved if varies or e.kind == "data" or (e.kind == "wrap" and e.blocking)
            )
    elif report.evidence.reference:
        why = shown.message or "The GPU's run could not be compared with the reference."
        unproved += (doubt(why, "Run it again, at a smaller size."),)
    if "unknown" in outcome.values() and not report.evidence.reference:
        notes.append("With no reference, a GPU shows only faults: the verdict is the simulator's.")
    total = report.evidence.blocks_total
    blocks = 0 if shown.outcome == "launch_failed" else total
    evidence = replace(report.evidence, backend="gpu", blocks_run=blocks, trips_skipped=False)
    return replace(
        report,
        observed=outcome,
        unproved=unproved,
        evidence=replace(evidence, device=card, cuda=cuda, simulated=report.observed),
        findings=findings,
        refusal=shown.message or report.refusal,
        notes=tuple(notes),
        tensors=shown.tensors,
        answer=shown.answer or (report.answer if shown.outcome == "launch_failed" else None),
    )
