"""Quadratic parts are restated as squares, with next to no loss and never with a gain."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from both_checkers import assert_agreed, assert_refused, ints, trunk, values_at

import momentsos as ms
from momentsos.algebra.evaluation import evaluate
from momentsos.presolve.convexity import propose_squares, with_squares
from momentsos.presolve.steps import Presolve
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import Cutoff, SquaredForms
from momentsos.proof.lemmas.forms import AffineForms
from momentsos.proof.lemmas.squared_forms import Entries


def lemma_of(derivation):
    (lemma,) = (lemma for lemma in derivation.lemmas if isinstance(lemma, SquaredForms))
    return lemma


def lifted(derivation, points):
    """With the values of the new variables."""
    forms = lemma_of(derivation).forms
    owners = np.repeat(np.arange(len(forms.counts)), forms.counts)
    matrix = np.zeros((points.shape[1] + 1, len(forms.counts)))
    matrix[forms.variables, owners] = forms.coefficients
    return np.column_stack([points, points @ matrix[:-1] + matrix[-1]])


def has_only_squares(flat):
    rows = flat.expanded.monomials
    return ((rows[:, 0] < 0) | (rows[:, 0] == rows[:, 1])).all()


@pytest.mark.parametrize("is_expanded", [False, True])
@pytest.mark.parametrize(("rank", "bound"), [(2, 3.0), (7, 3.0), (7, np.inf)])
def test_a_convex_objective_keeps_its_values(rank, bound, is_expanded):
    rng = np.random.default_rng(rank)
    units = 10.0 ** np.arange(-2, 3)
    x = ms.variables("x", 5, lower=-bound / units, upper=bound / units)
    matrix = rng.normal(size=(rank, 5)).round(2) * units
    objective = 0.3 * ((matrix @ x - rng.normal(size=rank).round(1)) ** 2).sum() + x[0]
    problem = ms.minimize(objective.expand() if is_expanded else objective)
    derivation = with_squares(trunk(problem))
    assert has_only_squares(derivation.problem.objective.flat)
    points = rng.uniform(-3, 3, (20, 5)) / units
    restated = values_at(derivation.problem.objective.flat, lifted(derivation, points))
    assert restated == pytest.approx(values_at(problem.objective.flat, points), rel=1e-9)
    assert_agreed(derivation)


@pytest.mark.parametrize("is_expanded", [False, True])
def test_distances_share_exact_differences_and_need_no_box(is_expanded):
    x = ms.variables("x", (2, 2))
    distance = ((x[0] - x[1]) ** 2).sum()
    backwards = 3 * ((x[1] - x[0]) ** 2).sum()
    if is_expanded:
        distance, backwards = distance.expand(), backwards.expand()
    start = trunk(ms.minimize(x.sum(), [distance >= 1, backwards <= 12]))
    assert len(lemma_of(with_squares(start)).rows) == 1
    both = with_squares(start, concave=True)
    lemma = lemma_of(both)
    assert (lemma.forms.counts.tolist(), lemma.slacks.tolist()) == ([2, 2], [0, 0])
    assert both.problem.inequalities.size == 2
    assert both.problem.variables.upper[4:] == pytest.approx([2, 2])
    assert_agreed(both)


def test_the_square_of_a_factor_of_long_floats_needs_no_box():
    x = ms.variables("x", 3)
    problem = ms.minimize((np.random.default_rng(0).normal(size=3) @ x - np.pi) ** 2)
    derivation = with_squares(trunk(problem))
    assert lemma_of(derivation).slacks.tolist() == [0]
    assert_agreed(derivation)


def test_a_cutoff_bounds_the_integers_of_a_least_squares_problem():
    rng = np.random.default_rng(1)
    matrix, observed = rng.normal(size=(6, 3)).round(2), 5 * rng.normal(size=6).round(2)
    x = ms.variables("x", 3, domain="integer")
    restated = with_squares(trunk(ms.minimize(((matrix @ x - observed) ** 2).sum())))
    points = np.array(list(itertools.product(range(-12, 13), repeat=3)))
    costs = ((points @ matrix.T - observed) ** 2).sum(axis=1)
    cutoff = Cutoff(np.array([costs.min() + 5]))
    boxed = Presolve().boxed(restated.then(cutoff), restated.problem)
    table = boxed.problem.variables
    cheap = points[costs <= cutoff.value]
    assert boxed.problem.is_boxed
    assert ((table.lower[:3] <= cheap) & (cheap <= table.upper[:3])).all()
    assert_agreed(boxed)


def test_an_equality_stays_beside_its_convex_side():
    x, y = ms.variables("x", 2, lower=-2, upper=2)
    derivation = with_squares(trunk(ms.minimize(x, x * x + x * y + y * y == 1)))
    problem = derivation.problem
    assert (problem.inequalities.size, problem.equalities.size) == (5, 2)
    assert evaluate(problem.inequalities.flat, np.zeros(3))[-1] == 1
    assert_agreed(derivation)


def test_a_product_with_a_named_factor_is_seen_to_be_convex():
    x = ms.variables("x", 2, lower=0, upper=1)
    y = ms.variables("y", 2)
    derivation = with_squares(trunk(ms.minimize(x @ y, y == np.array([[2, 1], [1, 3]]) @ x)))
    assert has_only_squares(derivation.problem.objective.flat)
    assert_agreed(derivation)


X, Y = ms.variables("x", 2, lower=-1, upper=1)


@pytest.mark.parametrize("objective", [X * Y, X * X + Y * Y, X * X + 3 * X * Y + Y * Y, X + Y])
def test_indefinite_and_separable_parts_stay(objective):
    start = trunk(ms.minimize(objective))
    assert with_squares(start, concave=True) is start


def test_forged_squares_are_refused():
    part = 0.3 * X * X + 0.1 * X * Y + 0.2 * Y * Y + 0.1 * X
    start = Derivation.start(ms.minimize(part, part <= 0.5))
    lemma = propose_squares(start.problem, concave=False)
    assert_agreed(start.then(lemma))
    squares, members, forms = lemma.squares, lemma.members, lemma.forms
    for change in [
        {"slacks": 0 * lemma.slacks},
        {"slacks": lemma.slacks[:1]},
        {"signs": ints(1, 1), "slacks": np.full(2, 100.0)},
        {"signs": ints(-1, -1), "slacks": np.full(2, 100.0)},
        {"rows": ints(0, 0), "signs": ints(1, 1)},
        {"rows": ints(0, 99)},
        {"squares": replace(squares, values=squares.values * (1 + 1e-9))},
        {"squares": replace(squares, variables=squares.variables + 2)},
        {"members": replace(members, values=-members.values)},
        {"forms": replace(forms, coefficients=forms.coefficients + 1e-9)},
        {"forms": replace(forms, variables=forms.variables + 1)},
        {"forms": replace(forms, counts=forms.counts + 1)},
    ]:
        assert_refused(start, replace(lemma, **change))


def test_no_slack_covers_a_residue_on_an_unbounded_variable():
    x, y = ms.variables("x", 2)
    lemma = propose_squares(ms.minimize((x - y) ** 2), concave=False)
    start = Derivation.start(ms.minimize((x - y) ** 2 + 1e-20 * x * y))
    assert_refused(start, replace(lemma, slacks=np.array([1e300])))


def test_squares_of_factors_that_only_look_alike_do_not_cancel():
    """Two constants with one midpoint and one radius may differ, here by as much as 2^-59."""
    x = ms.variables("x", lower=0, upper=1)
    forms = AffineForms(ints(3), ints(-1, -1, 0), np.array([1.0, 2.0**-60, 1.0]))
    constant = forms.terms(1).coefficients[0]
    start = Derivation.start(ms.minimize((x + constant) ** 2 - (x + constant) ** 2))
    none = Entries(ints(), ints(), np.zeros(0))
    lemma = SquaredForms(
        forms, ints(0), ints(1), np.zeros(1), none, none, np.zeros(0, dtype=bool), ints(0, 1)
    )
    assert start.then(lemma).prove_box_bound().bound <= -(2.0**-57)
