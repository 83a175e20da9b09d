"""Simulates a launcher in C++, and then the launches that it made."""

from collections.abc import Mapping
from dataclasses import replace

from wrapcheck import interp
from wrapcheck.check import reports, writes
from wrapcheck.check.contents import Contents
from wrapcheck.check.inflow import Inflow
from wrapcheck.check.judge import Judgement
from wrapcheck.check.launcher import Called, call
from wrapcheck.check.reports import ends_the_run
from wrapcheck.check.search import problem_of
from wrapcheck.check.sequence import Sequence
from wrapcheck.check.simulate import Simulated, refused
from wrapcheck.check.started import arguments_of, handed_on, kernel_of, launch_of
from wrapcheck.check.status import Status, doubt, examine
from wrapcheck.check.step import Step
from wrapcheck.check.subject import Subject
from wrapcheck.check.written import Runs
from wrapcheck.frontend import compile_kernel
from wrapcheck.ir import Program
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.job import Job
from wrapcheck.model.binding import Argument, Filled, Memset
from wrapcheck.model.errors import CannotSimulate
from wrapcheck.model.launch import Expect
from wrapcheck.model.report import Build, Report
from wrapcheck.prove import Proof


def simulate_launcher(step: Step, arch: str | None, quick: bool) -> Simulated:
    try:
        return _Host(step, call(step, arch), arch, quick).simulate()
    except CannotSimulate as error:
        return Simulated(reports.of_nothing(step.kernel, str(error)), no_jobs="its launches are not known")


class _Host(Sequence[interp.Started]):
    def __init__(self, step: Step, called: Called, arch: str | None, quick: bool) -> None:
        self.step, self.called = step, called
        self.arguments = {started: arguments_of(called, started, arch) for started in called.launches}
        skipped = called.simulation.coverage.trips_skipped and bool(called.launches)
        passed = [argument for arguments in self.arguments.values() for argument in arguments]
        self.tensors = step.tensors | writes.allocations(called.runtime, passed)
        super().__init__(
            self.tensors,
            writes.as_fills(called.runtime.actions, self.tensors),
            step.expect,
            arch,
            quick,
            step.policy,
            called.returned,
            skipped,
        )

    def simulate(self) -> Simulated:
        called = self.called
        done, report = self.run() if self.launches else ([*self.each()], self.of_launcher())
        last, simulated = done[-1] if done else (None, Simulated(report))
        if self.actions and not ends_the_run(report):
            if called.returned and not called.doubt:
                report = self.compared(report)
            else:
                report = reports.with_open(self.of_launcher(), [report])
        status = self.status()
        report = replace(
            replace(status, unproved=status.unproved + self.left_out()).onto(report),
            title=str(self.step.kernel.name),
            handed_on=handed_on(called, self.step.args, last, self.arch),
            cautions=(*report.cautions, *called.runtime.cautions),
            launches=tuple(cpp_name(started.symbol) for started in self.launches),
        )
        runs = self.runs([one for _, one in done], report)
        return self.for_a_gpu(replace(simulated, report=report, runs=runs), last)

    def status(self) -> Status:
        """That of the launcher's own code. The prover does not follow its calls to the runtime."""
        simulation, coverage = self.called.simulation, self.called.simulation.coverage
        if self.actions and self.called.doubt:
            return Status((doubt(self.called.doubt, reports.ALONE),))
        variables = (memory for memory in simulation.regions.values() if memory.allocation.symbol)
        unknown = [memory.name for memory in variables if memory.was_read and not memory.allocation.described]
        if unknown and not simulation.bugs() and Inflow(simulation).matters():
            why = f"The launcher reads the variable `{unknown[0]}`, which other host code can change."
            return Status((doubt(why, "Declare it `const`, or pass it as an argument."),))
        if self.actions and coverage.trips_skipped:
            why = "A loop in the launcher is too long to run in full, so some of its launches were not seen."
            return Status((doubt(why, "Shorten that loop.", blocking=False),))
        return examine(simulation, lambda: Proof(problem_of(simulation)))

    def runs(self, done: list[Simulated], report: Report) -> Runs:
        called = self.called
        idle = called.is_idle and not (called.doubt or report.verdict == "bug")
        others = [action for action in called.runtime.actions if not isinstance(action, interp.Started)]
        with_gaps = {one.tensor for one in others if isinstance(one, interp.Written) and one.with_gaps}
        unseen = with_gaps.union(*map(self.outputs, set(self.launches) - self.chosen))
        return Runs(
            tuple(search for one in done for search in one.runs.searches),
            tuple(called.simulation.arguments) * called.returned,
            tuple(
                Memset(one.tensor, one.start, one.count, 0) for one in others if one.tensor not in with_gaps
            ),
            called.returned and (idle or not ends_the_run(report)),
            frozenset(self.tensors if called.simulation.coverage.trips_skipped else unseen),
            tuple(target for one in done for target in one.runs.targets),
            {name: self.tensors[name] for name in called.runtime.allocated},
        )

    def of_launcher(self) -> Report:
        return reports.of_launcher(self.called, self.contents.tensors, self.expect)

    def name(self, started: interp.Started) -> str:
        return cpp_name(started.symbol)

    def where(self, started: interp.Started) -> str:
        return started.instruction.place

    def line(self, started: interp.Started) -> tuple[str, int]:
        return started.instruction.file, started.instruction.line

    def kind(self, started: interp.Started) -> object:
        return started.instruction, started.symbol

    def telling(self) -> list[interp.Started]:
        return [s for s in self.launches if s.wraps or any(value.shadow for _, value, _ in s.stores)][:4]

    def program_and_arguments(self, started: interp.Started) -> tuple[Program, tuple[Argument, ...]]:
        return compile_kernel(kernel_of(self.called, started), self.arch).program(), self.arguments[started]

    def subject(self, started: interp.Started, expect: Mapping[str, Expect], contents: Contents) -> Subject:
        launch = launch_of(started, contents.tensors)
        kernel = kernel_of(self.called, started)
        return Subject.of(kernel, launch, expect, self.arch, self.arguments[started])

    def refused(self, started: interp.Started, subject: Subject) -> Simulated | None:
        if not (refusal := subject.refusal(started.opted_in)):
            return None
        report = reports.of_refusal(subject, refusal, self.called, started)
        if subject.refusal() is None:  # the backend `gpu` would opt in for it
            return Simulated(report, no_jobs="the launcher does not ask for its shared memory")
        return refused(subject, report)

    def reported(
        self, started: interp.Started, subject: Subject, judged: Judgement
    ) -> tuple[Judgement, Report]:
        # A grid that wrapped is harmless if a loop makes up for it, which only a reference can show.
        compared = bool(subject.expect)
        failed = judged.harmed or any(entry.blocking for entry in judged.status.unproved)
        harmless = compared and not failed
        if failed or started is self.launches[-1] or started.wraps:
            judged = judged.after(self.called.causes(None if harmless else started), compared)
        return judged, reports.of_launch(subject, judged, self.called, started)

    def for_a_gpu(self, simulated: Simulated, last: interp.Started | None) -> Simulated:
        """One job for each build, with every launch and memset. A refused launch stays alone."""
        if last is None or not simulated.jobs or next(iter(simulated.jobs.values())).launch.refusal():
            return simulated
        if self.skipped or not self.called.returned:
            return replace(
                simulated, jobs={}, no_jobs="the simulator did not see all of the launcher's launches"
            )
        actions = [action for action in self.actions if not isinstance(action, Filled)]
        if len(actions) < len(self.actions):
            return replace(simulated, jobs={}, no_jobs="the launcher copies memory, or calls a library")
        if len(actions) == 1:
            return simulated
        fresh = Contents(self.tensors)
        changed = frozenset(
            name for a in actions for name in ([a.tensor] if isinstance(a, Memset) else self.outputs(a))
        )
        jobs: dict[interp.Started, dict[Build, Job]] = {}
        for started in self.launches:
            subject = self.subject(started, self.step.expect, fresh)
            if subject.refusal():
                return replace(simulated, jobs={}, no_jobs="a later launch is refused")
            jobs[started] = subject.jobs(changed, changed)
        whole = {
            build: replace(
                job, sequence=tuple(a if isinstance(a, Memset) else jobs[a][build] for a in actions)
            )
            for build, job in jobs[last].items()
        }
        return replace(simulated, jobs=whole)
