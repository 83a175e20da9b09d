"""An exercise: source for the learner to repair, and the answers that we expect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wrapcheck import Report

Edits = Sequence[tuple[str, str]]


def edited(text: str, edits: Edits) -> str:
    for old, new in edits:
        if old not in text:
            raise ValueError(f"{old!r} is not in the source")
        text = text.replace(old, new)
    return text


@dataclass(frozen=True)
class Candidate:
    """An answer to an exercise, as replacements in its starter."""

    label: str  # says what it changes, not whether that works
    edits: Edits  # each old text must occur in the starter
    why: str  # why it works, or why it falls short; shown only after it has been run


@dataclass(frozen=True)
class Exercise:
    """Source for the learner to repair. It is graded by running it in place of `version`'s file."""

    name: str  # "lerp/widen"
    task: str  # two sentences
    starter: str  # a whole .cu file
    solution: Candidate
    half_fixes: Sequence[Candidate]
    hints: Sequence[str]
    cases: Sequence[Mapping[str, str]]  # the op's settings to grade at: small ones first, then each boundary
    version: str = "buggy"
    # A further demand on a clean run, such as "use the int kernel where it is safe": the complaint, or None.
    demand: Callable[[Mapping[str, Any], Report], str | None] | None = field(default=None, compare=False)

    def source(self, candidate: Candidate) -> str:
        return edited(self.starter, candidate.edits)
