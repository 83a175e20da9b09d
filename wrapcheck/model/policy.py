"""What the user has said about a check: which wraps are intentional, and whether sampling will do."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath

from wrapcheck.model.errors import LabkitError

MARK = "labkit: wraps"
_MARKED = re.compile(r"(//|/\*|#)(.*[^\w\s])?\s*labkit:\s*wraps\b")  # not in the middle of a sentence
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')
_PLACE = re.compile(r"(?:(.+):)?([1-9]\d{0,8})")


@dataclass(frozen=True)
class Policy:
    """The wraps on `lines` are intentional. A file of "" is the main one."""

    strict: bool = False  # any other wrap that reaches a sink is a bug, and never a question
    lines: frozenset[tuple[str, int]] = frozenset()
    comments: bool = False  # comments in the source may mark more lines
    rounds: bool = False  # an integer may round when it becomes a float, because the reference does the same
    allow_unproved: bool = False

    def within(self, sources: Mapping[str, str]) -> "Policy":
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
                if _MARKED.search(_STRING.sub("", line)):
                    lines.add((file, number))
        return replace(self, lines=frozenset(lines), comments=False)


def marked_lines(given: object) -> frozenset[tuple[str, int]]:
    """From a list such as `[12, "hash.cuh:7"]`."""
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [None]
    places = [match for item in items if type(item) in (int, str) and (match := _PLACE.fullmatch(str(item)))]
    if len(places) < len(items):
        raise LabkitError(f'wraps must be a list of lines, such as [12, "hash.cuh:7"], not {given!r}')
    return frozenset((place[1] or "", int(place[2])) for place in places)
