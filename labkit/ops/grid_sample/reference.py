"""The default grid and the right answer, as formulas of the flat index."""

import math
from collections.abc import Iterator

import numpy as np

from labkit.ops.op import Settings
from wrapcheck import Array, Expect, Tensor, close_to

_STEPS = 1024  # float16 holds every multiple of 1/1024 from -1 to 1, so all dtypes get the same grid


def spanning_grid(shape: tuple[int, ...], dtype: str) -> Tensor:
    """Points from -1 to 1 on every axis. The last, even if it is the only one, is the far corner."""
    _, *dims, rank = shape

    def fill(index: Array) -> Array:
        point, steps = index // rank, index * 0 + 2 * _STEPS
        for axis, dim in enumerate(reversed(dims)):  # a point lists the last axis first
            if dim > 1:
                steps = np.where(index % rank == axis, point % dim * 2 * _STEPS // (dim - 1), steps)
                point = point // dim
        return steps / _STEPS - 1

    return Tensor(shape, dtype, fill, period=math.prod(shape[1:]) or None, range=(-1, 1))


def expected(x: Tensor, grid: Tensor, settings: Settings) -> Expect:
    """Blends in float64, at the positions that the kernel's own float type gives."""
    channels, dims, points = x.shape[1], x.shape[2:], math.prod(grid.shape[1:-1])
    real = np.float64 if x.dtype == np.float64 else np.float32

    def point_of(index: Array) -> Array:
        return index // (channels * points) * points + index % points

    def values(index: Array) -> Array:
        taps = [(index // points, 1.0)]  # each an offset into the axes so far, and its weight
        for axis, dim in enumerate(dims):
            coordinate = grid.wide((point_of(index) + 1) * len(dims) - 1 - axis)
            pixels = list(_pixels(_position(coordinate, dim, real, settings), dim, settings["mode"]))
            taps = [(at * dim + pixel, weight * share) for at, weight in taps for pixel, share in pixels]
        return sum(weight * x.wide(at) for at, weight in taps)

    return close_to(values, x.dtype, point_of, scale=2)


def _position(coordinate: Array, dim: int, real: type, settings: Settings) -> Array:
    """Rounds wherever the kernel does: past 2^24, float32 cannot name every pixel."""

    def rounded(value: Array) -> Array:
        return value.astype(real).astype(np.float64)

    length, start = (dim - 1, 0.0) if settings["align_corners"] == "true" else (dim, -0.5)
    span = float(real(length))
    at = rounded(rounded(coordinate + 1) * (span / 2) + start)
    if settings["padding"] == "reflection" and length:
        into = abs(rounded(at - start)) % (2 * span)
        at = rounded(start + np.minimum(into, 2 * span - into))
    return at if settings["padding"] == "zeros" else np.clip(at, 0.0, float(real(dim - 1)))


def _pixels(at: Array, dim: int, mode: str) -> Iterator[tuple[Array, Array]]:
    """The pixels to blend on one axis, and the share of each. One that does not exist has none."""
    first = np.rint(at) if mode == "nearest" else np.floor(at)
    for pixel in (first,) if mode == "nearest" else (first, first + 1):
        share = 1.0 if mode == "nearest" else 1 - abs(at - pixel)
        exists = (pixel >= 0) & (pixel < dim)
        yield np.where(exists, pixel, 0).astype(np.int64), np.where(exists, share, 0.0)
