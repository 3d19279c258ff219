"""Sets, chordal extensions and sign symmetries, against NetworkX and enumeration."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import sign_vectors

import momentsos as ms
from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import monomial_keys, signatures
from momentsos.linalg.ordering import minimum_fill_ranks
from momentsos.linalg.sets import Sets
from momentsos.sdp.interior.schedule import shares
from momentsos.sparsity.chordal import EXTENSIONS, chordal_extension
from momentsos.sparsity.symmetry import sign_symmetries

seeds = st.integers(0, 10**6)
set_lists = st.lists(st.lists(st.sampled_from([0, 1, 2, 3, 61, 62]), max_size=4), max_size=12)


def random_cliques(seed, count=25):
    rng = np.random.default_rng(seed)
    return [rng.integers(count, size=rng.integers(1, 4)) for _ in range(rng.integers(40))]


def graph_of(cliques, count=25):
    graph = nx.empty_graph(count)
    for clique in cliques:
        graph.add_edges_from(itertools.combinations(set(clique.tolist()), 2))
    return graph


@given(set_lists, set_lists)
def test_inclusions_match_pythons(sets, queries):
    found = zip(*Sets.of(sets).supersets(Sets.of(queries)), strict=True)
    pairs = itertools.product(enumerate(map(set, queries)), enumerate(map(set, sets)))
    assert list(found) == [(i, j) for (i, query), (j, own) in pairs if query and query <= own]
    plain = list(map(set, sets))
    maximal = {plain.index(own) for own in plain if own and not any(own < o for o in plain)}
    assert Sets.of(sets).maximal().tolist() == sorted(maximal)


@given(seeds, st.sampled_from(EXTENSIONS), st.booleans())
def test_extensions_are_chordal_with_these_maximal_cliques(seed, method, merge):
    given_cliques = random_cliques(seed)
    tree = chordal_extension(Sets.of(given_cliques), 25, method)
    if merge:
        tree = tree.centred(np.random.default_rng(seed).uniform(1, 2, len(tree)))
        tree = tree.merged(lambda own, _, *parent: own + sum(parent) <= 6)
    extension = graph_of(tree.cliques)
    assert nx.is_chordal(extension)
    assert all(extension.has_edge(*edge) for edge in graph_of(given_cliques).edges)
    assert sorted(map(sorted, nx.find_cliques(extension))) == sorted(map(list, tree.cliques))
    for number, parent in enumerate(tree.parents):
        later = {node for other in list(tree.cliques)[number + 1 :] for node in other}
        assert set(tree.cliques[number]) & later == set(tree.shared[number])
        assert set(tree.shared[number]) <= (set(tree.cliques[parent]) if parent >= 0 else set())


@given(seeds)
def test_minimum_fill_takes_a_node_of_least_fill(seed):
    cliques = Sets.of(random_cliques(seed))
    graph = graph_of(cliques)
    for node in np.argsort(minimum_fill_ranks(cliques.starts, cliques.items, 25)):
        missing = {v: list(nx.non_edges(graph.subgraph(graph[v]))) for v in graph}
        assert len(missing[node]) == min(map(len, missing.values()))
        graph.add_edges_from(missing[node])
        graph.remove_node(node)


@pytest.mark.parametrize("method", ["min-degree", "min-fill"])
def test_a_long_band_gains_no_edge(method):
    cliques = np.arange(20_000 - 3)[:, None] + np.arange(4)
    tree = chordal_extension(Sets.of_rows(cliques), 20_000, method)
    assert (len(tree), tree.cliques.sizes.max()) == (len(cliques), 4)


@given(seeds, st.integers(2, 5))
def test_threads_get_whole_subtrees(seed, threads):
    tree = chordal_extension(Sets.of(random_cliques(seed, 60)), 60, "min-degree")
    parts = shares(tree, np.random.default_rng(seed).uniform(1e8, 1e9, len(tree)), threads)
    assert sorted(np.concatenate(parts)) == list(range(len(tree)))
    for part in parts[:-1]:
        assert set(np.flatnonzero(np.isin(tree.parents, part))) <= set(part)


@given(seeds)
def test_sign_symmetries_are_those_found_by_enumeration(seed):
    rng, x = np.random.default_rng(seed), ms.variables("x", 6)

    def polynomial(count):
        picks = (rng.integers(6, size=rng.integers(1, 5)) for _ in range(count))
        return sum(rng.uniform(1, 2) * np.prod(list(x[own])) for own in picks)

    f, g, h = polynomial(2), polynomial(1) + 1, polynomial(2)
    point, names = rng.uniform(1, 2, 6), [f"x[{i}]" for i in range(6)]

    def values(signs):
        at = dict(zip(names, signs * point, strict=True))
        return [f(at), g(at), abs(h(at))]

    group = [signs for signs in sign_vectors(6) if np.allclose(values(signs), values(1))]
    bits = sign_symmetries(ms.minimize(f, [g >= 0, h == 0]))
    for subset in sign_vectors(6) > 0:
        is_invariant = all(signs[subset].prod() > 0 for signs in group)
        assert (signatures(np.flatnonzero(subset), bits) == 0) == is_invariant


def test_fingerprints_tell_monomials_apart():
    for count, degree in ((1500, 2), (40, 4), (3, 60)):
        basis = mono.basis(np.arange(count), degree, np.zeros(count, dtype=np.int64))
        assert len(np.unique(monomial_keys(basis))) == len(basis)
