"""Presolve, narrowing and products, against brute force and other solvers."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from disguises import DISGUISES
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import momentsos as ms
from momentsos.algebra.evaluation import gradient, sparse_hessian
from momentsos.formats.expressions import parse_problem
from momentsos.heuristics.existence import solution_box
from momentsos.proof import lemmas
from momentsos.proof.certificate import Identity
from momentsos.proof.derivation import Derivation
from momentsos.proof.schema import InvalidCertificateError

seeds = st.integers(0, 10**6)


def typed(objective, *constraints):
    return parse_problem(ms.Sense.MINIMIZE, objective, constraints)


def kinds(result):
    return {type(lemma).__name__ for lemma in result.certificate.lemmas}


@pytest.mark.parametrize("definition", ["2*t = x^4 - 3*x*y + y^2", "2*t >= x^4 - 3*x*y + y^2"])
def test_an_objective_variable_is_substituted_out_and_restored(definition):
    result = ms.solve(typed("2*t + 1", definition, "x^2 + y^2 <= 9"))
    assert (result.status, result.presolve) == ("optimal", "1 variable substituted out")
    assert result.bound <= 1 - 81 / 64 <= result.bound + 1e-5
    assert result.moments(ms.variables("t")) == pytest.approx(result.point["t"], abs=1e-4)


def test_an_objective_variable_that_may_fall_for_ever_is_not():
    assert ms.solve(typed("t", "t <= x^2", "x^2 <= 1")).status == "no_bound"


@settings(max_examples=20)
@given(seeds)
def test_linear_programs_in_free_variables_are_proved(seed):
    rng, x = np.random.default_rng(seed), ms.variables("x", 4)
    rows, cost, plane = rng.normal(size=(9, 4)), rng.normal(size=4), rng.normal(size=(1, 4))
    rows[-1] = -rows[:-1].sum(axis=0)
    exact = linprog(cost, rows, np.ones(9), plane, [0], bounds=(None, None)).fun
    result = ms.solve(ms.minimize(cost @ x, [rows @ x <= 1, plane @ x == 0, 2 * plane @ x == 0]))
    assert result.status == "optimal"
    assert result.bound <= exact + 1e-9 <= result.bound + 1e-4 * max(1, abs(exact))
    assert ms.check(result.certificate)


@settings(max_examples=15)
@given(seeds, st.sampled_from([ms.minimize, ms.maximize]))
def test_bounded_integers_against_enumeration(seed, state):
    rng, x = (
        np.random.default_rng(seed),
        ms.variables("x", 2, domain="integer", lower=[-2, 0.5], upper=[2.5, 3]),
    )
    matrix, slope, row = rng.normal(size=(2, 2)), rng.normal(size=2), rng.integers(-3, 4, 2)
    problem = state(x @ matrix @ x + slope @ x, row @ x <= -2.5)
    points = [
        p for p in map(np.array, itertools.product(range(-2, 3), (1, 2, 3))) if row @ p < -2.5
    ]
    result, sign = ms.solve(problem), problem.sense.sign
    assert result.status == ("optimal" if points else "infeasible")
    assert ms.check(result.certificate)
    if points:
        exact = min(sign * (p @ matrix @ p + slope @ p) for p in points)
        assert sign * result.bound - 1e-12 <= exact == pytest.approx(sign * result.value, abs=1e-4)
        assert not (np.asarray(result.point) % 1).any()


def test_an_integer_with_no_bounds_gets_them_from_a_known_point():
    n = ms.variables("n", domain="integer")
    result = ms.solve(ms.minimize(n**2 - 6.8 * n), time_limit=5)
    assert (result.status, result.point) == ("optimal", {"n": 3})
    assert result.bound <= result.value == pytest.approx(-11.4)


def test_wide_integers_are_relaxed_and_never_called_complete_then():
    z = ms.variables("z", 3, domain="integer", lower=0, upper=60_000)
    result = ms.solve(ms.minimize(z.sum() + z[0] * z[1] * z[2]), time_limit=5)
    assert (result.status, result.value) == ("optimal", 0)
    n = ms.variables("n", domain="integer")
    result = ms.solve(ms.minimize((n - 0.5) ** 2 + 1e5), minimizers="all", time_limit=1)
    assert not result.minimizers_complete or len(result.minimizers) == 2


def test_a_known_point_gives_the_box_that_the_constraints_do_not():
    problem = typed("t", "x*y >= 3", "t >= x + 2*y", "t >= 3*x - y", "x >= 0", "y >= 0")
    result = ms.solve(problem)
    assert (result.status, result.value) == ("optimal", pytest.approx(3.5 * 2**0.5))
    assert "Cutoff" in kinds(result)
    assert ms.check(result.certificate)


def test_a_cutoff_never_proves_more_than_its_value():
    problem = typed("x", "0 <= x <= 1")
    derivation = Derivation.start(problem).then(lemmas.Cutoff(np.array([-1.0])))
    proved = derivation.prove_infeasible(None)
    assert (proved.bound, ms.check(proved)) == (-1, True)
    assert not ms.check(replace(proved, bound=None))
    assert not ms.check(replace(proved, bound=-0.5))


def ints(*values):
    return np.array(values, dtype=np.int64)


@pytest.mark.parametrize(
    ("problem", "lemma"),
    [
        (("t", "t <= x"), lemmas.Epigraph(ints(0), ints(0))),
        (("t", "t >= x", "t >= 2"), lemmas.Epigraph(ints(0), ints(0))),
        (("t^2 + t", "t >= x"), lemmas.Epigraph(ints(0), ints(0))),
        (("t", "t + t*x = 1"), lemmas.Elimination(ints(0), ints(0))),
        (("t", "t + x = 1", "t - x = 0"), lemmas.Elimination(ints(0, 1), ints(0, 1))),
        (("t", "t >= 0"), lemmas.BinaryExpansion(ints(0))),
        (("t", "t >= 0"), lemmas.RltProducts(ints(0, 1)[None])),
        (
            ("t", "t <= 1"),
            lemmas.LinearBoundTightening(ints(0), np.ones(1), ints(0), ints(0), -np.ones(1)),
        ),
        (
            ("t", "t >= 1e-9*x"),
            lemmas.LinearBoundTightening(ints(0), -np.ones(1), ints(0), ints(0), np.ones(1)),
        ),
        (("t", "t >= 0"), lemmas.BoundTightening(ints(0), np.ones(1), (Identity((), ()),))),
    ],
)
def test_false_lemmas_are_refused(problem, lemma):
    with pytest.raises(InvalidCertificateError):
        Derivation.start(typed(*problem)).then(lemma)


def test_products_close_the_gap_of_a_box_problem_at_order_1():
    rng, x = np.random.default_rng(1), ms.variables("x", 10, lower=0, upper=1)
    matrix, slope = np.triu(rng.normal(size=(10, 10)), 1), rng.normal(size=10) / 3
    corners = np.array(list(itertools.product((0, 1), repeat=10)))
    exact = (np.vecdot(corners @ matrix, corners) + corners @ slope).min()
    problem = ms.minimize(x @ matrix @ x + slope @ x)
    plain, tight = (ms.solve(problem, order=1, products=own) for own in (False, True))
    assert plain.bound + 0.01 < exact - 1e-4 <= tight.bound <= exact
    assert ms.check(tight.certificate)
    with pytest.raises(ms.InputError, match="order 1"):
        ms.solve(problem, products=True)


def test_constraints_of_high_degree_are_left_out_first():
    x = ms.variables("x", 30)
    result = ms.solve(ms.minimize(x.sum(), [x @ x <= 30, (x**4).sum() + x[0] * x[1] * x[2] <= 100]))
    assert (result.status, result.order, result.value) == ("optimal", 1, pytest.approx(-30))


PROBLEMS = [
    ("(x^2 + y - 11)^2 + (x + y^2 - 7)^2",),
    ("x + 2*y", "x + y >= 1", "x - y <= 3", "y - 2*x <= 4"),
    ("t", "t = x*y - z^3 + w", "x + y + z = 1", "x^2 + y^2 + z^2 + w^2 <= 4", "w*x >= 0.1"),
    ("x*y", "x^2 + y^2 <= 1", "x*y >= 0.6"),
]


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("stated", PROBLEMS, ids=lambda stated: stated[0])
def test_the_same_problem_stated_differently_has_the_same_answer(stated, disguise):
    problem = typed(*stated)
    plain, other = ms.solve(problem), ms.solve(disguise(problem, np.random.default_rng(1)))
    assert other.status == plain.status in ("optimal", "infeasible")
    assert (other.value or 0) == pytest.approx(plain.value or 0, rel=1e-5, abs=1e-6)
    # At an optimum of 0 the bound may be off by 1e-5 of the objective's terms, which are up to 40.
    room = 4e-4 if abs(plain.value or 0) < 1e-9 else 1e-5
    assert (other.bound or 0) == pytest.approx(plain.bound or 0, rel=1e-5, abs=room)


def test_a_steep_equality_counts_only_where_it_has_a_solution():
    assert ms.solve(typed("x + y", "x^2 + 3*y^2 = 7e10")).status == "optimal"
    point, reach = np.array([2**0.5, 1.0]), np.full(2, 1e-13)
    assert solution_box(typed("x + y", "x^2 = 2", "x^2 + y = 3").equalities.flat, point, reach)
    for constraints in (["x^2 = 2.000001"], ["x^2 = 2", "x^2 = 2.0000000000000004"]):
        assert solution_box(typed("x + y", *constraints).equalities.flat, point, reach) is None
    assert ms.solve(typed("x", "1e12*x^2 = 2e12", "1e12*x^2 = 2.000001e12")).point is None


def test_second_derivatives_against_differences():
    rng, x = np.random.default_rng(0), ms.variables("x", 3)
    flat = ms.stack([(x.sum() - 1) ** 3 * x[0], x[1] ** 2 * x[2] + x[0], x[0] * 0 + 2]).flat
    point, weights, step = rng.normal(size=(3, 3))
    slopes = [gradient(flat, point + side * 1e-6 * step, weights) for side in (1, -1)]
    found = sparse_hessian(flat, point, weights) @ step
    np.testing.assert_allclose(found, (slopes[0] - slopes[1]) / 2e-6, rtol=1e-6)


def test_a_point_is_found_under_switched_bounds_and_a_count():
    rng = np.random.default_rng(0)
    x, on = ms.variables("x", 12, lower=0), ms.variables("on", 12, domain="binary")
    constraints = [x <= 0.6 * on, x >= 0.3 * on, on.sum() == 3, x.sum() == 1]
    result = ms.solve(ms.minimize(x @ rng.normal(size=(12, 12)) @ x, constraints), order=1)
    assert result.point[on].sum() == 3
    assert result.bound <= result.value
