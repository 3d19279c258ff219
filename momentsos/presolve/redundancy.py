"""Dropping constraints that others imply. That is always sound, so it may be judged in floats."""

from typing import assert_never

import numpy as np
from scipy import sparse

from momentsos.algebra import Factored, Terms
from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import polynomial_keys
from momentsos.arrays import Bools, max_by
from momentsos.linalg.dependence import independent_rows
from momentsos.model.constraints import Group, Kind
from momentsos.model.lengths import NOISE
from momentsos.model.problem import Problem
from momentsos.proof.lemmas import Selection
from momentsos.rigorous.enclosure import Enclosure

_MOST_DOUBT = 1e-4
"""A constraint known no better than this, relative to its size, would only mislead a solver."""
_DIGITS = 12
"""Inequalities whose coefficients agree to this many digits are the same."""


def propose_selection(problem: Problem) -> Selection | None:
    """Drop repeated inequalities, dependent equalities, and constraints that say nothing."""
    kept = {group.kind.value: np.flatnonzero(_needed(group)) for group in problem.groups()}
    return Selection(**kept) if sum(map(len, kept.values())) < problem.constraint_count else None


def _needed(group: Group) -> Bools:
    if not group.size:
        return np.zeros(0, dtype=bool)
    match group.kind:
        case Kind.INEQUALITY:
            return _distinct(_normalized(group.polynomials))
        case Kind.EQUALITY:
            return _independent(_normalized(group.polynomials))
        case _:
            assert_never(group.kind)


def _normalized(constraints: Factored) -> Terms:
    terms = constraints.terms if constraints.terms.degree > 1 else constraints.expanded
    sizes, doubts = (
        max_by(terms.owners, np.abs(numbers), terms.size)
        for numbers in (terms.coefficients.mid, terms.coefficients.radius)
    )
    terms = terms.where((doubts < _MOST_DOUBT * sizes)[terms.owners])
    terms = terms.where(np.abs(terms.coefficients.mid) > NOISE * terms.coefficients.radius)
    values = terms.coefficients.mid
    largest = max_by(terms.owners, np.abs(values), terms.size)[terms.owners]
    return terms.with_coefficients(Enclosure.exact(values / largest))


def _distinct(terms: Terms) -> Bools:
    if terms.size == 1:
        return terms.counts > 0
    fractions, exponents = np.frexp(terms.coefficients.mid)
    rounded = Enclosure.exact(np.ldexp(fractions.round(_DIGITS), exponents))
    _, firsts = np.unique(polynomial_keys(terms.with_coefficients(rounded)), return_index=True)
    return np.isin(np.arange(terms.size), firsts) & (terms.counts > 0)


def _independent(terms: Terms) -> Bools:
    monomials, columns = mono.unique(terms.monomials)
    entries = terms.coefficients.mid, (terms.owners, columns)
    return independent_rows(sparse.csr_array(entries, (terms.size, len(monomials))))
