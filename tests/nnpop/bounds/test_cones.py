"""Passes through receptive fields give the bounds of passes through the whole network."""

import numpy as np
import pytest
from graph_networks import random_cnn
from marks import slow
from networks import points_in

import nnpop
from momentsos.rigorous import Enclosure
from nnpop.bounds import cones
from nnpop.model.activations import Relu
from nnpop.model.convolution import Convolution
from nnpop.model.graph import Graph


def cut_out_every_cone(monkeypatch):
    """Gives a list that gets an entry for each."""
    monkeypatch.setattr(cones, "_LEAST_NEURONS", 0)
    monkeypatch.setattr(cones, "_LARGEST_SHARE", 1.0)
    monkeypatch.setattr(cones, "_NEURONS_IN_A_TILE", 3)
    made = []
    within = cones._within_cone
    monkeypatch.setattr(cones, "_within_cone", lambda *given: made.append(1) or within(*given))
    return made


def odd_cnn(seed):
    """Of rank 1 to 3, with groups, dilations, and windows that lie wholly in the padding."""
    rng = np.random.default_rng(seed)
    rank = seed % 3 + 1
    shape = (2, *[(9, 5, 3)[rank - 1]] * rank)
    graph = Graph(int(np.prod(shape)))
    for _ in range(3):
        groups = int(rng.integers(1, 3))
        taps, strides, dilations = rng.integers(1, 3, (3, rank)).tolist()
        pads = [*rng.integers(0, 3, rank).tolist(), *[2] * rank]
        kernel = Enclosure.exact(rng.normal(size=(2, 2 // groups, *taps)))
        layer = Convolution(kernel, None, shape, strides, pads, dilations, groups)
        graph.add(layer.with_bias(Enclosure.exact(rng.normal(size=layer.shape[0]))), graph.output)
        graph.add(Relu(), graph.output)
        shape = layer.output_shape
    return nnpop.Network.of_graph(graph)


NETWORKS = {"relu": random_cnn, "gelu": lambda seed: random_cnn(seed, "gelu"), "odd": odd_cnn}


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("seed", [0, 1, 5, *slow(*range(6, 25))])
def test_cones_change_no_bound(seed, kind, monkeypatch):
    network = NETWORKS[kind](seed)
    ball = nnpop.Ball(np.linspace(-1, 1, network.sizes[0]), 0.4, 2 if seed % 2 else "inf")
    whole = np.hstack(nnpop.neuron_bounds(network, ball, "crown"))
    made = cut_out_every_cone(monkeypatch)
    lower, upper = bounds = np.hstack(nnpop.neuron_bounds(network, ball, "crown"))
    assert made
    np.testing.assert_allclose(bounds, whole, atol=1e-6)
    values = np.hstack(network.preactivations(points_in(ball, 100)))
    assert ((lower <= values) & (values <= upper)).all()


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("seed", [4, *slow(*range(5, 12))])
def test_slopes_that_were_tuned_in_cones_check_without_them(seed, kind, monkeypatch, tmp_path):
    network = NETWORKS[kind](seed)
    ball = nnpop.Ball(np.linspace(-1, 1, network.sizes[0]), 0.3, "inf")
    weights = np.linspace(-1, 2, network.sizes[-1])
    with monkeypatch.context() as patch:
        cut_out_every_cone(patch)
        patch.setattr(cones, "_NEURONS_IN_A_TILE", 20)
        found = nnpop.maximum(network, ball, weights, method="crown", certificate=tmp_path / "c")
        assert nnpop.check(tmp_path / "c", network=network)
    assert nnpop.check(tmp_path / "c").bound == pytest.approx(found.bound, rel=1e-6)
    assert max(found.value, (network(points_in(ball, 100)) @ weights).max()) <= found.bound
