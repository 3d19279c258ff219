"""Activation functions: values, slopes, and outward-rounded bounds on both."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, as_typed

Interval = tuple[Floats, Floats]
"""Lower and upper ends, which may be infinite."""

_LIBRARY_ERROR = 2.0**-46
"""What tanh() is allowed to be off by: about a hundred times what math libraries promise."""


class Activation(ABC):
    @abstractmethod
    def __call__(self, inputs: Floats) -> Floats: ...

    @abstractmethod
    def enclose(self, inputs: Enclosure) -> Enclosure: ...

    @abstractmethod
    def slope_bounds(self, inputs: Interval) -> Interval:
        """On the difference quotient between any two points of each interval."""

    @abstractmethod
    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """The first and the second derivative, with a kink spread over the width `blur`."""


@dataclass(frozen=True)
class Relu(Activation):
    """max(a, leak * a)."""

    leak: float = 0.0
    typed_leak: Fraction = field(init=False, repr=False, compare=False)
    """What was meant: 1/100 for the double 0.01."""

    def __post_init__(self) -> None:
        if not isinstance(self.leak, Real) or not 0 <= self.leak < 1:
            raise InputError(
                f"a leaky ReLU's slope must be at least 0 and below 1, not {self.leak!r}"
            )
        leak = float(self.leak)
        is_rounded = bool(as_typed(self.leak, "a leaky ReLU's slope").radius)
        if is_rounded and not np.finfo(np.float64).tiny < leak < 1:
            raise InputError("a leaky ReLU's slope is too near 0 or 1 for double precision")
        typed_leak = Fraction(str(self.leak)) if is_rounded else Fraction(leak)
        object.__setattr__(self, "leak", leak)
        object.__setattr__(self, "typed_leak", typed_leak)

    @property
    def leak_error(self) -> float:
        """About the share by which the typed leak differs from the double."""
        return float(abs(self.typed_leak / Fraction(self.leak) - 1)) if self.leak else 0.0

    def __call__(self, inputs: Floats) -> Floats:
        return np.maximum(inputs, self.leak * inputs if self.leak else 0.0)

    def enclose(self, inputs: Enclosure) -> Enclosure:
        image = Enclosure.exact(inputs.mid) * Enclosure.exact(
            np.where(inputs.mid < 0, self.leak, 1)
        )
        steepest = Enclosure.exact(np.where(inputs.upper <= 0, self.leak, 1))
        return image + Enclosure(np.zeros(inputs.mid.shape), inputs.radius) * steepest

    def slope_bounds(self, inputs: Interval) -> Interval:
        highest = np.where(inputs[1] <= 0, self.leak, 1.0)
        return np.where(inputs[0] >= 0, highest, self.leak), highest

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        if blur is None:
            return np.where(inputs > 0, 1.0, self.leak), np.zeros_like(inputs)
        # The second has heavier tails than the first's true derivative, so that a far kink pulls.
        inverse, jump = 1 / np.sqrt(inputs**2 + blur**2), (1 - self.leak) / 2
        return self.leak + jump * (1 + inputs * inverse), jump * blur * inverse**2

    def __str__(self) -> str:
        return "leaky ReLU" if self.leak else "ReLU"


@dataclass(frozen=True)
class RationalRelu(Relu):
    """Its leak stays a fraction. It is only for evaluating a network in fractions."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "typed_leak", self.leak)


@dataclass(frozen=True)
class Tanh(Activation):
    """offset + gain * tanh(gain * a). A gain and an offset of 1/2 make the sigmoid."""

    is_sigmoid: bool = False

    @property
    def _gain(self) -> float:
        return 0.5 if self.is_sigmoid else 1.0

    def __call__(self, inputs: Floats) -> Floats:
        return np.asarray(1 - self._gain + self._gain * np.tanh(self._gain * inputs))

    def enclose(self, inputs: Enclosure) -> Enclosure:
        error = _LIBRARY_ERROR * (1.0 if self.is_sigmoid else inputs.magnitude.clip(1e-250, 1))
        return Enclosure.between(self(inputs.lower) - error, self(inputs.upper) + error)

    def slope_bounds(self, inputs: Interval) -> Interval:
        nearest, farthest = np.clip(0.0, *inputs), np.maximum(-inputs[0], inputs[1])
        lowest, highest = (self.slopes(end)[0] for end in (farthest, nearest))
        error = 4 * _LIBRARY_ERROR
        return (lowest - error).clip(min=0), (highest + error).clip(max=self._gain**2)

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        values = np.tanh(self._gain * inputs)
        first = self._gain**2 * (1 - values**2)
        return first, -2 * self._gain * values * first

    def less_line(self, slopes: Floats, inputs: Interval) -> Interval:
        """The range of the function less slopes * a. That is odd about its value at 0."""
        above, below = self._highest(slopes, *inputs), self._highest(slopes, -inputs[1], -inputs[0])
        return (Enclosure.exact(2 - 2 * self._gain) - Enclosure.exact(below)).lower, above

    def _highest(self, slopes: Floats, lower: Floats, upper: Floats) -> Floats:
        """Left of 0 it is convex and peaks at an end. Right of 0 it is below any tangent."""
        start = np.clip(0.0, lower, upper)
        peak = np.arctanh(np.sqrt((1 - slopes / self._gain**2).clip(0, 1))) / self._gain
        peak = np.clip(peak, start, upper)
        points = Enclosure.exact(np.stack([lower, peak]))
        values = self.enclose(points) - points * Enclosure.exact(slopes)
        tilt = Enclosure(self.slopes(peak)[0] - slopes, np.full(peak.shape, 5 * _LIBRARY_ERROR))
        tangent = values[1] + tilt * (Enclosure.exact(np.stack([start, upper])) - points[1])
        return np.asarray(np.maximum(values[0].upper, tangent.upper.max(axis=0)))

    def __str__(self) -> str:
        return "sigmoid" if self.is_sigmoid else "tanh"


ACTIVATIONS: dict[str, Activation] = {
    "relu": Relu(),
    "leaky_relu": Relu(0.01),
    "tanh": Tanh(),
    "sigmoid": Tanh(is_sigmoid=True),
}


def as_activation(given: Any) -> Activation:
    if isinstance(given, Activation):
        return given
    if not isinstance(given, str) or given.lower() not in ACTIVATIONS:
        raise InputError(f"an activation must be one of {', '.join(ACTIVATIONS)}, not {given!r}")
    return ACTIVATIONS[given.lower()]
