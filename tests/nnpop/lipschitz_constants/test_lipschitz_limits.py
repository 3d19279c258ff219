"""`lipschitz` under a clock that ticks whenever it is read, a memory limit, and cancellation."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from clocks import ManualClock
from networks import exact_constant, random_mondeq, random_network

import momentsos as ms
import nnpop
from momentsos.runtime.budget import Budget, OutOfTimeError
from nnpop.bounds.operator_norms import coarse_spectral_norm, operator_norm
from nnpop.formulations import lipschitz as formulations
from nnpop.model.affine import Affine

DEEP = random_network(0, (3, 4, 3, 2))
BALL = nnpop.Ball([0.1, 0.2, 0.3], 1, "inf")


def ticking(reads):
    """A budget that ends after its clock has been read this often."""
    return Budget(0.01 * reads, clock=itertools.count(step=0.01).__next__)


@pytest.mark.parametrize(
    ("model", "norm", "domain", "method"),
    [
        (DEEP, 2, BALL, "auto"),
        (DEEP, "inf", None, "shor"),
        (DEEP, "inf", None, "lipsdp"),
        (DEEP, 2, None, "lipopt"),
        (DEEP, 2, BALL, "propagation"),
        (random_network(0, (3, 5, 2)), "inf", None, "sublevel"),
        (random_mondeq(0, (3, 4, 2)), "inf", BALL, "auto"),
    ],
)
def test_the_answer_is_valid_wherever_the_time_runs_out(model, norm, domain, method):
    constant = exact_constant(model, norm, domain)
    reasons = set()
    for reads in 1, 8, 30, 100, 300:
        with ticking(reads).applied():
            result = nnpop.lipschitz(model, norm, domain=domain, method=method)
        assert 0 < result.value <= constant * (1 + 1e-9)
        assert constant * (1 - 1e-12) <= result.bound
        reasons.add(result.stopped)
    assert "time limit" in reasons


@pytest.mark.parametrize("method", ["auto", "shor", "lipopt", "propagation"])
def test_a_cancelled_run_still_has_a_bound_and_a_witness(method):
    budget = Budget()
    budget.cancel()
    with budget.applied():
        result = nnpop.lipschitz(DEEP, 2, domain=BALL, method=method)
    assert result.stopped == "interrupted"
    assert 0 < result.value <= result.bound
    assert exact_constant(DEEP, 2, BALL) <= result.bound


@pytest.mark.parametrize(
    ("activation", "method"),
    [("relu", "shor"), ("relu", "lipsdp"), ("relu", "product"), ("square", "auto")],
)
@pytest.mark.parametrize("reads", [None, 1, 60])
def test_a_bound_from_a_run_cut_short_has_its_proof(activation, method, reads, tmp_path):
    """The cheap bounds that stand in need the neurons' bounds, which a certificate must hold."""
    network = random_network(0, (3, 4, 3, 2), activation)
    path = tmp_path / "proof"
    budget = ticking(reads) if reads else Budget()
    if reads is None:
        budget.cancel()
    with budget.applied():
        domain = nnpop.Ball([0.1, 0.2, 0.3], 0.1, 2)
        result = nnpop.lipschitz(network, 2, domain=domain, method=method, certificate=path)
    report = nnpop.check(path)
    assert report
    assert report.bound == pytest.approx(result.bound)


def test_the_product_needs_no_neuron_bounds(monkeypatch):
    monkeypatch.setattr("nnpop.formulations.lipschitz_query.neuron_bounds", None)
    assert nnpop.lipschitz(DEEP, 2, domain=BALL, method="product").method == "product"


def test_time_that_runs_out_between_two_steps_is_reported():
    clock = ManualClock()

    def wait_after_order_1(progress):
        clock.now += 100 * (progress.stage == "shor" and progress.bound < 46)

    with Budget(50, clock=clock).applied():
        result = nnpop.lipschitz(random_network(3, (14, 14, 3)), "inf", progress=wait_after_order_1)
    assert (result.status, result.stopped) == ("bounded", "time limit")


def test_sampling_keeps_its_best_point_when_the_time_runs_out():
    with ticking(30).applied():
        result = nnpop.lipschitz(DEEP, 2, method="sampling", samples=10**12)
    assert result.stopped == "time limit"
    assert result.value >= nnpop.lipschitz(DEEP, 2, method="sampling", samples=4000).value


@pytest.mark.parametrize("norm", [2, math.inf])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_coarse_norm_is_a_bound_at_any_scale(norm, scale):
    """Both kinds of sum are tight on one of these, so rounding down would show."""
    for matrix, squares in (np.outer([3, 4], [5, 12]), (65**2, 68**2)), (np.eye(9), (1, 1)):
        power = 2.0 ** math.frexp(scale)[1]
        found = Fraction(
            operator_norm(Affine.of(matrix * power), norm, norm, coarse_spectral_norm)
        ) / Fraction(power)
        exact = squares[0 if norm == 2 else 1]
        assert exact <= found**2
        assert scale != 1 or found**2 < exact * (1 + 1e-12)


def test_a_norm_that_does_not_fit_leaves_the_coarse_one(monkeypatch):
    tight = nnpop.lipschitz(DEEP, 2, method="product")
    refused = []

    def too_slow(layer, norm):
        refused.append(layer)
        raise OutOfTimeError

    monkeypatch.setattr(Affine, "norm", too_slow)
    result = nnpop.lipschitz(DEEP, 2, method="product")
    assert len(refused) == 3
    assert (tight.stopped, result.stopped) == ("converged", "time limit")
    assert tight.bound < result.bound <= math.prod(map(np.linalg.norm, DEEP.weights)) * (1 + 1e-9)


@pytest.mark.parametrize("method", ["shor", "sublevel", "lipsdp", "lipopt"])
def test_a_relaxation_beyond_the_limits_is_not_stated(monkeypatch, method):
    wide = random_network(0, (2, 20_000, 1))
    monkeypatch.delattr(formulations, "_unit_vector")  # every formulation would fail on this
    with pytest.raises(ms.TooLargeError, match="the relaxation would need"):
        nnpop.lipschitz(wide, 2, method=method, memory_limit=0.5, points=False)
    with Budget(5, 1e4, clock=lambda: 0.0).applied():
        result = nnpop.lipschitz(wide, 2, method=method, points=False)
    assert result.stopped == "time limit"
    assert result.message == f"The method {method} proved no bound."
    assert result.bound <= nnpop.lipschitz(wide, 2, method="product", points=False).bound


@pytest.mark.parametrize("method", ["shor", "sublevel", "lipopt"])
def test_a_wide_first_layer_is_refused_before_the_neurons_are_bounded(monkeypatch, method):
    wide = random_network(0, (3, 20_000, 2, 1))
    monkeypatch.delattr("nnpop.lipschitz_constants.first_steps.proved_bounds")
    with pytest.raises(ms.TooLargeError, match="the first layer alone would need"):
        nnpop.lipschitz(wide, 2, domain=BALL, method=method, memory_limit=0.5)


def test_a_keyword_that_repeats_a_default_overrides_the_method():
    plain = nnpop.lipschitz(DEEP, 2, method="shor", depth=1)
    assert plain.results[None].point is None
    assert nnpop.lipschitz(DEEP, 2, method="shor", points=True).results[None].point is not None
