"""The rounds of one node: cuts and steps of ADMM, until it is pruned or plainly will not be."""

import math
from dataclasses import replace

import numpy as np

from momentsos.branching.dense.admm import Iterate, advanced
from momentsos.branching.dense.duals import Duals
from momentsos.branching.dense.policy import POLICY
from momentsos.branching.dense.relaxation import Relaxation
from momentsos.branching.dense.separation import separated, separation_seconds
from momentsos.proof.trees.quadratic import Quadratic
from momentsos.proof.trees.quadratic_forms import shortened
from momentsos.runtime.budget import checkpoint

_CLOSE = 1e-6
"""Of the objective's range. Shortening the weights changes a bound by less."""
_SINGLE_BITS = 24


class Rounds:
    """One turn of them. `bounds` has the best estimate after each of the node's rounds so far."""

    def __init__(
        self, relaxation: Relaxation, start: Iterate, bounds: tuple[float, ...], *, is_root: bool
    ) -> None:
        self.relaxation = relaxation
        self.iterate = start
        self.bounds = bounds
        self.is_root = is_root
        self.is_settled = False
        """Whether more rounds are not worth their time."""
        self.seconds = 0.0
        centre = relaxation.objective[-1, -1]
        self._margin = _CLOSE * (relaxation.range + abs(centre) or 1.0)
        self._ceiling = centre + relaxation.range + self._margin
        """More than any point of the box costs."""
        self._best: Duals | None = None

    def run(self, cutoff: float, rng: np.random.Generator) -> None:
        """Raises LinAlgError if the numbers overflow."""
        while not self.is_settled and self.seconds < POLICY.turn_seconds:
            checkpoint()
            start = self.iterate
            if self.bounds:
                self.seconds += separation_seconds(self.relaxation)
                start = replace(
                    start, duals=separated(self.relaxation, start.duals, start.moments, rng)
                )
            self.iterate, bound, value, seconds = advanced(self.relaxation, start)
            self.seconds += seconds
            previous = self.bounds[-1] if self.bounds else -math.inf
            if bound > previous:
                self._best = self.iterate.duals
            self.bounds += (max(previous, bound),)
            is_behind = bound - value > cutoff - bound
            if is_behind and len(self.bounds) >= POLICY.strict_after:
                # Z is far from feasible, and that is what holds the last digits back.
                self.iterate = replace(self.iterate, is_strict=True)
            self.is_settled = self._is_enough(value, cutoff)

    def deduction(self, floor: float, cutoff: float) -> Quadratic | None:
        """That of this turn's best weights, if they improve on the floor."""
        duals = self._best
        if duals is None or self.bounds[-1] <= floor:
            return None
        is_empty = self.bounds[-1] > self._ceiling
        if is_empty and (refutation := self.relaxation.deduction(duals, is_empty=True)):
            return refutation
        if abs(self.bounds[-1] - cutoff) > self._margin:
            duals = duals.with_weights(shortened(duals.weights, _SINGLE_BITS))
        return self.relaxation.deduction(duals, is_empty=False)

    def _is_enough(self, value: float, cutoff: float) -> bool:
        bounds = self.bounds
        gap = min(cutoff - bounds[-1], POLICY.widest_gap * (self._ceiling - bounds[-1]))
        if not gap > 0 or len(bounds) >= POLICY.most_rounds:
            return True
        # The relaxation's value is likely to lie near those of the two matrices.
        doubt = value - bounds[-1]
        if not self.is_root and len(bounds) > 1 and gap - doubt > POLICY.hopeless * abs(doubt):
            return True
        memory = POLICY.strict_memory if self.iterate.is_strict else POLICY.memory
        if len(bounds) <= memory:
            return False
        rate = (bounds[-1] - bounds[-1 - memory]) / memory
        patience = POLICY.root_patience if self.is_root else POLICY.patience
        return not rate * patience * (POLICY.hope if value > cutoff else 1) > gap
