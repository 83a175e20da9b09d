"""How much of each output the launches wrote, taken together. A tensor marked `written` must be whole."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wrapcheck import sim
from wrapcheck.binding import Argument, Memset
from wrapcheck.check.findings import against_reference
from wrapcheck.launch import Array, Tensor
from wrapcheck.report import BUILDS, Report, Span

_SETTLING_STEPS = 250_000  # for running every block, where the sample leaves an element in doubt
_SETTLING_SIZE = 2**23


@dataclass(frozen=True)
class Runs:
    """All that was simulated for one report, in the debug build."""

    simulations: tuple[sim.Simulation, ...] = ()
    arguments: tuple[Argument, ...] = ()  # as the user gave them: to the kernel, or to its launcher
    memsets: tuple[Memset, ...] = ()
    ended: bool = False  # nothing went wrong or was in doubt, and no guard refused the call
    left_out: frozenset[str] = frozenset()  # the tensors that a launch which was not simulated may write


def judged(report: Report, tensors: Mapping[str, Tensor], runs: Runs) -> Report:
    for name, tensor in tensors.items() if runs.ended else ():
        if not tensor.size or not tensor.elements.nested:
            continue
        output = _Output(name, tensor, runs)
        if tensor.written:
            report = _required(report, output)
        elif caution := output.caution():
            report = replace(report, cautions=(*report.cautions, caution))
    return report


def _required(report: Report, output: "_Output") -> Report:
    name = output.name
    if output.doubted() is not None and output.unwritten() is None:
        output = output.settled()
    if (index := output.unwritten()) is not None:
        gap = Span(index, index + 1, "unwritten")
        return replace(
            report,
            verdict="bug",
            outcome={build: "wrong" if was == "ok" else was for build, was in report.outcome.items()},
            findings=(*report.findings, against_reference(name, index, "unwritten")),
            message="",
            tensors=tuple(
                replace(t, spans=tuple(sorted({*t.spans, gap}, key=lambda s: s.start)))
                if t.name == name
                else t
                for t in report.tensors
            ),
        )
    if (index := output.doubted()) is not None and report.verdict == "clean":
        message = (
            f"{name}[{index:,}] must be written. Nothing that ran writes it, though what was left out may."
        )
        return replace(
            report, verdict="inconclusive", outcome=dict.fromkeys(BUILDS, "unknown"), message=message
        )
    if index is None and len(output.gaps):
        caution = f"`{name}` is written at each element that the simulator probed. It did not check the rest."
        return replace(report, cautions=(*report.cautions, caution))
    return report


class _Output:
    """Its elements go by their numbers in `Tensor.elements`, so that a view's gaps do not count."""

    def __init__(self, name: str, tensor: Tensor, runs: Runs) -> None:
        self.name, self.tensor, self.runs, self.elements = name, tensor, runs, tensor.elements
        self.writers = [s for s in runs.simulations if s.tensors[name].was_written]
        self.able = [s for s in runs.simulations if s in self.writers or _may_write(s, name)]
        self.exact = name not in runs.left_out and all(s.coverage.whole for s in self.able)
        self.cleared = [
            (m.start // tensor.dtype.itemsize, (m.start + m.count) // tensor.dtype.itemsize)
            for m in runs.memsets
            if m.tensor == name
        ]
        stored = [s.tensors[name].stored()[0] for s in self.writers] or [np.zeros(0, np.int64)]
        self.stored = stored[0] if len(stored) == 1 else np.unique(np.concatenate(stored))
        # The first element of each stretch that was not seen to be written, by its flat index.
        ends = np.append(self.stored[:-1][np.diff(self.stored) > 1], self.stored[-1:])
        ends = np.append(ends, np.array([stop - 1 for _, stop in self.cleared if stop], np.int64))
        after = np.union1d(self.elements.number(ends) + 1, [0])
        self.gaps = self.missing(self.elements.place(after[after < self.elements.count]))

    def missing(self, index: Array) -> Array:
        seen = self.stored.searchsorted(index, "right") > self.stored.searchsorted(index)
        for first, stop in self.cleared:
            seen |= (first <= index) & (index < stop)
        return index[~seen]

    def probes(self) -> Array:
        """Those that no block was found to write. A launcher may have started no kernel to probe them."""
        wanted = {index for s in self.runs.simulations for index in s.outputs.get(self.name, ())}
        return self.missing(np.array(sorted(wanted | {0, self.tensor.size - 1}), np.int64))

    def doubted(self) -> int | None:
        return next(iter(self.probes().tolist()), None)

    def unwritten(self) -> int | None:
        """An element that no thread writes, if one is known."""
        if self.exact:
            return next(iter(self.gaps.tolist()), None)
        if self.name in self.runs.left_out:
            return None
        probes = self.probes()
        index = np.union1d(self.gaps, probes)
        for simulation in self.able:
            index = index[_passes_over(simulation, self.name, index, np.isin(index, probes))]
        return next(iter(index.tolist()), None)

    def settled(self) -> "_Output":
        """With every block run, if that is quick; or else those that should write the probes in doubt."""
        steps = sum(s.steps * s.launch.blocks // max(len(s.ran), 1) for s in self.able)
        quick = steps <= _SETTLING_STEPS and self.tensor.size <= _SETTLING_SIZE
        again = tuple(simulation.again() for simulation in self.able)
        for old, new in zip(self.able, again, strict=True):
            aimed = () if quick else {*old.ran, *_blocks_for(old, self.name, self.probes())}
            sim.run_blocks(new, aimed or range(new.launch.blocks))
        if any(simulation.coverage.stopped or simulation.bugs() for simulation in again):
            return self
        return _Output(self.name, self.tensor, replace(self.runs, simulations=again))

    def caution(self) -> str | None:
        """Bins that atomics add to are expected to be left in part."""
        if not self.writers or any(s.tensors[self.name].accumulates for s in self.writers):
            return None
        index = self.unwritten()
        if index is None:
            return None
        start = f"`{self.name}` was only partly written"
        if self.exact:
            return f"{start}: no thread writes {self.name}[{index:,}]."
        return f"{start}: the blocks take their elements in order, and pass over {self.name}[{index:,}]."


def _may_write(simulation: sim.Simulation, name: str) -> bool:
    outputs = (argument for argument in simulation.arguments if not argument.parameter.constant)
    return any(cell.tensor == name for argument in outputs for cell in argument.cells)


def _passes_over(simulation: sim.Simulation, name: str, index: Array, probed: Array) -> Array:
    """Which of these elements, none of which it was seen to write, it would not write if run in full."""
    coverage, memory = simulation.coverage, simulation.tensors[name]
    known = np.full(len(index), coverage.whole)
    if coverage.whole or not memory.was_written:
        return known
    stored, met = memory.stored()[0], probed & coverage.meets_probes
    if not coverage.sampled:
        return met
    starts = _starts(simulation, name)
    if any(_slopes(simulation, one) is None for one in starts):
        return known
    # Nothing lies past the block that got furthest, if the next one ran too. Likewise before the first.
    highest, final = memory.footprint.highest, simulation.launch.blocks - 1
    top, bottom = (
        max(highest, key=highest.__getitem__),
        min((at, b) for s in starts for b, at in s.items())[1],
    )
    known |= (index > stored[-1]) & (
        highest[top] == stored[-1] and (top == final or top + 1 in simulation.ran)
    )
    known |= (index < stored[0]) & (bottom in (0, final) or bottom - 1 in simulation.ran)
    for first, last in _tiles(starts, highest):
        known |= (first <= index) & (index <= last) & (met | (not coverage.trips_skipped))
    return known


def _starts(simulation: sim.Simulation, name: str) -> list[dict[int, int]]:
    """For each store to the tensor, the first element that it wrote in each block."""
    return [
        simulation.tensors[name].footprint.starts.get(store.id, {})
        for store, places in simulation.places.items()
        if store.kind != "load" and any(region == name for region, _ in places)
    ]


def _slopes(simulation: sim.Simulation, starts: Mapping[int, int]) -> list[int] | None:
    """How far a store moves from block to block on each axis of the grid, if that is always the same."""
    if not starts:
        return None
    places, first = (
        np.column_stack(sim.unravel(np.array([*starts]), simulation.launch.grid)),
        [*starts.values()],
    )
    moved, by = places - places[0], np.array(first) - first[0]
    slopes = np.linalg.lstsq(moved, by, rcond=None)[0].round().astype(np.int64)
    return slopes.tolist() if (moved @ slopes == by).all() else None


def _blocks_for(simulation: sim.Simulation, name: str, index: Array) -> Iterator[int]:
    """Those that write these elements, if each block writes what the first does, moved along."""
    starts, grid = _starts(simulation, name), simulation.launch.grid
    if not starts or (slopes := _slopes(simulation, starts[0])) is None:
        return
    first = simulation.again()
    sim.run_blocks(first, [0])
    for element in index:
        rest, block = element - first.tensors[name].stored()[0], 0
        for axis in sorted((a for a in range(3) if slopes[a] > 0), key=slopes.__getitem__, reverse=True):
            steps = np.clip(rest // slopes[axis], 0, grid[axis] - 1)
            rest, block = rest - steps * slopes[axis], block + steps * math.prod(grid[:axis])
        yield from np.broadcast_to(block, rest.shape)[rest == 0][:2].tolist()


def _tiles(starts: Sequence[Mapping[int, int]], highest: Mapping[int, int]) -> Iterator[tuple[int, int]]:
    """If each block has a stretch of its own, in order: the stretches of neighbours that both ran."""
    blocks = sorted({block for one in starts for block in one})
    first = {block: min(one[block] for one in starts if block in one) for block in blocks}
    pairs = list(itertools.pairwise(blocks))
    if all(highest[a] < first[b] for a, b in pairs):
        yield from ((first[a], highest[b]) for a, b in pairs if b == a + 1)
