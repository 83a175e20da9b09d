"""How each operator keeps an exact value beside the machine's."""

from collections.abc import Callable, Sequence

import numpy as np

from wrapcheck.interp import unrounded
from wrapcheck.interp.intent import CUTS, FAR, LAPS, NEAR, noise_in_arithmetic, origins_of, uniform
from wrapcheck.interp.reading import Reading, first_set, operation_of
from wrapcheck.interp.sinks import Sinks
from wrapcheck.interp.values import (
    NO_ORIGIN,
    ROUNDED,
    SIGNED,
    UNSIGNED,
    Lanes,
    Noise,
    Shadow,
    Unrounded,
    Value,
    noise_of,
)
from wrapcheck.ir.isa import Role
from wrapcheck.ir.program import SMALL, Instruction

_ANY_NOISE = Noise.SCRAMBLED | Noise.PACKED | Noise.NEGATIVE


def settle(bits: Lanes, exact: Lanes, origin: int, inputs: Sequence[Shadow], noise: int = 0) -> Value:
    """A result. Where it differs from `exact`, it inherits an input's origin or else takes `origin`."""
    off_signed = exact != bits.view(SIGNED[bits.itemsize])
    if not off_signed.any():
        return Value(bits, None, noise)
    off_both = off_signed & (exact != bits) if bits.itemsize < 8 else off_signed
    signed = both = NO_ORIGIN
    for shadow in inputs:  # an input that fits neither type outranks one that fits unsigned
        outranks = (both == 0) & (shadow.left_both != 0)
        signed = np.where(outranks, shadow.left_signed, first_set(signed, shadow.left_signed))
        both = first_set(both, shadow.left_both)
    shadow = Shadow(exact, first_set(signed, origin) * off_signed, first_set(both, origin) * off_both)
    return Value(bits, shadow, noise)


def past_int(instruction: Instruction, inputs: Sequence[Value]) -> Lanes | None:
    """A 32-bit product or sum of the machine's operands, read as signed: where it does not fit, and else 0.

    None if it fits in every lane. A shift counts, since that is how a compiler multiplies by a power of two.
    """
    if instruction.name not in ("add", "sub", "mul", "mad", "neg", "shl") or inputs[0].bits.itemsize != 4:
        return None
    numbers = [value.machine(True) for value in inputs]
    exact = operation_of(instruction).exactly(*numbers)
    if instruction.name == "mad":
        product = numbers[0] * numbers[1]
        exact = np.where(product != product.astype(np.int32), product, exact)
    outside = exact != exact.astype(np.int32)
    return exact * outside if outside.any() else None


class Rules(Sinks):
    def narrow(self, value: Value, size: int, instruction: Instruction) -> Value:
        bits, exact, noise = value.bits.astype(UNSIGNED[size]), value.exact, value.noise
        if instruction.library:
            return Value(bits)
        if size < 4 and not value.shadow:  # a small signed number travels as its unsigned bits
            negative = Value(bits).exact
            made = self.program.all_producers(instruction.sources[0])
            whole = any(i in self.excuses.signed_loads and i.span > size for i in made)
            travels = not whole and (
                size == 1 or self.made_by(instruction.sources[0], "ld", "shr", "or", "and")
            )
            exact = np.where(((exact == bits) | (exact == negative & 0xFFFF)) & travels, negative, exact)
        result = settle(bits, exact, instruction.id, [value.full_shadow], noise)
        if result.shadow and not noise & Noise.HASH:
            source = instruction.sources[instruction.kind in ("store", "atomic")]
            far = value.bits.itemsize == 8 and (np.abs(exact) >= FAR).any()
            if far or noise & Noise.PACKED or (size < 4 and self.made_by(source, "shr", "or")):
                if self.excuses.grant("bits", result.shadow.left_both):
                    return Value(bits, None, Noise.HASH * bool(far))  # a seed, say
            elif (
                self.program.triton and value.bits.itemsize == 2 and self.made_by(source, "add", "sub", "mul")
            ):
                pass  # arithmetic on bytes, which frontend/triton.py does in 16 bits: nobody wrote this cast
            elif size < 4 and self.excuses.from_data(source):
                result.noise |= Noise.SHORTENED
        return result

    def widen(self, value: Value, size: int, signed: bool, instruction: Instruction) -> Value:
        """No sink: a guard may follow."""
        seen = self.read(value, signed, instruction)
        bits = seen.machine.astype(UNSIGNED[size])
        if seen.blame is None:
            return Value(bits, None, value.noise)
        below = not signed and bool(((seen.exact == value.machine(True)) | (seen.blame == 0)).all())
        shadow = Shadow(seen.exact, seen.blame, seen.blame)
        return settle(bits, seen.exact, instruction.id, [shadow], value.noise | Noise.NEGATIVE * below)

    def name(self, value: Value, instruction: Instruction) -> Value:
        """A variable's declared type says whether a value that fits only unsigned is at home there."""
        variable, shadow = instruction.variable, value.shadow
        if shadow and instruction.id in self.excuses.marked:
            # One that fits only the other sign has wrapped too, with no instruction to blame.
            declared = variable and variable.dtype and value.bits.itemsize < 8
            meant = np.isin(shadow.left_both, [*self.excuses.marked, *[0] * bool(declared)])
            if meant.any() and self.excuses.grant("marked", shadow.left_both, meant):
                exact = np.where(meant, value.machine(instruction.names_signed), shadow.exact)
                earlier = Shadow(exact, shadow.left_signed * ~meant, shadow.left_both * ~meant)
                value = settle(value.bits, exact, instruction.id, [earlier], value.noise)
                shadow = value.shadow
        if not (shadow and variable and variable.dtype) or variable.pointer or value.bits.itemsize == 8:
            return value
        if variable.dtype.kind == "u":
            return Value(value.bits, shadow._replace(left_signed=shadow.left_both), value.noise)
        return settle(value.bits, shadow.exact, instruction.id, [shadow], value.noise)

    def follow(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """The result of an arithmetic instruction, given the bits that the machine computed."""
        operation = operation_of(instruction)
        if operation.operator and operation.operator.role is Role.SELECTS:
            return self.select(instruction, inputs, bits)
        if not operation.sign:
            return self.of_floats(instruction, inputs, bits) if self.program.rounds_floats else Value(bits)
        wrapped = any(value.shadow for value in inputs)
        if instruction.library and not wrapped:
            intrinsic = instruction.name in ("min", "max", "abs", "neg") or not operation.on_integers
            if not (intrinsic and self.program.takes_users_value(instruction)):
                return Value(bits)
        long_product = operation.part == "hi" and inputs[0].bits.itemsize == 8
        if not (operation.operator and operation.plain) or long_product:
            return self.unfollowed(instruction, inputs, bits)
        if operation.part == "lo":
            return _RULES[operation.operator.role](self, instruction, inputs, bits)
        return self.signed(instruction, inputs, bits)  # the rest of a product depends on its factors' signs

    def unfollowed(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        for value in inputs:
            if value.shadow and value.shadow.left_both.any():
                seen = Reading(value.machine(False), value.exact, value.shadow.left_both)
                self.reaches(
                    instruction, "bits", self.forgives(seen, self.excuses.rule_for(value.noise) or "bits")
                )
        return Value(bits, None, noise_of(inputs) & Noise.HASH)

    def signless(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        name, operation = instruction.name, operation_of(instruction)
        noise = noise_in_arithmetic(name, inputs)
        if not instruction.library:
            if name in ("mul", "mad", "shl", "mul24", "mad24") and not noise & Noise.HASH:
                noise |= self.excuses.of_product(instruction, inputs)
            if name in ("add", "mad") and noise & Noise.SCRAMBLED:
                noise |= self.excuses.of_sum(noise, inputs[2 * (name == "mad") :])
        shadows = [value.shadow for value in inputs if value.shadow]
        if not shadows and (bits.itemsize == 8 or name in ("or", "not")):
            return Value(bits, None, noise)
        exact = operation.exactly(*(value.exact for value in inputs))
        if (k := self.large_literal(instruction)) is not None:
            other = operation.exactly(
                *(v.machine(False) if n == k else v.exact for n, v in enumerate(inputs))
            )
            mends = (exact != exact.astype(np.int32)) & (other == other.astype(np.uint32))
            exact = np.where(mends | self.program.has_signs, other, exact)
        suspect = bits.itemsize == 4 and not instruction.library
        suspect = suspect and bool(shadows or name == "mad" or (exact != bits.view(np.int32)).any())
        if suspect and (past := past_int(instruction, inputs)) is not None:
            self.listener.leaves_int(instruction, past != 0)
        result = settle(bits, exact, instruction.id, shadows, noise)
        return self.distance(instruction, inputs, result) if name == "sub" and result.shadow else result

    def distance(self, instruction: Instruction, inputs: list[Value], result: Value) -> Value:
        """A difference that has wrapped may be that of two free-running counters."""
        shadow, held = result.full_shadow, result.machine(True)
        if result.bits.itemsize != 4:
            return result
        if (lapped := shadow.exact < -(2**31)).any() and self.excuses.grant(
            "counter", shadow.left_both, lapped
        ):
            return settle(
                result.bits, np.where(lapped, held, shadow.exact), instruction.id, [shadow], result.noise
            )
        apart = (np.abs(held) < NEAR).all() and inputs[1].exact.min() > 0 and not self.host
        if apart and all(map(self.excuses.counts, origins_of(shadow.left_both))):
            result.noise |= Noise.DISTANCE
        return result

    def signed(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """Instructions whose type says how to read their operands."""
        name, operation, noise = instruction.name, operation_of(instruction), noise_of(inputs)
        is_signed, cuts = operation.sign == "s", self.cuts(instruction, inputs)
        if operation.part == "wide" and not noise & Noise.HASH:
            noise |= self.excuses.of_product(instruction, inputs)
        noise *= not cuts
        negatives = not is_signed and any(self.is_negative(v, instruction, k) for k, v in enumerate(inputs))
        if not (negatives or any(value.shadow for value in inputs)):
            return Value(bits, None, noise)
        seen = [self.read(value, is_signed, instruction, k) for k, value in enumerate(inputs)]
        if operation.part != "wide":
            kinds = _ANY_NOISE if cuts else Noise.NEGATIVE
            rules = [self.excuses.rule_for(v.noise & (kinds | Noise.HASH * cuts), kinds) for v in inputs]
            seen = [self.forgives(*pair) for pair in zip(seen, rules, strict=True)]
            seen = (
                seen
                if is_signed
                else [self.without_negatives(*pair) for pair in zip(inputs, seen, strict=True)]
            )
        if name in ("div", "rem"):
            self.reaches(
                instruction, "divisor", self.forgives(seen[1], self.excuses.rule_for(inputs[1].noise))
            )
        if seen[0].blame is not None:
            seen[0] = self.reduced(instruction, seen[0], inputs)
        exact = operation.exactly(*(reading.exact for reading in seen))
        shadows = [Shadow(r.exact, r.blame, r.blame) for r in seen if r.blame is not None]
        if not shadows and noise_of(inputs) and operation.part != "wide":
            return Value(bits, None, noise * (name != "div"))
        shadows += [value.shadow._replace(left_both=NO_ORIGIN) for value in inputs if value.shadow]
        return settle(bits, exact, instruction.id, shadows, noise)

    def divisor(self, instruction: Instruction, inputs: list[Value]) -> int:
        """The least by which a quotient or a shift to the right divides; 0 for any other instruction."""
        if instruction.name not in ("div", "shr"):
            return 0
        least = int(inputs[1].bits.min())
        return least if instruction.name == "div" else 2 ** min(least, 64)

    def cuts(self, instruction: Instruction, inputs: list[Value]) -> bool:
        """Whether it cuts a hash down to a range, where the hash ends."""
        if self.host or not noise_of(inputs):
            return False
        ends = instruction.name in ("rem", "min", "max", "abs") or operation_of(instruction).part == "hi"
        divisor = self.divisor(instruction, inputs)
        return ends or (
            divisor >= CUTS and (divisor & divisor - 1 == 0 or bool(inputs[0].noise & Noise.HASH))
        )

    def reduced(self, instruction: Instruction, seen: Reading, inputs: list[Value]) -> Reading:
        """A wrapped number that is divided: it may be scattered over a table, or have a field taken out."""
        assert seen.blame is not None
        if instruction.name == "rem" and not seen.signed and not self.host:
            far = np.abs(seen.exact) // LAPS >= inputs[1].machine(False)
            meant = [origin for origin in origins_of(seen.blame, far) if self.excuses.scatters(origin)]
            return self.forgives(seen, "remainder" if meant else None, np.isin(seen.blame, meant))
        made = self.program.producer(instruction.sources[0])
        if not isinstance(made, Instruction) or (seen.signed and made.name != "shl"):
            return seen
        picks = self.excuses.picks_field(made, self.divisor(instruction, inputs), 8 * inputs[0].bits.itemsize)
        return self.forgives(seen, "bits" if picks and not self.host else None)

    def mask(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        """`and` forgets high bits on purpose, unless it only rounds down."""
        if self.program.keeps_a_byte(instruction):
            if inputs[0].shadow is None and (inputs[0].bits == bits).all():
                return inputs[0]
            return self.widen(self.narrow(inputs[0], 1, instruction), bits.itemsize, False, instruction)
        swap = not inputs[0].shadow and (inputs[1].shadow or uniform(inputs[1]) is None)
        value, mask = inputs[::-1] if swap else inputs
        keep = None if mask.shadow else uniform(mask)
        narrows = keep is not None and self.mask_narrows(instruction, keep, 8 * bits.itemsize)
        if keep is not None and (value.shadow or narrows):
            kept = int(mask.exact[0]) | (-1 << keep.bit_length() if narrows else 0)
            if kept & -kept == -kept != 0:
                return settle(bits, value.exact & kept, instruction.id, [value.full_shadow], value.noise)
        noise = noise_of(inputs) & Noise.HASH * (keep is None or keep >= 2**24)
        if not value.shadow:
            return Value(bits, None, noise)
        if value.noise and self.excuses.grant(
            self.excuses.rule_for(value.noise, _ANY_NOISE) or "hash", value.shadow.left_both
        ):
            return Value(bits, None, noise)
        exact = value.exact & (mask.exact if mask.shadow or keep is None else mask.machine(False))
        if (exact == Value(bits).machine(False)).all():
            return Value(bits, None, noise)
        return settle(bits, exact, instruction.id, [v.shadow for v in (value, mask) if v.shadow])

    def mask_narrows(self, instruction: Instruction, keep: int, width: int) -> bool:
        """In `i & ~(size - 1)`, an unsigned size clears the high half of a 64-bit i as well."""
        if not self.program.mask_narrows(keep, width):
            return False
        wideners = (i for source in instruction.sources for i in self.program.all_producers(source))
        widened = any(i.widens("u") and self.made_by(i.sources[0], "not", "neg") for i in wideners)
        return widened or self.host or not self.program.debug or keep > 2**32 - SMALL

    def mix(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        (a, b), noise = inputs, noise_of(inputs)
        shadows = [value.shadow for value in inputs if value.shadow]
        if not shadows:
            return Value(bits, None, noise and Noise.HASH)
        # With a small number it only permutes neighbours, as a butterfly does.
        hashes = noise or not any(((value.exact >= 0) & (value.exact < SMALL)).all() for value in inputs)
        if hashes and all(self.excuses.grant("hash", shadow.left_both) for shadow in shadows):
            return Value(bits, None, Noise.HASH)
        return settle(bits, a.exact ^ b.exact, instruction.id, shadows)

    def select(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        a, b, choice = inputs

        def chosen(first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
            return [np.where(choice.bits, *pair) for pair in zip(first, second, strict=True)]

        result = Value(bits, None, a.noise | b.noise)
        if a.shadow or b.shadow:
            result.shadow = Shadow(*chosen(a.full_shadow, b.full_shadow))
        if a.unrounded or b.unrounded:
            result.unrounded = Unrounded(*chosen(a.unrounded or ROUNDED, b.unrounded or ROUNDED))
        return result

    def convert(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        (value,), operation = inputs, operation_of(instruction)
        signed = operation.sign == "s"
        if not operation.on_integers:
            seen = self.number(value, signed, instruction, 0, Noise.SCRAMBLED, Noise.PACKED)
            self.reaches(instruction, "float", seen)
            follows = self.program.rounds_floats and not value.noise
            lost = unrounded.of_integer(instruction, seen.machine, bits) if follows else None
            if lost and self.excuses.intent.rounds and self.excuses.grant("rounding", lost.origin):
                return Value(bits)
            return Value(bits, unrounded=lost)
        if bits.itemsize < value.bits.itemsize:
            return self.narrow(value, bits.itemsize, instruction)
        if bits.itemsize == value.bits.itemsize or (value.shadow is None and signed):
            return Value(bits, value.shadow, value.noise)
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
        exact = np.where(np.abs(result.exact) < FAR, result.exact, 0).astype(np.int64)
        clamped = (
            (exact != held) & (exact != 0) & (result.origin == 0) & (exact > 0 if type_[0] == "u" else True)
        )
        blame = np.where(
            clamped,
            np.int32(instruction.id),
            result.origin * ((exact != held) & (np.abs(result.exact) < FAR)),
        )
        if not blame.any():
            return Value(bits)
        noise = (Noise.SCRAMBLED | Noise.CLAMPED) * self.excuses.from_data(instruction.sources[0])
        return Value(bits, Shadow(np.where(blame != 0, exact, held), blame, blame), noise)


def pack(parts: list[Value], bits: Lanes, instruction: Instruction) -> Value:
    """Two halves joined again, as after a 64-bit shuffle."""
    shadows = [part.shadow for part in parts if part.shadow and part.shadow.left_both.any()]
    noise = noise_of(parts)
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


_RULES: dict[Role, Callable[[Rules, Instruction, list[Value], Lanes], Value]] = {
    Role.SIGNLESS: Rules.signless,
    Role.READS: Rules.signed,
    Role.MASKS: Rules.mask,
    Role.MIXES: Rules.mix,
    Role.SELECTS: Rules.select,
    Role.CONVERTS: Rules.convert,
    Role.COMPARES: Rules.compare,
}
