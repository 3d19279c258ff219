"""Adaptive cuts and subsets."""

import itertools
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from truth import maximum_cut, sign_vectors

import momentsos as ms
from momentsos.linalg.sets import Sets
from momentsos.model.moments import TabulatedMoments
from momentsos.proof.lemmas import SpinCuts
from momentsos.sparsity.cover import Cover
from momentsos.tighten.extension import extension_gaps
from momentsos.tighten.separation import odd_cliques, odd_cycles

seeds = st.integers(0, 10**6)


@given(seeds)
def test_the_cycle_search_finds_the_cheapest_odd_cycle(seed):
    rng, graph = np.random.default_rng(seed), nx.gnm_random_graph(7, 11, seed=seed)
    entries = np.triu(rng.uniform(-1, 1, (7, 7)) ** 3, 1)
    entries = np.sign(entries + entries.T) * (1 - np.abs(entries + entries.T))
    arcs = Sets.of([list(graph[node]) for node in range(7)])
    costs = (1 - np.outer(entries[arcs.owners, arcs.items], [1, -1])) / 2
    nodes, signs = np.zeros((2, 7, 20), dtype=np.int64)

    def cost(cycle, sides):
        return (1 - sides * entries[cycle, np.roll(cycle, -1)]).sum() / 2

    found = []
    for row, length in enumerate(odd_cycles(arcs.starts, arcs.items, costs, 10**6, nodes, signs)):
        if length:
            assert signs[row, :length].prod() == -1
            found.append(cost(nodes[row, :length], signs[row, :length]))
    cycles = nx.simple_cycles(graph)
    every = [cost(c, s) for c in cycles for s in sign_vectors(len(c)) if s.prod() < 0]
    assert min([1, *found]) == pytest.approx(min([1, *every]))


@given(seeds)
def test_the_clique_search_ends_where_no_exchange_helps(seed):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(9, 4))
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    nodes, signs = rng.permutation(9)[None, :5].copy(), np.ones((1, 5), dtype=np.int64)
    (found,) = odd_cliques(np.float32(factor @ factor.T), nodes, signs, 1)
    total = signs[0] @ factor[nodes[0]]
    assert (len(set(nodes[0])), found) == (5, pytest.approx(total @ total, abs=1e-5))
    for t, other, side in itertools.product(range(1, 5), set(range(9)) - set(nodes[0]), (1, -1)):
        moved = total - signs[0, t] * factor[nodes[0, t]] + side * factor[other]
        assert moved @ moved >= found - 1e-4


@settings(max_examples=8)
@given(seeds, st.sampled_from(["interior", "lowrank"]))
def test_cuts_close_the_gap_and_never_pass_the_maximum(seed, solver):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.integers(-20, 40, (14, 14)), k=1)
    weights, seen = weights + weights.T, []
    result = ms.solve(ms.maxcut(weights), subsets="adaptive", solver=solver, progress=seen.append)
    assert (result.status, result.value) == ("optimal", maximum_cut(weights))
    assert min(progress.bound for progress in seen) >= result.value
    assert ms.check(result.certificate)
    assert not ms.check(replace(result.certificate, bound=result.value - 1e-3))


def test_cycles_close_the_gap_on_a_frustrated_grid():
    rng, graph = np.random.default_rng(0), nx.grid_2d_graph(16, 16)
    nx.set_edge_attributes(graph, {edge: rng.choice([-1, 1]) for edge in graph.edges}, "weight")
    result = ms.solve(ms.maxcut(graph), branch=False)
    assert (result.status, result.order) == ("optimal", 1)
    assert any(isinstance(lemma, SpinCuts) for lemma in result.certificate.lemmas)
    by_default = ms.solve(ms.maxcut(graph))
    assert (by_default.status, by_default.value) == ("optimal", result.value)
    assert result.value == sum(
        w for u, v, w in graph.edges(data="weight") if result.point[u] != result.point[v]
    )


def test_cuts_work_on_the_face_of_a_linear_equality():
    rng, x = np.random.default_rng(0), ms.variables("x", 48, domain="spin")
    edges = np.triu(rng.random((48, 48)) < 0.08, 1) * 1.0
    problem = ms.minimize((edges.sum() - x @ edges @ x) / 2, x.sum() == 0)
    plain, result = ms.solve(problem, order=1), ms.solve(problem, branch=False)
    assert plain.bound == pytest.approx(plain.estimate, abs=1e-5)
    assert (plain.status, result.status, result.point[x].sum()) == ("bounded", "optimal", 0)


def test_only_moments_that_cannot_be_extended_have_a_gap():
    problem = ms.relax(ms.maxcut(nx.complete_graph(4))).problem
    monomials = np.array(
        [(-1, -1), *((-1, i) for i in range(4)), *itertools.combinations(range(4), 2)]
    )
    table = TabulatedMoments(monomials, np.array([1, 0, 0, 0, 0, -0.5, -0.5, 0, -0.5, 0, 0]))
    cover = Cover.holding(problem, Sets.of([[0, 1, 2], [0, 1, 3]]), 2)
    assert extension_gaps(problem, cover, table) == pytest.approx([0.5, -0.5], abs=1e-2)


@settings(max_examples=6)
@given(seeds)
def test_subsets_close_the_gap_of_a_box_problem(seed):
    rng, x = np.random.default_rng(seed), ms.variables("x", 10, lower=0, upper=1)
    matrix, linear = np.triu(rng.normal(size=(10, 10)), 1), rng.normal(size=10)
    corners = (1 + sign_vectors(10)) / 2
    least = (np.einsum("ki,ij,kj->k", corners, matrix, corners) + corners @ linear).min()
    result = ms.solve(ms.minimize(x @ matrix @ x + linear @ x), subsets="adaptive")
    assert (result.status, result.order) == ("optimal", 1)
    assert least - 1e-4 <= result.bound <= least


def test_published_optima_are_proved(data):
    result = ms.solve(ms.read(data / "qubo" / "gka1d.sparse"))
    assert (result.status, result.value) == ("optimal", -6333)
    result = ms.solve(ms.maxcut(ms.read_graph(data / "maxcut" / "g05_60.0")))
    assert (result.status, result.value) == ("optimal", 536)
