"""The choice of a solver from sizes alone, and the one chain of fallbacks."""

from dataclasses import replace

import numpy as np
import pytest
from programs import assert_optimal, planted, unit_diagonal

import momentsos as ms
from momentsos import sdp
from momentsos.runtime.budget import Budget, Stopped
from momentsos.sdp.catalogue import CATALOGUE

MAXCUT = sdp.Dimensions({80: 1}, 80, 2000, fixed_diagonal=True)
WITH_CUTS = replace(MAXCUT, blocks={80: 1, 1: 1000}, constraints=1080)
MOMENTS = sdp.Dimensions({153: 1}, 4844, 11_781)
NETWORK = sdp.Dimensions({900: 1, 1: 101}, 900, 2000, 100, tail=101, vectors=1000, levels=1)
SMALL_NETWORK = sdp.Dimensions({20: 1}, 20, 60, 10, tail=15, vectors=40, levels=3)


@pytest.mark.parametrize(
    ("sizes", "needs", "gigabytes", "package"),
    [
        (MAXCUT, {}, 8, "mixing"),
        (replace(MAXCUT, blocks={30: 1}, constraints=30), {}, 8, "interior"),
        (MAXCUT, {"interior_point": True}, 8, "interior"),
        (WITH_CUTS, {}, 8, "interior"),
        (WITH_CUTS, {"patience": 0.01}, 8, "mixing"),
        (MOMENTS, {}, 8, "splitting"),
        (MOMENTS, {"accuracy": True}, 8, "interior"),
        (MOMENTS, {"accuracy": True}, 0.1, "splitting"),
        (replace(MOMENTS, blocks={153: 20}), {}, 8, "interior"),
        (NETWORK, {}, 8, "arrow"),
        (replace(NETWORK, tail=800), {}, 8, "interior"),
        (replace(NETWORK, levels=3), {}, 8, "cascade"),
        (SMALL_NETWORK, {}, 8, "interior"),
        (SMALL_NETWORK, {"definite_slack": True}, 8, "arrow"),
        (sdp.Dimensions({}, 0), {}, 8, "interior"),
    ],
)
def test_the_automatic_choice(sizes, needs, gigabytes, package):
    solver = sdp.SolverSpec().needing(**needs).choose(sizes, Budget(None, gigabytes))
    assert solver.module == f"momentsos.sdp.{package}.solver"


@pytest.mark.parametrize(
    ("name", "message"),
    [("lowrank", "fixed diagonal.*or the slope"), ("arrow", "one block"), ("x", "unknown solver")],
)
def test_a_named_solver_says_what_it_needs(name, message):
    with pytest.raises(ms.InputError, match=message):
        sdp.solve(planted(0)[0], name)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, [1e-6, 1e-6, 3e-6, 1e-6, 1e-8]),
        ({"gap": 3e-3}, [1e-6, 1e-6, 3e-6, 3e-6, 1e-8]),
        ({"gap": 3e-7}, [3e-8, 3e-8, 1e-7, 1e-7, 3e-10]),
        ({"gap": 3e-7, "negligible_error": 1e-4}, [3e-8, 3e-8, 1e-7, 1e-7, 1e-4]),
        ({"fine_tolerance": 1e-10}, [1e-6, 1e-6, 3e-6, 1e-6, 1e-10]),
        ({"tolerance": 1e-3, "gap": 1e-9}, [1e-3] * 5),
    ],
)
def test_each_solver_turns_the_accuracy_into_a_tolerance(asked, expected):
    found = [solver.tolerance(sdp.Settings(**asked)) for solver in CATALOGUE[:5]]
    np.testing.assert_allclose(found, expected)


def tried(sizes, spec, budget, stops):
    """The name and the limit on iterations of each run, if the runs end in these ways."""
    program = unit_diagonal(0, 3)
    solved = sdp.solve(program, "interior")
    ends = iter(stops)
    runs = []

    def run(solver, _, settings):
        runs.append((solver.name, settings.most_iterations < np.inf))
        return replace(solved, stopped=next(ends))

    found = list(sdp.attempts(program, spec, sdp.Settings(budget=budget), sizes, run=run))
    assert len(found) == len(runs)
    return runs


STALLS = [Stopped.STALLED] * 3
CASCADE = replace(NETWORK, levels=3)


@pytest.mark.parametrize(
    ("sizes", "name", "limits", "stops", "expected"),
    [
        (CASCADE, "auto", (None, 8), STALLS, ["lowrank", "arrow", "interior"]),
        (CASCADE, "auto", (None, 8), [Stopped.STALLED, Stopped.CONVERGED], ["lowrank", "arrow"]),
        (CASCADE, "auto", (None, 8), [Stopped.TIME_LIMIT], ["lowrank"]),
        (CASCADE, "auto", (2, 8), STALLS, ["lowrank", "arrow"]),
        (CASCADE, "auto", (None, 0.02), STALLS, ["lowrank"]),
        (CASCADE, "lowrank", (None, 8), STALLS, ["lowrank"]),
        (MAXCUT, "auto", (None, 8), STALLS, ["lowrank"]),
    ],
)
def test_a_stall_hands_over_to_what_fits(sizes, name, limits, stops, expected):
    runs = tried(sizes, sdp.SolverSpec(name), Budget(*limits, clock=lambda: 0.0), stops)
    assert runs == [(solver, False) for solver in expected]


@pytest.mark.parametrize(("multiple", "is_capped"), [(2.0, True), (1.5, False)])
def test_splitting_is_capped_only_if_interior_could_still_finish(multiple, is_capped):
    budget = Budget(multiple * sdp.GENERAL.seconds(MOMENTS), 8, clock=lambda: 0.0)
    runs = tried(MOMENTS, sdp.SolverSpec(), budget, STALLS)
    assert runs == [("splitting", is_capped), ("interior", False)]


def test_a_first_solver_that_does_not_fit_is_refused():
    with pytest.raises(ms.TooLargeError, match=r"block of size 153.*interior solver would need"):
        tried(MOMENTS, sdp.SolverSpec("interior"), Budget(None, 0.05), [])


def test_blocks_are_joined_for_a_solver_that_takes_only_one():
    program, value = planted(0)
    solution = sdp.solve(program, sdp.SolverSpec("arrow", may_join_blocks=True))
    assert solution.solver == "arrow"
    assert solution.dual_value == pytest.approx(value, rel=1e-4)
    assert_optimal(program, sdp.solve(program, sdp.SolverSpec(may_join_blocks=True)))
