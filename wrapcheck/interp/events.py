"""Records what goes wrong in a running batch: wraps that reach a sink, and faults."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from wrapcheck.interp.exact import roughly
from wrapcheck.interp.memory import Region, TensorMemory
from wrapcheck.interp.overflow import Overflows, Permute
from wrapcheck.interp.questions import Wrap, is_question
from wrapcheck.interp.reading import Reading
from wrapcheck.interp.values import Lanes, Value, spread
from wrapcheck.ir.program import Instruction
from wrapcheck.model.report import Sink

if TYPE_CHECKING:
    from wrapcheck.interp.state import Batch

Fault = Literal["out_of_bounds", "misaligned", "hang", "divide_by_zero", "assert"]


@dataclass(frozen=True)
class Event:
    """The first time that a wrapped value reached a sink, or that a thread faulted."""

    instruction: Instruction
    block: int
    thread: int
    origin: int = 0  # 0: no wrap is behind it
    sink: Sink | None = None
    fault: Fault | None = None
    exact: int | None = None  # at the sink; elements for an address
    machine: int | None = None
    tensor: str | None = None
    detail: str = ""
    question: bool = False  # the wrap may be intentional
    at_origin: bool = False  # the two values are those at the origin, and the sink's may happen to be right


class Rounding(NamedTuple):
    instruction: Instruction
    exact: int
    held: int


class Log:
    def __init__(self, batch: "Batch", permute: Permute) -> None:
        self.batch, self.simulation = batch, batch.simulation
        self.followed = Overflows(batch, permute)
        # For each question about a comparison: the lanes that went the wrong way, and their two values.
        self.misled: dict[Event, tuple[Lanes, list[Lanes]]] = {}

    def difference(self, instruction: Instruction, sink: Sink, seen: Reading) -> None:
        assert seen.blame is not None
        blame = spread(seen.blame, len(self.batch.group.lanes))
        mask = blame != 0
        while mask.any():
            at = int(mask.argmax())
            event, own = self.record(instruction, at, sink, None, seen), blame == blame[at]
            if event.question and sink == "comparison":
                self.misled[event] = (
                    self.batch.group.lanes[own],
                    [spread(part, len(own))[own] for part in seen[:2]],
                )
            mask = mask & ~own

    def blame_comparisons(self, lane: int) -> None:
        """A wrap that sent a thread down the wrong branch, and so to a fault, is no question."""
        block, thread = divmod(lane, self.batch.threads)
        for event, (lanes, values) in self.misled.items():
            if lane in lanes:
                machine, exact = (int(part[lanes.searchsorted(lane)]) for part in values)
                own = replace(
                    event, block=self.batch.blocks[block], thread=thread, machine=machine, exact=exact
                )
                self.simulation.events[event.origin, event.instruction.id, None] = replace(
                    own, question=False
                )

    def overflows(self, instruction: Instruction, inputs: list[Value], mask: Lanes) -> None:
        simulation, program = self.simulation, self.simulation.program
        if instruction.must_not_wrap:
            self.followed.begin(instruction, inputs, mask)
        elif inputs[0].bits.itemsize < 8:
            if not (program.typed or program.triton or instruction.id in simulation.marks.ids):
                simulation.may_be_signed = True
                self.loses_track()
        elif not simulation.marks.accept(np.array([instruction.id]))[0]:
            self.loses_track()
            if program.debug:
                fits_unsigned = ((result := roughly(instruction, inputs)) >= 0) & (result < 2.0**64)
                self.followed.begin(instruction, inputs, mask if program.triton else mask & ~fits_unsigned)

    def rounds(self, instruction: Instruction, numbers: Lanes, floats: Lanes) -> None:
        lost, earlier = np.isfinite(floats) & (numbers != floats), self.simulation.rounded
        if lost.any():
            at = int(np.where(lost, np.abs(numbers), 0).argmax())
            if earlier is None or abs(int(numbers[at])) > abs(earlier.exact):
                self.simulation.rounded = Rounding(instruction, int(numbers[at]), int(floats[at]))

    def loses_track(self) -> None:
        self.simulation.tracked = False

    def record(
        self,
        instruction: Instruction,
        at: int,
        sink: Sink | None,
        fault: Fault | None,
        seen: Reading | None = None,
        detail: str = "",
        tensor: str | None = None,
    ) -> Event:
        """Notes what happened to the running group's lane number `at`."""
        machine, exact, origin = (
            None if part is None else int(part[at % len(part)])
            for part in (seen[:3] if seen else (None,) * 3)
        )
        if sink == "address" and not origin:
            self.followed.reaches_address(instruction, at)
        if fault and not origin:
            self.blame_comparisons(int(self.batch.group.lanes[at]))
        key = origin or 0, instruction.id, fault
        if key in self.simulation.events:
            return self.simulation.events[key]
        if seen and machine and not seen.signed and sink != "address":
            machine %= 2**64
        if sink in ("address", "store") and instruction in self.batch.places:
            region = self.batch.places[instruction][0]
            tensor, first, unit = (
                self.counted(instruction, region) if sink == "address" else (region.name, 0, 1)
            )
            machine, exact = ((machine or 0) - first) // unit, ((exact or 0) - first) // unit
        block, thread = divmod(int(self.batch.group.lanes[at]), self.batch.threads)
        event = Event(
            instruction,
            self.batch.blocks[block],
            thread,
            origin or 0,
            sink,
            fault,
            exact,
            machine,
            tensor,
            detail,
        )
        if seen and not fault:
            event = replace(event, question=self.is_question(event, seen.mixed))
        return self.keep(event)

    def counted(self, access: Instruction, region: Region) -> tuple[str, int, int]:
        """What to call the memory that an access goes to, where that starts, and the bytes of an element."""
        if isinstance(region, TensorMemory):
            return region.name, 0, region.itemsize
        arrays = self.batch.arrays(access, region)
        if len(arrays) == 1 and arrays[0].stop is not None:
            return arrays[0].name, arrays[0].start, access.span
        return region.name, 0, 1

    def record_overflow(self, instruction: Instruction, sink: Sink, origin: int, lane: int) -> None:
        """Notes that the result of an overflow in this lane of the batch has reached a sink."""
        made, region = (
            self.simulation.program.instructions[origin - 1],
            self.batch.places.get(instruction, (None,))[0],
        )
        exact, size = self.followed.exact(made, lane), self.simulation.program.size_of(made.targets[0])
        unsigned = self.simulation.program.is_unsigned(made)
        machine = exact % 256**size if unsigned else int(Value.of(exact, size).exact[0])
        tensor = region.name if isinstance(region, TensorMemory) else None
        block, thread = divmod(lane, self.batch.threads)
        event = Event(
            instruction, self.batch.blocks[block], thread, origin, sink, None, exact, machine, tensor
        )
        question = not made.must_not_wrap and self.is_question(event, origin in self.followed.mixed)
        self.keep(replace(event, question=question, at_origin=True))

    def record_folded(self, instruction: Instruction) -> None:
        folded, simulation = instruction.folded, self.simulation
        assert folded
        if not folded.evaluated:
            self.loses_track()
        elif folded.signed or not simulation.marks.accept(np.array([instruction.id]))[0]:
            block, thread = divmod(int(self.batch.group.lanes[0]), self.batch.threads)
            event = Event(
                instruction,
                self.batch.blocks[block],
                thread,
                instruction.id,
                None,
                None,
                folded.exact,
                folded.machine,
            )
            self.keep(
                replace(event, question=folded.question and not simulation.policy.strict, at_origin=True)
            )

    def is_question(self, event: Event, mixed: bool) -> bool:
        """An argument that does not fit its parameter is a bug. One that host code computed may be a hash."""
        simulation = self.simulation
        if simulation.policy.strict or event.sink is None:
            return False
        if event.origin in simulation.argument_sites:
            if event.sink == "bits":
                return True
            unsigned = not simulation.read_signed.get(event.origin, False)
            is_output = unsigned and event.sink in ("store", "float")
            return simulation.argument_sites[event.origin].kind == "overflow" and (mixed or is_output)
        origin = simulation.program.instructions[event.origin - 1]
        sink: Sink = "handed_on" if event.sink == "store" and simulation.on_device else event.sink
        signed, negative = simulation.read_signed.get(event.origin, False), (event.exact or 0) < 0
        wrap = Wrap(origin, event.instruction, sink, mixed, signed, negative)
        return is_question(simulation.program, wrap)

    def keep(self, event: Event) -> Event:
        """A finding that may come of a value which skipping left out of date is not kept."""
        key = event.origin, event.instruction.id, event.fault
        if key not in self.simulation.events and not self.batch.stale.explains(
            event.instruction, event.origin, event.sink
        ):
            self.simulation.events[key] = event
        return event
