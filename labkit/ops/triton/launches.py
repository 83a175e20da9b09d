"""Each kernel's grid, arguments and right values. A function's defaults are the lesson's sizes."""

from typing import Any

import numpy as np

from labkit.ops.tensors import patterned
from wrapcheck import Array, Expect, Tensor, close_to, pattern

Described = tuple[Any, dict[str, Any], Expect]
BLOCK = 1024
_THREADS = 128  # of a program, with Triton's usual four warps


def twice(n: int = 2**31 + 1) -> Described:
    x = patterned((n,), "float16")
    right = Expect(lambda i: 2 * x.wide(i), item=lambda i: i // BLOCK * _THREADS)
    return _tiles(n), {"x": x, "out": _output(n), "n": n, "BLOCK": BLOCK}, right


def column(rows: int = 3, stride: int = 2**30) -> Described:
    x = patterned((rows, stride), "float16")
    right = Expect(lambda i: x.wide(i * stride), item=lambda i: i * _THREADS)
    return rows, {"x": x, "out": _output(rows), "stride": stride}, right


def repeat(n: int = 2**30, copies: int = 3) -> Described:
    x = patterned((n,), "float16")
    right = Expect(lambda i: x.wide(i % n), item=lambda i: i % n // BLOCK * _THREADS)
    return _tiles(n), {"x": x, "out": _output(copies, n), "n": n, "copies": copies, "BLOCK": BLOCK}, right


def gate(rows: int = 262_145, cols: int = 4096, parts: int = 2) -> Described:
    """`a` and `b` are two of the `parts` of each row of one tensor."""
    stride = parts * cols
    a, b = (
        Tensor(
            (rows, cols), "float16", lambda i, k=k: pattern(i + k * cols, np.dtype("f2")), strides=(stride, 1)
        )
        for k in (0, 1)
    )

    def values(i: Array) -> Array:
        at = i // cols * stride + i % cols
        return np.maximum(a.wide(at), 0) * b.wide(at)

    right = close_to(values, "float16", lambda i: (i % cols // BLOCK * rows + i // cols) * _THREADS)
    args = {"a": a, "b": b, "out": _output(rows, cols), "stride": stride, "cols": cols, "BLOCK": BLOCK}
    return (rows, _tiles(cols)), args, right


def _tiles(n: int) -> int:
    return -(-n // BLOCK)


def _output(*shape: int) -> Tensor:
    return Tensor(shape, "float16", written=True)
