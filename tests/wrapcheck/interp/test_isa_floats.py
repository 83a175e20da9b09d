"""Floating-point instructions against exact fractions. NumPy takes no part in the expected values."""

import math
import operator
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from tests.wrapcheck.kernels.opcodes import apply, is_float, opcodes, operands, uses_floats
from wrapcheck.ir.isa import decode, width
from wrapcheck.ir.isa.base import element

FLOAT_OPCODES = [opcode for opcode in opcodes() if uses_floats(opcode)]
# Bits of exponent, and of fraction.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "tf32": (8, 10), "f32": (8, 23), "f64": (11, 52)}
FORMATS |= {"e4m3": (4, 3), "e5m2": (5, 2)}
TO_WHOLE = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
TO_WHOLE["rna"] = lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2))
APPROXIMATE = {"sin": math.sin, "cos": math.cos, "tanh": math.tanh, "lg2": math.log2, "ex2": math.exp2}
APPROXIMATE |= {"rcp": lambda a: 1 / a, "sqrt": math.sqrt, "rsqrt": lambda a: 1 / math.sqrt(a)}


def least_exponent(type):
    return 2 - 2 ** (FORMATS[type][0] - 1)


@cache
def value_of(bits, type):
    size = width(type)
    bits %= 2**size
    if not is_float(type):
        return bits - 2**size if type[0] == "s" and bits >> size - 1 else bits
    high, low = FORMATS[type][0], size - 1 - FORMATS[type][0]
    exponent, fraction = bits >> low & 2**high - 1, bits % 2**low
    if exponent == 2**high - 1 and (type != "e4m3" or fraction == 7):
        return math.nan if fraction else -math.inf if bits >> size - 1 else math.inf
    value = math.ldexp(fraction + 2**low * (exponent > 0), max(exponent - 1, 0) + least_exponent(type) - low)
    return -value if bits >> size - 1 else value


def nearest(x, type, mode, finite=False):
    """A Fraction or float, rounded to the format."""
    digits = FORMATS[type][1]
    most = 448.0 if type == "e4m3" else math.ldexp(2 - 2**-digits, 1 - least_exponent(type))
    if isinstance(x, float) and (x == 0 or not math.isfinite(x)):
        return math.copysign(most, x) if finite and math.isinf(x) else x
    x = Fraction(x)
    exponent = x.numerator.bit_length() - x.denominator.bit_length()
    exponent -= abs(x) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, least_exponent(type)) - digits)
    size = abs(TO_WHOLE[mode](x / unit)) * unit
    if size > most:
        size = most if finite or mode in ("rz", "rp" if x < 0 else "rm") else math.inf
    return -float(size) if x < 0 else float(size)


def flush(x, type):
    return x * 0 if is_float(type) and abs(x) < 2.0 ** least_exponent(type) else x


def fused(a, b, c, mode):
    """`c` is None for a plain product."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + (c or 0)
    if c is not None and not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c or 0)
    signs = [sign(a) * sign(b)] + ([] if c is None else [sign(c)])
    return exact or 0.0 * (min(signs) if mode == "rm" else max(signs))


def quotient(a, b):
    if b == 0:
        return a * math.copysign(math.inf, b)
    return Fraction(a) / Fraction(b) if a and math.isfinite(a) and math.isfinite(b) else a / b


def root(a):
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a
    scaled = int(Fraction(a) * 4**640)
    floor = math.isqrt(scaled)
    return Fraction(2 * floor + (floor * floor != scaled), 2**641)


def compare(parts, a, b, c):
    test, unordered = parts[1], a != a or b != b
    if test in ("num", "nan"):
        return unordered == (test == "nan")
    holds = test.endswith("u") if unordered else getattr(operator, test[:2])(a, b)
    return {"and": holds & c, "or": holds | c, "xor": holds ^ c}.get(parts[2], holds)


def reference(parts, mode, source, result, a, b=0, c=0):
    """The result before rounding."""
    match parts[0]:
        case "add" | "sub":
            return fused(a, 1.0, b if parts[0] == "add" else -b, mode)
        case "mul" | "fma" | "mad":
            return fused(a, b, None if parts[0] == "mul" else c, mode)
        case "div":
            return a * math.copysign(0, b) if "approx" in parts and abs(b) > 2**126 else quotient(a, b)
        case "rcp":
            return quotient(1.0, a)
        case "sqrt":
            return root(a)
        case "abs" | "neg":
            return getattr(operator, parts[0])(a)
        case "copysign":
            return math.copysign(b, a)
        case "min" | "max":
            numbers = [abs(x) if "abs" in parts else x for x in (a, b) if x == x]
            if len(numbers) < (2 if "NaN" in parts else 1):
                return math.nan
            picked = sorted(numbers, key=lambda x: (x, sign(x)))[-(parts[0] == "max")]
            return picked * (sign(a) * sign(b) if "xorsign" in parts else 1)
        case "setp" | "set":
            return compare(parts, a, b, int(c)) * (1.0 if is_float(result) else -1)
        case "selp" | "slct":
            return a if (c if parts[0] == "selp" else c >= 0) else b
        case "testp":
            small = 0 < abs(a) < 2.0 ** least_exponent(source)
            kinds = {
                "finite": math.isfinite(a),
                "infinite": math.isinf(a),
                "number": a == a,
                "subnormal": small,
            }
            return (kinds | {"notanumber": a != a, "normal": math.isfinite(a) and not small})[parts[1]]
    whole = TO_WHOLE[mode](a) if f"{mode}i" in parts and math.isfinite(a) else a
    if is_float(result):
        return whole or math.copysign(0, a)
    if a != a:
        return 2 ** (width(result) - 1) if 64 in (width(source), width(result)) else 0
    low = -(2 ** (width(result) - 1)) if result[0] == "s" else 0
    return min(max(whole, low), low + 2 ** width(result) - 1)


def sign(x):
    return math.copysign(1, x)


def expected(parts, types, result, values):
    mode = next((part.removesuffix("i") for part in parts if part.removesuffix("i") in TO_WHOLE), "rn")
    ftz = "ftz" in parts
    values = [flush(x, t) if ftz and t != "f64" else x for x, t in zip(values, types, strict=True)]
    value = reference(parts, mode, types[0], result, *values)
    if not is_float(result):
        return value_of(int(value), result)
    value = nearest(value, result, mode, "satfinite" in parts)
    if "sat" in parts:
        value = min(value, 1.0) if value > 0 else 0.0
    if "relu" in parts and value <= 0:
        value = 0.0
    return flush(value, result) if ftz else value


def scalar_cases(opcode, columns):
    """The element types, and each distinct (operand values, result value), with packed pairs taken apart."""
    operation = decode(opcode)
    (whole,), types = operation.results, [element(type) for type in operation.sources]
    packed = whole.endswith("x2") or operation.sources[0].endswith("x2")
    result = "u16" if packed and whole == "u32" else element(whole)
    rows = set(zip(*(x.tolist() for x in [*columns, *apply(opcode, columns)]), strict=True))
    cases = []
    for half in range(1 + packed):
        for *row, got in rows:
            if packed and not operation.sources[0].endswith("x2"):  # cvt d, high, low
                row, types = [row[1 - half]], types[:1]
            else:
                row = [x >> half * width(type) for x, type in zip(row, types, strict=True)]
            cases.append((list(map(value_of, row, types)), value_of(got >> half * width(result), result)))
    return types, result, cases


def check(opcode, columns):
    types, result, cases = scalar_cases(opcode, columns)
    for values, got in cases:
        if "xorsign" not in opcode or all(x == x for x in values):  # value_of drops a NaN's sign
            assert repr(got) == repr(expected(opcode.split("."), types, result, values)), (opcode, values)


def is_approximate(opcode):
    return "approx" in opcode and not opcode.startswith("div")


@pytest.mark.parametrize(
    "name", sorted({x.partition(".")[0] for x in FLOAT_OPCODES if not is_approximate(x)})
)
def test_matches_exact_fractions(name):
    for opcode in FLOAT_OPCODES:
        if opcode.startswith(f"{name}.") and not is_approximate(opcode):
            check(opcode, operands(opcode))


@pytest.mark.parametrize("mode", ["rn", "rz", "rm", "rp"])
@pytest.mark.parametrize("size", [16, 32, 64])
def test_fma_rounds_once_when_terms_cancel_or_tie(mode, size):
    rng, kind = np.random.default_rng(size), np.dtype(f"f{size // 8}")
    digits = np.finfo(kind).nmant
    a, b = (
        1 + rng.integers(0, 64, (2, 300)) * 2.0 ** -rng.choice([digits, digits // 2 + 1], (2, 300))
    ).astype(kind)
    c = np.concatenate(
        [-(a * b)[:100], 2.0 ** -rng.integers(digits, 5 * digits, 200) * rng.choice([-1, 1], 200)]
    )
    check(
        f"fma.{mode if size > 16 else 'rn'}.f{size}",
        [x.astype(kind).view(f"u{size // 8}") for x in (a, b, c)],
    )


@pytest.mark.parametrize("opcode", [opcode for opcode in FLOAT_OPCODES if is_approximate(opcode)])
def test_approximations_are_near_the_function(opcode):
    name = opcode.partition(".")[0]
    (type,), _, cases = scalar_cases(opcode, operands(opcode))
    digits = 19 if type == "f64" and "ftz" in opcode else FORMATS[type][1] - 1
    ordinary = [
        (a, got) for (a,), got in cases if 0.01 < (abs(a) if name in ("sin", "ex2", "rcp") else a) < 12
    ]
    assert len(ordinary) > 30
    for a, got in ordinary:
        assert got == pytest.approx(APPROXIMATE[name](a), rel=2.0**-digits, abs=0)


@pytest.mark.parametrize(
    ("opcode", "row", "bits"),
    [
        ("sub.f32", [0x7F800000, 0x7F800000], 0x7FFFFFFF),
        ("cvt.rn.f16.f32", [0xFFC00000], 0x7FFF),
        ("lg2.approx.ftz.f32", [1], 0xFF800000),
        ("ex2.approx.ftz.f32", [0xC3000000], 0),
        ("ex2.approx.f32", [0xC3000000], 0x00200000),
        ("rsqrt.approx.f32", [0x80000000], 0xFF800000),
        ("rcp.approx.ftz.f64", [0x40080000_12345678], 0x3FD55555_00000000),
    ],
)
def test_special_values_bit_for_bit(opcode, row, bits):
    size = width(decode(opcode).sources[0]) // 8
    assert apply(opcode, [np.array([x], f"u{size}") for x in row])[0].tolist() == [bits]
