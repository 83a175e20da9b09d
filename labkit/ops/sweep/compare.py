"""accuracy_check and isclose: two comparisons with one launch shape, of which only the first had a bug."""

from typing import Any

from labkit.ops import tensors
from labkit.ops.op import Op, Settings
from labkit.ops.sweep.shared import (
    DEVICE,
    NO_OVERFLOW,
    WRAP,
    presets,
    result,
    same_shape,
    sweep_op,
)
from labkit.ops.tensors import FLOATS, call, output, patterned
from wrapcheck import PATTERN_PERIOD, Array, Expect, Kernel, Step, Tensor, pattern


def _tolerances(rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> dict[str, Any]:
    return {"rtol": float(rtol), "atol": float(atol), "equal_nan": bool(equal_nan)}


def _accuracy_steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    x = Tensor(settings["shape"], settings["dtype"], "pattern")
    y = Tensor(x.shape, x.dtype, "pattern", set={x.size - 1: 5} if x.size else {})
    return [_accuracy_step(code, x, y, Tensor(1, "bool", 1), _tolerances(), settings["device"] == "cpu")]


def _accuracy_call(op: Op, x: Array, y: Array, *, version: str = "fixed", **tolerances: Any) -> bool:
    """As `np.allclose`, with its `rtol`, `atol` and `equal_nan`. Upstream raises where this is False."""
    a, b = tensors.inputs(FLOATS, x=x, y=y)
    passed = output(a, (1,), "bool")
    passed.fill[...] = True
    step = _accuracy_step(op.code(version, {}), a, b, passed, _tolerances(**tolerances), False)
    return bool(result([step], "passed")[0])


def _accuracy_step(code: Kernel, x: Tensor, y: Tensor, passed: Tensor, rule: Settings, host: bool) -> Step:
    same_shape(x=x, y=y)
    args = {"x": x, "y": y, "passed": passed, **rule, "numel": x.size}
    expect = {"passed": Expect(lambda i: i == len(y.set), accumulated=True)}
    return call(code, "accuracy_check" if host else "launch", x.dtype, args, expect, cpu=host)


def _isclose_steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    x = patterned(settings["shape"], settings["dtype"])
    y = Tensor(x.shape, x.dtype, lambda i: abs(pattern(i, x.dtype)), period=PATTERN_PERIOD)
    return [_isclose_step(code, x, y, _tolerances())]


def _isclose_call(op: Op, x: Array, y: Array, *, version: str = "fixed", **tolerances: Any) -> Array:
    """As `np.isclose`, with its `rtol`, `atol` and `equal_nan`, for arrays of one shape."""
    a, b = tensors.inputs(FLOATS, x=x, y=y)
    return result([_isclose_step(op.code(version, {}), a, b, _tolerances(**tolerances))], "out")


def _isclose_step(code: Kernel, x: Tensor, y: Tensor, rule: Settings) -> Step:
    same_shape(x=x, y=y)
    args = {"x": x, "y": y, "out": output(x, dtype="bool"), **rule, "count": x.size, "numel": x.size}
    expect = {"out": Expect(lambda i: x.wide(i) == y.wide(i))}  # no two values of the pattern are close
    return call(code, "launch", x.dtype, args, expect)


ACCURACY_CHECK = sweep_op(
    "accuracy_check",
    "accuracy_check.cu",
    "accuracy_check_cpu.cu",
    summary="an int index steps past 2^31, and an int count leaves pairs unchecked",
    mechanism=WRAP,
    lesson=5,
    settings=(
        tensors.shape_setting("2146435073", "the shape of x and y, which differ in their last element"),
        tensors.dtype_setting(),
        DEVICE,
    ),
    presets=presets("2146435072", "2146435073", "2^31", "2^32+1024", "2^31-1 device=cpu", "2^31 device=cpu"),
    steps=_accuracy_steps,
    call=_accuracy_call,
)


ISCLOSE = sweep_op(
    "isclose",
    "isclose.cu",
    summary="a cast on a product that never passes 2^20: clean before and after",
    mechanism=NO_OVERFLOW,
    lesson=5,
    settings=(tensors.shape_setting("2^31", "the shape of x and y"), tensors.dtype_setting()),
    presets=presets("2^31-1", "2^31", "2^32-2^20-2", "2^32-2^20-1", "2^32+1"),
    steps=_isclose_steps,
    call=_isclose_call,
)
