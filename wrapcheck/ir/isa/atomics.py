"""Atomic operations, applied in the order of the lanes."""

import itertools
import math
from functools import cache

import numpy as np

from wrapcheck.ir.isa.base import BITS, FLOATS, Array, Function, Unsupported, dtype_of, element, raw
from wrapcheck.ir.isa.rounding import flush

_WORDS = ("s32", "u32", "s64", "u64")
# The new content from the old one and the operands. inc and dec also work on Python's integers.
_STEPS: dict[str, tuple[tuple[str, ...], Function]] = {
    "add": (_WORDS + FLOATS, np.add),
    "min": (_WORDS, np.minimum),
    "max": (_WORDS, np.maximum),
    "and": (BITS, np.bitwise_and),
    "or": (BITS, np.bitwise_or),
    "xor": (BITS, np.bitwise_xor),
    "inc": (("u32",), lambda old, top: (old < top) * (old + 1)),
    "dec": (("u32",), lambda old, top: top + ((old > 0) & (old <= top)) * (old - 1 - top)),
    "exch": (BITS, lambda old, new: new),
    "cas": (BITS, lambda old, expected, new: np.where(old == expected, new, old)),
}


def _flushing_add(old: Array, value: Array) -> Array:
    return flush(flush(old) + flush(value))


def _chain(op: str, step: Function, first: Array, *operands: Array) -> Array:
    """The content of one slot after each of many lanes. `first` holds its one starting value."""
    values = operands[-1]
    if op == "exch":
        return values
    if op in ("inc", "dec"):
        return np.array(list(itertools.accumulate(values.tolist(), step, initial=first.item()))[1:])
    if op == "cas":
        after, start = np.repeat(first, len(values)), 0
        while (swaps := (operands[0][start:] == after[-1]) & (values[start:] != after[-1])).any():
            start += int(swaps.argmax())
            after[start:] = values[start]
        return after
    terms = np.concatenate([first, values])
    if isinstance(step, np.ufunc):
        return step.accumulate(terms, dtype=terms.dtype)[1:]
    after = np.add.accumulate(flush(terms))
    if (abs(after - flush(after)) > 0).any():  # a sum was subnormal, and flushing it changes the later ones
        after = np.array(list(itertools.accumulate(terms, step)))
    return after[1:]


@cache
def atomic(op: str, type: str) -> Function:
    """A function from (slots, current, *operands) to what each lane's slot holds before and after it."""
    types, step = _STEPS.get(op, ((), np.add))
    if type not in types:
        raise Unsupported(f"the instruction atom.{op}.{type}")
    step = _flushing_add if type == "f32" else step
    natural, bits = dtype_of(element(type)), raw(type)

    def run(slots: Array, current: Array, *operands: Array) -> tuple[Array, Array]:
        order = np.argsort(slots, kind="stable")
        _, starts, counts = np.unique(slots[order], return_index=True, return_counts=True)
        # One row a lane, sorted by slot, and one column for each half of a packed pair.
        before, *values = (x[order][:, None].view(natural) for x in (current, *operands))
        after = np.empty_like(before)
        # Busy slots go one by one and the others turn by turn, so neither loop passes the root of n.
        busy = counts > math.isqrt(len(slots))
        for start, end in zip(starts[busy], (starts + counts)[busy], strict=True):
            rows = slice(start, end)
            shape = (-1, 2) if type != element(type) else (-1,)
            chained = _chain(
                op, step, *(x.reshape(shape) for x in (before[start], *(v[rows] for v in values)))
            )
            after[rows] = chained.reshape(end - start, -1)
            before[start + 1 : end] = after[start : end - 1]
        at, left = starts[~busy], counts[~busy]
        while at.size:
            after[at] = step(before[at], *(x[at] for x in values))
            at, left = at[left > 1] + 1, left[left > 1] - 1
            before[at] = after[at - 1]
        out = np.empty((2, len(slots)), bits)
        out[0, order], out[1, order] = before.view(bits)[:, 0], after.view(bits)[:, 0]
        return out[0], out[1]

    return run
