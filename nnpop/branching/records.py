"""The open cases of a tree of linear bounds, and what is kept of the others.

A node of the core's tree is a batch of cases, so that Python's cost for a node is spread over many.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from momentsos.arrays import Floats, Ints
from nnpop.certificates.proofs.trees import CaseDuals, Splits
from nnpop.model.rows import Rows


@dataclass(frozen=True)
class Cases(Rows):
    """Parts of a domain. Every field is an array with a row for each case."""

    numbers: Ints
    """As in the proof."""
    margins: Floats
    """Proved, with a column for each clause."""
    sources: Ints
    """For each margin, the number of the recorded bound that gave it, or -1."""
    mixtures: Floats
    """The best weights so far on the rows of each clause."""
    choices: Ints
    """The inputs or neurons that are worth splitting, the best first, and then -1."""


Batch = TypeVar("Batch", bound=Cases)


@dataclass(frozen=True)
class Node(Generic[Batch]):
    """Cases that are still open."""

    cases: Batch
    bound: float
    size: int


@dataclass
class Step:
    """A record in the tree's log."""

    first_source: int
    splits: list[Splits] = field(default_factory=list)
    duals: list[CaseDuals] = field(default_factory=list)
    leaves: list[Cases] = field(default_factory=list)

    @property
    def next_source(self) -> int:
        """The number that the next recorded bound gets."""
        return self.first_source + sum(len(each.cases) for each in self.duals)


class Log:
    """What is kept of the cases that are no longer open."""

    def __init__(self, clauses: int, *, is_recorded: bool) -> None:
        self.is_recorded = is_recorded
        self.floors = np.full(clauses, np.inf)
        """The least margins of the leaves."""
        self.split_count = 0
        self.source_count = 0
        self.splits = [Splits.of([])]
        self.duals: list[CaseDuals] = []
        self.sources: list[Ints] = []
        """Those of the leaves."""

    def __call__(self, steps: Iterable[Step]) -> None:
        """Take in what the tree has finished."""
        for step in steps:
            self.split_count += sum(len(splits.parents) for splits in step.splits)
            self.source_count = step.next_source
            for leaves in step.leaves:
                self.floors = np.minimum(self.floors, leaves.margins.min(axis=0))
            if self.is_recorded:
                self.splits += step.splits
                self.duals += step.duals
                self.sources += [leaves.sources for leaves in step.leaves]
