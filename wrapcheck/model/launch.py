"""What a kernel is launched with, as plain data. A tensor is a formula, so its size costs nothing."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wrapcheck.model.dtypes import DTYPES, dtype_of, float_limits, is_float
from wrapcheck.model.errors import LabkitError, TooLarge
from wrapcheck.model.expressions import Varying, parse_shape, whole
from wrapcheck.model.strides import Elements

Array = Any  # a NumPy or a CuPy array
# A vectorised function of an int64 array of flat indices. It gets CuPy arrays on a GPU, so it may use
# operators and the NumPy functions that CuPy takes over (np.where, np.floor, np.zeros_like, ...).
Formula = Callable[[Array], Array]
Dim3 = tuple[int, int, int]
# The tensors that earlier launches have changed, each with the bounds of its integers if those are proved.
Changed = Mapping[str, tuple[int, int] | None]

MAX_TENSOR_BYTES = 2**50
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
USUAL_SHARED = 48 * 1024  # what every GPU gives a block without being asked for more
MAX_SHARED = 227 * 1024  # the most that any GPU so far gives a block
PATTERN_PERIOD = 251
_SAMPLE = 2**16


def is_device_array(value: Any) -> bool:
    """Whether `value` is a CuPy array, without importing CuPy."""
    kinds = type(value).__mro__
    return any((kind.__module__.partition(".")[0], kind.__name__) == ("cupy", "ndarray") for kind in kinds)


def pattern(index: Array, dtype: np.dtype[Any]) -> Array:
    """The `pattern` fill. Every value is exact in floats of 16 bits, and 251 divides no power of two."""
    if is_float(dtype):
        return (index % PATTERN_PERIOD - 125) / 128
    return (index % PATTERN_PERIOD).astype(dtype) if dtype.itemsize == 1 else index % PATTERN_PERIOD


def _real(end: Any, dtype: np.dtype[Any]) -> float:
    """An end of a range of floats, rounded as the tensor would hold it."""
    if not isinstance(end, int | float | np.number) or not abs(float(end)) <= float(float_limits(dtype).max):
        raise LabkitError(f"an end of range must be a finite number that fits in {dtype}, not {end!r}")
    return float(np.array(end, dtype))


def _within(low: Any, high: Any, size: int, index: Array) -> Array:
    """The fill of a range: `high`, `low` and a value between, in turn. It ends on `low` and `high`."""
    turn = np.where(index >= max(size - 2, 2), size - 1 - index, index) % 3
    mixed = index.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(1)
    if isinstance(low, float):
        share = np.where(turn == 2, mixed / 2.0**63, 1.0 - turn)
        return np.clip(low * (1 - share) + high * share, low, high)
    between = mixed % np.uint64(min(high - low + 1, 2**63))
    above = np.where(turn == 0, np.uint64(high - low), between * (turn == 2))
    return (above + np.uint64(low % 2**64)).astype(np.int64 if low < 0 else np.uint64)


class Unfilled(str):
    """The fill of a tensor that was given none. Its values are unknown, and a simulation tries zeros."""


UNFILLED = Unfilled("zeros")


@dataclass(frozen=True)
class Unknown:
    """A fill whose values are not known. The simulator computes with `values`, and watches where they go."""

    why: str  # follows the tensor's name, and ends the sentence
    values: Formula
    known: Formula | None = None  # true for the elements that are known after all

    @classmethod
    def of(cls, why: str, dtype: np.dtype[Any]) -> "Unknown":
        """Floats of both signs lead down more branches than zeros would."""
        return cls(why, lambda index: pattern(index, dtype) if is_float(dtype) else 0)

    def but(self, values: Formula, where: Formula) -> "Unknown":
        """With other values, of which some more are known."""
        known = self.known
        return Unknown(self.why, values, (lambda index: known(index) | where(index)) if known else where)

    def __call__(self, index: Array) -> Array:
        return self.values(index)


@dataclass(frozen=True)
class Sampled:
    """A fill that a launch computed from data of which only some values were tried. It may be any other."""

    values: Formula

    def __call__(self, index: Array) -> Array:
        return self.values(index)


@dataclass(frozen=True)
class VaryingList:
    """A fill that lists sizes which vary, as a table of dimensions does. Only the prover can read it."""

    values: tuple[Any, ...]

    def __call__(self, index: Array) -> Array:
        raise TypeError("a size that varies has no one value")


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor that takes no memory until its elements are read.

    `fill` is a number, "zeros", "arange", "pattern", a formula of the flat index, or a real array.
    `set` overrides single elements by flat index. `offset` starts the tensor that many elements past
    an aligned address, as a sliced view does. `period` promises that a formula repeats after so many
    elements, which lets a GPU back the tensor with little memory.

    With neither a `fill` nor a `range`, its values are unknown.
    `range` says that it may hold any values from low to high, both included. `written` makes
    it a bug to leave an element unwritten. `strides`, in elements, make it a view: `size` and every flat
    index are then those of its storage, from its first element to its last.
    """

    shape: Any
    dtype: Any = "float32"
    fill: Any = UNFILLED
    set: Any = field(default_factory=dict)  # a dict, or pairs to make one of
    offset: int = 0
    period: int | None = None
    range: tuple[Any, Any] | None = None
    written: bool = False
    strides: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        put = object.__setattr__
        put(self, "shape", parse_shape(self.shape))
        put(self, "dtype", dtype_of(self.dtype))
        pairs = self.set.items() if isinstance(self.set, Mapping) else self.set
        pairs = [(whole(index, "an index in set"), value) for index, value in pairs]
        if any(isinstance(index, Varying) for index, _ in pairs):  # a proof must then hold for any contents
            put(self, "fill", UNFILLED)
            pairs = []
        put(self, "set", dict(pairs))
        if self.strides is not None:
            put(self, "strides", _strides(self.strides, self.shape))
        if not isinstance(self.written, bool):
            raise LabkitError(f"written must be true or false, not {self.written!r}")
        if self.written and self.strides and not self.elements.nested:
            raise LabkitError("written needs a view whose axes neither overlap nor interleave")
        if self.nbytes > MAX_TENSOR_BYTES:
            raise TooLarge(f"a tensor of shape {list(self.shape)} is past the limit of 2^50 bytes")
        if not 0 <= operator.index(whole(self.offset, "offset")) < 2**20:
            raise LabkitError(f"offset must be from 0 to 2^20 - 1 elements, not {self.offset}")
        for index, value in self.set.items():
            if not 0 <= index < self.size:
                raise LabkitError(f"set: index {index} is outside a tensor of {self.size} elements")
            self._require_fits(value, f"set[{index}]")
        if isinstance(self.fill, list | tuple):
            put(self, "fill", self._listed(self.fill))
        if isinstance(self.fill, str):
            if self.fill not in ("zeros", "arange", "pattern"):
                raise LabkitError(f"unknown fill {self.fill!r}: use a number, zeros, arange or pattern")
            put(self, "period", {"zeros": 1, "pattern": PATTERN_PERIOD}.get(self.fill))
        elif self.is_array:
            if self.fill.dtype.name not in DTYPES:
                raise LabkitError(f"fill is an array of {self.fill.dtype}, not of real numbers")
            if self.fill.size != self.size:
                whose = "shape" if self.strides is None else "view's storage"
                raise LabkitError(f"fill has {self.fill.size} elements, but the {whose} has {self.size}")
        elif not callable(self.fill):
            self._require_fits(self.fill, "fill")
            put(self, "period", 1)
        if self.range is not None:
            self._take_range(self.range)

    def _listed(self, values: Sequence[Any]) -> Any:
        varies = any(isinstance(value, Varying) for value in values)
        for value in values if varies else np.ravel(np.array(values, object)):
            self._require_fits(value, "fill")
        return VaryingList(tuple(values)) if varies else np.array(values).astype(self.dtype)

    def _take_range(self, ends: Any) -> None:
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise LabkitError(f"range must be [low, high], with both ends included, not {ends!r}")
        low, high = (
            _real(end, self.dtype) if is_float(self.dtype) else whole(end, "an end of range") for end in ends
        )
        for end in (low, high):
            self._require_fits(end, "an end of range")
        if low > high:
            raise LabkitError(f"range is [{low}, {high}], which is empty: the low end comes first")
        object.__setattr__(self, "range", (low, high))
        if any(isinstance(number, Varying) for number in (self.size, low, high)):
            return  # the fill is held against the range at the sizes that are run
        held = self.at(np.array(list(self.set), np.int64)).tolist()
        if isinstance(self.fill, Unfilled):
            object.__setattr__(self, "period", None)
        elif self.size:
            filled = self.at(self.sample())
            held += [filled.min().item(), filled.max().item()]
        if outside := [value for value in held if not low <= value <= high]:
            raise LabkitError(f"range is [{low}, {high}], but fill or set has {outside[0]}")

    def _require_fits(self, value: Any, what: str) -> None:
        if not isinstance(value, int | float | np.generic | Varying):
            raise LabkitError(f"{what} must be a number, not {value!r}")
        if isinstance(value, int) and abs(value) >= 2**64:
            raise LabkitError(f"{what} has more than 64 bits")
        if is_float(self.dtype):
            fits = (
                isinstance(value, Varying)
                or not float(float_limits(self.dtype).max) < abs(float(value)) < math.inf
            )
        elif self.dtype.kind == "b":
            fits = value in (0, 1)
        else:
            fits = np.iinfo(self.dtype).min <= whole(value, what) <= np.iinfo(self.dtype).max
        if not fits:
            raise LabkitError(f"{what} is {value}, which does not fit in {self.dtype}")

    @classmethod
    def of(cls, array: Array) -> "Tensor":
        """A real NumPy or CuPy array as a tensor."""
        return cls(array.shape, array.dtype, array)

    @property
    def size(self) -> int:
        """The elements that a kernel may address: for a view, the gaps too."""
        if self.strides is None or not all(self.shape):
            return math.prod(self.shape)
        return 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))

    @property
    def elements(self) -> Elements:
        return Elements(self.shape, self.strides)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def described(self) -> bool:
        """Whether anyone has said what it holds."""
        return (
            self.range is not None or not isinstance(self.fill, Unfilled | Unknown | Sampled) or not self.size
        )

    @property
    def is_array(self) -> bool:
        return hasattr(self.fill, "reshape") and not isinstance(self.fill, np.generic)

    def holding(self, fill: Any) -> "Tensor":
        """The same memory with other contents."""
        return replace(self, fill=fill, set={}, period=None, range=None)

    def sample(self) -> Array:
        """Flat indices at which to look at the fill: all of them, or the two ends and some between."""
        if self.size <= 3 * _SAMPLE:
            return np.arange(self.size)
        start, between = np.arange(_SAMPLE), np.random.default_rng(0).integers(self.size, size=_SAMPLE)
        return np.concatenate([start, np.sort(between), start + (self.size - _SAMPLE)])

    def unconverted(self, index: Array) -> Any:
        """What the fill gives at these flat indices, whatever the dtype can hold."""
        if self.is_array:
            on_gpu = hasattr(index, "__cuda_array_interface__")
            values = (np.asarray(self.fill, like=index) if on_gpu else self.fill).reshape(-1)[index]
            values = values.get() if hasattr(values, "get") and not on_gpu else values
        elif callable(self.fill):
            values = self.fill(index)
        elif self.range and isinstance(self.fill, Unfilled):
            values = _within(*self.range, self.size, index)
        elif isinstance(self.fill, str):
            values = {"zeros": 0, "arange": index}.get(self.fill)
            values = pattern(index, self.dtype) if values is None else values
        else:
            values = self.fill
        return values

    def at(self, index: Array) -> Array:
        """The elements at these flat indices, in the tensor's dtype and the array module of `index`."""
        values, out = self.unconverted(index), np.empty_like(index, dtype=self.dtype)
        with np.errstate(all="ignore"):
            out[...] = values
            for where, value in self.set.items():
                out[index == where] = value
        return out

    def wide(self, index: Array) -> Array:
        """`at`, as float64: what a reference computes with."""
        return self.at(index).astype(np.float64)


@dataclass(frozen=True)
class Struct:
    """A struct passed by value, member by member. A field is a Tensor (a pointer), None (a null
    pointer), a `(dtype, value)` pair, a `(dtype, [values])` pair (an array), or another Struct."""

    fields: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Launch:
    """A grid, a block and the arguments by name, in the kernel's order.

    An argument is a Tensor, a real array, a number, a Struct, or None for a null pointer. Give a number
    its true value even if the parameter's type cannot hold it: that narrowing is what labkit looks for.
    `constants` gives what the host has put in `__constant__` and `__device__` variables, by their names.
    """

    grid: Any
    block: Any
    args: Mapping[str, Any]
    shared: int = 0  # bytes of dynamic shared memory
    constants: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "grid", _dim3(self.grid, "grid"))
        object.__setattr__(self, "block", _dim3(self.block, "block"))
        object.__setattr__(self, "args", _arguments(self.args))
        object.__setattr__(self, "shared", whole(self.shared, "shared"))
        if not isinstance(self.constants, Mapping):
            raise LabkitError("constants must be a dict from each variable's name to what it holds")
        object.__setattr__(self, "constants", _arguments(self.constants))
        _require_values_fit(self.constants, "")  # here, so that a search knows where launches end
        if self.shared < 0:
            raise LabkitError(f"shared is a number of bytes, and cannot be {self.shared}")

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        """Threads in one block."""
        return math.prod(self.block)

    @property
    def tensors(self) -> dict[str, Tensor]:
        """Every tensor argument. One inside a struct is called `argument.field`. Then the constants."""
        tensors = _tensors(self.args, "")
        return tensors | {
            n: v for n, v in self.constants.items() if isinstance(v, Tensor) and n not in tensors
        }

    def refusal(self) -> str | None:
        """Why the driver would refuse this grid or block, or None if it would not."""
        for what, sizes, limits in (("grid", self.grid, MAX_GRID), ("block", self.block, MAX_BLOCK)):
            for axis, size, limit in zip("xyz", sizes, limits, strict=True):
                if not 1 <= size <= limit:
                    return f"{what}.{axis} is {size:,}, and CUDA takes 1 to {limit:,}"
        if self.threads > MAX_THREADS:
            return f"a block has {self.threads:,} threads, and CUDA takes at most {MAX_THREADS:,}"
        return None


@dataclass(frozen=True, eq=False)
class Launcher:
    """A call of the function `name`, in C++ or Python, which launches kernels. `args` are as in a Launch.

    `arrays`, "torch" or "cupy", says what a Python function gets for each tensor.
    """

    name: str
    args: Mapping[str, Any]
    arrays: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise LabkitError(f"a launcher's name must be text, not {self.name!r}")
        if self.arrays not in (None, "torch", "cupy"):
            raise LabkitError(f'arrays must be "torch" or "cupy", not {self.arrays!r}')
        object.__setattr__(self, "args", _arguments(self.args))

    @property
    def tensors(self) -> dict[str, Tensor]:
        return _tensors(self.args, "")


@dataclass(frozen=True)
class Expect:
    """The right values of an output tensor."""

    values: Formula
    rtol: float = 0.0
    atol: float = 0.0
    # The work item that writes an element, if it is not the element's own index. Item k is looked for
    # first in thread k of the grid, wrapping round as a grid-stride loop does.
    item: Formula | None = None
    # The output starts from its fill (a flag, a sum), so an element that is never written can be right.
    # At full size, what it ends as may depend only on the threads that read the inputs' `set` elements.
    accumulated: bool = False
    keeps_fill: bool = False  # likewise starts from its fill, but is judged element by element
    required: bool = False  # a run that cannot compare it is inconclusive, even with a proof

    def matches(self, index: Array, got: Array) -> Array:
        """Which of the elements `got`, at these flat indices, are right. NaN equals NaN."""
        want = self.values(index)
        if not is_float(got.dtype):
            return got == want
        got = got.astype(np.float64)
        with np.errstate(all="ignore"):
            near = (abs(got - want) <= self.atol + self.rtol * abs(want)) & (abs(want) != np.inf)
        return near | (got == want) | ((got != got) & (want != want))


def close_to(values: Formula, dtype: Any, item: Formula | None = None, scale: float = 1.0) -> Expect:
    """Right to within the rounding of `dtype`, for results made from numbers of about `scale`."""
    dtype = dtype_of(dtype)
    rounding = float(float_limits(dtype).eps) if is_float(dtype) else 0.0
    arithmetic = min(rounding, float(np.finfo(np.float32).eps))  # halves are computed in float32
    return Expect(values, rtol=2 * rounding, atol=4 * arithmetic * scale, item=item)


def _strides(given: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = tuple(whole(s, "strides") for s in (given if isinstance(given, list | tuple) else [given]))
    if len(strides) != len(shape):
        raise LabkitError(f"strides needs a number for each axis of {list(shape)}, not {list(strides)}")
    if min(strides, default=0) < 0:
        raise LabkitError(f"strides cannot be negative, as in {list(strides)}: describe the whole storage")
    return strides


def _dim3(value: Any, what: str) -> Dim3:
    sizes = [whole(size, what) for size in (value if isinstance(value, list | tuple) else [value])]
    if not 1 <= len(sizes) <= 3:
        raise LabkitError(f"{what} needs one to three numbers, not {len(sizes)}")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def _arguments(args: Any) -> dict[str, Any]:
    if not isinstance(args, Mapping):
        raise LabkitError("args must be a dict from each parameter's name to its value, in order")
    return {name: _argument(value) for name, value in args.items()}


def _argument(value: Any) -> Any:
    names = getattr(getattr(value, "dtype", None), "names", None)
    if names:  # CuPy's way to pass a struct: a structured NumPy scalar
        record = np.asarray(value).reshape(())
        return Struct({name: _field(record[name]) for name in names})
    if isinstance(value, np.generic):
        return value.item()
    return Tensor.of(value) if hasattr(value, "reshape") else value


def _field(array: Array) -> Any:
    """One field of a structured scalar, which may itself hold structs."""
    if array.dtype.names:
        records = {str(k): _argument(record) for k, record in enumerate(array.ravel())}
        return Struct(records) if array.ndim else records["0"]
    return array.dtype, array.ravel().tolist()


def _require_values_fit(constants: Mapping[str, Any], prefix: str) -> None:
    for name, value in constants.items():
        if isinstance(value, Struct):
            _require_values_fit(value.fields, f"{prefix}{name}.")
        elif isinstance(value, tuple) and len(value) == 2:
            holder = Tensor(1, value[0])
            for number in np.ravel(np.array(value[1], object)):
                holder._require_fits(number, f"constant {prefix + name!r}")


def _tensors(values: Mapping[str, Any], prefix: str) -> dict[str, Tensor]:
    found: dict[str, Tensor] = {}
    for name, value in values.items():
        if isinstance(value, Tensor):
            found[prefix + name] = value
        elif isinstance(value, Struct):
            found |= _tensors(value.fields, f"{prefix}{name}.")
    return found
