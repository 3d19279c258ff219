"""Linear bound propagation (CROWN) for many targets on many cases at once.

A lower bound on c'a is carried back as a linear function of each earlier layer. Its coefficients
are plain floats: whatever their rounding loses is bounded by that layer's magnitudes and taken
off the constant at once, so errors do not compound with depth.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import gamma
from momentsos.rigorous.enclosure import UNDERFLOW
from momentsos.rigorous.products import Matrix
from nnpop.model.activations import LinearRelaxation, Relu
from nnpop.model.costs import afford
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.network import Network

_FAR_OFF = 1e6
"""A ReLU this far below its kink counts with its output, 0, and not with its input. Nearer ones
lose little, and the last digits of their bounds are those that certificates were written with."""


class RoundingErrors:
    """What rounding can lose for each unit of a coefficient, within the hidden layers' `bounds`."""

    def __init__(self, network: Network, domain: Domain, bounds: Iterable[Interval] = ()) -> None:
        self.network = network
        self.underflow = UNDERFLOW
        self.of_received: list[Floats] = []
        self.of_given: list[Floats] = []
        self._sizes: list[Floats] = []
        self._terms = sum(len(stage.terms) for stage in network.stages)
        self._add_stage(domain.farthest)
        for ends in bounds:
            self.add(ends)

    def _add_stage(self, newest: Floats) -> None:
        """`newest` bounds the size of the last signal that the stage may read."""
        self._sizes.append(newest)
        stage = self.network.stages[len(self.of_received)]
        afford("bounding the neurons", cells=1.5 * stage.entries)
        total = np.zeros(stage.size)
        for signal, layer in stage.terms.items():
            sizes = self._sizes[signal]
            terms = abs(layer.weight.mid) @ sizes + np.abs(layer.bias.mid)
            lost = self._gamma(stage.size) * terms + layer.weight.radius @ sizes + layer.bias.radius
            total += (lost + UNDERFLOW) * (1 + gamma(layer.shape[1] + len(stage.terms) - 1))
            self.underflow += 4 * UNDERFLOW * (stage.size + 1) * (float(sizes.sum()) + 1)
        self.of_received.append(total)

    def _gamma(self, length: int) -> float:
        """For a sum of that length, which then joins the running total of all layers."""
        return gamma(length + 4 * self._terms)

    def add(self, bounds: Interval) -> None:
        """Cover one more hidden layer, whose pre-activations have these bounds."""
        activation = self.network.activations[len(self.of_given)]
        sizes = np.maximum(-bounds[0], bounds[1])
        given = np.maximum(sizes, np.abs(activation(np.zeros(1))) + sizes) * (1 + gamma(1))
        if isinstance(activation, Relu) and not activation.leak:
            given = np.where(bounds[1] < -_FAR_OFF, 0.0, given)
        # An offset is at most the output plus the input, or the allowance for a math library.
        self.of_given.append(
            self._gamma(len(sizes)) * (3 * given + 2.0**-40 * sizes.clip(max=1)) + UNDERFLOW
        )
        self.of_received[-1] = self.of_received[-1] + 2 * gamma(2) * sizes
        self._add_stage(given)


@dataclass(frozen=True)
class LinearBound:
    """What one backward pass gives. Each array has a row for each target."""

    least: Floats
    """The proved lower bounds."""
    weights: list[Floats]
    """The coefficients on what each hidden layer gives."""
    of_inputs: Floats
    """The coefficients on the inputs."""


@dataclass(frozen=True)
class Propagation:
    """Target t belongs to the case cases[t]. Arrays of one row hold for all cases."""

    errors: RoundingErrors
    domain: Domain
    relaxations: Sequence[LinearRelaxation]
    """For the hidden layers before the one that the targets are on."""
    cases: Ints | None = None

    def per_target(self, array: Any) -> Any:
        """From a row for each case, a row for each target."""
        return array if self.cases is None or array.ndim == 1 else array[self.cases]

    def backward(
        self,
        targets: Matrix,
        slopes: Sequence[Floats] | None = None,
        pushes: Sequence[Floats] | None = None,
    ) -> LinearBound:
        """Bound each row of `targets` times the layer's pre-activations from below.

        `slopes` are those below each neuron. `pushes` times the hidden pre-activations are known to
        be at least 0, and are subtracted.
        """
        stages = self.errors.network.stages
        rows = targets
        by_signal: dict[int, Floats] = {}
        total = np.zeros(targets.shape[0])
        lost = np.full(len(total), self.errors.underflow)
        weights: list[Floats] = []
        for number in reversed(range(len(self.relaxations) + 1)):
            for layer in stages[number].terms.values():
                total += rows @ layer.bias.mid
            lost += abs(rows) @ self.errors.of_received[number]
            stages[number].backward(rows, by_signal)
            if number in by_signal:
                rows = by_signal.pop(number)
            else:
                rows = np.zeros((len(total), stages[number - 1].size))
            if not number:
                break
            lines = self.relaxations[number - 1]
            weights.insert(0, rows)
            negative = np.minimum(rows, 0)
            positive = rows - negative
            total += np.vecdot(negative, self.per_target(lines.most))
            if lines.least.any():
                total += np.vecdot(positive, self.per_target(lines.least))
            lost += (positive - negative) @ self.errors.of_given[number - 1]
            positive *= slopes[number - 1] if slopes else self.per_target(lines.lower_slopes)
            negative *= self.per_target(lines.slopes)
            rows = np.add(positive, negative, out=positive)
            if pushes is not None:
                rows -= pushes[number - 1]
        least = self.domain.least(rows)
        least += total - (1.01 * lost + gamma(2) * (np.abs(least) + np.abs(total)))
        return LinearBound(np.where(np.isfinite(least), least, -np.inf), weights, rows)

    def minimizer(self, bound: LinearBound, slopes: Sequence[Floats]) -> list[Floats]:
        """The inputs at which each bound is attained, and what every layer then receives."""
        stages = self.errors.network.stages
        signals = [self.domain.lowest_points(bound.of_inputs)]
        found = signals.copy()
        for number, lines in enumerate(self.relaxations):
            received = stages[number](signals)
            found.append(received)
            below = slopes[number] * received + self.per_target(lines.least)
            above = self.per_target(lines.slopes) * received + self.per_target(lines.most)
            signals.append(np.where(bound.weights[number] > 0, below, above))
        return [*found, stages[len(self.relaxations)](signals)]
