"""A strictly interior point (X, u, y, S), its residuals, and how good it is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentsos.linalg.batched import cholesky, eigh_each, transposed
from momentsos.linalg.devices import Array, norm, on_host
from momentsos.runtime.budget import Stopped
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.interior.scaled import ScaledProgram
from momentsos.sdp.solution import Solution, SolverStatus, Start

_FIRST_PRIMAL = 1.0
_FIRST_SLACK = 10.0
_WARMTH = 0.99
"""A warm start goes this share of the way to the guess, and so stays inside the cone."""


@dataclass(frozen=True)
class Definite:
    """A vector whose blocks are positive definite, with their Cholesky factors."""

    vector: Array
    factors: list[Array]

    @staticmethod
    def of(cones: Cones, vector: Array) -> Definite:
        """Raises LinAlgError if a block is not positive definite."""
        return Definite(vector, cones.blockwise(cholesky, vector))


@dataclass(frozen=True)
class Iterate:
    """The point after `number` steps, in the scaled program's units."""

    program: ScaledProgram
    primal: Definite
    dual: Array
    slack: Definite
    number: int

    @staticmethod
    def first(program: ScaledProgram, start: Start | None) -> Iterate:
        """Multiples of the identity, or a point most of the way from there to `start`."""
        cones = program.cones
        primal = _FIRST_PRIMAL * cones.identity()
        slack = _FIRST_SLACK * cones.identity()
        dual = np.zeros_like(program.rhs)
        put = cones.device.put
        if start is not None:
            dual = put(start.dual / (cones.row_scales * program.cost_scale))
            near_primal = cones.joined([put(factor @ factor.mT) for factor in start.factors])
            near_slack = cones.joined(
                cones.blockwise(_absolute, program.cost - cones.adjoint(dual))
            )
            primal += _WARMTH * (near_primal / program.rhs_scale - primal)
            slack += _WARMTH * (near_slack - slack)
            dual *= _WARMTH
        return Iterate(program, Definite.of(cones, primal), dual, Definite.of(cones, slack), 0)

    @cached_property
    def primal_residual(self) -> Array:
        """b - A(X) - B u."""
        return self.program.rhs - self.program.cones.apply(self.primal.vector)

    @cached_property
    def dual_residual(self) -> Array:
        """C - A*(y) - S, and then f - B'y."""
        return self.program.cost - self.program.cones.adjoint(self.dual) - self.slack.vector

    @cached_property
    def complementarity(self) -> float:
        """<X, S>, which is the gap at a feasible point."""
        return float(self.primal.vector @ self.slack.vector)

    @cached_property
    def primal_objective(self) -> float:
        """<C, X> + f'u."""
        return float(self.program.cost @ self.primal.vector)

    @cached_property
    def dual_objective(self) -> float:
        """b'y."""
        return float(self.program.rhs @ self.dual)

    @cached_property
    def dual_infeasibility(self) -> float:
        """The norm of the residual of (D)."""
        return norm(self.dual_residual)

    @cached_property
    def infeasibility(self) -> float:
        """The larger of the norms of the two residuals."""
        return max(norm(self.primal_residual), self.dual_infeasibility)

    @cached_property
    def error(self) -> float:
        """The largest relative residual, or gap in the user's units.

        The gap is <X, S> - y'r + <X, R> for residuals r and R. Its parts are added in absolute
        value, because they can cancel while both objectives are far from the optimum.
        """
        gap = (
            self.complementarity
            + abs(float(self.dual @ self.primal_residual))
            + abs(float(self.primal.vector @ self.dual_residual))
        )
        program = self.program
        values = program.value(self.primal_objective), program.value(self.dual_objective)
        unit = program.rhs_scale * program.cost_scale
        return max(
            self.infeasibility, unit * gap / program.settings.size_of(*values, least=min(1.0, unit))
        )

    @cached_property
    def ray_errors(self) -> dict[SolverStatus, float]:
        """How far the point, as a direction, is from showing each kind of infeasibility."""
        of_dual = norm(self.program.cost - self.dual_residual)
        of_primal = norm(self.program.rhs - self.primal_residual)
        gain = self.dual_objective
        saving = -self.primal_objective
        return {
            SolverStatus.PRIMAL_INFEASIBLE: of_dual / gain if gain > 1 else np.inf,
            SolverStatus.DUAL_INFEASIBLE: of_primal / saving if saving > 1 else np.inf,
        }

    def solution(self, status: SolverStatus, stopped: Stopped, iterations: int) -> Solution:
        """This point in the user's units."""
        program = self.program
        cones = self.program.cones
        return Solution(
            status=status,
            stopped=stopped,
            factors=tuple(
                program.rhs_scale**0.5 * on_host(factor) for factor in self.primal.factors
            ),
            free=program.rhs_scale * cones.free_scales * on_host(self.primal.vector[cones.cells :]),
            dual=program.cost_scale * cones.row_scales * on_host(self.dual),
            primal_value=program.value(self.primal_objective),
            dual_value=program.value(self.dual_objective),
            error=self.error,
            iterations=iterations,
        )


def _absolute(stack: Array) -> Array:
    values, vectors = eigh_each(stack)
    return (vectors * np.abs(values)[:, None, :]) @ transposed(vectors)
