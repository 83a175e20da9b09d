"""Correct rounding in every mode, on a processor that only rounds to nearest.

An exact result travels as two float64 arrays: the nearest value, and a rest whose sign says on which
side of it the exact result lies.
"""

import math
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from wrapcheck.ir.isa.base import Array, Function, dtype_of, raw, width
from wrapcheck.model.dtypes import float_limits

Exact = tuple[Array, Array]
MODES = ("rn", "rz", "rm", "rp")
TO_INTEGER: dict[str, Function] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
    "rna": lambda x: np.trunc(x + np.copysign(0.5, x)),
}


@cache
def _smallest_normal(dtype: np.dtype[Any]) -> Any:
    return float_limits(dtype).smallest_normal


def flush(x: Array) -> Array:
    """Subnormal numbers become zeros of the same sign."""
    small = abs(x) < _smallest_normal(x.dtype)
    return x * ~small if np.count_nonzero(small) else x


def canonical(x: Array, type: str) -> Array:
    """`x` as `type`, with the one NaN that a GPU gives below 64 bits: every bit set but the sign."""
    x = x.astype(dtype_of(type), copy=False)
    nan = np.isnan(x)
    if type == "f64" or not np.count_nonzero(nan):
        return x
    return np.where(nan, 2 ** (width(type) - 1) - 1, x.view(raw(type))).view(x.dtype)


def rounded(type: str, mode: str, near: Array, rest: Array | None = None) -> Array:
    """The exact result, rounded once to `type`."""
    if type == "f64":
        if rest is None or mode == "rn":
            return near
        up = np.signbit(near) if mode == "rz" else mode == "rp"
        move = np.where(up, rest > 0, rest < 0)
        return np.where(move, np.nextafter(near, np.where(up, np.inf, -np.inf)), near)
    x = near if rest is None else _to_odd(near, rest)
    if mode == "rn" and type in ("f32", "f16"):
        return x.astype(dtype_of(type))
    limits = float_limits(dtype_of(type))
    digits = 10 if type == "tf32" else limits.nmant
    unit = np.maximum(np.frexp(x)[1] - 1, limits.minexp) - digits
    out = np.ldexp(TO_INTEGER[mode](np.ldexp(x, -unit)), unit)
    top = largest(type)
    low, high = -top if mode in ("rz", "rp") else -np.inf, top if mode in ("rz", "rm") else np.inf
    return np.where(np.isinf(x), x, np.clip(out, low, high)).astype(dtype_of(type))


def largest(type: str) -> float:
    return (2 - 2**-10) * 2.0**127 if type == "tf32" else float(float_limits(dtype_of(type)).max)


def _to_odd(near: Array, rest: Array) -> Array:
    """Of the two neighbours of an inexact result, the odd one: it survives a second rounding."""
    inexact = abs(rest) > 0
    if not np.count_nonzero(inexact):
        return near
    too_large = inexact & (np.signbit(rest) != np.signbit(near))
    return (near.view(np.int64) - too_large | inexact).view(np.float64)


def exact_sum(a: Array, b: Array) -> Exact:
    near = a + b
    from_b = near - a
    return near, (a - (near - from_b)) + (b - from_b)


def _exact_product(a: Array, b: Array) -> Exact:
    """Dekker's product. It is exact unless a step overflows or underflows."""
    big_a, big_b = a * (2.0**27 + 1), b * (2.0**27 + 1)
    a1, b1 = big_a - (big_a - a), big_b - (big_b - b)
    a0, b0, near = a - a1, b - b1, a * b
    return near, a1 * b1 - near + a1 * b0 + a0 * b1 + a0 * b0


def exact_fma(a: Array, b: Array, c: Array) -> Exact:
    """a * b + c of float64 values, by Boldo and Melquiond's method; with fractions at extreme exponents."""
    a, b, c = np.broadcast_arrays(a, b, c)
    product, product_rest = _exact_product(a, b)
    total, total_rest = exact_sum(product, c)
    near, rest = exact_sum(total, _to_odd(*exact_sum(total_rest, product_rest)))
    unusual = ~np.isfinite(rest) | (abs(product) < 2.0**-900)
    if unusual.any():
        finite = np.isfinite(a) & np.isfinite(b)
        near = np.where(unusual, np.where(finite & np.isinf(c), c, total), near)
        rest[unusual] = 0
        for i in np.flatnonzero(unusual & finite & np.isfinite(c) & (a != 0) & (b != 0)):
            near[i], rest[i] = _from_fraction(Fraction(a[i]) * Fraction(b[i]) + Fraction(c[i]))
    return near, rest


def _from_fraction(value: Fraction) -> tuple[float, int]:
    try:
        near = float(value)
    except OverflowError:
        near = math.inf if value > 0 else -math.inf
    return near, (value > near) - (value < near)


def exact_quotient(a: Array, b: Array) -> Exact:
    near = a / b
    (top, top_exponent), (bottom, bottom_exponent) = np.frexp(a), np.frexp(b)
    product, product_rest = _exact_product(np.ldexp(near, bottom_exponent - top_exponent), bottom)
    overflowed = np.isinf(near) & np.isfinite(a) & (b != 0)
    return near, np.where(overflowed, -near, (top - product - product_rest) * bottom)


def exact_root(a: Array) -> Exact:
    near = np.sqrt(a)
    root, exponent = np.frexp(near)
    square, square_rest = _exact_product(root, root)
    return near, np.ldexp(a, -2 * exponent) - square - square_rest
