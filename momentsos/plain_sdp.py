"""Solving a semidefinite program from a file, and reporting it in SDPA's conventions."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from momentsos import sdp
from momentsos.arrays import Floats
from momentsos.errors import InputError
from momentsos.files.text import FilePath
from momentsos.formats import read_sdpa
from momentsos.model.problem import Sense
from momentsos.model.summary import Summarized, blocks_as_json, format_blocks
from momentsos.options import Options
from momentsos.results.result import Progress
from momentsos.runtime.budget import Budget, OutOfTimeError, Stopped
from momentsos.runtime.run import running
from momentsos.sdp import SolverStatus
from momentsos.sdp.statuses.retries import solve_checked
from momentsos.sdp.transforms.free_variables import with_free_variables
from momentsos.validation import require_limits

_SWAPPED = {
    SolverStatus.PRIMAL_INFEASIBLE: SolverStatus.DUAL_INFEASIBLE,
    SolverStatus.DUAL_INFEASIBLE: SolverStatus.PRIMAL_INFEASIBLE,
}
_REPORT_SECONDS = 2.0
_REPORT_SHARE = 0.05
"""Building a solution for a report may take this share of the time."""
_MESSAGE = "This is a numerical result of a plain SDP solver, not a proof."


@dataclass(frozen=True, repr=False)
class SdpResult(Summarized):
    """For min c'x subject to sum(x_i F_i) - F_0 PSD, which is called the primal."""

    status: SolverStatus
    estimate: float | None
    x: Floats | None
    error: float | None
    """The largest of the relative gap and the relative residuals."""
    stopped: Stopped
    solver: str
    iterations: int
    blocks: dict[int, int]
    seconds: float

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values, as `--json` prints them."""
        return vars(self) | {
            "x": None if self.x is None else self.x.tolist(),
            "blocks": blocks_as_json(self.blocks),
            "message": _MESSAGE,
        }

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts of the printed summary."""
        rows = [("status", str(self.status))]
        if self.estimate is not None:
            rows += [("estimate", f"{self.estimate:.10g}"), ("error", f"{self.error:.1e}")]
        how = f"{format_blocks(self.blocks)}, {self.solver} solver, {self.iterations} iterations"
        time_taken = f"{self.seconds:.2f} s ({self.stopped})"
        return [*rows, ("program", how), ("time", time_taken), ("note", _MESSAGE)]


def solve_sdpa(
    path: FilePath,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    memory_limit: float | None = None,
    tolerance: float | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: Callable[[Progress], None] | None = None,
) -> SdpResult:
    """Solve the program in an SDPA sparse file.

    `tolerance` is the relative error at which to stop; by default each solver has its own. The
    other keywords are as for `solve`.
    """
    start = time.perf_counter()
    require_limits(time_limit, memory_limit)
    Options.of({"order": 1, "solver": solver, "device": device, "seed": seed})
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 < tolerance < 1):
        raise InputError(f"tolerance must be a number between 0 and 1, not {tolerance!r}")
    program = read_sdpa(path)
    with (
        running(time_limit, memory_limit) as budget,
        sdp.assuming(sdp.Machine(budget.threads, device)),
    ):
        monitor = None if progress is None else _reporter(progress, budget)
        settings = sdp.Settings(
            budget=budget.reserving(), device=device, seed=seed, monitor=monitor
        )
        solution = _solve(program, solver, settings.at(tolerance) if tolerance else settings)
        if solution.stopped is Stopped.INTERRUPTED:
            budget.cancel()
    is_finite = np.isfinite([solution.primal_value, solution.error, *solution.dual]).all()
    if solution.status is SolverStatus.OPTIMAL and not is_finite:
        raise InputError(f"{path}: the numbers overflow double precision; rescale the program")
    has_point = is_finite and solution.status not in _SWAPPED
    return SdpResult(
        status=_SWAPPED.get(solution.status, solution.status),
        estimate=0.0 - solution.primal_value if has_point else None,
        x=-solution.dual[: len(program.rhs)] if has_point else None,
        error=solution.error if has_point else None,
        stopped=solution.stopped,
        solver=solution.solver,
        iterations=solution.iterations,
        blocks=program.blocks,
        seconds=time.perf_counter() - start,
    )


def _solve(program: sdp.Program, solver: str, settings: sdp.Settings) -> sdp.Solution:
    """If not even a first iterate is reached, a solution with no numbers in it."""
    spec = sdp.SolverSpec(solver, may_split_blocks=True)
    try:
        if any(candidate.prefers_free_variables for candidate in spec.solvers):
            program = with_free_variables(program)
        return sdp.solve(program, spec, settings, run=solve_checked)
    except (OutOfTimeError, KeyboardInterrupt) as error:
        return sdp.Solution(
            status=SolverStatus.INACCURATE,
            stopped=Stopped.by(error),
            factors=(),
            free=np.zeros(0),
            dual=np.zeros(0),
            primal_value=np.nan,
            dual_value=np.nan,
            error=np.nan,
            iterations=0,
            solver=solver,
        )


def _reporter(progress: Callable[[Progress], None], budget: Budget) -> sdp.Monitor:
    due = _REPORT_SECONDS

    def report(current: Callable[[], sdp.Solution]) -> bool:
        nonlocal due
        if (began := budget.elapsed) > due:
            solution = current()
            stage = f"estimate {-solution.primal_value:.10g}  error {solution.error:.1e}"
            progress(Progress(stage, budget.elapsed, Sense.MINIMIZE, None, None))
            due = budget.elapsed + _REPORT_SECONDS + (budget.elapsed - began) / _REPORT_SHARE
        return False

    return report
