"""The brancher for unconstrained quadratics in spins, against enumeration."""

import pickle

import numpy as np
import pytest
from trees import grown, planted
from truth import sign_vectors

import momentsos as ms
from momentsos.branching.spins import brancher, relaxation
from momentsos.branching.spins.brancher import branching_row, is_hopeless
from momentsos.branching.spins.relaxation import Iterate, Relaxation
from momentsos.proof.check import recheck
from momentsos.proof.derivation import check
from momentsos.runtime.run import running
from momentsos.search.branchers import MAKERS

make = MAKERS["spins"]


def quadratic(seed, count, domain, unit=1.0):
    """A problem, and its least cost."""
    rng = np.random.default_rng(seed)
    pairs = unit * np.triu(rng.normal(size=(count, count)).round(2), 1)
    slopes = unit * rng.normal(size=count).round(2) * (seed % 2)
    if domain == "real":
        x = ms.variables("x", count, lower=0, upper=1)
    else:
        x = ms.variables("x", count, domain=domain)
    points = sign_vectors(count) if domain == "spin" else (1 + sign_vectors(count)) / 2
    costs = np.vecdot(points @ pairs, points) + points @ slopes
    return ms.minimize(x @ (pairs @ x) + slopes @ x), costs.min()


def signed_graph(seed, count):
    upper = np.triu(np.random.default_rng(seed).choice([-1.0, 1.0], (count, count)), 1)
    return upper + upper.T


def sums(cliques, size):
    vectors = np.zeros((len(cliques), size + 1))
    np.add.at(vectors, (np.arange(len(cliques))[:, None], np.abs(cliques)), np.sign(cliques))
    return vectors[:, 1:]


def after_rounds(matrix, count):
    rng = np.random.default_rng(0)
    solver = Relaxation(matrix, Iterate.random(len(matrix), rng))
    solver.improve((80,))
    for _ in range(count):
        solver.separate(rng)
        solver.improve((12, 12))
    return solver


@pytest.mark.parametrize("domain", ["spin", "binary", "real"])
@pytest.mark.parametrize(("seed", "count"), [(1, 1), (2, 2), (3, 3), (4, 12), (5, 13)])
def test_it_finds_and_proves_the_optimum(domain, seed, count):
    problem, least = quadratic(seed, count, domain)
    result = grown(problem, make, look=False)
    assert result.incumbent.is_closed
    assert result.incumbent.cost == pytest.approx(least)
    assert result.tree.bound <= least + 1e-12
    assert check(result.certificate)


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_units_do_not_matter(unit):
    problem, least = quadratic(7, 12, "spin", unit)
    result = grown(problem, make, look=False)
    assert result.incumbent.is_closed
    assert result.incumbent.cost / least == pytest.approx(1)
    assert result.tree.nodes == 1


@pytest.mark.parametrize("domain", ["spin", "binary"])
def test_a_tree_of_early_splits_is_exactly_right(monkeypatch, domain):
    monkeypatch.setattr(brancher, "is_hopeless", lambda *_: True)
    problem, least = quadratic(8, 14, domain)
    result = grown(problem, make, look=False)
    assert result.tree.nodes > 1
    assert result.incumbent.is_closed
    assert result.incumbent.cost == pytest.approx(least)
    assert recheck(result.certificate, arithmetic="exact").valid


def test_a_faulty_solver_costs_nodes_and_not_the_answer(monkeypatch):
    rng = np.random.default_rng(0)

    def scramble(lagrangian, scales, factor, schedule, memory):
        lagrangian.diagonal[:] = rng.normal(size=len(factor))
        lagrangian.weights[:] = rng.random(len(lagrangian.weights))
        return 1

    monkeypatch.setattr(relaxation, "descend", scramble)
    problem, least = quadratic(9, 4, "spin")
    result = grown(problem, make, look=False)
    assert result.incumbent.is_closed
    assert result.tree.bound <= least + 1e-12


def test_a_dense_graph_closes_in_few_nodes_and_repeatably():
    problem = ms.maxcut(signed_graph(1, 70))
    first = grown(problem, make, look=False)
    second = grown(problem, make, look=False)
    assert first.incumbent.is_closed
    assert 1 < first.tree.nodes < 30
    assert (first.tree.nodes, first.tree.bound) == (second.tree.nodes, second.tree.bound)
    assert check(first.certificate)


def test_an_open_root_has_the_bound_of_its_cliques():
    tree = planted(ms.maxcut(signed_graph(1, 70)), make, look=False)
    with running(None, None) as budget:
        tree.grow(budget, 1e-9)
        first_gap = tree.incumbent.cost - tree.bound
        tree.grow(budget, 1e-9)
    assert tree.nodes == 1
    assert 0 < tree.incumbent.cost - tree.bound < first_gap / 2


def test_a_copy_of_the_brancher_continues_a_tree():
    tree = planted(ms.maxcut(signed_graph(2, 30)), make, look=False)
    with running(None, None) as budget:
        tree.grow(budget, 1e-9)
        assert not tree.is_finished
        tree.brancher = pickle.loads(pickle.dumps(tree.brancher))
        tree.grow(budget)
    tree.incumbent.offer_certificate(tree.certificate())
    assert tree.incumbent.is_closed


def test_other_problems_are_declined():
    x = ms.variables("x", 4, domain="spin")
    y = ms.variables("y", 2, lower=-1, upper=1)
    many = ms.variables("many", 600, domain="spin")
    for problem in (
        ms.minimize(x[0] * x[1] * x[2]),
        ms.minimize(x[0] * x[1], [x.sum() >= 1]),
        ms.minimize(x[0] * x[1], [x.sum() == 0]),
        ms.minimize(y[0] ** 2 + y[0] * y[1]),
        ms.minimize(many[1:] @ many[:-1]),
    ):
        assert planted(problem, make, look=False) is None


def test_cliques_bring_the_estimate_to_the_optimum():
    matrix = signed_graph(3, 14)
    points = sign_vectors(14)
    least = np.vecdot(points @ matrix, points).min()
    assert after_rounds(matrix, 0).estimate < least - 1
    assert after_rounds(matrix, 20).estimate == pytest.approx(least, abs=0.05)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_child_inherits_each_clique_with_the_spin_put_in(sign):
    parent = after_rounds(signed_graph(4, 40), 6).iterate
    expected = sums(parent.cliques, 40)
    row = (sign * expected[:, :-1] * expected[:, -1:] < 0).sum(axis=0).argmax()
    child = parent.fixed(row, sign, np.random.default_rng(0))
    expected[:, -1] += sign * expected[:, row]
    expected = np.delete(expected, row, axis=1)
    is_cut = np.abs(expected).sum(axis=1) > 1
    assert np.array_equal(sums(child.cliques, 39), expected[is_cut])
    assert np.array_equal(child.weights, parent.weights[is_cut])
    assert (np.diff((child.cliques != 0).astype(int), axis=1) <= 0).all()


@pytest.mark.parametrize(
    ("estimates", "goal", "expected"),
    [([0, 0], 100, False), ([0, 1, 2], 3, False), ([0, 1, 2], 100, True), ([2, 2, 2], 2.1, True)],
)
def test_rounds_end_when_their_pace_cannot_reach_the_goal(estimates, goal, expected):
    assert is_hopeless(estimates, goal, patience=4) == expected


def test_the_split_is_on_an_undecided_spin_that_others_follow():
    factor = np.eye(3, dtype=np.float32)[[2, 2, 2, 0, 1, 1, 2]]
    assert branching_row(factor) in (4, 5)
