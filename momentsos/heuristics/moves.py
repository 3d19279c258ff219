"""Compiled searches over whole numbers: propagate-and-fix, and a descent by ejection chains.

They only propose points, so nothing here is rounded outward.
"""

import math
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.runtime.jit import kernel


class Table(NamedTuple):
    """A `System`, indexed by row and by variable. Row 0 is the objective."""

    starts: Ints
    """Row r has the terms from starts[r] to starts[r + 1]."""
    owners: Ints
    factors: Ints
    """One sorted row for each term. The padding, -1, comes first."""
    coefficients: Floats
    is_equality: Bools
    holder_starts: Ints
    holders: Ints
    """The terms that mention each variable, ascending."""
    steps: Floats
    """The distance between two values of each variable; 0 if it is real."""
    tolerance: float
    """A violation of this relative size is taken for rounding error."""
    least_shrinking: float
    """The share of its width that a real variable's interval must lose to be worth narrowing."""
    longest_chain: int
    call_work: int
    """What trying a move costs besides its terms. Work is counted in visits of a term."""


@kernel()
def _term_range(
    table: Table, term: int, skipped: int, lower: Floats, upper: Floats
) -> tuple[float, float]:
    """The range of a term without its factors of one variable."""
    low = table.coefficients[term]
    high = low
    place = table.factors.shape[1] - 1
    while place >= 0 and table.factors[term, place] >= 0:
        variable = table.factors[term, place]
        place -= 1
        if variable == skipped:
            continue
        least = lower[variable]
        most = upper[variable]
        if place >= 0 and table.factors[term, place] == variable:
            place -= 1
            nearest = max(least, -most, 0.0)
            most = max(least * least, most * most)
            least = nearest * nearest
        corners = (low * least, low * most, high * least, high * most)
        low = math.inf
        high = -math.inf
        for corner in corners:
            product = 0.0 if math.isnan(corner) else corner
            low = min(low, product)
            high = max(high, product)
    return low, high


@kernel()
def _negated(low: float, high: float) -> tuple[float, float]:
    return -high, -low


@kernel()
def _implied(
    table: Table, term: int, place: int, low: float, high: float, lower: Floats, upper: Floats
) -> tuple[float, float]:
    """The interval of a term's factor, given that the term lies between `low` and `high`."""
    variable = table.factors[term, place]
    power = 0
    for other in range(table.factors.shape[1]):
        if table.factors[term, other] == variable:
            power += 1
    least, most = _term_range(table, term, variable, lower, upper)
    if most < 0:
        least, most = _negated(least, most)
        low, high = _negated(low, high)
    if power > 2 or not 0 < least < math.inf:
        return -math.inf, math.inf
    low /= least if low < 0 else most
    high /= least if high > 0 else most
    if power == 1:
        return low, high
    high = math.sqrt(max(high, 0.0))
    return (math.sqrt(low) if low > 0 and lower[variable] >= 0 else -high), high


@kernel()
def _narrow(
    table: Table, variable: int, low: float, high: float, lower: Floats, upper: Floats
) -> bool:
    """Whether the variable's interval has shrunk. It keeps a value: the rows tell of conflicts."""
    least = lower[variable]
    most = upper[variable]
    step = table.steps[variable]
    if step > 0:
        # Spins are odd, and other whole numbers have a step of 1.
        offset = step - 1
        slack = math.sqrt(table.tolerance)
        low = offset + step * np.ceil((low - offset) / step - slack)
        high = offset + step * np.floor((high - offset) / step + slack)
    low = min(low, most) if low > least else least
    high = max(high, low) if high < most else most
    is_closed = math.isinf(low) != math.isinf(least) or math.isinf(high) != math.isinf(most)
    share = 1.0 if step > 0 else 1 - table.least_shrinking
    if not (is_closed or high - low < share * (most - least)):
        return False
    lower[variable] = low
    upper[variable] = high
    return True


@kernel()
def _mark(table: Table, variable: int, is_due: Bools) -> None:
    for holder in range(table.holder_starts[variable], table.holder_starts[variable + 1]):
        is_due[table.owners[table.holders[holder]]] = True


@kernel()
def _propagate(table: Table, lower: Floats, upper: Floats, is_due: Bools, work: Ints) -> bool:
    """Narrow the box by the rows that are due, and by those that this affects. False if empty."""
    for _ in range(4 * table.longest_chain):
        has_changed = False
        work[0] += len(is_due) // 16
        for row in range(1, len(is_due)):
            if not is_due[row]:
                continue
            is_due[row] = False
            work[0] += 4 * (table.starts[row + 1] - table.starts[row])
            least = 0.0
            most = 0.0
            open_below = 0
            open_above = 0
            size = 0.0
            for term in range(table.starts[row], table.starts[row + 1]):
                low, high = _term_range(table, term, -1, lower, upper)
                if math.isinf(low):
                    open_below += 1
                    low = 0.0
                if math.isinf(high):
                    open_above += 1
                    high = 0.0
                least += low
                most += high
                size += max(abs(low), abs(high))
            if not table.is_equality[row]:
                open_below += 2
            noise = table.tolerance * size
            if (open_above == 0 and most < -noise) or (open_below == 0 and least > noise):
                return False
            for term in range(table.starts[row], table.starts[row + 1]):
                low, high = _term_range(table, term, -1, lower, upper)
                floor = -math.inf
                if open_above == int(math.isinf(high)):
                    floor = -most if open_above else high - most
                ceiling = math.inf
                if open_below == int(math.isinf(low)):
                    ceiling = -least if open_below else low - least
                if floor <= low and high <= ceiling:
                    continue
                for place in range(table.factors.shape[1]):
                    variable = table.factors[term, place]
                    if variable >= 0 and lower[variable] < upper[variable]:
                        first, last = _implied(table, term, place, floor, ceiling, lower, upper)
                        if _narrow(table, variable, first, last, lower, upper):
                            _mark(table, variable, is_due)
                            has_changed = True
        if not has_changed:
            break
    return True


@kernel()
def fix_in_turn(
    table: Table, order: Ints, guess: Floats, lower: Floats, upper: Floats, work: Ints
) -> int:
    """Fix each variable at the value nearest its guess that propagation leaves, or else at the
    next. Returns the place in `order` at which both fail, or -1. The box is changed in place."""
    is_due = np.ones(len(table.is_equality), np.bool_)
    if not _propagate(table, lower, upper, is_due, work):
        return 0
    saved_lower = lower.copy()
    saved_upper = upper.copy()
    for place in range(len(order)):
        variable = order[place]
        if lower[variable] == upper[variable]:
            continue
        step = table.steps[variable]
        wanted = min(max(guess[variable], lower[variable]), upper[variable])
        value = step - 1 + step * np.floor((wanted - step + 1) / step + 0.5)
        is_upward = value == lower[variable] or (wanted > value and value < upper[variable])
        work[0] += len(lower) // 8
        for other in range(len(lower)):
            saved_lower[other] = lower[other]
            saved_upper[other] = upper[other]
        for attempt in range(2):
            lower[variable] = value
            upper[variable] = value
            _mark(table, variable, is_due)
            if _propagate(table, lower, upper, is_due, work):
                break
            for other in range(len(lower)):
                lower[other] = saved_lower[other]
                upper[other] = saved_upper[other]
            if attempt:
                return place
            value += step if is_upward else -step
    return -1


@kernel()
def _violation(table: Table, row: int, value: float, weights: Floats) -> float:
    miss = weights[row] * (abs(value) if table.is_equality[row] else -value)
    return miss if row > 0 and miss > table.tolerance else 0.0


@kernel()
def _effect(
    table: Table,
    variable: int,
    change: float,
    point: Floats,
    values: Floats,
    weights: Floats,
    is_made: bool,
) -> tuple[float, float]:
    """What a move adds to the weighted violation and to the cost. It is tried, or made."""
    violation = 0.0
    cost = 0.0
    total = 0.0
    end = table.holder_starts[variable + 1]
    for holder in range(table.holder_starts[variable], end):
        term = table.holders[holder]
        before = table.coefficients[term]
        after = before
        for place in range(table.factors.shape[1]):
            factor = table.factors[term, place]
            before *= point[factor]
            after *= point[factor] + change if factor == variable else point[factor]
        total += after - before
        row = table.owners[term]
        if holder + 1 == end or table.owners[table.holders[holder + 1]] != row:
            if row == 0:
                cost = total
            violation += _violation(table, row, values[row] + total, weights)
            violation -= _violation(table, row, values[row], weights)
            if is_made:
                values[row] += total
            total = 0.0
    if is_made:
        point[variable] += change
    return violation, cost


@kernel()
def _effort(table: Table, variable: int) -> int:
    """The work of a pass over a variable's terms."""
    return int(table.call_work + table.holder_starts[variable + 1] - table.holder_starts[variable])


@kernel()
def descend(
    table: Table,
    order: Ints,
    kicks: int,
    point: Floats,
    values: Floats,
    weights: Floats,
    lower: Floats,
    upper: Floats,
    work: Ints,
    most_work: int,
) -> float:
    """Lower the violation, and then the cost, until no chain of moves does. Returns the violation.

    A chain moves one variable by a step, and then mends each row that this broke by the best move
    in that row. So it finds the swaps of cardinality and assignment constraints. The chains of the
    first `kicks` variables are made whatever they cost. `point` and `values` change in place.
    """
    moved = np.zeros(table.longest_chain, np.int64)
    changes = np.zeros(table.longest_chain)
    is_moved = np.zeros(len(point), np.bool_)
    is_made = len(order) > 0  # a literal would have Numba compile `_effect` once for each value
    is_tried = not is_made
    idle = 0
    turn = 0
    while idle < 2 * len(order) and work[0] < most_work:
        variable = order[turn // 2 % len(order)]
        change = table.steps[variable] * (1 if turn % 2 else -1)
        is_kick = turn < 2 * kicks
        turn += 1
        idle += 1
        if not lower[variable] <= point[variable] + change <= upper[variable]:
            continue
        violation = 0.0
        cost = 0.0
        length = 0
        is_better = False
        while variable >= 0:
            more, dearer = _effect(table, variable, change, point, values, weights, is_made)
            work[0] += 2 * _effort(table, variable)
            violation += more
            cost += dearer
            moved[length] = variable
            changes[length] = change
            is_moved[variable] = True
            length += 1
            is_cheaper = is_kick or cost < -table.tolerance * abs(values[0])
            is_better = violation < -table.tolerance or (violation <= 0 and is_cheaper)
            if is_better or length == table.longest_chain:
                break
            # The oldest first, so that an exchange closes in four moves.
            broken = 0
            for link in range(length):
                work[0] += _effort(table, moved[link])
                first = table.holder_starts[moved[link]]
                for holder in range(first, table.holder_starts[moved[link] + 1]):
                    row = table.owners[table.holders[holder]]
                    if not broken and _violation(table, row, values[row], weights) > 0:
                        broken = row
            variable = -1
            least = math.inf
            cheapest = math.inf
            for term in range(table.starts[broken], table.starts[broken + 1] if broken else 0):
                for place in range(2 * table.factors.shape[1]):
                    other = table.factors[term, place // 2]
                    if other < 0 or is_moved[other] or table.steps[other] == 0:
                        continue
                    step = table.steps[other] * (1 if place % 2 else -1)
                    if not lower[other] <= point[other] + step <= upper[other]:
                        continue
                    more, dearer = _effect(table, other, step, point, values, weights, is_tried)
                    work[0] += _effort(table, other)
                    is_tie = more <= least + table.tolerance and dearer < cheapest
                    if more < least - table.tolerance or is_tie:
                        least = more
                        cheapest = dearer
                        variable = other
                        change = step
        for link in range(length):
            is_moved[moved[link]] = False
            if not is_better:
                _effect(table, moved[link], -changes[link], point, values, weights, is_made)
        if is_better:
            idle = 0
            turn += turn % 2
    violation = 0.0
    for row in range(len(values)):
        violation += _violation(table, row, values[row], weights)
    return violation
