"""Proved bounds on the l2 operator norm of a convolution, whose matrix is never written out."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, gamma
from momentsos.rigorous.enclosure import quietly
from momentsos.runtime.budget import UNAFFORDABLE, checkpoint
from momentsos.runtime.steps import pieces
from nnpop.model.costs import SVD_PRODUCTS, afford
from nnpop.model.covariances import Linear, identity, radius_above
from nnpop.model.fourier import Footprint, Grid, points, symbol

if TYPE_CHECKING:
    from nnpop.model.convolution import Convolution

_SAMPLES_PER_DEGREE = 48
"""Along an axis that is longer, the frequencies in between are covered, at a cost of 0.2%."""
_CELLS_AT_ONCE = 500_000
_MOST_BAND_PRODUCTS = 1.2e10
_MOST_BAND_CELLS = 2e7
"""A band's factorisation of this size takes about half a second, and 160 MB."""
_MARGINS = 1e-9, 1e-6, 1e-3
"""Shares by which the estimated eigenvalue is raised, until it is proved."""
_LANCZOS_TOLERANCE = 1e-6
"""Of the residual. The eigenvalue's error is about its square."""
_LANCZOS_VECTORS = 40
_WHAT = "the norm of a convolution"


@quietly
def convolution_norm(layer: Convolution) -> float:
    """The norm itself to about eight digits if the band is narrow, or else `circular_norm`."""
    # Both bounds square the weights.
    scale = math.ldexp(1.0, max(math.frexp(layer.kernel.magnitude.max())[1] - 1, -1000))
    kernel = layer.kernel / Enclosure.exact(scale)
    if not kernel.magnitude.any():
        return 0.0
    unit = type(layer)(
        kernel, None, layer.input_shape, layer.strides, layer.pads, layer.dilations, layer.groups
    )
    found = circular_norm(unit)
    with suppress(*UNAFFORDABLE):
        found = min(found, banded_norm(unit))
    return float((Enclosure.exact(found) * Enclosure.exact(scale)).upper)


def circular_norm(layer: Convolution) -> float:
    """The largest singular value over all frequencies of a padded grid.

    A trigonometric polynomial of degree n is at most 1 / cos(pi n / N) times the largest of N
    evenly spaced values (Ehlich and Zeller, 1966). So a coarse grid serves for a large image.
    """
    footprint = Footprint.of(layer)
    strides = np.array(footprint.strides)
    degrees = (-(-np.ptp(footprint.offsets, axis=0) // strides) + 1) // 2
    needed = -(-footprint.least_grid // strides)
    lengths = np.minimum(needed, np.maximum(_SAMPLES_PER_DEGREE * degrees, 1))
    angles = np.where(lengths < needed, math.pi * degrees / lengths, 0.0)
    between = np.prod(1 / (1 - angles**2 / 2)) * (1 + gamma(8 * len(angles)))
    grid = Grid(tuple((lengths * strides).tolist()))
    filters, depth = layer.kernel.mid.shape[:2]
    shape = 2, layer.groups, filters // layer.groups, depth, -1
    both = np.stack([layer.kernel.mid, layer.kernel.radius]).reshape(shape)
    kernels = np.unique(both.transpose(1, 0, 4, 2, 3), axis=0)
    largest = max(_largest_on(grid, Enclosure(*kernel), footprint) for kernel in kernels)
    return float((Enclosure.exact(largest) * Enclosure.exact(between)).upper)


def _largest_on(grid: Grid, kernel: Enclosure, footprint: Footprint) -> float:
    _, rows, columns = kernel.mid.shape
    aliases = math.prod(footprint.strides)
    count = len(grid.strided(footprint.strides).kept)
    cells = aliases * rows * columns
    afford(_WHAT, products=SVD_PRODUCTS * count * cells * min(rows, aliases * columns))
    largest = 0.0
    for part in pieces(count, _CELLS_AT_ONCE / cells):
        checkpoint()
        step = symbol(kernel, footprint.offsets, footprint.strides, grid, part)
        matrices = step.matrices.swapaxes(1, 2).reshape(len(step.matrices), 1, rows, -1)
        radius = np.tile(step.radius, aliases)
        if rows > aliases * columns:
            matrices = matrices.swapaxes(2, 3)
            radius = radius.T
        first = np.zeros((len(matrices), 1), dtype=np.int64)
        joined = Linear(matrices, radius, first, first > 0, is_real=False)
        largest = max(largest, radius_above(joined.above(identity(1, radius.shape[1])), largest))
    return float((Enclosure.exact(largest) / Enclosure.exact(aliases).sqrt()).upper)


def banded_norm(layer: Convolution) -> float:
    """By a Cholesky factorisation of s I - W'W, which is a band if the channels vary fastest.

    It is infinite if the band is too wide. The largest weight should be of about size 1.
    """
    channels, _, *others = layer.input_shape
    line = channels * math.prod(others)
    span = (layer.kernel.mid.shape[2] - 1) * layer.dilations[0] + 1
    width = span * line
    size = layer.shape[1]
    window_cells = layer.shape[0] // layer.output_shape[1] * width
    products = width * (size * width / 2 + window_cells)
    cells = max(size, 4 * width) * width + 4 * window_cells
    if products > _MOST_BAND_PRODUCTS or cells > _MOST_BAND_CELLS:
        return math.inf
    afford(_WHAT, products=products, cells=2 * cells)
    gram = _gram_band(layer, span, line)
    estimate = _largest_eigenvalue(layer)
    for margin in _MARGINS:
        afford(_WHAT, products=products)
        shift = estimate * (1 + margin)
        band = -gram
        band[0] += shift
        factor, failed = lapack.dpbtrf(band, lower=True, overwrite_ab=True)
        if not failed and np.isfinite(factor[0]).all():
            return _with_rounding(layer, shift, len(band))
    return math.inf


def _gram_band(layer: Convolution, span: int, line: int) -> Floats:
    """W'W in LAPACK's lower band form. Every line of outputs adds the same matrix, shifted."""
    channels, _, *others = layer.input_shape
    rank = len(others) + 1
    pads = 0, *layer.pads[1:rank], 0, *layer.pads[rank + 1 :]
    shape = channels, span, *others
    single = type(layer)(
        layer.kernel, None, shape, layer.strides, pads, layer.dilations, layer.groups
    )
    order = np.arange(span * line).reshape(channels, -1).T.ravel()
    window = single.dense.mid[:, order]
    square = window.T @ window
    rows, columns = np.nonzero(square)
    bands = min(int((rows - columns).max(initial=0)) + 1, layer.shape[1])
    piece = np.zeros((bands, span * line), order="F")
    for distance in range(bands):
        piece[distance, : span * line - distance] = square.diagonal(-distance)
    gram = np.zeros((bands, layer.shape[1]), order="F")
    for (place,) in points(layer.output_shape[1:2]):
        start = (place * layer.strides[0] - layer.pads[0]) * line
        inside = slice(max(start, 0), min(start + span * line, layer.shape[1]))
        if inside.start < inside.stop:
            gram[:, inside] += piece[:, inside.start - start : inside.stop - start]
    return gram


def _largest_eigenvalue(layer: Convolution) -> float:
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh  # slow to import

    def times(vector: Floats) -> Floats:
        checkpoint()
        return layer.backward(layer.forward(vector.T)).T

    size = layer.shape[1]
    if size <= 2 * _LANCZOS_VECTORS:
        return float(np.linalg.eigvalsh(times(np.eye(size)))[-1])
    operator = LinearOperator((size, size), times, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(size)
    try:
        values, _ = eigsh(
            operator, 1, v0=start, ncv=_LANCZOS_VECTORS, tol=_LANCZOS_TOLERANCE, maxiter=100
        )
    except ArpackError:
        return 0.0
    return float(values[0])


def _with_rounding(layer: Convolution, shift: float, bands: int) -> float:
    """The norm, if the factorisation with this shift ran to the end."""
    taps = math.prod(layer.kernel.mid.shape[2:])
    # Each tap's matrix has at most its Frobenius norm, so these bound the norms of |W| and of R.
    sizes, radii = (
        Enclosure.exact(taps * (np.square(part).sum() * (1 + gamma(part.size)) + 1e-280))
        for part in (layer.kernel.mid, layer.kernel.radius)
    )
    of_factor = Enclosure.exact(2 * bands * gamma(2 * bands + 4) * shift + 1e-280)
    of_gram = Enclosure.exact(gamma(2 * len(layer.kernel.mid) * taps)) * sizes
    return float(((Enclosure.exact(shift) + of_factor + of_gram).sqrt() + radii.sqrt()).upper)
