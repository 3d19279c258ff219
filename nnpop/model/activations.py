"""Activation functions: values, slopes, linear relaxations, and the names that files give them.

All that the package knows of an activation is in its class and its entry in `ACTIVATIONS`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from momentsos import InputError
from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, as_typed, gamma
from momentsos.rigorous.enclosure import UNDERFLOW
from nnpop.model.intervals import Interval

_LIBRARY_ERROR = 2.0**-46
"""What tanh() is allowed to be off by: about a hundred times what math libraries promise."""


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
    """A function of one number whose slopes all lie from 0 to 1. Subclasses are dataclasses."""

    is_relu: ClassVar[bool] = False
    """A ReLU's constraints are exact. Any other activation is held by its `slope_bounds`."""
    parameters: ClassVar[tuple[str, ...]] = ()
    """The fields, all floats, that a certificate stores."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """Its name in a certificate."""

    @abstractmethod
    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""

    @abstractmethod
    def enclose(self, inputs: Enclosure) -> Enclosure:
        """All the values that it takes on these inputs."""

    @abstractmethod
    def slope_bounds(self, inputs: Interval) -> Interval:
        """Bounds on the difference quotient between any two points of each interval.

        They may be equal only where the function is that slope times its input.
        """

    @abstractmethod
    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """The first and the second derivative, with a kink spread over the width `blur`."""

    @abstractmethod
    def relaxation(self, inputs: Interval) -> LinearRelaxation:
        """Lines that are proved to lie below and above it on each interval."""

    @abstractmethod
    def offsets(self, slopes: Floats, inputs: Interval) -> Interval:
        """Proved bounds on value - slopes * input over each interval, for any slopes at all."""

    def image(self, inputs: Interval) -> Interval:
        """Proved bounds on its values over each interval."""
        ends = self.enclose(Enclosure.exact(np.stack(inputs)))
        return ends.lower[0], ends.upper[1]

    def is_unstable(self, inputs: Interval) -> Bools:
        """Which of these intervals it has more than one slope on."""
        return np.less(*self.slope_bounds(inputs))

    def __str__(self) -> str:
        return self.kind


@dataclass(frozen=True)
class Relu(Activation):
    """max(a, leak * a)."""

    is_relu = True
    kind = "relu"
    parameters = ("leak",)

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
        """The values, up to rounding."""
        return np.maximum(inputs, self.leak * inputs if self.leak else 0.0)

    def enclose(self, inputs: Enclosure) -> Enclosure:
        """The value at the midpoint, with the radius times the steepest slope."""
        slopes = Enclosure.exact(np.where(inputs.mid < 0, self.leak, 1))
        steepest = Enclosure.exact(np.where(inputs.upper <= 0, self.leak, 1))
        spread = Enclosure(np.zeros(inputs.mid.shape), inputs.radius)
        return Enclosure.exact(inputs.mid) * slopes + spread * steepest

    def slope_bounds(self, inputs: Interval) -> Interval:
        """The leak and 1, or only one of them on an interval to one side of 0."""
        highest = np.where(inputs[1] <= 0, self.leak, 1.0)
        return np.where(inputs[0] >= 0, highest, self.leak), highest

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """With no blur, the kink counts as off."""
        if blur is None:
            return np.where(inputs > 0, 1.0, self.leak), np.zeros_like(inputs)
        # The second has heavier tails than the first's true derivative, so that a far kink pulls.
        inverse = 1 / np.sqrt(inputs**2 + blur**2)
        jump = (1 - self.leak) / 2
        return self.leak + jump * (1 + inputs * inverse), jump * blur * inverse**2

    def relaxation(self, inputs: Interval) -> LinearRelaxation:
        """The chord above, and below it the piece that covers more of the interval."""
        lower, upper = inputs
        lowest, highest = self.slope_bounds(inputs)
        is_unstable = lowest < highest
        chords = ((upper - self.leak * lower) / (upper - lower)).clip(self.leak, 1)
        rises = np.maximum((self.leak - chords) * lower, (1 - chords) * upper)
        return LinearRelaxation(
            slopes=np.where(is_unstable, chords, lowest),
            least=np.zeros_like(rises),
            most=np.where(is_unstable, rises * (1 + gamma(2)) + UNDERFLOW, 0.0),
            is_unstable=is_unstable,
            lower_slopes=np.where(is_unstable & (-lower < upper), 1.0, lowest),
            leak=self.leak,
        )

    def offsets(self, slopes: Floats, inputs: Interval) -> Interval:
        """From the ends and the kink."""
        lower, upper, slopes = np.broadcast_arrays(*inputs, slopes)
        points = Enclosure.exact(np.stack([lower, np.clip(0.0, lower, upper), upper]))
        values = self.enclose(points) - points * Enclosure.exact(slopes)
        return values.lower.min(axis=0), values.upper.max(axis=0)

    def __str__(self) -> str:
        return "leaky ReLU" if self.leak else "ReLU"


@dataclass(frozen=True)
class RationalRelu(Relu):
    """A ReLU whose leak stays a fraction, only for evaluating a network in fractions."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "typed_leak", self.leak)


@dataclass(frozen=True)
class Tanh(Activation):
    """offset + gain * tanh(gain * a). A gain and an offset of 1/2 make the sigmoid."""

    is_sigmoid: bool = False

    @property
    def kind(self) -> str:
        """Either "sigmoid" or "tanh"."""
        return "sigmoid" if self.is_sigmoid else "tanh"

    @property
    def _gain(self) -> float:
        return 0.5 if self.is_sigmoid else 1.0

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return np.asarray(1 - self._gain + self._gain * np.tanh(self._gain * inputs))

    def enclose(self, inputs: Enclosure) -> Enclosure:
        """From the values at both ends, with room for the math library's error."""
        error = _LIBRARY_ERROR * (1.0 if self.is_sigmoid else inputs.magnitude.clip(1e-250, 1))
        return Enclosure.between(self(inputs.lower) - error, self(inputs.upper) + error)

    def slope_bounds(self, inputs: Interval) -> Interval:
        """The slopes at the points farthest from 0 and nearest to it."""
        lowest, _ = self.slopes(np.maximum(-inputs[0], inputs[1]))
        highest, _ = self.slopes(np.clip(0.0, *inputs))
        error = 4 * _LIBRARY_ERROR
        return (lowest - error).clip(min=0), (highest + error).clip(max=self._gain**2)

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """There is no kink, so `blur` changes nothing."""
        values = np.tanh(self._gain * inputs)
        first = self._gain**2 * (1 - values**2)
        return first, -2 * self._gain * values * first

    def relaxation(self, inputs: Interval) -> LinearRelaxation:
        """Two parallels to the chord."""
        lower, upper = inputs
        lowest, highest = self.slope_bounds(inputs)
        chords = (self(upper) - self(lower)) / (upper - lower)
        slopes = np.where(np.isfinite(chords), chords, lowest).clip(lowest, highest)
        return LinearRelaxation.parallel(slopes, *self.offsets(slopes, inputs))

    def offsets(self, slopes: Floats, inputs: Interval) -> Interval:
        """The function is odd about its value at 0."""
        lower, upper, slopes = np.broadcast_arrays(*inputs, slopes)
        mirrored = Enclosure.exact(self._highest(slopes, -upper, -lower))
        least = (Enclosure.exact(2 - 2 * self._gain) - mirrored).lower
        return least, self._highest(slopes, lower, upper)

    def _highest(self, slopes: Floats, lower: Floats, upper: Floats) -> Floats:
        """An upper bound on the function less slopes * a.

        Left of 0 that is convex and peaks at an end. Right of 0 it is below any tangent.
        """
        start = np.clip(0.0, lower, upper)
        peak = np.arctanh(np.sqrt((1 - slopes / self._gain**2).clip(0, 1))) / self._gain
        peak = np.clip(peak, start, upper)
        points = Enclosure.exact(np.stack([lower, peak]))
        values = self.enclose(points) - points * Enclosure.exact(slopes)
        tilt = Enclosure(self.slopes(peak)[0] - slopes, np.full(peak.shape, 5 * _LIBRARY_ERROR))
        tangent = values[1] + tilt * (Enclosure.exact(np.stack([start, upper])) - points[1])
        return np.asarray(np.maximum(values[0].upper, tangent.upper.max(axis=0)))


ACTIVATIONS: dict[str, Activation] = {
    "relu": Relu(),
    "leaky_relu": Relu(0.01),
    "tanh": Tanh(),
    "sigmoid": Tanh(is_sigmoid=True),
}
"""By the names that a user gives."""
STORED_ACTIVATIONS: dict[str, dict[str, Any]] = {
    activation.kind: dict.fromkeys(activation.parameters, float)
    for activation in ACTIVATIONS.values()
}
"""The fields of each kind in a certificate, with their types."""


def as_activation(given: Any) -> Activation:
    """The activation of that name, or an activation as it is."""
    if isinstance(given, Activation):
        return given
    if not isinstance(given, str) or given.lower() not in ACTIVATIONS:
        raise InputError(f"an activation must be one of {', '.join(ACTIVATIONS)}, not {given!r}")
    return ACTIVATIONS[given.lower()]


def activation_record(activation: Activation) -> dict[str, Any]:
    """What a certificate stores. A user's own class is refused, as no checker would know it."""
    if type(activation) not in map(type, ACTIVATIONS.values()):
        raise InputError(f"a certificate cannot hold the activation {type(activation).__name__}")
    values = {name: getattr(activation, name) for name in activation.parameters}
    return {"kind": activation.kind} | values


def activation_of(record: Mapping[str, Any]) -> Activation:
    """The activation that a record with the layout of `STORED_ACTIVATIONS` stands for."""
    known: Any = next(each for each in ACTIVATIONS.values() if each.kind == record["kind"])
    return as_activation(replace(known, **{name: record[name] for name in known.parameters}))
