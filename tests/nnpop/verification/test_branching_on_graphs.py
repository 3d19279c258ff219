"""Branching on graphs, smooth activations, products and quotients, against a fine grid."""

import numpy as np
import pytest
from certificate_files import packed, places, unpacked
from graph_networks import random_cnn, random_graph
from marks import slow
from networks import points_in

import nnpop
from nnpop.model.activations import Reciprocal
from nnpop.model.affine import Affine
from nnpop.model.composites import Product
from nnpop.model.graph import INPUT, Graph

WEIGHTS = np.array([1.0, -1.0])
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 301)] * 2), axis=-1).reshape(-1, 2)
DOMAINS = {"inputs": nnpop.Box([-1, -1], [1, 1]), "neurons": nnpop.Ball([0, 0], 1, 2)}
"""By what is split on them."""


def points_of(splits):
    """The grid, and for the ball its outer points moved onto the circle."""
    lengths = np.linalg.norm(GRID, axis=1, keepdims=True).clip(min=1)
    return GRID if splits == "inputs" else GRID / lengths


def quotient(offset):
    """(x + 0.2) (y - 0.3) / (x + y + offset), and the function itself."""
    graph = Graph(2)
    first, second, divisor = (
        graph.add(Affine.of([row], [bias]), INPUT)
        for row, bias in [([1, 0], 0.2), ([0, 1], -0.3), ([1, 1], offset)]
    )
    graph.add(Product(), graph.add(Product(), first, second), graph.add(Reciprocal(), divisor))
    return nnpop.Network.of_graph(graph), lambda x, y: (x + 0.2) * (y - 0.3) / (x + y + offset)


def assert_maximum(network, domain, weights, highest, path):
    found = nnpop.maximum(
        network, domain, weights, method="branch", gap_tolerance=1e-2, certificate=path
    )
    assert highest <= found.bound <= highest + 0.03 * max(abs(highest), 1)
    checked = nnpop.check(path, network=network)
    assert checked, checked.message
    assert checked.bound == pytest.approx(found.bound, rel=1e-6)


@pytest.mark.parametrize("splits", DOMAINS)
@pytest.mark.parametrize(
    "activation",
    ["relu", "tanh", *slow("hardtanh", "abs", "leaky_relu", "gelu", "elu", "softplus", "cos")],
)
def test_the_maximum_of_a_graph(activation, splits, tmp_path):
    network, function = random_graph(2, inputs=2, width=3, activation=activation)
    highest = (function(points_of(splits)) @ WEIGHTS).max()
    assert_maximum(network, DOMAINS[splits], WEIGHTS, highest, tmp_path / "proof")


@pytest.mark.parametrize("splits", DOMAINS)
@pytest.mark.parametrize("offset", [3, *slow(-3)])
def test_the_maximum_of_a_quotient(offset, splits, tmp_path):
    network, function = quotient(offset)
    highest = function(*points_of(splits).T).max()
    assert_maximum(network, DOMAINS[splits], [1], highest, tmp_path / "proof")


@pytest.mark.parametrize("method", ["auto", "crown", "l2-sdp", "lp", "sdp"])
def test_a_pole_leaves_no_bound(method):
    network, _ = quotient(0.5)
    assert nnpop.maximum(network, DOMAINS["inputs"], [1], method=method).bound is None


def unsafe_above(network, domain, weights, level):
    clause = nnpop.Clause(-weights[None], np.array([level]))
    return nnpop.Property(network.sizes[0], len(weights), (nnpop.Region(domain, (clause,)),))


@pytest.mark.parametrize("seed", [4, *slow(5, 6, 9)])
def test_a_tree_on_a_cnn_gains_on_linear_bounds(seed, tmp_path):
    network = random_cnn(seed)
    ball = nnpop.Ball(np.linspace(-1, 1, network.sizes[0]), 0.2, "inf")
    weights = np.linspace(-1, 2, network.sizes[-1])
    linear = nnpop.maximum(network, ball, weights, method="crown")
    level = linear.bound - 0.2 * (linear.bound - linear.value)
    prop = unsafe_above(network, ball, weights, level)
    found = nnpop.verify(network, prop, method="branch", certificate=tmp_path / "proof")
    assert found.verdict == "unsat"
    assert (network(points_in(ball, 200)) @ weights).max() <= level - found.margin
    assert nnpop.check(tmp_path / "proof", network=network, property=prop)


@pytest.mark.parametrize(
    ("splits", "grid"),
    [
        ("inputs", None),
        ("neurons", None),
        pytest.param("inputs", "adaptive", marks=pytest.mark.slow),
    ],
)
def test_no_rewiring_of_a_tree_proves_too_much(splits, grid, tmp_path):
    """Each split in turn cuts the root again, or cuts its case outside of the interval."""
    network, function = random_graph(2, inputs=2, width=3)
    domain = DOMAINS[splits]
    highest = (function(points_of(splits)) @ WEIGHTS).max()
    options = {"method": "crown", "grid": grid} if grid else {"method": "branch"}
    nnpop.maximum(network, domain, WEIGHTS, certificate=tmp_path / "proof", **options)

    def changed(name, position, value):
        tree = unpacked(tmp_path / "proof")
        claim = tree["content"]["claim"]
        claim["bound"] = highest - 1e-3
        (owner,) = [owner for owner, key in places(claim) if key == "parents"]
        owner[name][position % len(owner[name])] = value
        return packed(tree, tmp_path / "changed")

    for position in -2, -1, 0, 1, 2:
        for name, value in ("parents", 0), ("points", 1e9), ("points", -1e9):
            assert not nnpop.check(changed(name, position, value))


def test_a_tie_at_one_point_that_attacks_miss_is_decided():
    """|7 x - 3| + |5 y - 1| is 0 at no double."""
    network = nnpop.Network([[[7, 0], [0, 5]], [[1, 1]]], [[-3, -1], None], "abs")
    found = nnpop.verify(network, unsafe_above(network, DOMAINS["inputs"], -np.ones(1), 0.0))
    assert found.verdict == "sat"
    assert found.counterexample == pytest.approx([3 / 7, 1 / 5])
