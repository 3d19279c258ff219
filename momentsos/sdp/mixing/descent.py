"""Minimise <C, V V'> over V with unit rows, by overrelaxed coordinate descent.

Any V gives multipliers y_i = (C V V')_ii whose sum is the primal value. If C - Diag(y) + d I is
positive definite, y - d is dual feasible and the gap is n d. A Cholesky factorisation tests that,
so the multipliers returned are feasible however early the run stops. Until a test has passed,
they are those that make the diagonal dominant, which need no test.
"""

import math
from contextlib import suppress

import numpy as np
from scipy import sparse
from scipy.linalg import eigvalsh_tridiagonal

from momentsos.arrays import Floats
from momentsos.linalg.devices import Device
from momentsos.runtime.budget import UNAFFORDABLE, checkpoint
from momentsos.sdp.feasibility import DefinitenessTest
from momentsos.sdp.mixing.colouring import ColouredSweeps
from momentsos.sdp.mixing.kernels import relax_rows

_WORK_PER_CALL = 1e9
"""Multiplications between two looks at the clock."""
_LEAST_SHIFT = 1e-13
"""A smaller one is lost in the rounding errors of a cost with entries up to 1."""
_DOMINANCE = 1 + 1e-6
"""Enough for the rounding errors of a proof."""
_LANCZOS_STEPS = 300
_LANCZOS_WORK = 1e8
"""Multiplications, beyond which it takes fewer steps."""
LARGE = 5000
"""From this size on, even a first test may be slow enough to be worth predicting."""
_FINEST_IN_SINGLE = 5e-7
_MOST_SWEEPS_IN_SINGLE = 5000
"""A large factor moves in single precision, down to that tolerance and for so many sweeps."""


def sufficient_rank(constraints: int) -> int:
    """Some optimal X has a rank below sqrt(2 m) (Barvinok, Pataki); most have far less."""
    return 8 * math.ceil(math.sqrt(2 * constraints + 2) / 8)


def unit_rows(matrix: Floats) -> Floats:
    """The matrix with each row divided by its length."""
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))


def widened(factor: Floats, rng: np.random.Generator, columns: int = 8) -> Floats:
    """The factor with some more columns of small random entries, and unit rows again."""
    checkpoint(size=4 * factor.nbytes, what="a factor of higher rank")
    return unit_rows(np.hstack([factor, 0.02 * rng.standard_normal((len(factor), columns))]))


class Descent:
    """The sweeps for one cost. They change `factor` in place."""

    def __init__(
        self,
        cost: sparse.csr_array,
        factor: Floats,
        rng: np.random.Generator,
        device: Device,
        test: DefinitenessTest,
        tolerance: float,
    ) -> None:
        self.cost = cost
        self.factor = factor
        self.rng = rng
        self.sweeps = 0
        self._test = test
        self._feasible: Floats = -_DOMINANCE * (abs(cost) @ np.ones(len(factor))) - _LEAST_SHIFT
        pattern = cost.indptr.astype(np.int64), cost.indices.astype(np.uint32)
        self._is_single = len(factor) >= LARGE and tolerance >= _FINEST_IN_SINGLE
        self._pattern = pattern
        self._coloured = ColouredSweeps.of(cost, device)

    def descend(self, goal: int) -> None:
        """Sweep toward `goal` sweeps in all, for a short while."""
        work = (self.cost.nnz + 4 * len(self.factor)) * self.factor.shape[1]
        end = min(goal, self.sweeps + math.ceil(_WORK_PER_CALL / work))
        # A problem that needs k sweeps is best served by a weight of 2 - O(1 / k).
        weights = 2 - 14 / (np.arange(self.sweeps, end) + 28)
        if self._coloured is not None:
            self._coloured(self.factor, weights)
        else:
            is_single = self._is_single and end <= _MOST_SWEEPS_IN_SINGLE
            values = self.cost.data.astype(np.float32 if is_single else np.float64, copy=False)
            relax_rows(*self._pattern, values, self.factor, weights)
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
        with suppress(*UNAFFORDABLE):
            if self._test.is_affordable:
                self._improve_feasible()
        return self._feasible

    def _improve_feasible(self) -> None:
        multipliers, least = self._multipliers()
        shift = max(-1.5 * least, 1e-9)
        if self._test.is_large:
            shift = max(shift, -1.1 * _least_ritz_value(self._slack(multipliers)))
        while self._test.is_affordable and (multipliers - shift).sum() > self._feasible.sum():
            if self._test.passes(self._slack(multipliers - 0.99 * shift)):
                self._feasible = multipliers - shift
            else:
                shift *= 3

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
        slack = self._slack(multipliers)
        may_be_slow = self._test.is_slow or len(multipliers) >= LARGE
        if may_be_slow and _least_ritz_value(slack) < 0:
            return False
        return self._test.passes(slack)

    def _slack(self, multipliers: Floats) -> sparse.csr_array:
        return sparse.csr_array(self.cost - sparse.diags_array(multipliers))


def _least_ritz_value(matrix: sparse.csr_array) -> float:
    """An estimate of the least eigenvalue from above, by Lanczos's method."""
    vector = unit_rows(np.random.default_rng(0).standard_normal((1, matrix.shape[0])))[0]
    previous = np.zeros_like(vector)
    diagonal: list[float] = []
    beside = [0.0]
    while len(diagonal) < min(_LANCZOS_STEPS, 1 + _LANCZOS_WORK / (matrix.nnz + 1)):
        checkpoint()
        image = matrix @ vector - beside[-1] * previous
        diagonal.append(float(image @ vector))
        image -= diagonal[-1] * vector
        beside.append(float(np.linalg.norm(image)))
        if not beside[-1] > _LEAST_SHIFT:
            break
        previous = vector
        vector = image / beside[-1]
    return float(eigvalsh_tridiagonal(diagonal, beside[1:-1], check_finite=False)[0])
