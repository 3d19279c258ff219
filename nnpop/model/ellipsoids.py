"""Ellipsoids, as sets of inputs and as outer sets of outputs."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentsos import Constraint, InputError, Polynomial
from momentsos.arrays import Floats
from momentsos.rigorous import (
    Enclosure,
    enclose_product,
    exact_values,
    gamma,
    row_norms_above,
    untraced,
)
from momentsos.rigorous.enclosure import UNDERFLOW
from nnpop.model.costs import afford
from nnpop.model.domains import Boxes, Domain
from nnpop.model.half_spaces import CutBoxes, HalfSpaces
from nnpop.model.intervals import Interval
from nnpop.model.literals import typed
from nnpop.model.norms import steepest

_exact = Enclosure.exact


class Ellipsoid(Domain):
    """The points x with norm(Q @ x + q) <= 1, in the l2 norm. Q must be square and invertible."""

    def __init__(self, Q: ArrayLike | Enclosure, q: ArrayLike | Enclosure) -> None:  # noqa: N803
        matrix = typed(Q, "an ellipsoid's Q")
        offset = typed(q, "an ellipsoid's q")
        size = offset.mid.size
        if not size or offset.mid.shape != (size,) or matrix.mid.shape != (size, size):
            raise InputError(
                "an ellipsoid needs a square matrix Q and a q with an entry for each row, but "
                f"their shapes are {matrix.mid.shape} and {offset.mid.shape}"
            )
        self.typed_numbers = matrix, offset
        self.Q = matrix.mid
        self.q = offset.mid
        self._matrix = untraced(matrix)
        self._offset = untraced(offset)
        self.norm = math.inf
        with np.errstate(all="ignore"):
            self._invert()
        self.member = _exact(self.center)

    def _invert(self) -> None:
        """Find M and errors such that each point is center + M u + e, with norm(u) <= 1.

        With u = Q x + q and w = x - center, that e is (I - M Q) w - M (Q center + q).
        """
        size = len(self.q)
        afford("the ellipsoid's inverse", products=5 * size**3, cells=8 * size**2)
        scales = np.ldexp(1.0, -np.frexp(np.abs(self.Q).max(axis=0))[1])
        try:
            self._axes = scales[:, None] * np.linalg.inv(self.Q * scales)
        except np.linalg.LinAlgError:
            self._axes = np.full((size, size), np.nan)
        self.center = -self._axes @ self.q
        axes = _exact(self._axes)
        lengths = row_norms_above(axes, 2)
        drift = _exact(enclose_product(axes, self._at(_exact(self.center))).magnitude)
        defect = _exact(np.eye(size)) - enclose_product(axes, self._matrix)
        # If abs(w) <= t * reach, then t <= 1 + t * share.
        reach = (_exact(lengths) + drift).upper
        growth = enclose_product(_exact(defect.magnitude), _exact(reach))
        share = (growth / _exact(reach)).upper.max()
        self._errors = (drift + growth / (_exact(1.0) - _exact(share))).upper
        self.radii = (_exact(lengths) + _exact(self._errors)).upper
        self._lengths = lengths
        if not (share < 0.5 and np.isfinite(self.radii).all()):
            raise InputError(
                "an ellipsoid's Q must be invertible in double precision; a singular Q would "
                "leave the set unbounded"
            )

    def _at(self, point: Enclosure) -> Enclosure:
        return enclose_product(self._matrix, point) + self._offset

    @property
    def logdet(self) -> float:
        """The log determinant of Q. The higher, the smaller the ellipsoid."""
        return float(np.linalg.slogdet(self.Q)[1])

    @property
    def is_box(self) -> bool:
        """Never. `center` and `radii` are those of a box around it."""
        return False

    @property
    def can_be_parted(self) -> bool:
        """Always."""
        return True

    @cached_property
    def inner(self) -> Interval:
        """The ends of the box around it."""
        return self.outer

    def contains(self, point: Floats) -> bool:
        """True only if that is proved."""
        return bool(row_norms_above(self._at(_exact(point)), 2) <= 1)

    def contains_exactly(self, point: NDArray[np.object_]) -> bool:
        """Whether a point of fractions is inside, or on the boundary."""
        matrix, offset = map(exact_values, self.typed_numbers)
        if matrix is None or offset is None:
            return False
        return bool(((matrix @ point + offset) ** 2).sum() <= 1)

    def constraints(self, dx: Polynomial) -> list[Constraint]:
        """Its one inequality."""
        moved = (self._matrix * _exact(self.radii)) @ dx + self._at(_exact(self.center))
        return [(moved**2).expand().sum() <= 1]

    def least(self, rows: Floats) -> Floats:
        """A lower bound on each function."""
        rounding = gamma(rows.shape[1] + 4)
        reach = row_norms_above(_exact(rows @ self._axes), 2)
        errors = self._errors + 3 * rounding * (self._lengths + np.abs(self.center))
        lost = np.abs(rows) @ errors + rounding * reach + rows.shape[1] ** 2 * UNDERFLOW
        return np.asarray(rows @ self.center - (reach + 1.01 * lost))

    def lowest_points(self, rows: Floats) -> Floats:
        """About where each function is least."""
        return np.asarray(self.center - steepest(rows @ self._axes, 2) @ self._axes.T)

    def nearest(self, rows: Floats) -> Floats:
        """The points moved toward the centre until they are inside, up to rounding."""
        offsets = rows - self.center
        lengths = np.linalg.norm(offsets @ self.Q.T, axis=1, keepdims=True)
        return np.asarray(self.center + offsets / lengths.clip(min=1))

    def parts(self, center: Floats, radii: Floats) -> Boxes:
        """Each box, cut by the tangent plane that faces its centre."""
        units = _exact(steepest(center @ self.Q.T + self.q, 2))
        limits = _exact(row_norms_above(units, 2)) - enclose_product(units, self._offset)
        normals = enclose_product(units, self._matrix)
        return CutBoxes(center, radii, HalfSpaces(normals[:, None], limits.upper[:, None]))

    def __repr__(self) -> str:
        return f"<ellipsoid in {len(self.center)} inputs>"
