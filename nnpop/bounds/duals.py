"""What a linear bound is free to choose, as duals to `ascend` on (alpha- and beta-CROWN)."""

from __future__ import annotations

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous.products import Matrix
from nnpop.bounds.ascent import Momentum
from nnpop.bounds.propagation import LinearBound, Propagation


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
