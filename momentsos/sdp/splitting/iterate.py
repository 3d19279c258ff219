"""One evaluation of the Douglas-Rachford map, and how good its point is.

With the weight w, a vector z splits into x - w s, with x in the cone, s in its dual, and x's = 0.
The step is the projection of x + w (s - c) on the plane A x = b, less x. Its part across the plane
is the residual of (P), and its part along the plane is w times that of (D).
"""

import math
from dataclasses import dataclass
from functools import cached_property

from momentsos.linalg.devices import Array, norm
from momentsos.runtime.budget import Stopped
from momentsos.sdp.solution import Solution, SolverStatus
from momentsos.sdp.splitting.scaled import SplitProgram

_NEAR = 1e-2
_ENTRY_SHARE = 0.02
"""Once the error is below `_NEAR`, this share of the worst entry's error counts too."""


@dataclass(frozen=True)
class SplitIterate:
    """A point z, with w s, the step from it, and the multipliers of its projection on the plane."""

    program: SplitProgram
    point: Array
    weight: float
    weighted_slack: Array
    multipliers: Array
    step: Array

    @staticmethod
    def at(program: SplitProgram, point: Array, weight: float, tolerance: float) -> "SplitIterate":
        """`tolerance` is for the projection on the cone."""
        plane = program.plane
        slack = program.cone.negative_part(point, tolerance)
        step = slack - weight * program.cost
        reflected = point + slack
        reflected += step
        multipliers = plane.solve(program.rhs - plane.apply(reflected))
        step += plane.adjoint(multipliers)
        return SplitIterate(program, point, weight, slack, multipliers, step)

    @cached_property
    def length(self) -> float:
        """The norm of the step, which is 0 at a solution."""
        return norm(self.step)

    @cached_property
    def primal(self) -> Array:
        """x, which is the projection of z on the cone."""
        return self.point + self.weighted_slack

    @cached_property
    def _residual(self) -> tuple[Array, Array]:
        """b - A x, and the multipliers that project x on the plane."""
        residual = self.program.rhs - self.program.plane.apply(self.primal)
        return residual, self.program.plane.solve(residual)

    @cached_property
    def dual(self) -> Array:
        """The y for which c - A'y is nearest to s."""
        return (self.multipliers - self._residual[1]) / self.weight

    @cached_property
    def infeasibilities(self) -> tuple[float, float]:
        """The distances of x from the plane of (P), and of s from that of (D)."""
        across = abs(float(self._residual[0] @ self._residual[1]))
        along = max(self.length**2 - across, 1e-8 * across)
        return math.sqrt(across), math.sqrt(along) / self.weight

    @cached_property
    def values(self) -> tuple[float, float]:
        """Those of (P) and (D), in the user's units."""
        program = self.program
        primal = float(program.cost @ self.primal)
        dual = float(program.rhs @ self.dual)
        return program.value(primal), program.value(dual)

    @cached_property
    def residual_cost(self) -> float:
        """How far the value of (D) can exceed that of x, given a radius for y."""
        return float(abs(self._residual[0]) @ self.program.prices)

    @cached_property
    def error(self) -> float:
        """The parts of the gap are added in absolute value, because they can cancel."""
        (primal, dual) = self.values
        of_primal = self.program.unit * float(self.dual @ self._residual[0])
        gap = abs(primal - dual + of_primal) + max(abs(of_primal), self.residual_cost)
        # Conjugate gradients that stop short would understate the distance from the plane.
        unmet = 0.01 * norm(self._residual[0]) / (norm(self.program.rhs) or 1.0)
        error = max(*self.infeasibilities, unmet, gap / self.program.size_of(primal, dual))
        if not math.isfinite(primal + dual + self.length):
            return math.inf
        return error if error > _NEAR else max(error, _ENTRY_SHARE * self._worst_entry())

    def _worst_entry(self) -> float:
        """The largest residual beside its own entry's size. In a norm, one huge entry hides all."""
        program = self.program
        combination = self.program.plane.adjoint(self.dual)
        residual = program.cost - combination - self.weighted_slack / self.weight
        of_dual = abs(residual) / (abs(program.cost) + abs(combination) + program.usual_cost)
        of_primal = abs(self._residual[0]) / (abs(program.rhs) + program.usual_rhs)
        return max(float(shares.max()) if len(shares) else 0.0 for shares in (of_dual, of_primal))

    def solution(self, status: SolverStatus, stopped: Stopped, iterations: int) -> Solution:
        """This point in the user's units. Its factors cost an eigendecomposition of each block."""
        program = self.program
        return Solution(
            status=status,
            stopped=stopped,
            factors=program.unscaled_factors(program.cone.roots(self.point)),
            free=program.unscaled_free(self.point),
            dual=program.unscaled_dual(self.dual),
            primal_value=self.values[0],
            dual_value=self.values[1],
            error=self.error,
            iterations=iterations,
        )
