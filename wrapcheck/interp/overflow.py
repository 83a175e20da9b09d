"""Follows the result of an overflow to a sink, where exact values cannot.

Signed overflow is undefined even if the wrap cancels on the way, and an exact value has only 64 bits. So each
lane of a register just carries the origin that it depends on, or 0.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from wrapcheck.interp.memory import Scratch, TensorMemory
from wrapcheck.interp.reading import origins_of
from wrapcheck.interp.values import Group, Lanes, Value, spread
from wrapcheck.ir.isa import Role
from wrapcheck.ir.program import ACCESSES, WINDOW_BITS, Instruction
from wrapcheck.ir.sinks import sinks_of
from wrapcheck.model.report import Sink

if TYPE_CHECKING:
    from wrapcheck.interp.state import Batch

Permute = Callable[["Batch", Instruction, list[Value]], list[Value] | None]


class Overflows:
    """It observes a batch from the first overflow on. `permute` runs an instruction that moves values
    between lanes."""

    def __init__(self, batch: "Batch", permute: Permute) -> None:
        self.batch, self.permute = batch, permute
        self.registers: dict[str, Lanes] = {}
        self.memory: dict[Scratch, Lanes] = {}  # an origin for each 4 bytes
        self.operands: dict[int, Lanes] = {}  # by origin: in each lane, those of its last overflow
        self.mixed: set[int] = set()  # the origins whose results had their bits mixed or cut
        self.fresh: Lanes | None = None  # the lanes in which the running instruction overflows

    def begin(self, instruction: Instruction, inputs: list[Value], mask: Lanes) -> None:
        batch, lanes = self.batch, self.batch.group.lanes
        if self.observe not in batch.observers:
            batch.observers.append(self.observe)
        self.fresh = spread(mask, len(lanes))
        if instruction.id not in self.operands:
            self.operands[instruction.id] = np.zeros((len(inputs), batch.count), np.int64)
        for row, value in zip(self.operands[instruction.id], inputs, strict=True):
            row[lanes[self.fresh]] = spread(value.machine(True), len(lanes))[self.fresh]

    def observe(self, instruction: Instruction, group: Group, inputs: list[Value]) -> None:
        lanes, clear = group.lanes, np.zeros(len(group.lanes), np.int32)
        marks = [self.registers[s][lanes] if s in self.registers else clear for s in instruction.sources]
        for k, sink in sinks_of(instruction).items():
            if marks[k] is not clear and (sink != "store" or self.leaves_the_kernel(instruction)):
                self.reaches(instruction, sink, marks[k])
        results = (
            self.results(instruction, inputs, marks)
            if self.memory or any(m is not clear for m in marks)
            else []
        )
        if self.fresh is not None:
            carried = results[0] if results else clear
            results, self.fresh = [np.where(self.fresh & (carried == 0), instruction.id, carried)], None
        for k, name in enumerate(instruction.targets):
            result = results[k] if k < len(results) else clear
            if name not in self.registers and result is not clear and result.any():
                self.registers[name] = np.zeros(self.batch.count, np.int32)
            if name in self.registers:
                self.registers[name][lanes] = result

    def results(self, instruction: Instruction, inputs: list[Value], marks: list[Lanes]) -> list[Lanes]:
        if instruction.kind in ACCESSES:
            return self.access(instruction, inputs, marks)
        if instruction.kind == "shuffle" or (
            instruction.kind == "exchange" and ".trans" not in instruction.opcode
        ):
            moving = marks[:1] if instruction.kind == "shuffle" else marks
            moved = self.permute(self.batch, instruction, [*map(Value, moving), *inputs[len(moving) :]]) or []
            return [spread(value.bits, len(marks[0])) for value in moved[: len(moving) if moving[1:] else 1]]
        operator = instruction.operator
        if not marks or instruction.kind == "call" or (operator and operator.role is Role.COMPARES):
            return []
        if operator and operator.role is Role.SELECTS:
            return [np.where(inputs[2].bits, marks[0], marks[1])]
        carried = np.maximum.reduce(marks)
        if instruction.name in ("xor", "or", "and", "shr", "rem"):
            self.mixed.update(origins_of(carried))
        return [carried] * len(instruction.targets)

    def leaves_the_kernel(self, store: Instruction) -> bool:
        region, runtime = self.batch.places.get(store, (None,))[0], self.batch.simulation.runtime
        return isinstance(region, TensorMemory) or bool(runtime and region is runtime.heap.memory)

    def reaches_address(self, access: Instruction, at: int) -> None:
        """For the running group's lane number `at`, which faults and so is not observed."""
        if (marks := self.registers.get(access.sources[0])) is not None:
            lanes = self.batch.group.lanes
            self.reaches(access, "address", np.where(lanes == lanes[at], marks[lanes], 0))

    def access(self, instruction: Instruction, inputs: list[Value], marks: list[Lanes]) -> list[Lanes]:
        batch, lanes = self.batch, self.batch.group.lanes
        region = batch.places.get(instruction, (None,))[0]
        if region is not batch.local and region is not batch.shared:
            return []
        assert isinstance(region, Scratch)
        if region not in self.memory:
            if not any(mark.any() for mark in marks[1:]):
                return []
            self.memory[region] = np.zeros(len(region.data) // 4, np.int32)
        words, rows = self.memory[region], lanes if region is batch.local else lanes // batch.threads
        start = rows * region.pitch + (inputs[0].machine(False) + instruction.offset) % 2**WINDOW_BITS
        count = 1 if instruction.kind == "atomic" else max(len(instruction.targets), len(marks) - 1)
        size = instruction.span // count
        places = [(start + k * size + np.arange(0, size, 4)[:, None]) // 4 for k in range(count)]
        loaded = [words[place].max(axis=0) for place in places] if instruction.targets else []
        for place, mark in zip(places, marks[1:], strict=False):
            if instruction.kind == "atomic" or size < 4:  # what was there still counts
                np.maximum.at(words, place, np.broadcast_to(mark, place.shape))
            else:
                words[place] = mark
        return loaded

    def reaches(self, instruction: Instruction, sink: Sink, marks: Lanes) -> None:
        batch = self.batch
        for origin in origins_of(marks):
            if (origin, instruction.id, None) not in batch.simulation.events:
                lane = self.lane_of(origin, int(batch.group.lanes[(marks == origin).argmax()]))
                batch.log.record_overflow(instruction, sink, origin, lane)

    def lane_of(self, origin: int, lane: int) -> int:
        """The lane that overflowed: this one, or else the value came from another thread of its block."""
        overflowed = np.asarray(self.operands[origin].any(axis=0))
        first = lane - lane % self.batch.threads
        return lane if overflowed[lane] else first + int(overflowed[first:].argmax())

    def exact(self, origin: Instruction, lane: int) -> int:
        """The result of the origin in this lane, with as many bits as it needs."""
        assert origin.operator
        numbers = self.operands[origin.id][:, lane].tolist()
        if origin.name == "shl":
            return int(numbers[0] << min(numbers[1] % 2**32, 64))
        return int(origin.operator.apply(*numbers))
