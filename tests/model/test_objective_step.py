"""The step of an objective is seen through real variables, and never claimed falsely."""

import numpy as np
import pytest
from both_checkers import trunk

import momentsos as ms
from momentsos.heuristics.feasibility import Candidate
from momentsos.search.pop_incumbent import PopIncumbent

A, B = ms.variables("b", 2, domain="binary")
S = ms.variables("s", domain="spin")
T, U = ms.variables("t", 2)
X = ms.variables("x", lower=0, upper=1)
F = 6 * A - 9 * A * B


def bounded(**bounds):
    return ms.variables("z", **bounds)


def incumbent_of(problem):
    return PopIncumbent(problem, trunk(problem).frame, 1e-6)


@pytest.mark.parametrize(
    ("problem", "step"),
    [
        (ms.minimize(T, T >= F), 3),
        (ms.minimize(T, [T >= F, T <= 100.5]), 3),
        (ms.minimize(bounded(lower=0), bounded(lower=0) >= F), 3),
        (ms.minimize(bounded(lower=-0.1), bounded(lower=-0.1) >= F), 0.1),
        (ms.minimize(T, [T >= F, 2 * T >= -1]), 0.5),
        (ms.minimize(T, [T >= 2 * S, T >= 0]), 2),
        (ms.maximize(2 * T + 1, [3 * T <= F + 1, T <= 1]), 2 / 3),
        (ms.minimize(T + 3 * B, T >= F), 3),
        (ms.minimize(T, [T == 2 * U, U >= F]), 6),
        (ms.minimize(T + 0.5 * A, [T == U * B, U == 2 * A + B, T * U <= 7]), 0.5),
        (ms.minimize(T, T >= 4 * X * A - 2 * X * X + 2 * B), 2),
    ],
)
def test_steps_that_hold(problem, step):
    assert incumbent_of(problem).scale.step == pytest.approx(step, rel=1e-9)


@pytest.mark.parametrize(
    "problem",
    [
        ms.minimize(T, [T >= F, T >= 0.5 - 7 * A]),
        ms.minimize(T, [T <= F, T >= -7.3]),
        ms.minimize(T + 3 * B, [T >= F, T >= -0.7]),
        ms.minimize(T, T * (1 + A) >= F),
        ms.minimize(T * T - T + A, T >= F),
        ms.minimize(T, [T == F + X, 3 * X >= A]),
        ms.minimize(T + A, [T * T == 2 * B]),
        ms.minimize(A + X * X - X),
        ms.maximize(A - X * X + X),
        ms.minimize(A - bounded(lower=0, upper=0.5)),
        ms.minimize(A - X, 2 * X <= 1),
        ms.minimize(T, [T == A - 3 * X, T >= -0.5]),
    ],
)
def test_no_step_where_a_real_variable_can_end_between_them(problem):
    assert incumbent_of(problem).scale.step == 0


@pytest.mark.parametrize(("x", "is_closed"), [(1.0, True), (0.9, False)])
def test_a_point_off_the_steps_is_not_optimal_by_them(x, is_closed):
    incumbent = incumbent_of(ms.minimize(A - 2 * X))
    point = np.array([0.0, 0.0, x, 0.0])[: len(incumbent.problem.variables)]
    incumbent.offer_point(Candidate(point, point, -2 * x, -2 * x))
    incumbent.offer_bound(-2.3, None)
    assert incumbent.is_closed == is_closed
    assert (incumbent.cutoff < -2.3) == is_closed


@pytest.mark.parametrize("large", [1e15, 1e20])
def test_a_far_bound_or_a_penalty_is_not_the_step_of_small_costs(large):
    z = bounded(lower=-large)
    for problem in (
        ms.minimize(z, z >= F),
        ms.minimize(T, [T >= F, -large <= T]),
        ms.minimize(F + large * B),
    ):
        assert incumbent_of(problem).scale.step <= 3


def test_what_cancellation_left_does_not_hide_a_step():
    problem = ms.minimize(F + 0.1 * B + 0.2 * B - 0.3 * B)
    assert incumbent_of(problem).scale.step == pytest.approx(3)


@pytest.mark.parametrize("penalty", [1e13, 1e15])
def test_whole_costs_merged_with_a_penalty_keep_their_step(penalty):
    problem = ms.minimize((penalty * (A + B - 1) ** 2 + 3 * A + 2 * B).expand())
    assert incumbent_of(problem).scale.step == 1
