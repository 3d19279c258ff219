"""The low-rank solver: X = V V' with unit rows.

The inequalities go into the cost with weights, which the method of multipliers finds. Whatever
the weights, the descent on that cost ends in a feasible point of (D).
"""

import numpy as np

from momentsos.arrays import Floats
from momentsos.linalg.devices import device_named
from momentsos.runtime.budget import Stopped
from momentsos.sdp.feasibility import DefinitenessTest
from momentsos.sdp.mixing import MIXING
from momentsos.sdp.mixing.descent import LARGE, Descent, sufficient_rank, unit_rows, widened
from momentsos.sdp.mixing.scaled import LEAST_LARGE, UnitProgram
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution, SolverStatus, concluded

_FIRST_RANK = 32
_FIRST_RANK_IF_LARGE = 48
"""Enough for most graphs. Columns are added where the rank is the obstacle."""
_MOST_WARM_RANK = 144
_FIRST_SWEEPS = 32
_MOST_SWEEPS = 200_000
_SWEEPS_PER_ROUND = 2000
"""Beyond these, a round of cuts settles for less: the next round gains more than accuracy does."""
_UPDATES_PER_ROUND = 10
_FIRST_UPDATES = 16
_MOST_UPDATES = 5000


def solve(program: Program, settings: Settings) -> Solution:
    """Solve a program with a fixed diagonal. The y that it gives is feasible in any case."""
    run = _MixingRun(UnitProgram(program), settings)
    iterate = run.with_inequalities if len(run.weights) else run.descend
    return concluded(iterate, run.solution, settings.budget)


class _MixingRun:
    def __init__(self, program: UnitProgram, settings: Settings) -> None:
        self.program = program
        self.settings = settings
        self.tolerance = MIXING.tolerance(settings)
        self.test = DefinitenessTest(settings, program.size)
        self.rng = np.random.default_rng(settings.seed)
        count = len(program.offsets)
        if (start := settings.start) is None:
            rank = _FIRST_RANK_IF_LARGE if program.size >= LARGE else _FIRST_RANK
            rank = min(rank, sufficient_rank(program.size + count))
            self.factor = unit_rows(self.rng.standard_normal((program.size, rank)))
            self.weights = np.zeros(count)
        else:
            self.factor = self._resized(unit_rows(start.factors[0][0]))
            self.weights = program.weights(start.dual)
        self.slacks = np.zeros(count)
        self.iterations = 0
        self.descent: Descent | None = None

    def _resized(self, factor: Floats) -> Floats:
        """On the principal axes that are in use, with a few to spare, or many if all are in use."""
        weights, axes = np.linalg.eigh(factor.T @ factor)
        used = int(np.count_nonzero(weights > 1e-3 * weights.mean()))
        spare = used // 2 if used == len(weights) and self.program.size >= LEAST_LARGE else 0
        rank = min(max(16, 8 * ((used + spare + 10) // 8)), _MOST_WARM_RANK)
        factor = factor @ axes[:, -rank:]
        return widened(factor, self.rng, rank - factor.shape[1])

    def with_inequalities(self) -> Solution | Stopped:
        from momentsos.sdp.mixing.multipliers import Multipliers  # compiles only where needed

        method = Multipliers(
            self.program, self.factor, self.weights, is_rough=self.settings.is_round
        )
        most = _UPDATES_PER_ROUND if self.settings.is_round else _MOST_UPDATES
        updates = 0
        while True:
            goal = min(most, max(_FIRST_UPDATES, int(1.5 * updates)))
            while updates < goal:
                if stopped := self.test.reason_to_stop(self.solution):
                    return stopped
                method.update(is_last=updates + 1 == goal)
                updates += 1
                self.iterations += 1
                self.descent = None
                self.factor = method.factor
                self.weights = method.weights
                self.slacks = method.slacks
            solution = self.descend(0.1 * float(self.weights @ np.abs(self.slacks)))
            if isinstance(solution, Stopped) or solution.status is SolverStatus.OPTIMAL:
                return solution
            if updates >= most:
                return solution if self.settings.is_round else Stopped.STALLED
            method.factor = self._resized(method.factor)

    def descend(self, affordable: float = 0.0) -> Solution | Stopped:
        """Solve for the current weights, to the tolerance or to the gap `affordable`."""
        descent = self._descent()
        program = self.program
        while descent.sweeps < _MOST_SWEEPS:
            goal = max(_FIRST_SWEEPS, int(1.3 * descent.sweeps))
            while descent.sweeps < goal:
                if stopped := self.test.reason_to_stop(self.solution):
                    return stopped
                descent.descend(goal)
            value = descent.value - float(self.weights @ program.offsets)
            size = self.settings.size_of(program.value(value), least=1.0)
            size = min(0.99 * size / program.scale, abs(value))
            gap = max(self.tolerance * size / (2 if len(self.weights) else 1), affordable)
            if self.settings.is_round:
                gap *= max(1.0, descent.sweeps / _SWEEPS_PER_ROUND) ** 2
            if (multipliers := descent.multipliers_within(gap)) is not None:
                return self._solution(multipliers, Stopped.CONVERGED)
        return Stopped.STALLED

    def _descent(self) -> Descent:
        if self.descent is None:
            cost = self.program.penalized_cost(self.weights)
            device = device_named(self.settings.device)
            factor = self.factor.copy()
            self.descent = Descent(cost, factor, self.rng, device, self.test, self.tolerance)
        return self.descent

    def solution(self, stopped: Stopped = Stopped.TIME_LIMIT) -> Solution:
        return self._solution(self._descent().feasible_multipliers(), stopped)

    def _solution(self, multipliers: Floats, stopped: Stopped) -> Solution:
        program = self.program
        weights = self.weights
        descent = self._descent()
        factor = self.factor if len(weights) else descent.factor
        primal_value = program.value(float(np.vdot(program.cost @ factor, factor)))
        dual_value = program.value(float(multipliers.sum() - weights @ program.offsets))
        gap = abs(primal_value - dual_value) / self.settings.size_of(primal_value, least=1.0)
        # A violation is harder to remove than it is costly, so it is judged ten times as mildly.
        error = max(gap, -0.1 * float(self.slacks.min(initial=0)))
        is_optimal = error <= self.tolerance and bool(self.iterations or not len(weights))
        return Solution(
            status=SolverStatus.OPTIMAL if is_optimal else SolverStatus.INACCURATE,
            stopped=stopped,
            factors=program.factors(factor, self.slacks),
            free=np.zeros(0),
            dual=program.dual(multipliers, weights),
            primal_value=primal_value,
            dual_value=dual_value,
            error=error,
            iterations=self.iterations or descent.sweeps,
        )
