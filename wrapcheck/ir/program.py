"""One kernel, decoded and with its calls inlined: what the simulator runs."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wrapcheck.ir.dwarf import SourceVariable
from wrapcheck.ir.facts import Folded
from wrapcheck.ir.isa import Operation, Operator, width
from wrapcheck.ir.parse import Declaration
from wrapcheck.model.binding import Parameter
from wrapcheck.model.structs import Member

# Each region of memory sits alone in a window this wide, so any out-of-bounds address still names its region.
WINDOW_BITS = 52
WINDOWS = {"param": 1, "local": 2, "shared": 3, "launch": 4}  # the last is a launcher's heap
FIRST_TENSOR_WINDOW = 5
SMALL = 2**16  # a literal this far below zero is negative. One further down may be a large unsigned.
ACCESSES = ("load", "store", "atomic")


class Array(NamedTuple):
    """A variable in shared or local memory. Dynamic shared memory has no `stop`: the launch decides it."""

    space: str
    start: int
    name: str
    stop: int | None

    def extent(self, size: int) -> tuple[int, int]:
        """Its first byte and the one past its end, if its space has `size` bytes."""
        return self.start, size if self.stop is None else self.stop


@dataclass(eq=False, slots=True)
class Instruction:
    kind: str  # which executor runs it
    opcode: str  # for messages; of a call to the runtime, the function's symbol
    targets: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()  # registers and constants alike; for an access, the address is first
    operation: Operation | None = None
    type: str = ""  # of a move, or of each element of an access
    space: str = ""  # of an access; "" is generic
    offset: int = 0
    labels: tuple[str, ...] = ()  # a branch's targets
    id: int = 0  # from 1; an origin is one of these
    file: str = ""
    line: int = 0
    scope: str = ""  # which call of the user's functions it is in; "" for the kernel itself
    library: bool = False  # inside CUDA's math library, whose bit tricks wrap on purpose
    variable: SourceVariable | None = None  # what the first target is called in the source
    volatile: bool = False  # an access that may see what other threads have stored
    # Of the type that a store or a narrowing gives an integer: "s", "u", "?" if it may be either, or "".
    signedness: str = ""
    fills_field: bool = False  # it is the `and` that cuts a value down to the width of a bit field
    arrays: tuple[Array, ...] = ()  # those that an access's address may be made from
    folded: Folded | None = None  # the overflow that an instruction of the kind "folded" stands for
    name: str = field(init=False)  # the opcode's first word

    def __post_init__(self) -> None:
        self.name = self.opcode.partition(".")[0]

    @property
    def operator(self) -> Operator | None:
        return self.operation.operator if self.operation else None

    @property
    def names_lanes(self) -> bool:
        """Whether it waits for the lanes of its warp that its last source names."""
        return self.kind in ("wait", "shuffle", "collective") and bool(self.sources)

    @property
    def place(self) -> str:
        return f"line {self.line} of {self.file}"

    def widens(self, sign: str) -> bool:
        """Whether it converts a 32-bit integer to 64 bits, with one of these signs."""
        types = (*self.operation.sources, *self.operation.results) if self.operation else ()
        return self.name == "cvt" and any(types == (f"{s}32", f"{s}64") for s in sign)

    @property
    def names_signed(self) -> bool:
        """Whether it sets a variable of a signed type."""
        return bool(self.variable and self.variable.dtype and self.variable.dtype.kind == "i")

    @property
    def names_unsigned(self) -> bool:
        variable = self.variable
        return bool(variable and variable.dtype and variable.dtype.kind == "u" and not variable.pointer)

    @property
    def must_not_wrap(self) -> bool:
        """Whether it is arithmetic on a signed type of C++, whose overflow is undefined."""
        if self.folded:
            return self.folded.signed
        return bool(self.operation and self.operation.must_not_wrap)

    @property
    def counts(self) -> str | None:
        """Whether it is an atomic "add", "inc" or "dec" of integers."""
        if self.kind != "atomic" or self.type[0] not in "su":
            return None
        return next((name for name in ("add", "inc", "dec") if f".{name}." in self.opcode), None)

    @property
    def keeps_signed_byte(self) -> bool:
        """Whether it narrows to `signed char`. That is a sink, because PTX moves bytes without their sign."""
        return self.signedness == "s" and self.opcode.startswith("cvt.u8.")

    def stores_signed(self, dtype: np.dtype[Any]) -> bool | None:
        """Whether what it stores in a tensor of `dtype` is signed. The source decides, or else the tensor."""
        if self.signedness:
            return None if self.signedness == "?" else self.signedness == "s"
        if dtype.kind in "iu" and 8 * dtype.itemsize == width(self.type):
            return dtype.kind == "i"
        return None

    @property
    def span(self) -> int:
        """The bytes that an access covers."""
        count = 1 if self.kind == "atomic" else max(len(self.targets), len(self.sources) - 1)
        return count * width(self.type) // 8


@dataclass(eq=False)
class BasicBlock:
    """Straight-line code. It ends in `branch`, whose operand picks a successor, or it has one or none."""

    instructions: list[Instruction] = field(default_factory=list)
    branch: Instruction | None = None
    successors: list["BasicBlock"] = field(default_factory=list)
    cost: int = 0  # in steps
    rank: int = 0  # the lanes at the lowest rank run first
    live: frozenset[str] = frozenset()  # registers needed on entry
    heads: "Loop | None" = None
    closes: "Loop | None" = None  # every iteration of the loop ends in this empty block

    @property
    def steps(self) -> list[Instruction]:
        return [*self.instructions, self.branch] if self.branch else self.instructions


@dataclass(eq=False)
class Loop:
    header: BasicBlock
    body: set[BasicBlock]


@dataclass(eq=False)
class Program:
    debug: bool
    host: bool = False  # it is host code
    typed: bool = False  # signed arithmetic is marked, as only our clang does
    triton: bool = False  # its signed arithmetic wraps by definition
    parameters: list[Parameter] = field(default_factory=list)
    parameter_offsets: list[int] = field(default_factory=list)
    max_threads: int | None = None
    required_block: tuple[int, int, int] | None = None
    hidden: int = 0  # the parameters that Triton adds, after the kernel's own
    instructions: list[Instruction] = field(default_factory=list)
    basic_blocks: list[BasicBlock] = field(default_factory=list)  # by rank
    registers: dict[str, np.dtype[Any]] = field(default_factory=dict)  # the type of each one's raw bits
    constants: dict[str, NDArray[Any]] = field(default_factory=dict)  # each literal's raw bits
    sizes: dict[str, int] = field(default_factory=lambda: dict.fromkeys(WINDOWS, 0))  # bytes of each space
    symbols: list[Declaration] = field(default_factory=list)  # __device__ and __constant__ data in use
    layouts: dict[str, Member | None] = field(default_factory=dict)  # their types, by symbol
    settable: set[str] = field(default_factory=set)  # those of them that the host could overwrite
    frame: dict[int, SourceVariable] = field(default_factory=dict)  # variables in local memory, by offset
    producers: dict[str, list[Instruction]] = field(default_factory=dict)  # by register
    functions: list[str] = field(default_factory=list)  # those whose address host code takes: 1, 2, ...
    returns: np.dtype[Any] | None = None  # the type of a host function's result
    dynamic_shared: bool = False  # it uses `extern __shared__`
    unsupported: str | None = None  # the first thing in it that the simulator cannot run
    _behind: dict[str, frozenset[Instruction]] = field(default_factory=dict, repr=False)

    def producer(self, register: str) -> Instruction | str:
        """The instruction that computes a register, through any moves; or the name that the trail ends at."""
        for _ in range(32):
            found = self.producers.get(register, [])
            if len(found) != 1:
                break
            if found[0].kind != "move":
                return found[0]
            register = found[0].sources[0]
        return register

    def all_producers(self, register: str) -> list[Instruction]:
        """Likewise, but along every path that can set the register."""
        found, names = [], [register]
        for name in names:
            for instruction in self.producers.get(name, []):
                if instruction.kind != "move":
                    found.append(instruction)
                elif instruction.sources[0] not in names:
                    names.append(instruction.sources[0])
        return found

    def behind(self, register: str) -> frozenset[Instruction]:
        """Every instruction that a register's value may come from, as far back as the loads."""
        if register not in self._behind:
            found, names = set(), [register]
            for name in names:
                for instruction in self.producers.get(name, []):
                    if instruction not in found and instruction.kind not in ACCESSES:
                        names += instruction.sources[: 2 if instruction.name == "selp" else None]
                    found.add(instruction)
            self._behind[register] = frozenset(found)
        return self._behind[register]

    def takes_users_value(self, instruction: Instruction) -> bool:
        """Whether an operand is the user's own, as for `abs` or `__int2float_rn`, and not a library's."""
        if instruction.library and instruction not in self._takes_users:
            made = (i for source in instruction.sources for i in self.all_producers(source))
            self._takes_users[instruction] = any(not i.library for i in made)
        return not instruction.library or self._takes_users[instruction]

    @cached_property
    def _takes_users(self) -> dict[Instruction, bool]:
        return {}

    @cached_property
    def named_windows(self) -> frozenset[int]:
        """The windows whose addresses the user's own code takes."""
        names = {name for i in self.instructions if not i.library for name in i.sources}
        return frozenset(
            int(self.constants[name][0]) >> WINDOW_BITS for name in names & self.constants.keys()
        )

    @cached_property
    def meets_in_order(self) -> bool:
        """Whether no two barriers or shuffles lie in different arms of a branch, where they could pair up."""
        kinds = ("wait", "shuffle")
        meeting = [b for b in self.basic_blocks if any(i.kind in kinds for i in b.instructions)]
        return all(_leads_to(first, second) for first, second in itertools.pairwise(meeting))

    def size_of(self, name: str) -> int:
        """The bytes of a register or a constant. Those that say where a thread is have 4."""
        if name in self.constants:
            return self.constants[name].itemsize
        return self.registers[name].itemsize if name in self.registers else 4

    def is_unsigned(self, arithmetic: Instruction) -> bool:
        """Whether a sum or a product is known to be of an unsigned type."""
        assert arithmetic.operation
        if arithmetic.name not in ("add", "sub", "mul", "mad", "neg"):
            return False
        if self.triton or arithmetic.operation.factor_bits:
            return arithmetic.operation.sign == "u"
        return self.typed and not arithmetic.must_not_wrap

    def hides_a_sign(self, comparison: Instruction) -> bool:
        """Whether it is an unsigned comparison with a literal that may have been negative in the source."""
        operation = comparison.operation
        assert operation
        if self.typed or self.triton or comparison.library or not operation.ordered or operation.sign != "u":
            return False
        made = map(self.producer, comparison.sources[:2])
        literals = (self.constants[name] for name in made if isinstance(name, str) and name in self.constants)
        return any(bits.view(f"i{bits.itemsize}")[0] < 0 for bits in literals)

    def sets_literal(self, instruction: Instruction) -> bool:
        return instruction.kind == "move" and self.producer(instruction.sources[0]) in self.constants

    def on_lines(self, lines: frozenset[tuple[str, int]]) -> frozenset[Instruction]:
        return frozenset(i for i in self.instructions if (i.file, i.line) in lines) if lines else frozenset()

    def may_keep_a_byte(self, instruction: Instruction) -> bool:
        """PTX has no arithmetic on bytes, and NVRTC writes a cast to one as it writes `x & 255`."""
        masks = instruction.name == "and" and instruction.sources[1].startswith("=255:")
        return masks and self.debug and not (self.typed or self.triton or instruction.library)

    def keeps_a_byte(self, instruction: Instruction) -> bool:
        """Whether it is such a cast for sure: the byte comes by way of a 16-bit register."""
        if not (instruction.name == "and" and instruction.sources[1].startswith("=255:") and self.debug):
            return False
        made = self.producer(instruction.sources[0])
        return isinstance(made, Instruction) and made.opcode.endswith(".u16") and made.name == "cvt"

    def mask_narrows(self, mask: int, bits: int) -> bool:
        """Whether `and` may cut a 64-bit number down by mistake, or be how an optimizer narrows it."""
        in_half = mask.bit_length() == 32 and mask % 2 == 0
        return bits == 64 and mask < 2**63 and (in_half or (not self.debug and mask.bit_count() >= 24))

    def yields_integer(self, instruction: Instruction) -> bool:
        """Whether it turns a float into an integer that the user's code gets."""
        return instruction in self._from_floats

    @cached_property
    def rounds_floats(self) -> bool:
        return bool(self._from_floats)

    @cached_property
    def _from_floats(self) -> frozenset[Instruction]:
        def converts(i: Instruction) -> bool:
            return bool(
                i.name == "cvt" and i.operation and not i.operation.sign and i.operation.results[0][0] in "su"
            )

        found = [i for i in self.instructions if converts(i)]
        if not any(i.library for i in found):
            return frozenset(found)
        own = (source for i in self.instructions if not i.library for source in i.sources)
        return frozenset(filter(converts, (made for source in own for made in self.all_producers(source))))


def _leads_to(first: BasicBlock, second: BasicBlock) -> bool:
    reached, pending = {first}, [first]
    for block in pending:
        onward = [to for to in block.successors if to not in reached]
        if second in onward:
            return True
        reached.update(onward)
        pending += onward
    return False
