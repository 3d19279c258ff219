"""Simplified and lowered graphs, against the graph as it was given, evaluated in fractions."""

from fractions import Fraction

import numpy as np
import pytest
from marks import slow

import nnpop
from momentsos.files.layouts import first_difference
from momentsos.rigorous import Enclosure
from nnpop.certificates.networks import network_of, network_record
from nnpop.model.activations import Abs, Clip, ParametricRelu, Relu, Square
from nnpop.model.affine import Affine
from nnpop.model.composites import Maxima, Product, Sorting
from nnpop.model.convolution import Convolution
from nnpop.model.graph import Concatenation, Graph, Sum

fractions = np.vectorize(Fraction, otypes=[object])
WIDTH = 4


def random_steps(rng, scale):
    """Operations on one vector, each beside its exact function. Few, so that they repeat."""

    def layer(weight, bias):
        weight = np.array(weight, dtype=float)
        bias = np.zeros(WIDTH) + bias
        return Affine.of(weight, bias), lambda x: fractions(weight) @ x + fractions(bias)

    def convolved(x):
        return np.convolve([0, *x, 0], fractions(kernel[::-1]), "valid")

    identity = np.eye(WIDTH)
    dense = scale * rng.normal(size=(WIDTH, WIDTH))
    kernel = rng.normal(size=3)
    leaks = rng.normal(size=WIDTH)
    windows = rng.integers(WIDTH, size=(WIDTH, 3))
    return [
        layer(dense, rng.normal(size=WIDTH)),
        layer(dense[[0, 0, 1, 1]] * [[1], [1], [0], [1]], 0.3),
        layer(identity[rng.integers(WIDTH, size=WIDTH)], 0),
        layer(identity[::-1], 0),
        layer(identity, 0.1),
        *(layer(factor * identity, 0) for factor in (-1, -1, 0, 2, 0.1)),
        (Convolution(Enclosure.exact(kernel[None, None]), None, (1, 4), pads=[1, 1]), convolved),
        (Relu(), lambda x: np.maximum(x, 0)),
        (Relu(), lambda x: np.maximum(x, 0)),
        (Relu(0.25), lambda x: np.maximum(x, x / 4)),
        (Abs(), np.abs),
        (Square(), lambda x: x * x),
        (Clip(0.5, 0.75), lambda x: np.clip(x, Fraction(1, 2), Fraction(3, 4))),
        (ParametricRelu(leaks), lambda x: np.where(x > 0, x, fractions(leaks) * x)),
        (Maxima(windows), lambda x: x[windows].max(axis=1)),
        (Sorting(np.arange(WIDTH)[None]), np.sort),
    ]


def random_network(rng, steps, point):
    """With its exact output at a point."""
    graph = Graph(WIDTH)
    values = {0: fractions(point)}
    for _ in range(rng.integers(1, 12)):
        first, second = rng.choice(list(values)[-3:], 2).tolist()
        kind = rng.choice(["step", "sum", "product", "join"], p=[0.6, 0.25, 0.05, 0.1])
        if kind == "step":
            operation, function = steps[rng.integers(len(steps))]
            values[graph.add(operation, first)] = fractions(function(values[first]))
        elif kind == "sum":
            values[graph.add(Sum(), first, second)] = values[first] + values[second]
        elif kind == "product":
            values[graph.add(Product(), first, second)] = values[first] * values[second]
        else:
            chosen = rng.integers(2 * WIDTH, size=WIDTH)
            joined = graph.add(Concatenation(), first, second)
            picked = graph.add(Affine.selection(chosen, 2 * WIDTH), joined)
            values[picked] = np.append(values[first], values[second])[chosen]
    return nnpop.Network.of_graph(graph), values[graph.output]


def assert_encloses(network, point, exact):
    signals = [Enclosure.exact(point)]
    for stage, activation in zip(network.stages, network.activations, strict=False):
        signals.append(activation.enclose(stage.enclose(signals)))
    found = network.stages[-1].enclose(signals)
    assert (abs(fractions(found.mid) - exact) <= fractions(found.radius)).all()
    return found


@pytest.mark.parametrize("seeds", [range(30), *slow(range(30, 600))], ids=["few", "many"])
def test_stages_enclose_the_exact_function_of_graphs_and_their_differences(seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        scale = [1, 1e-8, 1e8][seed % 3]
        steps = random_steps(rng, scale)
        point = rng.normal(size=WIDTH)
        (f, of_f), (g, of_g) = (random_network(rng, steps, point) for _ in range(2))
        for network, exact in (f, of_f), (f - g, of_f - of_g), (g + f - g, of_f):
            found = assert_encloses(network, point, exact)
            assert scale > 1 or (found.radius <= 1e-8 * (1 + abs(found.mid))).all(), seed
            record = network_record(network)
            stored = network_of(record)
            assert first_difference(network_record(stored), record, "network") is None, seed
            assert stored.sizes == network.sizes, seed
        assert (f - f).sizes == (WIDTH, WIDTH), seed
        assert not (f - f)(point).any(), seed


def test_a_difference_keeps_one_copy_of_shared_layers():
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in [(5, 2), (4, 5), (1, 4)]]
    pruned = weights[1].copy()
    pruned[0, 0] = 0
    f = nnpop.Network(weights)
    assert (f - nnpop.Network([weights[0], pruned, weights[2]])).sizes == (2, 5, 2, 1)
    assert (f - nnpop.Network([each.copy() for each in weights])).sizes == (2, 1)


def test_equal_enclosures_of_different_weights_do_not_cancel():
    f, g = (nnpop.Network([Enclosure(np.ones((1, 1)), np.full((1, 1), 0.25))]) for _ in range(2))
    assert nnpop.maximum(f - g, nnpop.Box([0], [1]), [1], method="crown").bound >= 0.5
