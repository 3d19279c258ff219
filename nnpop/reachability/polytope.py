"""Polytopes: half-spaces within a box."""

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product
from momentsos.runtime.budget import current_budget

SIDES_IN_THE_PLANE = 16


@dataclass(frozen=True)
class Polytope:
    """The y from `lower` to `upper` with normals @ y <= limits."""

    normals: Floats
    limits: Floats
    lower: Floats
    upper: Floats

    def support(self, directions: Floats) -> Floats:
        """An upper bound on each row d times y.

        For any v >= 0, d'y <= v'b + (d - A'v)'y. A linear program finds v.
        """
        found = np.array([self._weights(direction) for direction in directions])
        weights = Enclosure.exact(found.reshape(len(directions), len(self.limits)))
        rest = Enclosure.exact(directions) - enclose_product(weights, Enclosure.exact(self.normals))
        on_box = enclose_product(rest, Enclosure.between(self.lower, self.upper))
        return (enclose_product(weights, Enclosure.exact(self.limits)) + on_box).upper

    def _weights(self, direction: Floats) -> Floats:
        from scipy.optimize import linprog  # slow to import

        # HiGHS's tolerances are absolute, so it is given the unit cube and rows of size 1.
        box = Enclosure.between(self.lower, self.upper)
        rows = np.vstack([direction, self.normals]) * box.radius
        sizes = np.abs(rows).max(axis=1).clip(min=1e-150)
        rows /= sizes[:, None]
        limits = (self.limits - self.normals @ box.mid) / sizes[1:]
        found = linprog(-rows[0], rows[1:], limits.clip(-1e9, 1e9), bounds=(-1, 1))
        if not found.success:
            return np.zeros(len(limits))
        return np.asarray(-found.ineqlin.marginals * sizes[0] / sizes[1:]).clip(min=0)


def around(count: int) -> Floats:
    """Unit vectors of the plane, evenly spaced."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.cos(angles), np.sin(angles)]).round(15)


def default_directions(central: Floats) -> Floats:
    """Around the plane; or each output, its negative, and its excess over the highest one."""
    if len(central) == 2:
        return around(SIDES_IN_THE_PLANE)
    # These, and the enclosures that are made of them.
    current_budget().require_memory(8 * 12 * len(central) ** 2, "the polytope's normals")
    units = np.eye(len(central))
    top = int(central.argmax())
    return np.vstack([units, 0.0 - units, np.delete(units - units[top], top, axis=0)])
