"""Neuron bounds: against samples, fractions and a linear program, and when they are cut short."""

import numpy as np
import pytest
from budgets import expired
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import (
    exact_outputs,
    model_with,
    points_in,
    random_domain,
    random_mondeq,
    random_network,
    ticking_budget,
)
from scipy.optimize import linprog

import momentsos as ms
import nnpop
from momentsos.runtime.budget import OutOfTimeError
from nnpop.bounds import bounds_so_far, complete_bounds, enclosed_outputs, feedforward
from nnpop.bounds.propagation import Propagation
from nnpop.model.activations import ACTIVATIONS

seeds = st.integers(0, 10**6)
kinds = st.sampled_from(["box", 2, "inf"])
activations = st.sampled_from([*ACTIVATIONS, None])


@given(seeds, kinds, activations)
def test_neuron_bounds_hold_and_each_method_is_tighter(seed, kind, activation):
    model = model_with(activation, seed)
    domain = random_domain(seed, kind, 3)
    values = model.preactivations(points_in(domain, 300))
    looser = None
    for method in ("interval", "crown", "optimized"):
        bounds = nnpop.neuron_bounds(model, domain, method)
        for (lower, upper), seen in zip(bounds, values, strict=True):
            assert (lower - 1e-10 <= seen).all()
            assert (seen <= upper + 1e-10).all()
        width = np.sum(bounds[-1][1] - bounds[-1][0])
        assert looser is None or width <= looser * (1 + 1e-9) + 1e-12
        looser = width


@given(
    seeds, st.sampled_from(["interval", "crown", "optimized"]), st.sampled_from([0, 1e-16, 1e-15])
)
def test_bounds_are_rounded_outward(seed, method, radius):
    network = random_network(seed, (3, 4, 4, 2), nnpop.Relu(0.1))
    point = np.random.default_rng(seed).normal(size=3)
    lower, upper = nnpop.neuron_bounds(network, nnpop.Box(point, point + radius), method)[-1]
    for corner in (point, point + radius):
        exact = exact_outputs(network, corner)
        assert all(float(a) <= b <= float(c) for a, b, c in zip(lower, exact, upper, strict=True))
    assert (upper - lower < 1e-11).all()


@settings(max_examples=10)
@given(seeds)
def test_optimized_slopes_come_near_the_triangle_lp(seed):
    network = random_network(seed, (4, 8, 1))
    box = nnpop.Ball(np.zeros(4), 1)
    (lower, upper), (least, _) = nnpop.neuron_bounds(network, box)
    (first, last) = network.weights
    (bias, offset) = network.biases
    chords = (upper.clip(min=0) - lower.clip(min=0)) / (upper - lower)
    rows = np.block([[first, -np.eye(8)], [-chords[:, None] * first, np.eye(8)]])
    rhs = np.append(-bias, chords * (bias - lower) + lower.clip(min=0))
    best = linprog(np.append(np.zeros(4), last), rows, rhs, bounds=[(-1, 1)] * 4 + [(0, None)] * 8)
    assert best.fun - 0.05 * np.abs(last).sum() <= least[0] - offset[0] <= best.fun + 1e-9


def assert_hold(bounds, model, domain):
    values = np.hstack(model.preactivations(points_in(domain, 100)))
    lower, upper = np.hstack(bounds)
    assert ((lower - 1e-10 <= values) & (values <= upper + 1e-10)).all()


@pytest.mark.parametrize("activation", ["relu", "tanh", None])
def test_bounds_that_are_cut_short_anywhere_hold_and_say_so(activation):
    model = model_with(activation, 1)
    domain = random_domain(1, 2, 3)
    complete = np.hstack(nnpop.neuron_bounds(model, domain))
    outcomes = set()
    for ticks in (1, 2, 4, 6, 9, 13, 20, 30, 45, 10**6):
        with ticking_budget(ticks).applied():
            bounds, stopped = bounds_so_far(model, domain)
        assert_hold(bounds, model, domain)
        assert stopped != "converged" or np.array_equal(np.hstack(bounds), complete)
        outcomes.add(stopped == "converged")
    assert outcomes == {False, True}


@pytest.mark.parametrize("activation", ["relu", None])
def test_bounds_for_a_certificate_are_complete_or_not_given(activation):
    with ticking_budget(3).applied(), pytest.raises(OutOfTimeError):
        complete_bounds(model_with(activation, 1), random_domain(1, "inf", 3))


def test_in_a_hurry_every_layer_gets_crown_before_any_is_tuned():
    network = random_network(0, (4, *[6] * 8, 2))
    domain = nnpop.Ball(np.zeros(4), 1)
    crown = np.hstack(nnpop.neuron_bounds(network, domain, "crown"))
    with ticking_budget(40).applied():
        bounds, stopped = bounds_so_far(network, domain)
    assert stopped != "converged"
    assert (np.diff(np.hstack(bounds), axis=0) <= np.diff(crown, axis=0)).all()


@pytest.mark.parametrize("activation", ["relu", None])
def test_small_batches_and_sparse_targets_give_the_same_bounds(activation, monkeypatch):
    model = model_with(activation, 2)
    domain = random_domain(2, 2, 3)
    whole = np.hstack(nnpop.neuron_bounds(model, domain, "crown"))
    monkeypatch.setattr("nnpop.bounds.ascent._CELLS_AT_ONCE", 40)
    monkeypatch.setattr("nnpop.bounds.cones._LEAST_SPARSE_WIDTH", 1)
    assert np.hstack(nnpop.neuron_bounds(model, domain, "crown")) == pytest.approx(whole, abs=1e-10)


def test_batches_that_do_not_fit_the_memory_leave_intervals():
    network = random_network(0, (200, 200, 200, 2))
    domain = nnpop.Ball(np.zeros(200), 0.1)
    with ms.Budget(memory_limit=0.01).applied():
        bounds, stopped = bounds_so_far(network, domain)
    assert stopped != "converged"
    assert np.array_equal(bounds[1], nnpop.neuron_bounds(network, domain, "interval")[1])


def test_a_mondeq_too_large_for_the_time_left_still_has_bounds_and_outputs(monkeypatch):
    model = random_mondeq(0, (3, 6, 2))
    domain = random_domain(0, "inf", 3)
    monkeypatch.setattr("momentsos.runtime.steps._NOTICEABLE_SECONDS", -1.0)
    with ticking_budget(0.1).applied():
        bounds, stopped = bounds_so_far(model, domain)
        outputs = enclosed_outputs(model, domain.center)
    assert stopped != "converged"
    assert_hold(bounds, model, domain)
    assert (np.abs(model(domain.center) - outputs.mid) <= outputs.radius).all()


@pytest.mark.parametrize("activation", ["relu", "leaky_relu"])
def test_a_point_of_a_deep_network_takes_few_linear_bounds(monkeypatch, activation):
    rng = np.random.default_rng(0)
    network = nnpop.Network(list(rng.normal(0, 0.3, (30, 20, 20))), activation=activation)
    point = rng.normal(size=20)
    counts = []
    backward = Propagation.backward

    def counting(propagation, targets):
        counts.append(targets.shape[0])
        return backward(propagation, targets)

    monkeypatch.setattr(Propagation, "backward", counting)
    outputs = enclosed_outputs(network, point)
    exact = exact_outputs(network, point)
    assert ((outputs.lower <= exact) & (exact <= outputs.upper)).all()
    assert outputs.radius.max() < 1e-9 * np.abs(outputs.mid).max()
    assert 0 < sum(counts) < 30 * 2 * 20 / 5
    monkeypatch.delattr("nnpop.bounds.neurons.Sweep")
    with expired().applied():
        assert (enclosed_outputs(network, point).radius > outputs.radius).all()


def test_a_cancelled_budget_interrupts():
    budget = ms.Budget()
    budget.cancel()
    with budget.applied(), pytest.raises(KeyboardInterrupt):
        nnpop.neuron_bounds(model_with("relu", 0), random_domain(0, "inf", 3))


def test_a_stable_layer_needs_no_tuning_when_there_is_no_work_to_spare(monkeypatch):
    monkeypatch.setattr(feedforward, "_affordable_work", lambda: 0.0)
    weights = [[[1.0], [-1.0]], [[1.0, 1.0]], [[1.0]]]
    network = nnpop.Network(weights, [None, [5.0], None])
    lower, upper = nnpop.neuron_bounds(network, nnpop.Box([-1], [1]))[-1]
    assert (lower[0], upper[0]) == pytest.approx((5, 6))
