"""Turns a launch's arguments into the bytes that a kernel's parameters receive, checking their types."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wrapcheck.model.dtypes import can_point_to, is_float
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.expressions import Varying
from wrapcheck.model.launch import Struct, Tensor
from wrapcheck.model.report import Site
from wrapcheck.model.structs import Field, Member, as_declared, as_in_c


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel. PTX without debug information gives only its size, and if it is a float."""

    name: str
    size: int
    type: str = ""  # as C++ spells it
    dtype: np.dtype[Any] | None = None  # of a scalar, or of what a pointer points to
    pointer: bool | None = None
    site: Site | None = None
    constant: bool = False  # it points to const
    layout: Member | None = None  # its type, member by member
    kind: tuple[str, ...] = ()  # of a launcher's object, such as ("optional", "tensor"): see host_call.py


@dataclass(frozen=True)
class Cell:
    """One scalar or pointer within a parameter's bytes."""

    offset: int
    size: int
    bits: int = 0  # unsigned
    tensor: str | None = None  # a pointer into this tensor of the launch; `bits` and `exact` count bytes
    exact: int | None = None  # an integer's true value
    origin: Site | None = None  # where host code had already wrapped it
    mixed: bool = False  # host code has mixed its bits, as a hash does
    member: Parameter | None = None  # which of a struct it is
    # It depends on sizes that vary, so `bits` is not set. Then `exact` is a Varying, if it is an integer.
    varies: bool = False


@dataclass(frozen=True)
class Argument:
    parameter: Parameter
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class Memset:
    """A launcher's `cudaMemset`, in bytes."""

    tensor: str
    start: int
    count: int
    byte: int


@dataclass(frozen=True)
class Filled:
    """What a Python launcher's framework has put in a tensor."""

    tensor: str
    contents: Tensor


def bind(kernel: str, parameters: Sequence[Parameter], args: Mapping[str, Any]) -> tuple[Argument, ...]:
    """Pairs parameters and arguments by position."""
    if len(parameters) != len(args):
        takes = ", ".join(f"{p.type} {p.name}".strip() for p in parameters)
        raise LabkitError(
            f"{kernel} takes {len(parameters)} arguments ({takes}), "
            f"but the launch gives {len(args)} ({', '.join(args)})"
        )
    names = [parameter.name for parameter in parameters]
    if names != list(args) and sorted(names) == sorted(args):
        raise LabkitError(
            f"{kernel} takes its arguments in the order {', '.join(names)}, "
            f"but the launch gives {', '.join(args)}"
        )
    pairs = zip(parameters, args.items(), strict=True)
    return tuple(Argument(p, _cells(p, name, value)) for p, (name, value) in pairs)


def _cells(parameter: Parameter, name: str, value: Any) -> tuple[Cell, ...]:
    def mismatch(given: str) -> LabkitError:
        declared = f"`{parameter.type} {parameter.name}`" if parameter.type else f"{parameter.size} bytes"
        return LabkitError(f"argument {name!r} is {given}, but the parameter is {declared}")

    if isinstance(value, Struct):
        fields, size, _ = as_in_c(value, name)
        if parameter.layout and not parameter.pointer:
            try:
                fields = as_declared(parameter.layout, fields)
            except LabkitError as error:
                raise LabkitError(f"argument {name!r} does not fit `{parameter.type}`: {error}") from None
        elif parameter.pointer or not size <= parameter.size < size + 16:  # alignas may pad the end
            raise mismatch(f"a struct of {size} bytes")
        return tuple(_field_cells(parameter, fields))
    if parameter.type == "CUstream_st*" and isinstance(value, int) and value == 0:  # the default stream
        value = None
    if value is None or isinstance(value, Tensor):
        if parameter.pointer is False or parameter.size != 8:
            raise mismatch("a null pointer" if value is None else "a tensor")
        if value is not None and not can_point_to(parameter.dtype, value.dtype):
            raise mismatch(f"a tensor of {value.dtype}")
        return (Cell(0, 8, tensor=None if value is None else name),)
    if not isinstance(value, int | float | Varying):
        raise mismatch(f"a {type(value).__name__}")
    if parameter.pointer or (parameter.dtype is None and (parameter.type or parameter.size > 8)):
        raise mismatch("a number")
    dtype = parameter.dtype or np.dtype(f"i{parameter.size}")
    if isinstance(value, float) and not is_float(dtype) and not value.is_integer():
        raise mismatch(f"the fraction {value}")
    return (_scalar(0, dtype, value, name),)


def _scalar(offset: int, dtype: np.dtype[Any], number: Any, name: str) -> Cell:
    size = dtype.itemsize
    if isinstance(number, Varying):
        return Cell(offset, size, exact=number.whole(name) if dtype.kind in "iu" else None, varies=True)
    if not isinstance(number, int | float):
        raise LabkitError(f"{name} must be a number, not {number!r}")
    if isinstance(number, int) and number.bit_length() > 128:
        raise LabkitError(f"{name} has more than 128 bits")
    if is_float(dtype) or dtype.kind == "b":
        with np.errstate(over="ignore"):
            return Cell(offset, size, int(np.array(float(number), dtype).view(f"u{size}")))
    if not -(2**63) <= number < 2**64 or number != int(number):
        raise LabkitError(f"{name} is {number}, which is not a 64-bit integer")
    bits = int(number) % 2 ** (8 * size)
    return Cell(offset, size, bits, exact=int(number))


def _field_cells(parameter: Parameter, fields: Sequence[Field]) -> Iterator[Cell]:
    """Bit fields, and the crooked members of a packed struct, go in by the byte."""
    loose: dict[int, int] = defaultdict(int)
    for field in fields:
        if field.dtype is None:
            cell = Cell(field.offset, 8, tensor=None if field.value is None else field.path)
        else:
            cell = _scalar(field.offset, field.dtype, field.value, field.path)
        if field.bits is None and field.offset % field.size == 0:
            site = parameter.site and replace(parameter.site, bits=8 * field.size, variable=field.path)
            yield replace(cell, member=Parameter(field.path, field.size, dtype=field.dtype, site=site))
            continue
        bits = field.bits or range(8 * field.size)
        if cell.varies:
            raise TypeError("a bit field cannot hold every size at once")
        if cell.tensor:
            raise LabkitError(f"field {field.path} is a pointer that is not aligned, which is not supported")
        if not -(2 ** (len(bits) - 1)) <= (cell.exact or 0) < 2 ** len(bits):
            raise LabkitError(f"field {field.path} is {field.value}, which does not fit in {len(bits)} bits")
        packed = cell.bits % 2 ** len(bits) << bits.start
        for k in range(bits.start // 8, bits[-1] // 8 + 1):
            loose[field.offset + k] |= packed >> 8 * k & 255
    yield from (Cell(offset, 1, byte) for offset, byte in loose.items())
