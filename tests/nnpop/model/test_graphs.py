"""Networks with skip connections, against the same functions written out in NumPy."""

import numpy as np
import pytest
from graph_networks import random_graph

import momentsos as ms
import nnpop


@pytest.mark.parametrize("seed", range(6))
def test_a_graph_computes_its_function_and_its_derivative(seed):
    network, function = random_graph(seed, activation="tanh")
    points = np.random.default_rng(seed).normal(size=(20, 3))
    np.testing.assert_allclose(network(points), function(points), atol=1e-12)
    steps = 1e-6 * np.eye(3)
    quotients = (function(points[0] + steps) - function(points[0] - steps)).T / 2e-6
    np.testing.assert_allclose(network.jacobian(points[0]), quotients, atol=1e-7)


@pytest.mark.parametrize("method", ["interval", "crown", "sdp", "branch"])
@pytest.mark.parametrize("seed", range(3))
def test_no_sampled_output_passes_the_bound(seed, method):
    network, function = random_graph(seed)
    points = np.random.default_rng(seed).uniform(-1, 1, size=(20_000, 3))
    sampled = function(points)[:, 0].max()
    found = nnpop.maximum(network, nnpop.Box([-1] * 3, [1] * 3), [1, 0], method=method)
    assert found.bound >= sampled
    if method == "branch":
        assert found.bound <= found.value + 1e-3


def test_only_a_chain_has_layers():
    network, _ = random_graph(0)
    with pytest.raises(ms.InputError, match="skip connections"):
        _ = network.weights
