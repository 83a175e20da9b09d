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


class Noise:
    """Signs that a value is no index, as flags. interp/intent.py sets them."""

    HASH = 1
    SCRAMBLED = 2  # it may be the start of a hash
    PACKED = 4
    NEGATIVE = 8  # it was below zero, and has been widened as unsigned
    SHORTENED = 16  # data that was cut to 8 or 16 bits
    DISTANCE = 32  # between two counters, one of which has gone round
    CLAMPED = 64  # with SCRAMBLED: a float from the data that did not fit an integer


class Value:
    """Without a shadow, the exact value is the bits read as signed."""

    __slots__ = ("bits", "noise", "shadow", "unrounded")

    def __init__(
        self, bits: Lanes, shadow: Shadow | None = None, noise: int = 0, unrounded: Unrounded | None = None
    ) -> None:
        self.bits, self.shadow, self.noise, self.unrounded = bits, shadow, noise, unrounded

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
            return self if len(self.bits) == 1 else Value(self.bits[index], None, self.noise)
        shadow = self.shadow and Shadow(*(take(part, index) for part in self.shadow))
        unrounded = self.unrounded and Unrounded(*(take(part, index) for part in self.unrounded))
        return Value(take(self.bits, index), shadow, self.noise, unrounded)


ROUNDED = Unrounded(np.zeros(1), NO_ORIGIN)


def noise_of(values: Sequence[Value]) -> int:
    noise = 0
    for value in values:
        noise |= value.noise
    return noise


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
    return Value(joined([value.bits for value in values]), shadow, noise_of(values), unrounded)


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
