"""Shor's relaxation of one node, with a changing set of cliques."""

from __future__ import annotations

import copy
import math
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Floats, Ints, sum_by
from momentsos.branching.spins.descent import Lagrangian, SignedRows, Singles, descend
from momentsos.branching.spins.policy import POLICY
from momentsos.runtime.budget import checkpoint
from momentsos.runtime.lanes import WIDTH
from momentsos.tighten.hypermetric import Literals, violated_cliques


class Iterate(NamedTuple):
    """A factor V of X, whose last row is the constant's, and cliques of its rows with weights."""

    factor: Singles
    cliques: Literals
    weights: Floats

    @staticmethod
    def random(size: int, rng: np.random.Generator) -> Iterate:
        """A start with no cliques."""
        cliques = np.zeros((0, POLICY.longest_clique), dtype=np.int16)
        return Iterate(_unit_rows(rng.normal(size=(size, WIDTH))), cliques, np.zeros(0))

    def fixed(self, row: int, sign: int, rng: np.random.Generator) -> Iterate:
        """The start for a child, in which a row is the constant's times that sign."""
        constant = len(self.factor) - 1
        renamed = np.arange(constant + 2, dtype=np.int16)
        renamed[row + 1 :] -= 1
        renamed[row + 1] = sign * constant
        cliques = np.sign(self.cliques) * renamed[np.abs(self.cliques)]
        # The constant cancels its negative.
        is_plus = cliques == constant
        is_minus = cliques == -constant
        both = np.flatnonzero(is_plus.any(axis=1) & is_minus.any(axis=1))
        cliques[both, is_plus[both].argmax(axis=1)] = 0
        cliques[both, is_minus[both].argmax(axis=1)] = 0
        order = np.argsort(cliques[both] == 0, axis=1, kind="stable")
        cliques[both] = np.take_along_axis(cliques[both], order, axis=1)
        is_kept = cliques[:, 2] != 0
        factor = np.delete(self.factor, row, axis=0)
        # Without noise, descent would never again use a direction that the factor has lost.
        factor = _unit_rows(factor + POLICY.noise * rng.normal(size=factor.shape))
        return Iterate(factor, cliques[is_kept], self.weights[is_kept])


class Relaxation:
    """Minimises <matrix, X>. Its private numbers are in a unit that suits single precision."""

    def __init__(self, matrix: Floats, start: Iterate) -> None:
        self.size = len(matrix)
        self.factor = start.factor.copy()
        self.seconds = POLICY.seconds_per_call
        """The estimated time of all its work."""
        self._trace = float(matrix.trace())
        costs = matrix - np.diag(matrix.diagonal())
        # With a power of two, a weight keeps its few digits, and a certificate stays small.
        self._unit = math.ldexp(0.5, math.frexp(np.abs(costs).max())[1])
        costs /= self._unit
        fields = np.linalg.norm(costs, axis=1)
        self._fields = fields + POLICY.least_field * (fields.mean() if fields.any() else 1.0)
        rows, columns = np.nonzero(costs)
        self._costs = _signed_rows(rows, columns, costs[rows, columns], self.size)
        self._multipliers = np.zeros(self.size, dtype=np.float32)
        # A weight above the largest field is left from costs that the parent has fixed.
        weights = np.minimum(start.weights, self._unit * self._fields.max()) / self._unit
        self._take(start.cliques, weights.astype(np.float32))

    @property
    def iterate(self) -> Iterate:
        """A copy of the present one, without the cliques that have no weight."""
        is_active = self._weights > 0
        weights = self._unit * self._weights[is_active].astype(np.float64)
        return Iterate(self.factor.copy(), self._cliques[is_active], weights)

    @property
    def estimate(self) -> float:
        """What the weights would prove if the factor minimised their Lagrangian."""
        value = self._multipliers.sum(dtype=np.float64) + self._weights.sum(dtype=np.float64)
        return self._trace + self._unit * float(value)

    @property
    def slack_diagonal(self) -> Floats:
        """That of the dual matrix S, for which S V is nearly zero."""
        weights = self._weights.astype(np.float64)
        diagonal = -sum_by(self._members, weights[self._owners], self.size)
        of_constant = self._owners[self._members == self.size - 1]
        repeats = np.bincount(of_constant, minlength=len(weights))
        diagonal[-1] -= weights @ (repeats * (repeats - 1))
        return np.asarray(self._unit * (diagonal - self._multipliers))

    def improve(self, steps: tuple[int, ...], stiffness: float = 1.0) -> None:
        """Update the weights after each number of steps, with that share of the penalties."""
        checkpoint()
        penalties = (stiffness * self._penalties).astype(np.float32)
        scales = 1 / (self._fields + POLICY.load * stiffness * self._loads)
        pushes = np.empty_like(self._weights)
        lagrangian = Lagrangian(
            self._costs, self._sums, penalties, self._weights, pushes, self._multipliers
        )
        schedule = np.array(steps, dtype=np.uint32)
        count = descend(lagrangian, scales.astype(np.float32), self.factor, schedule, POLICY.memory)
        visits = len(self._costs.values) + 3 * len(self._members) + 10 * POLICY.memory * self.size
        self.seconds += POLICY.seconds_per_visit * count * visits

    def cooled(self) -> Relaxation:
        """A copy whose weights and diagonal prove nearly all of its estimate.

        As the penalties fade, the weights come to rest, and the factor minimises their Lagrangian
        alone. That minimum has a far lower rank than the relaxation's, so the factor can reach it.
        """
        other = copy.copy(self)
        other.factor = self.factor.copy()
        other._weights = self._weights.copy()
        other._multipliers = self._multipliers.copy()
        for stiffness in POLICY.cooling:
            other.improve((POLICY.cooling_steps,), stiffness)
        self.seconds = other.seconds
        return other

    def separate(self, rng: np.random.Generator) -> None:
        """Replace the cliques that have no weight by violated ones."""
        active = rng.permutation(np.flatnonzero(self._weights))
        known = self._cliques[active]
        tries = self.size * np.array(POLICY.tries)
        gram = (self.factor @ self.factor.T).astype(np.float64)
        found, violations = violated_cliques(gram, known, tries, POLICY.least_violation, rng)
        ease = np.append(0, 1 / self._fields)[np.abs(found)].sum(axis=1)
        best = np.argsort(-violations / ease**POLICY.ease_power)[: POLICY.new_cliques * self.size]
        weights = np.append(self._weights[active], np.zeros(len(best), dtype=np.float32))
        self._take(np.concatenate([known, found[best]]), weights)
        self.seconds += POLICY.seconds_per_entry * self.size * int(tries.sum())

    def _take(self, cliques: Literals, weights: Singles) -> None:
        # The processor predicts the end of a loop where cliques of one length are together.
        order = np.argsort(np.count_nonzero(cliques, axis=1).astype(np.int8), kind="stable")
        self._cliques = cliques[order]
        self._weights = weights[order]
        self._owners, places = np.nonzero(self._cliques)
        literals = self._cliques[self._owners, places]
        self._members = np.abs(literals).astype(np.int64) - 1
        self._sums = _signed_rows(self._owners, self._members, np.sign(literals), len(order))
        ease = sum_by(self._owners, 1 / self._fields[self._members], len(order))
        self._penalties = POLICY.penalty / ease
        self._loads = sum_by(self._members, self._penalties[self._owners], self.size)
        self.seconds += POLICY.seconds_per_call + POLICY.seconds_per_literal * len(literals)


def _signed_rows(rows: Ints, columns: Ints, values: Floats | Literals, count: int) -> SignedRows:
    starts = np.append(0, np.bincount(rows, minlength=count).cumsum()).astype(np.uint32)
    return SignedRows(starts, columns.astype(np.uint32), values.astype(np.float32))


def _unit_rows(matrix: Floats) -> Singles:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True), dtype=np.float32)
