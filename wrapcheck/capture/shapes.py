"""NumPy's rules for views and for the shapes of results, worked out with no memory."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wrapcheck.capture.storage import View, dense_strides

_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)


def is_dense(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> bool:
    axes = zip(shape, strides, dense_strides(tuple(shape), itemsize), strict=True)
    return 0 in shape or all(length == 1 or stride == dense for length, stride, dense in axes)


def is_basic(keys: tuple[Any, ...]) -> bool:
    """Whether an index makes a view."""
    return all(
        key is None or key is ... or type(key) in (int, slice) or isinstance(key, np.integer) for key in keys
    )


def sliced(view: View, keys: tuple[Any, ...]) -> View:
    if ... not in keys:
        keys += (...,)
    shape = np.broadcast_to(0, view.shape)[keys].shape  # NumPy refuses a bad index
    at, rest = keys.index(...), len(view.shape) - sum(key is not None for key in keys) + 1
    offset, strides, axes = view.offset, [], zip(view.shape, view.strides, strict=True)
    for key in (*keys[:at], *[slice(None)] * rest, *keys[at + 1 :]):
        length, stride = (1, 0) if key is None else next(axes)
        chosen: Any = range(length)[slice(None) if key is None else key]
        if isinstance(chosen, range):
            strides.append(stride * chosen.step)
            chosen = chosen[0] if chosen else 0
        offset += stride * operator.index(chosen)
    return replace(view, offset=offset, shape=shape, strides=tuple(strides))


def broadcast(view: View, shape: tuple[int, ...]) -> View:
    np.broadcast_to(np.broadcast_to(0, view.shape), shape)
    strides = [
        (stride if length != 1 else 0) for length, stride in zip(view.shape, view.strides, strict=True)
    ]
    return replace(view, shape=shape, strides=(*[0] * (len(shape) - len(strides)), *strides))


def reshaped(view: View, wanted: tuple[int, ...], itemsize: int) -> View | None:
    """None if it takes a copy."""
    shape = np.broadcast_to(0, view.size).reshape(wanted).shape
    if is_dense(view.shape, view.strides, itemsize):
        return replace(view, shape=shape, strides=dense_strides(shape, itemsize))
    axes = [axis for axis in zip(view.shape, view.strides, strict=True) if axis[0] > 1]
    left, stride, strides = 1, itemsize, list[int]()
    for length in shape[::-1]:  # from the last axis, each takes its elements out of a run of even steps
        while left % length:
            more, step = axes.pop()
            if left > 1 and step != left * stride:
                return None
            left, stride = left * more, stride if left > 1 else step
        strides.insert(0, stride)
        left, stride = left // length, stride * length
    return replace(view, shape=shape, strides=tuple(strides))


def strides_like(shape: tuple[int, ...], strides: Sequence[int], itemsize: int) -> tuple[int, ...]:
    """Those of a dense copy whose axes lie in the same order."""
    order = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]))
    dense = dense_strides(tuple(shape[axis] for axis in order), itemsize)
    return tuple(dense[order.index(axis)] for axis in range(len(order)))


def result_of(
    function: Callable[..., Any], args: Sequence[Any], options: dict[str, Any], kind: Any
) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Runs a NumPy function with a small prime in place of each length of the arrays of that kind."""
    lengths = {n for arg in args if isinstance(arg, kind) for n in arg.shape if n > 1}
    primes = dict(zip(sorted(lengths), _PRIMES, strict=False))

    def small(array: Any) -> Any:
        return np.zeros([primes.get(length, length) for length in array.shape], array.dtype)

    def large(length: int) -> int:
        factors = list[int]()
        for true, prime in primes.items():
            while length and length % prime == 0:
                factors, length = [*factors, true], length // prime
        return length * math.prod(factors)

    with np.errstate(all="ignore"):
        result = np.asarray(function(*(small(a) if isinstance(a, kind) else a for a in args), **options))
    return tuple(map(large, result.shape)), result.dtype
