"""One build of a launch, simulated and judged."""

import numpy as np

from wrapcheck import interp
from wrapcheck.check import reference
from wrapcheck.check.launcher import refusal_in
from wrapcheck.check.search import Search
from wrapcheck.check.standing import Standing, examine
from wrapcheck.check.subject import Subject
from wrapcheck.model.launch import is_float
from wrapcheck.model.report import Outcome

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
            intent=subject.intent.within(subject.compiled.sources),
        )
        search, known = Search(simulation), first.simulation.bugs() if first else []
        if first:  # running loops whole would settle nothing
            simulation.trial = bool(first.simulation.stale)
        elif not (subject.expect or subject.aims):
            simulation.is_proved = lambda: not search.proof.open
        hints = reference.likely_blocks(simulation, subject.expect) | {event.block for event in known}
        search.sample(hints | (first.search.aimed if first else set()))
        if known or not first:
            search.hunt()
        search.find_probes()
        self.untouched = [] if first or search.simulation.bugs() else search.find_untouched()
        self.search, self.simulation, self.coverage = search, search.simulation, search.simulation.coverage
        # A reference is for the described fill, and not for the worst values of a range.
        self.expect = subject.expect if self.simulation.launch is subject.launch else {}
        self.never = search.never | (first.search.never if first and not known else set())
        self.uncomputed = {name: why for name, why in self.simulation.soiled.items() if name in self.expect}
        computed = {name: right for name, right in self.expect.items() if name not in self.uncomputed}
        self.comparison = reference.compare(self.simulation, computed, self.never)
        self.outcome = self._outcome(first)

    def standing(self, arch: str | None) -> Standing:
        simulation, subject = self.simulation, self.subject
        spared = self.coverage.whole and (subject.host or not subject.always_proves)
        proof = None if simulation.bugs() or self.coverage.gave_up or spared else self.search.proof
        return examine(subject.compiled.kernel, simulation, proof, None if subject.host else arch)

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
            return "wrong" if bugs else "ok"
        # The optimizer wraps freely where it knows that it does no harm, so its own differences count only
        # if the source has a bug. And only signed arithmetic is undefined: every other wrap it must keep.
        source = first.simulation
        if first.outcome == "ok":
            return "ok"
        if not source.excused():
            bugs = list(simulation.events.values())
        causes = source.bugs()
        undefined = all(_is_undefined(source, event.origin) for event in causes)
        mended = causes and undefined and not bugs and not _store_alike(source, simulation, causes[0].block)
        return "ok" if mended else "wrong"

    def doubt(self, proved: bool) -> str | None:
        """Why finding nothing would not show that the kernel is clean."""
        if doubt := self.coverage.doubt(proved):
            return doubt
        if not proved and (steered := interp.unknown.doubt(self.simulation)):
            return steered
        for name, what in self.uncomputed.items():
            return f"`{name}` cannot be compared with its reference, since it depends on {what}"
        if self.untouched and not proved:
            return f"The kernel has code to access `{self.untouched[0]}`, but no thread that ran touched it."
        if self.comparison.unfound:
            return f"No block was found that writes {self.comparison.unfound[0]}, though one may."
        if self.comparison.answer_unknown:
            return "The trip that reads a set element could not be found among those that were skipped."
        if self.uncompared() and (not proved or any(right.required for right in self.expect.values())):
            return f"{self.uncompared()[0]} Compare them at a smaller size, or on a GPU."
        return None

    def notes(self) -> list[str]:
        notes = []
        if not self.simulation.program.debug:
            triton = self.simulation.program.triton
            better = 'Check the .py file, with a "launcher".' if triton else "Make it with `nvcc -G -ptx`."
            notes.append(f"This PTX is optimized, which can hide a bug or feign one. {better}")
        return notes + self.uncompared()

    def uncompared(self) -> list[str]:
        """The note on what a GPU, which compares every element, makes up for."""
        if self.expect and not self.comparison.sure and not self.coverage.stopped:
            return ["Values that depend on skipped trips or blocks were not compared with the reference."]
        return []


def _is_undefined(simulation: interp.Simulation, origin: int) -> bool:
    """Signed overflow is, and so is a fault that has no wrap behind it."""
    return not origin or (simulation.site(origin).kind == "overflow" and simulation.signs.get(origin, True))


def _store_alike(a: interp.Simulation, b: interp.Simulation, block: int) -> bool:
    """Whether two builds, run again on one block, store the same. If so, the optimizer has mended nothing."""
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
