"""Chordal extensions, against NetworkX."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sparse_problems import graph_of, random_cliques

from momentsos.linalg.sets import Sets
from momentsos.sparsity.chordal import EXTENSIONS, chordal_extension

seeds = st.integers(0, 10**6)


@given(seeds, st.sampled_from(EXTENSIONS), st.booleans())
def test_extensions_are_chordal_with_these_maximal_cliques(seed, method, merge):
    given_cliques = random_cliques(seed)
    tree = chordal_extension(Sets.of(given_cliques), 25, method)
    if merge:
        tree = tree.centred(np.random.default_rng(seed).uniform(1, 2, len(tree)))
        tree = tree.merged(lambda added, _, *parent: added + sum(parent) <= 6)
    extension = graph_of(tree.cliques)
    assert nx.is_chordal(extension)
    assert all(extension.has_edge(*edge) for edge in graph_of(given_cliques).edges)
    assert sorted(map(sorted, nx.find_cliques(extension))) == sorted(map(list, tree.cliques))
    for number, parent in enumerate(tree.parents):
        later = {node for other in list(tree.cliques)[number + 1 :] for node in other}
        assert set(tree.cliques[number]) & later == set(tree.shared[number])
        assert set(tree.shared[number]) <= (set(tree.cliques[parent]) if parent >= 0 else set())


@pytest.mark.parametrize("method", ["min-degree", "min-fill"])
def test_a_long_band_gains_no_edge(method):
    cliques = np.arange(20_000 - 3)[:, None] + np.arange(4)
    tree = chordal_extension(Sets.of_rows(cliques), 20_000, method)
    assert (len(tree), tree.cliques.sizes.max()) == (len(cliques), 4)
