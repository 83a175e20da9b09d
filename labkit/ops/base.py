"""What every op provides. An op is a folder with its `.cu` files and a subclass of `Op`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from labkit.report import Report

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Setting:
    """One `NAME=VALUE` of an op."""

    name: str
    default: str  # as a user would type it
    help: str
    parse: Callable[[Any, str], Any] | None = None  # (value, name) -> value; raises LabkitError
    choices: tuple[str, ...] = ()  # in place of `parse`


@dataclass(frozen=True)
class Preset:
    """Settings worth trying: just under, at or over a threshold. It states no result."""

    label: str
    settings: Mapping[str, str]


@dataclass(frozen=True)
class Candidate:
    """An answer to an exercise, as replacements in its starter."""

    label: str  # says what it changes, not whether that works
    edits: Sequence[tuple[str, str]]  # each old text must occur in the starter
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
    demand: Callable[[Settings, Report], str | None] | None = field(default=None, compare=False)

    def source(self, candidate: Candidate) -> str:
        text = self.starter
        for old, new in candidate.edits:
            if old not in text:
                raise ValueError(f"{self.name}: {old!r} is not in the starter")
            text = text.replace(old, new)
        return text


class Op:
    name: str  # "lerp", "sweep/fold"
    summary: str  # one line
    pull_request: int  # upstream's
    settings: Sequence[Setting]
    presets: Sequence[Preset]
    exercises: Sequence[Exercise] = ()

    @property
    def versions(self) -> tuple[str, ...]:
        """Those of buggy, upstream, fixed and tuned that this op has."""
        raise NotImplementedError

    def parse(self, given: Settings) -> dict[str, Any]:
        """Every setting's value, from text or Python values, with defaults filled in."""
        raise NotImplementedError

    def source(self, version: str = "buggy", **settings: Any) -> str:
        """The text of the `.cu` file that this version runs."""
        raise NotImplementedError

    def run(
        self,
        version: str = "buggy",
        backend: str = "sim",
        *,
        source: str | None = None,
        arch: str | None = None,
        **settings: Any,
    ) -> Report:
        """Runs at true size. `source` replaces the version's file. `pass_` stands for `pass`."""
        raise NotImplementedError

    def gpu_bytes(self, **settings: Any) -> int:
        """The memory that a GPU would need for the tensors, as plain allocations."""
        raise NotImplementedError
