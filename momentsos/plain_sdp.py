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
from momentsos.runtime.budget import Stopped
from momentsos.runtime.run import running
from momentsos.sdp import SolverStatus
from momentsos.sdp.statuses.retries import solve_checked
from momentsos.sdp.transforms.free_variables import with_free_variables

_SWAPPED = {
    SolverStatus.PRIMAL_INFEASIBLE: SolverStatus.DUAL_INFEASIBLE,
    SolverStatus.DUAL_INFEASIBLE: SolverStatus.PRIMAL_INFEASIBLE,
}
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
    limits = {"time_limit": time_limit, "memory_limit": memory_limit}
    Options.of(limits | {"order": 1, "solver": solver, "device": device, "seed": seed})
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 < tolerance < 1):
        raise InputError(f"tolerance must be a number between 0 and 1, not {tolerance!r}")
    start = reported = time.monotonic()

    def monitor(current: Callable[[], sdp.Solution]) -> bool:
        nonlocal reported
        if progress is not None and (began := time.monotonic()) > reported + 2:
            solution = current()
            now = time.monotonic()
            stage = f"estimate {-solution.primal_value:.10g}  error {solution.error:.1e}"
            progress(Progress(stage, now - start, Sense.MINIMIZE, None, None))
            reported = now + 20 * (now - began)
        return False

    program = read_sdpa(path)
    spec = sdp.SolverSpec(solver, may_split_blocks=True)
    with running(time_limit, memory_limit):
        settings = sdp.Settings(device=device, seed=seed, monitor=monitor)
        if tolerance is not None:
            settings = settings.at(tolerance)
        wants_free = any(candidate.prefers_free_variables for candidate in spec.solvers)
        stated = with_free_variables(program) if wants_free else program
        solution = sdp.solve(stated, spec, settings, run=solve_checked)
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
        seconds=time.monotonic() - start,
    )
