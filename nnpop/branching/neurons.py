"""Branching on the neurons: cut one's interval, and put a multiplier on the cut (beta-CROWN).

A ReLU is linear on both sides of its kink. A smooth activation only gets nearer to linear, and may
be cut again and again.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from momentsos.arrays import Floats, Ints
from nnpop.bounds.ascent import falling_lengths
from nnpop.branching.batches import BatchBrancher, Goals
from nnpop.branching.lagrangian import Ascended, Assumptions, Targets
from nnpop.branching.records import Cases, Step
from nnpop.certificates.proofs.base import Premises
from nnpop.model.intervals import Interval

_VALUES_IN_A_BATCH = 60_000
"""Cases times neurons."""
_LEAST_BATCH = 64
"""Fewer cases would not make full use of a product of matrices."""
_ROOT_LENGTHS = falling_lengths(0.5, 60)
_LENGTHS = falling_lengths(0.2, 8)
"""The steps of ascent. A case starts from its parent's best."""
_POINTS_TRIED = 8
"""The minimisers of this many of a batch's worst bounds are tried as inputs."""
_CANDIDATES = 3
"""The neurons with the best scores, whose splits are tried out."""
_HEIGHT_WEIGHT = 1.0
_LOWER_LINE_WEIGHT = 0.1
_BETTER_CHILD_WEIGHT = 0.3
"""Their weights in choosing a split, where the upper line and the worse child have 1."""
_LEAST_WIDTH = 1e-7
"""As a share of a neuron's first interval. A smooth one is as good as linear on less."""


@dataclass(frozen=True)
class CutCases(Cases):
    """The last four are the `Assumptions`, with a column for each level of the tree."""

    slopes: Floats
    neurons: Ints
    points: Floats
    sides: Floats
    multipliers: Floats

    @property
    def assumptions(self) -> Assumptions:
        """The splits that lead to each."""
        return Assumptions(self.neurons, self.points, self.sides, self.multipliers)

    def with_levels(self, count: int) -> Self:
        """With room for that many splits, which is at least as many as any has."""
        margins = (0, 0), (0, max(0, count - self.sides.shape[1]))
        arrays = vars(self.assumptions).items()
        return replace(self, **{name: np.pad(each[:, :count], margins) for name, each in arrays})

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The cases of each part in turn, whatever their depths."""
        count = max(int(part.sides.any(axis=0).sum()) for part in parts)
        return super().stacked([part.with_levels(count) for part in parts])


class NeuronBrancher(BatchBrancher[CutCases]):
    """On one clause. The other neurons keep the bounds that they have on the whole domain."""

    splits_inputs = False

    def __init__(self, premises: Premises, goals: Goals) -> None:
        super().__init__(premises, goals)
        self.cases_in_a_batch = max(_LEAST_BATCH, _VALUES_IN_A_BATCH // sum(self.network.sizes[1:]))

    def root(self, common: Cases) -> CutCases:
        """The case with nothing assumed."""
        slopes = self.bounds.first_slopes(self.bounds.relaxations(self.bounds.root), 1)
        common = replace(common, choices=np.full((1, _CANDIDATES), -1))
        return CutCases(
            **vars(common), slopes=slopes.astype(np.float32), **vars(Assumptions.none(1))
        )

    def bound(self, cases: CutCases, step: Step) -> None:
        """Ascend on each case's slopes, multipliers and mixture, and choose its neurons."""
        count = len(cases.numbers)
        pairs = np.arange(count), np.zeros(count, dtype=np.int64)
        targets = self._targets(cases)
        found = self.ascend(
            cases, pairs, targets, _LENGTHS if cases.numbers[0] else _ROOT_LENGTHS, step
        )
        cases.slopes[:] = found.slopes
        cases.multipliers[:] = found.multipliers
        cases.mixtures[:] = found.mixtures
        cases.choices[:] = -1
        worst = np.argsort(cases.margins[:, 0])[:_POINTS_TRIED]
        of_inputs = found.weights[worst, : self.network.sizes[0]].astype(np.float64)
        self.offer_points(self.bounds.domain.lowest_points(of_inputs))
        scores = self._scores(targets, found)
        if scores.size:
            best = np.argsort(-scores, axis=1)[:, :_CANDIDATES]
            is_free = np.take_along_axis(scores, best, axis=1) >= 0
            cases.choices[:, : best.shape[1]] = np.where(is_free, best, -1)
        for case in np.flatnonzero(cases.choices[:, 0] < 0):
            if cases.margins[case, 0] <= self.goals.enough()[0] and self.goals.is_wanted():
                one = np.array([case])
                self.solve(cases, (one, 0 * one), self._targets(cases.take(one)), step)

    def split(self, cases: CutCases) -> tuple[CutCases, Ints, Floats]:
        """Cut the candidate whose two children gain most before any ascent."""
        bounds = self._bounds(cases)
        layers = zip(self.network.activations, self.bounds.layers(bounds), strict=True)
        points = np.hstack([activation.split_points(ends) for activation, ends in layers])
        rows = np.arange(len(points))
        candidates = np.where(cases.choices < 0, cases.choices[:, :1], cases.choices)
        gains = np.zeros(candidates.shape)
        gaps = self.goals.enough() - cases.margins
        for number, neurons in enumerate(candidates.T if _CANDIDATES > 1 else ()):
            targets = self._targets(_halves(cases, neurons, points[rows, neurons]))
            values = self.lagrangian(targets, gaps).evaluate().reshape(-1, 2)
            gains[:, number] = values.min(axis=1) + _BETTER_CHILD_WEIGHT * values.max(axis=1)
            self.spend(3, 4 * len(points))
        neurons = candidates[rows, np.nan_to_num(gains).argmax(axis=1)]
        return _halves(cases, neurons, points[rows, neurons]), neurons, points[rows, neurons]

    def _bounds(self, cases: CutCases) -> Interval:
        lower, upper = (np.repeat(ends, len(cases.numbers), axis=0) for ends in self.bounds.root)
        for narrow, ends, side in (np.maximum, lower, 1), (np.minimum, upper, -1):
            splits = np.nonzero(cases.sides == side)
            narrow.at(ends, (splits[0], cases.neurons[splits]), cases.points[splits])
        return lower, upper

    def _targets(self, cases: CutCases) -> Targets:
        bounds = self._bounds(cases)
        is_member = np.ones(cases.mixtures.shape, dtype=bool)
        relaxations = self.bounds.relaxations(bounds)
        return Targets(
            self.bounds.domain,
            bounds,
            relaxations,
            is_member,
            cases.mixtures,
            cases.slopes,
            cases.assumptions,
        )

    def _scores(self, targets: Targets, found: Ascended) -> Floats:
        """What each neuron's lines cost: at the relaxed solution, and at their worst.

        A negative score rules the neuron out.
        """
        scores = np.zeros(found.slopes.shape)
        weights = found.weights[:, self.network.sizes[0] :]
        lower, upper = targets.bounds
        is_wide = upper - lower > _LEAST_WIDTH * (self.bounds.root[1] - self.bounds.root[0])
        for activation, lines, span in zip(
            self.network.activations, targets.relaxations, self.bounds.spans, strict=True
        ):
            ends = lower[:, span], upper[:, span]
            heights = lines.most - lines.least
            received = (
                found.received[:, span]
                if activation.is_relu
                else found.received[:, span].clip(*ends)
            )
            here = np.minimum(np.abs(found.given[:, span] - activation(received)), 2 * heights)
            if activation.is_relu:
                heights *= np.where(weights[:, span] < 0, 1, _LOWER_LINE_WEIGHT)
            costs = np.nan_to_num(np.abs(weights[:, span]) * (here + _HEIGHT_WEIGHT * heights))
            is_free = activation.is_unstable(ends) & (
                activation.is_piecewise_linear | is_wide[:, span]
            )
            scores[:, span] = np.where(is_free, costs, -1.0)
        return scores


def _halves(cases: CutCases, neurons: Ints, points: Floats) -> CutCases:
    """Each case twice, with its neuron below the point and then above it."""
    depths = np.repeat(np.count_nonzero(cases.sides, axis=1), 2)
    halves = cases.take(np.arange(len(depths)) // 2).with_levels(depths.max() + 1)
    newest = np.arange(len(depths)), depths
    halves.neurons[newest] = np.repeat(neurons, 2)
    halves.points[newest] = np.repeat(points, 2)
    halves.sides[newest] = np.tile([-1, 1], len(neurons))
    return halves
