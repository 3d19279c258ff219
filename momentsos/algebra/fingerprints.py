"""64-bit fingerprints of monomials and polynomials, for lookups on which no proof depends."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos.algebra.monomials import PAD
from momentsos.algebra.table import Domain
from momentsos.algebra.terms import Terms
from momentsos.arrays import Bools, Ints

Keys = NDArray[np.uint64]
_SEED = 0x243F6A8885A308D3


def scrambled(numbers: NDArray[Any]) -> Keys:
    """SplitMix64's output for each number as a position in its stream; 0 for 0.

    Without the seed, doubling a number would often double its key, and so confuse x^2 with a y.
    """
    keys = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(_SEED)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return np.where(numbers != 0, keys ^ (keys >> np.uint64(31)), 0)


def monomial_keys(rows: Ints) -> Keys:
    """A key for each normalized monomial along the last axis. Padding makes no difference."""
    return np.asarray(scrambled(rows - PAD).sum(axis=-1, dtype=np.uint64))


def signatures(rows: Ints, bits: Keys) -> Keys:
    """The XOR of the given bits of each monomial's variables."""
    return np.asarray(np.bitwise_xor.reduce(np.append(bits, np.uint64(0))[rows], axis=-1))


def polynomial_keys(terms: Terms) -> Keys:
    """A key for each polynomial, from its monomials and its coefficients' midpoints."""
    keys = np.zeros(terms.size, dtype=np.uint64)
    bits = np.ascontiguousarray(terms.coefficients.mid).view(np.uint64)
    np.add.at(keys, terms.owners, scrambled(monomial_keys(terms.monomials) + bits))
    return keys


@dataclass(frozen=True)
class Fingerprints:
    """Fingerprints that can be multiplied: those of reals add up, and those of spins cancel."""

    real: Keys
    spin: Keys

    @staticmethod
    def of(rows: Ints, domains: Ints) -> Fingerprints:
        """The fingerprints of the monomials along the last axis."""
        keys = scrambled(rows - PAD)
        is_spin = np.append(domains == Domain.SPIN, False)[rows]
        spin = np.bitwise_xor.reduce(np.where(is_spin, keys, 0), axis=-1)
        return Fingerprints(np.where(is_spin, 0, keys).sum(axis=-1, dtype=np.uint64), spin)

    def __getitem__(self, index: Any) -> Fingerprints:
        return Fingerprints(self.real[index], self.spin[index])

    def __mul__(self, other: Fingerprints) -> Fingerprints:
        return Fingerprints(self.real + other.real, self.spin ^ other.spin)

    @property
    def keys(self) -> Keys:
        """Both parts as one key, which can be looked up but no longer multiplied."""
        return self.real + self.spin


class Index:
    """Finds keys in a fixed list."""

    def __init__(self, keys: Keys) -> None:
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]

    @cached_property
    def _sieve(self) -> tuple[np.uint64, Bools]:
        """A table by leading bits, which turns most absent keys away without a search."""
        bits = len(self._sorted).bit_length() + 4
        table = np.zeros(2**bits, dtype=bool)
        table[self._sorted >> np.uint64(64 - bits)] = True
        return np.uint64(64 - bits), table

    def contains(self, queries: Keys) -> Bools:
        """Which of the queries are in the list."""
        shift, table = self._sieve
        found = table[(queries >> shift).view(np.int64)]
        found[found] = self.find(queries[found]) >= 0
        return found

    def find(self, queries: Keys) -> Ints:
        """A position of each query, or -1."""
        if not len(self._order):
            return np.full(queries.shape, -1)
        places = np.searchsorted(self._sorted, queries).clip(max=len(self._order) - 1)
        return np.where(self._sorted[places] == queries, self._order[places], -1)
