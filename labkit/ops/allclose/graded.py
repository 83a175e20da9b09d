"""An input that only the exercises use: a pair of NaNs, in tensors that are otherwise equal."""

from dataclasses import replace

import numpy as np

from labkit.ops.exercise import Variation
from labkit.ops.op import Settings
from wrapcheck import Step


def _with_nans(steps: list[Step], settings: Settings) -> list[Step]:
    (step,) = steps
    both, right = replace(step.tensors["y"], set={int(settings["nan"]): np.nan}), step.args["equal_nan"]
    expect = replace(step.expect["result"], values=lambda i: np.full_like(i, right, bool))
    return [replace(step, args={**step.args, "x": both, "y": both}, expect={"result": expect})]


NAN = Variation("nan", _with_nans)  # the flat index of the pair
