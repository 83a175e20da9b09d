"""Simulates the launches that a launcher made, in their order, each on what the earlier ones left."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Generic, TypeVar

from wrapcheck.check import findings, reference, reports
from wrapcheck.check.contents import Contents
from wrapcheck.check.judge import Judgement, judge
from wrapcheck.check.simulate import Simulated, ran
from wrapcheck.check.status import SMALLER
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import other_targets
from wrapcheck.ir import Program, pointers
from wrapcheck.model.binding import Argument, Filled, Memset
from wrapcheck.model.launch import Changed, Expect, Tensor
from wrapcheck.model.policy import Policy
from wrapcheck.model.report import Report
from wrapcheck.model.verdict import Unproved
from wrapcheck.prove import Problem, Proof

MAX_SIMULATED = 24  # launches; of more, the first, the last, the telling ones and some between
MAX_PROVED = 1024  # launches, of which those that are not simulated go to the prover alone
One = TypeVar("One")  # a launch, as the launcher's language gives it


class Sequence(ABC, Generic[One]):
    """`finished`: the launcher was followed to its end. `skipped`: launches are missing from the list."""

    def __init__(
        self,
        tensors: Mapping[str, Tensor],
        actions: Iterable[One | Memset | Filled],
        expect: Mapping[str, Expect],
        arch: str | None,
        quick: bool,
        policy: Policy,
        finished: bool,
        skipped: bool = False,
    ) -> None:
        self.contents, self.actions, self.expect = Contents(dict(tensors)), list(actions), dict(expect)
        self.launches = [action for action in self.actions if not isinstance(action, Memset | Filled)]
        self.arch, self.quick, self.policy, self.skipped = arch, quick, policy, skipped
        # A lone launch that has the last word is compared with the reference as any other is.
        self.alone = self.launches == self.actions[-1:] and finished and not skipped
        self.unchecked: dict[
            tuple[str, int], None
        ] = {}  # the lines of launches that were neither run nor proved
        self.changed: set[str] = set()  # the `__device__` variables that a launch has set

    @abstractmethod
    def name(self, one: One) -> str: ...

    @abstractmethod
    def where(self, one: One) -> str: ...

    @abstractmethod
    def line(self, one: One) -> tuple[str, int]:
        """The file and the line of the call."""

    @abstractmethod
    def kind(self, one: One) -> object:
        """Equal for the launches of one kernel from one call."""

    @abstractmethod
    def telling(self) -> list[One]:
        """Those that are simulated however many there are."""

    @abstractmethod
    def program_and_arguments(self, one: One) -> tuple[Program, tuple[Argument, ...]]: ...

    @abstractmethod
    def subject(self, one: One, expect: Mapping[str, Expect], contents: Contents) -> Subject: ...

    @abstractmethod
    def refused(self, one: One, subject: Subject) -> Simulated | None:
        """The result, if it does not start."""

    def reported(self, one: One, subject: Subject, judged: Judgement) -> tuple[Judgement, Report]:
        return judged, reports.of_launch(subject, judged)

    def is_spare(self, one: One) -> bool:
        """Whether the next launch takes its place, and so starts from the same contents."""
        return False

    def run(self) -> tuple[list[tuple[One, Simulated]], Report]:
        """Those that were simulated, up to the first that ends the run; and its report, or that of all."""
        done = []
        for one, simulated in self.each():
            done.append((one, simulated))
            if reports.ends_the_run(report := simulated.report):
                place = f"launch {self.launches.index(one) + 1} of {len(self.launches)}"
                which = f"This is {place}: `{self.name(one)}`, on {self.where(one)}."
                if len(self.launches) > 1:
                    report = replace(report, cautions=(which, *report.cautions))
                return done, reports.with_open(report, [earlier.report for _, earlier in done])
        report = reports.combine(simulated.report for _, simulated in done)
        if len(done) < len(self.launches):  # the prover has checked the others
            report = replace(report, evidence=replace(report.evidence, exhaustive=False))
        return done, report

    def each(self) -> Iterator[tuple[One, Simulated]]:
        if self.skipped:  # the missing launches may come before any in the list
            self.contents.skip(name for one in self.launches[1:] for name in self.outputs(one))
        for action in self.actions:
            if isinstance(action, Memset | Filled):
                self.refill(action)
            elif action in self.chosen:
                yield action, self.launch(action)
            else:
                if len(self.launches) > MAX_PROVED or not self.is_proved(action):
                    self.unchecked[self.line(action)] = None
                self.contents.skip(self.outputs(action))

    def refill(self, action: Memset | Filled) -> None:
        if isinstance(action, Memset):
            self.contents.clear(action)
        else:
            self.contents.fill(action.tensor, action.contents)
        if action.tensor in self.expect:
            self.expect[action.tensor] = replace(self.expect[action.tensor], keeps_fill=True)

    @cached_property
    def chosen(self) -> set[One]:
        every = self.launches
        if len(every) <= MAX_SIMULATED:
            return set(every)
        lasts, firsts = ({self.kind(one): one for one in order}.values() for order in (every, every[::-1]))
        return {*every[:: len(every) // 12], *every[-2:], *lasts, *firsts, *self.telling()}

    def left_out(self) -> tuple[Unproved, ...]:
        why = "a launch that was not simulated could not be proved"
        return tuple(
            Unproved(*line, why, advice="Check the launcher with fewer launches.") for line in self.unchecked
        )

    def is_proved(self, one: One) -> bool:
        """For a launch that is not simulated."""
        subject = self.subject(one, {}, self.contents)
        compiled = subject.compiled
        if self.refused(one, subject) or any(other_targets(compiled.kernel, self.arch)):
            return False
        policy = self.policy.within(compiled.sources)
        return not Proof(
            Problem(compiled.program(), subject.launch, subject.arguments, policy, self.uncertain)
        ).open

    @property
    def uncertain(self) -> Changed:
        return {
            name: self.contents.bounds.get(name) for name in (*self.contents.partial, *self.contents.written)
        }

    def outputs(self, one: One) -> set[str]:
        return pointers.outputs(*self.program_and_arguments(one))

    def launch(self, one: One) -> Simulated:
        subject = self.subject(one, self.expect if self.alone else {}, self.contents)
        subject = replace(subject, uncertain=self.uncertain, policy=self.policy)
        if refused := self.refused(one, subject):
            return refused
        aims = {name: right for name, right in self.expect.items() if name in subject.launch.tensors}
        judged = judge(subject if self.alone else replace(subject, aims=aims), self.quick, self.arch)
        judged, report = self.reported(one, subject, judged)
        simulation = judged.first.simulation
        variables = [m for m in simulation.regions.values() if m not in simulation.tensors.values()]
        if stale := [m.name for m in variables if m.was_read and m.name in self.changed]:
            why = f"The kernel reads the variable `{stale[0]}`, which an earlier launch has set."
            report = replace(report, findings=(), trace=())  # they may come of its initial value
            report = reports.in_doubt(report, why, f"Pass `{stale[0]}` to the kernel as an argument.")
        self.changed |= {memory.name for memory in variables if memory.was_written}
        if not (self.alone or self.is_spare(one)):
            self.contents.absorb(simulation, self.outputs(one))
            if (
                one is not self.launches[-1]
                and not judged.harmed
                and not any(other_targets(subject.compiled.kernel, self.arch))
            ):
                self.contents.bound(judged.first.search.proof, self.outputs(one))
        return ran(subject, judged, report)

    def compared(self, report: Report) -> Report:
        """When no launch has failed: with what they left behind."""
        if self.alone:
            return report
        notes = []
        if self.skipped or len(self.chosen) < len(self.launches):
            notes.append(f"The launcher makes more launches than the {len(self.chosen)} that were simulated.")
        probes = reference.probes(self.contents.tensors, self.expect, 2)
        bad, doubt = self.contents.compare(self.expect, probes)
        evidence = replace(report.evidence, reference=bool(self.expect))
        report = replace(report, notes=(*report.notes, *notes), evidence=evidence)
        if bad:
            found = tuple(findings.against_reference(*element) for element in bad)
            found = (*(replace(finding, question=False) for finding in report.findings), *found)
            return replace(report, observed={"debug": "wrong", "optimized": "unknown"}, findings=found)
        return reports.in_doubt(report, doubt, SMALLER) if doubt else report
