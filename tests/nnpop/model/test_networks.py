"""Networks and monDEQs as functions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from networks import (
    exact_outputs,
    fractions,
    model_with,
    random_mondeq,
    random_network,
)
from scipy import sparse

import momentsos as ms
import nnpop
from momentsos.rigorous import Enclosure

seeds = st.integers(0, 10**6)
activations = st.sampled_from(["relu", "leaky_relu", "tanh", "sigmoid", None])


@given(seeds, activations)
def test_jacobians_match_differences(seed, activation):
    model = model_with(activation, seed)
    point = np.random.default_rng(seed).normal(size=3)
    steps = 1e-6 * np.eye(3)
    differences = (model(point + steps) - model(point - steps)).T / 2e-6
    assert model.jacobian(point) == pytest.approx(differences, abs=1e-4)


@pytest.mark.parametrize("method", ["peaceman-rachford", "forward-backward"])
def test_fixed_points(method):
    model = random_mondeq(0, (3, 7, 2))
    points = np.random.default_rng(0).normal(size=(5, 3))
    states = model.fixed_point(points, method)
    again = np.maximum(states @ model.feedback.matrix.T + model.injection(points), 0)
    assert states == pytest.approx(again, abs=1e-10)


@given(seeds)
def test_the_margin_is_just_below_the_least_eigenvalue(seed):
    model = random_mondeq(seed, (2, 5, 1))
    operator = np.eye(5) - model.feedback.matrix
    assert 0 < np.linalg.eigvalsh(operator + operator.T)[0] / 2 - model.margin < 1e-10


@pytest.mark.parametrize("feedback", [np.eye(2), [[0, 3], [0, 0]]])
def test_a_feedback_that_is_not_monotone_is_refused(feedback):
    with pytest.raises(ms.InputError, match="not strongly monotone"):
        nnpop.MonDEQ(feedback, np.eye(2), None, np.eye(2))


def test_sparse_weights():
    dense = random_network(0, (3, 4, 2))
    network = nnpop.Network([sparse.coo_array(weight) for weight in dense.weights], dense.biases)
    assert network([1, 2, 3]) == pytest.approx(dense([1, 2, 3]))


def test_a_large_layer_encloses_its_products_in_pieces(monkeypatch):
    monkeypatch.setattr("nnpop.model.affine._MOST_KEPT_WEIGHTS", 4)
    network = random_network(0, (5, 7))
    point = np.linspace(-1, 1, 5)
    found = network.layers[-1].enclose(Enclosure.exact(point))
    assert "_operands" not in vars(network.layers[-1].weight)
    assert (np.abs(fractions(found.mid) - exact_outputs(network, point)) <= found.radius).all()
    assert found.radius.max() < 1e-13


def test_weights_with_zeros_and_empty_rows_are_stored_as_given():
    weights = np.asfortranarray([[0, 0, 0], [1.5, 0, -2], [0, 0, 0], [0, 3, 0]])
    stored = nnpop.Network([weights]).layers[-1].weight.mid
    assert stored.nnz == 3
    assert np.array_equal(stored.toarray(), weights)
