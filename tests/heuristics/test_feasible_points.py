"""Points are found under hard constraints, and count only where a solution exists."""

import numpy as np
from typed_problems import typed

import momentsos as ms
from momentsos.heuristics.existence import solution_box


def test_a_steep_equality_counts_only_where_it_has_a_solution():
    assert ms.solve(typed("x + y", "x^2 + 3*y^2 = 7e10")).status == "optimal"
    point, reach = np.array([2**0.5, 1.0]), np.full(2, 1e-13)
    assert solution_box(typed("x + y", "x^2 = 2", "x^2 + y = 3").equalities.flat, point, reach)
    for constraints in (["x^2 = 2.000001"], ["x^2 = 2", "x^2 = 2.0000000000000004"]):
        assert solution_box(typed("x + y", *constraints).equalities.flat, point, reach) is None
    assert ms.solve(typed("x", "1e12*x^2 = 2e12", "1e12*x^2 = 2.000001e12")).point is None


def test_a_point_is_found_under_switched_bounds_and_a_count():
    rng = np.random.default_rng(0)
    x, on = ms.variables("x", 12, lower=0), ms.variables("on", 12, domain="binary")
    constraints = [x <= 0.6 * on, x >= 0.3 * on, on.sum() == 3, x.sum() == 1]
    result = ms.solve(ms.minimize(x @ rng.normal(size=(12, 12)) @ x, constraints), order=1)
    assert result.point[on].sum() == 3
    assert result.bound <= result.value
