import itertools
import operator
import random

import pytest

from wrapcheck.prove.bits import combined
from wrapcheck.prove.terms import Unknown, number


def values(term, given):
    """With each bit that is not given as 0 and as 1."""
    free = [u for u, _ in term.parts if u not in given]
    ways = (
        given | dict(zip(free, bits, strict=True)) for bits in itertools.product((0, 1), repeat=len(free))
    )
    return {term.offset + sum(factor * way[u] for u, factor in term.parts) for way in ways}


@pytest.mark.parametrize(
    ("name", "function"), [("and", operator.and_), ("or", operator.or_), ("xor", operator.xor)]
)
def test_the_true_result_is_always_among_those_allowed(name, function):
    draw, bits, exact = random.Random(0), [Unknown(0, 1) for _ in range(3)], 0
    for _ in range(1000):
        a, b = (
            sum(
                (u.term * draw.choice([0, 0, 1, 2, 4, 6, 16, -1, -8]) for u in bits),
                number(draw.randint(-9, 9)),
            )
            for _ in range(2)
        )
        if result := combined(name, a, b):
            exact += all(u in bits for u, _ in result.parts)
            for chosen in itertools.product((0, 1), repeat=3):
                given = dict(zip(bits, chosen, strict=True))
                assert function(*values(a, given), *values(b, given)) in values(result, given)
    assert exact > 10
