"""Local optimisation over the real variables."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, assert_never

import numpy as np
from scipy import sparse

from momentsos.algebra import Factored
from momentsos.algebra.declaration import as_vector
from momentsos.algebra.evaluation import evaluate, gradient, jacobian, slope_matrix
from momentsos.arrays import Floats
from momentsos.heuristics.barrier import Barrier
from momentsos.model.boxes import restates_box
from momentsos.model.constraints import Kind
from momentsos.model.gap import GapScale
from momentsos.model.lengths import without_constants
from momentsos.model.problem import Problem
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.products import Matrix
from momentsos.runtime.budget import checkpoint, current_budget
from momentsos.runtime.threads import one_thread

_LARGEST_FOR_SLSQP = 150
_MOST_CELLS_FOR_SLSQP = 200_000
"""SLSQP is dense and cubic. After it come Newton's method, and then the method of multipliers."""
_PENALTY_ROUNDS = 12
_STEPS_PER_ROUND = 60
_LARGEST_FOR_NEWTON = 400
_MOST_WORK_FOR_NEWTON = 300_000
_NEWTON_TURNS = 12
"""It is too slow for every start. A failure uses two."""
_PROJECTION_STEPS = 12
_FEASIBLE = 1e-7
_NUDGE = 0.1
_FAR = 1e12
"""Keeps the search finite on a problem that is unbounded."""


class LocalSolver:
    """Finds a local minimum by the method that suits the problem's size."""

    def __init__(self, problem: Problem, scale: GapScale) -> None:
        self.scale = scale
        self.objective = problem.objective.flat
        for group in problem.groups():
            flat = group.polynomials
            match group.kind:
                case Kind.INEQUALITY:
                    self.inequalities = flat.take(np.flatnonzero(~restates_box(flat)))
                case Kind.EQUALITY:
                    self.equalities = flat
                case _:
                    assert_never(group.kind)
        self.is_constrained = bool(self.inequalities.size or self.equalities.size)
        variables = problem.variables
        self.free = problem.occurring[variables.is_real[problem.occurring]]
        self.newton_turns = _NEWTON_TURNS
        self.lower = variables.lower[self.free].clip(-_FAR, _FAR)
        self.upper = variables.upper[self.free].clip(-_FAR, _FAR)

    def polished(self, start: Floats) -> Floats:
        """A nearby local minimum, with the discrete variables held. It may be infeasible."""
        point = start.copy()
        point[self.free] = point[self.free].clip(self.lower, self.upper)
        rows = self.inequalities.size + self.equalities.size
        if not len(self.free):
            return point
        is_small = (
            len(self.free) <= _LARGEST_FOR_SLSQP and rows * len(point) <= _MOST_CELLS_FOR_SLSQP
        )
        # SLSQP refuses more equalities than variables, and SciPy's can corrupt memory in doing so.
        if (is_small and self.equalities.mentions(self.free).sum() <= len(self.free)) or not rows:
            found = self.projected(self._minimized(point, rows > 0))
            if not self.is_nearly_feasible(found) and self._is_singular(point):
                nudge = np.random.default_rng(0).normal(0, _NUDGE, len(self.free))
                point[self.free] = (point[self.free] + nudge).clip(self.lower, self.upper)
                found = self.projected(self._minimized(point, rows > 0))
            if self.is_nearly_feasible(found) or not self._suits_newton():
                return found
        return self.projected(
            self._by_newton(point) if self._suits_newton() else self._penalized(point)
        )

    def is_nearly_feasible(self, point: Floats) -> bool:
        """Whether no constraint is violated by more than the solver's own error."""
        return self._violation(point) < _FEASIBLE

    def _is_singular(self, point: Floats) -> bool:
        """Whether an equality has no slope, as a sphere at the mean of symmetric moments."""
        slopes = np.abs(jacobian(self.equalities, point)).max(axis=1, initial=0)
        return bool((slopes < 1e-6 * self.equalities.scales).any())

    def _violation(self, point: Floats) -> float:
        slack, residual = (
            evaluate(p, point) / p.scales for p in (self.inequalities, self.equalities)
        )
        return float(np.append(-slack, np.abs(residual)).max(initial=0))

    def _suits_newton(self) -> bool:
        parts = self.objective, self.inequalities, self.equalities
        work = sum(len(part.terms) * part.terms.degree**3 + 20 * len(part.forms) for part in parts)
        return (
            len(self.free) <= _LARGEST_FOR_NEWTON
            and work <= _MOST_WORK_FOR_NEWTON
            and self.newton_turns > 0
        )

    def _by_newton(self, start: Floats) -> Floats:
        x = as_vector(self.objective.variables)[self.free]
        above = (x - Enclosure.exact(self.lower))[self.lower > -_FAR]
        below = (-x + Enclosure.exact(self.upper))[self.upper < _FAR]
        bounds = above.flat, below.flat
        whole = Factored.concatenate([self.objective, self.inequalities, *bounds, self.equalities])
        scales = whole.scales.copy()
        count = whole.size - 1 - self.equalities.size
        scales[0] = self._objective_scale(start)
        with one_thread():
            found = Barrier(whole, scales, count, self.free).minimized(start)
        self.newton_turns -= 1 if self.is_nearly_feasible(found) else 2
        return found

    def _placed(self, start: Floats, values: Floats) -> Floats:
        point = start.copy()
        point[self.free] = values
        return point

    def _objective_scale(self, start: Floats) -> float:
        slope = float(np.abs(gradient(self.objective, start, np.ones(1))).max(initial=0))
        return min(max(slope, 1e-3 * self._largest_term), 1e100)

    @cached_property
    def _constraints(self) -> Factored:
        return Factored.concatenate([self.inequalities, self.equalities])

    @cached_property
    def _largest_term(self) -> float:
        varying = self.objective.with_terms(without_constants(self.objective.simplified))
        return float(varying.scales[0])

    def _descend(self, function: Callable[[Floats], Any], start: Floats, **keywords: Any) -> Floats:
        """SciPy's minimisation of a function of the whole point that also returns its gradient."""
        from scipy.optimize import Bounds, minimize  # slow to import, and MaxCut never needs it

        def restricted(values: Floats) -> tuple[float, Floats]:
            value, slopes = function(self._placed(start, values))
            return value, slopes[self.free]

        def stop_if_late(values: Floats) -> None:
            if not current_budget().allows():
                raise StopIteration(values)

        bounds = Bounds(self.lower, self.upper)
        with warnings.catch_warnings(action="ignore"), one_thread():
            try:
                found = minimize(
                    restricted,
                    start[self.free],
                    jac=True,
                    bounds=bounds,
                    callback=stop_if_late,
                    **keywords,
                ).x
            except StopIteration as stop:  # the SLSQP of SciPy 1.15 lets it through
                found = stop.value
        return self._placed(start, found) if np.isfinite(found).all() else start

    def _minimized(self, start: Floats, is_constrained: bool) -> Floats:
        def functions(part: Factored) -> dict[str, Any]:
            # SLSQP gives up on a constraint that no free variable can change.
            part = part.take(np.flatnonzero(part.mentions(self.free)))
            return {
                "fun": lambda x: evaluate(part, self._placed(start, x)) / part.scales,
                "jac": lambda x: (
                    jacobian(part, self._placed(start, x))[:, self.free] / part.scales[:, None]
                ),
            }

        objective = self.objective
        weight = np.array([1 / self._objective_scale(start)])
        kinds = (("ineq", self.inequalities), ("eq", self.equalities))
        size = self.scale.of_estimate(evaluate(objective, start)[0])
        return self._descend(
            lambda point: (evaluate(objective, point) @ weight, gradient(objective, point, weight)),
            start,
            method="SLSQP" if is_constrained else "L-BFGS-B",
            constraints=[{"type": kind, **functions(part)} for kind, part in kinds if part.size],
            tol=1e-14 * min(1.0, size * weight[0]),
            options={"maxiter": 60 + 2 * min(len(self.free), 500)},
        )

    def _penalized(self, start: Floats) -> Floats:
        """The method of multipliers, whose steps cost no more than evaluating the problem."""
        whole = Factored.concatenate([self.objective, self.inequalities, self.equalities])
        scales = np.concatenate(
            [[self._objective_scale(start)], self.inequalities.scales, self.equalities.scales]
        )
        floors = np.repeat([0.0, -np.inf], [self.inequalities.size, self.equalities.size])
        weights = np.zeros(len(floors))
        penalty = 10.0
        point = start
        violation = np.inf

        def pushes(values: Floats) -> Floats:
            return np.asarray(np.maximum(weights - penalty * values[1:], floors))

        def lagrangian(point: Floats) -> tuple[float, Floats]:
            values = evaluate(whole, point) / scales
            push = pushes(values)
            slopes = gradient(whole, point, np.append(1.0, -push) / scales)
            return values[0] + push @ push / (2 * penalty), slopes

        for _ in range(_PENALTY_ROUNDS):
            point = self._descend(
                lagrangian,
                point,
                method="L-BFGS-B",
                tol=1e-12,
                options={"maxiter": _STEPS_PER_ROUND},
            )
            push = pushes(evaluate(whole, point) / scales)
            previous = violation
            violation = float(np.abs(push - weights).max()) / penalty
            if violation < 1e-6 or not current_budget().allows():
                break
            weights = push
            penalty = penalty * (5 if violation > previous / 4 else 1)
        return point

    def projected(self, start: Floats) -> Floats:
        """Newton's method on the equalities and on the inequalities that were violated.

        A variable that reaches a bound stays there.
        """
        point = start.copy()
        active = np.zeros(self.inequalities.size, dtype=bool)
        point[self.free] = point[self.free].clip(self.lower, self.upper)
        best = start
        least = np.inf
        is_loose = np.ones(len(self.free), dtype=bool)
        scales = np.append(self.inequalities.scales, self.equalities.scales)
        for _ in range(_PROJECTION_STEPS):
            checkpoint()
            slack = evaluate(self.inequalities, point)
            active |= slack < 0
            residual = np.append(slack.clip(max=0), evaluate(self.equalities, point)) / scales
            size = float(np.abs(residual).max(initial=0))
            if size < least:
                best = point.copy()
                least = size
            if not (1e-16 < size < _FAR and is_loose.any()):
                break
            rows = np.append(active, np.ones(self.equalities.size, dtype=bool))
            slopes = slope_matrix(self._constraints, point) * (1 / scales)[:, None]
            slopes = (slopes.tocsr() if sparse.issparse(slopes) else slopes)[rows][:, self.free]
            if not np.isfinite(slopes.sum()):
                break
            moved = point[self.free]
            moved[is_loose] -= least_norm(slopes[:, is_loose], residual[rows])
            point[self.free] = moved.clip(self.lower, self.upper)
            is_loose &= point[self.free] == moved
        return best


def least_norm(matrix: Matrix, rhs: Floats) -> Floats:
    """The shortest least-squares solution."""
    if matrix.shape[0] * matrix.shape[1] <= _MOST_CELLS_FOR_SLSQP:
        dense = matrix.toarray() if sparse.issparse(matrix) else matrix
        return np.asarray(np.linalg.lstsq(dense, rhs, rcond=1e-12)[0], np.float64)
    from scipy.sparse.linalg import lsqr  # slow to import

    return np.asarray(lsqr(matrix, rhs, atol=1e-10, btol=1e-10, iter_lim=1000)[0])
