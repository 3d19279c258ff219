"""Rounding cuts and tightened coefficients keep every feasible point."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from both_checkers import assert_agreed, assert_refused, feasible_points, ints, trunk
from scipy.optimize import Bounds, LinearConstraint, milp

import momentsos as ms
from momentsos.algebra.evaluation import evaluate
from momentsos.presolve.big_m import with_tight_coefficients
from momentsos.presolve.disjunctions import LinearRows, as_matrix
from momentsos.presolve.rounding_cuts import with_rounding_cuts
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import SplitCuts
from momentsos.proof.lemmas.forms import AffineForms
from momentsos.proof.lemmas.split_cuts import Disjunctions


def solved(problem, is_whole=False):
    """By HiGHS."""
    table = problem.variables
    linear = LinearRows.of(problem)
    tops = np.where(linear.is_equality, -linear.constants, np.inf)
    return milp(
        as_matrix(problem.objective.flat.expanded, len(table)).toarray()[0, :-1],
        constraints=LinearConstraint(linear.matrix, -linear.constants, tops),
        bounds=Bounds(table.lower, table.upper),
        integrality=~table.is_real & is_whole,
        options={"mip_rel_gap": 0},
    )


def with_rounds(derivation, count):
    for _ in range(count):
        derivation = with_rounding_cuts(derivation, solved(derivation.problem).x)
    return derivation


@pytest.mark.parametrize("seed", range(6))
def test_cuts_keep_every_integer_point_but_not_the_relaxations(seed):
    rng = np.random.default_rng(seed)
    x = ms.variables("x", 4, domain="integer", lower=-1, upper=3)
    matrix = rng.uniform(-1, 4, (3, 4)).round(1)
    start = Derivation.start(ms.maximize(rng.integers(1, 9, 4) @ x, matrix @ x <= 4.3))
    cut = with_rounds(with_tight_coefficients(start), 2)
    assert np.array_equal(feasible_points(cut.problem), feasible_points(start.problem))
    assert evaluate(cut.problem.inequalities.flat, solved(start.problem).x).min() < -1e-3
    assert_agreed(cut)


@pytest.mark.parametrize("seed", range(3))
def test_cuts_close_much_of_the_gap_of_fixed_charges(seed):
    rng = np.random.default_rng(seed)
    flow = ms.variables("flow", (3, 3), lower=0)
    is_open = ms.variables("open", (3, 3), domain="binary")
    cost = rng.integers(1, 5, (3, 3)) * flow + rng.integers(20, 60, (3, 3)) * is_open
    demands = rng.uniform(11, 19, 3).round(1)
    constraints = [flow.sum(axis=0) == demands, flow.sum(axis=1) <= 25, flow <= 10 * is_open]
    start = Derivation.start(ms.minimize(cost.sum(), constraints))
    cut = with_rounds(start, 3)
    best = solved(start.problem, is_whole=True).fun
    assert solved(cut.problem, is_whole=True).fun == pytest.approx(best)
    assert best - solved(cut.problem).fun < (best - solved(start.problem).fun) / 2
    assert_agreed(cut)


def test_a_row_of_the_basis_inverse_gives_gomorys_cut():
    x, y = ms.variables("x", 2, domain="integer", lower=0)
    start = Derivation.start(ms.maximize(y, [3 * x + 2 * y <= 6, -3 * x + 2 * y <= 0]))
    weights = np.array([[0.25, 0.25, 0, 0]])
    cut = with_rounding_cuts(start, np.array([1, 1.5]), weights)
    assert solved(cut.problem).fun == pytest.approx(-1)
    assert_agreed(cut)


def test_a_whole_point_gets_no_cut():
    x = ms.variables("x", 2, domain="binary")
    start = trunk(ms.maximize(x.sum(), 2 * x.sum() <= 3))
    assert with_rounding_cuts(start, np.array([1.0, 0.0])) is start


def test_big_ms_shrink_to_what_the_box_needs():
    x = ms.variables("x", lower=0, upper=7)
    b, c = ms.variables("b", 2, domain="binary")
    start = trunk(ms.minimize(x + b + c, [x <= 1e6 * b, x <= 2 + 50 * b + 90 * (1 - c)]))
    tight = with_tight_coefficients(start)
    for point in itertools.product((0.0, 7.0), (0.0, 1.0), (0.0, 1.0)):
        rows = [7 * point[1] - point[0], 7 + 5 * point[1] - 5 * point[2] - point[0]]
        assert evaluate(tight.problem.inequalities.flat, np.array(point))[-2:].tolist() == rows
    assert tight.problem.inequalities.size == start.problem.inequalities.size
    assert with_tight_coefficients(tight) is tight
    assert_agreed(tight)


def form(constant, slope):
    return AffineForms(ints(2), ints(-1, 0), np.array([constant, slope], dtype=float))


# 2 x <= 3 gives x <= 1: it holds if 1 - x >= 0, and x >= 2 contradicts the row.
CASES = Disjunctions(form(1, -1), np.ones(2), ints(1), ints(0), np.ones(1))
ROUNDED = SplitCuts(ints(0), form(1, -1), CASES)
N = ms.variables("n", domain="integer")


def test_a_cut_needs_no_box_if_it_is_exact():
    assert_agreed(Derivation.start(ms.minimize(N, 2 * N <= 3)).then(ROUNDED))


@pytest.mark.parametrize(
    ("constraint", "lemma"),
    [
        (2 * ms.variables("n") <= 3, ROUNDED),
        (2 * N <= 3.0000001, ROUNDED),
        (2 * N + 1e-30 * N <= 3, ROUNDED),
        (2 * N >= 3, replace(ROUNDED, disjunctions=replace(CASES, weights=-np.ones(1)))),
        (2 * N <= 3, replace(ROUNDED, cuts=form(0.999999, -1))),
        (2 * N <= 2, SplitCuts(ints(), form(0.5, -1), replace(CASES, splits=form(0.5, -1)))),
        (2 * N <= 3, replace(ROUNDED, disjunctions=replace(CASES, cases=ints(2)))),
        (2 * N <= 3, replace(ROUNDED, disjunctions=replace(CASES, assumed=np.ones(1)))),
        (
            2 * N <= 9,
            SplitCuts(
                ints(),
                form(2, -1),
                Disjunctions(form(1, -1), np.array([1.0, -1.0]), ints(), ints(), np.ones(0)),
            ),
        ),
    ],
)
def test_false_cuts_are_refused(constraint, lemma):
    assert_refused(Derivation.start(ms.minimize(0, constraint)), lemma)
