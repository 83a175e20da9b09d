"""Instructions in which the lanes of a warp or a block read each other."""

from functools import cache

import numpy as np

from wrapcheck.ir.isa.base import Array, Builder, Function, Opcode, Operation, Unsupported, dtype_of

_LANES = np.arange(32, dtype=np.uint32)
_REDUCTIONS: dict[str, np.ufunc] = {
    **{"add": np.add, "min": np.minimum, "max": np.maximum},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
}


def shuffle_source(mode: str, lane: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """The lane that each lane of a shfl reads, and whether it was in range. If not, it reads itself."""
    lane, b, c = (np.asarray(x).astype(np.int64) for x in (lane, b, c))
    b, segment = b & 31, c >> 8 & 31
    limit = lane & segment | c & 31 & ~segment
    if mode == "up":
        source = lane - b
    elif mode == "down":
        source = lane + b
    elif mode == "bfly":
        source = lane ^ b
    elif mode == "idx":
        source = lane & segment | b & ~segment
    else:
        raise Unsupported(f"the instruction shfl.{mode}")
    in_range = source >= limit if mode == "up" else source <= limit
    return np.where(in_range, source, lane), in_range


def matrix_source(opcode: str, lane: Array, result: int, half: int) -> tuple[Array, Array, Array]:
    """For half of one result of an `exchange`: the lane, the operand and the half of it that it comes from.

    Lane 8m + r has row r of matrix m, as four words. Its fragments lie in order along the 32 lanes.
    """
    from_rows = ".rows" in opcode
    row, column = (lane // 4, lane % 4 * 2 + half) if from_rows else (lane % 8, lane * 0 + result * 2 + half)
    if ".trans" in opcode:
        row, column = column, row
    if from_rows:
        return 8 * result + row, column // 2, column % 2
    return 4 * row + column // 2, lane // 8, column % 2


def _rows(warp: Array) -> tuple[Array, Array]:
    """Where each warp starts, and each lane's warp counted from 0."""
    is_first = np.diff(warp, prepend=warp[:1] - 1) != 0
    return np.flatnonzero(is_first), is_first.cumsum() - 1


def _ballot(warp: Array, lane: Array, votes: Array | bool = True) -> Array:
    starts, row = _rows(warp)
    return np.bitwise_or.reduceat((1 << lane.astype(np.uint32)) * votes, starts)[row]


def _neighbours(warp: Array, lane: Array, values: Array) -> Array:
    """The 32 values of each lane's warp."""
    starts, row = _rows(warp)
    table = np.zeros((len(starts), 32), values.dtype)
    table[row, lane] = values
    return table[row]


def _activemask(op: Opcode) -> Operation:
    return Operation((), (op.need("b32"),), _ballot)


def _vote(op: Opcode) -> Operation:
    op.need("sync")
    mode = op.need("all", "any", "uni", "ballot")

    def run(warp: Array, lane: Array, votes: Array, members: Array) -> Array:
        yes, no = _ballot(warp, lane, votes) & members, _ballot(warp, lane, ~votes) & members
        return {"ballot": yes, "any": yes != 0, "all": no == 0, "uni": (yes == 0) | (no == 0)}[mode]

    return Operation(("pred", "b32"), (op.need("b32" if mode == "ballot" else "pred"),), run)


def _match(op: Opcode) -> Operation:
    """match.all has two results, as in `d|p`."""
    op.need("sync")
    every = op.need("any", "all") == "all"

    def run(warp: Array, lane: Array, values: Array, members: Array) -> Array | tuple[Array, Array]:
        members = members & _ballot(warp, lane)
        equal = _neighbours(warp, lane, values) == values[:, None]
        same = np.packbits(equal, axis=1, bitorder="little").view(np.uint32)[:, 0] & members
        return (members * (same == members), same == members) if every else same

    return Operation((op.need("b32", "b64"), "b32"), ("b32", "pred") if every else ("b32",), run)


def _redux(op: Opcode) -> Operation:
    op.need("sync")
    name, type = op.need(*_REDUCTIONS), op.need("s32", "u32", "b32")
    natural = dtype_of(type)
    limits = np.iinfo(natural)
    neutral = {"min": limits.max, "max": limits.min, "and": limits.max}.get(name, 0)

    def run(warp: Array, lane: Array, values: Array, members: Array) -> Array:
        counted = (members & _ballot(warp, lane))[:, None] >> _LANES & 1
        terms = np.where(counted, _neighbours(warp, lane, values.view(natural)), neutral)
        return _REDUCTIONS[name].reduce(terms, axis=1, dtype=natural).view(np.uint32)

    return Operation((type, "b32"), (type,), run)


_BUILDERS: dict[str, Builder] = {"activemask": _activemask, "vote": _vote, "match": _match, "redux": _redux}


@cache
def collective(opcode: str) -> Operation:
    """As `decode`, but `run` first takes each present lane's warp (non-decreasing) and its place in it."""
    op = Opcode(opcode)
    return op.build(_BUILDERS.get(op.name))


def tally(mode: str) -> Operation:
    """__syncthreads_count, _and or _or. `run` takes each block's true votes and its threads."""
    tallies: dict[str, Function] = {
        "popc": lambda true, _: true,
        "and": lambda true, threads: true == threads,
        "or": lambda true, _: true > 0,
    }
    return Operation(("pred",), ("u32" if mode == "popc" else "pred",), tallies[mode])
