"""The tensors that a C++ launcher has allocated, and what its copies and fills have left in them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from wrapcheck import interp
from wrapcheck.interp.runtime import Action
from wrapcheck.model.binding import Argument, Filled, Memset
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.launch import Tensor, Unknown


def allocations(runtime: interp.Runtime, arguments: Sequence[Argument]) -> dict[str, Tensor]:
    """`cudaMalloc` gives only bytes. They get the type of the first parameter that points to them."""
    tensors, untyped = dict(runtime.allocated), set(runtime.untyped)
    for argument in arguments:
        dtype, name = argument.parameter.dtype, argument.cells[0].tensor if argument.cells else None
        if name in untyped and dtype is not None and dtype.kind != "b":
            untyped.remove(name)
            old = tensors[name]
            if old.nbytes % dtype.itemsize == 0:
                tensors[name] = Tensor(old.nbytes // dtype.itemsize, dtype, Unknown.of(old.fill.why, dtype))
    return tensors


def as_fills(
    actions: Sequence[Action], tensors: Mapping[str, Tensor]
) -> Iterator[interp.Started | Memset | Filled]:
    """Each write gives its tensor new contents. They are known only if it writes all of the tensor."""
    known: dict[str, Tensor] = dict(tensors)
    for action in actions:
        if isinstance(action, interp.Written):
            known[action.tensor] = _after(action, tensors[action.tensor], known)
            yield Filled(action.tensor, known[action.tensor])
            continue
        if isinstance(action, Memset):
            known.pop(action.tensor, None)
        else:
            known.clear()
        yield action


def _after(write: interp.Written, tensor: Tensor, known: Mapping[str, Tensor]) -> Tensor:
    source, values = known.get(write.source or ""), write.values
    if write.count == tensor.nbytes:
        if source and (source.dtype, source.size) == (tensor.dtype, tensor.size):
            return replace(tensor, fill=source.fill, set=source.set, period=source.period, range=source.range)
        if isinstance(values, bytes):
            return tensor.holding(np.frombuffer(values, tensor.dtype).copy())
        if values is not None and (is_float(tensor.dtype) or _holds(tensor.dtype, values)):
            with np.errstate(over="ignore"):
                element = np.array(values).astype(tensor.dtype)
            return replace(tensor.holding(lambda index: element), period=1)
    return tensor.holding(Unknown.of(write.why, tensor.dtype))


def _holds(dtype: np.dtype[np.generic], number: float) -> bool:
    return dtype.kind == "b" or np.iinfo(dtype.name).min <= number <= np.iinfo(dtype.name).max
