"""The sizes that decide what a program costs. Each solver's package has its own cost model."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from momentsos.linalg.batched import eigh_seconds
from momentsos.sdp.program import COST, Program
from momentsos.sdp.structure import cascade_of, fixed_diagonal
from momentsos.sdp.transforms.factors import expanded_entries

SMALLEST_FOR_STRUCTURE = 100
"""In a smaller block, no structure saves enough time to be worth looking for."""


@dataclass(frozen=True)
class Dimensions:
    """What decides the cost of a program. It can be estimated before the program is built."""

    blocks: Mapping[int, int]
    """The number of blocks of each size."""
    constraints: int
    entries: int = 0
    factors: int = 0
    fixed_diagonal: bool = False
    fronts: Mapping[tuple[int, int], int] | None = None
    """How many fronts of the Schur matrix have each number of own and shared rows. None: dense."""
    entry_pairs: float | None = None
    """The sum over the blocks of the square of their number of entries."""
    tail: int | None = None
    """For one block: its rows outside the diagonal part, if they have been counted."""
    vectors: int = 0
    """For one block: the factors of all constraints, counted as squares and products."""
    levels: int = 0
    """The depth of a cascade; 0 for any other program."""
    expanded: int | None = None
    """The entries once the factors are multiplied out, if they have been counted."""

    @staticmethod
    def of(program: Program) -> Dimensions:
        """Those of a program that has been built, but for the structure of one block."""
        counts = [np.bincount(group.members[group.matrices != COST]) for group in program.groups]
        tree = program.schur_tree
        return Dimensions(
            blocks=program.blocks,
            constraints=len(program.rhs),
            entries=sum(len(group.values) for group in program.all_groups),
            factors=sum(group.lifted_size - group.size for group in program.groups),
            fixed_diagonal=fixed_diagonal(program) is not None,
            fronts=Counter(zip(tree.own_counts.tolist(), tree.shared.sizes.tolist(), strict=True)),
            entry_pairs=sum(float(np.square(count, dtype=np.float64).sum()) for count in counts),
            expanded=expanded_entries(program),
        )

    def with_block_structure(self, program: Program) -> Dimensions:
        """With `tail`, `vectors` and `levels`, if the program has one block."""
        if not program.has_one_block:
            return self
        group = program.groups[0]
        listed = group.matrices != COST
        apart = group.rows != group.columns
        keys = group.matrices * group.lifted_size + np.minimum(group.rows, group.columns)
        vectors = len(np.unique(group.rows[listed & ~apart]))
        vectors += 2 * len(np.unique(keys[listed & apart]))
        cascade = cascade_of(program)
        levels = 0 if cascade is None else int(cascade.levels.max()) + 1
        return replace(self, tail=int((~program.head).sum()), vectors=vectors, levels=levels)

    @property
    def largest(self) -> int:
        """The size of the largest block."""
        return max(self.blocks, default=0)

    @property
    def cells(self) -> int:
        """The number of cells in all blocks."""
        return sum(count * size**2 for size, count in self.blocks.items())

    @property
    def front_counts(self) -> Mapping[tuple[int, int], int]:
        """As `fronts`, with a dense Schur matrix as one front."""
        return self.fronts or {(self.constraints, 0): 1}

    @property
    def schur_cells(self) -> int:
        """The number of cells in the Cholesky factor of the Schur matrix."""
        fronts = self.front_counts.items()
        return sum(count * pivots * (pivots + shared) for (pivots, shared), count in fronts)

    @property
    def most_expanded(self) -> int:
        """As `expanded`. If they have not been counted, every factor may fill a matrix."""
        filled = min(self.factors, self.constraints + 1) * self.largest**2
        return self.entries + filled if self.expanded is None else self.expanded

    @property
    def eigh_seconds(self) -> float:
        """About how long an eigendecomposition of every block takes."""
        return sum(n * eigh_seconds(size) for size, n in self.blocks.items() if size > 1)

    def triangles(self, power: int = 1) -> int:
        """The sum over the blocks of that power of the number of cells in a triangle."""
        blocks = self.blocks.items()
        return int(sum(count * math.comb(size + 1, 2) ** power for size, count in blocks))
