"""One walk through a launch, repeated until what its loads have assumed of its stores is true."""

from functools import cached_property

import numpy as np

from wrapcheck.ir.program import Instruction
from wrapcheck.prove.initialised import is_initialised
from wrapcheck.prove.ledger import Access, Ledger, NoProof, Obligation, Place
from wrapcheck.prove.memory import SHARED, Memory
from wrapcheck.prove.problem import Problem
from wrapcheck.prove.ranges import Stores, overlaps
from wrapcheck.prove.solver import Solver
from wrapcheck.prove.terms import Condition, Unknown, any_of
from wrapcheck.prove.totals import Total, totals
from wrapcheck.prove.values import Kind
from wrapcheck.prove.walk import Walk


class Run:
    """`earlier` is what another run of the same problem found to be stored."""

    def __init__(self, problem: Problem, follow_wraps: bool, solver: Solver, earlier: Stores | None) -> None:
        self.stopped: NoProof | None = None
        changing, stored = set[int](), set[tuple[Place, Kind]]()
        marked = problem.program.on_lines(problem.policy.lines)
        while True:
            self.ledger = Ledger(
                solver, marked, "machine" if follow_wraps else "prove", problem.policy.rounds, problem.host
            )
            self.memory = Memory(problem, frozenset(changing), frozenset(stored), earlier=earlier)
            self.walk = Walk(self.ledger, self.memory)
            try:
                with np.errstate(all="ignore"):
                    self.walk.run()
            except NoProof as error:
                self.stopped = error
            self.accesses = [entry for entry in self.ledger.entries if isinstance(entry, Access)]
            written = {access.window for access in self.accesses if access.stored}
            kinds = {kind for access in self.accesses for kind in access.kinds} - stored
            misread = any(overlaps(place, read) for place, _ in kinds for read in self.memory.read)
            if self.stopped or not (written & self.memory.trusted or misread):
                break
            changing |= written
            stored |= kinds

    @cached_property
    def totals(self) -> dict[tuple[int, int], Total]:
        thread = [u for term in (*self.walk.block, *self.walk.thread) for u in term.unknowns]
        return totals(self.memory, self.ledger, self.accesses, thread, self._is_initialised)

    def _is_initialised(self, read: Access) -> bool:
        return read.window != SHARED or is_initialised(read, self.accesses, self.walk)

    @cached_property
    def unset(self) -> frozenset[Instruction]:
        """The reads that were given bounds, although they may come before any store to their place."""
        real = {id(access) for access in self.accesses}  # the others only served a loop's guess
        reads = (echo.access for echo in self.memory.echoes if id(echo.access) in real)
        return frozenset(read.instruction for read in reads if not self._is_initialised(read))

    @cached_property
    def obligations(self) -> list[Obligation]:
        own = [entry for entry in self.ledger.entries if isinstance(entry, Obligation)]
        return own + [one for total in self.totals.values() for one in total.obligations(self.ledger)]

    @cached_property
    def stores(self) -> Stores:
        return Stores.of(self.accesses, {counter: total.range for counter, total in self.totals.items()})

    def gains_from(self, stores: Stores) -> bool:
        """Whether a walk that assumed these could know more than this one."""

        def useful(given: Stores | None) -> dict[object, object]:
            ranges = given.ranges.items() if given else ()
            return {key: bounds for key, bounds in ranges if bounds and key[1][0] in self.memory.reads_back}

        return useful(stores) != useful(self.memory.earlier)

    @cached_property
    def senders(self) -> dict[Unknown, Condition]:
        """For each number that came from another thread, how this thread could have sent it."""
        found = dict(self.ledger.senders)
        for value, load in self.memory.echoes:
            stores = [a for a in self.accesses if a.window == load.window and a.instruction.kind == "store"]
            if stores and load.instruction.kind == "load":
                sent = any_of(a.when & one.exact.equals(value) for a in stores for one in a.stored)
                found |= dict.fromkeys(value.unknowns, sent)
        return found
