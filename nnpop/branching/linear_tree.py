"""A brancher of linear bounds on the core's tree: its margins at any moment, and their proof."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.runtime.budget import Budget, Stopped
from momentsos.tree.incumbent import Incumbent
from momentsos.tree.tree import Tree
from nnpop.branching.batches import BatchBrancher
from nnpop.branching.records import Batch
from nnpop.certificates.proofs.trees import CaseDuals, Splits, TreeProof

_ONE_STEP = 1e-6
"""A turn that is over after one batch."""


class LinearTree(Generic[Batch]):
    """A brancher on the core's tree, with the margins that it has proved and their proof."""

    def __init__(self, brancher: BatchBrancher[Batch]) -> None:
        self.brancher = brancher
        # The goals hold the witnesses, so the tree only needs to know that an excess is enough.
        incumbent = Incumbent[None, None](lambda _: 0.0, target=math.ulp(0.0))
        self.tree = Tree(brancher, incumbent, brancher.log)

    def grow(self, budget: Budget, turn: float = math.inf) -> Stopped | None:
        """Go on for a turn of that many estimated seconds. Gives the limit that it met, if any."""
        end = self.tree.seconds + turn
        is_wanted = self.brancher.goals.is_wanted
        while not self.tree.is_finished and self.tree.seconds < end and is_wanted():
            if stopped := self.tree.grow(budget, _ONE_STEP):
                return stopped
        return None

    @property
    def margins(self) -> Floats:
        """Proved, for each of its clauses."""
        floors = self.brancher.log.floors
        if self.tree.bound == -math.inf:
            return np.full(len(floors), -np.inf)
        least = [node.cases.margins.min(axis=0) for node in self.tree.open_nodes]
        return np.asarray(np.min([floors, *least], axis=0))

    def proof(self) -> Callable[[], TreeProof]:
        """A function that builds the proof of `margins` as they are now."""
        log = self.brancher.log
        sources = log.sources + [node.cases.sources for node in self.tree.open_nodes]
        parts = log.splits.copy(), log.duals.copy(), sources
        return partial(_proof, self.brancher.goals.clauses, self.brancher.splits_inputs, *parts)


def _proof(
    clauses: Sequence[int],
    splits_inputs: bool,
    splits: list[Splits],
    duals: list[CaseDuals],
    sources: list[Ints],
) -> TreeProof:
    """It keeps only the bounds that give some leaf its margin."""
    ends = np.cumsum([len(each.cases) for each in duals])
    is_used: Bools = np.zeros(ends[-1] + 1, dtype=bool)
    for numbers in sources:
        is_used[numbers] = True
    used = list(map(CaseDuals.only, duals, np.split(is_used, ends)))
    return TreeProof(
        np.array(clauses), splits_inputs, Splits.stacked(splits), CaseDuals.stacked(used)
    )
