"""Shows that a block has written a place in shared memory before it reads it."""

from collections.abc import Sequence

from wrapcheck.prove.coverage import Writer, writes
from wrapcheck.prove.ledger import Access, places_of
from wrapcheck.prove.ranges import overlaps
from wrapcheck.prove.terms import any_of, number, unknown
from wrapcheck.prove.walk import Walk

_MAX_STORES = 8  # the first ones into an array


def is_initialised(read: Access, accesses: Sequence[Access], walk: Walk) -> bool:
    """By a store that is walked before it, in this thread or another. It assumes that there is no race."""
    if walk.program.triton:  # its compiler writes all that it reads
        return True
    stores = _stores_before(read, accesses)[:_MAX_STORES]
    byte = read.offset
    if any(store.instruction.span < read.instruction.span for store in stores):
        byte += unknown(0, read.instruction.span - 1)
    own = any_of(
        store.when & (byte - store.offset).between(0, store.instruction.span - 1) for store in stores
    )
    block, thread = ([u for term in terms for u in term.unknowns] for terms in (walk.block, walk.thread))
    counts = [u for _, count in read.iterations for u in count.unknowns]
    # In a loop round both, the store may be that of this iteration or of the first.
    now = {u: u.term for u in (*block, *counts)}
    choices = [now, now | dict.fromkeys(counts, number(0))] if counts else [now]
    others = [Writer(stores, [], thread, walk.ledger.loops, walk.since, given) for given in choices]
    return any(walk.ledger.solver.never(read.when & ~own & ~written) for written in writes(others, byte))


def _stores_before(read: Access, accesses: Sequence[Access]) -> list[Access]:
    places, found = places_of(read.instruction, read.window), []
    for access in accesses:
        if access is read:
            break
        shares = any(overlaps(a, b) for a in places for b in places_of(access.instruction, access.window))
        if access.instruction.kind == "store" and shares:
            found.append(access)
    return found
