"""Integer arithmetic."""

import numpy as np

from wrapcheck.ir.isa.base import (
    INTEGERS,
    SIGNED,
    Array,
    Builder,
    Function,
    Opcode,
    Operation,
    dtype_of,
    raw,
    typed,
    width,
)
from wrapcheck.ir.isa.operators import OPERATORS

_PAIRS = ("s16x2", "u16x2")
_LOW = 0xFFFFFFFF


def _saturate(wide: Array) -> Array:
    return np.clip(wide, -(2**31), 2**31 - 1)


def _high64(a: Array, b: Array) -> Array:
    """The high half of a 128-bit product, from 32-bit pieces."""
    x, y = a.view(np.uint64), b.view(np.uint64)
    x0, x1, y0, y1 = x & _LOW, x >> 32, y & _LOW, y >> 32
    middle = x1 * y0 + (x0 * y0 >> 32)
    high = x1 * y1 + (middle >> 32) + ((x0 * y1 + (middle & _LOW)) >> 32)
    return (high - (a < 0) * y - (b < 0) * x).view(a.dtype)


def _with_carry(op: Opcode, type: str, count: int, terms: Function) -> Operation:
    """add, sub or mad with a carry in, out or both. `terms` gives the raw bits to add or subtract."""
    reads, writes, subtract = op.name.endswith("c"), bool(op.take("cc")), op.name.startswith("sub")
    if type not in ("s32", "u32", "s64", "u64"):
        raise op.refusal()

    def run(*arrays: Array) -> Array | tuple[Array, Array]:
        a, b = terms(*arrays[:count])
        total = a - b if subtract else a + b
        carry = a < b if subtract else total < a
        if reads:
            partial, total = total, total - arrays[-1] if subtract else total + arrays[-1]
            carry = carry | (total > partial if subtract else total < partial)
        return (total, carry) if writes else total

    return Operation((type,) * count + ("pred",) * reads, (type,) + ("pred",) * writes, run)


def _add(op: Opcode) -> Operation:
    type = op.need(*INTEGERS, *_PAIRS)
    function = OPERATORS[op.name.removesuffix("c")].apply
    if op.name.endswith("c") or "cc" in op.parts:
        return _with_carry(op, type, 2, lambda a, b: (a, b))
    if type == "s32" and op.take("sat"):
        return typed(lambda a, b: _saturate(function(a.astype(np.int64), b)), (type, type), type)
    if type in _PAIRS:
        return typed(function, (type, type), type)
    return Operation((type, type), (type,), function)


def _product(op: Opcode, type: str) -> Operation:
    bits, sources = width(type), (type, type)
    if op.name.endswith("24"):
        if bits != 32:
            raise op.refusal()
        shift = 16 if op.need("lo", "hi") == "hi" else 0
        return typed(lambda a, b: (a << 8 >> 8).astype(np.int64) * (b << 8 >> 8) >> shift, sources, type)
    if op.take("lo"):
        return Operation(sources, (type,), OPERATORS["mul"].apply)
    if bits == 64:
        op.need("hi")
        return typed(_high64, sources, type)
    double = f"{type[0]}{2 * bits}"
    wide = dtype_of(double)
    if op.need("wide", "hi") == "wide":
        return typed(lambda a, b: a.astype(wide) * b, sources, double)
    return typed(lambda a, b: a.astype(wide) * b >> bits, sources, type)


def _multiply(op: Opcode) -> Operation:
    type = op.need(*INTEGERS)
    saturate = op.name in ("mad", "mad24") and type == "s32" and "hi" in op.parts and op.take("sat")
    product = _product(op, type)
    if op.name.startswith("mul"):
        return product
    times, (result,) = product.run, product.results
    if op.name == "madc" or "cc" in op.parts:
        if result != type or saturate:
            raise op.refusal()
        return _with_carry(op, type, 3, lambda a, b, c: (times(a, b), c))
    plus = _add(Opcode("add.sat.s32")).run if saturate else np.add
    return Operation((type, type, result), (result,), lambda a, b, c: plus(times(a, b), c))


def _divide(op: Opcode) -> Operation:
    type = op.need(*INTEGERS)
    return typed(OPERATORS[op.name].apply, (type, type), type)


def _extreme(op: Opcode) -> Operation:
    type = op.need(*INTEGERS, *_PAIRS)
    pick = OPERATORS[op.name].apply
    if type in ("s32", "s16x2") and op.take("relu"):
        return typed(lambda a, b: np.maximum(pick(a, b), 0), (type, type), type)
    return typed(pick, (type, type), type)


def _sign(op: Opcode) -> Operation:
    type = op.need(*SIGNED)
    return typed(OPERATORS[op.name].apply, (type,), type)


def _sad(op: Opcode) -> Operation:
    type = op.need(*INTEGERS)
    return typed(lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, (type,) * 3, type)


def _byte_differences(op: Opcode) -> Operation:
    """vabsdiff4, the one video instruction that the SIMD intrinsics still use."""
    types, summed = [op.need("u32") for _ in range(3)], op.take("add")

    def run(a: Array, b: Array, c: Array) -> Array:
        x, y = a[:, None].view(np.uint8), b[:, None].view(np.uint8)
        gaps = np.maximum(x, y) - np.minimum(x, y)
        return gaps.sum(axis=1, dtype=np.uint32) + c if summed else gaps.view(np.uint32)[:, 0]

    return Operation(tuple(types), ("u32",), run)


def _dot(op: Opcode) -> Operation:
    left, right = op.need("s32", "u32"), op.need("s32", "u32")
    count = 4 if op.name == "dp4a" else 2
    start = 2 if count == 2 and op.need("lo", "hi") == "hi" else 0
    of_a, of_b = dtype_of(f"{left[0]}{32 // count}"), dtype_of(f"{right[0]}8")

    def run(a: Array, b: Array, c: Array) -> Array:
        products = a[:, None].view(of_a).astype(np.int64) * b[:, None].view(of_b)[:, start : start + count]
        return products.sum(axis=1).astype(raw("b32")) + c

    result = "u32" if left == right == "u32" else "s32"
    return Operation((left, right, result), (result,), run)


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("add", "sub", "addc", "subc"), _add),
    **dict.fromkeys(("mul", "mad", "madc", "mul24", "mad24"), _multiply),
    **dict.fromkeys(("div", "rem"), _divide),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("abs", "neg"), _sign),
    **dict.fromkeys(("dp4a", "dp2a"), _dot),
    "sad": _sad,
    "vabsdiff4": _byte_differences,
}
