"""Dropping constraints that others imply. That is always sound, so it may be judged in floats."""

import numpy as np
from scipy import sparse

from momentsos.algebra import Factored, Terms
from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import polynomial_keys
from momentsos.arrays import Bools, max_by
from momentsos.linalg.dependence import independent_rows
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Selection
from momentsos.rigorous.enclosure import Enclosure

_NOISE = 100
"""A coefficient within this many of its radii of zero is what cancellation left."""
_MOST_DOUBT = 1e-4
"""A constraint known no better than this, relative to its size, would only mislead a solver."""
_DIGITS = 12


def propose_selection(problem: Problem) -> Selection | None:
    """Without repeated inequalities, dependent equalities, and constraints that say nothing."""
    kept = [
        choose(part) if part.size else np.zeros(0, dtype=bool)
        for choose, part in zip((_distinct, _independent), problem.parts[1:], strict=True)
    ]
    return None if all(own.all() for own in kept) else Selection(*map(np.flatnonzero, kept))


def _normalized(constraints: Factored) -> Terms:
    terms = constraints.terms if constraints.terms.degree > 1 else constraints.expanded
    sizes, doubts = (
        max_by(terms.owners, np.abs(own), terms.size)
        for own in (terms.coefficients.mid, terms.coefficients.radius)
    )
    terms = terms.where((doubts < _MOST_DOUBT * sizes)[terms.owners])
    terms = terms.where(np.abs(terms.coefficients.mid) > _NOISE * terms.coefficients.radius)
    values = terms.coefficients.mid
    largest = max_by(terms.owners, np.abs(values), terms.size)[terms.owners]
    return terms.with_coefficients(Enclosure.exact(values / largest))


def _distinct(inequalities: Factored) -> Bools:
    terms = _normalized(inequalities)
    if terms.size == 1:
        return terms.counts > 0
    fractions, exponents = np.frexp(terms.coefficients.mid)
    rounded = Enclosure.exact(np.ldexp(fractions.round(_DIGITS), exponents))
    _, firsts = np.unique(polynomial_keys(terms.with_coefficients(rounded)), return_index=True)
    return np.isin(np.arange(terms.size), firsts) & (terms.counts > 0)


def _independent(equalities: Factored) -> Bools:
    terms = _normalized(equalities)
    monomials, columns = mono.unique(terms.monomials)
    cells, shape = (terms.owners, columns), (terms.size, len(monomials))
    return independent_rows(sparse.csr_array((terms.coefficients.mid, cells), shape))
