"""Inclusions of sets and the order of least fill, against Python's sets and NetworkX."""

import itertools

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sparse_problems import graph_of, random_cliques

from momentsos.linalg.ordering import minimum_fill_ranks
from momentsos.linalg.sets import Sets

seeds = st.integers(0, 10**6)
set_lists = st.lists(st.lists(st.sampled_from([0, 1, 2, 3, 61, 62]), max_size=4), max_size=12)


@given(set_lists, set_lists)
def test_inclusions_match_pythons(sets, queries):
    found = zip(*Sets.of(sets).supersets(Sets.of(queries)), strict=True)
    pairs = itertools.product(enumerate(map(set, queries)), enumerate(map(set, sets)))
    assert list(found) == [
        (i, j) for (i, query), (j, members) in pairs if query and query <= members
    ]
    plain = list(map(set, sets))
    maximal = {
        plain.index(members) for members in plain if members and not any(members < o for o in plain)
    }
    assert Sets.of(sets).maximal().tolist() == sorted(maximal)


@given(seeds)
def test_minimum_fill_takes_a_node_of_least_fill(seed):
    cliques = Sets.of(random_cliques(seed))
    graph = graph_of(cliques)
    halt = np.zeros(1, np.uint8)
    for node in np.argsort(minimum_fill_ranks(cliques.starts, cliques.items, 25, halt)):
        missing = {v: list(nx.non_edges(graph.subgraph(graph[v]))) for v in graph}
        assert len(missing[node]) == min(map(len, missing.values()))
        graph.add_edges_from(missing[node])
        graph.remove_node(node)
