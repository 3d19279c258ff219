"""Ellipsoids in the outputs' own coordinates, with every rounding error accounted for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import momentsos as ms
from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above, spectral_norm_above
from momentsos.runtime.budget import current_budget
from nnpop.model.costs import SVD_PRODUCTS, afford
from nnpop.model.intervals import Interval
from nnpop.reachability.outputs import THINNEST, LiftedOutputs, typical_sizes
from nnpop.reachability.programs import Fit

_exact = Enclosure.exact


@dataclass(frozen=True)
class Ellipsoid:
    """The y with norm(matrix @ y + offset) <= 1."""

    matrix: Floats
    offset: Floats

    @cached_property
    def logdet(self) -> float:
        """The log determinant of the matrix. The higher, the smaller the ellipsoid."""
        diagonal = self.matrix.diagonal()
        if np.count_nonzero(self.matrix) == np.count_nonzero(diagonal):
            return float(np.log(np.abs(diagonal)).sum())
        return float(np.linalg.slogdet(self.matrix)[1])

    def support(self, directions: Floats) -> Floats:
        """An upper bound on each row d times y.

        For any v, d'y = v'(Q y + q) - v'q + (d - Q'v)'y. The last term is rounding error.
        """
        afford("the ellipsoid's inverse", products=5 * len(self.offset) ** 3)
        scales = np.ldexp(1.0, -np.frexp(np.abs(self.matrix).max(axis=0))[1])
        matrix = _exact(self.matrix).scaled(scales)
        wanted = _exact(directions).scaled(scales)
        inverse = _exact(np.linalg.inv(matrix.mid))
        offset = _exact(self.offset)
        defect = _exact(np.eye(len(scales))) - enclose_product(inverse, matrix)
        room = _exact(1.0) - _length(defect.ravel())
        farthest = (_length(inverse.ravel()) + _length(enclose_product(inverse, offset))) / room
        weights = _exact(wanted.mid @ inverse.mid)
        error = _length(wanted - enclose_product(weights, matrix)) * farthest
        found = (_length(weights) - enclose_product(weights, offset) + error).upper
        return np.where(room.lower > 0, found, np.inf)


def _length(vectors: Enclosure) -> Enclosure:
    return _exact(row_norms_above(vectors, 2))


def around_box(box: Interval) -> Ellipsoid:
    """An ellipsoid along the axes that passes just outside the box's corners."""
    values = Enclosure.between(*box)
    size = len(values.mid)
    current_budget().require_memory(8 * size**2, "the ellipsoid's matrix")
    widths = np.maximum(values.radius, THINNEST * typical_sizes(values.mid, values.radius))
    # The offsets are rounded by at most about 2^-53 / THINNEST of a width.
    scales = 1 / (widths * np.sqrt(size) * (1 + 1e-7))
    offsets = -scales * values.mid
    if not _length(values * _exact(scales) + _exact(offsets)).upper <= 1:
        raise ms.InputError("the outputs are too badly scaled for an ellipsoid; try a polytope")
    return Ellipsoid(np.diag(scales), offsets)


def rescaled(guess: Ellipsoid, squared: float, box: Interval) -> Ellipsoid | None:
    """One of the same shape, from a proof that the guess's squared norm is at most `squared`.

    None if rounding its new numbers spoils that, for outputs in the box.
    """
    radius = _exact(max(squared, THINNEST)).sqrt()
    numbers = _exact(np.column_stack([guess.matrix, guess.offset]))
    terms = Enclosure.concatenate([Enclosure.between(*box), _exact([1.0])])
    for slack in (1e-11, 1e-8, 1e-5, 1e-2):
        scale = _exact(1 / (radius.upper * (1 + slack)))
        wanted = numbers * scale
        error = enclose_product(_exact(wanted.mid) - wanted, terms)
        if (radius * scale + _length(error)).upper <= 1 and scale.mid > 0:
            return Ellipsoid(wanted.mid[:, :-1], wanted.mid[:, -1])
    return None


def ellipsoid_of(
    outputs: LiftedOutputs, axes: Floats, is_thick: Bools, fit: Fit
) -> Ellipsoid | None:
    """From a fit in the thick ones of the coordinates axes @ (y - center).

    None if the outputs are so badly scaled that rounding errors spoil the proof.
    """
    size = len(axes)
    afford("the ellipsoid", products=2 * SVD_PRODUCTS * size**3, cells=24 * size**2)
    stretch = np.eye(size)
    stretch[np.ix_(is_thick, is_thick)] = fit.matrix[:, 1:]
    shift = np.zeros(size)
    shift[is_thick] = fit.matrix[:, 0]
    stretch[~is_thick] *= fit.radius
    flat = _exact(outputs.extents(axes[~is_thick])) * _exact(fit.radius)
    radius = _length(Enclosure.concatenate([_exact([fit.radius]), flat]))
    known = enclose_product(_exact(stretch), _exact(axes))

    def turned(turn: Floats, is_symmetric: bool) -> tuple[Ellipsoid, float]:
        """About turn @ (known @ (y - center) + shift), and a bound on its norm at any output."""
        wanted = enclose_product(_exact(turn), known)
        middle = enclose_product(_exact(turn), _exact(shift))
        matrix = (wanted.mid + wanted.mid.T) / 2 if is_symmetric else wanted.mid
        offset = middle.mid - matrix @ outputs.center
        drift = enclose_product(_exact(matrix), _exact(outputs.center)) + _exact(offset) - middle
        spread = Enclosure(np.zeros(size), outputs.radii)
        error = enclose_product(_exact(matrix) - wanted, spread) + drift
        most = _exact(spectral_norm_above(_exact(turn))) * radius + _length(error)
        return Ellipsoid(matrix, offset), float(most.upper)

    left, _, right = np.linalg.svd(known.mid)
    mirror = np.diag(np.append(np.linalg.slogdet(known.mid)[0], np.ones(size - 1)))
    # The symmetric Q comes first. Outputs of very different sizes can make it too inexact.
    for turn, is_symmetric, slacks in (
        (right.T @ left.T, True, (1e-11, 1e-8, 1e-6, 1e-5)),
        (mirror, False, (1e-8, 1e-5, 1e-2, 1.0)),
    ):
        for slack in slacks:
            found, most = turned(turn / (float(radius.upper) * (1 + slack)), is_symmetric)
            if most <= 1:
                return found
    return None
