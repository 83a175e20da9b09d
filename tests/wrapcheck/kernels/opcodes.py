"""The opcodes under test, edge values for their operands, and a kernel that applies the one to the other."""

import re
from functools import cache

import ml_dtypes
import numpy as np

from wrapcheck.ir.isa import decode, dtype_of, width
from wrapcheck.ir.isa.base import element, raw

# By the oldest target that has them. Braces hold choices, and a capital stands for a list of choices.
FAMILIES = {
    75: """
    {add,sub,div,rem,min,max,sad}.I {add,sub}.sat.s32 {abs,neg}.{s16,s32,s64} {mul,mad}.{lo,hi}.I
    {mul,mad}.wide.{s16,u16,s32,u32} {mul24,mad24}.{lo,hi}.{s32,u32} {mad,mad24}.hi.sat.s32
    {add.cc,addc,addc.cc,sub.cc,subc,subc.cc}.{u32,s64} {mad.lo.cc,mad.hi.cc,madc.hi,madc.lo.cc}.{s32,u64}
    {dp4a,dp2a.lo,dp2a.hi}.{s32,u32}.{s32,u32} vabsdiff4.u32.u32.u32{,.add}
    {and,or,xor,not}.{B,pred} {cnot,shl}.B shr.{B,I} shf.{l,r}.{clamp,wrap}.b32 {lop3,fns}.b32
    {popc,clz,brev,bfi}.{b32,b64} {bfe,bfind,bfind.shiftamt}.{s32,u32,s64,u64} bmsk.{clamp,wrap}.b32
    szext.{clamp,wrap}.{s32,u32} prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}
    setp.{eq,ne}.B setp.{eq,ne,lt,le,gt,ge}.I setp.{lo,ls,hi,hs}.u32 setp.C.{f16,f32,ftz.f32,f64}
    setp.lt.{and,or,xor}.{s32,f32} set.{lt,geu.and}.{u32,s32,f32}.{f32,f64} set.le.{u32,f32}.s64
    set.{eq,ltu}.{f16.f16,f16.f32,u16.f16,u32.f16,f16x2.f16x2,u32.f16x2} selp.{B,f32,f64}
    slct.{b32,f64}.{s32,f32} slct.ftz.u16.f32
    testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}
    {add,sub,mul,fma,div,rcp,sqrt}.R.{f32,ftz.f32,f64} {add,sub,mul}.{f32,f64,sat.f32} {fma,mad}.rn.sat.f32
    {add,sub,mul,fma.rn}{,.ftz,.sat}.{f16,f16x2} {abs,neg,min,max}.{f32,ftz.f32,f64} {abs,neg}.{f16,f16x2}
    copysign.{f32,f64} {rcp,sqrt,rsqrt,sin,cos,lg2,ex2,div}.approx{,.ftz}.f32 div.full{,.ftz}.f32
    {rcp,rsqrt}.approx.ftz.f64 rsqrt.approx.f64 tanh.approx.f32 {ex2,tanh}.approx.{f16,f16x2}
    cvt.{s8,u8,I}.{s8,u8,I} cvt.sat.{s8,u8,u16,s32,u32}.s64 cvt.sat.{s8,s32,s64}.u64 cvt.sat.u64.s32
    cvt.Ri.{s8,u8,I}.{f16,f32,f64} cvt.Ri.ftz.s32.f32 cvt.R.{f16,f32,f64}.I
    cvt.Ri.{f16.f16,f32.f32,ftz.f32.f32,f64.f64} cvt.R.{f16.f32,f16.f64,f32.f64,ftz.f32.f64}
    cvt.{f32.f16,f64.f16,f64.f32,ftz.f64.f32,sat.f32.f32,ftz.f32.f32,ftz.sat.f32.f32,sat.f64.f64}
    """,
    80: """
    {min,max}{,.NaN}.{f16,f16x2,bf16,bf16x2} {min,max}.NaN.f32 {abs,neg}.{bf16,bf16x2}
    fma.rn{,.relu}.{bf16,bf16x2} fma.rn.relu.{f16,f16x2} cvt.rna.tf32.f32
    cvt.{rn,rz}{,.relu,.satfinite}.{f16x2,bf16x2,bf16}.f32 cvt.rn.relu.f16.f32
    """,
    90: """
    {add,min,max}.{s16x2,u16x2} {min,max}.relu.{s32,s16x2} {min,max}.xorsign.abs.f32
    {add,sub,mul}.{bf16,bf16x2} setp.C.bf16 set.{eq,ltu}.{bf16.bf16,bf16x2.bf16x2,u32.bf16x2}
    {ex2.approx.ftz,tanh.approx}.{bf16,bf16x2} cvt.f32.bf16 cvt.R.bf16.{f64,s32,u64}
    cvt.Ri.{s32,u64,bf16}.bf16
    cvt.{rn,rz}.tf32.f32 cvt.rn.satfinite.{e4m3x2,e5m2x2}.{f32,f16x2} cvt.rn.f16x2.{e4m3x2,e5m2x2}
    """,
    100: "{add,sub,mul,fma}.{rn,rm.ftz}.f32x2",
}
CHOICES = {
    "I": "s16,u16,s32,u32,s64,u64",
    "B": "b16,b32,b64",
    "R": "rn,rz,rm,rp",
    "C": "eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan",
}
EDGES, RANDOM = 24, 192
ROWS = EDGES**2 + RANDOM
LOP3_TABLE = 0xE2
# Operands that PTX defines only below a limit: {name: {position: limit}}.
LIMITS = {"bfe": {1: 256, 2: 256}, "bfi": {2: 256, 3: 256}, "fns": {1: 32}}


def expand(pattern):
    choice = re.search(r"\{([^{}]*)\}", pattern)
    if not choice:
        return [pattern]
    head, tail = pattern[: choice.start()], pattern[choice.end() :]
    return list(dict.fromkeys(x for part in choice[1].split(",") for x in expand(head + part + tail)))


def opcodes(target=100):
    text = " ".join(patterns for oldest, patterns in FAMILIES.items() if oldest <= target)
    text = re.sub("[IBRC]", lambda letter: f"{{{CHOICES[letter[0]]}}}", text)
    return [opcode for pattern in text.split() for opcode in expand(pattern)]


def is_float(type):
    return type.startswith(("f", "bf", "tf", "e"))


def uses_floats(opcode):
    return any(map(is_float, decode(opcode).sources + decode(opcode).results))


def edges(type):
    if not is_float(type):
        top = 2 ** width(type)
        values = [0, 1, 2, 3, 7, 8, 16, 31, 32, 33, 63, 64, 255, 2049, 2**24 + 1, 2**53 + 1, top // 3]
        values += [top // 2 - 1, top // 2, top // 2 + 1, -129, -7, -2, -1]
        return np.array([value % top for value in values], raw(type))
    limits = ml_dtypes.finfo(dtype_of(type))
    eps, least, normal, most = map(float, (limits.eps, limits.smallest_subnormal, limits.tiny, limits.max))
    values = [0, -0.0, 1, -1, 0.5, -1.5, 2.5, 3, 1 / 3, 1 + eps, eps - 1, eps / 2, least, -3 * least, normal]
    values += [most, -most, 255.5, 65520, 2.0**31, -(2.0**63), np.inf, -np.inf, np.nan]
    return np.array(values).astype(dtype_of(type)).view(raw(type))


@cache
def column(type, position):
    """Raw bits for one operand. Two columns hold every pair of edge values, and then random values."""
    rng = np.random.default_rng([position, *type.encode()])
    if type == "pred":
        return rng.random(ROWS) < 0.5
    if type != element(type):
        low = column(element(type), position)
        return np.stack([low, low[::-1]], axis=1).view(raw(type))[:, 0]
    picks = divmod(np.arange(EDGES**2), EDGES)[position] if position < 2 else rng.integers(0, EDGES, EDGES**2)
    noise = np.frombuffer(rng.bytes(RANDOM * width(type) // 8), raw(type)).copy()
    with np.errstate(all="ignore"):
        if is_float(type):
            noise[::2] = rng.normal(0, 4, RANDOM // 2).astype(dtype_of(type)).view(raw(type))
        return np.concatenate([edges(type)[picks], noise])


def operands(opcode):
    name = opcode.partition(".")[0]
    columns = [column(type, position) for position, type in enumerate(decode(opcode).sources)]
    for position, limit in LIMITS.get(name, {}).items():
        columns[position] = columns[position] % limit
    if name == "lop3":
        columns[3] = np.full(ROWS, LOP3_TABLE, np.uint32)
    return columns


def apply(opcode, columns):
    """Every result of the opcode, as a list of arrays."""
    with np.errstate(all="ignore"):
        results = decode(opcode).run(*columns)
    return list(results) if isinstance(results, tuple) else [results]


def assembly(opcode):
    """PTX that applies the opcode to the 64-bit operands %2 to %5, with results in %0 and (a carry) %1."""
    operation, name = decode(opcode), opcode.partition(".")[0]
    sources, result = list(operation.sources), operation.results[0]
    chain = "sub" if name.startswith("sub") else "add"
    lines = [".reg .b32 t", "mov.b64 %1, 0"]
    for register, type in [("d", result), *zip("abce", sources, strict=False)]:
        lines.append(
            f".reg .pred {register}" if type == "pred" else f".reg .b{max(width(type), 16)} {register}"
        )
    for k, (register, type) in enumerate(zip("abce", sources, strict=False), start=2):
        read = "setp.ne.u64 {}, %{}, 0" if type == "pred" else f"cvt.u{max(width(type), 16)}.u64 {{}}, %{{}}"
        lines.append(read.format(register, k))
    registers = [*"abc", str(LOP3_TABLE) if name == "lop3" else "e"][: len(sources)]
    if name in ("addc", "subc", "madc"):
        lines += [f"selp.b32 t, 1, 0, {registers.pop()}", f"{chain}.cc.u32 t, {-(chain == 'add')}, t"]
    lines.append(f"{opcode} d, {', '.join(registers)}")
    if len(operation.results) == 2:
        lines += [f"{chain}c.u32 t, 0, 0", "and.b32 t, t, 1", "cvt.u64.u32 %1, t"]
    lines.append("selp.b64 %0, 1, 0, d" if result == "pred" else f"cvt.u64.u{width(result)} %0, d")
    return "{ " + "; ".join(lines) + "; }"


def table_kernel(names):
    """Source of a kernel from inputs[opcode, 4, ROWS] to results[opcode, 2, ROWS], with one thread a row."""
    steps = "".join(f'    APPLY("{assembly(opcode)}")\n' for opcode in names)
    return f"""#define APPLY(text) \\
    asm volatile(text : "=l"(first), "=l"(second) \\
                 : "l"(in[0]), "l"(in[{ROWS}]), "l"(in[{2 * ROWS}]), "l"(in[{3 * ROWS}])); \\
    out[0] = first, out[{ROWS}] = second, in += {4 * ROWS}, out += {2 * ROWS};
extern "C" __global__ void table(const unsigned long long* inputs, unsigned long long* results) {{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned long long* in = inputs + row;
    unsigned long long first, second, *out = results + row;
{steps}}}
"""
