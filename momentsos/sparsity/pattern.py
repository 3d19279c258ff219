"""A Pattern: which blocks and which equality multipliers make up a relaxation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import Keys, monomial_keys, scrambled
from momentsos.arrays import Bools, Ints, run_starts
from momentsos.linalg.sets import Sets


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
        return self.divided(Sets(np.cumsum(np.append(0, keep.sum(axis=1))), np.flatnonzero(keep)))

    def divided(self, parts: Sets) -> Iterator[Batch]:
        """An entry for each set of positions in `monomials`. A set stays within one basis."""
        for _, positions in parts.by_size():
            if positions.size:
                rows = mono.trimmed(self.monomials[positions.ravel()])
                bases = rows.reshape(*positions.shape, rows.shape[1])
                yield Batch(self.constraints[positions[:, 0] // self.size], bases)

    def classified(self, classes: Ints) -> Iterator[Batch]:
        """An entry for each class within each basis. `classes` has a number for each monomial."""
        members = np.repeat(np.arange(self.count), self.size)
        order = np.lexsort((classes.ravel(), members))
        starts = np.union1d(run_starts(classes.ravel()[order]), run_starts(members))
        return self.divided(Sets(np.append(starts, len(order)), order))

    def take(self, chosen: Bools) -> Batch:
        return Batch(self.constraints[chosen], self.bases[chosen])


@dataclass(frozen=True)
class Pattern:
    blocks: tuple[Batch, ...]
    """The product of an entry's inequalities, or 1 if it has none, times a sum of squares."""
    multipliers: tuple[Batch, ...]
    """An entry's one equality times any polynomial on its basis."""
    symmetries: Keys | None = None
    """The bits of the sign symmetries by which the blocks were split."""

    @staticmethod
    def of(
        blocks: Iterable[Batch], multipliers: Iterable[Batch], symmetries: Keys | None = None
    ) -> Pattern:
        """Join batches of equal size, which the solver can then treat together."""
        return Pattern(_joined(blocks), _joined(multipliers), symmetries)

    @property
    def block_counts(self) -> dict[int, int]:
        return {batch.size: batch.count for batch in self.blocks}

    def nodes(self) -> list[Ints]:
        """For each batch of blocks, a number for each monomial, the same under the same weight."""
        return [numbers for numbers, _ in _numbered(self.blocks)]

    def without_repeated_multiples(self) -> tuple[Batch, ...]:
        multipliers: list[Batch] = []
        for batch, numbers in zip(self.multipliers, _numbered(self.multipliers), strict=True):
            multipliers += batch.restricted(numbers[1])
        return _joined(multipliers)

    def without_repeats(self) -> Pattern:
        """Drop each block that is part of another with the same weight, and repeated multiples."""
        multipliers = self.without_repeated_multiples()
        weights = np.concatenate([[], *(monomial_keys(b.constraints) >> 12 for b in self.blocks)])
        if len(np.unique(weights)) == len(weights):
            return Pattern.of(self.blocks, multipliers, self.symmetries)
        sets = Sets.concatenate(list(map(Sets.of_rows, self.nodes())))
        keep = np.zeros(len(sets), dtype=bool)
        keep[sets.maximal()] = True
        parts = np.split(keep, np.cumsum([batch.count for batch in self.blocks]))
        return Pattern.of(map(Batch.take, self.blocks, parts), multipliers, self.symmetries)


def _numbered(batches: tuple[Batch, ...]) -> Iterator[tuple[Ints, Bools]]:
    """For each batch: a number for each (weight, monomial), and where it is first met."""
    keys = [
        (monomial_keys(batch.bases) + scrambled(monomial_keys(batch.constraints))[:, None]).ravel()
        for batch in batches
    ]
    whole = np.concatenate([np.zeros(0, dtype=np.uint64), *keys])
    _, first, numbers = np.unique(whole, return_index=True, return_inverse=True)
    is_first, start = first[numbers] == np.arange(len(numbers)), 0
    for batch in batches:
        own, shape = slice(start, start + batch.count * batch.size), (batch.count, batch.size)
        yield numbers[own].reshape(shape), is_first[own].reshape(shape)
        start = own.stop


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
