"""Correlative and term sparsity, and the sublevel hierarchy."""

import itertools

import matplotlib
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sparse_problems import KINDS, at_most, chain, value
from truth import maximum_cut, typed

import momentsos as ms
from momentsos.sparsity.rules import RULES

seeds = st.integers(0, 10**6)


def test_the_four_cycle_on_three_choices_of_cliques():
    x = ms.variables("x", 4)
    problem = ms.minimize(x @ np.roll(x, 1), x**2 + np.roll(x, 1) ** 2 <= 1)
    for cliques, blocks in (
        (None, {15: 1}),
        ([x[:3], [x[0], "x[2]", 3]], {10: 2}),
        ([[0, 1], [1, 2], [2, 3], [3, 0]], {6: 4}),
    ):
        result = ms.solve(problem, order=2, cliques=cliques)
        assert (result.status, result.bound) == ("optimal", pytest.approx(-2))
        assert blocks.items() <= result.blocks.items()
    found = ms.relax(problem, order=2, sparsity="correlative").cliques
    assert sorted(map(len, found)) == [3, 3]


def test_three_decompositions_of_one_quartic():
    x = ms.variables("x")
    y = ms.variables("y")
    problem = ms.minimize(x * y, x**4 + y**4 <= 1)
    for options, blocks in (
        ({"sparsity": "term", "order": 2}, {3: 1, 2: 2, 1: 1}),
        ({"bases": [[1, x * y], [x**2, y**2]]}, {2: 2, 1: 1}),
        ({"bases": [[x, y], [1, x**2], [1, y**2]]}, {2: 3, 1: 1}),
    ):
        result = ms.solve(problem, presolve=False, **options)
        assert (result.status, result.blocks) == ("optimal", blocks)
        assert result.bound == pytest.approx(-(0.5**0.5))


def test_block_sizes_of_a_layer():
    x = ms.variables("x", 10)
    y = ms.variables("y", 10)
    weight = np.random.default_rng(0).normal(size=(10, 10))
    problem = ms.minimize(y.sum(), [y * (y - weight @ x) == 0, y >= 0, y >= weight @ x, x @ x <= 1])
    dense, cliques, terms = (
        ms.relax(problem, order=2, sparsity=sparsity).blocks
        for sparsity in ("dense", "correlative", "term")
    )
    assert (next(iter(dense.items())), next(iter(cliques.items()))) == ((231, 1), (78, 10))
    assert max(terms) == 21
    bare = ms.minimize(y @ weight @ x + x.sum() + y.sum())
    assert ms.relax(bare, order=2, sparsity="term").blocks == {21: 1, 12: 10, 2: 100, 1: 90}


@settings(max_examples=10)
@given(seeds, st.sampled_from(KINDS), st.sampled_from(["dense", "correlative"]))
def test_levels_run_from_one_order_to_the_next(seed, kind, sparsity):
    problem = chain(seed, kind)
    first, second = (value(problem, order=order, sparsity=sparsity) for order in (1, 2))
    bounds = [value(problem, level=level, sparsity=sparsity) for level in (0, 3, 6)]
    assert [bounds[0], bounds[2]] == pytest.approx([first, second], rel=1e-5, abs=1e-5)
    assert at_most(first, bounds[1])
    assert at_most(bounds[1], second)


@pytest.mark.slow
@settings(max_examples=12)
@given(seeds, st.sampled_from(KINDS))
def test_a_pattern_that_contains_another_is_never_weaker(seed, kind):
    problem = chain(seed, kind)
    for options in (
        [{"level": 2, "depth": depth} for depth in (1, 2, 4)],
        [{"level": level, "sparsity": "dense"} for level in (2, 3, 4)],
        [{"order": 2, "sparsity": "term", "sparse_order": k} for k in (1, 2)],
        [{"order": 2, "sparsity": "term", "closure": c} for c in ("chordal", "block")],
    ):
        bounds = [value(problem, **keywords) for keywords in options]
        assert all(itertools.starmap(at_most, itertools.pairwise(bounds))), options


@pytest.mark.slow
@settings(max_examples=12)
@given(seeds, st.sampled_from(KINDS), st.sampled_from(["min-degree", "min-fill", "maximal"]))
def test_no_sparse_bound_beats_the_dense_one(seed, kind, chordal):
    problem = chain(seed, kind)
    dense = value(problem, order=2, sparsity="dense")
    for sparsity in ("correlative", "term", "both"):
        assert at_most(value(problem, order=2, sparsity=sparsity, chordal=chordal), dense)
    for subsets in [*RULES, "adaptive"]:
        assert at_most(value(problem, level=3, subsets=subsets, chordal=chordal, rounds=2), dense)
    complete = value(problem, order=2, sparsity="term", closure="block", sparse_order=9)
    assert complete == pytest.approx(dense, rel=1e-4, abs=1e-4)


def test_a_rule_of_ones_own_sees_its_site_and_the_last_moments():
    problem = ms.maxcut(nx.complete_graph(7))
    seen = []

    def rule(site):
        seen.append(site)
        if site.moments is None:
            return []
        others = [v for v in site.clique if v != site.anchor]
        return [[site.anchor, *site.rng.choice(others, site.level - 1, replace=False)]]

    assert ms.relax(problem, level=4, depth=2, subsets=rule).blocks == {8: 1}
    assert [site.anchor for site in seen] == list(range(7))
    assert (seen[0].clique, seen[0].level, seen[0].depth) == (tuple(range(7)), 4, 2)
    assert (seen[0].constraint, seen[0].mismatch, seen[0].weights[3]) == (
        None,
        None,
        pytest.approx(1 / 21),
    )
    result = ms.solve(
        ms.maxcut(nx.complete_graph(7).to_undirected()), level=4, subsets=rule, rounds=2
    )
    assert result.value == 12


@pytest.mark.parametrize("seed", [0, 1])
def test_the_heaviest_neighbours_fill_a_subset(seed):
    graph = nx.gnp_random_graph(15, 0.5, seed=seed)
    sizes = set()

    def heaviest(site):
        shared = {other for other, weight in site.weights.items() if weight > 0}
        assert shared == set(graph[site.anchor])
        neighbours = sorted(site.weights, key=site.weights.get, reverse=True)
        subset = {site.anchor, *neighbours[: site.level - 1]}
        sizes.add(len(subset))
        return [subset]

    ms.relax(ms.maxcut(graph), level=5, subsets=heaviest)
    assert sizes == {5}


def test_rounds_add_the_subsets_that_the_moments_suggest():
    problem = typed("x*y + y*z + x*z", "0 <= x <= 1", "0 <= y <= 1", "0 <= z <= 1")

    def rule(site):
        assert site.kind == "inequality"
        assert site.constraint(dict.fromkeys("xyz", 1.0)) == 0
        return [site.clique] if site.moments and site.moments(problem.x[0]) > 0 else []

    assert value(problem, level=2, subsets=rule) < -0.1
    second = pytest.approx(value(problem, order=2), abs=1e-6)
    assert value(problem, level=2, subsets=rule, rounds=2) == second
    assert value(problem, subsets="multi-order") == second


def test_ordered_and_cyclic_subsets_are_those_of_the_definition():
    def subsets(rule, **options):
        found = []

        def spy(site):
            found.extend(RULES[rule](site) if site.anchor == 4 else [])
            return []

        ms.relax(ms.maxcut(nx.complete_graph(6)), subsets=spy, **options)
        return found

    assert subsets("ordered", level=3, depth=2) == [[4, 5, 0], [4, 0, 1]]
    assert subsets("cyclic", level=3) == [[2, 3, 4], [3, 4, 5], [4, 5, 0]]
    y = ms.variables("y")
    x = ms.variables("x", 4)
    neuron = ms.relax(ms.minimize(y, y >= x.sum()), level=3, subsets="cyclic")
    windows = {tuple(np.unique(basis)[1:]) for basis in neuron.outline.blocks[0].bases}
    assert windows == {(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 1, 4)}


def test_levels_may_differ_by_constraint():
    problem = ms.maxcut(nx.complete_graph(8))
    blocks = ms.relax(problem, level=lambda site: {0: 5, 4: 4}.get(site.anchor, 0)).blocks
    assert blocks == {16: 1, 11: 1, 9: 1}


def test_minimisers_are_glued_from_the_cliques():
    x = ms.variables("x", 12, lower=-2, upper=2)
    problem = ms.minimize(((x**2 - 1) ** 2).sum() + ((x[1:-1] * x[:-2] + 1) ** 2).sum())
    result = ms.solve(problem, sparsity="correlative", minimizers="all")
    assert (result.status, result.minimizers_complete) == ("optimal", True)
    found = {tuple(np.round(point[x], 4)) for point in result.minimizers}
    assert found == {(*(a * (-1) ** np.arange(11)), b) for a in (1, -1) for b in (1, -1)}


def test_a_sparse_solution_is_rounded_along_its_clique_tree():
    rng = np.random.default_rng(0)
    x = ms.variables("x", 300)
    signs = rng.choice([-1, 1], 299)
    problem = ms.minimize(
        ((x**2 - 1) ** 2).sum() + ((x[1:] - signs * x[:-1]) ** 2).sum(), x**2 <= 4
    )
    result = ms.solve(problem, order=2, sparsity="both")
    assert (result.status, result.value) == ("optimal", pytest.approx(0, abs=1e-8))


@pytest.mark.parametrize("options", [{"solver": "interior"}, {"sparsity": "both"}])
def test_the_published_bound_for_rosenbrock(options):
    x = ms.variables("x", 100)
    objective = 1 + (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[1:]) ** 2).sum()
    result = ms.solve(
        ms.minimize(objective, (x.reshape(5, 20) ** 2).sum(axis=1) <= 1), order=2, **options
    )
    assert (result.bound, result.value) == pytest.approx((97.436, 97.4452), abs=1e-3)


@pytest.mark.slow
def test_many_variables_with_constraints_are_polished():
    x = ms.variables("x", 400)
    pairs = x.reshape(-1, 2)
    result = ms.solve(ms.minimize(x.sum() + x[0] * x[5], [(pairs**2).sum(axis=1) == 2, x >= -0.9]))
    assert result.status == "optimal"


def test_merging_unites_cliques_that_nearly_coincide():
    x = ms.variables("x", 14)
    problem = ms.minimize(x[:13].sum() ** 2 + x[1:].sum() ** 2, x**2 <= 1)
    assert len(ms.relax(problem, order=2, sparsity="correlative").cliques) == 2
    assert len(ms.relax(problem, order=1, sparsity="correlative", merge_cliques=True).cliques) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cliques": [["x"], ["y"]]}, "no clique holds the objective's term in x, y"),
        ({"cliques": [["x", "w"]]}, "'w' is not a variable"),
        ({"cliques": [["x", "y"]], "sparsity": "dense"}, "cliques go with"),
        ({"cliques": "xy"}, "must be a list"),
        ({"bases": [[2]]}, "not a monomial"),
        ({"bases": [[1]]}, "term x\\*y"),
        ({"subsets": np.ones(2), "level": 1}, "one of"),
        ({"subsets": "random"}, "need a level"),
        ({"depth": 2}, "goes with a level"),
        ({"level": -1}, "whole number"),
        ({"level": lambda site: 1.5}, "whole number"),
        ({"level": 1, "subsets": lambda site: [0, 1]}, "each subset"),
        ({"level": 1, "subsets": lambda site: None}, "must be a list"),
        ({"level": 1, "subsets": lambda site: [[0, 7]]}, "position from 0 to 1"),
        ({"sparse_order": 2, "sparsity": "dense"}, "term or both"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ms.InputError, match=message):
        ms.solve(typed("x*y", "x^2 + y^2 <= 1"), **options)


def test_relax_shows_sizes_and_draws_its_graphs():
    matplotlib.use("agg")
    relaxation = ms.relax(ms.maxcut(nx.cycle_graph(6)), order=2, sparsity="correlative")
    assert (relaxation.blocks, relaxation.moments) == ({7: 4}, 9)
    assert all(word in repr(relaxation) for word in ("cliques", "moments", "MB"))
    assert len(relaxation.draw().patches) == len(relaxation.draw("term").patches) == 4
    matplotlib.pyplot.close("all")


@settings(max_examples=10)
@given(seeds)
def test_sublevel_bounds_on_cuts_hold(seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.integers(-3, 6, (11, 11)) * (rng.random((11, 11)) < 0.6), k=1)
    result = ms.solve(ms.maxcut(weights + weights.T), level=4, subsets="weighted")
    assert result.bound >= result.value == maximum_cut(weights + weights.T)


@pytest.mark.slow
def test_published_sublevel_values(data):
    result = ms.solve(ms.maxcut(ms.read_graph(data / "maxcut" / "G11.txt")), level=6)
    assert (result.status, result.value) == ("optimal", 564)
    assert result.bound == pytest.approx(564.61, abs=0.01)
    problem = ms.read(data / "qubo" / "gka1d.sparse")
    for level, published in ((0, -6592.7), (4, -6475.3), (6, -6403.1)):
        assert 1.005 * published <= ms.solve(problem, level=level).bound <= -6333
