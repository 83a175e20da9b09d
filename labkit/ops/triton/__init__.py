"""Lesson 11's Triton kernels. Each file in kernels/ is read as text, so that none needs Triton here."""

import inspect
from collections.abc import Callable
from dataclasses import replace

from labkit.ops.op import Op, Setting, Settings
from labkit.ops.triton import launches
from labkit.ops.triton.exercises import EXERCISES
from wrapcheck import Kernel, LabkitError, Step, triton_step, whole


def _size(value: object, name: str) -> int:
    if (size := whole(value, name)) < 1:
        raise LabkitError(f"{name} must be at least 1, not {size}")
    return size


def _kernel(launch_at: Callable[..., launches.Described]) -> Op:
    name = launch_at.__name__

    def steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
        grid, args, right = launch_at(**settings)
        return [triton_step(replace(code, name=name, file=f"{name}.py"), grid, args, {"out": right})]

    sizes = inspect.signature(launch_at).parameters.values()
    return Op(
        name=f"triton/{name}",
        summary="a kernel in Triton",
        lesson=11,
        listed=False,
        versions=("buggy",),
        settings=[Setting(size.name, str(size.default), "a size", _size) for size in sizes],
        steps=steps,
        file=lambda *_: f"kernels/{name}.py",
        exercises=[exercise for exercise in EXERCISES if exercise.name == f"triton/{name}/fix"],
    )


OPS = (_kernel(launches.twice), _kernel(launches.column), _kernel(launches.repeat), _kernel(launches.gate))
