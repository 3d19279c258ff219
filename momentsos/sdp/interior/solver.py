"""An infeasible primal-dual path-following method with Mehrotra's predictor and corrector."""

import math
from contextlib import nullcontext

from momentsos.runtime.budget import Stopped
from momentsos.runtime.steps import checkpoint_if_large
from momentsos.runtime.threads import one_thread
from momentsos.sdp.interior import INTERIOR, block_flops
from momentsos.sdp.interior.iterate import Iterate, first_vectors
from momentsos.sdp.interior.newton import MOST_REFINEMENTS, Task
from momentsos.sdp.interior.scaled import ScaledProgram
from momentsos.sdp.interior.spaces import Stepper
from momentsos.sdp.program import Program
from momentsos.sdp.rates import current_machine
from momentsos.sdp.solution import Settings, Solution, SolverStatus, concluded
from momentsos.sdp.transforms.face import Face

_MOST_ITERATIONS = 150
_MOST_EXTRA_CORRECTORS = 4
_MOST_REFINEMENTS_IN_SINGLE = 4
"""A direction that needs more shows that single precision has run out."""
_LARGE_BLOCK = 150
_LARGE_FRONT = 1200
"""Below both sizes, the threads of BLAS cost more than they save."""
_LEAST_SHARE_OF_ESTIMATE = 0.6
"""An iteration on sparse blocks can be this much quicker than its estimate."""
_PATIENCE = 8
"""Iterations without progress by any measure, after which the run has stalled."""
_NEAR = 4
"""Within this multiple of an error that the caller can neglect, the run ends once directions lose
their accuracy. The iterations after that cost three times as much, and gain little."""


def solve(program: Program, settings: Settings) -> Solution:
    """Follow the central path to an optimum or a ray, and give the best iterate otherwise."""
    flops = sum(count * block_flops(size) for size, count in program.blocks.items())
    if settings.device == "cpu":
        checkpoint_if_large(
            _LEAST_SHARE_OF_ESTIMATE * flops / current_machine().flops, 0.0, "a first iteration"
        )
    run = _InteriorRun(Face(program), settings)
    largest_block = max(program.blocks, default=0)
    is_fine = largest_block < _LARGE_BLOCK and run.schur.largest_front < _LARGE_FRONT
    with one_thread() if is_fine else nullcontext():
        return concluded(run.follow_path, run.solution, settings.budget)


class _InteriorRun:
    def __init__(self, face: Face, settings: Settings) -> None:
        self.face = face
        self.settings = settings
        program = face.program
        scaled = ScaledProgram(program, settings)
        cones = scaled.cones
        flops = sum(group.count * block_flops(group.size) for group in program.groups)
        self.stepper = stepper = Stepper.of(program, cones, flops)
        self.schur = stepper.schur
        spare = int(self.schur.flops / (flops / 2 + 3e6) / 3)
        self.task = Task(
            rhs=scaled.rhs,
            cost=scaled.cost,
            cells=cones.cells,
            order=cones.order,
            free_weight=float(settings.free_weight or 0.0),
            extra_correctors=min(_MOST_EXTRA_CORRECTORS, spare),
        )
        vectors = first_vectors(scaled, None if face.is_proper else settings.start)
        first = stepper.point_at(stepper.space, self.task, *vectors)
        self.current = self.best = Iterate(scaled, first, 0)
        self.records = [math.inf] * 5
        self.last_progress = 0
        self.is_refined_in_vain = False
        self.tolerance = INTERIOR.tolerance(settings)

    def follow_path(self) -> Solution | Stopped:
        seconds = 0.0
        while self.best.error > self.tolerance:
            for status, error in self.current.ray_errors.items():
                if error <= self.settings.ray_tolerance:
                    ray = self.current.solution(status, Stopped.CONVERGED, self.current.number)
                    return self.face.restore(ray)
            if self._has_stalled():
                return Stopped.STALLED
            if stopped := self.settings.reason_to_stop(self.solution, seconds):
                return stopped
            began = self.settings.budget.elapsed
            if not self._step():
                return Stopped.STALLED
            # The first step includes loading the kernels.
            seconds = self.settings.budget.elapsed - began if self.current.number > 1 else 0.0
            if self._is_best(self.current):
                self.best = self.current
        return Stopped.CONVERGED

    def solution(self, stopped: Stopped = Stopped.TIME_LIMIT) -> Solution:
        status = SolverStatus.INACCURATE
        if self.best.error <= max(self.settings.acceptable_error, self.tolerance):
            status = SolverStatus.OPTIMAL
            stopped = Stopped.CONVERGED if stopped is Stopped.STALLED else stopped
        return self.face.restore(self.best.solution(status, stopped, self.current.number))

    def _is_best(self, iterate: Iterate) -> bool:
        if iterate.error < self.best.error:
            return True
        # Far from the optimum the relative gap says little, and feasibility is what counts.
        enough = max(self.best.point.infeasibility, 1e-9)
        return self.best.error > 1 and iterate.point.infeasibility <= enough

    def _has_stalled(self) -> bool:
        current = self.current
        point = current.point
        if not 0 < point.complementarity < math.inf and self.task.order:
            return True
        measures = (
            current.error,
            max(point.infeasibility, 1e-9),
            point.complementarity if self.best.error > 1e-2 else math.inf,
            *current.ray_errors.values(),
        )
        for number, measure in enumerate(measures):
            if measure < 0.9 * self.records[number]:
                self.records[number] = measure
                self.last_progress = current.number
        is_near = self.best.error <= _NEAR * self.settings.negligible_error
        if is_near and self.is_refined_in_vain:
            return True
        patience = 2 if self.best.error <= self.settings.acceptable_error else _PATIENCE
        return current.number >= min(_MOST_ITERATIONS, self.last_progress + patience)

    def _step(self) -> bool:
        """Whether one was possible."""
        current = self.current
        has_moved, point, refinements = self.stepper.next_point(
            self.stepper.space, self.task, current.point
        )
        self.is_refined_in_vain = refinements >= MOST_REFINEMENTS and not self.schur.is_single
        if self.schur.is_single and refinements > _MOST_REFINEMENTS_IN_SINGLE:
            self.schur.use_double()
        if has_moved:
            self.current = Iterate(current.program, point, current.number + 1)
        return has_moved
