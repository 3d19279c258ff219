"""One set of problems for every outside solver. Each skips where its package is absent."""

import json
import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from functools import cache
from importlib import import_module
from unittest.mock import Mock

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import random_network
from programs import planted, random_group, residuals, two_by_two, unit_diagonal
from scipy import sparse
from truth import dense_blocks

import momentsos as ms
import nnpop
from momentsos import sdp
from momentsos.runtime.budget import Budget
from momentsos.runtime.threads import thread_count
from momentsos.sdp.catalogue import CATALOGUE
from momentsos.sdp.external import packed
from momentsos.sdp.external import solver as external_solver
from momentsos.sdp.transforms.factors import expanded, expanded_entries

MODULES = {solver.name: solver.package[0] for solver in CATALOGUE if solver.package}
x, y = ms.variables("x", 2)
DISC = x**2 + y**2 <= 1


def adapter_of(solver):
    pytest.importorskip(MODULES[solver])
    return import_module(f"momentsos.sdp.external.{solver}")


def mosek_stand_in():
    adapter_of("mosek")
    return import_module("mosek_stand_in")


@pytest.fixture(params=["clarabel", "scs", "sdpa", "mosek-unlicensed", "mosek"])
def solver(request, monkeypatch):
    name = request.param.removesuffix("-unlicensed")
    adapter_of(name)
    if request.param == "mosek-unlicensed":
        tasks = []

        def optimize(task):
            tasks.append(task)
            return mosek_stand_in().optimize(task)

        monkeypatch.setattr("mosek.Task.optimize", optimize)
        yield name
        # An empty row is a ray by itself, which no solver is asked for.
        assert bool(tasks) == ("by an empty row" not in request.node.name)
        return
    if name == "mosek" and not mosek_stand_in().has_licence():
        pytest.skip("MOSEK has no licence")
    yield name


def group_of(size, count, entries):
    *places, values = np.array(entries, dtype=float).reshape(-1, 5).T
    return sdp.BlockGroup(size, count, *np.array(places, dtype=np.int64), values)


def case_16(size):
    """(D) is: maximise c, with c I PSD and c <= 1."""
    identity = group_of(size, 1, [(0, 0, i, i, -1) for i in range(size)])
    limit = group_of(1, 1, [(0, 0, 0, 0, 1), (sdp.COST, 0, 0, 0, 1)])
    return sdp.Program((identity, limit), np.ones(1)), 1.0


def badly_scaled():
    program, value = planted(3)
    scales = np.append(10.0 ** np.linspace(-5, 5, len(program.rhs)), 1e4)
    groups = tuple(replace(g, values=g.values * scales[g.matrices]) for g in program.groups)
    return sdp.Program(groups, program.rhs * scales[:-1]), 1e4 * (value - program.offset)


ONE_BY_ONE = group_of(1, 1, [(0, 0, 0, 0, 2), (sdp.COST, 0, 0, 0, 3)])
LINEAR = [(0, 0, 0, 0, 1), (0, 1, 0, 0, 1), (sdp.COST, 0, 0, 0, 2), (sdp.COST, 1, 0, 0, -1)]
TRACE = group_of(2, 1, [(sdp.COST, 0, 0, 0, 1), (sdp.COST, 0, 1, 1, 1)])
ONLY_FREE = sdp.FreeVariables(sparse.csr_array([[2.0]]), np.array([3.0]))
SOLVABLE = {
    "blocks, factors and LP rows": planted(0),
    "dependent free variables": planted(1, free=3),
    "badly scaled": badly_scaled(),
    "linear": (sdp.Program((group_of(1, 2, LINEAR),), np.array([4.0])), -4.0),
    "1 x 1": (sdp.Program((ONE_BY_ONE,), np.array([4.0])), 6.0),
    "an empty row": (sdp.Program((ONE_BY_ONE,), np.array([4.0, 0.0])), 6.0),
    "no constraint": (sdp.Program((TRACE,), np.zeros(0), offset=2.0), 2.0),
    "no block": (sdp.Program((), np.array([-4.0]), ONLY_FREE), -6.0),
    "empty": (sdp.Program((), np.zeros(0), offset=5.0), 5.0),
    **{f"case 16 at size {size}": case_16(size) for size in (4, 5, 9)},
}


def evaluated(program, solution):
    """`residuals`, also for a program without blocks."""
    padded = replace(program, groups=(*program.groups, group_of(1, 1, [])))
    return residuals(padded, replace(solution, factors=(*solution.factors, np.zeros((1, 1, 1)))))


@pytest.mark.parametrize("name", SOLVABLE)
def test_optimality_conditions(solver, name):
    program, value = SOLVABLE[name]
    solution = sdp.solve(program, solver)
    assert (solution.status, solution.stopped) == ("optimal", "converged")
    applied, cost, combined = evaluated(program, solution)
    np.testing.assert_allclose(applied, program.rhs, rtol=1e-5, atol=1e-6)
    for combination, own_cost in combined:
        assert np.linalg.eigvalsh(own_cost - combination)[0] > -1e-6 * (1 + abs(own_cost).max())
    if program.free is not None:
        reached = solution.dual @ program.free.matrix
        np.testing.assert_allclose(reached, program.free.cost, atol=1e-5)
    recomputed = np.array([cost, program.rhs @ solution.dual]) + program.offset
    values = [*recomputed, solution.primal_value, solution.dual_value]
    np.testing.assert_allclose(values, value, rtol=1e-6)


@pytest.mark.parametrize(
    "program",
    [
        two_by_two([(0, 0, 0, 1), (1, 1, 1, 1), (2, 0, 1, 1)], [1, 1, 2]),
        two_by_two([(0, 0, 0, 1)], [1, -3]),
    ],
    ids=["by the cone", "by an empty row"],
)
def test_primal_infeasibility_comes_with_a_ray(solver, program):
    solution = sdp.solve(program, solver)
    assert solution.status == "primal_infeasible"
    ((combination, _),) = residuals(program, solution)[2]
    assert np.linalg.eigvalsh(combination).max() < 1e-5 * (program.rhs @ solution.dual)


def test_dual_infeasibility_comes_with_a_ray(solver):
    contradictory, _ = planted(0, free=2)
    contradictory.free.cost[-1] += 1
    unbounded = two_by_two([(0, 0, 0, 1), (0, 1, 1, -1), (sdp.COST, 0, 1, -1)], [1])
    for program in (unbounded, contradictory):
        solution = sdp.solve(program, solver)
        assert solution.status == "dual_infeasible"
        applied, cost, _ = residuals(program, solution)
        assert abs(applied).max() < -1e-4 * cost


@cache
def problems():
    z, spins = ms.variables("z", 6, lower=-1, upper=1), ms.variables("s", 8, domain="spin")
    weights = np.random.default_rng(0).standard_normal((8, 8))
    return {
        "case 14": (ms.minimize((x - 1) ** 2 + (y - 2) ** 2), {"order": 2}),
        "equality": (ms.minimize(x**3 * y + y, subject_to=[x**2 + y**4 == 1]), {"order": 3}),
        "factored": (ms.maximize(((weights[:3, :6] @ z + 1) ** 2).sum()), {"order": 1}),
        "no interior": (
            ms.minimize(spins @ weights @ spins, subject_to=[spins.sum() == 0]),
            {"order": 1},
        ),
        "cliques": (
            ms.minimize((z[2:] * z[1:-1] * z[:-2]).sum()),
            {"order": 2, "sparsity": "correlative"},
        ),
        "maxcut": (ms.maxcut(nx.petersen_graph()), {"order": 1}),
    }


@cache
def built_in_bound(name):
    problem, options = problems()[name]
    return ms.solve(problem, points=False, **options).bound


@pytest.mark.parametrize("name", problems())
def test_proved_bounds_agree_with_the_built_in_solver(solver, name):
    problem, options = problems()[name]
    result = ms.solve(problem, solver=solver, points=False, **options)
    assert result.solver == solver
    assert result.bound == pytest.approx(built_in_bound(name), rel=1e-5, abs=1e-5)


def test_rays_become_statuses(solver):
    empty = ms.minimize(x, subject_to=[DISC, x * y >= 0.7])
    assert ms.solve(empty, order=1, presolve=False, solver=solver).status == "infeasible"
    assert ms.solve(ms.minimize(x * y), order=1, solver=solver).status == "no_bound"


def test_sos_programs_and_networks_take_the_option(solver):
    program = ms.SosProgram()
    least = program.variables("least")
    program.nonnegative(x**4 - 2 * x**2 - least)
    result = program.maximize(least, solver=solver)
    assert (result.status, result.solver) == ("verified", solver)
    assert -1 - 1e-4 < result.value <= -1
    network = random_network(0, [3, 4, 2])
    ours, theirs = (nnpop.lipschitz(network, 2, method="shor", solver=s) for s in ("auto", solver))
    assert theirs.bound == pytest.approx(ours.bound, rel=1e-4)


def noisy(answer, rng, size):
    primal, dual = (v + size * rng.standard_normal(len(v)) for v in (answer.primal, answer.dual))
    return replace(answer, primal=primal, dual=dual)


CORRUPTIONS = {
    "slight noise": lambda answer, rng: noisy(answer, rng, 1e-3),
    "huge numbers": lambda answer, rng: noisy(answer, rng, 1e200),
    "not numbers": lambda answer, rng: noisy(answer, rng, np.nan),
    "wrong order": lambda answer, _: replace(
        answer, primal=answer.primal[::-1], dual=answer.dual[::-1]
    ),
    "too good": lambda answer, _: replace(answer, primal=answer.primal / 2, dual=answer.dual / 2),
    "nothing": lambda answer, _: packed.Answer(answer.verdict),
    "false primal ray": lambda answer, _: replace(answer, verdict=packed.PRIMAL_INFEASIBLE),
    "false dual ray": lambda answer, _: replace(answer, verdict=packed.DUAL_INFEASIBLE),
}


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", CORRUPTIONS)
def test_a_corrupted_answer_gives_no_wrong_bound(name, order, monkeypatch):
    adapter, rng = adapter_of("clarabel"), np.random.default_rng(0)
    solve = adapter._answer
    corrupted = Mock(side_effect=lambda *given: CORRUPTIONS[name](solve(*given), rng))
    monkeypatch.setattr(adapter, "_answer", corrupted)
    result = ms.solve(ms.minimize(x * y, subject_to=[DISC]), order=order, solver="clarabel")
    corrupted.assert_called()
    assert result.status in ("optimal", "bounded", "estimate")
    assert result.bound is None or result.bound <= -0.5
    is_intact = name.startswith("false")
    if is_intact:
        assert result.bound == pytest.approx(-0.5, abs=1e-5)
    assert sdp.solve(planted(0)[0], "clarabel").status == ("optimal" if is_intact else "inaccurate")


@pytest.mark.parametrize("status", ["primal_infeasible", "dual_infeasible"])
@pytest.mark.parametrize("order", [1, 2])
def test_a_false_ray_that_gets_past_the_measurement_proves_nothing(status, order, monkeypatch):
    adapter_of("clarabel")
    verdict = packed.PRIMAL_INFEASIBLE._replace(status=sdp.SolverStatus(status))
    problem = ms.minimize(x * y, subject_to=[DISC])
    assert ms.solve(problem, order=order, solver="clarabel").bound == pytest.approx(-0.5, abs=1e-5)
    false_ray = Mock(return_value=verdict)
    monkeypatch.setattr("momentsos.sdp.external.solver._Measured.verdict", false_ray)
    result = ms.solve(problem, order=order, solver="clarabel")
    false_ray.assert_called()
    assert result.status != "infeasible"
    assert result.bound is None or result.bound <= -0.5


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_expansion_matches_its_definition(seed):
    group = random_group(np.random.default_rng(seed), 5, 3, 4, factors=3)
    group = replace(group, matrices=group.matrices + sdp.COST)
    factored, plain = (sdp.Program((own,), np.zeros(3)) for own in (group, expanded(group)))
    np.testing.assert_allclose(dense_blocks(plain), dense_blocks(factored), atol=1e-12)
    assert len(plain.groups[0].values) <= expanded_entries(factored)


def test_an_expansion_that_would_not_fit_is_refused():
    adapter_of("scs")
    z, weights = ms.variables("z", 150), np.random.default_rng(0).standard_normal((2, 150, 150))
    problem = ms.minimize(z[0], subject_to=[z @ z <= 1, (weights[0] @ z) * (weights[1] @ z) >= 0])
    with pytest.raises(ms.TooLargeError, match=r"multiplied out\. Try the solver auto"):
        ms.solve(problem, order=1, solver="scs", memory_limit=0.2)


def test_status_tables_are_complete():
    statuses = adapter_of("clarabel").clarabel.SolverStatus
    assert set(adapter_of("clarabel").STATUSES) == {s for s in dir(statuses) if s[0] != "_"}
    assert set(adapter_of("scs").STATUSES) == set(range(-7, 3))
    adapter = adapter_of("mosek")
    assert {getattr(adapter.mosek.solsta, s) for s in adapter.STATUSES} == set(
        adapter.mosek.solsta.values
    )
    assert all(hasattr(adapter.mosek.rescode, code) for code in adapter.EARLY_STOPS)


@pytest.mark.parametrize("name", ["clarabel", "scs", "sdpa"])
def test_a_passed_deadline_stops_the_solver(name):
    adapter_of(name)
    late = sdp.solve(unit_diagonal(0, 20), name, sdp.Settings(budget=Budget(1e-9)))
    assert (late.status, late.stopped) == ("inaccurate", "time limit")


def test_sdpa_is_stopped_at_the_deadline_and_survives_a_crash():
    adapter_of("sdpa")
    limit = sdp.Settings(budget=Budget(0.2))
    assert sdp.solve(unit_diagonal(0, 520), "sdpa", limit).stopped == "time limit"
    with external_solver._WORKERS.borrowed(1, thread_count()) as worker:
        worker.submit(os._exit, 0)
    assert sdp.solve(case_16(4)[0], "sdpa").stopped == "stalled"
    assert sdp.solve(case_16(4)[0], "sdpa").status == "optimal"


def test_ctrl_c_stops_clarabel_with_its_iterate():
    adapter_of("clarabel")
    solved = threading.Event()

    def press():
        while signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            if solved.wait(0.001):
                return
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press).start()
    try:
        solution = sdp.solve(unit_diagonal(0, 35), "clarabel")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        solved.set()
        signal.signal(signal.SIGINT, previous)
    assert (solution.status, solution.stopped) == ("inaccurate", "interrupted")


def test_mosek_is_given_the_time_limit_and_reports_it(monkeypatch):
    mosek, limits = mosek_stand_in().mosek, []

    def run_out_of_time(task):
        limits.append(task.getdouparam(mosek.dparam.optimizer_max_time))
        return mosek.rescode.trm_max_time

    monkeypatch.setattr(mosek.Task, "optimize", run_out_of_time)
    solution = sdp.solve(case_16(4)[0], "mosek", sdp.Settings(budget=Budget(50)))
    assert (solution.status, solution.stopped) == ("inaccurate", "time limit")
    assert 20 < limits[0] <= 50


def test_a_missing_licence_is_named():
    if mosek_stand_in().has_licence():
        pytest.skip("MOSEK has a licence")
    with pytest.raises(ms.InputError, match=r"MOSEK has no usable licence.*solver auto"):
        ms.solve(ms.minimize(x * y, subject_to=[DISC]), solver="mosek")


@pytest.mark.parametrize("name", MODULES)
def test_a_missing_package_is_named(name, monkeypatch):
    monkeypatch.setitem(sys.modules, MODULES[name], None)
    package = "sdpa-python" if name == "sdpa" else name
    with pytest.raises(ms.InputError, match=f"pip install {package}$"):
        ms.solve(ms.minimize(x**2), solver=name)


def test_json_stays_clean_and_only_what_was_asked_for_is_imported(write):
    """SDPA prints why it stops even when it is told to be quiet."""
    adapter_of("sdpa")
    path = write("infeasible.dat-s", "1\n1\n2\n1\n0 1 1 2 1\n1 1 1 1 1\n1 1 2 2 -1\n")
    command = [sys.executable, "-X", "importtime", "-m", "momentsos", "sdp", path, "--json"]
    run = subprocess.run([*command, "--solver", "sdpa"], capture_output=True, text=True, check=True)
    assert json.loads(run.stdout)["status"] == "primal_infeasible"
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "momentsos.sdp.external" in imported
    assert not imported & {"mosek", "clarabel", "scs"}
