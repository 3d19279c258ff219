"""64-bit fingerprints of monomials and polynomials, for lookups on which no proof depends."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos.algebra.monomials import PAD
from momentsos.algebra.terms import Terms
from momentsos.arrays import Ints

Keys = NDArray[np.uint64]


def scrambled(numbers: NDArray[Any]) -> Keys:
    """The output function of SplitMix64, which takes 0 to 0."""
    keys = numbers.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def monomial_keys(rows: Ints) -> Keys:
    """For normalized monomials along the last axis. Padding makes no difference."""
    return np.asarray(scrambled(rows - PAD).sum(axis=-1, dtype=np.uint64))


def signatures(rows: Ints, bits: Keys) -> Keys:
    """The XOR of the given bits of each monomial's variables."""
    return np.asarray(np.bitwise_xor.reduce(np.append(bits, np.uint64(0))[rows], axis=-1))


def polynomial_keys(terms: Terms) -> Keys:
    keys = np.zeros(terms.size, dtype=np.uint64)
    bits = np.ascontiguousarray(terms.coefficients.mid).view(np.uint64)
    np.add.at(keys, terms.owners, scrambled(monomial_keys(terms.monomials) + bits))
    return keys


@dataclass(frozen=True)
class Prints:
    """Fingerprints that can be multiplied: those of reals add up, and those of spins cancel."""

    real: Keys
    spin: Keys

    @staticmethod
    def of(rows: Ints, domains: Ints) -> Prints:
        keys, is_spin = scrambled(rows - PAD), np.append(domains, 0)[rows] != 0
        spin = np.bitwise_xor.reduce(keys * is_spin, axis=-1)
        return Prints((keys * ~is_spin).sum(axis=-1, dtype=np.uint64), spin)

    def __getitem__(self, index: Any) -> Prints:
        return Prints(self.real[index], self.spin[index])

    def __mul__(self, other: Prints) -> Prints:
        return Prints(self.real + other.real, self.spin ^ other.spin)

    @property
    def keys(self) -> Keys:
        return self.real + self.spin


class Index:
    """Finds keys in a fixed list."""

    def __init__(self, keys: Keys) -> None:
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]

    def find(self, queries: Keys) -> Ints:
        """A position of each query, or -1."""
        if not len(self._order):
            return np.full(queries.shape, -1)
        places = np.searchsorted(self._sorted, queries).clip(max=len(self._order) - 1)
        return np.where(self._sorted[places] == queries, self._order[places], -1)
