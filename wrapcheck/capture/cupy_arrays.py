"""CuPy's stand-ins. They are no real `cupy.ndarray`, so none can reach a GPU with an address that is made up.

CuPy's Python functions, such as `zeros` and `arange`, run on them as written. Its compiled ones refuse them.
"""

import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, partialmethod
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import cupy
import numpy as np

from wrapcheck.capture import shapes
from wrapcheck.capture.recorder import (
    computed_by,
    doubt,
    give_up,
    multiprocessors,
    package_of,
    read_back,
    recorder,
    shows_values,
    uninitialised,
)
from wrapcheck.capture.storage import Storage, View, dense_strides, drawn
from wrapcheck.capture.swap import Idle, Opaque, Patch, swap
from wrapcheck.frontend.nvrtc import DEFAULT_ARCH, target_name
from wrapcheck.model.dtypes import DTYPES, dtype_of
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Tensor

_REDUCTIONS = ("sum", "prod", "min", "max", "mean", "var", "std", "any", "all", "argmin", "argmax")
_OTHERS = ("cumsum", "cumprod", "argsort", "clip", "round", "dot", "take", "conj")
_OPERATORS = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "true_divide", "pow": "power"},
    **{"floordiv": "floor_divide", "mod": "remainder", "lshift": "left_shift", "rshift": "right_shift"},
    **{"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor", "matmul": "matmul"},
}
_PLAIN = {
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal"},
    **{"ne": "not_equal", "neg": "negative", "abs": "absolute", "invert": "invert"},
}


class _Device(Idle):
    @property
    def compute_capability(self) -> str:
        return target_name(recorder().arch or DEFAULT_ARCH).strip("compute_af")

    @property
    def attributes(self) -> Opaque:
        limits = {"MaxThreadsPerBlock": 1024, "WarpSize": 32, "MaxGridDimX": 2**31 - 1, "MaxGridDimY": 65535}
        return Opaque("the GPU", MultiProcessorCount=multiprocessors(), **limits)


@dataclass(frozen=True)
class Pointer:
    """An array's `data`."""

    view: View

    @property
    def ptr(self) -> int:
        if package_of(sys._getframe(1)) in ("cupy", "cupyx"):
            give_up("uses a part of CuPy that needs real arrays.")
        return self.view.storage.address() + self.view.offset

    def __add__(self, count: int) -> "Pointer":
        return Pointer(replace(self.view, offset=self.view.offset + count))

    def memset(self, byte: int, count: int, stream: Any = None) -> None:
        dtype = self.view.storage.tensor.dtype
        whole = replace(
            self.view, shape=(count // dtype.itemsize,), strides=(dtype.itemsize,), dtype=dtype.name
        )
        value = Tensor.of(np.full(dtype.itemsize, byte % 256, np.uint8).view(dtype))
        whole.write(None if (count | whole.offset) % dtype.itemsize else value, computed_by("memset"))

    memset_async = memset

    def __getattr__(self, name: str) -> Any:
        if hasattr(cupy.cuda.MemoryPointer, name) and not name.startswith("_"):
            give_up(f"uses `MemoryPointer.{name}`, which needs a real array.")
        raise AttributeError(name)


class StandIn:
    __array_priority__ = 100
    device = _Device()

    def __init__(self, view: View, dtype: np.dtype[Any]) -> None:
        self._view, self.dtype, self.strides = view, dtype, view.strides
        self.size, self.ndim, self.itemsize = view.size, len(view.shape), dtype.itemsize
        self.nbytes, self.data = self.size * self.itemsize, Pointer(view)
        self._c_contiguous = shapes.is_dense(self.shape, self.strides, self.itemsize)
        self._f_contiguous = shapes.is_dense(self.shape[::-1], self.strides[::-1], self.itemsize)
        self.flags = _Flags(c_contiguous=self._c_contiguous, f_contiguous=self._f_contiguous)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        if not (view := shapes.reshaped(self._view, _numbers([shape]), self.itemsize)):
            raise AttributeError("this array cannot take that shape without a copy")
        vars(self).update(vars(self._seen_as(view)))

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for `isinstance`
        return cupy.ndarray

    def __repr__(self) -> str:
        if shows_values():
            return repr(self.get())
        return f"<stand-in for a cupy.ndarray of shape {self.shape} and dtype {self.dtype}>"

    def __len__(self) -> int:
        return len(np.broadcast_to(0, self.shape))

    def __getattr__(self, name: str) -> Any:
        if name in _REDUCTIONS + _OTHERS:
            return partial(_compute, name, self)
        if hasattr(cupy.ndarray, name) and not name.startswith("_"):
            give_up(f"uses `ndarray.{name}`, which needs a real array.")
        raise AttributeError(f"a stand-in for a cupy.ndarray has no attribute {name!r}")

    def _seen_as(self, view: View) -> "StandIn":
        return StandIn(view, self.dtype)

    def __getitem__(self, key: Any) -> "StandIn":
        keys = key if isinstance(key, tuple) else (key,)
        if shapes.is_basic(keys):
            return self._seen_as(shapes.sliced(self._view, keys))
        if len(keys) > 1 or _array(key).dtype.kind == "b":
            give_up("indexes with a mask or with several arrays, which needs real arrays.")
        return _empty((*_array(key).shape, *self.shape[1:]), self.dtype, why=computed_by("take"))

    def __setitem__(self, key: Any, value: Any) -> None:
        if shapes.is_basic(key if isinstance(key, tuple) else (key,)):
            self[key].fill(value)
        else:
            self._view.storage.forget(computed_by("an assignment"))

    def transpose(self, *axes: Any) -> "StandIn":
        order = _numbers(axes) if axes and axes[0] is not None else range(self.ndim)[::-1]
        shape = np.broadcast_to(0, self.shape).transpose(order).shape
        return self._seen_as(replace(self._view, shape=shape, strides=tuple(self.strides[k] for k in order)))

    T = property(transpose)

    def swapaxes(self, a: int, b: int) -> "StandIn":
        order = list(range(self.ndim))
        order[a], order[b] = order[b], order[a]
        return self.transpose(order)

    def reshape(self, *shape: Any, order: str = "C") -> "StandIn":
        if order.upper() == "F":
            return self.T.reshape(_numbers(shape)[::-1]).T
        view = shapes.reshaped(self._view, _numbers(shape), self.itemsize)
        return self._seen_as(view) if view else self.copy().reshape(*shape)

    def ravel(self, order: str = "C") -> "StandIn":
        return self.reshape(-1, order=order)

    def flatten(self, order: str = "C") -> "StandIn":
        return self.ravel(order).copy()

    def squeeze(self, axis: Any = None) -> "StandIn":
        return self.reshape(np.broadcast_to(0, self.shape).squeeze(axis).shape)

    def view(self, dtype: Any = None) -> "StandIn":
        new = self.dtype if dtype is None else np.dtype(dtype)
        view = replace(self._view, dtype=new.name)
        if new.itemsize != self.itemsize:
            if (
                not self.ndim
                or self.strides[-1] != self.itemsize
                or self.shape[-1] * self.itemsize % new.itemsize
            ):
                raise ValueError("the last axis must be contiguous, and a whole number of the new elements")
            last = self.shape[-1] * self.itemsize // new.itemsize
            view = replace(view, shape=(*self.shape[:-1], last), strides=(*self.strides[:-1], new.itemsize))
        return StandIn(view, new)

    def astype(self, dtype: Any, order: str = "K", *_: Any, copy: bool = True, **__: Any) -> "StandIn":
        order = (order or "K").upper()
        suits = {"C": self._c_contiguous, "F": self._f_contiguous}.get(order, True)
        if not copy and suits and np.dtype(dtype) == self.dtype:
            return self
        new = _empty_like(self, np.dtype(dtype), order)
        new.fill(self)
        return new

    def copy(self, order: str = "C") -> "StandIn":
        return self.astype(self.dtype, order)

    def fill(self, value: Any) -> None:
        values = None
        if isinstance(value, StandIn):
            values = (value._view if value.size == 1 else shapes.broadcast(value._view, self.shape)).read()
        elif (data := np.array(value)).dtype.name in DTYPES:
            values = Tensor.of(data if data.size == 1 else np.broadcast_to(data, self.shape).copy())
        self._view.write(values, computed_by("copy"))

    def set(self, array: Any, stream: Any = None) -> None:
        self.fill(array)

    def get(self, *_: Any, out: Any = None, **__: Any) -> Any:
        if out is None:
            return read_back(self._view)
        out[...] = read_back(self._view)
        return out

    def _on_host(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(self.get(), *args)

    item, tolist = partialmethod(_on_host, np.ndarray.item), partialmethod(_on_host, np.ndarray.tolist)
    __bool__, __int__ = partialmethod(_on_host, bool), partialmethod(_on_host, int)
    __float__, __index__ = partialmethod(_on_host, float), partialmethod(_on_host, operator.index)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a CuPy array does not turn into NumPy's by itself: use `.get()`")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return _compute(ufunc.__name__, *args, **options) if method == "__call__" else NotImplemented

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        if function.__module__ != "numpy" or getattr(cupy, function.__name__, function) is function:
            return function._implementation(*args, **options)
        return getattr(cupy, function.__name__)(*args, **options)

    def __cupy_override_elementwise_kernel__(self, kernel: Any, *args: Any, **options: Any) -> Any:
        name = kernel.name.removeprefix("cupy_")
        if not isinstance(kernel, cupy.ufunc) or not hasattr(np, name):
            give_up(f"calls the kernel `{kernel.name}`, which is no RawKernel and needs real arrays.")
        if name == "arange":
            start, step, out = args
            fill = "arange" if (start, step) == (0, 1) else lambda i: start.item() + i * step.item()
            return out._view.write(Tensor(out.shape, out.dtype, fill), "")
        if name == "copy" and len(args) == 2 and not options:
            return args[1].fill(args[0]) or args[1]
        out = args[kernel.nin] if len(args) > kernel.nin else options.pop("out", None)
        return _compute(
            name, *args[: kernel.nin], out=out, **{k: v for k, v in options.items() if k == "dtype"}
        )


class _Flags(SimpleNamespace):
    def __getitem__(self, name: str) -> Any:
        return getattr(self, {"C": "C_CONTIGUOUS", "F": "F_CONTIGUOUS"}.get(name, name).lower())


def _add_operators() -> None:
    for short, name in (_OPERATORS | _PLAIN).items():
        setattr(StandIn, f"__{short}__", lambda *args, name=name: _compute(name, *args))
    for short, name in _OPERATORS.items():
        setattr(StandIn, f"__r{short}__", lambda a, b, name=name: _compute(name, b, a))
        setattr(StandIn, f"__i{short}__", lambda a, b, name=name: _compute(name, a, b, out=a))


_add_operators()


def stand_in(view: View) -> StandIn:
    return StandIn(view, dtype_of(view.dtype))


def _numbers(given: Any) -> tuple[int, ...]:
    """From `f(2, 3)` or `f((2, 3))`."""
    return tuple(map(operator.index, given[0] if len(given) == 1 and np.iterable(given[0]) else given))


def _empty(
    shape: Any, dtype: Any = float, memptr: Any = None, strides: Any = None, order: str = "C", why: str = ""
) -> StandIn:
    shape, dtype = np.broadcast_to(0, _numbers([shape])).shape, np.dtype(dtype)
    if strides is None:
        way = -1 if (order or "C").upper() == "F" else 1
        strides = dense_strides(shape[::way], dtype.itemsize)[::way]
    if memptr is None:
        storage = Storage.blank(shape, math.prod(shape) * dtype.itemsize, dtype.name, why or uninitialised())
        return StandIn(View(storage, 0, shape, tuple(strides), dtype.name), dtype)
    if not isinstance(memptr, Pointer):
        give_up("makes an array of memory that is no stand-in's.")
    return StandIn(replace(memptr.view, shape=shape, strides=tuple(strides), dtype=dtype.name), dtype)


def _empty_like(
    prototype: Any, dtype: Any = None, order: str = "K", subok: Any = None, shape: Any = None
) -> StandIn:
    """The prototype may be NumPy's."""
    dtype, order = prototype.dtype if dtype is None else np.dtype(dtype), (order or "K").upper()
    shape, flags = prototype.shape if shape is None else _numbers([shape]), prototype.flags
    if subok is not None:
        raise TypeError("CuPy takes no `subok`")
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"the order is C, F, A or K, not {order!r}")
    if order == "K" and len(shape) != prototype.ndim:
        return _empty(shape, dtype)
    if order == "K" and not (flags.c_contiguous or flags.f_contiguous):
        return _empty(shape, dtype, strides=shapes.strides_like(shape, prototype.strides, dtype.itemsize))
    if order in ("A", "K"):
        order = "F" if flags.f_contiguous and not flags.c_contiguous else "C"
    return _empty(shape, dtype, order=order)


def _array(data: Any, dtype: Any = None, copy: Any = True, order: str = "K", *rest: Any, **_: Any) -> StandIn:
    if isinstance(data, StandIn):
        new = data.astype(dtype or data.dtype, order, copy=bool(copy))
    elif isinstance(data, cupy.ndarray):
        raise LabkitError("a real CuPy array cannot take part in a check: make it within the check")
    elif hasattr(data, "data_ptr") and data.is_cuda:
        from wrapcheck.capture import torch_tensors

        return _array(stand_in(torch_tensors.view_of(data)), dtype, copy, order, *rest)
    else:
        data = np.array(data, dtype, order=order or "K")  # type: ignore[call-overload]
        new = _empty(data.shape, data.dtype, strides=data.strides)
        new.fill(data)
    return new[(None,) * (rest[1] - new.ndim)] if rest[1:] and rest[1] > new.ndim else new


def _compute(name: str, *args: Any, **options: Any) -> StandIn:
    """An op's result, whose values are unknown."""
    out = options.pop("out", None)
    out = out[0] if isinstance(out, tuple) else out
    if out is None and name in _REDUCTIONS + _OTHERS:  # CuPy's functions pass it on by position
        out = next((arg for arg in args[2 + (name == "clip") :] if isinstance(arg, StandIn)), None)
    if out is not None:
        out._view.storage.forget(computed_by(name))
        return out
    shape, dtype = shapes.result_of(getattr(np, name), args, options, StandIn)
    return _empty(shape, dtype, why=computed_by(name))


def _copy_to(to: StandIn, source: Any, casting: str = "", where: Any = None) -> None:
    to.fill(source) if where is None else to._view.storage.forget(computed_by("copyto"))


def _random(name: str, *args: Any, dtype: Any = None, **options: Any) -> StandIn:
    place = {"uniform": 2, "normal": 2, "randint": 2}.get(name, 0)
    size = args if name in ("rand", "randn") else args[place] if args[place:] else options.get("size")
    dtype = dtype or (args[place + 1 :] if size is not args else ()) or (int if name == "randint" else float)
    dtype = dtype[0] if isinstance(dtype, tuple) else dtype
    why = computed_by(f"random.{name}")
    new = _empty(() if size is None else size, dtype, why=why)
    if name == "randint" and new.dtype.kind in "iu":
        given = dict(zip(("low", "high"), args, strict=False)) | options
        ends = (0, given.get("low")) if given.get("high") is None else (given.get("low"), given["high"])
        new.data.view.write(drawn(new.shape, new.dtype.name, *ends), why)
    return new


def _doubted(make: Callable[..., None]) -> Callable[..., None]:
    """A launcher that catches the driver's error takes a path that it would not take beside a GPU."""

    def made(*args: Any) -> None:
        if package_of(sys._getframe(1)) != "wrapcheck":
            doubt("uses a part of CuPy that needs real arrays.")
        make(*args)

    return made


def patches() -> Iterator[Patch]:
    core, cuda = cupy._core, cupy.cuda
    yield patch.object(cupy.ndarray, "__new__", lambda _, *args, **options: _empty(*args, **options))
    yield swap(core, "array", _array)
    yield swap(core, "ascontiguousarray", lambda a, dtype=None: _array(a, dtype, False, "C", False, 1))
    yield swap(core, "asfortranarray", lambda a, dtype=None: _array(a, dtype, False, "F", False, 1))
    yield swap(
        core, "broadcast_to", lambda a, shape: a._seen_as(shapes.broadcast(a._view, _numbers([shape])))
    )
    for owner in (cupy, cupy._creation.basic):  # it is compiled from CuPy 14.3 on
        yield swap(owner, "empty_like", _empty_like)
    yield swap(cupy, "copyto", _copy_to)
    yield swap(cupy, "copy", lambda a, order="K": a.copy(order))
    yield swap(
        cupy,
        "expand_dims",
        lambda a, axis: a.reshape(np.expand_dims(np.broadcast_to(0, a.shape), axis).shape),
    )
    for name in ("cumsum", "cumprod", "argsort", "sort", "matmul"):
        yield swap(cupy, name, partial(_compute, name))
    for name in ("rand", "randn", "random", "standard_normal", "uniform", "normal", "randint"):
        yield swap(cupy.random, name, partial(_random, name))
    yield swap(cupy.random, "seed", Idle)
    yield swap(cupy.random, "shuffle", lambda a: a._view.storage.forget(computed_by("random.shuffle")))
    for error in (cuda.runtime.CUDARuntimeError, cuda.driver.CUDADriverError):
        yield patch.object(error, "__init__", _doubted(error.__init__))
    for name in ("Device", "Event", "get_current_stream"):
        yield swap(cuda, name, _Device)
    yield swap(cuda.device, "Device", _Device)
    yield patch.object(cuda, "Stream", type("Stream", (Idle,), {"null": Idle(), "ptds": Idle()}))
    yield swap(cuda.runtime, "deviceSynchronize", Idle)
    yield swap(cuda.runtime, "getDevice", lambda: 0)
