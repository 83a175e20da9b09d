"""What each instruction that touches no memory makes of its operands, for every thread at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wrapcheck.ir import idioms
from wrapcheck.ir.isa import BIT_OPERATIONS, Operation, Role, width
from wrapcheck.ir.isa.base import raw
from wrapcheck.ir.program import SMALL, Instruction, Program
from wrapcheck.prove import arithmetic, floats
from wrapcheck.prove.arithmetic import Symbolic, floor, limits, modulo, pick, product, wrapped
from wrapcheck.prove.ledger import Ledger
from wrapcheck.prove.terms import FALSE, TRUE, Condition, Guard, Term, any_of, either_way, truth, unknown
from wrapcheck.prove.values import Held, Number, Taint, literal, one_of, tainted, taints_of

_COUNTS = {"popc": (0, 64), "clz": (0, 64), "bfind": (-1, 63), "fns": (-1, 31)}
_MAX_BITS = 1024  # of a bound. A value that is squared again and again is not followed past it.
_MIXES = 2**16  # times that a marked value wraps round, after which any value stands for it
_OVERFLOWS = "signed arithmetic may overflow"
_NO_SIGN = "a 32-bit value whose signedness is not in the PTX may pass 2^31 - 1"


class Step:
    """One instruction on one path."""

    def __init__(self, ledger: Ledger, program: Program, guard: Guard, instruction: Instruction) -> None:
        self.ledger, self.program, self.guard, self.instruction = ledger, program, guard, instruction

    @property
    def operation(self) -> Operation:
        assert self.instruction.operation
        return self.instruction.operation

    def read(self, value: Number, signed: bool) -> Number:
        return self.ledger.read(self.guard, value, signed, self.instruction)

    def taint(self, when: Condition, why: str, kind: Any = "wrap") -> tuple[Taint, ...]:
        return tainted(self.guard.condition & when, self.instruction, why, kind)

    def hidden(self, inputs: Sequence[Held]) -> tuple[Taint, ...]:
        numbers = (value for value in inputs if isinstance(value, Number))
        return tuple(
            dict.fromkeys(t for value in numbers for t in value.hidden(self.guard, self.instruction))
        )

    def made(
        self,
        bits: int,
        function: Callable[..., Term],
        *inputs: Number,
        plain: bool = False,
        may_overflow: bool = True,
    ) -> Number:
        """The same function of the machine's values and of the exact ones."""
        machine = function(*(value.machine for value in inputs))
        parted = any(value.parted for value in inputs)
        exact = function(*(value.exact for value in inputs)) if parted else machine
        origin = next((value.origin for value in inputs if value.origin), None)
        into = frozenset().union(*(value.into for value in inputs))
        result = Number(bits, machine, exact, plain, taints_of(inputs), origin, into)
        if may_overflow:
            result = self.settled(result, inputs)
        if self.instruction.library and not (
            result.parted or self.program.takes_users_value(self.instruction)
        ):
            return replace(result, plain=True)
        return result

    def settled(self, result: Number, inputs: Sequence[Number]) -> Number:
        """A result that may not fit: the math library and a marked line mean that; others are blamed."""
        instruction, (low, high) = self.instruction, limits(result.bits, True)
        if result.plain or result.exact.fits(low, high):
            return result
        if max(-result.exact.low, result.exact.high).bit_length() > _MAX_BITS:
            taints = self.hidden([replace(result, origin=result.origin or instruction)])
            return replace(Number.any(result.bits, taints), plain=False, into=result.into)
        negates = instruction.name in ("abs", "neg") and self.program.takes_users_value(instruction)
        if instruction.library and not negates and self.ledger.mode != "guess":
            return replace(Number.any(result.bits, self.hidden(inputs)), into=result.into)
        if instruction in self.ledger.marked:
            self.ledger.require(self.guard, ~result.exact.between(low, high), instruction, "", "marked")
            if result.machine.high - result.machine.low > _MIXES * (high - low):
                term = unknown(*limits(result.bits, instruction.names_signed))
            else:
                term = wrapped(result.machine, result.bits, instruction.names_signed)
            return Number(result.bits, term, term, True, self.hidden(inputs), None, result.into)
        taints = result.taints
        if result.bits == 64 and not instruction.must_not_wrap:
            may_be_signed = not self.program.typed and instruction.operator and instruction.operator.grows
            most = high if may_be_signed else high - low
            taints += self.taint(~result.exact.between(low, most), "a value may not fit in 64 bits")
        return replace(result, taints=taints, origin=result.origin or instruction)

    def narrow(self, value: Number, bits: int) -> Number:
        if value.bits <= bits:
            return value
        # Triton names the sign of each cast that the user wrote, and shuffles a half as an unsigned word.
        signed = not (self.program.triton and self.instruction.opcode == "cvt.u16.u32")
        plain = value.plain and (value.machine.fits(*limits(bits, signed)) or self.instruction.library)
        result = self.settled(replace(value, bits=bits, plain=plain, into=frozenset()), [value])
        if self.instruction.signedness == "s" and bits < 32:
            result = self.read(result, True)
        if self.instruction.keeps_signed_byte:
            self.ledger.sink(
                self.guard, self.instruction, "kept in a signed byte", replace(result, taints=())
            )
        return result

    def below_zero(self, value: Number) -> Number:
        """A number that may be negative, as it goes into an unsigned variable. That is where it wraps."""
        if self.instruction in self.ledger.marked and value.origin is None:
            return replace(self.read(value, False), plain=True)
        return replace(value, origin=value.origin or self.instruction)

    def widen(self, value: Number, bits: int, signed: bool) -> Number:
        return value if value.bits >= bits else replace(self.read(value, signed), bits=bits)

    def piece(self, value: Number, start: int, bits: int) -> Number:
        """Some of its bits. The low half of a number that needs more may be a narrowing."""
        term = wrapped(floor(value.machine, 2**start), bits, False)
        cut = value if start or value.plain else replace(value, bits=bits)
        return replace(Number.of(bits, term, taints=self.hidden([cut])), into=value.into)

    def joined(self, parts: Sequence[Number]) -> Number:
        term, bits = wrapped(parts[0].machine, parts[0].bits, False), parts[0].bits
        for part in parts[1:]:
            term, bits = term + wrapped(part.machine, part.bits, False) * 2**bits, bits + part.bits
        into = frozenset().union(*(part.into for part in parts))
        return replace(Number.of(bits, wrapped(term, bits, True), taints=self.hidden(parts)), into=into)

    def compute(self, inputs: list[Any]) -> list[Held]:
        operation, operator = self.operation, self.operation.operator
        if self.instruction.name == "cvt":
            inputs = [
                self.narrow(v, width(type_)) for v, type_ in zip(inputs, operation.sources, strict=True)
            ]
        if operator and operation.sources[0] == "pred":
            return [_LOGIC[self.instruction.name](*inputs)]
        if operator and operator.role is Role.SELECTS:
            return [self.select(*inputs)]
        if not operation.on_integers:
            return floats.compute(self, inputs)
        if self.instruction.name == "bfe" and (field := self.field(*inputs)):
            return [field]
        if not (operator and operation.plain):
            return self.unfollowed(inputs)
        if operator.role is Role.COMPARES:
            return [self.compare(*inputs), either_way()]
        if operation.part != "lo" or operation.factor_bits:
            return [self.whole_product(*inputs)]
        return [_RULES[self.instruction.name](self, *inputs)]

    def folded(self, inputs: Sequence[Held], taints: tuple[Taint, ...]) -> list[Held] | None:
        """The machine's own results, if every operand is a constant."""
        given = [{TRUE: 1, FALSE: 0}.get(v) if isinstance(v, Condition) else v.constant for v in inputs]
        if None in given:
            return None
        pairs = zip(given, self.operation.sources, strict=True)
        out = self.operation.run(*(np.array([bits], np.uint64).astype(raw(type_)) for bits, type_ in pairs))
        return [
            truth(x[0]) if x.dtype == bool else replace(literal(8 * x.itemsize, int(x[0])), taints=taints)
            for x in (out if isinstance(out, tuple) else [out])
        ]

    def unfollowed(self, inputs: Sequence[Held]) -> list[Held]:
        name, taints = self.instruction.name, self.hidden(inputs)
        if name not in BIT_OPERATIONS and not self.instruction.library:
            taints += self.taint(TRUE, f"the result of {self.instruction.opcode} may not fit")
        return self.folded(inputs, taints) or [
            either_way()
            if type_ == "pred"
            else Number.of(
                width(type_), unknown(*_COUNTS.get(name, limits(width(type_), True))), taints=taints
            )
            for type_ in self.operation.results
        ]

    def field(self, value: Number, start: Number, length: Number) -> Number | None:
        """`bfe`, if its place is a constant and lies within the word."""
        if start.constant is None or not length.constant or start.constant + length.constant > value.bits:
            return None
        size = 2**length.constant
        term = modulo(floor(value.machine, 2**start.constant), size)
        term -= floor(term, size // 2) * size * (self.instruction.opcode.startswith("bfe.s"))
        return Number.of(value.bits, term, taints=self.hidden([value]))

    def select(self, a: Number, b: Number, when: Condition) -> Number:
        options = []
        for value, guard in ((a, self.guard.given(when)), (b, self.guard.given(~when))):
            if guard:
                taints = tuple(replace(t, when=t.when & guard.condition) for t in value.taints)
                options.append((guard.condition, replace(value.tightened(guard), taints=taints)))
        return one_of(options) if options else a

    def compare(self, a: Number, b: Number, also: Condition | None = None) -> Condition:
        operation, signed = self.operation, self.operation.sign == "s"
        if not operation.ordered:  # either sign would do, so take the one that the numbers fit
            signed = any(value.exact.low < 0 for value in (a, b) if not value.plain)
            signed |= all(value.exact.high < 2 ** (a.bits - 1) for value in (a, b))
        a, b = self.read(a, signed), self.read(b, signed)

        def relation(x: Term, y: Term) -> Condition:
            ways = []
            for more in list[list[bool]]([[]] if also is None else [[True], [False]]):
                assert operation.relation
                less, same, greater = operation.relation(np.arange(3), 1, *map(np.array, more)).tolist()
                order = (
                    x <= y if less == same != greater else x < y if same == greater != less else x.equals(y)
                )
                order = truth(less) if less == same == greater else order
                holds = order if less == same == greater or (same if less == greater else less) else ~order
                ways.append(holds if also is None else holds & (also if more[0] else ~also))
            return any_of(ways)

        exactly = relation(a.exact, b.exact)
        taints = taints_of([a, b])
        if self.program.hides_a_sign(self.instruction):
            taints += self.taint(TRUE, "a constant may have been negative before it became unsigned")
        self.ledger.untainted(self.guard, self.instruction, "compared", taints)
        if a.exact.key == b.exact.key and idioms.tests_fit(self.program, self.instruction):
            if a.parted and b.parted:  # it may have wrapped before it was tested
                neither = ~a.exact.equals(a.machine) & ~b.exact.equals(b.machine)
                self.ledger.wraps(self.guard, neither, a.origin or self.instruction, "compared")
            return relation(a.machine, b.machine)
        if a.parted or b.parted:
            origin = (a.origin if a.parted else b.origin) or self.instruction
            self.ledger.wraps(self.guard, exactly ^ relation(a.machine, b.machine), origin, "compared")
        return exactly

    def arithmetic(self, *inputs: Number) -> Number:
        """Sums and products, which are congruent to the exact ones whatever the signedness."""
        instruction, bits = self.instruction, inputs[0].bits
        if rebuilt := self.rebuilt(*inputs):
            return rebuilt
        taints: tuple[Taint, ...] = ()
        if bits >= 32 and not instruction.library and self.ledger.mode == "prove":
            if instruction.must_not_wrap:
                exact = self.apply(*(self.read(value, True).machine for value in inputs))
                taints = self.taint(~exact.between(*limits(bits, True)), _OVERFLOWS, "overflow")
            elif bits == 32 and self.program.is_unsigned(instruction):
                inputs = tuple(self.read(v, False) if v.plain and v.exact.low < -SMALL else v for v in inputs)
            elif bits == 32 and not self.program.triton and instruction not in self.ledger.marked:
                taints = self.taint(self.may_be_signed_overflow(inputs), _NO_SIGN, "overflow")
        result = self.made(bits, self.apply, *inputs)
        return replace(result, taints=taints + result.taints) if taints else result

    def apply(self, *terms: Term) -> Term:
        """What the table of operators makes of these terms."""
        assert self.operation.operator
        result: Symbolic = self.operation.operator.apply(*(Symbolic(self.guard, term) for term in terms))
        return result.term

    def may_be_signed_overflow(self, inputs: Sequence[Number]) -> Condition:
        """Without types: where an operand, the result or a product within it needs the top bit."""
        terms = [value.machine for value in inputs]
        results = [self.apply(*terms)]
        if self.instruction.name == "mad":
            results.append(product(self.guard, *terms[:2]))
        large = [value.machine < -SMALL for value in inputs if value.plain and self.program.debug]
        return any_of([*(~term.between(*limits(32, True)) for term in terms + results), *large])

    def rebuilt(self, *inputs: Number) -> Number | None:
        """The 64-bit number that was split in two, if this instruction puts its halves together again."""
        low = idioms.low_half(self.program, self.instruction)
        if low is None or not inputs[low].parted or inputs[1 - low].parted:
            return None
        whole, lower, upper = inputs[low].exact, inputs[low].machine, inputs[1 - low].machine
        if not (lower.fits(0, 2**32 - 1) and self.ledger.surely(self.guard, (upper + lower).equals(whole))):
            return None
        return replace(Number.of(64, whole, False, taints_of(inputs)), into=inputs[low].into)

    def whole_product(self, a: Number, b: Number, addend: Number | None = None) -> Number:
        """One that reads its factors with a sign: the high half, all of it, or that of their low 24 bits."""
        operation, signed = self.operation, self.operation.sign == "s"
        bits = width(operation.results[0])
        if operation.factor_bits:
            a, b = (self.narrow(value, operation.factor_bits) for value in (a, b))
        shift = 2**bits if operation.part == "hi" else 1
        factors = self.read(a, signed), self.read(b, signed)
        result = self.made(bits, lambda x, y: floor(product(self.guard, x, y), shift), *factors)
        return result if addend is None else self.made(bits, Term.__add__, result, addend)

    def shift(self, value: Number, count: Number) -> Number:
        bits, left, count = value.bits, self.instruction.name == "shl", self.read(count, False)
        value = value if left else self.read(value, self.operation.sign == "s")
        taints, by = self.hidden([count]), arithmetic.power(count.machine, bits)

        def shifted(term: Term) -> Term:
            if left:
                return product(self.guard, term, by)
            if by.constant:
                return floor(term, by.constant)
            ends = [end // power for end in (term.low, term.high) for power in (by.low, by.high)]
            return unknown(min(ends), max(ends))

        result = self.made(bits, shifted, value, plain=value.plain and not left)
        return replace(result, taints=result.taints + taints)

    def divide(self, a: Number, b: Number) -> Number:
        guard, signed, part = self.guard, self.operation.sign == "s", self.instruction.name == "rem"
        a, b = self.read(a, signed), self.read(b, signed)
        self.ledger.sink(guard, self.instruction, "used as a divisor", b)
        if self.ledger.host:
            self.ledger.require(
                guard, b.machine.equals(0), self.instruction, "it may divide by zero", "overflow"
            )

        def divided(x: Term, y: Term) -> Term:
            if not self.ledger.surely(guard, y > 0) or y.high < 1:  # a GPU gives -1 for a divisor of 0
                size = max(abs(x.low), abs(x.high), 1)
                return unknown(-size, size) if signed else unknown(*limits(a.bits, False))
            y = y.within(1, y.high)
            if x.high >= 0 and self.ledger.surely(guard, x >= 0):
                return arithmetic.divided(guard, x.within(0, x.high), y)[part]
            result = arithmetic.divided(guard, pick(guard, x >= 0, x, -x), y)[part]
            return pick(guard, x >= 0, result, -result)

        return self.made(a.bits, divided, a, replace(b, exact=b.machine))

    def extreme(self, a: Number, b: Number | None = None) -> Number:
        """`min`, `max`, and `abs`, which is the larger of a number and its negative."""
        signed, smaller = self.operation.sign == "s", self.instruction.name == "min"

        def picked(x: Term, y: Term | None = None) -> Term:
            y, better = -x if y is None else y, min if smaller else max
            result = pick(self.guard, x <= y if smaller else x >= y, x, y)
            return result.within(
                max(better(x.low, y.low), 0 if b is None else result.low), better(x.high, y.high)
            )

        inputs = [self.read(value, signed) for value in (a, b) if value]
        if b is None:
            return self.made(a.bits, picked, *inputs)
        result = self.made(a.bits, picked, *inputs, plain=a.plain and b.plain, may_overflow=False)
        # It does not matter that a float was too large, where the other operand is chosen.
        chosen = {
            t: result.exact.equals(x.exact) for x in inputs for t in x.taints if t.why == floats.TOO_LARGE
        }
        taints = (replace(t, when=t.when & chosen[t]) if t in chosen else t for t in result.taints)
        return replace(result, taints=tuple(taints))

    def bitwise(self, a: Number, b: Number) -> Number:
        instruction, name = self.instruction, self.instruction.name
        if rebuilt := self.rebuilt(a, b):
            return rebuilt
        a, b = (b, a) if a.constant is not None and b.constant is None else (a, b)
        if self.program.keeps_a_byte(instruction):
            return self.widen(self.narrow(a, 8), a.bits, False)
        taints: tuple[Taint, ...] = ()
        if name == "and" and b.constant is not None:
            if instruction.fills_field and instruction not in self.ledger.marked:
                fits = a.exact.between(-(b.constant + 1) // 2, b.constant)
                self.ledger.require(
                    self.guard, ~fits, instruction, "a value may not fit in a bit field", "wrap"
                )
            if self.program.may_keep_a_byte(instruction):
                taints = self.taint(~a.exact.between(0, 255), "a cast or a mask may drop bits")
            if self.program.mask_narrows(b.constant, a.bits) and not instruction.library:
                dropped = ~a.exact.between(0, 2 ** b.constant.bit_length() - 1)
                taints = self.taint(dropped, "a mask may drop the high bits of a 64-bit value")
        elif a.parted or b.parted:  # its result is not exact enough to tell two of them apart
            a, b = (replace(v, exact=v.machine, taints=self.hidden([v])) if v.parted else v for v in (a, b))
        plain = a.plain and b.plain
        result = self.made(a.bits, lambda x, y: arithmetic.bitwise(name, x, y), a, b, plain=plain)
        return replace(result, taints=result.taints + taints) if taints else result

    def invert(self, value: Number) -> Number:
        is_pattern = not value.parted and value.exact.fits(*limits(value.bits, False))
        return self.made(value.bits, self.apply, value, plain=value.plain or is_pattern)

    def convert(self, value: Number) -> Number:
        bits = width(self.operation.results[0])
        return self.widen(self.narrow(value, bits), bits, self.operation.sign == "s")


_LOGIC: dict[str, Callable[..., Condition]] = {
    "and": Condition.__and__,
    "or": Condition.__or__,
    "xor": Condition.__xor__,
    "not": Condition.__invert__,
}
_RULES: dict[str, Callable[..., Number]] = {"not": Step.invert, "cvt": Step.convert}
_RULES |= dict.fromkeys(("add", "sub", "neg", "mul", "mad"), Step.arithmetic)
_RULES |= dict.fromkeys(("shl", "shr"), Step.shift)
_RULES |= dict.fromkeys(("div", "rem"), Step.divide)
_RULES |= dict.fromkeys(("min", "max", "abs"), Step.extreme)
_RULES |= dict.fromkeys(("and", "or", "xor"), Step.bitwise)
