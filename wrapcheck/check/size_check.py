"""Finds a short condition on the sizes under which a launch is proved. No size is below 1."""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Mapping

from wrapcheck.model.report import Bound
from wrapcheck.prove import AllSizes, NotFollowed, Ranges

_MAX_BOUNDS = 4
_MAX_MARGIN = 4  # how many times below the failing shape the nearest bound may lie
_HARDLY_STRICTER = 1.001


def size_check(
    proof: AllSizes, ranges: Ranges, prove: Callable[[Ranges], AllSizes], failing: Mapping[str, int]
) -> list[Bound] | None:
    """`proof` is for `ranges`, and `prove` makes another. None if it would be long or far too strict."""
    bounds = proof.bounds()
    lone = [bound for bound in bounds or () if len(bound.names) == 1]
    if bounds and 0 < len(lone) < len(bounds):
        # Once no size wraps by itself, the solver sees the products much more exactly.
        narrower = {
            name: (low, min([high, *(bound.most for bound in lone if bound.names == (name,))]))
            for name, (low, high) in ranges.items()
        }
        with contextlib.suppress(NotFollowed):
            rest = prove(narrower).bounds()
            bounds = bounds if rest is None else lone + rest
    bounds = _shortened(bounds) if bounds else []
    products = ((bound.most, math.prod(failing[name] for name in bound.names)) for bound in bounds)
    is_near = any(most < product <= _MAX_MARGIN * (most + 1) for most, product in products)
    return bounds if is_near and len(bounds) <= _MAX_BOUNDS else None


def _shortened(bounds: list[Bound]) -> list[Bound]:
    """A bound is tightened a little if it can then stand for others, as `a * b <= n` does for `a <= n`."""

    def tightened(bound: Bound) -> Bound:
        near = (other for other in bounds if bound.most <= other.most * _HARDLY_STRICTER)
        return Bound(bound.names, min(other.most for other in near if _has_factors(bound, other)))

    tight = list(dict.fromkeys(map(tightened, bounds)))
    return [
        bound
        for bound in tight
        if not any(
            other != bound and _has_factors(other, bound) and other.most <= bound.most for other in tight
        )
    ]


def _has_factors(bound: Bound, of: Bound) -> bool:
    return Counter(of.names) <= Counter(bound.names)
