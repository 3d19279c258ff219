"""Elementary functions of a signal. Products and quotients are made of the first two."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, gamma
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from nnpop.model.activations.curved import LIBRARY_ERROR, Arc, Curved
from nnpop.model.intervals import Interval

_EVERYWHERE = -math.inf, math.inf
_MOST_ANGLE = 1e4
"""Farther out, the multiples of pi are too inexact to serve as points of inflection."""


def _except_where(is_known: Bools, bounds: Interval, otherwise: tuple[Any, Any]) -> Interval:
    return np.where(is_known, bounds[0], otherwise[0]), np.where(is_known, bounds[1], otherwise[1])


class _Rational(Curved):
    """Its values and derivatives are computed to a few roundings, whatever the units."""

    bend = _EVERYWHERE

    def value_errors(self, inputs: Floats) -> Floats:
        """Relative ones."""
        return np.asarray(gamma(1) * np.abs(self(inputs)) + UNDERFLOW)

    def slope_errors(self, slopes: Floats) -> Floats | float:
        """Relative ones."""
        return np.asarray(gamma(4) * np.abs(slopes) + UNDERFLOW)


@dataclass(frozen=True)
class Square(_Rational):
    """a^2."""

    kind = "square"

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return np.square(inputs)

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """2 a, and 2."""
        return 2 * inputs, np.full_like(inputs, 2.0)

    def with_slope(self, slopes: Floats, arc: Arc) -> Floats:
        """In closed form."""
        return slopes / 2

    def image(self, inputs: Interval) -> Interval:
        """Never below 0."""
        least, most = super().image(inputs)
        return least.clip(min=0), most

    def in_fractions(self, inputs: Any) -> Any:
        """The squares."""
        return inputs * inputs


@dataclass(frozen=True)
class Reciprocal(_Rational):
    """1 / a. Nothing is known of it on an interval that holds 0."""

    kind = "reciprocal"
    inflections = (0.0,)
    begins_convex = False

    @quietly
    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return 1 / inputs

    @quietly
    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """-1 / a^2, and 2 / a^3."""
        values = 1 / inputs
        return -values * values, 2 * values * values * values

    def with_slope(self, slopes: Floats, arc: Arc) -> Floats:
        """In closed form."""
        points = 1 / np.sqrt(np.maximum(-slopes, UNDERFLOW))
        return np.asarray(points if arc.is_convex else -points)

    def slope_bounds(self, inputs: Interval) -> Interval:
        """None across the pole."""
        return _except_where(_avoids_zero(inputs), super().slope_bounds(inputs), _EVERYWHERE)

    def curvature_bounds(self, inputs: Interval) -> Interval:
        """None across the pole."""
        return _except_where(_avoids_zero(inputs), super().curvature_bounds(inputs), _EVERYWHERE)

    def offsets(self, slopes: Floats, inputs: Interval) -> Interval:
        """None across the pole."""
        return _except_where(_avoids_zero(inputs), super().offsets(slopes, inputs), _EVERYWHERE)


def _avoids_zero(inputs: Interval) -> Bools:
    return np.asarray((inputs[0] > 0) | (inputs[1] < 0))


class _Wave(Curved):
    """A sine wave. On an interval of more than a period, only its amplitude counts."""

    bend = _EVERYWHERE
    rising_zero: ClassVar[float]

    def value_errors(self, inputs: Floats) -> Floats:
        """The math library's."""
        return np.full(inputs.shape, LIBRARY_ERROR)

    def arcs(self, inputs: Interval) -> list[Arc]:
        """Two periods, which begin at the last rising zero before each interval."""
        first = self.rising_zero + math.tau * np.floor((inputs[0] - self.rising_zero) / math.tau)
        return [
            Arc(first + number * math.pi, first + (number + 1) * math.pi, bool(number % 2))
            for number in range(4)
        ]

    def with_slope(self, slopes: Floats, arc: Arc) -> Floats:
        """In closed form."""
        angles = np.arccos(slopes.clip(-1, 1))
        return np.asarray(arc.end - angles if arc.is_convex else arc.start + angles)

    @quietly
    def slope_bounds(self, inputs: Interval) -> Interval:
        """Within -1 and 1."""
        lowest, highest = _except_where(_is_short(inputs), super().slope_bounds(inputs), (-1, 1))
        return lowest.clip(min=-1), highest.clip(max=1)

    def curvature_bounds(self, inputs: Interval) -> Interval:
        """The second derivative is the negative of the function."""
        least, most = self.image(inputs)
        return -most, -least

    @quietly
    def image(self, inputs: Interval) -> Interval:
        """Within -1 and 1."""
        least, most = super().image(inputs)
        return least.clip(min=-1), most.clip(max=1)

    @quietly
    def offsets(self, slopes: Floats, inputs: Interval) -> Interval:
        """On a long interval, the amplitude less the line."""
        lines = Enclosure.exact(slopes) * Enclosure.between(*inputs)
        coarse = Enclosure(np.array(0.0), np.array(1.0)) - lines
        fine = super().offsets(slopes, inputs)
        return _except_where(_is_short(inputs), fine, (coarse.lower, coarse.upper))


def _is_short(inputs: Interval) -> Bools:
    lower, upper = inputs
    return np.asarray((upper - lower < 6.28) & (np.abs(lower) < _MOST_ANGLE))


@dataclass(frozen=True)
class Sine(_Wave):
    """sin(a)."""

    kind = "sin"
    rising_zero = 0.0

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return np.sin(inputs)

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """cos(a), and -sin(a)."""
        return np.cos(inputs), -np.sin(inputs)


@dataclass(frozen=True)
class Cosine(_Wave):
    """cos(a)."""

    kind = "cos"
    rising_zero = -math.pi / 2

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return np.cos(inputs)

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """-sin(a), and -cos(a)."""
        return -np.sin(inputs), -np.cos(inputs)
