"""What an exercise's task allows, and the cases that follow from that."""

import itertools
import math
import random
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wrapcheck import LabkitError, assignments, whole

INT_MAX = 2**31 - 1
ANY = 2**41 + 2**36  # stands for "any size": the largest one-dimensional grid has fewer threads
Case = Mapping[str, Any]  # an op's settings, as a user would type them
Sizes = dict[str, int]
Test = Callable[[Sizes], bool]
_SEVERAL_BLOCKS = 2**12
_UNROLLED = 17
_FLOAT_ROUNDS = 2**26 - 2  # a float rounds the next number up, as it rounds 2^31 + 1 down


class Size(NamedTuple):
    usual: int  # held while others grow: small, above 1, and unlike the others
    most: int = ANY
    least: int = 1
    looped: bool = False  # a thread loops over it, which is slow to simulate: in a product it grows last


@dataclass(frozen=True)
class Domain:
    """A family of settings. Code that takes different paths needs a domain for each."""

    settings: str  # with expressions of the sizes in braces: "shape={rows},{cols} mismatch={rows//2}"
    sizes: Mapping[str, Size]
    products: Sequence[str] = ()  # each tensor's elements, such as "2*n*p"; by default, all sizes' product
    modes: Sequence[str] = ("",)  # more settings. All run at a small size and a large one; the first at all
    most: int | None = None  # for each product
    allows: Test = lambda sizes: True  # any other limit
    keeps_int: int = 0  # the launcher must pick the `int` kernel while no product is above this
    proved_modes: Sequence[str] = ()  # those to prove for all sizes, if the rest differ only in data

    @property
    def ranges(self) -> dict[str, tuple[int, int]]:
        return {name: (size.least, min(size.most, self.most or ANY * 8)) for name, size in self.sizes.items()}

    def settings_at(self, sizes: Mapping[str, Any], mode: str) -> Case:
        """Like `case`, but the sizes may be the prover's variables. Raises LabkitError outside the domain."""
        if not self._allowed(dict(sizes)):
            raise LabkitError("the task does not allow these sizes")
        return filled_in(f"{self.settings} {mode}", sizes)

    def small(self) -> Iterator[Case]:
        """Every mode, each size at 1 and at its least, and a launch of several blocks."""
        usual = self.usual
        yield from (self.case(usual, mode) for mode in self.modes)
        lows = [
            usual | {name: low}
            for name, size in self.sizes.items()
            for low in (max(size.least, 1), size.least)
        ]
        several = [self._around(product, _SEVERAL_BLOCKS)[1] for product in self._products]
        yield from map(self.case, filter(self._allowed, [*lows, self._ones, *several]))

    def large(self) -> Iterator[Case]:
        """Past each limit of a type in turn, so that the first failure is near the limit that causes it.

        What cannot get so far goes as far as it may.
        """
        if not self.sizes:
            return
        found = [self._around(self._products[0], _FLOAT_ROUNDS)[1], *self._largest_for_int().values()]
        found += [self._around(product, 2**31)[1] for product in self._products]
        found += [s for product in self._products if self.keeps_int for s in self._rounded_to_int(product)]
        for name in self.sizes:
            past = self._index_past([name], 2**31)
            found.append(past if past[name] > 2**31 else self._index_past([name], _FLOAT_ROUNDS))
        found += filter(self._allowed, [self.usual | {next(iter(self.sizes)): 2**32}])  # 0, in 32 bits
        past_32_bits = [self._around(product, 2**32)[1] for product in self._products]
        found += [*past_32_bits, *(self._index_past(names, 2**32) for names in self._groups())]
        found += filter(self._allowed, [self._round(past_32_bits[0]), *self._round_limits()])
        yield from map(self.case, [*found, *self._limits(), self._grown(self.sizes)])
        yield from (self.case(past_32_bits[0], mode) for mode in self.modes)

    def switches(self, picks_int: Callable[[Case], bool]) -> Iterator[Case]:
        """Both sides of the size at which a launcher gives up the `int` kernel, as each product grows."""
        for product, start in self._largest_for_int().items():
            yield from map(
                self.case, self._edge(self._names(product), lambda s: picks_int(self.case(s)), start)
            )

    def at_numbers(self, numbers: Sequence[int]) -> Iterator[Case]:
        """Each size at and beside these numbers, where code that names them may take another path.

        Three times one is a multiple of it that is no power of two, so a mask does not pass for a remainder.
        A small one may count the steps of an unrolled loop, so the other sizes then pass 2^32 too.
        """
        values = sorted({n for number in numbers for n in (number - 1, number, number + 1, 3 * number)})
        together = (dict.fromkeys(self.sizes, number + 1) for number in numbers)
        yield from (self.case(sizes) for sizes in together if self._allowed(sizes))
        for name, size in self.sizes.items():
            for sizes in filter(self._allowed, (self.usual | {name: n} for n in values if n >= size.least)):
                yield self.case(sizes)
                if size.looped and sizes[name] <= _UNROLLED:
                    others = [other for other in self._names(self._products[0]) if other != name]
                    yield self.case(
                        self._edge(others, lambda s: _value(self._products[0], s) <= 2**33, sizes)[1]
                    )

    def drawn(self, draw: random.Random) -> Case:
        """Any case that is allowed. Each size is as likely to have few digits as many."""
        sizes = self.usual
        for name in draw.sample(list(sizes), len(sizes)):
            most = self._grown([name], start=sizes)[name]
            tried = sizes | {name: max(round(most ** draw.random()), self.sizes[name].least)}
            sizes = tried if self._allowed(tried) else sizes
        return self.case(sizes, draw.choice(self.modes))

    def case(self, sizes: Sizes, mode: str | None = None) -> Case:
        text = f"{self.settings} {self.modes[0] if mode is None else mode}"
        return case(re.sub(r"\{(.+?)\}", lambda field: _spelled(whole(field[1], field[1], sizes)), text))

    @property
    def usual(self) -> Sizes:
        return {name: size.usual for name, size in self.sizes.items()}

    @property
    def _ones(self) -> Sizes:
        return {name: max(size.least, 1) for name, size in self.sizes.items()}

    @property
    def _products(self) -> Sequence[str]:
        return self.products or (["*".join(self.sizes)] if self.sizes else [])

    def _names(self, product: str) -> list[str]:
        return [factor for factor in product.split("*") if factor in self.sizes]

    def _round(self, sizes: Sizes) -> Sizes:
        """Powers of two, which take any fast path. Only a size that is looped over stays as it is."""
        return {
            name: n if self.sizes[name].looped else 2 ** (n - 1).bit_length() for name, n in sizes.items()
        }

    def _round_limits(self) -> Iterator[Sizes]:
        """Each size as large a power of two as it can be, with the others small powers of two."""
        for name in self.sizes:
            others = {other: 2 ** n.bit_length() for other, n in self.usual.items()}
            if self._allowed(others) and not self.sizes[name].looped:
                yield others | {name: 2 ** (self._grown([name], start=others)[name].bit_length() - 1)}

    def _largest_for_int(self) -> dict[str, Sizes]:
        return {
            product: self._around(product, self.keeps_int)[0] for product in self._products if self.keeps_int
        }

    def _rounded_to_int(self, product: str) -> list[Sizes]:
        """This product alone past 2^31, as far as a `float` still rounds it down to that."""
        names = self._names(product)
        start = self._ones | {name: self.sizes[name].usual for name in names}
        free = [name for name in names if not self.sizes[name].looped]
        grown = (self._grown([name], lambda s: _value(product, s) <= 2**31 + 128, start) for name in free)
        return [sizes for sizes in grown if _value(product, sizes) > 2**31]

    def _groups(self) -> Iterator[tuple[str, ...]]:
        """Each size, and each part of a product. A looped size would add nothing to a part."""
        yield from zip(self.sizes)
        for names in map(self._names, self._products):
            for count in range(2, len(names)):
                yield from itertools.combinations([n for n in names if not self.sizes[n].looped], count)

    def _limits(self) -> Iterator[Sizes]:
        """Each size that has a limit, at it: beside the others, and alone if it then gets further."""
        for name, size in self.sizes.items():
            if size.most < ANY:
                beside, alone = self._grown([name]), self._grown([name], start=self._ones)
                yield from (beside, alone) if alone[name] > beside[name] else (beside,)

    def _allowed(self, sizes: Sizes) -> bool:
        def fits(product: str) -> bool:
            if self.most:
                return _value(product, sizes) <= self.most
            return math.prod(sizes[name] for name in self._names(product)) <= ANY

        within = all(size.least <= sizes[name] <= size.most for name, size in self.sizes.items())
        return within and all(map(fits, self._products)) and self.allows(sizes)

    def _around(self, product: str, threshold: int) -> tuple[Sizes, Sizes]:
        return self._edge(self._names(product), lambda sizes: _value(product, sizes) <= threshold)

    def _index_past(self, names: Sequence[str], limit: int) -> Sizes:
        """Sizes at which the product of the last indices, and not only of the sizes, reaches `limit`."""
        return self._edge(names, lambda sizes: math.prod(sizes[name] - 1 for name in names) < limit)[1]

    def _edge(self, names: Sequence[str], holds: Test, start: Sizes | None = None) -> tuple[Sizes, Sizes]:
        """The last sizes at which `holds` does, and the next, if any are allowed."""
        last = self._grown(names, holds, start)
        steps = (last | {name: last[name] + 1} for name in self._in_turn(names))
        return last, next(filter(self._allowed, steps), last)

    def _in_turn(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=lambda name: self.sizes[name].looped)

    def _room(self, sizes: Sizes, name: str) -> int:
        return self.sizes[name].most - sizes[name]

    def _plus(self, sizes: Sizes, names: Iterable[str], amount: int) -> Sizes:
        return sizes | {name: sizes[name] + min(amount, self._room(sizes, name)) for name in names}

    def _grown(
        self, names: Iterable[str], holds: Test = lambda sizes: True, start: Sizes | None = None
    ) -> Sizes:
        """Grows these sizes together, and then each alone, for as long as `holds` does."""
        sizes, names = start or self.usual, self._in_turn(names)
        together = [name for name in names if not self.sizes[name].looped]
        for group in (together or names, *([name] for name in names)):
            sizes = self._furthest(sizes, group, holds)
        return sizes

    def _furthest(self, start: Sizes, names: Sequence[str], holds: Test) -> Sizes:
        def too_far(amount: int) -> bool:
            sizes = self._plus(start, names, amount)
            return not (self._allowed(sizes) and holds(sizes))

        room, bound = max(self._room(start, name) for name in names), 1
        while bound <= room and not too_far(bound):  # doubles first, since `holds` may run a launcher
            bound *= 2
        amounts = range(min(bound, room + 1))
        return self._plus(start, names, bisect_left(amounts, True, bound // 2 + 1, key=too_far) - 1)


def case(text: str) -> Case:
    """From words of the form NAME=VALUE."""
    return assignments(text.split())


def filled_in(text: str, sizes: Mapping[str, Any]) -> Case:
    """From words such as `shape={rows},3`, with each expression in braces worked out."""

    def value(name: str, spelled: str) -> Any:
        numbers = tuple(whole(part.strip("{}"), name, sizes) for part in spelled.split(","))
        return numbers if numbers[1:] else numbers[0]

    return {name: value(name, given) if "{" in given else given for name, given in case(text).items()}


def modes(**choices: Sequence[str]) -> list[str]:
    """Every combination of these settings' values."""
    words = ([f"{name}={value}" for value in values] for name, values in choices.items())
    return [" ".join(combination) for combination in itertools.product(*words)]


def _value(product: str, sizes: Sizes) -> int:
    return math.prod(sizes[factor] if factor in sizes else int(factor) for factor in product.split("*"))


def _spelled(number: int) -> str:
    """2^31+1 for a large number that is near a power of two."""
    power = round(math.log2(max(number, 1)))
    rest = number - 2**power
    return str(number) if power < 20 or abs(rest) > 99 else f"2^{power}{rest:+}".removesuffix("+0")
