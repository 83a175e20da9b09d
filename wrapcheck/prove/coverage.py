"""Shows that some thread writes each element of a tensor.

For each store, the element's index is split into digits by the strides of the store's address. That gives the
block, the thread and the iteration that should write it. The solver must then find no element for which every
such guess fails. So a wrong guess can only lose the proof.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wrapcheck.model.launch import Tensor
from wrapcheck.prove.arithmetic import choice, divided, floor, modulo, term_of
from wrapcheck.prove.ledger import Access, Iterated
from wrapcheck.prove.products import expanded, split
from wrapcheck.prove.solver import Solver
from wrapcheck.prove.substitution import Substitution
from wrapcheck.prove.terms import TRUE, Condition, Guard, Term, Unknown, all_of, any_of, number, unknown

Stretch = tuple[Condition, Term, Term]  # when a memset writes the elements from one index to before another
Below = Callable[[Term, int], Term]  # brings a digit below a number
_MAX_STORES = 64
_NONE = number(0).key
LIMIT = 1_000_000  # of Z3's resource units


class Writer(NamedTuple):
    """One launch's stores to a tensor. Any values of `block` and `thread` name one of its threads."""

    stores: Sequence[Access]
    block: list[Unknown]
    thread: list[Unknown]
    loops: Sequence[Iterated]
    since: int  # the age of the launch: older unknowns are the same in all its threads
    given: Mapping[Unknown, Term] = {}  # these are not chosen


def covers(tensor: Tensor, writers: Sequence[Writer], cleared: Sequence[tuple[int, int]]) -> bool:
    """`cleared` are the stretches of elements that a memset has written."""
    stretches = [(TRUE, number(first), number(stop)) for first, stop in cleared]
    return any(Solver(LIMIT).never(gap) for gap in gaps(tensor, writers, stretches, Guard()))


def gaps(
    tensor: Tensor, writers: Sequence[Writer], cleared: Sequence[Stretch], sizes: Guard
) -> Iterator[Condition]:
    """Conditions, each of which holds wherever an element is left unwritten."""
    stores = [store for writer in writers for store in writer.stores]
    itemsize = tensor.dtype.itemsize
    axes = zip(tensor.shape, tensor.strides, strict=True) if tensor.strides else [(tensor.size, 1)]
    index, inside = number(0), sizes.condition
    for size, stride in axes:
        along = unknown(0, sizes.tighten(term_of(size)).high - 1)
        index, inside = index + expanded(along, term_of(stride)), inside & (along < term_of(size))
    byte = index * itemsize
    if any(store.instruction.span < itemsize for store in stores):
        byte += unknown(0, itemsize - 1)
    by_memset = any_of(when & index.between(first, stop - 1) for when, first, stop in cleared)
    yield from (inside & ~by_memset & ~written for written in writes(writers, byte))


def writes(writers: Sequence[Writer], byte: Term) -> Iterator[Condition]:
    """Conditions, under each of which some thread writes this byte."""
    # A guard may leave a row shorter than a block. The thread's digits must then come last.
    for threads_last, below in itertools.product((False, True), (_or_zero, modulo)):
        guesses = (guess for writer in writers for guess in _guesses(writer, byte, threads_last, below))
        yield any_of(itertools.islice(guesses, _MAX_STORES))


def _guesses(writer: Writer, byte: Term, threads_last: bool, below: Below) -> Iterator[Condition]:
    # Stores that differ only by what no thread decides, as those of an unrolled loop do, share their digits.
    first: dict[object, Term] = {}
    for store in sorted(writer.stores, key=lambda store: _base(store.offset, writer.since).high):
        first.setdefault((store.offset - _base(store.offset, writer.since)).parts, store.offset)
    for store in writer.stores:
        counts = {u for _, iteration in store.iterations for u, _ in iteration.parts} - {*writer.given}
        free = [*writer.block, *writer.thread, *(loop.count for loop in writer.loops if loop.count in counts)]
        offset = first[(store.offset - _base(store.offset, writer.since)).parts]
        chosen = _Inverse(writer.since, writer.thread if threads_last else [], below).of(offset, byte, free)
        yield _writes(store, byte, {**chosen, **writer.given}, writer)


def _base(offset: Term, since: int) -> Term:
    """The part of it that is the same in every thread."""
    return Term(tuple(part for part in offset.parts if part[0].fixed_at < since), offset.offset)


def _writes(store: Access, byte: Term, chosen: dict[Unknown, Term], writer: Writer) -> Condition:
    """That the thread which the digits name reaches this store, and writes this byte."""
    loops = writer.loops
    own = [loop for loop in loops if loop.count in chosen]
    # A thread that enters a loop with one way out is taken to leave it, whatever its number of iterations.
    left = {member for loop in loops if loop not in own for member in loop.on_leaving}

    def reached(condition: Condition, values: dict[Unknown, Term]) -> Condition:
        return Substitution(values, writer.since).condition(
            all_of(m for m in condition.members if m not in left)
        )

    start = Substitution(chosen, writer.since)
    hits = (byte - start.term(store.offset)).between(0, store.instruction.span - 1)
    conditions = [hits, start.condition(all_of(m for m in store.when.members if m not in left))]
    for loop in own:
        earlier = unknown(0, loop.count.high)
        goes_on = reached(loop.goes_on, chosen | {loop.count: earlier})
        conditions.append((earlier >= chosen[loop.count]) | goes_on)
    return all_of(conditions)


class _Inverse(NamedTuple):
    """Finds values of the free unknowns that should give an offset. Each is always within its bounds."""

    since: int
    last: list[Unknown]
    below: Below

    def of(self, offset: Term, byte: Term, free: list[Unknown]) -> dict[Unknown, Term]:
        """Where a division splits a flat index, as in a transpose, its two results are the digits."""
        for flat, by, whole, rest in _divisions(free):
            own = flat.unknowns
            if not all(u in free for u in own) or not any(
                self.stride(offset, u).key != _NONE for u in (whole, rest)
            ):
                continue
            if by.constant is not None:  # such a remainder is written as `flat - whole * by`
                scale = floor(self.stride(offset, own[0]), abs(flat.parts[0][1]))
                offset += expanded(whole.term * by.constant + rest.term - flat, scale)
            chosen = self.of(offset, byte, [*(u for u in free if u not in own), whole, rest])
            joined = expanded(chosen.pop(whole), by) + chosen.pop(rest)
            return chosen | dict(self.digits(flat, joined, own))
        return dict(self.digits(offset, byte, free))

    def stride(self, offset: Term, u: Unknown) -> Term:
        return _base(split(offset, u)[0], self.since)

    def digits(self, offset: Term, byte: Term, free: list[Unknown]) -> Iterator[tuple[Unknown, Term]]:
        strides = {u: self.stride(offset, u) for u in free}
        rest = byte - _base(offset, self.since)
        for u, stride in strides.items():
            rest -= stride * (u.high if stride.high < 0 else u.low)
        for u in sorted(free, key=lambda u: (u in self.last, -max(strides[u].high, -strides[u].low))):
            size = -strides[u] if strides[u].high < 0 else strides[u]
            digit = number(0)
            if size.constant:
                digit, rest = floor(rest, size.constant), modulo(rest, size.constant)
            elif size.of_size and size.low >= 0:  # the results' bounds need not hold where the size is 0
                digit, rest = (Term(*part.key) for part in divided(Guard(), rest, size.within(1, size.high)))
            digit = self.below(digit, u.high - u.low + 1)
            yield u, -digit + u.high if strides[u].high < 0 else digit + u.low


def _or_zero(digit: Term, count: int) -> Term:
    """The solver finds this much easier than a remainder, which only an output written in parts needs."""
    most = count - 1
    fits = digit.between(0, most)
    return digit if digit.fits(0, most) else choice([(fits, digit.within(0, most)), (~fits, number(0))])


def _divisions(free: list[Unknown]) -> Iterator[tuple[Term, Term, Unknown, Unknown]]:
    """Each sum of these that was divided: the sum, the divisor, the quotient and the remainder."""
    for u in free:
        for (key, by), quotient in list(u.quotients.items()):
            yield Term(*key), number(by), quotient.unknowns[0], Unknown(0, by - 1)
        for (key, divisor), (quotient, rest) in list(u.divisions.items()):
            yield Term(*key), Term(*divisor), quotient.unknowns[0], rest.unknowns[0]
