"""Compiled: a node's linear program in the units of its box, and its solution back from them.

Each node states its program afresh. So the envelopes follow the box, fixed columns and idle rows
cost nothing, and the solver's tolerances shrink with the box.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Ints
from momentsos.branching.linear.inequalities import Pool, first_cut, write_terms
from momentsos.proof.trees.lifting import Rows
from momentsos.runtime.jit import kernel

AT_LOWER, BASIC, AT_UPPER, AT_ZERO = range(4)
"""As HiGHS numbers them."""
_WIDEST = 1e4
"""A variable's unit is its range, but at most this many times its size."""
_FINEST = 1e-4
"""A unit is at least this share of a size, or the solver's tolerance would be below rounding."""
_NARROWEST = 1e-14
"""Relative to its size, a column with a smaller range counts as fixed."""
_FARTHEST = 1e10
"""In those units, a bound beyond this counts as missing."""

Statuses = NDArray[np.int8]


class Scaled(NamedTuple):
    """Minimise costs . t within the bounds, where the program's column k is the lifted column
    members[k] = shifts + scales * t[k]."""

    costs: Floats
    lower: Floats
    upper: Floats
    row_lower: Floats
    row_upper: Floats
    starts: NDArray[np.int32]
    indices: NDArray[np.int32]
    values: Floats
    members: Ints
    statuses: Statuses
    shifts: Floats
    scales: Floats
    """For every lifted column, and 0 for one that is fixed."""
    row_scales: Floats
    cost_scale: float
    """What the rows and the costs were divided by."""


@kernel()
def units(monomials: Ints, lower: Floats, upper: Floats, near: Floats) -> tuple[Floats, Floats]:
    """The shift and the scale of each column. Where a range is wide, a point that is near the
    solution tells the sizes."""
    shifts = np.empty(len(lower))
    scales = np.empty(len(lower))
    for column in range(len(lower)):
        shift = min(max(0.0, lower[column]), upper[column])
        width = upper[column] - lower[column]
        if monomials[column, -1] == column:
            size = max(1.0, abs(shift), abs(near[column]))
            most = size * (_WIDEST if width < math.inf else 1.0)
        else:
            most = 2.0
            for variable in monomials[column]:
                most *= abs(shifts[variable]) + scales[variable] if variable >= 0 else 1.0
        shifts[column] = shift
        scales[column] = max(min(width, most), _FINEST * abs(shift))
        if width <= _NARROWEST * abs(shift) or not 1e-100 < scales[column] < 1e200:
            scales[column] = 0.0
    return shifts, scales


@kernel()
def scaled_program(
    rows: Rows,
    lower: Floats,
    upper: Floats,
    cutoff: float,
    costs: Floats,
    pool: Pool,
    statuses: Statuses,
    shifts: Floats,
    scales: Floats,
    most_ages: tuple[int, int],
    tilt: float,
) -> tuple[Scaled, Pool]:
    """The program, and the inequalities that it keeps. Its basis is the one given.

    A row or a cut goes once it is older than its entry of `most_ages`. `tilt` lowers the cost of
    going where a column has no bound, so that its reduced cost has a sign that survives rounding.
    """
    count = len(lower)
    places = np.full(count, -1)
    members = np.empty(count, np.int64)
    size = 0
    for column in range(count):
        if scales[column] or statuses[column] == BASIC:
            places[column] = size
            members[size] = column
            size += 1
    height = len(pool.numbers)
    kept = Pool(np.empty(height, np.int64), np.empty((height, 3)), np.empty(height, np.int64))
    starts = np.zeros(height + 1, np.int32)
    indices = np.empty(len(rows.columns) + 5 * height, np.int32)
    values = np.empty(len(indices))
    row_lower = np.empty(height)
    row_upper = np.empty(height)
    row_scales = np.empty(height)
    columns = np.empty(count + 5, np.int64)
    terms = np.empty(count + 5)
    of_fixed = np.zeros(size)
    height = 0
    for place, number in enumerate(pool.numbers):
        age = pool.ages[place]
        is_equality = rows.first_equality <= number < len(rows.starts) - 1
        if age > most_ages[int(number >= first_cut(rows))] and not is_equality and number:
            continue
        form = pool.forms[place]
        length, constant = write_terms(rows, lower, upper, cutoff, number, form, columns, terms)
        largest = 0.0
        least = constant
        size_at_shift = abs(constant)
        for term in range(length):
            column = columns[term]
            constant += terms[term] * shifts[column]
            largest = max(largest, abs(terms[term]) * scales[column])
            size_at_shift = max(size_at_shift, abs(terms[term] * shifts[column]))
            if terms[term]:
                least += terms[term] * (lower[column] if terms[term] > 0 else upper[column])
        if age and (not largest or (least >= 0 and not is_equality)):
            continue
        if largest:
            largest = max(largest, _FINEST * size_at_shift)
        end = starts[height]
        row_scales[height] = largest or size_at_shift or 1.0
        for term in range(length):
            column = columns[term]
            if places[column] >= 0 and terms[term]:
                indices[end] = places[column]
                values[end] = terms[term] * (scales[column] or 1.0) / row_scales[height]
                if not scales[column]:
                    of_fixed[indices[end]] = max(of_fixed[indices[end]], abs(values[end]))
                end += 1
        row_lower[height] = -constant / row_scales[height]
        if not largest:  # its columns are fixed, so propagation decides, and no rounding error
            row_lower[height] = 0.0 if is_equality else min(row_lower[height], 0.0)
        row_upper[height] = row_lower[height] if is_equality else math.inf
        kept.numbers[height] = number
        kept.ages[height] = age
        for part in range(3):
            kept.forms[height, part] = form[part]
        height += 1
        starts[height] = end
    for entry in range(starts[height]):
        values[entry] /= of_fixed[indices[entry]] or 1.0
    cost_scale = 0.0
    for column in range(count):
        cost_scale = max(cost_scale, abs(costs[column]) * scales[column])
    cost_scale = cost_scale or 1.0
    scaled_costs = np.zeros(size)
    below = np.zeros(size)
    above = np.zeros(size)
    basis = np.empty(size, np.int8)
    for place in range(size):
        column = members[place]
        scale = scales[column]
        if scale:
            scaled_costs[place] = costs[column] * scale / cost_scale
            below[place] = (lower[column] - shifts[column]) / scale
            above[place] = (upper[column] - shifts[column]) / scale
        if below[place] < -_FARTHEST:
            below[place] = -math.inf
            scaled_costs[place] += tilt
        if above[place] > _FARTHEST:
            above[place] = math.inf
            scaled_costs[place] -= tilt
        basis[place] = statuses[column]
    program = Scaled(
        scaled_costs,
        below,
        above,
        row_lower[:height],
        row_upper[:height],
        starts[: height + 1],
        indices[: starts[height]],
        values[: starts[height]],
        members[:size],
        basis,
        shifts,
        scales,
        row_scales[:height],
        cost_scale,
    )
    return program, Pool(kept.numbers[:height], kept.forms[:height], kept.ages[:height])


@kernel()
def unscaled(
    program: Scaled, ages: Ints, t: Floats, basics: NDArray[np.int32]
) -> tuple[Floats, Statuses, Ints]:
    """The lifted point, the statuses of its columns and the new ages of the rows.

    `basics` has a basic column's place, or minus one minus that of a row.
    """
    z = program.shifts.copy()
    statuses = np.zeros(len(z), np.int8)
    for place, column in enumerate(program.members):
        value = min(max(t[place], program.lower[place]), program.upper[place])
        if abs(value) < math.inf:
            z[column] += program.scales[column] * value
        if value - program.lower[place] > program.upper[place] - value:
            statuses[column] = AT_UPPER
        elif program.lower[place] == -math.inf:
            statuses[column] = AT_ZERO
    older = np.zeros(len(ages), np.int64)
    for basic in basics:
        if 0 <= basic < len(program.members):
            statuses[program.members[basic]] = BASIC
        elif -len(ages) <= basic < 0:
            older[-1 - basic] = ages[-1 - basic] + 1
    return z, statuses, older
