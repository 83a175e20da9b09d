"""Makes the Report of a launch that ran, of one that was refused, and of a launcher that started none."""

from dataclasses import replace

from wrapcheck.check import findings, reference
from wrapcheck.check.build import FAULTS
from wrapcheck.check.judge import Judgement
from wrapcheck.check.launcher import GRID_SLOTS, Planned, refusal_in
from wrapcheck.check.step import Step
from wrapcheck.check.subject import Subject
from wrapcheck.compile import compile_kernel
from wrapcheck.report import BUILDS, Evidence, Finding, Outcome, Report, Verdict


def of_launch(subject: Subject, judged: Judgement, planned: Planned | None) -> Report:
    report, first = _blank(subject, planned), judged.first
    found, trace = findings.explain(judged.events, planned, next(iter(report.sources)))
    found += [findings.against_reference(*element) for element in judged.bad]
    coverage, refusal = first.coverage, refusal_in(first.simulation)
    return replace(
        report,
        verdict=judged.verdict,
        outcome=judged.outcome,
        evidence=replace(
            report.evidence, blocks_run=coverage.blocks_run, trips_skipped=coverage.trips_skipped
        ),
        findings=tuple(found),
        message=refusal or first.doubt or "",
        notes=(*subject.assumed, *judged.notes),
        trace=tuple(trace),
        tensors=tuple(first.comparison.maps),
        answer=first.comparison.answer,
        printed="" if refusal else "".join(first.simulation.printed),
    )


def _blank(subject: Subject, planned: Planned | None) -> Report:
    """What is known before any block has run."""
    kernel, ptx, blocks = subject.compiled.kernel, subject.compiled.ptx(), max(subject.launch.blocks, 0)
    evidence = Evidence(
        "sim", 0, blocks, ptx.arch, ptx.compiler, reference=bool(subject.expect), host_only=subject.host
    )
    evidence = replace(evidence, clang=ptx.clang)
    handed_on = planned.handed_on() if planned else ()
    return Report(
        kernel.name or kernel.file, "bug", {}, evidence, sources=subject.compiled.sources, handed_on=handed_on
    )


def of_refusal(subject: Subject, why: str, planned: Planned | None) -> Report:
    report = _blank(subject, planned)
    message, main_file = f"The launch is refused: {why}.", next(iter(report.sources))
    found, trace = findings.explain(
        findings.launcher_events(planned, GRID_SLOTS) if planned else [], planned, main_file
    )
    untouched = reference.untouched(subject.launch.tensors, subject.expect)
    return replace(
        report,
        outcome=dict.fromkeys(BUILDS, "launch_failed"),
        findings=tuple(found) or (Finding("launch", message=message),),
        message=message if found else "",
        trace=tuple(trace),
        tensors=tuple(untouched.maps),
        answer=untouched.answer,
    )


def of_launcher(step: Step, planned: Planned) -> Report:
    """The result when no kernel starts: there is none, or the launcher refused, died or had nothing to do."""
    simulation, coverage = planned.simulation, planned.simulation.coverage
    refusal = refusal_in(simulation)
    found, trace = findings.explain(findings.launcher_events(planned, None), planned, step.kernel.file)
    untouched = reference.untouched(step.tensors, step.expect)
    outcome: Outcome
    if refusal is not None:
        outcome = "launch_failed" if found else "rejected"
    elif coverage.stopped:
        outcome = FAULTS[simulation.fault.fault] if simulation.fault else "unknown"
    else:
        found += [findings.against_reference(*element) for element in untouched.bad]
        outcome = "wrong" if found else "ok"
    doubt = coverage.gave_up or coverage.unsupported
    verdict: Verdict = "bug" if found else "inconclusive" if doubt else "clean"
    ptx = compile_kernel(step.kernel.using(step.plan)).ptx()
    evidence = Evidence("sim", 0, 0, ptx.arch, ptx.compiler, coverage.trips_skipped, bool(step.expect))
    return Report(
        step.plan,
        verdict,
        dict.fromkeys(BUILDS, outcome),
        replace(evidence, host_only=True, clang=ptx.clang),
        tuple(found),
        refusal or doubt or "",
        sources=step.kernel.texts,
        trace=tuple(trace),
        tensors=tuple(untouched.maps),
        handed_on=planned.handed_on(),
        answer=untouched.answer if outcome != "rejected" else None,
    )
