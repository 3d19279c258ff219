"""Relaxations from which a bound can be proved when some variables have no box.

Without a box no error in the identity is small. So the solver is given the objective less a
margin times the squares of the basis; the true objective's remainder then holds those squares,
and they absorb the errors. For that to be feasible, the basis may hold no monomial whose square
is forced to vanish.
"""

import numpy as np

from momentsos.algebra import Polynomial, Terms
from momentsos.algebra import monomials as mono
from momentsos.model.problem import Problem
from momentsos.relaxation.entries import lay_out
from momentsos.rigorous.enclosure import Enclosure
from momentsos.sparsity.pattern import Pattern


def margin_polynomial(problem: Problem, pattern: Pattern) -> Polynomial:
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
    sides = np.isfinite(variables.lower[others]) * 1.0 - np.isfinite(variables.upper[others])
    monomials = mono.concatenate([mono.multiply(basis, basis, variables.domains), others[:, None]])
    coefficients = Enclosure.exact(np.append(np.ones(len(basis)), sides))
    terms = Terms.collect(1, np.zeros(len(monomials), dtype=np.int64), monomials, coefficients)
    return Polynomial.of_terms(variables, terms)[0]


def with_margin(problem: Problem, pattern: Pattern, margin: float) -> Polynomial:
    if not margin:
        return problem.objective
    return problem.objective - margin_polynomial(problem, pattern) * Enclosure.exact(margin)


def without_forced_zeros(problem: Problem, pattern: Pattern, *, has_bound: bool = True) -> Pattern:
    """Drop the basis monomials that no identity can use. The relaxation keeps its value.

    If a monomial is missing from the objective and arises only on diagonals, all with one sign,
    those diagonal entries of the Gram matrices are zero, and so are their rows. Repeated, this
    includes the reduction to half the Newton polytope, and it respects the constraints.
    Without `has_bound`, no bound is subtracted from the objective, so the constant may go too.
    """
    layout = lay_out(problem, pattern, problem.objective.flat.expanded)
    can_cancel = layout.objective != 0
    can_cancel[0] |= has_bound
    for entries in layout.multipliers:
        can_cancel[entries.moments] = True
    kept = [np.ones((batch.count, batch.size), dtype=bool) for batch in pattern.blocks]
    sizes = [-1]
    while sizes[-1] != (remaining := sum(int(keep.sum()) for keep in kept)):
        sizes.append(remaining)
        positive, negative = can_cancel.copy(), can_cancel.copy()
        for keep, entries in zip(kept, layout.blocks, strict=True):
            alive = keep[entries.members, entries.rows] & keep[entries.members, entries.columns]
            apart = entries.rows != entries.columns
            positive[entries.moments[alive & (apart | (entries.values > 0))]] = True
            negative[entries.moments[alive & (apart | (entries.values < 0))]] = True
        for keep, entries in zip(kept, layout.blocks, strict=True):
            forced = (positive != negative)[entries.moments] & (entries.rows == entries.columns)
            keep[entries.members[forced], entries.rows[forced]] = False
    if len(sizes) == 2:
        return pattern
    restricted = zip(pattern.blocks, kept, strict=True)
    blocks = [part for batch, keep in restricted for part in batch.restricted(keep)]
    return Pattern.of(blocks, pattern.multipliers, pattern.symmetries)
