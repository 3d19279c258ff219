"""Linear algebra on arrays of fractions."""

from typing import Any

import numpy as np


def pivot(matrix: Any, row: int, column: int) -> None:
    """Make that entry 1 and the rest of its column 0, in place, by row operations."""
    entries = np.flatnonzero(matrix[row])
    matrix[row, entries] /= matrix[row, column]
    others = np.flatnonzero(matrix[:, column])
    others = others[others != row]
    matrix[np.ix_(others, entries)] -= np.outer(matrix[others, column], matrix[row, entries])


def solved_for_some(equations: Any, sizes: Any) -> tuple[list[int], Any] | None:
    """Equations [A, -b] as unknowns `chosen` and rows R with x[chosen] = -R @ (x, 1).

    R is zero in the chosen columns. Unknowns whose terms have large `sizes` are preferred. None if
    there is no solution.
    """
    matrix = equations.copy()
    rows = []
    chosen = []
    for row, entries in enumerate(matrix):
        if (read := np.flatnonzero(entries[:-1])).size:
            rows.append(row)
            chosen.append(int(read[(np.abs(entries[read]).astype(float) * sizes[read]).argmax()]))
            pivot(matrix, row, chosen[-1])
        elif entries[-1]:
            return None
    matrix[rows, chosen] = 0
    return chosen, matrix[rows]
