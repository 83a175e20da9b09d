"""One build of a launch, simulated and judged."""

import numpy as np

from wrapcheck import sim
from wrapcheck.check import reference
from wrapcheck.check.launcher import refusal_in
from wrapcheck.check.subject import Subject
from wrapcheck.launch import is_float
from wrapcheck.report import Outcome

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

    simulation: sim.Simulation

    def __init__(
        self, subject: Subject, first: "SimulatedBuild | None" = None, thorough: bool = True
    ) -> None:
        program = subject.compiled.program("optimized" if first else None)
        launch, expect = subject.launch, subject.expect
        spread = 16 if len(program.instructions) < _SHORT_PROGRAM and not first else 2
        probes = reference.probes(launch.tensors, subject.aims or expect, spread)
        simulation = sim.Simulation(program, launch, subject.arguments, host=subject.host, probes=probes)
        simulation.trial = bool(first and first.simulation.stale)  # running loops whole would settle nothing
        known = first.simulation.bugs() if first else []
        effort: sim.Effort = "probes" if first and not known else "search"
        if first is None and thorough and not expect:
            effort = "scout"
        hints = reference.likely_blocks(simulation, expect) | {event.block for event in known}
        self.simulation, self.expect = simulation, expect
        self.coverage = sim.explore(simulation, hints, effort)
        self.comparison = reference.compare(simulation, self.coverage, expect)
        self.outcome = self._outcome(first)

    def _outcome(self, first: "SimulatedBuild | None") -> Outcome:
        simulation, comparison = self.simulation, self.comparison
        bugs = simulation.bugs()
        if refusal_in(simulation) is not None:
            comparison.bad.clear()
            return "launch_failed" if bugs else "rejected"
        if simulation.fault:
            return FAULTS[simulation.fault.fault]
        if self.coverage.gave_up:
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
        if not source.excuses.excuse_any:
            bugs = list(simulation.events.values())
        causes = source.bugs()
        undefined = all(_is_undefined(source, event.origin) for event in causes)
        mended = causes and undefined and not bugs and not _store_alike(source, simulation, causes[0].block)
        return "ok" if mended else "wrong"

    @property
    def doubt(self) -> str | None:
        """Why finding nothing would not show that the kernel is clean."""
        if self.coverage.doubt:
            return self.coverage.doubt
        if self.comparison.unfound:
            return f"The search found no block that writes {self.comparison.unfound[0]}, though one may."
        if self.comparison.answer_unknown:
            return "The trip that reads a set element could not be found among those that were skipped."
        return None

    def notes(self) -> list[str]:
        notes = []
        if not self.simulation.program.debug:
            notes.append(
                "This PTX is optimized, which can hide a bug or feign one. Make it with `nvcc -G -ptx`."
            )
        if sim.Gap.SEARCH in self.coverage.gaps:
            notes.append("The search for more blocks stopped at its limit of steps.")
        return notes + self.uncompared()

    def uncompared(self) -> list[str]:
        """The note on what a GPU, which compares every element, makes up for."""
        if self.expect and not self.comparison.sure and not self.coverage.stopped:
            return ["Values that depend on skipped trips or blocks were not compared with the reference."]
        return []


def _is_undefined(simulation: sim.Simulation, origin: int) -> bool:
    """Signed overflow is, and so is a fault that has no wrap behind it."""
    return not origin or (simulation.site(origin).kind == "overflow" and simulation.signs.get(origin, True))


def _store_alike(a: sim.Simulation, b: sim.Simulation, block: int) -> bool:
    """Whether two builds, run again on one block, store the same. If so, the optimizer has mended nothing."""
    a, b = a.again(), b.again()
    sim.run_blocks(a, [block])
    sim.run_blocks(b, [block])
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
