"""Bounds for the variables that propagation leaves without one, by linear programs."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import monomial_ranges
from momentsos.arrays import Floats, Ints
from momentsos.model.problem import Problem
from momentsos.proof.certificate import LinearNarrowing
from momentsos.proof.floating.narrowing import linear_bounds, side_bounds

_MOST_WORK = 3e6
"""Programs, times their entries plus a fixed cost of each."""
_FIXED_COST = 3000


def propose_linear_narrowing(problem: Problem) -> LinearNarrowing | None:
    """A nonlinear monomial with a finite range is one more unknown."""
    table, count = problem.variables, len(problem.variables)
    sides = np.flatnonzero(np.isinf(side_bounds(table)))
    if not len(sides):
        return None
    terms = Factored.concatenate(problem.parts[1:]).simplified
    is_usable = terms.degrees > 0
    is_usable[terms.owners[(terms.monomials >= count).any(axis=1)]] = False
    terms = terms.where(is_usable[terms.owners])
    ranges = monomial_ranges(terms.monomials, table.lower, table.upper)
    is_usable[terms.owners[(mono.degrees(terms.monomials) > 1) & np.isinf(ranges).any(axis=0)]] = 0
    numbers = np.flatnonzero(is_usable & (terms.counts > 1))
    terms = terms.take(numbers)
    sides = sides[np.isin(sides % count, terms.monomials)]
    if not 0 < len(sides) * (len(terms) + _FIXED_COST) <= _MOST_WORK:
        return None
    monomials, columns = mono.unique(terms.monomials)
    matrix = sparse.csr_array((terms.coefficients.mid, (terms.owners, columns)))
    targets = mono.find(monomials, sides[:, None] % count)
    weights = _dual_solutions(
        matrix,
        numbers >= problem.inequalities.size,
        np.column_stack(monomial_ranges(monomials, table.lower, table.upper)),
        targets,
        np.where(sides < count, 1.0, -1.0),
    )
    bounds = linear_bounds(problem, _lemma(sides, weights, numbers))
    if not (is_proved := np.isfinite(bounds)).any():
        return None
    lemma = _lemma(sides[is_proved], weights[is_proved], numbers)
    return replace(lemma, bounds=linear_bounds(problem, lemma))


def _lemma(sides: Ints, weights: Floats, numbers: Ints) -> LinearNarrowing:
    owners, rows = (own.astype(np.int64) for own in np.nonzero(weights))
    return LinearNarrowing(
        sides, np.zeros(len(sides)), owners, numbers[rows], weights[owners, rows]
    )


def _dual_solutions(
    matrix: sparse.csr_array, is_equality: np.ndarray, ranges: Floats, targets: Ints, signs: Floats
) -> Floats:
    """The weights of the rows, for minimising each signed column; zero if it has no minimum."""
    from scipy.optimize import linprog  # slow to import

    weights = np.zeros((len(targets), len(is_equality)))
    rows = {"A_ub": -matrix[~is_equality], "A_eq": matrix[is_equality]}
    zeros = {"b_ub": np.zeros((~is_equality).sum()), "b_eq": np.zeros(is_equality.sum())}
    for own, target, sign in zip(weights, targets, signs, strict=True):
        found = linprog(sign * np.eye(1, len(ranges), target)[0], **rows, **zeros, bounds=ranges)
        if found.success:
            own[~is_equality] = (-found.ineqlin.marginals).clip(min=0)
            own[is_equality] = found.eqlin.marginals
    return weights
