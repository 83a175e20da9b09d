"""What each PTX instruction computes, on arrays of raw bits with one element a lane (or one for all).

Run operations under `np.errstate(all="ignore")`. They never change an input, but may return a view of it.
"""

from functools import cache

from labkit.sim.isa import bits, compare, convert, floating, integer
from labkit.sim.isa.atomics import atomic
from labkit.sim.isa.base import FLOATS, Opcode, Operation, Unsupported, dtype_of, element, width
from labkit.sim.isa.warp import collective, shuffle_source

__all__ = [
    "Operation",
    "Unsupported",
    "atomic",
    "collective",
    "decode",
    "dtype_of",
    "shuffle_source",
    "width",
]

_BUILDERS = integer.BUILDERS | bits.BUILDERS | compare.BUILDERS | convert.BUILDERS
_LEFT_OUT = {
    "tensor-core": ("mma", "wmma", "wgmma", "tcgen05", "ldmatrix", "stmatrix", "movmatrix"),
    "texture": ("tex", "tld4", "txq"),
    "surface": ("suld", "sust", "sured", "suq"),
}


@cache
def decode(opcode: str) -> Operation:
    """The operation of a full opcode, such as "mad.lo.s32". Raises Unsupported for any unknown part."""
    op = Opcode(opcode)
    for kind, names in _LEFT_OUT.items():
        if op.name in names:
            raise Unsupported(f"{opcode} is a {kind} instruction, which the simulator does not run")
    on_floats = op.name in floating.BUILDERS and element(opcode.rpartition(".")[2]) in FLOATS
    return op.build((floating.BUILDERS if on_floats else _BUILDERS).get(op.name))
