"""The shares of a run's time, by tables."""

import math

import pytest

from momentsos.search import turns
from momentsos.search.turns import Mark, Record, TurnPolicy

INF = math.inf
POLICY = TurnPolicy(
    head_start=1.0,
    step_overhead=0.5,
    step_factor=2.0,
    small_step=0.25,
    small_step_factor=4.0,
    share_when_hopeless=0.125,
    share_when_behind=1.0,
    early_seconds=2.0,
    trial_share=0.25,
    trial_seconds=1.0,
    least_first_turn=0.5,
    share_before_tight_step=0.25,
    share_when_ahead=2.0,
    share_when_near=8.0,
    soon=5.0,
    shortest_turn=0.4,
    shortest_shared_turn=2.0,
    turn_share=0.25,
    rival_weight=0.25,
    laggard_weight=0.05,
    young_weight=0.5,
    youth=1.0,
    share_before_known=0.5,
    brief=2.0,
    look_back=4.0,
    most_doublings=20.0,
)
"""Round numbers, so that the tables outlast any tuning."""


def record(*marks, delay=0.0, known=None):
    return Record([Mark(*mark) for mark in marks], delay, known)


@pytest.mark.parametrize(
    ("seconds", "bound"), [(0.5, -INF), (1.0, 3.0), (1.9, 3.0), (2.0, 5.0), (99.0, 5.0)]
)
def test_the_bound_after_some_time_is_that_of_the_last_turn_before(seconds, bound):
    assert record((1, 3), (2, 5)).bound_after(seconds) == bound


FORECASTS = {
    "no turn": (record(), 10, INF),
    "one turn": (record((1, 0)), 10, INF),
    "no bound": (record((1, -INF), (4, -INF)), 10, INF),
    "flat": (record((1, 5), (4, 5)), 10, INF),
    "flat of late": (record((0.1, 0), (1, 5), (4, 5)), 10, INF),
    "no point": (record((1, 0), (4, 2)), INF, INF),
    "three doublings": (record((1, 0), (4, 2)), 5, 28),
    "too many doublings": (record((1, 0), (4, 2)), 23, INF),
    "old and recent marks": (record((0.1, -90), (1, 0), (3, 2), (4, 2)), 5, 28),
    "a short history": (record((1, -INF), (2, 1), (4, 2)), 5, 28),
    "a mark at no time": (record((0, -9), (2, 1), (4, 2)), 5, 28),
    "past the cutoff": (record((1, 0), (4, 2)), 1, 0),
    "known": (record((4, -INF), known=10), INF, 6),
    "known and overrun": (record((11, -INF), known=10), 5, 0),
}


@pytest.mark.parametrize("name", FORECASTS)
def test_forecasts(name):
    history, cutoff, seconds = FORECASTS[name]
    assert turns.forecast(history, cutoff, POLICY) == pytest.approx(seconds)


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0.0), (1e9, 0.0), (1.0, -1e6)])
def test_a_logarithmic_bound_is_forecast_exactly_in_any_units(unit, origin):
    history = record(*((t, origin + unit * math.log(t)) for t in (1, 2, 3, 7, 20)))
    assert turns.forecast(history, origin + unit * math.log(100), POLICY) == pytest.approx(80)


@pytest.mark.parametrize(
    ("records", "first"),
    [
        ([record((1, 8), (4, 8.2)), record((1, 0), (4, 6))], 1),
        ([record((1, 3)), record((1, 4)), record()], 1),
        ([record((1, 0), (4, 6)), record(known=1)], 1),
        ([record((1, 0), (4, 6)), record(known=99)], 0),
        ([record(), record()], 0),
    ],
)
def test_the_leader_ends_first_or_else_has_the_best_bound(records, first):
    assert turns.leader(records, 10, POLICY) == first


LEADER = record((0.5, 2), (2, 4), (10, 9))
RIVALS = {
    "new": (record(), True),
    "its delay is over": (record(delay=9), True),
    "delayed": (record(delay=11), False),
    "young and behind": (record((0.9, 0)), True),
    "young with no bound": (record((0.9, -INF)), False),
    "a rival below its share": (record((2.4, 4)), True),
    "a rival above its share": (record((2.6, 4)), False),
    "a laggard": (record((2.4, 3.9)), False),
    "known and due": (record(known=21), True),
    "known and not due": (record(known=23), False),
}


@pytest.mark.parametrize("name", RIVALS)
def test_who_has_the_next_turn(name):
    rival, is_next = RIVALS[name]
    assert turns.next_tree([LEADER, rival], 10, POLICY) == int(is_next)
    assert turns.next_tree([rival, LEADER], 10, POLICY) == int(not is_next)


def test_a_brief_tree_of_known_length_goes_first():
    assert turns.next_tree([record(), record(known=1)], 10, POLICY) == 1


def test_in_the_long_run_each_tree_has_its_share():
    curves = [lambda t: math.log(t), lambda t: math.log(t) / 2 + 4, lambda t: -50.0]
    marks = [[], [], []]
    for _ in range(300):
        place = turns.next_tree([Record(own) for own in marks], 12, POLICY)
        seconds = Record(marks[place]).last.seconds + 1
        marks[place].append(Mark(seconds, curves[place](seconds)))
    first, rival, laggard = map(len, marks)
    assert rival == pytest.approx(POLICY.rival_weight * first, abs=1)
    assert laggard == pytest.approx(POLICY.laggard_weight * first, abs=1)


@pytest.mark.parametrize(
    ("had", "workers", "seconds"),
    [
        (None, 1, 0.1),
        (None, 4, 0.1),
        (1, 1, 0.4),
        (40, 1, 10),
        (1, 4, 1),
        (8, 4, 2),
        (80, 4, 5),
    ],
)
def test_turns_lengthen_with_the_tree(had, workers, seconds):
    history = record() if had is None else record((had, 0))
    assert turns.turn_seconds(history, workers, POLICY) == pytest.approx(seconds)


@pytest.mark.parametrize(("estimate", "seconds"), [(0, 0.5), (0.125, 1.25), (10, 21.5)])
def test_what_a_step_of_the_hierarchy_counts_as(estimate, seconds):
    assert turns.step_seconds(estimate, POLICY) == seconds


@pytest.mark.parametrize(
    ("hierarchy", "soonest", "is_ahead", "allowance"),
    [
        (1, 0, True, 0),
        (4, INF, False, 1),
        (2, INF, True, 2),
        (4, INF, True, 6),
        (4, 20, True, 32),
        (4, 21, True, 6),
        (4, 4, False, 32),
        (4, 5, False, 4),
        (4, 21, False, 1),
        (2, INF, False, 0.5),
        (16, INF, False, 2),
    ],
)
def test_the_allowance_of_all_trees(hierarchy, soonest, is_ahead, allowance):
    assert turns.tree_allowance(hierarchy, soonest, is_ahead=is_ahead, policy=POLICY) == allowance


@pytest.mark.parametrize(("hierarchy", "allowance"), [(1, 0), (3.9, 0), (4, 0.5), (80, 10)])
def test_only_a_long_first_step_waits_for_trees(hierarchy, allowance):
    assert turns.first_allowance(hierarchy, POLICY) == allowance


@pytest.mark.parametrize(
    ("trees", "step", "left", "must"), [(3, 2, 5, True), (2, 2, 5, False), (3, 2, 6, False)]
)
def test_trees_that_have_had_their_share_make_way_for_a_tight_step(trees, step, left, must):
    assert turns.must_make_way(trees, step, left, 10, POLICY) == must
