from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from truth import sign_vectors

import momentsos as ms
import nnpop

fractions = np.vectorize(Fraction, otypes=[object])


def random_network(seed, sizes):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=shape) for shape in zip(sizes[1:], sizes, strict=False)]
    return nnpop.Network(weights, [rng.normal(size=size) for size in sizes[1:]])


def constant_by_enumeration(network):
    (first, second), bias = network.weights, network.biases[0]
    slopes = [
        np.abs((second * (signs > 0)) @ first).sum(axis=1).max()
        for signs in sign_vectors(len(first))
        if linprog(0 * first[0], -signs[:, None] * first, signs * bias, bounds=(None, None)).success
    ]
    return max(slopes)


def exact_quotient(network, pair):
    first, second = map(fractions, network.weights)
    a, b = (
        second @ np.maximum(first @ x + fractions(network.biases[0]), 0) for x in fractions(pair)
    )
    return abs(a - b).max() / abs(fractions(pair[0]) - fractions(pair[1])).max()


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.tuples(st.integers(1, 5), st.integers(1, 5), st.integers(1, 2)))
def test_witness_and_bound_enclose_the_exact_constant(seed, sizes):
    network = random_network(seed, sizes)
    result, constant = nnpop.lipschitz(network, norm="inf"), constant_by_enumeration(network)
    assert result.value <= exact_quotient(network, result.witness) <= result.bound
    assert constant * (1 - 1e-12) <= result.bound
    assert 0.9 * constant <= result.value <= constant * (1 + 1e-12)


@pytest.mark.parametrize(
    ("weights", "biases", "constant"),
    [([[[1], [1]], [[1, -1]]], [[1, 0], [0]], 1), ([np.zeros((2, 3)), [[1, 1]]], None, 0)],
)
def test_known_constants(weights, biases, constant):
    result = nnpop.lipschitz(nnpop.Network(weights, biases), "inf")
    assert result.status == "optimal"
    assert result.value <= constant <= result.bound


def test_a_time_limit_leaves_a_bound_on_every_output():
    network = random_network(0, (4, 5, 3))
    result = nnpop.lipschitz(network, "inf", time_limit=1e-6)
    assert result.stopped == "time limit"
    assert result.bound >= constant_by_enumeration(network)


@pytest.mark.parametrize("names", ["W1 b1 W2 b2", "w0 B0 w1 B1", "W_1 b_1 W_2 b_2"])
def test_npz_files(tmp_path, names):
    network = random_network(0, (3, 4, 1))
    arrays = (
        network.weights[0],
        network.biases[0][:, None],
        network.weights[1][0],
        network.biases[1],
    )
    np.savez(tmp_path / "n.npz", **dict(zip(names.split(), arrays, strict=True)))
    assert nnpop.load(tmp_path / "n.npz")([1, 2, 3]) == network([1, 2, 3])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "found none"),
        ({"W1": np.eye(2), "W3": np.eye(2)}, "expected arrays"),
        ({"W1": np.eye(2), "W2": np.eye(3)}, "mismatched shapes"),
        ({"W1": np.eye(2), "b1": np.ones(3)}, "mismatched shapes"),
        ({"W1": np.eye(2), "bias1": np.ones(2)}, "unknown array"),
        ({"W1": np.full((2, 2), np.nan)}, "NaN"),
        ({"W1": np.array([{}], dtype=object)}, "numeric arrays"),
    ],
)
def test_bad_npz_files_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "n.npz", **arrays)
    with pytest.raises(ms.InputError, match=message):
        nnpop.load(tmp_path / "n.npz")


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((2, 2, 2, 1), {"norm": "inf"}, "one hidden layer"),
        ((2, 2, 1), {"norm": 2}, "norm"),
        ((2, 2, 1), {"norm": "inf", "output": 1}, "output"),
    ],
)
def test_unsupported_requests_are_named(sizes, options, message):
    with pytest.raises(ms.InputError, match=message):
        nnpop.lipschitz(random_network(0, sizes), **options)


def test_published_values(data):
    for name, bound, attained in [
        ("random_20_20", 2.87919, 2.686),
        ("mnist_784_500", 17.84867, 15.1),
    ]:
        result = nnpop.lipschitz(nnpop.load(data / "chen" / f"{name}.npz"), "inf", method="shor")
        assert result.bound == pytest.approx(bound, rel=1e-5)
        assert result.value >= attained
