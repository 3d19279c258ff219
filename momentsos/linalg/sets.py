"""Many small sets of integers in two arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from momentsos.arrays import Ints, concatenated_ranges, first_mentions, run_starts
from momentsos.runtime.steps import checkpoint_if_large

_PAIRS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Sets:
    """Set k is items[starts[k] : starts[k + 1]], ascending."""

    starts: Ints
    items: Ints

    @staticmethod
    def of_pairs(owners: Ints, items: Ints, count: int) -> Sets:
        """Item t belongs to set owners[t]. Pairs may repeat."""
        span = int(items.max(initial=0)) + 1
        keys = np.sort(owners.astype(np.int64) * span + items)
        owners, items = np.divmod(keys[run_starts(keys)], span)
        return Sets(np.searchsorted(owners, np.arange(count + 1)), items)

    @staticmethod
    def of(sets: Sequence[Sequence[int] | Ints]) -> Sets:
        """From a list of members for each set, in any order and with any repeats."""
        lengths = np.array([len(members) for members in sets], dtype=np.int64)
        items = np.concatenate([np.zeros(0), *sets]).astype(np.int64)
        return Sets.of_pairs(np.repeat(np.arange(len(sets)), lengths), items, len(sets))

    @staticmethod
    def of_rows(rows: Ints) -> Sets:
        """One set for each row, without its negative entries."""
        return Sets.of_pairs(np.nonzero(rows >= 0)[0], rows[rows >= 0], len(rows))

    @staticmethod
    def concatenate(parts: Sequence[Sets]) -> Sets:
        """One list with the sets of all parts, in their order."""
        lengths = np.concatenate([[0], *(part.sizes for part in parts)])
        return Sets(
            np.cumsum(lengths), np.concatenate([lengths[:0], *(part.items for part in parts)])
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, number: int) -> Ints:
        return self.items[self.starts[number] : self.starts[number + 1]]

    def __iter__(self) -> Iterator[Ints]:
        return (self[number] for number in range(len(self)))

    @cached_property
    def sizes(self) -> Ints:
        """The number of items in each set."""
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Ints:
        """The set of each entry of `items`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, numbers: Ints) -> Sets:
        """The sets of these numbers, in that order."""
        _, places = concatenated_ranges(self.starts[numbers], self.sizes[numbers])
        return Sets(np.cumsum(np.append(0, self.sizes[numbers])), self.items[places])

    def relabelled(self, labels: Ints) -> Sets:
        """The same sets with labels[i] in the place of each item i."""
        return Sets.of_pairs(self.owners, labels[self.items], len(self))

    def transposed(self, count: int) -> Sets:
        """For each of `count` items, the sets that hold it."""
        return Sets.of_pairs(self.items, self.owners, count)

    def united(self, targets: Ints, count: int) -> Sets:
        """Unite set k into set targets[k] of a new list."""
        return Sets.of_pairs(targets[self.owners], self.items, count)

    def by_size(self) -> Iterator[tuple[Ints, Ints]]:
        """For each size: the numbers of the sets that have it, and those sets as rows."""
        for size in np.unique(self.sizes):
            numbers = np.flatnonzero(self.sizes == size)
            yield numbers, self.items[self.starts[numbers, None] + np.arange(size)]

    def components(self, count: int) -> Ints:
        """For each of `count` items, the number of its class when each set joins its members."""
        from scipy.sparse.csgraph import connected_components  # slow to import

        firsts = self.items[self.starts[self.owners]]
        stars = sparse.coo_array((np.ones(len(firsts)), (firsts, self.items)), shape=(count, count))
        return np.asarray(connected_components(stars, directed=False)[1], dtype=np.int64)

    def places(self, numbers: Ints, items: Ints) -> Ints:
        """Where each item stands within the set beside it; -1 if it is not there."""
        span = int(max(self.items.max(initial=0), items.max(initial=0))) + 1
        keys = np.append(self.owners * span + self.items, -1)
        wanted = numbers * span + items
        found = np.searchsorted(keys[:-1], wanted)
        return np.where(keys[found] == wanted, found - self.starts[numbers], -1)

    def supersets(self, queries: Sets) -> tuple[Ints, Ints]:
        """All pairs (nonempty query, set that contains it), in ascending order."""
        count = int(max(self.items.max(initial=0), queries.items.max(initial=0))) + 1
        if len(self) == 1:
            is_outside = np.bincount(self.items, minlength=count)[queries.items] == 0
            strays = np.bincount(queries.owners[is_outside], minlength=len(queries))
            inside = np.flatnonzero((strays == 0) & (queries.sizes > 0))
            return inside, np.zeros_like(inside)
        holders = self.transposed(count)
        asked = np.flatnonzero(queries.sizes)
        # Only the sets that hold a query's rarest item need a look.
        by_rarity = np.lexsort((holders.sizes[queries.items], queries.owners))
        rarest = queries.items[by_rarity[queries.starts[asked]]]
        cuts = run_starts(np.cumsum(holders.sizes[rarest]) // _PAIRS_AT_ONCE)[1:]
        found = []
        for part, items in zip(np.split(asked, cuts), np.split(rarest, cuts), strict=True):
            pairs = int(holders.sizes[items].sum())
            checkpoint_if_large(3e-8 * pairs, 60 * pairs, "comparing sets")
            candidates = holders.take(items)
            query = part[candidates.owners]
            candidate = candidates.items
            may_hold = queries._masks[query] & ~self._masks[candidate] == 0
            query = query[may_hold]
            candidate = candidate[may_hold]
            needed = queries.take(query)
            holds = np.ones(len(query), dtype=bool)
            holds[needed.owners[self.places(candidate[needed.owners], needed.items) < 0]] = False
            found.append(np.stack([query[holds], candidate[holds]]))
        query, candidate = np.hstack(found)
        return query, candidate

    @cached_property
    def _masks(self) -> Ints:
        """One bit for each item, modulo a prime: a quick test that rules out most inclusions."""
        masks = np.zeros(len(self), dtype=np.int64)
        np.bitwise_or.at(masks, self.owners, 1 << self.items % 61)
        return masks

    def first_supersets(self, queries: Sets) -> Ints:
        """For each query the first set that contains it; -1 if none does or the query is empty."""
        query, holder = self.supersets(queries)
        first = np.full(len(queries), -1)
        starts = run_starts(query)
        first[query[starts]] = holder[starts]
        return first

    def maximal(self) -> Ints:
        """The nonempty sets that no other contains; of equal ones, the first."""
        if len(self) < 2:
            return np.flatnonzero(self.sizes)
        firsts = [numbers[first_mentions(rows)] for numbers, rows in self.by_size() if rows.size]
        kept = np.sort(np.concatenate([np.zeros(0, dtype=np.int64), *firsts]))
        distinct = self.take(kept)
        inner, outer = distinct.supersets(distinct)
        return np.delete(kept, inner[inner != outer])
