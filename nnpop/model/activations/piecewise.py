"""Activations that are linear between kinks."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from numbers import Real
from typing import Any, ClassVar, cast

import numpy as np

from momentsos import InputError
from momentsos.arrays import Bools, Floats, Ints
from momentsos.files.journal import fingerprint
from momentsos.files.layouts import Array
from momentsos.rigorous import Enclosure, as_typed, gamma
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from nnpop.model.activations.base import Activation, LinearRelaxation, hull
from nnpop.model.intervals import Interval, ends_of
from nnpop.model.literals import fractions, listed

Numbers = Any
"""One double for all neurons, or an array with one for each."""
_FARTHEST_KINK = 1e150
"""Stands for an infinite one in the blurred slopes, which square its distance."""


class PiecewiseLinear(Activation):
    """A continuous function whose value at a double is computed with one rounding at most."""

    is_piecewise_linear = True

    @property
    @abstractmethod
    def kinks(self) -> Sequence[Numbers]:
        """In ascending order. They may be infinite, or coincide."""

    @property
    @abstractmethod
    def piece_slopes(self) -> Sequence[Numbers]:
        """Those before the first kink, and after each."""

    def enclose(self, inputs: Enclosure) -> Enclosure:
        """From its image."""
        return Enclosure.between(*self.image(ends_of(inputs)))

    def slope_bounds(self, inputs: Interval) -> Interval:
        """Those of the pieces that overlap each interval. A single point has one piece."""
        lower, upper = inputs
        lowest = highest = self.slopes(upper)[0]
        pieces = pairwise([-np.inf, *self.kinks, np.inf])
        for (start, end), slope in zip(pieces, self.piece_slopes, strict=True):
            overlaps = np.maximum(lower, start) < np.minimum(upper, end)
            lowest = np.where(overlaps, np.minimum(lowest, slope), lowest)
            highest = np.where(overlaps, np.maximum(highest, slope), highest)
        return lowest, highest

    def curvature_bounds(self, inputs: Interval) -> Interval:
        """Zero, but around a kink."""
        most = np.where(self.is_unstable(inputs), np.inf, 0.0)
        return -most, most

    def slopes(self, inputs: Floats, blur: Floats | None = None) -> tuple[Floats, Floats]:
        """With no blur, a kink has the slope on its left."""
        first = np.zeros_like(inputs) + self.piece_slopes[0]
        second = np.zeros_like(first)
        for kink, (left, right) in zip(self.kinks, pairwise(self.piece_slopes), strict=True):
            if blur is None:
                is_past = (inputs > kink) | (kink == -np.inf)
                first = np.where(is_past, right, first)
                continue
            # The second has heavier tails than the first's derivative, so that a far kink pulls.
            distances = inputs - np.clip(kink, -_FARTHEST_KINK, _FARTHEST_KINK)
            inverse = 1 / np.sqrt(distances**2 + blur**2)
            jump = (right - left) / 2
            first = first + jump * (1 + distances * inverse)
            second = second + jump * blur * inverse**2
        return first, second

    def candidates(self, slopes: Floats, inputs: Interval) -> Floats:
        """The ends, and the kinks between them."""
        lower, upper, _ = np.broadcast_arrays(*inputs, slopes)
        return np.stack([lower, *(np.clip(kink, lower, upper) for kink in self.kinks), upper])

    @quietly
    def offsets(self, slopes: Floats, inputs: Interval) -> Interval:
        """From the `candidates`."""
        points = np.asarray(self.candidates(slopes, inputs), np.float64)
        values = self(points)
        lines = slopes * points
        errors = gamma(3) * (np.abs(values) + np.abs(lines)) + UNDERFLOW
        return hull(values - lines - errors, values - lines + errors)

    @quietly
    def split_points(self, inputs: Interval) -> Floats:
        """The kink inside that is nearest to the middle, or with none the middle."""
        lower, upper = inputs
        points = middle = lower / 2 + upper / 2
        is_kink = np.zeros(middle.shape, dtype=bool)
        for kink in self.kinks:
            is_nearer = ~is_kink | (np.abs(kink - middle) < np.abs(points - middle))
            is_taken = (lower < kink) & (kink < upper) & is_nearer
            points = np.where(is_taken, kink, points)
            is_kink |= is_taken
        return points

    def acts_as_relu(self, inputs: Interval) -> Bools:
        """Where the only kink inside is a convex one at the origin."""
        lower, upper = inputs
        found: Bools = self.is_unstable(inputs) & (self(np.zeros(lower.shape)) == 0)
        for kink, (left, right) in zip(self.kinks, pairwise(self.piece_slopes), strict=True):
            is_inside = (lower < kink) & (kink < upper)
            found &= ~is_inside | ((kink == 0) & (left < right))
        return found


@dataclass(frozen=True)
class Relu(PiecewiseLinear):
    """max(a, leak * a)."""

    is_relu = True
    kind = "relu"
    parameters: ClassVar[dict[str, Any]] = {"leak": float}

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

    @property
    def kinks(self) -> Sequence[Numbers]:
        """Only 0."""
        return (0.0,)

    @property
    def piece_slopes(self) -> Sequence[Numbers]:
        """The leak, and then 1."""
        return self.leak, 1.0

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return np.maximum(inputs, self.leak * inputs if self.leak else 0.0)

    def enclose(self, inputs: Enclosure) -> Enclosure:
        """The value at the midpoint, with the radius times the steepest slope."""
        slopes = Enclosure.exact(np.where(inputs.mid < 0, self.leak, 1))
        steepest = Enclosure.exact(np.where(inputs.upper <= 0, self.leak, 1))
        spread = Enclosure(np.zeros(inputs.mid.shape), inputs.radius)
        return Enclosure.exact(inputs.mid) * slopes + spread * steepest

    def image(self, inputs: Interval) -> Interval:
        """The values at the ends, as it rises."""
        ends = self.enclose(Enclosure.exact(np.stack(inputs)))
        return ends.lower[0], ends.upper[1]

    def in_fractions(self, inputs: Any) -> Any:
        """With the leak as it is stored."""
        return np.maximum(inputs, Fraction(self.leak) * inputs)

    def slope_bounds(self, inputs: Interval) -> Interval:
        """The leak and 1, or only one of them on an interval to one side of 0."""
        highest = np.where(inputs[1] <= 0, self.leak, 1.0)
        return np.where(inputs[0] >= 0, highest, self.leak), highest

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

    def __str__(self) -> str:
        return "leaky ReLU" if self.leak else "ReLU"


@dataclass(frozen=True)
class RationalRelu(Relu):
    """A ReLU whose leak stays a fraction, only for evaluating a network in fractions."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "typed_leak", self.leak)


@dataclass(frozen=True)
class Abs(PiecewiseLinear):
    """|a|."""

    kind = "abs"
    kinks = (0.0,)
    piece_slopes = (-1.0, 1.0)

    def __call__(self, inputs: Floats) -> Floats:
        """The exact values."""
        return np.abs(inputs)

    def image(self, inputs: Interval) -> Interval:
        """Exactly."""
        return np.abs(np.clip(0.0, *inputs)), np.maximum(-inputs[0], inputs[1])

    def in_fractions(self, inputs: Any) -> Any:
        """The absolute values."""
        return np.abs(inputs)


class _PerNeuron(PiecewiseLinear):
    """Its `parameters` are vectors of exact doubles, with one entry for all neurons or for each."""

    def _store_vectors(self) -> None:
        given = [getattr(self, name) for name in self.parameters]
        try:
            vectors = np.broadcast_arrays(*(np.array(each, np.float64).ravel() for each in given))
        except (TypeError, ValueError):
            vectors = (np.array([np.nan]),)
        if not vectors[0].size or np.isnan(vectors).any():
            names = " and ".join(self.parameters)
            raise InputError(f"the {names} of {self} must be one number, or one for each neuron")
        is_uniform = all((vector == vector[0]).all() for vector in vectors)
        for name, vector in zip(self.parameters, vectors, strict=True):
            object.__setattr__(self, name, (vector[:1] if is_uniform else vector) + 0.0)

    @property
    def _vectors(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in self.parameters}

    @property
    def width(self) -> int | None:
        """The length of its vectors, unless that is 1."""
        length = max(map(len, self._vectors.values()))
        return length if length > 1 else None

    def of_neurons(self, chosen: Ints) -> Activation:
        """With the parameters of these neurons."""
        if self.width is None or not len(chosen):
            chosen = np.zeros(1, dtype=np.int64)
        whole: Any = self
        vectors = {name: vector[chosen] for name, vector in self._vectors.items()}
        return cast(Activation, replace(whole, **vectors))

    def __repr__(self) -> str:
        """It tells any two apart, which journals rely on."""
        fields = [f"{name}={listed(vector)}" for name, vector in self._vectors.items()]
        if self.width:
            fields.append(fingerprint(self._vectors))
        return f"{type(self).__name__}({', '.join(fields)})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))


@dataclass(frozen=True, eq=False, repr=False)
class ParametricRelu(_PerNeuron):
    """a, or leaks * a where a is negative. A leak may be any number."""

    kind = "prelu"
    parameters: ClassVar[dict[str, Any]] = {"leaks": Array(np.float64)}
    kinks = (0.0,)

    leaks: Numbers

    def __post_init__(self) -> None:
        self._store_vectors()
        if not np.isfinite(self.leaks).all():
            raise InputError("the leaks of a PReLU must be finite")

    @property
    def piece_slopes(self) -> Sequence[Numbers]:
        """The leaks, and then 1."""
        return self.leaks, 1.0

    def __call__(self, inputs: Floats) -> Floats:
        """The values, up to rounding."""
        return np.where(inputs > 0, inputs, self.leaks * inputs)

    def in_fractions(self, inputs: Any) -> Any:
        """With the leaks as they are stored."""
        return np.where(inputs > 0, inputs, fractions(self.leaks) * inputs)

    def __str__(self) -> str:
        return "PReLU"


@dataclass(frozen=True, eq=False, repr=False)
class Clip(_PerNeuron):
    """min(max(a, lower), upper). A limit may be infinite. ReLU6 and Hardtanh are two of these."""

    kind = "clip"
    parameters: ClassVar[dict[str, Any]] = dict.fromkeys(
        ("lower", "upper"), Array(np.float64, may_be_infinite=True)
    )
    piece_slopes = (0.0, 1.0, 0.0)

    lower: Numbers = -np.inf
    upper: Numbers = np.inf

    def __post_init__(self) -> None:
        self._store_vectors()
        if ((self.lower > self.upper) | (self.lower == np.inf) | (self.upper == -np.inf)).any():
            raise InputError("no number lies between the lower and the upper limit of a clip")

    @property
    def kinks(self) -> Sequence[Numbers]:
        """The limits."""
        return self.lower, self.upper

    def __call__(self, inputs: Floats) -> Floats:
        """The exact values."""
        return np.asarray(np.clip(inputs, self.lower, self.upper))

    def image(self, inputs: Interval) -> Interval:
        """Exactly."""
        return self(inputs[0]), self(inputs[1])

    def intercepts(self, inputs: Interval) -> Floats:
        """The limit that all of an interval is cut to."""
        return np.where(self.slope_bounds(inputs)[1] == 0, self(inputs[0]), 0.0)

    def in_fractions(self, inputs: Any) -> Any:
        """With the limits as they are stored. Comparing a fraction with a double is exact."""
        return fractions(np.minimum(np.maximum(inputs, self.lower), self.upper))
