"""Polynomials, arrays of them, monomial bases and indexing."""

from momentsos.algebra.declaration import as_vector, variables
from momentsos.algebra.factored import Factored
from momentsos.algebra.polynomial import Constraint, Polynomial, as_polynomial, concatenate, stack
from momentsos.algebra.table import Domain, Variables
from momentsos.algebra.terms import Terms

__all__ = [
    "Constraint",
    "Domain",
    "Factored",
    "Polynomial",
    "Terms",
    "Variables",
    "as_polynomial",
    "as_vector",
    "concatenate",
    "stack",
    "variables",
]
