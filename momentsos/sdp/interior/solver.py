"""An infeasible primal-dual path-following method with Mehrotra's predictor and corrector."""

from dataclasses import replace

import numpy as np

from momentsos.linalg.batched import least_eigenvalue
from momentsos.sdp.interior.face import Face
from momentsos.sdp.interior.iterate import Definite, Iterate
from momentsos.sdp.interior.newton import Direction, NewtonSystem, moved
from momentsos.sdp.interior.scaled import Blocks, ScaledProgram, inner
from momentsos.sdp.interior.schur import DenseSchur
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution, SolverStatus
from momentsos.stopping import Stopped

_MOST_ITERATIONS = 150
_MOST_EXTRA_CORRECTORS = 4
_MOST_REFINEMENTS_IN_SINGLE = 4
_PATIENCE = 8
"""Iterations without progress by any measure, after which the run has stalled."""


def solve(program: Program, settings: Settings) -> Solution:
    face = Face(program)
    scaled = ScaledProgram(face.program)
    run = _Run(face, Iterate.first(scaled), settings)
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
    def __init__(self, face: Face, first: Iterate, settings: Settings) -> None:
        self.face, self.settings = face, settings
        self.current = self.best = first
        self.schur = DenseSchur(first.program)
        cones = first.program.cones
        direction_flops = 3e6 + sum(
            cone.count * cone.size**2 * (20 * cone.size + 2000) for cone in cones
        )
        self.correctors = 1 + min(
            _MOST_EXTRA_CORRECTORS, int(self.schur.flops / direction_flops / 3)
        )
        self.records = np.full(5, np.inf)
        self.last_progress = 0

    def follow_path(self) -> Solution:
        while self.best.error > self.settings.interior_tolerance:
            for status, error in self.current.ray_errors.items():
                if error <= self.settings.ray_tolerance:
                    ray = self.current.solution(status, Stopped.CONVERGED, self.current.number)
                    return self.face.restore(ray)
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
        return self.face.restore(self.best.solution(status, stopped, self.current.number))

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
        system = NewtonSystem(current, self.schur)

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
        corrector, (primal_step, dual_step) = self._corrected(
            system, target, predictor, share=0.9 + 0.09 * shortest
        )
        if self.schur.is_single and system.most_refinements > _MOST_REFINEMENTS_IN_SINGLE:
            self.schur.use_double()
        primal, _ = _advance(current.primal, corrector.primal, primal_step)
        slack, dual_step = _advance(current.slack, corrector.slack, dual_step)
        dual = current.dual + dual_step * corrector.dual
        return Iterate(current.program, primal, dual, slack, current.number + 1)

    def _corrected(
        self, system: NewtonSystem, target: float, predictor: Direction, share: float
    ) -> tuple[Direction, tuple[float, float]]:
        """Where factoring M is the main cost, correct again for as long as the step grows."""
        direction = system.direction(target, predictor)
        steps = _step_lengths(system, direction, share)
        for _ in range(self.correctors - 1):
            if min(steps) > 0.97:
                break
            other = system.direction(target, direction)
            other_steps = _step_lengths(system, other, share)
            if sum(other_steps) < sum(steps) + 0.005 or min(other_steps) < min(steps):
                break
            direction, steps = other, other_steps
        return direction, steps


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
