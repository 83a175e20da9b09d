"""Bounds each atomic sum of integers, by how often the launch can add to one element."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from wrapcheck.prove.arithmetic import limits, wrapped
from wrapcheck.prove.ledger import Access, Ledger, Obligation
from wrapcheck.prove.memory import Memory
from wrapcheck.prove.ranges import Range, leaves_its_operand
from wrapcheck.prove.substitution import Substitution
from wrapcheck.prove.terms import Term, Unknown, all_of, any_of, number, unknown, unknowns_in

_FEW = (2**6, 2**11)  # bounds to try on the numbers that tell the threads at one element apart


class Total(NamedTuple):
    sums: list[Access]  # all of one width, and into one window
    range: Range  # as far as the type allows
    fits: bool

    def obligations(self, ledger: Ledger) -> Iterator[Obligation]:
        why = f"an atomic sum may not fit in {self.range.bits} bits"
        for access in () if self.fits else self.sums:
            marked = access.instruction in ledger.marked
            yield Obligation(access.when, access.instruction, why, "marked" if marked else "total", ())


def totals(
    memory: Memory,
    ledger: Ledger,
    accesses: Sequence[Access],
    thread: list[Unknown],
    is_initialised: Callable[[Access], bool],
) -> dict[tuple[int, int], Total]:
    """By window and bits. `thread` are the unknowns that name a thread of the grid."""
    sums = [access for access in accesses if _may_count_on(access)]
    found = {}
    for window, bits in dict.fromkeys(access.counter for access in sums):
        own = [access for access in sums if access.counter == (window, bits)]
        region = memory.problem.regions.get(window)
        starts = _starts(memory, own, [a for a in accesses if a.window == window and a not in own], bits)
        floor, ceiling = limits(bits, not (region and region.tensor.dtype == f"uint{bits}"))
        if not all(map(is_initialised, own)):
            starts += [number(floor), number(floor + 1), number(ceiling)]
        times = [a.times if region else min(a.times, _in_one_block(memory, a)) for a in own]
        low, high = _ends(starts, own, times)
        if low < floor or high > ceiling:
            times = [min(n, _at_one_element(a, ledger, thread) or n) for a, n in zip(own, times, strict=True)]
            low, high = _ends(starts, own, times)
        fits, spacing = floor <= low and high <= ceiling, 1
        if floor <= low:
            terms = [*(start - low for start in starts), *map(_step, own)]
            spacing = math.gcd(*(math.gcd(term.spacing, term.offset) for term in terms)) or 1
        if not fits and any(access.instruction in ledger.marked for access in own):
            low, high, spacing = floor, ceiling, 1
        found[window, bits] = Total(
            own, Range(max(low, floor), min(high, ceiling), bits, False, spacing), fits
        )
    return found


def _starts(memory: Memory, sums: list[Access], others: list[Access], bits: int) -> list[Term]:
    """What an element may hold before any of the sums."""
    least, most = min(a.offset.low for a in sums), max(a.offset.high + a.instruction.span for a in sums)
    floor, ceiling = limits(bits, True)
    starts = []
    for access in (a for a in others if a.offset.low < most and a.offset.high + a.instruction.span > least):
        for value in access.stored:
            if value.bits != bits or not leaves_its_operand(access.instruction):
                starts.append(unknown(floor, 2 * ceiling + 1))
            else:
                starts.append(wrapped(value.machine, bits, True) if value.plain else value.exact)
    if sums[0].window in memory.problem.regions:
        low, high, *_ = memory.initial(sums[0].window, bits // 8) or limits(bits, True)
        starts += [number(low), number(high), number(min(low + 1, high))]
    return starts


def _ends(starts: list[Term], sums: list[Access], times: list[int]) -> tuple[int, int]:
    low, high = min((t.low for t in starts), default=0), max((t.high for t in starts), default=0)
    for access, count in zip(sums, times, strict=True):
        low += min(_step(access).low, 0) * count
        high += max(_step(access).high, 0) * count
    return low, high


def _step(access: Access) -> Term:
    value = access.stored[0]
    if access.instruction.counts != "add":
        return number(1 if access.instruction.counts == "inc" else -1)
    return wrapped(value.machine, value.bits, True) if value.plain else value.exact


def _in_one_block(memory: Memory, access: Access) -> int:
    return memory.threads * math.prod(k.high - k.low + 1 for _, k in access.iterations)


def _at_one_element(access: Access, ledger: Ledger, thread: list[Unknown]) -> int | None:
    """A bound on the threads and iterations that add to one element, as those of a column's sum do.

    It holds if any two of them differ in some number that has few values, such as a row.
    """
    free = [*thread, *(u for _, count in access.iterations for u in count.unknowns)]
    inside = access.when & access.offset.mentioned()
    varying = [u for u in unknowns_in(inside) if u.fixed_at >= min(v.age for v in free)] if free else []
    few = {}
    for u in dict.fromkeys(u for u in (*free, *varying) if u.low >= 0 and not u.factors[1:]):
        if most := next((n for n in _FEW if ledger.solver.never(access.when & (u.term >= n))), None):
            few[u] = min(most, u.high + 1)
    other = Substitution({u: Unknown(u.low, u.high).term for u in free})
    together = (
        access.when & other.condition(access.when) & other.term(access.offset).is_(Term(*access.offset.key))
    )
    differ = any_of(~other.term(u.term).is_(u.term) for u in free)

    def tell_apart(numbers: Sequence[Unknown]) -> bool:
        return ledger.solver.never(
            together & differ & all_of(other.term(u.term).is_(u.term) for u in numbers)
        )

    if not tell_apart(list(few)):
        return None
    for u in sorted(few, key=lambda u: -few[u]):
        if tell_apart([v for v in few if v is not u]):
            del few[u]
    return math.prod(few.values())


def _may_count_on(access: Access) -> bool:
    """`atomicInc` and `atomicDec` count round a limit. One below the type's own is an explicit modulus."""
    if access.instruction.counts in ("inc", "dec"):
        return access.stored[0].constant in (None, 2**32 - 1)
    return access.instruction.counts is not None
