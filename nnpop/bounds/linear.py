"""Linear bound propagation (CROWN) for many targets on many cases at once.

A lower bound on c'a is carried back as a linear function of each earlier layer. Its coefficients
are plain floats: whatever their rounding loses is bounded by that layer's magnitudes and charged
to the constant at once, so errors do not compound with depth.
"""

# LEFTOVER: bounds/propagation.py and bounds/ascent.py

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import gamma
from nnpop.bounds.lines import Lines
from nnpop.model.activations import Interval, Relu
from nnpop.model.domains import Domain
from nnpop.model.network import Network

_TINY = 2.0**-1000
_FAR_OFF = 1e6
"""A ReLU this far below its kink is charged for its output, 0, and not for its input. Nearer ones
lose little, and the last digits of their bounds are those that certificates were written with."""


class Charges:
    """What rounding can lose for each unit of a coefficient, within the bounds that were added."""

    def __init__(self, network: Network, domain: Domain) -> None:
        self.network, self.underflow = network, _TINY
        self.of_received: list[Floats] = []
        self.of_given: list[Floats] = []
        self._add_layer(domain.farthest)

    def _add_layer(self, sizes: Floats) -> None:
        layer = self.network.layers[len(self.of_received)]
        terms = abs(layer.weight.mid) @ sizes + np.abs(layer.bias.mid)
        lost = self._gamma(layer.shape[0]) * terms + layer.weight.radius @ sizes + layer.bias.radius
        self.of_received.append((lost + _TINY) * (1 + gamma(layer.shape[1])))
        self.underflow += 4 * _TINY * (layer.shape[0] + 1) * (float(sizes.sum()) + 1)

    def _gamma(self, length: int) -> float:
        """For a sum of that length, which then joins the running total of all layers."""
        return gamma(length + 4 * len(self.network.layers))

    def add(self, bounds: Interval) -> None:
        """Those of the next hidden layer."""
        activation = self.network.activations[len(self.of_given)]
        sizes = np.maximum(-bounds[0], bounds[1])
        given = np.maximum(sizes, np.abs(activation(np.zeros(1))) + sizes) * (1 + gamma(1))
        if isinstance(activation, Relu) and not activation.leak:
            given = np.where(bounds[1] < -_FAR_OFF, 0.0, given)
        # An offset is at most the output plus the input, or the allowance for tanh.
        self.of_given.append(
            self._gamma(len(sizes)) * (3 * given + 2.0**-40 * sizes.clip(max=1)) + _TINY
        )
        self.of_received[-1] = self.of_received[-1] + 2 * gamma(2) * sizes
        self._add_layer(given)


@dataclass(frozen=True)
class Carried:
    """Each array has a row for each target."""

    least: Floats
    weights: list[Floats]
    """The coefficients on what each hidden layer gives."""
    of_inputs: Floats


@dataclass(frozen=True)
class Propagation:
    """Row t of the targets belongs to the case owners[t]. Arrays of one row hold for all cases."""

    charges: Charges
    domain: Domain
    lines: Sequence[Lines]
    """For the hidden layers before the one that the targets are on."""
    owners: Ints | None = None

    def own(self, array: Any) -> Any:
        return array if self.owners is None or array.ndim == 1 else array[self.owners]

    def carried(
        self,
        targets: Floats,
        slopes: Sequence[Floats] | None = None,
        pushes: Sequence[Floats] | None = None,
    ) -> Carried:
        """`slopes` are those below each neuron. `pushes` times the pre-activations are known to be
        at least 0, and are subtracted."""
        charges, layers, rows = self.charges, self.charges.network.layers, targets
        total, lost = np.zeros(len(targets)), np.full(len(targets), charges.underflow)
        weights: list[Floats] = []
        for number in reversed(range(len(self.lines) + 1)):
            total += rows @ layers[number].bias.mid
            lost += np.abs(rows) @ charges.of_received[number]
            rows = layers[number].backward(rows)
            if not number:
                break
            lines = self.lines[number - 1]
            weights.insert(0, rows)
            negative = np.minimum(rows, 0)
            positive = rows - negative
            total += np.vecdot(negative, self.own(lines.most))
            if lines.least.any():
                total += np.vecdot(positive, self.own(lines.least))
            lost += (positive - negative) @ charges.of_given[number - 1]
            positive *= self.own(lines.under) if slopes is None else slopes[number - 1]
            negative *= self.own(lines.slopes)
            rows = np.add(positive, negative, out=positive)
            if pushes is not None:
                rows -= pushes[number - 1]
        least = self.domain.least(rows)
        least += total - (1.01 * lost + gamma(2) * (np.abs(least) + np.abs(total)))
        return Carried(np.where(np.isfinite(least), least, -np.inf), weights, rows)

    def minimizer(self, carried: Carried, slopes: Sequence[Floats]) -> list[Floats]:
        """The inputs at which each bound is attained, and what every layer then receives."""
        layers, found = self.charges.network.layers, [self.domain.lowest_points(carried.of_inputs)]
        values = found[0]
        for layer, lines, weights, own in zip(
            layers, self.lines, carried.weights, slopes, strict=False
        ):
            found.append(inputs := layer(values))
            above = self.own(lines.slopes) * inputs + self.own(lines.most)
            values = np.where(weights > 0, own * inputs + self.own(lines.least), above)
        return [*found, layers[len(self.lines)](values)]


class Ascent:
    """Steps for parameters whose gradients jump: with momentum, and relative to recent sizes."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._drift, self._size = np.zeros(shape), np.full(shape, _TINY)

    def direction(self, gradient: Floats) -> Floats:
        self._drift += gradient
        self._drift /= 2
        self._size *= 0.9
        np.fmax(self._size, np.abs(gradient), out=self._size)
        return np.asarray(np.fmax(self._drift / self._size, -1.0))
