"""Branching on a quadratic function of the outputs, against a fine grid."""

import numpy as np
import pytest
from graph_networks import random_graph
from marks import slow
from networks import points_in, random_mondeq, random_network

import momentsos as ms
import nnpop

GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 301)] * 2), axis=-1).reshape(-1, 2)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("seed", [0, 1, *slow(*range(2, 15))])
def test_the_gap_closes_on_few_inputs(seed, activation, tmp_path):
    network, function = random_graph(seed, inputs=2, outputs=3, activation=activation)
    rng = np.random.default_rng(seed)
    weights, matrix = rng.normal(size=3), rng.normal(size=(3, 3))

    def objective(x):
        y = function(x)
        return y @ weights + np.vecdot(y @ matrix, y)

    path = tmp_path / "proof"
    box = nnpop.Box([-1, -1], [1, 1])
    found = nnpop.maximum(network, box, weights, quadratic=matrix, certificate=path)
    values = objective(GRID)
    assert values.max() <= found.bound <= found.value + 1e-3 * np.ptp(values)
    assert found.value == pytest.approx(objective(found.point))
    assert nnpop.check(path, network=network).bound == pytest.approx(found.bound)


def test_with_many_inputs_auto_is_no_looser_than_the_relaxation(tmp_path):
    network = random_network(0, (14, 8, 2))
    ball = nnpop.Ball(np.zeros(14), 1, 2)
    keywords = {"quadratic": np.eye(2), "certificate": tmp_path / "proof"}
    relaxed = nnpop.maximum(network, ball, [0, 0], method="qc", **keywords)
    found = nnpop.maximum(network, ball, [0, 0], time_limit=1, **keywords)
    seen = np.square(network(points_in(ball, 500))).sum(axis=1).max()
    assert seen <= found.bound <= relaxed.bound * (1 + 1e-6)
    assert nnpop.check(tmp_path / "proof")


def test_a_mondeq_takes_only_relaxations():
    model, box = random_mondeq(0, (2, 3, 2)), nnpop.Box([0, 0], [1, 1])
    assert nnpop.maximum(model, box, [0, 0], quadratic=np.eye(2)).method == "qc"
    with pytest.raises(ms.InputError, match="on a monDEQ"):
        nnpop.maximum(model, box, [0, 0], quadratic=np.eye(2), method="branch")
