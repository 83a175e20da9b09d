"""Follows an integer that lost bits on becoming a float, as a double, until it is an integer again."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wrapcheck.interp.values import NO_ORIGIN, Lanes, Unrounded, Value
from wrapcheck.ir.isa import dtype_of
from wrapcheck.ir.isa.rounding import TO_INTEGER
from wrapcheck.ir.program import Instruction

_SCALARS = ("f16", "bf16", "f32", "f64")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "sqrt": np.sqrt},
    **{"min": np.fmin, "max": np.fmax, "neg": np.negative, "abs": np.abs, "rcp": np.reciprocal},
    **dict.fromkeys(("fma", "mad"), lambda a, b, c: a * b + c),
}


def of_integer(instruction: Instruction, number: Lanes, bits: Lanes) -> Unrounded | None:
    assert instruction.operation
    type_ = instruction.operation.results[0]
    lost = number.astype(float) != bits.view(dtype_of(type_)).astype(float)
    return Unrounded(number.astype(float), np.int32(instruction.id) * lost) if lost.any() else None


def as_double(value: Value, type_: str) -> Unrounded:
    held = value.bits.view(dtype_of(type_)).astype(float)
    if value.unrounded is None:
        return Unrounded(held, NO_ORIGIN)
    return value.unrounded._replace(exact=np.where(value.unrounded.origin != 0, value.unrounded.exact, held))


def follow(instruction: Instruction, inputs: list[Value]) -> Unrounded | None:
    """The result of an instruction on floats. That of a conversion to an integer is whole."""
    operation = instruction.operation
    assert operation
    function = _FUNCTIONS.get(instruction.name) if operation.plain else None
    if instruction.name == "cvt":
        modes = (mode for mode in TO_INTEGER if f".{mode}i." in instruction.opcode)
        function = TO_INTEGER.get(next(modes, ""), np.asarray)
    if function is None or not all(type_ in _SCALARS for type_ in operation.sources):
        return None
    exacts, origins = zip(*map(as_double, inputs, operation.sources), strict=True)
    return Unrounded(function(*exacts), np.maximum.reduce(np.broadcast_arrays(*origins)))
