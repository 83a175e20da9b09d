"""Each puzzle's arguments, and the right values of `out`. The defaults are the sizes that are drawn."""

from dataclasses import replace
from typing import Any

from labkit.ops.tensors import patterned
from wrapcheck import PATTERN_PERIOD, Array, Expect, Tensor

Specified = tuple[dict[str, Any], Expect]


def add(n: int = 13) -> Specified:
    x, y = _input(n), _input(n, step=7)
    return {"x": x, "y": y, "out": _output(n)}, Expect(lambda i: x.wide(i) + y.wide(i))


def rows(rows: int = 3, cols: int = 5) -> Specified:
    x = _input(rows, cols)
    gain = Tensor(rows, "float32", lambda i: 2.5 + i % 241)  # never 0, 1 or whole, which would hide a slip
    right = Expect(lambda i: x.wide(i) * gain.wide(i // cols), item=lambda i: i // cols * 256)
    return {"x": x, "gain": gain, "out": _output(rows, cols)}, right


def transpose(rows: int = 3, cols: int = 5) -> Specified:
    x = _input(rows, cols)
    return {"x": x, "out": _output(cols, rows)}, Expect(lambda i: x.wide(i % rows * cols + i // rows))


def gather(entries: int = 7, count: int = 4, width: int = 5) -> Specified:
    table = _input(entries, width)

    def chosen(i: Array) -> Array:  # down from the last entry, in long steps; the third comes twice
        return (entries - 1 - (i - (i > 2)) * (entries // 3 + 1)) % entries

    ids = Tensor(count, "int32", chosen, range=(0, entries - 1))
    right = Expect(
        lambda i: table.wide(ids.at(i // width).astype("int64") * width + i % width),
        item=lambda i: i // width * 256,
    )
    return {"table": table, "ids": ids, "out": _output(count, width)}, right


def sum(rows: int = 3, cols: int = 5) -> Specified:
    def value(i: Array) -> Array:  # of either sign, and so large that two can pass the range of an int
        return (i % PATTERN_PERIOD - 125) * 17_000_003

    def total(i: Array) -> Array:
        found = i * 0
        for row in range(rows):
            found += value(row * cols + i)
        return found

    return {"x": Tensor((rows, cols), "int32", value), "out": _output(cols, dtype="int64")}, Expect(total)


def dispatch(rows: int = 5, cols: int = 3) -> Specified:
    x = _input(rows, cols)
    return {"x": x, "out": _output(rows)}, Expect(lambda i: x.wide(i * cols))


def _input(*shape: int, step: int = 1) -> Tensor:
    """Its values need more bits than a half has, and their sums and products are still exact."""
    plain = patterned(shape, "float32", step, step // 2)
    return replace(plain, fill=lambda i: plain.wide(i) + 2**-13)


def _output(*shape: int, dtype: str = "float32") -> Tensor:
    """It starts with a value that is never right, as fresh memory may."""
    return Tensor(shape, dtype, -12_345, written=True)
