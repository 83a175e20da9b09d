"""How each operator keeps an exact value beside the machine's."""

from collections.abc import Callable, Sequence

import numpy as np

from wrapcheck.interp import unrounded
from wrapcheck.interp.questions import from_data, is_plain_sum
from wrapcheck.interp.reading import first_set, operation_of, origins_of
from wrapcheck.interp.sinks import Sinks
from wrapcheck.interp.values import (
    NO_ORIGIN,
    ROUNDED,
    SIGNED,
    UNSIGNED,
    Flag,
    Lanes,
    Shadow,
    Unrounded,
    Value,
    flags_of,
)
from wrapcheck.ir import idioms
from wrapcheck.ir.isa import BIT_OPERATIONS, Role
from wrapcheck.ir.program import SMALL, Instruction

_EXACT_FLOATS = 2**53  # a double holds every whole number below this
_GROWS = ("add", "mul", "mad")  # on numbers that are not negative, these never fall as an operand rises
_ARITHMETIC = (*_GROWS, "sub", "neg", "shl")


def settle(bits: Lanes, exact: Lanes, origin: int, inputs: Sequence[Shadow], flags: int = 0) -> Value:
    """A result. Where it differs from `exact`, it inherits an input's origin or else takes `origin`."""
    flags &= Flag.MIXED
    if exact.min() < 0:
        flags |= Flag.NEGATIVE
    off_signed = exact != bits.view(SIGNED[bits.itemsize])
    if not off_signed.any():
        return Value(bits, None, flags)
    off_both = off_signed & (exact != bits) if bits.itemsize < 8 else off_signed
    signed = both = NO_ORIGIN
    for shadow in inputs:  # an input that fits neither type outranks one that fits unsigned
        outranks = (both == 0) & (shadow.left_both != 0)
        signed = np.where(outranks, shadow.left_signed, first_set(signed, shadow.left_signed))
        both = first_set(both, shadow.left_both)
    shadow = Shadow(exact, first_set(signed, origin) * off_signed, first_set(both, origin) * off_both)
    return Value(bits, shadow, flags)


def leaves_signed_type(instruction: Instruction, inputs: Sequence[Value], bits: Lanes) -> Lanes:
    """The lanes in which it overflows, if the machine's operands are read as signed."""
    held = bits.view(SIGNED[bits.itemsize])
    if bits.itemsize < 8:
        return np.not_equal(operation_of(instruction).exactly(*(v.machine(True) for v in inputs)), held)
    return np.greater(abs(roughly(instruction, inputs) - held), 2.0**63)  # it is off by a multiple of 2^64


def roughly(instruction: Instruction, inputs: Sequence[Value]) -> Lanes:
    """The result of the machine's operands, read as signed, in floating point."""
    assert instruction.operator
    reals = [value.machine(True).astype(float) for value in inputs]
    if instruction.name == "shl":
        return np.multiply(reals[0], 2 ** reals[1].clip(0, 64))
    return np.asarray(instruction.operator.apply(*reals))


def _uniform(value: Value) -> int | None:
    """Its bits, if they are the same in every lane."""
    return int(value.bits[0]) if len(value.bits) == 1 or (value.bits == value.bits[0]).all() else None


def _has_wrapped(value: Value) -> bool:
    return value.shadow is not None and bool(value.shadow.left_both.any())


class Rules(Sinks):
    def narrow(self, value: Value, size: int, instruction: Instruction) -> Value:
        bits, exact = value.bits.astype(UNSIGNED[size]), value.exact
        if instruction.library and not _has_wrapped(value):
            return Value(bits)
        if instruction.library:
            return _without_origin(
                settle(bits, exact, instruction.id, [value.full_shadow], value.flags), instruction.id
            )
        if size < 4 and not (value.shadow or self.program.typed or instruction.signedness):
            # NVIDIA's compilers let a small signed number travel as its unsigned bits.
            negative, source = Value(bits).exact, instruction.sources[-1]
            loads_more = any(i.kind == "load" and i.span > size for i in self.program.all_producers(source))
            travels = not loads_more and (size == 1 or self.made_by(source, "ld", "shr", "or", "and"))
            exact = np.where(((exact == bits) | (exact == negative & 0xFFFF)) & travels, negative, exact)
            result = settle(bits, exact, instruction.id, [], value.flags)
            result.flags &= value.flags
            return result
        if not (value.shadow or value.flags & Flag.NEGATIVE or value.bits.itemsize == 8):
            exact = np.where(exact >= -(1 << 8 * size - 1), exact, value.machine(False))
        result = settle(bits, exact, instruction.id, [value.full_shadow], value.flags)
        if result.shadow and instruction.signedness == "s" and size < 4:  # no variable may follow to say so
            result.shadow = result.shadow._replace(left_both=result.shadow.left_signed)
            if instruction.keeps_signed_byte:
                self.reaches(instruction, "bits", self.read(result, True, instruction))
        return result

    def widen(self, value: Value, size: int, signed: bool, instruction: Instruction) -> Value:
        """No sink: a guard may follow."""
        seen = self.read(value, signed, instruction)
        bits = seen.machine.astype(UNSIGNED[size])
        if seen.blame is None or (instruction.library and not _has_wrapped(value)):
            result = Value(bits, None, value.flags & Flag.MIXED)
            return result.as_number() if signed and not instruction.library else result
        return settle(
            bits, seen.exact, instruction.id, [Shadow(seen.exact, seen.blame, seen.blame)], value.flags
        )

    def name(self, value: Value, instruction: Instruction) -> Value:
        """A variable's declared type says whether a value that fits only unsigned is at home there."""
        variable = instruction.variable
        if instruction.names_unsigned and value.flags & Flag.NEGATIVE and value.bits.itemsize == 4:
            own = value.full_shadow
            below_zero = first_set(own.left_both, np.int32(instruction.id) * (own.exact < 0))
            value = Value(value.bits, own._replace(left_both=below_zero), value.flags)
        shadow = value.shadow
        if shadow and instruction.id in self.marks.ids:
            accepted = self.marks.accept(shadow.left_both)
            if variable and variable.dtype and value.bits.itemsize < 8:
                accepted = accepted | (shadow.left_both == 0)  # it fits only the other signedness
                self.marks.accept(shadow.left_signed * instruction.names_signed)
            if accepted.any():
                exact = np.where(accepted, value.machine(instruction.names_signed), shadow.exact)
                earlier = Shadow(exact, shadow.left_signed * ~accepted, shadow.left_both * ~accepted)
                value = settle(value.bits, exact, instruction.id, [earlier], value.flags)
                shadow = value.shadow
        if not (shadow and variable and variable.dtype) or variable.pointer or value.bits.itemsize == 8:
            return value
        if variable.dtype.kind == "u":
            return Value(value.bits, shadow._replace(left_signed=shadow.left_both), value.flags)
        return settle(value.bits, shadow.exact, instruction.id, [shadow], value.flags)

    def follow(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """The result of an arithmetic instruction, given the bits that the machine computed."""
        operation = operation_of(instruction)
        if operation.operator and operation.operator.role is Role.SELECTS:
            return self.select(instruction, inputs, bits)
        if not operation.sign:
            return self.of_floats(instruction, inputs, bits) if self.program.rounds_floats else Value(bits)
        if instruction.library and not any(map(_has_wrapped, inputs)):
            intrinsic = instruction.name in ("min", "max", "abs", "neg") or not operation.on_integers
            intrinsic |= operation.part == "hi" and not self.program.triton  # __umulhi
            if not (intrinsic and self.program.takes_users_value(instruction)):
                return Value(bits)
        long_product = operation.part == "hi" and inputs[0].bits.itemsize == 8
        if not (operation.operator and operation.plain) or long_product:
            return self.unfollowed(instruction, inputs, bits)
        # The high half of a product depends on its factors' signedness.
        rule = _RULES[operation.operator.role] if operation.part == "lo" else Rules.signed
        result = rule(self, instruction, inputs, bits)
        if instruction.library and not self.program.takes_users_value(instruction):
            return _without_origin(result, instruction.id)
        return result

    def unfollowed(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        for value in filter(_has_wrapped, inputs):
            self.reaches(instruction, "bits", self.either_way(value))
        if instruction.name not in BIT_OPERATIONS:
            self.listener.loses_track()
        return Value(bits, None, Flag.MIXED)

    def signless(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        name, operation, flags = instruction.name, operation_of(instruction), flags_of(inputs)
        shadows = [value.shadow for value in inputs if value.shadow]
        if name == "or" and (any(map(_has_wrapped, inputs)) or self.packs(instruction)):
            flags |= Flag.MIXED
        pairs = zip(inputs, instruction.sources, strict=False)
        counters = (
            v.shadow and self.made_by(s, "add") and self.comes_of_a_sum(v.shadow.left_both) for v, s in pairs
        )
        if name == "sub" and self.program.is_unsigned(instruction) and any(counters):
            flags |= Flag.MIXED  # the distance between two counters is right even after one has gone round
        if (name == "or" and not shadows) or (name == "not" and not _has_wrapped(inputs[0])):
            return Value(bits, None, flags)
        if not shadows and name in _GROWS and not operation.factor_bits:
            assert operation.operator
            most = operation.operator.apply(*(value.most for value in inputs))
            if most < 1 << 8 * bits.itemsize - 1 and not any(value.has_top_bit for value in inputs):
                return Value(bits, None, flags & Flag.MIXED, most=most)
        if shadows and (low := idioms.low_half(self.program, instruction)) is not None:
            rebuilt = inputs[low].exact == Value(bits).exact
            if rebuilt.all() and not inputs[1 - low].shadow:
                return Value(bits)
        overflows = False
        if name in _ARITHMETIC and not operation.factor_bits:
            outside = leaves_signed_type(instruction, inputs, bits)
            if (overflows := bool(outside.any())) and not instruction.library:
                self.listener.overflows(instruction, inputs, outside)
        if bits.itemsize == 8 and not shadows:  # an exact value has no more bits than this
            result = Value(bits, None, flags & Flag.MIXED)
            return result if overflows or any(map(_is_large, inputs)) else result.as_number()
        unsigned = self.program.is_unsigned(instruction) or name == "or"
        exact = operation.exactly(*(_as_unsigned(value) if unsigned else value.exact for value in inputs))
        if not self.program.typed and bits.itemsize == 4 and name in ("add", "sub", "mul"):
            # PTX writes a large unsigned literal as a negative one, so either reading may be the right one.
            other = operation.exactly(*(_as_unsigned(value) for value in inputs))
            exact = np.where((exact != exact.astype(np.int32)) & (other == bits), other, exact)
        return settle(bits, exact, instruction.id, shadows, flags)

    def packs(self, instruction: Instruction) -> bool:
        """Whether an `or` puts data into a word beside other bits."""
        return not self.program.triton and any(from_data(self.program, name) for name in instruction.sources)

    def signed(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """Instructions whose type says how to read their operands."""
        operation, flags = operation_of(instruction), flags_of(inputs)
        is_signed = operation.sign == "s"
        seen = (
            [self.read(value, is_signed, instruction) for value in inputs]
            if flags or _any_shadow(inputs)
            else []
        )
        if all(reading.blame is None for reading in seen) and not _any_shadow(inputs):
            if instruction.name not in ("min", "max"):
                flags &= ~Flag.MIXED  # what is left of a hash here is an ordinary number
            result = Value(bits, None, flags & Flag.MIXED)
            if not (is_signed and any(value.has_top_bit for value in inputs)):
                return result
            seen = [self.read(value, True, instruction) for value in inputs]
        if instruction.name in ("div", "rem"):
            self.reaches(instruction, "divisor", seen[1])
        # A modulus that needs the top bit leaves most values as they are, so it mixes nothing.
        needs_top_bit = instruction.name == "rem" and inputs[1].has_top_bit
        if seen[0].blame is not None and self.cuts(instruction, seen[0].blame) and not needs_top_bit:
            flags |= Flag.MIXED
        numbers = [reading.exact for reading in seen]
        if flags & Flag.NEGATIVE and operation.part == "lo":
            assert operation.operator
            exact = operation.operator.apply(*numbers)
        else:
            exact = operation.exactly(*numbers)
        shadows = [Shadow(r.exact, r.blame, r.blame) for r in seen if r.blame is not None]
        shadows += [value.shadow._replace(left_both=NO_ORIGIN) for value in inputs if value.shadow]
        result = settle(bits, exact, instruction.id, shadows, flags)
        if not is_signed and all(reading.blame is None for reading in seen):
            result.flags &= ~Flag.NEGATIVE
        return result

    def cuts(self, instruction: Instruction, blame: Lanes) -> bool:
        """Whether it takes some of a wrapped value's bits, as the end of a hash or a bit field does."""
        operation = operation_of(instruction)
        if operation.sign == "s" and instruction.name == "rem":  # of an unsigned value, by a wider modulus
            return any(made.widens("u") for made in self.program.all_producers(instruction.sources[0]))
        if operation.sign == "s":
            return instruction.name == "shr" and self.made_by(instruction.sources[0], "shl")
        if instruction.name != "shr":
            return instruction.name == "rem" or (operation.part == "hi" and not self.comes_of_a_sum(blame))
        if operation.sources[0] == "u64":  # what has wrapped is an earlier and narrower value
            return self.made_by(instruction.sources[0], "mul", "shl")
        return not self.comes_of_a_sum(blame)

    def comes_of_a_sum(self, blame: Lanes) -> bool:
        code = self.program.instructions
        return any(is_plain_sum(self.program, code[k - 1]) for k in origins_of(blame) if k <= len(code))

    def mask(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """`and` forgets high bits on purpose, unless it only rounds down."""
        if self.program.keeps_a_byte(instruction):
            if inputs[0].shadow is None and (inputs[0].bits == bits).all():
                return inputs[0]
            return self.widen(self.narrow(inputs[0], 1, instruction), bits.itemsize, False, instruction)
        if instruction.fills_field and not inputs[0].flags & Flag.NEGATIVE:
            cut = settle(bits, _as_unsigned(inputs[0]), instruction.id, [inputs[0].full_shadow])
            self.reaches(instruction, "bits", self.either_way(cut))
            return Value(bits)
        swap = not inputs[0].shadow and (inputs[1].shadow or _uniform(inputs[1]) is None)
        value, mask = inputs[::-1] if swap else inputs
        keep = None if mask.shadow else _uniform(mask)
        narrows = keep is not None and self.mask_narrows(instruction, keep, 8 * bits.itemsize)
        if keep is not None and (value.shadow or value.flags or narrows):
            kept = int(mask.exact[0]) | (-1 << keep.bit_length() if narrows else 0)
            if kept & -kept == -kept != 0:
                return settle(bits, value.exact & kept, instruction.id, [value.full_shadow], value.flags)
        if not value.shadow:
            return Value(bits, None, _sign_of(inputs))
        exact = value.exact & (mask.exact if mask.shadow or keep is None else mask.machine(False))
        if (exact == Value(bits).machine(False)).all():
            return Value(bits)
        return settle(bits, exact, instruction.id, [v.shadow for v in (value, mask) if v.shadow], Flag.MIXED)

    def mask_narrows(self, instruction: Instruction, keep: int, width: int) -> bool:
        """In `i & ~(size - 1)`, an unsigned size clears the high half of a 64-bit i as well."""
        if not self.program.mask_narrows(keep, width):
            return False
        wideners = (i for source in instruction.sources for i in self.program.all_producers(source))
        widened = any(i.widens("u") and self.made_by(i.sources[0], "not", "neg") for i in wideners)
        if widened or not self.program.debug or keep > 2**32 - SMALL:
            return True
        self.listener.loses_track()
        return False

    def mix(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        shadows = [value.shadow for value in inputs if value.shadow]
        if not shadows:  # Triton lays out its tiles with xor
            mixed = flags_of(inputs) & Flag.MIXED if self.program.triton else Flag.MIXED
            return Value(bits, None, mixed | _sign_of(inputs))
        a, b = (_as_unsigned(value) for value in inputs)
        return settle(bits, a ^ b, instruction.id, shadows, Flag.MIXED)

    def select(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        a, b, choice = inputs

        def chosen(first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
            return [np.where(choice.bits, *pair) for pair in zip(first, second, strict=True)]

        result = Value(bits, None, a.flags | b.flags)
        if a.shadow or b.shadow:
            result.shadow = Shadow(*chosen(a.full_shadow, b.full_shadow))
        if a.unrounded or b.unrounded:
            result.unrounded = Unrounded(*chosen(a.unrounded or ROUNDED, b.unrounded or ROUNDED))
        return result

    def convert(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        (value,), operation = inputs, operation_of(instruction)
        signed = operation.sign == "s"
        if not operation.on_integers:
            seen = self.read(value, signed, instruction)
            self.reaches(instruction, "float", seen)
            if operation.results[0] == "f32" and not instruction.library:
                self.listener.rounds(instruction, seen.machine, bits.view(np.float32))
            follows = self.program.rounds_floats and not self.marks.rounds
            if follows and instruction.id not in self.marks.ids:
                return Value(bits, unrounded=unrounded.of_integer(instruction, seen.machine, bits))
            return Value(bits)
        if bits.itemsize < value.bits.itemsize:
            return self.narrow(value, bits.itemsize, instruction)
        if bits.itemsize == value.bits.itemsize:
            return Value(bits, value.shadow, value.flags)
        if value.shadow is None and not value.has_top_bit:
            return Value(bits, None, value.flags & Flag.MIXED, most=value.most)
        return self.widen(value, bits.itemsize, signed, instruction)

    def of_floats(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """An integer that comes from a float differs if the float has lost bits, or is too large for it."""
        type_ = operation_of(instruction).results[0]
        whole = instruction.name == "cvt" and type_[0] in "su" and self.program.yields_integer(instruction)
        if not (whole or any(value.unrounded for value in inputs)):
            return Value(bits)
        result = unrounded.follow(instruction, inputs)
        if result is None or not whole:
            return Value(bits, unrounded=result if type_[0] not in "su" else None)
        held = Value(bits).machine(type_[0] == "s")
        known = np.abs(result.exact) < _EXACT_FLOATS
        if not known.all():
            self.listener.loses_track()
        exact = np.where(known, result.exact, held).astype(np.int64)
        blame = first_set(result.origin, instruction.id).astype(np.int32) * ((exact != held) & known)
        if not blame.any():
            return Value(bits).as_number() if type_[0] == "s" else Value(bits)
        return Value(bits, Shadow(np.where(blame != 0, exact, held), blame, blame))


def _any_shadow(values: Sequence[Value]) -> bool:
    return any(value.shadow for value in values)


def _without_origin(value: Value, origin: int) -> Value:
    """A library wraps on purpose, so only the wraps that were handed to it stay."""
    if value.shadow is None:
        return value
    kept = (value.shadow.left_both != 0) & (value.shadow.left_both != origin)
    exact = np.where(kept, value.shadow.exact, value.machine(True))
    result = settle(value.bits, exact, origin, [value.shadow], value.flags)
    result.flags &= ~Flag.NEGATIVE
    return result


def _sign_of(inputs: list[Value]) -> int:
    """The flag for a bitwise result, which is negative like its operands unless one is a pattern of bits."""
    return 0 if any(map(_is_large, inputs)) else flags_of(inputs) & Flag.NEGATIVE


def _is_large(value: Value) -> bool:
    """Whether it has its top bit set as a pattern of bits, and not as a negative number."""
    return not value.flags & Flag.NEGATIVE and value.has_top_bit and bool(value.exact.min() < -SMALL)


def _as_unsigned(value: Value) -> Lanes:
    """Its exact value, with plain bits read as unsigned.

    A literal just below zero stays negative, because that is how a compiler writes a subtraction.
    """
    if value.shadow or value.flags & Flag.NEGATIVE or not value.has_top_bit:
        return value.exact
    return np.where(value.exact < -SMALL, value.machine(False), value.exact)


def pack(parts: list[Value], bits: Lanes, instruction: Instruction) -> Value:
    """Two halves joined again, as after a 64-bit shuffle."""
    shadows = [part.shadow for part in parts if part.shadow and part.shadow.left_both.any()]
    flags = flags_of(parts) & Flag.MIXED
    if len(parts) != 2 or bits.itemsize != 8 or not shadows:
        return Value(bits, None, flags)
    exact = (parts[1].exact << 32) | (parts[0].exact & 0xFFFFFFFF)
    return settle(bits, exact, instruction.id, shadows, flags)


def unpack(whole: Value, parts: list[Lanes], instruction: Instruction) -> list[Value]:
    if whole.shadow is None or len(parts) != 2 or whole.bits.itemsize != 8:
        return [Value(bits, None, whole.flags & Flag.MIXED) for bits in parts]
    halves = whole.exact << 32 >> 32, whole.exact >> 32
    pairs = zip(parts, halves, strict=True)
    return [settle(bits, exact, instruction.id, [whole.shadow], whole.flags) for bits, exact in pairs]


_RULES: dict[Role, Callable[[Rules, Instruction, list[Value], Lanes], Value]] = {
    Role.SIGNLESS: Rules.signless,
    Role.READS: Rules.signed,
    Role.MASKS: Rules.mask,
    Role.MIXES: Rules.mix,
    Role.SELECTS: Rules.select,
    Role.CONVERTS: Rules.convert,
    Role.COMPARES: Rules.compare,
}
