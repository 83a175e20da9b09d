"""The arguments of a C++ launcher that are objects, as the words that hosted_include/entry.h reads."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wrapcheck.model.binding import Argument, Cell, Parameter, bind
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Struct, Tensor

# As in hosted_include/runtime.h.
TYPE_NUMBERS = {
    **{"uint8": 0, "int8": 1, "int16": 2, "int32": 3, "int64": 4, "float16": 5, "float32": 6, "float64": 7},
    **{"bool": 11, "bfloat16": 15, "float8_e5m2": 23, "float8_e4m3fn": 24},
    **{"uint16": 27, "uint32": 28, "uint64": 29},
}
MAX_RANK = 9
_NEEDS = {
    "integer": "a whole number",
    "real": "a number",
    "number": "a number",
    "text": 'a "text"',
    "tensor": 'a tensor, with a "shape" and a "dtype"',
    "list": 'a list as its "value", or "fields" for a list of tensors',
}
Word = int | str  # a tensor's name stands for its address


@dataclass(frozen=True)
class HostCall:
    """What the runtime needs to know of one call of a launcher."""

    words: tuple[Word, ...] = ()
    capability: int = 80
    sources: Mapping[str, str] = field(default_factory=dict)  # to name what it allocates


def given_by_the_user(parameters: Sequence[Parameter]) -> list[Parameter]:
    """A framework's context is the checker's to make."""
    return [parameter for parameter in parameters if parameter.kind != ("context",)]


def bind_launcher(
    launcher: str, parameters: Sequence[Parameter], args: Mapping[str, Any]
) -> tuple[tuple[Argument, ...], tuple[Word, ...]]:
    """An object's own parameter is a null pointer."""
    given = given_by_the_user(parameters)
    objects = {name: p for p, name in zip(given, args, strict=False) if p.kind}
    plain = iter(bind(launcher, given, {**args, **dict.fromkeys(objects)}))
    arguments = tuple(next(plain) if p in given else Argument(p, (Cell(0, 8),)) for p in parameters)
    words: list[Word] = []
    for name, parameter in objects.items():
        try:
            words += _words(parameter.kind, args[name], name)
        except LabkitError as error:
            raise LabkitError(f"argument {name!r} needs {error}") from None
    return arguments, tuple(words)


def _words(kind: tuple[str, ...], value: Any, name: str) -> Iterator[Word]:
    outer, inner = kind[0], kind[1:]
    is_whole = isinstance(value, int) and -(2**63) <= value < 2**63
    if outer == "optional":
        yield int(value is not None)
        yield from () if value is None else _words(inner, value, name)
    elif outer == "list" and isinstance(value, Struct | list | tuple):
        items = value.fields if isinstance(value, Struct) else dict(enumerate(value))
        yield len(items)
        for key, item in items.items():
            if isinstance(item, Tensor) and not isinstance(value, Struct):
                raise LabkitError("a Struct for a list of tensors")
            yield from _words(inner, item, f"{name}.{key}")
    elif outer == "tensor" and isinstance(value, Tensor):
        yield from _tensor(value, name)
    elif outer == "text" and isinstance(value, str):
        yield len(letters := value.encode())
        yield from struct.unpack(f"{len(letters)}b", letters)
    elif outer == "integer" and is_whole:
        yield int(value)
    elif outer == "real" and isinstance(value, int | float):
        yield _bits(value)
    elif outer == "number" and isinstance(value, int | float):
        yield from (1, int(value)) if is_whole else (0, _bits(value))
    else:
        raise LabkitError(_NEEDS[outer])


def _bits(number: float) -> int:
    return int(struct.unpack("<q", struct.pack("<d", number))[0])


def _tensor(tensor: Tensor, name: str) -> list[Word]:
    shape = tensor.shape
    if len(shape) > MAX_RANK:
        raise LabkitError(f"a tensor of at most {MAX_RANK} axes")
    dense = [math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape))]
    return [name, TYPE_NUMBERS[tensor.dtype.name], len(shape), *shape, *(tensor.strides or dense)]
