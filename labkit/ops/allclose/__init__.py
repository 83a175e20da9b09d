"""allclose: a check that says True about pairs it never compared, and a loop step that wraps."""

from dataclasses import replace
from typing import Any

import numpy as np

from labkit.ops import tensors
from labkit.ops.allclose.exercises import EXERCISES
from labkit.ops.op import WITH_TUNED, Op, Preset, Setting, Settings
from labkit.ops.tensors import FLOATS, call, expand, patterned
from wrapcheck import Array, Expect, Kernel, LabkitError, Step, Tensor, execute_step, whole

DTYPES = (*FLOATS, "int32", "int64", "bool")


def _position(value: Any, name: str) -> int | str:
    word = str(value).strip().lower()
    return word if word in ("last", "none") else whole(value, f"{name} (an index, last or none)")


def _tolerance(value: Any, name: str) -> float:
    try:
        if float(value) >= 0:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise LabkitError(f"{name} must be one number, 0 or more, not {value!r}")


def _steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    x = y = patterned(settings["shape"], settings["dtype"])
    right = True
    if (index := _mismatch(settings["mismatch"], y.size)) is not None:
        was = float(y.wide(np.array([index]))[0])
        x = replace(y, set={index: was - 1 if was > 0 else was + 1})  # exact in every type, bool too
        right = settings["atol"] + settings["rtol"] * abs(was) >= 1
    step = _step(code, x, y, Tensor(1, "bool", True), settings)
    return [
        replace(step, expect={"result": Expect(lambda i: np.full_like(i, right, bool), accumulated=True)})
    ]


def _call(
    op: Op,
    x: Array,
    y: Array,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
    *,
    version: str = "fixed",
) -> bool:
    """Whether `|x - y| <= atol + rtol * |y|` everywhere, broadcast. An infinity is close only to itop.

    This is NumPy's documented formula, in float64 for every type. NumPy itself works in the inputs'
    float type, so it can differ on a pair within that type's rounding of the tolerance.
    NumPy arrays are simulated in full; CuPy arrays use their GPU.
    """
    settings = op.parse({"rtol": rtol, "atol": atol, "equal_nan": equal_nan})
    a, b = tensors.inputs(DTYPES, x=x, y=y)
    shape = tensors.broadcast_shape(x=a.shape, y=b.shape)
    result = Tensor.of(tensors.module_of(a.fill).ones(1, bool))
    execute_step(_step(op.code(version, settings), expand(a, shape), expand(b, shape), result, settings))
    return bool(result.fill[0])


def _mismatch(position: int | str, size: int) -> int | None:
    if isinstance(position, str):
        return size - 1 if position == "last" and size else None
    if not 0 <= position < size:
        raise LabkitError(f"mismatch is {position:,}, which is outside a tensor of {size:,} elements")
    return position


def _step(code: Kernel, x: Tensor, y: Tensor, result: Tensor, settings: Settings) -> Step:
    args = {"x": x, "y": y, "result": result, "rtol": settings["rtol"], "atol": settings["atol"]}
    args |= {"equal_nan": settings["equal_nan"] == "true", "numel": x.size}
    return call(code, "launch", x.dtype, args)


ALLCLOSE = Op(
    name="allclose",
    summary="the check says True about pairs it never compared, and its loop steps past INT_MAX",
    lesson=4,
    pull_request=73291,
    exercises=EXERCISES,
    settings=(
        tensors.shape_setting("4294967300", "the shape of x and y"),
        tensors.dtype_setting(DTYPES),
        Setting("mismatch", "last", "where x differs from y, by 1: a flat index, last or none", _position),
        Setting("rtol", "1e-5", "the tolerance relative to |y|", _tolerance),
        Setting("atol", "1e-8", "the absolute tolerance", _tolerance),
        Setting("equal_nan", "false", "whether two NaNs count as close", choices=("false", "true")),
    ),
    presets=(
        Preset("1,717,986,816", {"shape": "1717986816"}),
        Preset("1,717,986,817", {"shape": "1717986817"}),
        Preset("1.9e9", {"shape": "1900000000"}),
        Preset("2^31 - 2^20", {"shape": "2^31-2^20"}),
        Preset("2^31 - 2^20 + 1", {"shape": "2^31-2^20+1"}),
        Preset("2^31 - 1", {"shape": "2^31-1"}),
        Preset("2^31", {"shape": "2^31"}),
        Preset("2,281,701,379", {"shape": "2281701379"}),
        Preset("2^32", {"shape": "2^32"}),
        Preset("2^32 + 4", {"shape": "2^32+4"}),
        Preset("2^32 + 4, mismatch at 3", {"shape": "2^32+4", "mismatch": "3"}),
        Preset("2^34", {"shape": "2^34"}),
    ),
    steps=_steps,
    call=_call,
    versions=WITH_TUNED,
)
OPS = (ALLCLOSE,)
