"""The low-rank solver for cascades: L-BFGS on the spheres, and then a y that is tested feasible."""

import math
from collections import deque
from contextlib import suppress

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats
from momentsos.rigorous.definiteness import provable_share
from momentsos.runtime.budget import UNAFFORDABLE, Stopped
from momentsos.sdp.cascade import CASCADE
from momentsos.sdp.cascade.spheres import Spheres
from momentsos.sdp.feasibility import DefinitenessTest
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution, SolverStatus, concluded
from momentsos.sdp.structure import Cascade, cascade_of

_FIRST_RANK = 16
_MEMORY = 5
_MOST_STEPS = 4000
_STEPS_PER_RANK_CHECK = 50
_SETTLED = 1e-11
"""A relative gradient below this is rounding error."""


def solve(program: Program, settings: Settings) -> Solution:
    """Descend on the spheres of a cascade until a feasible y closes the gap."""
    cascade = cascade_of(program)
    assert cascade is not None
    run = _CascadeRun(program, cascade, settings)
    return concluded(run.descend, run.solution, settings.budget)


class _CascadeRun:
    def __init__(self, program: Program, cascade: Cascade, settings: Settings) -> None:
        self.program = program
        self.cascade = cascade
        self.settings = settings
        self.tolerance = CASCADE.tolerance(settings)
        self.block = program.groups[0]
        self.rng = np.random.default_rng(settings.seed)
        cost = self.block.combination(np.append(np.zeros(len(program.rhs)), 1.0))
        self.spheres = Spheres(cascade, cost)
        self.depth = int(cascade.levels.max()) + 0.5
        self.point = self.spheres.at(self.rng.standard_normal((self.block.size, _FIRST_RANK)))
        self.history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
        self.steps = 0
        self.test = DefinitenessTest(settings, self.block.size)
        self.last_feasible = np.zeros(len(program.rhs))
        """The y of the last test that passed."""
        self.share = provable_share(self.block.size)

    def descend(self) -> Solution | Stopped:
        strictness = 0.1
        while self.steps < _MOST_STEPS:
            if stopped := self.test.reason_to_stop(self.solution):
                return stopped
            has_moved = self._step()
            size = abs(self.point.cost) or 1.0
            spare = (self.point.cost + self.program.offset - self.settings.goal) / size
            loss = min(max(self.tolerance / 2, spare / 2), 0.1)
            residual = self._residual()
            is_settled = not has_moved or not residual > _SETTLED
            if is_settled or residual < strictness * loss:
                if (dual := self._feasible_dual(loss)) is not None:
                    return self._solution(dual, Stopped.CONVERGED)
                strictness /= 10
            if is_settled or self.steps % _STEPS_PER_RANK_CHECK == 0:
                has_widened = self._widen()
                if is_settled and not has_widened:
                    break
        return Stopped.STALLED

    def _scaled(self, gradient: Floats) -> Floats:
        curvatures = self.point.curvatures
        return np.asarray(gradient / (curvatures + 1e-12 * curvatures.mean() + 1e-290))

    def _residual(self) -> float:
        """The relative size of the gradient, and so about the error of the multipliers."""
        gradient = self.point.gradient
        size = abs(self.point.cost) or 1.0
        return math.sqrt(np.vdot(gradient, self._scaled(gradient)) / size)

    def _step(self) -> bool:
        point = self.point
        history = self.history
        search = self.point.gradient
        shares = []
        self.steps += 1
        for move, change, curvature in reversed(history):
            shares.append(np.vdot(move, search) / curvature)
            search = search - shares[-1] * change
        search = self._scaled(search)
        if history:
            search *= history[-1][2] / np.vdot(history[-1][1], self._scaled(history[-1][1]))
        for (move, change, curvature), share in zip(history, reversed(shares), strict=True):
            search += (share - np.vdot(change, search) / curvature) * move
        for length in 0.3 ** np.arange(8):
            trial = self.spheres.at(point.directions - length * search)
            if trial.cost < point.cost + 1e-14 * abs(point.cost):
                move = trial.directions - point.directions
                change = trial.gradient - point.gradient
                self.point = trial
                if (curvature := float(np.vdot(move, change))) > 0:
                    history.append((move, change, curvature))
                else:
                    history.clear()
                return True
        had_history = bool(history)
        history.clear()
        return had_history

    def _widen(self) -> bool:
        """A local minimum is the global one if V has columns to spare."""
        directions = self.point.directions
        weights = np.linalg.eigvalsh(np.nan_to_num(directions.T @ directions))
        if weights[1] < 1e-4 * weights[-1] or len(weights) ** 2 > 2 * len(self.program.rhs):
            return False
        sizes = np.linalg.norm(directions, axis=1, keepdims=True)
        fresh = 0.03 * sizes * self.rng.standard_normal((len(directions), 8))
        self.point = self.spheres.at(np.hstack([directions, fresh]))
        self.history.clear()
        return True

    def _feasible_dual(self, loss: float) -> Floats | None:
        """A y that is about that share worse than the point, if its S is definite with room."""
        growth = max((1 + loss) ** (1 / self.depth), 1 + 4 * self.share)
        dual = self.spheres.dual(self.point, growth)
        slack = self.block.combination(np.append(-dual, 1.0))
        slack = sparse.csr_array(slack - sparse.diags_array(self.share * slack.diagonal()))
        return dual if np.isfinite(dual).all() and self.test.passes(slack) else None

    def solution(self, stopped: Stopped = Stopped.TIME_LIMIT) -> Solution:
        loss = 10 * max(self.tolerance, self._residual())
        with suppress(*UNAFFORDABLE):
            while loss < 1e30 and self.test.is_affordable:
                if (dual := self._feasible_dual(loss)) is not None:
                    self.last_feasible = dual
                    break
                loss *= 5 + 3 * loss
        return self._solution(self.last_feasible, stopped)

    def _solution(self, dual: Floats, stopped: Stopped) -> Solution:
        program = self.program
        point = self.point
        values = point.cost + program.offset, float(program.rhs @ dual) + program.offset
        error = abs(values[0] - values[1]) / (abs(values[0]) or 1.0)
        is_optimal = error <= 2 * self.tolerance
        slacks = (np.zeros((group.count, 1, 1)) for group in program.groups[1:])
        return Solution(
            status=SolverStatus.OPTIMAL if is_optimal else SolverStatus.INACCURATE,
            stopped=stopped,
            factors=(point.factor[None], *slacks),
            free=np.zeros(0),
            dual=dual,
            primal_value=values[0],
            dual_value=values[1],
            error=error,
            iterations=self.steps,
        )
