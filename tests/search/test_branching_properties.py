"""Every brancher agrees with enumeration: at the end, when stopped early, and with bad solvers."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import highspy
import numpy as np
import pytest
from mixed_problems import FAMILIES, mixed_problem
from trees import planted

import momentsos as ms
from momentsos import sdp
from momentsos.branching.dense import rounds
from momentsos.branching.spins.relaxation import Relaxation
from momentsos.runtime.run import running
from momentsos.search.branchers import MAKERS

ENOUGH_STEPS = 3_000
CORRUPTED_STEPS = 8
COST_TOLERANCE = 1e-5
"""Of the objective's reach. A point may gain from the feasibility tolerance."""


def depths(quick, thorough):
    """Run a test on a few seeds, and under the slow mark on more."""
    longer = pytest.param(range(quick, thorough), id="thorough", marks=pytest.mark.slow)
    return pytest.mark.parametrize("seeds", [pytest.param(range(quick), id="quick"), longer])


def suited(maker, seeds):
    """Each problem that the maker takes, with its tree. The tree has to find its own points."""
    count = 0
    for seed, family in itertools.product(seeds, FAMILIES):
        mixed = mixed_problem(family, seed)
        print(f"mixed_problem({family!r}, {seed})")  # shown if the test fails
        if (tree := planted(mixed.problem, MAKERS[maker], look=False, seed=seed)) is not None:
            count += 1
            yield mixed, tree
    assert count, "the maker suits no family"


def grow(tree, steps):
    """The bound after each step."""
    bounds = []
    with running(None, None) as budget:

        def note():
            bounds.append(tree.bound)
            if len(bounds) == steps:
                budget.cancel()

        tree.grow(budget, observe=note)
    return bounds


def assert_sound(mixed, tree, path):
    """Close the tree. No bound is above the optimum, no point is below it, and the proof holds."""
    certificate = tree.certificate()
    incumbent = tree.incumbent
    assert tree.bound <= mixed.least_cost
    if not mixed.family.is_curved:
        least = mixed.least_cost - COST_TOLERANCE * mixed.reach
        assert all(point.cost >= least for point in incumbent.points)
    if certificate is None:
        assert tree.bound == -math.inf
        return
    incumbent.offer_certificate(certificate)
    assert_holds(mixed, certificate, path)


def assert_holds(mixed, certificate, path):
    """Its claim is true, and both checkers accept it from a file."""
    claim = math.inf if certificate.bound is None else mixed.sign * Fraction(certificate.bound)
    assert claim <= mixed.least_cost
    assert ms.check(certificate)
    ms.write_certificate(certificate, path)
    for arithmetic in ("floating", "exact"):
        verdict = ms.recheck(path, arithmetic=arithmetic, problem=mixed.problem)
        assert verdict.valid, verdict.message
        assert verdict.certificate.bound == certificate.bound


@pytest.mark.parametrize("maker", MAKERS)
@depths(1, 6)
def test_a_finished_tree_proves_the_optimum(maker, seeds, tmp_path):
    for mixed, tree in suited(maker, seeds):
        bounds = grow(tree, ENOUGH_STEPS)
        assert tree.is_finished
        assert bounds == sorted(bounds)
        assert_sound(mixed, tree, tmp_path / "tree.cert")
        assert tree.incumbent.is_done
        if mixed.least_cost < math.inf:
            slack = 2 * tree.incumbent.tolerance(tree.incumbent.cost)
            assert tree.incumbent.cost <= mixed.least_cost + slack


@pytest.mark.parametrize("maker", MAKERS)
@depths(1, 4)
def test_a_tree_that_is_stopped_early_proves_a_bound(maker, seeds, tmp_path):
    for steps, (mixed, tree) in zip(itertools.cycle([1, 2, 5]), suited(maker, seeds)):
        grow(tree, steps)
        assert_sound(mixed, tree, tmp_path / "tree.cert")


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_all_trees_together_find_the_optimum(family, tmp_path):
    for seed in range(2):
        mixed = mixed_problem(family, seed)
        result = ms.solve(mixed.problem)
        assert_holds(mixed, result.certificate, tmp_path / "solve.cert")
        if mixed.least_cost < math.inf:
            assert result.status == "optimal"
            assert mixed.sign * result.value <= mixed.least_cost + COST_TOLERANCE * mixed.reach
        elif not mixed.family.is_curved:
            assert result.status == "infeasible"


class Corruption:
    """Spoils most arrays that pass through it, each in the next of several ways."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.calls = 0

    def __call__(self, array):
        self.calls += 1
        array = np.array(array)
        noise = self.rng.standard_normal(array.shape)
        is_hit = self.rng.random(array.shape) < 0.3
        spoilt = [
            array,
            array * (1 + 1e-9 * noise),
            array + 1e-4 * noise,
            array + noise,
            -array,
            np.where(is_hit, -array, array),
            0 * noise,
            1e200 * noise,
            np.where(is_hit, np.nan, array),
            np.where(is_hit, np.inf * noise, array),
        ]
        return spoilt[self.rng.integers(len(spoilt))].astype(array.dtype)


def corrupt_highs(patch, spoil):
    """Its duals and its rays. Now and then a solved program is also called infeasible."""
    get_solution = highspy.Highs.getSolution
    get_ray = highspy.Highs.getDualRay
    get_status = highspy.Highs.getModelStatus

    def solution_of(highs):
        solution = get_solution(highs)
        solution.row_dual = spoil(solution.row_dual).tolist()
        return solution

    def ray_of(highs):
        status, has_ray, ray = get_ray(highs)
        return status, True, spoil(ray if has_ray else np.ones(highs.getNumRow()))

    def status_of(highs):
        is_lie = spoil.rng.random() < 0.1
        return highspy.HighsModelStatus.kInfeasible if is_lie else get_status(highs)

    patch.setattr(highspy.Highs, "getSolution", solution_of)
    patch.setattr(highspy.Highs, "getDualRay", ray_of)
    patch.setattr(highspy.Highs, "getModelStatus", status_of)


def corrupt_sdp_solvers(patch, spoil):
    """Their Gram factors and multipliers, their values, and now and then their status."""
    run = sdp.Solver.run

    def corrupted(*arguments):
        solution = run(*arguments)
        statuses = [*sdp.SolverStatus, *[solution.status] * 20]
        return replace(
            solution,
            status=statuses[spoil.rng.integers(len(statuses))],
            factors=tuple(map(spoil, solution.factors)),
            free=spoil(solution.free),
            primal_value=solution.primal_value + 5,
            dual_value=solution.dual_value - 5,
        )

    patch.setattr(sdp.Solver, "run", corrupted)


def corrupt_admm(patch, spoil):
    """The weights that each round ends with, and its idea of what they prove."""
    advanced = rounds.advanced

    def corrupted(*arguments):
        found = advanced(*arguments)
        duals = found.iterate.duals
        iterate = replace(found.iterate, duals=duals.with_weights(spoil(duals.weights)))
        return found._replace(iterate=iterate, bound=found.bound + abs(found.bound))

    patch.setattr(rounds, "advanced", corrupted)


def corrupt_descent(patch, spoil):
    """The weights of the cliques and the dual diagonal, as they are handed over for a proof."""
    cooled = Relaxation.cooled

    def corrupted(relaxation):
        found = cooled(relaxation)
        iterate = found.iterate._replace(weights=spoil(found.iterate.weights))
        return SimpleNamespace(iterate=iterate, slack_diagonal=spoil(found.slack_diagonal))

    patch.setattr(Relaxation, "cooled", corrupted)


CORRUPTERS = {
    "dense": corrupt_admm,
    "spins": corrupt_descent,
    "linear": corrupt_highs,
    "moments": corrupt_sdp_solvers,
}


def test_every_brancher_with_a_solver_is_corrupted():
    assert {*CORRUPTERS, "elimination"} == set(MAKERS)


@pytest.mark.parametrize("maker", CORRUPTERS)
@depths(1, 5)
def test_a_corrupted_solver_proves_nothing_false(maker, seeds, tmp_path):
    spoil = Corruption(seeds.start)
    for mixed, tree in suited(maker, seeds):
        with pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):
            CORRUPTERS[maker](patch, spoil)
            grow(tree, CORRUPTED_STEPS)
        assert_sound(mixed, tree, tmp_path / "tree.cert")
    assert spoil.calls


def test_the_problems_are_of_all_sorts():
    problems = [mixed_problem(family, 0) for family in FAMILIES]
    assert {mixed.sign for mixed in problems} == {-1, 1}
    assert {mixed.has_odd_units for mixed in problems} == {False, True}
    assert {mixed.least_cost == math.inf for mixed in problems} == {False, True}
