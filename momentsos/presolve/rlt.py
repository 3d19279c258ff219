"""Linear constraints times variables, where the products stay among the problem's monomials.

Such a product costs a linear relaxation no column, and ties together those that it has.
"""

import numpy as np
from scipy import sparse

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.arrays import Ints
from momentsos.presolve.optional import optional
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import Elimination, EqualityProducts, RltProducts

_MOST_TERMS = 10_000
"""In all the products of one kind of constraint."""
_NEW_MONOMIALS = 1
"""For an equality's product, which then defines it."""


@optional
def with_constraint_products(derivation: Derivation) -> Derivation:
    """With equalities times variables, and then inequalities times the bounds of variables."""
    problem = derivation.problem
    rows, variables = _pairs(derivation, problem.equalities.flat, _NEW_MONOMIALS)
    if len(rows):
        derivation = derivation.then(EqualityProducts(rows, variables))
    rows, variables = _pairs(derivation, problem.inequalities.flat, 0)
    table = problem.variables
    sides = np.append(variables, len(table) + variables)
    has_bound = np.isfinite(np.append(table.lower, table.upper))[sides]
    pairs = np.column_stack([np.tile(rows, 2), problem.inequalities.size + sides])[has_bound]
    return derivation.then(RltProducts(pairs)) if len(pairs) else derivation


def _pairs(derivation: Derivation, constraints: Factored, most_new: int) -> tuple[Ints, Ints]:
    """Linear constraints and variables whose products have at most so many new monomials."""
    table = derivation.problem.variables
    count = len(table)
    monomials = Factored.concatenate(list(derivation.problem.polynomials())).expanded.monomials
    first, second = mono.with_width(monomials[mono.degrees(monomials) == 2], 2).T
    squares = sparse.csr_array((np.ones(len(first)), (first, second)), (count, count))
    is_known = (squares + squares.T + sparse.diags_array(table.is_two_valued * 1.0)) > 0
    terms = constraints.expanded
    terms = terms.where((terms.degrees == 1)[terms.owners] & (mono.degrees(terms.monomials) == 1))
    members = mono.with_width(terms.monomials, 1)[:, 0]
    holds = sparse.csr_array((np.ones(len(terms)), (terms.owners, members)), (terms.size, count))
    known = (holds @ is_known).tocoo()
    rows = known.row.astype(np.int64)
    variables = known.col.astype(np.int64)
    lengths = terms.counts[rows]
    is_chosen = (lengths - known.data <= most_new) & (known.data >= 2)
    is_chosen &= np.isin(variables, [first, second]) & (table.lower < table.upper)[variables]
    order = np.lexsort((variables, rows, lengths))
    order = order[is_chosen[order]]
    order = order[np.cumsum(lengths[order]) <= _MOST_TERMS]
    return rows[order], variables[order]


@optional
def without_copies(derivation: Derivation) -> Derivation:
    """Without the real variables that an equality makes an affine function of a discrete one."""
    problem = derivation.problem
    terms = problem.equalities.flat.terms
    is_real = problem.variables.is_real
    is_linear = (terms.degrees == 1)[terms.owners] & (mono.degrees(terms.monomials) == 1)
    terms = terms.where(is_linear)
    is_pair = terms.counts[terms.owners] == 2
    pairs = mono.with_width(terms.monomials, 1)[is_pair].reshape(-1, 2)
    is_copy = (pairs < len(is_real)).all(axis=1)
    is_copy[is_copy] = is_real[pairs[is_copy]].sum(axis=1) == 1
    is_copy &= (terms.coefficients.radius[is_pair] == 0).reshape(-1, 2).all(axis=1)
    copies = pairs[is_copy][is_real[pairs[is_copy]]]
    variables, first = np.unique(copies, return_index=True)
    equalities = terms.owners[is_pair][::2][is_copy][first]
    return derivation.then(Elimination(equalities, variables)) if len(first) else derivation
