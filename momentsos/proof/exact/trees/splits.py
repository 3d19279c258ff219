"""The splits. Each gives cases that hold between them every point of the one that is split."""

import math
from fractions import Fraction

from momentsos.proof.exact.outcomes import require
from momentsos.proof.exact.state import Record, picked
from momentsos.proof.exact.trees.cases import Case, Lifting


def interval(lifting: Lifting, case: Case, split: Record) -> list[Case]:
    """A column is at most `below`, or at least `above`."""
    column = split["column"]
    below = split["below"]
    above = split["above"]
    (step,) = picked(lifting.steps, [column])
    following = lifting.next_value(column, Fraction(math.floor(below) + 1)) if step else below
    require(above <= following, "a split leaves out values between its children")
    return [case.within(column, -math.inf, below), case.within(column, above, math.inf)]


def complementarity(lifting: Lifting, case: Case, split: Record) -> list[Case]:
    """A product is zero, so its first factor is, or its second."""
    ((*factors, column),) = picked(lifting.products, [split["product"]])
    is_zero = case.lower[column] >= 0 >= case.upper[column]
    require(is_zero or case.floor == math.inf, "a product is not known to be zero")
    return [case.within(factor, 0.0, 0.0) for factor in factors]
