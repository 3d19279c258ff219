import itertools

import numpy as np
import pytest

import momentsos as ms
from momentsos.options import Options
from momentsos.relaxation.planner import Planner
from momentsos.relaxation.switched import switched_relaxation


def relaxed(problem):
    return switched_relaxation(Planner.of(problem, Options().relaxation))


def subsets(count):
    return np.array(list(itertools.product([False, True], repeat=count)))


def test_a_direction_among_outliers_is_found_and_proved():
    """For a set of inliers, the least cost is an eigenvalue."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(11, 3)).round(2)
    points[:7, 2] = (0.05 * rng.normal(size=7)).round(2)
    q, t = ms.variables("q", 3), ms.variables("t", 11, domain="binary")
    problem = ms.minimize((t * 50 * (points @ q) ** 2 + 1 - t).sum(), q @ q == 1)
    least = min(
        50 * np.linalg.eigvalsh(points[kept].T @ points[kept])[0] + (~kept).sum()
        for kept in subsets(11)
    )
    result = ms.solve(problem)
    assert (result.status, result.blocks) == ("optimal", {36: 1})
    assert "each spin times each real variable" in result.relaxation
    assert least - 1e-4 < result.bound <= least + 1e-12
    assert ms.check(result.certificate)


def test_truncated_least_squares_in_a_box():
    rng = np.random.default_rng(1)
    slopes = rng.normal(size=9).round(2)
    seen = (0.7 * slopes + np.append(0.05 * rng.normal(size=6), [2, -1, 3])).round(2)
    x, t = ms.variables("x", lower=-2, upper=2), ms.variables("t", 9, domain="binary")
    problem = ms.minimize((t * 25 * (slopes * x - seen) ** 2 + 1 - t).sum())
    grid = np.linspace(-2, 2, 400_001)[:, None]
    least = np.minimum(25 * (slopes * grid - seen) ** 2, 1).sum(axis=1).min()
    assert relaxed(problem).blocks == {20: 1, 2: 9}
    result = ms.solve(problem)
    assert result.status == "optimal"
    assert result.bound == pytest.approx(least, abs=1e-4)


def test_other_problems_get_none():
    x, t = ms.variables("x", lower=-1, upper=1), ms.variables("t", 6, domain="spin")
    switched = (t * (x - np.arange(6)) ** 2).sum()
    assert relaxed(ms.minimize(switched)) is not None
    assert relaxed(ms.minimize(switched, t.sum() >= 2)) is None
    assert relaxed(ms.minimize(switched + t[0] * x**3)) is None
    assert relaxed(ms.minimize(switched + t[0] * t[1] * t[2])) is None
    assert relaxed(ms.minimize(t.sum() * x)) is None


def test_spins_that_each_switch_a_variable_of_their_own_get_none():
    x, t = ms.variables("x", 3, lower=-1, upper=1), ms.variables("t", 9, domain="spin")
    assert relaxed(ms.minimize((t * (x[np.arange(9) % 3] - np.arange(9)) ** 2).sum())) is None
