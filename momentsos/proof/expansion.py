"""An identity's terms as polynomials, with every rounding error enclosed."""

import numpy as np

from momentsos.algebra import Polynomial, Terms, Variables
from momentsos.algebra import monomials as mono
from momentsos.arrays import Ints
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Identity, Multiples, Squares
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.products import enclose_gram


def remainder(problem: Problem, identity: Identity) -> Polynomial:
    """The objective less the squares and the multiples, so at most the objective where feasible."""
    rest = problem.objective
    for squares in identity.squares:
        terms = _sums_of_squares(squares, problem.variables)
        if (squares.constraints >= 0).any():
            terms = problem.products(squares.constraints) * terms
        rest = rest - terms.sum()
    for multiples in identity.multiples:
        equalities = problem.equalities[multiples.equalities]
        rest = rest - (equalities * multipliers(multiples, problem.variables)).sum()
    return rest


def multipliers(multiples: Multiples, variables: Variables) -> Polynomial:
    count, size, width = multiples.bases.shape
    monomials = mono.normalized(multiples.bases.reshape(count * size, width), variables.domains)
    return _rows_summed(variables, monomials, Enclosure.exact(multiples.coefficients))


def _sums_of_squares(squares: Squares, variables: Variables) -> Polynomial:
    rows, columns, monomials = mono.pair_products(squares.bases, variables.domains)
    gram = enclose_gram(squares.factors)[:, rows, columns]
    multiplicity = np.where(rows == columns, 1.0, 2.0)
    doubled = Enclosure(gram.mid * multiplicity, gram.radius * multiplicity)
    return _rows_summed(variables, monomials, doubled)


def _rows_summed(variables: Variables, monomials: Ints, coefficients: Enclosure) -> Polynomial:
    count, length = coefficients.mid.shape
    owners = np.repeat(np.arange(count), length)
    terms = Terms.collect(count, owners, monomials, coefficients.ravel())
    return Polynomial.of_terms(variables, terms)
