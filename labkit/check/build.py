"""One build of a launch, simulated and judged."""

from collections.abc import Mapping

import numpy as np

from labkit import sim
from labkit.binding import Argument
from labkit.check import reference
from labkit.check.launcher import refusal_in
from labkit.launch import Expect, Launch, is_float
from labkit.report import Outcome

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

    def __init__(
        self,
        program: sim.Program,
        launch: Launch,
        arguments: tuple[Argument, ...],
        expect: Mapping[str, Expect],
        host: bool,
        first: "SimulatedBuild | None" = None,
        thorough: bool = True,
    ) -> None:
        spread = 16 if len(program.instructions) < _SHORT_PROGRAM and not first else 2
        probes = reference.probes(launch, expect, spread)
        simulation = self.simulation = sim.Simulation(program, launch, arguments, host=host, probes=probes)
        hints = reference.likely_blocks(simulation, expect)
        known = first.simulation.bugs() if first else []
        sim.sample(simulation, hints | {event.block for event in known})
        if first is None or known or (expect and sim.misses_probes(simulation)):
            sim.search(simulation)
        if first is None and thorough and not expect:
            sim.scout(simulation)
        self.expect = expect
        self.comparison = reference.compare(simulation, expect)
        self.outcome = self._outcome(first)

    def _outcome(self, first: "SimulatedBuild | None") -> Outcome:
        simulation, comparison = self.simulation, self.comparison
        bugs = simulation.bugs()
        if refusal_in(simulation) is not None:
            comparison.bad.clear()
            return "launch_failed" if bugs else "rejected"
        if simulation.fault:
            return FAULTS[simulation.fault.fault]
        if simulation.gave_up:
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
        simulation = self.simulation
        if simulation.gave_up:
            return simulation.gave_up
        if simulation.program.unsupported:
            return f"The kernel has code that the simulator cannot run: {simulation.program.unsupported}."
        if simulation.drifted:
            return (
                "A loop too long to run in full is steered by a running total, which skipping cannot follow."
            )
        if self.comparison.unfound:
            return f"The search found no block that writes {self.comparison.unfound[0]}, though one may."
        if self.comparison.answer_unknown:
            return "The trip that reads a set element could not be found among those that were skipped."
        return None

    def notes(self) -> list[str]:
        simulation, notes = self.simulation, []
        if not simulation.program.debug:
            notes.append(
                "This PTX is optimized, which can hide a bug or feign one. Make it with `nvcc -G -ptx`."
            )
        if simulation.cut_short:
            notes.append("The search for more blocks stopped at its limit of steps.")
        if self.expect and not self.comparison.sure and not simulation.stopped:
            notes.append(
                "Values that depend on skipped trips or blocks were not compared with the reference."
            )
        return notes


def _is_undefined(simulation: sim.Simulation, origin: int) -> bool:
    """Signed overflow is, and so is a fault that has no wrap behind it."""
    return not origin or (simulation.site(origin).kind == "overflow" and simulation.signs.get(origin, True))


def _store_alike(a: sim.Simulation, b: sim.Simulation, block: int) -> bool:
    """Whether two builds, run again on one block, store the same. If so, the optimizer has mended nothing."""
    a, b = a.again(), b.again()
    sim.run_blocks(a, [block])
    sim.run_blocks(b, [block])
    pairs = [(a.tensors[name].stored(), b.tensors[name].stored()) for name in a.tensors]
    return not (a.stale or b.stale) and all(
        np.array_equal(i, j)
        and np.allclose(x.astype(float), y.astype(float), 1e-3 * is_float(x.dtype), 0, True)
        for (i, x), (j, y) in pairs
    )
