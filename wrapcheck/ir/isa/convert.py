"""The cvt instruction."""

import numpy as np

from wrapcheck.ir.isa.base import (
    FLOATS,
    INTEGERS,
    Array,
    Builder,
    Function,
    Opcode,
    Operation,
    dtype_of,
    element,
    typed,
    width,
)
from wrapcheck.ir.isa.floating import finisher
from wrapcheck.ir.isa.rounding import MODES, TO_INTEGER, exact_sum, flush, largest, rounded

_WHOLE = ("s8", "u8", *INTEGERS)
_TYPES = (*_WHOLE, *FLOATS, "tf32", "e4m3x2", "e5m2x2")
_INTEGER_MODES = tuple(f"{mode}i" for mode in MODES)


def _integer_to_integer(op: Opcode, to: str, source: str) -> Function:
    if not op.take("sat"):
        return lambda a: a
    old, new = np.iinfo(dtype_of(source)), np.iinfo(dtype_of(to))
    return lambda a: np.clip(a, max(old.min, new.min), min(old.max, new.max))


def _float_to_integer(op: Opcode, to: str, source: str) -> Function:
    op.take("sat")  # this conversion always saturates
    whole, ftz = TO_INTEGER[op.need(*_INTEGER_MODES)[:2]], op.take("ftz") if source == "f32" else ""
    natural = dtype_of(to)
    limits = np.iinfo(natural)
    for_nan = np.array(1 << (width(to) - 1) if 64 in (width(to), width(source)) else 0).astype(natural)

    def function(a: Array) -> Array:
        x = whole((flush(a) if ftz else a).astype(np.float64))
        out = np.maximum(x, limits.min).astype(natural)
        out[x >= limits.max] = limits.max
        out[np.isnan(x)] = for_nan
        return out

    return function


def _integer_to_float(op: Opcode, to: str, source: str) -> Function:
    mode, finish = op.need(*MODES), finisher(op, to, to == "f32" and bool(op.take("ftz")))
    if width(source) < 64:
        return lambda a: finish(rounded(to, mode, a.astype(np.float64)))
    return lambda a: finish(rounded(to, mode, *exact_sum((a >> 32) * 2.0**32, (a & 0xFFFFFFFF) * 1.0)))


def _float_to_float(op: Opcode, to: str, source: str) -> Function:
    ftz = "f32" in (to, source) and bool(op.take("ftz"))
    whole = TO_INTEGER.get(op.take(*_INTEGER_MODES)[:2])
    mode = op.take(*MODES, "rna") or "rn"
    top = largest(to) if op.take("satfinite") else None
    finish = finisher(op, to, ftz and to == "f32")
    if to in ("e4m3", "e5m2") and top is None:
        raise op.refusal()

    def function(a: Array) -> Array:
        x = (flush(a) if ftz and source == "f32" else a).astype(np.float64)
        x = whole(x) if whole else x
        return finish(rounded(to, mode, x if top is None else np.clip(x, -top, top)))

    return function


def _cvt(op: Opcode) -> Operation:
    to, source = op.need(*_TYPES), op.need(*_TYPES)
    if source in _WHOLE:
        builder = _integer_to_integer if to in _WHOLE else _integer_to_float
    else:
        builder = _float_to_integer if to in _WHOLE else _float_to_float
    function = builder(op, element(to), element(source))
    if to.endswith("x2") == source.endswith("x2"):
        return typed(function, (source,), to)
    if source != "f32":
        raise op.refusal()
    return typed(lambda high, low: function(np.stack(np.broadcast_arrays(low, high), 1)), (source,) * 2, to)


BUILDERS: dict[str, Builder] = {"cvt": _cvt}
