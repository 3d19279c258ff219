"""Ascent on everything that a linear bound on a clause is free to choose."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Bools, Floats
from momentsos.rigorous import gamma
from nnpop.bounds.linear import Ascent, Carried, Propagation


@dataclass
class Tuning:
    """Each array has a row for each case. Any values in range give a sound bound."""

    is_own: Bools
    """The rows of its clause."""
    mixture: Floats
    """Nonnegative weights on those rows."""
    slopes: list[Floats]
    signs: list[Floats] | None = None
    """1 or -1 where the case assumes that sign of a pre-activation, and else 0."""
    multipliers: list[Floats] | None = None
    """Nonnegative, for those assumptions."""

    @staticmethod
    def first(propagation: Propagation, is_own: Bools) -> Tuning:
        unders = (propagation.own(lines.under) for lines in propagation.lines)
        slopes = [np.broadcast_to(own, (len(is_own), own.shape[-1])).copy() for own in unders]
        return Tuning(is_own, is_own / is_own.sum(axis=1, keepdims=True), slopes)

    def carried(self, propagation: Propagation) -> Carried:
        """A bound on the mixture, over the sum of its weights, is one on the largest row."""
        pushes = None
        if self.signs is not None and self.multipliers is not None:
            pushes = [a * b for a, b in zip(self.signs, self.multipliers, strict=True)]
        carried = propagation.carried(self.mixture, self.slopes, pushes)
        least = carried.least / self.mixture.sum(axis=1)
        least -= gamma(self.mixture.shape[1] + 2) * np.abs(least) + 2.0**-1000
        return Carried(least, carried.weights, carried.of_inputs)


def tuned(
    propagation: Propagation, tuning: Tuning, enough: Floats, steps: int, rate: float = 0.5
) -> tuple[Carried, Floats]:
    """Improve `tuning` in place. Returns the last pass with the best bounds, and its inputs."""
    best, is_mixed = np.full(len(enough), -np.inf), tuning.is_own.sum() > len(enough)
    of_slopes, of_signs = ([Ascent(own.shape) for own in tuning.slopes] for _ in range(2))
    of_mixture = Ascent(tuning.mixture.shape)
    for step in range(steps):
        carried = tuning.carried(propagation)
        best = np.maximum(best, carried.least)
        if step + 1 == steps or (best > enough).all():
            break
        _, *received, rows = propagation.minimizer(carried, tuning.slopes)
        length = rate * 0.1 ** (step / steps)
        for number, lines in enumerate(propagation.lines):
            weights, slopes = carried.weights[number], tuning.slopes[number]
            moved = slopes + length * of_slopes[number].direction(
                weights.clip(min=0) * received[number]
            )
            np.copyto(slopes, moved.clip(lines.leak, 1), where=propagation.own(lines.is_bent))
            if tuning.signs is not None and tuning.multipliers is not None:
                own, sizes = tuning.multipliers[number], np.abs(weights)
                sizes += sizes.mean(axis=1, keepdims=True) + own / 2
                violations = -tuning.signs[number] * received[number]
                own += length / 2 * sizes * of_signs[number].direction(violations)
                np.fmax(own, 0, out=own)
        if is_mixed:
            excess = (rows - np.vecdot(rows, tuning.mixture)[:, None]) * tuning.is_own
            excess /= np.abs(excess).max(axis=1, keepdims=True) + 1e-300
            mixture = (
                np.fmax(
                    tuning.mixture + 2 * length * of_mixture.direction(excess) * np.abs(excess), 0
                )
                + 1e-9
            )
            mixture *= tuning.is_own
            tuning.mixture = mixture / mixture.sum(axis=1, keepdims=True)
    points = propagation.domain.lowest_points(carried.of_inputs)
    return Carried(best, carried.weights, carried.of_inputs), points
