"""The status of a plain SDP is true or `inaccurate`, with any solver and in any units."""

from dataclasses import replace

import numpy as np
import pytest
from matrix_inequalities import (
    DUAL_INFEASIBLE,
    EXTREME,
    ILL_POSED,
    PRIMAL_INFEASIBLE,
    WELL_POSED,
    WITHOUT_INTERIOR,
    Inequality,
    lyapunov,
    mixed,
    written,
)
from programs import planted

import momentsos as ms
from momentsos import sdp
from momentsos.sdp.transforms.entries import ProgramEntries
from momentsos.sdp.transforms.equilibration import Units

HARD, EASY = ILL_POSED | EXTREME, WELL_POSED | WITHOUT_INTERIOR


@pytest.fixture
def status_of(tmp_path):
    """Solves in the units of a seed, or as typed, and asserts that the status is not false."""

    def solve(program, seed=None, solver="auto", accuracy=2e-6):
        path = tmp_path / "program.dat-s"
        unit = written(program, path, None if seed is None else np.random.default_rng(seed))
        result = ms.solve_sdpa(path, solver=solver)
        if result.status == "optimal":
            optimum = program.answers[0]
            assert not isinstance(optimum, str)
            assert abs(result.estimate / unit - optimum) <= accuracy * (abs(optimum) or 1)
        elif result.status == "inaccurate":
            assert result.stopped == "stalled"
            assert result.error is None or result.error > 5e-7
        else:
            assert result.status in program.answers
        return result.status

    return solve


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize(("solver", "seed"), [("auto", None), ("auto", 0), ("clarabel", 1)])
def test_no_status_of_a_hard_program_is_false(status_of, name, solver, seed):
    status_of(HARD[name], seed, solver)


@pytest.mark.parametrize("name", ILL_POSED)
def test_nor_is_one_after_a_change_of_basis(status_of, name):
    for seed, solver in ((4, "clarabel"), (6, "auto")):
        status_of(mixed(ILL_POSED[name], np.random.default_rng(seed)), None, solver)


@pytest.mark.parametrize("solver", ["splitting", "arrow", "scs", "sdpa"])
def test_nor_with_the_other_solvers(status_of, solver):
    status_of(ILL_POSED["gap"], None, solver)
    status_of(WELL_POSED["infeasible"], None, solver)
    assert status_of(WELL_POSED["hyperbola"], 1, solver, 1e-5) == "optimal"


@pytest.mark.parametrize("name", ["huge", "huger", "huge without a cost"])
@pytest.mark.parametrize("solver", ["auto", "splitting", "clarabel"])
def test_huge_solutions_are_found(status_of, name, solver):
    assert {status_of(HARD[name], seed, solver) for seed in (None, 2)} == {"optimal"}


@pytest.mark.parametrize("name", EASY)
def test_an_ordinary_program_has_its_status_in_any_units(status_of, name):
    assert "inaccurate" not in {status_of(EASY[name], seed) for seed in (None, 0, 1, 2)}
    assert status_of(mixed(EASY[name], np.random.default_rng(1))) != "inaccurate"


@pytest.mark.parametrize("size", [3, 6])
def test_stability_is_decided_though_the_rays_are_singular(status_of, size):
    matrix = np.random.default_rng(1).integers(-9, 10, (size, size))
    shift = int(np.linalg.eigvals(matrix).real.max()) + 1
    assert status_of(lyapunov(matrix)) == PRIMAL_INFEASIBLE
    assert status_of(lyapunov(matrix - shift * np.eye(size, dtype=int)), 0) == "optimal"


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_lowrank_is_right_in_any_units(status_of, seed):
    """The least trace of a diagonal matrix above the all-ones matrix is n^2."""
    units = [np.diag(row) for row in np.eye(12, dtype=int)]
    program = Inequality(np.ones(12, int), [np.array([-np.ones((12, 12), int), *units])], (144,))
    assert status_of(program, seed, "lowrank") == "optimal"


@pytest.mark.parametrize("claim", ["optimal", PRIMAL_INFEASIBLE, DUAL_INFEASIBLE])
def test_a_solver_is_not_taken_at_its_word(status_of, monkeypatch, claim):
    calls = []
    run = sdp.Solver.run

    def boast(solver, program, settings):
        calls.append(solver)
        solution = run(solver, program, settings.at(1e-2))
        return replace(solution, status=sdp.SolverStatus(claim))

    monkeypatch.setattr(sdp.Solver, "run", boast)
    assert status_of(WELL_POSED["hyperbola"]) == "inaccurate"
    assert calls


@pytest.mark.parametrize("exponent", [-300, 300])
def test_numbers_near_the_ends_of_double_precision(write, exponent):
    entries = f"0 1 1 2 3e{exponent}\n1 1 1 1 1e{exponent}\n1 1 2 2 1e{exponent}\n"
    result = ms.solve_sdpa(write("p.dat-s", f"1\n1\n2\n2\n{entries}"))
    assert (result.status, result.estimate) == ("optimal", pytest.approx(6))
    assert result.x == pytest.approx([3])


def test_a_solution_past_double_precision_is_refused(write):
    with pytest.raises(ms.InputError, match="overflow"):
        ms.solve_sdpa(write("p.dat-s", "1\n1\n1\n1\n0 1 1 1 1e300\n1 1 1 1 1e-300\n"))


def test_units_map_a_program_with_factors_and_free_variables_there_and_back():
    program, value = planted(4, 3)
    rng, entries = np.random.default_rng(0), ProgramEntries.of(program)
    units = Units(rng.integers(-2, 3, entries.order), rng.integers(-9, 9, len(program.rhs) + 1), 3)
    scaled = units.scaled_program(program)
    assert ProgramEntries.of(scaled).values == pytest.approx(units.scaled_entries(entries).values)
    solution = (-units).scaled_solution(program, sdp.solve(scaled, "interior"))
    assert program.rhs @ solution.dual + program.offset == pytest.approx(value, rel=1e-6)
    assert solution.primal_value + program.offset == pytest.approx(value, rel=1e-6)
