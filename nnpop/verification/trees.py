"""Trees of linear bounds that work for a query, and tell it what they prove."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from momentsos.runtime.budget import Budget, Stopped
from nnpop.branching.batches import BatchBrancher, Goals
from nnpop.branching.inputs import InputBrancher
from nnpop.branching.linear_tree import LinearTree
from nnpop.branching.neurons import NeuronBrancher
from nnpop.certificates.proofs.base import Premises
from nnpop.verification.progress import QueryProgress

_ROWS_IN_A_TREE = 32
"""Each row is a target on each box, so clauses with more rows than this get several trees."""


def clause_groups(progress: QueryProgress) -> list[list[int]]:
    """The open clauses in groups that share a tree, the hardest group first."""
    clauses = np.array(progress.open)
    groups = (progress.query.clauses.sizes[clauses].cumsum() - 1) // _ROWS_IN_A_TREE
    starts = np.flatnonzero(np.diff(groups)) + 1
    return [sorted(group.tolist()) for group in np.split(clauses, starts)]


class _QueryTree:
    """On some clauses, in ascending order."""

    brancher: ClassVar[type[BatchBrancher[Any]]]

    def __init__(self, progress: QueryProgress, clauses: Sequence[int]) -> None:
        query = progress.query
        self._progress = progress
        self._goals = Goals(
            clauses,
            enough=lambda: np.array(list(map(progress.enough, clauses))),
            offer_points=lambda points: progress.offer_points(query.domain.nearest(points)),
            is_wanted=lambda: any(map(progress.is_open, clauses)),
            is_recorded=query.is_recorded,
        )
        premises = Premises(query.clauses, query.domain, progress.bounds)
        self.tree = LinearTree(self.brancher(premises, self._goals))

    def run(self, budget: Budget, turn: float = math.inf) -> None:
        """Go on from where the last call ended, for a turn of that many estimated seconds."""
        try:
            if self.tree.grow(budget, turn) is Stopped.MEMORY:
                self._progress.note_stop(Stopped.MEMORY)
        finally:
            proof = self.tree.proof()
            for clause, margin in zip(self._goals.clauses, self.tree.margins.tolist(), strict=True):
                self._progress.offer_margin(clause, margin, "branch", proof)


class InputTree(_QueryTree):
    """It halves boxes."""

    brancher = InputBrancher


class NeuronTree(_QueryTree):
    """It cuts the intervals of neurons, for one clause."""

    brancher = NeuronBrancher
