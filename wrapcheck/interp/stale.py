"""Follows what skipped iterations leave out of date, to see whether it matters.

A register that has held such a value keeps its causes for the rest of the batch. In memory they lie in holes,
which real stores fill again.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wrapcheck.interp.coverage import Gap
from wrapcheck.interp.memory import Region, Scratch, TensorMemory
from wrapcheck.interp.values import Lanes
from wrapcheck.ir import flow, isa
from wrapcheck.ir.program import ACCESSES, BasicBlock, Instruction, Loop

if TYPE_CHECKING:
    from wrapcheck.interp.state import Batch

_SINKS = {  # where each kind of stale value leaves a doubt
    Gap.TOTALS: ("address", "branch", "store", "number"),
    Gap.STORES: ("address", "branch", "store"),
    Gap.CARRIED: ("address",),
    Gap.ITERATIONS: (
        "address",
    ),  # the kernel's own table, of which a part went unread: worth a run, but no doubt
}


class Cause(NamedTuple):
    gap: Gap
    instruction: Instruction  # the total's addition, the store, or what sets the carried value
    loop: Loop
    roomy: bool = False  # a total that cannot outgrow its type, and so may be stored


_Left = tuple[Instruction, Region, Cause]  # names a hole: the store that left it, where, and why
_PAGE = 16  # bytes


class Extent(NamedTuple):
    """Bytes of a region, in each of its rows."""

    region: Region
    start: int
    stop: int

    def meets(self, other: "Extent") -> bool:
        return self.region is other.region and self.start < other.stop and other.start < self.stop

    def joined(self, other: "Extent | None") -> "Extent":
        if other is None or other.region is not self.region:
            return self
        return Extent(self.region, min(self.start, other.start), max(self.stop, other.stop))


Causes = frozenset[Cause]
_NONE: Causes = frozenset()


@dataclass
class _Hole:
    extent: Extent
    unit: int  # the bytes of a cell
    filled: list[Lanes] = field(default_factory=list)  # the cells that have been stored to since
    merged: Lanes | None = None  # all of those, in order, when last asked for

    def is_filled(self, cells: Lanes) -> bool:
        if not self.filled:
            return False
        if np.array_equal(self.filled[-1], cells):  # as when a local is read back
            return True
        if self.filled[-1] is not self.merged:
            every = np.sort(np.concatenate(self.filled))
            self.merged = every[np.append(True, every[1:] != every[:-1])]
            self.filled = [self.merged]
        known = self.filled[0]
        return bool((known[known.searchsorted(cells).clip(max=len(known) - 1)] == cells).all())


class Stale:
    def __init__(self, batch: "Batch") -> None:
        self.batch = batch
        self.registers: dict[str, Causes] = {}
        self.holes: dict[_Left, _Hole] = {}
        self._by_page: dict[tuple[Region, int], set[_Left]] = {}
        self.spared: dict[Instruction, set[Instruction]] = {}  # by store: loads that never look back at it
        self.extents: dict[Instruction, Extent] = {}  # of all that each access has touched
        self.swayed: dict[Instruction, Causes] = {}  # whether it runs depends on a stale value
        self.genuine: set[int] = set()  # origins that wrapped before their values went stale
        self._branches: dict[BasicBlock, Causes] = {}

    def of(self, names: Iterable[str]) -> Causes:
        return _NONE.union(*(self.registers.get(name, _NONE) for name in names))

    def mark(self, names: Iterable[str], causes: Causes) -> None:
        for name in names if causes else ():
            self.registers[name] = self.registers.get(name, _NONE) | causes

    def dig(self, store: Instruction, extent: Extent, causes: Causes) -> None:
        unit = isa.width(store.type) // 8
        for cause in causes:
            left = store, extent.region, cause
            old = self.holes.get(left)
            hole = self.holes[left] = _Hole(extent.joined(old.extent if old else None), unit)
            if not old or old.extent != hole.extent:
                for page in self._pages(hole.extent):
                    self._by_page.setdefault((extent.region, page), set()).add(left)

    def holes_at(self, access: Instruction, extent: Extent) -> Iterator[tuple[Cause, _Hole]]:
        pages = self._pages(extent) if self.holes else ()
        for left in set().union(*(self._by_page.get((extent.region, page), ()) for page in pages)):
            (store, _, cause), hole = left, self.holes[left]
            if hole.extent.meets(extent) and (
                access.kind == "store" or access not in self.spared.get(store, ())
            ):
                yield cause, hole

    def _pages(self, extent: Extent) -> range:
        """A debug build can leave a hole in each of a thousand locals. Any other region is one page."""
        most = extent.region.nbytes if extent.region is self.batch.local else 0
        first, last = (min(max(byte, 0), most) // _PAGE for byte in (extent.start, extent.stop - 1))
        return range(first, last + 1)

    def touch(self, access: Instruction, extent: Extent, offsets: Lanes) -> None:
        """An access is about to run."""
        self.extents[access] = extent.joined(self.extents.get(access))
        holes = list(self.holes_at(access, extent))
        if holes and access.kind != "store":
            marked = self.of(access.targets)
            holes = [(cause, hole) for cause, hole in holes if cause not in marked]
        units = {hole.unit for _, hole in holes}
        cells = {unit: self._cells(access, extent.region, offsets, unit) for unit in units}
        for cause, hole in holes:
            if access.kind == "store":
                hole.filled.append(cells[hole.unit])
            elif not hole.is_filled(cells[hole.unit]):
                self.mark(access.targets, frozenset([cause]))
        if access.kind != "load" and self.registers and (causes := self.of(access.sources)):
            self.dig(access, extent, causes)

    def _cells(self, access: Instruction, region: Region, offsets: Lanes, unit: int) -> Lanes:
        batch = self.batch
        if isinstance(region, Scratch):
            offsets = offsets + region.pitch * (batch.group.lanes // (region is batch.local or batch.threads))
        return ((offsets[:, None] + np.arange(0, access.span, unit)) // unit).ravel()

    def follow(self, instruction: Instruction, region: Region | None = None) -> None:
        """Hands the causes of its sources on. `region`: what it would access, if it has not run."""
        if self.registers.keys().isdisjoint(instruction.sources):
            return
        causes, operation = self.of(instruction.sources), instruction.operation
        if instruction.kind in ACCESSES:
            self._access(instruction, region or self.batch.places.get(instruction, (None,))[0])
        elif instruction.kind == "call":
            self.reach("address", causes)  # a launcher hands it on
        elif operation and instruction.kind == "compute":
            if not instruction.library:
                self.reach("number", self.of(_read_as_numbers(instruction, operation)))
            if operation.results[0] == "pred":
                causes = _heeded_at("branch", causes)
            elif isa.width(operation.results[0]) < 64:
                causes = _cramped(causes)
        self.mark(instruction.targets, causes)

    def _access(self, access: Instruction, region: Region | None) -> None:
        batch = self.batch
        given = region is batch.shared or (region is not None and region.name in batch.simulation.tensors)
        if given or not access.library:  # the math library has tables of its own
            self.reach("address", self.of(access.sources[:1]))
        causes = self.of(access.sources[1:])
        if batch.simulation.runtime and region is batch.simulation.runtime.buffer:
            self.reach("address", causes)
        self.stores(region, causes if isa.width(access.type) == 64 else _cramped(causes))

    def stores(self, region: Region | None, causes: Causes) -> None:
        if isinstance(region, TensorMemory) and region.tensor.dtype.kind in "iu" and region.itemsize >= 4:
            self.reach("store", causes)

    def branch(self, block: BasicBlock) -> None:
        """A branch that only picks between values passes its causes on to them. Any other steers."""
        assert block.branch
        causes = _heeded_at("branch", self.of(block.branch.sources))
        if causes <= self._branches.get(block, _NONE):
            return
        self._branches[block] = causes
        blocks = flow.under(block, self.batch.simulation.program.basic_blocks)
        code = [instruction for other in blocks for instruction in other.steps]
        loops = any(b.heads and not all(i.library for i in b.steps) for b in blocks)
        if not block.branch.library and (
            loops or any(map(acts, code)) or any(not b.successors for b in blocks)
        ):
            self.reach("branch", causes)
        for instruction in code:
            self.swayed[instruction] = self.swayed.get(instruction, _NONE) | causes
            self.mark(instruction.targets, causes)

    def reach(self, sink: str, causes: Causes) -> None:
        for cause in _heeded_at(sink, causes):
            if cause.gap is Gap.ITERATIONS:
                self.batch.simulation.fragile[cause.loop] = True
            elif not (cause.roomy and sink == "store"):
                self._doubt(cause, steers=sink in ("address", "branch"))

    def _doubt(self, cause: Cause, steers: bool) -> None:
        self.batch.gaps |= cause.gap | Gap.VALUES | (Gap.PROBES if steers else Gap.NONE)
        self.batch.simulation.stale.setdefault(cause.gap, {})[cause.instruction] = cause.loop
        self.batch.simulation.fragile[cause.loop] = True

    def explains(self, instruction: Instruction, origin: int, sink: str | None) -> bool:
        """Whether a fault or a finding here may come of a stale value. If so, it is only a doubt."""
        if not self.registers or origin in self.genuine:
            return False
        code = self.batch.simulation.program.instructions
        if origin:
            sources = code[origin - 1].sources if origin <= len(code) else ()
        else:
            sources = instruction.sources[: 1 if sink == "address" else None]
        causes = self.of(sources) | self.swayed.get(instruction, _NONE)
        causes = _heeded_at("address" if sink == "address" else "branch", causes)
        causes = frozenset(cause for cause in causes if cause.gap is not Gap.ITERATIONS)
        for cause in causes:
            self._doubt(cause, steers=True)
        return bool(causes)


def acts(instruction: Instruction) -> bool:
    """Whether it does more than work out a value. The math library has memory of its own for that."""
    if instruction.kind in ("load", "store"):
        return not instruction.library and instruction.space != "param"
    return instruction.kind in ("atomic", "trap", "call")


def _heeded_at(sink: str, causes: Causes) -> Causes:
    return frozenset(cause for cause in causes if sink in _SINKS[cause.gap])


def _cramped(causes: Causes) -> Causes:
    return frozenset(cause._replace(roomy=False) for cause in causes)


def _read_as_numbers(instruction: Instruction, operation: isa.Operation) -> tuple[str, ...]:
    """The integers that it puts in order, converts to float or divides by."""
    if not operation.sign:
        return ()
    if operation.ordered or (instruction.name == "cvt" and not operation.on_integers):
        return instruction.sources[:2]
    return instruction.sources[1:] if instruction.name in ("div", "rem") else ()
