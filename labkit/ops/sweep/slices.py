"""renorm and unstack, which both see a tensor as slices along an axis."""

from dataclasses import replace
from typing import Any

import numpy as np

from labkit.ops import tensors
from labkit.ops.op import Op, Settings
from labkit.ops.sweep.exercises import TAIL
from labkit.ops.sweep.shared import (
    NO_OVERFLOW,
    SIZE_CHECK,
    around,
    axis_setting,
    presets,
    result,
    sweep_op,
)
from labkit.ops.tensors import FLOATS, call, output, patterned
from wrapcheck import PATTERN_PERIOD, Array, Expect, Kernel, LabkitError, Step, Tensor

WIDE_FLOATS = ("float32", "float64")


def _renorm_steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    """Each kernel has inputs of its own, with p = 2 and max_norm = 2."""
    x = patterned(settings["shape"], settings["dtype"])
    _, length, after = around(x.shape, settings["axis"])
    lone = Tensor(x.shape, x.dtype, set=[(x.size - 1, 3)] if x.size else [])
    table = Tensor(length, x.dtype, lambda i: i % PATTERN_PERIOD + 1, period=PATTERN_PERIOD)
    first = _renorm_launches(code, lone, Tensor(length, x.dtype), after, 2, 2)[0]
    _, second, third = _renorm_launches(code, x, table, after, 2, 2)
    sums = Expect(lambda i: np.where(i == length - 1, 9.0, 0.0), rtol=1e-5, accumulated=True)
    factors = Expect(lambda i: np.minimum(1.0, 2 / np.sqrt(table.wide(i))), rtol=1e-5)
    out = Expect(lambda i: x.wide(i) * table.wide(i // after % length), rtol=1e-5)
    checked = ((first, {"sums": sums}), (second, {"factors": factors}), (third, {"out": out}))
    if not x.size:  # nothing is summed, and no factor is used
        return [
            replace(first, expect={"sums": replace(sums, values=np.zeros_like, keeps_fill=True)}),
            replace(third, expect={"out": out}),
        ]
    return [replace(step, expect=expect) for step, expect in checked]


def _renorm_call(op: Op, x: Array, p: float, axis: int, max_norm: float, *, version: str = "fixed") -> Array:
    """Scales down each slice along `axis` whose p-norm is above `max_norm`."""
    if not (p > 0 and max_norm >= 0):
        raise LabkitError(f"p must be above 0 and max_norm at least 0, not {p} and {max_norm}")
    (given,) = tensors.inputs(WIDE_FLOATS, x=x)
    _, length, after = around(given.shape, axis)
    table = output(given, (length,))
    return result(_renorm_launches(op.code(version, {}), given, table, after, p, max_norm), "out")


def _renorm_launches(
    code: Kernel, x: Tensor, table: Tensor, after: int, p: float, limit: float
) -> list[Step]:
    sizes = {"numel": x.size, "length": table.size, "after": after}
    launches: list[tuple[str, int, dict[str, Any]]] = [
        ("sum_powers", x.size, {"x": x, "sums": table, "p": p}),
        (
            "make_factors",
            table.size,
            {"factors": table, "p": p, "max_norm": limit},
        ),
        ("scale", x.size, {"x": x, "factors": table, "out": output(x)}),
    ]
    return [call(code, f"launch_{name}", x.dtype, args | sizes | {"items": n}) for name, n, args in launches]


def _unstack_steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    return [_unstack_step(code, patterned(settings["shape"], settings["dtype"]), settings["axis"])]


def _unstack_call(op: Op, x: Array, axis: int = 0, *, version: str = "fixed") -> list[Array]:
    """The slices of x along `axis`. It is a CPU op, so a CuPy array is copied to the host and back."""
    (given,) = tensors.inputs(FLOATS, x=x)
    xp = tensors.module_of(given.fill)
    hosted = given if xp is np else Tensor.of(given.fill.get())
    return list(xp.asarray(result([_unstack_step(op.code(version, {}), hosted, axis)], "out")))


def _unstack_step(code: Kernel, x: Tensor, axis: int) -> Step:
    before, length, after = around(x.shape, axis)
    out = output(x, (length, *x.shape[:axis], *x.shape[axis:][1:]))

    def right(i: Array) -> Array:
        return x.wide((i // after % before * length + i // (before * after)) * after + i % after)

    args = {"x": x, "out": out, "numel": x.size, "before": before, "length": length}
    return call(code, "unstack", x.dtype, args, {"out": Expect(right)}, cpu=True)


RENORM = sweep_op(
    "renorm",
    "renorm.cu",
    summary="a wrong bound overruns a small buffer, with no overflow; the clamped grid drops the tail",
    mechanism=NO_OVERFLOW,
    lesson=5,
    exercises=(TAIL,),
    settings=(
        tensors.shape_setting("2,257", "the shape of x"),
        tensors.dtype_setting(WIDE_FLOATS),
        axis_setting("-1", "each index along this axis is one slice"),
    ),
    presets=presets("2,256", "2,257", "1,257", "2,512", "2^31-1,256", "2^31,256"),
    steps=_renorm_steps,
    call=_renorm_call,
)


UNSTACK = sweep_op(
    "unstack",
    "unstack.cu",
    summary="a CPU loop's negative length is read as a huge unsigned one; upstream now refuses the size",
    mechanism=SIZE_CHECK,
    settings=(
        tensors.shape_setting("2,2^30", "the shape of x"),
        tensors.dtype_setting(),
        axis_setting("0", "the axis to cut along"),
    ),
    presets=presets("2,2^30-1", "2,2^30", "2,2^31"),
    steps=_unstack_steps,
    call=_unstack_call,
)
