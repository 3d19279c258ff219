import numpy as np
import pytest

import momentsos as ms
from momentsos.algebra.evaluation import gradient, hessian
from momentsos.heuristics.refinement import refined

x = ms.variables("x", 3)
FREE = np.arange(3)
BOX = np.full(3, -2.0), np.full(3, 2.0)


def near(start, objective, inequalities=(), equalities=()):
    functions = ms.stack([objective + 0 * x.sum(), *inequalities, *equalities]).flat
    return refined(functions, len(inequalities), np.array(start) + 1e-6, FREE, BOX)


def test_the_last_digits_on_a_ball_a_plane_and_a_bound():
    direction = np.array([1.0, 2.0, 2.0])
    best = -direction / 3
    assert near(best, direction @ x, [1 - x @ x, 5 - x[0]]) == pytest.approx(best, abs=1e-13)
    third = np.full(3, 1 / 3)
    assert near(third, (x**4).sum(), [], [x.sum() - 1]) == pytest.approx(third, abs=1e-13)
    corner = [-2, 0.5, 0]
    found = near(corner, x[0] + (x[1] - 0.5) ** 2 + x[2] ** 2)
    assert found == pytest.approx(corner, abs=1e-13)


def test_a_point_that_is_no_strict_minimiser_is_left_to_other_methods():
    assert near([1, 0, 0], x[0], [1 - x @ x]) is None  # the maximum
    assert near([2 - 1e-5, 0, 0], x[0] + x[1] ** 2 + x[2] ** 2) is None  # the wrong bound
    assert near([0.5, 0, 0], x @ x) is None  # too far
    assert near([1e-5, 0, 0], (x**4).sum()) is None  # degenerate


@pytest.mark.parametrize("has_factors", [False, True])
def test_the_hessian_is_the_derivative_of_the_gradient(has_factors):
    last = (x.sum() + 1) ** 3 if has_factors else x[2] ** 3
    flat = ms.stack([x[0] ** 2 * x[1] * x[2] + x[1], last * x[0]]).flat
    assert bool(flat.forms.size) == has_factors
    point, weights = np.array([0.3, -1.2, 0.7]), np.array([2.0, -0.5])
    changes = [
        gradient(flat, point + step, weights) - gradient(flat, point - step, weights)
        for step in 1e-5 * np.eye(3)
    ]
    assert hessian(flat, point, weights) == pytest.approx(np.array(changes) / 2e-5, abs=1e-7)
