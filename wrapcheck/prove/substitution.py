"""Restates a condition of one thread for another."""

from wrapcheck.prove.products import expanded
from wrapcheck.prove.terms import Condition, Term, Unknown, all_of, number


class Substitution:
    """Replaces some unknowns by terms within their bounds, and later ones by copies with their meaning.

    Those that were settled before any of them, as the sizes are, stay.
    """

    def __init__(self, values: dict[Unknown, Term], since: int | None = None) -> None:
        self.values = dict(values)
        self.since = min((u.age for u in values), default=0) if since is None else since
        self.done: dict[Condition, Condition] = {}

    def term(self, term: Term) -> Term:
        return sum((self._unknown(u) * factor for u, factor in term.parts), number(term.offset))

    def _unknown(self, u: Unknown) -> Term:
        if u.fixed_at < self.since:
            return u.term
        if u not in self.values and u.factors[1:]:
            product = number(1)
            for factor in u.factors:
                product = expanded(product, self._unknown(factor))
            self.values[u] = product
        elif u not in self.values:
            copy = Unknown(u.low, u.high)
            copy.of_size, self.values[u] = u.of_size, copy.term
            copy.meaning = self.condition(u.meaning)
        return Term(*self.values[u].key)

    def condition(self, condition: Condition) -> Condition:
        if condition not in self.done:
            if condition.kind == "at most":
                self.done[condition] = self.term(Term(condition.content[0])) <= condition.content[1]
            elif condition.kind == "not":
                self.done[condition] = ~self.condition(condition.content)
            else:
                self.done[condition] = all_of(map(self.condition, condition.members))
        return self.done[condition]
