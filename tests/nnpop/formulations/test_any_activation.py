"""Relaxations of networks with every kind of activation, against a fine grid of two inputs."""

import numpy as np
import pytest
from graph_networks import random_graph

import nnpop
from nnpop.model.activations import ACTIVATIONS, Clip, Elu, ParametricRelu

PIECEWISE = {
    "relu": ACTIVATIONS["relu"],
    "abs": ACTIVATIONS["abs"],
    "prelu": ParametricRelu([-0.5, 0.2, 1, 2.5]),
    "clip": Clip([0, -0.25, 0.5, -np.inf], [0.5, 0.25, 0.75, -0.125]),
}
CURVED = {name: ACTIVATIONS[name] for name in ("gelu", "silu", "softplus", "square", "sin")}
EVERY = PIECEWISE | CURVED | {"elu": Elu(1.5)}
BOX = nnpop.Box([-1, -1], [1, 1])
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 301)] * 2), axis=-1).reshape(-1, 2)


@pytest.mark.parametrize("name", EVERY)
def test_every_input_meets_the_lifted_constraints_and_gives_the_outputs(name):
    network, function = random_graph(1, inputs=2, activation=EVERY[name])
    bounds = nnpop.neuron_bounds(network, BOX, "interval")
    lifted = nnpop.lift(network, BOX, bounds, declare=False)
    for point in GRID[::9973]:
        received = network.preactivations(point)
        found = []
        for activation, ends, values in zip(network.activations, bounds, received, strict=False):
            lowest, highest = activation.slope_bounds(ends)
            jumps = highest - lowest
            found.append((activation(values) - lowest * values)[jumps > 0] / jumps[jumps > 0])
        at = dict(zip(lifted.names, [*point, *np.concatenate(found) / lifted.units], strict=True))
        assert lifted.outputs(at) == pytest.approx(function(point), abs=1e-9)
        for constraint in lifted.constraints:
            assert np.all(constraint.expression(at) >= -1e-9)


@pytest.mark.parametrize("name", PIECEWISE)
@pytest.mark.parametrize("seed", range(3))
def test_the_mixed_integer_program_finds_the_maximum(name, seed):
    network, function = random_graph(seed, inputs=2, activation=PIECEWISE[name])
    sampled = function(GRID)[:, 0].max()
    found = nnpop.maximum(network, BOX, [1, 0], method="milp")
    assert sampled - 1e-6 <= found.estimate <= sampled + 0.02


@pytest.mark.parametrize("method", ["lp", "sdp"])
@pytest.mark.parametrize("name", ["abs", "clip", "gelu"])
def test_a_relaxation_lies_between_the_maximum_and_intervals(name, method):
    network, function = random_graph(2, inputs=2, activation=EVERY[name])
    sampled = function(GRID)[:, 0].max()
    coarse = nnpop.neuron_bounds(network, BOX, "interval")[-1][1][0]
    found = nnpop.maximum(network, BOX, [1, 0], method=method)
    assert sampled <= found.bound <= sampled + 0.6 * (coarse - sampled)
