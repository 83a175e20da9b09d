"""Integer and bit instructions against Python's unbounded integers, and the contract of every opcode."""

import numpy as np
import pytest

from tests.wrapcheck.kernels.opcodes import ROWS, apply, opcodes, operands, uses_floats
from wrapcheck.ir.isa import Unsupported, decode, width
from wrapcheck.ir.isa.base import element, raw

INTEGER_OPCODES = [opcode for opcode in opcodes() if not uses_floats(opcode)]


def number(bits, size, signed):
    bits %= 2**size
    return bits - 2**size if signed and bits >= 2 ** (size - 1) else bits


def pieces(value, size, type):
    return [number(value >> shift, size, type[0] == "s") for shift in range(0, 32, size)]


def from_bits(bits):
    return sum(bit << place for place, bit in enumerate(bits))


def permute(a, b, selector, mode):
    source = pieces(a, 8, "u") + pieces(b, 8, "u")
    s = selector % 4
    by_mode = {
        "f4e": lambda k: s + k,
        "b4e": lambda k: (s - k) % 8,
        "rc8": lambda k: s,
        "ecl": lambda k: max(s, k),
        "ecr": lambda k: min(s, k),
        "rc16": lambda k: s % 2 * 2 + k % 2,
    }
    picks = [by_mode[mode](k) if mode in by_mode else selector >> 4 * k & 15 for k in range(4)]
    return int.from_bytes([source[p] if p < 8 else 255 * (source[p - 8] > 127) for p in picks], "little")


def reference(parts, types, n, a, b=0, c=0, d=0):
    """The unbounded result from the operands' values. `n` is the width of the first."""
    name = parts[0]
    if name in ("mul24", "mad24"):
        a, b, n = number(a, 24, types[0] == "s32"), number(b, 24, types[0] == "s32"), 16
    count = b % 32 if "wrap" in parts else b
    match name:
        case "add" | "addc" | "sub" | "subc":
            a, b = (a, b) if "sat" in parts else (a % 2**n, b % 2**n)
            return a + b + c if name.startswith("add") else a - b - c
        case "mul" | "mad" | "madc" | "mul24" | "mad24":
            product = a * b >> n if "hi" in parts else a * b
            if "sat" in parts:
                return number(product, 32, True) + c
            return product % 2**n + c % 2**n + d if "cc" in parts else product + c + d
        case "div" | "rem":
            quotient = abs(a) // abs(b or 1) * (1 if (a < 0) == (b < 0) else -1)
            return -1 if b == 0 else quotient if name == "div" else a - quotient * b
        case "min" | "max":
            return max(sorted([a, b])[name == "max"], 0 if "relu" in parts else -(2**64))
        case "dp4a" | "dp2a":
            right = pieces(b, 8, types[1])[2 * ("hi" in parts) :]
            return c + sum(map(int.__mul__, pieces(a, 8 if name == "dp4a" else 16, types[0]), right))
        case "vabsdiff4":
            gaps = [abs(x - y) for x, y in zip(pieces(a, 8, "u"), pieces(b, 8, "u"), strict=True)]
            return c + sum(gaps) if "add" in parts else int.from_bytes(gaps, "little")
        case "shf":
            both, count = b << 32 | a, c % 32 if "wrap" in parts else min(c, 32)
            return both << count >> 32 if "l" in parts else both >> count
        case "bfind":
            place = (~a if a < 0 else a).bit_length() - 1
            return n - 1 - place if "shiftamt" in parts and place >= 0 else place
        case "bfe":
            sign = types[0][0] == "s" and c > 0 and a >> min(b + c - 1, n - 1) & 1
            return from_bits(a >> b + k & 1 if k < c and b + k < n else sign for k in range(n))
        case "bfi":
            return from_bits((a >> k - c if c <= k < c + d else b >> k) & 1 for k in range(n))
        case "bmsk":
            start = a % 32 if "wrap" in parts else a
            return from_bits(start <= k < start + count for k in range(32))
        case "szext":
            return number(a, min(count, 32), types[0] == "s32") if count else 0
        case "fns":
            places = [k for k in (range(b, 32) if c > 0 else range(b, -1, -1) if c else [b]) if a >> k & 1]
            return places[max(abs(c), 1) - 1] if max(abs(c), 1) <= len(places) else -1
        case "setp" | "set":
            test = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(parts[1], parts[1])
            holds = getattr(a, f"__{test}__")(b)
            return -{"and": holds & c, "or": holds | c, "xor": holds ^ c}.get(parts[2], holds)
    return SIMPLE[name](n, a, b, c, d) if name != "prmt" else permute(a, b, c, parts[-1])


SIMPLE = {
    "cvt": lambda n, a, *_: a,
    "abs": lambda n, a, *_: abs(a),
    "neg": lambda n, a, *_: -a,
    "not": lambda n, a, *_: ~a,
    "cnot": lambda n, a, *_: a == 0,
    "popc": lambda n, a, *_: a.bit_count(),
    "clz": lambda n, a, *_: n - a.bit_length(),
    "brev": lambda n, a, *_: int(f"{a:0{n}b}"[::-1], 2),
    "and": lambda n, a, b, *_: a & b,
    "or": lambda n, a, b, *_: a | b,
    "xor": lambda n, a, b, *_: a ^ b,
    "shl": lambda n, a, b, *_: a << min(b, n),
    "shr": lambda n, a, b, *_: a >> b,
    "sad": lambda n, a, b, c, _: abs(a - b) + c,
    "selp": lambda n, a, b, c, _: a if c else b,
    "slct": lambda n, a, b, c, _: a if c >= 0 else b,
    "lop3": lambda n, a, b, c, table: from_bits(
        table >> (4 * (a >> k & 1) + 2 * (b >> k & 1) + (c >> k & 1)) & 1 for k in range(32)
    ),
}


def expected(opcode, row):
    parts, operation = opcode.split("."), decode(opcode)
    types, result = [element(type) for type in operation.sources], element(operation.results[0])
    size, bits = width(result), 0
    for shift in range(0, width(operation.results[0]), size):
        values = [number(x >> shift, width(t), t[0] == "s") for x, t in zip(row, types, strict=True)]
        value = reference(parts, types, width(types[0]), *values)
        if "sat" in parts:
            low = -(2 ** (size - 1)) if result[0] == "s" else 0
            value = min(max(value, low), low + 2**size - 1)
        bits |= value % 2**size << shift
    return (bits, not 0 <= value < 2**size) if "cc" in parts else (bits,)


@pytest.mark.parametrize("name", sorted({opcode.partition(".")[0] for opcode in INTEGER_OPCODES}))
def test_matches_python_integers(name):
    for opcode in (opcode for opcode in INTEGER_OPCODES if opcode.startswith(f"{name}.")):
        columns = operands(opcode)
        rows = zip(*(x.tolist() for x in columns), strict=True)
        results = zip(*(x.tolist() for x in apply(opcode, columns)), strict=True)
        for row, got in dict(zip(rows, results, strict=True)).items():
            assert got == expected(opcode, row), (opcode, row)


def test_every_opcode_gives_raw_bits_broadcasts_and_leaves_its_inputs():
    for opcode in opcodes():
        columns = [np.broadcast_to(x, ROWS) for x in operands(opcode)]  # read-only
        for uniform in [*([k] for k in range(len(columns))), range(len(columns))]:
            short = [x[700:701] if k in uniform else x for k, x in enumerate(columns)]
            full = apply(opcode, [np.broadcast_to(x, ROWS) for x in short])
            for type, got, want in zip(decode(opcode).results, apply(opcode, short), full, strict=True):
                assert got.dtype == raw(type) and got.shape in ((1,), (ROWS,)), opcode
                assert (got == want).all(), opcode


@pytest.mark.parametrize(
    "opcode",
    [
        "frobnicate.s32",
        "add",
        "add.s32.s32",
        "add.new.s32",
        "add.sat.u32",
        "add.rn.rz.f32",
        "add.ftz.f64",
        "add.rz.f16",
        "mul.s32",
        "mul.wide.s64",
        "div.f32",
        "sin.f32",
        "shl.s32",
        "setp.ltu.s32",
        "setp.lt.b32",
        "setp.eq.f16x2",
        "cvt.s32.f32",
        "cvt.f32.s32",
        "cvt.rn.s32.s64",
        "cvt.rs.f16x2.f32",
        "cvt.rn.e4m3x2.f32",
        "fma.rn.oob.f16",
        "add.rn.f32.f16",
        "popc.b16",
    ],
)
def test_an_unknown_opcode_or_modifier_is_refused_by_name(opcode):
    with pytest.raises(Unsupported, match=opcode):
        decode(opcode)


@pytest.mark.parametrize(
    ("opcode", "words"),
    [
        ("movmatrix.sync.aligned.m8n8.trans.b16", "tensor-core"),
        ("wmma.load.a.sync.aligned.row.m16n16k16.f16", "tensor-core"),
        ("tex.2d.v4.f32.f32", "texture"),
        ("suld.b.1d.b32.trap", "surface"),
    ],
)
def test_special_hardware_is_named(opcode, words):
    with pytest.raises(Unsupported, match=words):
        decode(opcode)
