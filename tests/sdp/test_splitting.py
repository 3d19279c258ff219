import itertools
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import assert_optimal, planted, two_by_two, unit_diagonal
from scipy import sparse

import momentsos as ms
from momentsos import sdp
from momentsos.linalg.devices import CPU
from momentsos.runtime.budget import Budget
from momentsos.sdp.splitting import plane, spectrum

seeds = st.integers(0, 10**6)
TIGHT = sdp.Settings(tolerance=1e-9)


def spins(count, seed=0):
    """With the minimum, by enumeration."""
    rng, x = np.random.default_rng(seed), ms.variables("x", count, domain="spin")
    matrix, field = rng.normal(size=(count, count)), rng.normal(size=count)
    signs = np.array(list(itertools.product([-1, 1], repeat=count)))
    least = (np.vecdot(signs @ matrix, signs) + signs @ field).min()
    return ms.minimize(x @ matrix @ x + field @ x), least


@settings(max_examples=12)
@given(seeds, st.sampled_from([0, 3]))
def test_a_planted_optimum_is_found(seed, free):
    program, value = planted(seed, free)
    solution = sdp.solve(program, "splitting", TIGHT)
    assert_optimal(program, solution, 1e-5)
    assert solution.dual_value == pytest.approx(value, rel=1e-6, abs=1e-6)


def test_repeated_and_empty_constraints_do_no_harm():
    entries = [(0, 0, 0, 1), (1, 0, 0, 2), (3, 1, 1, 1), (sdp.COST, 0, 1, 2)]
    program = two_by_two(entries, [1, 2, 0, 4])
    solution = sdp.solve(program, "splitting", TIGHT)
    assert_optimal(program, solution)
    assert solution.primal_value == pytest.approx(-4)


@pytest.mark.parametrize(
    ("entries", "rhs"),
    [
        ([(0, 0, 0, 1), (1, 1, 1, 1), (2, 0, 1, 1)], [1, 1, 2]),
        ([(0, 0, 0, 1), (0, 1, 1, -1), (sdp.COST, 0, 1, -1)], [1]),
        ([(0, 0, 0, 1), (1, 0, 0, 1)], [1, 2]),
        ([(0, 0, 0, 1)], [1, 2]),
    ],
)
def test_a_program_without_solution_is_never_optimal(entries, rhs):
    solution = sdp.solve(two_by_two(entries, rhs), "splitting")
    assert (solution.status, solution.stopped) == ("inaccurate", "stalled")


def test_a_warm_start_saves_iterations():
    program = unit_diagonal(0, 30)
    cold = sdp.solve(program, "splitting")
    warm = sdp.solve(program, "splitting", sdp.Settings(start=sdp.Start(cold.factors, cold.dual)))
    assert warm.status == "optimal"
    assert warm.iterations < cold.iterations / 4


@pytest.mark.parametrize("sign", [1, -1])
def test_the_followed_spectrum_matches_the_whole(sign, monkeypatch):
    rng, sizes, eigh = np.random.default_rng(0), [], spectrum.eigh
    monkeypatch.setattr(spectrum, "eigh", lambda m: sizes.append(len(m)) or eigh(m))
    axes, drift = np.linalg.qr(rng.normal(size=(150, 150))).Q, rng.normal(size=(150, 150))
    start, follower = sign * (axes * np.linspace(-0.1, 3, 150)) @ axes.T, spectrum.Spectrum()
    for step in range(20):
        matrix = start + 1e-4 * step * (drift + drift.T)
        values, vectors = np.linalg.eigh(matrix)
        exact = (vectors * (-values).clip(min=0)) @ vectors.T
        assert np.linalg.norm(follower.negative_part(matrix, 1e-4) - exact) < 1e-4
    assert 0 < sizes.count(150) < 4


@pytest.mark.parametrize("options", [{}, {"points": False}, {"solver": "splitting", "order": 1}])
def test_bounds_on_spins_are_proved(options):
    problem, least = spins(16)
    result = ms.solve(problem, **{"order": 2} | options)
    assert result.solver == "splitting"
    assert result.bound <= least
    assert ms.check(result.certificate)
    accurate = least if result.order == 2 else ms.solve(problem, order=1).bound
    assert result.bound == pytest.approx(accurate, rel=1e-5)


@pytest.mark.parametrize("is_sphere", [True, False])
def test_quartics_agree_with_interior(is_sphere):
    rng, x = np.random.default_rng(1), ms.variables("x", 5)
    objective = ((rng.normal(size=(9, 5)) @ x + 0.3) ** 4) @ rng.normal(size=9)
    problem = ms.minimize(objective, x @ x == 1 if is_sphere else x @ x <= 1)
    result, accurate = (ms.solve(problem, order=2, solver=s) for s in ("splitting", "interior"))
    assert result.status == "optimal"
    assert result.bound <= accurate.value
    assert result.value == pytest.approx(accurate.value)


def test_any_iterate_gives_a_valid_bound():
    problem, least = spins(12)
    relaxation = ms.relax(problem, order=2)
    for most in (0, 10, 40):
        found = sdp.solve(relaxation.program, "splitting", sdp.Settings(most_iterations=most))
        assert relaxation.derivation.prove_bound(relaxation.form.identity(found)).bound <= least
    late = sdp.solve(relaxation.program, "splitting", sdp.Settings(budget=Budget(1e-9)))
    assert (late.stopped, late.status) == ("time limit", "inaccurate")


def test_a_value_that_is_not_the_optimum_does_not_stop_the_run():
    program = unit_diagonal(0, 20)
    value = sdp.solve(program).dual_value
    solution = sdp.solve(program, "splitting", replace(TIGHT, attained=value - 0.1))
    assert_optimal(program, solution)


def test_interior_takes_over_from_a_slow_run(monkeypatch):
    limit = Mock(side_effect=lambda step, later, given: replace(given, most_iterations=5))
    monkeypatch.setattr("momentsos.sdp.fallback._capped", limit)
    problem, least = spins(14)
    assert ms.relax(problem, order=2).solver == "splitting"
    result = ms.solve(problem, order=2)
    limit.assert_called()
    assert result.solver == "interior"
    assert result.bound == pytest.approx(least, rel=1e-7)


def test_auto_keeps_interior_where_accuracy_or_many_blocks_call_for_it():
    x = ms.variables("x", 16)
    objective = (x.sum() - 1) ** 4 + (x**4).sum()
    boxed, dense = ms.minimize(objective, x @ x <= 1), {"order": 2, "sparsity": "dense"}
    assert ms.relax(boxed, **dense).solver == "splitting"
    assert ms.relax(boxed, minimizers="all", **dense).solver == "interior"
    assert ms.relax(boxed, minimizers="all", memory_limit=0.1, **dense).solver == "splitting"
    assert ms.relax(ms.minimize(objective), **dense).solver == "interior"


def test_one_huge_cost_does_not_hide_the_other_residuals():
    program, index = unit_diagonal(0, 20), np.zeros(2, dtype=int)
    idle = sdp.BlockGroup(1, 1, np.array([0, sdp.COST]), index, index, index, np.array([1, 1e9]))
    found = sdp.solve(replace(program, groups=(*program.groups, idle)), "splitting")
    is_right = found.primal_value == pytest.approx(sdp.solve(program).primal_value, rel=1e-4)
    assert is_right or (found.status == "inaccurate" and found.error > 1e-4)


@pytest.mark.parametrize(("columns", "largest"), [(5, 100), (40, 100), (40, 3)])
def test_the_normal_equations_are_solved_each_way(columns, largest, monkeypatch):
    monkeypatch.setattr(plane, "_LARGEST_DENSE", largest)
    rng = np.random.default_rng(0)
    matrix = np.hstack([np.eye(20)[:, 3:], rng.normal(size=(20, columns))])
    wanted, solver = rng.normal(size=20), plane.Plane(sparse.csr_array(matrix), CPU)
    np.testing.assert_allclose(solver.solve(matrix @ matrix.T @ wanted), wanted, atol=1e-7)
