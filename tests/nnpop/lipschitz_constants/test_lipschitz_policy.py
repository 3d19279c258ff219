"""The decisions of the automatic method, as tables."""

import math
from dataclasses import replace

import pytest

from nnpop.lipschitz_constants.policy import POLICY, Profile, Route, TreeHistory

DEEP = Profile(norm=math.inf, parts=1, inputs=10, unstable=50, seconds=1.0)
SHALLOW = replace(DEEP, is_in_spins=True)


@pytest.mark.parametrize(
    ("profile", "formulation", "left", "route"),
    [
        (DEEP, None, 60, Route.CASES),
        (DEEP, None, 1.2, Route.LAYERS),
        (replace(DEEP, parts=11), None, 9, Route.CASES),
        (replace(DEEP, parts=11), None, 8, Route.LAYERS),
        (replace(DEEP, seconds=0.05), None, 0, Route.CASES),
        (replace(DEEP, seconds=1e9), None, math.inf, Route.CASES),
        (replace(DEEP, seconds=20, pass_seconds=0.01), None, 60, Route.LAYERS),
        (replace(DEEP, seconds=20, pass_seconds=0.01), "slope", 60, Route.CASES),
        (replace(DEEP, seconds=20, pass_seconds=1), None, 60, Route.CASES),
        (replace(DEEP, seconds=0.5, pass_seconds=1e-4), None, 60, Route.CASES),
        (SHALLOW, None, 60, Route.CUTS),
        (SHALLOW, "derivative", 0.3, Route.CUTS),
        (SHALLOW, "slope", 60, Route.CASES),
        (replace(SHALLOW, seconds=100), None, 5, Route.LAYERS),
    ],
)
def test_the_route_is_the_strongest_that_fits(profile, formulation, left, route):
    assert POLICY.route(profile, formulation, left) is route


@pytest.mark.parametrize(
    ("changes", "effort"),
    [
        ({"seconds": 0.1}, 1),
        ({"parts": 10}, 12.5),
        ({"parts": 100}, 64),
        ({"parts": 161}, 1),
        ({"parts": 10, "norm": 2}, 1),
        ({"seconds": 0.1, "has_signs": True}, 1),
        ({"seconds": 0.1, "has_signs": True, "is_in_spins": True}, 15),
    ],
)
def test_the_first_search_grows_with_the_work_that_it_can_save(changes, effort):
    assert POLICY.first_effort(replace(DEEP, **changes)) == pytest.approx(effort)


@pytest.mark.parametrize(
    ("norm", "unstable", "branches", "effort", "has_subsets"),
    [
        (2, 3, True, 1, True),
        (2, 20, True, 16, False),
        (2, 41, False, 64, False),
        (math.inf, 41, True, 64, False),
    ],
)
def test_few_neurons_get_cases_and_higher_orders(norm, unstable, branches, effort, has_subsets):
    profile = replace(DEEP, norm=norm, unstable=unstable)
    assert POLICY.is_branching_promising(profile) == branches
    assert POLICY.branching_effort(profile) == effort
    assert POLICY.suits_subsets(profile) == has_subsets


@pytest.mark.parametrize(
    ("history", "depth", "has_stalled", "has_converged"),
    [
        ([2.0] * 15, 5, False, False),
        ([2.0] * 30, 5, True, False),
        ([2.0] * 31, 5, True, True),
        ([2.0] * 31, 50, False, False),
        ([2.0] * 30 + [1.99], 5, True, False),
        ([2.0] * 30 + [1.9], 5, False, False),
    ],
)
def test_multipliers_stall_when_their_last_third_gains_little(
    history, depth, has_stalled, has_converged
):
    assert POLICY.has_stalled(history, depth, enough=1.0) == has_stalled
    assert POLICY.has_converged(history, depth) == has_converged


@pytest.mark.parametrize(
    ("bounds", "left", "is_quick", "is_worth_a_turn"),
    [
        ([], 60, True, True),
        ([9], 60, True, True),
        ([9, 2], 60, True, True),
        ([2.1, 2], 60, False, True),
        ([1.101, 1.1], 60, True, True),
        ([2.001, 2], 60, False, False),
        ([2.001, 2], 0.5, True, False),
        ([10, 9], 60, False, False),
        ([14, 9], 60, True, True),
    ],
)
def test_a_tree_goes_on_while_it_may_beat_the_best_bound(bounds, left, is_quick, is_worth_a_turn):
    history = TreeHistory()
    for bound in bounds:
        history = history.after(1.0, bound)
    assert POLICY.is_quick(history, enough=1.0, left=left) == is_quick
    assert POLICY.is_worth_a_turn(history, best=2.0, enough=1.0) == is_worth_a_turn


def test_a_part_shares_its_time_with_those_that_may_need_it():
    assert [POLICY.part_share(later) for later in (0, 3, 9)] == [1, 0.5, 0.25]
    waiting = [], [5.9, 3], [9, 7, 3]
    assert [POLICY.cuts_share(10, bounds, target=2) for bounds in waiting] == [1, 1, 0.5]
