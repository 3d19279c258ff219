"""What a solver is told and what it returns."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from momentsos.arrays import Floats
from momentsos.runtime.budget import UNAFFORDABLE, Budget, OutOfTimeError, Stopped, current_budget
from momentsos.runtime.threads import share_cores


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
    """The best iterate of a run, or the ray that its status speaks of."""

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
    solver: str = ""
    """The name of the solver that found it."""


@dataclass(frozen=True)
class Start:
    """A guess at a solution, in the same terms."""

    factors: tuple[Floats, ...]
    dual: Floats


Monitor = Callable[[Callable[[], Solution]], bool]
"""Called every iteration with a function that builds the current solution. True stops the run."""
Guess = Callable[[Solution | None], Floats | None]
"""Gives a feasible y that may be optimal, if it can: at the start, or by rounding an iterate."""


@dataclass(frozen=True)
class Settings:
    """The accuracy that a caller needs, its limits, and what it knows beyond the program.

    A solver ignores what it has no use for.
    """

    gap: float | None = None
    """The relative gap that the caller wants to prove. Each solver goes as far below as it must."""
    tolerance: float | None = None
    """The `Solution.error` at which any solver stops, whatever the other fields say."""
    fine_tolerance: float | None = None
    """The same, but only for solvers that reach high accuracy."""
    negligible_error: float = 0.0
    """Those solvers need not go below this."""
    acceptable_error: float = 5e-7
    """A run of theirs that stalls with an error this small still counts as optimal."""
    ray_tolerance: float = 1e-8
    """A direction whose relative residual is this small counts as a ray."""
    value_size: Callable[[float], float] | None = None
    """What the gap at a value is relative to, for a caller who knows the problem's own scale."""
    dual_radius: float = 0.0
    """A bound on each |y_i| that matters, by which a residual of (P) has a known cost."""
    attained: float | None = None
    """The value of some feasible y. A solver may stop once X shows that to be optimal."""
    guess: Guess | None = None
    """A solver may try to prove such a y optimal, by finding an X that is complementary to it."""
    goal: float = math.inf
    """A solver may stop at any feasible y of a value above this."""
    is_round: bool = False
    """More cuts will follow, so a solver may settle for rough weights of the inequalities."""
    loosening: float = 0.0
    """S may be indefinite by this much, relatively, which gives (D) an interior."""
    free_weight: float | None = None
    """A fixed weight for the proximal term of free variables. By default it grows with their size,
    which costs too many digits where the moments have a very thin interior."""
    most_iterations: float = math.inf
    """After this many, a solver whose count is uncertain has stalled."""
    budget: Budget = field(default_factory=current_budget)
    """By default that of the run in which these settings are made."""
    seed: int = 0
    device: str = "cpu"
    start: Start | None = None
    monitor: Monitor | None = None

    def at(self, tolerance: float) -> "Settings":
        """With one tolerance for all solvers, and an acceptable error to match."""
        acceptable = min(self.acceptable_error, 50 * tolerance)
        return replace(self, tolerance=tolerance, acceptable_error=acceptable)

    def size_of(self, *values: float, least: float) -> float:
        """What a gap between values is relative to. By default their size, or else `least`."""
        if self.value_size is not None:
            return min(map(self.value_size, values))
        return max(min(map(abs, values)), least)

    def reason_to_stop(
        self, current: Callable[[], Solution], next_seconds: float = 0.0
    ) -> Stopped | None:
        """Why a solver should not take a next step of that length, if it should not."""
        share_cores()
        if self.monitor is not None and self.monitor(current):
            return Stopped.CONVERGED
        return self.budget.reason_to_stop(next_seconds)


def concluded(
    iterate: Callable[[], Solution | Stopped],
    solution: Callable[[Stopped], Solution],
    budget: Budget,
) -> Solution:
    """Run a solver's loop. However that ends, `solution` gets a moment to build the best so far."""
    try:
        end = iterate()
    except np.linalg.LinAlgError:
        end = Stopped.STALLED
    except (*UNAFFORDABLE, KeyboardInterrupt) as error:
        end = Stopped.by(error)
    if isinstance(end, Solution):
        return end
    with wrapping_up(budget, end):
        return solution(end)


@contextmanager
def wrapping_up(budget: Budget, stopped: Stopped) -> Iterator[None]:
    """Apply the time for building a solution. Ctrl-C leaves a moment, and cancels the budget."""
    is_interrupted = stopped is Stopped.INTERRUPTED
    if is_interrupted:
        budget.cancel()
    try:
        with budget.child(0.0 if is_interrupted else None).wrap_up().applied():
            yield
    except OutOfTimeError:
        if is_interrupted:
            raise KeyboardInterrupt from None
        raise
