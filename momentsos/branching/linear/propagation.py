"""Finding the steps of a `Propagation`: reasons take turns until none shrinks the box enough."""

import math

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.implications import by_reason, raise_side, side_bounds
from momentsos.proof.trees.lifting import Lifting, Rows
from momentsos.proof.trees.linear import Propagation
from momentsos.runtime.jit import kernel

_CUTOFF_REASON = 1
_LEAST_GAIN = 0.02
"""A step is taken if it cuts off this share of a real column's range."""
_VISITS = 8
"""For each reason, on average. A cycle of reasons could otherwise shrink a box for ever."""
_LARGEST_BOUND = 1e60
_SECONDS_PER_CALL = 2.5e-5
_SECONDS_PER_TERM = 6e-8


class Propagator:
    """For the cases of one lifting, which must have all the problem's monomials as columns."""

    def __init__(self, lifting: Lifting) -> None:
        rows = lifting.rows
        self.lifting = lifting
        self.seconds = 0.0
        """The estimated time of all its work."""
        row_count = len(rows.starts) - 1
        count = lifting.count
        owners = np.repeat(np.arange(row_count), np.diff(rows.starts))
        # A row that must be nonnegative depends on the upper bounds of its positive terms.
        helping = rows.columns + np.where(rows.highs > 0, count, 0)
        hindering = (helping + count) % (2 * count)
        is_above = owners > 0
        is_below = (owners == 0) | (owners >= rows.first_equality)
        of_products = np.hstack([rows.products, rows.products + count])
        product_reasons = np.repeat(2 * row_count + np.arange(len(of_products)), 6)
        sides = np.concatenate([helping[is_above], hindering[is_below], of_products.ravel()])
        reasons = np.concatenate([2 * owners[is_above], 2 * owners[is_below] + 1, product_reasons])
        shape = 2 * count, 2 * row_count + len(of_products)
        watchers = sparse.csr_array((np.ones(len(sides)), (sides, reasons)), shape)
        self._starts = watchers.indptr.astype(np.int64)
        self._reasons = watchers.indices.astype(np.int64)
        self.all_sides = np.arange(2 * count)

    def __call__(self, case: Case, changed: Ints, cutoff: float) -> Propagation | None:
        """What follows from the sides that have changed, and from the cutoff; None for nothing."""
        watchers = self._starts, self._reasons
        sides, bounds, reasons, work = _propagate(
            self.lifting.rows, *watchers, case.lower.copy(), case.upper.copy(), changed, cutoff
        )
        self.seconds += _SECONDS_PER_CALL + _SECONDS_PER_TERM * work
        if not len(sides):
            return None
        return Propagation(
            cutoff if _CUTOFF_REASON in reasons else math.inf, sides, bounds, reasons
        )


@kernel()
def is_gain(lower: Floats, upper: Floats, steps: Floats, side: int, bound: float) -> bool:
    """Whether a bound on a side is worth a step."""
    column = side if side < len(lower) else side - len(lower)
    old = lower[column] if side < len(lower) else -upper[column]
    if not (bound > old and abs(bound) < _LARGEST_BOUND):
        return False
    width = upper[column] - lower[column]
    if old == -math.inf or old < 0 <= bound or bound - old > width:
        return True
    if steps[column] and width < 1e4:
        return True
    if width == math.inf:
        return bool(bound - old > 10 * _LEAST_GAIN * abs(old))
    return bool(bound - old > _LEAST_GAIN * width and width > 1e-10 * abs(old))


@kernel()
def gains(known: Floats, lower: Floats, upper: Floats, steps: Floats) -> tuple[Ints, Floats]:
    """The sides whose known bounds are worth a step, and those bounds."""
    sides = np.empty(len(known), np.int64)
    bounds = np.empty(len(known))
    count = 0
    for side, bound in enumerate(known):
        if is_gain(lower, upper, steps, side, bound):
            sides[count] = side
            bounds[count] = bound
            count += 1
    return sides[:count].copy(), bounds[:count].copy()


@kernel()
def _propagate(
    rows: Rows,
    starts: Ints,
    watchers: Ints,
    lower: Floats,
    upper: Floats,
    changed: Ints,
    cutoff: float,
) -> tuple[Ints, Floats, Ints, int]:
    count = len(lower)
    first_product = 2 * (len(rows.starts) - 1)
    reason_count = first_product + len(rows.products)
    known = side_bounds(lower, upper)
    room = 4 * _VISITS * count
    sides = np.empty(room + len(changed), np.int64)
    bounds = np.empty(room + len(changed))
    reasons = np.empty(room + len(changed), np.int64)
    first = taken = len(changed)
    for place, side in enumerate(changed):
        sides[place] = side
    queue = np.empty(reason_count, np.int64)
    is_queued = np.zeros(reason_count, np.bool_)
    queue[0] = _CUTOFF_REASON
    is_queued[_CUTOFF_REASON] = True
    head = announced = work = 0
    tail = 1
    is_empty = False
    while not is_empty and head < _VISITS * reason_count + 100:
        for side in sides[announced:taken]:
            for reason in watchers[starts[side] : starts[side + 1]]:
                if not is_queued[reason]:
                    is_queued[reason] = True
                    queue[tail % reason_count] = reason
                    tail += 1
        announced = taken
        if head == tail:
            break
        reason = queue[head % reason_count]
        is_queued[reason] = False
        head += 1
        by_reason(rows, known, lower, upper, reason, cutoff)
        if reason < first_product:
            columns = rows.columns[rows.starts[reason // 2] : rows.starts[reason // 2 + 1]]
        else:
            columns = rows.products[reason - first_product]
        work += len(columns) + 3
        for column in columns:
            for side in (column, count + column):
                bound = known[side]
                may_step = taken < len(sides) and not is_empty
                if may_step and is_gain(lower, upper, rows.steps, side, bound):
                    is_empty = raise_side(lower, upper, side, bound)
                    sides[taken] = side
                    bounds[taken] = bound
                    reasons[taken] = reason
                    taken += 1
                # A bound that was passed over must not be put down to a later reason.
                known[side] = lower[column] if side < count else -upper[column]
    return sides[first:taken].copy(), bounds[first:taken].copy(), reasons[first:taken].copy(), work
