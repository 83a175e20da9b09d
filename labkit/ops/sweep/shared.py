"""What the 27 ops share. Their sources are in buggy/ and fixed/, and in upstream/ where that differs."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

from labkit.ops.op import Op, Preset, Setting, Settings
from wrapcheck import LabkitError, Step, Tensor, execute_step, whole

WRAP = "an index wraps inside a kernel"
NO_OVERFLOW = "no overflow within reach"
LOOP = "a narrowed bound skips a host loop"
PITCH = "a narrowed length becomes a row pitch"
DIVISOR = "a narrowed count is a divisor"
BRANCH = "a narrowed dimension picks a branch or a shape"
SIZE_CHECK = "a size check refuses the input"

DEVICE = Setting("device", "gpu", "the GPU kernel, or the CPU loop", choices=("gpu", "cpu"))


def sweep_op(name: str, main: str, cpu: str | None = None, lesson: int = 6, **fields: Any) -> Op:
    """One file of the pull request. `main` names its source, and `cpu` that which `device=cpu` runs."""

    def file(version: str, settings: Settings) -> str:
        return f"{version}/{cpu if settings.get('device') == 'cpu' else main}"

    fields = {"file": file, "also_diff": {"device": "cpu"} if cpu else {}, **fields}
    return Op(name=f"sweep/{name}", lesson=lesson, pull_request=76107, **fields)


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
    if any(a.shape != b.shape for a, b in itertools.pairwise(given.values())):
        shapes = ", ".join(f"{name} is {list(tensor.shape)}" for name, tensor in given.items())
        raise LabkitError(f"the shapes must be equal, but {shapes}")


def result(steps: Iterable[Step], name: str) -> Any:
    """Runs steps that hold real arrays, and gives the array called `name`."""
    arrays: dict[str, Tensor] = {}
    for step in steps:
        if step.tensors:
            execute_step(step)
            arrays |= step.tensors
    return arrays[name].fill
