"""A strictly interior point (X, u, y, S): where a run starts, and how good a point is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentsos.arrays import sum_by
from momentsos.linalg.batched import cholesky, eigh_each, transposed
from momentsos.linalg.devices import Array, on_host
from momentsos.runtime.budget import Stopped
from momentsos.sdp.interior.newton import Point
from momentsos.sdp.interior.scaled import ScaledProgram
from momentsos.sdp.solution import Solution, SolverStatus, Start

_FIRST_PRIMAL = 1.0
_FIRST_SLACK = 10.0
_LEAST_COSINE = 0.5
"""Between b and A(I), for the identity to count as nearly feasible."""
_FITTED_ROOM = 2.0
_FITTED_SLACK = 1.0
"""X then starts at that multiple of the best fit, and S at this."""
_FIRST_SIZE = 1e-8
"""Of the values at the start, in scaled units. Any later point counts as better."""
_WARMTH = 0.99
"""A warm start goes this share of the way to the guess, and so stays inside the cone."""


def first_vectors(program: ScaledProgram, start: Start | None) -> tuple[Array, ...]:
    """X, its factors, y, S and its factors.

    They are multiples of the identity, or most of the way from there to `start`.
    """
    cones = program.cones
    identity = cones.identity()
    if start is None:
        of_primal, of_slack = _first_multiples(program)
        dual = np.zeros_like(program.rhs)
        primal_factors = of_primal**0.5 * identity
        slack_factors = of_slack**0.5 * identity
        return of_primal * identity, primal_factors, dual, of_slack * identity, slack_factors
    primal = _FIRST_PRIMAL * identity
    slack = _FIRST_SLACK * identity
    put = cones.device.put
    dual = put(start.dual / (cones.row_scales * program.cost_scale))
    near_primal = cones.joined([put(factor @ factor.mT) for factor in start.factors])
    near_slack = cones.joined(cones.blockwise(_absolute, program.cost - cones.adjoint(dual)))
    primal += _WARMTH * (near_primal / program.rhs_scale - primal)
    slack += _WARMTH * (near_slack - slack)
    primal_factors, slack_factors = (
        cones.joined(cones.blockwise(cholesky, vector)) for vector in (primal, slack)
    )
    return primal, primal_factors, _WARMTH * dual, slack, slack_factors


def _first_multiples(program: ScaledProgram) -> tuple[float, float]:
    """Where a multiple of the identity nearly meets the constraints, X starts near it.

    From a far larger X, the steps are short until the trace has come down. With several blocks,
    the fit to one says nothing of the others.
    """
    cones = program.cones
    if len(cones.sizes) > 1 or cones.has_factors or not cones.order:
        return _FIRST_PRIMAL, _FIRST_SLACK
    entries = cones.entries
    is_counted = entries.places == entries.mirrors
    rhs = on_host(program.rhs)
    traces = sum_by(entries.constraints[is_counted], 2 * entries.halves[is_counted], len(rhs))
    along, squared = float(traces @ rhs), float(traces @ traces)
    if not along > _LEAST_COSINE * math.sqrt(squared) > 0:
        return _FIRST_PRIMAL, _FIRST_SLACK
    return min(_FIRST_PRIMAL, _FITTED_ROOM * along / squared), _FITTED_SLACK


@dataclass(frozen=True)
class Iterate:
    """The point after `number` steps, in the scaled program's units."""

    program: ScaledProgram
    point: Point
    number: int

    @cached_property
    def error(self) -> float:
        """The largest relative residual, or gap in the user's units."""
        program = self.program
        point = self.point
        values = program.value(point.primal_objective), program.value(point.dual_objective)
        unit = program.rhs_scale * program.cost_scale
        if not self.number:  # the caller's size of a value at y = 0 is dear to find
            return max(point.infeasibility, point.gap / _FIRST_SIZE)
        size = program.settings.size_of(*values, least=min(1.0, unit))
        return max(point.infeasibility, unit * point.gap / size)

    @cached_property
    def ray_errors(self) -> dict[SolverStatus, float]:
        """How far the point, as a direction, is from showing each kind of infeasibility."""
        point = self.point
        gain = point.dual_objective
        saving = -point.primal_objective
        return {
            SolverStatus.PRIMAL_INFEASIBLE: point.dual_image / gain if gain > 1 else math.inf,
            SolverStatus.DUAL_INFEASIBLE: point.primal_image / saving if saving > 1 else math.inf,
        }

    def solution(self, status: SolverStatus, stopped: Stopped, iterations: int) -> Solution:
        """This point in the user's units."""
        program = self.program
        cones = program.cones
        point = self.point
        factors = cones.stacks(program.rhs_scale**0.5 * on_host(point.primal_factors))
        return Solution(
            status=status,
            stopped=stopped,
            factors=tuple(factors),
            free=program.rhs_scale * cones.free_scales * on_host(point.primal[cones.cells :]),
            dual=program.cost_scale * cones.row_scales * on_host(point.dual),
            primal_value=program.value(point.primal_objective),
            dual_value=program.value(point.dual_objective),
            error=self.error,
            iterations=iterations,
        )


def _absolute(stack: Array) -> Array:
    values, vectors = eigh_each(stack)
    return (vectors * np.abs(values)[:, None, :]) @ transposed(vectors)
