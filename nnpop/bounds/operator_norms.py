"""Upper bounds on the operator norms of one layer, between any two of l1, l2 and l-inf."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, gamma, row_norms_above
from momentsos.runtime.budget import current_budget
from nnpop.model.affine import Affine
from nnpop.model.convolution import Convolution
from nnpop.model.costs import despite_deadline
from nnpop.model.norms import dual_norm

SpectralNorm = Callable[[Affine], float]
"""An upper bound on a layer's operator norm from l2 to l2, the only one that is dear."""
_BYTES_PER_WEIGHT = 36
"""Three copies of a sparse matrix."""
_MOST_WRITTEN_OUT = 100_000
"""Weights of a convolution. A larger one is measured by its kernel."""
_LEAST_RATIO = 1e-100
"""Of a weight to the largest. Smaller ones are raised to it, so that no square underflows."""


def times(*factors: float | Floats) -> float:
    """The product of nonnegative numbers, rounded up. Zero times infinity is zero."""
    total = Enclosure.exact(1.0)
    for factor in factors:
        total = Enclosure.exact((total * Enclosure.exact(factor)).upper)
    return float(total.upper) if all(factors) else 0.0


def norms_above(rows: Enclosure, norm: float) -> Floats:
    """An upper bound on that norm of each row. A vector counts as one row."""
    if norm == math.inf:
        return np.asarray(rows.magnitude.max(axis=-1, initial=0))
    return row_norms_above(rows, norm)


def length(sizes: Floats | list[float], norm: float) -> float:
    """An upper bound on that norm of one vector."""
    return float(norms_above(Enclosure.exact(sizes), norm))


def corners(size: int) -> Floats:
    """One of each two opposite corners of the cube [-1, 1]^size, as rows."""
    return np.array([(1.0, *rest) for rest in itertools.product((1.0, -1.0), repeat=size - 1)])


def conversion(size: int, source: float, target: float) -> float:
    """The largest `target` norm of a vector of that size whose `source` norm is 1."""
    if source <= target or size == 1:
        return 1.0
    count = Enclosure.exact(size)
    return float((count.sqrt() if 2 in (source, target) else count).upper)


@np.errstate(all="ignore")
def line_norms(layer: Affine, norm: float, axis: int) -> Floats:
    """Upper bounds on the norms of the layer's rows, for the axis 1, or of its columns."""
    if isinstance(layer, Convolution) and layer.entries > _MOST_WRITTEN_OUT:
        return _rounded_up(_kernel_line_norms(layer, norm, axis), layer.kernel.mid.size)
    current_budget().require_memory(_BYTES_PER_WEIGHT * layer.entries, "a layer's norm")
    sizes = abs(layer.weight.mid) + layer.weight.radius
    if norm == math.inf:
        found = sizes.max(axis=axis).toarray()
    elif norm == 1:
        found = sizes.sum(axis=axis)
    else:
        largest = sizes.data.max(initial=0) or 1.0
        sizes.data = np.square((sizes.data / largest).clip(min=_LEAST_RATIO))
        found = largest * np.sqrt(sizes.sum(axis=axis))
    return _rounded_up(np.ravel(found), layer.shape[axis])


@despite_deadline
def _kernel_line_norms(layer: Convolution, norm: float, axis: int) -> Floats:
    """Up to rounding. In the l-inf norm, weights that meet only the padding count too."""
    sizes = layer.kernel.magnitude
    if norm == math.inf:
        filters, depth = sizes.shape[:2]
        grouped = sizes.reshape(layer.groups, filters // layer.groups, depth, -1)
        largest = grouped.max(axis=(2 if axis else 1, 3)).ravel()
        return np.repeat(largest, layer.shape[1 - axis] // len(largest))
    scale = sizes.max() or 1.0
    powers = np.where(sizes > 0, (sizes / scale).clip(min=_LEAST_RATIO) ** norm, 0.0)
    slide = layer.sliding.forward if axis else layer.sliding.backward
    sums = slide(powers, np.ones((1, layer.shape[axis])))[0]
    return np.asarray(scale * (sums if norm == 1 else np.sqrt(sums)))


def _rounded_up(norms: Floats, terms: int) -> Floats:
    above = np.nextafter(norms * (1 + gamma(terms + 4)), np.inf)
    return np.where(norms == 0, 0.0, np.nan_to_num(above, nan=np.inf, posinf=np.inf))


def coarse_spectral_norm(layer: Affine) -> float:
    """From sums of the weights, which no time limit stops.

    It is the Frobenius norm, or the geometric mean of the l1 and the l-inf norm.
    """
    by_columns, by_rows = (Enclosure.exact(line_norms(layer, 1, axis).max()) for axis in (0, 1))
    frobenius = length(line_norms(layer, 2, 1), 2)
    return min(frobenius, times(by_columns.sqrt().upper, by_rows.sqrt().upper))


def operator_norm(layer: Affine, source: float, target: float, spectral: SpectralNorm) -> float:
    """From the `source` norm to the `target` norm.

    From l1, to l-inf, and from l2 to l2, it is the norm itself. The other three are NP-hard.
    """
    if source == 1:
        return float(line_norms(layer, target, 0).max())
    if source == target == 2:
        return spectral(layer)
    by_rows = length(line_norms(layer, dual_norm(source), 1), target)
    if target == math.inf:
        return by_rows
    by_columns = length(line_norms(layer, target, 0), dual_norm(source))
    rows, columns = layer.shape
    through_l2 = times(conversion(columns, source, 2), spectral(layer), conversion(rows, 2, target))
    return min(by_rows, by_columns, through_l2)
