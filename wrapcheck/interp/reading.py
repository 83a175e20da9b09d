"""Reads a value as signed or unsigned, which is when its machine's value and its exact one can differ.

PTX adds and multiplies `int` and `unsigned` alike, so a value has no signedness until something reads it.
A difference is dropped only if the user has marked its line.
"""

from typing import NamedTuple, Protocol

import numpy as np

from wrapcheck.interp.values import Flag, Lanes, Value
from wrapcheck.ir.isa import Operation
from wrapcheck.ir.program import Instruction, Program
from wrapcheck.model.report import Sink


class Reading(NamedTuple):
    """A value as one instruction sees it. `blame` has each lane's origin, or is None if no lane differs."""

    machine: Lanes
    exact: Lanes
    blame: Lanes | None
    signed: bool = True
    mixed: bool = False


class Listener(Protocol):
    def difference(self, instruction: Instruction, sink: Sink, seen: Reading) -> None:
        """A difference has reached a sink, in the lanes that have an origin."""

    def overflows(self, instruction: Instruction, inputs: list[Value], mask: Lanes) -> None:
        """In the lanes of `mask`, the result does not fit the signed type of its width."""

    def rounds(self, instruction: Instruction, numbers: Lanes, floats: Lanes) -> None:
        """These integers have become these floats. That is no finding, but it may explain a wrong result."""

    def loses_track(self) -> None:
        """A result may have overflowed where exact values cannot show it."""


class Marks:
    """The instructions whose wraps are intentional, and those of them that were seen to wrap."""

    def __init__(self, instructions: frozenset[Instruction], rounds: bool) -> None:
        self.ids, self.rounds = [instruction.id for instruction in instructions], rounds
        self.used: set[int] = set()

    def accept(self, blame: Lanes) -> Lanes:
        """The lanes whose origin is marked."""
        accepted = np.isin(blame, self.ids)
        self.used.update(origins_of(blame[accepted]))
        return accepted


def origins_of(blame: Lanes) -> list[int]:
    top = int(blame.max(initial=0))
    found = [top] if ((blame == top) | (blame == 0)).all() else np.unique(blame).tolist()
    return [origin for origin in found if origin]


def first_set(a: Lanes, b: Lanes | int) -> Lanes:
    return np.where(a != 0, a, b)


def operation_of(instruction: Instruction) -> Operation:
    assert instruction.operation
    return instruction.operation


class Readings:
    def __init__(self, program: Program, marks: Marks, listener: Listener) -> None:
        self.program, self.marks, self.listener = program, marks, listener
        self.exact_path = False  # branch as if nothing had wrapped
        self.read_signed: dict[int, bool] = {}  # by origin: whether it was first read as signed

    def read(self, value: Value, signed: bool, reader: Instruction, as_address: bool = False) -> Reading:
        machine, shadow, bits = value.machine(signed), value.full_shadow, 8 * value.bits.itemsize
        negative = not signed and value.flags & Flag.NEGATIVE and reader.kind != "load" and not as_address
        if not (value.shadow or negative):
            return Reading(machine, machine, None, signed)
        differs = shadow.exact != machine
        if negative and bits == 64:  # as int64 the two look alike
            differs |= shadow.exact < 0
        if not differs.any():
            return Reading(machine, machine, None, signed)
        blame = first_set(shadow.left_signed if signed else shadow.left_both, reader.id) * differs
        if self.marks.ids:
            differs &= ~self.marks.accept(blame)
            blame = blame * differs
        if not differs.any():
            return Reading(machine, machine, None, signed)
        self.read_signed.setdefault(int(blame.max()), signed)
        exact = np.where(differs, shadow.exact, machine)
        return Reading(machine, exact, blame, signed, bool(value.flags & Flag.MIXED))

    def reaches(self, instruction: Instruction, sink: Sink, seen: Reading) -> None:
        if seen.blame is not None:
            self.listener.difference(instruction, sink, seen)

    def made_by(self, register: str, *names: str) -> bool:
        while isinstance(producer := self.program.producer(register), Instruction) and producer.name == "cvt":
            register = producer.sources[0]
        return any(i.name in names and i.space != "param" for i in self.program.all_producers(register))
