"""Reads a value with a sign, which is when its machine's value and its exact one can be seen to differ.

PTX adds and multiplies `int` and `unsigned` alike, so a value has no sign until something reads it with
one. A difference is dropped only through `Excuses`, which lists it.
"""

from typing import NamedTuple, Protocol

import numpy as np

from wrapcheck.interp.intent import Excuses
from wrapcheck.interp.values import (
    SIGNED,
    Lanes,
    Noise,
    Value,
)
from wrapcheck.ir.isa import Operation
from wrapcheck.ir.program import SMALL, Instruction, Program
from wrapcheck.model.policy import Rule
from wrapcheck.model.report import Sink

_ON_BITS = {"and", "or", "xor", "not", "shl", "prmt", "brev", "bfi", "lop3", "shf"}
_MAKE_BITS = {*_ON_BITS, "mov", "shfl", "atom", "vote"}


class Reading(NamedTuple):
    """A value as one instruction sees it. `blame` is None if the two agree in every lane."""

    machine: Lanes
    exact: Lanes
    blame: Lanes | None
    signed: bool = True


class Listener(Protocol):
    def difference(self, instruction: Instruction, sink: Sink, mask: Lanes, seen: Reading) -> None:
        """A difference has reached a sink, and mattered in the lanes of `mask`."""

    def leaves_int(self, instruction: Instruction, mask: Lanes) -> None:
        """In the lanes of `mask`, this would be an overflow if its type were signed."""


def first_set(a: Lanes, b: Lanes | int) -> Lanes:
    return np.where(a != 0, a, b)


def operation_of(instruction: Instruction) -> Operation:
    assert instruction.operation
    return instruction.operation


class Readings:
    def __init__(self, program: Program, excuses: Excuses, listener: Listener) -> None:
        self.program, self.excuses, self.listener = program, excuses, listener
        self.exact_path = False  # branch as if nothing had wrapped
        self.host = False  # host code works with sizes: it has no free-running counters, and few hashes
        self.signs: dict[int, bool] = {}  # by origin: whether it was first read as signed

    def read(self, value: Value, signed: bool, reader: Instruction, source: int = 0) -> Reading:
        """`source` is the value's place among the reader's operands."""
        machine, shadow = value.machine(signed), value.shadow
        narrow = value.bits.itemsize < 8
        if shadow is None and narrow and not signed and self.is_negative(value, reader, source):
            shadow = value.full_shadow
        if shadow is None or not (differs := shadow.exact != machine).any():
            return Reading(machine, machine, None, signed)
        blame = first_set(shadow.left_signed if signed else shadow.left_both, reader.id) * differs
        if self.excuses.marked and (meant := np.isin(blame, list(self.excuses.marked))).any():
            self.excuses.grant("marked", blame, meant)
            differs, blame = differs & ~meant, blame * ~meant
        if narrow and differs.any():
            self.signs.setdefault(int(blame.max()), signed)
        return Reading(
            machine, np.where(differs, shadow.exact, machine), blame if differs.any() else None, signed
        )

    def is_negative(self, value: Value, reader: Instruction, source: int) -> bool:
        """Whether it is a number below zero, and no literal or pattern of bits that has the top one set."""
        is_bits = value.noise & ~Noise.SCRAMBLED
        if reader.kind != "compute" or is_bits or value.bits.view(SIGNED[value.bits.itemsize]).min() >= 0:
            return False
        made = self.program.all_producers(reader.sources[source])
        if any(self.large_literal(i) is not None for i in self.program.behind(reader.sources[source])):
            return False
        return any(
            i in self.excuses.signed_loads or (i.space == "param" and i.names_signed)
            if i.kind == "load"
            else i.name not in _MAKE_BITS and not i.library
            for i in made
        )

    def forgives(self, seen: Reading, rule: Rule | None, mask: Lanes | bool = True) -> Reading:
        """The reading without the differences that a rule excuses."""
        if seen.blame is None or rule is None or not self.excuses.grant(rule, seen.blame, mask):
            return seen
        blame = seen.blame * ~np.asarray(mask)
        exact = np.where(blame != 0, seen.exact, seen.machine)
        return Reading(seen.machine, exact, blame if blame.any() else None, seen.signed)

    def number(self, value: Value, signed: bool, reader: Instruction, source: int, *noise: int) -> Reading:
        """A reading by an instruction at which a hash ends, and so do these kinds of noise."""
        seen = self.read(value, signed, reader, source)
        seen = self.forgives(seen, self.excuses.rule_for(value.noise, Noise.NEGATIVE, *noise))
        return seen if signed else self.without_negatives(value, seen)

    def without_negatives(self, value: Value, seen: Reading) -> Reading:
        if seen.blame is None or value.bits.itemsize == 8:
            return seen
        return self.forgives(seen, "below_zero", (seen.exact < 0) & (seen.exact == value.machine(True)))

    def reaches(self, instruction: Instruction, sink: Sink, seen: Reading) -> None:
        if seen.blame is not None:
            self.listener.difference(instruction, sink, seen.blame != 0, seen)

    def large_literal(self, instruction: Instruction) -> int | None:
        """Which operand, if any, may be a large unsigned number that PTX writes as a negative one."""
        if instruction.name in ("add", "sub", "mul") and not operation_of(instruction).must_not_wrap:
            for k, source in enumerate(instruction.sources):
                bits = (
                    self.program.constants.get(name)
                    if isinstance(name := self.program.producer(source), str)
                    else None
                )
                if bits is not None and bits.itemsize == 4 and 2**31 <= bits[0] < 2**32 - SMALL:
                    return k if operation_of(instruction).sign else None
        return None

    def made_by(self, register: str, *names: str) -> bool:
        while isinstance(producer := self.program.producer(register), Instruction) and producer.name == "cvt":
            register = producer.sources[0]
        return any(i.name in names and i.space != "param" for i in self.program.all_producers(register))
