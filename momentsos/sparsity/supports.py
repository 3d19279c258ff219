"""Which variables the terms and the constraints of a problem involve."""

import numpy as np
from scipy import sparse

from momentsos.algebra import Factored
from momentsos.linalg.sets import Sets
from momentsos.model.problem import Problem


def term_supports(polynomials: Factored) -> Sets:
    """The variables of each simplified term; all those of a factor that was not multiplied out."""
    factors, forms = Sets.of_rows(polynomials.simplified.monomials), polynomials.forms
    if not forms.size:
        return factors
    own = Sets.of_rows(np.arange(len(polynomials.variables))[:, None])
    of_forms = Sets.of_rows(forms.monomials).united(forms.owners, forms.size)
    symbols = Sets.concatenate([own, of_forms])
    return symbols.take(factors.items).united(factors.owners, len(factors))


def supports(polynomials: Factored) -> Sets:
    """The variables of each polynomial."""
    return term_supports(polynomials).united(polynomials.simplified.owners, polynomials.size)


def shared_weights(problem: Problem) -> sparse.csr_array:
    """For two variables, the sum of the scaled coefficients of the terms that hold both."""
    whole = Factored.concatenate(problem.parts)
    terms, sets = whole.simplified, term_supports(whole)
    roots = np.sqrt(np.abs(terms.coefficients.mid) / whole.scales[terms.owners])
    shape = len(sets), len(problem.variables)
    incidence = sparse.csr_array((roots[sets.owners], sets.items, sets.starts), shape=shape)
    return sparse.csr_array(incidence.T @ incidence)
