"""The variables in which a polynomial is plainly concave."""

import numpy as np

from momentsos.algebra import Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Bools


def is_concave_in(terms: Terms, variable_count: int) -> Bools:
    """Which variables are repeated in no term but a x^2 with a <= 0. The terms have no factors."""
    is_falling_square = (mono.degrees(terms.monomials) == 2) & (terms.coefficients.upper <= 0)
    rows = terms.monomials[~is_falling_square]
    repeated = rows[:, 1:][rows[:, 1:] == rows[:, :-1]]
    return ~np.isin(np.arange(variable_count), repeated)
