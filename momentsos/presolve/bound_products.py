"""Stating a box as the products (x - lower)(upper - x) >= 0.

Linear bounds leave the top moments of a relaxation unbounded. The product bounds them, and
implies both linear bounds at every order, so it replaces them.
"""

import numpy as np

from momentsos.algebra import Domain, Terms
from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import term_ranges
from momentsos.arrays import Bools, Ints, sum_by
from momentsos.model.certificate import BoundProducts
from momentsos.model.problem import Problem

_LARGEST_BOUND = 1e3
"""A wider side than this was not scaled, and its product would only spoil the conditioning."""


def propose_bound_products(problem: Problem) -> BoundProducts | None:
    variables, count = problem.variables, len(problem.variables)
    _, inequalities, equalities = problem.parts
    wanted = np.zeros(count, dtype=bool)
    wanted[problem.occurring] = True
    wanted &= variables.domains == Domain.REAL
    wanted &= np.maximum(-variables.lower, variables.upper) < _LARGEST_BOUND
    if wanted.any():
        for terms in (inequalities.simplified, equalities.simplified, -equalities.simplified):
            wanted[_in_balls(terms, count)] = False
    replaced = _implied_linear_bounds(inequalities.simplified, problem, wanted)
    if not wanted.any() and not replaced.any():
        return None
    return BoundProducts(np.flatnonzero(~replaced), np.flatnonzero(wanted))


def _in_balls(terms: Terms, count: int) -> Ints:
    """The variables of the constraints g >= 0 that describe an ellipsoid with upright axes."""
    rows = mono.with_width(terms.monomials, 2)
    square = (rows[:, 0] == rows[:, 1]) & (rows[:, 0] != mono.PAD) & (rows[:, 0] < count)
    square &= (terms.coefficients.mid < 0) & (terms.degrees[terms.owners] == 2)
    keys = terms.owners * count + rows[:, 1]
    fits = square | (rows[:, 1] == mono.PAD)
    fits |= (rows[:, 0] == mono.PAD) & (rows[:, 1] < count) & np.isin(keys, keys[square])
    return np.asarray(rows[square & ~np.isin(terms.owners, terms.owners[~fits]), 1])


def _implied_linear_bounds(terms: Terms, problem: Problem, wanted: Bools) -> Bools:
    """The affine inequalities that hold on the whole box of the `wanted` variables."""
    variables = problem.variables
    covered = np.append(np.flatnonzero(wanted | (variables.domains != Domain.REAL)), mono.PAD)
    foreign = ~np.isin(terms.monomials, covered).all(axis=1)
    eligible = terms.degrees <= 1
    eligible[terms.owners[foreign]] = False
    terms = terms.where(eligible[terms.owners])
    lows, _ = term_ranges(terms, variables.lower, variables.upper)
    sizes = sum_by(terms.owners, np.abs(lows), terms.size)
    return eligible & (sum_by(terms.owners, lows, terms.size) >= -1e-14 * sizes)
