"""Bounds that need no solver. Each function gives one for every part of a query."""

from __future__ import annotations

import math

import numpy as np

from momentsos.rigorous import Enclosure
from momentsos.rigorous.enclosure import quietly
from nnpop.bounds.gains import Gains
from nnpop.bounds.jacobian.passes import Backward, Cases
from nnpop.bounds.jacobian.wiring import Wiring
from nnpop.bounds.operator_norms import (
    SpectralNorm,
    coarse_spectral_norm,
    conversion,
    line_norms,
    operator_norm,
    times,
)
from nnpop.formulations.jacobians import goal_of, part_bounds
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.model.affine import Affine
from nnpop.model.costs import MAX_WEIGHTS, afford
from nnpop.model.graph import Composite
from nnpop.model.intervals import unbounded
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network
from nnpop.model.norms import dual_norm

Bounds = dict[Part, float]
_PASSES = 5
_COPIES = 12
"""Of the weights and of the gradients, that interval arithmetic takes with its temporaries."""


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
        quotient = (Enclosure.exact(drive) / Enclosure.exact(model.margin)).upper
        gain = times(quotient, conversion(int(query.moving.sum()), query.norm, 2))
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


@quietly
def interval_jacobian(query: LipschitzQuery) -> Bounds:
    """The norms of an enclosure of every Jacobian."""
    network = query.model
    assert isinstance(network, Network)
    outputs = network.sizes[-1]
    cells = outputs * sum(network.sizes)
    if cells > MAX_WEIGHTS or not query.has_finite_slopes:
        return dict.fromkeys(query.parts, math.inf)
    wiring = Wiring.of(network)
    afford("the Jacobian", products=_PASSES * outputs * wiring.work, cells=_COPIES * cells)
    layers = zip(unbounded(wiring.inputs), *query.bounds, strict=True)
    lower, upper = (np.tile(np.concatenate(ends)[:, None], outputs) for ends in layers)
    gradients = Backward(wiring, Cases(lower, upper), np.arange(outputs), None).at(0)
    return part_bounds(query, np.fmin(goal_of(query).all_bounds(gradients), np.inf))
