"""Stands for CUDA's runtime while a launcher runs. It notes what the device is to do, and starts nothing.

Its functions are those that hosted_include/runtime.h declares, and those that frontend/linking.py adds.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wrapcheck.interp import heap
from wrapcheck.interp.heap import Block, Heap
from wrapcheck.interp.memory import TensorMemory
from wrapcheck.interp.reading import Reading
from wrapcheck.interp.values import NO_ORIGIN, Group, Value
from wrapcheck.ir.isa import Unsupported, width
from wrapcheck.ir.layout import Allocation
from wrapcheck.ir.program import FIRST_TENSOR_WINDOW, WINDOWS, Instruction
from wrapcheck.ir.symbols import cpp_name, kernel_of_stub
from wrapcheck.model import device
from wrapcheck.model.binding import Memset
from wrapcheck.model.dtypes import dtype_of
from wrapcheck.model.host_call import TYPE_NUMBERS, HostCall
from wrapcheck.model.launch import MAX_TENSOR_BYTES, Tensor, Unknown

if TYPE_CHECKING:
    from wrapcheck.interp.events import Event
    from wrapcheck.interp.state import Batch

MAX_ACTIONS = 1024
SHAPE = ("blocks", "blocks_y", "blocks_z", "threads", "threads_y", "threads_z", "shared_bytes")
_CUB_STORAGE = 2**16  # bytes
_FROM_THE_DEVICE = (2, 3)  # of cudaMemcpyKind
_SUPPLY = "To supply the values, check this kernel alone, with a fill or a range for that tensor."
# The variable that a line allocates: `cudaMalloc(&x,`, `Alloc<T>(x)` or `x =`.
_VARIABLE = re.compile(r"cudaMalloc\w*\(.*?([\w.]+)\W*,|Alloc<[^(]*\(&?([\w.]+)|(\w+)\s*=[^=]")


@dataclass(eq=False)
class Started:
    """One `kernel<<<...>>>(...)`."""

    instruction: Instruction
    symbol: str
    shape: dict[str, Value]  # by the names in SHAPE
    wraps: list["Event"]  # in those
    stores: list[tuple[int, Value, Instruction]]  # of arguments, by offset
    opted_in: bool  # cudaFuncSetAttribute was called before it, as a large shared memory needs
    released: frozenset[str]  # the tensors that were freed before it


@dataclass(frozen=True, eq=False)
class Written:
    """A copy, a fill or a library's call has written some bytes of a tensor."""

    tensor: str
    start: int
    count: int
    why: str  # for when the values are not known: it follows the tensor's name, and ends the sentence
    values: bytes | int | float | None = None  # the bytes, or the value of each element
    source: str | None = None  # the tensor that is copied, from its start
    with_gaps: bool = False  # only some of those bytes


class Test(NamedTuple):
    """A comparison of two numbers."""

    ordered: bool  # it is `<` or the like, and no test of equality
    largest: int  # of its operands, without their signs


Action = Started | Memset | Written


class Runtime:
    """`last` ends the run after that many actions."""

    def __init__(self, call: HostCall, last: int | None = None) -> None:
        self.host_call, self.last, self.heap = call, last, Heap()
        self.actions: list[Action] = []
        self.has_worked = False  # it has done more on the device than to prepare memory
        self.allocated: dict[str, Tensor] = {}
        self.untyped: set[str] = set()  # those of them that are only bytes
        self.cautions: dict[str, None] = {}
        self.stopped: str | None = None  # the message of a size check that threw or exited
        self.result: int | None = None  # what the launcher returned
        self.printed_before = 0  # lines, at its last test: only later ones can be a size check's message
        self.last_test = Test(False, 0)
        self._words = iter(call.words)
        self._opted_in = False
        self._released: set[str] = set()
        self._configurations: list[tuple[Value, ...]] = []
        self._stores: list[tuple[int, Value, Instruction]] = []

    def call(self, batch: "Batch", instruction: Instruction, inputs: list[Value]) -> list[Value] | None:
        self.batch, self.instruction = batch, instruction
        batch.regions[WINDOWS["launch"]] = self.heap.memory
        try:
            result = _FUNCTIONS.get(instruction.opcode, Runtime._with_no_body)(self, *inputs)
        except Unsupported as error:
            if re.match(r"line \d+ of ", str(error)):
                raise
            raise Unsupported(f"{error} ({instruction.place})") from None
        if not len(batch.group.lanes):
            return None
        types = batch.simulation.program.registers
        return [Value.of(result or 0, types[target].itemsize).as_number() for target in instruction.targets]

    # The call and its end.

    def _next_word(self) -> int:
        word = next(self._words)
        return self.batch.simulation.tensors[word].start if isinstance(word, str) else word

    def _return(self, value: Value) -> None:
        self.result = int(value.machine(True)[0])

    def _stop(self, why: Value) -> None:
        self.stopped = self._string(why)
        self._end()

    def _cannot(self, what: Value) -> None:
        raise Unsupported(self._string(what))

    def _with_no_body(self, *arguments: Value) -> None:
        for number, value in enumerate(arguments, 1):
            self._hand_on(f"argument {number}", value, self._is_signed(value))
        raise Unsupported(
            f"a call to `{cpp_name(self.instruction.opcode).partition('<')[0].replace('__1::', '')}`"
        )

    def _is_signed(self, value: Value) -> bool:
        """A call does not give its parameters' types. Where the value wrapped, its type may be known."""
        if value.shadow is None or value.shadow.left_both.any():
            return value.shadow is not None and value.bits.itemsize < 8
        origin, simulation = int(value.shadow.left_signed[0]), self.batch.simulation
        if not origin or origin in simulation.argument_sites:
            return bool(origin)
        made = simulation.program.instructions[origin - 1]
        return made.must_not_wrap or made.signedness == "s" or made.names_signed

    def _device(self, name: Value) -> int:
        if self._string(name) == "storage":
            self.cautions[
                "The size of cub's temporary storage is an estimate. cub's kernels were not checked."
            ] = None
            return _CUB_STORAGE
        self.cautions[device.ASKED] = None
        major, minor = divmod(self.host_call.capability, 10)
        answers = {"major": major, "minor": minor, "multiprocessors": device.MULTIPROCESSORS}
        answers |= {"threads": device.THREADS, "registers": device.REGISTERS, "shared": device.SHARED_MEMORY}
        return answers[self._string(name)]

    # Launches.

    def _configure(self, *sizes: Value) -> None:
        self._configurations.append(sizes)

    def _arguments(self) -> int:
        self._stores = []
        self.batch.observers.append(self._observe)
        return heap.START

    def _observe(self, instruction: Instruction, group: Group, inputs: list[Value]) -> None:
        if instruction.kind == "store" and self.batch.places[instruction][0] is self.heap.memory:
            start, size = _number(inputs[0]) + instruction.offset - heap.START, width(instruction.type) // 8
            for at in range(start, start + instruction.span, size):
                self._stores.append((at, self.heap.memory.load(NO_ORIGIN, np.array([at]), size), instruction))

    def _launch(self, stub: Value) -> None:
        self.batch.observers.remove(self._observe)
        shape = dict(zip(SHAPE, self._configurations.pop(), strict=True))
        wraps = [event for name, value in shape.items() if (event := self._hand_on(name, value))]
        symbol = kernel_of_stub(self.batch.simulation.program.functions[_number(stub) - 1])
        released = frozenset(self._released)
        self.has_worked = True
        self._add(Started(self.instruction, symbol, shape, wraps, self._stores, self._opted_in, released))

    def _opt_in(self) -> None:
        self._opted_in = True

    # The device's memory.

    def _allocate(self, count: Value, type_: Value) -> int:
        self._hand_on("size", count)
        if _number(count) > MAX_TENSOR_BYTES:
            raise Unsupported(f"an allocation of {_number(count):,} bytes")
        names = {number: name for name, number in TYPE_NUMBERS.items()}
        dtype, name = dtype_of(names.get(_number(type_), "uint8")), self._new_name()
        why = f"which is allocated on {self.instruction.place} and not filled. {_SUPPLY}"
        tensor = self.allocated[name] = Tensor(
            _number(count) // dtype.itemsize, dtype, Unknown.of(why, dtype)
        )
        if _number(type_) not in names:
            self.untyped.add(name)
        simulation = self.batch.simulation
        window = max([FIRST_TENSOR_WINDOW, *simulation.regions]) + 1
        memory = TensorMemory(Allocation(name, tensor.holding("zeros"), window))
        simulation.regions[window] = self.batch.regions[window] = memory
        return memory.start

    def _new_name(self) -> str:
        """That of the variable on the line, if one can be seen there."""
        lines = self.host_call.sources.get(self.instruction.file, "").split("\n")
        found = _VARIABLE.search("".join(lines[self.instruction.line - 1 : self.instruction.line]))
        name = found[found.lastindex or 0] if found else "buffer"
        taken = {memory.name for memory in self.batch.simulation.regions.values()}
        return next(
            one for one in (name, *(f"{name}_{k}" for k in range(2, len(taken) + 3))) if one not in taken
        )

    def _release(self, pointer: Value) -> None:
        if _number(pointer):
            if (memory := self._tensor_at(pointer)).start != _number(pointer):
                raise Unsupported(f"a call to `cudaFree` on a part of `{memory.name}`")
            self._released.add(memory.name)

    def _memset(self, pointer: Value, byte: Value, count: Value) -> None:
        if reached := self._reach(pointer, count, "writes"):
            self.has_worked |= reached[0] not in self.allocated
            self._add(Memset(*reached, _number(byte) % 256))

    def _memcpy(self, to: Value, source: Value, count: Value, kind: Value) -> None:
        to_device, from_device = (self._is_on_device(pointer) for pointer in (to, source))
        if _number(count) and not from_device and _number(kind) in _FROM_THE_DEVICE:
            raise Unsupported("a call to `cudaMemcpy` whose direction does not fit its pointers")
        read = self._reach(source, count, "reads") if from_device else None
        if not (_number(count) and len(self.batch.group.lanes)):
            self._hand_on("count", count)
        elif not to_device:
            raise Unsupported("a call to `cudaMemcpy` that copies to host memory")
        elif written := self._reach(to, count, "writes"):
            why = f"which the copy on {self.instruction.place} writes. {_SUPPLY}"
            if read:
                self._add(Written(*written, why, source=None if read[1] else read[0]))
                return
            block = Block(self.batch, _number(source), _number(count))
            for _, value in block.words():
                self._hand_on("data", value, self._is_signed(value))
            data = block.read()
            # An address means nothing to the simulation of a kernel, whose tensors lie elsewhere.
            words = np.frombuffer(data[: len(data) // 8 * 8], np.uint64)
            has_address = any(self._is_on_device(Value(word[None])) for word in np.unique(words))
            self._add(Written(*written, why, None if has_address else data))

    def _reads(self, pointer: Value, count: Value) -> None:
        self.has_worked = True
        self._reach(pointer, count, "reads")

    def _writes(self, pointer: Value, count: Value, library: Value, with_gaps: Value) -> None:
        if written := self._reach(pointer, count, "writes"):
            why = f"which {self._string(library)} computes on {self.instruction.place}. {_SUPPLY}"
            self._add(Written(*written, why, with_gaps=bool(_number(with_gaps))))

    def _uses(self, value: Value) -> None:
        self._hand_on("value", value, signed=True)

    def _fill_integer(self, pointer: Value, count: Value, value: Value) -> None:
        self._uses(value)
        self._fill(pointer, count, int(value.machine(True)[0]))

    def _fill_real(self, pointer: Value, count: Value, value: Value) -> None:
        self._fill(pointer, count, float(value.bits.view(np.float64)[0]))

    def _fill(self, pointer: Value, count: Value, value: float) -> None:
        if written := self._reach(pointer, count, "writes"):
            self._add(Written(*written, f"of which {self.instruction.place} fills a part. {_SUPPLY}", value))

    def _is_on_device(self, pointer: Value) -> bool:
        return self.batch.simulation.is_on_device(self.batch.region_at(_number(pointer)))

    def _tensor_at(self, pointer: Value) -> TensorMemory:
        region = self.batch.region_at(_number(pointer))
        if not (isinstance(region, TensorMemory) and self._is_on_device(pointer)):
            raise Unsupported("a call of the runtime on memory that is no tensor")
        if region.name in self._released:
            raise Unsupported(f"a use of `{region.name}` after it was freed")
        return region

    def _reach(self, pointer: Value, count: Value, verb: str) -> tuple[str, int, int] | None:
        """The tensor, the first byte and the count. None if it is empty, or if it faults."""
        batch, instruction = self.batch, self.instruction
        address, size = batch.rules.read(pointer, False, instruction), _number(count)
        wrap = self._hand_on("count", count)
        if size == 0:
            return None
        region = self._tensor_at(pointer)
        batch.places[instruction] = region, None
        start = int(address.machine[0]) - region.start
        seen = address._replace(machine=address.machine - region.start, exact=address.exact - region.start)
        if start < 0 or start + size > region.nbytes:
            if 0 <= start <= region.nbytes:
                end = np.array([region.nbytes])
                seen = Reading(end, end, np.array([wrap.origin]) if wrap else address.blame)
            batch.log.record(instruction, 0, "address", "out_of_bounds", seen, verb)
            self._end()
            return None
        if address.blame is not None:
            batch.log.record(instruction, 0, "address", None, seen)
        return region.name, start, size

    # Host memory.

    def _malloc(self, count: Value) -> int:
        self._hand_on("size", count)
        return self.heap.allocate(_number(count))

    def _move(self, to: Value, source: Value, count: Value) -> None:
        if blocks := self._blocks(count, to, source):
            target, origin = blocks
            target.write(data := origin.read(), words := list(origin.words()))
            if self._observe in self.batch.observers:  # it is a large struct, on its way to a kernel
                pieces = [*((at, Value.of(byte, 1)) for at, byte in enumerate(data)), *words]
                self._stores += [(target.start + at, value, self.instruction) for at, value in pieces]

    def _set(self, to: Value, byte: Value, count: Value) -> None:
        for block in self._blocks(count, to):
            block.write(bytes([_number(byte) % 256]) * block.count, [])

    def _strlen(self, text: Value) -> int:
        return heap.length_of_string(self.batch, _number(text))

    def _memcmp(self, first: Value, second: Value, count: Value) -> int:
        blocks = self._blocks(count, first, second)
        for _, value in (word for block in blocks for word in block.words()):
            self._hand_on("data", value, self._is_signed(value))
        a, b = [block.read() for block in blocks] or (b"", b"")
        return -1 if a < b else int(a > b)

    def _blocks(self, count: Value, *pointers: Value) -> list[Block]:
        for name, value in (("count", count), *(("address", pointer) for pointer in pointers)):
            self._hand_on(name, value)
        return [Block(self.batch, _number(pointer), _number(count)) for pointer in pointers if _number(count)]

    # For all of them.

    def _hand_on(self, name: str, value: Value, signed: bool = False) -> "Event | None":
        """The event, if this argument of the runtime has wrapped."""
        if not (signed or value.shadow or name in (*SHAPE, "count", "size")):
            return None
        seen = self.batch.rules.read(value, signed, self.instruction)
        if seen.blame is None:
            return None
        return self.batch.log.record(self.instruction, 0, "handed_on", None, seen, tensor=name)

    def _string(self, pointer: Value) -> str:
        return self.batch.string_at(_number(pointer))

    def _add(self, action: Action) -> None:
        if len(self.actions) == MAX_ACTIONS:
            raise Unsupported(f"more than {MAX_ACTIONS:,} launches")
        self.actions.append(action)
        if len(self.actions) == self.last:
            self._end()

    def _end(self) -> None:
        self.batch.kill(np.array([True]))


def _number(value: Value) -> int:
    return int(value.bits[0])


_FUNCTIONS: dict[str, Callable[..., int | None]] = {
    "return": Runtime._return,
    "wrapcheck_next_word": Runtime._next_word,
    "wrapcheck_stop": Runtime._stop,
    "wrapcheck_cannot": Runtime._cannot,
    "wrapcheck_device": Runtime._device,
    "wrapcheck_configure": Runtime._configure,
    "wrapcheck_arguments": Runtime._arguments,
    "wrapcheck_launch": Runtime._launch,
    "wrapcheck_opt_in": Runtime._opt_in,
    "wrapcheck_allocate": Runtime._allocate,
    "wrapcheck_release": Runtime._release,
    "wrapcheck_memset": Runtime._memset,
    "wrapcheck_memcpy": Runtime._memcpy,
    "wrapcheck_reads": Runtime._reads,
    "wrapcheck_writes": Runtime._writes,
    "wrapcheck_uses": Runtime._uses,
    "wrapcheck_fill_integer": Runtime._fill_integer,
    "wrapcheck_fill_real": Runtime._fill_real,
    "wrapcheck_move": Runtime._move,
    "wrapcheck_set": Runtime._set,
    "malloc": Runtime._malloc,
    "strlen": Runtime._strlen,
    "memcmp": Runtime._memcmp,
}
