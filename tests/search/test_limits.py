"""Wherever a limit falls, the answer is valid. The clock is the test's own."""

import itertools
import math
from unittest.mock import Mock

import networkx as nx
import numpy as np
import pytest
from clocks import ManualClock

import momentsos as ms
from momentsos import sdp
from momentsos.heuristics.multistart import Multistart
from momentsos.relaxation import Form
from momentsos.runtime.budget import Budget
from momentsos.search.node import Goal, bound_node

GRAPH = nx.gnp_random_graph(9, 0.5, seed=3)
BEST_CUT = max(
    nx.cut_size(GRAPH, np.flatnonzero(side)) for side in itertools.product([0, 1], repeat=9)
)
BEST_KNAPSACK = max(
    a * b + c for a, b, c in itertools.product(range(4), repeat=3) if 2 * a + 3 * b + c <= 11
)


def camel():
    x, y = ms.variables("x", 2, lower=-3, upper=3)
    return ms.minimize(4 * x**2 - 2.1 * x**4 + x**6 / 3 + x * y - 4 * y**2 + 4 * y**4)


def knapsack():
    n = ms.variables("n", 3, domain="integer", lower=0, upper=3)
    return ms.maximize(n[0] * n[1] + n[2], [2 * n[0] + 3 * n[1] + n[2] <= 11])


CASES = {
    "climb": (camel, {}, -1.0316284534898774),
    "integers": (knapsack, {}, BEST_KNAPSACK),
    "cuts": (lambda: ms.maxcut(GRAPH), {"subsets": "adaptive"}, BEST_CUT),
    "level": (lambda: ms.maxcut(GRAPH), {"level": 4}, BEST_CUT),
    "krivine": (camel, {"krivine": 6}, -1.0316284534898774),
}


def assert_encloses(result, optimum):
    sign = result.sense.sign
    assert sign * result.bound <= sign * optimum + 1e-12
    assert result.value is None or sign * result.value >= sign * optimum - 1e-9
    assert ms.check(result.certificate)


@pytest.mark.parametrize("name", CASES)
def test_a_deadline_at_any_moment_leaves_a_proved_bound(name):
    problem, options, optimum = CASES[name]
    reasons = set()
    for readings in (1, 3, 6, 10, 15, 25, 40, 70, 120, 10**6):
        with ms.Budget(readings, clock=ManualClock(tick=1.0)).applied():
            result = ms.solve(problem(), **options)
        assert_encloses(result, optimum)
        reasons.add(result.stopped)
    assert "time limit" in reasons
    assert len(reasons) > 1


@pytest.mark.parametrize("name", ["climb", "cuts"])
def test_cancelling_at_any_moment_leaves_a_proved_bound(name):
    problem, options, optimum = CASES[name]
    for readings in (2, 5, 10, 20, 30):
        result = cancelled_after(readings, problem(), options)
        assert result.stopped == "interrupted"
        assert_encloses(result, optimum)


def cancelled_after(readings, problem, options):
    count = itertools.count(1)

    def clock():
        if next(count) == readings:
            budget.cancel()
        return 0.0

    budget = ms.Budget(clock=clock)
    with budget.applied():
        return ms.solve(problem, **options)


def test_a_relaxation_that_cannot_be_built_in_time_is_not_begun(monkeypatch):
    x = ms.variables("x", 100, lower=-1, upper=1)
    problem = ms.minimize((x**4).sum() - x @ np.roll(x, 1) + x.sum())
    monkeypatch.setattr(sdp.Solver, "run", lambda *_: pytest.fail("a solver ran"))
    with ms.Budget(0.1, math.inf, clock=ManualClock()).applied():
        result = ms.solve(problem, order=2, sparsity="dense")
    assert (result.status, result.stopped, result.order) == ("bounded", "time limit", None)
    assert result.bound <= result.value < -100


def test_cancelling_the_last_search_keeps_the_optimum(monkeypatch):
    y = ms.variables("y", 2)
    circle = ms.minimize((y @ y - 1) ** 2 + 3, y @ y <= 4)
    interrupt = Mock(side_effect=KeyboardInterrupt)
    monkeypatch.setattr(Multistart, "scattered", interrupt)
    result = ms.solve(circle, order=2, minimizers="all")
    assert interrupt.called
    assert (result.status, result.stopped) == ("optimal", "interrupted")
    assert result.minimizers[0] == result.point


def test_a_proof_that_does_not_fit_leaves_the_bound_of_the_box(monkeypatch):
    refusal = Mock(side_effect=ms.TooLargeError("no room"))
    monkeypatch.setattr(Form, "identity", refusal)
    result = ms.solve(camel(), branch=False)
    assert refusal.call_count == 1
    assert (result.status, result.stopped) == ("bounded", "memory")
    assert_encloses(result, CASES["climb"][2])
    by_tree = ms.solve(camel())
    assert by_tree.status == "optimal"
    assert_encloses(by_tree, CASES["climb"][2])


def test_time_that_no_relaxation_can_use_goes_to_points(monkeypatch):
    def searches(**options):
        scattered = Mock(return_value=[])
        monkeypatch.setattr(Multistart, "scattered", scattered)
        result = ms.solve(problem, memory_limit=1e-4, presolve=False, branch=False, **options)
        assert result.stopped == "memory"
        return scattered.call_count

    x = ms.variables("x", 9)
    problem = ms.minimize(x @ nx.to_numpy_array(GRAPH) @ x, x**2 <= 1)
    assert searches() == 0
    assert searches(time_limit=1000) >= 30


def test_an_enclosing_deadline_replaces_the_default_limit():
    assert ms.Options().seconds == 60
    with ms.Budget(500).applied():
        assert (ms.Options().seconds, ms.Options(time_limit=7).seconds) == (math.inf, 7)


def test_a_node_is_bounded_with_no_run_around_it():
    relaxation = ms.relax(ms.maxcut(nx.cycle_graph(5)), order=1)
    outcome = bound_node(relaxation, Goal(1e-6), Budget())
    # The SDP value of the five-cycle (Delorme and Poljak, 1993).
    assert outcome.certificate.bound == pytest.approx((25 + 5 * 5**0.5) / 8, rel=1e-6)
    assert ms.check(outcome.certificate)


def test_an_estimate_agrees_with_the_relaxation_that_is_built():
    relaxation = ms.relax(ms.maxcut(nx.complete_graph(120)), order=1)
    estimate = ms.estimate(120, terms=120 * 119 // 2, spins=True)
    assert estimate.solver == relaxation.solver
    assert estimate.memory == pytest.approx(relaxation.memory, rel=0.1)
    assert ms.estimate(900, 100, separable=800).solver == "arrow"
    assert ms.estimate(900, 100, separable=800, stages=2).solver == "lowrank"
    with pytest.raises(ms.InputError, match="separable must be a whole number from 0 to 5"):
        ms.estimate(5, separable=6)
