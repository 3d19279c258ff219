"""The decisions of the automatic method, as tables."""

import math
from dataclasses import replace

import pytest

from nnpop.lipschitz_constants.policy import POLICY, Profile, Route

DEEP = Profile(norm=math.inf, parts=1, inputs=10, unstable=50, seconds=1.0)
SHALLOW = replace(DEEP, is_in_spins=True)


@pytest.mark.parametrize(
    ("profile", "formulation", "left", "route"),
    [
        (DEEP, None, 60, Route.CASES),
        (DEEP, None, 1.2, Route.PIECES),
        (replace(DEEP, parts=11), None, 9, Route.CASES),
        (replace(DEEP, parts=11), None, 8, Route.PIECES),
        (replace(DEEP, seconds=0.05), None, 0, Route.CASES),
        (replace(DEEP, seconds=1e9), None, math.inf, Route.CASES),
        (SHALLOW, None, 60, Route.CUTS),
        (SHALLOW, "derivative", 0.3, Route.CUTS),
        (SHALLOW, "slope", 60, Route.CASES),
        (replace(SHALLOW, seconds=100), None, 5, Route.PIECES),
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
    ("history", "has_stalled"),
    [([2.0] * 40, False), ([2.0] * 41, True), ([2.0] * 40 + [1.9], False)],
)
def test_branching_stalls_when_its_later_half_gains_little(history, has_stalled):
    assert POLICY.has_stalled(history, enough=1.0) == has_stalled


def test_a_part_shares_its_time_with_those_that_may_need_it():
    assert [POLICY.part_share(later) for later in (0, 3, 9)] == [1, 0.5, 0.25]
    waiting = [], [5.9, 3], [9, 7, 3]
    assert [POLICY.cuts_share(10, bounds, target=2) for bounds in waiting] == [1, 1, 0.5]


@pytest.mark.parametrize(
    ("left", "pieces"),
    [
        (math.inf, [range(5)]),
        (100, [range(2, 5), range(1)]),
        (30, [range(3, 5), range(2)]),
        (10, [range(4, 5), range(2, 3), range(1)]),
        (1, []),
    ],
)
def test_pieces_are_the_longest_that_fit_together(left, pieces):
    assert POLICY.pieces(5, lambda piece: len(piece) ** 3, left) == pieces
