"""Branching on the signs of ReLUs, against the exact optimum over all activation patterns."""

import itertools

import clarabel
import numpy as np
import pytest
from networks import random_network
from scipy import sparse

import nnpop
from nnpop.branching.neurons import NeuronBrancher
from nnpop.verification import methods
from nnpop.verification.progress import QueryProgress

ORACLE_ERROR = 1e-6
PROBLEMS = {
    "l2 ball": ((3, 5, 4, 2), "relu", 2, 1.5),
    "l2 ball, leaky": ((4, 3, 3, 3, 2), "leaky_relu", 2, 2.0),
    "12 inputs": ((12, 5, 4, 2), "relu", "inf", 0.3),
    "20 inputs, leaky": ((20, 4, 4, 2), "leaky_relu", "inf", 0.2),
}


def least_on_piece(signs, margins, center, radius, norm, clip):
    """The least of max(margins @ (x, 1)) where signs @ (x, 1) >= 0, by a conic program."""
    size = len(center)
    inputs = np.eye(size, size + 1)
    lower = np.full(size, clip[0])
    upper = np.full(size, clip[1])
    if norm != 2:
        lower = np.maximum(lower, center - radius)
        upper = np.minimum(upper, center + radius)
    rows = [
        np.column_stack([-signs[:, :-1], np.zeros(len(signs))]),
        np.column_stack([margins[:, :-1], -np.ones(len(margins))]),
        inputs,
        -inputs,
    ]
    limits = [signs[:, -1], -margins[:, -1], upper, -lower]
    cones = [clarabel.NonnegativeConeT(sum(map(len, limits)))]
    if norm == 2:
        rows += [np.zeros(size + 1), inputs]
        limits += [[radius], center]
        cones.append(clarabel.SecondOrderConeT(size + 1))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    solution = clarabel.DefaultSolver(
        sparse.csc_array((size + 1, size + 1)),
        np.eye(size + 1)[size],
        sparse.csc_array(np.vstack(rows)),
        np.concatenate(limits),
        cones,
        settings,
    ).solve()
    assert str(solution.status) in ("Solved", "PrimalInfeasible")
    return solution.x[-1] if str(solution.status) == "Solved" else np.inf


def exact_margin(network, weights, center, radius, norm, clip=(-99, 99)):
    """The least, over the ball, of the largest entry of weights @ outputs."""
    size = len(center)
    constant = np.eye(size + 1)[size]

    def least(layer, values, signs):
        received = network.weights[layer] @ values + np.outer(network.biases[layer], constant)
        if layer == len(network.activations):
            return least_on_piece(signs, weights @ received, center, radius, norm, clip)
        if np.isinf(least_on_piece(signs, constant[None], center, radius, norm, clip)):
            return np.inf
        found = []
        for pattern in map(np.array, itertools.product([-1, 1], repeat=len(received))):
            slopes = np.where(pattern > 0, 1, network.activations[layer].leak)
            narrower = np.vstack([signs, pattern[:, None] * received])
            found.append(least(layer + 1, slopes[:, None] * received, narrower))
        return min(found)

    return least(0, np.eye(size, size + 1), constant[None])


@pytest.fixture
def splits(monkeypatch):
    """How many cases each step of neuron branching split. Any other branching fails the test."""
    counts = []
    split = NeuronBrancher.split

    def counted(tree, cases):
        counts.append(len(cases.margins))
        return split(tree, cases)

    monkeypatch.setattr(NeuronBrancher, "split", counted)
    monkeypatch.delattr(methods, "InputTree")
    monkeypatch.delattr(methods, "branch_with_sdps")
    yield counts
    assert sum(counts) >= 5


@pytest.fixture
def no_attack(monkeypatch):
    """A counterexample would end the search before a wrong bound could show."""
    calls = []
    monkeypatch.setattr(QueryProgress, "offer_points", lambda *_: calls.append(1))
    yield
    assert calls


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_bound_closes_on_the_exact_maximum(name, splits):
    sizes, activation, norm, radius = PROBLEMS[name]
    weights = np.array([1.0, -1.0])
    center = np.zeros(sizes[0])
    for seed in range(1, 3):
        network = random_network(seed, sizes, activation)
        exact = -exact_margin(network, -weights[None], center, radius, norm)
        found = nnpop.maximum(network, nnpop.Ball(center, radius, norm), weights, method="branch")
        assert found.value - ORACLE_ERROR <= exact <= found.bound + ORACLE_ERROR
        assert found.bound <= exact + 0.02 * max(1, abs(exact))


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("weights", [[[1, -1]], [[1, -1], [-0.5, 1]]], ids=["row", "conjunction"])
def test_a_property_is_refuted_on_the_right_side_of_the_exact_margin_only(
    name, weights, splits, no_attack
):
    sizes, activation, norm, radius = PROBLEMS[name]
    weights = np.array(weights, dtype=float)
    center = np.zeros(sizes[0])
    network = random_network(1, sizes, activation)
    ball = nnpop.Ball(center, radius, norm)
    exact = exact_margin(network, weights, center, radius, norm)

    def verified(margin):
        clause = nnpop.Clause(weights, np.full(len(weights), margin - exact))
        unsafe = nnpop.Property(sizes[0], 2, (nnpop.Region(ball, (clause,)),))
        found = nnpop.verify(network, unsafe, method="branch")
        assert found.margin <= margin + ORACLE_ERROR
        return found.verdict

    assert verified(0.3) == "unsat"
    assert verified(-1e-4) == "unknown"


@pytest.mark.parametrize(("norm", "radius"), [(2, 1.0), ("inf", 0.4)])
def test_margins_on_clipped_balls_are_below_the_exact_ones(norm, radius, splits, no_attack):
    center = np.random.default_rng(0).uniform(0, 1, 11)
    proved = 0
    for seed in range(2):
        network = random_network(seed, (11, 4, 3, 1))
        exact = exact_margin(network, np.ones((1, 1)), center, radius, norm, (0, 1))
        for margin in (0.2, -1e-4):
            biases = [*network.biases[:-1], network.biases[-1] + margin - exact]
            shifted = nnpop.Network(network.weights, biases)
            result = nnpop.certify(shifted, center, 1, norm, radius, clip=(0, 1), method="branch")
            assert result.samples[0].margin <= margin + ORACLE_ERROR
            proved += result.robust
    assert proved
