"""Bases modulo equalities."""

import numpy as np
from scipy import linalg

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.arrays import Ints
from momentsos.runtime.budget import checkpoint

_RANK_TOLERANCE = 1e-9
_SECONDS_PER_FLOP = 2e-10
"""Pivoting keeps a factorisation far below the speed of a matrix product."""


def require_factorization(rows: int, columns: int) -> None:
    """Raise unless the run can afford to find the rank of a dense matrix of this shape."""
    cells = rows * columns
    checkpoint(_SECONDS_PER_FLOP * cells * min(rows, columns), 32 * cells, "reducing the bases")


def modulo_equalities(basis: Ints, equalities: Factored) -> Ints:
    """Drop monomials that the equalities express through the others.

    The relaxation keeps its value. Left in, they would make the block singular at every feasible
    point, and the interior-point method would lose half its digits.
    """
    degrees = equalities.simplified.degrees
    domains = equalities.variables.domains
    room = basis.shape[1] - degrees
    usable = np.flatnonzero((room >= 0) & (degrees > 0))
    if not len(usable):
        return basis
    terms = equalities.take(usable).expanded
    pairs, multiples = np.nonzero(mono.degrees(basis) <= room[usable, None])
    require_factorization(len(pairs), len(basis))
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
    rank = np.count_nonzero(pivot_sizes > _RANK_TOLERANCE * pivot_sizes.max(initial=0))
    return mono.trimmed(np.delete(basis, pivots[:rank], axis=0))
