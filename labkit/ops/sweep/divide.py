"""elementwise_grad: the second derivative of a division."""

from typing import Any

from labkit.ops import tensors
from labkit.ops.op import Op, Settings
from labkit.ops.sweep.exercises import THREAD_ID
from labkit.ops.sweep.shared import DEVICE, WRAP, presets, result, same_shape, sweep_op
from labkit.ops.tensors import FLOATS, broadcast_index, patterned
from wrapcheck import (
    PATTERN_PERIOD,
    Array,
    Kernel,
    LabkitError,
    Step,
    Struct,
    Tensor,
    close_to,
    pattern,
)

MAX_RANK = 8  # as in divide.cuh


def _steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    dtype, x_shape, y_shape = settings["dtype"], settings["shape"], settings["y"] or settings["shape"]
    ddx, ddy = patterned(x_shape, dtype), patterned(y_shape, dtype, 7, 3)
    y = Tensor(y_shape, dtype, lambda i: pattern(i * 3, ddx.dtype) + 2, period=PATTERN_PERIOD)
    out = patterned(tensors.broadcast_shape(x=x_shape, y=y_shape), dtype, 5, 11)
    return [_step(code, ddx, ddy, y, out, host=settings["device"] == "cpu")]


def _call(op: Op, ddx: Array, ddy: Array, y: Array, out: Array, *, version: str = "fixed") -> Array:
    """`(ddx - out * ddy) / y`, where `out` is x / y, and ddx and ddy have the shapes of x and y."""
    given = tensors.inputs(FLOATS, ddx=ddx, ddy=ddy, y=y, out=out)
    return result([_step(op.code(version, {}), *given, host=False)], "ddout")


def _step(code: Kernel, ddx: Tensor, ddy: Tensor, y: Tensor, out: Tensor, *, host: bool) -> Step:
    same_shape(ddy=ddy, y=y)
    shape = tensors.broadcast_shape(ddx=ddx.shape, y=y.shape)
    if out.shape != shape:
        raise LabkitError(f"out has shape {list(out.shape)}, but x / y has {list(shape)}")
    if len(shape) > MAX_RANK:
        raise LabkitError(f"a shape may have at most {MAX_RANK} axes")

    def described(tensor: Tensor) -> Struct:
        dims = [1] * (len(shape) - len(tensor.shape)) + [*tensor.shape] + [1] * (MAX_RANK - len(shape))
        return Struct(
            {"numel": ("int64", tensor.size), "rank": ("int64", len(shape)), "dims": ("int64", dims)}
        )

    def right(i: Array) -> Array:
        in_x, in_y = broadcast_index(i, shape, ddx.shape), broadcast_index(i, shape, y.shape)
        return (ddx.wide(in_x) - out.wide(i) * ddy.wide(in_y)) / y.wide(in_y)

    args: dict[str, Any] = {"ddx": ddx, "ddy": ddy, "y": y, "out": out, "ddout": tensors.output(out)}
    args |= {"xs": described(ddx), "ys": described(y), "outs": described(out), "numel": out.size}
    function = "divide_grad_grad" if host else "launch"
    return tensors.call(code, function, out.dtype, args, {"ddout": close_to(right, out.dtype)}, cpu=host)


ELEMENTWISE_GRAD = sweep_op(
    "elementwise_grad",
    "divide.cu",
    "divide_cpu.cu",
    summary="the count and the thread's id are int in the second derivative of a division",
    mechanism=WRAP,
    lesson=5,
    exercises=(THREAD_ID,),
    settings=(
        tensors.shape_setting("2^31", "the shape of x"),
        tensors.dtype_setting(),
        tensors.shape_or_same("y"),
        DEVICE,
    ),
    presets=presets("2^31-1", "2^31", "2^31+1", "2^32+1", "2,2^30+1 y=2,1", "2,2^31 y=2^31"),
    steps=_steps,
    call=_call,
)
