"""Proved slopes and envelopes for any function whose points of inflection are known.

Between two of those the derivative is monotone, so its extremes are at the ends. And the function
less a line is convex or concave there: one extreme is at an end, and any tangent bounds the other.
A point of inflection is only the nearest double, which the allowances for rounding cover, as the
second derivative vanishes there.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, gamma
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from nnpop.model.activations.base import Activation, hull
from nnpop.model.intervals import Interval, ends_of

LIBRARY_ERROR = 2.0**-46
"""What tanh() and its like may be off by: about a hundred times what math libraries promise."""
_TABLE_POINTS = 2001
_TABLE_REACH = 5.0
"""Of the table that inverts the derivative. It reaches this many times as far as the bend."""


@dataclass(frozen=True)
class Arc:
    """A range of inputs on which the function is convex or concave."""

    start: Any
    end: Any
    is_convex: bool


class Curved(Activation):
    """A subclass gives values, two derivatives, and where the second and the third change sign."""

    begins_convex: ClassVar[bool] = True

    @property
    def inflections(self) -> Sequence[float]:
        """Where it changes between convex and concave, in ascending order."""
        return ()

    @property
    def sharpest_bends(self) -> Sequence[float]:
        """Where the second derivative has its local extremes."""
        return ()

    @property
    def bend(self) -> tuple[float, float]:
        """Outside this range it is nearly linear."""
        return -4.0, 4.0

    @abstractmethod
    def value_errors(self, inputs: Floats) -> Floats:
        """Bounds on the errors of the computed values."""

    def slope_errors(self, slopes: Floats) -> Floats | float:
        """Bounds on the errors of these computed derivatives, the first or the second."""
        return np.asarray(4 * LIBRARY_ERROR * (1 + np.abs(slopes)))

    def arcs(self, inputs: Interval) -> list[Arc]:
        """They cover each interval, but for parts on which the function is linear."""
        ends = pairwise([-np.inf, *self.inflections, np.inf])
        return [
            Arc(start, end, self.begins_convex != bool(number % 2))
            for number, (start, end) in enumerate(ends)
        ]

    def with_slope(self, slopes: Floats, arc: Arc) -> Floats:
        """About where on an arc the derivative is nearest to these slopes."""
        derivatives, points = self._tables[arc.start]
        guess = np.interp(slopes, derivatives, points)
        first, second = self.slopes(guess)
        spacing = abs(points[1] - points[0])
        newton_step = np.nan_to_num((slopes - first) / second).clip(-spacing, spacing)
        return np.asarray(guess + newton_step)

    @cached_property
    def _tables(self) -> dict[float, tuple[Floats, Floats]]:
        """For each arc, ascending derivatives and their points."""
        farthest = _TABLE_REACH * max(map(abs, self.bend))
        tables = {}
        for arc in self.arcs((np.zeros(0), np.zeros(0))):
            points = np.linspace(max(arc.start, -farthest), min(arc.end, farthest), _TABLE_POINTS)
            points = points if arc.is_convex else points[::-1]
            tables[arc.start] = np.maximum.accumulate(self.slopes(points)[0]), points
        return tables

    def _joints(self, inputs: Interval) -> Floats:
        """The ends of each interval, and those of the arcs within it."""
        lower, upper = inputs
        inner = (arc.end for arc in self.arcs(inputs) if np.any(arc.end != np.inf))
        return np.stack([lower, *(np.clip(end, lower, upper) for end in inner), upper])

    @quietly
    def enclose(self, inputs: Enclosure) -> Enclosure:
        """The value at the midpoint, with the radius times the steepest slope."""
        steepest = np.abs(self.slope_bounds(ends_of(inputs))).max(axis=0)
        radius = self.value_errors(inputs.mid) + inputs.radius * steepest
        return Enclosure(self(inputs.mid), radius * (1 + gamma(2)) + UNDERFLOW)

    @quietly
    def slope_bounds(self, inputs: Interval) -> Interval:
        """From the slopes at the ends of the arcs."""
        slopes, _ = self.slopes(self._joints(inputs))
        errors = self.slope_errors(slopes)
        return hull(slopes - errors, slopes + errors)

    @quietly
    def curvature_bounds(self, inputs: Interval) -> Interval:
        """From the second derivative at the ends and at the `sharpest_bends`."""
        bends = (np.clip(point, *inputs) for point in self.sharpest_bends)
        _, curvatures = self.slopes(np.stack([*inputs, *bends]))
        errors = self.slope_errors(curvatures)
        return hull(curvatures - errors, curvatures + errors)

    @quietly
    def candidates(self, slopes: Floats, inputs: Interval) -> Floats:
        """The ends of the arcs, and on each the point at which the function has that slope."""
        lower, upper, slopes = np.broadcast_arrays(*inputs, slopes)
        touching = [self._touching(slopes, arc, (lower, upper))[0] for arc in self.arcs(inputs)]
        return np.concatenate([self._joints((lower, upper)), touching])

    def _touching(self, slopes: Floats, arc: Arc, inputs: Interval) -> tuple[Floats, Interval]:
        """The point with that slope on the part of an arc within each interval, and that part."""
        start = np.clip(arc.start, *inputs)
        end = np.clip(arc.end, *inputs)
        return np.fmin(np.fmax(self.with_slope(slopes, arc), start), end), (start, end)

    @quietly
    def offsets(self, slopes: Floats, inputs: Interval) -> Interval:
        """From the ends of the arcs, and a tangent to each."""
        given = np.broadcast_arrays(*inputs, slopes)
        lower, upper, slopes = (np.asarray(each, np.float64) for each in given)
        least, most = hull(*self._less_line(self._joints((lower, upper)), slopes))
        for arc in self.arcs(inputs):
            points, (start, end) = self._touching(slopes, arc, (lower, upper))
            below, above = self._less_line(points, slopes)
            derivatives, _ = self.slopes(points)
            tilts = derivatives - slopes
            doubts = self.slope_errors(derivatives) + gamma(1) * np.abs(tilts)
            outward = -tilts if arc.is_convex else tilts
            to_end = (doubts + outward) * (end - points)
            to_start = (doubts - outward) * (points - start)
            excess = np.maximum(to_start, to_end).clip(min=0) * (1 + gamma(4)) + UNDERFLOW
            if arc.is_convex:
                least = np.minimum(least, below - excess)
            else:
                most = np.maximum(most, above + excess)
        return hull(least[None], most[None])

    def _less_line(self, points: Floats, slopes: Floats) -> Interval:
        """Bounds on value - slopes * points, with room for one more rounding."""
        values = self(points)
        lines = slopes * points
        errors = self.value_errors(points) + gamma(1) * (np.abs(values) + np.abs(lines)) + UNDERFLOW
        return values - lines - errors, values - lines + errors

    @quietly
    def split_points(self, inputs: Interval) -> Floats:
        """The middle of the part of each interval on which it bends."""
        start, end = (np.clip(limit, *inputs) for limit in self.bend)
        return np.where(start < end, start / 2 + end / 2, inputs[0] / 2 + inputs[1] / 2)
