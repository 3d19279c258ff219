"""The best multipliers for given weights, by the alternating direction method of multipliers.

With a weight t for each neuron and l for the ball, and in the letters of `sectors`, it minimises

    y + l (|x - centre|^2 - radius^2) + sum of t (w^2 - b^2)

over the box of the inputs and the neurons' hulls. That is convex if the weights are a contraction.
Each neuron has a copy of (b, w) that stays in its hull. The penalty on the difference is t too, so
it cancels -t b^2, and a step needs no linear system: only one pass backward and one forward.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.l2.contraction import SlopedNetwork
from nnpop.bounds.l2.lagrangian import BallLagrangian
from nnpop.verification.l2.sectors import Sectors


@dataclass(frozen=True)
class Weights:
    """The multipliers of the quadratic constraints."""

    of_ball: float
    of_neurons: Floats


class Splitting:
    """Arrays have a row for each output. A step replaces them, so a shallow copy is independent."""

    def __init__(self, lagrangian: BallLagrangian, sectors: Sectors, outputs: Ints) -> None:
        self.lagrangian = lagrangian
        self.sectors = sectors
        self.outputs = outputs
        self.weights = Weights(1.0, np.ones(len(sectors.slopes)))
        self.scales = np.ones(len(outputs))
        """Each output's weights are this multiple of the shared ones."""
        self.network = SlopedNetwork(lagrangian.hidden, sectors.slopes)
        last = lagrangian.network.stages[-1]
        self.direct: dict[int, Floats] = {}
        """The outputs' coefficients on the signals that they read."""
        last.backward(np.where(outputs[:, None] == np.arange(last.size), 1.0, 0.0), self.direct)
        *received, _ = lagrangian.network.preactivations(lagrangian.ball.center)
        self.b = np.tile(np.hstack(received) - sectors.anchors, (len(outputs), 1))
        self.w = np.where(sectors.is_kinked, np.abs(self.b), 0.0)
        self.held_b = self.b
        self.held_w = self.w
        """The copies."""
        self.moves = np.zeros((len(outputs), self.network.inputs))
        self._dual_b = self._dual_w = self.pushes = np.zeros(self.b.shape)
        self.of_inputs, of_residuals = self.network.backward(self.pushes, self.direct)
        self.of_w = of_residuals * sectors.halves

    def for_outputs(self, outputs: Ints) -> Splitting:
        """A new start with the weights of this one's only output, scaled by the coefficients."""
        other = Splitting(self.lagrangian, self.sectors, outputs)
        other.weights = self.weights
        other.scales = other._lengths / self._lengths
        return other

    @property
    def _lengths(self) -> Floats:
        return np.asarray(np.linalg.norm(np.hstack(list(self.direct.values())), axis=1))

    @property
    def _doubled(self) -> Floats:
        return np.outer(2 * self.scales, self.weights.of_neurons)

    def pull(self) -> None:
        """The first half of a step: the pushes, and the gradients by x and by w that they give."""
        checkpoint()
        self.pushes = (self._dual_b - self._doubled * self.held_b) * self.sectors.is_free
        self.of_inputs, of_residuals = self.network.backward(self.pushes, self.direct)
        self.of_w = of_residuals * self.sectors.halves

    def moves_for(self, of_ball: float) -> Floats:
        """The best x less the centre, if the ball had this weight."""
        moves = self.of_inputs / (-2 * of_ball * self.scales[:, None])
        return np.asarray(moves.clip(*self.lagrangian.move_bounds))

    def advance(self) -> None:
        """The second half: the point, its copies, and the multipliers of their difference."""
        doubled = self._doubled
        sectors = self.sectors
        self.moves = self.moves_for(self.weights.of_ball)
        self.w = (self.held_w - (self._dual_w + self.of_w) / doubled) / 2
        inputs = self.lagrangian.ball.center + self.moves
        self.b = self.network.forward(inputs, self.residuals, has_biases=True) - sectors.anchors
        wanted_b = self.b + self._dual_b / doubled
        wanted_w = self.w + self._dual_w / doubled
        self.held_b, self.held_w = sectors.nearest(wanted_b, wanted_w)
        self._dual_b = doubled * (wanted_b - self.held_b) * sectors.is_free
        self._dual_w = doubled * (wanted_w - self.held_w) * sectors.is_free

    @property
    def residuals(self) -> Floats:
        """Those of the present point."""
        return self.sectors.residuals + self.sectors.halves * self.w

    @property
    def violations(self) -> Floats:
        """The weighted sum of the quadratic constraints, as a share of l radius^2.

        A larger scale raises the bound where it is positive.
        """
        radius = self.lagrangian.ball.outer_radius
        weights = self.weights.of_neurons * self.sectors.is_free / self.weights.of_ball
        total = np.square(self.moves).sum(axis=1) + (self.w**2 - self.b**2) @ weights
        return np.asarray(total / radius / radius - 1)
