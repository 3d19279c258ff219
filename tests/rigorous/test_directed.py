"""Directed rounding against fractions, out to the ends of the doubles."""

import itertools
import math
import sys
from fractions import Fraction

import numpy as np

from momentsos.rigorous import directed

LARGEST = sys.float_info.max
_RNG = np.random.default_rng(0)
SIZES = [
    *(5e-324, 1.5e-323, 1e-310, sys.float_info.min, 1e-300, 1e-280, 1.1e-280, 3e-162, 1e-140),
    *(2.0**-53, 0.1, 1 / 3, 1 - 2.0**-53, 1.0, 1 + 2.0**-52, 2.0, 3.0, 2.0**53, 1.5e154),
    *(2.0**970, 3 * 2.0**970, LARGEST / 2, math.nextafter(LARGEST, 0), LARGEST),
    *(_RNG.random(12) * 10.0 ** _RNG.integers(-300, 300, 12)).tolist(),
    *_RNG.random(12).tolist(),
]
FINITE = [0.0, *SIZES, *(-size for size in SIZES)]


def assert_just_above(found, truth):
    """It is no lower, and is within a few digits unless the range of doubles prevents that."""
    assert found >= truth
    if 1e-250 < abs(truth) < LARGEST / 2:
        assert Fraction(found) - truth <= abs(truth) / 2**50
        assert found == truth or float(truth) != truth, "an exact result must stay exact"


def test_sums_and_products_are_rounded_up():
    for left, right in itertools.product(FINITE, repeat=2):
        assert_just_above(directed.sum_above(left, right), Fraction(left) + Fraction(right))
        assert_just_above(directed.product_above(left, right), Fraction(left) * Fraction(right))


def test_quotients_are_rounded_up():
    for top, bottom in itertools.product(FINITE, SIZES):
        found = directed.quotient_above(top, bottom)
        truth = Fraction(top) / Fraction(bottom)
        assert found >= truth
        if abs(top) > 1e-250:
            assert_just_above(found, truth)


def test_roots_enclose_the_truth():
    for value in [0.0, 9.0, *SIZES]:
        below = directed.root_below(value)
        above = directed.root_above(value)
        assert 0 <= below <= above <= below * (1 + 1e-15)
        assert Fraction(below) ** 2 <= value <= Fraction(above) ** 2
    assert directed.root_below(9.0) == directed.root_above(9.0) == 3


def test_infinity_stands_for_a_missing_bound():
    inf = math.inf
    assert directed.product_above(0.0, inf) == directed.quotient_above(-1.0, inf) == 0
    assert directed.sum_above(inf, -LARGEST) == directed.sum_above(inf, -inf) == inf
    assert directed.product_above(-5e-324, -inf) == directed.root_above(inf) == inf
    assert directed.product_above(-1.0, inf) == -LARGEST


def test_the_greatest_product_is_at_a_corner():
    ends = [-math.inf, -3.0, -0.1, 0.0, 1 / 3, math.inf]
    pairs = itertools.combinations_with_replacement(ends, 2)
    intervals = [(low, high) for low, high in pairs if low < math.inf and high > -math.inf]
    far = {-math.inf: -(10**400), math.inf: 10**400}
    for first, second in itertools.product(intervals, repeat=2):
        corners = itertools.product(first, second)
        truth = max(Fraction(far.get(a, a)) * Fraction(far.get(z, z)) for a, z in corners)
        assert_just_above(directed.greatest_product(*first, *second), truth)
