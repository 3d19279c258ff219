"""What a solver is told and what it returns."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from momentsos.arrays import Floats
from momentsos.runtime.budget import Stopped


class SolverStatus(StrEnum):
    """A numerical verdict on the pair (P), (D). None of these is a proof."""

    OPTIMAL = "optimal"
    INACCURATE = "inaccurate"
    PRIMAL_INFEASIBLE = "primal_infeasible"
    """y is a ray of (D), along which b'y grows without limit."""
    DUAL_INFEASIBLE = "dual_infeasible"
    """(X, u) is a ray of (P), along which the cost falls without limit."""


@dataclass(frozen=True)
class Solution:
    status: SolverStatus
    stopped: Stopped
    factors: tuple[Floats, ...]
    """For each group, a stack of V with X = V V'."""
    free: Floats
    dual: Floats
    primal_value: float
    dual_value: float
    error: float
    """The largest of the relative gap and the relative residuals."""
    iterations: int


@dataclass(frozen=True)
class Start:
    """A guess at a solution, in the same terms."""

    factors: tuple[Floats, ...]
    dual: Floats


Monitor = Callable[[Callable[[], Solution]], bool]
"""Called every iteration with a function that builds the current solution. True stops the run."""


@dataclass(frozen=True)
class Settings:
    interior_tolerance: float = 1e-8
    """`interior` stops once `Solution.error` is this small."""
    lowrank_tolerance: float = 1e-6
    """`lowrank` stops once the relative gap is this small; its primal value is then far closer."""
    arrow_tolerance: float = 3e-6
    """`arrow` stops once `Solution.error` is this small."""
    splitting_tolerance: float = 1e-6
    """`splitting` stops once `Solution.error` is this small."""
    value_size: Callable[[float], float] | None = None
    """What the gap at a value is relative to, for a caller who knows the problem's own scale."""
    splitting_iterations: float = math.inf
    """After this many it has stalled."""
    dual_radius: float = 0.0
    """A bound on each |y_i| that matters. `splitting` counts what its residual can then cost."""
    attained: float | None = None
    """The value of some feasible y. `splitting` stops once X shows that to be optimal."""
    goal: float = math.inf
    """`arrow`, and `lowrank` on a cascade, may stop at any feasible y of a value above this."""
    lowrank_updates: int | None = None
    """If given, `lowrank` updates the weights of inequalities just this often."""
    loosening: float = 0.0
    """`interior` lets S be indefinite by this much, relatively, which gives (D) an interior."""
    acceptable_error: float = 5e-7
    """A run of `interior` that stalls with an error this small still counts as optimal."""
    ray_tolerance: float = 1e-8
    """A direction whose relative residual is this small counts as a ray."""
    deadline: float = math.inf
    """When to stop, on the clock `time.monotonic`."""
    seed: int = 0
    device: str = "cpu"
    start: Start | None = None
    monitor: Monitor | None = None

    def at(self, tolerance: float) -> "Settings":
        """With one tolerance for all solvers."""
        names = ("interior", "lowrank", "arrow", "splitting")
        tolerances: dict[str, Any] = {f"{name}_tolerance": tolerance for name in names}
        return replace(
            self, acceptable_error=min(self.acceptable_error, 50 * tolerance), **tolerances
        )

    def tolerance_of(self, solver: str) -> float:
        """The error at which it stops. Outside solvers have that of `interior`."""
        tolerances = {
            "lowrank": self.lowrank_tolerance,
            "arrow": self.arrow_tolerance,
            "splitting": self.splitting_tolerance,
        }
        return tolerances.get(solver, self.interior_tolerance)

    def size_of(self, *values: float, least: float) -> float:
        """What a gap between values is relative to. By default their size, or else `least`."""
        if self.value_size is not None:
            return min(map(self.value_size, values))
        return max(min(map(abs, values)), least)

    def reason_to_stop(
        self, current: Callable[[], Solution], next_seconds: float = 0.0
    ) -> Stopped | None:
        """`next_seconds` is how long the next step is expected to take."""
        if self.monitor is not None and self.monitor(current):
            return Stopped.CONVERGED
        return Stopped.TIME_LIMIT if time.monotonic() + next_seconds >= self.deadline else None
