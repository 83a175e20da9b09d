"""The memory behind stand-in arrays, and views of it. It holds a formula, so its size costs nothing."""

import itertools
import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from wrapcheck.model.dtypes import DTYPES, dtype_of
from wrapcheck.model.launch import UNFILLED, Array, Tensor, Unknown

FIRST_ADDRESS = 2**61  # of the made-up ones that Python code is given: no size is so large
_SPAN = 2**61
_MAX_LAYERS = 32  # partial writes to one storage
_MAX_SET = 64  # elements that are listed one by one
_MAX_CONVERTED = 2**22  # elements that are each looked at
SUPPLY = "To supply its values, make it an argument of the launcher, or a stand-in, with a fill or a range."
serial_numbers = itertools.count()  # tell which of two storages is older


class Recipe:
    """How the CPU would compute a storage's bytes.

    `depth` counts the ops that wait to be run, and `cost` the bytes that they and those before them handle.
    """

    def __init__(self, make: Callable[[], Any], depth: int, cost: int) -> None:
        self.make, self.depth, self.cost = make, depth, cost

    @cached_property
    def value(self) -> Any:
        return self.make()

    @property
    def is_computed(self) -> bool:
        return "value" in vars(self)


class Storage:
    """`tensor` is what it holds now, as far as Python code can know that."""

    _next = 0
    _addressed: ClassVar["weakref.WeakSet[Storage]"] = weakref.WeakSet()

    def __init__(self, tensor: Tensor, name: str | None = None) -> None:
        self.tensor, self.name, self.layers = tensor, name, 0
        self.recipe: Recipe | None = None
        self.number = next(serial_numbers)
        self.described = tensor if name else None
        self.start = FIRST_ADDRESS + Storage._next + tensor.offset * tensor.dtype.itemsize
        Storage._next = (Storage._next + (tensor.nbytes // 2**24 + 2) * 2**24) % _SPAN

    @classmethod
    def blank(cls, shape: tuple[int, ...], nbytes: int, dtype: str, why: str) -> "Storage":
        """Types that a Tensor lacks, such as fp8 and complex numbers, are kept as their parts."""
        own = dtype_of(dtype if dtype in DTYPES else "float32" if "complex" in dtype else "uint8")
        fits = math.prod(shape) * own.itemsize == nbytes
        return cls(
            Tensor(shape if fits else nbytes // own.itemsize, own, Unknown.of(f"{why}. {SUPPLY}", own))
        )

    def address(self) -> int:
        """For Python code, which may hand it to a kernel as a number."""
        self._addressed.add(self)
        return self.start

    @classmethod
    def at(cls, address: int) -> "View | None":
        for storage in cls._addressed if address >= FIRST_ADDRESS else ():
            if -(2**23) < address - storage.start <= storage.tensor.nbytes + 2**23:
                return View(storage, address - storage.start, (), (), storage.tensor.dtype.name)
        return None

    def forget(self, why: str) -> None:
        self.recipe = None
        self.tensor, self.layers = self.tensor.holding(Unknown.of(f"{why}. {SUPPLY}", self.tensor.dtype)), 0


def drawn(shape: tuple[int, ...], dtype: str, low: Any, high: Any) -> Tensor | None:
    """Random integers from `low` on, and below `high`."""
    limits = np.iinfo(dtype)
    if isinstance(low, int) and isinstance(high, int) and limits.min <= low < high <= limits.max + 1:
        return Tensor(shape, dtype, range=(low, high - 1))
    return None


def dense_strides(shape: tuple[int, ...], itemsize: int = 1) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(max(side, 1) for side in shape[k + 1 :]) for k in range(len(shape)))


@dataclass(frozen=True)
class View:
    """Its offset and strides count bytes."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str

    @classmethod
    def of(cls, tensor: Tensor, name: str | None = None) -> "View":
        strides = tuple(
            stride * tensor.dtype.itemsize for stride in tensor.strides or dense_strides(tensor.shape)
        )
        return cls(Storage(tensor, name), 0, tensor.shape, strides, tensor.dtype.name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def _axes(self) -> list[tuple[int, int, int]]:
        """The length of each that is over 1, its stride in the storage's elements, and that in its own."""
        size = self.storage.tensor.dtype.itemsize
        axes = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return [(length, stride // size, step) for length, stride, step in axes if length > 1]

    @property
    def _is_whole(self) -> bool:
        return self.size == self.storage.tensor.size and all(a == b for _, a, b in self._axes)

    def _places(self, index: Array) -> Array:
        """Where these of its elements lie in the storage."""
        first = self.offset // self.storage.tensor.dtype.itemsize
        return sum((index // step % n * stride for n, stride, step in self._axes), index * 0 + first)

    def read(self) -> Tensor | None:
        """A contiguous copy of its elements, if they are known."""
        held = self.storage.tensor
        if isinstance(held.fill, Unknown) or held.dtype.name != self.dtype:
            return None
        if self._is_whole:
            return replace(held, shape=self.shape, offset=0, strides=None, written=False)
        if held.range:
            return Tensor(self.shape, held.dtype, range=held.range)
        period = 1 if held.period == 1 and not held.set else None
        return Tensor(self.shape, held.dtype, lambda index: held.at(self._places(index)), period=period)

    def write(self, values: Tensor | None, why: str) -> None:
        """`values` has its shape, or one element. With none, all of the storage is unknown, and `why`."""
        storage, old, axes = self.storage, self.storage.tensor, sorted(self._axes, key=lambda axis: -axis[1])
        nested = all(a[1] >= b[0] * b[1] > 0 for a, b in zip(axes, [*axes[1:], (1, 1, 1)], strict=False))
        if not self.size:
            return
        storage.recipe = None
        if values is None or not nested or old.dtype.name != self.dtype or storage.layers == _MAX_LAYERS:
            storage.forget(why)
        elif (lost := _lost(values, old.dtype)) is not None:
            storage.forget(f"{why or 'which is filled'}, though {lost:,} does not fit in {old.dtype}")
        elif self._is_whole and values.size == old.size and _converts(values, old.dtype):
            layout = {name: getattr(old, name) for name in ("shape", "dtype", "offset", "strides", "written")}
            storage.tensor = replace(values, **layout)
        elif values.range and self.size == old.size and _converts(values, old.dtype):
            storage.tensor = replace(old.holding(UNFILLED), range=values.range)
        elif values.range or (old.range and self.size < old.size):
            storage.forget(why)
        elif values.size == 1 and self.size == old.size:
            storage.tensor = old.holding(values.at(np.zeros(1, np.int64)).astype(old.dtype)[0].item())
        elif len(old.set) + self.size <= _MAX_SET and not isinstance(old.fill, Unknown):
            storage.tensor = replace(old, set={**old.set, **self._listed(values)}, range=None)
        else:
            storage.tensor = _patched(old, self.offset // old.dtype.itemsize, axes, values)
            storage.layers += 1

    def _listed(self, values: Tensor) -> dict[int, Any]:
        """By their places in the storage. The prover knows single elements, wherever they lie."""
        index, dtype = np.arange(self.size), self.storage.tensor.dtype
        held = values.at(index % values.size).astype(dtype)
        return dict(zip(self._places(index).tolist(), held.tolist(), strict=True))


def _lost(values: Tensor, dtype: np.dtype[Any]) -> int | None:
    """A whole number that a conversion to this type would cut down. A large tensor is sampled."""
    if dtype.kind not in "iu" or values.dtype.kind not in "iu" or values.range or not values.size:
        return None
    index = np.array([0, values.size - 1])  # where an `arange` passes its own type
    if not np.can_cast(values.dtype, dtype):
        index = np.arange(values.size) if values.size <= _MAX_CONVERTED else values.sample()
    given = np.append(values.unconverted(index), np.array(list(values.set.values()), np.int64))
    ends = int(given.max()), int(given.min())
    return next((end for end in ends if not np.iinfo(dtype).min <= end <= np.iinfo(dtype).max), None)


def _converts(values: Tensor, dtype: np.dtype[Any]) -> bool:
    """Whether the same description holds in that type."""
    if dtype.kind in "iu" and (ends := values.range or ((0, 0) if values.fill is UNFILLED else None)):
        return np.iinfo(dtype).min <= ends[0] and ends[1] <= np.iinfo(dtype).max
    return bool(values.dtype == dtype)


def _patched(old: Tensor, first: int, axes: list[tuple[int, int, int]], values: Tensor) -> Tensor:
    def locate(index: Array) -> tuple[Array, Array]:
        """Which of the storage's elements are in the view, and where."""
        rest, inside, own = index - first, index >= first, index * 0
        for length, stride, step in axes:
            inside, own, rest = inside & (rest // stride < length), own + rest // stride * step, rest % stride
        inside &= rest == 0
        return inside, own * inside % values.size

    def fill(index: Array) -> Array:
        inside, own = locate(index)
        return np.where(inside, values.at(own).astype(old.dtype), old.at(index))

    before: Any = old.fill
    if not isinstance(before, Unknown) or math.prod(axis[0] for axis in axes) == old.size:
        return old.holding(fill)
    return old.holding(before.but(fill, lambda index: locate(index)[0]))
