"""Real variables become discrete only where an optimum allows it."""

import itertools

import numpy as np
import pytest
from both_checkers import assert_agreed, assert_refused, ints, least_value, trunk

import momentsos as ms
from momentsos.presolve.domains import with_implied_integers, with_variables_at_bounds
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import AtBounds, ImpliedIntegers, Selection


@pytest.mark.parametrize(("lower", "upper"), [(0, 1), (-1, 1), (0.1, 0.7), (-3, 5)])
def test_a_concave_box_problem_keeps_its_best_vertex(lower, upper):
    rng = np.random.default_rng(0)
    matrix = np.triu(rng.integers(-9, 9, (4, 4)), 1) - np.diag([0, 1, 2, 0])
    x = ms.variables("x", 4, lower=lower, upper=upper)
    objective = x @ matrix @ x + 0.3 * x.sum()
    derivation = with_variables_at_bounds(trunk(ms.minimize(objective)))
    assert derivation.problem.variables.is_two_valued.all()
    vertices = np.array(list(itertools.product((lower, upper), repeat=4)))
    best = min(v @ matrix @ v + 0.3 * v.sum() for v in vertices)
    assert least_value(derivation.problem) == pytest.approx(best, abs=1e-12)
    assert_agreed(derivation)


def test_convex_and_constrained_variables_stay_real():
    x = ms.variables("x", 5, lower=0, upper=1)
    problem = ms.minimize(x[0] ** 2 - x[1] ** 3 - x[2] - x[3] + x[0] * x[4], x[2] + x[3] <= 1)
    table = with_variables_at_bounds(trunk(problem)).problem.variables
    assert table.is_real.tolist() == [True, True, True, True, False]


def test_units_stay_where_rescaling_is_not_allowed():
    start = trunk(ms.minimize(ms.variables("x", lower=0, upper=3)))
    assert with_variables_at_bounds(start, may_rescale=False) is start


X, Y = ms.variables("x", 2, lower=0, upper=1)
N = ms.variables("n", domain="integer", lower=0, upper=5)
FREE = ms.variables("free")
FIRST = AtBounds(ints(0), np.array([False]))


@pytest.mark.parametrize(
    ("problem", "lemma"),
    [
        (ms.minimize(X * X - X), FIRST),
        (ms.maximize(X - X * X), FIRST),
        (ms.minimize(-X * X * (Y - 0.5)), FIRST),
        (ms.minimize(X, X + Y == 0.5), FIRST),
        (ms.minimize(ms.variables("x", lower=-1, upper=1)), FIRST),
        (ms.minimize(FREE), AtBounds(ints(0), np.array([True]))),
        (ms.minimize(X), AtBounds(ints(0, 0), np.array([True, False]))),
        (ms.minimize(X), AtBounds(ints(2), np.array([True]))),
        (ms.minimize(FREE, 2 * FREE == N), ImpliedIntegers(ints(0), ints(0))),
        (ms.minimize(FREE, FREE == N + 0.5), ImpliedIntegers(ints(0), ints(0))),
        (ms.minimize(FREE, FREE == N + X), ImpliedIntegers(ints(0), ints(0))),
        (ms.minimize(FREE, FREE + FREE * N == 1), ImpliedIntegers(ints(0), ints(0))),
        (ms.minimize(FREE, FREE == N + 1e-30 * N), ImpliedIntegers(ints(0), ints(0))),
        (ms.minimize(FREE, N == 1), ImpliedIntegers(ints(0), ints(0))),
        (ms.minimize(X + Y, [X == Y, Y == X]), ImpliedIntegers(ints(0, 1), ints(0, 1))),
    ],
)
def test_false_domains_are_refused(problem, lemma):
    no_bounds = Selection(ints(), np.arange(problem.equalities.size))
    assert_refused(Derivation.start(problem).then(no_bounds), lemma)


def test_a_chain_of_equalities_makes_integers():
    x = ms.variables("x", 3, lower=-0.5, upper=30.5)
    problem = ms.minimize(x.sum(), [2 * x[0] == 4 * N + 2, x[1] == x[0] * N - 1, 2 * x[2] == N])
    derivation = with_implied_integers(Derivation.start(problem))
    table = derivation.problem.variables
    assert table.is_real.tolist() == [False, False, True, False]
    assert (table.lower[0], table.upper[0]) == (0, 30)
    assert_agreed(derivation)
