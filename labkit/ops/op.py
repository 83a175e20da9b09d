"""An op: a `.cu` file for each version, and what to launch them with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MethodType
from typing import Any

from labkit.ops import advice, commas, launchers, recordings
from labkit.ops.exercise import Exercise
from wrapcheck import Kernel, LabkitError, Report, Step, Variable, kernels_of, run_steps, target

WITH_TUNED = ("buggy", "upstream", "fixed", "tuned")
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
class Plane:
    """Two sizes of an op whose map is worth drawing, because neither alone decides the limit."""

    names: tuple[str, str]
    meaning: str  # a sentence that says what the two sizes are
    at: Callable[[Settings, int, int], Settings]  # the settings that give these two sizes, beside the rest
    guide: Callable[[Settings], tuple[str, int]]  # a line to draw: its name, and the two sizes' product on it


@dataclass(eq=False, repr=False, kw_only=True)
class Op:
    name: str  # "lerp", "sweep/fold"; its folder is the first part
    summary: str  # one line
    lesson: int  # its notebook's number
    settings: Sequence[Setting]
    # What to run for a version's file and name and the parsed settings, with tensors as formulas.
    steps: Callable[[Kernel, str, Settings], list[Step]]
    presets: Sequence[Preset] = ()
    versions: tuple[str, ...] = ("buggy", "upstream", "fixed")
    # A version's file in the folder. If upstream has none, its fix was complete: it is the same as fixed.
    file: Callable[[str, Settings], str] = lambda version, _: f"{version}.cu"
    answer: Callable[[str, Settings], str] = lambda text, _: text  # makes a learner's choice in that file
    # The op and its gradients on real arrays. Each takes this Op first.
    call: Callable[..., Any] | None = None
    gradients: Callable[..., Any] | None = None
    complete: Callable[[Settings], Settings] = dict  # fills in and checks settings that depend on others
    also_diff: Settings = field(
        default_factory=dict
    )  # settings that pick a second file which the fix changed
    plane: Plane | None = None
    exercises: Sequence[Exercise] = ()
    pull_request: int | None = None  # upstream's
    mechanism: str = ""  # the kind of bug, to browse by
    listed: bool = True  # False for one that only carries a lesson's exercises

    def __call__(self, *arrays: Any, **options: Any) -> Any:
        """The op on real arrays. NumPy's are simulated in full, and CuPy's use their GPU."""
        if self.call is None:
            raise LabkitError(f"{self.name} is host arithmetic only, and takes no arrays: use its `run`")
        return self.call(self, *arrays, **options)

    @property
    def backward(self) -> Callable[..., Any]:
        """Its gradients, on real arrays."""
        if self.gradients is None:
            raise AttributeError(f"{self.name} has no backward pass")
        return MethodType(self.gradients, self)

    @property
    def folder(self) -> Path:
        return Path(__file__).with_name(self.name.partition("/")[0])

    def path(self, version: str, settings: Settings) -> Path:
        own = self.folder / self.file(version, settings)
        return self.path("fixed", settings) if version == "upstream" and not own.exists() else own

    def parse(self, given: Settings) -> dict[str, Any]:
        """Every setting's value, from text or Python values, with defaults filled in."""
        given = {name.removesuffix("_"): value for name, value in given.items()}
        if unknown := given.keys() - {setting.name for setting in self.settings}:
            known = ", ".join(setting.name for setting in self.settings)
            raise LabkitError(f"{self.name} has no setting {min(unknown)!r}; it has {known}")
        return dict(self.complete({s.name: s.read(given.get(s.name, s.default)) for s in self.settings}))

    def code(self, version: str, settings: Settings, source: str | None = None) -> Kernel:
        """The version's file with its headers; or `source`, compiled in its place."""
        if version not in self.versions:
            raise LabkitError(f"{self.name} has no version {version!r}; it has {', '.join(self.versions)}")
        path = self.path(version, settings)
        if source is None:
            code = Kernel.from_file(path, include_dirs=[self.folder, INCLUDE])
            return replace(code, source=self.answer(code.source, settings))
        return Kernel.from_text(source, file="exercise.cu", include_dirs=[self.folder, INCLUDE])

    def steps_of(self, version: str, settings: Settings, source: str | None = None) -> list[Step]:
        """What to run for the version's file, or for `source` in its place."""
        return self.steps(self.code(version, settings, source), version, settings)

    def source(self, version: str = "buggy", **settings: Any) -> str:
        """The text of the `.cu` file that this version runs."""
        return self.code(version, self.parse(settings)).source

    def diff_sources(self, old: str, new: str, **settings: Any) -> dict[str, tuple[str, str]]:
        """The two versions' texts, by file."""
        found = {}
        for given in (settings, {**self.also_diff, **settings}):
            before, after = (self.code(version, self.parse(given)).texts for version in (old, new))
            # The main files, and then each header that one version has in place of the other's.
            names = [
                [name for k, name in enumerate(a) if k == 0 or name not in b]
                for a, b in ((before, after), (after, before))
            ]
            for was, now in zip(*names, strict=False):
                found[was if was == now else f"{was} -> {now}"] = before[was], after[now]
        return found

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
        """Runs at full size. `source` replaces the version's file. `pass_` stands for `pass`.

        On the gpu backend, `guards=False` lets an out-of-bounds write land in a neighbouring tensor, and
        `progress` is told how a long run is getting on.
        """
        parsed = self.parse(settings)
        steps = self.steps_of(version, parsed, source)
        if backend == "recorded":
            if arch or not guards:
                raise LabkitError("a recording has its own target, and its guard pages were on")
            entry = recordings.read(self.folder).get(recordings.fingerprint(self.name, parsed, steps))
            report = recordings.recorded_report(entry, steps)
        else:
            arch = target(backend, arch, guards)
            report = run_steps(steps, backend, arch, guards, progress)
        misread = self._cautions(settings, parsed)
        return replace(
            advice.advised(_with_variant(report), edited=source is not None),
            cautions=misread + report.cautions,
            notes=misread + report.notes,
            title=self._title("your source" if source else version, parsed),
        )

    def is_own(self, name: str, value: object) -> bool:
        """Whether `value` is this setting's default or a preset's, and so is spelled as intended."""
        defaults = {setting.name: setting.default for setting in self.settings}
        return isinstance(value, str) and any(
            own.get(name) == value for own in (defaults, *(preset.settings for preset in self.presets))
        )

    def _cautions(self, given: Settings, parsed: Settings) -> tuple[str, ...]:
        shapes = (name for name in given if isinstance(parsed.get(name), tuple))
        typed = (name for name in shapes if not self.is_own(name, given[name]))
        return tuple(note for name in typed for note in commas.cautions(name, given[name]))

    def _title(self, version: str, settings: Settings) -> str:
        """Names the sizes, the dtype and whatever else is not at its default."""
        defaults = self.parse({})
        shown = (
            f"{name}={_spelled(value)}"
            for name, value in settings.items()
            if value is not None and (name in ("shape", "grid", "dtype") or value != defaults[name])
        )
        only = self.versions == (version,)  # a file as it stands, which need not have a bug
        return " ".join([self.name if only else f"{self.name} ({version})", *shown])

    def gpu_bytes(self, **settings: Any) -> int:
        """The memory that a GPU would need for the tensors, as plain allocations."""
        parsed = self.parse(settings)
        steps = self.steps_of("buggy", parsed)
        return max(sum(tensor.nbytes for tensor in step.tensors.values()) for step in steps)

    def raw_kernel(self, version: str = "fixed", *, debug: bool = False, **settings: Any) -> Any:
        """The `cupy.RawKernel` that this version launches for these settings: the text that is simulated.

        CuPy checks no argument types, and an out-of-bounds access breaks CUDA until the process restarts.
        """
        parsed = self.parse(settings)
        steps = [step for step in self.steps_of(version, parsed) if step.tensors and not step.cpu]
        if not steps:
            raise LabkitError(f"with these settings {self.name} is host code only: it has no kernel")
        # For an empty tensor, or a size that its size check refuses, a launcher picks no kernel.
        kernels = kernels_of(steps[0]) or [launchers.first_kernel(steps[0].kernel)]
        from wrapcheck import gpu

        return gpu.raw_kernel(kernels[0], debug)

    def for_cupy(self, version: str, **settings: Any) -> tuple[str, tuple[str, ...]]:
        """The `code` and the `options` with which to build a `cupy.RawKernel` of this version's file."""
        from wrapcheck import gpu

        parsed = self.parse(settings)
        return gpu.raw_input(self.code(version, parsed).using(None, f"DTYPE_{parsed['dtype']}"))

    def __repr__(self) -> str:
        return f"<op {self.name}: {self.summary}>"


def _with_variant(report: Report) -> Report:
    """Adds `variant` to what is handed on: 0 for a template's `int` instance, and 1 for its 64-bit one."""
    instances = [name for name in report.launches if name.endswith(">")]
    variants = (Variable("variant", int("long" in name.partition("<")[2])) for name in instances[-1:])
    return replace(report, handed_on=(*report.handed_on, *variants))


def _spelled(value: Any) -> str:
    if not isinstance(value, tuple):
        return str(value)
    text = ",".join(map(str, value))
    return text.replace(",", ", ") if commas.other_reading(text) else text
