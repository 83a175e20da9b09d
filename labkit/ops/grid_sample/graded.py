"""An input that only the exercises use: a grid whose points lie outside the image, or are NaN."""

from dataclasses import replace

from labkit.ops.exercise import Variation
from labkit.ops.grid_sample.reference import expected
from labkit.ops.op import Settings
from wrapcheck import Step


def _stretch(steps: list[Step], settings: Settings) -> list[Step]:
    (step,) = steps
    x, inside = step.tensors["x"], step.tensors["grid"]
    grid = replace(inside, fill=lambda i: inside.wide(i) * float(settings["reach"]), range=None)
    args = {**(step.args or {}), "grid": grid}
    return [replace(step, args=args, expect={"out": expected(x, grid, settings)})]


REACH = Variation("reach", _stretch)  # the grid's largest coordinate, which is otherwise 1
