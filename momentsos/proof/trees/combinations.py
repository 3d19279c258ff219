"""Compiled: the linear inequalities that hold on a case, and weighted sums of them.

The inequalities are numbered. First come the problem's rows, of which 0 is the objective. Then
each product a * b = w has four envelopes (McCormick's), which multiply a bound on a by one on b:
lower and lower, upper and lower, lower and upper, upper and upper. Last come the cuts.
"""

import math
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.proof.trees.implications import by_row, side_bounds
from momentsos.proof.trees.lifting import Rows
from momentsos.rigorous.directed import greatest_product, product_above, sum_above
from momentsos.runtime.jit import kernel


class Cuts(NamedTuple):
    """Linear forms v in the columns. Each says that v^2 >= 0, or if whole that v (v - 1) >= 0."""

    starts: Ints
    columns: Ints
    coefficients: Floats
    is_whole: Bools


class Sum(NamedTuple):
    """A linear form with an interval of coefficients for each column."""

    lows: Floats
    highs: Floats


@kernel()
def _add(total: Sum, column: int, weight: float, low: float, high: float) -> None:
    """Add the weight times a coefficient from low to high."""
    if weight < 0:
        low, high = high, low
    total.lows[column] = -sum_above(-total.lows[column], product_above(-weight, low))
    total.highs[column] = sum_above(total.highs[column], product_above(weight, high))


@kernel()
def _add_product(total: Sum, column: int, weight: float, left: float, right: float) -> None:
    _add(total, column, weight, -product_above(-left, right), product_above(left, right))


@kernel()
def pair_column(rows: Rows, a: int, b: int) -> int:
    """The column of a * b, or -1 if the lifting has none."""
    if a == rows.constant or b == rows.constant:
        return a + b - rows.constant
    key = min(a, b) * len(rows.steps) + max(a, b)
    place = np.searchsorted(rows.pair_keys, key)
    is_found = place < len(rows.pair_keys) and rows.pair_keys[place] == key
    return int(rows.pair_columns[place]) if is_found else -1


@kernel()
def envelope(lower: Floats, upper: Floats, a: int, b: int, corner: int) -> tuple[float, ...]:
    """The sign s and the ends p and q for which s (a - p) (b - q) >= 0."""
    p = upper[a] if corner % 2 else lower[a]
    q = upper[b] if corner // 2 else lower[b]
    return (-1.0 if corner == 1 or corner == 2 else 1.0), p, q


@kernel()
def _add_envelope(
    total: Sum, rows: Rows, lower: Floats, upper: Floats, number: int, weight: float
) -> bool:
    a, b, w = rows.products[number // 4]
    sign, p, q = envelope(lower, upper, a, b, number % 4)
    if abs(p) == math.inf or abs(q) == math.inf:
        return False
    _add(total, w, sign * weight, 1.0, 1.0)
    _add(total, a, sign * weight, -q, -q)
    _add(total, b, sign * weight, -p, -p)
    _add_product(total, rows.constant, sign * weight, p, q)
    return True


@kernel()
def _add_cut(total: Sum, rows: Rows, cuts: Cuts, number: int, weight: float) -> bool:
    start = cuts.starts[number]
    end = cuts.starts[number + 1]
    if not 0 <= start <= end <= len(cuts.columns):
        return False
    for term in range(start, end):
        column = cuts.columns[term]
        coefficient = cuts.coefficients[term]
        if not (0 <= column < len(rows.steps) and abs(coefficient) < math.inf):
            return False
        if cuts.is_whole[number]:
            if not rows.steps[column] or coefficient != np.floor(coefficient):
                return False
            _add(total, column, -weight, coefficient, coefficient)
        for other in range(start, term + 1):
            product = pair_column(rows, column, cuts.columns[other])
            if product < 0:
                return False
            for _ in range(1 if other == term else 2):
                _add_product(total, product, weight, coefficient, cuts.coefficients[other])
    return True


@kernel()
def combine(
    rows: Rows, lower: Floats, upper: Floats, cuts: Cuts, numbers: Ints, weights: Floats, total: Sum
) -> bool:
    """Add up weighted inequalities, and say whether each holds and has a weight of its sign.

    The objective may have the weight -1, once. The sum is at least -cost then, and else 0.
    """
    row_count = len(rows.starts) - 1
    first_cut = row_count + 4 * len(rows.products)
    sizes_match = len(numbers) == len(weights) and len(cuts.starts) == len(cuts.is_whole) + 1
    if not sizes_match or len(cuts.columns) != len(cuts.coefficients):
        return False
    for place, number in enumerate(numbers):
        weight = weights[place]
        if number == 0:
            is_allowed = place == 0 and weight == -1
        else:
            is_allowed = weight >= 0 or rows.first_equality <= number < row_count
        is_listed = 0 <= number < first_cut + len(cuts.is_whole)
        if not (is_allowed and is_listed and abs(weight) < math.inf):
            return False
        if number < row_count:
            for term in range(rows.starts[number], rows.starts[number + 1]):
                _add(total, rows.columns[term], weight, rows.lows[term], rows.highs[term])
        elif number < first_cut:
            if not _add_envelope(total, rows, lower, upper, number - row_count, weight):
                return False
        elif not _add_cut(total, rows, cuts, number - first_cut, weight):
            return False
    return True


@kernel()
def conclude(
    rows: Rows,
    lower: Floats,
    upper: Floats,
    cuts: Cuts,
    numbers: Ints,
    weights: Floats,
    cutoff: float,
) -> tuple[bool, float, Floats]:
    """Whether a combination holds, the floor that it proves, and the bounds that it implies."""
    count = len(lower)
    total = Sum(np.zeros(count), np.zeros(count))
    known = side_bounds(lower, upper)
    if not combine(rows, lower, upper, cuts, numbers, weights, total):
        return False, -math.inf, known
    top = 0.0
    for column in range(count):
        most = greatest_product(
            total.lows[column], total.highs[column], lower[column], upper[column]
        )
        top = sum_above(top, most)
    has_objective = len(numbers) > 0 and numbers[0] == 0
    offset = cutoff if has_objective else 0.0
    by_row(rows.steps, known, lower, upper, np.arange(count), total.lows, total.highs, 1.0, offset)
    if has_objective:
        return True, -top, known
    return True, (math.inf if top < 0 else -math.inf), known
