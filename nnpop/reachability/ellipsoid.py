"""Ellipsoids in the outputs' own coordinates, with every rounding error accounted for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import momentsos as ms
from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above, spectral_norm_above
from nnpop.reachability.fitting import Fit
from nnpop.reachability.outputs import Outputs

_exact = Enclosure.exact


@dataclass(frozen=True)
class Ellipsoid:
    """The y with norm(matrix @ y + offset) <= 1."""

    matrix: Floats
    offset: Floats

    @property
    def logdet(self) -> float:
        return float(np.linalg.slogdet(self.matrix)[1])

    def support(self, directions: Floats) -> Floats:
        """For any v, d'y = v'(Q y + q) - v'q + (d - Q'v)'y. The last term is rounding error."""
        scales = np.ldexp(1.0, -np.frexp(np.abs(self.matrix).max(axis=0))[1])
        matrix, wanted = _exact(self.matrix).scaled(scales), _exact(directions).scaled(scales)
        inverse, offset = _exact(np.linalg.inv(matrix.mid)), _exact(self.offset)
        defect = _exact(np.eye(len(scales))) - enclose_product(inverse, matrix)
        room = _exact(1.0) - _length(defect.ravel())
        farthest = (_length(inverse.ravel()) + _length(enclose_product(inverse, offset))) / room
        weights = _exact(wanted.mid @ inverse.mid)
        error = _length(wanted - enclose_product(weights, matrix)) * farthest
        found = (_length(weights) - enclose_product(weights, offset) + error).upper
        return np.where(room.lower > 0, found, np.inf)


def _length(vectors: Enclosure) -> Enclosure:
    return _exact(row_norms_above(vectors, 2))


def ellipsoid_of(outputs: Outputs, axes: Floats, is_thick: Bools, fit: Fit) -> Ellipsoid:
    """`fit` is in the thick ones of the coordinates axes @ (y - center)."""
    stretch, shift = np.eye(len(axes)), np.zeros(len(axes))
    stretch[np.ix_(is_thick, is_thick)], shift[is_thick] = fit.matrix[:, 1:], fit.matrix[:, 0]
    stretch[~is_thick] *= fit.radius
    flat = _exact(outputs.extents(axes[~is_thick])) * _exact(fit.radius)
    radius = _length(Enclosure.concatenate([_exact([fit.radius]), flat]))
    known = enclose_product(_exact(stretch), _exact(axes))

    def turned(turn: Floats, is_symmetric: bool) -> tuple[Ellipsoid, float]:
        """About turn @ (known @ (y - center) + shift), and a bound on its norm at any output."""
        wanted, middle = (enclose_product(_exact(turn), own) for own in (known, _exact(shift)))
        matrix = (wanted.mid + wanted.mid.T) / 2 if is_symmetric else wanted.mid
        offset = middle.mid - matrix @ outputs.center
        drift = enclose_product(_exact(matrix), _exact(outputs.center)) + _exact(offset) - middle
        spread = Enclosure(np.zeros(len(axes)), outputs.radii)
        error = enclose_product(_exact(matrix) - wanted, spread) + drift
        most = _exact(spectral_norm_above(_exact(turn))) * radius + _length(error)
        return Ellipsoid(matrix, offset), float(most.upper)

    left, _, right = np.linalg.svd(known.mid)
    mirror = np.diag(np.append(np.linalg.slogdet(known.mid)[0], np.ones(len(axes) - 1)))
    # The symmetric Q comes first. Outputs of very different sizes can make it too inexact.
    for turn, is_symmetric, slacks in (
        (right.T @ left.T, True, (1e-11, 1e-8, 1e-6, 1e-5)),
        (mirror, False, (1e-8, 1e-5, 1e-2, 1.0)),
    ):
        for slack in slacks:
            found, most = turned(turn / (float(radius.upper) * (1 + slack)), is_symmetric)
            if most <= 1:
                return found
    raise ms.InputError("the outputs are too badly scaled for an ellipsoid; try the shape polytope")
