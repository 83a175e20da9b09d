"""Shows that some thread writes each element of a tensor.

For each store, the element's index is split into digits by the strides of the store's address. That gives the
block, the thread and the iteration that should write it. The solver must then find no element for which every
such guess fails. So a wrong guess can only lose the proof.
"""

from collections.abc import Iterator, Sequence

from wrapcheck.ir.layout import Allocation
from wrapcheck.prove.arithmetic import floor, modulo
from wrapcheck.prove.ledger import Access, Iterated
from wrapcheck.prove.solver import Solver
from wrapcheck.prove.terms import Condition, Term, Unknown, all_of, number, unknown

_MAX_STORES = 64


def covers(
    region: Allocation, stores: Sequence[Access], threads: Sequence[Term], loops: Sequence[Iterated]
) -> bool:
    """`threads` are the terms for a block's and a thread's place, each value of which some thread has."""
    tensor = region.tensor
    itemsize = tensor.dtype.itemsize
    index = unknown(0, tensor.size - 1)
    if tensor.strides:
        axes = zip(tensor.shape, tensor.strides, strict=True)
        index = sum((unknown(0, size - 1) * stride for size, stride in axes), number(0))
    byte = index * itemsize + unknown(0, itemsize - 1)
    places = [u for term in threads for u, _ in term.parts]
    written = (_writes(store, byte, places, loops) for store in stores[:_MAX_STORES])
    return Solver().never(all_of(~condition for condition in written))


def _writes(store: Access, byte: Term, places: list[Unknown], loops: Sequence[Iterated]) -> Condition:
    """That the thread which the digits name reaches this store, and writes this byte."""
    counts = {u for _, iteration in store.trips for u, _ in iteration.parts}
    own = [loop for loop in loops if loop.count in counts]
    chosen = dict(_digits(store.offset, byte, [*places, *(loop.count for loop in own)]))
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


def _digits(offset: Term, byte: Term, free: list[Unknown]) -> Iterator[tuple[Unknown, Term]]:
    """A value for each free unknown, which is always within its bounds."""
    strides = dict(offset.parts)
    lowest = Term(tuple(part for part in offset.parts if part[0] in free), offset.offset).low
    rest = byte - lowest
    for u in sorted(free, key=lambda u: -abs(strides.get(u, 0))):
        stride = strides.get(u, 0)
        digit = modulo(floor(rest, abs(stride)), u.high - u.low + 1) if stride else number(0)
        rest -= digit * abs(stride)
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
