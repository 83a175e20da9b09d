"""One widening of the source, and what it reaches.

The checker compares each value with its exact one. So a clean launch computes the exact values, and it still
does after an integer is widened. That argument fails only where code depends on the width itself, as a hash,
`sizeof` or `printf` does. Each language follows a widened value, and gives up the edit at such a use.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from wrapcheck.model.report import Finding

Role = Literal["product", "sum", "target", "other"]  # a target is what a value is stored in or converted to


class DependsOnWidth(Exception):
    """A widened value has a use that may give another result in 64 bits."""


class Span(NamedTuple):
    """Puts `text` in place of some bytes of a `Source.code`. It adds and removes no line."""

    file: str
    start: int
    stop: int
    text: str


class Operation(NamedTuple):
    """Something in the source that an edit gives 64 bits."""

    file: str
    lines: range
    place: tuple[int, ...]  # tells it from others on those lines
    role: Role
    expression: str = ""  # the whole arithmetic expression that it is a part of
    may_be_intentional: bool = False  # a wrap here could be intentional, as one in an index could not

    def is_at(self, finding: Finding) -> bool:
        return self.file == finding.file and finding.line in self.lines


@dataclass(frozen=True)
class Edit:
    spans: tuple[Span, ...]
    widens: frozenset[Operation] = field(default=frozenset(), compare=False)
    variable: str = field(default="", compare=False)  # which it declares
    caution: str = field(default="", compare=False)  # what it asks of code that was not checked
    needs: tuple["Edit", ...] = field(default=(), compare=False)  # the source may not compile without them
    probe: "Edit | None" = field(default=None, compare=False)  # compiles only if the types suit the edit

    def touches(self, lines: frozenset[tuple[str, int]]) -> bool:
        return any((one.file, line) in lines for one in self.widens for line in one.lines)

    def may_hide_a_wrap(self, findings: Iterable[Finding], made: frozenset["Edit"]) -> bool:
        """A report has one finding for a line. An intentional wrap beside it would be removed unseen."""
        new = self.widens.difference(*(edit.widens for edit in made))
        for finding in findings:
            here = [one for one in new if one.expression and one.is_at(finding)]
            if len({one.expression for one in here}) > 1 and any(one.may_be_intentional for one in here):
                return True
        return False


def ranked(edits: list[Edit], finding: Finding, made: frozenset[Edit]) -> list[Edit]:
    """Those that widen something more on the finding's line, the likeliest first. Ties keep their order."""
    wide = {operation for edit in made for operation in edit.widens}
    roles = ("target",) if finding.kind == "narrowing" else ("product", "sum")

    def on_the_line(edit: Edit) -> list[Role]:
        return [one.role for one in edit.widens - wide if one.role != "other" and one.is_at(finding)]

    def unlikeliness(edit: Edit) -> tuple[int, ...]:
        fitting = [role for role in on_the_line(edit) if role in roles]
        products = sum(one.role == "product" for one in edit.widens - wide)
        is_named = edit.variable == finding.variable
        return not fitting, not is_named, bool(edit.caution), -fitting.count("product"), -products

    return sorted(filter(on_the_line, edits), key=unlikeliness)
