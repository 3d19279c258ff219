"""An infeasible primal-dual path-following method with Mehrotra's predictor and corrector."""

from dataclasses import replace

import numpy as np

from momentsos.linalg.batched import least_eigenvalue
from momentsos.sdp.interior.iterate import Definite, Iterate
from momentsos.sdp.interior.newton import Direction, NewtonSystem, moved
from momentsos.sdp.interior.scaled import Blocks, ScaledProgram, inner
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution, SolverStatus
from momentsos.stopping import Stopped

_MOST_ITERATIONS = 150
_PATIENCE = 8
"""Iterations without progress by any measure, after which the run has stalled."""


def solve(program: Program, settings: Settings) -> Solution:
    scaled = ScaledProgram(program)
    run = _Run(Iterate.first(scaled), settings)
    if scaled.elimination.ray is not None:
        blank = run.best.solution(SolverStatus.DUAL_INFEASIBLE, Stopped.CONVERGED, 0)
        factors = tuple(np.zeros_like(factor) for factor in blank.factors)
        return replace(blank, factors=factors, free=scaled.elimination.ray)
    try:
        with np.errstate(all="ignore"):
            return run.follow_path()
    except np.linalg.LinAlgError:
        return run.solution(Stopped.STALLED)
    except KeyboardInterrupt:
        return run.solution(Stopped.INTERRUPTED)


class _Run:
    def __init__(self, first: Iterate, settings: Settings) -> None:
        self.settings = settings
        self.current = self.best = first
        self.regularization = 0.0
        self.records = np.full(5, np.inf)
        self.last_progress = 0

    def follow_path(self) -> Solution:
        while self.best.error > self.settings.interior_tolerance:
            for status, error in self.current.ray_errors.items():
                if error <= self.settings.ray_tolerance:
                    return self.current.solution(status, Stopped.CONVERGED, self.current.number)
            if self._has_stalled():
                return self.solution(Stopped.STALLED)
            if stopped := self.settings.reason_to_stop(self.solution):
                return self.solution(stopped)
            self.current = self._next()
            if self._is_best(self.current):
                self.best = self.current
        return self.solution(Stopped.CONVERGED)

    def solution(self, stopped: Stopped = Stopped.TIME_LIMIT) -> Solution:
        settings, status = self.settings, SolverStatus.INACCURATE
        if self.best.error <= max(settings.acceptable_error, settings.interior_tolerance):
            status = SolverStatus.OPTIMAL
            stopped = Stopped.CONVERGED if stopped is Stopped.STALLED else stopped
        return self.best.solution(status, stopped, self.current.number)

    def _is_best(self, iterate: Iterate) -> bool:
        if iterate.error < self.best.error:
            return True
        # Far from the optimum the relative gap says little, and feasibility is what counts.
        return self.best.error > 1 and iterate.infeasibility <= max(self.best.infeasibility, 1e-9)

    def _has_stalled(self) -> bool:
        current = self.current
        measures = np.array(
            [
                current.error,
                max(current.infeasibility, 1e-9),
                current.complementarity if self.best.error > 1e-2 else np.inf,
                *current.ray_errors.values(),
            ]
        )
        improved = measures < 0.9 * self.records
        if improved.any():
            self.records[improved], self.last_progress = measures[improved], current.number
        patience = 2 if self.best.error <= self.settings.acceptable_error else _PATIENCE
        return current.number >= min(_MOST_ITERATIONS, self.last_progress + patience)

    def _next(self) -> Iterate:
        current = self.current
        system = NewtonSystem(current, self.regularization)
        self.regularization = system.regularization

        predictor = system.direction(0.0, None)
        primal_step, dual_step = _step_lengths(system, predictor, 1.0)
        predicted = inner(
            moved(current.primal.blocks, predictor.primal, primal_step),
            moved(current.slack.blocks, predictor.slack, dual_step),
        )
        # A short predictor step means a poorly centred point: centre more, and keep further in.
        shortest = min(primal_step, dual_step)
        reduction = min(1.0, max(predicted / current.complementarity, 0.0))
        centring = reduction ** max(1.0, 3 * shortest**2)

        target = centring * current.complementarity / current.program.order
        corrector = system.direction(target, predictor)
        primal_step, dual_step = _step_lengths(system, corrector, 0.9 + 0.09 * shortest)
        primal, _ = _advance(current.primal, corrector.primal, primal_step)
        slack, dual_step = _advance(current.slack, corrector.slack, dual_step)
        dual = current.dual + dual_step * corrector.dual
        return Iterate(current.program, primal, dual, slack, current.number + 1)


def _step_lengths(system: NewtonSystem, direction: Direction, share: float) -> tuple[float, float]:
    """That share of the way to the boundary of the cone, and at most 1, for X and for S."""
    primal = min(map(least_eigenvalue, system.primal_whitening, direction.primal))
    slack = min(map(least_eigenvalue, system.slack_whitening, direction.slack))
    return share / max(-primal, share), share / max(-slack, share)


def _advance(point: Definite, direction: Blocks, length: float) -> tuple[Definite, float]:
    """Step, and back off if rounding or an estimated length has left the cone."""
    for _ in range(12):
        if (advanced := Definite.of(moved(point.blocks, direction, length))) is not None:
            return advanced, length
        length *= 0.7
    raise np.linalg.LinAlgError
