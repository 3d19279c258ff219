"""The outputs as affine functions of the lifted variables, and coordinates that make them round."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import momentsos as ms
from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above
from nnpop.formulations.lift import Lifted
from nnpop.model.domains import dual_norm

_FLAT = 1e-9
"""An extent below this share of the outputs' size is not worth an SDP."""
_THINNEST, _FLAT_ROOM = 1e-8, 1e3


@dataclass(frozen=True)
class Outputs:
    lifted: Lifted
    norm: float
    """That of the unit ball in which dx lies."""

    @cached_property
    def _matrix(self) -> Enclosure:
        """The outputs are this times (1, dx, e), where e lies in the unit cube."""
        lifted, first = self.lifted, 1 + self.lifted.circuit.inputs
        outer, table = lifted.circuit.outer, lifted.z.flat.variables
        values = Enclosure.between(table.lower, table.upper)
        of_z = outer[:, first:].scaled(lifted.units)
        constants = outer[:, 0] + enclose_product(of_z, Enclosure.exact(values.mid))
        parts = [constants[:, None], outer[:, 1:first], of_z * Enclosure.exact(values.radius)]
        return Enclosure.concatenate(parts, axis=1)

    @property
    def center(self) -> Floats:
        return self._matrix.mid[:, 0]

    def extents(self, rows: Floats) -> Floats:
        """Upper bounds on abs(rows @ (y - center))."""
        matrix, first = self._matrix, 1 + self.lifted.circuit.inputs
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
        """Of a box around the centre."""
        radii = self.extents(np.eye(len(self.center)))
        if not (np.abs(self.center) + radii < 1e150).all():
            raise ms.InputError("the outputs' bounds are too large; try a smaller radius")
        return radii

    def polynomials(self, rows: Floats) -> ms.Polynomial:
        """rows @ (y - center)."""
        offsets = self.lifted.outputs - Enclosure.exact(self.center)
        found: ms.Polynomial = Enclosure.exact(rows) @ offsets
        return found

    def axes(self) -> tuple[Floats, Bools]:
        """An invertible A, and which of its rows are thick.

        Along those, A (y - center) about fills [-1, 1]. Along the others it is far smaller.
        """
        sizes = np.abs(self.center) + self.radii
        is_zero = sizes < 1e-100
        sizes[is_zero] = 1.0 if is_zero.all() else sizes.max()
        spread = self._matrix.mid[:, 1:] / sizes[:, None]
        spread = np.hstack([spread, np.zeros((len(sizes), len(sizes)))])
        rows = np.linalg.svd(spread, full_matrices=False)[0].T / sizes
        extents = self.extents(rows)
        is_thick = extents > _FLAT
        widths = np.where(is_thick, extents, np.maximum(_FLAT_ROOM * extents, _THINNEST))
        return rows / widths[:, None], is_thick
