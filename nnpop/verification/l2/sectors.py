"""Each neuron in the form in which the search sees it.

Measured from an *anchor* on its graph, a neuron receives b and has the residual `halves` * w, where
|w| <= |b| because its slopes lie within `halves` of the middle one. At a single kink, w = |b|.
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from momentsos.arrays import Bools, Floats
from nnpop.bounds.l2.lagrangian import BallLagrangian
from nnpop.model.activations import Activation
from nnpop.model.intervals import Interval


@dataclass(frozen=True)
class Sectors:
    """Arrays with an entry for each neuron."""

    slopes: Floats
    halves: Floats
    """Half the range of the slopes. It is negative at a concave kink."""
    anchors: Floats
    residuals: Floats
    """At the anchors."""
    is_kinked: Bools
    lower: Floats
    upper: Floats
    """The ends of b."""
    tilts: Floats
    bottoms: Floats
    tops: Floats
    """The ends of w - tilts * b."""

    @staticmethod
    def of(lagrangian: BallLagrangian, *, is_by_layers: bool) -> Sectors:
        """With each neuron's own range of slopes, or with that of its whole layer."""
        network = lagrangian.network
        centers = network.preactivations(lagrangian.ball.center)
        layers = [
            _of_layer(activation, bounds, center, is_by_layers=is_by_layers)
            for activation, bounds, center in zip(
                network.activations, lagrangian.bounds, centers, strict=False
            )
        ]
        names = [field.name for field in fields(Sectors)]
        return Sectors(*(np.hstack([getattr(each, name) for each in layers]) for name in names))

    @property
    def is_free(self) -> Bools:
        """Which neurons have more than one residual."""
        return np.asarray(self.halves != 0)

    def limits(self, b: Floats) -> Interval:
        """The ends of w in the convex hull of the graph, or in a strip around it."""
        floors = np.where(self.is_kinked, np.abs(b), self.tilts * b + self.bottoms)
        return floors, self.tilts * b + self.tops

    def nearest(self, b: Floats, w: Floats) -> tuple[Floats, Floats]:
        """The nearest (b, w) within the `limits`."""
        heights = w - self.tilts * b
        norms = 1 + self.tilts**2
        excess = (heights - heights.clip(self.bottoms, self.tops)) / norms
        # A triangle's nearest point is that of the cone w >= |b|, or else lies on the chord.
        right = np.maximum(w + b, 0) / 2
        left = np.maximum(w - b, 0) / 2
        is_past = right + left > self.tilts * (right - left) + self.tops
        is_past |= (self.lower >= 0) | (self.upper <= 0)
        along = (b + self.tilts * (heights - self.tops) / norms).clip(self.lower, self.upper)
        kinked_b = np.where(is_past, along, right - left)
        kinked_w = np.where(is_past, self.tilts * along + self.tops, right + left)
        # A strip ends with the interval. Otherwise b can run away as its weight falls to 0.
        smooth_b = (b + self.tilts * excess).clip(self.lower, self.upper)
        smooth_w = w.clip(*self.limits(smooth_b))
        return (
            np.where(self.is_kinked, kinked_b, smooth_b),
            np.where(self.is_kinked, kinked_w, smooth_w),
        )


def _of_layer(
    activation: Activation, bounds: Interval, centers: Floats, *, is_by_layers: bool
) -> Sectors:
    lower, upper = bounds
    span = bounds
    if is_by_layers:
        span = np.full(len(lower), lower.min()), np.full(len(lower), upper.max())
    lowest, highest = activation.slope_bounds(span)
    kinks = activation.split_points(span)
    before = activation.slope_bounds((span[0], kinks))
    after = activation.slope_bounds((kinks, span[1]))
    is_kinked = (lowest < highest) & np.equal(*before) & np.equal(*after)
    slopes = np.where(lowest < highest, lowest / 2 + highest / 2, lowest)
    halves = np.where(is_kinked, after[0] - before[0], highest - lowest) / 2
    anchors = np.where(is_kinked, kinks, centers.clip(lower, upper))
    residuals = activation(anchors) - slopes * anchors
    lines = activation.relaxation(bounds)
    units = np.where(halves == 0, 1.0, halves)
    shifts = (lines.slopes - slopes) * anchors - residuals
    ends = (np.stack([lines.least, lines.most]) + shifts) / units
    return Sectors(
        slopes=slopes,
        halves=halves,
        anchors=anchors,
        residuals=residuals,
        is_kinked=is_kinked,
        lower=lower - anchors,
        upper=upper - anchors,
        tilts=(lines.slopes - slopes) / units,
        bottoms=ends.min(axis=0),
        tops=ends.max(axis=0),
    )
