"""Symmetries are found, keep an optimum, and are accepted only where they hold."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from both_checkers import assert_agreed, assert_refused, feasible_points, ints, least_value, trunk

import momentsos as ms
from momentsos.algebra.evaluation import evaluate
from momentsos.presolve import symmetry
from momentsos.presolve.symmetry import with_fixed_spin, with_symmetry_broken
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import Cutoff, Representatives, Symmetry
from momentsos.proof.lemmas.symmetry import orbits


def spread(count):
    x = ms.variables("x", (count, 2), lower=0, upper=1)
    t = ms.variables("t")
    pairs = itertools.combinations(range(count), 2)
    return ms.maximize(t, [((x[i] - x[j]) ** 2).sum() >= t for i, j in pairs])


def group_order(derivation):
    lemma = derivation.lemmas[-1]
    return math.prod(map(len, orbits(lemma.images, lemma.leaders)))


def test_points_in_a_square_have_their_permutations_and_the_squares_eight_maps():
    derivation = with_symmetry_broken(trunk(spread(5)))
    assert group_order(derivation) == math.factorial(5) * 8
    assert_agreed(derivation)


def test_exactly_one_image_of_a_generic_point_is_left():
    problem = with_symmetry_broken(trunk(spread(3))).problem
    points = np.random.default_rng(0).random((3, 2))
    left = 0
    for order, axes, flips in itertools.product(
        itertools.permutations(range(3)), ([0, 1], [1, 0]), itertools.product((0, 1), repeat=2)
    ):
        image = np.append(0.0, abs(flips - points[list(order)][:, axes]))
        is_inside = (image <= problem.variables.upper).all()
        left += is_inside and (evaluate(problem.inequalities.flat, image) >= 0).all()
    assert left == 1


def test_one_facility_on_a_grid_keeps_a_place_of_each_kind():
    flows = np.triu(np.random.default_rng(0).integers(1, 30, (6, 6)), 1)
    places = np.array(list(itertools.product(range(2), range(3))))
    distances = abs(places[:, None] - places).sum(axis=2)
    x = ms.variables("x", (6, 6), domain="binary")
    constraints = [x.sum(axis=0) == 1, x.sum(axis=1) == 1]
    problem = ms.minimize(((flows @ x) * (x @ distances)).sum(), constraints)
    derivation = with_symmetry_broken(trunk(problem))
    upper = derivation.problem.variables.upper.reshape(6, 6)
    assert sorted(upper.sum(axis=1)) == [2, 6, 6, 6, 6, 6]
    orders = np.array(list(itertools.permutations(range(6))))
    costs = (flows * distances[orders[:, :, None], orders[:, None]]).sum(axis=(1, 2))
    assert set(costs[upper[range(6), orders].all(axis=1)]) == set(costs)
    assert_agreed(derivation)


def test_the_colours_of_a_partition_are_taken_in_order():
    weights = np.triu(np.random.default_rng(0).normal(size=(4, 4)).round(2), 1)
    x = ms.variables("x", (4, 3), domain="binary")
    start = trunk(ms.minimize((x * (weights @ x)).sum(), x.sum(axis=1) == 1))
    derivation = with_symmetry_broken(start)
    assert sorted(derivation.problem.variables.upper.reshape(4, 3).sum(axis=1)) == [1, 2, 3, 3]
    assert least_value(derivation.problem) == least_value(start.problem)
    assert_agreed(derivation)


def planted(seed):
    """Sums over the powers of a random signed permutation of four variables."""
    rng = np.random.default_rng(seed)
    domain, lower, upper = [("spin", -1, 1), ("binary", 0, 1), ("integer", -1, 2)][seed % 3]
    bounds = {"lower": lower, "upper": upper} if domain == "integer" else {}
    x = ms.variables("x", 4, domain=domain, **bounds)
    order = np.roll(np.arange(4), 1) if seed % 2 else np.array([1, 0, 3, 2])
    flips = rng.integers(0, 2, 4) * (seed % 4 < 3)
    matrix = rng.integers(-3, 4, (4, 4))
    row = rng.integers(-2, 3, 4)
    objective = 0
    constraints = []
    for _ in range(8):
        objective = objective + x @ matrix @ x + x[0] * x[1] * x[2]
        constraints.append(row @ x <= 2)
        x = x[order] * (1 - 2 * flips) + (lower + upper) * flips
    return ms.minimize(objective, constraints)


@pytest.mark.parametrize("seed", range(12))
def test_an_optimum_survives_a_planted_symmetry(seed):
    start = Derivation.start(planted(seed))
    broken = with_symmetry_broken(start)
    assert broken is not start
    assert least_value(broken.problem) == least_value(start.problem)
    assert_agreed(broken)


def test_a_cutoff_at_an_image_that_was_cut_off_still_leaves_the_optimum():
    x = ms.variables("x", 3, domain="integer", lower=0, upper=2)
    problem = ms.minimize(-(x @ x), x.sum() == 3)
    derivation = with_symmetry_broken(trunk(problem)).then(Cutoff(np.array([-5.0])))
    assert feasible_points(derivation.problem).tolist() == [[0, 1, 2]]


def test_a_cut_with_decimal_weights_has_any_spin_fixed():
    x = ms.variables("x", 3, domain="spin")
    start = trunk(ms.maximize(0.1 * x[0] * x[1] - 0.7 * x[1] * x[2]))
    fixed = with_fixed_spin(start, 2)
    assert fixed.problem.variables.lower.tolist() == [-1, -1, 1]
    assert fixed.problem.constraint_count == 0
    assert_agreed(fixed)


def test_a_problem_with_no_symmetry_stays_as_it_is():
    x = ms.variables("x", 2, domain="spin")
    start = trunk(ms.minimize(x[0] * x[1] + 1e-30 * x[0]))
    assert with_fixed_spin(start, 1) is start
    assert with_symmetry_broken(start) is start


def test_a_search_that_is_cut_short_gives_a_subgroup(monkeypatch):
    monkeypatch.setattr(symmetry, "POLICY", replace(symmetry.POLICY, seconds=0.004))
    derivation = with_symmetry_broken(trunk(spread(6)))
    assert 1 < group_order(derivation) < math.factorial(6) * 8
    assert_agreed(derivation)


def test_factors_with_radii_are_multiplied_out():
    """The radius of one factor moves several coefficients together, and so is not symmetric."""
    x = ms.variables("x", 2)
    start = Derivation.start(ms.minimize((x[0] + x[1] - 0.1) ** 2))
    broken = with_symmetry_broken(start)
    assert (start.problem.objective.flat.forms.size, broken.problem.objective.flat.forms.size) == (
        1,
        0,
    )
    assert_agreed(broken)


X, Y = ms.variables("x", 2, lower=0, upper=1)
U, V = ms.variables("u", 2, lower=0)
WIDE = ms.variables("wide", lower=0, upper=2)
BIT = ms.variables("bit", domain="binary")
SWAP = Symmetry(ints(1, 0)[None], ints(0), ints(0), ints(1))
A, B = ms.variables("b", 2, domain="binary")
CHOICE = Representatives(SWAP.images, ints(0), ints(1))
FLIP = Symmetry(ints(2, 1)[None], ints(0), ints(0), ints(2))


@pytest.mark.parametrize(
    ("problem", "lemma"),
    [
        (ms.minimize(X + 2 * Y), SWAP),
        (ms.minimize(X + Y, X >= 2 * Y), SWAP),
        (ms.minimize(X + Y, X >= Y), SWAP),
        (ms.minimize(X + Y, [X * X == Y, Y * Y >= X]), SWAP),
        (ms.minimize(X + WIDE), SWAP),
        (ms.minimize(A + 2 * B, A + B == 1), CHOICE),
        (ms.minimize(A + B, A + B == 2), CHOICE),
        (ms.minimize(A + B, A + B - A * B == 1), CHOICE),
        (ms.minimize(A + B, 0.1 * A + 0.1 * B == 0.1), CHOICE),
        (ms.minimize(-X * Y, X + Y == 1), CHOICE),
        (ms.minimize(A + B, A + B == 1), replace(CHOICE, excluded=ints(0, 1))),
        (ms.minimize(A + B, A + B == 1), replace(CHOICE, images=ints(0, 1)[None])),
        (ms.minimize(A + B, A + B == 1), replace(CHOICE, equality=ints(1))),
        (ms.minimize(X + BIT), SWAP),
        (ms.minimize(0.1 * X + 0.1 * Y + 1e-30 * X), SWAP),
        (ms.minimize(X * X + Y), FLIP),
        (ms.minimize(0.1 * X * X - 0.1 * X + Y), FLIP),
        (ms.minimize(U * U + V), FLIP),
        (ms.minimize(X + Y), replace(SWAP, images=ints(1, 1)[None])),
        (ms.minimize(X + Y), replace(SWAP, images=ints(1, 4)[None])),
        (ms.minimize(X + Y), replace(SWAP, followers=ints(3))),
        (ms.minimize(X + Y), replace(SWAP, levels=ints(1))),
        (ms.minimize(X + Y), Symmetry(SWAP.images, ints(0, 1), ints(0, 1), ints(1, 0))),
    ],
)
def test_false_symmetries_are_refused(problem, lemma):
    assert_refused(Derivation.start(problem), lemma)


def test_the_unforged_maps_are_accepted():
    assert_agreed(Derivation.start(ms.minimize(A + B, A + B == 1)).then(CHOICE))
    assert_agreed(Derivation.start(ms.minimize(0.1 * X + 0.1 * Y, X == Y)).then(SWAP))
    halved = Derivation.start(ms.minimize(X * X - X + Y)).then(FLIP)
    assert halved.problem.variables.upper.tolist() == [0.5, 1]
    assert_agreed(halved)
