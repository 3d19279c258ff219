"""A Pattern: which blocks and which equality multipliers make up a relaxation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.arrays import Bools, Ints


@dataclass(frozen=True)
class Batch:
    """Entries with bases of one size. Entry k pairs constraints[k] with the monomials bases[k]."""

    constraints: Ints
    """Shape (count, factors), padded on the left with -1."""
    bases: Ints
    """Shape (count, size, width)."""

    @staticmethod
    def sharing(basis: Ints, constraints: Ints) -> Batch:
        """One entry for each single constraint, all on the same basis."""
        return Batch(constraints[:, None], np.broadcast_to(basis, (len(constraints), *basis.shape)))

    @property
    def count(self) -> int:
        return int(self.bases.shape[0])

    @property
    def size(self) -> int:
        return int(self.bases.shape[1])

    @property
    def monomials(self) -> Ints:
        """All bases as one list."""
        return self.bases.reshape(self.count * self.size, self.bases.shape[2])

    @property
    def unweighted(self) -> Bools:
        """Which entries have no constraint."""
        return np.asarray((self.constraints < 0).all(axis=1))

    def restricted(self, keep: Bools) -> Iterator[Batch]:
        """Only the basis monomials marked in `keep`, in new batches by size."""
        sizes = keep.sum(axis=1)
        for size in np.unique(sizes):
            chosen = sizes == size
            rows = mono.trimmed(self.bases[chosen][keep[chosen]])
            yield Batch(self.constraints[chosen], rows.reshape(chosen.sum(), size, rows.shape[1]))


@dataclass(frozen=True)
class Pattern:
    blocks: tuple[Batch, ...]
    """The product of an entry's inequalities, or 1 if it has none, times a sum of squares."""
    multipliers: tuple[Batch, ...]
    """An entry's one equality times any polynomial on its basis."""

    @staticmethod
    def of(blocks: Iterable[Batch], multipliers: Iterable[Batch]) -> Pattern:
        """Join batches of equal size, which the solver can then treat together."""
        return Pattern(_joined(blocks), _joined(multipliers))

    @property
    def block_counts(self) -> dict[int, int]:
        return {batch.size: batch.count for batch in self.blocks}


def _joined(batches: Iterable[Batch]) -> tuple[Batch, ...]:
    by_size = defaultdict(list)
    for batch in batches:
        if batch.count and batch.size:
            by_size[batch.size].append(batch)
    return tuple(_concatenated(by_size[size]) for size in sorted(by_size, reverse=True))


def _concatenated(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return Batch(
        mono.concatenate([batch.constraints for batch in batches]),
        mono.concatenate([batch.bases for batch in batches]),
    )
