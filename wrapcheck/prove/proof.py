"""Walks a launch, settles what the walk left to be shown, and turns what stays open into threads to run."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from wrapcheck.ir.program import Instruction, Loop
from wrapcheck.prove.arithmetic import limits
from wrapcheck.prove.coverage import Writer
from wrapcheck.prove.ledger import Access, Iterations, Obligation
from wrapcheck.prove.loops import ENDLESS
from wrapcheck.prove.problem import Problem
from wrapcheck.prove.ranges import union
from wrapcheck.prove.run import Run
from wrapcheck.prove.solver import Model, Solver
from wrapcheck.prove.terms import TRUE, Condition, Term, Unknown, all_of, unknowns_in

_MAX_OPEN = 12  # lines, after which the rest are not looked at
_MAX_NARROWINGS = 3  # further walks, each with the bounds on stored integers that the one before has found
_UNDECIDED = " (the solver could not decide)"


@dataclass(frozen=True)
class Witness:
    """A block that may do something, on these iterations and with these elements in tensors with a range."""

    block: int
    iterations: tuple[tuple[Loop, int], ...]
    data: Mapping[str, Mapping[int, float]]


@dataclass(frozen=True)
class Open:
    """Something that could not be ruled out. `markable`: a mark on its line would accept it."""

    instruction: Instruction
    why: str
    markable: bool = False


@dataclass(frozen=True)
class Count:
    """A block that may go wrong once an atomic counter has reached a value."""

    block: int
    tensor: str
    index: int
    value: int
    endless: bool  # a loop takes one value after another from it, and still goes on just before this one


def _is_open(obligation: Obligation) -> bool:
    return obligation.kind not in ("lead", "marked")


class Proof:
    """Of one problem.

    With `follow_wraps` it proves nothing, and only looks for threads whose wrapped values take them outside a
    tensor.
    """

    def __init__(self, problem: Problem, follow_wraps: bool = False, solver: Solver | None = None) -> None:
        self.problem, self.follow_wraps, self._solver = problem, follow_wraps, solver or Solver()
        self._run = Run(problem, follow_wraps, self._solver, None)

    @property
    def stopped(self) -> Open | None:
        """Why the walk did not reach the end."""
        error = self._run.stopped
        return Open(error.instruction, str(error)) if error else None

    @cached_property
    def _possible(self) -> list[Obligation]:
        """The first obligation of each kind on each line that is not met."""
        possible = self._not_met()
        for _ in range(0 if self.follow_wraps else _MAX_NARROWINGS):
            stores = self._run.stores
            if self.stopped or not any(map(_is_open, possible)) or not self._run.gains_from(stores):
                break
            narrower = Run(self.problem, False, self._solver, stores)
            while not narrower.stopped and narrower.unset:
                stores = replace(stores, unset=stores.unset | narrower.unset)
                narrower = Run(self.problem, False, self._solver, stores)
            if narrower.stopped or not narrower.stores.late <= stores.late:
                break
            self._run = narrower
            possible = self._not_met()
        return possible

    def _not_met(self) -> list[Obligation]:
        found: dict[object, Obligation] = {}
        for obligation in self._run.obligations:
            key = obligation.instruction.file, obligation.instruction.line, obligation.kind
            wanted = obligation.kind == "out_of_bounds" or not self.follow_wraps
            if wanted and key not in found and self.may_fail(obligation):
                found[key] = obligation
                if sum(map(_is_open, found.values())) == _MAX_OPEN:
                    break
        return list(found.values())

    def may_fail(self, obligation: Obligation) -> bool:
        never = self._solver.never
        return not ((obligation.taint and never(obligation.taint.when)) or never(obligation.when))

    @property
    def settled(self) -> Run:
        """The last walk, which has the narrowest bounds on what is read back."""
        _ = self._possible
        return self._run

    def leaves(self, tensor: str, overwritten: bool) -> tuple[int, int] | None:
        """The bounds of a tensor's integers after the launch. `overwritten`: none is left as it was."""
        run, region = self.settled, self.problem.tensors[tensor]
        dtype = region.tensor.dtype
        before = [] if overwritten else [run.memory.initial(region.window, dtype.itemsize)]
        bounds = union([*before, *run.stores.at([(region.window, None)])])
        if self.open or not bounds or dtype.kind not in "iu" or bounds.bits != 8 * dtype.itemsize:
            return None
        low, high = limits(bounds.bits, dtype.kind == "i")
        return (bounds.low, bounds.high) if low <= bounds.low and bounds.high <= high else None

    @cached_property
    def open(self) -> list[Open]:
        """Empty if the launch is proved."""
        return [
            Open(
                d.instruction,
                d.why + (_UNDECIDED if self._solver.ask(d.when) == "unknown" else ""),
                d.kind == "wrap",
            )
            for d in filter(_is_open, self._possible)
        ] + ([self.stopped] if self.stopped else [])

    @property
    def assumed(self) -> list[Instruction]:
        """The marked wraps that may happen."""
        return [obligation.instruction for obligation in self._possible if obligation.kind == "marked"]

    def candidates(self) -> Iterator[Witness]:
        """For what stayed open. A witness may rest on values that no thread has, so each gets a few."""
        for obligation in self._possible:
            if obligation.kind not in ("marked", "total"):
                yield from self._witnesses(self._as_sent(obligation.when), obligation.iterations)

    def counts(self) -> Iterator[Count]:
        """The values of atomic counters at which something that stayed open may go wrong."""
        run, solver = self.settled, self._solver
        for obligation in filter(_is_open, self._possible):
            when = self._as_sent(obligation.when)
            used = unknowns_in(when)
            for value, access in run.memory.echoes:
                if access.instruction.counts and any(u in used for u in value.unknowns):
                    reached = when & access.when
                    least = solver.floor_of(value, reached)
                    endless = self._goes_on(access, value.equals(least - 1))
                    yield from self._count(access, reached & value.equals(least), least, endless)
        for total in run.totals.values():
            for access in () if total.fits else total.sums[:1]:
                yield from self._count(access, access.when, total.range.high, False)

    def _goes_on(self, access: Access, when: Condition) -> bool:
        """Whether an access is in a loop with no bound of its own, which can then go round again."""
        counts = {u for _, count in access.iterations for u in count.unknowns}
        loops = [
            loop for loop in self._run.ledger.loops if loop.count in counts and loop.count.high >= ENDLESS
        ]
        goes_on = all_of(loop.goes_on for loop in loops)
        return bool(loops) and isinstance(self._solver.ask(self._sent(goes_on & access.when) & when), Model)

    def _count(self, access: Access, when: Condition, value: int, endless: bool) -> Iterator[Count]:
        region = self.problem.regions.get(access.window)
        model = self._solver.ask(when & access.offset.mentioned())
        if region and not region.symbol and isinstance(model, Model):
            index, size = model.of(access.offset) // access.instruction.span, region.tensor.dtype.itemsize
            if (
                size == access.instruction.span
                and region.tensor.dtype.kind in "iu"
                and 0 <= index < region.tensor.size
            ):
                yield Count(model.of(self._block), region.name, index, value, endless)

    def _sent(self, when: Condition) -> Condition:
        """Narrowed to a thread that has itself sent each number that it got from another."""
        senders, used = self._run.senders, list[Unknown]()
        while more := [u for u in unknowns_in(when) if u in senders and u not in used]:
            when, used = when & all_of(senders[u] for u in more), used + more
        return when

    def _as_sent(self, when: Condition) -> Condition:
        """Likewise, if there is such a thread."""
        narrowed = self._sent(when)
        return narrowed if isinstance(self._solver.ask(narrowed), Model) else when

    def touching(
        self,
        tensor: str,
        element: int | None = None,
        writes: bool | None = None,
        besides: Collection[int] = (),
    ) -> Witness | Literal["no", "unknown"]:
        """A block that touches a tensor, or one element of it; only by writing or by reading, if so asked."""
        memory, unsure = self.problem.tensors[tensor], bool(self.stopped or self._run.memory.lost)
        for access in self._run.accesses:
            ours = access.window == memory.window
            kind = access.instruction.kind
            if ours and (writes is None or kind != ("load" if writes else "store")):
                at = (element or 0) * memory.tensor.dtype.itemsize
                hits = access.offset.between(
                    at - access.instruction.span + 1, at + memory.tensor.dtype.itemsize - 1
                )
                when = access.when & (TRUE if element is None else hits)
                answer = self._solver.ask(when)
                if isinstance(answer, Model) and answer.of(self._block) in besides:
                    answer = self._solver.ask(when & all_of(~self._block.equals(b) for b in sorted(besides)))
                if isinstance(answer, Model):
                    return self._witness(answer, access.iterations)
                unsure |= answer == "unknown"
        return "unknown" if unsure else "no"

    def writer(self, tensor: str, trusting: bool = False) -> Writer:
        """Its stores to a tensor. They count if the proof is complete, or the caller is `trusting` it."""
        window, walk = self.problem.tensors[tensor].window, self.settled.walk
        stores = [access for access in self._run.accesses if access.window == window and access.stored]
        block, thread = ([u for term in terms for u, _ in term.parts] for terms in (walk.block, walk.thread))
        return Writer(
            stores if trusting or not self.open else [], block, thread, walk.ledger.loops, walk.since
        )

    @property
    def _block(self) -> Term:
        return self._run.walk.place

    def _witnesses(self, when: Condition, iterations: Iterations) -> Iterator[Witness]:
        first = self._solver.ask(when)
        if not isinstance(first, Model):
            return
        yield self._witness(first, iterations)
        tables = self._run.memory.tables.values()
        tries = [
            at for table in tables for value, at in table.extremes if any(u in first for u, _ in value.parts)
        ]
        for term in (self._block, *(iteration for _, iteration in iterations)):  # half way to each end
            held = first.of(term)
            tries += [term > (held + term.high) // 2, term < (held + 1) // 2] if term.parts else []
        for extra in itertools.islice(tries, 8):
            if isinstance(answer := self._solver.ask(when & extra), Model):
                yield self._witness(answer, iterations)

    def _witness(self, model: Model, iterations: Iterations) -> Witness:
        data = {}
        for window, table in self._run.memory.tables.items():
            used = [(i, v) for i, v in table.loaded.values() if any(u in model for u, _ in v.parts)]
            name = self.problem.regions[window].name
            if table.tensor.range and used and name not in self.problem.uncertain:
                inside = {model.of(index): model.of(value) for index, value in used}
                data[name] = {
                    index: value for index, value in inside.items() if 0 <= index < table.tensor.size
                }
        return Witness(model.of(self._block), tuple((loop, model.of(k)) for loop, k in iterations), data)
