"""Asks Z3 whether a condition can hold. Its limits are counts, so that every machine gives one answer."""

import threading
from collections.abc import Iterator
from typing import Any, Literal

from wrapcheck.prove.terms import FALSE, TRUE, Condition, Term, Unknown

QUESTION_LIMIT = 150_000  # of Z3's resource units
TOTAL_LIMIT = 2_000_000
_PER_LINE = 40  # what it costs to put one line of a question
_latest = threading.local()


class Model(dict[Unknown, int]):
    """One way for a condition to hold. An unknown that it does not mention takes its highest value."""

    def of(self, term: Term) -> int:
        return term.offset + sum(factor * self.get(u, u.high) for u, factor in term.parts)


Answer = Model | Literal["no", "unknown"]


class Solver:
    def __init__(self, limit: int = QUESTION_LIMIT) -> None:
        self.limit, self.spent, self._token = limit, 0, object()
        self._answers: dict[Condition, Answer] = {FALSE: "no", TRUE: Model()}

    def ask(self, condition: Condition) -> Answer:
        if condition not in self._answers:
            self._answers[condition] = "unknown" if self.spent > TOTAL_LIMIT else self._solve(condition)
        return self._answers[condition]

    def never(self, condition: Condition) -> bool:
        return self.ask(condition) == "no"

    @property
    def _context(self) -> Any:
        """Its own, so that no other launch sways an answer. Each takes megabytes, so only one is kept."""
        import z3

        if getattr(_latest, "owner", None) is not self._token:
            _latest.owner, _latest.context = self._token, None
            _latest.context = z3.Context()
        return _latest.context

    def _solve(self, condition: Condition) -> Answer:
        import z3

        names: dict[Unknown | Condition, str] = {}
        lines = list(_lines(condition, names))
        solver = z3.SimpleSolver(ctx=self._context)
        solver.set(rlimit=self.limit)
        before = self._count(solver)
        solver.from_string("".join(lines))
        result = solver.check()
        self.spent += self._count(solver) - before + _PER_LINE * len(lines)
        if result != z3.sat:
            return "no" if result == z3.unsat else "unknown"
        model = solver.model()
        values = {declared.name(): model[declared] for declared in model.decls()}
        unknowns = (node for node in names if isinstance(node, Unknown))
        return Model({u: values[names[u]].as_long() if names[u] in values else u.low for u in unknowns})

    @staticmethod
    def _count(solver: Any) -> int:
        counts = solver.statistics()
        return int(counts.get_key_value("rlimit count")) if "rlimit count" in counts.keys() else 0  # noqa: SIM118


def _lines(goal: Condition, names: dict[Unknown | Condition, str]) -> Iterator[str]:
    """The goal in SMT-LIB, with all that it depends on. Each node is written once, after its parts."""
    claims, stack = [goal], list[Unknown | Condition]([goal])
    meanings: list[Condition] = []
    while stack or meanings:
        if not stack:
            claims.append(meanings.pop())
            stack.append(claims[-1])
        node = stack[-1]
        if node in names:
            stack.pop()
        elif isinstance(node, Unknown):
            name = names[node] = f"x{len(names)}"
            yield f"(declare-const {name} Int)(assert (<= {_whole(node.low)} {name} {_whole(node.high)}))"
            meanings += [node.meaning] * (node.meaning is not TRUE)
        elif missing := [part for part in _parts(node) if part not in names]:
            stack += missing
        else:
            text = _text(node, names)
            name = names[node] = f"c{len(names)}"
            yield f"(define-const {name} Bool {text})"
    yield from (f"(assert {names[claim]})" for claim in claims)


def _parts(condition: Condition) -> list[Any]:
    if condition.kind == "at most":
        return [unknown for unknown, _ in condition.content[0]]
    return [condition.content] if condition.kind == "not" else list(condition.content)


def _text(condition: Condition, names: dict[Unknown | Condition, str]) -> str:
    if condition.kind == "at most":
        parts, most = condition.content
        return f"(<= (+ 0 {' '.join(f'(* {_whole(f)} {names[u]})' for u, f in parts)}) {_whole(most)})"
    inner = " ".join(names[part] for part in _parts(condition))
    return f"(not {inner})" if condition.kind == "not" else f"(and true {inner})"


def _whole(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"
