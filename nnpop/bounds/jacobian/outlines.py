"""Polytopes around a neuron's input a, value v and slope d, given by their corners."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, gamma
from nnpop.bounds.jacobian.wiring import TINY, centred
from nnpop.model.activations import Activation
from nnpop.model.activations.piecewise import PiecewiseLinear
from nnpop.model.intervals import Interval

_PIECES = 8
"""Of a smooth function's interval. With 8, lines are about 6% further apart than the best."""


@dataclass(frozen=True)
class Outline:
    """Every (a, v, d) is a mixture of corners, at which v and d may be anywhere in an enclosure.

    The arrays' axes are the corners, the neurons and the cases.
    """

    points: Floats
    values: Enclosure
    slopes: Enclosure
    slope_range: Interval
    """For each neuron and case."""
    is_smooth: bool

    @staticmethod
    def of(activation: Activation, bounds: Interval) -> Outline:
        """For finite bounds, with a row for each neuron."""
        within = bounds[0].T, bounds[1].T
        is_smooth = not isinstance(activation, PiecewiseLinear)
        corners = (_smooth_corners if is_smooth else _linear_corners)(activation, within)
        points, *parts = (np.ascontiguousarray(np.swapaxes(part, 1, 2)) for part in corners)
        lowest, highest = (np.ascontiguousarray(end.T) for end in activation.slope_bounds(within))
        values = Enclosure(*parts[:2])
        return Outline(points, values, Enclosure(*parts[2:]), (lowest, highest), is_smooth)

    @cached_property
    def value_range(self) -> Interval:
        """Bounds on v."""
        radius = self.values.radius + gamma(2) * (np.abs(self.values.mid) + self.values.radius)
        return (self.values.mid - radius).min(axis=0), (self.values.mid + radius).max(axis=0)

    @cached_property
    def sizes(self) -> tuple[Floats, Floats, Floats]:
        """About the largest |a|, |v| and |d| at the corners."""
        values, slopes = (np.abs(each.mid) + each.radius for each in (self.values, self.slopes))
        return np.abs(self.points).max(axis=0), values.max(axis=0), slopes.max(axis=0)

    def chord(self, heights: Enclosure) -> Floats:
        """About the slope of the values, or of the slopes, from one end to the other."""
        width = self.points[-1] - self.points[0]
        return np.asarray(np.where(width > 0, (heights.mid[-1] - heights.mid[0]) / width, 0.0))

    def greatest(
        self,
        on_inputs: Floats,
        on_values: Floats | None = None,
        product: tuple[Floats, Floats, Interval] | None = None,
    ) -> Floats:
        """An upper bound on q a + w v + t d g + s g, for coefficients with an axis for targets.

        The arguments are q, w, and t and s with the bounds on g.
        """
        inputs, values, slopes = (size[..., None] for size in self.sizes)
        found = on_inputs * self.points[..., None]
        terms = np.abs(on_inputs) * inputs
        if on_values is not None:
            found = found + _greatest_product(on_values, self.values)
            terms = terms + np.abs(on_values) * values
        if product is not None:
            on_product, on_gradients, (lower, upper) = product
            at_ends = [
                _greatest_product(on_product * end, self.slopes) + on_gradients * end
                for end in (lower[..., None], upper[..., None])
            ]
            found = found + np.maximum(*at_ends)
            largest = np.maximum(-lower, upper)[..., None]
            terms = terms + (np.abs(on_product) * slopes + np.abs(on_gradients)) * largest
        return np.asarray(found.max(axis=0) + (gamma(12) * terms + TINY * (1 + slopes)))


def _greatest_product(coefficients: Floats, factors: Enclosure) -> Floats:
    mid = coefficients * factors.mid[..., None]
    return mid + np.abs(coefficients) * factors.radius[..., None]


def _linear_corners(activation: Activation, bounds: Interval) -> list[Floats]:
    """Both ends of each piece. One that misses the interval repeats an end of its neighbour."""
    knots = activation.candidates(np.zeros(1), bounds)
    # A kink has the slope on its left.
    probes = np.maximum(knots[1:], np.minimum(np.nextafter(knots[:-1], np.inf), bounds[1]))
    slopes = np.repeat(activation.slopes(probes)[0], 2, axis=0)
    points = np.repeat(knots, 2, axis=0)[1:-1]
    values = activation(points)
    return [points, values, gamma(1) * np.abs(values) + TINY, slopes, np.zeros(slopes.shape)]


def _smooth_corners(activation: Activation, bounds: Interval) -> list[Floats]:
    """Even knots, with room for how far the function strays from its chords between them.

    Over a width h, one whose slopes span s is within s h / 4 of its chord. One whose curvature is
    at most c is at most c h^2 / 8 below it.
    """
    lower, upper = bounds
    shares = np.linspace(0, 1, _PIECES + 1)[:, None, None]
    knots = np.maximum.accumulate((lower + shares * (upper - lower)).clip(lower, upper))
    knots[-1] = upper
    pieces = knots[:-1], knots[1:]
    widths = (pieces[1] - pieces[0]) * (1 + gamma(8))
    lowest, highest = activation.slope_bounds(pieces)
    least, most = activation.curvature_bounds(pieces)
    stray = (highest - lowest) * widths / 4
    below = np.fmin(stray, most.clip(min=0) * widths * widths / 8) + TINY
    above = np.fmin(stray, (-least).clip(min=0) * widths * widths / 8) + TINY
    at_knots = activation.enclose(Enclosure.exact(knots))
    values = _widened((at_knots.lower, at_knots.upper), below, above)
    # Around a kink, the slope at a knot says nothing of those beside it.
    drift = np.fmin((most - least) * widths / 4, np.inf)
    is_kinked = ~(drift < highest - lowest)
    room = np.where(is_kinked, 0.0, drift)
    first, last = activation.slope_bounds((knots, knots))
    for side in slice(None, -1), slice(1, None):
        first[side] = np.where(is_kinked, np.minimum(first[side], lowest), first[side])
        last[side] = np.where(is_kinked, np.maximum(last[side], highest), last[side])
    slopes = _widened((first, last), room, room)
    return [knots, values.mid, values.radius, slopes.mid, slopes.radius]


def _widened(at_knots: Interval, below: Floats, above: Floats) -> Enclosure:
    """By the larger room of the two pieces that meet at each knot."""
    down, up = (
        np.concatenate([room[:1], np.maximum(room[:-1], room[1:]), room[-1:]])
        for room in (below, above)
    )
    widened = centred((at_knots[0] - down, at_knots[1] + up))
    radius = widened.radius + gamma(2) * (np.abs(widened.mid) + widened.radius)
    return Enclosure(widened.mid, radius)
