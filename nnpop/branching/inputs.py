"""Branching on the inputs: halve a box until linear bounds are enough on each part."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.runtime.steps import checkpoint_if_large
from nnpop.bounds.ascent import falling_lengths
from nnpop.bounds.cases import Tightened, divided
from nnpop.branching.batches import BatchBrancher, Goals
from nnpop.branching.lagrangian import Assumptions, Targets
from nnpop.branching.records import Cases, Step
from nnpop.certificates.proofs.base import Premises
from nnpop.model.activations import LinearRelaxation
from nnpop.model.domains import Boxes
from nnpop.model.intervals import Interval

_VALUES_IN_A_BATCH = 60_000
"""Boxes times neurons."""
_BYTES_PER_VALUE = 200
"""Of the ascent, for each target and neuron."""
_LENGTHS = falling_lengths(0.5, 6)
_BEST_ROW_WEIGHT = 0.3
"""The ascent on a mixture starts with this much on the best row, and the rest as its parent's."""
_DIRECT_WEIGHT = 0.3
_WIDTH_WEIGHT = 0.2
"""The weights, in an input's score, of its direct part in the bound and of its relative width."""
_LEAST_WIDTH = 1e-12
"""As a share of an input's size. Narrower ranges are mostly rounding error."""


@dataclass(frozen=True)
class BoxCases(Cases):
    """The bounds have a column for each input, and then for each neuron."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class _Bounded:
    """A batch of boxes, with what is known of the neurons on them."""

    boxes: Boxes
    bounds: Interval
    relaxations: list[LinearRelaxation]
    tightened: list[Tightened]


class InputBrancher(BatchBrancher[BoxCases]):
    """Its clauses share the bounds on the neurons, which each box narrows anew."""

    splits_inputs = True

    def __init__(self, premises: Premises, goals: Goals) -> None:
        super().__init__(premises, goals)
        self.cases_in_a_batch = max(8, _VALUES_IN_A_BATCH // sum(self.network.sizes))
        self._inputs = self.network.sizes[0]

    def root(self, common: Cases) -> BoxCases:
        """The whole box, with the neurons' bounds on it."""
        extent = self.bounds.domain.extent[None]
        ends = map(np.hstack, zip((extent.lower, extent.upper), self.bounds.root, strict=True))
        return BoxCases(*vars(common).values(), *ends)

    def split(self, cases: BoxCases) -> tuple[BoxCases, Ints, Floats]:
        """Halve each box across its chosen input."""
        chosen = np.arange(len(cases.numbers)), cases.choices[:, 0]
        middles = cases.lower[chosen] / 2 + cases.upper[chosen] / 2
        common = {
            name: np.repeat(getattr(cases, name), 2, axis=0) for name in Cases.__annotations__
        }
        lower, upper = divided((cases.lower, cases.upper), chosen[1], middles)
        return BoxCases(**common, lower=lower, upper=upper), chosen[1], middles

    def bound(self, cases: BoxCases, step: Step) -> None:
        """Tighten the neurons on each box, then the margins, and choose an input."""
        lower, hidden_lower = np.hsplit(cases.lower, [self._inputs])
        upper, hidden_upper = np.hsplit(cases.upper, [self._inputs])
        boxes = self.bounds.boxes((lower, upper))
        bounds = hidden_lower, hidden_upper
        batch = _Bounded(boxes, bounds, *self.bounds.tighten(boxes, bounds))
        unstable = sum(len(layer.boxes) for layer in batch.tightened)
        self.spend(len(batch.tightened), 2 * unstable)
        cases.margins[boxes.is_empty] = np.inf
        cases.choices[:] = -1
        singles = self._bound_rows(cases, batch, step)
        pairs = _positions(cases.margins <= self.goals.enough())
        if not len(pairs[0]):
            return
        targets = self._targets(cases, batch, pairs, singles)
        found = self.ascend(cases, pairs, targets, _LENGTHS, step)
        owners, rows = np.nonzero(targets.is_member)
        cases.mixtures[pairs[0][owners], rows] = found.mixtures[owners, rows]
        order = np.argsort(
            (self.goals.enough()[pairs[1]] - cases.margins[pairs]) / self.first_gaps[pairs[1]]
        )
        worst = np.zeros(len(lower), dtype=np.int64)
        worst[pairs[0][order]] = order
        scores = self._scores(batch, found.weights[worst])
        is_wide = upper - lower > _LEAST_WIDTH * self.bounds.domain.farthest
        scores = np.where(is_wide & (scores > 0), scores, -1.0)
        cases.choices[:, 0] = np.where(scores.max(axis=1) > 0, scores.argmax(axis=1), -1)
        self._solve_linear_boxes(cases, batch, singles, step)

    def _bound_rows(self, cases: BoxCases, batch: _Bounded, step: Step) -> Floats:
        """Offer the best single row of each open clause, and give the bounds on all rows."""
        of_row = self.clauses.owners
        is_open = cases.margins <= self.goals.enough()
        owners, rows = np.nonzero(is_open[:, of_row])
        singles = np.full((len(is_open), len(of_row)), -np.inf)
        if not len(rows):
            return singles
        size = _BYTES_PER_VALUE * len(rows) * sum(self.network.sizes)
        checkpoint_if_large(0.0, size, "branching on the inputs")
        units = np.eye(len(of_row))
        linear = self.bounds.backward(batch.boxes, batch.relaxations, owners, units[rows])
        self.spend(3, 6 * len(rows))
        singles[owners, rows] = linear.least
        pairs = _positions(is_open)
        best = self._best_rows(singles, pairs)
        self.offer(cases, pairs, singles[pairs[0], best], units[best], None, step)
        is_low = (cases.margins <= self.goals.enough())[owners, of_row[rows]]
        if is_low.any():
            corners = batch.boxes[owners[is_low]].lowest_points(linear.of_inputs[is_low])
            self.offer_points(np.vstack([batch.boxes.center[np.unique(owners[is_low])], corners]))
        return singles

    def _best_rows(self, singles: Floats, pairs: tuple[Ints, ...]) -> Ints:
        is_member = self.clauses.owners == pairs[1][:, None]
        return np.asarray(
            np.where(is_member, np.nan_to_num(singles[pairs[0]]), -np.inf).argmax(axis=1)
        )

    def _targets(
        self, cases: BoxCases, batch: _Bounded, pairs: tuple[Ints, ...], singles: Floats
    ) -> Targets:
        owners, clauses = pairs
        is_member = self.clauses.owners == clauses[:, None]
        weight = _BEST_ROW_WEIGHT if cases.numbers[0] else 0.0
        mixtures = (1 - weight) * is_member * cases.mixtures[owners]
        mixtures[np.arange(len(owners)), self._best_rows(singles, pairs)] += weight
        relaxations = [_of_cases(lines, owners) for lines in batch.relaxations]
        return Targets(
            batch.boxes[owners],
            (batch.bounds[0][owners], batch.bounds[1][owners]),
            relaxations,
            is_member,
            mixtures,
            self.bounds.first_slopes(relaxations, len(owners)),
            Assumptions.none(len(owners)),
        )

    def _scores(self, batch: _Bounded, weights: Floats) -> Floats:
        """An input matters as far as it spans the neurons that cost a box's worst target most."""
        radii = batch.boxes.radii
        of_inputs, of_neurons = np.hsplit(np.abs(weights), [self._inputs])
        scores = _DIRECT_WEIGHT * of_inputs * radii
        for layer, lines, span in zip(
            batch.tightened, batch.relaxations, self.bounds.spans, strict=True
        ):
            entries = layer.boxes, layer.neurons
            costs = of_neurons[:, span][entries] * (lines.most[entries] - lines.least[entries])
            spans = np.abs(layer.slants) * radii[layer.boxes]
            np.add.at(scores, layer.boxes, spans * (costs / (spans.sum(axis=1) + 1e-300))[:, None])
        whole = self.bounds.domain.radii
        widths = radii / np.where(whole > 0, whole, 1)
        widths /= widths.max(axis=1, keepdims=True)
        scores = np.nan_to_num(scores)
        return np.asarray(
            scores + _WIDTH_WEIGHT * widths * (1e-200 + scores.max(axis=1, keepdims=True))
        )

    def _solve_linear_boxes(
        self, cases: BoxCases, batch: _Bounded, singles: Floats, step: Step
    ) -> None:
        """Where no neuron bends, a program gives a conjunction's exact margin and its point."""
        is_linear = np.ones(len(cases.numbers), dtype=bool)
        for layer in batch.tightened:
            is_linear[layer.boxes] = False
        is_open = (cases.margins <= self.goals.enough()) & is_linear[:, None]
        if self.bounds.domain.is_box:
            cases.choices[is_linear] = -1
        for owner, clause in np.argwhere(is_open & (self.clauses.sizes > 1)):
            if not self.goals.is_wanted():
                return
            pairs = np.array([owner]), np.array([clause])
            self.solve(cases, pairs, self._targets(cases, batch, pairs, singles), step)


def _positions(is_marked: Bools) -> tuple[Ints, Ints]:
    rows, columns = np.nonzero(is_marked)
    return rows, columns


def _of_cases(lines: LinearRelaxation, chosen: Ints) -> LinearRelaxation:
    arrays: dict[str, Any] = {
        name: part[chosen] for name, part in vars(lines).items() if isinstance(part, np.ndarray)
    }
    return replace(lines, **arrays)
