"""Trees whose leaves are solved by bucket elimination."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from mixed_problems import mixed_problem
from trees import grown, planted
from truth import maximum_cut

import momentsos as ms
from momentsos.branching.elimination import plan
from momentsos.search.branchers import MAKERS

MAKE = MAKERS["elimination"]


def assert_proved(result):
    assert result.tree.is_finished
    assert result.incumbent.is_done
    for arithmetic in ("floating", "exact"):
        assert ms.recheck(result.certificate, arithmetic=arithmetic).valid


@pytest.mark.parametrize("family", ["spins", "integers", "discrete"])
def test_splits_keep_the_tables_small_and_the_optimum_the_same(family, monkeypatch):
    monkeypatch.setattr(plan, "POLICY", replace(plan.POLICY, most_entries=12))
    split_count = 0
    for seed in range(3):
        mixed = mixed_problem(family, seed)
        result = grown(mixed.problem, MAKE, look=False)
        assert_proved(result)
        assert result.incumbent.cost == pytest.approx(mixed.least_cost)
        split_count += result.tree.nodes > 1
    assert split_count


def test_the_forecast_is_the_time_that_the_tree_counts(monkeypatch):
    monkeypatch.setattr(plan, "POLICY", replace(plan.POLICY, most_entries=2**9))
    weights = np.triu(np.random.default_rng(0).integers(1, 9, (12, 12)), 1)
    weights += weights.T
    result = grown(ms.maxcut(weights), MAKE, look=False)
    assert result.tree.nodes == 15
    assert result.tree.bound == -maximum_cut(weights)
    assert result.tree.seconds == pytest.approx(result.tree.brancher.forecast_seconds, rel=0.2)


def test_a_long_strip_is_solved_however_its_nodes_are_numbered():
    rng = np.random.default_rng(1)
    nodes = rng.permutation(240).reshape(60, 4)
    along = rng.integers(-9, 10, (59, 4))
    across = rng.integers(-9, 10, (60, 3))
    s = ms.variables("s", 240, domain="spin")[nodes]
    energy = (along * s[1:] * s[:-1]).sum() + (across * s[:, 1:] * s[:, :-1]).sum()
    states = np.array(list(itertools.product([-1, 1], repeat=4)))
    within = across @ (states[:, 1:] * states[:, :-1]).T
    best = within[0]
    for couplings, row in zip(along, within[1:], strict=True):
        best = row + (best + (states * couplings) @ states.T).min(axis=1)
    result = grown(ms.minimize(energy), MAKE, look=False)
    assert_proved(result)
    assert (result.tree.nodes, result.incumbent.cost) == (1, best.min())


@pytest.mark.parametrize(("most_entries", "is_split"), [(3**8, False), (3**6, True)])
def test_binaries_that_add_up_to_one_count_as_one_variable(most_entries, is_split, monkeypatch):
    monkeypatch.setattr(plan, "POLICY", replace(plan.POLICY, most_entries=most_entries))
    weights = np.triu(np.random.default_rng(2).integers(-3, 9, (8, 8)), 1)
    x = ms.variables("x", (8, 3), domain="binary")
    problem = ms.minimize((x * (weights @ x)).sum(), [x.sum(axis=1) == 1])
    colours = np.array(list(itertools.product(range(3), repeat=8)))
    costs = ((colours[:, :, None] == colours[:, None]) * weights).sum(axis=(1, 2))
    result = grown(problem, MAKE, look=False)
    assert_proved(result)
    assert result.incumbent.cost == costs.min()
    assert (result.tree.nodes > 1) == is_split


def test_a_wide_box_is_split_until_rounding_errors_are_small():
    k = ms.variables("k", 1, domain="integer", lower=-30_000, upper=30_000)[0]
    result = grown(ms.minimize(0.1 * k**4 - 1.7 * k), MAKE, look=False)
    assert_proved(result)
    assert result.tree.nodes > 1
    assert result.incumbent.cost == pytest.approx(-1.8)


def test_reals_in_which_the_objective_is_concave_are_taken_at_their_bounds():
    x = ms.variables("x", 4, lower=-0.3, upper=1.7)

    def cost(x):
        return x[0] * x[1] * x[2] - 2 * x[2] * x[3] + x[1] * x[3] - x[0] ** 2

    result = grown(ms.minimize(cost(x)), MAKE, look=False)
    assert_proved(result)
    corners = itertools.product([-0.3, 1.7], repeat=4)
    assert result.incumbent.cost == pytest.approx(min(map(cost, corners)))


def test_parity_shows_a_problem_to_be_infeasible():
    s = ms.variables("s", 5, domain="spin")
    result = grown(ms.minimize(s[0], [s.sum() == 0]), MAKE, look=False)
    assert_proved(result)
    assert result.tree.bound == math.inf


def test_without_points_the_tree_ends_at_the_bound():
    mixed = mixed_problem("spins", 0)
    result = grown(mixed.problem, MAKE, look=False, points=False)
    assert (result.tree.is_finished, result.tree.nodes) == (True, 1)
    assert result.tree.bound == pytest.approx(mixed.least_cost)


def test_what_is_continuous_or_wide_is_not_suited():
    s = ms.variables("s", 50, domain="spin")
    dense = ms.minimize(s @ np.random.default_rng(0).standard_normal((50, 50)) @ s)
    long_row = ms.minimize(s[0] * s[1], [s.sum() == 0])
    for problem in (mixed_problem("polytope", 1).problem, dense, long_row):
        assert planted(problem, MAKE, look=False) is None
