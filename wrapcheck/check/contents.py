"""What the tensors hold between a launcher's launches, as far as that is known."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wrapcheck import interp
from wrapcheck.check.inflow import Inflow
from wrapcheck.model.binding import Memset
from wrapcheck.model.launch import UNFILLED, Array, Expect, Formula, Sampled, Tensor, Unknown
from wrapcheck.model.report import State
from wrapcheck.prove import Proof, covers

_EARLIER = (
    "which an earlier launch computes. That launch {}. To supply the values, check this kernel alone, with a "
    "fill or a range for that tensor."
)


@dataclass
class Contents:
    tensors: dict[str, Tensor]
    # For each launch that wrote to a tensor, the elements that it was seen to write.
    written: dict[str, list[Array]] = field(default_factory=dict)
    edges: dict[str, list[int]] = field(default_factory=dict)  # elements either side of a memset's ends
    partial: set[str] = field(default_factory=set)  # more of these was written than was seen
    guessed: bool = False  # a launch has read one of those, so what it stored may be off
    made_up: dict[str, str] = field(default_factory=dict)  # no reference can judge these, and their source
    bounds: dict[str, tuple[int, int]] = field(default_factory=dict)  # proved of the integers left in them
    complete: bool = True  # no launch or iteration that writes a probe was left out

    def clear(self, memset: Memset) -> None:
        name, old = memset.tensor, self.tensors[memset.tensor]
        self.bounds.pop(name, None)
        size = old.dtype.itemsize
        first, stop = memset.start // size, (memset.start + memset.count) // size
        value = np.full(size, memset.byte, np.uint8).view(old.dtype)[0]
        if memset.count == old.nbytes:
            self.fill(name, replace(old.holding(lambda i: value), period=1))
            return
        edges = [edge for edge in (first - 1, stop) if 0 <= edge < old.size]
        self.edges.setdefault(name, []).extend([first, stop - 1, *edges])
        kept = {index: v for index, v in old.set.items() if not first <= index < stop}

        def inside(index: Array) -> Array:
            return (index >= first) & (index < stop)

        fill = _over(old, lambda i: np.where(inside(i), value, old.at(i)), inside)
        self.tensors[name] = replace(old, fill=fill, set=kept, period=None, range=_widened(old, value))
        if memset.start % size or memset.count % size:
            self.partial.add(name)
            self.forget(name, "of which a memset clears part of an element.")

    def fill(self, name: str, tensor: Tensor) -> None:
        self.tensors[name] = tensor
        self.partial.discard(name)
        self.written.pop(name, None)
        self.bounds.pop(name, None)
        self.made_up.pop(name, None)
        if isinstance(tensor.fill, Unknown):
            self.made_up[name] = f"`{name}`, {tensor.fill.why}"

    def skip(self, names: Iterable[str]) -> None:
        """A launch that may write these was not run."""
        self.complete = False
        for name in names:
            self.partial.add(name)
            self.bounds.pop(name, None)
            self.forget(name, _EARLIER.format("was not simulated"))

    def forget(self, name: str, why: str) -> None:
        """What it holds stays, but only as numbers to compute with."""
        old = self.tensors[name]
        values = old.fill.values if isinstance(old.fill, Unknown) else old.at
        self.tensors[name] = replace(old.holding(Unknown(why, values)), set=old.set)

    def absorb(self, simulation: interp.Simulation, outputs: Iterable[str]) -> None:
        """Takes in a launch that has run. `outputs` are the tensors that it is able to write."""
        coverage, exact = simulation.coverage, simulation.coverage.whole
        outputs = {*outputs, *(name for name, memory in simulation.tensors.items() if memory.was_written)}
        read = {name for name, memory in simulation.tensors.items() if memory.was_read}
        if read.isdisjoint(self.partial) or not read.isdisjoint(self.made_up):
            self.made_up |= simulation.tainted
        self.guessed |= bool(simulation.tainted) or not read.isdisjoint(self.partial)
        self.complete &= coverage.meets_probes
        for name, memory in simulation.tensors.items():
            if memory.was_written:
                index, values = memory.stored()
                self.tensors[name] = _overlaid(self.tensors[name], index, values)
                self.written.setdefault(name, []).append(index)
                exact &= coverage.values_hold(summed=memory.accumulates)
                self.guessed |= not coverage.values_hold(summed=memory.accumulates)
        if self.guessed or not coverage.whole:  # another block may write what none of these did
            self.partial.update(outputs)
        varying = Inflow(simulation).outputs(outputs)
        for name in outputs:
            self.bounds.pop(name, None)
            if not exact:
                self.forget(name, _EARLIER.format("was not simulated in full"))
            elif name in simulation.tainted:
                self.forget(name, _EARLIER.format("works on values that are not known"))
            elif name in varying and not isinstance((old := self.tensors[name]).fill, Unknown):
                self.tensors[name] = old.holding(Sampled(old.at))

    def bound(self, proof: Proof, outputs: Iterable[str]) -> None:
        """Notes what the proof of the latest launch says of the integers that it stored."""
        for name in outputs:
            tensor = self.tensors[name]
            if tensor.dtype.kind not in "iu" or not tensor.size or name not in proof.problem.tensors:
                continue
            bounds = proof.leaves(name, overwritten=False)
            if not bounds and (stored := proof.leaves(name, overwritten=True)):
                flat = replace(tensor.holding(UNFILLED), shape=tensor.size, strides=None)
                writer = proof.writer(name)  # but an atomic may leave the old value
                stores = [store for store in writer.stores if store.instruction.kind == "store"]
                bounds = stored if covers(flat, [writer._replace(stores=stores)], []) else None
            if bounds:
                self.bounds[name], self.tensors[name] = bounds, _made_up_within(tensor, bounds)

    def compare(
        self, expect: Mapping[str, Expect], probes: Mapping[str, list[int]]
    ) -> tuple[list[tuple[str, int, State]], str | None]:
        """The elements that end up wrong, and why there may be others."""
        bad: list[tuple[str, int, State]] = []
        doubt = None
        for name, right in expect.items():
            if source := self.made_up.get(name):
                doubt = f"`{name}` cannot be compared with its reference, since it depends on {source}"
                continue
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


def _made_up_within(tensor: Tensor, bounds: tuple[int, int]) -> Tensor:
    """A proof holds only for values within the bounds, so the simulator must compute with no others."""
    if not isinstance(fill := tensor.fill, Unknown):
        return tensor
    within = replace(fill, values=lambda index: np.clip(tensor.at(index), *bounds))
    return tensor.holding(within)


def _overlaid(old: Tensor, index: Array, values: Array) -> Tensor:
    def fill(i: Array) -> Array:
        at = np.searchsorted(index, i).clip(max=len(index) - 1)
        return np.where(index[at] == i, values[at], old.at(i))

    kept = {where: value for where, value in old.set.items() if where not in index}
    new = fill if len(index) == old.size else _over(old, fill, lambda i: np.isin(i, index))
    return replace(old, fill=new, set=kept, period=None, range=_widened(old, values))


def _over(old: Tensor, fill: Formula, changed: Formula) -> Formula:
    """What was unknown stays so where it has not changed."""
    if isinstance(old.fill, Unknown):
        return old.fill.but(fill, changed)
    return fill if old.described else Sampled(fill)


def _widened(old: Tensor, values: Array) -> tuple[int, int] | None:
    """Its range, once these values have been stored in it."""
    return old.range and (min(old.range[0], int(values.min())), max(old.range[1], int(values.max())))
