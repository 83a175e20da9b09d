"""cross: a vector's offset is cut to 32 bits, and the tensor's layout decides at what size."""

import math
from typing import Any

from labkit.ops import tensors
from labkit.ops.cross.exercises import EXERCISES
from labkit.ops.op import WITH_TUNED, Op, Plane, Preset, Setting, Settings
from labkit.ops.tensors import FLOATS, call, output, patterned
from wrapcheck import Array, Expect, Kernel, LabkitError, Step, Tensor, close_to, execute_step, whole

DTYPES = (*FLOATS, "int32")
# For each pass: each output, and the two inputs whose cross product it is.
_PRODUCTS = {"forward": {"out": ("x", "y")}, "backward": {"dx": ("y", "dout"), "dy": ("dout", "x")}}


def _axis_or_first(value: Any, name: str) -> int | None:
    return None if value in ("first", None) else whole(value, name)


def _file(version: str, settings: Settings) -> str:
    if settings["device"] == "cpu":
        return "cpu_buggy.cu" if version == "buggy" else "cpu_fixed.cu"
    return f"{version}.cu"


def _steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    shape, dtype = settings["shape"], settings["dtype"]
    inputs = {"x": patterned(shape, dtype), "y": patterned(shape, dtype, 7, 3)}
    if settings["pass"] == "backward":
        inputs["dout"] = patterned(shape, dtype, 29, 11)
    # A thread of tuned.cu takes 16 bytes, and any other one vector.
    return [_step(code, inputs, settings, 16 // inputs["x"].dtype.itemsize if version == "tuned" else 3)]


def _call(
    op: Op, x: Array, y: Array, axis: int | None = None, *, version: str = "fixed", device: str = "cuda"
) -> Array:
    """The cross product along `axis`, which by default is the first of length 3.

    x and y have one shape. NumPy arrays are simulated in full; CuPy arrays use their GPU.
    `device="cpu"` simulates the CPU loops in place of the kernel.
    """
    return _apply(op, version, {"axis": axis, "device": device}, x=x, y=y)["out"].fill


def _gradients(
    op: Op,
    x: Array,
    y: Array,
    dout: Array,
    axis: int | None = None,
    *,
    version: str = "fixed",
    device: str = "cuda",
) -> tuple[Array, Array]:
    """The gradients `(dx, dy)` of `cross(x, y, axis)`, given `dout`, the gradient of its result."""
    done = _apply(op, version, {"axis": axis, "device": device, "pass": "backward"}, x=x, y=y, dout=dout)
    return done["dx"].fill, done["dy"].fill


def _apply(op: Op, version: str, given: Settings, **arrays: Array) -> dict[str, Tensor]:
    inputs = dict(zip(arrays, tensors.inputs(DTYPES, **arrays), strict=True))
    if len({tensor.shape for tensor in inputs.values()}) > 1:
        shapes = ", ".join(f"{name} is {list(tensor.shape)}" for name, tensor in inputs.items())
        raise LabkitError(f"the inputs must have the same shape, but {shapes}")
    settings = op.parse(given)
    step = _step(op.code(version, settings), inputs, settings)
    execute_step(step)
    return step.tensors


def _find_axis(shape: tuple[int, ...], axis: int | None) -> int:
    if axis is None:
        if 3 not in shape:
            raise LabkitError(f"cross needs an axis of length 3, and the shape {list(shape)} has none")
        return shape.index(3)
    if not -len(shape) <= axis < len(shape):
        raise LabkitError(f"the shape {list(shape)} has no axis {axis}")
    if shape[axis] != 3:
        raise LabkitError(
            f"cross needs an axis of length 3, but axis {axis} of {list(shape)} has {shape[axis]}"
        )
    return axis % len(shape)


def _step(code: Kernel, inputs: dict[str, Tensor], settings: Settings, per_thread: int = 3) -> Step:
    x, products = inputs["x"], _PRODUCTS[settings["pass"]]
    axis = _find_axis(x.shape, settings["axis"])
    inner = math.prod(x.shape[axis + 1 :])
    args: dict[str, Any] = inputs | {name: output(x) for name in products}
    expect = {name: _product(inputs[a], inputs[b], inner, per_thread) for name, (a, b) in products.items()}
    if settings["device"] == "cpu":
        args |= {"dims": Tensor(len(x.shape), "int64", x.shape), "rank": len(x.shape), "axis": axis}
        return call(code, f"cross_{settings['pass']}", x.dtype, args, expect, cpu=True)
    return call(code, f"launch_{settings['pass']}", x.dtype, args | {"numel": x.size, "inner": inner}, expect)


def _product(a: Tensor, b: Tensor, inner: int, per_thread: int) -> Expect:
    """The right values of a x b, and the work item that each element belongs to, of `per_thread` elements."""

    def values(i: Array) -> Array:
        j = i // inner % 3
        following, last = (i + ((j + turn) % 3 - j) * inner for turn in (1, 2))
        return a.wide(following) * b.wide(last) - a.wide(last) * b.wide(following)

    return close_to(values, a.dtype, item=lambda i: (i // (3 * inner) * inner + i % inner) * 3 // per_thread)


CROSS = Op(
    name="cross",
    summary="a vector's offset is cut to 32 bits, and the layout decides at what size",
    lesson=2,
    pull_request=72652,
    exercises=EXERCISES,
    settings=(
        tensors.shape_setting("760567127,3", "the shape of x and y"),
        Setting("axis", "first", "the axis of length 3 that holds the components", _axis_or_first),
        tensors.dtype_setting(DTYPES),
        Setting("pass", "forward", "which pass to run", choices=tuple(_PRODUCTS)),
        Setting(
            "device", "cuda", "the CUDA kernel, or the CPU loops (always simulated)", choices=("cuda", "cpu")
        ),
    ),
    presets=(
        Preset("[715827882, 3]: 2^31 - 2 elements", {"shape": "715827882,3"}),
        Preset("[715827883, 3]: 2^31 + 1 elements", {"shape": "715827883,3"}),
        Preset("[715827884, 3]: 2^31 + 4 elements", {"shape": "715827884,3"}),
        Preset("[715827884, 3], backward", {"shape": "715827884,3", "pass": "backward"}),
        Preset("[3, 760567127]", {"shape": "3,760567127"}),
        Preset("[3, 2^31]", {"shape": "3,2147483648"}),
        Preset("[3, 2^31 + 1]", {"shape": "3,2147483649"}),
        Preset("[715827883, 3] on the CPU", {"shape": "715827883,3", "device": "cpu"}),
    ),
    plane=Plane(
        ("outer", "inner"),
        "x has the shape [outer, 3, inner].",
        lambda _, outer, inner: {"shape": (outer, 3, inner), "axis": 1},
        lambda _: ("2³¹ elements in x", 2**31 // 3),
    ),
    steps=_steps,
    file=_file,
    call=_call,
    gradients=_gradients,
    versions=WITH_TUNED,
)
OPS = (CROSS,)
