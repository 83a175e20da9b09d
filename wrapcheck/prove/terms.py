"""Whole numbers as sums of unknowns, and conditions on them. Each sum carries bounds, which settle most
questions before the solver is asked."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

_ages = itertools.count()


class Unknown:
    """Any whole number within its bounds that meets `meaning`.

    Every question that mentions it takes both for granted, on every path. So whatever the older unknowns
    hold, some value must meet them. `inputs` are the unknowns that it is a function of, if it is one.
    """

    __slots__ = (
        "age",
        "divisions",
        "factors",
        "fixed_at",
        "high",
        "low",
        "meaning",
        "of_size",
        "products",
        "quotients",
    )

    def __init__(self, low: int, high: int, inputs: Sequence["Unknown"] = ()) -> None:
        self.age, self.low, self.high = next(_ages), low, max(low, high)
        self.meaning = TRUE
        self.fixed_at: int = max((u.fixed_at for u in inputs), default=self.age)  # the age that decides it
        self.of_size: bool = any(u.of_size for u in inputs)  # it depends on a size that varies
        self.factors: tuple[Unknown, ...] = (self,)  # several, if it stands for a product
        # What has been made of the sums or the products in which it is the youngest.
        self.quotients: dict[tuple[Key, int], Term] = {}
        self.divisions: dict[tuple[Key, Key], tuple[Term, Term]] = {}
        self.products: dict[tuple[Unknown, ...], Unknown] = {}

    @property
    def term(self) -> "Term":
        return Term(((self, 1),))


Parts = tuple[tuple[Unknown, int], ...]  # each with its factor, the oldest first
Key = tuple[Parts, int]


class Term:
    """A sum. `low` and `high` hold on the path that made it, and may be tighter than its unknowns allow."""

    __slots__ = ("high", "low", "offset", "parts")

    def __init__(self, parts: Parts = (), offset: int = 0) -> None:
        self.parts, self.offset = parts, offset
        self.low = self.high = offset
        for unknown, factor in parts:
            self.low += factor * (unknown.low if factor > 0 else unknown.high)
            self.high += factor * (unknown.high if factor > 0 else unknown.low)

    @property
    def key(self) -> Key:
        return self.parts, self.offset

    @property
    def unknowns(self) -> list[Unknown]:
        return [u for u, _ in self.parts]

    @property
    def of_size(self) -> bool:
        return any(u.of_size for u, _ in self.parts)

    @property
    def constant(self) -> int | None:
        return None if self.parts else self.offset

    @property
    def spacing(self) -> int:
        """Any two of its values differ by a multiple of this."""
        return math.gcd(*(factor for _, factor in self.parts))

    def fits(self, low: int, high: int) -> bool:
        return low <= self.low and self.high <= high

    def within(self, low: int, high: int) -> "Term":
        """The same sum, known to lie between these."""
        if self.fits(low, high) or not self.parts:
            return self
        low, high = max(low, self.low), min(high, self.high)
        if low == high:
            return number(low)
        term = Term(self.parts, self.offset)
        term.low, term.high = low, high
        return term

    def __add__(self, other: "Term | int") -> "Term":
        other = number(other)
        parts = self.parts or other.parts
        if self.parts and other.parts:
            factors = dict(self.parts)
            for unknown, factor in other.parts:
                factors[unknown] = factors.get(unknown, 0) + factor
            parts = tuple(sorted((part for part in factors.items() if part[1]), key=lambda p: p[0].age))
        return Term(parts, self.offset + other.offset).within(self.low + other.low, self.high + other.high)

    def __mul__(self, by: int) -> "Term":
        parts = tuple((unknown, factor * by) for unknown, factor in self.parts if by)
        return Term(parts, self.offset * by).within(*sorted((self.low * by, self.high * by)))

    def __neg__(self) -> "Term":
        return self * -1

    def __sub__(self, other: "Term | int") -> "Term":
        return self + -other

    def __le__(self, other: "Term | int") -> "Condition":
        gap = self - other
        if gap.high <= 0 or gap.low > 0:
            return truth(gap.high <= 0)
        step = gap.spacing
        return Condition("at most", (_divided(gap.parts, step), -gap.offset // step))

    def __lt__(self, other: "Term | int") -> "Condition":
        return self + 1 <= other

    def __ge__(self, other: "Term | int") -> "Condition":
        return ~(self < other)

    def __gt__(self, other: "Term | int") -> "Condition":
        return ~(self <= other)

    def between(self, low: "Term | int", high: "Term | int") -> "Condition":
        return (self >= low) & (self <= high)

    def equals(self, other: "Term | int") -> "Condition":
        return (self - other).between(0, 0)

    def mentioned(self) -> "Condition":
        """It always holds, and makes the solver give each of this sum's unknowns a value."""
        return all_of(Condition("at most", (((u, 1),), u.high)) for u in self.unknowns)

    def is_(self, other: "Term") -> "Condition":
        """Like `equals`, but trusts no bound: for an unknown's meaning, which every path shares."""
        return Term(*(Term(*self.key) - Term(*other.key)).key).between(0, 0)


def number(value: Term | int) -> Term:
    return value if isinstance(value, Term) else Term((), value)


def unknown(low: int, high: int) -> Term:
    return number(low) if low == high else Unknown(low, high).term


def _divided(parts: Parts, by: int) -> Parts:
    return parts if by == 1 else tuple((unknown, factor // by) for unknown, factor in parts)


class Condition:
    """A sum that is at most a number, all of some conditions, or the opposite of that."""

    __slots__ = ("_hash", "_opposite", "content", "kind")

    def __init__(self, kind: Literal["at most", "all", "not"], content: Any) -> None:
        self.kind, self.content = kind, content
        self._hash = hash(frozenset(content) if kind == "all" else content)
        self._opposite: Condition | None = content if kind == "not" else None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Condition) or (self._hash, self.kind) != (other._hash, other.kind):
            return False
        return (
            set(self.content) == set(other.content) if self.kind == "all" else self.content == other.content
        )

    def __invert__(self) -> "Condition":
        if self._opposite is None:
            if self.kind == "at most":
                self._opposite = Condition("at most", (_divided(self.content[0], -1), -self.content[1] - 1))
            else:
                self._opposite = Condition("not", self)
            self._opposite._opposite = self
        return self._opposite

    def __and__(self, other: "Condition") -> "Condition":
        return all_of((self, other))

    def __or__(self, other: "Condition") -> "Condition":
        return ~(~self & ~other)

    def __xor__(self, other: "Condition") -> "Condition":
        return FALSE if self == other else (self & ~other) | (~self & other)

    def mentions(self, wanted: Unknown) -> bool:
        """Whether the unknown is in one of its own sums."""
        pending, seen = [self], {self}
        for part in pending:
            if part.kind == "at most":
                if any(u is wanted for u, _ in part.content[0]):
                    return True
            else:
                inner = [c for c in ([part.content] if part.kind == "not" else part.content) if c not in seen]
                seen.update(inner)
                pending += inner
        return False

    @property
    def inner(self) -> list[Any]:
        """The unknowns or the conditions that it is made of."""
        if self.kind == "at most":
            return [u for u, _ in self.content[0]]
        return [self.content] if self.kind == "not" else list(self.content)

    @property
    def members(self) -> tuple["Condition", ...]:
        return self.content if self.kind == "all" else (self,)


TRUE = Condition("all", ())
FALSE = ~TRUE


def truth(value: object) -> Condition:
    return TRUE if value else FALSE


def either_way() -> Condition:
    return unknown(0, 1) <= 0


def all_of(conditions: Iterable[Condition]) -> Condition:
    members = dict.fromkeys(member for condition in conditions for member in condition.members)
    if any(all(part in members for part in (~member).members) for member in members):
        return FALSE
    return next(iter(members)) if len(members) == 1 else Condition("all", tuple(members)) if members else TRUE


def unknowns_in(condition: Condition) -> list[Unknown]:
    """Those that it depends on, through their meanings and their factors too."""
    pending: dict[Unknown | Condition, None] = {condition: None}
    nodes = [*pending]
    for node in nodes:
        inner: Iterable[Unknown | Condition]
        inner = [node.meaning, *node.factors] if isinstance(node, Unknown) else node.inner
        for part in inner:
            if part not in pending:
                pending[part] = None
                nodes.append(part)
    return [node for node in nodes if isinstance(node, Unknown)]


def any_of(conditions: Iterable[Condition]) -> Condition:
    return ~all_of(~condition for condition in conditions)


class Guard:
    """What holds on a path, with the bounds that follow from it."""

    __slots__ = ("condition", "limits")

    def __init__(self, condition: Condition = TRUE, limits: dict[Parts, int] | None = None) -> None:
        self.condition, self.limits = condition, limits or {}

    def given(self, condition: Condition) -> "Guard | None":
        """None if it plainly cannot hold here."""
        guard = Guard(self.condition & condition, dict(self.limits))
        for member in condition.members:
            if member.kind == "at most":
                parts, most = member.content
                if guard.tighten(Term(parts)).low > most:
                    return None
                guard.limits[parts] = min(most, guard.limits.get(parts, most))
        return None if guard.condition is FALSE else guard

    def learn(self, condition: Condition) -> None:
        """Takes in what has been shown to follow."""
        self.limits = (self.given(condition) or self).limits

    def tighten(self, term: Term) -> Term:
        if not (term.parts and self.limits):
            return term
        least, most = self._bounds(term.parts)
        if term.parts[1:]:
            each = [self._bounds((part,)) for part in term.parts]
            least, most = max(least, sum(low for low, _ in each)), min(most, sum(high for _, high in each))
        return term.within(least + term.offset, most + term.offset)

    def _bounds(self, parts: Parts) -> tuple[int, int]:
        whole = Term(parts)
        step = whole.spacing
        most, least = (self.limits.get(_divided(parts, by)) for by in (step, -step))
        return whole.low if least is None else -least * step, whole.high if most is None else most * step

    @staticmethod
    def join(guards: list["Guard"]) -> tuple["Guard", list[Condition]]:
        """What holds where these paths meet, and what tells each from the others there."""
        first, others = guards[0], [set(guard.condition.members) for guard in guards[1:]]
        shared = dict.fromkeys(m for m in first.condition.members if all(m in other for other in others))
        own = [all_of(m for m in guard.condition.members if m not in shared) for guard in guards]
        limits = {
            parts: max(guard.limits[parts] for guard in guards)
            for parts in first.limits
            if all(parts in guard.limits for guard in guards)
        }
        return Guard(all_of([*shared, _one_of(own)]), limits), own


def _one_of(ways: list[Condition]) -> Condition:
    """`any_of`, after joining two ways that differ only in one branch, so that nested branches cancel."""
    for a, b in itertools.combinations(ways, 2) if 2 < len(ways) <= 16 else ():
        shared = [member for member in a.members if member in b.members]
        rests = (all_of(m for m in way.members if m not in shared) for way in (a, b))
        if any_of(rests) is TRUE:
            return _one_of([*(way for way in ways if way not in (a, b)), all_of(shared)])
    return any_of(ways)
