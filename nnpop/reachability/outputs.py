"""The outputs as affine functions of the lifted variables, and coordinates that make them round."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import momentsos as ms
from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above
from nnpop.formulations.lift import Lifted
from nnpop.model.costs import SVD_PRODUCTS, afford
from nnpop.model.norms import dual_norm

_FLAT = 1e-9
"""An extent below this share of the outputs' size is not worth an SDP."""
_FLAT_ROOM = 1e3
"""A flat direction gets this many times its extent, so that it costs the others little."""
THINNEST = 1e-8
"""No ellipsoid is thinner than this share of the outputs' size."""
_LARGEST = 1e150
"""Squares of larger outputs would overflow."""


def require_moderate(magnitudes: Floats) -> None:
    """Refuse outputs whose bounds are too large to compute with."""
    if not (magnitudes < _LARGEST).all():
        raise ms.InputError("the outputs' bounds are too large; try a smaller radius")


def typical_sizes(center: Floats, radii: Floats) -> Floats:
    """A positive size for each output. One that is always 0 takes the largest of the others."""
    sizes = np.abs(center) + radii
    is_zero = sizes < 1e-100
    return np.where(is_zero, 1.0 if is_zero.all() else sizes.max(), sizes)


@dataclass(frozen=True)
class LiftedOutputs:
    """The set that the outputs fill when only the variables' boxes, and a ball, constrain them."""

    lifted: Lifted
    norm: float
    """That of the unit ball in which dx lies."""

    @cached_property
    def _matrix(self) -> Enclosure:
        """The outputs are this times (1, dx, e), where e lies in the unit cube."""
        first = 1 + self.lifted.circuit.inputs
        outer = self.lifted.circuit.outer
        table = self.lifted.z.flat.variables
        values = Enclosure.between(table.lower, table.upper)
        of_z = outer[:, first:].scaled(self.lifted.units)
        constants = outer[:, 0] + enclose_product(of_z, Enclosure.exact(values.mid))
        parts = [constants[:, None], outer[:, 1:first], of_z * Enclosure.exact(values.radius)]
        return Enclosure.concatenate(parts, axis=1)

    @property
    def center(self) -> Floats:
        """The outputs with every variable in the middle of its box."""
        return self._matrix.mid[:, 0]

    def extents(self, rows: Floats) -> Floats:
        """Upper bounds on abs(rows @ (y - center))."""
        matrix = self._matrix
        first = 1 + self.lifted.circuit.inputs
        constants = matrix[:, :1] - Enclosure.exact(self.center[:, None])
        centred = Enclosure.concatenate([constants, matrix[:, 1:]], axis=1)
        moved = enclose_product(Enclosure.exact(rows), centred)
        parts = [
            moved[:, 0].magnitude,
            row_norms_above(moved[:, 1:first], dual_norm(self.norm)),
            row_norms_above(moved[:, first:], 1),
        ]
        return sum(map(Enclosure.exact, parts), Enclosure.exact(0.0)).upper

    @cached_property
    def radii(self) -> Floats:
        """Those of a box around the centre that holds the outputs."""
        radii = self.extents(np.eye(len(self.center)))
        require_moderate(np.abs(self.center) + radii)
        return radii

    def polynomials(self, rows: Floats) -> ms.Polynomial:
        """rows @ (y - center), in the lifted variables."""
        found: ms.Polynomial = Enclosure.exact(rows) @ self._offsets
        return found

    @cached_property
    def _offsets(self) -> ms.Polynomial:
        return self.lifted.outputs - Enclosure.exact(self.center)

    def axes(self) -> tuple[Floats, Bools]:
        """An invertible A, and which of its rows are thick.

        Along those, A (y - center) about fills [-1, 1]. Along the others it is far smaller.
        """
        sizes = typical_sizes(self.center, self.radii)
        cells = self._matrix.mid.size + len(sizes) ** 2
        afford("the outputs' axes", products=SVD_PRODUCTS * len(sizes) * cells, cells=6 * cells)
        spread = self._matrix.mid[:, 1:] / sizes[:, None]
        spread = np.hstack([spread, np.zeros((len(sizes), len(sizes)))])
        rows = np.linalg.svd(spread, full_matrices=False)[0].T / sizes
        extents = self.extents(rows)
        is_thick = extents > _FLAT
        widths = np.where(is_thick, extents, np.maximum(_FLAT_ROOM * extents, THINNEST))
        return rows / widths[:, None], is_thick
