"""Simulates one launch: compile and bind, judge, report."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from wrapcheck.check import reports, signs
from wrapcheck.check.judge import judge
from wrapcheck.check.launcher import Planned, launch_of, plan
from wrapcheck.check.step import Step
from wrapcheck.check.subject import Subject
from wrapcheck.compile import Kernel
from wrapcheck.job import Job
from wrapcheck.launch import Expect, Launch
from wrapcheck.report import Build, Report
from wrapcheck.sim import Simulation


@dataclass(frozen=True)
class Simulated:
    report: Report
    jobs: Mapping[Build, Job] = field(default_factory=dict)  # what a GPU can safely be asked to confirm
    sampling_notes: tuple[str, ...] = ()  # those of the report's notes that do not hold for a GPU's run


def simulate_step(step: Step, arch: str | None = None) -> Simulated:
    planned = plan(step) if step.has_launcher else None
    if planned and (step.args is None or planned.stopped or "blocks" not in planned.slots):
        simulated = Simulated(reports.of_launcher(step, planned))
    else:
        kernel, launch = launch_of(step, planned)
        simulated = simulate(kernel, launch, step.expect, arch, planned=planned, host=step.host)
    return _with_signs(simulated, step.kernel.using(step.plan), planned.simulation) if planned else simulated


def _with_signs(simulated: Simulated, kernel: Kernel, first: Simulation, arch: str | None = None) -> Simulated:
    """A bug that has been found needs no second opinion, and a run that gave up would do so again."""
    if simulated.report.verdict == "bug" or first.coverage.gave_up:
        return simulated
    found = signs.examine(kernel, first.launch, first.arguments, first, arch=arch)
    return replace(simulated, report=found.onto(simulated.report))


def simulate(
    kernel: Kernel,
    launch: Launch,
    expect: Mapping[str, Expect] | None = None,
    arch: str | None = None,
    *,
    planned: Planned | None = None,
    host: bool = False,
    quick: bool = False,
) -> Simulated:
    subject = Subject.of(kernel, launch, expect or {}, arch, host)
    if refusal := subject.refusal():
        return Simulated(
            reports.of_refusal(subject, refusal, planned), subject.jobs() if launch.refusal() else {}
        )
    judged = judge(subject, planned, quick)
    tensors = judged.first.simulation.tensors
    read = frozenset(name for name, memory in tensors.items() if memory.was_read)
    written = frozenset(name for name, memory in tensors.items() if memory.was_written)
    jobs = {} if "hang" in judged.outcome.values() else subject.jobs(read, written)
    simulated = Simulated(reports.of_launch(subject, judged, planned), jobs, tuple(judged.first.uncompared()))
    return _with_signs(simulated, kernel, judged.first.simulation, None if host else arch)
