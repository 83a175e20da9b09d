"""Atomics, shuffles and warp collectives against plain loops over the lanes."""

import functools
import operator
import struct

import numpy as np
import pytest

from tests.wrapcheck.kernels.opcodes import column, expand, is_float
from wrapcheck.ir.isa import Unsupported, atomic, collective, shuffle_source, width
from wrapcheck.ir.isa.base import raw

STEPS = {
    "add": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "inc": lambda old, top: 0 if old >= top else old + 1,
    "dec": lambda old, top: top if old == 0 or old > top else old - 1,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: new if old == expected else old,
}
ATOMICS = "{add,min,max}.{s32,u32,s64,u64} {and,or,xor,exch,cas}.{b32,b64} cas.b16 {inc,dec}.u32"
ATOMICS += " add.{f16,f16x2,bf16,bf16x2,f32,f64}"


def float_add(type, a, b):
    if type.endswith("x2"):
        return float_add(type[:-2], a & 0xFFFF, b & 0xFFFF) | float_add(type[:-2], a >> 16, b >> 16) << 16
    if type == "bf16":
        wide = float_add("f32", a << 16, b << 16)
        return (wide + 0x7FFF + (wide >> 16 & 1)) >> 16
    code, size = {"f16": "<e", "f32": "<f", "f64": "<d"}[type], width(type) // 8
    x, y = (struct.unpack(code, bits.to_bytes(size, "little"))[0] for bits in (a, b))
    return int.from_bytes(struct.pack(code, x + y), "little")


def step(op, type, *bits):
    if is_float(type):
        return float_add(type, *bits)
    top = 2 ** width(type)
    return STEPS[op](*(x - top if type[0] == "s" and x >= top // 2 else x for x in bits)) % top


@pytest.mark.parametrize("name", [name for pattern in ATOMICS.split() for name in expand(pattern)])
def test_atomics_apply_in_lane_order(name):
    op, type = name.split(".")
    rng, lanes = np.random.default_rng(1), 400
    pool = column(type, 1)
    if is_float(type):  # in each 16 bits, a modest number in any format
        pool = (
            (rng.integers(0x3C00, 0x4100, 400) | rng.integers(0, 2, 400) << 15).astype("u2").view(raw(type))
        )
    elif op in ("inc", "dec", "cas"):
        pool = np.array([0, 1, 5, 9, 2 ** width(type) - 1], raw(type))
    slots = np.where(rng.random(lanes) < 0.5, rng.integers(0, 2, lanes), rng.integers(0, 60, lanes))
    start, operands = rng.choice(pool, 60), rng.choice(pool, (1 + (op == "cas"), lanes))
    before, after = atomic(op, type)(slots, start[slots], *operands)
    memory = start.tolist()
    for lane, slot in enumerate(slots):
        assert before[lane] == memory[slot]
        memory[slot] = step(op, type, memory[slot], *operands[:, lane].tolist())
        assert after[lane] == memory[slot]


@pytest.mark.parametrize("lanes", [3, 30])
def test_atomic_float_add_flushes_subnormal_operands_and_sums(lanes):
    normal = 0x00800000
    values = np.array([normal + 1, normal | 2**31, normal] + [1] * (lanes - 3), np.uint32)
    slots = np.array([0] * lanes + list(range(1, 20)))
    values = np.concatenate([values, np.zeros(19, np.uint32)])
    _, after = atomic("add", "f32")(slots, np.zeros_like(values), values)
    assert after[:lanes].tolist() == [normal + 1, 0] + [normal] * (lanes - 2)


@pytest.mark.parametrize("size", [32, 8, 1])
@pytest.mark.parametrize("mode", ["up", "down", "bfly", "idx"])
def test_shuffles_follow_the_rules_of_the_cuda_intrinsics(mode, size):
    lane = np.arange(32)
    control = np.array([(32 - size) << 8 | (0 if mode == "up" else 31)], np.uint32)
    for b in range(32):
        source, in_range = shuffle_source(mode, lane, np.array([b], np.uint32), control)
        for me in range(32):
            first = me - me % size
            other = {"up": me - b, "down": me + b, "bfly": me ^ b, "idx": first + b % size}[mode]
            allowed = (0 if mode == "bfly" else first) <= other < first + size
            assert (source[me], in_range[me]) == (other if allowed else me, allowed)


def mask(lanes):
    return sum(1 << lane for lane in lanes)


def warp_reference(opcode, mine, members):
    name, *parts = opcode.replace(".sync", "").split(".")
    values = list(members.values())
    if name == "redux":
        return (functools.reduce(functools.partial(step, *parts), values),)
    if name == "match":
        same = mask(lane for lane, value in members.items() if value == mine)
        return (same,) if parts[0] == "any" else (same, True) if len(set(values)) == 1 else (0, False)
    ballot = mask(lane for lane, value in members.items() if value)
    return (
        {"all": all(values), "any": any(values), "uni": len(set(values)) == 1, "ballot": ballot}[parts[0]],
    )


@pytest.mark.parametrize(
    "opcode",
    expand("vote.sync.{all.pred,any.pred,uni.pred,ballot.b32}")
    + expand("match.{any,all}.sync.{b32,b64}")
    + expand("redux.sync.{{add,min,max}.{s32,u32},{and,or,xor}.b32}"),
)
def test_collectives_see_only_the_members_that_are_present(opcode):
    rng, operation = np.random.default_rng(2), collective(opcode)
    warp, lane = np.divmod(np.flatnonzero(rng.random(6 * 32) < 0.7) + 5 * 32, 32)
    members = np.where(warp % 2, 2**32 - 1, 15 << lane // 4 * 4).astype(np.uint32)
    values = rng.choice([0, -1, -1, -1, -1, 6], len(lane)).astype(raw(operation.sources[0]))
    results = operation.run(warp, lane, values, members)
    results = results if isinstance(results, tuple) else (results,)
    assert [x.dtype for x in results] == [raw(type) for type in operation.results]
    for k in range(len(lane)):
        seen = (warp == warp[k]) & (members[k] >> lane & 1 == 1)
        group = dict(zip(lane[seen].tolist(), values[seen].tolist(), strict=True))
        assert tuple(x[k] for x in results) == warp_reference(opcode, values[k], group)


def test_activemask_is_the_lanes_present():
    masks = collective("activemask.b32").run(np.array([3, 3, 7]), np.array([0, 31, 2]))
    assert masks.dtype == np.uint32 and masks.tolist() == [2**31 + 1, 2**31 + 1, 4]


def test_unknown_forms_are_refused():
    with pytest.raises(Unsupported, match=r"atom\.min\.f32"):
        atomic("min", "f32")
    with pytest.raises(Unsupported, match=r"redux\.sync\.min\.f32"):
        collective("redux.sync.min.f32")
