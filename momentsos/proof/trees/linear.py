"""The deductions of a linear relaxation: propagation, and combinations of inequalities.

Of N columns, side i is z_i and side N + i is -z_i, so that every bound is a lower bound.
"""

import math
from dataclasses import dataclass

import numpy as np

from momentsos.proof.schema import Flags, Indices, InvalidCertificateError, Limit, Numbers
from momentsos.proof.trees.cases import Case, Deduction
from momentsos.proof.trees.lifting import Lifting

_MOST_CUT_TERMS = 100
"""The work for a cut grows with the square of its length, and cannot be interrupted."""


@dataclass(frozen=True)
class Propagation(Deduction, stored_as="Propagation"):
    """In turn, each side is at least its bound, as its reason implies on the box so far.

    Of R rows, reason 2 r says that row r >= 0, and 2 r + 1 that row r <= 0, or for the objective
    that it is at most the cutoff. Reason 2 R + k is product k.
    """

    cutoff: Limit
    """Points that cost more may be dropped."""
    sides: Indices
    bounds: Numbers
    reasons: Indices

    def apply(self, lifting: Lifting, case: Case) -> Case:
        """Shrink the box."""
        from momentsos.proof.trees import implications  # keeps Numba off the import path

        lower = case.lower.copy()
        upper = case.upper.copy()
        verdict = implications.replay(
            lifting.rows, lower, upper, float(self.cutoff), self.sides, self.bounds, self.reasons
        )
        if verdict == implications.INVALID:
            raise InvalidCertificateError("a bound does not follow from its reason")
        floor = math.inf if verdict == implications.EMPTIED else case.floor
        return Case(lower, upper, floor, min(case.cutoff, self.cutoff))


@dataclass(frozen=True)
class Combination(Deduction, stored_as="Combination"):
    """A weighted sum of inequalities, numbered as `combinations` says, bounded over the box.

    If it begins with minus the objective, it gives a floor (Neumaier and Shcherbina, 2004), and
    else it may show that the box is empty. As one more row, it implies the bounds on the sides.
    """

    cutoff: Limit
    """Points that cost more may be dropped."""
    rows: Indices
    weights: Numbers
    cut_starts: Indices
    cut_columns: Indices
    cut_coefficients: Numbers
    cut_is_whole: Flags
    sides: Indices
    bounds: Numbers

    def apply(self, lifting: Lifting, case: Case) -> Case:
        """Raise the floor, and shrink the box."""
        from momentsos.proof.trees import combinations, implications  # keeps Numba off the path

        is_long = len(self.cut_columns) > _MOST_CUT_TERMS
        if is_long and (np.diff(self.cut_starts) > _MOST_CUT_TERMS).any():
            raise InvalidCertificateError("a cut has too many terms")
        cuts = combinations.Cuts(
            self.cut_starts, self.cut_columns, self.cut_coefficients, self.cut_is_whole
        )
        holds, floor, known = combinations.conclude(
            lifting.rows, case.lower, case.upper, cuts, self.rows, self.weights, float(self.cutoff)
        )
        if not holds:
            raise InvalidCertificateError("an inequality of a combination does not hold")
        if not len(self.sides):
            return case.at_least(floor)
        lower = case.lower.copy()
        upper = case.upper.copy()
        verdict = implications.narrow(known, lower, upper, self.sides, self.bounds)
        if verdict == implications.INVALID:
            raise InvalidCertificateError("a bound does not follow from a combination")
        if verdict == implications.EMPTIED:
            floor = math.inf
        return Case(lower, upper, max(floor, case.floor), min(case.cutoff, self.cutoff))
