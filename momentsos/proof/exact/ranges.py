"""Exact ranges of terms over a box, whose sides may be infinite."""

import math
from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from itertools import groupby
from typing import TypeVar

from momentsos.proof.exact.polynomials import Monomial, Number, Poly

Interval = tuple[Number, Number]
Box = dict[int, Interval]
"""By symbol. Finite ends are never floats."""

Factor = TypeVar("Factor", Number, float)

_BITS = 96


def exactly(value: float) -> Number:
    """A double as a fraction, unless it is infinite."""
    return Fraction(value) if math.isfinite(value) else value


def is_infinite(value: Number) -> bool:
    """Whether an end of an interval is infinite; a finite one is never a float."""
    return isinstance(value, float)


def above(value: Number) -> Number:
    """Rounded up to far more bits than a double has, which keeps repeated division cheap."""
    if isinstance(value, float):
        return value
    unit = Fraction(2) ** (_exponent(value) - _BITS)
    return math.ceil(value / unit) * unit


def below(value: Number) -> Number:
    """Rounded down to far more bits than a double has."""
    return -above(-value)


def root_above(value: Fraction, power: int) -> Fraction:
    """An upper bound on a root of a nonnegative number."""
    unit = Fraction(2) ** (_exponent(value) // power - _BITS)
    whole = math.ceil(value / unit**power)
    root = 0
    for bit in reversed(range(_BITS + 3)):
        if (root | 1 << bit) ** power < whole:
            root |= 1 << bit
    return (root + 1) * unit if whole else Fraction(0)


def _exponent(value: Fraction) -> int:
    return value.numerator.bit_length() - value.denominator.bit_length()


def times(a: Factor, b: Factor) -> Factor:
    """A product in which a float is infinite, and zero times that is zero."""
    if not a or not b:
        return 0
    if isinstance(a, float) or isinstance(b, float):
        return math.inf if (a > 0) == (b > 0) else -math.inf
    return a * b


def term_range(coefficient: Interval, monomial: Monomial, box: Mapping[int, Interval]) -> Interval:
    """The least and the greatest value of a term over the box."""
    low, high = coefficient
    for symbol, repeats in groupby(monomial):
        ends = box[symbol]
        power = len(list(repeats))
        if power % 2 == 0:
            ends = max(ends[0], -ends[1], 0), max(-ends[0], ends[1])
        if power > 1:
            ends = ends[0] ** power, ends[1] ** power
        corners = [times(a, b) for a in (low, high) for b in ends]
        low = min(corners)
        high = max(corners)
    return low, high


def floor_of(poly: Poly, box: Box) -> tuple[Fraction, list[Monomial]]:
    """The sum of the terms' least values, and apart from it the terms that have none."""
    used = {symbol: box[symbol] for symbol in poly.symbols}
    # Over one denominator, the work on each term is in integers.
    finite = (end for ends in used.values() for end in ends if not isinstance(end, float))
    common = math.lcm(*{end.denominator for end in finite})
    whole: Box = {symbol: (_over(a, common), _over(b, common)) for symbol, (a, b) in used.items()}
    by_degree = defaultdict[int, int](int)
    unbounded = []
    for monomial in poly.monomials:
        low = term_range(poly.ends(monomial), monomial, whole)[0]
        if is_infinite(low):
            unbounded.append(monomial)
        else:
            by_degree[len(monomial)] += int(low)
    parts = (Fraction(total, common**degree) for degree, total in by_degree.items())
    return sum(parts, Fraction(0)) / poly.denominator, unbounded


def _over(end: Number, denominator: int) -> Number:
    return end if isinstance(end, float) else int(end * denominator)
