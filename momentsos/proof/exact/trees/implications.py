"""The bound on a side that one linear inequality, or one product, implies on a box."""

import math
from fractions import Fraction

from momentsos.proof.exact.outcomes import require
from momentsos.proof.exact.polynomials import Number
from momentsos.proof.exact.ranges import is_infinite, times
from momentsos.proof.exact.state import Record
from momentsos.proof.exact.trees.cases import Case, Lifting, over_one_denominator

End = int | float
"""A numerator, or an infinite float."""

_ROOT_BITS = 64
"""A square root gets at least this many, which is more than a double has."""
_STEPS_PER_COLUMN = 1.0
_STEPS_PER_TERM = 1.5


class WholeBox:
    """A case's box while a deduction shrinks it. Its ends, and the deduction's cutoff and bounds,
    are whole multiples of 1 / `unit`, so that all sums are of integers."""

    def __init__(self, lifting: Lifting, case: Case, deduction: Record) -> None:
        self.lifting = lifting
        self.count = len(case.lower)
        lifting.ring.spend(20 + _STEPS_PER_COLUMN * self.count)
        self.sides = case.lower + [-end for end in case.upper]
        """The lower bound of each side, as a double."""
        self.is_empty = False
        self._start = case
        self._cutoff = deduction["cutoff"]
        doubles = {*self.sides, *deduction["bounds"].tolist(), self._cutoff}
        finite = list(filter(math.isfinite, doubles))
        numerators, self.unit = over_one_denominator(finite)
        self._whole: dict[float, End] = {math.inf: math.inf, -math.inf: -math.inf}
        self._whole.update(zip(finite, numerators, strict=True))
        self.cutoff = self._whole[self._cutoff]

    def opposite(self, side: int) -> int:
        """The side that is the negative of this one."""
        return (side + self.count) % (2 * self.count)

    def ends(self, side: int) -> tuple[End, End]:
        """The numerators of the least and the greatest value of a side, or of a column."""
        return self._whole[self.sides[side]], -self._whole[self.sides[side - self.count]]

    def has(self, side: int, bound: float) -> bool:
        """Whether the side is known to be at least this bound."""
        require(0 <= side < len(self.sides), "an index is out of range")
        return bound <= self.sides[side]

    def reaches(self, side: int, least: Number, bound: float) -> bool:
        """Whether each value that a side can take from `least` on is at least the bound."""
        if isinstance(least, float):
            return least > 0
        return self.lifting.next_value(side % self.count, least) >= bound

    def raise_side(self, side: int, bound: float) -> None:
        """Take one of the deduction's bounds, once it has been proved."""
        self.sides[side] = max(self.sides[side], bound)
        self.is_empty |= self.sides[side] > -self.sides[self.opposite(side)]

    def case(self) -> Case:
        """With the box as it now is, and the deduction's cutoff."""
        upper = [-end for end in self.sides[self.count :]]
        floor = math.inf if self.is_empty else self._start.floor
        return Case(self.sides[: self.count], upper, floor, min(self._start.cutoff, self._cutoff))


class Inequality:
    """A linear form that is at least 0, or at least minus the cutoff, on the box as it is now."""

    def __init__(
        self, box: WholeBox, terms: dict[int, tuple[int, int]], denominator: int, has_cutoff: bool
    ) -> None:
        box.lifting.ring.spend(5 + _STEPS_PER_TERM * len(terms))
        self.box = box
        self.terms = terms
        self.denominator = denominator
        self.offset = times(denominator, box.cutoff) if has_cutoff else 0
        self.tops = {column: _greatest(*ends, *box.ends(column)) for column, ends in terms.items()}
        self.unbounded = {column for column, top in self.tops.items() if isinstance(top, float)}
        self.total = sum(top for top in self.tops.values() if isinstance(top, int))

    @property
    def most(self) -> Number:
        """The greatest value of the form."""
        if self.unbounded:
            return math.inf
        return Fraction(self.total, self.denominator * self.box.unit)

    def side(self, side: int) -> Number:
        """A lower bound on a side, as its term is at least minus the most that the rest gives."""
        is_upper, column = divmod(side, self.box.count)
        if not self.unbounded <= {column} or isinstance(self.offset, float):
            return -math.inf
        top = self.tops.get(column, 0)
        rest = self.offset + self.total - (top if isinstance(top, int) else 0)
        low, high = self.terms.get(column, (0, 0))
        least = _least_factor(-high, -low, -rest) if is_upper else _least_factor(low, high, -rest)
        return least if is_infinite(least) else least / self.box.unit


def side_by_product(box: WholeBox, side: int, a: int, b: int, w: int) -> Number:
    """A lower bound on a side, from a * b = w."""
    is_upper, column = divmod(side, box.count)
    found: list[Number] = [-math.inf]
    if column == w:
        found.append(_side_of_product(box, bool(is_upper), a, b))
    if column == a == b:
        found.append(_side_of_root(box, side, w))
    elif column in (a, b):
        other = b if column == a else a
        low, high = box.ends(box.opposite(other) if is_upper else other)  # the side times it is w
        least, most = box.ends(w)
        found += [_least_factor(low, high, least), _least_factor(-high, -low, -most)]
    return max(found)


def _side_of_product(box: WholeBox, is_upper: bool, a: int, b: int) -> Number:
    lower, upper = box.ends(a)
    if is_upper:
        least = -_greatest(lower, upper, *box.ends(b))
    elif a == b:
        least = max(lower, -upper, 0) ** 2
    else:
        least = -_greatest(-upper, -lower, *box.ends(b))
    return least if isinstance(least, float) else Fraction(least, box.unit**2)


def _side_of_root(box: WholeBox, side: int, square: int) -> Number:
    """It is at least minus the largest root, and is beyond the smallest unless it can be below."""
    least, most = box.ends(square)
    lower, _ = box.ends(side)
    scale = box.unit << 2 * _ROOT_BITS
    if isinstance(least, int) and least > 0 and (lower >= 0 or lower**2 < least * box.unit):
        return Fraction(math.isqrt(least * scale), box.unit << _ROOT_BITS)
    if isinstance(most, float):
        return -math.inf
    root = math.isqrt(most * scale - 1) + 1 if most > 0 else 0
    return Fraction(-root, box.unit << _ROOT_BITS)


def _greatest(low: End, high: End, lower: End, upper: End) -> End:
    """Of a * z, for a from low to high and z from lower to upper."""
    if low == high:
        return times(low, upper if low > 0 else lower)
    return max(times(low, lower), times(low, upper), times(high, lower), times(high, upper))


def _least_factor(low: End, high: End, least: End) -> Number:
    """A lower bound on z, if a * z >= least for some a from low to high."""
    if low < 0 or isinstance(least, float):
        return -math.inf
    divisor = high if least > 0 else low
    if not divisor:
        return math.inf if least > 0 else -math.inf
    return Fraction(0) if isinstance(divisor, float) else Fraction(least, divisor)
