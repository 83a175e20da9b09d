"""Lesson 12's puzzles: a file with a blank body, and a specification."""

import inspect
from dataclasses import replace

from labkit.ops.exercise import Exercise
from labkit.ops.op import Op, Setting, Settings
from labkit.ops.write import specifications
from labkit.ops.write.exercises import EXERCISES
from wrapcheck import Kernel, Step, whole


def _puzzle(exercise: Exercise) -> Op:
    name = exercise.name.rpartition("/")[0]
    stem = name.removeprefix("write/")
    specify = getattr(specifications, stem)

    def steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
        tensors, right = specify(**settings)
        expect = {"out": replace(right, required=True)}
        return [Step(code.function("launch"), {**tensors, **settings}, expect, by_name=True)]

    sizes = inspect.signature(specify).parameters.values()
    return Op(
        name=name,
        summary=exercise.task,
        lesson=12,
        listed=False,
        versions=("buggy",),
        settings=[Setting(size.name, str(size.default), "a size", whole) for size in sizes],
        steps=steps,
        file=lambda *_: f"{stem}.cu",
        exercises=[exercise],
    )


OPS = tuple(map(_puzzle, EXERCISES))
