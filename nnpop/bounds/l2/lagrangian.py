"""Lower bounds on a network's outputs over an l2 ball, from a contraction and multipliers.

Take any *base*: inputs x* and residuals e*, with the a* that they lead to. For a scale s >= 0, a
multiplier l >= 0 and any pushes p, an output y is on the ball at least

    y + l (|x - centre|^2 - radius^2)
      + s (|gains (a - a*)|^2 - |(x - x*) / input_spread|^2 - |(e - e*) / spreads|^2).

A backward pass writes y + p @ a as a linear function of x and e. What is left is a sum of terms of
one input or one neuron each, and each term is minimised on its own, over its interval.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.proof.schema import NumberRows, Numbers
from momentsos.rigorous import Enclosure, gamma
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.l2.contraction import Contraction, layer_slices
from nnpop.bounds.l2.radii import ball_around
from nnpop.bounds.rounding import RoundingErrors
from nnpop.model.activations import Activation
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval, ends_of
from nnpop.model.network import Network

_SMOOTH_CUTS = 5
"""A curved activation is held between lines on 2 to this power pieces of its interval."""
_ROUNDINGS = 24
"""More than go into the least value of one term."""


@dataclass(frozen=True)
class Multipliers:
    """Each array has an entry or a row for each output that is bounded."""

    scales: Numbers
    of_ball: Numbers
    moves: NumberRows
    """x* less the ball's centre."""
    residuals: NumberRows
    """e*. Where the spread is 0, the neuron's one residual stands in its place."""
    pushes: NumberRows


@dataclass(frozen=True)
class _Segment:
    """For each neuron, the points (a, slope * a + intercept) with a from `lower` to `upper`."""

    lower: Floats
    upper: Floats
    slopes: Floats
    intercepts: Floats


def _segments(activation: Activation, bounds: Interval) -> list[_Segment]:
    """Those below and above the activation, on each piece of the intervals."""
    cuts = 1 if activation.is_relu else 2 if activation.is_piecewise_linear else _SMOOTH_CUTS
    parts = [bounds]
    for _ in range(cuts):
        points = [np.clip(activation.split_points(part), *part) for part in parts]
        pairs = zip(parts, points, strict=True)
        parts = [half for (low, high), cut in pairs for half in ((low, cut), (cut, high))]
    found = []
    for part in parts:
        lines = activation.relaxation(part)
        found.append(_Segment(*part, lines.slopes, lines.least))
        if (lines.most != lines.least).any():
            found.append(_Segment(*part, lines.slopes, lines.most))
    return found


def _least_of_parabolas(square: Floats, linear: Floats, lower: Floats, upper: Floats) -> Floats:
    """Up to rounding, the least of square * v^2 + linear * v for v from `lower` to `upper`."""
    ends = np.where(square * (lower + upper) + linear > 0, lower, upper)
    points = np.where(square > 0, np.clip(linear / (-2 * square), lower, upper), ends)
    return np.asarray((square * points + linear) * points)


def _sums_below(values: Floats, sizes: Floats) -> Enclosure:
    """Holds a lower bound on each row's sum. Terms of a total size `sizes` went into each value."""
    count = values.shape[1]
    errors = gamma(_ROUNDINGS) * sizes.sum(axis=1) + gamma(count) * np.abs(values).sum(axis=1)
    return Enclosure(values.sum(axis=1), 1.01 * errors)


def _underflow(*factors: Floats | float) -> Floats:
    """More than a sum of products of these numbers, each at most twice, loses to underflow."""
    found = np.asarray(_ROUNDINGS * UNDERFLOW)
    for factor in factors:
        found = found * (1 + np.abs(factor)) * (1 + np.abs(factor))
    return found


class BallLagrangian:
    """For a network on a domain, where `bounds` hold for the hidden layers."""

    @quietly
    def __init__(self, network: Network, domain: Domain, bounds: Sequence[Interval]) -> None:
        self.network = network
        self.ball = ball_around(domain)
        self.hidden = network.stages[:-1]
        self.bounds = list(bounds[: len(self.hidden)])
        center = Enclosure.exact(self.ball.center)
        lower, upper = map(Enclosure.exact, ends_of(domain.extent))
        self.move_bounds = (lower - center).lower, (upper - center).upper
        """On x less the ball's centre."""
        self._layers = layer_slices(self.hidden)
        self._errors = RoundingErrors(network, domain, self.bounds)
        pairs = list(zip(network.activations, self.bounds, strict=True))
        self._segments = [_segments(*pair) for pair in pairs]
        self._slopes = np.hstack([each.slope_bounds(ends) for each, ends in pairs])
        self._intercepts = np.hstack([each.intercepts(ends) for each, ends in pairs])

    def has_one_residual(self, slopes: Floats) -> Bools:
        """Which neurons are affine within the bounds, with just these slopes."""
        return np.asarray((self._slopes == slopes).all(axis=0))

    @quietly
    def least(self, outputs: Ints, contraction: Contraction, multipliers: Multipliers) -> Floats:
        """Lower bounds on these outputs, if the contraction holds. That is not checked here."""
        is_fixed = contraction.spreads == 0
        is_signed = (multipliers.scales >= 0) & (multipliers.of_ball >= 0)
        if (is_fixed & ~self.has_one_residual(contraction.slopes)).any():
            return np.full(len(outputs), -np.inf)
        residuals = np.where(is_fixed, self._intercepts, multipliers.residuals)
        bases = self._bases(contraction.slopes, multipliers.moves, residuals)
        stages = self.network.stages
        rows = np.where(outputs[:, None] == np.arange(stages[-1].size), 1.0, 0.0)
        by_signal: dict[int, Floats] = {}
        total = Enclosure.exact(np.zeros(len(outputs)))
        for number in reversed(range(len(stages))):
            checkpoint()
            if number < len(self._layers):
                layer = self._layers[number]
                given = by_signal.pop(number + 1, np.zeros(residuals[:, layer].shape))
                rows = given * contraction.slopes[layer] + multipliers.pushes[:, layer]
                term = _NeuronTerm(given, rows, bases[number], residuals[:, layer])
                total += self._of_neurons(number, term, contraction, multipliers.scales[:, None])
            biases = sum(rows @ each.bias.mid for each in stages[number].terms.values())
            lost = np.abs(rows) @ self._errors.of_received[number] + self._errors.underflow
            total += Enclosure(np.asarray(biases), 1.01 * lost)
            stages[number].backward(rows, by_signal)
        total += self._of_inputs(by_signal[0], contraction, multipliers)
        return np.where(is_signed, total.lower, -np.inf)

    def _bases(self, slopes: Floats, moves: Floats, residuals: Floats) -> list[Enclosure]:
        """Each layer's a*."""
        signals = [Enclosure.exact(moves) + Enclosure.exact(self.ball.center)]
        found = []
        for stage, layer in zip(self.hidden, self._layers, strict=True):
            found.append(stage.enclose(signals))
            sloped = slopes[layer] * found[-1].mid
            errors = gamma(2) * (np.abs(sloped) + np.abs(residuals[:, layer])) + UNDERFLOW
            radius = (np.abs(slopes[layer]) * found[-1].radius + errors) * (1 + gamma(2))
            signals.append(Enclosure(sloped + residuals[:, layer], radius))
        return found

    def _of_neurons(
        self, number: int, term: _NeuronTerm, contraction: Contraction, scales: Floats
    ) -> Enclosure:
        """A term is concave in z, so for each a it is least on one of the segments."""
        layer = self._layers[number]
        slopes, gains, spreads = (
            each[layer] for each in (contraction.slopes, contraction.gains, contraction.spreads)
        )
        inverses = np.where(spreads == 0, 0.0, 1 / spreads)
        base = term.base.mid
        reach = np.abs(self.bounds[number]).max(axis=0)
        least = np.full(base.shape, np.inf)
        steepest = np.zeros(len(reach))
        highest = np.zeros(len(reach))
        for segment in self._segments[number]:
            # There, (e - e*) / spread is tilts * a + shifts.
            tilts = (segment.slopes - slopes) * inverses
            shifts = (segment.intercepts - term.residuals) * inverses
            square = scales * (gains * gains - tilts * tilts)
            linear = term.given * segment.slopes - term.received
            linear -= 2 * scales * (gains * (gains * base) + tilts * shifts)
            values = _least_of_parabolas(square, linear, segment.lower, segment.upper)
            values += term.given * segment.intercepts - scales * shifts**2
            least = np.minimum(least, values)
            steepest = np.maximum(steepest, np.abs(segment.slopes))
            highest = np.maximum(highest, np.abs(segment.intercepts))
        distances = gains * (reach + np.abs(base))
        least += scales * ((gains * base) ** 2 - 2 * distances * (gains * term.base.radius))
        departures = (steepest + np.abs(slopes)) * reach + highest + np.abs(term.residuals)
        sizes = np.abs(term.given) * (steepest * reach + highest) + np.abs(term.received) * reach
        sizes += scales * (
            (distances + gains * term.base.radius) ** 2 + (departures * inverses) ** 2
        )
        lengths = reach + np.abs(base) + term.base.radius + departures
        underflow = _underflow(lengths, gains + inverses * (1 + steepest)) * (1 + scales)
        return _sums_below(least - underflow, sizes + underflow)

    def _of_inputs(
        self, rows: Floats, contraction: Contraction, multipliers: Multipliers
    ) -> Enclosure:
        """The terms of the inputs, as functions of their moves from the centre."""
        scales = multipliers.scales[:, None]
        of_ball = multipliers.of_ball[:, None]
        inverse = 1 / np.float64(contraction.input_spread)
        shifts = multipliers.moves * inverse
        square = of_ball - scales * (inverse * inverse)
        linear = rows + 2 * scales * (shifts * inverse)
        values = _least_of_parabolas(square, linear, *self.move_bounds)
        values += rows * self.ball.center - scales * shifts**2
        reach = np.abs(self.move_bounds).max(axis=0)
        lengths = reach + np.abs(multipliers.moves)
        sizes = np.abs(rows) * (reach + np.abs(self.ball.center)) + of_ball * reach * reach
        sizes += scales * (lengths * inverse) ** 2
        underflow = _underflow(lengths, inverse) * (1 + scales + of_ball)
        radius = Enclosure.exact(self.ball.outer_radius)
        allowance = Enclosure.exact(multipliers.of_ball) * radius * radius
        return _sums_below(values - underflow, sizes + underflow) - allowance


@dataclass(frozen=True)
class _NeuronTerm:
    """given * z - received * a, with the base from which the squares are measured."""

    given: Floats
    received: Floats
    base: Enclosure
    residuals: Floats
