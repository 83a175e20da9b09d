"""An input that only renorm's exercise uses: an x that is not zero in several slices."""

from dataclasses import replace

import numpy as np

from labkit.ops.exercise import Variation
from labkit.ops.op import Settings
from labkit.ops.sweep.shared import around
from wrapcheck import Array, Step


def _scatter(steps: list[Step], settings: Settings) -> list[Step]:
    first, *others = steps
    x, count = first.tensors["x"], int(settings["nonzero"])
    if not x.size:
        return steps
    _, length, after = around(x.shape, settings["axis"])
    values = [((x.size - 1) * k // (count - 1), -1 - k) for k in range(count)]

    def sums(i: Array) -> Array:
        return sum(np.where(i == at // after % length, value**2, 0.0) for at, value in dict(values).items())

    args = {**(first.args or {}), "x": replace(x, set=values)}
    return [replace(first, args=args, expect={"sums": replace(first.expect["sums"], values=sums)}), *others]


NONZERO = Variation("nonzero", _scatter)  # how many elements, from first to last; otherwise only the last
