"""Constraints that only say what the variables' bounds do."""

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import evaluate
from momentsos.arrays import Bools
from momentsos.linalg.sets import Sets

_FAR = 1e12
"""Stands in for a missing bound."""
_ROUNDING = 1e-15


def restates_box(inequalities: Factored) -> Bools:
    """The concave quadratics in one variable that hold on its whole box."""
    terms = inequalities.simplified
    variables = inequalities.variables
    rows = mono.with_width(terms.monomials, 2)
    is_square = (rows[:, 0] == rows[:, 1]) & np.isin(rows[:, 0], np.arange(len(variables)))
    is_implied = np.zeros(terms.size, dtype=bool)
    is_implied[terms.owners[is_square & (terms.coefficients.mid < 0)]] = True
    is_implied &= terms.degrees == 2
    is_implied &= Sets.of_rows(terms.monomials).united(terms.owners, terms.size).sizes == 1
    for corner in (variables.lower, variables.upper):
        values = evaluate(inequalities, corner.clip(-_FAR, _FAR))
        is_implied &= values >= -_ROUNDING * inequalities.scales
    return is_implied
