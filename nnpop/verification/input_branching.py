"""Branching on the inputs: halve a box until linear bounds refute every clause on each part."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure
from momentsos.runtime.steps import checkpoint_if_large, pieces
from nnpop.bounds.ascent import ascend, falling_lengths
from nnpop.bounds.duals import ClauseDual
from nnpop.bounds.propagation import LinearBound, Propagation
from nnpop.model.activations import LinearRelaxation
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.verification.batches import BatchedTree, Cases
from nnpop.verification.progress import QueryProgress

_VALUES_IN_A_BATCH = 60_000
_VALUES_IN_A_PASS = 2e6
"""Boxes times neurons in a batch, and targets times neurons in one pass that bounds neurons."""
_ROWS_IN_A_TREE = 32
"""Each row is a target on each box, so clauses with more rows than this get several trees."""
_BYTES_PER_VALUE = 80
"""Of the ascent on a clause, for each target and neuron."""
_MIXING_LENGTHS = falling_lengths(0.5, 6)
_BEST_ROW_WEIGHT = 0.7
"""The ascent on a mixture of a clause's rows starts with this much of it on the best row."""
_DIRECT_WEIGHT = 0.3
_WIDTH_WEIGHT = 0.2
"""The weights, in an input's score, of its direct part in the bound and of its relative width."""
_LEAST_WIDTH = 1e-12
"""As a share of an input's size. Narrower ranges are mostly rounding error."""


def clause_groups(progress: QueryProgress) -> list[list[int]]:
    """The open clauses in groups that share a tree, the hardest group first."""
    clauses = np.array(progress.open)
    groups = (progress.query.clauses.sizes[clauses].cumsum() - 1) // _ROWS_IN_A_TREE
    starts = np.flatnonzero(np.diff(groups)) + 1
    return [sorted(group.tolist()) for group in np.split(clauses, starts)]


class _Boxes(Domain):
    """One in each row."""

    def __init__(self, center: Floats, radii: Floats) -> None:
        self.center = center
        self.radii = radii
        self.norm = math.inf

    def __getitem__(self, chosen: Ints) -> _Boxes:
        return _Boxes(self.center[chosen], self.radii[chosen])


@dataclass(frozen=True)
class _BoxCases(Cases):
    """The bounds have a column for each input, and then for each hidden neuron."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class _Unstable:
    """The unstable neurons of one layer, with an entry for each box on which one is unstable."""

    boxes: Ints
    neurons: Ints
    shares: Floats
    """What share of the gap between its two linear bounds is due to each input."""


class InputTree(BatchedTree[_BoxCases]):
    """The domain must be a box."""

    def __init__(self, progress: QueryProgress, clauses: Sequence[int]) -> None:
        super().__init__(progress, clauses, _VALUES_IN_A_BATCH)

    def root(self, margins: Floats) -> _BoxCases:
        """The whole box, with the neurons' bounds on it."""
        extent = self.progress.query.domain.extent
        lower, upper = np.hstack([(extent.lower, extent.upper), *self.progress.bounds[:-1]])
        return _BoxCases(margins, lower[None], upper[None])

    def split(self, cases: _BoxCases, scores: Floats) -> _BoxCases:
        """Halve each box across the input with the highest score."""
        halves = cases.take(np.repeat(np.arange(len(cases)), 2))
        first = 2 * np.arange(len(cases))
        inputs = scores.argmax(axis=1)
        middles = halves.lower[first, inputs] / 2 + halves.upper[first, inputs] / 2
        halves.upper[first, inputs] = middles
        halves.lower[first + 1, inputs] = middles
        return halves

    def bound(self, cases: _BoxCases) -> tuple[_BoxCases, Floats]:
        """Tighten the neurons on each box, then the margins, and score each input."""
        cases = cases.take(np.arange(len(cases)))
        starts = np.cumsum(self.network.sizes[:-2], dtype=np.int64)
        ends = np.hsplit(cases.lower, starts), np.hsplit(cases.upper, starts)
        (lower, upper), *hidden = zip(*ends, strict=True)
        extent = Enclosure.between(lower, upper)
        boxes = _Boxes(extent.mid, extent.radius)
        relaxations: list[LinearRelaxation] = []
        unstable = []
        for activation, bounds in zip(self.network.activations, hidden, strict=True):
            unstable.append(self._tighten_layer(boxes, relaxations, bounds))
            relaxations.append(activation.relaxation(bounds))
        propagation, linear, gaps = self._raise_margins(cases.margins, boxes, relaxations)
        if not len(gaps):
            return cases, np.full(lower.shape, -1.0)
        domain = self.progress.query.domain
        points = propagation.domain.lowest_points(linear.of_inputs)
        self.progress.offer_points(domain.nearest(np.vstack([boxes.center, points])))
        order = np.argsort(gaps)
        worst = np.zeros(len(cases), dtype=np.int64)
        worst[np.asarray(propagation.cases)[order]] = order
        scores = _input_scores(linear, worst, boxes, relaxations, unstable, domain)
        is_wide = upper - lower > _LEAST_WIDTH * domain.farthest
        return cases, np.where(is_wide & (scores > 0), scores, -1.0)

    def _tighten_layer(
        self, boxes: _Boxes, earlier: list[LinearRelaxation], bounds: Interval
    ) -> _Unstable:
        """Narrow, in place, the bounds of the unstable neurons that follow the earlier layers."""
        lower, upper = bounds
        all_boxes, all_neurons = np.nonzero(
            self.network.activations[len(earlier)].is_unstable(bounds)
        )
        spans = []
        for part in pieces(len(all_boxes), _VALUES_IN_A_PASS / 2 / sum(self.network.sizes)):
            entries = all_boxes[part], all_neurons[part]
            owners, neurons = np.tile(entries, 2)
            count = len(owners) // 2
            targets = np.zeros((2 * count, lower.shape[1]))
            targets[np.arange(2 * count), neurons] = np.repeat([1, -1], count)
            linear = Propagation(self.errors, boxes[owners], earlier, owners).backward(targets)
            self.spend(1, count)  # twice as many targets, through half of the layers on average
            lower[entries] = np.maximum(lower[entries], linear.least[:count])
            upper[entries] = np.minimum(upper[entries], -linear.least[count:])
            moving = linear.of_inputs[:count] - linear.of_inputs[count:]
            spans.append(np.abs(moving) * boxes.radii[all_boxes[part]])
        whole = np.vstack(spans)
        return _Unstable(
            all_boxes, all_neurons, whole / (whole.sum(axis=1, keepdims=True) + 1e-300)
        )

    def _raise_margins(
        self, margins: Floats, boxes: _Boxes, relaxations: list[LinearRelaxation]
    ) -> tuple[Propagation, LinearBound, Floats]:
        """Raise the open margins in place. Gives the last pass, and its targets' gaps."""
        enough = self.enough
        of_row = self.folded.owners
        owners, rows = np.nonzero((margins <= enough)[:, of_row])
        size = _BYTES_PER_VALUE * len(rows) * sum(self.network.sizes)
        checkpoint_if_large(0.0, size, "branching on the inputs")
        propagation = Propagation(self.errors, boxes[owners], relaxations, owners)
        linear = propagation.backward(np.eye(len(of_row))[rows])
        self.spend(3, len(rows))
        singles = np.full((len(margins), len(of_row)), -np.inf)
        singles[owners, rows] = linear.least
        np.maximum(margins, self.folded.largest(singles), out=margins)
        if len(of_row) == len(enough):
            return propagation, linear, enough[rows] - linear.least
        # A mixture of a clause's rows can refute it where no single row does.
        owners, clauses = np.nonzero(margins <= enough)
        is_member = of_row == clauses[:, None]
        mixture = np.where(is_member, (1 - _BEST_ROW_WEIGHT) / self.folded.sizes[of_row], 0.0)
        best_rows = np.where(is_member, singles[owners], -np.inf).argmax(axis=1)
        mixture[np.arange(len(owners)), best_rows] += _BEST_ROW_WEIGHT
        propagation = Propagation(self.errors, boxes[owners], relaxations, owners)
        dual = ClauseDual(propagation, is_member, mixture)
        least = ascend(dual, _MIXING_LENGTHS, enough[clauses])
        self.spend(3 * len(_MIXING_LENGTHS), len(owners))
        margins[owners, clauses] = np.maximum(margins[owners, clauses], least)
        return propagation, dual.last, enough[clauses] - least


def _input_scores(
    linear: LinearBound,
    worst: Ints,
    boxes: _Boxes,
    relaxations: list[LinearRelaxation],
    unstable: list[_Unstable],
    domain: Domain,
) -> Floats:
    """An input matters as far as it spans the neurons that cost a box's worst target most."""
    scores = _DIRECT_WEIGHT * np.abs(linear.of_inputs[worst]) * boxes.radii
    for layer, weights, lines in zip(unstable, linear.weights, relaxations, strict=True):
        heights = (lines.most - lines.least)[layer.boxes, layer.neurons]
        costs = np.abs(weights[worst[layer.boxes], layer.neurons]) * heights
        np.add.at(scores, layer.boxes, costs[:, None] * layer.shares)
    widths = boxes.radii / np.where(domain.radii > 0, domain.radii, 1)
    widths /= widths.max(axis=1, keepdims=True)
    highest = 1e-200 + scores.max(axis=1, keepdims=True)
    return np.asarray(np.nan_to_num(scores) + _WIDTH_WEIGHT * widths * highest)
