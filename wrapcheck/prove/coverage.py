"""Shows that some thread writes each element of a tensor.

For each store, the element's index is split into digits by the strides of the store's address. That gives the
block, the thread and the iteration that should write it. The solver must then find no element for which every
such guess fails. So a wrong guess can only lose the proof.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wrapcheck.model.launch import Tensor
from wrapcheck.prove.arithmetic import floor, modulo
from wrapcheck.prove.ledger import Access, Iterated
from wrapcheck.prove.solver import Solver
from wrapcheck.prove.terms import Condition, Term, Unknown, all_of, any_of, number, unknown

_MAX_STORES = 64
_LIMIT = 1_000_000  # of Z3's resource units


class Writer(NamedTuple):
    """One launch's stores to a tensor. Any values of `block` and `thread` name one of its threads."""

    stores: Sequence[Access]
    block: list[Unknown]
    thread: list[Unknown]
    loops: Sequence[Iterated]


def covers(tensor: Tensor, writers: Sequence[Writer], cleared: Sequence[tuple[int, int]]) -> bool:
    """`cleared` are the stretches of elements that a memset has written."""
    stores = [store for writer in writers for store in writer.stores]
    itemsize = tensor.dtype.itemsize
    index = unknown(0, tensor.size - 1)
    if tensor.strides:
        axes = zip(tensor.shape, tensor.strides, strict=True)
        index = sum((unknown(0, size - 1) * stride for size, stride in axes), number(0))
    byte = index * itemsize
    if any(store.instruction.span < itemsize for store in stores):
        byte += unknown(0, itemsize - 1)
    by_memset = any_of(index.between(first, stop - 1) for first, stop in cleared)
    # A guard may leave a row shorter than a block. The thread's digits must then come last.
    for threads_last in (False, True):
        written = (condition for writer in writers for condition in _guesses(writer, byte, threads_last))
        if Solver(_LIMIT).never(~by_memset & ~any_of(itertools.islice(written, _MAX_STORES))):
            return True
    return False


def _guesses(writer: Writer, byte: Term, threads_last: bool) -> Iterator[Condition]:
    # Stores that differ only by a constant, as those of an unrolled loop do, share their digits.
    first = {one.offset.parts: one.offset for one in sorted(writer.stores, key=lambda s: -s.offset.offset)}
    for store in writer.stores:
        counts = {u for _, iteration in store.iterations for u, _ in iteration.parts}
        free = [*writer.block, *writer.thread, *(loop.count for loop in writer.loops if loop.count in counts)]
        chosen = _inverse(first[store.offset.parts], byte, free, writer.thread if threads_last else [])
        yield _writes(store, byte, chosen, writer.loops)


def _writes(store: Access, byte: Term, chosen: dict[Unknown, Term], loops: Sequence[Iterated]) -> Condition:
    """That the thread which the digits name reaches this store, and writes this byte."""
    own = [loop for loop in loops if loop.count in chosen]
    # A thread that enters a loop with one way out is taken to leave it, whatever its number of iterations.
    left = {member for loop in loops if loop not in own for member in loop.on_leaving}

    def reached(condition: Condition, values: dict[Unknown, Term]) -> Condition:
        return _Substitution(values).condition(all_of(m for m in condition.members if m not in left))

    start = _Substitution(chosen)
    hits = (byte - start.term(store.offset)).between(0, store.instruction.span - 1)
    conditions = [hits, start.condition(all_of(m for m in store.when.members if m not in left))]
    for loop in own:
        earlier = unknown(0, loop.count.high)
        goes_on = reached(loop.goes_on, chosen | {loop.count: earlier})
        conditions.append((earlier >= chosen[loop.count]) | goes_on)
    return all_of(conditions)


def _inverse(offset: Term, byte: Term, free: list[Unknown], last: list[Unknown]) -> dict[Unknown, Term]:
    """Values of the free unknowns that should give this offset.

    Where a division splits a flat index, as in a transpose, the quotient and the remainder are the digits.
    """
    strides = dict(offset.parts)
    for (key, by), quotient in (entry for u in free for entry in u.quotients.items()):
        flat, ((whole, _),) = Term(*key), quotient.parts
        if whole in strides and all(u in free for u, _ in flat.parts):
            own, rest = [u for u, _ in flat.parts], Unknown(0, by - 1)
            scale = strides.get(own[0], 0) // flat.parts[0][1]
            split = offset + (quotient * by + rest.term - flat) * scale
            chosen = _inverse(split, byte, [*(u for u in free if u not in own), whole, rest], last)
            joined = chosen.pop(whole) * by + chosen.pop(rest)
            return chosen | dict(_digits(flat, joined, own, last))
    return dict(_digits(offset, byte, free, last))


def _digits(
    offset: Term, byte: Term, free: list[Unknown], last: list[Unknown]
) -> Iterator[tuple[Unknown, Term]]:
    """A value for each free unknown, which is always within its bounds."""
    strides = dict(offset.parts)
    lowest = Term(tuple(part for part in offset.parts if part[0] in free), offset.offset).low
    rest = byte - lowest
    for u in sorted(free, key=lambda u: (u in last, -abs(strides.get(u, 0)))):
        stride = strides.get(u, 0)
        digit = number(0)
        if stride:
            digit = modulo(floor(rest, abs(stride)), u.high - u.low + 1)
            rest = modulo(rest, abs(stride))
        yield u, -digit + u.high if stride < 0 else digit + u.low


class _Substitution:
    """Replaces some unknowns by terms, and each of the others by a copy that has the same meaning."""

    def __init__(self, values: dict[Unknown, Term]) -> None:
        self.values = dict(values)
        self.done: dict[Condition, Condition] = {}

    def term(self, term: Term) -> Term:
        for u, _ in term.parts:
            if u not in self.values:
                copy = Unknown(u.low, u.high)
                self.values[u] = copy.term
                copy.meaning = self.condition(u.meaning)
        plain = (Term(*self.values[u].key) * factor for u, factor in term.parts)
        return sum(plain, number(term.offset))

    def condition(self, condition: Condition) -> Condition:
        if condition not in self.done:
            if condition.kind == "at most":
                self.done[condition] = self.term(Term(condition.content[0])) <= condition.content[1]
            elif condition.kind == "not":
                self.done[condition] = ~self.condition(condition.content)
            else:
                self.done[condition] = all_of(map(self.condition, condition.members))
        return self.done[condition]
