"""Compiled: the bounds on columns that one row or one product implies on a box.

Of N columns, side i is z_i and side N + i is -z_i, so that every bound is a lower bound.
Each function raises entries of `known`, which has one for each side.
"""

import math

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.proof.trees.lifting import Rows
from momentsos.rigorous.directed import (
    greatest_product,
    product_above,
    quotient_above,
    root_above,
    root_below,
    sum_above,
)
from momentsos.runtime.jit import kernel

_LARGEST_INTEGER = 2.0**52
"""Up to this size, the next odd number is computed exactly."""


@kernel()
def _offer(steps: Floats, known: Floats, side: int, bound: float) -> None:
    """Round a bound up to a value that the column can take, and keep it if it is the best."""
    if not known[side] < bound < math.inf:
        return
    step = steps[side if side < len(steps) else side - len(steps)]
    if step and abs(bound) <= _LARGEST_INTEGER:
        bound = np.ceil(bound)
        if step == 2 and bound % 2 == 0:
            bound += 1
    known[side] = bound


@kernel()
def _by_term(
    steps: Floats, known: Floats, column: int, low: float, high: float, least: float
) -> None:
    """From a * z >= least, for some a from low to high."""
    side = column
    if high <= 0:
        side += len(steps)
        low, high = -high, -low
    divisor = high if least > 0 else low
    if low >= 0 and divisor > 0 and abs(least) < math.inf:
        _offer(steps, known, side, -quotient_above(-least, divisor))


@kernel()
def by_row(
    steps: Floats,
    known: Floats,
    lower: Floats,
    upper: Floats,
    columns: Ints,
    lows: Floats,
    highs: Floats,
    sign: float,
    offset: float,
) -> None:
    """From offset + sign * row >= 0: each term is at least minus the most that the others give."""
    total = offset
    unbounded = -1
    for term, column in enumerate(columns):
        low, high = (lows[term], highs[term]) if sign > 0 else (-highs[term], -lows[term])
        top = greatest_product(low, high, lower[column], upper[column])
        if top < math.inf:
            total = sum_above(total, top)
        elif unbounded < 0:
            unbounded = term
        else:
            return
    for term, column in enumerate(columns):
        low, high = (lows[term], highs[term]) if sign > 0 else (-highs[term], -lows[term])
        if term == unbounded:
            _by_term(steps, known, column, low, high, -total)
        elif unbounded < 0 and total <= max(high, -low) * (upper[column] - lower[column]):
            top = greatest_product(low, high, lower[column], upper[column])
            _by_term(steps, known, column, low, high, -sum_above(total, -top))


@kernel()
def by_product(
    steps: Floats, known: Floats, lower: Floats, upper: Floats, a: int, b: int, w: int
) -> None:
    """From a * b = w, in both directions."""
    count = len(steps)
    if a != b:
        _offer(steps, known, w, -greatest_product(-upper[a], -lower[a], lower[b], upper[b]))
        _offer(steps, known, count + w, -greatest_product(lower[a], upper[a], lower[b], upper[b]))
        for factor, other in ((a, b), (b, a)):
            _by_term(steps, known, factor, lower[other], upper[other], lower[w])
            _by_term(steps, known, factor, -upper[other], -lower[other], -upper[w])
        return
    nearest = max(lower[a], -upper[a], 0.0)
    farthest = max(-lower[a], upper[a])
    _offer(steps, known, w, -product_above(-nearest, nearest))
    _offer(steps, known, count + w, -product_above(farthest, farthest))
    reach = root_above(max(upper[w], 0.0))
    _offer(steps, known, a, -reach)
    _offer(steps, known, count + a, -reach)
    if lower[w] > 0:
        hole = root_below(lower[w])
        if lower[a] > -hole:
            _offer(steps, known, a, hole)
        if upper[a] < hole:
            _offer(steps, known, count + a, hole)


@kernel()
def by_reason(
    rows: Rows, known: Floats, lower: Floats, upper: Floats, reason: int, cutoff: float
) -> None:
    """From one of the reasons that `Propagation` numbers. Any other number implies nothing."""
    count = len(rows.starts) - 1
    row = reason // 2
    is_negated = reason % 2 == 1
    if row >= count:
        if reason - 2 * count < len(rows.products):
            a, b, w = rows.products[reason - 2 * count]
            by_product(rows.steps, known, lower, upper, a, b, w)
    elif reason == 1 or row >= (rows.first_equality if is_negated else 1):
        part = slice(rows.starts[row], rows.starts[row + 1])
        sign = -1.0 if is_negated else 1.0
        offset = cutoff if row == 0 else 0.0
        terms = rows.columns[part], rows.lows[part], rows.highs[part]
        by_row(rows.steps, known, lower, upper, *terms, sign, offset)


@kernel()
def side_bounds(lower: Floats, upper: Floats) -> Floats:
    """The bounds that the box gives."""
    known = np.empty(2 * len(lower))
    for column in range(len(lower)):
        known[column] = lower[column]
        known[len(lower) + column] = -upper[column]
    return known


@kernel()
def raise_side(lower: Floats, upper: Floats, side: int, bound: float) -> bool:
    """Give a side of the box this bound, if that is better. Says whether the box is then empty."""
    column = side if side < len(lower) else side - len(lower)
    if side < len(lower):
        lower[column] = max(lower[column], bound)
    else:
        upper[column] = min(upper[column], 0.0 - bound)
    return bool(lower[column] > upper[column])


INVALID, NARROWED, EMPTIED = range(3)


@kernel()
def replay(
    rows: Rows,
    lower: Floats,
    upper: Floats,
    cutoff: float,
    sides: Ints,
    bounds: Floats,
    reasons: Ints,
) -> int:
    """Take the steps of a `Propagation` in place, each once its reason is seen to imply it."""
    if not len(sides) == len(bounds) == len(reasons):
        return INVALID
    known = side_bounds(lower, upper)
    for step, side in enumerate(sides):
        if not 0 <= side < len(known):
            return INVALID
        if not bounds[step] <= known[side]:
            by_reason(rows, known, lower, upper, reasons[step], cutoff)
        if not bounds[step] <= known[side]:
            return INVALID
        if raise_side(lower, upper, side, bounds[step]):
            return EMPTIED
    return NARROWED


@kernel()
def narrow(known: Floats, lower: Floats, upper: Floats, sides: Ints, bounds: Floats) -> int:
    """Raise these sides in place, if no bound is better than the one that is known."""
    if len(sides) != len(bounds):
        return INVALID
    for step, side in enumerate(sides):
        if not (0 <= side < len(known) and bounds[step] <= known[side]):
            return INVALID
        if raise_side(lower, upper, side, bounds[step]):
            return EMPTIED
    return NARROWED
