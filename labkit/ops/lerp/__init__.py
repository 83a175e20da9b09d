"""lerp: sizes narrowed to `int` on their way into the kernel, so that nothing is written.

buggy.cu and fixed.cu are the kernel before and after the fix, and kernels.py builds both RawKernels.
This file says what they are run on, and what the right values are.
"""

from typing import Any

from labkit.ops import tensors
from labkit.ops.lerp.exercises import EXERCISES
from labkit.ops.op import WITH_TUNED, Op, Preset, Setting, Settings
from labkit.ops.tensors import FLOATS, call, expand, output, patterned
from wrapcheck import Array, Kernel, LabkitError, Step, Tensor, close_to, execute_step


def _file(version: str, settings: Settings) -> str:
    return "forward.cu" if settings["pass"] == "forward" else f"{version}.cu"


def _steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    dtype, x_shape, y_shape = settings["dtype"], settings["shape"], settings["y"] or settings["shape"]
    shape = tensors.broadcast_shape(x=x_shape, y=y_shape, weight=settings["weight"])
    weight = patterned(settings["weight"], dtype, 3, 157)  # its first element is 0.25
    if settings["pass"] == "forward":
        return [_forward(code, patterned(x_shape, dtype), patterned(y_shape, dtype, 7, 3), weight, shape)]
    return [_backward(code, patterned(shape, dtype), weight, settings["grads"])]


def _call(op: Op, x: Array, y: Array, weight: Array | float, *, version: str = "fixed") -> Array:
    """`x + weight * (y - x)`, broadcast. NumPy arrays are simulated in full; CuPy arrays use their GPU.

    A weight given as a number is first rounded to the arrays' dtype.
    """
    a, b, w = tensors.inputs(FLOATS, x=x, y=y, weight=weight)
    shape = tensors.broadcast_shape(x=a.shape, y=b.shape, weight=w.shape)
    step = _forward(op.code(version, {"pass": "forward"}), a, b, w, shape)
    execute_step(step)
    return step.tensors["out"].fill


def _gradients(
    op: Op,
    x: Array,
    y: Array,
    weight: Array | float,
    dout: Array,
    *,
    grads: str = "both",
    version: str = "fixed",
) -> tuple[Array | None, Array | None]:
    """The gradients `(dx, dy)` of `lerp(x, y, weight)`. `grads="dx"` or `"dy"` leaves the other None.

    For a broadcast input the kernel fills a full-size temporary, which NumPy or CuPy then sums.
    """
    a, b, w, g = tensors.inputs(FLOATS, x=x, y=y, weight=weight, dout=dout)
    shape = tensors.broadcast_shape(x=a.shape, y=b.shape, weight=w.shape)
    if g.shape != shape:
        raise LabkitError(f"dout has shape {list(g.shape)}, but the output has {list(shape)}")
    settings = op.parse({"grads": grads})
    step = _backward(op.code(version, settings), g, w, settings["grads"])
    execute_step(step)
    return _sum_to(step.tensors.get("dx"), a.shape), _sum_to(step.tensors.get("dy"), b.shape)


def _weights(weight: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, dict[str, Any]]:
    """A weight for each element, and the arguments that the kernel gets for it."""
    if weight.size == 1:
        value = Tensor(shape, weight.dtype, lambda i: weight.at(i * 0))
        return value, {"weight": weight, "one_weight": True}
    full = expand(weight, shape)
    return full, {"weight": full, "one_weight": False}


def _forward(code: Kernel, x: Tensor, y: Tensor, weight: Tensor, shape: tuple[int, ...]) -> Step:
    x, y, out = expand(x, shape), expand(y, shape), output(x, shape)
    w, args = _weights(weight, shape)
    expect = close_to(lambda i: x.wide(i) + w.wide(i) * (y.wide(i) - x.wide(i)), out.dtype)
    args |= {"x": x, "y": y, "out": out, "numel": out.size}
    return call(code, "launch", out.dtype, args, {"out": expect})


def _backward(code: Kernel, dout: Tensor, weight: Tensor, grads: str) -> Step:
    w, args = _weights(weight, dout.shape)
    dx, dy = (output(dout) if grads in ("both", name) else None for name in ("dx", "dy"))
    args |= {"dout": dout, "dx": dx, "dy": dy, "numel": dout.size, "weights": weight.size}
    args |= {"x_size": dx.size if dx else 0, "y_size": dy.size if dy else 0}
    right = {"dx": lambda i: (1 - w.wide(i)) * dout.wide(i), "dy": lambda i: w.wide(i) * dout.wide(i)}
    expect = {name: close_to(values, dout.dtype) for name, values in right.items() if args[name]}
    return call(code, "launch", dout.dtype, args, expect)


def _sum_to(gradient: Tensor | None, shape: tuple[int, ...]) -> Array | None:
    if gradient is None:
        return None
    if gradient.shape == shape:
        return gradient.fill
    padded = (1,) * (len(gradient.shape) - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    total = gradient.fill.astype("float64").sum(axes, keepdims=True)
    return total.astype(gradient.dtype).reshape(shape)


LERP = Op(
    name="lerp",
    summary="sizes are narrowed to int at the kernel's parameters, and the gradient is never written",
    lesson=1,
    pull_request=73135,
    exercises=EXERCISES,
    settings=(
        tensors.shape_setting("2281701379", "the shape of x"),
        tensors.dtype_setting(),
        tensors.shape_setting("1", "the shape of the weight", "weight"),
        tensors.shape_or_same("y"),
        Setting("pass", "backward", "which pass to run", choices=("backward", "forward")),
        Setting("grads", "both", "which gradients the backward pass makes", choices=("both", "dx", "dy")),
    ),
    presets=(
        Preset("2^31 - 1", {"shape": "2^31-1"}),
        Preset("2^31", {"shape": "2^31"}),
        Preset("2^31 + 1", {"shape": "2^31+1"}),
        Preset("2,281,701,379", {"shape": "2281701379"}),
        Preset("2^32 - 1", {"shape": "2^32-1"}),
        Preset("2^32", {"shape": "2^32"}),
        Preset("2^32 + 1", {"shape": "2^32+1"}),
        Preset("2^32 + 2^30", {"shape": "2^32+2^30"}),
        Preset("a weight for each element", {"shape": "2281701379", "weight": "2281701379"}),
        Preset("2^32 weights", {"shape": "2^32", "weight": "2^32"}),
        Preset("2^32 + 1 weights", {"shape": "2^32+1", "weight": "2^32+1"}),
    ),
    steps=_steps,
    file=_file,
    call=_call,
    gradients=_gradients,
    versions=WITH_TUNED,
)
OPS = (LERP,)
