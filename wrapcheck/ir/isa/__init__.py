"""What each PTX instruction computes, on arrays of raw bits with one element a lane (or one for all).

Run operations under `np.errstate(all="ignore")`. They never change an input, but may return a view of it.
"""

from dataclasses import replace
from functools import cache

from wrapcheck.ir.isa import bits, compare, convert, floating, integer, libm
from wrapcheck.ir.isa.atomics import atomic
from wrapcheck.ir.isa.base import FLOATS, Opcode, Operation, Unsupported, dtype_of, element, width
from wrapcheck.ir.isa.operators import BIT_OPERATIONS, OPERATORS, Operator, Role
from wrapcheck.ir.isa.warp import collective, matrix_source, shuffle_source, tally

__all__ = [
    "BIT_OPERATIONS",
    "Operation",
    "Operator",
    "Role",
    "Unsupported",
    "atomic",
    "collective",
    "decode",
    "dtype_of",
    "matrix_source",
    "shuffle_source",
    "tally",
    "width",
]

_BUILDERS = integer.BUILDERS | bits.BUILDERS | compare.BUILDERS | convert.BUILDERS | libm.BUILDERS
_LEFT_OUT = {
    "tensor-core": ("wmma", "tcgen05", "movmatrix"),
    "texture": ("tex", "tld4", "txq"),
    "surface": ("suld", "sust", "sured", "suq"),
}


@cache
def decode(opcode: str) -> Operation:
    """The operation of a full opcode, such as "mad.lo.s32". Raises Unsupported for any unknown part."""
    op = Opcode(opcode)
    for kind, names in _LEFT_OUT.items():
        if op.name in names:
            raise Unsupported(f"the {kind} instruction {opcode}")
    words, multiplies = set(op.parts), op.name in ("mul", "mad")
    must_not_wrap = op.name in ("add", "sub", "mul", "neg") and bool(op.take("nsw"))
    short = op.name in ("mul24", "mad24") and "lo" in words
    on_floats = op.name in floating.BUILDERS and any(element(word) in FLOATS for word in op.parts[-1:])
    return replace(
        op.build((floating.BUILDERS if on_floats else _BUILDERS).get(op.name)),
        operator=OPERATORS.get(op.name.removesuffix("24") if short else op.name),
        factor_bits=24 if short else None,
        part="wide" if "wide" in words else "hi" if multiplies and "hi" in words else "lo",
        plain=not words & {"sat", "cc", "relu"},
        must_not_wrap=must_not_wrap,
    )
