"""Depth-first branch and bound on batches of cases, whose linear bounds are computed at once."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from scipy.sparse import issparse

from momentsos.arrays import Floats
from momentsos.runtime.budget import Budget, Stopped
from nnpop.bounds.propagation import RoundingErrors
from nnpop.model.network import Network
from nnpop.model.rows import Rows
from nnpop.verification.progress import QueryProgress

_SECONDS_PER_LAYER = 5e-5
_SECONDS_PER_NEURON = 1.1e-8
_SECONDS_PER_WEIGHT = {False: 2.5e-11, True: 6e-10}
"""What a pass takes: once, and for each target. Weights cost more in a sparse matrix."""


@dataclass(frozen=True)
class Cases(Rows):
    """Parts of a domain. Every field is an array with a row for each case."""

    margins: Floats
    """Proved on each case, with a column for each clause of the tree."""

    def __len__(self) -> int:
        return len(self.margins)


Batch = TypeVar("Batch", bound=Cases)


class BatchedTree(ABC, Generic[Batch]):
    """On some clauses of a query, in ascending order. A subclass says how to bound and to split."""

    def __init__(self, progress: QueryProgress, clauses: Sequence[int], values: int) -> None:
        """`values` is the number of cases times neurons in a batch."""
        self.progress = progress
        self.clauses = clauses
        self.folded = progress.query.clauses.only(clauses)
        network = self.folded.model
        assert isinstance(network, Network)
        self.network = network
        self.errors = RoundingErrors(network, progress.query.domain, progress.bounds[:-1])
        self._batch_size = max(2, values // sum(network.sizes))
        self._seconds_per_target = _SECONDS_PER_NEURON * sum(network.sizes) + sum(
            _SECONDS_PER_WEIGHT[issparse(term.matrix)] * term.matrix.size
            for stage in network.stages
            for term in stage.terms.values()
        )
        self._spent = 0.0
        self._settled = np.full(len(clauses), np.inf)
        self._stack = [self.root(np.array([list(map(progress.margin, clauses))]))]

    @abstractmethod
    def root(self, margins: Floats) -> Batch:
        """The whole domain as one case, on which these margins are proved."""

    @abstractmethod
    def bound(self, cases: Batch) -> tuple[Batch, Floats]:
        """A copy with better margins, and a score for each way to split each case.

        A negative score rules that split out.
        """

    @abstractmethod
    def split(self, cases: Batch, scores: Floats) -> Batch:
        """Two children for each case, which together cover it."""

    @property
    def enough(self) -> Floats:
        """For each clause, the margin above which it needs no more work on a case."""
        return np.array(list(map(self.progress.enough, self.clauses)))

    def spend(self, passes: int, targets: int) -> None:
        """Count the estimated seconds of passes through the network with that many targets."""
        overhead = _SECONDS_PER_LAYER * len(self.network.stages)
        self._spent += passes * (overhead + targets * self._seconds_per_target)

    def run(self, budget: Budget, turn: float = math.inf) -> None:
        """Go on from where the last call ended, for a turn of that many estimated seconds."""
        end = self._spent + turn
        try:
            while self._spent < end and self._may_go_on(budget):
                self._replace_top(self._children(self._stack[-1]))
        finally:
            margins = np.vstack([self._settled, *(cases.margins for cases in self._stack)])
            for clause, margin in zip(self.clauses, margins.min(axis=0).tolist(), strict=True):
                self.progress.offer_margin(clause, margin, "branch")

    def _may_go_on(self, budget: Budget) -> bool:
        """The open cases take no more memory than is left beside them."""
        if not self._stack or not any(map(self.progress.is_open, self.clauses)):
            return False
        case_bytes = sum(array[0].nbytes for array in vars(self._stack[-1]).values())
        if not budget.fits(case_bytes * sum(map(len, self._stack))):
            self.progress.note_stop(Stopped.MEMORY)
            return False
        return budget.allows()

    def _children(self, cases: Batch) -> Batch:
        """Those of the worst cases come last, where a counterexample is likeliest."""
        cases, scores = self.bound(cases)
        gaps = (self.enough - cases.margins).max(axis=1)
        is_settled = (cases.margins > self.enough).all(axis=1) | ~(scores >= 0).any(axis=1)
        self._settled = np.vstack([self._settled, cases.margins[is_settled]]).min(axis=0)
        order = np.flatnonzero(~is_settled)
        order = order[np.argsort(gaps[order])]
        return self.split(cases.take(order), scores[order]) if len(order) else cases.take(order)

    def _replace_top(self, children: Batch) -> None:
        """The stack changes in single steps, so that it covers the domain whenever Ctrl-C comes."""
        stack = self._stack
        parts = np.array_split(np.arange(len(children)), 1 + len(children) // self._batch_size)
        stack[-1:] = [children.take(part) for part in parts if len(part)]
        while len(stack) > 1 and len(stack[-1]) + len(stack[-2]) <= self._batch_size:
            stack[-2:] = [stack[-2].joined(stack[-1])]
