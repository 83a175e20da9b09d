"""Simulates one launch: compile and bind, judge, report."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from wrapcheck.check import reports
from wrapcheck.check.judge import Judgement, judge
from wrapcheck.check.subject import Subject
from wrapcheck.check.written import Runs
from wrapcheck.frontend import Kernel
from wrapcheck.job import Job
from wrapcheck.model.launch import Expect, Launch
from wrapcheck.model.policy import Policy
from wrapcheck.model.report import Build, Report


@dataclass(frozen=True)
class Simulated:
    report: Report
    jobs: Mapping[Build, Job] = field(default_factory=dict)  # what a GPU can safely be asked to confirm
    sampling_notes: tuple[str, ...] = ()  # those of the report's notes that do not hold for a GPU's run
    no_jobs: str = "no kernel starts"  # why there are none
    runs: Runs = field(default_factory=Runs)


def simulate(
    kernel: Kernel,
    launch: Launch,
    expect: Mapping[str, Expect] | None = None,
    arch: str | None = None,
    *,
    quick: bool = False,
    policy: Policy | None = None,
) -> Simulated:
    subject = replace(Subject.of(kernel, launch, expect or {}, arch), policy=policy or Policy())
    if refusal := subject.refusal():
        return refused(subject, reports.of_refusal(subject, refusal))
    judged = judge(subject, quick, arch)
    return ran(subject, judged, reports.of_launch(subject, judged))


def refused(subject: Subject, report: Report) -> Simulated:
    return Simulated(report, subject.jobs() if subject.launch.refusal() else {})


def ran(subject: Subject, judged: Judgement, report: Report) -> Simulated:
    simulation = judged.first.simulation
    subject = replace(subject, launch=simulation.launch)  # with the worst values of a range
    if "hang" in judged.outcome.values():
        return Simulated(report, no_jobs="it would never end")
    read = frozenset(name for name, memory in simulation.tensors.items() if memory.was_read)
    written = frozenset(name for name, memory in simulation.tensors.items() if memory.was_written)
    search = judged.first.search
    targets = tuple((target, search, build.search) for target, build in judged.targets)
    runs = Runs((search,), subject.arguments, ended=not reports.ends_the_run(report), targets=targets)
    if subject.compiled.ptx().is_hosted and not subject.host:
        return Simulated(report, no_jobs="NVRTC cannot compile it", runs=runs)
    return Simulated(report, subject.jobs(read, written), tuple(judged.first.uncompared()), runs=runs)
