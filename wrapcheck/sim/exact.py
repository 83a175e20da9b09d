"""The rules by which an exact value is kept beside the machine's, and by which a difference is a bug.

PTX adds and multiplies `int` and `unsigned` alike, so a value has no sign until something reads it with
one. docs/simulator.md gives the reasons for each rule, and what they miss.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from wrapcheck.ptx.isa import Operation, Role
from wrapcheck.ptx.program import Instruction, Program
from wrapcheck.report import Sink
from wrapcheck.sim.values import NO_ORIGIN, SIGNED, UNSIGNED, Lanes, Shadow, Value

_HASH_MULTIPLIER = {2: 2**16, 4: 2**20, 8: 2**32}  # by bytes: an odd literal above this makes a hash
_SMALL = 2**16  # xor with less than this only permutes neighbours, as a butterfly does
INDEX_DTYPES = ("int32", "int64", "uint64")  # a store to such a tensor is a sink


class Reading(NamedTuple):
    """A value as one instruction sees it. `blame` is None if the two agree in every lane."""

    machine: Lanes
    exact: Lanes
    blame: Lanes | None
    signed: bool = True


@dataclass
class Excuses:
    """What whole runs have shown about origins. It decides, afterwards, which differences count."""

    no_index: set[int] = field(default_factory=set)  # made a value too large to index anything
    deliberate: set[int] = field(default_factory=set)  # undone, it would leave the tensor
    strayed: set[int] = field(default_factory=set)  # likewise, but in a thread already off its exact path
    plausible: set[int] = field(default_factory=set)  # undone, it stays inside the tensor

    @property
    def excuse_any(self) -> bool:
        return bool(self.no_index or self.deliberate)

    def cover(self, origin: int, sink: Sink, narrowing: bool) -> bool:
        if origin in self.deliberate or (narrowing and origin in self.strayed - self.plausible):
            return True
        return origin in self.no_index and sink != "address"


class Listener(Protocol):
    def difference(self, instruction: Instruction, sink: Sink, mask: Lanes, seen: Reading) -> None:
        """A difference has reached a sink, and mattered in the lanes of `mask`."""

    def leans(self, order: Lanes) -> None:
        """How the exact values lie in a comparison of wrapped ones: -1, 0 or 1."""

    def leaves_int(self, instruction: Instruction, mask: Lanes) -> None:
        """In the lanes of `mask`, this would be an overflow if its type were signed."""


def _first_set(a: Lanes, b: Lanes | int) -> Lanes:
    return np.where(a != 0, a, b)


def _origins(blame: Lanes, mask: Lanes) -> list[int]:
    if not mask.any():
        return []
    blame, mask = np.broadcast_arrays(blame, mask)
    return [origin for origin in np.unique(blame[mask]).tolist() if origin]


def settle(bits: Lanes, exact: Lanes, origin: int, inputs: Sequence[Shadow], noise: bool = False) -> Value:
    """A result. Where it differs from `exact`, it inherits an input's origin or else takes `origin`."""
    off_signed = exact != bits.view(SIGNED[bits.itemsize])
    if not off_signed.any():
        return Value(bits, None, noise)
    off_both = off_signed & (exact != bits) if bits.itemsize < 8 else off_signed
    signed = both = NO_ORIGIN
    for shadow in inputs:  # an input that fits neither type outranks one that fits unsigned
        outranks = (both == 0) & (shadow.left_both != 0)
        signed = np.where(outranks, shadow.left_signed, _first_set(signed, shadow.left_signed))
        both = _first_set(both, shadow.left_both)
    shadow = Shadow(exact, _first_set(signed, origin) * off_signed, _first_set(both, origin) * off_both)
    return Value(bits, shadow, noise)


def past_int(instruction: Instruction, inputs: Sequence[Value]) -> Lanes | None:
    """A 32-bit product or sum of the machine's operands, read as signed: where it does not fit, and else 0.

    None if it fits in every lane. A shift counts, since that is how a compiler multiplies by a power of two.
    """
    if instruction.name not in ("add", "sub", "mul", "mad", "neg", "shl") or inputs[0].bits.itemsize != 4:
        return None
    numbers = [value.machine(True) for value in inputs]
    exact = _operation(instruction).exactly(*numbers)
    if instruction.name == "mad":
        product = numbers[0] * numbers[1]
        exact = np.where(product != product.astype(np.int32), product, exact)
    outside = exact != exact.astype(np.int32)
    return exact * outside if outside.any() else None


class Rules:
    def __init__(self, program: Program, largest_index: int, excuses: Excuses, listener: Listener) -> None:
        self.program, self.largest_index = program, largest_index
        self.excuses, self.listener = excuses, listener
        self.exact_path = False  # branch as if nothing had wrapped
        self.host = False  # host code works with sizes: it has no free-running counters, and few hashes
        self.signs: dict[int, bool] = {}  # by origin: whether it was first read as signed

    def read(self, value: Value, signed: bool, reader: Instruction) -> Reading:
        machine, shadow = value.machine(signed), value.shadow
        if shadow is None:
            return Reading(machine, machine, None, signed)
        differs = shadow.exact != machine
        narrow = value.bits.itemsize < 8
        if narrow and not signed:  # `x - 1 < n`: a negative value read as unsigned is just its bits
            differs &= shadow.exact >= 0
        if not differs.any():
            return Reading(machine, machine, None, signed)
        blame = _first_set(shadow.left_signed if signed else shadow.left_both, reader.id) * differs
        if narrow:
            self.signs.setdefault(int(blame.max()), signed)
            if not signed:
                self.excuse_large(shadow.exact, blame)
        return Reading(machine, np.where(differs, shadow.exact, machine), blame, signed)

    def excuse_large(self, exact: Lanes, blame: Lanes) -> bool:
        large = _origins(blame, np.abs(exact) > self.largest_index)
        self.excuses.no_index.update(large)
        return bool(large)

    def narrow(self, value: Value, size: int, instruction: Instruction) -> Value:
        bits, exact = value.bits.astype(UNSIGNED[size]), value.exact
        if instruction.library:
            return Value(bits)
        unpacks = size == 1 or (size == 2 and self.is_packed(instruction.sources[0]))
        if unpacks:  # small signed numbers travel through memory and packed words as their unsigned bits
            negative = Value(bits).exact
            exact = np.where((exact == bits) | (exact == negative & 0xFFFF), negative, exact)
        result = settle(bits, exact, instruction.id, [value.full_shadow], value.noise)
        if result.shadow:
            result.noise |= self.excuse_large(result.shadow.exact, result.shadow.left_both) or unpacks
        return result

    def widen(self, value: Value, size: int, signed: bool, instruction: Instruction) -> Value:
        """No sink: a guard may follow."""
        seen = self.read(value, signed, instruction)
        bits = seen.machine.astype(UNSIGNED[size])
        if seen.blame is None:
            return Value(bits, None, value.noise)
        return settle(
            bits, seen.exact, instruction.id, [Shadow(seen.exact, seen.blame, seen.blame)], value.noise
        )

    def name(self, value: Value, instruction: Instruction) -> Value:
        """A variable's declared type says whether a value that fits only unsigned is at home there."""
        variable, shadow = instruction.variable, value.shadow
        if not (shadow and variable and variable.dtype) or variable.pointer or value.bits.itemsize == 8:
            return value
        if variable.dtype.kind == "u":
            self.excuse_large(shadow.exact, shadow.left_both)
            return Value(value.bits, shadow._replace(left_signed=shadow.left_both), value.noise)
        return settle(value.bits, shadow.exact, instruction.id, [shadow], value.noise)

    def follow(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """The result of an arithmetic instruction, given the bits that the machine computed."""
        operation = _operation(instruction)
        if not (operation.operator and operation.sign and operation.plain):
            return Value(bits)
        if instruction.library and not any(value.shadow for value in inputs):
            return Value(bits)
        if operation.part == "lo":
            return _RULES[operation.operator.role](self, instruction, inputs, bits)
        # The rest of a product depends on its factors' signs. That of 128 bits is not followed.
        return Value(bits) if inputs[0].bits.itemsize == 8 else self.signed(instruction, inputs, bits)

    def signless(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        name = instruction.name
        noise = any(v.noise for v in inputs) or (name in ("mul", "mad") and self.hashes(instruction, bits))
        shadows = [value.shadow for value in inputs if value.shadow]
        if not shadows and (bits.itemsize == 8 or name in ("or", "not")):
            return Value(bits, None, noise)
        exact = _operation(instruction).exactly(*[value.exact for value in inputs])
        suspect = bits.itemsize == 4 and not instruction.library
        suspect = suspect and bool(shadows or name == "mad" or (exact != bits.view(np.int32)).any())
        if suspect and (past := past_int(instruction, inputs)) is not None:
            self.listener.leaves_int(instruction, past != 0)
        if name == "sub" and bits.itemsize == 4:  # the distance between two free-running counters
            exact = np.where(exact < -(2**31), bits.view(np.int32), exact)
            noise |= any(
                ((s.left_signed == 0) & (s.exact > max(self.largest_index, 2**31))).any() for s in shadows
            )
        return settle(bits, exact, instruction.id, shadows, noise)

    def signed(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """Instructions whose type says how to read their operands."""
        name, operation = instruction.name, _operation(instruction)
        widens, is_signed = operation.part == "wide", operation.sign == "s"
        noise = any(value.noise for value in inputs)
        if not any(value.shadow for value in inputs) or (noise and not widens and not self.host):
            return Value(bits, None, noise and widens)  # a hash ends where it is cut down to a range
        picks_bits = name == "shr" and self.program.debug and not self.host
        if picks_bits and self.made_by(instruction.sources[0], "shl"):
            return Value(bits)  # `x << 8 >> 24` picks bits out
        seen = [self.read(value, is_signed, instruction) for value in inputs]
        if name in ("div", "rem") and seen[1].blame is not None:
            self.listener.difference(instruction, "divisor", seen[1].blame != 0, seen[1])
        exacts = [reading.exact for reading in seen]
        exact = operation.exactly(*exacts)
        if name == "rem" and not is_signed:  # a hash table's slot, unless it is one lap of a ring
            exact = np.where(exacts[0] < 2 * exacts[1], exact, Value(bits).machine(False))
        shadows = [Shadow(r.exact, r.blame, r.blame) for r in seen if r.blame is not None]
        shadows += [value.shadow._replace(left_both=NO_ORIGIN) for value in inputs if value.shadow]
        return settle(bits, exact, instruction.id, shadows, noise)

    def mask(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """`and` forgets high bits on purpose, unless it only rounds down."""
        wide = bits.itemsize == 8
        for value, mask in (inputs, inputs[::-1]):
            if mask.shadow or not (value.shadow or wide) or (mask.bits != mask.bits[0]).any():
                continue
            keep = int(mask.exact[0])
            # In `i & ~(size - 1)`, an unsigned size clears the high half of a 64-bit i as well. And the
            # optimizer writes a narrowing that is widened again as a long mask.
            in_half = keep.bit_length() == 32 and (
                self.is_widened_mask(instruction) or (self.host and keep % 2 == 0)
            )
            narrows = wide and (in_half or (not self.program.debug and keep.bit_count() >= 24))
            keep |= -1 << keep.bit_length() if narrows else 0
            if (value.shadow or narrows) and keep & -keep == -keep != 0:
                return settle(bits, value.exact & keep, instruction.id, [value.full_shadow], value.noise)
        return Value(bits)

    def mix(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        a, b = inputs
        shadows = [value.shadow for value in inputs if value.shadow]
        if a.noise or b.noise or not shadows:
            return Value(bits, None, a.noise or b.noise)
        if any(((value.exact >= 0) & (value.exact < _SMALL)).all() for value in inputs):
            return settle(bits, a.exact ^ b.exact, instruction.id, shadows)
        return Value(bits, None, True)

    def select(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        a, b, choice = inputs
        shadow = None
        if a.shadow or b.shadow:
            shadow = Shadow(
                *(np.where(choice.bits, *pair) for pair in zip(a.full_shadow, b.full_shadow, strict=True))
            )
        return Value(bits, shadow, a.noise or b.noise)

    def convert(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        (value,), operation = inputs, _operation(instruction)
        signed = operation.sign == "s"
        if not operation.on_integers:
            if value.shadow and not value.noise:
                seen = self.read(value, signed, instruction)
                if seen.blame is not None:
                    self.listener.difference(instruction, "float", seen.blame != 0, seen)
            return Value(bits)
        if bits.itemsize < value.bits.itemsize:
            return self.narrow(value, bits.itemsize, instruction)
        if operation.sources == ("u32",) and bits.itemsize == 8 and self.fell_below_zero(value, instruction):
            self.signs[instruction.id] = False
            exact = np.where(value.exact > -_SMALL, value.exact, value.machine(False))
            return settle(bits, exact, instruction.id, [], noise=True)
        if value.shadow is None or bits.itemsize == value.bits.itemsize:
            return Value(bits, value.shadow, value.noise)
        return self.widen(value, bits.itemsize, signed, instruction)

    def compare(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        (a, b), operation = inputs[:2], _operation(instruction)
        # Counters that wrap on purpose are compared for equality, in 32 bits.
        is_sink = a.bits.itemsize == 8 or operation.ordered or self.host
        if (a.shadow or b.shadow) and not (a.noise or b.noise) and (is_sink or self.exact_path):
            signed = operation.sign == "s"
            x, y = self.read(a, signed, instruction), self.read(b, signed, instruction)
            if (x.blame is not None or y.blame is not None) and not self.round_trip(operation, x, y):
                rest = [value.bits for value in inputs[2:]]
                flipped = operation.exactly(x.exact, y.exact, *rest) != bits
                if self.exact_path:
                    return Value(bits ^ flipped)
                self.listener.leans(np.sign(x.exact - y.exact))
                for seen in (x, y):
                    if seen.blame is not None:
                        self.listener.difference(instruction, "comparison", flipped & (seen.blame != 0), seen)
        return Value(bits)

    def round_trip(self, operation: Operation, x: Reading, y: Reading) -> bool:
        """`int(n) == n` in host code, which asks whether a size fits."""
        if not self.host or operation.ordered or (x.exact != y.exact).any():
            return False
        blames = [int(seen.blame[0]) for seen in (x, y) if seen.blame is not None]
        return any([i.id] == blames and i.name in ("cvt", "mov", "ld") for i in self.program.instructions)

    def address(self, instruction: Instruction, seen: Reading, inside: Lanes, diverged: Lanes) -> None:
        """An access that stayed in its tensor. `inside`: the exact address would have too."""
        assert seen.blame is not None
        self.excuses.plausible.update(_origins(seen.blame, inside))
        self.excuses.deliberate.update(_origins(seen.blame, ~inside & ~diverged))
        self.excuses.strayed.update(_origins(seen.blame, ~inside & diverged))
        self.listener.difference(instruction, "address", seen.blame != 0, seen)

    def store(self, instruction: Instruction, value: Value, source: str, dtype: np.dtype[np.generic]) -> None:
        """A value on its way into a tensor that could hold an index."""
        if dtype.name not in INDEX_DTYPES or dtype.itemsize != value.bits.itemsize:
            return
        if (
            value.shadow
            and not value.noise
            and not (dtype.itemsize == 4 and self.made_by(source, "or", "shl"))
        ):
            seen = self.read(value, True, instruction)
            if seen.blame is not None:
                self.excuse_large(seen.exact, seen.blame)
                self.listener.difference(instruction, "store", seen.blame != 0, seen)

    def fell_below_zero(self, value: Value, instruction: Instruction) -> bool:
        """An unsigned `i - pad`. Ranges are tested that way, so it counts only as an address."""
        plain = self.program.debug and not (value.shadow or value.noise or instruction.library)
        return (
            plain
            and self.made_by(instruction.sources[0], "sub")
            and bool((value.bits > 2**32 - _SMALL).any())
        )

    def made_by(self, register: str, *names: str) -> bool:
        return any(i.name in names and i.space != "param" for i in self.program.all_producers(register))

    def is_widened_mask(self, instruction: Instruction) -> bool:
        wideners = (i for source in instruction.sources for i in self.program.all_producers(source))
        return any(i.widens("u") and self.made_by(i.sources[0], "not", "neg") for i in wideners)

    def is_packed(self, register: str) -> bool:
        while isinstance(producer := self.program.producer(register), Instruction) and producer.name == "cvt":
            register = producer.sources[0]
        return self.made_by(register, "ld", "shr", "or")

    def hashes(self, instruction: Instruction, bits: Lanes) -> bool:
        for source in instruction.sources[:2]:
            origin = self.program.producer(source)
            if isinstance(origin, str) and origin[0] == "=":
                factor = int(Value(self.program.constants[origin]).exact[0])
                if factor % 2 and abs(factor) > _HASH_MULTIPLIER[bits.itemsize]:
                    return True
        return False


def pack(parts: list[Value], bits: Lanes, instruction: Instruction) -> Value:
    """Two halves joined again, as after a 64-bit shuffle."""
    shadows = [part.shadow for part in parts if part.shadow and part.shadow.left_both.any()]
    noise = any(part.noise for part in parts)
    if len(parts) != 2 or bits.itemsize != 8 or not shadows:
        return Value(bits, None, noise)
    return settle(
        bits, (parts[1].exact << 32) | (parts[0].exact & 0xFFFFFFFF), instruction.id, shadows, noise
    )


def unpack(whole: Value, parts: list[Lanes], instruction: Instruction) -> list[Value]:
    if whole.shadow is None or len(parts) != 2 or whole.bits.itemsize != 8:
        return [Value(bits, None, whole.noise) for bits in parts]
    halves = whole.exact << 32 >> 32, whole.exact >> 32
    pairs = zip(parts, halves, strict=True)
    return [settle(bits, exact, instruction.id, [whole.shadow], whole.noise) for bits, exact in pairs]


def _operation(instruction: Instruction) -> Operation:
    assert instruction.operation
    return instruction.operation


_RULES: dict[Role, Callable[[Rules, Instruction, list[Value], Lanes], Value]] = {
    Role.SIGNLESS: Rules.signless,
    Role.READS: Rules.signed,
    Role.MASKS: Rules.mask,
    Role.MIXES: Rules.mix,
    Role.SELECTS: Rules.select,
    Role.CONVERTS: Rules.convert,
    Role.COMPARES: Rules.compare,
}
