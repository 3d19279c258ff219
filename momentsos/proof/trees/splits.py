"""The ways to cut a case in two."""

import math
from dataclasses import dataclass

from momentsos.proof.schema import InvalidCertificateError
from momentsos.proof.trees.cases import Case, Split
from momentsos.proof.trees.lifting import Lifting

_LARGEST_INTEGER = 2.0**52
"""Up to this size, the next whole or odd number is computed exactly."""


@dataclass(frozen=True)
class Interval(Split, stored_as="Interval"):
    """A column is at most `below`, or at least `above`. It can take no value between them."""

    column: int
    below: float
    above: float

    def apply(self, lifting: Lifting, case: Case) -> list[Case]:
        """The lower child, and then the upper."""
        if not 0 <= self.column < lifting.count:
            raise InvalidCertificateError("an index is out of range")
        step = lifting.steps[self.column]
        following = self.below
        if step and abs(self.below) <= _LARGEST_INTEGER:
            following = math.floor(self.below) + 1
            if step == 2 and following % 2 == 0:
                following += 1
        if not self.above <= following:
            raise InvalidCertificateError("a split leaves out values between its children")
        return [
            _within(case, self.column, -math.inf, self.below),
            _within(case, self.column, self.above, math.inf),
        ]


@dataclass(frozen=True)
class Complementarity(Split, stored_as="Complementarity"):
    """A product is zero, so one of its factors is."""

    product: int
    """A row of `Columns.products`."""

    def apply(self, lifting: Lifting, case: Case) -> list[Case]:
        """The child whose first factor is zero, and then the other."""
        if not 0 <= self.product < len(lifting.columns.products):
            raise InvalidCertificateError("an index is out of range")
        *factors, column = lifting.columns.products[self.product].tolist()
        if not (case.lower[column] >= 0 and case.upper[column] <= 0):
            raise InvalidCertificateError("a product is not known to be zero")
        return [_within(case, factor, 0.0, 0.0) for factor in factors]


def _within(case: Case, column: int, least: float, most: float) -> Case:
    lower = case.lower.copy()
    upper = case.upper.copy()
    lower[column] = max(lower[column], least)
    upper[column] = min(upper[column], most)
    floor = math.inf if lower[column] > upper[column] else case.floor
    return Case(lower, upper, floor, case.cutoff)
