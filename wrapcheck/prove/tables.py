"""What an element of a tensor may be, going by its description."""

import contextlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from wrapcheck.model.dtypes import is_float
from wrapcheck.model.expressions import Varying
from wrapcheck.model.launch import MAX_TENSOR_BYTES, UNFILLED, Tensor, VaryingList
from wrapcheck.prove.arithmetic import Symbolic, choice, floor, limits, term_of
from wrapcheck.prove.terms import Condition, Guard, Term, Unknown, all_of, number, unknown
from wrapcheck.prove.values import Number

_MAX_LISTED = 2**20  # elements that are worked out one by one, for their bounds
_MAX_CASES = 64  # elements that are told apart
_FLOATS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}


@dataclass
class Table:
    """A tensor as it is before the launch. `wants_floats`: the bounds of floats are of use."""

    tensor: Tensor
    wants_floats: bool
    numbers: bool = True  # its elements are integers of its dtype, and not merely bytes
    loaded: dict[object, tuple[Term, Term]] = field(default_factory=dict)  # indices, and their values
    # A value, and where it is least or most.
    extremes: list[tuple[Term, Condition]] = field(default_factory=list)

    def load(self, guard: Guard, offset: Term, size: int) -> Number | None:
        """None if nothing is known of these bytes."""
        tensor, bits = self.tensor, 8 * size
        if not tensor.described:
            return None
        if not tensor.size or (is_float(tensor.dtype) and not self.wants_floats):
            return None
        if size != tensor.dtype.itemsize:
            viewed = self._viewed(size).load(guard, offset, size) if self._can_view(size) else None
            return replace(viewed, plain=True) if viewed and size > tensor.dtype.itemsize else viewed
        if is_float(tensor.dtype):
            ends = self._bounds
            known = tensor.dtype.name in _FLOATS and ends is not None and np.isfinite(ends).all()
            return (
                replace(Number.any(bits), real=(_FLOATS[tensor.dtype.name], *ends))
                if ends and known
                else None
            )
        index = floor(offset, size).within(0, tensor.size - 1)
        term: Term | None
        if index.constant is not None and not tensor.range:
            held = int(tensor.at(np.array([index.constant % tensor.size]))[0])
            term = number(held)
        elif tensor.range:
            term = self.loaded.setdefault(index.key, (index, unknown(*self._with_set(tensor.range))))[1]
        else:
            term = self._element(guard, index)
        return None if term is None else self._number(term, bits)

    def _number(self, term: Term, bits: int) -> Number:
        negative = term.low < 0 and self.tensor.dtype.kind == "i"
        large = term.high >= 2 ** (bits - 1)
        return Number.of(bits, term, plain=not (self.numbers and (negative or large)))

    def _can_view(self, size: int) -> bool:
        tensor = self.tensor
        return tensor.size <= _MAX_LISTED and tensor.nbytes >= size and not tensor.range

    def _viewed(self, size: int) -> "Table":
        data = self.tensor.at(np.arange(self.tensor.size)).view(np.uint8)
        return Table(Tensor.of(data[: len(data) - len(data) % size].view(f"i{size}")), False)

    def _element(self, guard: Guard, index: Term) -> Term | None:
        tensor = self.tensor
        base = self._formula(guard, index) if len(tensor.set) <= _MAX_CASES else None
        if base is not None:
            cases = {index.equals(at): number(int(value)) for at, value in tensor.set.items()}
            cases[all_of(~when for when in cases)] = base
            return choice([(guard.condition & when, term) for when, term in cases.items()])
        if 0 <= index.high - index.low < _MAX_CASES:
            near = np.arange(index.low, index.high + 1)
            pairs = zip(near.tolist(), tensor.at(near).tolist(), strict=True)
            return choice([(guard.condition & index.equals(k), number(int(value))) for k, value in pairs])
        if self._bounds is None:
            return None
        if index.key not in self.loaded:
            self.loaded[index.key] = index, (term := unknown(*map(int, self._bounds)))
            listed = self._listed
            ends = (
                {} if listed is None else {int(k): int(listed[k]) for k in (listed.argmax(), listed.argmin())}
            )
            for at, value in (ends | dict(list(tensor.set.items())[:_MAX_CASES])).items():
                self.extremes.append((term, index.equals(at) & term.equals(int(value))))
        return self.loaded[index.key][1]

    def _formula(self, guard: Guard, index: Term) -> Term | None:
        """The fill as a sum, if it is a constant, a straight line or a formula that can be followed."""
        tensor, term = self.tensor, None
        if self._line:
            return index * self._line[1] + self._line[0]
        if isinstance(tensor.fill, str) and tensor.fill == "arange":
            term = index
        elif callable(tensor.fill):
            with contextlib.suppress(Exception):  # it is any function, and was written for arrays
                term = tensor.fill(_Index(guard, index)).term
        signed = tensor.dtype.kind == "i"
        fits = term and tensor.dtype.kind in "iu" and term.fits(*limits(8 * tensor.dtype.itemsize, signed))
        return term if fits else None

    @cached_property
    def _listed(self) -> Any:
        """Every value of the fill, if there are few enough."""
        tensor = replace(self.tensor, set={})
        if tensor.is_array and isinstance(tensor.fill, np.ndarray):
            return tensor.fill.reshape(-1).astype(tensor.dtype, copy=False)
        count = min(tensor.size, tensor.period or tensor.size)
        return tensor.at(np.arange(count)) if count <= _MAX_LISTED else None

    @cached_property
    def _line(self) -> tuple[int, int] | None:
        """Its first value and its step, if the fill is a straight line."""
        listed = self._listed
        if listed is None or (len(listed) < self.tensor.size and len(listed) > 1) or listed.max() >= 2**62:
            return None
        steps = np.diff(listed[:_MAX_LISTED].astype(np.int64))
        straight = len(listed) <= _MAX_LISTED and listed.min() > -(2**62) and (steps == steps[:1]).all()
        return (int(listed[0]), int(steps[:1].sum())) if straight else None

    @cached_property
    def _bounds(self) -> tuple[Any, Any] | None:
        if self.tensor.range:
            return self.tensor.range
        listed = self._listed
        return None if listed is None else self._with_set((listed.min().item(), listed.max().item()))

    def _with_set(self, ends: tuple[Any, Any]) -> tuple[Any, Any]:
        values = np.array(
            [*ends, *self.tensor.at(np.array(list(self.tensor.set), np.int64)).tolist()], object
        )
        return (np.nan, np.nan) if any(value != value for value in values) else (min(values), max(values))


@dataclass
class TableOfAnySize(Table):
    """Its shape, its range and its fill may depend on sizes that vary.

    `tensor` becomes as long as it ever is, and a formula that uses a size can be followed but not listed.
    """

    def __post_init__(self) -> None:
        given = self.given = self.tensor
        size = min(term_of(given.size).high, MAX_TENSOR_BYTES // given.dtype.itemsize)
        ends = [
            end for end in (*(given.range or ()), given.fill, *given.set.values()) if isinstance(end, Varying)
        ]
        if ends or (given.is_array and given.fill.size != size):
            given = given.holding(UNFILLED)
        self.tensor = replace(given, shape=size, strides=None, written=False, range=None)
        object.__setattr__(self.tensor, "range", given.range)  # the fill need not keep to it at that length

    def load(self, guard: Guard, offset: Term, size: int) -> Number | None:
        given = self.given
        ends = given.range or (given.fill, given.fill)
        if not any(isinstance(end, Varying | VaryingList) for end in ends):
            try:
                return super().load(guard, offset, size)
            except TypeError:
                return None
        if given.set or given.dtype.kind not in "iu" or size != given.dtype.itemsize:
            return None
        index = floor(offset, size)
        if isinstance(ends[0], VaryingList):
            whens = ((guard.condition & index.equals(k), term_of(v)) for k, v in enumerate(ends[0].values))
            return self._number(choice(list(whens)), 8 * size)
        return self._number(self._between(index, *map(term_of, ends)), 8 * size)

    def _between(self, index: Term, low: Term, high: Term) -> Term:
        if index.key not in self.loaded:
            low, high, (least, most) = (
                Term(*low.key),
                Term(*high.key),
                limits(8 * self.given.dtype.itemsize, self.given.dtype.kind == "i"),
            )
            value = Unknown(max(low.low, least), min(high.high, most))
            value.meaning = (low > high) | (low > most) | (high < least) | value.term.between(low, high)
            self.loaded[index.key] = index, value.term
        return self.loaded[index.key][1]

    @cached_property
    def _listed(self) -> Any:
        with contextlib.suppress(TypeError):
            return super()._listed
        return None


class _Index(Symbolic):
    """Stands for the array of indices in a fill's formula, which NumPy works out in 64 bits."""

    def __init__(self, guard: Guard, term: Term) -> None:
        if not term.fits(*limits(64, True)):
            raise OverflowError
        super().__init__(guard, term)
