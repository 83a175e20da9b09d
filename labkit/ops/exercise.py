"""An exercise: source for the learner to repair, and the answers that we expect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from labkit.ops.domain import Case, Domain, case
from wrapcheck import Step, tidy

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
class Variation:
    """A setting that only an exercise has, for an input that the op's own settings cannot describe."""

    name: str
    apply: Callable[[list[Step], Mapping[str, Any]], list[Step]]  # to the op's steps, if a case sets it


@dataclass(frozen=True)
class Exercise:
    """Source for the learner to repair. It is graded by running it in place of `version`'s file."""

    name: str  # "lerp/widen"
    task: str  # two sentences
    starter: str  # a whole .cu file
    solution: Candidate
    half_fixes: Sequence[Candidate]
    hints: Sequence[str]
    domains: Sequence[Domain]  # all that the task allows
    # Cases to run before the large derived ones, since they best show why the starter and half-fixes fail.
    examples: Sequence[str] = ()
    version: str = "buggy"
    variation: Variation | None = None
    why_sampled: str = ""  # why no proof for all sizes is tried, if the solver cannot give one in time
    puzzle: bool = False  # written from a blank body: it must not race, and each attempt is drawn

    @cached_property
    def cases(self) -> list[Case]:
        """The small cases, then the examples, then the large cases."""
        small = (found for domain in self.domains for found in domain.small())
        large = (found for domain in self.domains for found in domain.large())
        ordered = (*small, *map(case, self.examples), *large)
        return list({frozenset(found.items()): found for found in ordered}.values())

    def source(self, candidate: Candidate) -> str:
        return edited(self.starter, candidate.edits)

    def padded(self, text: str) -> str:
        """An answer with the starter's blank lines at both ends. Shipped PTX is found by the exact text."""
        (lead, _, tail), (_, body, _) = _split(self.starter), _split(tidy(text))
        return lead + body + tail


def _split(text: str) -> tuple[str, str, str]:
    """The leading blank lines, the text itself, and the trailing white space."""
    lead = text[: text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1]
    body = text[len(lead) :].rstrip()
    return lead, body, text[len(lead) + len(body) :]
