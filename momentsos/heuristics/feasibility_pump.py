"""Spins that suit the constraints, from a mixed-integer linear program on their linearisation."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.algebra import Domain, Factored
from momentsos.algebra.evaluation import evaluate, gradient, sparse_jacobian
from momentsos.arrays import Floats
from momentsos.heuristics.local_solver import LocalSolver
from momentsos.model.gap import GapScale
from momentsos.model.problem import Problem
from momentsos.runtime.budget import current_budget
from momentsos.runtime.native_output import silenced

_MOST_NODES = 60
_VIOLATION_COST = 1e3
_REACH = 1e3
"""How far a variable with no bound may move."""


class FeasibilityPump:
    """Rounds the local minimum of the continuous relaxation, in one step of the pump."""

    def __init__(self, problem: Problem, scale: GapScale) -> None:
        table = problem.variables
        self.problem = problem
        self.is_spin = table.is_spin
        real = replace(table, domains=np.full_like(table.domains, Domain.REAL))
        relaxed = problem.mapped(lambda part: part.redeclared(real))
        self.local_solver = LocalSolver(relaxed, scale)

    def rounded(self, start: Floats, greed: float) -> Floats | None:
        """Near the local minimum with the spins relaxed. `greed` weighs the objective's slope
        against nearness. The nonlinear constraints may be violated, at a cost."""
        from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import

        point = self.local_solver.polished(start)
        table = self.problem.variables
        is_spin = self.is_spin
        inequalities = self.local_solver.inequalities
        whole = Factored.concatenate([inequalities, self.local_solver.equalities])
        slopes = sparse.diags_array(1 / whole.scales) @ sparse_jacobian(whole, point)
        # The unknowns are v with x = base + stretch * v, so that a spin is a binary.
        base = np.where(is_spin, -1.0, 0.0)
        stretch = np.where(is_spin, 2.0, 1.0)
        floors = slopes @ (point - base) - evaluate(whole, point) / whole.scales
        soft = sparse.eye_array(whole.size, format="csc")[:, whole.terms.degrees > 1]
        matrix = sparse.hstack([slopes * stretch, soft, -soft])
        extra = 2 * soft.shape[1]
        downhill = gradient(self.problem.objective.flat, point, np.ones(1))
        cost = greed * downhill / (np.abs(downhill).max() + 1e-300) - np.where(is_spin, point, 0.0)
        if not np.isfinite([*cost, *floors, *slopes.data]).all():
            return None
        ceilings = np.where(np.arange(whole.size) < inequalities.size, np.inf, floors)
        lower = (table.lower.clip(min=point - _REACH) - base) / stretch
        upper = (table.upper.clip(max=point + _REACH) - base) / stretch
        seconds = min(max(current_budget().left, 0.01), 1e6)
        with silenced():
            found = milp(
                np.append(cost * stretch, np.full(extra, _VIOLATION_COST)),
                constraints=LinearConstraint(matrix, floors, ceilings),
                integrality=np.append(is_spin, np.zeros(extra)),
                bounds=Bounds(
                    np.append(lower, np.zeros(extra)), np.append(upper, np.full(extra, np.inf))
                ),
                options={"node_limit": _MOST_NODES, "mip_rel_gap": 1e-2, "time_limit": seconds},
            )
        return None if found.x is None else base + stretch * found.x[: len(point)]
