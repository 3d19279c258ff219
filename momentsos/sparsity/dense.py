"""Lasserre's dense relaxation."""

import numpy as np
from scipy import linalg

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.arrays import Ints
from momentsos.model.problem import Problem
from momentsos.sparsity.pattern import Batch, Pattern

_MOST_FOR_REDUCTION_AT_ORDER_1 = 45
"""With more variables the full basis is kept, as the much smaller matrix form needs it."""


def dense_pattern(problem: Problem, order: int) -> Pattern:
    """Every sum of squares and every multiplier that keeps the degree within 2 * order."""
    members, domains = problem.occurring, problem.variables.domains
    _, inequalities, equalities = problem.parts
    reduce = order > 1 or len(members) <= _MOST_FOR_REDUCTION_AT_ORDER_1
    # A constant constraint has nothing to add; presolve has seen to one that is false.
    inequality_degrees, equality_degrees = degrees(inequalities), degrees(equalities)
    constraints = np.append(-1, np.flatnonzero(inequality_degrees))
    halves = order - np.append(0, (inequality_degrees[constraints[1:]] + 1) // 2)
    blocks = []
    for half in np.unique(halves).tolist():
        basis = mono.basis(members, half, domains)
        if reduce:
            basis = _modulo_equalities(basis, problem)
        blocks.append(Batch.sharing(basis, constraints[halves == half]))
    multipliers = [
        Batch.sharing(
            mono.basis(members, 2 * order - degree, domains),
            np.flatnonzero(equality_degrees == degree),
        )
        for degree in np.unique(equality_degrees[equality_degrees > 0]).tolist()
    ]
    return Pattern.of(blocks, multipliers)


def degrees(constraints: Factored) -> Ints:
    return constraints.simplified.degrees


def _modulo_equalities(basis: Ints, problem: Problem) -> Ints:
    """Drop monomials that the equalities express through the others.

    The relaxation keeps its value. Left in, they would make the block singular at every feasible
    point, and the interior-point method would lose half its digits.
    """
    equalities, domains = problem.equalities.flat, problem.variables.domains
    room = basis.shape[1] - degrees(equalities)
    usable = np.flatnonzero((room >= 0) & (degrees(equalities) > 0))
    if not len(usable):
        return basis
    terms = equalities.take(usable).expanded
    pairs, multiples = np.nonzero(mono.degrees(basis) <= room[usable, None])
    rows, chosen = terms.terms_of(pairs)
    products = mono.multiply(terms.monomials[chosen], basis[multiples[rows]], domains)
    columns = mono.find(basis, products)
    relations = np.zeros((len(pairs), len(basis) + 1))
    values = terms.coefficients.mid / equalities.scales[usable][terms.owners]
    np.add.at(relations, (rows, columns), values[chosen])
    # The weights prefer to drop high degrees, and always keep the constant.
    weights = np.where(mono.degrees(basis) > 0, 2.0 ** mono.degrees(basis), 0.0)
    relations = relations[relations[:, -1] == 0, :-1] * weights
    triangle, pivots = linalg.qr(relations, mode="r", pivoting=True)
    pivot_sizes = np.abs(np.diagonal(triangle))
    rank = np.count_nonzero(pivot_sizes > 1e-9 * pivot_sizes.max(initial=0))
    return mono.trimmed(np.delete(basis, pivots[:rank], axis=0))
