"""Stands for CUDA's runtime while a launcher runs: it notes each launch and each memset, and starts none."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wrapcheck.interp.memory import Scratch, TensorMemory
from wrapcheck.interp.reading import Reading
from wrapcheck.interp.values import NO_ORIGIN, Group, Value
from wrapcheck.ir.isa import Unsupported, width
from wrapcheck.ir.program import WINDOW_BITS, WINDOWS, Instruction
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.binding import Memset

if TYPE_CHECKING:
    from wrapcheck.interp.events import Event
    from wrapcheck.interp.state import Batch

MAX_ACTIONS = 1024
_ARGUMENT_BYTES = 2**15  # CUDA's limit
_BUFFER = WINDOWS["launch"] << WINDOW_BITS
SHAPE = ("blocks", "blocks_y", "blocks_z", "threads", "threads_y", "threads_z", "shared_bytes")


@dataclass(eq=False)
class Started:
    """One `kernel<<<...>>>(...)`."""

    instruction: Instruction
    symbol: str
    shape: dict[str, Value]  # by the names in SHAPE
    wraps: list["Event"]  # in those
    stores: list[tuple[int, Value, Instruction]]  # of arguments, by offset
    opted_in: bool  # cudaFuncSetAttribute was called before it, as a large shared memory needs


class Runtime:
    """`last` ends the run after that many launches and memsets."""

    def __init__(self, last: int | None = None) -> None:
        self.last = last
        self.actions: list[Started | Memset] = []
        self.stopped: str | None = None  # the message of a size check that threw or exited
        self.result: int | None = None  # what the launcher returned
        self.printed_before = 0  # lines, at its last test: only later ones can be a size check's message
        self.buffer = Scratch("the arguments of a launch", 1, _ARGUMENT_BYTES)
        self._opted_in = False
        self._configuration: list[Value] = []
        self._stores: list[tuple[int, Value, Instruction]] = []

    def call(self, batch: "Batch", instruction: Instruction, inputs: list[Value]) -> list[Value] | None:
        name = instruction.opcode.removeprefix("__cudaCDP2").removeprefix("cuda")
        self.batch, self.instruction = batch, instruction
        result = 0
        # NVRTC's code asks for a buffer by kernel and grid. clang's names them at the launch.
        if name in ("GetParameterBufferV2", "GetParameterBuffer"):
            self._stores, self._configuration, result = [], inputs, _BUFFER
            batch.regions[WINDOWS["launch"]] = self.buffer
            batch.observers.append(self._observe)
        elif name in ("LaunchDeviceV2", "LaunchDevice"):
            batch.observers.remove(self._observe)
            self._launch(*(self._configuration if name.endswith("V2") else [inputs[0], *inputs[2:9]]))
        elif name == "ConfigureCall":
            pass
        elif name == "wrapcheck_opt_in":
            self._opted_in = True
        elif name == "wrapcheck_memset":
            self._memset(*inputs)
        elif name == "wrapcheck_stop":
            self.stopped = batch.string_at(int(inputs[0].bits[0]))
            batch.kill(np.array([True]))
        elif name == "return":
            self.result = int(inputs[0].machine(True)[0])
        else:
            called = batch.string_at(int(inputs[0].bits[0])) if name == "wrapcheck_cannot" else None
            raise Unsupported(f"a call to `{called or cpp_name(instruction.opcode)}` ({instruction.place})")
        types = batch.simulation.program.registers
        return (
            [Value.of(result, types[t].itemsize) for t in instruction.targets]
            if len(batch.group.lanes)
            else None
        )

    def _launch(self, kernel: Value, *sizes: Value) -> None:
        shape = dict(zip(SHAPE, sizes, strict=True))
        wraps = [event for name, value in shape.items() if (event := self._hand_on(name, value))]
        symbol = self.batch.simulation.program.functions[int(kernel.bits[0]) - 1]
        self._add(Started(self.instruction, symbol, shape, wraps, self._stores, self._opted_in))

    def _observe(self, instruction: Instruction, group: Group, inputs: list[Value]) -> None:
        if instruction.kind == "store" and self.batch.places[instruction][0] is self.buffer:
            start, size = int(inputs[0].bits[0]) + instruction.offset - _BUFFER, width(instruction.type) // 8
            for at in range(start, start + instruction.span, size):
                self._stores.append((at, self.buffer.load(NO_ORIGIN, np.array([at]), size), instruction))

    def _hand_on(self, name: str, value: Value) -> "Event | None":
        """The event, if this unsigned argument of the runtime has wrapped."""
        seen = self.batch.rules.read(value, False, self.instruction)
        if seen.blame is None:
            return None
        return self.batch.log.record(self.instruction, 0, "handed_on", None, seen, tensor=name)

    def _memset(self, pointer: Value, byte: Value, count: Value) -> None:
        batch, instruction = self.batch, self.instruction
        address, size = batch.rules.read(pointer, False, instruction), int(count.bits[0])
        wrap = self._hand_on("count", count)
        if size == 0:
            return
        region = batch.region_at(int(pointer.bits[0]))
        if not (isinstance(region, TensorMemory) and region.name in batch.simulation.tensors):
            raise Unsupported(f"a memset of memory that is no tensor ({instruction.place})")
        batch.places[instruction] = region, None
        start = int(address.machine[0]) - region.start
        seen = address._replace(machine=address.machine - region.start, exact=address.exact - region.start)
        if start < 0 or start + size > region.nbytes:
            if 0 <= start <= region.nbytes:
                end = np.array([region.nbytes])
                seen = Reading(end, end, np.array([wrap.origin]) if wrap else address.blame)
            batch.log.record(instruction, 0, "address", "out_of_bounds", seen, "writes")
            batch.kill(np.array([True]))
            return
        if address.blame is not None:
            batch.log.record(instruction, 0, "address", None, seen)
        self._add(Memset(region.name, start, size, int(byte.bits[0]) % 256))

    def _add(self, action: Started | Memset) -> None:
        if len(self.actions) == MAX_ACTIONS:
            raise Unsupported(f"more than {MAX_ACTIONS:,} launches ({self.instruction.place})")
        self.actions.append(action)
        if len(self.actions) == self.last:
            self.batch.kill(np.array([True]))
