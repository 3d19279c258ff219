"""Duals, against finite differences, linear programming and closed forms."""

import pickle

import numpy as np
import pytest
import sympy
from budgets import expired
from scipy.optimize import linprog

import momentsos as ms

X, Y, T = ms.variables("x"), ms.variables("y"), ms.variables("t")


@pytest.mark.parametrize("presolve", [True, False])
@pytest.mark.parametrize("state", [ms.minimize, ms.maximize])
def test_duals_of_a_linear_program_in_uneven_units(state, presolve):
    rng = np.random.default_rng(3)
    units = np.array([1e-2, 1, 30, 1])
    x = ms.variables("x", 4, lower=-5 * units, upper=3 * units)
    rows, plane, cost = (rng.normal(size=shape) / units for shape in [(2, 3, 4), (1, 4), 4])
    limits = ms.stack([part @ x for part in rows]) <= 1
    balance = plane @ x == 0.25
    result = ms.solve(state(cost @ x, [limits, balance]), presolve=presolve)
    sign = result.sense.sign
    box = np.outer(units, [-5, 3])
    truth = linprog(sign * cost, rows.reshape(6, 4), np.ones(6), plane, [0.25], box)
    assert np.count_nonzero(truth.ineqlin.marginals) >= 1
    expected = sign * truth.ineqlin.marginals.reshape(2, 3)
    np.testing.assert_allclose(result.dual(limits), expected, atol=1e-5)
    np.testing.assert_allclose(result.dual(balance), sign * truth.eqlin.marginals, atol=1e-5)


def test_duals_of_a_quadratic_program_whose_equalities_are_substituted():
    rng = np.random.default_rng(0)
    x = ms.variables("x", 4)
    rows, sides = rng.normal(size=(2, 4)), rng.normal(size=2)
    result = ms.solve(ms.minimize(x @ x, rows @ x == sides))
    assert "substituted out" in result.presolve
    expected = 2 * np.linalg.solve(rows @ rows.T, sides)
    np.testing.assert_allclose(result.dual(rows @ x == sides), expected, rtol=1e-4)


def nonconvex(sides):
    constraints = [
        T >= X * Y - X**3 + sides[0],  # noqa: SIM300
        sides[1] >= 1000 * (X**2 + (Y - 1) ** 2),
        sides[2] <= Y,
        sides[3] >= X + Y,
    ]
    return constraints, ms.solve(ms.minimize(2 * T, constraints), gap_tolerance=1e-7)


def test_duals_are_the_differences_of_optimal_values():
    sides = np.array([0.5, 4000, 0.5, 9])
    constraints, result = nonconvex(sides)
    for constraint, step in zip(constraints, np.diag(1e-3 * sides), strict=True):
        rise = nonconvex(sides + step)[1].value - nonconvex(sides - step)[1].value
        assert result.dual(constraint) == pytest.approx(rise / 2 / step.sum(), rel=1e-3, abs=1e-6)


def test_a_bound_that_presolve_derived_takes_no_share():
    x = ms.variables("x", 2)
    result = ms.solve(ms.maximize(2 * x[0] + x[1], [x.sum() <= 1, x >= 0]))
    assert result.dual(x.sum() <= 1) == pytest.approx(2)
    np.testing.assert_allclose(result.dual(x >= 0), [0, -1], atol=1e-7)


def test_repeats_share_their_dual_and_integers_stay_as_they_are():
    n = ms.variables("n", domain="integer", lower=0, upper=5)
    floor = X - n >= 1.5
    result = ms.solve(ms.minimize(X**2 - 6.2 * n, [floor, floor, n <= 4.5]))
    assert result.point["n"] == 2
    assert result.dual(floor) == pytest.approx(2 * 3.5 / 2)
    assert result.dual(n <= 4.5) == 0


def test_a_constraint_is_found_after_pickling_and_from_sympy():
    u = sympy.Symbol("u")
    result = pickle.loads(pickle.dumps(ms.solve(ms.minimize(u, u**2 <= 4))))
    assert result.dual(u**2 <= 4) == pytest.approx(-1 / 4)


def test_where_there_is_no_dual_the_error_says_why():
    result = ms.solve(ms.minimize(X, X**2 <= 1))
    for stranger in (X**2 <= 2, X**2 == 1, Y**2 <= 1):
        with pytest.raises(ms.InputError, match="not a constraint of the problem"):
            result.dual(stranger)
    with pytest.raises(ms.InputError, match="one constraint"):
        result.dual([X**2 <= 1, X**2 <= 1])
    with pytest.raises(ms.InputError, match="infeasible"):
        ms.solve(ms.minimize(X, [X >= 1, X <= 0])).dual(X >= 1)
    with pytest.raises(ms.InputError, match="no derivative"):
        ms.solve(ms.minimize(X + 1, X**2 <= 0)).dual(X**2 <= 0)


@pytest.mark.parametrize("order", [1, 2])
def test_without_a_point_they_are_the_differences_of_bounds(order):
    def solved(radius, height):
        constraints = [radius >= X**2 + Y**2, height == X * Y + X, X[None][:0] >= 0]
        problem = ms.maximize(X * X - Y + 2 * X * Y, constraints)
        return constraints, ms.solve(problem, order=order, points=False, presolve=False)

    (ball, curve, empty), result = solved(4, 0.5)
    assert result.status == "bounded"
    by_radius = (solved(4.01, 0.5)[1].bound - solved(3.99, 0.5)[1].bound) / 0.02
    by_height = (solved(4, 0.51)[1].bound - solved(4, 0.49)[1].bound) / 0.02
    assert result.dual(ball) == pytest.approx(by_radius, rel=1e-3)
    assert result.dual(curve) == pytest.approx(by_height, rel=1e-2)
    assert result.dual(empty).shape == (0,)


def test_with_an_open_gap_a_replaced_constraint_has_none():
    constraints = [X >= 10, X <= 30, Y**2 <= X * 4]
    result = ms.solve(ms.minimize(Y + X / 4, constraints), order=1, points=False)
    assert result.dual(constraints[2]) == pytest.approx(-1 / (2 * 8), rel=1e-3)
    with pytest.raises(ms.InputError, match="presolve=False"):
        result.dual(constraints[0])


def test_a_result_can_be_read_after_the_time_has_run_out():
    result = ms.solve(ms.minimize(X, X**2 <= 4), order=1, points=False)
    with expired().applied():
        assert len(result.grams) >= 2
        assert result.dual(X**2 <= 4) == pytest.approx(-1 / 4, rel=1e-4)
