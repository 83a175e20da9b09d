"""What the ops share in describing tensors: settings, input formulas and broadcasting."""

import contextlib
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from labkit.ops.op import Setting
from wrapcheck import (
    DTYPES,
    PATTERN_PERIOD,
    Array,
    Expect,
    Kernel,
    LabkitError,
    Result,
    Step,
    Tensor,
    dtype_of,
    functions,
    is_device_array,
    is_float,
    parse_shape,
    pattern,
)

FLOATS = ("float16", "bfloat16", "float32", "float64")


def shape_setting(default: str, help: str, name: str = "shape") -> Setting:
    return Setting(name, default, help, parse_shape)


def shape_or_same(name: str) -> Setting:
    """The shape of a second input, which is None if it is that of x."""

    def read(value: Any, name: str) -> tuple[int, ...] | None:
        return None if value in ("same", None) else parse_shape(value, name)

    return Setting(name, "same", f"the shape of {name}, if it is not that of x", read)


def dtype_setting(choices: Sequence[str] = FLOATS) -> Setting:
    return Setting("dtype", choices[0], "the element type", choices=tuple(choices))


def call(
    code: Kernel,
    function: str,
    dtype: Any,
    args: Mapping[str, Any],
    expect: Mapping[str, Expect] | None = None,
    cpu: bool = False,
) -> Step:
    """A call of the file's launcher or CPU loop, with labkit.cuh's `T` as `dtype`.

    A launcher takes those of `args` that its parameters name.
    """
    typed = code.using(None, f"DTYPE_{dtype_of(dtype).name}")
    return Step(typed.function(function), args, expect or {}, by_name=not cpu, cpu=cpu)


def host_call(code: Kernel, function: str, sizes: Mapping[str, int]) -> Step:
    """A call of host code that starts no kernel. It hands numbers on through its `int64_t&` parameters."""
    parameters = [p for found in functions(code.source) if found.name == function for p in found.parameters]
    results = {words[-1]: Result() for words in parameters if "&" in words}
    return Step(code.function(function), {**sizes, **results}, by_name=True)


def patterned(shape: Sequence[int], dtype: Any, step: int = 1, start: int = 0) -> Tensor:
    """The pattern fill, walked at its own pace so that two inputs differ."""
    dtype = dtype_of(dtype)
    return Tensor(shape, dtype, lambda i: pattern(i * step + start, dtype), period=PATTERN_PERIOD)


def broadcast_shape(**shapes: Sequence[int]) -> tuple[int, ...]:
    rank = max(map(len, shapes.values()))
    columns = zip(*((1,) * (rank - len(shape)) + tuple(shape) for shape in shapes.values()), strict=True)
    sizes = [[size for size in column if size != 1] or [1] for column in columns]
    if any(size != column[0] for column in sizes for size in column):
        given = " and ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise LabkitError(f"the shapes do not broadcast together: {given}")
    return tuple(column[0] for column in sizes)


def broadcast_index(index: Array, shape: Sequence[int], source: Sequence[int]) -> Array:
    """For flat indices into `shape`, the flat indices into a tensor of shape `source` broadcast to it."""
    found = index * 0
    for axis in range(-len(source), 0):
        if source[axis] > 1:
            found += index // math.prod(shape[axis:][1:]) % source[axis] * math.prod(source[axis:][1:])
    return found


def expand(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """A full-size copy of a broadcast tensor, as a framework would make before the launch."""
    if tensor.size == math.prod(shape):
        return tensor
    if tensor.is_array:
        xp = module_of(tensor.fill)
        return Tensor.of(xp.ascontiguousarray(xp.broadcast_to(tensor.fill, shape)))
    period = 1 if tensor.size == 1 else None
    return Tensor(
        shape, tensor.dtype, lambda i: tensor.at(broadcast_index(i, shape, tensor.shape)), period=period
    )


def module_of(array: Array) -> Any:
    """NumPy or CuPy."""
    return sys.modules[type(array).__module__.partition(".")[0]] if is_device_array(array) else np


def inputs(dtypes: Sequence[str], **arrays: Any) -> list[Tensor]:
    """Real inputs as contiguous tensors of one type, on one device. Numbers and lists follow the arrays."""
    plain = {name: _numbers(name, value) for name, value in arrays.items() if not _is_array(value)}
    real = {name: array for name, array in arrays.items() if name not in plain}
    modules = {module_of(array) for array in real.values()} or {np}
    if len(modules) > 1:
        raise LabkitError(f"{', '.join(real)} must all be NumPy arrays or all CuPy arrays")
    types = {array.dtype for array in real.values()} or {np.result_type(*plain.values())}
    dtype, xp = types.pop(), modules.pop()
    if types or dtype.name not in dtypes:
        given = ", ".join(f"{name} is {array.dtype}" for name, array in (real or plain).items())
        raise LabkitError(f"the inputs must share one dtype among {', '.join(dtypes)}, but {given}")
    for name, numbers in plain.items():
        with np.errstate(all="ignore"):
            real[name] = numbers.astype(dtype)
        if not is_float(dtype) and (real[name] != numbers).any():
            raise LabkitError(f"{name} does not fit in {dtype}, the type of the other inputs")
    return [Tensor.of(xp.asarray(real[name], order="C")) for name in arrays]


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_device_array(value)


def _numbers(name: str, value: Any) -> Array:
    with contextlib.suppress(TypeError, ValueError):
        if (numbers := np.asarray(value)).dtype.name in DTYPES:
            return numbers
    raise LabkitError(f"{name} must be an array, a number or a list of numbers")


def output(like: Tensor, shape: Sequence[int] | None = None, dtype: Any = None) -> Tensor:
    """An output to go with the input `like`: a real array if that is one, else a formula."""
    shape, dtype = like.shape if shape is None else shape, dtype_of(like.dtype if dtype is None else dtype)
    return Tensor.of(module_of(like.fill).zeros(shape, dtype)) if like.is_array else Tensor(shape, dtype)
