"""Linear functions on boxes that half-spaces cut.

For any multipliers v >= 0, d'x >= (d + A'v)'x - v'b wherever A x <= b. A linear program proposes
v, and the box bounds the rest.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import Enclosure, gamma
from momentsos.rigorous.enclosure import UNDERFLOW
from momentsos.runtime.steps import pieces
from nnpop.model.cube_programs import solve_on_cubes
from nnpop.model.domains import Boxes, Domain

_ENTRIES_AT_ONCE = 1_000_000
"""Of the tableaux of the programs that are solved together."""


@dataclass(frozen=True)
class HalfSpaces:
    """normals @ x <= limits. With one more axis in front, each function has its own."""

    normals: Enclosure
    limits: Floats

    def least(self, box: Domain, rows: Floats) -> Floats:
        """A lower bound on each function, on the part of a box that meets the inequalities."""
        weights = self._solved(box, rows)[0][:, None]
        sizes = np.abs(self.normals.mid)
        rounding = gamma(self.limits.shape[-1] + box.center.shape[-1])
        errors = (
            rounding * np.abs(rows) + (weights @ (rounding * sizes + self.normals.radius))[:, 0]
        )
        lost = np.vecdot(errors + UNDERFLOW, box.farthest) + UNDERFLOW
        lost += rounding * np.vecdot(weights[:, 0], np.abs(self.limits))
        least = box.least(rows + (weights @ self.normals.mid)[:, 0])
        least -= np.vecdot(weights[:, 0], self.limits)
        return np.asarray(
            np.fmax(box.least(rows), least - 1.01 * (lost + gamma(2) * np.abs(least)))
        )

    def lowest_points(self, box: Domain, rows: Floats) -> Floats:
        """About where each function is least."""
        return box.center + box.radii * self._solved(box, rows)[1]

    @np.errstate(all="ignore")
    def _solved(self, box: Domain, rows: Floats) -> tuple[Floats, Floats]:
        """The multipliers, and the minimisers in the box's own units."""
        shape = len(rows), self.limits.shape[-1]
        normals = self.normals.mid
        read = np.flatnonzero(normals.any(axis=tuple(range(normals.ndim - 1))))
        multipliers = np.zeros(shape)
        points = np.where(rows < 0, 1.0, -1.0)
        if not len(read):
            return multipliers, points
        # Without this room, rounding would make a flat set seem empty.
        room = gamma(len(read)) * np.vecdot(np.abs(normals), box.farthest[..., None, :])
        limits = self.limits + room - np.vecdot(normals, box.center[..., None, :])
        limits = np.broadcast_to(limits, shape)
        radii = np.broadcast_to(box.radii, rows.shape)[:, read]
        normals = np.broadcast_to(normals[..., read], (*shape, len(read)))
        for part in pieces(len(rows), _ENTRIES_AT_ONCE / (shape[1] * len(read))):
            sides = normals[part] * radii[part, None]
            found = solve_on_cubes(rows[part, read] * radii[part], sides, limits[part])
            multipliers[part], points[part, read] = found
        return multipliers, points


class CutBoxes(Boxes):
    """Of the box in each row, the part that lies in some half-spaces."""

    def __init__(self, center: Floats, radii: Floats, sides: HalfSpaces) -> None:
        super().__init__(center, radii)
        self._whole = Boxes(center, radii)
        self._sides = sides

    def __getitem__(self, chosen: Ints) -> CutBoxes:
        sides = self._sides
        if sides.limits.ndim > 1:
            sides = HalfSpaces(sides.normals[chosen], sides.limits[chosen])
        return CutBoxes(self.center[chosen], self.radii[chosen], sides)

    @property
    def is_box(self) -> bool:
        """Never."""
        return False

    @property
    def is_empty(self) -> Bools:
        """For each box, whether it is proved that nothing is left of it."""
        return np.asarray(self.least(np.zeros(self.center.shape)) > 0)

    def least(self, rows: Floats) -> Floats:
        """A lower bound on each function, on its own part."""
        return self._sides.least(self._whole, rows)

    def lowest_points(self, rows: Floats) -> Floats:
        """About where each function is least on its own part."""
        return self._sides.lowest_points(self._whole, rows)
