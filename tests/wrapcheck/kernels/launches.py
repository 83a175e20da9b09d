"""A small launch for each kernel in this folder. Each function returns it with the outputs NumPy expects."""

import math

import numpy as np
from ml_dtypes import bfloat16

from wrapcheck.model.launch import Launch, Struct, Tensor

LAUNCHES = {}  # "file" or "file<template arguments>": a function that builds a fresh launch


def sample(function):
    LAUNCHES[function.__name__] = function
    return function


def integers(*shape, dtype=np.int32):
    return np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)


def reals(*shape, dtype=np.float32):
    return np.random.default_rng(0).uniform(-4, 4, shape).astype(dtype)


def with_outputs(grid, block, inputs, outputs, scalars=(), shared=0):
    """A launch whose arguments are the inputs, zeros in the shape of each output, and the scalars."""
    zeros = {name: np.zeros(values.shape, values.dtype) for name, values in outputs.items()}
    return Launch(grid, block, inputs | zeros | dict(scalars), shared), outputs


def masks(bits):
    return (bits << np.arange(bits.shape[-1])).sum(-1, keepdims=True)


@sample
def transpose():
    x = reals(21, 37)
    return with_outputs((3, 2), (16, 4), {"in": x}, {"out": x.T}, {"rows": 21, "cols": 37})


def block_sum(dtype, items):
    n = 150 * items + 1
    x = integers(n, dtype=dtype)
    mine = np.pad(x, (0, 192 * items - n)).reshape(3, 64, items).sum(2)
    facts = np.int32([(mine > 0).sum(1), [1, 1, 0], [0, 0, 1]]).T
    return with_outputs(3, 64, {"x": x}, {"sums": mine.sum(1), "facts": facts}, {"n": n}, 64 * x.itemsize)


LAUNCHES["block_sum<long long, 3>"] = lambda: block_sum(np.int64, 3)
LAUNCHES["block_sum<float, 1>"] = lambda: block_sum(np.float32, 1)


@sample
def warp_tools():
    x, lane = integers(4, 32), np.arange(32)
    columns = [
        x.cumsum(1),
        x[:, lane // 8 * 8 + 3],
        x[:, np.where(lane < 27, lane + 5, lane)],
        x[:, lane ^ 1],
        masks(x > 0),
        (x > 95).any(1, keepdims=True),
        (x > -95).all(1, keepdims=True),
        masks(x[:, :, None] % 4 == x[:, None, :] % 4)[..., 0],
        np.array([[1], [0], [1], [1]]),
        (x[:, :16] % 2).sum(1, keepdims=True) * (lane < 16),
    ]
    results = np.stack(np.broadcast_arrays(*columns), 2).astype(np.int32)
    return with_outputs(2, 64, {"x": x}, {"results": results})


@sample
def histogram():
    x = integers(500)
    stats = [
        x.min(),
        x.max(),
        np.bitwise_or.reduce(x & 0x55),
        np.bitwise_xor.reduce(x),
        -x.sum(),
        500 % 7,
        500,
    ]
    outputs = {
        "bins": np.bincount(x & 15).astype(np.uint32),
        "stats": np.int32(stats),
        "squares": np.uint64([(x * x).sum() << 20]),
        "floats": np.float32([x.sum() / 4, x.max() / 2]),
        "mean": np.float64([x.mean()]),
        "odd": np.bincount(x & 1).astype(np.float16),
    }
    return with_outputs(3, 64, {"x": x}, outputs, {"n": 500})


@sample
def vectors():
    x, pixels, pairs = reals(50, 4), integers(50, 4, dtype=np.uint8), integers(50, 2, dtype=np.int64) << 30
    args = {"x": x, "pixels": pixels, "y": x[::-1].copy(), "swapped": pixels * 0, "pairs": pairs.copy()}
    swapped = pixels[:, [2, 1, 0, 3]] ^ np.uint8([0, 0, 0, 255])
    outputs = {"y": 0.5 * x + x[::-1], "swapped": swapped, "pairs": pairs[:, ::-1]}
    return Launch(2, 32, args | {"a": 0.5, "quads": 50}), outputs


@sample
def halves():
    x, w = reals(50, 2, dtype=np.float16), reals(50, 2, dtype=bfloat16)[::-1].copy()
    low, high = x.T
    gated = [np.where(low > high, low - high, abs(low * high)), high / (1 + np.exp(-low))]
    outputs = {
        "affine": (3 * x.astype(float) + x[:, ::-1]).astype(np.float16),
        "gated": np.stack(gated, 1),
        "squares": w * w,
        "mixed": (w[:, 0].astype(np.float32) * low).astype(bfloat16) + w[:, 1],
    }
    return with_outputs(2, 32, {"x": x, "w": w}, outputs, {"pairs": 50})


@sample
def stencil():
    x = reals(5, 11)
    fields = {"border": ("int16", -3), "pixels": Tensor.of(x), "sizes": ("int32", [5, 11])}
    padded = np.pad(x, ((0, 0), (2, 2)), constant_values=-3)
    out = [np.convolve(row, [1, 4, 6, 4, 1], "valid") / 16 * 1.5 * (-1) ** k for k, row in enumerate(padded)]
    return with_outputs(
        2, 32, {"image": Struct(fields | {"gain": ("float64", 1.5)})}, {"out": np.float32(out)}
    )


@sample
def sort_rows():
    x = integers(50, 8)
    answers = [
        [s[0], s[7], s[3] + s[4], s[7] - s[0], -s[0], s[row % 8], -1][row % 7]
        for row, s in enumerate(np.sort(x))
    ]
    return with_outputs(2, 32, {"x": x}, {"answers": np.int32(answers)}, {"rows": 50})


def math_table(dtype):
    x = reals(40, dtype=dtype)
    v, size = x.astype(float), abs(x).astype(float)
    columns = [np.exp(v), np.log(size), np.sqrt(size), size**-0.5, np.sin(v), np.cos(v * 2**20), np.tanh(v)]
    columns += [[math.erf(a) for a in v], 1 / v, np.cbrt(v), np.log1p(size), np.arctan2(v, 2), size**1.5]
    columns += [np.fmod(v, 0.75), np.floor(v), np.maximum(v, 0)]
    return with_outputs(2, 32, {"x": x}, {"results": np.array(columns, dtype).T}, {"n": 40})


LAUNCHES["math_table<float>"] = lambda: math_table(np.float32)
LAUNCHES["math_table<double>"] = lambda: math_table(np.float64)


@sample
def fast_math():
    x = np.concatenate([reals(60), np.float32([0.5, -0.5, 1.5, 2.5])])
    results = [np.exp(x), np.log(abs(x)), np.sin(x), 1 / x, x.clip(0, 1), np.copysign(2, x)]
    wholes = [
        np.rint(x),
        np.floor(x),
        np.ceil(x),
        np.trunc(x),
        np.trunc(x + np.copysign(0.5, x)),
        abs(x) > 3.4028,
    ]
    return with_outputs(2, 32, {"x": x}, {"results": np.float32(results).T, "wholes": np.int32(wholes).T})


@sample
def bit_tricks():
    def signed(value, bits):
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)

    def results(i, v):
        (high, low), part = divmod(v, 2**32), v.to_bytes(8, "little")
        return [
            v.bit_count(),
            32 - low.bit_length(),
            (v & -v).bit_length(),
            int(f"{low:032b}"[::-1], 2),
            int.from_bytes([part[7], part[2], part[5], part[0]], "little"),
            (v << i % 32 >> 32) % 2**32,
            v * v >> 64,
            abs(low - high),
            v % (high | 1),
            signed(v, 8) * signed(high, 16) % 2**64,
            sum(part[k] * part[k + 4] for k in range(4)),
            (signed(signed(low, 24) * signed(high, 24), 32) + (signed(low, 32) * signed(high, 32) >> 32))
            % 2**64,
        ]

    x = np.random.default_rng(0).integers(0, 2**64, 64, np.uint64)
    x[:4] = 0, 1, 2**63, 2**64 - 1
    return with_outputs(
        2, 32, {"x": x}, {"results": np.uint64([results(*row) for row in enumerate(x.tolist())])}
    )


@sample
def cub_scan():
    x = integers(2, 64)
    outputs = {
        "before": x.cumsum(1, np.int32) - x,
        "tops": np.float32(x.max(1)),
        "running": x.reshape(4, 32).cumsum(1, np.int64),
        "warp_sums": x.reshape(4, 32).sum(1, np.int32),
    }
    return with_outputs(2, 64, {"x": x}, outputs)


@sample
def groups():
    x = integers(2, 64)
    outputs = {
        "mirrored": x[:, ::-1],
        "warp_sums": x.reshape(-1, 32).sum(1, np.int32).repeat(32),
        "tile_tops": x.reshape(-1, 8).max(1).repeat(8),
        "positives": (x > 0).reshape(-1, 8).sum(1, np.int32).repeat(8),
    }
    return with_outputs(2, 64, {"x": x}, outputs)
