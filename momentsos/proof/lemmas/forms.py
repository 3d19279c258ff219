"""Affine forms that a lemma states, and exact comparison of polynomials."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from momentsos.algebra import Terms
from momentsos.algebra import monomials as mono
from momentsos.proof.schema import Indices, Integers, Numbers, require, require_within
from momentsos.rigorous.enclosure import Enclosure


@dataclass(frozen=True)
class AffineForms:
    """Form k is the sum of the next counts[k] coefficients, each times its variable."""

    counts: Indices
    variables: Integers
    """-1 stands for the constant 1."""
    coefficients: Numbers

    @staticmethod
    def of(terms: Terms) -> AffineForms:
        """The midpoints of affine polynomials."""
        variables = mono.with_width(terms.monomials, 1)[:, 0]
        return AffineForms(terms.counts, variables, terms.coefficients.mid)

    def terms(self, variable_count: int) -> Terms:
        """The forms as polynomials, once they are seen to be in that many variables."""
        total = sum(self.counts.tolist())
        require(total == len(self.variables) == len(self.coefficients), "forms have a wrong size")
        require_within(self.variables, mono.PAD, variable_count)
        size = len(self.counts)
        owners = np.repeat(np.arange(size), self.counts)
        coefficients = Enclosure.exact(self.coefficients)
        return Terms.collect(size, owners, self.variables[:, None], coefficients)


def spellings(terms: Terms, width: int) -> list[bytes]:
    """Bytes for each polynomial of degree up to `width`, which are equal only if all its monomials,
    midpoints and radii are. Unlike fingerprints, they cannot collide."""
    numbers = np.column_stack([terms.coefficients.mid, terms.coefficients.radius]) + 0.0
    table = np.column_stack([mono.with_width(terms.monomials, width), numbers.view(np.int64)])
    data = table.tobytes()
    ends = np.append(0, np.cumsum(terms.counts)) * table.shape[1] * table.itemsize
    return [data[start:end] for start, end in pairwise(ends.tolist())]
