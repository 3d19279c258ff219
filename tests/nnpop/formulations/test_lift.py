"""The lifted variables and constraints, against the network's own values."""

import numpy as np
import pytest
from networks import model_with, points_in, random_network, ticking_budget

import momentsos as ms
import nnpop
from momentsos.runtime.budget import OutOfTimeError
from nnpop.formulations.circuit import model_slopes
from nnpop.formulations.lift import lifted_size
from nnpop.model.activations import ACTIVATIONS


def lifted_point(model, domain, bounds, lifted, point):
    """The values of dx and z, by name, that stand for an input."""
    hidden = model.preactivations(point)[:-1]
    values = [activation(each) for activation, each in zip(model.activations, hidden, strict=True)]
    received, given = lifted.circuit.of_neurons(list(zip(hidden, values, strict=True)))
    lowest, highest = lifted.circuit.of_neurons(model_slopes(model, bounds))
    z = (given - lowest * received) / (highest - lowest) / lifted.units
    dx = (point - domain.center) / domain.radii
    assert domain.at(dx) == pytest.approx(point)
    return dict(zip(lifted.names, np.append(dx, z).tolist(), strict=True))


@pytest.mark.parametrize("norm", [2, "inf"])
@pytest.mark.parametrize("activation", [*ACTIVATIONS, None])
def test_the_networks_own_values_meet_the_constraints(activation, norm):
    model = model_with(activation, 3)
    domain = nnpop.Ball([0.25, -0.5, 0], 2, norm)
    bounds = nnpop.neuron_bounds(model, domain, "crown")
    lifted = nnpop.lift(model, domain, bounds, declare=False)
    assert len(lifted.z)
    for point in points_in(domain, 3):
        values = lifted_point(model, domain, bounds, lifted, point)
        assert lifted.outputs(values) == pytest.approx(model(point))
        for constraint in lifted.constraints:
            slacks = np.ravel(constraint.expression(values))
            assert (slacks >= -1e-8).all()
            assert not constraint.is_equality or (slacks <= 1e-8).all()

    size = lifted_size(model, domain, bounds)
    assert (size.inputs, size.neurons, size.outputs) == (3, len(lifted.z), 2)
    assert np.count_nonzero(lifted.circuit.matrix.mid) <= size.entries


@pytest.mark.parametrize(
    ("norm", "declare", "first"),
    [
        (2, True, ["input 0"]),
        (2, False, ["range", "input 0"]),
        ("inf", True, []),
        ("inf", False, ["range", "input box"]),
    ],
)
def test_names_and_order_are_those_of_version_1_certificates(norm, declare, first):
    network = random_network(0, (2, 2, 1, 1), ["relu", "tanh"])
    lifted = nnpop.lift(network, nnpop.Ball([0, 0], 10, norm), declare=declare)
    assert list(lifted.named) == [*first, "above", "triangle", "complementary", "sector"]
    assert lifted.names == ["dx[0]", "dx[1]", "z[0]", "z[1]", "z[2]"]
    assert lifted.is_relu.tolist() == [True, True, False]
    assert lifted.is_bare is not declare


def test_a_large_lift_is_not_begun_without_the_time_or_the_memory():
    network = random_network(0, (700, 700, 2))
    domain = nnpop.Ball(np.zeros(700), 1)
    bounds = nnpop.neuron_bounds(network, domain, "interval")
    with ticking_budget(0.1).applied(), pytest.raises(OutOfTimeError):
        nnpop.lift(network, domain, bounds)
    with ms.Budget(memory_limit=0.05).applied(), pytest.raises(ms.TooLargeError):
        nnpop.lift(network, domain, bounds)
