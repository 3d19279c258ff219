"""Linear bound propagation (CROWN) for many targets on many cases at once.

A lower bound on c'a is carried back as a linear function of each earlier layer. Its coefficients
are plain floats: whatever their rounding loses is bounded by that layer's magnitudes and taken
off the constant at once, so errors do not compound with depth.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import gamma
from momentsos.rigorous.enclosure import quietly
from momentsos.rigorous.products import Matrix
from nnpop.bounds.rounding import RoundingErrors
from nnpop.model.activations import LinearRelaxation
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval

__all__ = ["LinearBound", "Propagation", "RoundingErrors"]

_LEAST_CELLS_TO_PICK = 20_000
"""From this many coefficients on a layer, it pays to treat its unstable ReLUs apart."""


@dataclass(frozen=True)
class LinearBound:
    """What one backward pass gives. Each array has a row for each target.

    A target is at least `of_inputs` times the inputs, plus `constants`, less `lost`. Where all
    lines are exact, it is also at most that with `lost` added.
    """

    least: Floats
    """The proved lower bounds."""
    weights: list[Floats]
    """The coefficients on what each hidden layer gives."""
    of_inputs: Floats
    constants: Floats
    lost: Floats


@dataclass
class _Constants:
    """For each target, the sum of the constant terms so far, and what rounding may have lost."""

    total: Floats
    lost: Floats


@dataclass(frozen=True)
class Propagation:
    """Target t belongs to the case cases[t]. Vectors hold for all cases."""

    errors: RoundingErrors
    domain: Domain
    relaxations: Sequence[LinearRelaxation]
    """For the hidden layers before the one that the targets are on."""
    cases: Ints | None = None
    bounds: Sequence[Interval] = ()
    """Those that the relaxations hold within, if all slopes and pushes are to be free."""

    @staticmethod
    @quietly
    def within(
        errors: RoundingErrors,
        domain: Domain,
        bounds: Sequence[Interval],
        cases: Ints | None = None,
    ) -> Propagation:
        """For the inputs at which the hidden layers are within these bounds and the errors'."""
        pairs = zip(errors.activations, bounds, strict=False)
        relaxations = [activation.relaxation(ends) for activation, ends in pairs]
        return Propagation(errors, domain, relaxations, cases, bounds)

    def per_target(self, array: Any) -> Any:
        """From a row for each case, a row for each target."""
        return array if self.cases is None or array.ndim == 1 else array[self.cases]

    @quietly
    def backward(
        self,
        targets: Matrix,
        slopes: Sequence[Floats] | None = None,
        pushes: Sequence[Floats] | None = None,
    ) -> LinearBound:
        """Bound each row of `targets` times the layer's pre-activations from below.

        `slopes` are those below a ReLU, and for other activations those of the line that a target
        uses. A positive push is the multiplier of a neuron's lower bound, and a negative one that
        of its upper bound. With `bounds`, the result holds for any slopes and pushes.

        Without `bounds`, only ReLUs take slopes, from the leak to 1, and each push times its
        pre-activation must be known to be at least 0.
        """
        stages = self.errors.stages
        rows = targets.astype(np.float64, copy=False)
        count = rows.shape[0]
        by_signal: dict[int, Floats] = {}
        constants = _Constants(np.zeros(count), np.full(count, self.errors.underflow))
        weights: list[Floats] = []
        for number in reversed(range(len(self.relaxations) + 1)):
            for layer in stages[number].terms.values():
                constants.total += rows @ layer.bias.mid
            constants.lost += abs(rows) @ self.errors.of_received[number]
            stages[number].backward(rows, by_signal)
            if number in by_signal:
                rows = by_signal.pop(number)
            else:
                rows = np.zeros((count, stages[number - 1].size))
            if not number:
                break
            hidden = number - 1
            weights.insert(0, rows)
            chosen = np.asarray(slopes[hidden], np.float64) if slopes else None
            rows = self._through(hidden, rows, chosen, constants)
            if pushes is not None:
                rows -= self._pushed(hidden, np.asarray(pushes[hidden], np.float64), constants)
        least = self.domain.least(np.ascontiguousarray(rows))
        total = constants.total
        lost = 1.01 * constants.lost
        least += total - (lost + gamma(2) * (np.abs(least) + np.abs(total)))
        return LinearBound(np.where(np.isfinite(least), least, -np.inf), weights, rows, total, lost)

    def _through(
        self, number: int, weights: Floats, slopes: Floats | None, constants: _Constants
    ) -> Floats:
        """From coefficients on what a hidden layer gives, new ones on what it receives."""
        lines = self.relaxations[number]
        if not self.errors.activations[number].is_relu:
            return self._through_curves(number, weights, slopes, constants)
        if slopes is None and lines.slopes.ndim == 1 and weights.size >= _LEAST_CELLS_TO_PICK:
            return self._through_few_kinks(number, weights, constants)
        if slopes is None:
            slopes = self.per_target(lines.lower_slopes)
        elif self.bounds:
            slopes = slopes.clip(lines.leak, 1)
        negative = np.minimum(weights, 0)
        positive = weights - negative
        constants.total += np.vecdot(negative, self.per_target(lines.most))
        if lines.least.any():
            constants.total += np.vecdot(positive, self.per_target(lines.least))
        constants.lost += (positive - negative) @ self.errors.of_given[number]
        positive *= slopes
        negative *= self.per_target(lines.slopes)
        return np.add(positive, negative, out=positive)

    @cached_property
    def _inexact(self) -> list[Ints]:
        """For each layer, the neurons whose two lines are not the same one through 0."""
        return [
            np.flatnonzero(
                (each.lower_slopes != each.slopes) | (each.least != 0) | (each.most != 0)
            )
            for each in self.relaxations
        ]

    def _through_few_kinks(self, number: int, weights: Floats, constants: _Constants) -> Floats:
        """The same for ReLUs with shared lines, where most need only one multiplication."""
        lines = self.relaxations[number]
        inexact = self._inexact[number]
        positive = weights[:, inexact]
        negative = np.minimum(positive, 0)
        positive -= negative
        constants.total += negative @ lines.most[inexact] + positive @ lines.least[inexact]
        rows = np.abs(weights)
        constants.lost += rows @ self.errors.of_given[number]
        np.multiply(weights, lines.slopes, out=rows)
        positive *= lines.lower_slopes[inexact]
        negative *= lines.slopes[inexact]
        rows[:, inexact] = np.add(positive, negative, out=positive)
        return rows

    def _through_curves(
        self, number: int, weights: Floats, slopes: Floats | None, constants: _Constants
    ) -> Floats:
        """Slopes and offsets may be of any size, so their rounding is bounded as they come."""
        slopes, offsets = self._lines_in_use(number, weights, slopes)
        terms = weights * offsets
        rows = weights * slopes
        sizes = self.errors.received_sizes[number]
        constants.total += terms.sum(axis=1)
        constants.lost += self.errors.gamma(len(sizes)) * np.abs(terms).sum(axis=1)
        constants.lost += gamma(1) * (np.abs(rows) @ sizes)
        return rows

    def _lines_in_use(
        self, number: int, weights: Floats, slopes: Floats | None
    ) -> tuple[Floats, Floats]:
        """The slope and the offset of the line that each target uses for each neuron."""
        if slopes is None or not self.bounds:
            lines = self.relaxations[number]
            slopes, least, most = map(self.per_target, (lines.slopes, lines.least, lines.most))
            if lines.lower_slopes is not lines.slopes:
                slopes = np.where(weights > 0, self.per_target(lines.lower_slopes), slopes)
        else:
            lower, upper = map(self.per_target, self.bounds[number])
            least, most = self.errors.activations[number].offsets(slopes, (lower, upper))
        return np.asarray(slopes), np.where(weights > 0, least, most)

    def _pushed(self, number: int, pushes: Floats, constants: _Constants) -> Floats:
        """Add each push times its bound. It may cancel a coefficient, but not that one's error."""
        sizes = self.errors.received_sizes[number]
        magnitudes = np.abs(pushes) @ sizes
        if self.bounds:
            terms = pushes * np.where(pushes > 0, *map(self.per_target, self.bounds[number]))
            constants.total += terms.sum(axis=-1)
            magnitudes += np.abs(terms).sum(axis=-1)
        constants.lost += self.errors.gamma(len(sizes)) * magnitudes
        return pushes

    def minimizer(self, bound: LinearBound, slopes: Sequence[Floats]) -> list[Floats]:
        """The inputs at which each bound is attained, and what every layer then receives."""
        stages = self.errors.stages
        signals = [self.domain.lowest_points(bound.of_inputs)]
        found = signals.copy()
        for number, lines in enumerate(self.relaxations):
            received = stages[number](signals)
            found.append(received)
            weights = bound.weights[number]
            if self.errors.activations[number].is_relu:
                below = slopes[number] * received + self.per_target(lines.least)
                above = self.per_target(lines.slopes) * received + self.per_target(lines.most)
                signals.append(np.where(weights > 0, below, above))
            else:
                used, offsets = self._lines_in_use(number, weights, slopes[number])
                signals.append(used * received + offsets)
        return [*found, stages[len(self.relaxations)](signals)]
