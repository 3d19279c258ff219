"""Branching, against the Jacobians of all linear regions."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from commands import answer
from graph_networks import random_graph
from marks import slow
from networks import exact_constant, jacobians, points_in, random_domain, random_network

import momentsos as ms
import nnpop
from momentsos.proof.schema import InvalidCertificateError
from nnpop.certificates.proofs.signs import WeighedSigns
from nnpop.cli.main import main
from nnpop.formulations.lipschitz import weighed_signs_problem
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants.sign_multipliers import sign_multipliers
from nnpop.model.activations import Reciprocal
from nnpop.model.affine import Affine
from nnpop.model.graph import INPUT, Graph, Sum

NORMS = 1, 2, np.inf


def operator_norm(matrix, source, target):
    """A convex function peaks at a corner of a ball, and so does one of the dual's."""

    def corners(size):
        return np.array(list(itertools.product([-1, 1], repeat=size)))

    if source == 1:
        return np.linalg.norm(matrix, target, axis=0).max()
    if source == np.inf:
        return np.linalg.norm(corners(matrix.shape[1]) @ matrix.T, target, axis=1).max()
    if target == 1:
        return np.linalg.norm(corners(len(matrix)) @ matrix, axis=1).max()
    return np.linalg.norm(matrix, 2) if target == 2 else np.linalg.norm(matrix, axis=1).max()


@pytest.mark.parametrize("kind", ["box", 2, "global"])
@pytest.mark.parametrize("seed", [0, *slow(*range(1, 8))])
def test_small_networks_get_their_exact_constants_in_all_norms(seed, kind, tmp_path):
    network = random_network(seed, (2, 4, 4, 2), nnpop.Relu(0.25 * (seed % 2)))
    domain = random_domain(seed, kind, 2)
    pieces = list(jacobians(network, domain))
    for source, target in itertools.product(NORMS, repeat=2):
        exact = max(operator_norm(piece, source, target) for piece in pieces)
        path = tmp_path / "proof"
        result = nnpop.lipschitz(
            network, source, output_norm=target, domain=domain, time_limit=20, certificate=path
        )
        assert result.value * (1 - 1e-9) <= exact <= result.bound * (1 + 1e-12)
        assert result.status == "optimal" or kind == 2, (source, target)
        assert nnpop.check(path).bound == pytest.approx(result.bound, rel=1e-6)


@pytest.mark.parametrize("activation", ["tanh", "gelu", "relu6", "abs", "elu", "sin", "square"])
def test_any_activation_is_enclosed_tightly_on_few_inputs(activation):
    network, _ = random_graph(1, inputs=2, activation=activation)
    box = nnpop.Box([-0.5, 0], [0.5, 1])
    seen = np.array([network.jacobian(point) for point in points_in(box, 500)])
    lower, upper = nnpop.jacobian_bounds(network, box)
    assert (lower <= seen).all()
    assert (seen <= upper).all()
    assert (upper - lower - np.ptp(seen, axis=0) < 0.2 * np.abs(seen).max()).all()
    result = nnpop.lipschitz(network, "inf", domain=box, gap_tolerance=0.01)
    assert result.status == "optimal"
    assert np.abs(seen).sum(axis=2).max() <= result.bound


@pytest.mark.parametrize("kind", ["box", 2, "global"])
@pytest.mark.parametrize("seed", [0, 1, *slow(*range(2, 12))])
def test_derivatives_lie_between_their_bounds(seed, kind, tmp_path):
    network = random_network(seed, (3, 4, 3, 2))
    domain = random_domain(seed, kind, 3)
    pieces = np.array(list(jacobians(network, domain)))
    lower, upper = nnpop.jacobian_bounds(network, domain, certificate=tmp_path / "proof")
    slack = np.array([pieces.min(axis=0) - lower, upper - pieces.max(axis=0)])
    assert slack.min() >= -1e-12
    assert kind != "box" or slack.max() <= 0.011 * np.abs(pieces).max()
    assert nnpop.check(tmp_path / "proof", network=network)


def test_a_network_with_positive_weights_is_monotone_everywhere():
    plain = random_network(0, (3, 5, 4, 2))
    network = nnpop.Network([abs(weight) for weight in plain.weights], plain.biases, "tanh")
    assert (nnpop.jacobian_bounds(network).lower == 0).all()


def test_a_fixed_input_still_has_its_derivative():
    network = nnpop.Network([[[1, 3]], [[2]]], [[1], [0]])
    lower, upper = nnpop.jacobian_bounds(network, nnpop.Box([0, 1], [1, 1]))
    np.testing.assert_allclose([lower, upper], [[[2, 6]]] * 2)


def test_trained_networks(data):
    tiny = data / "trained/tiny_2_8_8_8_1.npz"
    for norm, constant in (2, 3.02141), ("inf", 3.44616):
        result = nnpop.lipschitz(tiny, norm, lower=-1, upper=1)
        assert (result.status, result.bound) == ("optimal", pytest.approx(constant, abs=1e-5))
    bounds = answer(main, "jacobian", data / "trained/monotone.npz", "--lower=0", "--upper=1")
    assert 0 < bounds["lower"][0][0] <= 0.316


@pytest.mark.parametrize("seed", range(3))
def test_weighed_signs_bound_the_constant(seed):
    network = random_network(seed, (3, 6, 1))
    box = random_domain(seed, "box", 3)
    box = nnpop.Box(box.center - 1, box.center + 1)
    query = LipschitzQuery.of(network, "inf", None, None, box)
    multipliers = sign_multipliers(query, 0, seed).values
    result = ms.solve(weighed_signs_problem(query, 0, multipliers), order=1, branch=False)
    proof = WeighedSigns.of(0, multipliers, result.certificate)
    assert exact_constant(network, "inf", box) <= proof.verify(query)[0]
    assert proof.verify(query)[0] == pytest.approx(result.bound)
    for wrong in -1 - proof.on, proof.on[1:]:
        with pytest.raises(InvalidCertificateError):
            replace(proof, on=wrong).verify(query)


@pytest.mark.parametrize("lower", [-1, 0, 1e-200])
def test_a_pole_leaves_its_derivative_unbounded(lower, tmp_path):
    network = nnpop.Network([[[1]], [[1]]], activation=Reciprocal())
    box = nnpop.Box([lower], [1])
    bounds = nnpop.jacobian_bounds(network, box, certificate=tmp_path / "proof")
    assert bounds.lower == -np.inf
    assert bounds.upper >= -1
    assert nnpop.check(tmp_path / "proof")
    assert nnpop.lipschitz(network, 2, domain=box).bound is None


def test_a_tree_with_few_open_cases_outlasts_a_turn_without_gain():
    network = random_network(4, (2, 4, 4, 2))
    result = nnpop.lipschitz(network, 2)
    assert (result.status, result.bound) == ("optimal", pytest.approx(exact_constant(network, 2)))


def test_a_derivative_that_cancels_has_its_proof(tmp_path):
    """Its bounds are all rounding errors, which differ once the stable neurons are folded away."""
    graph = Graph(3)
    first = Affine.of([[0, 0, 1], [0, 0, -1], [-1, 0, 0], [1, -1, 1]], [-1, 1, 0, 0])
    hidden = graph.add(nnpop.Relu(), graph.add(first, INPUT))
    mixed = graph.add(Affine.of([[0, 0, 0, 1], [-1, 1, 1, 1]]), hidden)
    skip = graph.add(Affine.of(-np.ones((2, 3)), [1, 1]), INPUT)
    graph.add(Affine.of([[-1, 1]]), graph.add(nnpop.Relu(0.01), graph.add(Sum(), mixed, skip)))
    network = nnpop.Network.of_graph(graph)
    ball = nnpop.Ball([0, -1, 0], 0.5, 2)
    bounds = nnpop.jacobian_bounds(network, ball, certificate=tmp_path / "proof")
    np.testing.assert_allclose(bounds, [[[-1, 0, -1]], [[0, 0, -1]]], atol=1e-12)
    assert nnpop.check(tmp_path / "proof")
