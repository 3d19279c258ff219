"""Compiled: the inequalities of a node's linear program, and finding those that a point violates.

They are numbered as in a `Combination`, up to the cuts. Product k = (a, b, w) has the cuts
first_cut + 2 k, which is (p a + q b + r)^2 >= 0, and one more, which is v (v - 1) >= 0 for that
form v. Row 0 says that the objective is at most the cutoff.
"""

import math
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.proof.trees.combinations import Cuts, envelope, pair_column
from momentsos.proof.trees.lifting import Rows
from momentsos.runtime.jit import kernel


class Pool(NamedTuple):
    """The inequalities of one program."""

    numbers: Ints
    forms: Floats
    """The p, q and r of each that is a cut."""
    ages: Ints
    """For how many solves its slack has been basic. With 0 it is tight."""

    @staticmethod
    def of_rows(numbers: Ints) -> "Pool":
        """These rows of the problem, with basic slacks."""
        return Pool(numbers, np.zeros((len(numbers), 3)), np.ones(len(numbers), np.int64))

    def take(self, places: Ints) -> "Pool":
        """Those at these places."""
        return Pool(self.numbers[places], self.forms[places], self.ages[places])

    def joined(self, other: "Pool") -> "Pool":
        """These, and then the other's."""
        return Pool(
            np.concatenate([self.numbers, other.numbers]),
            np.concatenate([self.forms, other.forms]),
            np.concatenate([self.ages, other.ages]),
        )


def useless_inequalities(rows: Rows) -> Bools:
    """For each row, each envelope, and each product's cuts: whether it bounds a monomial on a
    side toward which nothing pushes it."""
    row_count = len(rows.starts) - 1
    owners = np.repeat(np.arange(row_count), np.diff(rows.starts))
    is_either = owners >= rows.first_equality
    is_lowered = (rows.highs > 0) == (owners == 0)
    sinks, rises = np.zeros((2, len(rows.steps)), dtype=bool)
    sinks[rows.columns[is_either | is_lowered]] = True
    rises[rows.columns[is_either | ~is_lowered]] = True
    factors = rows.products[:, :2]
    sinks[factors] = rises[factors] = True
    first, second, column = rows.products.T
    is_secant = rises[column] & (first != second)  # a square has one, and not two
    envelopes = np.column_stack([sinks[column], rises[column], is_secant, sinks[column]])
    squares = np.zeros(len(rows.steps), dtype=bool)
    squares[first[(first == second) & sinks[column]]] = True
    cuts = squares[first] & squares[second]
    return ~np.concatenate([np.ones(row_count, dtype=bool), envelopes.ravel(), cuts])


@kernel()
def first_cut(rows: Rows) -> int:
    """The number after those of the rows and the envelopes."""
    return len(rows.starts) - 1 + 4 * len(rows.products)


@kernel()
def write_terms(
    rows: Rows,
    lower: Floats,
    upper: Floats,
    cutoff: float,
    number: int,
    form: Floats,
    columns: Ints,
    values: Floats,
) -> tuple[int, float]:
    """Write an inequality's terms, but for the constant. Gives their count and that constant."""
    row_count = len(rows.starts) - 1
    if number < row_count:
        sign = 1.0 if number else -1.0
        constant = 0.0 if number else cutoff
        count = 0
        for term in range(rows.starts[number], rows.starts[number + 1]):
            value = sign * (rows.lows[term] / 2 + rows.highs[term] / 2)
            if rows.columns[term] == rows.constant:
                constant += value
            else:
                columns[count] = rows.columns[term]
                values[count] = value
                count += 1
        return count, constant
    is_cut = number >= first_cut(rows)
    place = number - (first_cut(rows) if is_cut else row_count)
    a, b, w = rows.products[place // (2 if is_cut else 4)]
    columns[0] = w
    columns[1] = a
    columns[2] = b
    if not is_cut:
        sign, p, q = envelope(lower, upper, a, b, place % 4)
        values[0] = sign
        values[1] = -sign * (q if a != b else p + q)
        values[2] = -sign * p
        return (3 if a != b else 2), sign * p * q
    p, q, r = form
    slope = 2 * r - place % 2
    values[0] = 2 * p * q if a != b else p * p
    values[1] = p * slope
    if a != b:
        values[2] = q * slope
        columns[3] = pair_column(rows, a, a)
        values[3] = p * p
        columns[4] = pair_column(rows, b, b)
        values[4] = q * q
    return (5 if a != b else 2), r * (r - place % 2)


@kernel()
def _violated_form(rows: Rows, z: Floats, product: int, form: Floats) -> int:
    """Write the form of the cut that the moments of a product's factors violate most.

    Gives 0 for a square, 1 for a whole form, and -1 if the product has no cut.
    """
    a, b, w = rows.products[product]
    if a == b:
        is_whole = rows.steps[a] > 0 and abs(z[a]) < 1e15
        form[0] = 1.0
        form[1] = 0.0
        form[2] = -np.floor(z[a]) if is_whole else -z[a]
        return 1 if is_whole else 0
    square_a = pair_column(rows, a, a)
    square_b = pair_column(rows, b, b)
    if min(square_a, square_b) < 0 or max(a, b) > rows.constant:
        return -1
    variance_a = max(z[square_a] - z[a] ** 2, 0.0)
    variance_b = max(z[square_b] - z[b] ** 2, 0.0)
    covariance = z[w] - z[a] * z[b]
    if covariance**2 <= 1.5 * variance_a * variance_b:
        return -1
    form[0] = math.sqrt(variance_b + 0.1 * abs(covariance))
    form[1] = -math.copysign(math.sqrt(variance_a + 0.1 * abs(covariance)), covariance)
    form[2] = -(form[0] * z[a] + form[1] * z[b])
    return 0


@kernel()
def violated(
    rows: Rows,
    lower: Floats,
    upper: Floats,
    is_useless: Bools,
    pool: Pool,
    z: Floats,
    scales: Floats,
    least: float,
    least_for_cuts: float,
) -> tuple[Pool, Floats]:
    """Inequalities outside the pool, with violations relative to their largest scaled terms."""
    start = first_cut(rows)
    most = start + len(rows.products)
    is_present = is_useless.copy()
    for number in pool.numbers:
        if number < start:
            is_present[number] = True
    numbers = np.empty(most, np.int64)
    forms = np.empty((most, 3))
    amounts = np.empty(most)
    columns = np.empty(len(z) + 5, np.int64)
    values = np.empty(len(z) + 5)
    found = 0
    for place in range(1, most):
        if is_present[place]:
            continue
        number = place
        if place >= start:
            kind = _violated_form(rows, z, place - start, forms[found])
            if kind < 0:
                continue
            number = start + 2 * (place - start) + kind
        count, total = write_terms(rows, lower, upper, 0.0, number, forms[found], columns, values)
        largest = 0.0
        for term in range(count):
            total += values[term] * z[columns[term]]
            largest = max(largest, abs(values[term]) * scales[columns[term]])
        is_equality = rows.first_equality <= number < len(rows.starts) - 1
        amount = abs(total) if is_equality else -total
        if 0 < largest < math.inf and amount > largest * (
            least if place < start else least_for_cuts
        ):
            numbers[found] = number
            amounts[found] = amount / largest
            found += 1
    return Pool(numbers[:found], forms[:found], np.ones(found, np.int64)), amounts[:found]


@kernel()
def weighted(rows: Rows, pool: Pool, duals: Floats, lead: float) -> tuple[Ints, Floats, Cuts]:
    """The parts of a `Combination`: the objective with the weight `lead`, and those in use."""
    start = first_cut(rows)
    size = len(duals) + 1
    numbers = np.zeros(size, np.int64)
    weights = np.empty(size)
    starts = np.zeros(size, np.int64)
    columns = np.empty(3 * size, np.int64)
    coefficients = np.empty(3 * size)
    is_whole = np.empty(size, np.bool_)
    weights[0] = -1.0
    count = 1 if lead else 0
    cuts = 0
    for place, number in enumerate(pool.numbers):
        weight = duals[place] / lead if lead else duals[place]
        is_equality = rows.first_equality <= number < len(rows.starts) - 1
        if number == 0 or not 0 < (abs(weight) if is_equality else weight) < math.inf:
            continue
        numbers[count] = number if number < start else start + cuts
        weights[count] = weight
        count += 1
        if number >= start:
            end = starts[cuts]
            for part in range(3):
                if pool.forms[place, part]:
                    factor = rows.products[(number - start) // 2, part]
                    columns[end] = factor if part < 2 else rows.constant
                    coefficients[end] = pool.forms[place, part]
                    end += 1
            is_whole[cuts] = (number - start) % 2 == 1
            cuts += 1
            starts[cuts] = end
    end = starts[cuts]
    forms = starts[: cuts + 1].copy(), columns[:end].copy(), coefficients[:end].copy()
    return numbers[:count].copy(), weights[:count].copy(), Cuts(*forms, is_whole[:cuts].copy())
