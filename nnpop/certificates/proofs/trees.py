"""The proof of a tree of linear bounds, which splits the inputs or the neurons.

Case 0 is the whole domain. Split s cuts one interval of an earlier case at a point, into the cases
2s + 1 below it and 2s + 2 above. So whatever the splits are, the cases that are not split cover
the domain. A bound on a case holds on all its parts, and a margin is the least over those leaves.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Bools, Floats, Ints
from momentsos.proof.schema import Indices, Numbers, require, require_within
from momentsos.rigorous.enclosure import quietly
from momentsos.runtime.budget import checkpoint
from momentsos.runtime.steps import pieces
from nnpop.bounds.cases import CaseBounds, Duals, divided
from nnpop.bounds.reduction import reduced
from nnpop.certificates.proofs.base import MarginProof, Premises
from nnpop.model.intervals import Interval
from nnpop.model.network import Network
from nnpop.model.rows import Rows

_VALUES_IN_A_BATCH = 100_000
"""Cases times neurons."""


@dataclass(frozen=True)
class Entries:
    """Some entries of a matrix, row after row. A zero may be among them."""

    counts: Indices
    columns: Indices
    values: Numbers

    @staticmethod
    def of(matrix: Floats, is_stored: Bools, names: Ints) -> Entries:
        """Those that are marked. `names` are the numbers under which the columns are stored."""
        columns: NDArray[Any] = names.astype(np.int32)[np.nonzero(is_stored)[1]]
        return Entries(is_stored.sum(axis=1), columns, matrix[is_stored])

    @staticmethod
    def stacked(parts: Sequence[Entries]) -> Entries:
        """The rows of each part in turn."""
        return Entries(
            *map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
        )

    def only(self, is_kept: Bools) -> Entries:
        """The rows that are marked."""
        is_entry = np.repeat(is_kept, self.counts)
        return Entries(self.counts[is_kept], self.columns[is_entry], self.values[is_entry])


@dataclass(frozen=True)
class CaseDuals:
    """A list of bounds, each for one clause on one case, by the parameters of its backward pass."""

    cases: Indices
    clauses: Indices
    """Positions among the tree's clauses."""
    mixtures: Entries
    """By the rows of the tree's clauses."""
    slopes: Entries
    multipliers: Entries
    """By the hidden neurons, numbered in one run. A slope that is left out is the first choice."""

    @staticmethod
    def stacked(parts: Sequence[CaseDuals]) -> CaseDuals:
        """The bounds of each part in turn."""
        cases, clauses, *entries = zip(*(vars(part).values() for part in parts), strict=True)
        return CaseDuals(
            np.concatenate(cases), np.concatenate(clauses), *map(Entries.stacked, entries)
        )

    def only(self, is_kept: Bools) -> CaseDuals:
        """The bounds that are marked."""
        entries = (each.only(is_kept) for each in (self.mixtures, self.slopes, self.multipliers))
        return CaseDuals(self.cases[is_kept], self.clauses[is_kept], *entries)


@dataclass(frozen=True)
class Splits(Rows):
    """For each split: the case, the input or the hidden neuron, and where its interval is cut."""

    parents: Indices
    columns: Indices
    points: Numbers

    @staticmethod
    def of(splits: Sequence[tuple[int, int, float]]) -> Splits:
        """From the case, the column and the point of each."""
        table = np.array(splits, dtype=np.float64).reshape(-1, 3)
        return Splits(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2])

    @property
    def case_count(self) -> int:
        """The root, and two for each split."""
        return 2 * len(self.parents) + 1

    def require_tree(self, cases: Ints) -> None:
        """Reject splits that do not make a tree, and cases that are not in it."""
        count = len(self.parents)
        require(len(self.columns) == len(self.points) == count, "splits have a wrong size")
        require_within(self.parents, 0, self.case_count)
        require(self.parents <= 2 * np.arange(count), "a case is split before it is made")
        require_within(cases, 0, self.case_count)

    def path(self, case: int) -> list[tuple[int, float, int]]:
        """From the root to a case: each column, its point, and the side of it, as -1 or 1."""
        steps = []
        while case:
            split, is_above = divmod(case - 1, 2)
            steps.append((int(self.columns[split]), float(self.points[split]), 2 * is_above - 1))
            case = int(self.parents[split])
        return steps[::-1]

    def least(self, cases: Ints, bounds: Floats) -> Floats:
        """The bounds on the whole, from a row of them for each of these cases."""
        table = np.full((self.case_count, bounds.shape[1]), -np.inf)
        np.fmax.at(table, cases, bounds)
        for split, parent in reversed(list(enumerate(self.parents.tolist()))):
            table[parent] = np.maximum(
                table[parent], table[2 * split + 1 : 2 * split + 3].min(axis=0)
            )
        return np.asarray(table[0])


@dataclass(frozen=True)
class TreeProof(MarginProof, name="tree"):
    """Where the inputs are split, each case also narrows its parent's bounds on the neurons."""

    clauses: Indices
    splits_inputs: bool
    splits: Splits
    duals: CaseDuals

    @quietly
    def verify(self, premises: Premises) -> Floats:
        """One pass for each stored bound, on the cases as the splits make them."""
        require(isinstance(premises.model, Network), "a tree of linear bounds needs a network")
        require(len(premises.bounds) > 0, "a tree has no neuron bounds to start from")
        require(len(self.clauses) > 0, "a tree is about no clause")
        require_within(self.clauses, 0, len(premises.clauses.sizes))
        require(np.diff(self.clauses) > 0, "the clauses of a tree are out of order")
        margins = premises.margins()
        margins[self.clauses] = _Walk(self, premises).margins()
        return margins


@dataclass(frozen=True)
class _Cases(Rows):
    numbers: Ints
    margins: Floats
    lower: Floats
    upper: Floats
    """Of the inputs, if those are split, and then of the neurons."""


class _Matrix:
    """Stored entries, by the positions that their columns have among `names`."""

    def __init__(self, entries: Entries, rows: int, names: Ints) -> None:
        counts = entries.counts
        require(len(counts) == rows, "the bounds of a tree have a wrong size")
        require_within(counts, 0, len(names) + 1)
        require(counts.sum() == len(entries.columns) == len(entries.values), "entries are missing")
        self._starts = counts.cumsum() - counts
        self._entries = entries
        self._columns = _positions(entries.columns, names)

    def written(self, rows: Ints, matrix: Floats) -> Floats:
        """The matrix, with the entries of these rows put into it."""
        counts = self._entries.counts[rows]
        owners, entries = _runs(self._starts[rows], counts)
        matrix[owners, self._columns[entries]] = self._entries.values[entries]
        return matrix


class _Walk:
    """From the root to the leaves, in batches."""

    def __init__(self, proof: TreeProof, premises: Premises) -> None:
        splits = proof.splits
        duals = proof.duals
        clauses = premises.clauses.only(proof.clauses.tolist())
        assert isinstance(clauses.model, Network)
        count = len(splits.parents)
        splits.require_tree(duals.cases)
        require(len(duals.cases) == len(duals.clauses), "the bounds of a tree have a wrong size")
        require_within(duals.clauses, 0, len(proof.clauses))
        named = [duals.slopes.columns, duals.multipliers.columns]
        named += [] if proof.splits_inputs else [splits.columns]
        neurons = np.concatenate(named)
        require_within(neurons, 0, sum(clauses.model.sizes[1:-1]))
        reduction = reduced(clauses.model, premises.domain, premises.bounds[:-1], neurons)
        self._proof = proof
        self._bounds = CaseBounds(reduction)
        self._owners = clauses.owners
        self._inputs = len(reduction.inputs) if proof.splits_inputs else 0
        names = reduction.inputs if proof.splits_inputs else reduction.neurons
        self._columns = _positions(splits.columns, names)
        self._split_of = np.full(splits.case_count, -1)
        self._split_of[splits.parents] = np.arange(count)
        self._by_case = np.argsort(duals.cases)
        self._counts = np.bincount(duals.cases, minlength=splits.case_count)
        self._starts = self._counts.cumsum() - self._counts
        self._mixtures = _Matrix(duals.mixtures, len(duals.cases), np.arange(len(self._owners)))
        self._slopes = _Matrix(duals.slopes, len(duals.cases), reduction.neurons)
        self._multipliers = _Matrix(duals.multipliers, len(duals.cases), reduction.neurons)
        self._batch_size = max(2, _VALUES_IN_A_BATCH // (1 + len(reduction.neurons)))

    def margins(self) -> Floats:
        """For each of the tree's clauses, the least over the leaves."""
        extent = self._bounds.domain.extent[None, : self._inputs]
        ends = map(np.hstack, zip((extent.lower, extent.upper), self._bounds.root, strict=True))
        least = np.full(len(self._proof.clauses), np.inf)
        stack = [_Cases(np.zeros(1, dtype=np.int64), -least[None], *ends)]
        while stack:
            checkpoint()
            cases = stack.pop()
            while stack and len(cases.numbers) + len(stack[-1].numbers) <= self._batch_size:
                cases = cases.joined(stack.pop())
            self._bound(cases)
            is_leaf = self._split_of[cases.numbers] < 0
            least = np.minimum(least, cases.margins[is_leaf].min(axis=0, initial=np.inf))
            parents = np.flatnonzero(~is_leaf)
            if len(parents):
                parts = pieces(len(parents), self._batch_size // 2)
                stack += [self._children(cases.take(parents[part])) for part in parts]
        return least

    def _children(self, cases: _Cases) -> _Cases:
        splits = self._split_of[cases.numbers]
        points = self._proof.splits.points[splits]
        ends = divided((cases.lower, cases.upper), self._columns[splits], points)
        numbers = (2 * splits[:, None] + [1, 2]).ravel()
        return _Cases(numbers, np.repeat(cases.margins, 2, axis=0), *ends)

    def _bound(self, cases: _Cases) -> None:
        """Raise the margins in place, by the bounds that are stored for these cases."""
        inputs = self._inputs
        ends = cases.lower[:, inputs:], cases.upper[:, inputs:]
        boxes = None
        if self._proof.splits_inputs:
            boxes = self._bounds.boxes((cases.lower[:, :inputs], cases.upper[:, :inputs]))
            self._bounds.tighten(boxes, ends)
            cases.margins[boxes.is_empty] = np.inf
        owners, positions = _runs(self._starts[cases.numbers], self._counts[cases.numbers])
        for part in pieces(len(owners), self._batch_size) if len(owners) else ():
            stored = self._by_case[positions[part]]
            chosen = owners[part]
            bounds = ends[0][chosen], ends[1][chosen]
            domain = self._bounds.domain if boxes is None else boxes[chosen]
            found = self._bounds.margins(domain, bounds, self._duals(stored, bounds))
            np.maximum.at(cases.margins, (chosen, self._proof.duals.clauses[stored]), found)

    def _duals(self, stored: Ints, bounds: Interval) -> Duals:
        mixtures = self._mixtures.written(stored, np.zeros((len(stored), len(self._owners))))
        is_member = self._owners == self._proof.duals.clauses[stored, None]
        require(np.where(is_member, mixtures >= 0, mixtures == 0), "a mixture is not of its clause")
        first = self._bounds.first_slopes(self._bounds.relaxations(bounds), len(stored))
        multipliers = self._multipliers.written(stored, np.zeros(first.shape))
        return Duals(mixtures, self._slopes.written(stored, first), multipliers)


def _positions(numbers: Ints, names: Ints) -> Ints:
    """Where each number stands among the names, which ascend."""
    positions = np.searchsorted(names, numbers)
    require(np.append(names, -1)[positions] == numbers, "an index is out of range")
    return positions


def _runs(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """All members of the ranges with these starts and lengths, after the range that each is in."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (starts - counts.cumsum() + counts)[owners]
