"""Midpoint-radius arithmetic on arrays of doubles.

The rounding error of each operation is measured with an error-free transformation, so an
operation that happens to be exact adds no radius. Proofs over unbounded sets and the test for
integer-valued objectives both depend on that. Only round-to-nearest is assumed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momentsos.arrays import Floats, Ints, sum_by

UNIT_ROUNDOFF = 2.0**-53
UNDERFLOW = 2.0**-1000
"""Exceeds what any one operation can lose to underflow, even when it flushes to zero."""

_SLACK = 1 + 16 * UNIT_ROUNDOFF
"""Covers the few roundings made while a radius is itself computed."""
_SPLITTER = 2.0**27 + 1
_SMALLEST_EXACT_PRODUCT = 2.0**-900

# Overflow ends as an infinite or NaN enclosure, which `lower` and `upper` read as "anything".
quietly = np.errstate(all="ignore")


def gamma(operations: int) -> float:
    """A bound on the relative error of that many roundings, in any order, and of a few more.

    So a computed sum or dot product of n terms is within gamma(n) times the sum of their absolute
    values of the true one, underflow aside. It holds for n up to 10^13. This is the gamma_n of
    Higham's Accuracy and Stability of Numerical Algorithms.
    """
    return 1.01 * (operations + 4) * UNIT_ROUNDOFF


@dataclass(frozen=True, slots=True)
class Enclosure:
    """An array of real numbers, each known to lie within `radius` of `mid`.

    `+`, `-`, `*`, `/` and indexing work between enclosures as between NumPy arrays. The result
    holds the exact result for every choice of the operands, and `lower` and `upper` give its ends
    as doubles. After an overflow those are infinite. Make one with `exact` or `between` from
    computed numbers, and with `as_typed` from a user's.

    >>> third = Enclosure.exact(1.0) / Enclosure.exact(3.0)
    >>> bool(third.lower < third.upper), float((third - third).mid)
    (True, 0.0)
    """

    mid: Floats
    radius: Floats

    @staticmethod
    def exact(values: ArrayLike) -> Enclosure:
        """These doubles themselves, with no radius."""
        mid = np.asarray(values, dtype=np.float64)
        return Enclosure(mid, np.zeros(mid.shape))

    @staticmethod
    @quietly
    def between(lower: Floats, upper: Floats) -> Enclosure:
        """An enclosure of every number from `lower` to `upper`, which must be finite."""
        mid = Enclosure.exact(lower / 2 + upper / 2)
        above = Enclosure.exact(upper) - mid
        below = mid - Enclosure.exact(lower)
        return Enclosure(mid.mid, np.maximum(above.upper, below.upper))

    @staticmethod
    def concatenate(parts: Sequence[Enclosure], axis: int = 0) -> Enclosure:
        """The parts joined along an existing axis."""
        # As with the operators, a subclass among the parts takes over.
        kind = next((type(part) for part in parts if type(part) is not Enclosure), Enclosure)
        return kind.joined(parts, axis)

    @staticmethod
    def joined(parts: Sequence[Enclosure], axis: int) -> Enclosure:
        """What `concatenate` gives if no part is of a subclass, which overrides this."""
        return Enclosure(
            np.concatenate([part.mid for part in parts], axis),
            np.concatenate([part.radius for part in parts], axis),
        )

    def __getitem__(self, index: Any) -> Enclosure:
        return Enclosure(self.mid[index], self.radius[index])

    def ravel(self) -> Enclosure:
        """The entries as a vector, in row-major order."""
        return Enclosure(self.mid.ravel(), self.radius.ravel())

    def transposed(self) -> Enclosure:
        """The array with its axes reversed."""
        return Enclosure(self.mid.T, self.radius.T)

    @quietly
    def scaled(self, powers_of_two: Floats) -> Enclosure:
        """The product with powers of two, which is quick and, but for over- or underflow, exact."""
        mid = self.mid * powers_of_two
        radius = self.radius * powers_of_two
        is_exact = (mid / powers_of_two == self.mid) & (radius / powers_of_two == self.radius)
        return Enclosure(mid, radius) if is_exact.all() else self * Enclosure.exact(powers_of_two)

    def __neg__(self) -> Enclosure:
        return Enclosure(-self.mid, self.radius)

    @quietly
    def __add__(self, other: Enclosure) -> Enclosure:
        total, error = _two_sum(self.mid, other.mid)
        return Enclosure(total, (np.abs(error) + self.radius + other.radius) * _SLACK)

    def __sub__(self, other: Enclosure) -> Enclosure:
        return self + -other

    @quietly
    def __mul__(self, other: Enclosure) -> Enclosure:
        product = self.mid * other.mid
        radius = _product_error(self.mid, other.mid, product)
        if self.radius.any():
            radius = radius + _product_above(self.radius, np.abs(other.mid) + other.radius)
        if other.radius.any():
            radius = radius + _product_above(other.radius, np.abs(self.mid))
        return Enclosure(product, radius * _SLACK)

    @quietly
    def __truediv__(self, other: Enclosure) -> Enclosure:
        """The quotient; its radius is infinite where the divisor may be zero."""
        quotient = self.mid / other.mid
        remainder = (self - Enclosure.exact(quotient) * other).magnitude
        divisor = np.maximum(other.lower, -other.upper)
        radius = np.where(remainder == 0, 0.0, remainder / divisor * _SLACK + UNDERFLOW)
        return Enclosure(quotient, np.where(divisor > 0, radius, np.inf))

    @quietly
    def sqrt(self) -> Enclosure:
        """The square root of the part that is not negative."""
        lower, upper = (np.sqrt(end.clip(min=0)) for end in (self.lower, self.upper))
        above = np.where(upper == 0, 0.0, np.nextafter(upper, np.inf))
        return Enclosure.between(np.nextafter(lower, 0), above)

    @property
    @quietly
    def upper(self) -> Floats:
        """Doubles that are at least the numbers; infinity where nothing is known."""
        total, error = _two_sum(self.mid, self.radius)
        rounded = np.where(error > 0, np.nextafter(total, np.inf), total)
        return np.where(np.isfinite(error), rounded, np.inf)

    @property
    def lower(self) -> Floats:
        """Doubles that are at most the numbers; minus infinity where nothing is known."""
        return 0.0 - (-self).upper

    @property
    def magnitude(self) -> Floats:
        """An upper bound on the absolute value."""
        return Enclosure(np.abs(self.mid), self.radius).upper

    @quietly
    def sum_by(self, groups: Ints, count: int) -> Enclosure:
        """Add up the entries in each of `count` groups, to about twice the working precision."""
        longest = int(np.bincount(groups).max(initial=0))
        radius = sum_by(groups, self.radius, count) * (1 + gamma(longest))
        leading, rest = _sum_leading_bits(self.mid, groups, count)
        if not rest.any():
            return Enclosure(leading, radius)
        following, rest = _sum_leading_bits(rest, groups, count)
        neglected = sum_by(groups, np.abs(rest), count) * (1 + gamma(longest))
        return Enclosure(leading, radius) + Enclosure(following, neglected)

    def sum(self) -> Enclosure:
        """The sum of all entries, to about twice the working precision."""
        return self.ravel().sum_by(np.zeros(self.mid.size, dtype=np.int64), 1)[0]


@quietly
def product_bounds(
    left: tuple[Floats, Floats], right: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Multiply intervals given as (lower, upper), whose ends may be infinite."""
    first = np.stack([left[0], left[0], left[1], left[1]])
    second = np.stack([right[0], right[1], right[0], right[1]])
    corners = Enclosure.exact(first) * Enclosure.exact(second)
    # The sign of a product is known even when its size overflows or underflows.
    signs = np.sign(first) * np.sign(second)
    lower = np.where(signs >= 0, np.maximum(corners.lower, 0), corners.lower)
    upper = np.where(signs <= 0, np.minimum(corners.upper, 0), corners.upper)
    known = (signs == 0) | (np.isinf(first) | np.isinf(second)) & ~np.isnan(signs)
    limits = np.where(signs == 0, 0.0, signs * np.inf)
    lower = np.where(known, limits, lower)
    upper = np.where(known, limits, upper)
    return lower.min(axis=0), upper.max(axis=0)


def _two_sum(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Knuth: left + right equals total + error exactly."""
    total = left + right
    right_part = total - left
    return total, (left - (total - right_part)) + (right - right_part)


def _split(values: Floats) -> tuple[Floats, Floats]:
    """Veltkamp: two halves of at most 26 bits each."""
    scaled = _SPLITTER * values
    high = scaled - (scaled - values)
    return high, values - high


def _product_error(left: Floats, right: Floats, product: Floats) -> Floats:
    """Dekker's exact error of a product, or the a priori bound where that over- or underflows."""
    left_high, left_low = _split(left)
    right_high, right_low = _split(right)
    error = np.abs(
        left_low * right_low
        - (((product - left_high * right_high) - left_low * right_high) - left_high * right_low)
    )
    size = np.abs(product)
    reliable = (size > _SMALLEST_EXACT_PRODUCT) & np.isfinite(error)
    if reliable.all():
        return error
    a_priori = np.where((left == 0) | (right == 0), 0.0, 2 * UNIT_ROUNDOFF * size + UNDERFLOW)
    return np.where(reliable, error, a_priori)


def _product_above(left: Floats, right: Floats) -> Floats:
    """The product of nonnegative numbers, kept from underflowing to zero."""
    return np.where((left == 0) | (right == 0), 0.0, left * right + UNDERFLOW)


def _sum_leading_bits(values: Floats, groups: Ints, count: int) -> tuple[Floats, Floats]:
    """Rump's extraction: exact group sums of the values' leading bits, and the bits left over.

    Adding and subtracting a power of two above the group's absolute sum rounds each value to
    one grid, on which every partial sum is representable.
    """
    sizes = sum_by(groups, np.abs(values), count)
    pivots = np.where(np.isfinite(sizes), np.ldexp(2.0, np.frexp(sizes)[1]), np.nan)[groups]
    leading = (pivots + values) - pivots
    return sum_by(groups, leading, count), values - leading
