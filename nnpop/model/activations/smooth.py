"""The smooth activations that networks are trained with."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import special

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from momentsos.rigorous.enclosure import UNDERFLOW
from nnpop.model.activations.curved import LIBRARY_ERROR, Arc, Curved
from nnpop.model.intervals import Interval

_FLAT = 800.0
"""Past this, exp(-a) is 0 in double precision. Derivatives stop here, which keeps 0 * inf out."""
_PARAMETER_RANGE = 1e-6, 1e6


def _parameter(value: Any, what: str) -> float:
    least, most = _PARAMETER_RANGE
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{what} must be from {least:g} to {most:g}, not {value!r}")
    return float(value)


def _logistic(inputs: Floats) -> tuple[Floats, Floats, Floats]:
    """1 / (1 + exp(-a)), and its first two derivatives."""
    values = special.expit(inputs)
    rest = special.expit(-inputs)
    return values, values * rest, values * rest * (rest - values)


@dataclass(frozen=True)
class Tanh(Curved):
    """offset + gain * tanh(gain * a). A gain and an offset of 1/2 make the sigmoid."""

    inflections = (0.0,)

    is_sigmoid: bool = False

    @property
    def kind(self) -> str:
        """Either "sigmoid" or "tanh"."""
        return "sigmoid" if self.is_sigmoid else "tanh"

    @property
    def _gain(self) -> float:
        return 0.5 if self.is_sigmoid else 1.0

    @property
    def sharpest_bends(self) -> Sequence[float]:
        """Where the square of the tanh is 1/3."""
        point = math.atanh(3**-0.5) / self._gain
        return -point, point

    @property
    def bend(self) -> tuple[float, float]:
        """Where it is more than half a percent from its limits."""
        return -3 / self._gain, 3 / self._gain

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return np.asarray(1 - self._gain + self._gain * np.tanh(self._gain * inputs))

    def value_errors(self, inputs: Floats) -> Floats:
        """Near 0, those of the tanh are relative."""
        return np.asarray(LIBRARY_ERROR * np.abs(inputs).clip(1 if self.is_sigmoid else 1e-250, 1))

    def enclose(self, inputs: Enclosure) -> Enclosure:
        """From the values at both ends, as it rises."""
        errors = self.value_errors(inputs.magnitude)
        return Enclosure.between(self(inputs.lower) - errors, self(inputs.upper) + errors)

    def image(self, inputs: Interval) -> Interval:
        """The values at the ends."""
        ends = self.enclose(Enclosure.exact(np.stack(inputs)))
        return ends.lower[0], ends.upper[1]

    def slope_bounds(self, inputs: Interval) -> Interval:
        """The slopes at the points farthest from 0 and nearest to it."""
        lowest, _ = self.slopes(np.maximum(-inputs[0], inputs[1]))
        highest, _ = self.slopes(np.clip(0.0, *inputs))
        error = 4 * LIBRARY_ERROR
        return (lowest - error).clip(min=0), (highest + error).clip(max=self._gain**2)

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """There is no kink, so `blur` changes nothing."""
        values = np.tanh(self._gain * inputs)
        first = self._gain**2 * (1 - values**2)
        return first, -2 * self._gain * values * first

    def with_slope(self, slopes: Floats, arc: Arc) -> Floats:
        """In closed form."""
        points = np.arctanh(np.sqrt((1 - slopes / self._gain**2).clip(0, 1))) / self._gain
        return np.asarray(-points if arc.is_convex else points)


@dataclass(frozen=True)
class Elu(Curved):
    """a, or alpha * (exp(a) - 1) where a is negative. It has a kink unless alpha is 1."""

    kind = "elu"
    parameters: ClassVar[dict[str, Any]] = {"alpha": float}

    alpha: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", _parameter(self.alpha, "an ELU's alpha"))

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return np.where(inputs > 0, inputs, self.alpha * np.expm1(np.minimum(inputs, 0)))

    def value_errors(self, inputs: Floats) -> Floats:
        """Relative to the value, where that is negative."""
        return np.asarray(LIBRARY_ERROR * self.alpha * (-inputs).clip(0, 1))

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """At 0 they are those on the left."""
        left = self.alpha * np.exp(np.minimum(inputs, 0))
        return np.where(inputs > 0, 1.0, left), np.where(inputs > 0, 0.0, left)

    def arcs(self, inputs: Interval) -> list[Arc]:
        """Only the negative half is curved."""
        return [Arc(-np.inf, 0.0, is_convex=True)]

    def with_slope(self, slopes: Floats, arc: Arc) -> Floats:
        """In closed form."""
        return np.log(np.maximum(slopes / self.alpha, UNDERFLOW))

    def slope_bounds(self, inputs: Interval) -> Interval:
        """Exactly 1 on the positive half."""
        lowest, highest = super().slope_bounds(inputs)
        is_linear = inputs[0] >= 0
        highest = highest.clip(max=max(self.alpha, 1.0))
        return np.where(is_linear, 1.0, lowest.clip(min=0)), np.where(is_linear, 1.0, highest)

    @property
    def sharpest_bends(self) -> Sequence[float]:
        """Just left of 0."""
        return (0.0,)

    def curvature_bounds(self, inputs: Interval) -> Interval:
        """Infinite around a kink."""
        has_kink = (inputs[0] < 0) & (inputs[1] > 0) & (self.alpha != 1)
        least, most = super().curvature_bounds(inputs)
        return np.where(has_kink, -np.inf, least), np.where(has_kink, np.inf, most)

    def split_points(self, inputs: Interval) -> Floats:
        """At 0, which leaves one part linear."""
        return np.where((inputs[0] < 0) & (inputs[1] > 0), 0.0, super().split_points(inputs))

    def __str__(self) -> str:
        return "ELU"


@dataclass(frozen=True)
class Softplus(Curved):
    """log(1 + exp(beta * a)) / beta."""

    kind = "softplus"
    parameters: ClassVar[dict[str, Any]] = {"beta": float}

    beta: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", _parameter(self.beta, "a softplus's beta"))

    @property
    def sharpest_bends(self) -> Sequence[float]:
        """Only 0."""
        return (0.0,)

    @property
    def bend(self) -> tuple[float, float]:
        """Where its slope is more than half a percent from 0 and 1."""
        return -5 / self.beta, 5 / self.beta

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        rest = np.log1p(np.exp(-np.abs(self.beta * inputs))) / self.beta
        return np.asarray(np.maximum(inputs, 0) + rest)

    def value_errors(self, inputs: Floats) -> Floats:
        """Relative to its two terms."""
        return np.asarray(LIBRARY_ERROR * (np.maximum(inputs, 0) + 1 / self.beta))

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """The logistic function, and its derivative."""
        first, second, _ = _logistic(self.beta * inputs)
        return first, self.beta * second

    def slope_errors(self, slopes: Floats) -> Floats | float:
        """The second derivative is beta times one of size 1."""
        return 4 * LIBRARY_ERROR * max(self.beta, 1.0)

    def with_slope(self, slopes: Floats, arc: Arc) -> Floats:
        """In closed form."""
        return np.asarray(special.logit(slopes.clip(0, 1)) / self.beta)

    def slope_bounds(self, inputs: Interval) -> Interval:
        """Within 0 and 1."""
        lowest, highest = super().slope_bounds(inputs)
        return lowest.clip(min=0), highest.clip(max=1)


class _Gated(Curved):
    """a * gate(a), for a gate that rises from 0 to 1. It dips below 0, and overshoots slope 1."""

    begins_convex = False

    @abstractmethod
    def gate(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        """The gate and its first two derivatives."""

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return np.asarray(np.maximum(inputs, -_FLAT) * self.gate(np.clip(inputs, -_FLAT, _FLAT))[0])

    def value_errors(self, inputs: Floats) -> Floats:
        """The gate's error, times the input."""
        return np.asarray(LIBRARY_ERROR * np.abs(np.maximum(inputs, -_FLAT)))

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """By the product rule."""
        inputs = np.clip(inputs, -_FLAT, _FLAT)
        gate, first, second = self.gate(inputs)
        return gate + inputs * first, 2 * first + inputs * second


@dataclass(frozen=True)
class Silu(_Gated):
    """a / (1 + exp(-a)), which is also called swish."""

    kind = "silu"
    inflections = (-2.3993572805154677, 2.3993572805154677)
    sharpest_bends = (-3.4358409935351107, 0.0, 3.4358409935351107)
    bend = (-7.0, 7.0)

    def gate(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        """The logistic function."""
        return _logistic(inputs)

    def __str__(self) -> str:
        return "SiLU"


@dataclass(frozen=True)
class Gelu(_Gated):
    """a times the normal distribution function, or times its usual approximation by a tanh."""

    is_approximate: bool = False

    @property
    def kind(self) -> str:
        """Either "gelu" or "gelu_tanh"."""
        return "gelu_tanh" if self.is_approximate else "gelu"

    @property
    def inflections(self) -> Sequence[float]:
        """Those of the exact one are at the roots of 2."""
        point = 1.4185040087908284 if self.is_approximate else math.sqrt(2)
        return -point, point

    @property
    def sharpest_bends(self) -> Sequence[float]:
        """Those of the exact one are at 0 and at 2."""
        point = 2.013480724624258 if self.is_approximate else 2.0
        return -point, 0.0, point

    def gate(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        """The approximation is (1 + tanh(sqrt(2 / pi) (a + 0.044715 a^3))) / 2."""
        if not self.is_approximate:
            density = np.exp(-(inputs**2) / 2) / math.sqrt(2 * math.pi)
            return special.ndtr(inputs), density, -inputs * density
        linear = 2 * math.sqrt(2 / math.pi)
        cubic = 0.044715 * linear
        gate, first, second = _logistic(inputs * (linear + cubic * inputs**2))
        rate = linear + 3 * cubic * inputs**2
        return gate, first * rate, second * rate**2 + first * 6 * cubic * inputs

    def __str__(self) -> str:
        return "GELU"
