"""Simulates a launcher, and then the launches that it made, in their order."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from wrapcheck import sim
from wrapcheck.binding import Memset
from wrapcheck.check import findings, reference, reports
from wrapcheck.check.contents import Contents
from wrapcheck.check.judge import judge
from wrapcheck.check.launcher import Called, call
from wrapcheck.check.reports import combine, ends_the_run
from wrapcheck.check.simulate import Simulated, ran, refused
from wrapcheck.check.standing import Standing, examine
from wrapcheck.check.started import arguments_of, handed_on, kernel_of, launch_of
from wrapcheck.check.step import Step
from wrapcheck.check.subject import Subject
from wrapcheck.check.written import Runs
from wrapcheck.errors import CannotSimulate
from wrapcheck.job import Job
from wrapcheck.launch import Expect
from wrapcheck.prove import Proof
from wrapcheck.ptx.symbols import cpp_name
from wrapcheck.report import Build, Report, Unproved

MAX_SIMULATED = 24  # launches; of more, the first, the last, those with a wrap and some between


def simulate_launcher(step: Step, arch: str | None, quick: bool) -> Simulated:
    try:
        return _Sequence(step, call(step), arch, quick).simulate()
    except CannotSimulate as error:
        return Simulated(reports.of_nothing(step.kernel, str(error)), no_jobs="its launches are not known")


class _Sequence:
    def __init__(self, step: Step, called: Called, arch: str | None, quick: bool) -> None:
        self.step, self.called, self.arch, self.quick = step, called, arch, quick
        self.contents, self.launches = Contents(step.tensors), called.launches
        self.arguments = {started: arguments_of(called, started, arch) for started in self.launches}
        self.skipped = called.simulation.coverage.trips_skipped and bool(self.launches)
        # A lone launch that has the last word is compared with the reference as any other is.
        self.alone = self.launches == called.runtime.actions[-1:] and called.returned and not self.skipped
        self.expect = dict(step.expect)

    def simulate(self) -> Simulated:
        called, done = self.called, list[tuple[sim.Started, Simulated]]()
        for started, one in self.each():
            done.append((started, one))
            if ends_the_run(one.report):
                break
        last, simulated = done[-1] if done else (None, Simulated(self.of_launcher()))
        report = simulated.report
        if called.runtime.actions and not ends_the_run(report):
            report = self.concluded(combine(one.report for _, one in done) if done else report)
        elif last and len(self.launches) > 1:
            place = f"launch {self.launches.index(last) + 1} of {len(self.launches)}"
            which = f"This is {place}: `{cpp_name(last.symbol)}`, on {last.instruction.place}."
            report = replace(report, cautions=(which, *report.cautions))
        report = replace(
            self.standing().onto(report),
            title=str(self.step.kernel.name),
            handed_on=handed_on(called, self.step.args, last),
            launches=tuple(cpp_name(started.symbol) for started in self.launches),
        )
        runs = self.runs([one for _, one in done], report)
        return self.for_a_gpu(replace(simulated, report=report, runs=runs), last)

    def standing(self) -> Standing:
        """Of the launcher itself, and of the launches that were left out."""
        host = self.called.simulation
        only_loops = host.coverage.trips_skipped and not self.launches
        standing = examine(self.step.kernel, host, Proof(host) if only_loops else None)
        chosen = self.chosen()
        left_out = dict.fromkeys(started.instruction for started in self.launches if started not in chosen)
        why = "not every launch that it makes was checked"
        return replace(
            standing, unproved=(*standing.unproved, *(Unproved(i.file, i.line, why) for i in left_out))
        )

    def runs(self, done: list[Simulated], report: Report) -> Runs:
        called = self.called
        idle = not (called.runtime.actions or called.doubt or report.findings)
        left_out = set(self.launches) - self.chosen()
        return Runs(
            tuple(search for one in done for search in one.runs.searches),
            tuple(called.simulation.arguments) * called.returned,
            tuple(action for action in called.runtime.actions if isinstance(action, Memset)),
            called.returned and (idle or not ends_the_run(report)),
            frozenset(self.step.tensors if called.simulation.coverage.trips_skipped else ()).union(
                *map(self.outputs, left_out)
            ),
        )

    def of_launcher(self) -> Report:
        return reports.of_launcher(self.called, self.contents.tensors, self.expect)

    def each(self) -> Iterator[tuple[sim.Started, Simulated]]:
        chosen = self.chosen()
        if self.skipped:  # launches are missing from the list, and may come before any in it
            self.contents.skip(name for started in self.launches[1:] for name in self.outputs(started))
        for action in self.called.runtime.actions:
            if isinstance(action, Memset):
                self.contents.clear(action)
                if action.tensor in self.expect:
                    self.expect[action.tensor] = replace(self.expect[action.tensor], keeps_fill=True)
            elif action in chosen:
                yield action, self.launch(action)
            else:
                self.contents.skip(self.outputs(action))

    def chosen(self) -> set[sim.Started]:
        every = self.launches
        if len(every) <= MAX_SIMULATED:
            return set(every)
        kinds = {(started.instruction, started.symbol): started for started in every}
        firsts = {(started.instruction, started.symbol): started for started in every[::-1]}
        wrapped = [s for s in every if s.wraps or any(value.shadow for _, value, _ in s.stores)]
        return {*every[:: len(every) // 12], *every[-2:], *kinds.values(), *firsts.values(), *wrapped[:4]}

    def outputs(self, started: sim.Started) -> set[str]:
        """The tensors that a launch is able to write."""
        writable = (argument for argument in self.arguments[started] if not argument.parameter.constant)
        return {cell.tensor for argument in writable for cell in argument.cells if cell.tensor}

    def subject(self, started: sim.Started, expect: Mapping[str, Expect], contents: Contents) -> Subject:
        launch = launch_of(started, contents.tensors)
        subject = Subject.of(
            kernel_of(self.called, started), launch, expect, self.arch, self.arguments[started]
        )
        return replace(
            subject,
            uncertain=frozenset({*contents.partial, *contents.written}),
            intent=self.step.intent,
            always_proves=self.step.always_proves,
        )

    def launch(self, started: sim.Started) -> Simulated:
        called, contents = self.called, self.contents
        subject = self.subject(started, self.expect if self.alone else {}, contents)
        if refusal := subject.refusal(started.opted_in):
            report = reports.of_refusal(subject, refusal, called, started)
            if subject.refusal() is None:  # the backend `gpu` would opt in for it
                return Simulated(report, no_jobs="the launcher does not ask for its shared memory")
            return refused(subject, report)
        judged = judge(subject if self.alone else replace(subject, aims=self.expect), self.quick, self.arch)
        judged = judged.doubted(contents.doubt(judged.first.simulation))
        # A grid that wrapped is harmless if a loop makes up for it, which only a reference can show.
        compared = bool(subject.expect)
        harmless = compared and judged.verdict == "clean"
        if judged.verdict != "clean" or started is self.launches[-1] or started.wraps:
            judged = judged.after(called.causes(None if harmless else started), compared)
        if not self.alone:
            contents.absorb(judged.first.simulation, self.outputs(started))
        return ran(subject, judged, reports.of_launch(subject, judged, called, started))

    def concluded(self, report: Report) -> Report:
        """When no launch has failed: how the launcher ended, and what the launches left behind."""
        if not self.called.returned or self.called.doubt:
            return self.of_launcher()
        if self.alone:
            return report
        notes = []
        if self.skipped or len(self.chosen()) < len(self.launches):
            notes.append(
                f"The launcher makes more launches than the {len(self.chosen())} that were simulated."
            )
        probes = reference.probes(self.contents.tensors, self.expect, 2)
        bad, doubt = self.contents.compare(self.expect, probes)
        evidence = replace(report.evidence, reference=bool(self.expect))
        report = replace(report, notes=(*report.notes, *notes), evidence=evidence)
        if bad:
            found = tuple(findings.against_reference(*element) for element in bad)
            return replace(
                report, verdict="bug", outcome={"debug": "wrong", "optimized": "unknown"}, findings=found
            )
        if doubt:
            return replace(
                report,
                verdict="inconclusive",
                outcome=dict.fromkeys(report.outcome, "unknown"),
                message=doubt,
            )
        return report

    def for_a_gpu(self, simulated: Simulated, last: sim.Started | None) -> Simulated:
        """One job for each build, with every launch and memset. A refused launch stays alone."""
        if last is None or not simulated.jobs or next(iter(simulated.jobs.values())).launch.refusal():
            return simulated
        if self.skipped or not self.called.returned:
            return replace(
                simulated, jobs={}, no_jobs="the simulator did not see all of the launcher's launches"
            )
        actions = self.called.runtime.actions
        if len(actions) == 1:
            return simulated
        fresh = Contents(self.step.tensors)
        changed = frozenset(
            name for a in actions for name in ([a.tensor] if isinstance(a, Memset) else self.outputs(a))
        )
        jobs: dict[sim.Started, dict[Build, Job]] = {}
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
