"""Logic, shifts and bit fields. In NumPy, as in PTX, a shift by the width or more shifts everything out."""

import numpy as np

from wrapcheck.ir.isa.base import (
    BITS,
    INTEGERS,
    Array,
    Builder,
    Opcode,
    Operation,
    dtype_of,
    raw,
    typed,
    width,
)
from wrapcheck.ir.isa.operators import OPERATORS

_WORDS = ("s32", "u32", "s64", "u64")
_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)
# The selector that each of prmt's modes stands for, by the two low bits of its last operand.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _ones(count: Array) -> Array:
    """The lowest `count` bits set, in the type of `count`."""
    return ~(~count.dtype.type(0) << count)


def _bit_length(a: Array) -> Array:
    for shift in (1, 2, 4, 8, 16, 32):
        a = a | a >> shift
    return np.bitwise_count(a).astype(np.uint32)


def _logic(op: Opcode) -> Operation:
    type = op.need(*BITS, "pred")
    return Operation((type,) * (1 if op.name == "not" else 2), (type,), OPERATORS[op.name].apply)


def _cnot(op: Opcode) -> Operation:
    type = op.need(*BITS)
    return typed(lambda a: a == 0, (type,), type)


def _lop3(op: Opcode) -> Operation:
    def run(a: Array, b: Array, c: Array, table: Array) -> Array:
        out = np.zeros(1, np.uint32)
        for row in range(8):
            matching = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
            out = out | matching * (table >> row & 1)
        return out

    return Operation((op.need("b32"),) * 4, ("b32",), run)


def _shift(op: Opcode) -> Operation:
    type = op.need(*BITS) if op.name == "shl" else op.need(*BITS, *INTEGERS)
    shift, natural, bits = OPERATORS[op.name].apply, dtype_of(type), raw(type)
    return Operation((type, "u32"), (type,), lambda a, count: shift(a.view(natural), count).view(bits))


def _funnel(op: Opcode) -> Operation:
    left, clamp = op.need("l", "r") == "l", op.need("clamp", "wrap") == "clamp"

    def run(low: Array, high: Array, count: Array) -> Array:
        count = np.minimum(count, 32) if clamp else count & 31
        return high << count | low >> (32 - count) if left else low >> count | high << (32 - count)

    return Operation((op.need("b32"), "b32", "u32"), ("b32",), run)


def _count(op: Opcode) -> Operation:
    type = op.need("b32", "b64")
    bits = width(type)
    return typed(np.bitwise_count if op.name == "popc" else lambda a: bits - _bit_length(a), (type,), "u32")


def _bfind(op: Opcode) -> Operation:
    type, as_shift = op.need(*_WORDS), op.take("shiftamt")
    bits = width(type)

    def function(a: Array) -> Array:
        length = _bit_length(np.where(a < 0, ~a, a))
        return np.where(length == 0, length - 1, bits - length) if as_shift else length - 1

    return typed(function, (type,), "u32")


def _brev(op: Opcode) -> Operation:
    type = op.need("b32", "b64")
    return typed(lambda a: _REVERSED_BYTES[a.byteswap().view(np.uint8)].view(a.dtype), (type,), type)


def _bfe(op: Opcode) -> Operation:
    type = op.need(*_WORDS)

    def function(a: Array, start: Array, length: Array) -> Array:
        start, length = (start & 255).astype(a.dtype), (length & 255).astype(a.dtype)
        mask = _ones(length)
        field = a >> start & mask
        if type[0] == "u":
            return field
        return field | ~mask * (a >> (start + length - 1) & 1) * (length != 0)

    return typed(function, (type, "u32", "u32"), type)


def _bfi(op: Opcode) -> Operation:
    type = op.need("b32", "b64")

    def run(field: Array, base: Array, start: Array, length: Array) -> Array:
        mask = _ones((length & 255).astype(base.dtype)) << (start & 255)
        return base & ~mask | field << (start & 255) & mask

    return Operation((type, type, "u32", "u32"), (type,), run)


def _bmsk(op: Opcode) -> Operation:
    keep = 31 if op.need("clamp", "wrap") == "wrap" else 2**32 - 1
    return typed(lambda start, length: _ones(length & keep) << (start & keep), (op.need("b32"),) * 2, "b32")


def _szext(op: Opcode) -> Operation:
    type, clamp = op.need("s32", "u32"), op.need("clamp", "wrap") == "clamp"

    def function(a: Array, length: Array) -> Array:
        spare = (32 - (np.minimum(length, 32) if clamp else length & 31)).astype(a.dtype)
        return a << spare >> spare

    return typed(function, (type, "u32"), type)


def _fns(op: Opcode) -> Operation:
    def function(mask: Array, base: Array, offset: Array) -> Array:
        mask, base, offset = (x[:, None].astype(np.int64) for x in np.broadcast_arrays(mask, base, offset))
        places: Array = base + np.sign(offset) * np.arange(32)
        is_set = (places >= 0) & (places < 32) & (mask >> places & 1 == 1)
        found = is_set & (is_set.cumsum(axis=1) == np.maximum(abs(offset), 1))
        return np.where(found, places, -1).max(axis=1)

    return typed(function, (op.need("b32"), "u32", "s32"), "b32")


def _prmt(op: Opcode) -> Operation:
    selectors = np.array(_PERMUTATIONS.get(op.take(*_PERMUTATIONS), ()), np.uint32)

    def run(a: Array, b: Array, selector: Array) -> Array:
        if selectors.size:
            selector = selectors[selector & 3]
        both = b.astype(np.uint64) << 32 | a
        out = np.zeros(1, np.uint32)
        for place in range(4):
            pick = selector >> 4 * place
            byte = (both >> (pick & 7) * 8).astype(np.uint32) & 255
            if (pick & 8).any():
                byte = np.where(pick & 8, (byte >> 7) * 255, byte)
            out = out | byte << 8 * place
        return out

    return Operation((op.need("b32"),) * 3, ("b32",), run)


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("and", "or", "xor", "not"), _logic),
    **dict.fromkeys(("shl", "shr"), _shift),
    **dict.fromkeys(("popc", "clz"), _count),
    **{"cnot": _cnot, "lop3": _lop3, "shf": _funnel, "bfind": _bfind, "brev": _brev, "bfe": _bfe},
    **{"bfi": _bfi, "bmsk": _bmsk, "szext": _szext, "fns": _fns, "prmt": _prmt},
}
