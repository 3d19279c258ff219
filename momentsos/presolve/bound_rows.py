"""The inequalities that only restate the box."""

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import term_ranges
from momentsos.arrays import Bools, sum_by
from momentsos.model.problem import Problem
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import Selection
from momentsos.rigorous.enclosure import quietly

_ROUNDING = 1e-12
"""Relative to its terms, a row may cut this much off the box and still count as restating it."""


@quietly
def restated_bounds(problem: Problem, variables: Bools) -> Bools:
    """Which inequalities are linear in one of the marked variables, and hold all over its box."""
    table = problem.variables
    terms = problem.inequalities.flat.terms
    terms = terms.where(((terms.degrees == 1) & (terms.counts <= 2))[terms.owners])
    is_marked = np.isin(mono.with_width(terms.monomials, 1)[:, 0], np.flatnonzero(variables))
    is_constant = mono.degrees(terms.monomials) == 0
    is_bound = np.bincount(terms.owners[is_marked], minlength=terms.size) == 1
    is_bound[terms.owners[~is_marked & ~is_constant]] = False
    terms = terms.where(is_bound[terms.owners])
    lows, _ = term_ranges(terms, table.lower, table.upper)
    floors = sum_by(terms.owners, lows + _ROUNDING * np.abs(lows), terms.size)
    return np.asarray(is_bound & (floors >= 0))


def without_inequalities(derivation: Derivation, is_dropped: Bools) -> Derivation:
    """The derivation without the marked inequalities."""
    if not is_dropped.any():
        return derivation
    equalities = np.arange(derivation.problem.equalities.size)
    return derivation.then(Selection(np.flatnonzero(~is_dropped), equalities))
