"""QUBOs and cliques, against enumeration."""

import networkx as nx
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from truth import sign_vectors

import momentsos as ms

seeds = st.integers(0, 10**6)


@settings(max_examples=10)
@given(seeds)
def test_qubo_and_clique_against_enumeration(seed):
    matrix, points = np.random.default_rng(seed).integers(-9, 9, (8, 8)), (1 + sign_vectors(8)) / 2
    result = ms.solve(ms.qubo(matrix))
    assert (result.status, result.value) == (
        "optimal",
        np.einsum("ki,ij,kj->k", points, matrix, points).min(),
    )
    graph = nx.gnp_random_graph(9, 0.5, seed=seed)
    result = ms.solve(ms.max_clique(graph))
    assert (result.status, result.value) == ("optimal", max(map(len, nx.find_cliques(graph))))
