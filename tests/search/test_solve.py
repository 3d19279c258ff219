import json
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from truth import RandomPolynomial, clarabel_value, maximum_cut, typed

import momentsos as ms
from momentsos.heuristics.annealing import _metropolis
from momentsos.search import progress

seeds = st.integers(0, 10**6)
ROBINSON = (
    "x^6 + y^6 + z^6 - x^4*y^2 - x^2*y^4 - x^4*z^2 - x^2*z^4 - y^4*z^2 - y^2*z^4 + 3*x^2*y^2*z^2"
)


@settings(max_examples=15)
@given(seeds, st.integers(1, 2), st.booleans())
def test_relaxations_agree_with_clarabel(seed, order, on_sphere):
    x = ms.variables("x", 3)
    objective = RandomPolynomial(np.random.default_rng(seed), 3, 2 * order)(list(x))
    problem = ms.minimize(objective, [x @ x == 1 if on_sphere else x @ x <= 1, x[0] * x[1] <= 0.1])
    value = clarabel_value(ms.relax(problem, order=order).program)
    result = ms.solve(problem, order=order)
    assert abs(result.bound) == pytest.approx(abs(value), rel=1e-5, abs=1e-5)


@given(seeds)
def test_a_quadratic_on_the_sphere_gives_the_least_eigenvalue(seed):
    matrix, x = np.random.default_rng(seed).normal(size=(6, 6)), ms.variables("x", 6)
    result = ms.solve(ms.minimize(x @ matrix @ x, x @ x == 1))
    assert (result.status, result.order) == ("optimal", 1)
    assert result.bound == pytest.approx(np.linalg.eigvalsh(matrix + matrix.T)[0] / 2, abs=1e-6)


def test_many_variables_with_linear_equalities_at_order_one():
    rng, x = np.random.default_rng(0), ms.variables("x", 50)
    normals, cost = rng.normal(size=(2, 50)), rng.normal(size=50)
    result = ms.solve(ms.minimize(cost @ x, [normals @ x == 0, x @ x <= 1]), order=1)
    projected = cost - normals.T @ np.linalg.lstsq(normals.T, cost)[0]
    assert result.status == "optimal"
    assert result.value == pytest.approx(-np.linalg.norm(projected))


def test_robinson_has_twenty_minimisers_on_the_sphere():
    result = ms.solve(typed(ROBINSON, "x^2 + y^2 + z^2 = 1"), minimizers="all")
    assert (result.status, result.minimizers_complete) == ("optimal", True)
    patterns = {tuple(np.sign(np.round(np.asarray(p), 4))) for p in result.minimizers}
    assert len(patterns) == len(result.minimizers) == 20
    assert all(np.count_nonzero(pattern) >= 2 for pattern in patterns)


def test_a_circle_of_minimisers_is_never_called_complete():
    result = ms.solve(typed("-x^2 - y^2", "x^2 + y^2 <= 1"), minimizers="all")
    assert (result.status, result.minimizers_complete) == ("optimal", False)


@pytest.mark.parametrize("order", [1, 2])
def test_moments_and_gram_matrices_are_in_the_users_variables(order):
    x = ms.variables("x", 2, lower=[10, -3], upper=[14, 5])
    objective = x[0] * x[1] - (x[1] - 1) ** 2
    result = ms.solve(ms.maximize(objective, (x[0] - 12) ** 2 + x[1] ** 2 == 4), order=order)
    vector = np.append(1, result.point[x])
    np.testing.assert_allclose(result.moments.matrix(), np.outer(vector, vector), rtol=1e-4)
    assert result.moments(objective) == pytest.approx(result.estimate)
    total = sum(g.constraint * (g.basis @ g.matrix @ g.basis) for g in result.grams)
    total += sum(m.constraint * m.polynomial for m in result.multipliers)
    anywhere = {"x[0]": 11.3, "x[1]": -2.1}
    assert total(anywhere) == pytest.approx(result.estimate - objective(anywhere), rel=1e-6)
    assert all(np.linalg.eigvalsh(gram.matrix)[0] > -1e-7 for gram in result.grams)
    with pytest.raises(ms.InputError, match="moment"):
        result.moments(x[0] ** 5)


def test_no_presolve_adds_no_constraint():
    problem = typed("1.1 - x^2", "-1 <= x <= 1")
    assert ms.solve(problem, order=1).status == "optimal"
    assert ms.solve(problem, order=1, presolve=False).status == "no_bound"


def test_relax_describes_without_solving():
    x = ms.variables("x", 14)
    relaxation = ms.relax(ms.minimize((x**4).sum() + x.sum() ** 3, x @ x <= 1), order=2)
    assert relaxation.blocks == {120: 1, 15: 1}
    assert len(relaxation.program.rhs) == 3059
    assert "120" in repr(relaxation)


@pytest.mark.parametrize(("count", "order"), [(250, 2), (100, 5), (3000, 40)])
def test_a_relaxation_that_cannot_fit_is_refused(count, order):
    x = ms.variables("x", count)
    with pytest.raises(ms.TooLargeError, match=r"block of size .* GB.*[Tt]ry"):
        ms.solve(ms.minimize(x.sum() ** 3, x @ x <= 1), order=order)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 1}, "below the minimum of 2"),
        ({"order": 2.5}, "whole number"),
        ({"solver": "best"}, "one of"),
        ({"solver": "lowrank"}, "fixed diagonal"),
        ({"time_limit": -1}, "positive"),
        ({"time_limit": float("nan")}, "positive"),
        ({"ordre": 2}, "unknown option"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ms.InputError, match=message):
        ms.solve(typed("x^4", "x^2 <= 1"), **options)


def test_a_time_limit_still_gives_a_proved_bound():
    result = ms.solve(typed("x*y", "x^2 + y^2 <= 1"), time_limit=1e-9)
    assert (result.stopped, result.status) == ("time limit", "bounded")
    assert result.bound <= -0.5


def test_progress_and_interruption(monkeypatch):
    monkeypatch.setattr(progress, "_INTERVAL", 0.0)
    monkeypatch.setattr(progress, "_PROOF_SHARE", np.inf)
    bounds = []

    def watch(state):
        bounds.append(state.bound)
        if len(bounds) == 5:
            raise KeyboardInterrupt

    result = ms.solve(typed("x^3*y", "x^2 + y^2 <= 1"), progress=watch)
    assert result.stopped == "interrupted"
    assert bounds[:5] == sorted(bounds[:5])
    assert bounds[4] <= result.bound <= -(27**0.5) / 16


def test_results_repeat_print_and_travel():
    problem = typed("x^3*y - z", "x^2 + y^2 + z^2 <= 1")
    first, second = ms.solve(problem), pickle.loads(pickle.dumps(ms.solve(problem)))
    assert first.to_dict() | {"seconds": 0} == second.to_dict() | {"seconds": 0}
    assert json.loads(json.dumps(first.to_dict()))["status"] == "optimal"
    named = ms.solve(ms.minimize(ms.variables("<b>", lower=0, upper=1)))
    assert "&lt;b&gt;" in named._repr_html_()


def test_import_leaves_the_slow_libraries_alone():
    slow = "{'numba', 'sympy', 'networkx', 'scipy.optimize', 'rich'}"
    program = f"import sys; from momentsos import *; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@settings(max_examples=20)
@given(seeds, st.sampled_from(["interior", "lowrank"]))
def test_maxcut_against_enumeration(seed, solver):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.integers(-3, 6, (10, 10)) * (rng.random((10, 10)) < 0.5), k=1)
    weights = weights + weights.T
    result = ms.solve(ms.maxcut(sparse.csr_array(weights)), order=1, solver=solver)
    sides = np.asarray(result.point)
    assert result.value == weights[sides > 0][:, sides < 0].sum() == maximum_cut(weights)
    assert result.value <= result.bound


def test_maxcut_of_named_graphs():
    cycle = ms.solve(ms.maxcut(nx.cycle_graph(5)), order=1)
    assert cycle.bound == pytest.approx((25 + 5 * 5**0.5) / 8)
    assert (cycle.status, cycle.value) == ("optimal", 4)
    weights = nx.to_numpy_array(nx.cycle_graph(5))
    assert ms.solve(ms.maxcut(weights * 0.1), order=1).status == "optimal"
    weights[0, 1] = weights[1, 0] = 2**0.5
    assert ms.solve(ms.maxcut(weights), order=1).status == "bounded"
    assert ms.solve(ms.maxcut(nx.petersen_graph())).value == 12
    grid = ms.solve(ms.maxcut(nx.grid_2d_graph(30, 30)), branch=False)
    assert (grid.status, grid.value, grid.solver) == ("optimal", 2 * 30 * 29, "lowrank")
    assert grid.point[0, 0] == -grid.point[0, 1]
    by_default = ms.solve(ms.maxcut(nx.grid_2d_graph(30, 30)))
    assert (by_default.status, by_default.value) == ("optimal", grid.value)
    assert ms.solve(ms.maxcut(nx.MultiGraph([(1, 2), (1, 2), (2, 2)]))).value == 2
    assert ms.solve(ms.maxcut(nx.empty_graph(3))).value == 0


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.DiGraph([(0, 1)]), "directed"),
        (nx.Graph(), "no nodes"),
        ([[0, 1], [0, 0]], "symmetric"),
        ([[0, 1, 1]], "square"),
        ([[0, np.nan], [np.nan, 0]], "NaN"),
    ],
)
def test_bad_graphs_are_named(graph, message):
    with pytest.raises(ms.InputError, match=message):
        ms.maxcut(graph)


def test_annealing_kernel_at_zero_temperature_is_greedy_descent():
    rng = np.random.default_rng(0)
    matrix = np.triu(rng.normal(size=(12, 12)), k=1)
    matrix += matrix.T
    signs, rows = rng.choice([-1.0, 1.0], 12), sparse.csr_array(matrix)
    expected, fields = signs.copy(), matrix @ signs
    for i in [*range(12)] * 3:
        expected[i] = -np.sign(matrix[i] @ expected)
    pattern = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
    _metropolis(*pattern, rows.data, signs, fields, np.zeros(3), 1)
    assert signs.tolist() == expected.tolist()
    np.testing.assert_allclose(fields, matrix @ signs)


@pytest.mark.slow
def test_published_values(data):
    for name in ("motzkin_bounded", "robinson_polynomial"):
        result = ms.solve(ms.read(data / "pop" / f"{name}.json"))
        assert -1e-5 <= result.bound <= 0
        assert result.minimizers
    assert ms.solve(ms.read(data / "pop" / "case3sc.json")).bound == pytest.approx(5694.53313)
    result = ms.solve(ms.maxcut(ms.read_graph(data / "maxcut" / "G32.txt")), order=1)
    assert result.bound == pytest.approx(1567.64, rel=1e-5)
    assert 0.99 * 1410 <= result.value <= 1410
