"""Compiled loops over quadratic polynomials, each a sparse linear form in a packed matrix.

A packed matrix is its lower triangle by rows, with each entry off the diagonal times sqrt(2), so
that inner products are kept. Its last entry is the constant's, and stands for 1.
"""

import math
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.runtime.jit import kernel

_CANCELLED = 1e-13
"""A coefficient this small beside its terms is rounding noise."""


class SparseRows(NamedTuple):
    """Row r has the entries from starts[r] to starts[r + 1]."""

    starts: Ints
    columns: Ints
    values: Floats


@kernel()
def multiply_out(
    owners: Ints, left: Ints, right: Ints, weights: Floats, forms: SparseRows, size: int
) -> tuple[Ints, Ints, Floats]:
    """The coefficients, as (owner, cell, value), of sums of weighted products of linear forms.

    The terms of one owner are adjacent.
    """
    most = 0
    for term in range(len(owners)):
        first = forms.starts[left[term] + 1] - forms.starts[left[term]]
        most += first * (forms.starts[right[term] + 1] - forms.starts[right[term]])
    rows = np.empty(most, np.int64)
    cells = np.empty(most, np.int64)
    values = np.empty(most, np.float64)
    masses = np.empty(most, np.float64)
    places = np.empty(size * (size + 1) // 2, np.int64)
    for cell in range(len(places)):
        places[cell] = -1
    count = 0
    for term in range(len(owners)):
        for a in range(forms.starts[left[term]], forms.starts[left[term] + 1]):
            for b in range(forms.starts[right[term]], forms.starts[right[term] + 1]):
                high = max(forms.columns[a], forms.columns[b])
                low = min(forms.columns[a], forms.columns[b])
                value = weights[term] * forms.values[a] * forms.values[b]
                value *= 1.0 if high == low else math.sqrt(0.5)
                cell = high * (high + 1) // 2 + low
                if places[cell] < 0 or rows[places[cell]] != owners[term]:
                    places[cell] = count
                    rows[count] = owners[term]
                    cells[count] = cell
                    values[count] = 0.0
                    masses[count] = 0.0
                    count += 1
                values[places[cell]] += value
                masses[places[cell]] += abs(value)
    kept = 0
    for entry in range(count):
        if abs(values[entry]) > _CANCELLED * masses[entry]:
            rows[kept] = rows[entry]
            cells[kept] = cells[entry]
            values[kept] = values[entry]
            kept += 1
    return rows[:kept], cells[:kept], values[:kept]


@kernel(fastmath=True)
def sweep(
    rows: SparseRows,
    constants: Floats,
    inverse_norms: Floats,
    least: Floats,
    weights: Floats,
    point: Floats,
) -> None:
    """Hildreth's method, forward and back: move a point towards its projection on a polyhedron.

    The point holds the weighted sum of the rows, and both change in place. No weight falls below
    its `least`, which is 0 for an inequality.
    """
    count = len(constants)
    for turn in range(2 * count):
        row = turn if turn < count else 2 * count - 1 - turn
        start = np.uint64(rows.starts[row])
        end = np.uint64(rows.starts[row + 1])
        value = constants[row]
        for entry in range(start, end):
            value += rows.values[entry] * point[np.uint64(rows.columns[entry])]
        change = max(-value * inverse_norms[row], least[row] - weights[row])
        if change != 0:
            weights[row] += change
            for entry in range(start, end):
                point[np.uint64(rows.columns[entry])] += change * rows.values[entry]
