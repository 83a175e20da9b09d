"""Follows the result of each signed overflow to a sink, even where the wrap cancels on the way.

It watches a program that knows its signs, as clang's does. Such a result is undefined, so it does not matter
what the machine makes of it: each lane of a register only carries the origin that it depends on, or 0.
"""

from dataclasses import dataclass, field

import numpy as np

from wrapcheck.interp.exact import past_int
from wrapcheck.interp.execute import exchange, shuffle
from wrapcheck.interp.memory import Scratch, TensorMemory
from wrapcheck.interp.state import Batch, Event
from wrapcheck.interp.values import Group, Lanes, Value, spread
from wrapcheck.ir.isa import Role
from wrapcheck.ir.program import ACCESSES, WINDOW_BITS, Instruction
from wrapcheck.model.report import Sink


@dataclass
class Overflows:
    """What was seen in all the batches that it was attached to."""

    # By origin, its first sink. An event's two values are those at the origin.
    events: dict[int, Event] = field(default_factory=dict)
    seen: set[Instruction] = field(default_factory=set)  # all that overflowed
    wrong: bool = False  # one did not cancel, and was stored

    def attach(self, batch: Batch) -> None:
        follower = _Follower(batch, self)
        batch.observers.append(follower.observe)
        batch.on_stray = follower.stray


class _Follower:
    def __init__(self, batch: Batch, found: Overflows) -> None:
        self.batch, self.found, self.count = batch, found, len(batch.group.lanes)
        self.registers: dict[str, Lanes] = {}
        self.memory: dict[Scratch, Lanes] = {}  # an origin for each 4 bytes
        self.exact: dict[int, Lanes] = {}  # by origin: each lane's last result that did not fit, or 0

    def observe(self, instruction: Instruction, group: Group, inputs: list[Value]) -> None:
        lanes, clear = group.lanes, np.zeros(len(group.lanes), np.int32)
        marks = [self.registers[s][lanes] if s in self.registers else clear for s in instruction.sources]
        if instruction.kind in ACCESSES:
            results = self.access(instruction, inputs, marks)
        elif instruction.kind == "call":
            self.reaches(instruction, "handed_on", np.maximum.reduce([clear, *marks]))
            results = []
        elif instruction.kind == "shuffle":
            results = [shuffle(self.batch, instruction, [Value(marks[0]), *inputs[1:]])[0].bits]
        elif instruction.kind == "exchange" and ".trans" not in instruction.opcode:
            moved = exchange(self.batch, instruction, [Value(mark) for mark in marks])
            results = [spread(value.bits, len(lanes)) for value in moved]
        else:
            carried = clear if all(m is clear for m in marks) else self.compute(instruction, inputs, marks)
            results = [self.overflow(instruction, group, inputs, carried)] * len(instruction.targets)
        for k, name in enumerate(instruction.targets):
            result = results[k] if k < len(results) else clear
            if name not in self.registers and result is not clear and result.any():
                self.registers[name] = np.zeros(self.count, np.int32)
            if name in self.registers:
                self.registers[name][lanes] = result

    def stray(self, instruction: Instruction, mask: Lanes) -> None:
        if (marks := self.registers.get(instruction.sources[0])) is not None:
            self.reaches(instruction, "address", marks[self.batch.group.lanes] * mask)

    def compute(self, instruction: Instruction, inputs: list[Value], marks: list[Lanes]) -> Lanes:
        operation, role = instruction.operation, instruction.operator and instruction.operator.role
        carried: Lanes = np.maximum.reduce(marks)
        if role is Role.SELECTS:
            return np.where(inputs[2].bits, marks[0], marks[1])
        if not (operation and operation.sign):
            return carried
        if role is Role.COMPARES:
            self.reaches(instruction, "comparison", carried)
            return np.zeros_like(carried)
        if role is Role.CONVERTS and not operation.on_integers:
            self.reaches(instruction, "float", carried)
        elif instruction.name in ("div", "rem"):
            self.reaches(instruction, "divisor", marks[1])
        return carried

    def overflow(self, instruction: Instruction, group: Group, inputs: list[Value], carried: Lanes) -> Lanes:
        signed = instruction.operation and instruction.operation.must_not_wrap
        exact = past_int(instruction, inputs) if signed else None
        if exact is None:
            return carried
        self.found.seen.add(instruction)
        exact = spread(exact, len(carried))
        fresh = (exact != 0) & (carried == 0)
        if instruction.id not in self.exact:
            self.exact[instruction.id] = np.zeros(self.count, np.int64)
        self.exact[instruction.id][group.lanes[fresh]] = exact[fresh]
        return np.where(fresh, np.int32(instruction.id), carried)

    def access(self, instruction: Instruction, inputs: list[Value], marks: list[Lanes]) -> list[Lanes]:
        batch, lanes = self.batch, self.batch.group.lanes
        self.reaches(instruction, "address", marks[0])
        region = batch.places.get(instruction, (None,))[0]
        if batch.simulation.runtime and region is batch.simulation.runtime.buffer:
            self.reaches(instruction, "handed_on", np.maximum.reduce(marks))
        if isinstance(region, TensorMemory):
            stored = zip(inputs[1:], marks[1:], strict=True)
            for value, mark in stored if region.tensor.dtype.kind in "iu" else ():
                self.reaches(instruction, "store", mark)
                self.found.wrong |= bool(((mark > 0) & (value.exact != value.machine(True))).any())
            return []
        if region is None or (region not in self.memory and not any(mark.any() for mark in marks[1:])):
            return []
        if region not in self.memory:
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
        if not marks.any():
            return
        batch = self.batch
        region = batch.places.get(instruction, (None,))[0]
        for origin in np.unique(marks).tolist():
            fresh = origin > 0 and origin not in self.found.events
            if fresh and not batch.stale.explains(instruction, origin, sink):
                lane, results = int(batch.group.lanes[(marks == origin).argmax()]), self.exact[origin]
                if not results[lane]:  # it came from another thread of the block: tell that one's story
                    first = lane - lane % batch.threads
                    lane = first + int((results[first:] != 0).argmax())
                exact, (block, thread) = int(results[lane]), divmod(lane, batch.threads)
                machine = int(Value.of(exact, 4).exact[0])
                tensor = region.name if isinstance(region, TensorMemory) else None
                self.found.events[origin] = Event(
                    instruction, batch.blocks[block], thread, origin, sink, None, exact, machine, tensor
                )
