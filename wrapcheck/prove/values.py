"""What a register holds in every thread at once, and the state of all threads that are on one path."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from wrapcheck.ir.isa.base import dtype_of, raw
from wrapcheck.ir.program import Instruction
from wrapcheck.prove.arithmetic import choice, limits
from wrapcheck.prove.terms import Condition, Guard, Term, all_of, any_of, either_way, number, unknown

Kind = Literal["negative", "large"]


@dataclass(frozen=True, eq=False)
class Taint:
    """A value cannot be trusted where `when` holds. That matters only if it reaches a sink.

    A mark accepts a "wrap", but not an "overflow", which is or may be signed. "rounding": a float lost an
    integer's bits.
    """

    when: Condition
    instruction: Instruction
    why: str
    kind: Literal["wrap", "overflow", "rounding"] = "wrap"


@dataclass(frozen=True, slots=True, eq=False)
class Number:
    """`machine` is congruent to the register's bits. `exact` is the same object until a reading parts them.

    A `plain` number is only bits, as a literal or a float is, so either sign reads it rightly.
    """

    bits: int
    machine: Term
    exact: Term
    plain: bool = False
    taints: tuple[Taint, ...] = ()
    origin: Instruction | None = None  # where it may first have left its type
    into: frozenset[int] = frozenset()  # the windows of memory that it may point into
    real: tuple[str, float, float] | None = None  # read as this float type, it lies between these
    # As a float: it is between these, and is no NaN, where the condition holds. Comparisons add to the list.
    compared: list[tuple[Condition, float, float]] = field(default_factory=list)
    opaque: bool = False  # it may be a float, or something else that the prover does not follow
    half: "tuple[Number, int] | None" = None  # it is the low (0) or the high (1) half of this 64-bit number
    # As a float of so many bits, it is the quotient of these two integers, rounded to the nearest.
    ratio: tuple[int, Term, Term] | None = None

    @classmethod
    def of(cls, bits: int, term: Term, plain: bool = True, taints: tuple[Taint, ...] = ()) -> "Number":
        return cls(bits, term, term, plain, taints)

    @classmethod
    def any(cls, bits: int, taints: tuple[Taint, ...] = ()) -> "Number":
        term = unknown(*limits(bits, True))
        return cls(bits, term, term, True, taints, opaque=True)

    @classmethod
    def stored_as(cls, bits: int, kinds: Collection[Kind], taints: tuple[Taint, ...] = ()) -> "Number":
        """Any value that comes back from where numbers of these kinds were put."""
        if "large" not in kinds:
            return replace(cls.any(bits, taints), plain=not kinds)
        term = unknown(limits(bits, "negative" in kinds)[0], 2**bits - 1)
        return cls(bits, term, term, False, taints, opaque=True)

    @property
    def kinds(self) -> set[Kind]:
        """The numbers that it may be which only one signedness reads rightly."""
        kinds: set[Kind] = {"negative"} if self.may_be_negative else set()
        if not self.plain and self.exact.high >> self.bits - 1 > 0:
            kinds.add("large")
        return kinds

    @property
    def parted(self) -> bool:
        return self.exact is not self.machine

    @property
    def may_be_negative(self) -> bool:
        return not self.plain and self.exact.low < 0

    @property
    def constant(self) -> int | None:
        """Its bits, if they are the same in every thread."""
        return None if self.machine.parts else self.machine.offset % 2**self.bits

    def tightened(self, guard: Guard) -> "Number":
        machine = guard.tighten(self.machine)
        exact = guard.tighten(self.exact) if self.parted else machine
        real = self.real
        for when, low, high in self.compared:
            if guard.given(~when) is None:
                _, least, most = real or ("", -math.inf, math.inf)
                real = f"f{self.bits}", max(low, least), min(high, most)
        same = machine is self.machine and exact is self.exact and real == self.real
        return self if same else replace(self, machine=machine, exact=exact, real=real)

    def hidden(self, guard: Guard, reader: Instruction, signed_only: bool = False) -> tuple[Taint, ...]:
        """Its taints, with one for any wrap in it: for where its exact value is followed no further."""
        low, high = limits(self.bits, True)
        wraps = [~self.exact.equals(self.machine)] if self.parted else []
        if not self.plain:
            wraps.append(~guard.tighten(self.exact).between(low, high if signed_only else high - low))
        why = f"a value may not fit in {self.bits} bits"
        origin = self.origin or reader
        kind: Literal["wrap", "overflow"] = "overflow" if origin.must_not_wrap else "wrap"
        return self.taints + tainted(guard.condition & any_of(wraps), origin, why, kind)


def tainted(
    when: Condition,
    instruction: Instruction,
    why: str,
    kind: Literal["wrap", "overflow", "rounding"] = "wrap",
) -> tuple[Taint, ...]:
    return (Taint(when, instruction, why, kind),) if (~when).members else ()


def taints_of(numbers: Iterable[Number]) -> tuple[Taint, ...]:
    return tuple(dict.fromkeys(taint for value in numbers for taint in value.taints))


def one_of(options: Sequence[tuple[Condition, Number]]) -> Number:
    """The number whose condition holds, as in `choice`."""
    values = [value for _, value in options]
    first = values[0]
    if all(value is first for value in values):
        return first
    machine = choice([(when, value.machine) for when, value in options])
    parted = any(value.parted for value in values)
    real = None
    if reals := [value.real for value in values if value.real]:
        ends = [real_of(value, reals[0][0]) for value in values]
        known = [end for end in ends if end]
        if len(known) == len(ends):
            real = reals[0][0], min(low for low, _ in known), max(high for _, high in known)
    return Number(
        first.bits,
        machine,
        choice([(when, value.exact) for when, value in options]) if parted else machine,
        all(value.plain for value in values),
        taints_of(values),
        next((value.origin for value in values if value.origin), None),
        frozenset().union(*(value.into for value in values)),
        real,
        opaque=any(value.opaque for value in values),
    )


def real_of(value: Number, type_: str) -> tuple[float, float] | None:
    """The bounds of a float, if it is known to be no NaN."""
    if value.constant is None:
        return value.real[1:] if value.real and value.real[0] == type_ else None
    held = float(np.array(value.constant, f"u{value.bits // 8}").astype(raw(type_)).view(dtype_of(type_)))
    return (held, held) if not math.isnan(held) else None


Cell = tuple[int, int]  # an offset in local memory, and a size
Name = str | Cell
Held = Number | Condition


@dataclass
class Path:
    """A register or a cell that is missing holds anything."""

    guard: Guard
    held: dict[Name, Held]

    def fork(self, guard: Guard, live: frozenset[str]) -> "Path":
        return Path(guard, {k: v for k, v in self.held.items() if k in live or isinstance(k, tuple)})

    @staticmethod
    def join(paths: Sequence["Path"]) -> "Path":
        if len(paths) == 1:
            return paths[0]
        guard, own = Guard.join([path.guard for path in paths])
        held: dict[Name, Held] = {}
        for name, some in {name: value for path in paths for name, value in path.held.items()}.items():
            values: list[Any] = [path.held.get(name) or anything_like(some) for path in paths]
            if all(value is some for value in values):
                held[name] = some
            elif isinstance(some, Condition):
                held[name] = any_of(map(all_of, zip(own, values, strict=True)))
            else:
                pairs = zip(paths, values, strict=True)
                held[name] = one_of([(p.guard.condition, value.tightened(p.guard)) for p, value in pairs])
        return Path(guard, held)


def anything_like(value: Held) -> Held:
    """Any value of its width. It may be a negative number if this one may."""
    if isinstance(value, Condition):
        return either_way()
    return replace(Number.any(value.bits), plain=not value.may_be_negative)


def literal(bits: int, pattern: int) -> Number:
    return Number.of(bits, number(pattern - (pattern >> bits - 1 << bits)))
