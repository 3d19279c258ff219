"""A solver that is cut short gives its best iterate, and one that cannot start says so."""

import itertools
from unittest.mock import Mock

import numpy as np
import pytest
from programs import residuals, unit_diagonal

import momentsos as ms
from momentsos import sdp
from momentsos.errors import TooLargeError
from momentsos.runtime.budget import Budget, OutOfTimeError
from momentsos.sdp import feasibility
from momentsos.sdp.mixing import descent

PROGRAM = unit_diagonal(0, 60)


def least_slack_eigenvalue(solution):
    ((combination, cost),) = residuals(PROGRAM, solution)[2]
    return np.linalg.eigvalsh(cost - combination)[0]


@pytest.mark.parametrize("name", ["interior", "arrow", "splitting", "lowrank"])
@pytest.mark.parametrize(
    ("error", "stopped"),
    [(OutOfTimeError, "time limit"), (TooLargeError, "memory"), (KeyboardInterrupt, "interrupted")],
)
def test_a_step_that_is_refused_leaves_a_solution(name, error, stopped):
    monitor = Mock(side_effect=[False, error("refused")])
    solution = sdp.solve(PROGRAM, name, sdp.Settings(monitor=monitor, tolerance=1e-13))
    assert (solution.status, solution.stopped) == ("inaccurate", stopped)
    assert np.isfinite([solution.primal_value, *solution.dual]).all()


@pytest.mark.parametrize("name", ["interior", "arrow", "splitting", "lowrank"])
def test_cancelling_stops_a_solver(name):
    budget = Budget()
    settings = sdp.Settings(budget=budget, monitor=lambda _: bool(budget.cancel()))
    assert sdp.solve(PROGRAM, name, settings).stopped == "interrupted"


@pytest.mark.parametrize(
    ("error", "stopped"), [(OutOfTimeError, "time limit"), (TooLargeError, "memory")]
)
def test_lowrank_gives_a_dominant_diagonal_if_its_test_is_refused(error, stopped, monkeypatch):
    monkeypatch.setattr(feasibility, "cholesky_succeeds", test := Mock(side_effect=error("no")))
    solution = sdp.solve(PROGRAM, "lowrank")
    test.assert_called_once()
    assert solution.stopped == stopped
    assert least_slack_eigenvalue(solution) > 0
    assert solution.primal_value == pytest.approx(sdp.solve(PROGRAM, "interior").dual_value, 1e-3)


def test_lowrank_keeps_time_for_its_test_and_for_the_proof(monkeypatch):
    """A test takes 10 of 100 seconds, and a sweep 1."""
    now = [0.0]

    def taking(seconds, function):
        def timed(*arguments):
            now[0] += seconds(*arguments)
            return function(*arguments)

        return Mock(side_effect=timed)

    test = taking(lambda _: 10, feasibility.cholesky_succeeds)
    sweep = taking(lambda *arguments: len(arguments[-1]), descent.relax_rows)
    monkeypatch.setattr(feasibility, "cholesky_succeeds", test)
    monkeypatch.setattr(feasibility, "_SMALLEST_TO_TIME", 0)
    monkeypatch.setattr(descent, "relax_rows", sweep)
    monkeypatch.setattr(descent, "_WORK_PER_CALL", 1)
    budget = Budget(100, clock=lambda: now[0])
    solution = sdp.solve(PROGRAM, "lowrank", sdp.Settings(budget=budget, tolerance=1e-14))
    assert (solution.stopped, test.call_count) == ("time limit", 2)
    assert 10 < budget.left < 30
    assert least_slack_eigenvalue(solution) > 0
    assert solution.error < 1e-2


@pytest.mark.parametrize("name", ["interior", "splitting"])
def test_a_file_whose_first_iteration_cannot_fit_gives_no_estimate(name, write):
    size = 3000
    pairs = itertools.product(range(1, size + 1), (1, 7, 50, 333, 1111))
    lines = [f"1 1 {i} {i} 1" for i in range(1, size + 1)]
    lines += [f"0 1 {i} {i + step} 1" for i, step in pairs if i + step <= size]
    path = write("large.dat-s", "\n".join([f"1\n1\n{size}\n1", *lines]))
    readings = itertools.chain([0.0], itertools.repeat(0.9))
    with Budget(1, 8, clock=lambda: next(readings)).applied():
        result = ms.solve_sdpa(path, solver=name)
    assert (result.status, result.stopped, result.estimate) == ("inaccurate", "time limit", None)
