"""Products of unknowns, for sizes that vary and for loops whose step is no constant.

A product of sums is multiplied out, and each product of unknowns is one more unknown. So equal polynomials
are equal sums. The solver is not told that such an unknown is a product. It gets only linear facts that hold
of every product, so it may find too many solutions, and never too few.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wrapcheck.prove.terms import Key, Parts, Term, Unknown, number

_MAX_PARTS = 48  # of a product that is multiplied out
_MAX_DEGREE = 6


class Lemma(NamedTuple):
    """`product` is `left * right`. While `right` is not negative, it has the sign of `left`, and is at least
    as far from 0 as `right` is unless `left` is 0."""

    left: Term
    right: Term
    product: Term


def monomial(factors: Iterable[Unknown]) -> Term:
    """The product of unknowns that are no products themselves."""
    ordered = tuple(sorted(factors, key=lambda u: u.age))
    if len(ordered) < 2:
        return ordered[0].term if ordered else number(1)
    known = ordered[-1].products
    if ordered not in known:
        ends = [math.prod(corner) for corner in itertools.product(*((u.low, u.high) for u in ordered))]
        is_square = all(times % 2 == 0 for times in Counter(ordered).values())
        known[ordered] = Unknown(max(min(ends), 0) if is_square else min(ends), max(ends), ordered)
        known[ordered].factors = ordered
    return known[ordered].term


def can_expand(a: Term, b: Term) -> bool:
    degree = sum(max((len(u.factors) for u in term.unknowns), default=0) for term in (a, b))
    return len(a.parts) * len(b.parts) <= _MAX_PARTS and degree <= _MAX_DEGREE


def expanded(a: Term, b: Term) -> Term:
    if not (a.parts and b.parts):
        return a * b.offset if a.parts else b * a.offset
    result = Term(a.parts) * b.offset + Term(*b.key) * a.offset
    for (u, f), (v, g) in itertools.product(a.parts, b.parts):
        result += monomial(u.factors + v.factors) * (f * g)
    ends = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return result.within(max(min(ends), 0) if a.key == b.key else min(ends), max(ends))


def split(term: Term, by: Unknown) -> tuple[Term, Term]:
    """The two sums with which `term` is `first * by + second`, and no part of the second has that factor."""
    first, second, wanted = number(0), number(term.offset), Counter(by.factors)
    for u, factor in term.parts:
        if wanted <= Counter(u.factors):
            first += monomial((Counter(u.factors) - wanted).elements()) * factor
        else:
            second += u.term * factor
    return first, second


def lemmas(bounds: Sequence[tuple[Parts, int]], unknowns: Sequence[Unknown]) -> list[Lemma]:
    """For a question with these unknowns, in which these sums are compared with these numbers."""
    found: dict[tuple[Key, Key], Lemma] = {}
    products = dict.fromkeys(u for u in unknowns if u.factors[1:])
    for left, right in itertools.chain(_of_sums(bounds), _of_products(products, bounds)) if products else ():
        if left.parts and right.high > 0 and (left.key, right.key) not in found:
            found[left.key, right.key] = Lemma(left, right, expanded(left, right))
    return list(found.values())


def _of_sums(bounds: Sequence[tuple[Parts, int]]) -> Iterator[tuple[Term, Term]]:
    """Takes one dimension after another out of each sum, as an index is built: `(n * C + c) * W + w`.

    What is left of a sum is also compared with what is left of each lone product, such as a tensor's size.
    """
    left_of: dict[Unknown, dict[Parts, None]] = defaultdict(dict)
    for parts, _ in bounds:
        steps = list(_dimensions(Term(parts)))
        yield from ((left, by.term) for left, by in steps)
        for left, by in steps[:1]:
            left_of[by][_reduced(left)] = None
    lone = dict.fromkeys(u for parts, _ in bounds for u, _ in parts if all(v.of_size for v in u.factors))
    for by, sums in left_of.items():
        sizes = [split(u.term, by)[0] for u in lone if by in u.factors and u is not by]
        for parts, size in itertools.product((parts for parts in sums if parts[1:]), sizes):
            gap = Term(parts) - size
            yield gap, by.term
            yield from ((left, inner.term) for left, inner in _dimensions(gap))


def _dimensions(term: Term) -> Iterator[tuple[Term, Unknown]]:
    while products := [u for u in term.unknowns if u.factors[1:]]:
        counts = Counter(factor for u in products for factor in dict.fromkeys(u.factors))
        by = max(counts, key=lambda u: (counts[u], u.of_size, -u.age))
        term = split(term, by)[0]
        yield term, by


def _reduced(term: Term) -> Parts:
    """Its unknowns' factors with no common divisor, and the last of them positive."""
    step = term.spacing if term.parts[-1][1] > 0 else -term.spacing
    return tuple((u, factor // step) for u, factor in term.parts)


def _of_products(
    products: Iterable[Unknown], bounds: Sequence[tuple[Parts, int]]
) -> Iterator[tuple[Term, Term]]:
    """Bounds each factor of each product, and orders two products that differ in one factor."""
    limits = defaultdict(list)
    for parts, most in bounds:
        if len(parts) == 1 and not parts[0][0].factors[1:]:
            limits[parts[0][0]].append(most * parts[0][1])
    pending, beside = list(products), defaultdict[Unknown, list[Unknown]](list)
    for product in pending:
        for u in dict.fromkeys(product.factors):
            rest = split(product.term, u)[0]
            (other,) = rest.unknowns
            if other.factors[1:] and other not in pending:
                pending.append(other)
            for limit in (u.low, u.high, *limits[u][:4], *([0] if u.low < 0 else [])):
                yield u.term - limit, rest
            yield from ((u.term - v.term, rest) for v in beside[other])
            beside[other].append(u)
