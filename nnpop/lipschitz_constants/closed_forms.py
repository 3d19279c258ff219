"""Bounds that need no solver. Each function gives one for every part of a query."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, gamma, row_norms_above, spectral_norm_above
from momentsos.rigorous.norms import compressed
from momentsos.runtime.budget import checkpoint, current_budget
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.model.affine import Affine
from nnpop.model.costs import MAX_WEIGHTS, afford
from nnpop.model.intervals import Interval
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network
from nnpop.model.norms import dual_norm

Bounds = dict[Part, float]
LayerNorm = Callable[[Affine, float], float]
"""From a layer and 2 or infinity, an upper bound on that operator norm."""
_MOST_ELLIPSOID_FLOPS = 3e10
"""For one layer. Past this, about a second's work, the ellipsoid becomes a ball."""
_CHUNK = 2**17
"""Weights that are summed at once, so that the copies stay small."""
_BYTES_PER_WEIGHT = 24
"""Two copies of a sparse matrix."""
_COPIES = 8
"""Doubles for each cell of a dense enclosure, with the temporaries of a step on it."""


def times(*factors: float | Floats) -> float:
    """The product of nonnegative numbers, rounded up. Zero times infinity is zero."""
    total = Enclosure.exact(1.0)
    for factor in factors:
        total = Enclosure.exact((total * Enclosure.exact(factor)).upper)
    return float(total.upper) if all(factors) else 0.0


def widening(query: LipschitzQuery) -> float:
    """The largest l2 norm of a change of the inputs of norm 1."""
    count = Enclosure.exact(query.moving.sum())
    return 1.0 if query.norm == 2 else float(count.sqrt().upper)


def _of_parts(query: LipschitzQuery, head: Enclosure, norm: float, factor: float) -> Bounds:
    if query.parts == [None]:
        return {None: times(factor, spectral_norm_above(head))}
    return {k: times(factor, size) for k, size in enumerate(row_norms_above(head, dual_norm(norm)))}


def coarse_norm(layer: Affine, norm: float) -> float:
    """A bound on an operator norm from sums of the weights, which no time limit stops.

    For the l2 norm it is the Frobenius norm, or the geometric mean of the l1 and l-inf norms.
    """
    current_budget().require_memory(_BYTES_PER_WEIGHT * layer.weight.mid.nnz, "a layer's norm")
    sizes = abs(layer.weight.mid) + layer.weight.radius
    rounding = 1 + gamma(max(layer.shape) + 4)
    by_rows, by_columns = (times(sizes.sum(axis=axis).max(), rounding) for axis in (1, 0))
    if norm != 2:
        return by_rows
    chunks = np.array_split(sizes.data, 1 + sizes.nnz // _CHUNK)
    lengths = [row_norms_above(Enclosure.exact(chunk), 2) for chunk in chunks]
    frobenius = times(row_norms_above(Enclosure.exact(lengths), 2), rounding)
    return min(frobenius, float(Enclosure.exact(times(by_rows, by_columns)).sqrt().upper))


def _head(query: LipschitzQuery) -> Affine:
    model = query.model
    return model.head if isinstance(model, MonDEQ) else model.layers[-1]


def _hidden_gain(query: LipschitzQuery, layer_norm: LayerNorm) -> tuple[float, float]:
    """How far the last hidden layer can change, and the norm in which that is measured."""
    model = query.model
    if isinstance(model, MonDEQ):
        gain = Enclosure.exact(layer_norm(model.injection, 2)) / Enclosure.exact(model.margin)
        return times(gain.upper, widening(query)), 2
    # The small layers come first, in case the time runs out.
    layers = sorted(model.layers[:-1], key=lambda layer: min(layer.shape))
    sizes = [layer_norm(layer, query.norm) for layer in layers]
    steepest = [float(highest.max()) for _, highest in query.globally().slopes]
    return times(*sizes, *steepest), query.norm


def coarse(query: LipschitzQuery, layer_norm: LayerNorm) -> Bounds:
    """As `product`, but with one bound for all parts, and with no work beside `layer_norm`."""
    gain, norm = _hidden_gain(query, layer_norm)
    return dict.fromkeys(query.parts, times(gain, layer_norm(_head(query), norm)))


def product(query: LipschitzQuery, layer_norm: LayerNorm) -> Bounds:
    """The product of the layers' norms.

    For a monDEQ it is |C| |U| / m, of Pabbaraju, Winston and Kolter (2021).
    """
    if query.parts == [None]:
        return coarse(query, layer_norm)
    head = _head(query).dense
    gain, norm = _hidden_gain(query, layer_norm)
    return _of_parts(query, head, norm, gain)


def interval_jacobian(query: LipschitzQuery) -> Bounds:
    """The norms of an enclosure of every Jacobian."""
    network = query.model
    assert isinstance(network, Network)
    cells = network.sizes[-1] * max(network.sizes)
    if cells > MAX_WEIGHTS:
        return dict.fromkeys(query.parts, math.inf)
    columns = network.layers[-1].dense.transposed()
    for layer, slopes in zip(network.layers[-2::-1], query.slopes[::-1], strict=True):
        # The transpose has a sparse copy and two dense ones.
        afford("the Jacobian", cells=_COPIES * cells + 4 * layer.weight.mid.nnz)
        columns = layer.weight.transposed().times(columns * Enclosure.between(*slopes)[:, None])
    return _of_parts(query, columns[query.moving].transposed(), query.norm, 1.0)


@dataclass(frozen=True)
class _Ellipsoid:
    """Holds scale * shape @ t for every t of l2 norm at most 1. Without a shape it is a ball."""

    scale: float
    shape: Enclosure | None = None

    @property
    def radius(self) -> float:
        size = 1.0 if self.shape is None else spectral_norm_above(self.shape)
        return times(self.scale, size)

    def mapped(self, layer: Affine, layer_norm: LayerNorm) -> _Ellipsoid:
        if self.shape is None and _is_affordable(*layer.shape):
            return _Ellipsoid(self.scale, layer.dense)
        if self.shape is None or not _is_affordable(layer.shape[0], self.shape.mid.shape[1]):
            return _Ellipsoid(times(self.radius, layer_norm(layer, 2)))
        shape = layer.weight.times(self.shape)
        return _Ellipsoid(self.scale, compressed(shape) if np.less(*shape.mid.shape) else shape)

    def activated(self, slopes: Interval) -> _Ellipsoid:
        """A change a becomes mid * a + e, and e lies in a ball on the unstable neurons.

        The sum of two ellipsoids lies within [sqrt(1 + p) A, sqrt(1 + 1 / p) B] for any p > 0.
        """
        extent = Enclosure.between(*slopes)
        free = np.flatnonzero(slopes[0] < slopes[1])
        if self.shape is None:
            return _Ellipsoid(times(self.scale, slopes[1].max()))
        cells = len(extent.mid) * (self.shape.mid.shape[1] + len(free))
        afford("an ellipsoid", cells=_COPIES * cells)
        steady = self.shape * Enclosure.exact(extent.mid[:, None])
        if not len(free):
            return _Ellipsoid(self.scale, steady)
        spread = spectral_norm_above(self.shape[free] * Enclosure.exact(extent.radius[free, None]))
        size = spread if (extent.mid == extent.radius).all() else spectral_norm_above(steady)
        if not 0 < spread < math.inf or not 0 < size < math.inf:
            return _Ellipsoid(times(self.radius, slopes[1].max()))
        one = Enclosure.exact(1.0)
        share = Enclosure.exact(spread / size)
        ball = np.zeros((len(extent.mid), len(free)))
        ball[free, np.arange(len(free))] = times(spread, (one + one / share).sqrt().upper)
        parts = [steady * Enclosure.exact((one + share).sqrt().upper), Enclosure.exact(ball)]
        return _Ellipsoid(self.scale, Enclosure.concatenate(parts, axis=1))


def _is_affordable(rows: int, columns: int) -> bool:
    return rows**2 * (rows + columns) <= _MOST_ELLIPSOID_FLOPS and rows * columns <= MAX_WEIGHTS


def ellipsoid_bounds(
    query: LipschitzQuery,
    layer_norm: LayerNorm,
    pieces: Sequence[range] = (),
    solve: Callable[[Enclosure, range], float] | None = None,
) -> Bounds:
    """Carry an ellipsoid through the layers. `solve` gives the gain of a piece of hidden layers."""
    network = query.model
    assert isinstance(network, Network)
    starts = {piece.start: piece for piece in pieces}
    state = _Ellipsoid(widening(query)).mapped(network.layers[0], layer_norm)
    if state.shape is not None:
        state = _Ellipsoid(state.scale, state.shape[:, query.moving])
    number = 0
    while number < len(network.activations):
        checkpoint()
        piece = starts.get(number)
        gain = math.inf
        if solve and piece and state.shape is not None:
            gain = solve(state.shape, piece)
        if piece and gain < math.inf:
            state = _Ellipsoid(times(state.scale, gain))
            number = piece.stop
        else:
            state = state.activated(query.slopes[number])
            number += 1
            state = state.mapped(network.layers[number], layer_norm)
    if state.shape is None:
        return dict.fromkeys(query.parts, state.scale)
    return _of_parts(query, state.shape, 2, state.scale)
