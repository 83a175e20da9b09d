"""What every op provides. An op is a folder with its `.cu` files and a subclass of `Op`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from labkit import check, gpu
from labkit.check import Step
from labkit.errors import LabkitError
from labkit.kernel import Kernel
from labkit.ops import recordings
from labkit.report import Report

VERSIONS = ("buggy", "upstream", "fixed", "tuned")
INCLUDE = Path(__file__).with_name("include")
Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Setting:
    """One `NAME=VALUE` of an op."""

    name: str
    default: str  # as a user would type it
    help: str
    parse: Callable[[Any, str], Any] | None = None  # (value, name) -> value; raises LabkitError
    choices: tuple[str, ...] = ()  # in place of `parse`

    def read(self, value: Any) -> Any:
        if self.parse:
            return self.parse(value, self.name)
        word = getattr(value, "__name__", str(value)).strip().lower()  # np.float16 and True are fine too
        word = {"1": "true", "0": "false"}.get(word, word) if "true" in self.choices else word
        if word not in self.choices:
            raise LabkitError(f"{self.name} cannot be {value!r}: use one of {', '.join(self.choices)}")
        return word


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
    """A subclass sets the attributes, and writes `steps` and a `__call__` that takes real arrays."""

    name: str  # "lerp", "sweep/fold"
    summary: str  # one line
    lesson: int  # its notebook's number
    pull_request: int | None = None  # upstream's
    settings: Sequence[Setting]
    presets: Sequence[Preset]
    exercises: Sequence[Exercise] = ()
    listed = True  # False for one that only carries a lesson's exercises

    def steps(self, code: Kernel, version: str, settings: Settings) -> list[Step]:
        """What to run for these parsed settings, with tensors as formulas. `code` is the version's file."""
        raise NotImplementedError

    def path(self, version: str, settings: Settings) -> Path:
        """The version's file. Where upstream's fix is complete, `upstream` is fixed.cu."""
        own = self.folder / f"{version}.cu"
        return self.folder / "fixed.cu" if version == "upstream" and not own.exists() else own

    @property
    def folder(self) -> Path:
        return Path(__file__).with_name(self.name.partition("/")[0])

    @property
    def versions(self) -> tuple[str, ...]:
        """Those of buggy, upstream, fixed and tuned that this op has."""
        defaults = self.parse({})
        return tuple(version for version in VERSIONS if self.path(version, defaults).exists())

    def parse(self, given: Settings) -> dict[str, Any]:
        """Every setting's value, from text or Python values, with defaults filled in."""
        given = {name.removesuffix("_"): value for name, value in given.items()}
        if unknown := given.keys() - {setting.name for setting in self.settings}:
            known = ", ".join(setting.name for setting in self.settings)
            raise LabkitError(f"{self.name} has no setting {min(unknown)!r}; it has {known}")
        return {
            setting.name: setting.read(given.get(setting.name, setting.default)) for setting in self.settings
        }

    def code(self, version: str, settings: Settings, source: str | None = None) -> Kernel:
        """The version's file with its headers; or `source`, compiled in its place."""
        if version not in self.versions:
            raise LabkitError(f"{self.name} has no version {version!r}; it has {', '.join(self.versions)}")
        path = self.path(version, settings)
        if source is None:
            return Kernel.from_file(path, include_dirs=[INCLUDE])
        return Kernel.from_text(source, file="exercise.cu", include_dirs=[path.parent, INCLUDE])

    def source(self, version: str = "buggy", **settings: Any) -> str:
        """The text of the `.cu` file that this version runs."""
        return self.code(version, self.parse(settings)).source

    def diff_sources(self, old: str, new: str, **settings: Any) -> dict[str, tuple[str, str]]:
        """The two versions' texts, by file."""
        before, after = (self.code(version, self.parse(settings)) for version in (old, new))
        return {f"{before.file} -> {after.file}": (before.source, after.source)}

    def run(
        self,
        version: str = "buggy",
        backend: str = "sim",
        *,
        source: str | None = None,
        arch: str | None = None,
        guards: bool = True,
        progress: Callable[[str], None] | None = None,
        **settings: Any,
    ) -> Report:
        """Runs at true size. `source` replaces the version's file. `pass_` stands for `pass`.

        On the gpu backend, `guards=False` lets a stray write land in a neighbouring tensor, and `progress`
        is told how a long run is getting on.
        """
        parsed = self.parse(settings)
        steps = self.steps(self.code(version, parsed, source), version, parsed)
        if backend == "recorded":
            if arch or not guards:
                raise LabkitError("a recording has its own target, and its guards were on")
            entry = recordings.read(self.folder).get(recordings.fingerprint(self.name, parsed, steps))
            report = recordings.recorded_report(entry, steps)
        else:
            arch = check.target(backend, arch, guards)
            report = check.run_steps(steps, backend, arch, guards, progress)
        # Reports print numbers with commas, so people type them that way too.
        misread = tuple(
            f"{name}={text} was read as a shape of {text.count(',') + 1} dimensions. "
            f"For one number, write {text.replace(',', '_')}."
            for name, text in settings.items()
            if isinstance(text, str) and re.fullmatch(r"\s*\d{1,3}(,\d{3}){3,}\s*", text)
        )
        return replace(
            report,
            notes=misread + report.notes,
            title=self._title("your source" if source else version, parsed),
        )

    def _title(self, version: str, settings: Settings) -> str:
        """Names the sizes, the dtype and whatever else is not at its default."""
        defaults = self.parse({})
        shown = (
            f"{name}={_spelled(value)}"
            for name, value in settings.items()
            if value is not None and (name in ("shape", "grid", "dtype") or value != defaults[name])
        )
        return " ".join([f"{self.name} ({version})", *shown])

    def gpu_bytes(self, **settings: Any) -> int:
        """The memory that a GPU would need for the tensors, as plain allocations."""
        parsed = self.parse(settings)
        steps = self.steps(self.code("buggy", parsed), "buggy", parsed)
        return max(sum(tensor.nbytes for tensor in step.tensors.values()) for step in steps)

    def raw_kernel(self, version: str = "fixed", *, debug: bool = False, **settings: Any) -> Any:
        """The `cupy.RawKernel` that this version launches for these settings: the text that is simulated.

        CuPy checks no argument types, and a stray access breaks CUDA until the process restarts.
        """
        parsed = self.parse(settings)
        steps = [s for s in self.steps(self.code(version, parsed), version, parsed) if s.args and not s.host]
        if not steps:
            raise LabkitError(f"with these settings {self.name} is host code only: it has no kernel")
        return gpu.raw_kernel(check.kernel_of(steps[0]), debug)

    def __repr__(self) -> str:
        return f"<op {self.name}: {self.summary}>"


def _spelled(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
