"""Trees that bound their nodes by Shor's relaxation with cuts."""

import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hand_tree import verdicts
from mixed_problems import mixed_problem
from trees import grown, planted

import momentsos as ms
from momentsos.branching.dense.admm import Iterate
from momentsos.branching.dense.duals import Pool
from momentsos.branching.dense.face import Face
from momentsos.branching.dense.policy import POLICY
from momentsos.branching.dense.relaxation import Relaxation
from momentsos.branching.dense.rounds import Rounds
from momentsos.search.branchers import MAKERS

MAKE = MAKERS["dense"]


def solved(problem, **keywords):
    """The tree, once both checkers have accepted its proof."""
    result = grown(problem, MAKE, turn=10.0, look=False, **keywords)
    assert result.incumbent.is_done
    assert verdicts(result.certificate) == {True}
    return result


@pytest.mark.parametrize(
    "family", ["binaries", "integers", "box", "polytope", "mixed", "complementary"]
)
def test_random_problems_agree_with_enumeration(family):
    for seed in range(4):
        mixed = mixed_problem(family, seed)
        if planted(mixed.problem, MAKE, look=False) is None:
            continue
        result = solved(mixed.problem)
        assert result.tree.bound <= mixed.least_cost
        assert result.incumbent.cost == pytest.approx(mixed.least_cost, abs=1e-5 * mixed.reach)


def assignment(count):
    rng = np.random.default_rng(count)
    flows, distances = rng.integers(0, 10, (2, count, count))
    x = ms.variables("x", count**2, domain="binary")
    table = x.reshape(count, count)
    constraints = [table.sum(axis=0) == 1, table.sum(axis=1) == 1]
    orders = map(list, itertools.permutations(range(count)))
    least = min((flows * distances[order][:, order]).sum() for order in orders)
    return ms.minimize(x @ np.kron(flows, distances) @ x, constraints), least


def test_a_small_assignment_needs_no_split():
    problem, least = assignment(6)
    result = solved(problem)
    assert (result.tree.nodes, result.incumbent.cost) == (1, least)


@pytest.mark.parametrize("seed", range(2))
def test_a_knapsack_is_split_on_the_number_of_its_items(seed):
    rng = np.random.default_rng(seed)
    profits = np.triu(rng.integers(1, 100, (20, 20)))
    weights = rng.integers(20, 50, 20)
    capacity = int(weights.sum()) // 2
    x = ms.variables("x", 20, domain="binary")
    problem = ms.minimize(-(x @ profits @ x), [weights @ x <= capacity])
    # Each choice of items is a row for the first ten and a column for the rest.
    half = np.array(list(itertools.product((0, 1), repeat=10)))
    first, second = (
        ((half @ p) * half).sum(axis=1) for p in (profits[:10, :10], profits[10:, 10:])
    )
    totals = first[:, None] + half @ profits[:10, 10:] @ half.T + second
    fits = (half @ weights[:10])[:, None] + half @ weights[10:] <= capacity
    result = solved(problem)
    assert result.tree.bound <= result.incumbent.cost == -totals[fits].max()
    brancher = result.tree.brancher
    (root,) = brancher.start(math.inf).children
    while not root.state.is_settled:
        (root,) = brancher.expand([root], math.inf).children
    assert root.state.split.column == 20


def test_the_strict_penalty_reaches_the_same_bound():
    problem, least = assignment(5)
    brancher = planted(problem, MAKE, look=False).brancher
    relaxation = Relaxation(brancher.lifting, brancher.root(None).case)
    start = replace(Iterate.cold(relaxation), is_strict=True)
    rounds = Rounds(relaxation, start, (), is_root=True)
    while not rounds.is_settled:
        rounds.seconds = 0.0
        rounds.run(least - 0.01, brancher.rng)
    assert rounds.iterate.is_strict
    assert least - 0.02 < rounds.deduction(-math.inf, least).bound <= least


def test_children_go_on_from_their_parents_cuts(monkeypatch):
    monkeypatch.setitem(vars(POLICY), "most_rounds", 2)
    monkeypatch.setitem(vars(POLICY), "steps", 5)
    problem, least = assignment(5)
    result = solved(problem)
    assert result.tree.nodes > 3
    assert result.incumbent.cost == least


def test_products_of_inequalities_give_the_perspective_of_a_portfolio():
    variances = np.linspace(1, 2, 8)
    weights = ms.variables("w", 8, lower=0, upper=1)
    is_held = ms.variables("z", 8, domain="binary")
    constraints = [weights.sum() == 1, weights <= is_held, is_held.sum() <= 3]
    brancher = planted(ms.minimize(variances @ weights**2, constraints), MAKE, look=False).brancher
    least = 1 / (1 / variances[:3]).sum()
    assert 0.99 * least < brancher.start(least).children[0].bound <= least


def test_secants_bound_integers_above_their_continuous_minimum():
    k = ms.variables("k", 6, domain="integer", lower=-5, upper=5)
    result = solved(ms.minimize(((k - np.arange(-3, 3) - 0.3) ** 2).sum()))
    assert result.tree.nodes == 1
    assert result.incumbent.cost == pytest.approx(6 * 0.09)


def test_infeasibility_is_proved_with_no_point_to_prune_by():
    x = ms.variables("x", 4, lower=-1, upper=1)
    curved = [(x**2).sum() <= 1, x[0] * x[1] + x[2] * x[3] >= 0.6]
    linear = [x.sum() == 0.5, x[0] + x[1] - x[2] == 0, 2 * x[2] + x[3] == 0.6]
    for constraints in (curved, linear):
        assert solved(ms.minimize(x[0] * x[2], constraints)).tree.bound == math.inf


def test_a_node_can_go_on_in_a_copy_of_the_brancher(monkeypatch):
    monkeypatch.setitem(vars(POLICY), "turn_seconds", 1e-9)
    brancher = planted(assignment(5)[0], MAKE, look=False).brancher
    nodes = brancher.start(math.inf).children
    copy, sent = pickle.loads(pickle.dumps((brancher, nodes)))
    bound = copy.expand(sent, math.inf).children[0].bound
    assert nodes[0].bound < bound == brancher.expand(nodes, math.inf).children[0].bound


def test_it_declines_problems_that_are_linear_cubic_or_unbounded():
    x = ms.variables("x", 2, lower=-1, upper=1)
    y = ms.variables("y", 2)
    for objective in (x.sum(), x[0] ** 2 * x[1], y[0] * y[1]):
        assert planted(ms.minimize(objective), MAKE, look=False) is None


def test_a_floor_is_the_least_value_on_the_ball_within_the_face():
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((4, 4))
    matrix += matrix.T - 4 * np.eye(4)
    face = Face(np.array([[1.0, 0, 0, -1]]))
    angles = np.linspace(0, 2 * np.pi, 2000)
    z = np.array([angles**0, 2**0.5 * np.cos(angles), 2**0.5 * np.sin(angles), angles**0])
    assert face.floor(matrix).value == pytest.approx((z * (matrix @ z)).sum(axis=0).min(), 1e-4)


def test_a_cut_in_another_order_or_with_other_signs_is_the_same_cut():
    members = np.array([[1, -2, 3], [1, 2, 3], [2, -3, -1]])
    pool = Pool(members, np.array([1.0, 2.0, 4.0])).merged()
    assert (pool.members.tolist(), pool.weights.tolist()) == (members[:2].tolist(), [5.0, 2.0])


def test_a_convex_objective_is_seen_through_the_equalities_that_define_its_variables():
    rng = np.random.default_rng(2)
    returns = rng.normal(size=(8, 12)) * np.exp(rng.normal(size=12)) + rng.normal(size=(8, 1))
    x = ms.variables("x", 12, lower=0)
    y = ms.variables("y", 12)
    covariance = np.round(np.cov(returns.T) + 0.01 * np.eye(12), 4)
    assert solved(ms.minimize(x @ y, [y == covariance @ x, x.sum() == 1])).tree.nodes == 1
