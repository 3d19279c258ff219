"""Bounds that need no solver. Each function gives one for every part of a query."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.rigorous import Enclosure, spectral_norm_above
from momentsos.rigorous.norms import compressed
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.gains import Gains
from nnpop.bounds.operator_norms import (
    SpectralNorm,
    coarse_spectral_norm,
    conversion,
    line_norms,
    operator_norm,
    times,
)
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.model.affine import Affine
from nnpop.model.costs import MAX_WEIGHTS, afford
from nnpop.model.graph import Composite
from nnpop.model.intervals import Interval
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network
from nnpop.model.norms import dual_norm

Bounds = dict[Part, float]
_MOST_ELLIPSOID_FLOPS = 3e10
"""For one layer. Past this, about a second's work, the ellipsoid becomes a ball."""
_COPIES = 8
"""Doubles for each cell of a dense enclosure, with the temporaries of a step on it."""


def widening(query: LipschitzQuery) -> float:
    """The constant is at most this many times that of the l2 norm, part by part."""
    outputs = query.model.sizes[-1] if query.parts == [None] else 1
    of_inputs = conversion(int(query.moving.sum()), query.norm, 2)
    return times(of_inputs, conversion(outputs, 2, query.output_norm))


def _of_parts(
    query: LipschitzQuery, head: Affine, norm: float, factor: float, spectral: SpectralNorm
) -> Bounds:
    """`head` gives the outputs from a vector whose change has at most the `norm` of `factor`."""
    if query.parts == [None]:
        return {None: times(factor, operator_norm(head, norm, query.output_norm, spectral))}
    sizes = line_norms(head, dual_norm(norm), 1)
    return {part: times(factor, size) for part, size in enumerate(sizes)}


def product(query: LipschitzQuery, spectral: SpectralNorm) -> Bounds:
    """The product of the layers' norms.

    For a monDEQ it is |C| |U| / m, of Pabbaraju, Winston and Kolter (2021).
    """
    model = query.model
    if isinstance(model, MonDEQ):
        drive = spectral(model.injection)
        if query.norm == 1:
            drive = operator_norm(model.injection, 1, 2, spectral)
        gain = (Enclosure.exact(drive) / Enclosure.exact(model.margin)).upper
        gain = times(gain, conversion(int(query.moving.sum()), query.norm, 2))
        return _of_parts(query, model.head, 2, gain, spectral)
    slopes = (query.globally() if query.globally().has_finite_slopes else query).slopes
    operations = [node.operation for node in model.graph.nodes]
    has_composites = any(isinstance(operation, Composite) for operation in operations)
    # The stages of a maximum are large, and their norms far above 1.
    on_stages = coarse_spectral_norm if has_composites else spectral
    options = [Gains.of_stages(model, query.norms, on_stages, slopes)]
    if has_composites or not model.is_chain:
        options.append(Gains(model.graph, query.norms, spectral))
    if query.parts == [None]:
        return {None: min(gains.of_output(query.output_norm) for gains in options)}
    return dict(enumerate(np.min([gains.of_each_output() for gains in options], axis=0).tolist()))


def interval_jacobian(query: LipschitzQuery, spectral: SpectralNorm) -> Bounds:
    """The norms of an enclosure of every Jacobian."""
    network = query.model
    assert isinstance(network, Network)
    cells = network.sizes[-1] * max(network.sizes)
    if cells > MAX_WEIGHTS or not query.has_finite_slopes:
        return dict.fromkeys(query.parts, math.inf)
    columns = {signal: term.dense.transposed() for signal, term in network.stages[-1].terms.items()}
    for number in reversed(range(len(network.activations))):
        if number + 1 not in columns:
            continue
        weights = columns.pop(number + 1) * Enclosure.between(*query.slopes[number])[:, None]
        for signal, term in network.stages[number].terms.items():
            # The transpose has a sparse copy and two dense ones.
            afford("the Jacobian", cells=_COPIES * cells + 4 * term.entries)
            found = term.weight.transposed().times(weights)
            columns[signal] = found + columns[signal] if signal in columns else found
    return _of_matrix(query, columns[0][query.moving].transposed(), query.norm, 1.0, spectral)


def _of_matrix(
    query: LipschitzQuery, head: Enclosure, norm: float, factor: float, spectral: SpectralNorm
) -> Bounds:
    if not np.isfinite(head.magnitude).all():
        return dict.fromkeys(query.parts, math.inf)
    return _of_parts(query, Affine.of(head), norm, factor, spectral)


@dataclass(frozen=True)
class _Ellipsoid:
    """Holds scale * shape @ t for every t of l2 norm at most 1. Without a shape it is a ball."""

    scale: float
    shape: Enclosure | None = None

    @property
    def radius(self) -> float:
        size = 1.0 if self.shape is None else spectral_norm_above(self.shape)
        return times(self.scale, size)

    def mapped(self, layer: Affine, spectral: SpectralNorm) -> _Ellipsoid:
        if self.shape is None and _is_affordable(*layer.shape):
            return _Ellipsoid(self.scale, layer.dense)
        if self.shape is None or not _is_affordable(layer.shape[0], self.shape.mid.shape[1]):
            return _Ellipsoid(times(self.radius, spectral(layer)))
        shape = layer.weight.times(self.shape)
        return _Ellipsoid(self.scale, compressed(shape) if np.less(*shape.mid.shape) else shape)

    def activated(self, slopes: Interval) -> _Ellipsoid:
        """A change a becomes mid * a + e, and e lies in a ball on the unstable neurons.

        The sum of two ellipsoids lies within [sqrt(1 + p) A, sqrt(1 + 1 / p) B] for any p > 0.
        """
        extent = Enclosure.between(*slopes)
        free = np.flatnonzero(slopes[0] < slopes[1])
        if self.shape is None:
            return _Ellipsoid(times(self.scale, np.abs(slopes).max()))
        cells = len(extent.mid) * (self.shape.mid.shape[1] + len(free))
        afford("an ellipsoid", cells=_COPIES * cells)
        steady = self.shape * Enclosure.exact(extent.mid[:, None])
        if not len(free):
            return _Ellipsoid(self.scale, steady)
        spread = spectral_norm_above(self.shape[free] * Enclosure.exact(extent.radius[free, None]))
        size = spread if (extent.mid == extent.radius).all() else spectral_norm_above(steady)
        if not 0 < spread < math.inf or not 0 < size < math.inf:
            return _Ellipsoid(times(self.radius, np.abs(slopes).max()))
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
    spectral: SpectralNorm,
    pieces: Sequence[range] = (),
    solve: Callable[[Enclosure, range], float] | None = None,
) -> Bounds:
    """Carry an ellipsoid through the layers. `solve` gives the gain of a piece of hidden layers."""
    network = query.model
    assert isinstance(network, Network)
    if not (network.is_chain and query.has_finite_slopes):
        return dict.fromkeys(query.parts, math.inf)
    starts = {piece.start: piece for piece in pieces}
    state = _Ellipsoid(conversion(int(query.moving.sum()), query.norm, 2)).mapped(
        network.layers[0], spectral
    )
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
            state = state.mapped(network.layers[number], spectral)
    if state.shape is None:
        outputs = network.sizes[-1] if query.parts == [None] else 1
        bound = times(state.scale, conversion(outputs, 2, query.output_norm))
        return dict.fromkeys(query.parts, bound)
    return _of_matrix(query, state.shape, 2, state.scale, spectral)
