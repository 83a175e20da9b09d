"""What the tensors hold between a launcher's launches, as far as that is known."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wrapcheck import sim
from wrapcheck.binding import Memset
from wrapcheck.launch import Array, Expect, Tensor, is_float
from wrapcheck.ptx.program import ACCESSES, Instruction
from wrapcheck.report import State


@dataclass
class Contents:
    tensors: dict[str, Tensor]
    # For each launch that wrote to a tensor, the elements that it was seen to write.
    written: dict[str, list[Array]] = field(default_factory=dict)
    edges: dict[str, list[int]] = field(default_factory=dict)  # elements either side of a memset's ends
    partial: set[str] = field(default_factory=set)  # more of these was written than was seen
    guessed: bool = False  # a launch has read one of those, so what it stored may be off
    complete: bool = True  # no launch or trip that writes a probe was left out

    def clear(self, memset: Memset) -> None:
        name, old = memset.tensor, self.tensors[memset.tensor]
        size = old.dtype.itemsize
        first, stop = memset.start // size, (memset.start + memset.count) // size
        value = np.full(size, memset.byte, np.uint8).view(old.dtype)[0]
        if memset.count == old.nbytes:
            self.tensors[name] = replace(old, fill=lambda i: value, set={}, period=1, range=None)
            self.partial.discard(name)
            self.written.pop(name, None)
            return
        edges = [edge for edge in (first - 1, stop) if 0 <= edge < old.size]
        self.edges.setdefault(name, []).extend([first, stop - 1, *edges])
        kept = {index: v for index, v in old.set.items() if not first <= index < stop}
        self.tensors[name] = replace(
            old,
            fill=lambda i: np.where((i >= first) & (i < stop), value, old.at(i)),
            set=kept,
            period=None,
            range=_widened(old, value),
        )
        if memset.start % size or memset.count % size:
            self.partial.add(name)

    def skip(self, names: Iterable[str]) -> None:
        """A launch that may write these was not run."""
        self.partial.update(names)
        self.complete = False

    def doubt(self, simulation: sim.Simulation) -> str | None:
        """Before `absorb`: why this run says nothing, if it was steered by values that are not known."""
        for name in sorted(self.partial):
            if steered := steered_by(simulation, name, branches=not is_float(self.tensors[name].dtype)):
                return (
                    f"What {steered.place} does depends on `{name}`, which an earlier launch computes. "
                    "That launch was not simulated in full. Check this kernel alone, with a fill for it."
                )
        return None

    def absorb(self, simulation: sim.Simulation, outputs: Iterable[str]) -> None:
        """Takes in a launch that has run. `outputs` are the tensors that it is able to write."""
        coverage = simulation.coverage
        self.guessed |= any(simulation.tensors[name].was_read for name in self.partial)
        self.complete &= coverage.meets_probes
        for name, memory in simulation.tensors.items():
            if memory.was_written:
                index, values = memory.stored()
                self.tensors[name] = _overlaid(self.tensors[name], index, values)
                self.written.setdefault(name, []).append(index)
                self.guessed |= not coverage.values_hold(summed=memory.accumulates)
        if self.guessed or not coverage.whole:  # another block may write what none of these did
            self.partial.update(outputs)

    def compare(
        self, expect: Mapping[str, Expect], probes: Mapping[str, list[int]]
    ) -> tuple[list[tuple[str, int, State]], str | None]:
        """The elements that end up wrong, and why there may be others."""
        bad: list[tuple[str, int, State]] = []
        doubt = None
        for name, right in expect.items():
            tensor, runs = self.tensors[name], self.written.get(name, [])
            seen = np.concatenate([np.zeros(0, np.int64), *runs])
            exact = name not in self.partial
            index = (
                np.arange(tensor.size)
                if exact and tensor.size <= 2**22
                else np.union1d(seen, probes[name] + self.edges.get(name, [])).astype(np.int64)
            )
            wrong = index[~right.matches(index, tensor.at(index))]
            spans = sorted((run[0], run[-1]) for run in runs)
            apart = all(a[1] < b[0] for a, b in itertools.pairwise(spans))
            written = np.isin(wrong, seen)
            beyond = ~written & ((wrong < seen.min(initial=tensor.size)) | (wrong > seen.max(initial=-1)))
            sure = exact | (written & apart & (not self.guessed)) | (beyond & self.complete)
            if sure.any():
                bad.append((name, int(wrong[sure][0]), "wrong" if written[sure][0] else "unwritten"))
            elif len(wrong):
                doubt = f"{name}[{int(wrong[0]):,}] could not be followed through the launches that make it."
        return bad, doubt


def _overlaid(old: Tensor, index: Array, values: Array) -> Tensor:
    def fill(i: Array) -> Array:
        at = np.searchsorted(index, i).clip(max=len(index) - 1)
        return np.where(index[at] == i, values[at], old.at(i))

    kept = {where: value for where, value in old.set.items() if where not in index}
    return replace(old, fill=fill, set=kept, period=None, range=_widened(old, values))


def _widened(old: Tensor, values: Array) -> tuple[int, int] | None:
    """Its range, once these values have been stored in it."""
    return old.range and (min(old.range[0], int(values.min())), max(old.range[1], int(values.max())))


def steered_by(simulation: sim.Simulation, tensor: str, branches: bool) -> Instruction | None:
    """An access whose address, or a branch whose way, may depend on what a tensor holds."""
    program, places = simulation.program, simulation.places
    tainted: set[object] = {tensor, (tensor, None)}  # registers, regions, and places in them
    count = 0
    while count != len(tainted):
        count = len(tainted)
        for instruction in program.instructions:
            uses = not tainted.isdisjoint(instruction.sources)
            if instruction.kind in ACCESSES and instruction.sources[0] in tainted:
                return instruction
            if instruction.kind == "branch" and uses and branches:
                return instruction
            for region, offset in places.get(instruction, ()):
                if uses and instruction.kind != "load":
                    tainted |= {region, (region, offset)}
                uses |= (
                    region in tainted
                    if offset is None
                    else not tainted.isdisjoint({(region, offset), (region, None)})
                )
            if uses:
                tainted.update(instruction.targets)
    return None
