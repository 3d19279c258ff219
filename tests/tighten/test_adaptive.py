"""Adaptive cuts and subsets, and the low-rank solver with inequalities."""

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
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import SpinCuts
from momentsos.proof.schema import InvalidCertificateError
from momentsos.sdp.mixing.quasi_newton import Pairs, lagrangian
from momentsos.sparsity.cover import Cover
from momentsos.tighten.extension import extension_gaps
from momentsos.tighten.separation import odd_cliques, odd_cycles

seeds = st.integers(0, 10**6)


@settings(max_examples=150)
@given(
    st.booleans(),
    st.lists(st.tuples(st.integers(-1, 4), st.sampled_from([1, -1, 1, -1, 0, 2])), max_size=7),
)
def test_a_cut_is_accepted_only_if_every_point_meets_it(is_cycle, members):
    x = ms.concatenate([ms.variables("s", 4, domain="spin"), ms.variables("r", 1)])
    nodes, signs = np.array(members, dtype=np.int64).reshape(-1, 2).T
    lemma = SpinCuts(np.array([is_cycle]), np.array([len(nodes)]), nodes, signs)
    is_odd = signs.prod() == -1 if is_cycle else len(nodes) % 2
    derivation = Derivation.start(ms.minimize(x.sum()))
    if not (is_odd and 4 not in nodes and set(signs) <= {1, -1}):
        with pytest.raises(InvalidCertificateError):
            derivation.then(lemma)
        return
    cut = derivation.then(lemma).problem.inequalities[0]
    names = derivation.problem.variables.names
    assert min(cut(dict(zip(names, point, strict=False))) for point in sign_vectors(4)) >= 0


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
    (found,) = odd_cliques(factor @ factor.T, nodes, signs, 1)
    total = signs[0] @ factor[nodes[0]]
    assert (len(set(nodes[0])), found) == (5, pytest.approx(total @ total))
    for t, other, side in itertools.product(range(1, 5), set(range(9)) - set(nodes[0]), (1, -1)):
        moved = total - signs[0, t] * factor[nodes[0, t]] + side * factor[other]
        assert moved @ moved >= found - 1e-8


@pytest.mark.parametrize("is_dense", [False, True])
def test_the_lagrangian_kernel_matches_its_definition(is_dense):
    rng = np.random.default_rng(0)
    lefts, rights = np.array(np.triu_indices(5, 1), dtype=np.uint32)
    costs, offsets, weights, matrix = *rng.normal(size=(3, 10)), rng.normal(size=(10, 10))
    starts, columns = np.arange(0, 101, 10, dtype=np.uint32), np.arange(100, dtype=np.uint32) % 10
    squares = np.zeros((2, 5 * is_dense, 5 * is_dense))
    pairs = Pairs(lefts, rights, costs, starts, columns, matrix.ravel(), offsets, squares)

    def defined(factor):
        factor = factor / np.linalg.norm(factor, axis=1, keepdims=True)
        entries = (factor @ factor.T)[lefts, rights]
        return (
            costs @ entries
            + ((weights - 2 * (matrix @ entries + offsets)).clip(min=0) ** 2).sum() / 4
        )

    factor, direction, gradient = rng.normal(size=(3, 5, 3))
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    found = lagrangian(pairs, weights, 2.0, factor, gradient, np.zeros(10), np.zeros((2, 10)))
    slope = (defined(factor + 1e-6 * direction) - defined(factor - 1e-6 * direction)) / 2e-6
    assert (found, np.vdot(gradient, direction)) == pytest.approx((defined(factor), slope))


@settings(max_examples=8)
@given(seeds)
def test_lowrank_with_inequalities_agrees_with_interior(seed):
    rng, x = np.random.default_rng(seed), ms.variables("x", 12, domain="spin")
    a, b, c = (x[column] for column in np.argsort(rng.random((40, 12)))[:, :3].T)
    constraints = [3 * (a * b + b * c + a * c) >= -3, rng.normal(size=12) @ x <= 0.5]
    problem = ms.minimize(x @ rng.normal(size=(12, 12)) @ x, constraints)
    accurate, found = (ms.solve(problem, order=1, solver=name) for name in ("interior", "lowrank"))
    assert found.bound == pytest.approx(accurate.bound, rel=1e-4)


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
    result = ms.solve(ms.maxcut(graph))
    assert (result.status, result.order) == ("optimal", 1)
    assert any(isinstance(lemma, SpinCuts) for lemma in result.certificate.lemmas)
    assert result.value == sum(
        w for u, v, w in graph.edges(data="weight") if result.point[u] != result.point[v]
    )


def test_cuts_work_on_the_face_of_a_linear_equality():
    rng, x = np.random.default_rng(0), ms.variables("x", 48, domain="spin")
    edges = np.triu(rng.random((48, 48)) < 0.08, 1) * 1.0
    problem = ms.minimize((edges.sum() - x @ edges @ x) / 2, x.sum() == 0)
    plain, result = ms.solve(problem, order=1), ms.solve(problem)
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


def test_a_sparse_file_counts_off_diagonal_entries_twice(write):
    path = write("q.sparse", "\ufefftitle\r\n3 4\r\n1 1 -3\r\n1 2 -2\r\n3 2 5\r\n3 3 -1\r\n")
    problem = ms.read(path)
    assert problem.objective({"x[0]": 1, "x[1]": 1, "x[2]": 1}) == -3 - 4 + 10 - 1
    with pytest.raises(ms.InputError, match="QUBO"):
        ms.read_graph(path)
    with pytest.raises(ms.InputError, match="line 3: this pair was given before"):
        ms.read(write("twice.sparse", "2 2\n1 2 1\n2 1 1\n"))


def test_published_optima_are_proved(data):
    result = ms.solve(ms.read(data / "qubo" / "gka1d.sparse"))
    assert (result.status, result.value) == ("optimal", -6333)
    result = ms.solve(ms.maxcut(ms.read_graph(data / "maxcut" / "g05_60.0")))
    assert (result.status, result.value) == ("optimal", 536)
