"""What a linear bound is free to choose, as duals to `ascend` on (alpha- and beta-CROWN)."""

from __future__ import annotations

import numpy as np

from momentsos.arrays import Bools, Floats
from momentsos.rigorous import gamma
from momentsos.rigorous.enclosure import UNDERFLOW
from momentsos.rigorous.products import Matrix
from nnpop.bounds.ascent import Momentum
from nnpop.bounds.propagation import LinearBound, Propagation

_LEAST_WEIGHT = 1e-9
"""Keeps every row of a clause in its mixture, so that the weights have a positive sum."""


class SlopeDual:
    """Lower bounds on the targets, as a function of the slopes below the unstable ReLUs.

    Each array has a row for each target. `slopes` are changed in place.
    """

    last: LinearBound
    """The pass that `evaluate` made last."""

    def __init__(
        self, propagation: Propagation, targets: Matrix, slopes: list[Floats] | None = None
    ) -> None:
        self.propagation = propagation
        self.targets = targets
        firsts = (propagation.per_target(lines.lower_slopes) for lines in propagation.relaxations)
        self.slopes = slopes or [first * np.ones((targets.shape[0], 1)) for first in firsts]
        self._of_slopes = [Momentum(layer.shape) for layer in self.slopes]

    def evaluate(self) -> Floats:
        """The proved bounds at the present slopes."""
        self.last = self.propagation.backward(self.targets, self.slopes)
        return self.last.least

    def move(self, length: float) -> None:
        """Take one step uphill."""
        _, *received = self.propagation.minimizer(self.last, self.slopes)
        self._move(length, received)

    def _move(self, length: float, received: list[Floats]) -> None:
        """The bound's derivative by a slope is the neuron's weight times what it receives."""
        for number, lines in enumerate(self.propagation.relaxations):
            gradient = self.last.weights[number].clip(min=0) * received[number]
            moved = self.slopes[number] + length * self._of_slopes[number].direction(gradient)
            is_unstable = self.propagation.per_target(lines.is_unstable)
            np.copyto(self.slopes[number], moved.clip(lines.leak, 1), where=is_unstable)


class ClauseDual(SlopeDual):
    """For each case, a lower bound on the largest of the outputs that `is_member` marks.

    The targets are a `mixture`: nonnegative weights on those outputs. `signs` are 1 or -1 where a
    case assumes that sign of a pre-activation, and else 0. Their `multipliers` are nonnegative,
    and are changed in place.
    """

    def __init__(
        self,
        propagation: Propagation,
        is_member: Bools,
        mixture: Floats,
        slopes: list[Floats] | None = None,
        signs: list[Floats] | None = None,
        multipliers: list[Floats] | None = None,
    ) -> None:
        super().__init__(propagation, mixture, slopes)
        self.is_member = is_member
        self.signs = signs or []
        self.multipliers = multipliers or []
        self._of_multipliers = [Momentum(layer.shape) for layer in self.multipliers]
        self._of_mixture = Momentum(mixture.shape)

    def evaluate(self) -> Floats:
        """A bound on the mixture, over the sum of its weights, is one on the largest output."""
        pushes = [a * b for a, b in zip(self.signs, self.multipliers, strict=True)]
        self.last = self.propagation.backward(self.targets, self.slopes, pushes or None)
        least = self.last.least / self.targets.sum(axis=1)
        return np.asarray(least - (gamma(self.targets.shape[1] + 2) * np.abs(least) + UNDERFLOW))

    def _move(self, length: float, received: list[Floats]) -> None:
        super()._move(length, received)
        for number, multipliers in enumerate(self.multipliers):
            sizes = np.abs(self.last.weights[number])
            sizes += sizes.mean(axis=1, keepdims=True) + multipliers / 2
            violations = -self.signs[number] * received[number]
            multipliers += length / 2 * sizes * self._of_multipliers[number].direction(violations)
            np.fmax(multipliers, 0, out=multipliers)
        if self.is_member.sum() > len(self.is_member):
            self._move_mixture(length, received[-1])

    def _move_mixture(self, length: float, outputs: Floats) -> None:
        """Weight goes to the outputs that are above the mixture's value."""
        excess = np.where(self.is_member, outputs - np.vecdot(outputs, self.targets)[:, None], 0.0)
        excess /= np.abs(excess).max(axis=1, keepdims=True) + 1e-300
        moved = self.targets + 2 * length * self._of_mixture.direction(excess) * np.abs(excess)
        mixture = np.where(self.is_member, np.fmax(moved, 0) + _LEAST_WEIGHT, 0.0)
        self.targets = mixture / mixture.sum(axis=1, keepdims=True)
