"""Giving a variable to the number of items in a knapsack, so that a tree can split on it.

A relaxation fills a knapsack with a fraction of an item. A split on that item only moves the
fraction to a similar one, whereas a split on their number removes it.
"""

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.arrays import Ints
from momentsos.model.problem import Problem
from momentsos.presolve.bound_tightening import propose_box
from momentsos.presolve.optional import optional
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import ImpliedIntegers, SquaredForms
from momentsos.proof.lemmas.forms import AffineForms
from momentsos.proof.lemmas.squared_forms import Entries

_FEWEST_ITEMS = 20
"""With fewer, a tree is small in any case."""


@optional
def with_cardinality(derivation: Derivation) -> Derivation:
    """With a last variable, an integer, that counts the items of a knapsack, if there is one."""
    problem = derivation.problem
    items = _items(problem)
    if items is None:
        return derivation
    counted = derivation.then(_sum_of(items, problem))
    definition = np.array([problem.equalities.size])
    counted = counted.then(ImpliedIntegers(definition, np.array([len(problem.variables)])))
    box = propose_box(counted.problem)
    return derivation if box is None else counted.then(box)


def _items(problem: Problem) -> Ints | None:
    """The variables of a linear inequality that holds most of the problem's, all of them binaries,
    with unequal weights of one sign. Equalities are likely to settle their number already."""
    table = problem.variables
    if problem.equalities.size:
        return None
    terms = problem.inequalities.flat.expanded
    terms = terms.where(mono.degrees(terms.monomials) > 0)
    is_long = terms.counts >= max(_FEWEST_ITEMS, len(problem.occurring) / 2)
    for row in np.flatnonzero(is_long & (terms.degrees == 1)):
        is_own = terms.owners == row
        items = terms.monomials[is_own, -1]
        weights = terms.coefficients.mid[is_own]
        has_one_sign = (weights > 0).all() or (weights < 0).all()
        if has_one_sign and np.ptp(weights) > 0 and table.is_binary[items].all():
            return np.asarray(items, dtype=np.int64)
    return None


def _sum_of(items: Ints, problem: Problem) -> SquaredForms:
    """The lemma that defines a variable as their sum, and restates nothing."""
    no_indices = np.zeros(0, dtype=np.int64)
    no_entries = Entries(no_indices, no_indices, np.zeros(0))
    return SquaredForms(
        forms=AffineForms(np.array([len(items)]), items, np.ones(len(items))),
        rows=no_indices,
        signs=no_indices,
        slacks=np.zeros(0),
        squares=no_entries,
        members=no_entries,
        is_centred=np.zeros(0, dtype=bool),
        kept=np.arange(problem.inequalities.size),
    )
