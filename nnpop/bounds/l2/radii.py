"""Neuron bounds from norms: on an l2 ball, each signal stays in a ball around the centre's."""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, gamma, row_norms_above
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from momentsos.runtime.steps import pieces
from nnpop.model.affine import Affine
from nnpop.model.convolution import Convolution
from nnpop.model.domains import Ball, Domain
from nnpop.model.intervals import Interval, ends_of
from nnpop.model.network import Network
from nnpop.model.perturbations import Clipped

_CELLS_AT_ONCE = 2e6


def l2_ball(domain: Domain) -> Ball | None:
    """The l2 ball that the domain is, or was clipped from. None for any other."""
    ball = domain.ball if isinstance(domain, Clipped) else domain
    return ball if isinstance(ball, Ball) and ball.norm == 2 else None


@quietly
def ball_around(domain: Domain) -> Ball:
    """An l2 ball that holds the domain: its own, or else the one through its box's corners."""
    if ball := l2_ball(domain):
        return ball
    radius = row_norms_above(Enclosure.exact(domain.extent.radius), 2)
    if not np.isfinite(radius):
        raise InputError("the domain is too wide for an l2 ball in double precision")
    return Ball(Enclosure.exact(domain.center), Enclosure.exact(radius), 2)


@dataclass(frozen=True)
class LayerNorms:
    """Upper bounds on the l2 norms of a layer's W."""

    whole: float
    rows: Floats

    @staticmethod
    def of(layer: Affine) -> LayerNorms:
        """They are kept while the layer lives, so all samples of a data set share them."""
        if layer not in _KNOWN:
            _KNOWN[layer] = LayerNorms(layer.norm(2), _row_norms(layer))
        return _KNOWN[layer]


_KNOWN: WeakKeyDictionary[Affine, LayerNorms] = WeakKeyDictionary()


def _row_norms(layer: Affine) -> Floats:
    if isinstance(layer, Convolution):
        filters = layer.kernel.magnitude.reshape(layer.output_shape[0], -1)
        norms = row_norms_above(Enclosure.exact(filters), 2)
        return np.repeat(norms, layer.shape[0] // len(norms))
    # Each row's entries are packed to the left, so that a sparse layer stays small.
    mid, radius = layer.weight.mid, layer.weight.radius
    found = []
    for part in pieces(layer.shape[0], _CELLS_AT_ONCE * layer.shape[0] / (layer.entries + 1)):
        sizes = abs(mid[part]) + radius[part]
        lengths = np.diff(sizes.indptr)
        packed = np.zeros((len(lengths), lengths.max()))
        packed[np.arange(packed.shape[1]) < lengths[:, None]] = sizes.data
        found.append(row_norms_above(Enclosure.exact(packed), 2))
    return np.concatenate(found) * (1 + gamma(1))


@quietly
def radius_bounds(network: Network, ball: Ball) -> list[Interval]:
    """Bounds on what each hidden layer receives, and last on the outputs, in one pass."""
    centers = [Enclosure.exact(ball.center)]
    radii = [ball.outer_radius]
    found = []
    for number, stage in enumerate(network.stages):
        center = stage.enclose(centers)
        norms = {signal: LayerNorms.of(term) for signal, term in stage.terms.items()}
        rounding = 1 + gamma(len(norms) + 2)
        reach = sum(each.rows * radii[signal] for signal, each in norms.items())
        bounds = ends_of(Enclosure(center.mid, (center.radius + reach) * rounding + UNDERFLOW))
        found.append(bounds)
        if number < len(network.activations):
            activation = network.activations[number]
            steepest = np.abs(activation.slope_bounds(bounds)).max()
            radius = sum(each.whole * radii[signal] for signal, each in norms.items())
            centers.append(activation.enclose(center))
            radii.append(float(steepest * (radius + UNDERFLOW) * rounding + UNDERFLOW))
    return found
