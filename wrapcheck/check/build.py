"""One build of a launch, simulated and judged."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wrapcheck import interp
from wrapcheck.check import reference
from wrapcheck.check.inflow import Inflow
from wrapcheck.check.launcher import refusal_in
from wrapcheck.check.search import Search
from wrapcheck.check.status import SMALLER, Status, doubt, examine
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import Compiled, differs_under_nvcc
from wrapcheck.ir.program import ACCESSES, Program
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.launch import Unknown
from wrapcheck.model.report import Outcome
from wrapcheck.model.verdict import Unproved

_SHORT_PROGRAM = 400  # instructions: more probes cost little, and make a fuller picture
FAULTS: dict[str | None, Outcome] = {
    "out_of_bounds": "out_of_bounds",
    "misaligned": "out_of_bounds",
    "hang": "hang",
    "divide_by_zero": "crash",
    "assert": "crash",
}


class SimulatedBuild:
    """`first` is the debug build, when this is the optimized one."""

    search: Search
    simulation: interp.Simulation

    def __init__(self, subject: Subject, first: "SimulatedBuild | None" = None) -> None:
        program = subject.compiled.program("optimized" if first else None)
        self.subject, launch = subject, first.simulation.launch if first else subject.launch
        spread = 16 if len(program.instructions) < _SHORT_PROGRAM and not first else 2
        simulation = interp.Simulation(
            program,
            launch,
            subject.arguments,
            host=subject.host,
            probes=reference.probes(launch.tensors, subject.aims or subject.expect, spread),
            uncertain=subject.uncertain,
            policy=subject.policy.within(subject.compiled.sources),
        )
        search, known = Search(simulation), first.simulation.bugs() if first else []
        if first:  # running loops whole would settle nothing
            simulation.hurried = bool(first.simulation.stale)
            may_be_long = first.simulation.proved or not (first.simulation.coverage.whole or subject.expect)
            simulation.brief = may_be_long and bool(known or not merges_accesses(subject.compiled))
        elif not (subject.expect or subject.aims) and _gains_from_a_proof(simulation):
            simulation.proved = not search.proof.open
        hints = reference.likely_blocks(simulation, subject.expect) | {event.block for event in known}
        search.sample(hints | (first.search.aimed if first else set()))
        if known or not first:
            search.hunt()
        if not first:
            search.count()
        search.find_probes()
        if not first:
            search.find_unwritten_end()
        self.untouched = [] if first or search.simulation.found() else search.find_untouched()
        self.search, self.simulation, self.coverage = search, search.simulation, search.simulation.coverage
        # A reference is for the described fill, and not for the worst values of a range.
        self.expect = subject.expect if self.simulation.launch is subject.launch else {}
        self.never = search.never | (first.search.never if first and not known else set())
        self.uncomputed = {name: why for name, why in self.simulation.tainted.items() if name in self.expect}
        computed = {name: right for name, right in self.expect.items() if name not in self.uncomputed}
        self.comparison = reference.compare(self.simulation, computed, self.never)
        self.outcome = self._outcome(first)
        race, inflow = self.simulation.race, Inflow(self.simulation)
        # A race is sure only if it does not come of the values that happened to be tried.
        self.race = None if race and any(map(inflow.decides, (race.first, race.second))) else race

    def status(self) -> Status:
        status = examine(self.simulation, lambda: self.search.proof)
        doubts = () if self.coverage.stopped else tuple(self._doubts(proved=not status.unproved))
        return replace(status, unproved=doubts + status.unproved)

    def _outcome(self, first: "SimulatedBuild | None") -> Outcome:
        simulation, comparison = self.simulation, self.comparison
        bugs = simulation.bugs()
        if refusal_in(simulation) is not None:
            comparison.bad.clear()
            return "launch_failed" if bugs else "rejected"
        if simulation.fault:
            return FAULTS[simulation.fault.fault]
        if self.coverage.gave_up or (self.uncomputed and not bugs):
            return "unknown"
        if comparison.bad or (self.expect and comparison.sure):
            return "wrong" if comparison.bad else "ok"
        if first is None:
            return "wrong" if any(map(_changes_a_value, bugs)) else "ok"
        # The optimizer wraps freely where it knows that it does no harm, so its own differences count only
        # if the source has a bug. And only signed arithmetic is undefined: every other wrap it must keep.
        source = first.simulation
        if first.outcome == "ok":
            return "ok"
        if not source.marks.used:
            bugs = simulation.found()
        causes = source.bugs()
        undefined = all(_is_undefined(source, event.origin) for event in causes)
        fixed = causes and undefined and not bugs and not _store_alike(source, simulation, causes[0].block)
        return "ok" if fixed else "wrong"

    def _doubts(self, proved: bool) -> Iterator[Unproved]:
        """Why finding nothing would not show that the kernel is clean, beside what the proof leaves open."""
        program = self.simulation.program
        if not program.debug:
            better = (
                'Check the .py file, with a "launcher".' if program.triton else "Make it with `nvcc -G -ptx`."
            )
            yield doubt("This PTX is optimized, which can hide a bug.", better, blocking=False)
        if self.subject.policy.comments and differs_under_nvcc(self.subject.compiled.kernel):
            why = "The source has other code for nvcc than for NVRTC, and only that for NVRTC was checked."
            yield doubt(why, 'If nvcc builds it, check it with `--nvcc "FLAGS"`.', blocking=False)
        if (race := self.simulation.race) and not self.race:
            why = "two threads race on shared memory, with the values that were tried"
            advice = 'Add a barrier, or give the values that decide this access as a `"fill"` with no range.'
            yield Unproved(race.second.file, race.second.line, why, "data", advice, blocking=True)
        unset = self.simulation.uninitialised if self.subject.expect or self.subject.aims else set()
        for read in sorted(unset, key=lambda i: i.id):
            why = "shared memory is read before it is written, and on a GPU it need not hold zeros"
            yield Unproved(
                read.file, read.line, why, "other", "Set every element that is read.", blocking=True
            )
        if self.subject.assumes_shared:
            tried = f"{self.subject.launch.shared:,} bytes were tried"
            why = f"The launch does not say how much dynamic shared memory it has, so {tried}."
            yield replace(doubt(why, 'Add `"shared": BYTES` to the launch.', blocking=False), kind="data")
        for name, what in self.uncomputed.items():
            why = f"`{name}` cannot be compared with its reference, since it depends on {what}"
            yield doubt(
                why, f"Leave `{name}` out of the reference, or describe the values that it depends on."
            )
        if self.untouched and not proved:
            why = f"The kernel has code to access `{self.untouched[0]}`, but no thread that ran touched it."
            yield doubt(why, "Give the inputs a `fill` or `set` values that lead a thread to that access.")
        if self.comparison.unfound:
            yield doubt(
                f"No block was found that writes {self.comparison.unfound[0]}, though one may.", SMALLER
            )
        if self.comparison.answer_unknown:
            yield doubt(
                "The iteration that reads a set element could not be found among those that were skipped.",
                SMALLER,
            )
        if self.uncompared() and (not proved or any(right.required for right in self.expect.values())):
            yield doubt(self.uncompared()[0], SMALLER)

    def uncompared(self) -> list[str]:
        """The note on what a GPU, which compares every element, makes up for."""
        if self.expect and not self.comparison.sure and not self.coverage.stopped:
            return [
                "Values that depend on skipped iterations or blocks were not compared with the reference."
            ]
        return []


def merges_accesses(compiled: Compiled) -> bool:
    """Whether the optimizer has made some line's accesses wider, as it may for a type that is aligned.

    Only the optimized build then shows whether they are misaligned.
    """

    def widest(program: Program) -> dict[tuple[str, int | None], int]:
        accesses = (
            i for i in program.instructions if i.kind in ACCESSES and i.space not in ("param", "local")
        )
        return {(i.file, i.line): i.span for i in sorted(accesses, key=lambda i: i.span)}

    as_written = widest(compiled.program())
    usual = min(as_written.values(), default=0)
    return any(
        span > as_written.get(line, usual) for line, span in widest(compiled.program("optimized")).items()
    )


def _gains_from_a_proof(simulation: interp.Simulation) -> bool:
    """Whether it has loops that a proof lets it skip, or unknown values that a proof lets it compute with."""
    program, fills = simulation.program, (tensor.fill for tensor in simulation.launch.tensors.values())
    unknown = any(isinstance(fill, Unknown) for fill in fills)
    return unknown or any(b.heads or any(i.kind == "unknown" for i in b.steps) for b in program.basic_blocks)


def _changes_a_value(event: interp.Event) -> bool:
    """A signed overflow that cancels is a bug, though the machine's result is right."""
    cancels = event.at_origin and event.instruction.kind != "folded" and abs(event.exact or 0) < 2**63
    return not cancels


def _is_undefined(simulation: interp.Simulation, origin: int) -> bool:
    """Signed overflow is, and so is a fault that has no wrap behind it."""
    if not origin or simulation.site(origin).kind != "overflow":
        return not origin
    if origin in simulation.argument_sites or not simulation.program.typed:
        return simulation.read_signed.get(origin, True)
    return simulation.program.instructions[origin - 1].must_not_wrap


def _store_alike(a: interp.Simulation, b: interp.Simulation, block: int) -> bool:
    """Whether two builds, run again on one block, store the same. If so, the optimizer has fixed nothing."""
    a, b = a.again(), b.again()
    interp.run_blocks(a, [block])
    interp.run_blocks(b, [block])
    pairs = [(a.tensors[name].stored(), b.tensors[name].stored()) for name in a.tensors]
    return (
        a.coverage.values_hold()
        and b.coverage.values_hold()
        and all(
            np.array_equal(i, j)
            and np.allclose(x.astype(float), y.astype(float), 1e-3 * is_float(x.dtype), 0, True)
            for (i, x), (j, y) in pairs
        )
    )
