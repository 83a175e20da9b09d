"""What is not a sum, as a new unknown with a linear meaning. Some of these allow more values than the
operation can give, and none allows fewer."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wrapcheck.model.expressions import Varying
from wrapcheck.prove.bits import combined
from wrapcheck.prove.products import can_expand, expanded, split
from wrapcheck.prove.terms import FALSE, Condition, Guard, Term, Unknown, all_of, number, unknown

_MAX_RUNS = 3  # of ones in a mask that is followed exactly


def limits(bits: int, signed: bool) -> tuple[int, int]:
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)


def floor(term: Term, by: int) -> Term:
    """`term // by`, for a positive `by`."""
    whole = Term(tuple((u, f // by) for u, f in term.parts if f % by == 0), term.offset // by)
    rest = Term(tuple(part for part in term.parts if part[1] % by), term.offset % by)
    if term.low // by == term.high // by:
        return number(term.low // by)
    if rest.low // by == rest.high // by:
        return (whole + rest.low // by).within(term.low // by, term.high // by)
    known, key = rest.parts[-1][0].quotients, (rest.key, by)
    if key not in known:
        quotient = Unknown(rest.low // by, rest.high // by, rest.unknowns)
        quotient.meaning = (rest - quotient.term * by).between(0, by - 1)
        known[key] = quotient.term
    return (whole + known[key]).within(term.low // by, term.high // by)


def modulo(term: Term, by: int) -> Term:
    return (term - floor(term, by) * by).within(0, by - 1)


def wrapped(term: Term, bits: int, signed: bool) -> Term:
    low, high = limits(bits, signed)
    return term if term.fits(low, high) else modulo(term - low, 2**bits) + low


def choice(options: Sequence[tuple[Condition, Term]]) -> Term:
    """The term whose condition holds. No two may hold at once, and each must bring its term's bounds."""
    options = [option for option in options if option[0] is not FALSE] or options[:1]
    terms = [term for _, term in options]
    low, high = min(term.low for term in terms), max(term.high for term in terms)
    shared = Term(tuple(p for p in terms[0].parts if all(p in t.parts for t in terms)), terms[0].offset)
    rests = [Term(*(Term(*term.key) - shared).key) for term in terms]
    step = math.gcd(*(math.gcd(rest.spacing, rest.offset) for rest in rests))
    if not step:
        return shared.within(low, high)
    least = max(min(rest.low for rest in rests), low - shared.high)
    most = min(max(rest.high for rest in rests), high - shared.low)
    chosen = Unknown(-(-least // step), most // step)
    chosen.of_size = any(rest.of_size for rest in rests)
    pairs = zip(options, rests, strict=True)
    chosen.meaning = all_of(~when | (chosen.term * step).is_(rest) for (when, _), rest in pairs)
    return (shared + chosen.term * step).within(low, high)


def pick(guard: Guard, when: Condition, a: Term, b: Term) -> Term:
    ways = ((guard.given(when), a), (guard.given(~when), b))
    return choice([(way.condition, way.tighten(term)) for way, term in ways if way] or [(FALSE, a)])


def product(guard: Guard, a: Term, b: Term) -> Term:
    """With a size in it, a polynomial. Otherwise, anything between the planes through the corners of the two
    sums' bounds, which is quicker to ask about."""
    if not (a.parts and b.parts) or ((a.of_size or b.of_size) and can_expand(a, b)):
        return expanded(a, b)
    steps = [math.gcd(term.spacing, term.offset) for term in (a, b)]
    a, b = floor(a, steps[0]), floor(b, steps[1])
    corners = list(itertools.product(enumerate((a.low, a.high)), enumerate((b.low, b.high))))
    values = [x * y for (_, x), (_, y) in corners]
    result = Unknown(max(min(values), 0) if a.key == b.key else min(values), max(values))
    gaps = [((result.term - a * y - b * x + x * y), i == j) for (i, x), (j, y) in corners]
    result.meaning = ~guard.condition | all_of(gap >= 0 if above else gap <= 0 for gap, above in gaps)
    return result.term * math.prod(steps)


def divided(guard: Guard, a: Term, b: Term) -> tuple[Term, Term]:
    """The quotient and the remainder, where `a` is not negative and `b` is positive."""
    if b.constant is not None:
        return floor(a, b.constant), modulo(a, b.constant)
    if b.of_size and can_expand(unknown(0, 1), b):
        quotient_, rest_ = _divided_by_size(Term(*a.key), Term(*b.key))
        return quotient_.within(a.low // b.high, a.high // b.low), rest_.within(0, min(a.high, b.high - 1))
    quotient, rest = Unknown(a.low // b.high, a.high // b.low), Unknown(0, min(a.high, b.high - 1))
    adds_up = (product(guard, quotient.term, b) + rest.term).equals(a)
    quotient.meaning = rest.meaning = ~guard.condition | (adds_up & (rest.term < b))
    return quotient.term, rest.term


def _divided_by_size(a: Term, b: Term) -> tuple[Term, Term]:
    """It trusts no path's bounds, so that the launch, the launcher and the kernel can share the result."""
    if len(b.parts) == 1 and not b.offset:
        ((by, factor),) = b.parts
        whole, rest = split(a, by)
        if rest.constant == 0 and math.gcd(whole.spacing, whole.offset) % factor == 0 and factor > 0:
            return floor(whole, factor), rest
    inputs = a.unknowns + b.unknowns
    known = max(inputs, key=lambda u: u.age).divisions
    if (a.key, b.key) not in known:
        quotient = Unknown(0, a.high // max(b.low, 1), inputs).term
        rest = Unknown(0, min(a.high, b.high - 1), inputs).term
        meaning = (a < 0) | (b < 1) | ((expanded(quotient, b) + rest).is_(a) & (rest < b))
        quotient.unknowns[0].meaning = rest.unknowns[0].meaning = meaning
        known[a.key, b.key] = quotient, rest
    return known[a.key, b.key]


def power(count: Term, bits: int) -> Term:
    """2 to the `count`. A shift by more than the width does what one by the width does."""
    return unknown(2 ** min(max(count.low, 0), bits), 2 ** min(max(count.high, 0), bits))


def masked(term: Term, mask: int) -> Term:
    if mask < 0:
        kept = term - masked(term, ~mask)
        return kept.within(0, term.high) if term.low >= 0 else kept
    edges = [bit for bit in range(mask.bit_length() + 1) if (mask ^ mask << 1) >> bit & 1]
    if len(edges) > 2 * _MAX_RUNS:
        return unknown(0, mask >> edges[0]) * 2 ** edges[0]
    result = number(0)
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        result += modulo(floor(term, 2**start), 2 ** (stop - start)) * 2**start
    return result


def bitwise(name: str, a: Term, b: Term) -> Term:
    """`and`, `or` or `xor`, on numbers with as many bits as they need."""
    if exact := combined(name, a, b):
        return exact
    if a.constant is not None or b.constant is not None:
        both = masked(a, b.offset) if a.parts else masked(b, a.offset)
        return both if name == "and" else a + b - both * (1 if name == "or" else 2)
    positive = [term for term in (a, b) if term.low >= 0]
    if not positive:
        size = 2 ** max(abs(end).bit_length() for term in (a, b) for end in (term.low, term.high))
        return unknown(-size, size - 1)
    small = min(positive, key=lambda term: term.high)
    large, size = b if small is a else a, 2 ** small.high.bit_length()
    if math.gcd(large.spacing, large.offset) % size == 0:
        return number(0) if name == "and" else a + b
    if name == "and":
        return unknown(0, small.high)
    return floor(large, size) * size + unknown(0, size - 1)


def _operator(
    function: Callable[[Guard, Term, Term], Term], swapped: bool = False
) -> Callable[..., "Symbolic"]:
    def apply(self: "Symbolic", other: Any) -> "Symbolic":
        terms = self.term, other.term if isinstance(other, Symbolic) else term_of(other)
        return type(self)(self.guard, function(self.guard, *(terms[::-1] if swapped else terms)))

    return apply


def term_of(value: Any) -> Term:
    """Of a whole number in a launch's description, which may depend on sizes that vary."""
    term: Term = value.term if isinstance(value, Varying) else number(value.__index__())
    return term


def _floor_division(guard: Guard, a: Term, b: Term) -> tuple[Term, Term]:
    if b.low <= 0 or (b.parts and a.low < 0):
        raise TypeError("the signs of this division are not known")
    return divided(guard, a, b)


class Symbolic:
    """A term with Python's operators, so that a function which was written for arrays can be applied to it.

    Whatever it cannot follow raises an exception.
    """

    def __init__(self, guard: Guard, term: Term) -> None:
        self.guard, self.term = guard, term

    __add__ = __radd__ = _operator(lambda _, a, b: a + b)
    __sub__, __rsub__ = (_operator(lambda _, a, b: a - b, swapped) for swapped in (False, True))
    __mul__ = __rmul__ = _operator(product)
    __floordiv__ = _operator(lambda guard, a, b: _floor_division(guard, a, b)[0])
    __mod__ = _operator(lambda guard, a, b: _floor_division(guard, a, b)[1])
    minimum = _operator(
        lambda guard, a, b: pick(guard, a <= b, a, b).within(min(a.low, b.low), min(a.high, b.high))
    )
    maximum = _operator(
        lambda guard, a, b: pick(guard, a >= b, a, b).within(max(a.low, b.low), max(a.high, b.high))
    )

    def __neg__(self) -> "Symbolic":
        return self * -1

    def __invert__(self) -> "Symbolic":
        return -self - 1

    def __array_ufunc__(self, ufunc: Any, _method: str, a: Any, b: Any) -> Any:
        function = {np.minimum: Symbolic.minimum, np.maximum: Symbolic.maximum}[ufunc]
        return function(a, b) if a is self else function(b, a)

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("not an array")

    __eq__ = __ne__ = __bool__ = __array__ = __array_function__ = _refuse
