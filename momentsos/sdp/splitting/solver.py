"""Douglas-Rachford splitting, which is ADMM on (D), with Anderson's acceleration."""

import math
from dataclasses import replace

import numpy as np

from momentsos.linalg.devices import Array, norm
from momentsos.runtime.budget import Stopped
from momentsos.runtime.steps import checkpoint_if_large
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution, SolverStatus, concluded
from momentsos.sdp.splitting import SPLITTING
from momentsos.sdp.splitting.anderson import Anderson
from momentsos.sdp.splitting.complementary import complementary_solution
from momentsos.sdp.splitting.iterate import SplitIterate
from momentsos.sdp.splitting.scaled import SplitProgram, finishing_seconds

_FIRST_WEIGHT = 0.1
_RELAXATION = 1.6
"""Steps are this much longer than plain ones. Any factor below 2 converges."""
_BALANCE = 0.25
_BALANCE_IF_ATTAINED = 0.05
"""The ratio aimed at between the relative residuals of (P) and (D)."""
_STEPS_PER_LOOK = 5
"""Measuring the error costs about as much as a step."""
_LOOKS_PER_WEIGHT = 2
_PROJECTION_ERROR = 0.1
"""Relative to the last step."""
_WORST_GROWTH = 1.5
"""An accelerated point whose step grows by more is dropped."""
_PATIENCE = 1000
"""Iterations in which the error must fall by a fifth, or a third of all so far if that is more."""
_FIRST_GUESS = 100
_GUESS_SPACING = 4
_SLOW_ERROR = 1e-2
"""A run with a larger error after that many iterations has its iterate rounded, and again after
that many times as long."""
_SAME_VALUE = 1e-9


def solve(program: Program, settings: Settings) -> Solution:
    """Iterate until the error meets the tolerance, and give the best iterate otherwise."""
    checkpoint_if_large(2 * finishing_seconds(program, settings), 0.0, "a first iteration")
    guesses = _Guesses(program, settings)
    if (found := guesses.tried(None)) is not None:
        return found
    run = _SplittingRun(SplitProgram(program, settings), settings)
    return concluded(lambda: run.iterate(guesses), run.solution, settings.budget)


class _Guesses:
    """Each new y that the caller guesses gets one search for a complementary X."""

    def __init__(self, program: Program, settings: Settings) -> None:
        self._program = program
        self._settings = settings
        self._value = -math.inf
        self.due = math.inf if settings.guess is None else _FIRST_GUESS
        """The iteration after which a slow run should ask again."""

    def tried(self, iterate: Solution | None) -> Solution | None:
        if iterate is not None:
            self.due = _GUESS_SPACING * iterate.iterations
        if (guess := self._settings.guess) is None or (dual := guess(iterate)) is None:
            return None
        value = float(self._program.rhs @ dual)
        if math.isclose(value, self._value, rel_tol=_SAME_VALUE) or value < self._value:
            return None
        self._value = value
        return complementary_solution(self._program, self._settings, dual)


class _SplittingRun:
    def __init__(self, program: SplitProgram, settings: Settings) -> None:
        self.program = program
        self.settings = settings
        self.iterations = 0
        self.tolerance = SPLITTING.tolerance(settings)
        self.anderson = Anderson(len(program.cost), program.device)
        primal = program.nearest
        slack = program.cost
        weight = _FIRST_WEIGHT
        if (start := settings.start) is not None:
            primal = program.scaled_primal(start.factors)
            slack = program.cost - program.plane.adjoint(program.scaled_dual(start.dual))
        self.best = self.current = SplitIterate.at(program, primal - weight * slack, weight, 1e-2)
        self.imbalances: list[float] = []

    def iterate(self, guesses: _Guesses) -> Solution | Stopped:
        if self.program.packing.unmet.any():
            return Stopped.STALLED
        settings = self.settings
        # The next step may need an eigendecomposition too.
        reserve = 2 * self.program.finishing_seconds
        record = math.inf
        last_progress = 0
        while True:
            if self._error(self.current) <= self.tolerance:
                # The eigenvalues that were not followed may have a say.
                self.best = self.current = self._at(self.current.point, 0.0)
                if self._error(self.current) <= self.tolerance:
                    return Stopped.CONVERGED
            error = self._error(self.current)
            if error < self._error(self.best):
                self.best = self.current
            if error < 0.8 * record:
                record = error
                last_progress = self.iterations
            is_stuck = self.iterations - last_progress > max(_PATIENCE, self.iterations / 3)
            if is_stuck or math.isinf(error) or self.iterations >= settings.most_iterations:
                return Stopped.STALLED
            if self.iterations >= guesses.due and error > _SLOW_ERROR:
                found = guesses.tried(self.solution())
                if found is not None and found.status is SolverStatus.OPTIMAL:
                    return replace(found, iterations=self.iterations + found.iterations)
            self._balance()
            for _ in range(_STEPS_PER_LOOK):
                if stopped := settings.reason_to_stop(self.solution, reserve):
                    return stopped
                self._advance()

    def _error(self, iterate: SplitIterate) -> float:
        """Beside a value that (D) attains, the iterate's own y need not be accurate."""
        primal = iterate.values[0]
        attained = self.settings.attained
        if attained is None or math.isinf(iterate.error):
            return iterate.error
        gap = (abs(primal - attained) + iterate.residual_cost) / self.program.size_of(
            primal, attained
        )
        return min(iterate.error, max(gap, iterate.infeasibilities[0]))

    def _at(self, point: Array, tolerance: float, weight: float | None = None) -> SplitIterate:
        self.iterations += 1
        return SplitIterate.at(self.program, point, weight or self.current.weight, tolerance)

    def _advance(self) -> None:
        current = self.current
        plain = _RELAXATION * current.step
        tolerance = _PROJECTION_ERROR * current.length
        plain += current.point
        point = self.anderson.next(plain, current.step)
        self.current = self._at(point, tolerance)
        if point is not plain and not self.current.length < _WORST_GROWTH * current.length:
            self.anderson.forget()
            self.current = self._at(plain, tolerance)

    def _balance(self) -> None:
        """A smaller weight moves s faster, which the residual of (P) pays for."""
        current = self.current
        sizes = norm(current.primal), norm(current.weighted_slack) / current.weight
        primal, dual = np.divide(current.infeasibilities, np.maximum(sizes, 1e-3)) + 1e-20
        balance = _BALANCE if self.settings.attained is None else _BALANCE_IF_ATTAINED
        self.imbalances.append(math.log(primal / dual / balance))
        if len(self.imbalances) < _LOOKS_PER_WEIGHT:
            return
        factor = float(np.clip(np.exp(-np.mean(self.imbalances) / 2), 0.2, 5))
        self.imbalances = []
        if not 0.6 < factor < 1.6 and 1e-9 < factor * current.weight < 1e9:
            self.anderson.forget()
            point = current.primal - factor * current.weighted_slack
            self.current = self._at(
                point, _PROJECTION_ERROR * current.length, factor * current.weight
            )

    def solution(self, stopped: Stopped = Stopped.TIME_LIMIT) -> Solution:
        best = self.best
        attained = self.settings.attained
        error = self._error(best)
        is_optimal = stopped is Stopped.CONVERGED and error <= self.tolerance
        status = SolverStatus.OPTIMAL if is_optimal else SolverStatus.INACCURATE
        solution = best.solution(status, stopped, self.iterations)
        if attained is not None and is_optimal and error < best.error:
            return replace(solution, dual_value=attained, error=error)
        return solution
