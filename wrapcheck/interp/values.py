"""A register's content across lanes: the machine's bits, and beside them the exact integer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# One entry a lane, or a single entry that holds for every lane. Never changed once made.
Lanes = NDArray[Any]
UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
NO_ORIGIN = np.zeros(1, np.int32)


class Shadow(NamedTuple):
    """What a register would hold had every integer 64 bits. An origin is an instruction's id, or 0."""

    exact: Lanes
    left_signed: Lanes  # where the value stopped fitting the signed type
    left_both: Lanes  # where it stopped fitting the unsigned type too


class Unrounded(NamedTuple):
    """What a float would be had an integer lost no bits on becoming one, in the lanes that have an origin."""

    exact: Lanes
    origin: Lanes


class Flag:
    """What is known of a value beyond its bits."""

    NEGATIVE = 1  # where its top bit is set it is a number below zero, and not a pattern of bits
    MIXED = 2  # its bits were mixed or cut, as a hash's are. That makes a wrap in it a question.


class Value:
    """Without a shadow, the exact value is the bits read as signed."""

    __slots__ = ("_most", "bits", "flags", "shadow", "unrounded")

    def __init__(
        self,
        bits: Lanes,
        shadow: Shadow | None = None,
        flags: int = 0,
        unrounded: Unrounded | None = None,
        most: int | None = None,
    ) -> None:
        self.bits, self.shadow, self.flags, self.unrounded = bits, shadow, flags, unrounded
        self._most = most

    @property
    def most(self) -> int:
        """A bound on its bits in every lane. Small bounds spare most instructions their exact arithmetic."""
        if self._most is None:
            self._most = int(self.bits[0] if len(self.bits) == 1 else self.bits.max())
        return self._most

    @property
    def has_top_bit(self) -> bool:
        return self.most >> 8 * self.bits.itemsize - 1 > 0

    def as_number(self) -> "Value":
        """The same bits, known to be of a signed type."""
        if self.shadow or not self.has_top_bit:
            return self
        return Value(self.bits, None, self.flags | Flag.NEGATIVE, most=self.most)

    @classmethod
    def of(cls, number: int, size: int) -> "Value":
        return cls(np.array([number % 2 ** (8 * size)], UNSIGNED[size]))

    def machine(self, signed: bool) -> Lanes:
        """The bits as int64, read with this sign."""
        size = self.bits.itemsize
        return (self.bits.view(SIGNED[size]) if signed or size == 8 else self.bits).astype(
            np.int64, copy=False
        )

    @property
    def exact(self) -> Lanes:
        return self.machine(True) if self.shadow is None else self.shadow.exact

    @property
    def full_shadow(self) -> Shadow:
        return self.shadow or Shadow(self.exact, NO_ORIGIN, NO_ORIGIN)

    def take(self, index: Lanes) -> "Value":
        if self.shadow is None and self.unrounded is None:
            return self if len(self.bits) == 1 else Value(self.bits[index], None, self.flags)
        shadow = self.shadow and Shadow(*(take(part, index) for part in self.shadow))
        unrounded = self.unrounded and Unrounded(*(take(part, index) for part in self.unrounded))
        return Value(take(self.bits, index), shadow, self.flags, unrounded)


ROUNDED = Unrounded(np.zeros(1), NO_ORIGIN)


def flags_of(values: Sequence[Value]) -> int:
    flags = 0
    for value in values:
        flags |= value.flags
    return flags


def take(lanes: Lanes, index: Lanes) -> Lanes:
    return lanes if len(lanes) == 1 else lanes[index]


def spread(lanes: Lanes, count: int) -> Lanes:
    return lanes if len(lanes) == count else np.repeat(lanes, count)


def join(values: Sequence[Value], counts: Sequence[int], order: Lanes) -> Value:
    """Values for several sets of lanes, end to end and then put in `order`."""

    def joined(parts: Sequence[Lanes]) -> Lanes:
        if all(len(part) == 1 and part[0] == parts[0][0] for part in parts):
            return parts[0]
        return np.concatenate([spread(part, n) for part, n in zip(parts, counts, strict=True)])[order]

    shadow = unrounded = None
    if any(value.unrounded for value in values):
        unrounded = Unrounded(*map(joined, zip(*(v.unrounded or ROUNDED for v in values), strict=True)))
    if any(value.shadow for value in values):
        shadow = Shadow(*map(joined, zip(*(value.full_shadow for value in values), strict=True)))
    return Value(joined([value.bits for value in values]), shadow, flags_of(values), unrounded)


class Group:
    """Lanes that are at the same instruction, in ascending order, with their registers."""

    __slots__ = ("lanes", "registers")

    def __init__(self, lanes: Lanes, registers: dict[str, Value]) -> None:
        self.lanes, self.registers = lanes, registers

    def part(self, mask: Lanes, live: frozenset[str] | None = None) -> "Group":
        index = np.flatnonzero(mask)
        kept = {name: v.take(index) for name, v in self.registers.items() if live is None or name in live}
        return Group(self.lanes[index], kept)

    @staticmethod
    def merge(groups: Sequence["Group"]) -> "Group":
        if len(groups) == 1:
            return groups[0]
        lanes = np.concatenate([group.lanes for group in groups])
        order = np.argsort(lanes, kind="stable")
        counts = [len(group.lanes) for group in groups]
        # A register that only some paths set is undefined on the others: any value will do there.
        some = {name: value for group in groups for name, value in group.registers.items()}
        registers = {}
        for name, value in some.items():
            unset = Value(value.bits[:1])
            registers[name] = join([group.registers.get(name, unset) for group in groups], counts, order)
        return Group(lanes[order], registers)
