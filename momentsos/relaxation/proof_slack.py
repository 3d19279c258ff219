"""The slack that lets a bound be proved when some variables have no box.

Without a box no error in the identity is small. So the solver is given the objective less a small
number, the slack, times the squares of the basis. The true objective's remainder then holds those
squares, and they absorb the errors. For that to be feasible, the basis may hold no monomial whose
square is forced to vanish: see `reductions.pruned`.
"""

import math

import numpy as np

from momentsos.algebra import Polynomial, Terms
from momentsos.algebra import monomials as mono
from momentsos.model.problem import Problem
from momentsos.rigorous.enclosure import Enclosure
from momentsos.sparsity.pattern import Pattern

_GROWTH = (1, 10, 100, 10_000, 1_000_000)
"""Each try costs a solve, so the steps lengthen once the small ones have failed."""


def slack_ladder(first: float, limit: float = math.inf) -> list[float]:
    """The slacks to try in turn until a proof succeeds, all below `limit`."""
    return [first * growth for growth in _GROWTH if first * growth < limit]


def slack_polynomial(problem: Problem, pattern: Pattern) -> Polynomial:
    """The squares of the unbounded basis monomials, and +-x for other half-bounded variables."""
    variables = problem.variables
    rows = [batch.monomials[np.repeat(batch.unweighted, batch.size)] for batch in pattern.blocks]
    # Errors also fall on the monomials that the equalities have removed from the bases.
    for batch in pattern.multipliers:
        terms = problem.equalities[batch.constraints[:, 0]].flat.expanded
        monomials, chosen = terms.terms_of(np.repeat(np.arange(batch.count), batch.size))
        factors = batch.monomials[monomials], terms.monomials[chosen]
        rows += mono.halves(mono.multiply(*factors, variables.domains))
    basis, _ = mono.unique(mono.concatenate([mono.constant(), *rows]))
    basis = basis[~np.append(variables.bounded, True)[basis].all(axis=1)]
    others = np.setdiff1d(problem.occurring, basis[mono.degrees(basis) == 1])
    sides = np.where(np.isfinite(variables.lower[others]), 1.0, 0.0)
    sides[np.isfinite(variables.upper[others])] -= 1.0
    monomials = mono.concatenate([mono.multiply(basis, basis, variables.domains), others[:, None]])
    coefficients = Enclosure.exact(np.append(np.ones(len(basis)), sides))
    return Polynomial.of_terms(variables, Terms.of_one(monomials, coefficients))[0]
