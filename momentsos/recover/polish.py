"""Local optimisation over the real variables."""

import time
import warnings
from typing import Any

import numpy as np

from momentsos.algebra import Domain, Factored
from momentsos.algebra.evaluation import evaluate, jacobian
from momentsos.arrays import Floats
from momentsos.model.problem import Problem

_LARGEST_CONSTRAINED = 600
"""SLSQP is dense and cubic; with more variables a point is only projected onto the constraints."""
_LARGEST_JACOBIAN = 20_000_000
_FAR = 1e12
"""Keeps the search finite on a problem that is unbounded."""


class Polisher:
    def __init__(self, problem: Problem, deadline: float) -> None:
        self.objective, self.inequalities, self.equalities = problem.parts
        variables, self.deadline = problem.variables, deadline
        self.free = problem.occurring[variables.domains[problem.occurring] == Domain.REAL]
        self.lower = variables.lower[self.free].clip(-_FAR, _FAR)
        self.upper = variables.upper[self.free].clip(-_FAR, _FAR)

    def polished(self, start: Floats) -> Floats:
        """A nearby local minimum, with the discrete variables held. It may be infeasible."""
        point = start.copy()
        point[self.free] = point[self.free].clip(self.lower, self.upper)
        rows = self.inequalities.size + self.equalities.size
        if not len(self.free) or rows * len(point) > _LARGEST_JACOBIAN:
            return point
        if not rows or len(self.free) <= _LARGEST_CONSTRAINED:
            point = self._minimized(point, "SLSQP" if rows else "L-BFGS-B")
        return self.projected(point)

    def _minimized(self, start: Floats, method: str) -> Floats:
        from scipy.optimize import Bounds, minimize  # slow to import, and MaxCut never needs it

        def placed(values: Floats) -> Floats:
            point = start.copy()
            point[self.free] = values
            return point

        def functions(part: Factored) -> dict[str, Any]:
            # SLSQP gives up on a constraint that no free variable can change.
            part = part.take(np.flatnonzero(part.mentions(self.free)))
            return {
                "fun": lambda x: evaluate(part, placed(x)) / part.scales,
                "jac": lambda x: jacobian(part, placed(x))[:, self.free] / part.scales[:, None],
            }

        def stop_if_late(_: Floats) -> None:
            if time.monotonic() > self.deadline:
                raise StopIteration

        scale = float(np.abs(jacobian(self.objective, start)).max(initial=1e-3))
        scale = min(max(scale, 1e-3 * self.objective.scales[0]), 1e100)
        kinds = (("ineq", self.inequalities), ("eq", self.equalities))
        run: Any = minimize
        with warnings.catch_warnings(action="ignore"):
            outcome = run(
                lambda x: evaluate(self.objective, placed(x))[0] / scale,
                start[self.free],
                jac=lambda x: jacobian(self.objective, placed(x))[0, self.free] / scale,
                method=method,
                bounds=Bounds(self.lower, self.upper),
                constraints=[
                    {"type": kind, **functions(part)} for kind, part in kinds if part.size
                ],
                callback=stop_if_late,
                tol=1e-14 * min(1.0, (1 + abs(evaluate(self.objective, start)[0])) / scale),
                options={"maxiter": 60 + 2 * min(len(self.free), 500)},
            )
        return placed(outcome.x) if np.isfinite(outcome.x).all() else start

    def projected(self, start: Floats, margin: float = 0.0) -> Floats:
        """Newton's method on the equalities and on the inequalities that fell below `margin`."""
        point, active = start.copy(), np.zeros(self.inequalities.size, dtype=bool)
        best, least = start, np.inf
        scales = np.append(self.inequalities.scales, self.equalities.scales)
        for _ in range(12):
            slack = evaluate(self.inequalities, point) - margin * self.inequalities.scales
            active |= slack < 0
            residual = np.append(slack.clip(max=0), evaluate(self.equalities, point)) / scales
            size = float(np.abs(residual).max(initial=0))
            if size < least:
                best, least = point.copy(), size
            if not 1e-16 < size < _FAR:
                break
            rows = np.append(active, np.ones(self.equalities.size, dtype=bool))
            slopes = np.vstack([jacobian(p, point) for p in (self.inequalities, self.equalities)])
            slopes = (slopes / scales[:, None])[np.ix_(rows, self.free)]
            if not np.isfinite(slopes).all():
                break
            point[self.free] -= np.linalg.lstsq(slopes, residual[rows], rcond=1e-12)[0]
        return best
