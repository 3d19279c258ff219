"""The tree with a moment relaxation at each node, against enumeration and known optima."""

import itertools
import math
import pickle
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from trees import grown, planted

import momentsos as ms
from momentsos import sdp
from momentsos.options import Options
from momentsos.proof.lemmas import SpinCuts
from momentsos.proof.trees.cases import Case
from momentsos.relaxation.planner import Planner
from momentsos.runtime.budget import Budget
from momentsos.search.branchers import MAKERS
from momentsos.search.heritage import Heritage
from momentsos.search.moment_brancher.degrees import Trials, of_degree
from momentsos.search.moment_brancher.plans import Plans
from momentsos.search.moment_brancher.presolve import presolved
from momentsos.search.moment_brancher.splits import Spread, best_split
from momentsos.search.node import Goal, bound_node

make = MAKERS["moments"]
SPEC = Options().relaxation


def all_spins(count):
    return np.array(list(itertools.product([-1, 1], repeat=count)))


def spin_glass(count, seed, domain="spin", **bounds):
    """It is frustrated, and linear in each variable: reals in [-1, 1] have the same least."""
    rng = np.random.default_rng(seed)
    couplings = np.triu(rng.normal(1, 0.1, (count, count)), 1)
    fields = rng.normal(0, 0.1, count)
    s = ms.variables("s", count, domain=domain, **bounds)
    points = all_spins(count)
    least = (np.vecdot(points @ couplings, points) + points @ fields).min()
    return ms.minimize(s @ couplings @ s + fields @ s), least


def cubic_in_integers():
    def cost(a, b, c):
        return a * b * c - 2.3 * a * a + 1.7 * b * c + 0.4 * c * c * c - 5.1 * b

    def room(a, b, c):
        return 30.5 - a * a - 2 * b * b - c * c + a * c

    points = itertools.product(range(-6, 7), repeat=3)
    least = min(cost(*point) for point in points if room(*point) >= 0)
    n = ms.variables("n", 3, domain="integer", lower=-6, upper=6)
    return ms.minimize(cost(*n), [room(*n) >= 0]), least


def hyperbola():
    """The least is 2 sqrt(2), by the inequality of the means. Order 1 proves much less."""
    x, y = ms.variables("x", 2, lower=0.5, upper=2)
    return ms.minimize(x + 2 * y, [x * y >= 1]), 2 * math.sqrt(2)


def assert_proves(result, least):
    assert result.incumbent.is_closed
    assert result.incumbent.cost == pytest.approx(least, rel=2e-5)
    assert result.incumbent.bound <= least + 1e-9
    assert ms.recheck(result.certificate, arithmetic="floating")
    assert ms.recheck(result.certificate, arithmetic="exact")


@pytest.mark.parametrize(
    "options",
    [
        {"order": 1},
        {"order": 1, "presolve": False},
        {"level": 2},
        {"krivine": 2},
        {"order": 1, "cliques": [range(5)]},
    ],
    ids=str,
)
def test_a_named_relaxation_at_every_node_finds_the_least_of_all_spins(options):
    problem, least = spin_glass(5, 0)
    result = grown(problem, make, look=False, branch=True, **options)
    assert result.tree.nodes > 1
    assert_proves(result, least)


@pytest.mark.parametrize("options", [{"order": 1}, {"level": 3}, {"krivine": 2}], ids=str)
def test_the_root_has_the_bound_of_the_named_relaxation(options):
    x = ms.variables("x", 4)
    problem = ms.minimize(x[0] * x[1] - x[1] * x[2] + x[2] * x[3] + x[0], [x * x <= 1, x >= -1])
    problem = problem.subject_to([x[0] * x[2] + x[1] * x[3] >= 0.5])
    (root,) = (
        planted(problem, make, False, branch=True, **options).brancher.start(math.inf).children
    )
    assert root.bound == pytest.approx(ms.solve(problem, points=False, **options).bound, rel=1e-6)


def test_a_higher_level_needs_fewer_nodes():
    problem, least = spin_glass(5, 0)
    low, high = (ms.solve(problem, level=level, branch=True) for level in (0, 5))
    assert low.status == high.status == "optimal"
    assert high.value == pytest.approx(least)
    assert high.nodes < low.nodes


def test_intervals_are_split_until_order_one_is_tight():
    problem, least = hyperbola()
    result = grown(problem, make, look=False, order=1, branch=True)
    assert result.tree.nodes > 3
    assert_proves(result, least)


def test_by_default_integers_are_relaxed_and_split():
    problem, least = cubic_in_integers()
    result = grown(problem, make, look=False)
    assert result.tree.nodes > 1
    assert_proves(result, least)


def test_the_far_values_of_an_integer_with_no_bounds_are_pruned():
    def cost(a, b):
        return (a - 0.9 * b - 0.45) ** 2 + 0.1 * (a + b - 7.3) ** 2

    least = min(itertools.starmap(cost, itertools.product(range(-20, 21), repeat=2)))
    problem = ms.minimize(cost(*ms.variables("n", 2, domain="integer")).expand())
    result = grown(problem, make, look=False)
    assert result.tree.nodes > 1
    assert_proves(result, least)


def test_a_tree_proves_that_no_whole_point_is_feasible():
    a, b = ms.variables("n", 2, domain="integer", lower=-3, upper=3)
    result = grown(ms.minimize(a + b, [a * a + b * b == 7]), make, look=False)
    assert result.tree.nodes > 1
    assert result.certificate.bound is None
    assert ms.recheck(result.certificate, arithmetic="exact")


def test_a_solver_that_overstates_its_value_prunes_nothing(monkeypatch):
    run = sdp.Solver.run

    def overstating(solver, program, settings):
        solution = run(solver, replace(program, offset=program.offset - 50), settings)
        return replace(solution, factors=tuple(0.9 * factor for factor in solution.factors))

    monkeypatch.setattr(sdp.Solver, "run", overstating)
    problem, least = cubic_in_integers()
    result = grown(problem, make, turn=0.3, target=least + 5, points=False)
    assert -math.inf < result.tree.bound <= least
    assert ms.recheck(result.certificate, arithmetic="floating")


def test_a_copy_of_the_brancher_expands_a_node_in_the_same_way():
    brancher = planted(hyperbola()[0], make, look=False, order=1, branch=True).brancher
    nodes = brancher.start(3.0).children
    copy, copied_nodes = pickle.loads(pickle.dumps((brancher, nodes)))
    bounds = [child.bound for child in brancher.expand(nodes, 3.0).children]
    assert len(bounds) == 2
    assert [child.bound for child in copy.expand(copied_nodes, 3.0).children] == bounds


def test_by_default_it_leaves_linear_problems_spins_and_large_problems_to_others():
    x = ms.variables("x", 30, lower=0, upper=1)
    large = ms.minimize((x.sum() - 1) ** 2 * (x[0] - x.sum()) ** 2)
    for problem in (ms.minimize(x.sum()), spin_glass(4, 0)[0], large):
        assert planted(problem, make, look=False) is None


def cubic_planner(shift=0.0):
    x, y, z = ms.variables("x", 3, lower=-1, upper=1)
    return Planner.of(ms.minimize(x * y * z + (2 + shift) * x * x * y - y * z - x, []), SPEC)


def test_an_odd_degree_has_only_its_own_moments_and_bounds_a_cubic():
    relaxation = of_degree(cubic_planner(), 3, "dense")
    assert relaxation.moments == math.comb(3 + 3, 3) - 1
    outcome = bound_node(relaxation, Goal(1e-6), Budget())
    x, y, z = np.meshgrid(*[np.linspace(-1, 1, 21)] * 3)
    least = (x * y * z + 2 * x * x * y - y * z - x).min()
    assert least - 0.1 < outcome.bound <= least


def test_the_solver_stops_once_the_side_of_the_cutoff_is_clear():
    relaxation = of_degree(cubic_planner(), 4, "dense")
    whole = bound_node(relaxation, Goal(1e-6), Budget())
    pruned, rough = (
        bound_node(relaxation, Goal(1e-6, cutoff=whole.bound + gap, looseness=0.03), Budget())
        for gap in (-1, 1)
    )
    assert pruned.bound >= whole.bound - 1
    assert whole.bound - 0.1 < rough.bound < whole.bound <= rough.ceiling
    assert max(pruned.iterations, rough.iterations) < whole.iterations


def test_a_plan_serves_other_coefficients_but_not_other_terms():
    plans = Plans()
    planning = Mock(side_effect=of_degree)

    def bounds(planner):
        kept = plans.relaxation(planner, 3, lambda: planning(planner, 3, "dense"))
        fresh = of_degree(planner, 3, "dense")
        return [bound_node(relaxation, Goal(1e-6), Budget()).bound for relaxation in (kept, fresh)]

    for shift, count in ((0.0, 1), (1.5, 1), (-2.0, 2)):
        kept, fresh = bounds(cubic_planner(shift))
        assert kept == fresh
        assert planning.call_count == count


def test_an_inherited_cut_says_of_the_free_spins_what_it_said_with_the_fixed_one():
    problem, _ = spin_glass(5, 0)
    signs = np.array([1, -1, 1, 1, -1])
    cuts = SpinCuts(np.array([False]), np.array([5]), np.arange(5), signs)
    for value in (-1.0, 1.0):
        case = Case(np.array([-1, value, -1, -1, -1]), np.array([1, value, 1, 1, 1]))
        child = presolved(problem, case, math.inf, SPEC.presolve, relaxes_integers=False)
        inherited = Heritage(cuts=cuts).cuts_in(child)
        assert len(child.then(inherited).problem.inequalities) == 1
        for point in all_spins(5)[all_spins(5)[:, 1] == value]:
            assert np.append(point, 1)[inherited.nodes] @ inherited.signs == point @ signs


@pytest.mark.parametrize(
    ("count", "declared"), [(7, {}), (5, {"domain": "real", "lower": -1, "upper": 1})], ids=str
)
def test_adaptive_cuts_or_subsets_at_every_node_find_the_least(count, declared):
    problem, least = spin_glass(count, 3, **declared)
    result = grown(problem, make, subsets="adaptive", level=3, rounds=1, branch=True)
    assert result.tree.nodes > 1
    assert_proves(result, least)


@pytest.mark.parametrize(
    ("share", "seconds", "pays"),
    [(0.1, 0.4, True), (0.3, 0.4, False), (0.1, 3.2, False), (0.6, 0.1, False)],
)
def test_a_higher_degree_must_do_the_work_of_the_nodes_that_it_costs(share, seconds, pays):
    trials = Trials(seconds=1.0, nodes=10)
    trials.note_child(0.5)
    assert trials.pays(share, seconds) == pays


def test_a_split_goes_by_curvature_and_the_best_point_but_first_closes_an_open_side():
    x = ms.variables("x", 3, lower=0, upper=[1, 1, np.inf])
    problem = ms.minimize(x[0] * x[1] * x[2])
    table = problem.variables
    means = np.array([0.5, 0.3, 10.0])
    doubts = np.array([0.9, 0.4, 0.0])
    spread = Spread(table.lower, table.upper, means, doubts, np.array([1, 5, 1]), np.ones(3, bool))
    split = best_split(problem, spread, None, has_bound=True)
    assert (split.column, split.below, split.above) == (1, 0.3, 0.3)
    for best, place in (([0.9, 0.6, 2.0], 0.6), ([0.9, 1.0, 2.0], 0.3), ([1.5, 0.6, 2.0], 0.3)):
        assert best_split(problem, spread, np.array(best), has_bound=True).below == place
    far = best_split(problem, spread, None, has_bound=False)
    assert far.column == 2
    assert far.below > 10
    narrow = replace(spread, lower=means, upper=means)
    assert best_split(problem, narrow, None, has_bound=True) is None
