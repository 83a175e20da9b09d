"""When a wrap is taken to be meant: the one table of rules, and what a user can say about it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

from wrapcheck.model.errors import LabkitError

Rule = Literal[
    "marked",
    "hash",
    "bits",
    "remainder",
    "below_zero",
    "counter",
    "small_type",
    "ring",
    "clamped",
    "rounding",
]
# Each completes "A wrap on line 7 is taken to be meant: ...". None excuses signed overflow, and all but the
# first are guesses. interp/intent.py has the numbers, and docs/proof.md an example of each.
RULES: dict[Rule, str] = {
    "marked": "the line is marked so",
    "hash": "it looks like a hash or a random number",
    "bits": "bits seem to be packed into a word, or taken out of one",
    "remainder": "an unsigned remainder scatters it over a much smaller range",
    "below_zero": "a negative value is read as unsigned, as in a test of a range",
    "counter": "it is only subtracted or compared for equality, as a free-running counter is",
    "small_type": "it is kept in a type that is seldom used for indices",
    "ring": "it lands inside a small tensor, and would not without the wrap",
    "clamped": "a float from the data does not fit an integer, and a GPU clamps it",
    "rounding": "it is the rounding of a position to a float, which this op's reference shares",
}
MARK = "labkit: wraps"
_MARKED = re.compile(r"(//|/\*|#).*\blabkit:\s*wraps\b")
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')
_PLACE = re.compile(r"(?:(.+):)?([1-9]\d{0,8})")


@dataclass(frozen=True)
class Intent:
    """`lines` are marked as meant to wrap; a file of "" is the main one. `comments` may mark more."""

    strict: bool = False  # no other wrap is excused
    lines: frozenset[tuple[str, int]] = frozenset()
    comments: bool = False
    rounds: bool = False  # positions are floats by definition, and a reference checks them

    def within(self, sources: Mapping[str, str]) -> "Intent":
        """With every marked line, by the names that these sources have."""
        main, lines = next(iter(sources), ""), set()
        for given, number in self.lines:
            name = given or main
            files = [name] if name in sources else [file for file in sources if PurePath(file).name == name]
            if files[1:]:
                raise LabkitError(f'in wraps, "{name}:{number}" could be {" or ".join(files)}: name one')
            lines |= {(file, number) for file in files}
        for file, text in sources.items():
            for number, line in enumerate(text.split("\n") if self.comments and "labkit:" in text else (), 1):
                lines |= {(file, number)} if _MARKED.search(_STRING.sub("", line)) else set()
        return replace(self, lines=frozenset(lines), comments=False)


def marked_lines(given: object) -> frozenset[tuple[str, int]]:
    """From a list such as `[12, "hash.cuh:7"]`."""
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [None]
    places = [match for item in items if type(item) in (int, str) and (match := _PLACE.fullmatch(str(item)))]
    if len(places) < len(items):
        raise LabkitError(f'wraps must be a list of lines, such as [12, "hash.cuh:7"], not {given!r}')
    return frozenset((place[1] or "", int(place[2])) for place in places)
