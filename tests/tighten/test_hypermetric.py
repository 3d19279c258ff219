"""The search for violated cliques, against their definition and against enumeration."""

from itertools import combinations, product

import numpy as np
import pytest

from momentsos.tighten.hypermetric import violated_cliques

NONE = np.zeros((0, 7), dtype=np.int16)


def gram_of(size, rank, rng):
    factor = rng.normal(size=(size, rank))
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    return factor @ factor.T


def vectors_of(cliques, size):
    vectors = np.zeros((len(cliques), size + 1))
    np.add.at(vectors, (np.arange(len(cliques))[:, None], np.abs(cliques)), np.sign(cliques))
    return vectors[:, 1:]


@pytest.mark.parametrize("size", [8, 32, 45])
def test_each_clique_is_odd_new_and_as_violated_as_it_says(size):
    rng = np.random.default_rng(size)
    gram = gram_of(size, 5, rng)
    known = NONE
    for _ in range(4):
        found, violations = violated_cliques(gram, known, np.full(4, 200), 0.05, rng)
        vectors = vectors_of(found, size)
        assert 1 - np.vecdot(vectors @ gram, vectors) == pytest.approx(violations, abs=2e-3)
        assert (violations > 0.05).all()
        known = np.concatenate([known, found])
    vectors = vectors_of(known, size)
    lengths = np.count_nonzero(known, axis=1)
    assert set(lengths) == {3, 5, 7}
    assert np.array_equal(np.abs(vectors).sum(axis=1), lengths)
    assert np.abs(vectors[:, :-1]).max() == 1
    assert len(np.unique(np.concatenate([vectors, -vectors]), axis=0)) == 2 * len(known)


def test_it_finds_the_most_violated_triangle():
    rng = np.random.default_rng(0)
    gram = gram_of(12, 6, rng)
    least = min(
        np.array(signs) @ gram[np.ix_(rows, rows)] @ signs
        for rows in combinations(range(12), 3)
        for signs in product([1], [-1, 1], [-1, 1])
    )
    _, violations = violated_cliques(gram, NONE, np.array([200, 0, 0, 0]), 0.01, rng)
    assert violations.max() == pytest.approx(1 - least, abs=1e-3)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 20])
def test_a_point_of_the_cube_violates_none(size):
    rng = np.random.default_rng(size)
    point = np.append(rng.uniform(-1, 1, size - 1), 1)
    known = np.array([[1, 2, 3, 0, 0, 0, 0]], dtype=np.int16) if size >= 3 else NONE
    found, _ = violated_cliques(np.outer(point, point), known, np.full(4, 50), 0.01, rng)
    assert not len(found)


def test_a_known_clique_may_be_longer_than_the_matrix():
    rng = np.random.default_rng(0)
    known = np.array([[1, 2, 3, 3, 3, 0, 0]], dtype=np.int16)
    gram = 1.5 * np.eye(3) - 0.5
    found, violations = violated_cliques(gram, known, np.array([0, 50, 50, 50]), 0.01, rng)
    assert np.abs(vectors_of(found, 3).sum(axis=1)).tolist() == [3]
    assert violations == pytest.approx([1])
