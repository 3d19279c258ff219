"""The decisions of `auto`, and the sizes of attacks, by tables."""

import math

import pytest

from nnpop.verification.attack import AttackSize
from nnpop.verification.policy import POLICY, Branching, gain_to_match


@pytest.mark.parametrize(
    ("inputs", "is_box", "is_equilibrium", "expected"),
    [
        (10, True, False, Branching.INPUTS),
        (11, True, False, Branching.NEURONS),
        (2, False, False, Branching.NEURONS),
        (2, True, True, Branching.SDPS),
    ],
)
def test_what_is_split(inputs, is_box, is_equilibrium, expected):
    assert POLICY.branching(inputs, is_box=is_box, is_equilibrium=is_equilibrium) is expected


@pytest.mark.parametrize(("time_limit", "turn"), [(5, 0.5), (60, 3), (math.inf, 3)])
def test_the_first_turn_on_inputs(time_limit, turn):
    assert POLICY.input_turn(time_limit) == pytest.approx(turn)


@pytest.mark.parametrize(
    ("time_limit", "sdp_seconds", "gap", "gain", "turn"),
    [
        (60, 1, 5, math.inf, 0.45),
        (60, 100, 5, math.inf, 6),
        (math.inf, 100, 5, math.inf, 45),
        (60, 1, 1.2, 1, 0.45),
        (60, 1, 1.4, 1, 0),
    ],
)
def test_the_turn_on_neurons(time_limit, sdp_seconds, gap, gain, turn):
    assert POLICY.neuron_turn(time_limit, sdp_seconds, gap, gain) == pytest.approx(turn)


@pytest.mark.parametrize(
    ("gain", "has_sdp_closed", "expected"), [(2, True, 2), (0, True, 7), (2, False, math.inf)]
)
def test_the_gain_that_the_next_turn_should_match(gain, has_sdp_closed, expected):
    assert gain_to_match(7, gain, has_sdp_closed=has_sdp_closed) == expected


@pytest.mark.parametrize(
    ("seconds", "left", "expected"), [(7, 10, True), (9, 10, False), (1e9, math.inf, True)]
)
def test_whether_an_sdp_gets_a_turn(seconds, left, expected):
    assert POLICY.affords_sdp(seconds, left) is expected


@pytest.mark.parametrize(
    ("margins", "expected"),
    [
        ((-10, -9, -1), True),
        ((-10, -5, -1), False),
        ((-10, -9.9, -8), False),
        ((-10, -9, -9), False),
    ],
)
def test_sdps_go_on_only_where_linear_bounds_are_far_behind(margins, expected):
    assert POLICY.prefers_sdps(*margins) is expected


@pytest.mark.parametrize(
    ("clauses", "work", "most_points", "starts", "samples"),
    [
        (9, 1e3, 1e9, 400, 20_000),
        (9, 1e3, 50, 50, 50),
        (9, 1e3, -1, 1, 1),
        (9, 1e7, 1e9, 9, 30),
        (5000, 1e7, 1e9, 20, 30),
        (9, 1e11, 1e9, 1, 1),
    ],
)
def test_an_attack_shrinks_to_the_work_and_the_memory(clauses, work, most_points, starts, samples):
    size = AttackSize.of(1, clauses, work, most_points)
    assert (size.starts, size.samples) == (starts, samples)
