"""The multipliers of a linear program, in floating point and with no proof."""

import math

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats


def row_multipliers(
    cost: Floats,
    rows: sparse.csr_array,
    offsets: Floats,
    is_equality: Bools,
    ranges: Floats,
    seconds: float = math.inf,
) -> tuple[float, Floats]:
    """Minimise cost @ x within `ranges`, where each of rows @ x + offsets is >= 0, or is 0.

    Gives the minimum and each row's multiplier; -inf and zeros if HiGHS finds none in time.
    """
    from scipy.optimize import linprog  # slow to import

    found = linprog(
        cost,
        A_ub=-rows[~is_equality],
        b_ub=offsets[~is_equality],
        A_eq=rows[is_equality],
        b_eq=0.0 - offsets[is_equality],
        bounds=ranges,
        options={"time_limit": seconds},
    )
    multipliers = np.zeros(len(offsets))
    if not found.success:
        return -math.inf, multipliers
    multipliers[~is_equality] = (-found.ineqlin.marginals).clip(min=0)
    multipliers[is_equality] = found.eqlin.marginals
    return found.fun, multipliers
