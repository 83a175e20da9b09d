"""Walks a launch, settles what the walk left to be shown, and turns what stays open into threads to run."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from wrapcheck.ir.program import Instruction, Loop
from wrapcheck.prove.coverage import Writer
from wrapcheck.prove.ledger import Access, Iterations, Ledger, NoProof, Obligation, Place
from wrapcheck.prove.memory import Memory, overlaps
from wrapcheck.prove.problem import Problem
from wrapcheck.prove.solver import Model, Solver
from wrapcheck.prove.terms import TRUE, Condition, Term, all_of
from wrapcheck.prove.values import Kind
from wrapcheck.prove.walk import Walk

_MAX_OPEN = 12  # lines, after which the rest are not looked at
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


class Proof:
    """Of one problem.

    With `follow_wraps` it proves nothing, and only looks for threads whose wrapped values take them outside a
    tensor.
    """

    def __init__(self, problem: Problem, follow_wraps: bool = False) -> None:
        self.problem, self.follow_wraps, self._solver = problem, follow_wraps, Solver()
        self.stopped: Open | None = None  # why the walk did not reach the end
        changing = {w for w, region in problem.regions.items() if region.name in problem.uncertain}
        stored: set[tuple[Place, Kind]] = set()
        while True:  # until what the loads have assumed of the stores is true
            marked = problem.program.on_lines(problem.policy.lines)
            ledger = Ledger(
                self._solver, marked, "machine" if follow_wraps else "prove", problem.policy.rounds
            )
            self._memory = Memory(problem, frozenset(changing), frozenset(stored))
            self._walk = Walk(ledger, self._memory)
            try:
                with np.errstate(all="ignore"):
                    self._walk.run()
            except NoProof as error:
                self.stopped = Open(error.instruction, str(error))
            self._accesses = [entry for entry in ledger.entries if isinstance(entry, Access)]
            written = {access.window for access in self._accesses if access.stored}
            kinds = {kind for access in self._accesses for kind in access.kinds} - stored
            misread = any(overlaps(place, read) for place, _ in kinds for read in self._memory.read)
            if self.stopped or not (written & self._memory.trusted or misread):
                break
            changing |= written
            stored |= kinds
        self._obligations = [entry for entry in ledger.entries if isinstance(entry, Obligation)]

    @cached_property
    def _possible(self) -> list[Obligation]:
        """The first obligation of each kind on each line that is not met."""
        found: dict[object, Obligation] = {}
        for obligation in [*self._obligations, *self._memory.totals(self._accesses)]:
            key = obligation.instruction.file, obligation.instruction.line, obligation.kind
            wanted = obligation.kind == "out_of_bounds" or not self.follow_wraps
            if (
                wanted
                and key not in found
                and not (obligation.taint and self._solver.never(obligation.taint.when))
            ):
                if not self._solver.never(obligation.when):
                    found[key] = obligation
                if sum(other.kind not in ("lead", "marked") for other in found.values()) == _MAX_OPEN:
                    break
        return list(found.values())

    @cached_property
    def open(self) -> list[Open]:
        """Empty if the launch is proved."""
        return [
            Open(
                d.instruction, d.why + _UNDECIDED * (self._solver.ask(d.when) == "unknown"), d.kind == "wrap"
            )
            for d in self._possible
            if d.kind not in ("lead", "marked")
        ] + ([self.stopped] if self.stopped else [])

    @property
    def assumed(self) -> list[Instruction]:
        """The marked wraps that may happen."""
        return [obligation.instruction for obligation in self._possible if obligation.kind == "marked"]

    def candidates(self) -> Iterator[Witness]:
        """For what stayed open. A witness may rest on values that no thread has, so each gets a few."""
        for obligation in self._possible:
            if obligation.kind not in ("marked", "total"):
                yield from self._witnesses(obligation.when, obligation.iterations)

    def touching(
        self,
        tensor: str,
        element: int | None = None,
        writes: bool | None = None,
        besides: Collection[int] = (),
    ) -> Witness | Literal["no", "unknown"]:
        """A block that touches a tensor, or one element of it; only by writing or by reading, if so asked."""
        memory, unsure = self.problem.tensors[tensor], bool(self.stopped or self._memory.lost)
        for access in self._accesses:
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

    def writer(self, tensor: str) -> Writer:
        """Its stores to a tensor, for `covers`. They count only if the proof is complete."""
        window, walk = self.problem.tensors[tensor].window, self._walk
        stores = [access for access in self._accesses if access.window == window and access.stored]
        block, thread = ([u for term in terms for u, _ in term.parts] for terms in (walk.block, walk.thread))
        return Writer([] if self.open else stores, block, thread, walk.ledger.loops)

    @property
    def _block(self) -> Term:
        return self._walk.place

    def _witnesses(self, when: Condition, iterations: Iterations) -> Iterator[Witness]:
        first = self._solver.ask(when)
        if not isinstance(first, Model):
            return
        yield self._witness(first, iterations)
        tables = self._memory.tables.values()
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
        for window, table in self._memory.tables.items():
            used = [(i, v) for i, v in table.loaded.values() if any(u in model for u, _ in v.parts)]
            if table.tensor.range and used:
                inside = {model.of(index): model.of(value) for index, value in used}
                name = self.problem.regions[window].name
                data[name] = {
                    index: value for index, value in inside.items() if 0 <= index < table.tensor.size
                }
        return Witness(model.of(self._block), tuple((loop, model.of(k)) for loop, k in iterations), data)
