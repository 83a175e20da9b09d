"""`libm.exp.f32` and its kin: our own instructions, for clang, which comes with no math library.

Each is worked out in double precision and rounded once.
"""

import math
from collections.abc import Callable

import numpy as np

from wrapcheck.ir.isa.base import Array, Builder, Function, Opcode, Operation, dtype_of, typed
from wrapcheck.ir.isa.rounding import canonical, flush


def _each(function: Callable[..., float], undefined: float = math.nan) -> Function:
    """One of Python's functions, which raise where C's give an infinity or NaN."""

    def value(*numbers: float) -> float:
        try:
            return function(*numbers)
        except OverflowError:
            return math.inf
        except ValueError:
            return undefined

    return np.vectorize(value, otypes=[np.float64])


def _round(a: Array) -> Array:
    """Halves go away from zero."""
    whole = np.trunc(a)
    return np.where(abs(a - whole) >= 0.5, whole + np.sign(a), whole)


def _sinpi(a: Array) -> Array:
    whole = np.rint(a)
    return np.sin(np.pi * (a - whole)) * (1 - 2 * (whole % 2))


_AS_IN_NUMPY = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt"
_UNARY: dict[str, Function] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "exp10": lambda a: 10.0**a,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sinpi": _sinpi,
    "cospi": lambda a: _sinpi(0.5 - abs(np.fmod(a, 2))),
    "erf": _each(math.erf),
    "erfc": _each(math.erfc),
    "normcdf": _each(lambda a: math.erfc(-a / math.sqrt(2)) / 2),
    "lgamma": _each(math.lgamma, math.inf),
    "tgamma": _each(math.gamma),
    "round": _round,
}
_BINARY: dict[str, Function] = {
    **{name: getattr(np, name) for name in ("hypot", "fmod", "copysign", "nextafter")},
    "pow": np.power,
    "atan2": np.arctan2,
    "remainder": _each(math.remainder),
    "fdim": lambda a, b: np.where(a <= b, 0, a - b),
}


def _libm(op: Opcode) -> Operation:
    name, type = op.need(*_UNARY, *_BINARY), op.need("f32", "f64")
    function, natural = (_UNARY | _BINARY)[name], dtype_of(type)
    working = natural if name == "nextafter" else np.float64
    flushed = flush if type == "f32" else np.asarray  # as -ftz does

    def run(*values: Array) -> Array:
        result = function(*(flushed(value).astype(working) for value in values))
        return canonical(flushed(result.astype(natural)), type)

    return typed(run, (type,) * (1 + (name in _BINARY)), type)


BUILDERS: dict[str, Builder] = {"libm": _libm}
