"""Floating-point arithmetic. An `approx` instruction gives the nearest value, which a GPU only comes near."""

import numpy as np

from wrapcheck.ir.isa.base import FLOATS, HALVES, Array, Builder, Function, Opcode, Operation, element, typed
from wrapcheck.ir.isa.rounding import (
    MODES,
    canonical,
    exact_fma,
    exact_quotient,
    exact_root,
    exact_sum,
    flush,
    rounded,
)

_ONE = np.ones(1)
_PLAIN: dict[str, tuple[int, Function]] = {
    "add": (2, np.add),
    "sub": (2, np.subtract),
    "mul": (2, np.multiply),
    "div": (2, np.divide),
    "rcp": (1, np.reciprocal),
    "sqrt": (1, np.sqrt),
}
_AS_FMA: dict[str, Function] = {
    "add": lambda a, b: (a, _ONE, b),
    "sub": lambda a, b: (a, _ONE, -b),
    "mul": lambda a, b: (a, b, np.copysign(0, a) * np.copysign(1, b)),
    "fma": lambda a, b, c: (a, b, c),
    "mad": lambda a, b, c: (a, b, c),
}
_EXACT: dict[str, Function] = {
    "div": exact_quotient,
    "rcp": lambda a: exact_quotient(_ONE, a),
    "sqrt": exact_root,
}
_APPROXIMATE: dict[str, tuple[tuple[str, ...], Function]] = {
    "rcp": (("f32", "f64"), np.reciprocal),
    "sqrt": (("f32",), np.sqrt),
    "rsqrt": (("f32", "f64"), lambda a: 1 / np.sqrt(a)),
    "sin": (("f32",), np.sin),
    "cos": (("f32",), np.cos),
    "lg2": (("f32",), np.log2),
    "ex2": (("f32", *HALVES), np.exp2),
    "tanh": (("f32", *HALVES), np.tanh),
}


def finisher(op: Opcode, type: str, ftz: bool, clamps: bool = True) -> Function:
    """What happens to a rounded result: flushing, `sat` or `relu`, and the GPU's own NaN."""
    clamp = op.take("sat", "relu") if clamps else ""

    def finish(x: Array) -> Array:
        if ftz:
            x = flush(x)
        if clamp == "sat":
            x = np.where(x > 0, np.minimum(x, 1), 0)
        elif clamp == "relu":
            x = np.where(x <= 0, 0, x)
        return canonical(x, type)

    return finish


def _operation(op: Opcode, type: str, count: int, function: Function, clamps: bool = False) -> Operation:
    ftz = (type != "f64" or "approx" in op.text) and bool(op.take("ftz"))
    finish = finisher(op, element(type), ftz, clamps and type != "f64")
    return typed(lambda *xs: finish(function(*(map(flush, xs) if ftz else xs))), (type,) * count, type)


def _doubles(values: tuple[Array, ...]) -> list[Array]:
    return [x.astype(np.float64, copy=False) for x in values]


def _arithmetic(op: Opcode) -> Operation:
    type = op.need(*FLOATS, "f32x2")
    scalar, as_fma = element(type), _AS_FMA[op.name]
    mode = (op.take("rn") if type in HALVES else op.take(*MODES)) or "rn"
    if mode == "rn" and op.name in _PLAIN:  # NumPy's halves go through float32, which is wide enough
        return _operation(op, type, *_PLAIN[op.name], clamps=True)
    exact = exact_fma if scalar == "f64" else lambda a, b, c: exact_sum(a * b, c)

    def function(*values: Array) -> Array:
        a, b, c = as_fma(*_doubles(values))
        if mode == "rm":  # as the mirror of rounding up, an exact zero gets its minus sign
            return -rounded(scalar, "rp", *exact(-a, b, -c))
        return rounded(scalar, mode, *exact(a, b, c))

    return _operation(op, type, 2 if op.name in _PLAIN else 3, function, clamps=True)


def _fast_divide(a: Array, b: Array) -> Array:
    """div.approx multiplies by a reciprocal, which is zero above 2^126."""
    return np.where(abs(b) > 2.0**126, a * np.copysign(0, b), a / b)


def _divide_or_root(op: Opcode) -> Operation:
    if op.name == "div" and (kind := op.take("approx", "full")):
        return _operation(op, op.need("f32"), 2, _fast_divide if kind == "approx" else np.divide)
    if "approx" in op.parts:
        return _approximate(op)
    type, mode, (count, plain) = op.need("f32", "f64"), op.need(*MODES), _PLAIN[op.name]
    exact = _EXACT[op.name]
    function = plain if mode == "rn" else lambda *values: rounded(type, mode, *exact(*_doubles(values)))
    return _operation(op, type, count, function)


def _approximate(op: Opcode) -> Operation:
    op.need("approx")
    types, function = _APPROXIMATE[op.name]
    type = op.need(*types)
    if type == "f64" and "ftz" in op.parts:  # these read and write only the upper 32 bits
        return _operation(op, type, 1, lambda a: _upper(function(_upper(a))))
    return _operation(op, type, 1, lambda a: rounded(element(type), "rn", function(a.astype(np.float64))))


def _upper(a: Array) -> Array:
    return (np.where(np.isnan(a), 0x7FFFFFFF, a.view(np.uint64) >> 32) << 32).view(np.float64)


def _extreme(op: Opcode) -> Operation:
    """A NaN loses to a number unless the opcode says NaN, and -0 is below +0."""
    type, smaller = op.need(*FLOATS), op.name == "min"
    keep_nan, xorsign = op.take("NaN"), op.take("xorsign") and op.need("abs")

    def pick(a: Array, b: Array) -> Array:
        first = (a < b if smaller else a > b) | ((a == b) & (np.signbit(a) == smaller))
        return np.where(first | np.isnan(a if keep_nan else b), a, b)

    def pick_magnitude(a: Array, b: Array) -> Array:
        out = pick(abs(a), abs(b))
        return np.where(np.signbit(a) != np.signbit(b), -out, out)

    return _operation(op, type, 2, pick_magnitude if xorsign else pick)


def _sign(op: Opcode) -> Operation:
    return _operation(op, op.need(*FLOATS), 1, np.abs if op.name == "abs" else np.negative)


def _copysign(op: Opcode) -> Operation:
    type = op.need("f32", "f64")
    return typed(lambda sign, magnitude: np.copysign(magnitude, sign), (type, type), type)


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(_AS_FMA, _arithmetic),
    **dict.fromkeys(_APPROXIMATE, _approximate),
    **dict.fromkeys(_EXACT, _divide_or_root),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("abs", "neg"), _sign),
    "copysign": _copysign,
}
