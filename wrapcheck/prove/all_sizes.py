"""Proves a launch, or a launcher and its launches, for every size in a range at once."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.launch import MAX_BLOCK, MAX_GRID, MAX_SHARED, MAX_THREADS, USUAL_SHARED, Tensor
from wrapcheck.model.report import Bound
from wrapcheck.prove import coverage
from wrapcheck.prove.arithmetic import floor, limits, term_of
from wrapcheck.prove.ledger import Cleared, Obligation, Start
from wrapcheck.prove.memory import SHARED
from wrapcheck.prove.problem import Problem
from wrapcheck.prove.products import expanded, monomial
from wrapcheck.prove.proof import Proof
from wrapcheck.prove.sizes import Branch, NotFollowed
from wrapcheck.prove.solver import Model, Solver
from wrapcheck.prove.terms import FALSE, TRUE, Condition, Guard, Term, all_of, any_of, number

_MAX_EXAMPLES = 6
_SLACK = 0.001  # how far above the fewest elements an example with several sizes may be
Sizes = dict[str, int]


class Risk(NamedTuple):
    """Something that must not happen, and the sizes and threads for which it could not be ruled out."""

    when: Condition
    why: str
    place: tuple[str, int] | None = None


@dataclass(eq=False)
class Part:
    """One branch of the description, and what is open in it."""

    branch: Branch
    tensors: dict[str, Tensor] = field(default_factory=dict)
    risks: list[Risk] = field(default_factory=list)
    refused: Condition = FALSE  # a size check stops the launcher
    starts: list[Start] = field(default_factory=list)
    proofs: list[Proof] = field(default_factory=list)  # of the kernels
    targets: dict[Proof, int] = field(default_factory=dict)  # which target each is for, by its number
    cleared: dict[str, list[coverage.Stretch]] = field(default_factory=dict)

    @property
    def solver(self) -> Solver:
        return self.branch.solver

    def note(self, risk: Risk) -> None:
        if not self.solver.never(risk.when):
            self.risks.append(risk)

    @property
    def elements(self) -> Term:
        """What makes one shape smaller than another."""
        sizes = sum(self.branch.sizes.values(), number(0))
        if len(self.branch.sizes) == 1:
            return sizes
        return Term(*sum((term_of(tensor.size) for tensor in self.tensors.values()), sizes).key)

    @property
    def slack(self) -> float:
        return _SLACK if len(self.branch.sizes) > 1 else 0

    def example(self, when: Condition, low: int | None = None) -> Sizes | None:
        return self.branch.example(when, self.elements, self.slack, low)

    def add_launch(self, problem: Problem, target: int, opted_in: Condition = TRUE) -> Proof:
        dimensions, guard, program = problem.dimensions, problem.guard(), problem.program
        threads = expanded(expanded(dimensions[3], dimensions[4]), dimensions[5])
        shared = dimensions[6] + program.sizes["shared"]
        demands = [
            *(size.between(1, most) for size, most in zip(dimensions, (*MAX_GRID, *MAX_BLOCK), strict=False)),
            *(
                size.equals(own)
                for size, own in zip(dimensions[3:], program.required_block or (), strict=False)
            ),
            threads <= min(MAX_THREADS, program.max_threads or MAX_THREADS),
            (shared <= USUAL_SHARED) | (opted_in & (shared <= MAX_SHARED)),
        ]
        for demand in demands:
            self.note(Risk(guard.condition & ~demand, "CUDA may refuse the launch"))
        accepted = all_of(demands)
        proof = Proof(replace(problem, sizes=guard.given(accepted) or Guard(FALSE)), solver=self.solver)
        self.proofs.append(proof)
        self.targets[proof] = target
        self._add(proof, leads=True)
        return proof

    def add_host_code(self, problem: Problem, kernels: Callable[[Start], list[Problem]] | None) -> None:
        """`kernels` gives a problem for each target of a launch. A CPU loop has none."""
        proof = Proof(problem, solver=self.solver)
        self._add(proof, leads=False)
        entries, names = proof.settled.ledger.entries, {r.window: name for name, r in problem.tensors.items()}
        self.refused |= any_of(one.when for one in proof.settled.obligations if one.kind == "lead")
        actions = [entry for entry in entries if isinstance(entry, Start | Cleared)]
        if kernels is None or not self.tensors:
            self.proofs.append(proof)
            return
        if any(names.get(access.window) in self.tensors for access in proof.settled.accesses):
            raise NotFollowed("the launcher reads or writes a tensor itself")
        acts = any_of(one.guard.condition if isinstance(one, Start) else one.when for one in actions)
        filled = all_of(term_of(tensor.size) > 0 for tensor in self.tensors.values())
        idle = problem.guard().condition & filled & ~acts & ~self.refused
        self.note(Risk(idle, "the launcher may return without launching a kernel"))
        changed: dict[str, tuple[int, int] | None] = {}
        for action in actions:
            if isinstance(action, Cleared):
                name = names[action.window]
                changed[name] = self._clear(name, action, actions)
            else:
                self.starts.append(action)
                before = dict.fromkeys(self.tensors) if action.repeats else dict(changed)
                for target, kernel in enumerate(kernels(action)):
                    started = replace(kernel, sizes=action.guard, started=action, uncertain=before)
                    run = self.add_launch(started, target, action.opted_in).settled
                    changed |= dict.fromkeys(
                        names[a.window] for a in run.accesses if a.stored and a.window in names
                    )
                    if any(
                        a.stored and a.window in started.regions and a.window not in names
                        for a in run.accesses
                    ):
                        raise NotFollowed("a launch sets a `__device__` variable")

    def _clear(
        self, name: str, memset: Cleared, actions: Sequence[Start | Cleared]
    ) -> tuple[int, int] | None:
        """The tensor's bounds afterwards. They are known if every launch follows a memset of it all to 0."""
        tensor = self.tensors[name]
        size = tensor.dtype.itemsize
        stretch = memset.when, -floor(-memset.start, size), floor(memset.start + memset.length, size)
        self.cleared.setdefault(name, []).append(stretch)
        launches = any_of(action.guard.condition for action in actions if isinstance(action, Start))
        if not self.solver.never(launches & ~memset.when):
            return None
        whole = memset.start.equals(0) & memset.length.equals(term_of(tensor.nbytes)) & memset.byte.equals(0)
        return (0, 0) if tensor.dtype.kind in "iu" and self.solver.never(memset.when & ~whole) else None

    def _add(self, proof: Proof, leads: bool) -> None:
        run = proof.settled
        if proof.stopped:
            raise NotFollowed(f"on {proof.stopped.instruction.place}, {proof.stopped.why}")
        wanted: list[Obligation] = [
            one for one in run.obligations if one.kind != "marked" and (leads or one.kind != "lead")
        ]
        for one in filter(proof.may_fail, wanted):
            self.note(Risk(one.when, one.why, (one.instruction.file, one.instruction.line)))
        for cell in proof.problem.cells.values() if proof.problem.started is None else ():
            if cell.member and cell.member.dtype and cell.varies and cell.exact is not None:
                low, high = (
                    limits(8 * cell.size, True)[0],
                    limits(8 * cell.size, cell.member.dtype.kind == "i")[1],
                )
                fits = term_of(cell.exact).between(low, high)
                self.note(
                    Risk(
                        proof.problem.guard().condition & ~fits, f"`{cell.member.name}` may not fit its type"
                    )
                )

    def gap(self, name: str) -> Risk:
        """That an element of this tensor is left unwritten, for some target."""
        each = (self._gap(name, target) for target in sorted({0, *self.targets.values()}))
        return Risk(any_of(each), f"an element of `{name}` may be left unwritten")

    def _gap(self, name: str, target: int) -> Condition:
        proofs = (proof for proof in self.proofs if self.targets.get(proof, target) == target)
        writers = [proof.writer(name, trusting=True) for proof in proofs if name in proof.problem.tensors]
        served, gaps = self.branch.guard.given(~self.refused) or Guard(FALSE), []
        for gap in coverage.gaps(self.tensors[name], writers, self.cleared.get(name, []), served):
            if self.solver.never(gap):
                return FALSE
            gaps.append(gap)
        return all_of(gaps)

    def paths(self) -> Iterator[Condition]:
        """The sizes at which each memset, each barrier and each store to a tensor is reached."""
        yield from (when for stretches in self.cleared.values() for when, _, _ in stretches)
        for proof in self.proofs:
            windows = {region.window for region in proof.problem.tensors.values()}
            stores = (
                access for access in proof.settled.accesses if access.stored and access.window in windows
            )
            yield from {access.instruction.line: access.when for access in stores}.values()
            yield from dict(proof.settled.ledger.barriers).values()

    def product(self, names: Sequence[str]) -> Term:
        return monomial(self.branch.sizes[name].unknowns[0] for name in names)

    def within(self, bounds: Sequence[Bound]) -> Condition:
        return all_of(self.product(bound.names) <= bound.most for bound in bounds)

    def excluding(self, risk: Condition) -> Bound | None:
        """The loosest bound on a product of sizes that rules it out."""
        by_unknown = {term.unknowns[0]: name for name, term in self.branch.sizes.items()}
        counts = [term_of(tensor.size) for tensor in self.tensors.values()]
        products = [
            u.factors for term in counts for u in term.unknowns if all(v in by_unknown for v in u.factors)
        ]
        named = [Counter(by_unknown[v] for v in factors) for factors in products]
        named += [Counter([name]) for name in self.branch.sizes]
        widest = dict.fromkeys(
            tuple(one.elements()) for one in named if not any(one < other for other in named)
        )
        bounds = [self._loosened(Bound(names, self._most(names, risk)), risk) for names in widest]
        best = max(bounds, key=lambda bound: bound.most // max(self.product(bound.names).low, 1))
        return best if best.most >= max(self.product(best.names).low, 1) else None

    def _most(self, names: Sequence[str], risk: Condition) -> int:
        return self.solver.floor_of(self.product(names), risk) - 1

    def _loosened(self, bound: Bound, risk: Condition) -> Bound:
        """Without the sizes that do not matter."""
        for name in bound.names if bound.names[1:] else ():
            rest = tuple((Counter(bound.names) - Counter([name])).elements())
            fewer = Bound(rest, bound.most // max(self.branch.sizes[name].low, 1))
            if rest and self.solver.never(risk & self.within([fewer])):
                return self._loosened(Bound(rest, self._most(rest, risk)), risk)
        return bound


class AllSizes:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts

    @property
    def first_risk(self) -> Risk | None:
        """None if every size is proved."""
        return next((risk for part in self.parts for risk in part.risks), None)

    @property
    def uses_shared_memory(self) -> bool:
        proofs = (proof for part in self.parts for proof in part.proofs)
        return any(access.window == SHARED for proof in proofs for access in proof.settled.accesses)

    def gaps(self, names: Collection[str]) -> "AllSizes":
        """Its only risks are that an element of these tensors is left unwritten."""
        parts = [replace(part, risks=[]) for part in self.parts]
        for part in parts:
            for name in (name for name in part.tensors if name in names):
                part.note(part.gap(name))
        return AllSizes(parts)

    def include(self, other: "AllSizes") -> None:
        for part, more in zip(self.parts, other.parts, strict=True):
            part.risks += more.risks

    def forbid_refusals(self) -> None:
        for part in self.parts:
            part.note(Risk(part.refused, "a size check may refuse the size"))

    def forbid_launches(self, unwanted: Callable[[str], bool], elements: int) -> None:
        """Of the kernels with these names, while no tensor has more than so many elements."""
        for part in self.parts:
            small = all_of(term_of(tensor.size) <= elements for tensor in part.tensors.values())
            for start in (start for start in part.starts if unwanted(cpp_name(start.symbol))):
                part.note(
                    Risk(start.guard.condition & small, f"it may launch {cpp_name(start.symbol)} needlessly")
                )

    def paths(self) -> Iterator[Sizes]:
        """Small sizes at which each memset, each barrier and each line that stores to a tensor runs."""
        for part in self.parts:
            several = all_of(size >= min(3, size.high) for size in part.branch.sizes.values())
            for when in part.paths():
                if sizes := part.branch.example(when & several, part.elements, 1) or part.example(when):
                    yield sizes

    def limits(self, elements: int) -> tuple[Bound, ...] | None:
        """Bounds within which no tensor has more than so many elements. None if there are no such bounds."""
        found = []
        for part in self.parts:
            for size in (Term(*term_of(tensor.size).key) for tensor in part.tensors.values()):
                if size.high > elements:
                    if not (bound := part.excluding(size > elements)):
                        return None
                    found.append(bound)
        return tuple(dict.fromkeys(found))

    def is_proved_below(self, size: int) -> bool:
        """With one size."""
        return all(part.solver.never(when & (part.elements < size)) for part, when in self._groups)

    @property
    def _groups(self) -> list[tuple[Part, Condition]]:
        """The risks of each line together, since they mostly begin at the same size."""
        found = []
        for part in self.parts:
            lines: dict[object, list[Condition]] = {}
            for risk in part.risks:
                lines.setdefault(risk.place or risk.why, []).append(risk.when)
            found += [(part, any_of(whens)) for whens in lines.values()]
        return found

    def examples(self) -> Iterator[Sizes]:
        """Sizes that may fail, the smallest first. Each is a candidate, to be run as an ordinary launch."""
        groups, found = self._groups, list[tuple[int, Sizes]]()
        for _ in range(min(len(groups), _MAX_EXAMPLES)):
            low, part, when = _lowest(groups)
            groups.remove((part, when))
            if sizes := part.example(when, low):
                found = sorted([*found, (_value(part, part.elements, sizes, low), sizes)], key=lambda x: x[0])
            while found and found[0][0] <= low * (1 + part.slack) ** 2:
                yield found.pop(0)[1]
        yield from (sizes for _, sizes in found)

    def bounds(self) -> list[Bound] | None:
        """Within them every size is proved. None if some risk is not ruled out by any."""
        bounds: list[Bound] = []
        for part in self.parts:
            for risk in part.risks:
                left = risk.when & part.within(bounds)
                if not part.solver.never(left):
                    if not (bound := part.excluding(left)):
                        return None
                    bounds.append(bound)
        return bounds


def _lowest(groups: Sequence[tuple[Part, Condition]]) -> tuple[int, Part, Condition]:
    """The risk that may begin at the fewest elements, and that number."""
    best = None
    for part, when in groups:
        if best is None or isinstance(part.solver.ask(when & (part.elements < best[0])), Model):
            most = best[0] if best else None
            best = part.solver.floor_of(part.elements, when, part.slack, most), part, when
    assert best
    return best


def _value(part: Part, term: Term, sizes: Sizes, default: int) -> int:
    """Of a polynomial in the sizes."""
    values = {part.branch.sizes[name].unknowns[0]: value for name, value in sizes.items()}
    if not all(v in values for u in term.unknowns for v in u.factors):
        return default
    return term.offset + sum(factor * math.prod(values[v] for v in u.factors) for u, factor in term.parts)
