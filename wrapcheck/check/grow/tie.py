"""The parts of a call that grow together, and the launch file in which they do. Its one size is `n`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np

from wrapcheck.capture.held import Held, is_contiguous
from wrapcheck.capture.storage import dense_strides
from wrapcheck.check.grow.call import Call
from wrapcheck.model.dtypes import dtype_of, is_float
from wrapcheck.model.launch import Launcher
from wrapcheck.model.launch_file import LaunchFile

Steps = Literal["any", "multiples", "doublings"]
_MAX_LISTED = 512  # values that a launch file lists
_INDEX_BYTES = 4  # narrower integers are taken for data
_MAX_READ = 2**22


@dataclass(frozen=True)
class Part:
    """An axis of a tensor, an integer argument, or the values of an index table."""

    kind: Literal["axis", "integer", "table"]
    name: str
    length: int  # for a table, the length of the shortest axis that it could index
    axis: int = 0
    extent: int = 0  # for a table that is stretched: the length whose last index its highest value becomes
    block: int = field(default=0, compare=False)  # if it counts the blocks of this length along a tie's first
    is_shifted: bool = field(default=False, compare=False)  # it keeps its difference from a tie's first

    def __str__(self) -> str:
        forms = {"axis": "{}.shape[{}]", "integer": "{}", "table": "the values of {}"}
        return forms[self.kind].format(self.name, self.axis)


Parts = tuple[Part, ...]


@dataclass(frozen=True)
class Values:
    """What is known of a tensor of integers."""

    low: int
    high: int
    listed: tuple[int, ...] | None = None  # if each is known, and there are few
    step: int | None = None  # if each is known, and they rise evenly from `low`
    is_sorted: bool = False
    is_drawn: bool = False  # the call itself allows any value in the range


@lru_cache(maxsize=256)
def values_of(tensor: Held) -> Values | None:
    known = tensor.values
    if known is None or not known.size or is_float(known.dtype):
        return None
    if known.range:
        return Values(*known.range, is_drawn=True)
    is_constant = known.period == 1 and not known.set
    if known.size > _MAX_READ and not is_constant:
        return None
    every = known.at(np.arange(1 if is_constant else known.size))
    low, high = int(every.min()), int(every.max())
    if low == high:
        return Values(low, high, step=0)
    if not is_contiguous(tensor) or tensor.itemsize < _INDEX_BYTES or high - low >= 2**62 or high >= 2**62:
        return Values(low, high)
    rises = np.diff(every.astype(np.int64))
    listed = tuple(every.tolist()) if known.size <= _MAX_LISTED else None
    if known.size > 2 and rises.min() == rises.max() > 0:
        return Values(low, high, listed, int(rises[0]), is_sorted=True)
    return Values(low, high, listed, is_sorted=known.size > 2 and rises.min() >= 0)


def parts_of(call: Call) -> Iterator[Part]:
    for name, value in call.slots.items():
        if isinstance(value, int):
            if value > 0:
                yield Part("integer", name, value)
            continue
        yield from (Part("axis", name, length, k) for k, length in enumerate(value.shape) if length)
        values = values_of(value)
        if values and values.high > 0 and value.itemsize >= _INDEX_BYTES:
            yield Part("table", name, values.high if values.step == 0 else values.high + 1)


def is_exact(call: Call) -> bool:
    """Whether the launch file allows only what the call itself did."""
    for tensor in call.tensors.values():
        values = values_of(tensor)
        is_told = values and (values.is_drawn or values.listed or values.step is not None)
        if not (tensor.whole and (is_told or is_float(dtype_of(tensor.stored_as)))):
            return False
    return True


@dataclass(frozen=True, eq=False)
class Tie:
    """Its parts keep their proportions. The first names it. With no parts, nothing grows."""

    call: Call
    parts: Parts = ()
    steps: Steps = "multiples"

    @cached_property
    def start(self) -> int:
        """The value of `n` in the call as it was made."""
        if self.steps != "any":
            return 1
        in_proportion = (part for part in self.parts if part.kind != "table" and not part.block)
        return math.gcd(*(part.length - self._extra(part) for part in in_proportion))

    @cached_property
    def _file(self) -> LaunchFile:
        return LaunchFile(self.content(self.start))

    def launcher(self, n: int) -> Launcher:
        launcher = self._file.launch(n=n)
        assert isinstance(launcher, Launcher)
        return Launcher(self.call.name, launcher.args, launcher.arrays)

    def content(self, n: int) -> dict[str, Any]:
        args = [self._argument(name, value) for name, value in self.call.slots.items()]
        return {"launcher": "launch", "arrays": self.call.arrays, "sizes": {"n": n}, "args": args}

    def lengths(self, n: int) -> dict[str, int]:
        """Of its axes; or if it has none, its integer."""
        args = self.launcher(n).args
        axes = {str(part): args[part.name].shape[part.axis] for part in self.parts if part.kind == "axis"}
        return axes or {self.parts[0].name: args[self.parts[0].name]}

    def shapes(self, n: int) -> str:
        return ", ".join(self.shape(n, name) for name in dict.fromkeys(part.name for part in self.parts))

    def shape(self, n: int, name: str = "") -> str:
        name = name or self.parts[0].name
        value = self.launcher(n).args[name]
        return f"{name} = {value}" if isinstance(value, int) else f"{name}{list(value.shape)}"

    def made_up(self) -> str | None:
        """A table that grows, and whose new values cannot be told. Offsets must stay in order, say."""
        for part in self.parts:
            values = values_of(self.call.tensors[part.name]) if part.kind == "axis" else None
            if values and values.is_sorted and values.step is None:
                return part.name
        return None

    def _extra(self, part: Part) -> int:
        """A list of offsets is one longer than the batch, and stays so."""
        lead = self.parts[0].length
        is_multiple = lead > 1 and not (part.length % lead and lead % part.length)
        is_near = abs(part.length - lead) == 1 and not is_multiple
        return part.length - lead if is_near or part.is_shifted else 0

    def _scaled(self, value: int | str) -> str:
        """Only a table's values may need rounding."""
        if self.steps == "doublings":
            return f"{value} * 2^(n - 1)"
        if isinstance(value, int) and value % self.start == 0:
            return "n" if value == self.start else f"{value // self.start} * n"
        return f"{value} * n" if self.start == 1 else f"{value} * n // {self.start}"

    def _length(self, part: Part, more: int = 0) -> int | str:
        if part not in self.parts:
            return part.length + more
        part = self.parts[self.parts.index(part)]  # which says how it follows the first
        if part.block:
            return f"cdiv({self._length(self.parts[0])}, {part.block})"
        extra = self._extra(part)
        scaled, rest = self._scaled(part.length - extra), extra + more
        return f"{scaled} {'+' if rest > 0 else '-'} {abs(rest)}" if rest else scaled

    def _argument(self, name: str, value: Held | int) -> dict[str, Any]:
        if isinstance(value, int):
            return {"name": name, "value": self._length(Part("integer", name, value))}
        shape = [self._length(Part("axis", name, length, k)) for k, length in enumerate(value.shape)]
        entry: dict[str, Any] = {"name": name, "shape": shape, "dtype": value.stored_as}
        if value.strides != dense_strides(value.shape):  # a kernel may be given that of an axis of length 1
            entry["strides"] = _strides(value, shape)
        if value.offset:
            entry["offset"] = value.offset
        return entry | self._contents(name, value, grows=shape != list(value.shape))

    def _contents(self, name: str, tensor: Held, grows: bool) -> dict[str, Any]:
        """Floats may be anything, but for a single one, such as a scale."""
        known, values = tensor.values, values_of(tensor)
        if values is None:
            if known and known.range:
                return {"range": list(known.range)}
            if known and known.size == 1 and np.isfinite(only := float(known.wide(np.arange(1))[0])):
                return {"fill": only}
            return {}
        table = next((part for part in self.parts if part.kind == "table" and part.name == name), None)
        if table and table.extent and not grows:
            return self._stretched(values, table.extent, int(np.iinfo(tensor.stored_as).max))
        if values.step == 0:
            return {"fill": self._length(table) if table else values.low}
        if values.step and (grows or not table):
            return {"fill": f"{values.low} + {values.step} * i"}
        if values.listed and not grows:
            return {"fill": [self._scaled(v) if table and v > 0 else v for v in values.listed]}
        if values.step:
            return {"fill": self._scaled(f"({values.low} + {values.step} * i)")}
        if values.is_sorted:
            return {}
        most = np.iinfo(tensor.stored_as).max if table else 0
        return {"range": [values.low, f"min({self._length(table, -1)}, {most})" if table else values.high]}

    def _stretched(self, values: Values, extent: int, most: int) -> dict[str, Any]:
        """A test may look up only the first rows of a table, but a user looks up any."""
        last = f"min({self._scaled(extent)} - 1, {most})"
        if values.listed:
            return {"fill": [f"{v} * {last} // {values.high}" if v > 0 else v for v in values.listed]}
        if values.step is not None:
            return {"fill": f"({values.low} + {values.step} * i) * {last} // {values.high}"}
        return {} if values.is_sorted else {"range": [values.low, last]}


def _strides(tensor: Held, shape: list[int | str]) -> list[int | str]:
    """The axes stay in their order. A gap after one stays in proportion to it, or else keeps its length."""
    strides: list[int | str] = list(tensor.strides)
    order = sorted(range(len(shape)), key=lambda k: (tensor.strides[k], tensor.shape[k] > 1, -k))
    span, grown = 0, ""  # what the axes so far cover, in the call and as an expression
    for k in (k for k in order if tensor.strides[k] and tensor.shape[k]):
        stride = tensor.strides[k]
        if "n" in grown and stride % span == 0:
            strides[k] = grown if stride == span else f"{stride // span} * {grown}"
        elif "n" in grown and stride > span:
            strides[k] = f"({grown} + {stride - span})"
        if stride >= span:
            span, grown = stride * tensor.shape[k], f"{strides[k]} * ({shape[k]})"
    return strides
