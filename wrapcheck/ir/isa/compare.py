"""Comparisons and selections."""

import numpy as np

from wrapcheck.ir.isa.base import (
    BITS,
    FLOATS,
    INTEGERS,
    Array,
    Builder,
    Function,
    Opcode,
    Operation,
    dtype_of,
    element,
    raw,
    typed,
    width,
)
from wrapcheck.ir.isa.operators import OPERATORS
from wrapcheck.ir.isa.rounding import flush

_SELECTABLE = (*BITS, *INTEGERS, "f32", "f64")
_EQUALITY: dict[str, Function] = {"eq": np.equal, "ne": np.not_equal}
_SIGNED: dict[str, Function] = _EQUALITY | {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED: dict[str, Function] = _SIGNED | {
    "lo": np.less,
    "ls": np.less_equal,
    "hi": np.greater,
    "hs": np.greater_equal,
}
_FLOAT: dict[str, Function] = _SIGNED | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_COMBINE = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}
_CLASSES: dict[str, Function] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: a == a,
    "notanumber": np.isnan,
    "normal": lambda a: np.isfinite(a) & (flush(a) == a),  # PTX counts zero as normal
    "subnormal": lambda a: np.isfinite(a) & (flush(a) != a),
}


def _condition(op: Opcode, type: str) -> tuple[Function, tuple[str, ...]]:
    tests = _FLOAT if type in FLOATS else {"b": _EQUALITY, "s": _SIGNED, "u": _UNSIGNED}[type[0]]
    plain = tests[op.need(*tests)]
    test = (lambda a, b: plain(flush(a), flush(b))) if type in FLOATS and op.take("ftz") else plain
    if combine := _COMBINE.get(op.take(*_COMBINE)):
        return lambda a, b, c: combine(test(a, b).T, c).T, (type, type, "pred")
    return test, (type, type)


def _setp(op: Opcode) -> Operation:
    type, ordered = op.need(*_SELECTABLE, "f16", "bf16"), not _EQUALITY.keys() & op.parts
    (test, sources), natural = _condition(op, type), dtype_of(type)

    def run(a: Array, b: Array, *combined: Array) -> Array:
        return test(a.view(natural), b.view(natural), *combined)

    return Operation(sources, ("pred",), run, relation=test, ordered=ordered)


def _set(op: Opcode) -> Operation:
    """True is 1.0 in a float and all ones in an integer, for each half of a pair."""
    result, type = op.need(*FLOATS, *INTEGERS), op.need(*FLOATS, *INTEGERS, *BITS)
    test, sources = _condition(op, type)
    if result in FLOATS:
        if result.endswith("x2") != type.endswith("x2"):
            raise op.refusal()
        return typed(test, sources, result)
    held = "u16x2" if type != element(type) else f"u{width(result)}"
    ones = ~raw(element(held)).type(0)
    return Operation(sources, (result,), typed(lambda *values: test(*values) * ones, sources, held).run)


def _selp(op: Opcode) -> Operation:
    type = op.need(*_SELECTABLE)
    return Operation((type, type, "pred"), (type,), OPERATORS["selp"].apply)


def _slct(op: Opcode) -> Operation:
    type, by = op.need(*_SELECTABLE), op.need("s32", "f32")
    ftz = by == "f32" and op.take("ftz")

    def function(a: Array, b: Array, c: Array) -> Array:
        return np.where((flush(c) if ftz else c) >= 0, a, b)

    return typed(function, (type, type, by), type)


def _testp(op: Opcode) -> Operation:
    return typed(_CLASSES[op.need(*_CLASSES)], (op.need("f32", "f64"),), "pred")


BUILDERS: dict[str, Builder] = {"setp": _setp, "set": _set, "selp": _selp, "slct": _slct, "testp": _testp}
