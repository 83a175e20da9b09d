"""What the 27 ops share. A `.cu` file holds the code before the fix; each later version is edits to it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labkit.check import Step, execute_step
from labkit.errors import LabkitError
from labkit.kernel import Kernel
from labkit.launch import Tensor
from labkit.ops.base import INCLUDE, Op, Preset, Setting, Settings
from labkit.text import whole

CUDA = Path(__file__).with_name("cuda")
Edits = Sequence[tuple[str, str]]

WRAP = "an index wraps inside a kernel"
NO_OVERFLOW = "no overflow within reach"
LOOP = "a narrowed bound skips a host loop"
PITCH = "a narrowed length becomes a row pitch"
DIVISOR = "a narrowed count is a divisor"
BRANCH = "a narrowed dimension picks a branch or a shape"
GUARD = "a guard refuses the input"

DEVICE = Setting("device", "gpu", "the GPU kernel, or the CPU loop", choices=("gpu", "cpu"))


def widen(*names: str, to: str = "int64_t") -> Edits:
    return [(f"int {name}", f"{to} {name}") for name in names]


def edited(text: str, edits: Edits) -> str:
    for old, new in edits:
        if old not in text:
            raise ValueError(f"{old!r} is not in the source")
        text = text.replace(old, new)
    return text


@dataclass(frozen=True)
class Source:
    """A file in cuda/, what the pull request changed in it, and what a complete fix changes after that."""

    file: str
    upstream: Edits
    fixed: Edits = ()

    def text(self, version: str) -> str:
        edits = {"buggy": [], "upstream": [*self.upstream], "fixed": [*self.upstream, *self.fixed]}
        return edited((CUDA / self.file).read_text(encoding="utf-8"), edits[version])


class Sweep(Op):
    """One file of the pull request."""

    pull_request = 76107
    lesson = 6
    mechanism: str
    main: Source
    cpu: Source | None = None  # what `device=cpu` runs

    def path(self, version: str, settings: Settings) -> Path:
        return CUDA / self._source(settings).file

    def _source(self, settings: Settings) -> Source:
        return self.cpu if self.cpu and settings.get("device") == "cpu" else self.main

    @property
    def versions(self) -> tuple[str, ...]:
        return ("buggy", "upstream", "fixed")

    def code(self, version: str, settings: Settings, source: str | None = None) -> Kernel:
        if source is not None or version not in self.versions:
            return super().code(version, settings, source)
        chosen = self._source(settings)
        return Kernel.from_text(chosen.text(version), file=chosen.file, include_dirs=[CUDA, INCLUDE])

    def diff_sources(self, old: str, new: str, **settings: Any) -> dict[str, tuple[str, str]]:
        """Both the GPU's file and the CPU's, unless `device` picks one."""
        parsed = self.parse(settings)
        each = [parsed] if "device" in settings else [parsed, parsed | {"device": "cpu"}]
        return {self._source(s).file: (self.code(old, s).source, self.code(new, s).source) for s in each}


def presets(*lines: str) -> tuple[Preset, ...]:
    """Each line is a shape and then any other settings, and is its own label: "2,257 axis=0"."""
    return tuple(Preset(line, dict(part.split("=") for part in f"shape={line}".split())) for line in lines)


def positive(value: Any, name: str) -> int:
    number = whole(value, name)
    if not 1 <= number < 2**62:
        raise LabkitError(f"{name} must be at least 1 and below 2^62, not {number}")
    return number


def axis_setting(default: str, help: str) -> Setting:
    return Setting("axis", default, help, whole)


def around(shape: Sequence[int], axis: int) -> tuple[int, int, int]:
    """The shape as [before, length, after], where length is that of the axis."""
    if not -len(shape) <= whole(axis, "axis") < len(shape):
        raise LabkitError(f"the shape {list(shape)} has no axis {axis}")
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis:][1:])


def same_shape(**given: Tensor) -> None:
    if len({tensor.shape for tensor in given.values()}) > 1:
        shapes = ", ".join(f"{name} is {list(tensor.shape)}" for name, tensor in given.items())
        raise LabkitError(f"the shapes must be equal, but {shapes}")


def result(steps: Iterable[Step], name: str) -> Any:
    """Runs steps that hold real arrays, and gives the array called `name`."""
    arrays: dict[str, Tensor] = {}
    for step in steps:
        if step.args is not None:
            execute_step(step)
            arrays |= step.tensors
    return arrays[name].fill
