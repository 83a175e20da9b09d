"""Turns a launch's arguments into the bytes that a kernel's parameters receive, checking their types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wrapcheck.errors import LabkitError
from wrapcheck.launch import Struct, Tensor, dtype_of, is_float
from wrapcheck.report import Site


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


@dataclass(frozen=True)
class Cell:
    """One scalar or pointer within a parameter's bytes."""

    offset: int
    size: int
    bits: int = 0  # unsigned
    tensor: str | None = None  # a pointer into this tensor of the launch; `bits` and `exact` count bytes
    exact: int | None = None  # an integer's true value
    origin: Site | None = None  # where host code had already wrapped it
    noise: bool = False  # host code made it as a hash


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
        cells, size, _ = _struct(value, name)
        if parameter.pointer or not size <= parameter.size < size + 16:  # alignas may pad the end
            raise mismatch(f"a struct of {size} bytes")
        return tuple(cells)
    if parameter.type == "CUstream_st*" and isinstance(value, int) and value == 0:  # the default stream
        value = None
    if value is None or isinstance(value, Tensor):
        if parameter.pointer is False or parameter.size != 8:
            raise mismatch("a null pointer" if value is None else "a tensor")
        if value is not None and not _can_point_to(parameter.dtype, value.dtype):
            raise mismatch(f"a tensor of {value.dtype}")
        return (Cell(0, 8, tensor=None if value is None else name),)
    if not isinstance(value, int | float):
        raise mismatch(f"a {type(value).__name__}")
    if parameter.pointer or (parameter.dtype is None and (parameter.type or parameter.size > 8)):
        raise mismatch("a number")
    dtype = parameter.dtype or np.dtype(f"i{parameter.size}")
    if isinstance(value, float) and not is_float(dtype) and not value.is_integer():
        raise mismatch(f"the fraction {value}")
    return (_scalar(0, dtype, value, name),)


def _can_point_to(pointee: np.dtype[Any] | None, element: np.dtype[Any]) -> bool:
    """Bytes may view anything, a word may pack bytes, and an unsigned one any bits. Signs may differ."""
    if pointee is None or pointee == element or pointee.itemsize == 1:
        return True
    if pointee.kind in "iu" and element.itemsize == 1:
        return True
    if pointee.kind == "u" and pointee.itemsize >= element.itemsize:
        return True
    return pointee.kind in "iu" and element.kind in "iu" and pointee.itemsize == element.itemsize


def _scalar(offset: int, dtype: np.dtype[Any], number: Any, name: str) -> Cell:
    size = dtype.itemsize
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


def _struct(struct: Struct, name: str, start: int = 0) -> tuple[list[Cell], int, int]:
    """The cells, size and alignment of a struct that begins at byte `start`."""
    cells: list[Cell] = []
    end, widest = 0, 1
    for key, value in struct.fields.items():
        path = f"{name}.{key}"
        if isinstance(value, Struct):
            align = _struct(value, path)[2]
            end += -end % align
            inner, size, _ = _struct(value, path, start + end)
        elif value is None or isinstance(value, Tensor):
            align = size = 8
            end += -end % align
            inner = [Cell(start + end, 8, tensor=None if value is None else path)]
        elif isinstance(value, tuple) and len(value) == 2:
            dtype = dtype_of(value[0])
            numbers = value[1] if isinstance(value[1], list | tuple) else [value[1]]
            align, size = dtype.itemsize, dtype.itemsize * len(numbers)
            end += -end % align
            inner = [_scalar(start + end + k * align, dtype, n, path) for k, n in enumerate(numbers)]
        else:
            raise LabkitError(f"field {path} must be a Tensor, None, a Struct or a (dtype, value) pair")
        cells += inner
        end, widest = end + size, max(widest, align)
    return cells, end + -end % widest, widest
