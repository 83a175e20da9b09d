"""The cases that follow from what a task allows."""

import itertools
import math

import pytest

from labkit.ops.domain import INT_MAX, Domain, Size, modes
from wrapcheck import parse_shape

SIZES = {"a": Size(2, least=0), "b": Size(3), "c": Size(5)}


def shapes(cases):
    return [parse_shape(case["shape"]) for case in cases]


@pytest.mark.parametrize("axes", [axes for n in (1, 2, 3) for axes in itertools.combinations(range(3), n)])
def test_each_product_passes_32_bits_while_the_other_sizes_stay_small(axes):
    assert any(
        2**32 < math.prod(shape[k] for k in axes) < 1.01 * 2**32
        and all((shape[k] > 5) == (k in axes) and shape[k] > 1 for k in range(3))
        for shape in shapes(Domain("shape={a},{b},{c}", SIZES).large())
    )


def test_small_cases_have_every_mode_and_each_size_at_its_least():
    cases = list(Domain("shape={a},{b},{c}", SIZES, modes=modes(x="01", y=["{a+b}"])).small())
    assert {(case["x"], case["y"]) for case in cases[:2]} == {("0", "5"), ("1", "5")}
    assert {(0, 3, 5), (2, 1, 5), (1, 1, 1)} < set(shapes(cases))


def test_limits_are_reached_and_never_passed():
    domain = Domain("shape={a},{b}", {"a": Size(2, INT_MAX), "b": Size(3, 100)}, most=2**31)
    found = shapes([*domain.small(), *domain.large()])
    assert {(INT_MAX, 1), (2**31 // 3, 3), (2, 100)} < set(found)
    assert all(a <= INT_MAX and b <= 100 and a * b <= 2**31 for a, b in found)


def test_a_launcher_is_run_either_side_of_its_own_threshold():
    domain = Domain("shape={n}", {"n": Size(7)}, keeps_int=1000)
    assert shapes(domain.switches(lambda case: shapes([case]) <= [(123_456,)])) == [(123_456,), (123_457,)]
