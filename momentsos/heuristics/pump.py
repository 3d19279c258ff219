"""Spins that suit the constraints, from a mixed-integer linear program on their linearisation."""

import time
from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.algebra import Domain, Factored
from momentsos.algebra.evaluation import evaluate, gradient, sparse_jacobian
from momentsos.arrays import Floats
from momentsos.heuristics.polish import Polisher
from momentsos.model.gap import GapScale
from momentsos.model.problem import Problem
from momentsos.runtime.native_output import silenced

_MOST_NODES = 60
_VIOLATION_COST = 1e3


class Pump:
    def __init__(self, problem: Problem, scale: GapScale, deadline: float) -> None:
        table, self.deadline = problem.variables, deadline
        self.problem, self.is_spin = problem, table.domains == Domain.SPIN
        real = replace(table, domains=0 * table.domains)
        relaxed = problem.mapped(lambda part: part.redeclared(real))
        self.polisher = Polisher(relaxed, scale, deadline)

    def rounded(self, start: Floats, greed: float) -> Floats | None:
        """Near the local minimum with the spins relaxed. `greed` weighs the objective's slope
        against nearness. The nonlinear constraints may be violated, at a cost."""
        from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import

        point, table, is_spin = self.polisher.polished(start), self.problem.variables, self.is_spin
        inequalities = self.polisher.inequalities
        whole = Factored.concatenate([inequalities, self.polisher.equalities])
        slopes = sparse.diags_array(1 / whole.scales) @ sparse_jacobian(whole, point)
        # The unknowns are v with x = base + stretch * v, so that a spin is a binary.
        base, stretch = -1.0 * is_spin, 1.0 + is_spin
        floors = slopes @ (point - base) - evaluate(whole, point) / whole.scales
        soft = sparse.eye_array(whole.size, format="csc")[:, whole.terms.degrees > 1]
        matrix, extra = sparse.hstack([slopes * stretch, soft, -soft]), 2 * soft.shape[1]
        downhill = gradient(self.problem.objective.flat, point, np.ones(1))
        cost = greed * downhill / (np.abs(downhill).max() + 1e-300) - point * is_spin
        if not np.isfinite([*cost, *floors, *slopes.data]).all():
            return None
        with silenced():
            found = milp(
                np.append(cost * stretch, np.full(extra, _VIOLATION_COST)),
                constraints=LinearConstraint(
                    matrix,
                    floors,
                    np.where(np.arange(whole.size) < inequalities.size, np.inf, floors),
                ),
                integrality=np.append(is_spin, np.zeros(extra)),
                bounds=Bounds(
                    np.append(
                        (table.lower.clip(min=point - 1e3) - base) / stretch, np.zeros(extra)
                    ),
                    np.append(
                        (table.upper.clip(max=point + 1e3) - base) / stretch, np.full(extra, np.inf)
                    ),
                ),
                options={
                    "node_limit": _MOST_NODES,
                    "mip_rel_gap": 1e-2,
                    "time_limit": min(max(self.deadline - time.monotonic(), 0.01), 1e6),
                },
            )
        return None if found.x is None else base + stretch * found.x[: len(point)]
