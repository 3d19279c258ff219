"""Bounds that need no solver. Each function gives one for every part of a query."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, row_norms_above, spectral_norm_above
from momentsos.rigorous.norms import compressed
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.model.activations import Interval
from nnpop.model.affine import MAX_WEIGHTS, Affine
from nnpop.model.domains import dual_norm
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network

Bounds = dict[Part, float]
_MOST_ELLIPSOID_FLOPS = 3e10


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


def product_of_norms(query: LipschitzQuery) -> Bounds:
    network, norm = query.model, query.norm
    assert isinstance(network, Network)
    sizes = [layer.norm(norm) for layer in network.layers[:-1]]
    steepest = [float(highest.max()) for _, highest in query.globally().slopes]
    return _of_parts(query, network.head.dense, norm, times(*sizes, *steepest))


def pabbaraju(query: LipschitzQuery) -> Bounds:
    """|C| |U| / m, of Pabbaraju, Winston and Kolter (2021)."""
    model = query.model
    assert isinstance(model, MonDEQ)
    gain = (Enclosure.exact(model.injection.norm(2)) / Enclosure.exact(model.margin)).upper
    return _of_parts(query, model.head.dense, 2, times(gain, widening(query)))


def propagation(query: LipschitzQuery) -> Bounds:
    """The better of an enclosure of the Jacobian and an ellipsoid around the changes."""
    network = query.model
    assert isinstance(network, Network)
    if network.sizes[-1] * max(network.sizes) > MAX_WEIGHTS:
        return dict.fromkeys(query.parts, math.inf)
    columns = network.head.dense.transposed()
    for layer, slopes in zip(network.layers[-2::-1], query.slopes[::-1], strict=True):
        columns = layer.weight.transposed().times(columns * Enclosure.between(*slopes)[:, None])
    direct = _of_parts(query, columns[query.moving].transposed(), query.norm, 1.0)
    rounded = ellipsoid_bounds(query, [], lambda *_: math.inf)
    return {part: min(bound, rounded[part]) for part, bound in direct.items()}


@dataclass(frozen=True)
class Ellipsoid:
    """Holds scale * shape @ t for every t of l2 norm at most 1. Without a shape it is a ball."""

    scale: float
    shape: Enclosure | None = None

    @property
    def radius(self) -> float:
        size = 1.0 if self.shape is None else spectral_norm_above(self.shape)
        return times(self.scale, size)

    def mapped(self, layer: Affine) -> Ellipsoid:
        if self.shape is None and _is_affordable(*layer.shape):
            return Ellipsoid(self.scale, layer.dense)
        if self.shape is None or not _is_affordable(layer.shape[0], self.shape.mid.shape[1]):
            return Ellipsoid(times(self.radius, layer.norm(2)))
        shape = layer.weight.times(self.shape)
        return Ellipsoid(self.scale, compressed(shape) if np.less(*shape.mid.shape) else shape)

    def activated(self, slopes: Interval) -> Ellipsoid:
        """A change a becomes mid * a + e, and e lies in a ball on the unstable neurons.

        The sum of two ellipsoids lies within [sqrt(1 + p) A, sqrt(1 + 1 / p) B] for any p > 0.
        """
        extent, free = Enclosure.between(*slopes), np.flatnonzero(slopes[0] < slopes[1])
        if self.shape is None:
            return Ellipsoid(times(self.scale, slopes[1].max()))
        steady = self.shape * Enclosure.exact(extent.mid[:, None])
        if not len(free):
            return Ellipsoid(self.scale, steady)
        spread = spectral_norm_above(self.shape[free] * Enclosure.exact(extent.radius[free, None]))
        size = spread if (extent.mid == extent.radius).all() else spectral_norm_above(steady)
        if not 0 < spread < math.inf or not 0 < size < math.inf:
            return Ellipsoid(times(self.radius, slopes[1].max()))
        one, share = Enclosure.exact(1.0), Enclosure.exact(spread / size)
        ball = np.zeros((len(extent.mid), len(free)))
        ball[free, np.arange(len(free))] = times(spread, (one + one / share).sqrt().upper)
        parts = [steady * Enclosure.exact((one + share).sqrt().upper), Enclosure.exact(ball)]
        return Ellipsoid(self.scale, Enclosure.concatenate(parts, axis=1))


def _is_affordable(rows: int, columns: int) -> bool:
    return rows**2 * (rows + columns) <= _MOST_ELLIPSOID_FLOPS and rows * columns <= MAX_WEIGHTS


def ellipsoid_bounds(
    query: LipschitzQuery, pieces: Sequence[range], solve: Callable[[Enclosure, range], float]
) -> Bounds:
    """Carry an ellipsoid through the layers. `solve` gives the gain of a piece of hidden layers."""
    network, starts = query.model, {piece.start: piece for piece in pieces}
    assert isinstance(network, Network)
    state, number = Ellipsoid(widening(query)).mapped(network.layers[0]), 0
    if state.shape is not None:
        state = Ellipsoid(state.scale, state.shape[:, query.moving])
    while number < len(network.activations):
        piece, gain = starts.get(number), math.inf
        if piece and state.shape is not None:
            gain = solve(state.shape, piece)
        if piece and gain < math.inf:
            state, number = Ellipsoid(times(state.scale, gain)), piece.stop
        else:
            state = state.activated(query.slopes[number]).mapped(network.layers[number + 1])
            number += 1
    if state.shape is None:
        return dict.fromkeys(query.parts, state.scale)
    return _of_parts(query, state.shape, 2, state.scale)
