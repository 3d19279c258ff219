"""Quadratic polynomials as matrices, with their affine factors kept apart."""

from dataclasses import dataclass

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.factored import Factored
from momentsos.arrays import Ints
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.products import EnclosedMatrix


@dataclass(frozen=True)
class QuadraticForms:
    """Polynomial k is the sum of values[t] w[rows[t]] w[columns[t]] over all t that it owns.

    Here rows <= columns, and w = vectors @ (1, x) lists 1, the variables x and the affine forms.
    """

    owners: Ints
    rows: Ints
    columns: Ints
    values: Enclosure
    vectors: EnclosedMatrix


def quadratic_forms(polynomials: Factored, members: Ints) -> QuadraticForms:
    """Write polynomials of degree at most 2 in the ascending variables `members`."""
    polynomials = polynomials.pruned
    terms = polynomials.terms
    forms = polynomials.forms
    count = len(polynomials.variables)
    size = 1 + len(members)
    positions = np.zeros(count + forms.size + 1, dtype=np.int64)
    positions[members] = np.arange(1, size)
    positions[count:-1] = size + np.arange(forms.size)
    rows, columns = positions[mono.with_width(terms.monomials, 2)].T
    vectors = EnclosedMatrix.of_entries(
        np.concatenate([np.arange(size), size + forms.owners]),
        np.concatenate([np.arange(size), positions[mono.with_width(forms.monomials, 1)[:, 0]]]),
        Enclosure.concatenate([Enclosure.exact(np.ones(size)), forms.coefficients]),
        shape=(size + forms.size, size),
    )
    return QuadraticForms(terms.owners, rows, columns, terms.coefficients, vectors)


def quadratic_matrix(polynomial: Factored, members: Ints) -> EnclosedMatrix:
    """A symmetric M, enclosed, for which one quadratic polynomial is (1, x)' M (1, x)."""
    form = quadratic_forms(polynomial, members)
    apart = form.rows != form.columns
    shares = form.values * Enclosure.exact(np.where(apart, 0.5, 1.0))
    lifted_size, size = form.vectors.mid.shape
    matrix = EnclosedMatrix.of_entries(
        np.concatenate([form.rows, form.columns[apart]]),
        np.concatenate([form.columns, form.rows[apart]]),
        Enclosure.concatenate([shares, shares[apart]]),
        shape=(lifted_size, lifted_size),
    )
    return matrix if lifted_size == size else form.vectors.transposed() @ (matrix @ form.vectors)
