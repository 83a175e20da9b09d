"""Makes the Report of a launch that ran, of one that was refused, and of a launcher that started none."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from wrapcheck import interp
from wrapcheck.check import findings, reference
from wrapcheck.check.build import FAULTS
from wrapcheck.check.judge import Judgement
from wrapcheck.check.launcher import Called, refusal_in
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import Built, Compiled, Kernel
from wrapcheck.model.launch import Expect, Tensor
from wrapcheck.model.report import BUILDS, Build, Evidence, Finding, Outcome, Report, Unproved, Verdict

_IDLE = "The launcher returns without launching a kernel, so no kernel was checked."


def of_launch(
    subject: Subject, judged: Judgement, called: Called | None = None, started: interp.Started | None = None
) -> Report:
    report, first = _blank(subject.compiled, subject.launch.blocks, subject.expect), judged.first
    found, trace = findings.explain(judged.events, called, next(iter(report.sources)), started)
    found += [findings.against_reference(*element) for element in judged.bad]
    coverage, refusal = first.coverage, refusal_in(first.simulation)
    report = replace(
        report,
        verdict=judged.verdict,
        outcome=judged.outcome,
        evidence=replace(
            report.evidence, blocks_run=coverage.blocks_run, trips_skipped=coverage.trips_skipped, proved=True
        ),
        findings=tuple(found),
        message=refusal or judged.doubt or "",
        notes=(*subject.assumed, *judged.notes),
        trace=tuple(trace),
        tensors=tuple(first.comparison.maps),
        answer=first.comparison.answer,
        printed="" if refusal else "".join(first.simulation.printed),
    )
    return judged.standing.onto(report)


def _blank(compiled: Compiled, blocks: int, expect: Mapping[str, Expect]) -> Report:
    """What is known before any block has run."""
    kernel, ptx = compiled.kernel, compiled.ptx()
    evidence = Evidence("sim", 0, max(blocks, 0), ptx.arch, reference=bool(expect), host_only=kernel.host)
    # A .ptx file does not say whether nvcc or NVRTC drove the compiler that they share.
    maker = "nvcc" if isinstance(kernel, Built) else "nvvm" if kernel.is_ptx else "nvrtc"
    made: dict[str, Any] = {maker: ptx.compiler, "clang": ptx.clang, "triton": ptx.triton}
    evidence = replace(evidence, **made)
    return Report(kernel.name or kernel.file, "bug", {}, evidence, sources=compiled.sources)


def of_refusal(
    subject: Subject, why: str, called: Called | None = None, started: interp.Started | None = None
) -> Report:
    report = _blank(subject.compiled, subject.launch.blocks, subject.expect)
    message, main_file = f"The launch is refused: {why}.", next(iter(report.sources))
    found, trace = findings.explain(called.causes(started) if called else [], called, main_file)
    refused = Finding("launch", message=message)
    if called and started and not found:
        refused = replace(refused, file=started.instruction.file, line=started.instruction.line)
        trace = findings.step_over_headers(called.follow(None, started).steps, main_file)
    untouched = reference.untouched(subject.launch.tensors, subject.expect)
    return replace(
        report,
        outcome=dict.fromkeys(BUILDS, "launch_failed"),
        findings=tuple(found) or (refused,),
        message=message if found else "",
        trace=tuple(trace),
        tensors=tuple(untouched.maps),
        answer=untouched.answer,
    )


def of_launcher(called: Called, tensors: Mapping[str, Tensor], expect: Mapping[str, Expect]) -> Report:
    """The result when it is the launcher's alone: it starts no kernel, or it refuses, dies or gives up."""
    simulation, coverage = called.simulation, called.simulation.coverage
    report, refusal = _blank(called.compiled, 0, expect), refusal_in(simulation)
    found, trace = findings.explain(called.causes(), called, called.compiled.kernel.file)
    untouched = reference.untouched(tensors, {} if called.runtime.actions else expect)
    outcome: Outcome
    if refusal is not None:
        outcome = "launch_failed" if found else "rejected"
    elif coverage.stopped:
        outcome = FAULTS[simulation.fault.fault] if simulation.fault else "unknown"
    else:
        found += [findings.against_reference(*element) for element in untouched.bad]
        outcome = "wrong" if found else "ok"
    sizes = [tensor.size for tensor in tensors.values()]
    idle = outcome == "ok" and not called.runtime.actions and not expect and any(sizes)
    doubt = called.doubt or (_IDLE if idle and all(sizes) else None)  # an empty tensor is a reason to return
    verdict: Verdict = "bug" if found else "inconclusive" if doubt else "clean"
    # A throw or an exit is surely a refusal. A message or a returned number only looks like one.
    guessed = outcome == "rejected" and not coverage.stopped and called.runtime.stopped is None
    first = simulation.program.instructions[0]
    return replace(
        report,
        verdict=verdict,
        outcome=dict.fromkeys(BUILDS, "unknown" if verdict == "inconclusive" else outcome),
        evidence=replace(report.evidence, trips_skipped=coverage.trips_skipped, proved=not (idle or guessed)),
        findings=tuple(found),
        message=refusal or doubt or "",
        cautions=(f"{_IDLE} What it prints or returns is taken for a refusal.",) * guessed
        + (_IDLE,) * (idle and not doubt),
        unproved=(Unproved(first.file, first.line, "no kernel is launched"),) * (idle or guessed),
        trace=tuple(trace),
        tensors=tuple(untouched.maps),
        answer=untouched.answer if outcome != "rejected" else None,
        printed="" if refusal else "".join(simulation.printed),
    )


def of_nothing(kernel: Kernel, needed: str) -> Report:
    """The result when a launcher needs what cannot be simulated."""
    outcome: dict[Build, Outcome] = dict.fromkeys(BUILDS, "unknown")
    evidence, message = Evidence("sim", 0, 0, host_only=True), f"The simulator cannot run {needed}."
    return Report(str(kernel.name), "inconclusive", outcome, evidence, message=message, sources=kernel.texts)


def in_doubt(report: Report, why: str) -> Report:
    report = replace(report, evidence=replace(report.evidence, proved=False))
    return replace(report, verdict="inconclusive", outcome=dict.fromkeys(BUILDS, "unknown"), message=why)


def ends_the_run(report: Report) -> bool:
    """Whether the steps after this one are left out."""
    return report.verdict != "clean" or "rejected" in report.outcome.values()


def combine(reports: Iterable[Report]) -> Report:
    """The first report that is not simply fine, or else all of them as one. Later steps are not run."""
    done: list[Report] = []
    for report in reports:
        if ends_the_run(report):
            return report
        done.append(report)
    last = next((report for report in reversed(done) if not report.evidence.host_only), done[-1])
    evidence = replace(
        last.evidence,
        blocks_run=sum(report.evidence.blocks_run for report in done),
        blocks_total=sum(report.evidence.blocks_total for report in done),
        trips_skipped=any(report.evidence.trips_skipped for report in done),
        proved=all(report.evidence.proved for report in done),
    )
    return replace(
        last,
        evidence=evidence,
        notes=tuple(dict.fromkeys(note for report in done for note in report.notes)),
        cautions=tuple(dict.fromkeys(caution for report in done for caution in report.cautions)),
        unproved=tuple(dict.fromkeys(entry for report in done for entry in report.unproved)),
        excused=tuple(dict.fromkeys(entry for report in done for entry in report.excused)),
        tensors=tuple({tensor.name: tensor for report in done for tensor in report.tensors}.values()),
        launches=tuple(name for report in done for name in report.launches),
        printed="".join(report.printed for report in done),
        handed_on=tuple(variable for report in done for variable in report.handed_on),
    )
