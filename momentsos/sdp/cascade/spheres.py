"""A cascade's V as a smooth function of unit vectors, one for each sphere.

A source's rows are fixed multiples of its vector e. Any other row is (a + |a| e) / 2.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, sum_by
from momentsos.rigorous.products import quickest_form
from momentsos.sdp.structure import Cascade

_TINY = 1e-290


@dataclass(frozen=True)
class SpherePoint:
    """Unit vectors, with the V that they give, its cost and the cost's derivatives."""

    directions: Floats
    factor: Floats
    cost: float
    gradient: Floats
    """By the directions, along their spheres."""
    curvatures: Floats
    """For each row, the length of the whole gradient by its sphere's direction."""
    squared_diameters: Floats


class Spheres:
    """Evaluates the cost level by level, and its gradient by going back through the levels."""

    def __init__(self, cascade: Cascade, cost: sparse.csr_array) -> None:
        self.cascade = cascade
        self._cost = quickest_form(cost)
        self._stages = []
        self._is_source = is_source = cascade.levels == 0
        shares = cascade.totals[cascade.constraints] / cascade.coefficients
        self._radii = np.sqrt(np.where(is_source, shares, 0.0))[:, None]
        for level in range(1, int(cascade.levels.max()) + 1):
            rows = np.flatnonzero(cascade.levels == level)
            columns = np.unique(cascade.reads[rows].indices)
            self._stages.append((rows, columns, quickest_form(cascade.reads[rows][:, columns])))

    def _by_sphere(self, left: Floats, right: Floats) -> Floats:
        """For each row, the inner product over all rows of its sphere."""
        owners = self.cascade.constraints
        return sum_by(owners, np.vecdot(left, right), len(owners))[owners, None]

    def at(self, directions: Floats) -> SpherePoint:
        """The directions are normalised first."""
        directions = directions / np.sqrt(self._by_sphere(directions, directions))
        factor = self._radii * directions
        received = np.zeros_like(directions)
        radii = self._radii.copy()
        for rows, columns, reads in self._stages:
            received[rows] = diameters = reads @ factor[columns]
            radii[rows] = lengths = np.sqrt(np.vecdot(diameters, diameters) + _TINY)[:, None] / 2
            factor[rows] = diameters / 2 + lengths * directions[rows]
        pulls = 2 * (self._cost @ factor)
        cost = float(np.vdot(pulls, factor)) / 2
        for rows, columns, reads in reversed(self._stages):
            pull = pulls[rows]
            along = np.vecdot(pull, directions[rows])[:, None]
            pulls[columns] += reads.T @ (pull / 2 + along / (4 * radii[rows]) * received[rows])
        pulls *= radii
        gradient = pulls - self._by_sphere(pulls, directions) * directions
        curvatures = np.sqrt(self._by_sphere(pulls, pulls))
        return SpherePoint(directions, factor, cost, gradient, curvatures, 4 * radii[:, 0] ** 2)

    def dual(self, point: SpherePoint, growth: float) -> Floats:
        """The y that makes the point stationary, raised by the factor `growth` a level upstream.

        Up to a diagonal congruence, that adds about (growth - 1) / 2 of its own diagonal to S. It
        costs the value a factor of `growth` for each level.
        """
        cascade = self.cascade
        curvatures = point.curvatures[:, 0]
        size = abs(point.cost) or 1e-100
        floor = 1e-3 * (growth - 1) * size / len(curvatures)
        weights = (curvatures + floor) * growth ** (cascade.levels.max() + 0.5 - cascade.levels)
        dual = np.zeros(len(cascade.totals))
        dual[cascade.constraints] = -weights / np.where(
            self._is_source,
            2 * cascade.totals[cascade.constraints],
            point.squared_diameters * cascade.coefficients / 2,
        )
        # A ball's radius is a multiple of a fixed X_jj, whose multiplier pays for it.
        owed = (dual @ cascade.of_units) / cascade.coefficients
        return dual - sum_by(cascade.constraints, owed, len(dual))
