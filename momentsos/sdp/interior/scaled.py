"""A program as the interior-point method sees it: scaled, and without free variables."""

import numpy as np

from momentsos.arrays import Floats
from momentsos.sdp.interior.cone import Cone, squared_norms
from momentsos.sdp.interior.elimination import Elimination, NoFreeVariables
from momentsos.sdp.program import Program

Blocks = list[Floats]
"""A block-diagonal matrix, as one stack for each group."""


def inner(left: Blocks, right: Blocks) -> float:
    return float(sum(np.vdot(a, b) for a, b in zip(left, right, strict=True)))


def norm(blocks: Blocks) -> float:
    return float(np.sqrt(inner(blocks, blocks)))


class ScaledProgram:
    """Each A_i has norm 1, b and C have norms near 1, and y = start + N z is written in z.

    The user's X is rhs_scale * X, and the user's objective is `value` of the one here.
    """

    def __init__(self, program: Program) -> None:
        count = len(program.rhs)
        norms = np.sqrt(sum((squared_norms(g, count) for g in program.groups), np.zeros(count)))
        self.row_scales = 1 / np.where(norms > 0, norms, 1.0)
        self.cones = [Cone(group, self.row_scales) for group in program.groups]
        self.elimination = NoFreeVariables(count)
        if program.free is not None and len(program.free.cost):
            self.elimination = Elimination(program.free, self.row_scales)
        start, self._full_rhs = self.elimination.start, program.rhs * self.row_scales
        cost = [cone.cost - cone.adjoint(start) for cone in self.cones]
        rhs = self.elimination.reduce(self._full_rhs)
        self.rhs_scale, self.cost_scale = float(np.linalg.norm(rhs)) or 1.0, norm(cost) or 1.0
        self.rhs, self.cost = rhs / self.rhs_scale, [part / self.cost_scale for part in cost]
        self.offset = program.offset + float(self._full_rhs @ start)
        self.order = sum(cone.size * cone.count for cone in self.cones)

    def apply(self, blocks: Blocks) -> Floats:
        return self.elimination.reduce(self._apply_in_full(blocks))

    def _apply_in_full(self, blocks: Blocks) -> Floats:
        total = np.zeros(len(self.row_scales))
        for cone, stack in zip(self.cones, blocks, strict=True):
            total += cone.apply(stack)
        return total

    def adjoint(self, dual: Floats) -> Blocks:
        extended = self.elimination.extend(dual)
        return [cone.adjoint(extended) for cone in self.cones]

    def value(self, scaled_value: float) -> float:
        return self.rhs_scale * self.cost_scale * scaled_value + self.offset

    def original_dual(self, dual: Floats) -> Floats:
        elimination = self.elimination
        return self.row_scales * (elimination.start + self.cost_scale * elimination.extend(dual))

    def original_free(self, primal: Blocks) -> Floats:
        residual = self._full_rhs - self.rhs_scale * self._apply_in_full(primal)
        return self.elimination.free_values(residual)
