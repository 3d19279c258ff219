"""Local optimisation over the real variables."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, assert_never

import numpy as np
from scipy import sparse

from momentsos.algebra import Factored
from momentsos.algebra.evaluation import evaluate, gradient, jacobian, slope_matrix
from momentsos.arrays import Floats
from momentsos.heuristics.interior import STRICT, Manner
from momentsos.heuristics.least_squares import least_norm
from momentsos.heuristics.newton import NewtonSearch, Region, is_affordable
from momentsos.heuristics.refinement import refined
from momentsos.heuristics.system import System, with_forms
from momentsos.model.boxes import restates_box
from momentsos.model.constraints import Kind
from momentsos.model.gap import GapScale
from momentsos.model.lengths import without_constants
from momentsos.model.problem import Problem
from momentsos.runtime.budget import checkpoint, current_budget
from momentsos.runtime.threads import one_thread
from momentsos.runtime.warmth import spares

_FEW_VARIABLES = 15
"""Up to this many, SLSQP comes before Newton's method."""
_LARGEST_FOR_SLSQP = 150
_MOST_CELLS_FOR_SLSQP = 200_000
"""SLSQP is dense and cubic, but needs no second derivatives. The last resort is the method of
multipliers."""
_SECONDS_PER_EVALUATION = 3e-4
"""Of the objective and the constraints, with its share of a step of SciPy's."""
_SECONDS_PER_SMALL_SEARCH = 0.0025
"""By Newton's method."""
_FAILED_SECOND_TRIES = 2
"""After so many, there are no more. With spins there are none, as a wrong spin is likelier."""
_PENALTY_ROUNDS = 12
_STEPS_PER_ROUND = 60
_PROJECTION_STEPS = 12
_FEASIBLE = 1e-7
_ROUNDING = 1e-12
"""Below this violation, a large projection ends at the first step that does not halve it."""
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
        self.problem = problem
        self.rng = np.random.default_rng(0)
        self.seconds = 0.0
        """The estimated time of all its work so far."""
        self._second_tries = 0 if problem.variables.is_spin.any() else _FAILED_SECOND_TRIES
        self.lower = variables.lower[self.free].clip(-_FAR, _FAR)
        self.upper = variables.upper[self.free].clip(-_FAR, _FAR)

    def polished(self, start: Floats, *, is_near: bool = False) -> Floats:
        """A nearby local minimum, with the discrete variables held. It may be infeasible.

        `is_near` says that the start is a minimiser but for its last digits.
        """
        point = start.copy()
        point[self.free] = point[self.free].clip(self.lower, self.upper)
        rows = self.inequalities.size + self.equalities.size
        if not len(self.free):
            return point
        is_small = (
            len(self.free) <= _LARGEST_FOR_SLSQP and rows * len(point) <= _MOST_CELLS_FOR_SLSQP
        )
        if is_near and is_small and len(point) <= _LARGEST_FOR_SLSQP:
            box = self.lower, self.upper
            close = refined(self._functions, self.inequalities.size, point, self.free, box)
            if close is not None:
                return self.projected(close)
        # SLSQP refuses more equalities than variables, and SciPy's can corrupt memory in doing so.
        suits_slsqp = is_small and self.equalities.mentions(self.free).sum() <= len(self.free)
        is_few = len(point) + rows <= _FEW_VARIABLES
        if is_few and spares("scipy.optimize", _SECONDS_PER_SMALL_SEARCH) and self._suits_newton:
            found = self._by_newton(point)
            if self.is_nearly_feasible(found):
                return found
        if not rows or (suits_slsqp and len(self.free) <= _FEW_VARIABLES):
            found = self.projected(self._minimized(point, rows > 0))
            if self.is_nearly_feasible(found) or not self._suits_newton:
                return found
        if self._suits_newton:
            return self._with_second_try(point, suits_slsqp and len(self.free) > _FEW_VARIABLES)
        return self.projected(
            self._minimized(point, is_constrained=True) if suits_slsqp else self._penalized(point)
        )

    def _with_second_try(self, start: Floats, by_slsqp: bool) -> Floats:
        """Newton's method can slip through a thin set, which slower methods find."""
        found = self._by_newton(start)
        if self.is_nearly_feasible(found) or not self._second_tries:
            return found
        if by_slsqp:
            found = self.projected(self._minimized(start, is_constrained=True))
        else:
            found = self._by_newton(start, STRICT)
        self._second_tries -= 0 if self.is_nearly_feasible(found) else 1
        return found

    def is_nearly_feasible(self, point: Floats) -> bool:
        """Whether no constraint is violated by more than the solver's own error."""
        return self._violation(point) < _FEASIBLE

    def _violation(self, point: Floats) -> float:
        slack, residual = (
            evaluate(p, point) / p.scales for p in (self.inequalities, self.equalities)
        )
        return float(np.append(-slack, np.abs(residual)).max(initial=0))

    @cached_property
    def _system(self) -> tuple[System, Factored]:
        return System.of(self.problem)

    def _region(self, start: Floats) -> Region:
        """The working variables are already scaled."""
        anywhere = np.full(self._system[1].size, np.inf)
        variables = self.problem.variables
        lower = np.append(self._placed(start, variables.lower[self.free]), -anywhere)
        upper = np.append(self._placed(start, variables.upper[self.free]), anywhere)
        return Region(lower, upper, np.ones(len(lower)))

    @cached_property
    def _suits_newton(self) -> bool:
        return is_affordable(self._system[0], self._region(np.zeros(len(self.problem.variables))))

    def _by_newton(self, start: Floats, manner: Manner | None = None) -> Floats:
        system, forms = self._system
        search = NewtonSearch(system, self._region(start), with_forms(start, forms))
        scaled = search.minimum(self.scale, self.rng, manner=manner)
        self.seconds += search.seconds
        return start if scaled is None else self.projected(search.placed(scaled)[: len(start)])

    def _placed(self, start: Floats, values: Floats) -> Floats:
        point = start.copy()
        point[self.free] = values
        return point

    def _objective_scale(self, start: Floats) -> float:
        slope = float(np.abs(gradient(self.objective, start, np.ones(1))).max(initial=0))
        return min(max(slope, 1e-3 * self._largest_term), 1e100)

    @cached_property
    def _functions(self) -> Factored:
        return Factored.concatenate([self.objective, self.inequalities, self.equalities])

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
            self.seconds += _SECONDS_PER_EVALUATION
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
        whole = self._functions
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
        is_large = len(self.free) > _LARGEST_FOR_SLSQP
        scales = np.append(self.inequalities.scales, self.equalities.scales)
        for _ in range(_PROJECTION_STEPS):
            checkpoint()
            slack = evaluate(self.inequalities, point)
            active |= slack < 0
            residual = np.append(slack.clip(max=0), evaluate(self.equalities, point)) / scales
            size = float(np.abs(residual).max(initial=0))
            is_stalled = least < _ROUNDING and size > least / 2
            if size < least:
                best = point.copy()
                least = size
            if not (1e-16 < size < _FAR and is_loose.any()) or (is_stalled and is_large):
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
