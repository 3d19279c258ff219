import itertools
from dataclasses import replace

import cupy_stand_in
import networkx as nx
import numpy as np
import pytest
from programs import residuals
from truth import maximum_cut, sign_vectors

import momentsos as ms
from momentsos import sdp
from momentsos.linalg.devices import device_named
from momentsos.sdp.splitting import solver as splitting
from momentsos.sdp.splitting.complementary import complementary_solution

SETTINGS = sdp.Settings(gap=1e-5, dual_radius=1.0)


def ranked_spins(count, seed):
    """The relaxation of order 2, and all points with their values, the best first."""
    rng, x = np.random.default_rng(seed), ms.variables("x", count, domain="spin")
    matrix, field = rng.normal(size=(count, count)), rng.normal(size=count)
    points = sign_vectors(count)
    values = np.einsum("ki,ij,kj->k", points, matrix, points) + points @ field
    order = np.argsort(values)
    return ms.relax(ms.minimize(x @ matrix @ x + field @ x), order=2), points[order], values[order]


@pytest.fixture
def searches(monkeypatch):
    """What each search for a complementary solution gave."""
    found = []

    def watched(*arguments):
        found.append(complementary_solution(*arguments))
        return found[-1]

    monkeypatch.setattr(splitting, "complementary_solution", watched)
    return found


@pytest.mark.parametrize("seed", range(3))
def test_the_minimiser_gets_a_gram_matrix_that_proves_its_value(seed):
    relaxation, points, values = ranked_spins(13, seed)
    form = relaxation.form
    solution = complementary_solution(form.program, SETTINGS, form.dual_at(points[0]))
    assert solution.status == "optimal"
    assert solution.iterations <= 60
    assert residuals(form.program, solution)[0] == pytest.approx(form.program.rhs, abs=1e-6)
    bound = relaxation.derivation.prove_bound(form.identity(solution)).bound
    assert values[0] - 1e-6 * abs(values[0]) < bound <= values[0]


def test_a_wrong_guess_is_given_up_and_the_run_goes_on(searches):
    relaxation, points, values = ranked_spins(13, 0)
    form = relaxation.form
    settings = replace(SETTINGS, guess=lambda _: form.dual_at(points[1]))
    solution = sdp.solve(form.program, "splitting", settings)
    assert searches == [None]
    assert form.estimate(solution) == pytest.approx(values[0], rel=1e-5)


def test_the_moments_of_two_points_are_no_guess():
    relaxation, points, _ = ranked_spins(8, 0)
    mixed = (relaxation.form.dual_at(points[0]) + relaxation.form.dual_at(points[1])) / 2
    assert complementary_solution(relaxation.program, SETTINGS, mixed) is None


def test_a_tie_between_minimisers_ends_the_search_early(searches):
    graph = nx.petersen_graph()
    steps = []
    relaxation = ms.relax(problem := ms.maxcut(graph), order=2)
    result = ms.solve(problem, order=2, solver="splitting")
    assert searches == [None]
    assert result.bound == pytest.approx(maximum_cut(nx.to_numpy_array(graph)), rel=1e-4)
    dual = relaxation.form.dual_at(result.point[problem.x])
    complementary_solution(relaxation.program, replace(SETTINGS, monitor=steps.append), dual)
    assert 0 < len(steps) <= 100


def test_active_and_slack_constraints_get_their_multipliers():
    x = ms.variables("x", 6)
    direction = np.arange(1.0, 7.0)
    problem = ms.minimize((x @ x) ** 2 / 10 + direction @ x, [x @ x <= 1, x[0] * x[1] <= 0.5])
    relaxation = ms.relax(problem, order=2, sparsity="dense")
    point = relaxation.derivation.frame.placed(-direction / np.linalg.norm(direction))
    solution = complementary_solution(relaxation.program, SETTINGS, relaxation.form.dual_at(point))
    bound = relaxation.derivation.prove_bound(relaxation.form.identity(solution)).bound
    least = 0.1 - np.linalg.norm(direction)
    assert least - 1e-5 < bound <= least


def test_a_limit_keeps_the_iterate():
    relaxation, points, values = ranked_spins(13, 0)
    form = relaxation.form
    calls = itertools.count()
    settings = replace(SETTINGS, monitor=lambda _: next(calls) == 3)
    solution = complementary_solution(form.program, settings, form.dual_at(points[0]))
    assert (solution.status, solution.iterations) == ("inaccurate", 3)
    assert -np.inf < relaxation.derivation.prove_bound(form.identity(solution)).bound < values[0]


def test_it_runs_on_a_device(monkeypatch):
    device_named.cache_clear()
    cupy_stand_in.install(monkeypatch)
    relaxation, points, values = ranked_spins(13, 0)
    dual = relaxation.form.dual_at(points[0])
    solution = complementary_solution(relaxation.program, replace(SETTINGS, device="cuda"), dual)
    device_named.cache_clear()
    assert solution.status == "optimal"
    assert -solution.primal_value == pytest.approx(values[0], rel=1e-6)
