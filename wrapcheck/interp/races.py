"""Finds races on shared memory in the blocks that run.

Two threads race if they touch the same bytes, one of them writing, with no barrier between. Two atomics do
not race, and nor do two stores of the same value. Only the last writer and the last two readers of each place
are remembered, so some races are missed. None is made up.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wrapcheck.interp.values import Lanes, Value, spread
from wrapcheck.ir.program import ACCESSES, Instruction

if TYPE_CHECKING:
    from wrapcheck.interp.state import Batch

_WARP = 32


class Race(NamedTuple):
    block: int
    array: str
    first: Instruction
    first_thread: int
    second: Instruction
    second_thread: int


class _Latest:
    """For each place: the lane of an access, and its number in time. 0 stands for none."""

    def __init__(self, places: int) -> None:
        self.lane, self.time = np.zeros((2, places), np.int32)


class Races:
    def __init__(self, batch: "Batch") -> None:
        self.batch = batch
        code = batch.simulation.program.instructions
        self.unit = min([4, *(i.span for i in code if i.kind in ACCESSES and i.space in ("", "shared"))])
        places = len(batch.shared.data) // self.unit
        self.written, self.read, self.read_too = _Latest(places), _Latest(places), _Latest(places)
        self.accesses: list[Instruction] = [code[0]]  # by time
        self.last_atomic = np.zeros(places, bool)
        self.block_met, self.warp_met = np.zeros(len(batch.blocks), np.int32), np.zeros(batch.count, np.int32)

    def barrier(self, whole_block: bool) -> None:
        lanes, now = self.batch.group.lanes, len(self.accesses) - 1
        if whole_block:
            self.block_met[self.batch.segments(lanes)[1]] = now
        else:
            self.warp_met[lanes] = now

    def access(self, instruction: Instruction, offsets: Lanes, data: list[Value]) -> None:
        """Call it before the access is made."""
        batch, lanes = self.batch, self.batch.group.lanes
        self.accesses.append(instruction)
        starts = lanes // batch.threads * batch.shared.pitch + offsets
        stored = None
        if instruction.kind == "store":
            size = instruction.span // len(data)
            stored = np.stack([spread(v.bits, len(lanes)).astype(f"u{size}") for v in data], 1).view(
                f"u{self.unit}"
            )
        for k in range(instruction.span // self.unit):
            places = starts // self.unit + k
            if instruction.kind != "store" and not (self.written.time[places].all() or batch.gaps):
                batch.simulation.uninitialised.add(instruction)
            if instruction.kind == "load":
                self._load(places)
            else:
                self._store(places, None if stored is None else stored[:, k])

    def _load(self, places: Lanes) -> None:
        lanes, now = self.batch.group.lanes, len(self.accesses) - 1
        self._against(self.written, places, True)
        self.read_too.lane[places], self.read_too.time[places] = self._other_reader(places)
        self.read.lane[places], self.read.time[places] = lanes, now
        others = self.read.lane[places] != lanes
        self.read_too.lane[places[others][::-1]], self.read_too.time[places[others]] = (
            lanes[others][::-1],
            now,
        )

    def _other_reader(self, places: Lanes) -> tuple[Lanes, Lanes]:
        """The latest that is not the lane which is now reading."""
        same = self.read.lane[places] == self.batch.group.lanes
        return (
            np.where(same, self.read_too.lane[places], self.read.lane[places]),
            np.where(same, self.read_too.time[places], self.read.time[places]),
        )

    def _store(self, places: Lanes, values: Lanes | None) -> None:
        """`values` is None for an atomic."""
        lanes, now = self.batch.group.lanes, len(self.accesses) - 1
        held = self.batch.shared.data.view(f"u{self.unit}")
        conflicts = (
            ~self.last_atomic[places]
            if values is None
            else (held[places] != values) | self.last_atomic[places]
        )
        self._against(self.written, places, conflicts)
        self._against(self.read, places, True)
        self._against(self.read_too, places, True)
        self.written.lane[places], self.written.time[places], self.last_atomic[places] = (
            lanes,
            now,
            values is None,
        )
        if values is not None and (self.written.lane[places] != lanes).any():
            self._against(
                self.written, places, values[lanes.searchsorted(self.written.lane[places])] != values
            )

    def _against(self, latest: _Latest, places: Lanes, conflicts: Lanes | bool) -> None:
        batch, lanes = self.batch, self.batch.group.lanes
        others, times = latest.lane[places], latest.time[places]
        racing = (times > self.block_met[lanes // batch.threads]) & (others != lanes) & conflicts
        if batch.simulation.race or not racing.any():
            return
        same_warp = others % batch.threads // _WARP == lanes % batch.threads // _WARP
        racing &= ~(same_warp & (times <= self.warp_met[lanes]))
        if racing.any():
            at, second = int(racing.argmax()), self.accesses[-1]
            block, thread = divmod(int(lanes[at]), batch.threads)
            names = [array.name for array in batch.arrays(second, batch.shared)]
            first, other = self.accesses[times[at]], int(others[at]) % batch.threads
            batch.simulation.race = Race(
                batch.blocks[block], names[0] if len(names) == 1 else "", first, other, second, thread
            )
