"""Asks Z3 whether a condition can hold.

Its limits are counts of work, so that a busy machine gives the same answers as an idle one. Z3 does not count
all of its work, so a time limit stands behind them. An answer that runs into any limit is "unknown".
"""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal

from wrapcheck.prove import interrupts
from wrapcheck.prove.products import lemmas
from wrapcheck.prove.terms import FALSE, TRUE, Condition, Key, Term, Unknown

QUESTION_LIMIT = 150_000  # of Z3's resource units
TOTAL_LIMIT = 2_000_000
QUESTION_SECONDS = 10  # many times what its count takes
_PER_LINE = 40  # what it costs to put one line of a question
_PRODUCTS_MILLISECONDS = 400  # Z3 does not count all its work on products. Only examples rest on that.
_MEASURE = "measure"
_LEMMA = """(define-fun lemma ((left Int) (right Int) (product Int)) Bool (=> (>= right 0) (and
    (=> (>= left 0) (>= product 0)) (=> (>= left 1) (>= product right))
    (=> (<= left 0) (<= product 0)) (=> (<= left (- 1)) (<= (+ product right) 0)))))"""
_latest = threading.local()


class Model(dict[Unknown, int]):
    """One way for a condition to hold. An unknown that it does not mention takes its highest value."""

    def of(self, term: Term) -> int:
        return term.offset + sum(factor * self.get(u, u.high) for u, factor in term.parts)


Answer = Model | Literal["no", "unknown"]


class Solver:
    def __init__(self, limit: int = QUESTION_LIMIT, total: int = TOTAL_LIMIT) -> None:
        self.limit, self.total, self.spent, self._token = limit, total, 0, object()
        self._answers: dict[Condition, Answer] = {FALSE: "no", TRUE: Model()}

    @interrupts.deferred()
    def ask(self, condition: Condition) -> Answer:
        """In a model, an unknown that stands for a product need not equal it."""
        if condition not in self._answers:
            self._answers[condition] = "unknown" if self.is_spent else _Question(self, condition).answer()
        return self._answers[condition]

    def never(self, condition: Condition) -> bool:
        return self.ask(condition) == "no"

    @property
    def is_spent(self) -> bool:
        return self.spent > self.total

    @interrupts.deferred()
    def floor_of(self, term: Term, condition: Condition, slack: float = 0, most: int | None = None) -> int:
        """A number that the term is proved to be at least, wherever the condition holds."""
        question = _Question(self, condition, term)
        return question.bisect(term.low, most or term.high + 1, lambda answer: answer != "no", slack)[0]

    @interrupts.deferred()
    def example(self, condition: Condition, small: Term, slack: float, low: int | None) -> Model | None:
        """A model whose products are right, and in which `small` is within a share `slack` of its least.

        `low` is its floor, if that is known.
        """
        low = self.floor_of(small, condition, slack) if low is None else low
        question = _Question(self, condition, small, multiplies=True)
        if low > small.high:
            return None
        for most in (low + int(low * slack), 2 * low, small.high):
            if isinstance(model := question.answer(most), Model):
                found = question.bisect(low, model.of(small), lambda a: isinstance(a, Model), slack)[1]
                return found or model
            low = most + 1
        return None

    @property
    def context(self) -> Any:
        """Its own, so that no other launch sways an answer. Each takes megabytes, so only one is kept."""
        import z3

        if getattr(_latest, "owner", None) is not self._token:
            _latest.owner, _latest.context = self._token, None
            _latest.context = z3.Context()
        return _latest.context


class _Question:
    """A condition in Z3's hands. It can be asked with one upper bound on `measure` after another."""

    def __init__(
        self, owner: Solver, condition: Condition, measure: Term | None = None, multiplies: bool = False
    ) -> None:
        import z3

        self.owner, self.measure, self.names = owner, measure, dict[Unknown | Condition, str]()
        lines = list(_lines(condition, measure, self.names))
        self.solver = z3.SimpleSolver(ctx=owner.context)
        self.solver.set(rlimit=owner.limit, timeout=int(1000 * QUESTION_SECONDS), ctrl_c=False)
        if multiplies and (products := [u for u in self.unknowns if u.factors[1:]]):
            self.solver.set(timeout=_PRODUCTS_MILLISECONDS)
            for u in products:
                lines.append(f"(assert (= {self.names[u]} (* {' '.join(self.names[v] for v in u.factors)})))")
        before = self._count()
        self.solver.from_string("".join(lines))
        owner.spent += self._count() - before + _PER_LINE * len(lines)

    @property
    def unknowns(self) -> list[Unknown]:
        return [node for node in self.names if isinstance(node, Unknown)]

    def answer(self, most: int | None = None) -> Answer:
        import z3

        if most is not None and self.owner.is_spent:
            return "unknown"
        interrupts.deliver()
        before, start = self._count(), time.monotonic()
        result = self.solver.check(*([] if most is None else [z3.Int(_MEASURE, self.solver.ctx) <= most]))
        self.owner.spent += self._count() - before
        if time.monotonic() - start >= QUESTION_SECONDS:  # a few of these use up the total
            self.owner.spent += self.owner.total // 4
        if result != z3.sat:
            return "no" if result == z3.unsat else "unknown"
        model = self.solver.model()
        values = {declared.name(): model[declared] for declared in model.decls()}
        return Model(
            {u: values[n].as_long() if (n := self.names[u]) in values else u.low for u in self.unknowns}
        )

    def bisect(
        self, low: int, high: int, possible: Callable[[Answer], bool], slack: float = 0
    ) -> tuple[int, Model | None]:
        """The least bound from `low` to `high` that is possible, and a model for it."""
        assert self.measure
        best = None
        while high - low > max(low, 0) * slack:
            middle = _between(low, high)
            if not possible(answer := self.answer(middle)):
                low = middle + 1
            elif isinstance(answer, Model):
                high, best = max(answer.of(self.measure), low), answer
            else:
                high = middle
        return low, best

    def _count(self) -> int:
        counts = self.solver.statistics()
        return int(counts.get_key_value("rlimit count")) if "rlimit count" in counts.keys() else 0  # noqa: SIM118


def _between(low: int, high: int) -> int:
    """Where to ask next, below `high`. Limits are mostly at powers of two, so those come first."""
    first, last = max(low, 1).bit_length(), (high - 1).bit_length()
    if high > 1 and first < last:
        return 2 ** ((first + last) // 2) - 1
    if low > 0 and 1 in (low.bit_count(), (low - 1).bit_count()):
        return low
    return (low + high - 1) // 2


def _lines(goal: Condition, measure: Term | None, names: dict[Unknown | Condition, str]) -> Iterator[str]:
    """The goal in SMT-LIB, with all that it depends on. Each node is written once, after its parts."""
    claims, stack = [goal], list[Unknown | Condition]([*(measure.unknowns if measure else ()), goal])
    meanings: list[Condition] = []
    while stack or meanings:
        if not stack:
            claims.append(meanings.pop())
            stack.append(claims[-1])
        node = stack[-1]
        if node in names:
            stack.pop()
        elif isinstance(node, Unknown):
            yield _declared(node, names)
            stack += node.factors
            if node.meaning is not TRUE:
                meanings.append(node.meaning)
        elif missing := [part for part in node.inner if part not in names]:
            stack += missing
        else:
            text = _text(node, names)
            name = names[node] = f"c{len(names)}"
            yield f"(define-const {name} Bool {text})"
    yield from (f"(assert {names[claim]})" for claim in claims)
    bounds = [node.content for node in names if isinstance(node, Condition) and node.kind == "at most"]
    if measure:
        bounds.append((measure.parts, measure.high))
        yield f"(declare-const {_MEASURE} Int)(assert (= {_MEASURE} {_sum(measure.key, names)}))"
    for k, lemma in enumerate(lemmas(bounds, [node for node in names if isinstance(node, Unknown)])):
        if k == 0:
            yield _LEMMA
        yield from (_declared(u, names) for term in lemma for u in term.unknowns if u not in names)
        yield f"(assert (lemma {' '.join(_sum(term.key, names) for term in lemma)}))"


def _declared(unknown: Unknown, names: dict[Unknown | Condition, str]) -> str:
    name = names[unknown] = f"x{len(names)}"
    return f"(declare-const {name} Int)(assert (<= {_whole(unknown.low)} {name} {_whole(unknown.high)}))"


def _text(condition: Condition, names: dict[Unknown | Condition, str]) -> str:
    if condition.kind == "at most":
        parts, most = condition.content
        return f"(<= {_sum((parts, 0), names)} {_whole(most)})"
    inner = " ".join(names[part] for part in condition.inner)
    return f"(not {inner})" if condition.kind == "not" else f"(and true {inner})"


def _sum(key: Key, names: dict[Unknown | Condition, str]) -> str:
    parts, offset = key
    return f"(+ {_whole(offset)} {' '.join(f'(* {_whole(f)} {names[u]})' for u, f in parts)})"


def _whole(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"
