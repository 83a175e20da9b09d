"""PTX types, an opcode's parts, and the step between raw bits and NumPy values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from wrapcheck.ir.isa.operators import Array, Operator
from wrapcheck.model.dtypes import extra_dtype

Function = Callable[..., Any]

SIGNED = ("s16", "s32", "s64")
UNSIGNED = ("u16", "u32", "u64")
INTEGERS = SIGNED + UNSIGNED
BITS = ("b16", "b32", "b64")
HALVES = ("f16", "bf16", "f16x2", "bf16x2")
FLOATS = ("f32", "f64", *HALVES)

_WHOLE = {f"{kind}{bits}" for kind in "bsu" for bits in (8, 16, 32, 64)}
_SCALARS: dict[str, np.dtype[Any]] = {
    **{
        f"{kind}{8 * n}": np.dtype(f"{'i' if kind == 's' else 'u'}{n}")
        for kind in "sub"
        for n in (1, 2, 4, 8)
    },
    **{f"f{8 * n}": np.dtype(f"f{n}") for n in (2, 4, 8)},
    "pred": np.dtype(bool),
    "tf32": np.dtype(np.float32),
}
_EXTRA = {"bf16": "bfloat16", "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}
_PAIRS = {"s16": 4, "u16": 4, "f16": 4, "bf16": 4, "f32": 8, "e4m3": 2, "e5m2": 2}  # the bytes of two
_DTYPES = _SCALARS | {f"{name}x2": np.dtype(f"u{size}") for name, size in _PAIRS.items()}


class Unsupported(Exception):
    """An instruction that the simulator does not implement. The message names it."""


@dataclass(frozen=True, eq=False)
class Operation:
    """An opcode, decoded: the PTX type of each operand, and a function from raw bits to raw bits."""

    sources: tuple[str, ...]
    results: tuple[str, ...]
    run: Function
    operator: Operator | None = None  # its row in the table, whatever the types
    part: Literal["lo", "hi", "wide"] = "lo"  # of a product
    factor_bits: int | None = None  # a product reads only so many bits of each factor
    plain: bool = True  # it neither saturates nor carries
    must_not_wrap: bool = False  # the source's type is signed; only our clang's PTX says so, by `.nsw`
    relation: Function | None = None  # of a comparison, on numbers of any type
    ordered: bool = False  # that relation is neither == nor !=

    @cached_property
    def sign(self) -> str:
        """How it reads its first operand: "s", "u", "b" for bits, or "" if that is no integer."""
        return self.sources[0][0] if self.sources and self.sources[0] in _WHOLE else ""

    @cached_property
    def on_integers(self) -> bool:
        return {*self.sources, *self.results} - {"pred"} <= _WHOLE

    def exactly(self, *numbers: Array) -> Array:
        """What its operator makes of these int64 values, had every integer 64 bits."""
        assert self.operator
        wide = [x.view(np.uint64) if self.sign != "s" and x.itemsize == 8 else x for x in numbers]
        if self.relation:
            return self.operator.apply(self.relation, *wide)
        if self.part == "hi":
            # Two unsigned factors of 32 bits may need all 64.
            a, b = numbers[:2]
            high = a * b >> (bits := width(self.results[0]))
            return np.where((a >= 0) & (b >= 0), high % 2 ** (64 - bits), high) + sum(numbers[2:])
        return self.operator.apply(*wide).view(np.int64)


def dtype_of(type: str) -> np.dtype[Any]:
    """The NumPy type of a PTX type. Untyped bits and packed pairs are unsigned integers."""
    if type in _EXTRA:
        return extra_dtype(_EXTRA[type])
    if type not in _DTYPES:
        raise Unsupported(f"the type .{type}")
    return _DTYPES[type]


def width(type: str) -> int:
    return 1 if type == "pred" else 8 * dtype_of(type).itemsize


def raw(type: str) -> np.dtype[Any]:
    """The NumPy type that holds the raw bits of a PTX type."""
    return np.dtype(bool if type == "pred" else f"u{dtype_of(type).itemsize}")


def element(type: str) -> str:
    return type.removesuffix("x2")


class Opcode:
    """A dotted opcode. A builder takes the parts it implements, and any part left over is refused."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.name, *self.parts = text.split(".")

    def refusal(self) -> Unsupported:
        return Unsupported(f"the instruction {self.text}")

    def take(self, *choices: str) -> str:
        """Removes and returns the first part that is one of `choices`, or "" if none is."""
        found = next((part for part in self.parts if part in choices), "")
        if found:
            self.parts.remove(found)
        return found

    def need(self, *choices: str) -> str:
        if found := self.take(*choices):
            return found
        raise self.refusal()

    def build(self, builder: "Builder | None") -> Operation:
        operation = builder(self) if builder else None
        if operation is None or self.parts:
            raise self.refusal()
        return operation


Builder = Callable[[Opcode], Operation]


def typed(function: Function, sources: Sequence[str], result: str) -> Operation:
    """An operation from a function of natural values. A packed pair is an array of shape (n, 2)."""
    reads = [(dtype_of(element(type)), type != element(type)) for type in sources]
    natural, bits, packed = dtype_of(element(result)), raw(result), result != element(result)

    def run(*arrays: Array) -> Array:
        values = [(x[:, None] if pair else x).view(to) for x, (to, pair) in zip(arrays, reads, strict=True)]
        out = function(*values).astype(natural, order="C", copy=False).view(bits)
        return out[:, 0] if packed else out

    return Operation(tuple(sources), (result,), run)
