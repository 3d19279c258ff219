"""The strategy's decisions, by tables."""

import math
from dataclasses import replace

import pytest

from momentsos.relaxation.candidates import has_sparse_terms, is_worth_weakening
from momentsos.sdp import Dimensions
from momentsos.search import policy
from momentsos.search.policy import Policy, Standing, Step
from momentsos.tree.incumbent import Incumbent

QUICK = Standing(next_seconds=0.1, time_limit=60)
DEAR = Standing(next_seconds=100, time_limit=60, takes_rlt=True, can_tighten_bounds=True)


def steps_after_relaxing(standing, tuning=policy.POLICY):
    steps = [Step.RELAX]
    while (step := policy.next_step(steps[-1], standing, tuning)) not in (None, Step.RELAX):
        steps.append(step)
    return " ".join(step.name for step in steps[1:])


@pytest.mark.parametrize(
    ("standing", "expected"),
    [
        (QUICK, "RAISE_ORDER"),
        (replace(QUICK, takes_rlt=True), "RAISE_ORDER"),
        (replace(QUICK, can_tighten_bounds=True), "TIGHTEN_BOUNDS RAISE_ORDER"),
        (replace(QUICK, dense_seconds=0.05), "RELAX_DENSELY RAISE_ORDER"),
        (replace(QUICK, idle_orders=3), ""),
        (replace(QUICK, idle_orders=3, is_closed=True), "RAISE_ORDER"),
        (replace(QUICK, has_next_order=False), ""),
        (DEAR, "ADD_RLT TIGHTEN_BOUNDS REFINE RAISE_ORDER"),
        (replace(DEAR, tightenings=12), "ADD_RLT REFINE RAISE_ORDER"),
        (replace(DEAR, dense_seconds=40), "ADD_RLT TIGHTEN_BOUNDS REFINE RAISE_ORDER"),
        (replace(DEAR, dense_seconds=20, is_closed=True), "RELAX_DENSELY RAISE_ORDER"),
    ],
)
def test_the_steps_of_one_order(standing, expected):
    assert steps_after_relaxing(standing) == expected


def test_a_new_box_starts_the_climb_again():
    assert policy.next_step(Step.TIGHTEN_BOUNDS, replace(DEAR, has_new_box=True)) is Step.RELAX


def test_another_policy_gives_other_steps():
    assert steps_after_relaxing(DEAR, Policy(cheap=1000, most_tightenings=0)) == "RAISE_ORDER"


@pytest.mark.parametrize(
    ("bounds", "best_cost", "expected"),
    [
        ([0.0] * 8, 1.0, False),
        ([0.0] * 9, 1.0, True),
        ([0.0] * 8 + [0.1], 1.0, False),
        ([0.0] * 8 + [0.1], 100.0, True),
        ([-9.0] + [0.0] * 8 + [0.05], math.inf, True),
        ([-1.0] + [0.0] * 8 + [0.05], math.inf, False),
        ([-math.inf] * 9, 1.0, True),
    ],
)
def test_when_rounds_have_stalled(bounds, best_cost, expected):
    assert policy.have_stalled(bounds, best_cost) is expected


@pytest.mark.parametrize(
    ("seconds", "left", "given_limit", "expected"),
    [
        (5, 8, None, True),
        (20, 8, None, False),
        (20, 8, 10, True),
        (30, 8, 10, False),
        (6, 4, 10, False),
    ],
)
def test_which_relaxations_are_started(seconds, left, given_limit, expected):
    is_spare = policy.has_spare_time(left, given_limit)
    assert policy.is_worth_starting(seconds, left, is_spare=is_spare) is expected


def test_the_allowances():
    assert [policy.rounds_allowance(seconds, 30) for seconds in (10, 40)] == [2, math.inf]
    assert policy.tightening_allowance(2, 60, has_failed=False) == 1
    assert policy.tightening_allowance(2, 60, has_failed=True) == 3
    assert policy.tightening_allowance(1000, 60, has_failed=False) == 20
    assert [policy.search_effort(number) for number in range(1, 6)] == [1, 2, 0, 4, 0]
    assert [policy.is_close_call(40, limit) for limit in (10, 60, 100)] == [False, True, False]
    errors = [policy.negligible_error(*given) for given in ((1, 1), (5, 1), (5, 1e-3), (5, 0))]
    assert errors == pytest.approx([0, 1e-4, 2e-5, 0])


@pytest.mark.parametrize(
    ("changes", "terms", "expected"),
    [
        ({}, 100, True),
        ({}, 3000, False),
        ({"constraints": 400}, 100, False),
        ({"expanded": 10**6}, 100, False),
        ({"blocks": {2500: 1}}, 100, False),
    ],
)
def test_where_term_sparsity_is_tried(changes, terms, expected):
    sizes = Dimensions({231: 1}, constraints=100_000, entries=26_796)
    assert has_sparse_terms(replace(sizes, **changes), terms) is expected


def test_a_weaker_relaxation_must_be_much_quicker():
    assert [is_worth_weakening(seconds, 10) for seconds in (3, 4)] == [True, False]


def test_an_incumbent_drops_a_point_that_a_later_bound_refutes():
    incumbent = Incumbent(lambda cost: 0.1, target=7)
    assert (incumbent.cutoff, incumbent.is_done) == (7, False)
    for cost, name in ((1.0, "infeasible"), (5.0, "first"), (5.0, "second")):
        incumbent.offer_witness(cost, name)
    assert incumbent.witness == "infeasible"
    assert [incumbent.offer_bound(bound, bound) for bound in (4, 3, math.nan)] == [
        True,
        False,
        False,
    ]
    assert (incumbent.witness, incumbent.proof, incumbent.cutoff) == ("first", 4, 4.9)
    assert not incumbent.is_done
    incumbent.offer_bound(4.95, None)
    assert incumbent.is_closed


def test_an_incumbent_keeps_only_the_cheapest_of_proved_witnesses():
    incumbent = Incumbent(lambda cost: 0.0, bound=2.5, are_witnesses_proved=True)
    for cost in (3.0, 2.0, 4.0):
        incumbent.offer_witness(cost, str(cost))
    assert (incumbent.witnesses, incumbent.cost) == ([(2.0, "2.0")], 2.0)
