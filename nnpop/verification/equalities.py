"""Inputs that meet a clause with equalities, which no double may do.

Newton's method finds a point where they nearly hold. Around it lies a small cell of the domain with
one edge for each equality. If each equality's two sides change order between the faces across its
edge, then all hold at one point of the cell (Poincare-Miranda). For one equality that is the
intermediate value theorem.
"""

from collections.abc import Iterator

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure
from nnpop.bounds import neuron_bounds
from nnpop.model.affine import Affine
from nnpop.model.domains import Box, Domain, inside
from nnpop.model.models import Model
from nnpop.model.properties import Clause

_CELL_SIZES = (1e-9, 1e-5)
"""As shares of the inputs' radii. The larger is for outputs with large rounding errors."""
_CLEARANCE = 100
"""A point keeps this many cells away from the boundary, and from the other rows' zeros."""
_NEWTON_STEPS = 25
_STEP_SHARES = 0.5 ** np.arange(12)
_LEAST_GAIN = 0.02
"""Newton's method has stalled if a step takes less than this share off the residual."""


def near_roots(
    rows: Model, domain: Domain, clause: Clause, point: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Points where the equalities nearly hold, each with the edges of its cell as rows."""
    for size in _CELL_SIZES:
        found = _newton(rows, domain, clause.equalities, point, size)
        if found is None:
            continue
        point, inverse = found
        lengths = np.abs(inverse).max(axis=0)
        if lengths.all():
            yield point, (size * inverse / lengths).T * domain.radii


@np.errstate(all="ignore")
def _newton(
    rows: Model, domain: Domain, pairs: Ints, point: Floats, size: float
) -> tuple[Floats, Floats] | None:
    """The point, and a right inverse of the equalities' Jacobian in the units of the radii."""
    is_equality = np.isin(np.arange(rows.sizes[-1]), pairs)
    order = np.append(pairs[:, 0], np.flatnonzero(~is_equality))
    is_free = np.arange(len(order)) >= len(pairs)
    margins = np.where(is_free, _CLEARANCE * size, 0.0)

    def cleared(points: Floats) -> Floats:
        """Moved into the domain, shrunk a little toward its middle."""
        share = 1 - _CLEARANCE * size
        stretched = domain.middle + (points - domain.middle) / share
        return domain.middle + share * (domain.nearest(stretched) - domain.middle)

    point = cleared(point[None])[0]
    for _ in range(_NEWTON_STEPS):
        jacobian = _in_units(rows.jacobian(point)[order], domain)
        scales = np.abs(jacobian).sum(axis=1).clip(min=1e-300)
        jacobian /= scales[:, None]
        residual = rows(point)[order] / scales + margins
        is_active = ~is_free | (residual > 0)
        if not np.isfinite(jacobian).all() or not np.isfinite(residual[is_active]).all():
            return None
        if np.where(is_free, residual < margins / 2, np.abs(residual) < size / _CLEARANCE).all():
            return point, np.linalg.pinv(jacobian[~is_free]).astype(np.float64)
        step = _step(jacobian[is_active], residual[is_active], domain, point)
        trials = cleared(point + np.outer(_STEP_SHARES, step))
        values = rows(trials)[:, order] / scales + margins
        lengths = np.linalg.norm(np.where(is_free, values.clip(min=0), values), axis=1)
        if not lengths.min() < (1 - _LEAST_GAIN) * np.linalg.norm(residual[is_active]):
            return None
        point = trials[lengths.argmin()]
    return None


def _in_units(jacobian: Floats, domain: Domain) -> Floats:
    """Its rows in the units of the radii, without what would leave a flat domain."""
    steps = domain.along_equalities(jacobian * domain.radii**2)
    return np.asarray(steps / np.where(domain.radii > 0, domain.radii, 1))


def _step(jacobian: Floats, residual: Floats, domain: Domain, point: Floats) -> Floats:
    """The shortest that cancels the residual, but for inputs that it would push past an end."""
    step = -np.linalg.lstsq(jacobian, residual)[0] * domain.radii
    room = domain.radii - np.sign(step) * (point - domain.center)
    is_stopped = room < _LEAST_GAIN * np.abs(step)
    if is_stopped.any() and not domain.is_flat:
        step = -np.linalg.lstsq(jacobian * ~is_stopped, residual)[0] * domain.radii
    return np.asarray(step)


def enclosed_root(
    rows: Model, domain: Domain, clause: Clause, point: Floats, edges: Floats
) -> Enclosure | None:
    """Inputs among which one is proved to meet the clause, or None. The domain must be convex.

    The cell is the mean over i of a point between the two ends of edge i, so it lies in the domain.
    """
    count = len(edges)
    ends = [inside(domain, point + sign * edge) for sign in (-1, 1) for edge in edges]
    meant = [domain.meant(end)[None] for end in ends if end is not None]
    if len(meant) < len(ends):
        return None
    shares = Enclosure.concatenate(meant) / Enclosure.exact(2.0 * count)
    middle = sum((shares[each] for each in range(1, len(ends))), shares[0])
    cell = Affine.of((shares[count:] - shares[:count]).transposed(), middle)
    on_cell = rows.preceded_by(cell)

    def ranges(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        return neuron_bounds(on_cell, Box(lower, upper), "crown")[-1]

    ones = np.ones(count)
    lower, upper = ranges(-ones, ones)
    # Finite bounds leave no pole in the cell, so the rows are continuous there.
    if not np.isfinite([lower, upper]).all() or (np.delete(upper, clause.equalities) >= 0).any():
        return None
    for row, unit in zip(clause.equalities[:, 0], np.eye(count), strict=True):
        if not ranges(-ones, ones - 2 * unit)[1][row] <= 0 <= ranges(2 * unit - ones, ones)[0][row]:
            return None
    return cell.enclose(Enclosure(0 * ones, ones))
