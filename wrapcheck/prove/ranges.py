"""The bounds of the integers that a kernel stores, for the loads that may read them back.

A first walk takes such a load to give anything. What it finds to be stored then holds of every run up to its
first fault, so a second walk may assume it, and so on.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wrapcheck.ir.program import Instruction
from wrapcheck.prove.arithmetic import limits
from wrapcheck.prove.ledger import Access, Place, places_of
from wrapcheck.prove.terms import unknown
from wrapcheck.prove.values import Number

_KEEPS_AN_OPERAND = (".exch.", ".cas.", ".min.", ".max.")


class Range(NamedTuple):
    low: int
    high: int
    bits: int
    plain: bool
    spacing: int = 1  # every value is `low` plus a multiple of this

    @classmethod
    def of(cls, value: Number) -> "Range | None":
        """None if it may be anything. That it fits in its bits is an obligation of whoever lets it go."""
        low, high = limits(value.bits, True)
        low, high = max(value.exact.low, low), min(value.exact.high, high - low)
        if value.opaque or value.into or low > high or high - low >= 2**value.bits - 1:
            return None
        spacing = value.exact.spacing or 1
        low += (value.exact.offset - low) % spacing
        return cls(low, max(low, high), value.bits, value.plain, spacing)

    def number(self) -> Number:
        steps = unknown(0, (self.high - self.low) // self.spacing)
        return Number.of(self.bits, steps * self.spacing + self.low, self.plain)


def union(ranges: Iterable[Range | None]) -> Range | None:
    """None also if there are none, or if their widths differ."""
    given = list(ranges)
    known = [one for one in given if one]
    if len(known) < len(given) or len({one.bits for one in known}) != 1:
        return None
    low, high = min(one.low for one in known), max(one.high for one in known)
    gaps = (math.gcd(one.low - low, one.spacing if one.low < one.high else 0) for one in known)
    return Range(low, high, known[0].bits, all(one.plain for one in known), math.gcd(*gaps) or 1)


def overlaps(a: Place, b: Place) -> bool:
    return a[0] == b[0] and (a[1] == b[1] or None in (a[1], b[1]))


def leaves_its_operand(write: Instruction) -> bool:
    """Whether the memory then holds an operand or its old value, and nothing computed from the two."""
    return write.kind == "store" or any(name in write.opcode for name in _KEEPS_AN_OPERAND)


def is_late(store: Access) -> bool:
    """Whether a load that is walked before it may still see it."""
    return (
        store.instruction.kind == "atomic"
        or store.bypasses
        or any(count.parts for _, count in store.iterations)
    )


@dataclass
class Stores:
    """What each instruction may leave in each place."""

    ranges: dict[tuple[Instruction, Place], Range | None] = field(default_factory=dict)
    late: set[Instruction] = field(default_factory=set)
    unset: frozenset[Instruction] = frozenset()  # these reads may come before any store

    @classmethod
    def of(cls, accesses: Sequence[Access], totals: Mapping[tuple[int, int], Range]) -> "Stores":
        """`totals` bound the atomic sums, by window and bits."""
        stores = cls()
        for access in (access for access in accesses if access.stored):
            stores.add(access, totals.get(access.counter))
        return stores

    def add(self, store: Access, total: Range | None = None) -> None:
        instruction = store.instruction
        if leaves_its_operand(instruction):
            stored = union(map(Range.of, store.stored))
        else:
            stored = total if instruction.counts == "add" else None
        for place in places_of(instruction, store.window):
            self.ranges[instruction, place] = union([stored, self.ranges.get((instruction, place), stored)])
        if is_late(store):
            self.late.add(instruction)

    def at(self, places: Sequence[Place], only_late: bool = False) -> list[Range | None]:
        return [
            stored
            for (instruction, place), stored in self.ranges.items()
            if any(overlaps(place, own) for own in places) and (instruction in self.late or not only_late)
        ]
