"""Minimise <C, V V'> over V with unit rows, by overrelaxed coordinate descent.

Any V gives multipliers y_i = (C V V')_ii whose sum is the primal value. If C - Diag(y) + d I is
positive definite, y - d is dual feasible and the gap is n d. A Cholesky factorisation tests that,
so every solution returned is feasible on both sides, however early the run stops.
"""

import math

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats
from momentsos.linalg.definiteness import cholesky_succeeds
from momentsos.sdp.lowrank.kernels import relax_rows
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution, SolverStatus
from momentsos.stopping import Stopped

_FIRST_RANK = 24
_FIRST_SWEEPS = 32
_MOST_SWEEPS = 200_000
_WORK_PER_CALL = 3e8
"""Multiplications between two looks at the clock."""
_LEAST_SHIFT = 1e-13


def solve(program: Program, settings: Settings) -> Solution:
    state = _Descent(program, settings)
    try:
        while state.sweeps < _MOST_SWEEPS:
            goal = max(_FIRST_SWEEPS, int(1.3 * state.sweeps))
            while state.sweeps < goal:
                if stopped := settings.reason_to_stop(state.solution):
                    return state.solution(stopped)
                state.descend(goal)
            if solution := state.converged_solution():
                return solution
    except KeyboardInterrupt:
        return state.solution(Stopped.INTERRUPTED)
    return state.solution(Stopped.STALLED)


class _Descent:
    """The program scaled to a unit diagonal and entries of C up to 1, and the current V."""

    def __init__(self, program: Program, settings: Settings) -> None:
        fixed = program.fixed_diagonal()
        assert fixed is not None
        self.program, self.tolerance = program, settings.lowrank_tolerance
        self.constraints, coefficients = fixed
        self.lengths = np.sqrt(program.rhs[self.constraints] / coefficients)
        stretch = sparse.diags_array(self.lengths)
        cost = program.groups[0].combination(np.append(np.zeros(len(program.rhs)), 1.0))
        cost = sparse.csr_array(stretch @ cost @ stretch)
        self.diagonal = cost.diagonal()
        cost = sparse.csr_array(cost - sparse.diags_array(self.diagonal))
        self.scale = float(np.abs(cost.data).max(initial=0)) or 1.0
        self.cost = cost / self.scale
        self.pattern = self.cost.indptr.astype(np.int64), self.cost.indices.astype(np.uint32)
        self.size = len(self.lengths)
        # Some optimal X has a rank below sqrt(2 n) (Barvinok, Pataki); most have far less.
        self.sufficient_rank = 8 * math.ceil(math.sqrt(2 * self.size + 2) / 8)
        self.rng = np.random.default_rng(settings.seed)
        rank = min(_FIRST_RANK, self.sufficient_rank)
        self.factor = _unit_rows(self.rng.standard_normal((self.size, rank)))
        self.sweeps = 0

    def descend(self, goal: int) -> None:
        work = (self.cost.nnz + 4 * self.size) * self.factor.shape[1]
        end = min(goal, self.sweeps + math.ceil(_WORK_PER_CALL / work))
        # A problem that needs k sweeps is best served by a weight of 2 - O(1 / k).
        weights = 2 - 14 / (np.arange(self.sweeps, end) + 28)
        relax_rows(*self.pattern, self.cost.data, self.factor, weights)
        self.sweeps = end

    def converged_solution(self) -> Solution | None:
        """The solution if the gap has closed. Otherwise widen V if its rank is the obstacle."""
        multipliers, least = self._multipliers()
        allowed = 0.99 * self.tolerance * max(1.0, abs(self._value(multipliers))) / self.scale
        shift = min(allowed, self.tolerance * abs(multipliers.sum())) / self.size
        shift = max(shift, _LEAST_SHIFT)
        if least > -shift and self._is_feasible(multipliers - 0.99 * shift):
            return self._solution(multipliers, shift, Stopped.CONVERGED)
        # Converged within the span of V but not outside it: better directions need more columns.
        if least > -shift / 4 and self.factor.shape[1] < self.sufficient_rank:
            extra = 0.02 * self.rng.standard_normal((self.size, 8))
            self.factor = _unit_rows(np.hstack([self.factor, extra]))
        return None

    def solution(self, stopped: Stopped = Stopped.TIME_LIMIT) -> Solution:
        multipliers, least = self._multipliers()
        shift = max(-1.5 * least, 1e-9)
        while not self._is_feasible(multipliers - 0.99 * shift):
            shift *= 3
        return self._solution(multipliers, shift, stopped)

    def _multipliers(self) -> tuple[Floats, float]:
        """y, and the least Rayleigh quotient of C - Diag(y) on the span of V."""
        gradient = self.cost @ self.factor
        multipliers = np.einsum("ik,ik->i", gradient, self.factor)
        gradient -= multipliers[:, None] * self.factor
        weights, axes = np.linalg.eigh(self.factor.T @ self.factor)
        kept = weights > 1e-10 * weights[-1]
        whitening = axes[:, kept] / np.sqrt(weights[kept])
        projected = whitening.T @ (self.factor.T @ gradient) @ whitening
        return multipliers, float(np.linalg.eigvalsh(projected)[0])

    def _is_feasible(self, multipliers: Floats) -> bool:
        return cholesky_succeeds(sparse.csr_array(self.cost - sparse.diags_array(multipliers)))

    def _value(self, multipliers: Floats) -> float:
        return float(self.scale * multipliers.sum() + self.diagonal.sum() + self.program.offset)

    def _solution(self, multipliers: Floats, shift: float, stopped: Stopped) -> Solution:
        dual = np.empty(self.size)
        dual[self.constraints] = self.scale * (multipliers - shift) + self.diagonal
        primal_value, dual_value = self._value(multipliers), self._value(multipliers - shift)
        error = (primal_value - dual_value) / max(1.0, abs(primal_value))
        return Solution(
            status=SolverStatus.OPTIMAL if error <= self.tolerance else SolverStatus.INACCURATE,
            stopped=stopped,
            factors=((self.lengths[:, None] * self.factor)[None],),
            free=np.zeros(0),
            dual=dual / self.program.rhs,
            primal_value=primal_value,
            dual_value=dual_value,
            error=error,
            iterations=self.sweeps,
        )


def _unit_rows(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))
