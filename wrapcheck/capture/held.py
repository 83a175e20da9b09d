"""An array of any framework as plain data, as it is at one moment."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wrapcheck.capture.storage import Recipe, View, dense_strides
from wrapcheck.model.dtypes import DTYPES, dtype_of, is_float
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Tensor, Unfilled, is_device_array

_ALIGNMENT = 16  # bytes. No kernel can tell a larger offset from none.
_MAX_COPIED = 2**22  # elements of a real array
_OF_SIZE = {1: "uint8", 2: "int16", 4: "int32", 8: "int64"}


@dataclass(frozen=True, eq=False)
class Held:
    """Its strides and its offset count elements."""

    arrays: str | None  # the framework, unless the array would suit any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    itemsize: int
    offset: int = 0
    values: Tensor | None = None  # in the order of a contiguous copy
    whole: bool = True  # its storage has nothing before or after it
    tracked: bool = False  # autograd follows it
    recipe: Recipe | None = None
    compute: Callable[[], Any] | None = None  # its integers, by that recipe

    @property
    def stored_as(self) -> str:
        """A Tensor lacks some types, such as complex numbers."""
        return self.dtype if self.dtype in DTYPES else _OF_SIZE[self.itemsize]


def is_stand_in(value: Any) -> bool:
    if _is_torch(value):
        with sys.modules["torch"]._C.DisableTorchFunction():
            return bool(value.is_meta)
    return type(value).__name__ == "StandIn" or type(value) is Tensor


def is_array(value: Any) -> bool:
    return is_stand_in(value) or _is_torch(value) or type(value) is np.ndarray or is_device_array(value)


def held(value: Any) -> Held | None:
    """None if no launch file could describe it."""
    if isinstance(value, Tensor):
        found = _of_view(View.of(value), None, value.dtype.itemsize)
        return replace(found, offset=value.offset)
    if _is_torch(value):
        found = _of_torch(value)
    elif is_stand_in(value):
        found = _of_view(value.data.view, "cupy", value.itemsize)
    else:
        strides = tuple(stride // value.itemsize for stride in value.strides)
        found = Held(None, value.shape, strides, value.dtype.name, value.itemsize)
        if found.dtype in DTYPES and value.size <= _MAX_COPIED:
            found = replace(found, values=Tensor.of(value.get() if is_device_array(value) else value.copy()))
    return found if found.itemsize in _OF_SIZE and min(found.strides, default=0) >= 0 else None


def with_computed(tensors: list[Held]) -> list[Held]:
    """With the integers that the CPU can compute.

    Random ones keep their range, unless they have been drawn: other arguments may then depend on them.
    """

    def computed(tensor: Held) -> Held:
        real = tensor.compute() if tensor.compute else None
        return tensor if real is None else replace(tensor, values=Tensor.of(real.numpy()))

    tensors = [computed(one) if one.values is None else one for one in tensors]
    return [computed(one) if one.recipe and one.recipe.is_computed else one for one in tensors]


def _is_torch(value: Any) -> bool:
    """A subclass may do anything, so it does not count."""
    kind = type(value)
    return kind.__name__ in ("Tensor", "Parameter") and kind.__module__.partition(".")[0] == "torch"


def _of_torch(tensor: Any) -> Held:
    import torch

    from wrapcheck.capture.torch_recipes import reader
    from wrapcheck.capture.torch_tensors import view_of

    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        size, dtype = tensor.element_size(), str(tensor.dtype).removeprefix("torch.")
        if tensor.is_meta:
            view = view_of(tensor)
            found = _of_view(view, "torch", size)
            if dtype in DTYPES and not is_float(dtype_of(dtype)):
                found = replace(found, recipe=view.storage.recipe, compute=reader(tensor, view.storage))
        elif tensor.layout != torch.strided:
            raise LabkitError(f"a tensor with the layout {tensor.layout} cannot be given to a kernel")
        else:
            offset = tensor.storage_offset() % max(_ALIGNMENT // size, 1)
            found = Held("torch", tuple(tensor.shape), tuple(tensor.stride()), dtype, size, offset)
            if dtype in DTYPES and tensor.numel() <= _MAX_COPIED:
                data = tensor.detach().cpu()
                data = data.double() if is_float(dtype_of(dtype)) else data
                found = replace(found, values=Tensor.of(data.numpy().astype(dtype_of(dtype))))
            whole = _extent(found) * size == tensor.untyped_storage().nbytes()
            found = replace(found, whole=whole)
        return replace(found, tracked=tensor.requires_grad and torch.is_grad_enabled())


def _of_view(view: View, arrays: str | None, size: int) -> Held:
    strides, stored = tuple(stride // size for stride in view.strides), view.storage.tensor
    offset = (view.offset + stored.offset * stored.dtype.itemsize) % _ALIGNMENT // size
    unfilled = isinstance(stored.fill, Unfilled) and not stored.range
    found = Held(arrays, view.shape, strides, view.dtype, size, offset, None if unfilled else view.read())
    return replace(found, whole=_extent(found) * size == stored.nbytes)


def _extent(found: Held) -> int:
    return 1 + sum((length - 1) * stride for length, stride in zip(found.shape, found.strides, strict=True))


def is_contiguous(found: Held) -> bool:
    axes = zip(found.shape, found.strides, dense_strides(found.shape), strict=True)
    return all(length == 1 or stride == dense for length, stride, dense in axes)
