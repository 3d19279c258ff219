"""What every factorisation of the Schur matrix does about rounding errors."""

import math

COARSEST_IN_SINGLE = 1e-5
COARSEST_IN_DOUBLE = 1e-9
"""The most that a direction may leave of the primal residual, by the precision of the factor."""
EMPTY_PIVOT = 1e-25
"""That of an empty row: its dy is 0 if its b is, and otherwise a ray."""


def raised_regularization(share: float) -> float:
    """The next share by which to raise the diagonal after a failure, or infinity to give up."""
    return max(1e-15, 20 * share) if share <= 1e-5 else math.inf
