"""ADMM for a node's relaxation, as Douglas and Rachford's splitting into a cone and a polyhedron.

With the penalty p, the primal matrix X and the dual slack S are kept as T = X - p S. A step takes
Y near the projection of 2 X - T - p C on the polyhedron, adds a multiple of Y - X to T, and
projects T on the cone for the next X. The multipliers of the first projection are p times the
constraints' weights. Compare Oliveira, Wolkowicz and Xu (2018), whose polyhedron is a box.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Bools, Floats, sum_by
from momentsos.branching.dense.cone import ConeProjector
from momentsos.branching.dense.duals import Duals, Pool
from momentsos.branching.dense.kernels import SparseRows, sweep
from momentsos.branching.dense.packing import Polynomials
from momentsos.branching.dense.policy import POLICY
from momentsos.branching.dense.program import Program
from momentsos.branching.dense.relaxation import Relaxation

_FLAT = 1e-8
"""A constraint's squared norm counts as at least this share of its constant's square."""


@dataclass(frozen=True)
class Iterate:
    """The state of the method, on the cube of a node."""

    moments: Floats
    """The matrix Z."""
    slack: Floats
    curvatures: Floats
    """The diagonal of the slack's part on the face, without the constant's entry."""
    duals: Duals
    is_strict: bool = False
    """Whether the penalty is the small one, with which the weights answer violations sooner."""

    @staticmethod
    def cold(relaxation: Relaxation) -> Iterate:
        """At the centre of the face, with weights that bring the slack near to definite."""
        centre = relaxation.face.centre
        variances = POLICY.cold_variance * (1 - np.minimum(centre**2, 1))
        slack = relaxation.objective.copy()
        slack[-1, -1] = 0.0
        sizes = np.linalg.norm(slack[:, :-1], axis=1)
        duals = Duals.first(relaxation.curved, relaxation.cube, POLICY.clique_width)
        duals = replace(duals, squares=Pool(duals.squares.members, sizes[:-1]))
        moments = np.outer(centre, centre) + np.diag(variances)
        slack += np.diag(sizes)
        return Iterate(moments, slack, slack.diagonal()[:-1], duals)


class Round(NamedTuple):
    """What some steps have led to."""

    iterate: Iterate
    bound: float
    """That of its weights, rounding errors aside."""
    value: float
    """The objective at its matrix Z, which need not be feasible."""
    seconds: float


class Polyhedron(NamedTuple):
    """Constraints as `sweep` reads them."""

    rows: SparseRows
    constants: Floats
    inverse_norms: Floats
    least: Floats

    @staticmethod
    def of(constraints: Polynomials, is_equality: Bools) -> Polyhedron:
        """A constant that is violated gets a large weight at once, and so refutes the node."""
        constants = constraints.constants
        norms = sum_by(constraints.owners, constraints.values**2, len(constants))
        norms += _FLAT * constants**2
        least = np.where(is_equality, -np.finfo(np.float64).max / 2, 0.0)
        return Polyhedron(constraints.rows(), constants, np.where(norms > 0, 1 / norms, 0.0), least)


def advanced(relaxation: Relaxation, start: Iterate) -> Round:
    """Choose coordinates and a penalty, and take a round of steps.

    Raises LinAlgError if the numbers overflow.
    """
    origin, scales = _coordinates(start)
    program = Program(relaxation, origin, scales)
    packing = relaxation.packing
    objective = program.packed_form(relaxation.objective)
    primal = program.packed_moments(start.moments)
    slack = program.packed_form(start.slack)
    face = relaxation.face
    cone = ConeProjector(None if face.is_whole else program.from_cube @ face.basis)
    size = np.linalg.norm(cone.on_face(packing.unpacked(slack)))
    size += POLICY.least_slack * np.linalg.norm(objective[:-1])
    balance = POLICY.strict_balance if start.is_strict else POLICY.balance
    penalty = balance * max(float(np.linalg.norm(primal)), 1.0) / float(size or 1.0)
    constraints, is_equality = program.constraints(start.duals)
    polyhedron = Polyhedron.of(constraints, is_equality)
    weights = np.maximum(penalty * start.duals.weights, polyhedron.least)
    pull = constraints.combined(weights, packing) - penalty * objective
    total = primal - penalty * slack
    for _ in range(POLICY.steps):
        reflected = 2 * primal - total
        point = reflected + pull
        for _ in range(POLICY.sweeps):
            sweep(*polyhedron, weights, point)
        point[-1] = 1.0
        pull = point - reflected
        total += POLICY.relaxation * (point - primal)
        primal = packing.packed(cone.projected(packing.unpacked(total)))
    if not np.isfinite(total.sum() + weights.sum()):
        raise np.linalg.LinAlgError
    weights = np.maximum(weights, polyhedron.least) / penalty
    duals = start.duals.with_weights(weights)
    slack = (primal - total) / penalty
    curvatures = cone.on_face(packing.unpacked(slack)).diagonal()[:-1] * scales**2
    floor = face.floor(program.form(objective - constraints.combined(weights, packing)))
    seconds = cone.seconds + _seconds(len(constraints.values), packing.size)
    moments = program.moments(primal)
    iterate = Iterate(moments, program.form(slack), curvatures, duals, start.is_strict)
    return Round(iterate, floor.value, float(objective @ primal), seconds)


def _seconds(entries: int, size: int) -> float:
    """For a round, but for its projections on the cone."""
    step = POLICY.step_seconds + POLICY.entry_seconds * (entries + size**2 / 2)
    besides = POLICY.round_seconds + POLICY.round_steps * (step + POLICY.eigen_seconds * size**2)
    return POLICY.steps * step + besides


def _coordinates(start: Iterate) -> tuple[Floats, Floats]:
    """The mean as origin, and scales that bring the two matrices' diagonals into proportion."""
    origin = start.moments[-1, :-1].clip(-1, 1)
    squares = start.moments.diagonal()[:-1] - origin * (2 * start.moments[-1, :-1] - origin)
    variances = _floored(squares) + POLICY.least_variance
    scales = (_floored(start.curvatures) / variances) ** 0.25
    return origin, scales * POLICY.spread / np.sqrt(scales**2 @ variances)


def _floored(diagonal: Floats) -> Floats:
    sizes = np.abs(diagonal)
    return sizes + (POLICY.diagonal_floor * sizes.sum() / max(len(sizes), 1) or 1.0)
