"""What bounds, formulations and searches may ask of an activation."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import Enclosure
from momentsos.rigorous.enclosure import quietly
from nnpop.model.intervals import Interval


@dataclass(frozen=True)
class LinearRelaxation:
    """On its interval, a neuron's output less slopes * input is from `least` to `most`.

    A ReLU marked in `is_unstable` is also above s * input, for every s from `leak` to 1. Every
    array has the shape of the bounds.
    """

    slopes: Floats
    least: Floats
    most: Floats
    is_unstable: Bools
    lower_slopes: Floats
    """A first choice of s, and elsewhere `slopes`."""
    leak: float = 0.0

    @staticmethod
    def parallel(slopes: Floats, least: Floats, most: Floats) -> LinearRelaxation:
        """Two lines of one slope, with no choice left for the lower one."""
        return LinearRelaxation(slopes, least, most, np.zeros(slopes.shape, dtype=bool), slopes)


class Activation(ABC):
    """A function of one number, applied to each neuron of a layer. Subclasses are dataclasses.

    Arrays have the neurons on their last axis. Where no bound is known, as at a pole or after an
    overflow, it is infinite, and never NaN.
    """

    is_relu: ClassVar[bool] = False
    """Whether it is max(a, leak * a), with one leak from 0 to 1."""
    is_piecewise_linear: ClassVar[bool] = False
    parameters: ClassVar[dict[str, Any]] = {}
    """The fields that a certificate stores, with their layouts."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """Its name in a certificate."""

    @abstractmethod
    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""

    @abstractmethod
    def enclose(self, inputs: Enclosure) -> Enclosure:
        """All the values that it takes on these inputs. It is tight where they are narrow."""

    @abstractmethod
    def slope_bounds(self, inputs: Interval) -> Interval:
        """Bounds on the difference quotient between any two points of each interval.

        They are equal only where the function is slope * input + `intercepts`.
        """

    @abstractmethod
    def curvature_bounds(self, inputs: Interval) -> Interval:
        """Bounds on the difference quotient of the derivative. A kink makes them infinite."""

    @abstractmethod
    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """The first and the second derivative, with a kink spread over the width `blur`."""

    @abstractmethod
    def offsets(self, slopes: Floats, inputs: Interval) -> Interval:
        """Proved bounds on value - slopes * input over each interval, for any slopes at all."""

    @abstractmethod
    def candidates(self, slopes: Floats, inputs: Interval) -> Floats:
        """Points of each interval, along a new first axis. Among them are those of `touching`."""

    @abstractmethod
    def split_points(self, inputs: Interval) -> Floats:
        """Where to cut each interval, so that the function is nearer to linear on both parts."""

    @quietly
    def touching(self, slopes: Floats, inputs: Interval) -> Interval:
        """About where value - slopes * input is least, and where it is greatest."""
        points = self.candidates(slopes, inputs)
        values = self(points) - slopes * points
        lowest = np.take_along_axis(points, values.argmin(axis=0)[None], axis=0)
        highest = np.take_along_axis(points, values.argmax(axis=0)[None], axis=0)
        return lowest[0], highest[0]

    def image(self, inputs: Interval) -> Interval:
        """Proved bounds on its values over each interval."""
        return self.offsets(np.zeros(inputs[0].shape), inputs)

    @quietly
    def relaxation(self, inputs: Interval) -> LinearRelaxation:
        """Lines that are proved to lie below and above it on each interval: here, two parallels."""
        lower, upper = inputs
        lowest, highest = self.slope_bounds(inputs)
        chords = (self(upper) - self(lower)) / (upper - lower)
        otherwise = np.where(np.isfinite(lowest), lowest, 0.0)
        slopes = np.where(np.isfinite(chords), chords.clip(lowest, highest), otherwise)
        return LinearRelaxation.parallel(slopes, *self.offsets(slopes, inputs))

    def is_unstable(self, inputs: Interval) -> Bools:
        """Which of these intervals it has more than one slope on."""
        return np.less(*self.slope_bounds(inputs))

    def intercepts(self, inputs: Interval) -> Floats:
        """Where it has one slope, exactly value - slope * input. Elsewhere 0."""
        return np.zeros(inputs[0].shape)

    def acts_as_relu(self, inputs: Interval) -> Bools:
        """Where it is unstable, and max(lowest * a, highest * a) for its `slope_bounds`."""
        return np.zeros(inputs[0].shape, dtype=bool)

    def in_fractions(self, inputs: Any) -> Any:
        """The exact values at an array of fractions, or None if they may be irrational."""
        return None

    @property
    def width(self) -> int | None:
        """How many neurons it is for, if each has parameters of its own."""
        return None

    def of_neurons(self, chosen: Ints) -> Activation:
        """The activation of these neurons of the layer, which may repeat."""
        return self

    def __str__(self) -> str:
        return self.kind


def hull(lower: Floats, upper: Floats) -> Interval:
    """The interval around those along the first axis. An end that overflowed bounds nothing."""
    least = lower.min(axis=0)
    most = upper.max(axis=0)
    return np.where(least < np.inf, least, -np.inf), np.where(most > -np.inf, most, np.inf)
