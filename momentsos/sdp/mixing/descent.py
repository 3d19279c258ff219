"""Minimise <C, V V'> over V with unit rows, by overrelaxed coordinate descent.

Any V gives multipliers y_i = (C V V')_ii whose sum is the primal value. If C - Diag(y) + d I is
positive definite, y - d is dual feasible and the gap is n d. A Cholesky factorisation tests that,
so the multipliers returned are feasible however early the run stops.
"""

import math
from functools import partial

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats
from momentsos.linalg.devices import Device
from momentsos.rigorous.definiteness import cholesky_succeeds
from momentsos.sdp.mixing.colouring import ColouredSweeps
from momentsos.sdp.mixing.kernels import relax_rows

_WORK_PER_CALL = 3e8
"""Multiplications between two looks at the clock."""
_LEAST_SHIFT = 1e-13


def sufficient_rank(constraints: int) -> int:
    """Some optimal X has a rank below sqrt(2 m) (Barvinok, Pataki); most have far less."""
    return 8 * math.ceil(math.sqrt(2 * constraints + 2) / 8)


def unit_rows(matrix: Floats) -> Floats:
    """The matrix with each row divided by its length."""
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))


def widened(factor: Floats, rng: np.random.Generator, columns: int = 8) -> Floats:
    """The factor with some more columns of small random entries, and unit rows again."""
    return unit_rows(np.hstack([factor, 0.02 * rng.standard_normal((len(factor), columns))]))


class Descent:
    """The sweeps for one cost. They change `factor` in place."""

    def __init__(
        self, cost: sparse.csr_array, factor: Floats, rng: np.random.Generator, device: Device
    ) -> None:
        self.cost = cost
        self.factor = factor
        self.rng = rng
        self.sweeps = 0
        pattern = cost.indptr.astype(np.int64), cost.indices.astype(np.uint32)
        self._sweep = ColouredSweeps.of(cost, device) or partial(relax_rows, *pattern, cost.data)

    def descend(self, goal: int) -> None:
        """Sweep toward `goal` sweeps in all, for a short while."""
        work = (self.cost.nnz + 4 * len(self.factor)) * self.factor.shape[1]
        end = min(goal, self.sweeps + math.ceil(_WORK_PER_CALL / work))
        # A problem that needs k sweeps is best served by a weight of 2 - O(1 / k).
        weights = 2 - 14 / (np.arange(self.sweeps, end) + 28)
        self._sweep(self.factor, weights)
        self.sweeps = end

    @property
    def value(self) -> float:
        """<C, V V'> at the present V."""
        return float(np.vdot(self.cost @ self.factor, self.factor))

    def multipliers_within(self, gap: float) -> Floats | None:
        """Feasible multipliers at most `gap` below the value. If rank is the obstacle, widen V."""
        multipliers, least = self._multipliers()
        shift = max(gap / len(multipliers), _LEAST_SHIFT)
        if least > -shift and self._is_feasible(multipliers - 0.99 * shift):
            return multipliers - shift
        # Converged within the span of V but not outside it: better directions need more columns.
        if least > -shift / 4 and self.factor.shape[1] < sufficient_rank(len(multipliers)):
            self.factor = widened(self.factor, self.rng)
        return None

    def feasible_multipliers(self) -> Floats:
        """The best feasible multipliers that there is time to find."""
        multipliers, least = self._multipliers()
        shift = max(-1.5 * least, 1e-9)
        while not self._is_feasible(multipliers - 0.99 * shift) and math.isfinite(shift):
            shift *= 3
        return multipliers - shift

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
