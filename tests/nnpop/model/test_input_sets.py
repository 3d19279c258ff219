"""Polytopes and ellipsoids, against HiGHS, closed forms and fractions."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import nnpop
from momentsos import InputError, TooLargeError
from nnpop.model.domains import inside
from nnpop.model.literals import fractions


def random_polytope(seed, *, is_flat=False):
    """With inputs of very different sizes, and a point that is well inside."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 7))
    units = 10.0 ** rng.integers(-4, 5, size)
    normals = rng.normal(size=(int(rng.integers(1, 12)), size)).round(int(rng.integers(0, 3)))
    point = rng.uniform(-0.5, 0.5, size)
    limits = normals @ point + rng.uniform(0.05, 0.6, len(normals))
    if is_flat:
        tie = rng.normal(size=size)
        normals = np.vstack([normals, tie, -tie])
        limits = np.append(limits, [tie @ point, -(tie @ point)])
    return nnpop.Polytope(normals / units, limits, -units, units), normals, limits, units


@pytest.mark.parametrize("is_flat", [False, True])
def test_linear_bounds_on_polytopes_are_those_of_highs(is_flat):
    for seed in range(12):
        polytope, normals, limits, units = random_polytope(seed, is_flat=is_flat)
        rows = np.random.default_rng(seed).normal(size=(4, len(units))).round(seed % 3)
        truth = np.array([linprog(row, normals, limits, bounds=(-1, 1)).fun for row in rows])
        least = polytope.least(rows / units)
        assert (least <= truth + 1e-13).all()
        assert least == pytest.approx(truth, abs=1e-8)
        attained = np.vecdot(rows / units, polytope.lowest_points(rows / units))
        assert attained == pytest.approx(truth, abs=1e-8)
        assert polytope.is_flat == is_flat


@pytest.mark.parametrize("is_flat", [False, True])
def test_any_point_is_brought_into_a_polytope(is_flat):
    for seed in range(12):
        polytope, normals, limits, units = random_polytope(seed, is_flat=is_flat)
        wild = np.random.default_rng(seed).normal(size=(4, len(units))) * 3 * units
        for near in polytope.nearest(wild):
            point = inside(polytope, near)
            assert (normals @ (point / units) <= limits + 1e-12).all()
            exact = polytope.exact_point(point)
            assert polytope.contains_exactly(exact)
            assert (np.abs(exact - fractions(point)) <= polytope.meant(point).radius).all()


def test_parts_of_a_polytope_are_cut_or_proved_empty():
    triangle = nnpop.Polytope([[1, 1], [-1, 0], [0, -1]], [1, 0, 0])
    assert np.ravel(triangle.outer) == pytest.approx([0, 0, 1, 1])
    parts = triangle.parts(np.array([[0.75, 0.25], [0.8, 0.8], [0.1, 0.1]]), np.full((3, 2), 0.1))
    assert parts.is_empty.tolist() == [False, True, False]
    assert parts[np.array([0, 2])].least(-np.ones((2, 2))) == pytest.approx([-1, -0.4])


def test_a_polytope_means_its_decimals():
    # The double nearest to 1/10 is above it, and that nearest to 3/10 below.
    polytope = nnpop.Polytope([[1, 1]], [0.1], 0, 1)
    assert not polytope.contains(np.array([0.1, 0.0]))
    assert polytope.contains_exactly(np.array([Fraction(1, 10), Fraction(0)]))
    wider = nnpop.Polytope([[1, 1]], [0.3], 0, 1)
    assert Fraction(wider.least(-np.ones((1, 2)))[0]) <= -Fraction(3, 10)


def test_strict_sides_and_open_ends_are_left_out():
    polytope = nnpop.Polytope([[1, 1]], [1], 0, 1, strict=True, open_ends=(True, False))
    for point, is_inside in ([0.5, 0.5], False), ([0.0, 0.5], False), ([0.25, 0.5], True):
        assert polytope.contains(np.array(point)) == is_inside
        assert polytope.contains_exactly(fractions(point)) == is_inside


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (([[1, 1], [-1, -1]], [0, -1], -5, 5), "empty"),
        (([[1, 1], [-1, 0], [0, -1]], [-1, 0, 0]), "empty"),
        (([[0, 0]], [-1], 0, 1), "empty"),
        (([[1, 1]], [1], 1, 0), "empty"),
        (([[1, 1], [-1, 0]], [1, 0]), "must be bounded"),
        (([[1, 0], [-1, 0]], [1, 0]), "input 1 has no lower bound"),
        (([1, 1], [1]), "shapes"),
        (([[1, 1]], [1], [0, 0, 0], 1), "as many bounds"),
        (([[1, np.nan]], [1], 0, 1), "A"),
    ],
)
def test_bad_polytopes_are_refused(arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        nnpop.Polytope(*arguments)


def test_a_huge_polytope_is_refused():
    with pytest.raises(TooLargeError, match="limit"):
        nnpop.Polytope(np.ones((200, 200)), np.ones(200), 0, 1)


def test_linear_bounds_on_ellipsoids_hold_in_fractions():
    rng = np.random.default_rng(0)
    for _ in range(20):
        matrix = rng.normal(size=(2, 2)) * 10.0 ** rng.integers(-4, 5, 2)
        offset = rng.normal(size=2) * 100
        ellipsoid = nnpop.Ellipsoid(matrix, offset)
        (a, b), (c, d) = fractions(matrix)
        inverse = np.array([[d, -b], [-c, a]]) / (a * d - b * c)
        rows = np.vstack([rng.normal(size=(3, 2)), np.eye(2)])
        bounds = np.append(ellipsoid.least(rows[:3]), ellipsoid.outer[0])
        for row, least in zip(fractions(rows) @ inverse, bounds, strict=True):
            reach = -row @ fractions(offset) - Fraction(least)
            assert reach > 0
            assert row @ row <= reach**2 <= row @ row * Fraction(1.000001)
        for point in ellipsoid.nearest(rng.normal(size=(3, 2)) * 1e6):
            assert ellipsoid.contains_exactly(fractions(inside(ellipsoid, point)))


def test_parts_of_an_ellipsoid_hold_its_points():
    ellipsoid = nnpop.Ellipsoid([[2, 1], [0, 1]], [1, 0])
    rng = np.random.default_rng(0)
    points = ellipsoid.nearest(rng.normal(size=(50, 2)) * 3)
    parts = ellipsoid.parts(points + rng.uniform(-0.1, 0.1, (50, 2)), np.full((50, 2), 0.1))
    rows = rng.normal(size=(50, 2))
    assert (parts.least(rows) <= np.vecdot(rows, points)).all()
    assert ellipsoid.parts(np.array([[0.1, 0.9]]), np.full((1, 2), 0.1)).is_empty.all()


@pytest.mark.parametrize(
    ("matrix", "complaint"),
    [
        ([[1, 1], [1, 1]], "unbounded"),
        ([[0.1, 0.2], [0.3, 0.6]], "unbounded"),
        ([[1, 1]], "square"),
    ],
)
def test_bad_ellipsoids_are_refused(matrix, complaint):
    with pytest.raises(InputError, match=complaint):
        nnpop.Ellipsoid(matrix, [0, 0])
