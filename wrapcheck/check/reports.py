"""Makes the Report of a launch that ran, of one that was refused, and of a launcher that started none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from wrapcheck import interp
from wrapcheck.check import findings, reference
from wrapcheck.check.build import FAULTS
from wrapcheck.check.judge import Judgement
from wrapcheck.check.launcher import Called, refusal_in
from wrapcheck.check.status import doubt
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import Built, Compiled, Kernel
from wrapcheck.model.host_call import MAX_RANK
from wrapcheck.model.launch import Expect, Tensor
from wrapcheck.model.report import BUILDS, Evidence, Finding, Outcome, Report

_IDLE = "The launcher returns without launching a kernel, so no kernel was checked."
_MAKE_IT_LAUNCH = "Choose sizes at which it launches. To refuse a size, use `throw`, `assert` or `exit`."
ALONE = 'Check the kernel without its launcher: give a `"kernel"`, a `"grid"` and a `"block"`.'


def of_launch(
    subject: Subject, judged: Judgement, called: Called | None = None, started: interp.Started | None = None
) -> Report:
    first = judged.first
    report = _blank(first.subject.compiled, subject.launch.blocks, subject.expect)
    found, trace = findings.explain(judged.events, called, next(iter(report.sources)), started)
    raced = findings.races(first.race, first.subject.launch, next(iter(report.sources)))
    wrong = [findings.against_reference(*element) for element in judged.bad]
    if wrong and not (found or raced):
        wrong[0] = findings.with_rounding(wrong[0], first.simulation, next(iter(report.sources)))
    found += raced + wrong
    if judged.bad:  # a wrap that comes with wrong values is no question
        found = [replace(finding, question=False) for finding in found]
    coverage, refusal = first.coverage, refusal_in(first.simulation)
    evidence = replace(
        report.evidence,
        blocks_run=coverage.blocks_run,
        trips_skipped=coverage.trips_skipped,
        proved=True,
        exhaustive=judged.status.exhaustive,
    )
    report = replace(
        report,
        observed={
            build: "unknown" if raced and was == "ok" else was for build, was in judged.outcome.items()
        },
        evidence=evidence,
        findings=tuple(found),
        unproved=findings.questions(judged.events),
        refusal=refusal or "",
        notes=tuple(judged.notes),
        cautions=judged.cautions + first.search.cautions,
        trace=tuple(trace),
        tensors=tuple(first.comparison.maps),
        answer=first.comparison.answer,
        printed="" if refusal else "".join(first.simulation.printed),
        allow_unproved=subject.policy.allow_unproved,
    )
    return judged.status.onto(report)


def _blank(compiled: Compiled, blocks: int, expect: Mapping[str, Expect]) -> Report:
    """What is known before any block has run."""
    kernel, ptx = compiled.kernel, compiled.ptx()
    evidence = Evidence("sim", 0, max(blocks, 0), ptx.arch, reference=bool(expect), host_only=kernel.host)
    # A .ptx file does not say whether nvcc or NVRTC drove the compiler that they share.
    maker = "nvcc" if isinstance(kernel, Built) else "nvvm" if kernel.is_ptx else "nvrtc"
    made: dict[str, Any] = {maker: ptx.compiler, "clang": ptx.clang, "triton": ptx.triton}
    evidence = replace(evidence, **made)
    return Report(kernel.name or kernel.file, {}, evidence, sources=compiled.sources)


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
        observed=dict.fromkeys(BUILDS, "launch_failed"),
        findings=tuple(replace(finding, question=False) for finding in found) or (refused,),
        refusal=message if found else "",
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
    harmed = any(not finding.question for finding in found)
    outcome: Outcome
    if refusal is not None:
        outcome = "launch_failed" if harmed else "rejected"
    elif coverage.stopped:
        outcome = FAULTS[simulation.fault.fault] if simulation.fault else "unknown"
    else:
        found += [findings.against_reference(*element) for element in untouched.bad]
        outcome = "wrong" if harmed or untouched.bad else "ok"
    unproved = findings.questions(called.causes())
    runtime = called.runtime
    # To find that a tensor is empty is a reason to return, and a function with results needs no kernel.
    is_empty = runtime.last_test.largest <= 1 and not all(tensors[name].size for name in simulation.on_device)
    if outcome == "ok" and called.is_idle and not (expect or is_empty or called.result_names):
        unproved += (doubt(_IDLE, _MAKE_IT_LAUNCH),)
    # A throw or an exit is surely a refusal. A message or a returned number only looks like one.
    if outcome == "rejected" and not coverage.stopped and runtime.stopped is None:
        why = f"{_IDLE} It may be refusing this size: {refusal}"
        unproved += (doubt(why, _MAKE_IT_LAUNCH, blocking=False),)
    # A framework's launcher also checks dtypes, shapes and ranks, which a launch file can get wrong.
    is_of_a_size = runtime.last_test.ordered and runtime.last_test.largest > MAX_RANK
    if outcome == "rejected" and called.compiled.kernel.framework and not is_of_a_size:
        why = f"The launcher refuses these arguments, and not for their size: {refusal}"
        unproved += (doubt(why, "Give it arguments that pass this check."),)
    return replace(
        report,
        observed=dict.fromkeys(BUILDS, outcome),
        evidence=replace(report.evidence, trips_skipped=coverage.trips_skipped, proved=True),
        findings=tuple(found),
        refusal=refusal or "",
        unproved=unproved,
        allow_unproved=simulation.policy.allow_unproved,
        trace=tuple(trace),
        tensors=tuple(untouched.maps),
        answer=untouched.answer if outcome != "rejected" else None,
        printed="" if refusal else "".join(simulation.printed),
    )


def of_nothing(kernel: Kernel, needed: str) -> Report:
    """The result when a launcher needs what cannot be simulated."""
    report = Report(str(kernel.name), {}, Evidence("sim", 0, 0, host_only=True), sources=kernel.texts)
    return in_doubt(report, f"The simulator cannot run {needed}.", ALONE)


def in_doubt(report: Report, why: str, advice: str, blocking: bool = True) -> Report:
    return replace(report, unproved=(*report.unproved, doubt(why, advice, blocking)))


def is_cut_short(report: Report) -> bool:
    """Whether a run did not get far enough to build on. A question or an open proof does not stop it."""
    return any(entry.blocking and entry.kind != "wrap" for entry in report.unproved)


def ends_the_run(report: Report) -> bool:
    """Whether the steps after this one are left out."""
    return report.verdict == "bug" or is_cut_short(report) or "rejected" in report.observed.values()


def with_open(report: Report, others: Sequence[Report]) -> Report:
    """With the questions, the open lines and the assumptions of other runs."""
    if report.verdict == "bug":
        return report
    every = [report, *others]
    asked: dict[object, Finding] = {}
    for finding in (finding for one in every for finding in one.findings):
        asked.setdefault((finding.file, finding.line), finding)
    return replace(
        report,
        findings=tuple(asked.values()),
        trace=next((one.trace for one in every if one.findings), ()),
        sources={
            **report.sources,
            **{file: text for one in others if one.unproved for file, text in one.sources.items()},
        },
        unproved=tuple(dict.fromkeys(entry for one in every for entry in one.unproved)),
        excused=tuple(dict.fromkeys(entry for one in every for entry in one.excused)),
    )


def combine(reports: Iterable[Report]) -> Report:
    """The first report that is not simply fine, or else all of them as one. Later steps are not run."""
    done: list[Report] = []
    for report in reports:
        if ends_the_run(report):
            return with_open(report, done)
        done.append(report)
    last = next((report for report in reversed(done) if not report.evidence.host_only), done[-1])
    evidence = replace(
        last.evidence,
        blocks_run=sum(report.evidence.blocks_run for report in done),
        blocks_total=sum(report.evidence.blocks_total for report in done),
        trips_skipped=any(report.evidence.trips_skipped for report in done),
        proved=all(report.evidence.proved for report in done),
        exhaustive=all(report.evidence.exhaustive for report in done),
    )
    return replace(
        with_open(replace(last, findings=(), trace=(), unproved=()), done),
        evidence=evidence,
        notes=tuple(dict.fromkeys(note for report in done for note in report.notes)),
        cautions=tuple(dict.fromkeys(caution for report in done for caution in report.cautions)),
        tensors=tuple({tensor.name: tensor for report in done for tensor in report.tensors}.values()),
        launches=tuple(name for report in done for name in report.launches),
        printed="".join(report.printed for report in done),
        handed_on=tuple(variable for report in done for variable in report.handed_on),
    )
