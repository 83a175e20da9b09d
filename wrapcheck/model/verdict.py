"""The verdict, as one pure function of the evidence.

A Report stores no verdict. The rest of the checker can only add evidence to it, and `decide` reads that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Verdict = Literal["bug", "clean", "inconclusive"]
OpenKind = Literal["wrap", "data", "other"]


@dataclass(frozen=True)
class Unproved:
    """Something that is not shown to be safe. `line` is None if it concerns the check as a whole.

    Its `kind` says what would settle it: a mark on this line ("wrap"), a description of a tensor's values
    ("data"), or something else ("other").
    """

    file: str
    line: int | None
    why: str
    kind: OpenKind = "other"
    advice: str = ""  # what to do about it, in whole sentences
    blocking: bool = False  # sampling is no substitute, because a wrap was seen or the sample is incomplete

    def sentence(self, main_file: str) -> str:
        """Without a line, `why` is already a whole sentence."""
        if self.line is None:
            return self.why
        of_file = "" if self.file == main_file else f" of {self.file}"
        return f"On line {self.line}{of_file}, {self.why}."


class Found(Protocol):
    @property
    def question(self) -> bool:
        """Whether it is a wrap that may be intentional."""


def decide(findings: Sequence[Found], unproved: Sequence[Unproved], allow_unproved: bool) -> Verdict:
    """Clean means that nothing was found and nothing is open, unless the user has accepted sampling."""
    if any(not finding.question for finding in findings):
        return "bug"
    if findings or any(entry.blocking for entry in unproved):
        return "inconclusive"
    if unproved and not allow_unproved:
        return "inconclusive"
    return "clean"
