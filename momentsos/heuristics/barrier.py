"""A local minimum by Newton's method on a barrier that infeasible points do not break.

A constraint c >= 0 with multiplier y costs the least, over s > 0, of
-mu log(s) - y (c - s) + rho (c - s)^2 / 2; an equality has s = 0. That is smooth everywhere, so the
method needs neither a feasible start nor independent gradients.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from momentsos.algebra import Factored
from momentsos.algebra.evaluation import evaluate, sparse_hessian, sparse_jacobian
from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import current_budget

_ROUNDS = 24
_STEPS_PER_ROUND = 60
_FIRST_MU = 0.1
_FIRST_RHO = 1e6
_LARGEST_PENALTY = 1e13


@dataclass
class Barrier:
    """`whole` lists the objective, `count` inequalities and the equalities, over their `scales`."""

    whole: Factored
    scales: Floats
    count: int
    free: Ints

    def minimized(self, point: Floats) -> Floats:
        """A local minimum near the point, or the last iterate if time runs out."""
        self.weights = np.zeros(self.whole.size - 1)
        self.mu = _FIRST_MU
        self.rho = _FIRST_RHO
        self.damping = 1e-4
        violation = np.inf
        budget = current_budget()
        for _ in range(_ROUNDS):
            for _ in range(_STEPS_PER_ROUND):
                point, is_done = self._step(point)
                if is_done or not budget.allows():
                    break
            pushes = self._terms(point)[1]
            previous = violation
            violation = np.abs(pushes - self.weights).max() / self.rho
            is_stuck = self.rho > 1e9 and violation > max(1e-5, 0.9 * previous)
            if max(violation, self.mu) < 1e-10 or is_stuck or not budget.allows():
                break
            self.weights = pushes
            self.mu = self.mu / 5
            self.rho = min(self.rho * (20 if violation > previous / 5 else 2), _LARGEST_PENALTY)
        return point

    def _terms(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The value; and by each constraint, minus its first derivative and its second."""
        values = evaluate(self.whole, point) / self.scales
        slacks = np.zeros(len(self.weights))
        shifted = (values[1:] - self.weights / self.rho)[: self.count]
        root = np.sqrt(shifted**2 + 4 * self.mu / self.rho)
        positive = np.where(
            shifted > 0, (shifted + root) / 2, 2 * self.mu / self.rho / (root - shifted)
        )
        slacks[: self.count] = positive
        bends = np.full(len(slacks), self.rho)
        bends[: self.count] = self.rho * self.mu / (self.mu + self.rho * positive**2)
        misses = values[1:] - slacks
        pushes = self.weights - self.rho * misses
        pushes[: self.count] = self.mu / positive
        value = values[0] + misses @ (self.rho / 2 * misses - self.weights)
        return float(value - self.mu * np.log(positive).sum()), pushes, bends

    def _step(self, point: Floats) -> tuple[Floats, bool]:
        value, pushes, bends = self._terms(point)
        weights = np.append(1.0, -pushes) / self.scales
        slopes = sparse_jacobian(self.whole, point)[:, self.free]
        downhill = -(weights @ slopes)
        matrix = slopes.T @ sparse.diags_array(np.append(0.0, bends) / self.scales**2) @ slopes
        matrix = (
            matrix + sparse_hessian(self.whole, point, weights)[self.free][:, self.free]
        ).toarray()
        while self.damping < 1e14 and np.isfinite(value):
            _, change, failed = lapack.dposv(matrix + self.damping * np.eye(len(matrix)), downhill)
            gain = float(change @ downhill)
            for length in [] if failed else 0.4 ** np.arange(5):
                trial = point.copy()
                trial[self.free] += length * change
                if (
                    gain < 1e-15 * abs(value)
                    or self._terms(trial)[0] <= value - 0.01 * length * gain
                ):
                    is_done = gain < self.mu / 10 and self.damping < 1
                    self.damping = max(self.damping / (8 if length == 1 else 1), 1e-10)
                    return trial, is_done
            self.damping = max(8 * self.damping, 1e-7)
        self.damping = 1.0
        return point, True
