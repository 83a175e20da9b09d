"""Each kernel's launch, and the right values of its output. A function's defaults are the lesson's sizes."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from labkit.ops.tensors import patterned
from wrapcheck import PATTERN_PERIOD, Array, Expect, Formula, Launch, Tensor, close_to

Checked = tuple[Launch, dict[str, Expect]]
_EDGES = 50


def chan(channels: int = 3, pixels: int = 721_420_288) -> Checked:
    image = patterned((channels, pixels), "float16")
    args = {"in": image, "out": Tensor(image.shape, "float16"), "c": channels, "hw": pixels}
    return Launch(_cdiv(pixels, 512), 512, args), {"out": Expect(image.wide, item=lambda i: i % pixels)}


def twice(n: int = 2**31 + 1) -> Checked:
    x = patterned((n,), "float32")
    right = Expect(lambda i: 2 * x.wide(i), item=lambda i: i // 1024 * 256)
    return Launch(_cdiv(n, 1024), 256, {"x": x, "out": Tensor(n), "n": n}), {"out": right}


def warp_softmax(rows: int = 2_100_000, cols: int = 1024) -> Checked:
    scores = patterned((rows, cols), "float16")
    total = _of_row(scores, cols, lambda values: np.exp(values).sum(1))
    right = close_to(lambda i: np.exp(scores.wide(i)) / total(i), "float16", lambda i: i // cols * 32)
    args = {"scores": scores, "probs": Tensor(scores.shape, "float16"), "rows": rows, "cols": cols}
    return Launch(_cdiv(rows, 4), (32, 4), args), {"probs": right}


def rotate_image(height: int = 60_000, width: int = 65_000) -> Checked:
    src, tiles = patterned((height, width), "uint8"), _cdiv(width, 256)
    last = src.size - 1
    right = Expect(
        lambda i: src.at(last - i), item=lambda i: (last - i) // width * tiles * 256 + (last - i) % width
    )
    args = {"src": src, "dst": Tensor(src.shape, "uint8"), "width": width, "total": src.size}
    return Launch((tiles, height), 256, args), {"dst": right}


def bin_count(n: int = 65_536, per_bin: int = 1, low: int = 0, span: int = 0, bins: int = 0) -> Checked:
    """`n` values in a row, `per_bin` to a bin; or, given `span` and `bins`, the hardest ones for those."""
    if span and bins:
        return _bin_edges(low, span, bins)
    bins = _cdiv(n, per_bin)
    args = {"values": Tensor(n, "int32", lambda i: low + i), "counts": Tensor(bins, "int32", "zeros"), "n": n}
    right = Expect(
        lambda i: np.minimum(per_bin, n - i * per_bin), item=lambda i: i * per_bin, accumulated=True
    )
    launch = Launch(_cdiv(n, 256), 256, args | {"low": low, "high": low + bins * per_bin, "bins": bins})
    return launch, {"counts": right}


def _bin_edges(low: int, span: int, bins: int) -> Checked:
    """Values either side of the edges of bins, and of the range itself."""

    @cache
    def values() -> Array:
        edges = [_cdiv(bins * k // _EDGES * span, bins) for k in range(_EDGES + 1)]
        common = math.gcd(span, bins)
        closest = -pow(bins // common, -1, span // common) % span  # to an edge, from below: rounding moves it
        offsets = np.array([closest, *edges, *(edge - 1 for edge in edges)])
        return np.clip(low + offsets, -(2**31), 2**31 - 1)

    def counts(i: Array) -> Array:
        found = [(value - low) * bins // span for value in values().tolist() if low <= value < low + span]
        return sum((i == at) * 1 for at in found)

    n = 2 * _EDGES + 3
    args = {
        "values": Tensor(n, "int32", lambda i: Tensor.of(values()).at(i)),
        "counts": Tensor(bins, "int32", "zeros"),
        "n": n,
    }
    launch = Launch(1, 256, args | {"low": low, "high": low + span, "bins": bins})
    return launch, {"counts": Expect(counts, accumulated=True)}


def chunked_sgd(count: int = 2_359_332_864, chunk: int = 65_536) -> Checked:
    weights, grads = patterned((count,), "float32"), patterned((count,), "float32", 7, 3)
    right = close_to(lambda i: weights.wide(i) - 0.5 * grads.wide(i), "float32", lambda i: i // chunk * 512)
    args = {"weights": weights, "grads": grads, "rate": 0.5, "chunk": chunk, "count": count}
    return Launch(_cdiv(count, chunk), 512, args), {"weights": right}


def window_average(n: int = 2**30 + 1, window: int = 1, per_thread: int = 1) -> Checked:
    x = patterned((n * window,), "float16")
    right = close_to(lambda i: sum(x.wide(i * window + k) for k in range(window)) / window, "float16")
    args = {"x": x, "y": Tensor(n, "float16"), "n": n, "window": window}
    return Launch(_cdiv(n, 1024 * per_thread), 1024, args), {"y": right}


def fill_noise(n: int = 4_400_000_000, seed: int = 12_345) -> Checked:
    def right(i: Array) -> Array:
        h = (i % 2**32 * 2654435761 + seed + (i >> 32) * 40503) % 2**32
        h = (h ^ h >> 15) * 1664525 % 2**32
        return ((h ^ h >> 13) * 22695477 + 1) % 2**32 >> 24

    args = {"noise": Tensor(n, "uint8"), "n": n, "seed": seed}
    return Launch(_cdiv(n, 1024), 1024, args), {"noise": Expect(right)}


def rms_rows(rows: int = 1_048_641, width: int = 4096, padding: int = 0) -> Checked:
    stride = width + padding
    x, gain = patterned((rows, stride), "float16"), patterned((width,), "float16")
    rms = _of_row(x, width, lambda values: np.sqrt((values**2).mean(1) + 1e-5))
    right = close_to(
        lambda i: x.wide(i // width * stride + i % width) / rms(i) * gain.wide(i % width),
        "float16",
        lambda i: i // width * 256,
    )
    args = {"x": x, "gain": gain, "y": Tensor((rows, width), "float16"), "x_stride": stride, "width": width}
    return Launch(rows, 256, args), {"y": right}


def tile_checksums(n: int = 2_147_483_000, tile: int = 1024, per_thread: int = 8) -> Checked:
    def sum_below(end: Array) -> Array:  # byte i is i % PATTERN_PERIOD
        rest = end % PATTERN_PERIOD
        return end // PATTERN_PERIOD * sum(range(PATTERN_PERIOD)) + rest * (rest - 1) // 2

    right = Expect(lambda t: sum_below(np.minimum((t + 1) * tile, n)) - sum_below(t * tile))
    args = {"bytes": patterned((n,), "uint8"), "sums": Tensor(_cdiv(n, tile), "int32"), "n": n, "tile": tile}
    return Launch(max(_cdiv(n, 256 * tile * per_thread), 1), 256, args), {"sums": right}


def _cdiv(a: int, b: int) -> int:
    return -(-a // b)


def _of_row(matrix: Tensor, width: int, reduce: Callable[[Array], Array]) -> Formula:
    """For a flat index into rows of `width`, `reduce` of that much of its row of `matrix`.

    The rows of a patterned matrix repeat, so a table holds them.
    """
    rows, stride = matrix.shape

    @cache
    def table() -> Tensor:
        starts = np.arange(min(rows, PATTERN_PERIOD)) * stride % PATTERN_PERIOD
        line = matrix.wide(np.arange(PATTERN_PERIOD + width))
        return Tensor.of(reduce(np.lib.stride_tricks.sliding_window_view(line, width)[starts]))

    return lambda i: table().at(i // width % PATTERN_PERIOD)
