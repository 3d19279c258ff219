"""What the two branchers share: bounding batches of cases, and sorting them into nodes and leaves.

Each case has a margin for each clause, and a node's bound says how far its worst one is from being
enough.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous.enclosure import quietly
from momentsos.tree.brancher import Brancher, Growth
from nnpop.bounds.cases import CaseBounds, Duals
from nnpop.bounds.reduction import WORK_PER_NEURON, reduced
from nnpop.branching.lagrangian import Ascended, Lagrangian, Targets
from nnpop.branching.layers import layers_of
from nnpop.branching.programs import first_mixtures, solve_linear_case
from nnpop.branching.records import Batch, Cases, Log, Node, Step
from nnpop.certificates.proofs.base import Premises
from nnpop.certificates.proofs.trees import CaseDuals, Entries, Splits
from nnpop.model.network import Network

_NODES_IN_A_BATCH = 4
_SECONDS_PER_LAYER = 5e-5
_SECONDS_PER_WEIGHT = 2e-11
"""What a pass takes in single precision: once, and for each target. Doubles take twice as long."""
_SECONDS_PER_PROGRAM = 1e-3
_SINGLE_GAP = 1e-4
"""Single precision serves while the gaps are above this share of the outputs' sizes."""
_SINGLE_RANGE = 1e9
"""And while no neuron or output is larger than this, or smaller than its inverse."""


@dataclass(frozen=True)
class Goals:
    """What a tree works for. Points that it offers may lower what is enough."""

    clauses: Sequence[int]
    """In ascending order."""
    enough: Callable[[], Floats]
    """For each of them, the margin above which it needs no more work."""
    offer_points: Callable[[Floats], None]
    is_wanted: Callable[[], bool] = lambda: True
    """Whether to go on. After a counterexample, it is not."""
    is_recorded: bool = False


class BatchBrancher(Brancher[Node[Batch], Step, None]):
    """On some clauses of a network. A subclass says how to bound cases and to split them."""

    batch_size = _NODES_IN_A_BATCH
    best_first_bytes = 5e7
    splits_inputs: ClassVar[bool]
    cases_in_a_batch: int

    @quietly
    def __init__(self, premises: Premises, goals: Goals) -> None:
        self.goals = goals
        self.clauses = premises.clauses.only(goals.clauses)
        assert isinstance(self.clauses.model, Network)
        self.reduction = reduced(self.clauses.model, premises.domain, premises.bounds[:-1])
        self.bounds = CaseBounds(self.reduction)
        self.network = self.reduction.network
        self.log = Log(len(goals.clauses), is_recorded=goals.is_recorded)
        self._layers = cache(partial(layers_of, self.network))
        rows = premises.clauses.rows(goals.clauses)
        self._output_size = float(np.abs([ends[rows] for ends in premises.bounds[-1]]).max())
        sizes = [self._output_size, *(np.abs(ends).max() for ends in self.reduction.bounds)]
        sizes.append(self.reduction.domain.farthest.max())
        self._fits_singles = min(sizes) > 1 / _SINGLE_RANGE and max(sizes) < _SINGLE_RANGE
        self._work = sum(stage.entries for stage in self.network.stages)
        self._work += WORK_PER_NEURON * sum(self.network.sizes[1:]) + 30 * self.network.sizes[0]
        self._spent = 0.0
        self.first_gaps = np.ones(len(goals.clauses))
        """Those of the root, by which the clauses' gaps are compared."""

    @abstractmethod
    def root(self, common: Cases) -> Batch:
        """The whole domain as one case, with the fields that all kinds have."""

    @abstractmethod
    def bound(self, cases: Batch, step: Step) -> None:
        """Raise the margins of new cases in place, by `offer`, and make their choices."""

    @abstractmethod
    def split(self, cases: Batch) -> tuple[Batch, Ints, Floats]:
        """Two copies of each case, narrowed to below a point and to above it. With them come the
        input or the neuron that was cut, and the point."""

    @quietly
    def start(self, cutoff: float) -> Growth[Node[Batch], Step, None]:
        """The whole domain, bounded."""
        count = len(self.goals.clauses)
        common = Cases(
            numbers=np.zeros(1, dtype=np.int64),
            margins=np.full((1, count), -np.inf),
            sources=np.full((1, count), -1),
            mixtures=first_mixtures(self.reduction, self.clauses.owners)[None],
            choices=np.full((1, 1), -1),
        )
        root = self.root(common)
        step = Step(self.log.source_count)
        self.bound(root, step)
        gaps = self.goals.enough() - root.margins[0]
        self.first_gaps = np.where((gaps > 0) & (gaps < np.inf), gaps, 1.0)
        return self._growth(root, step)

    @quietly
    def expand(
        self, nodes: Sequence[Node[Batch]], cutoff: float
    ) -> Growth[Node[Batch], Step, None]:
        """Split all their cases that better points have not closed since."""
        step = Step(self.log.source_count)
        cases = self._left_open(type(nodes[0].cases).stacked([node.cases for node in nodes]), step)
        if not len(cases.numbers):
            return Growth(records=[step])
        children, columns, points = self.split(cases)
        names = self.reduction.inputs if self.splits_inputs else self.reduction.neurons
        step.splits.append(Splits(cases.numbers, names[columns], points))
        children.numbers[:] = 2 * self.log.split_count + 1 + np.arange(len(children.numbers))
        self.bound(children, step)
        return self._growth(children, step)

    def leaf(self, node: Node[Batch]) -> Step:
        """Its cases, with the margins that they have."""
        return Step(self.log.source_count, leaves=[node.cases])

    def _left_open(self, cases: Batch, step: Step) -> Batch:
        is_leaf = (cases.margins > self.goals.enough()).all(axis=1) | (cases.choices[:, 0] < 0)
        if not is_leaf.any():
            return cases
        step.leaves.append(_common(cases).take(np.flatnonzero(is_leaf)))
        return cases.take(np.flatnonzero(~is_leaf))

    def _growth(self, bounded: Batch, step: Step) -> Growth[Node[Batch], Step, None]:
        """The worst cases come first, where a counterexample is likeliest."""
        cases = self._left_open(bounded, step)
        excess = np.nan_to_num((cases.margins - self.goals.enough()) / self.first_gaps).min(axis=1)
        order = np.argsort(excess)
        count = math.ceil(len(order) * 2 * self.batch_size / self.cases_in_a_batch)
        children = []
        for part in np.array_split(order, min(count, len(order))) if count else ():
            chosen = cases.take(part)
            size = sum(array.nbytes for array in vars(chosen).values())
            children.append(Node(chosen, float(excess[part[0]]), size))
        seconds, self._spent = self._spent, 0.0
        return Growth(children, [step], nodes=len(bounded.numbers), seconds=seconds)

    def spend(self, calls: float, targets: float) -> None:
        """Count the estimated seconds of passes, which have that many targets in all."""
        overhead = _SECONDS_PER_LAYER * len(self.network.stages)
        self._spent += calls * overhead + targets * _SECONDS_PER_WEIGHT * self._work

    def lagrangian(self, targets: Targets, gaps: Floats) -> Lagrangian:
        """In the precision that gaps of these sizes need."""
        is_coarse = self._fits_singles and np.median(gaps) > _SINGLE_GAP * self._output_size
        return Lagrangian(
            self.bounds, self._layers(np.float32 if is_coarse else np.float64), targets
        )

    def ascend(
        self,
        cases: Batch,
        pairs: tuple[Ints, Ints],
        targets: Targets,
        lengths: Sequence[float],
        step: Step,
    ) -> Ascended:
        """Tune the bound of each pair of a case and a clause, prove it, and offer it."""
        enough = self.goals.enough()[pairs[1]]
        lagrangian = self.lagrangian(targets, enough - cases.margins[pairs])
        found = lagrangian.ascend(lengths, enough)
        self.spend(2 * len(lengths) + 4, lagrangian.passes)
        self.prove(cases, pairs, targets, found.duals(targets.assumptions), step)
        return found

    def solve(self, cases: Batch, pair: tuple[Ints, Ints], target: Targets, step: Step) -> None:
        """Offer the exact margin and its point, for one clause on a case with no bent neuron."""
        bounds = [(lower[0], upper[0]) for lower, upper in self.bounds.layers(target.bounds)]
        assumed = target.assumptions
        found = solve_linear_case(self.network, target.domain, bounds, target.is_member[0], assumed)
        self._spent += _SECONDS_PER_PROGRAM
        if found is not None:
            self.offer_points(found.point[None])
            slopes = self.bounds.first_slopes(target.relaxations, 1)
            multipliers = assumed.spread(found.multipliers[None], slopes.shape[1])
            self.prove(cases, pair, target, Duals(found.mixture[None], slopes, multipliers), step)

    def prove(
        self, cases: Batch, pairs: tuple[Ints, Ints], targets: Targets, duals: Duals, step: Step
    ) -> None:
        """Offer the bounds that these parameters give."""
        margins = self.bounds.margins(targets.domain, targets.bounds, duals)
        self.spend(2, 4 * len(margins))
        entries = None
        if self.goals.is_recorded:
            names = self.reduction.neurons
            first = self.bounds.first_slopes(targets.relaxations, len(margins))
            entries = (
                Entries.of(duals.slopes.astype(np.float32), duals.slopes != first, names),
                Entries.of(duals.multipliers, duals.multipliers != 0, names),
            )
        self.offer(cases, pairs, margins, duals.mixtures, entries, step)

    def offer(
        self,
        cases: Batch,
        pairs: tuple[Ints, Ints],
        margins: Floats,
        mixtures: Floats,
        entries: tuple[Entries, Entries] | None,
        step: Step,
    ) -> None:
        """Keep the proved margins that are better. `entries` has their slopes and multipliers."""
        is_better = margins > cases.margins[pairs]
        owners, clauses = (each[is_better] for each in pairs)
        cases.margins[owners, clauses] = margins[is_better]
        if not self.goals.is_recorded:
            return
        cases.sources[owners, clauses] = step.next_source + np.arange(len(owners))
        none = Entries(
            np.zeros(len(margins), np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
        )
        weights = Entries.of(mixtures, mixtures != 0, np.arange(mixtures.shape[1]))
        duals = CaseDuals(cases.numbers[pairs[0]], pairs[1], weights, *(entries or (none, none)))
        step.duals.append(duals.only(is_better))

    def offer_points(self, points: Floats) -> None:
        """Of the reduced network's inputs."""
        self.goals.offer_points(self.reduction.points(points))


def _common(cases: Cases) -> Cases:
    return Cases(cases.numbers, cases.margins, cases.sources, cases.mixtures, cases.choices)
