"""A strictly interior point (X, y, S), its residuals, and how good it is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentsos.arrays import Floats
from momentsos.linalg.batched import cholesky
from momentsos.sdp.interior.scaled import Blocks, ScaledProgram, inner, norm
from momentsos.sdp.solution import Solution, SolverStatus
from momentsos.stopping import Stopped


@dataclass(frozen=True)
class Definite:
    """A positive definite block-diagonal matrix with its Cholesky factor."""

    blocks: Blocks
    factors: Blocks

    @staticmethod
    def of(blocks: Blocks) -> Definite | None:
        factors = [factor for stack in blocks if (factor := cholesky(stack)) is not None]
        return Definite(blocks, factors) if len(factors) == len(blocks) else None

    @staticmethod
    def multiple_of_identity(program: ScaledProgram, multiple: float) -> Definite:
        identity = [cone.identity() for cone in program.cones]
        return Definite([multiple * i for i in identity], [multiple**0.5 * i for i in identity])


@dataclass(frozen=True)
class Iterate:
    program: ScaledProgram
    primal: Definite
    dual: Floats
    slack: Definite
    number: int

    @staticmethod
    def first(program: ScaledProgram) -> Iterate:
        return Iterate(
            program,
            Definite.multiple_of_identity(program, 1.0),
            np.zeros(len(program.rhs)),
            Definite.multiple_of_identity(program, 10.0),
            number=0,
        )

    @cached_property
    def primal_residual(self) -> Floats:
        return self.program.rhs - self.program.apply(self.primal.blocks)

    @cached_property
    def dual_residual(self) -> Blocks:
        parts = zip(
            self.program.cost, self.program.adjoint(self.dual), self.slack.blocks, strict=True
        )
        return [cost - combination - slack for cost, combination, slack in parts]

    @cached_property
    def complementarity(self) -> float:
        return inner(self.primal.blocks, self.slack.blocks)

    @cached_property
    def primal_objective(self) -> float:
        return inner(self.program.cost, self.primal.blocks)

    @cached_property
    def dual_objective(self) -> float:
        return float(self.program.rhs @ self.dual)

    @cached_property
    def infeasibility(self) -> float:
        return max(float(np.linalg.norm(self.primal_residual)), norm(self.dual_residual))

    @cached_property
    def error(self) -> float:
        """The largest relative residual, or gap in the user's units.

        The gap is <X, S> - y'r + <X, R> for residuals r and R. Its parts are added in absolute
        value, because they can cancel while both objectives are far from the optimum.
        """
        gap = (
            self.complementarity
            + abs(float(self.dual @ self.primal_residual))
            + abs(inner(self.primal.blocks, self.dual_residual))
        )
        program = self.program
        size = min(abs(program.value(v)) for v in (self.primal_objective, self.dual_objective))
        unit = program.rhs_scale * program.cost_scale
        return max(self.infeasibility, unit * gap / max(size, min(1.0, unit)))

    @cached_property
    def ray_errors(self) -> dict[SolverStatus, float]:
        """How far the point, as a direction, is from showing each kind of infeasibility."""
        program = self.program
        of_dual = norm([c - r for c, r in zip(program.cost, self.dual_residual, strict=True)])
        of_primal = float(np.linalg.norm(program.rhs - self.primal_residual))
        gain, saving = self.dual_objective, -self.primal_objective
        return {
            SolverStatus.PRIMAL_INFEASIBLE: of_dual / gain if gain > 1 else np.inf,
            SolverStatus.DUAL_INFEASIBLE: of_primal / saving if saving > 1 else np.inf,
        }

    def solution(self, status: SolverStatus, stopped: Stopped, iterations: int) -> Solution:
        program = self.program
        return Solution(
            status=status,
            stopped=stopped,
            factors=tuple(program.rhs_scale**0.5 * factor for factor in self.primal.factors),
            free=program.original_free(self.primal.blocks),
            dual=program.original_dual(self.dual),
            primal_value=program.value(self.primal_objective),
            dual_value=program.value(self.dual_objective),
            error=self.error,
            iterations=iterations,
        )
