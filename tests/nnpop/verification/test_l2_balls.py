"""The bounds for l2 balls, against sampling, closed forms and the SDP that the core solves."""

import numpy as np
import pytest
from certificate_files import packed, places, unpacked
from graph_networks import random_cnn, random_graph
from marks import slow
from networks import points_in, random_mondeq, random_network

import momentsos as ms
import nnpop
from nnpop.verification.l2.sectors import Sectors

METHODS = ["l2-norms", "l2-layers", "l2-sdp"]
WEIGHTS = np.array([1.0, -1.0])


def sum_of_relus(scale=1):
    """On the ball of that radius its maximum is 2.1. Norms give 3, and linear bounds 5."""
    return nnpop.Network([np.eye(9) / scale, np.ones((1, 9))], [np.full(9, -0.1), None])


def checked_maximum(network, domain, weights, method, path):
    found = nnpop.maximum(network, domain, weights, method=method, certificate=path)
    checked = nnpop.check(path, network=network)
    assert checked, checked.message
    assert checked.bound == pytest.approx(found.bound, rel=1e-6)
    assert found.value <= found.bound
    return found


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "activation",
    ["relu", "gelu", *slow("hardtanh", "leaky_relu", "abs", "sigmoid", "elu", "square", "sin")],
)
def test_bounds_on_a_graph_hold_its_values(activation, method, tmp_path):
    network, function = random_graph(1, inputs=5, activation=activation)
    ball = nnpop.Ball(np.linspace(-1, 1, 5), 0.8, 2)
    found = checked_maximum(network, ball, WEIGHTS, method, tmp_path / "proof")
    assert (function(np.vstack([points_in(ball, 2000), found.point])) @ WEIGHTS).max() < found.bound


@pytest.mark.parametrize("seed", [4, *slow(*range(5, 15))])
def test_bounds_on_a_cnn_hold_its_values(seed, tmp_path):
    network = random_cnn(seed)
    ball = nnpop.Ball(np.linspace(-1, 1, network.sizes[0]), 1, 2)
    weights = np.linspace(-1, 2, network.sizes[-1])
    highest = (network(points_in(ball, 500)) @ weights).max()
    for method in METHODS:
        assert highest < checked_maximum(network, ball, weights, method, tmp_path / method).bound


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
@pytest.mark.parametrize("method", METHODS[1:])
def test_a_sum_of_relus_gets_nearly_its_maximum_in_any_units(method, scale, tmp_path):
    ball = nnpop.Ball(np.zeros(9), scale, 2)
    found = checked_maximum(sum_of_relus(scale), ball, [1], method, tmp_path / "proof")
    assert 2.1 <= found.bound < (2.12 if method == "l2-sdp" else 2.3)


def test_a_weight_for_each_neuron_comes_near_the_sdp():
    network = random_network(0, (12, 16, 16, 2))
    ball = nnpop.Ball(np.zeros(12), 1, 2)
    crown, sdp, found = (
        nnpop.maximum(network, ball, WEIGHTS, method=method).bound
        for method in ("crown", "sdp", "l2-sdp")
    )
    assert found - sdp < 0.2 * (crown - sdp)


@pytest.mark.parametrize("method", [*METHODS, "auto"])
@pytest.mark.parametrize("zero", [0, 1, 2])
def test_a_layer_of_zeros_makes_the_outputs_constant(zero, method):
    given = random_network(0, (3, 4, 4, 2), "tanh")
    weights = [layer * (number != zero) for number, layer in enumerate(given.weights)]
    network = nnpop.Network(weights, given.biases, "tanh")
    found = nnpop.maximum(network, nnpop.Ball(np.ones(3), 1, 2), WEIGHTS, method=method)
    assert found.bound == pytest.approx(network(np.ones(3)) @ WEIGHTS, abs=1e-9)


@pytest.mark.parametrize("factor", [0, 0.5, *slow(1e-200, 2, 1e200)])
@pytest.mark.parametrize("method", METHODS[1:])
def test_no_rescaled_field_of_a_contraction_proves_too_much(method, factor, tmp_path):
    network = sum_of_relus()
    path = tmp_path / "proof"
    nnpop.maximum(network, nnpop.Ball(np.zeros(9), 1, 2), [1], method=method, certificate=path)
    names = "slopes gains spreads input_spread scales of_ball moves residuals pushes"
    for name in names.split():
        tree = unpacked(path)
        tree["content"]["claim"]["bound"] = 2.099
        (owner,) = [owner for owner, key in places(tree["content"]["claim"]) if key == name]
        owner[name] = owner[name] * factor
        assert not nnpop.check(packed(tree, tmp_path / "changed")), name


def test_the_search_on_smooth_neurons_stays_finite():
    network = random_network(1, (12, 8, 4, 2), "tanh")
    ball = nnpop.Ball(np.linspace(-1, 1, 12), 0.3, 2)
    found = nnpop.maximum(network, ball, WEIGHTS, method="l2-sdp")
    assert found.method == "l2-sdp"
    assert (network(points_in(ball, 500)) @ WEIGHTS).max() < found.bound


def test_a_search_that_diverges_leaves_the_earlier_bound(monkeypatch):
    monkeypatch.setattr(Sectors, "nearest", lambda self, b, w: (b * np.nan, w * np.nan))
    found = nnpop.maximum(sum_of_relus(), nnpop.Ball(np.zeros(9), 1, 2), [1], method="l2-sdp")
    assert 2.1 < found.bound < 3.001


def test_a_mondeq_is_refused():
    with pytest.raises(ms.InputError, match="feed-forward"):
        nnpop.maximum(
            random_mondeq(0, (3, 4, 2)), nnpop.Ball(np.ones(3), 1, 2), WEIGHTS, method="l2-sdp"
        )
