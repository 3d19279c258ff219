"""The moment form, reduced by a group of permutations (Gatermann and Parrilo, 2004).

Averaging over the group keeps a solution feasible and keeps its value. So moments can be equal
within each orbit of monomials, and an identity need only hold in the sum over each orbit. The
average of such an identity holds term by term, and is an ordinary certificate.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.algebra import Polynomial
from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import Keys
from momentsos.arrays import Floats, Ints, sum_by
from momentsos.linalg.permutations import first_members, orbit_numbers
from momentsos.model.moments import TabulatedMoments
from momentsos.model.problem import Problem
from momentsos.model.symmetry import Action
from momentsos.proof.certificate import Identity
from momentsos.relaxation.measure_blocks import MomentBlock
from momentsos.relaxation.symmetric.patterns import (
    closed,
    monomial_images,
    multiple_images,
    row_images,
)
from momentsos.relaxation.symmetric.split_blocks import SplitBlocks, without_noise
from momentsos.relaxation.symmetric.vanishing import needed_rows, random_moments
from momentsos.sdp import Solution
from momentsos.sparsity.pattern import Pattern

_ROUNDING = 1e-12
"""A sum of coefficients that is this small beside them is zero."""
_LEAST_MASS = 1e-8
"""If the equalities leave random moments no more mass than this, they contradict each other."""


class SymmetricBlock(MomentBlock):
    """A row for each orbit of monomials, and a free variable for each orbit of multiples."""

    ROWS_ARE_MONOMIALS = False

    def __init__(
        self,
        problem: Problem,
        pattern: Pattern,
        polynomials: Polynomial,
        slack: float = 0.0,
        *,
        action: Action,
    ) -> None:
        """The pattern gets any images that it lacks."""
        pattern = closed(pattern, action)
        super().__init__(problem, pattern, polynomials, slack)
        self._orbits = orbit_numbers(monomial_images(self.monomials, action.variables))
        self.term_rows = self._orbits[self.term_rows]
        self.row_count = int(self._orbits.max()) + 1
        self.moment_count = self.row_count - 1
        images = [row_images(batch, action) for batch in pattern.all_blocks]
        self._split = SplitBlocks(self.groups, images, self._orbits)
        self._averaging = sparse.csr_array((0, 0))
        """From the free variables to the coefficients of all multiples."""
        if self.free is not None:
            self.free, self._averaging = self._summed(self.free, *multiple_images(pattern, action))
        if self.free is not None:
            self._drop_vanishing_rows(self.free)
        self.groups = self._split.groups

    def _summed(
        self, free: sparse.coo_array, images: Ints, signs: Floats
    ) -> tuple[sparse.coo_array | None, sparse.csr_array]:
        """The columns of B for the orbits that do not cancel, and their `_averaging`."""
        count = free.shape[1]
        # Point t is a multiple, and point count + t its negative.
        signed = np.where(signs < 0, count + images, images)
        plus, minus = np.split(
            orbit_numbers(np.hstack([signed, (signed + count) % (2 * count)])), 2
        )
        _, orbits, sizes = np.unique(
            np.minimum(plus, minus), return_inverse=True, return_counts=True
        )
        shares = np.sign(minus - plus) / sizes[orbits]
        averaging = sparse.csr_array((shares, (np.arange(count), orbits)))
        places = self._orbits[free.row], free.col
        summed, magnitudes = (
            sparse.csr_array((values, places), (self.row_count, count))
            for values in (free.data, np.abs(free.data))
        )
        matrix = without_noise(summed @ averaging, _ROUNDING * magnitudes @ abs(averaging))
        kept = np.unique(matrix.col)
        return matrix.tocsc()[:, kept].tocoo() if len(kept) else None, averaging[:, kept]

    def _drop_vanishing_rows(self, free: sparse.coo_array) -> None:
        split = self._split
        samples = random_moments(free)
        if np.abs(samples[:, 0]).max() < _LEAST_MASS:
            return
        degrees = split.inherited([mono.degrees(batch.bases) for batch in self.pattern.all_blocks])
        keep = np.zeros(split.row_count, dtype=bool)
        for group, numbers in zip(split.groups, split.numbers, strict=True):
            keep[numbers] = needed_rows(group, samples, degrees[numbers])
        split.restrict(keep)

    @property
    def coefficients(self) -> Floats:
        """The sum of the first polynomial's coefficients in each orbit."""
        is_first = self.terms.owners == 0
        values = self.terms.coefficients.mid[is_first]
        return sum_by(self.term_rows[is_first], values, self.row_count)

    @property
    def row_keys(self) -> Keys:
        """The key of each orbit's first monomial."""
        return super().row_keys[first_members(self._orbits)]

    def moments(self, part: Solution) -> TabulatedMoments:
        """Each monomial has the value of its orbit."""
        return super().moments(replace(part, dual=part.dual[self._orbits]))

    def identity(self, part: Solution) -> Identity:
        """The average over the group, on the whole pattern."""
        factors = self._split.lifted(part.factors)
        return super().identity(replace(part, factors=factors, free=self._averaging @ part.free))
