"""Numbers whose bits each follow one unknown that is 0 or 1. Triton lays out its tiles by shuffling the bits
of a thread's number, and this keeps the results exact."""

import operator

from wrapcheck.prove.terms import Term, Unknown, number, unknown

_OPERATORS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def counter(size: int) -> Term:
    """Any number below `size`, which is a power of two."""
    return sum((unknown(0, 1) * 2**k for k in range(size.bit_length() - 1)), number(0))


def combined(name: str, a: Term, b: Term) -> Term | None:
    """`and`, `or` or `xor`; None if an operand is no such number. Where two unknowns meet, any bit."""
    function, first, second = _OPERATORS[name], _flips(a), _flips(b)
    if first is None or second is None:
        return None
    mixed = 0
    for u, mask in first.items():
        mixed |= sum(mask & other for v, other in second.items() if v is not u)
    if mixed < 0:
        return None
    base = function(a.offset, b.offset) & ~mixed
    result = number(base)
    for u in first | second:
        flipped = function(a.offset ^ first.get(u, 0), b.offset ^ second.get(u, 0)) & ~mixed
        result += u.term * (flipped - base)
    return sum((unknown(0, 1) * 2**k for k in range(mixed.bit_length()) if mixed >> k & 1), result)


def _flips(term: Term) -> dict[Unknown, int] | None:
    """The bits that each unknown turns over, if no two turn the same."""
    flips, seen = {}, 0
    for u, factor in term.parts:
        mask = flips[u] = term.offset ^ (term.offset + factor)
        if (u.low, u.high) != (0, 1) or seen & mask:
            return None
        seen |= mask
    return flips
