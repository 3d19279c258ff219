"""Lists of sparse polynomials in numbered symbols: the arithmetic under `Polynomial`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.arrays import Bools, Ints, concatenated_ranges, run_numbers, run_starts
from momentsos.errors import InputError, TooLargeError
from momentsos.rigorous.enclosure import Enclosure
from momentsos.runtime.budget import checkpoint

MAX_TERMS = 30_000_000
"""The most terms that one operation may produce before like terms are collected."""
_FEW_TERMS = 10_000
_COLLECTING = "collecting like terms"


@dataclass(frozen=True, eq=False)
class Terms:
    """`size` polynomials. Term t adds coefficients[t] * monomials[t] to polynomial owners[t].

    Terms are sorted by owner and then by monomial; none repeats and none is exactly zero.
    """

    size: int
    owners: Ints
    monomials: Ints
    coefficients: Enclosure

    @staticmethod
    def collect(size: int, owners: Ints, monomials: Ints, coefficients: Enclosure) -> Terms:
        """Sort raw terms, whose monomials are normalized, and add up like ones."""
        count, width = monomials.shape
        mono.checkpoint_rows(count, width, _COLLECTING, passes=0.25, copies=0.5)
        keys = mono.sort_keys(monomials, owners)
        if not (keys[1:] > keys[:-1]).all():
            mono.checkpoint_rows(count, width, _COLLECTING, passes=2, copies=2)
            order = mono.stable_order(keys)
            starts = run_starts(keys[order])
            coefficients = coefficients[order]
            if len(starts) < len(keys):
                coefficients = coefficients.sum_by(run_numbers(starts, count), len(starts))
            owners = owners[order[starts]]
            monomials = monomials[order[starts]]
        if not (np.isfinite(coefficients.mid).all() and np.isfinite(coefficients.radius).all()):
            raise InputError("a coefficient overflows double precision; rescale the problem")
        nonzero = (coefficients.mid != 0) | (coefficients.radius != 0)
        return Terms(size, owners, monomials, coefficients).where(nonzero)

    @staticmethod
    def of_one(monomials: Ints, coefficients: Enclosure) -> Terms:
        """One polynomial, the sum of these terms."""
        return Terms.collect(1, np.zeros(len(monomials), dtype=np.int64), monomials, coefficients)

    @staticmethod
    def constants(values: Enclosure) -> Terms:
        """One constant polynomial for each value, in row-major order."""
        size = values.mid.size
        return Terms.collect(size, np.arange(size), mono.constant(size), values.ravel())

    @staticmethod
    def of_monomials(monomials: Ints) -> Terms:
        """One polynomial for each monomial."""
        size = len(monomials)
        return Terms(size, np.arange(size), mono.trimmed(monomials), Enclosure.exact(np.ones(size)))

    @staticmethod
    def symbols(numbers: Ints) -> Terms:
        """One polynomial for each of these symbols."""
        return Terms.of_monomials(numbers[:, None])

    @staticmethod
    def concatenate(parts: Sequence[Terms]) -> Terms:
        """The polynomials of all parts, one part after another."""
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0] + [part.size for part in parts])
        return Terms(
            int(offsets[-1]),
            np.concatenate([part.owners + offsets[i] for i, part in enumerate(parts)]),
            mono.concatenate([part.monomials for part in parts]),
            Enclosure.concatenate([part.coefficients for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.owners)

    @cached_property
    def counts(self) -> Ints:
        """The number of terms of each polynomial."""
        return np.bincount(self.owners, minlength=self.size)

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def degrees(self) -> Ints:
        """The degree of each polynomial; 0 for the zero polynomial."""
        degrees = np.zeros(self.size, dtype=np.int64)
        present = np.flatnonzero(self.counts)
        degrees[present] = mono.degrees(self.monomials[(self._starts + self.counts)[present] - 1])
        return degrees

    @property
    def degree(self) -> int:
        """The largest degree of any term."""
        return int(self.monomials.shape[1])

    def terms_of(self, polynomials: Ints) -> tuple[Ints, Ints]:
        """List the terms of these polynomials, as (position in `polynomials`, term)."""
        counts = self.counts[polynomials]
        total = int(counts.sum())
        require_term_count(total)
        mono.checkpoint_rows(total, self.degree, "copying terms", passes=0.5, copies=1.5)
        return concatenated_ranges(self._starts[polynomials], counts)

    def where(self, keep: Bools) -> Terms:
        """Only the terms marked in `keep`."""
        if keep.all():
            return replace(self, monomials=mono.trimmed(self.monomials))
        monomials = mono.trimmed(self.monomials[keep])
        return Terms(self.size, self.owners[keep], monomials, self.coefficients[keep])

    def take(self, polynomials: Ints) -> Terms:
        """These polynomials, in this order; one may be named twice."""
        owners, terms = self.terms_of(polynomials)
        monomials = mono.trimmed(self.monomials[terms])
        return Terms(len(polynomials), owners, monomials, self.coefficients[terms])

    def __neg__(self) -> Terms:
        return replace(self, coefficients=-self.coefficients)

    def with_coefficients(self, coefficients: Enclosure) -> Terms:
        """The same monomials with other coefficients, less the terms that are then zero."""
        return Terms.collect(self.size, self.owners, self.monomials, coefficients)

    def summed_into(self, targets: Ints, size: int) -> Terms:
        """Add polynomial i into polynomial targets[i] of a new list."""
        return Terms.collect(size, targets[self.owners], self.monomials, self.coefficients)

    def relabelled(self, labels: Ints) -> Terms:
        """Rename symbol s to labels[s]."""
        rows = np.sort(np.append(labels, mono.PAD)[self.monomials], axis=1)
        return Terms.collect(self.size, self.owners, rows, self.coefficients)

    def times(self, other: Terms, domains: Ints) -> Terms:
        """Multiply two lists of equal size, polynomial by polynomial."""
        product = Terms.collect(self.size, *self._products(other, self.owners, domains))
        mono.require_degree(product.degree)
        return product

    def _products(
        self, other: Terms, partners: Ints, domains: Ints
    ) -> tuple[Ints, Ints, Enclosure]:
        """The raw terms of each term t times the polynomial other[partners[t]]."""
        count = int(other.counts[partners].sum())
        width = self.degree + other.degree
        require_term_count(count, width)
        mono.checkpoint_rows(count, width, "multiplying out", passes=2, copies=3.5)
        left, right = other.terms_of(partners)
        return (
            self.owners[left],
            mono.multiply(self.monomials[left], other.monomials[right], domains),
            self.coefficients[left] * other.coefficients[right],
        )

    def combined(self, matrix: Enclosure) -> Terms:
        """The polynomials matrix @ self."""
        rows, columns = np.nonzero((matrix.mid != 0) | (matrix.radius != 0))
        entries, chosen = self.terms_of(columns)
        values = matrix[rows[entries], columns[entries]]
        if (self.coefficients.mid != 1).any() or self.coefficients.radius.any():
            values = values * self.coefficients[chosen]
        return Terms.collect(len(matrix.mid), rows[entries], self.monomials[chosen], values)

    def substituted(self, images: Terms, first: int, domains: Ints) -> Terms:
        """Replace each symbol s >= first by images[s - first], whose symbols are below `first`.

        One factor of each term is replaced at a time and like terms are collected in between,
        so a power of a sum costs about as much as its result.
        """
        result = self
        while len(result) and result.degree:
            # A high power takes many rounds, each of which may be small.
            if len(result) > _FEW_TERMS:
                checkpoint()
            last = result.monomials[:, -1]
            pending = last >= first
            if not pending.any():
                break
            todo = result.where(pending)
            done = result.where(~pending)
            cofactors = replace(todo, monomials=todo.monomials[:, :-1])
            owners, rows, coefficients = cofactors._products(images, last[pending] - first, domains)
            result = Terms.collect(
                self.size,
                np.concatenate([done.owners, owners]),
                mono.concatenate([done.monomials, rows]),
                Enclosure.concatenate([done.coefficients, coefficients]),
            )
        return result


NO_TERMS = Terms.constants(Enclosure.exact([]))


def require_term_count(count: int, degree: int = 0) -> None:
    """Refuse too many terms. Past degree 8, a term counts in proportion to its storage."""
    limit = MAX_TERMS * 8 // max(degree, 8)
    if count > limit:
        raise TooLargeError(
            f"expanding would give {count:,} terms, more than the limit of {limit:,}; "
            "name a large subexpression with a new variable and an equality"
        )
