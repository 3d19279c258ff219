"""The linear program that finds the middle of a polyhedron, or shows why it has none."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.arrays import Floats

SECONDS_PER_PROGRAM = 4e-4


@dataclass(frozen=True)
class Depth:
    """Nothing in it is proved."""

    point: Floats
    depth: float
    """How far the point is inside all half-spaces, at most 1. Below 0 they have no common point."""
    multipliers: Floats
    """Nonnegative. Where the depth is under 1, they combine the rows to that constant."""


class DeepestPoints:
    """Holds one solver, as making it takes longer than a small program."""

    def __init__(self) -> None:
        self._highs: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return DeepestPoints, ()

    def of(self, rows: Floats) -> Depth | None:
        """For the half-spaces row @ (x, 1) >= 0. None if the solver fails."""
        import highspy  # slow to import

        if self._highs is None:
            self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
            for name, value in {"output_flag": False, "presolve": "off"}.items():
                self._highs.setOptionValue(name, value)
        lengths = np.hypot.reduce(np.abs(rows[:, :-1]), axis=1)
        lengths = np.where(lengths > 0, lengths, np.where(rows[:, -1], np.abs(rows[:, -1]), 1.0))
        matrix = rows / lengths[:, None]
        if not np.isfinite(matrix).all():
            return None
        sides = -matrix[:, -1]
        matrix[:, -1] = -1  # the column of the depth
        height, width = matrix.shape
        is_depth = np.arange(width) == width - 1
        nonzero = np.nonzero(matrix)
        self._highs.passModel(
            *(width, height, len(nonzero[0])),
            *(int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize), 0.0),
            *(-1.0 * is_depth, np.full(width, -np.inf), np.where(is_depth, 1.0, np.inf)),
            *(sides, np.full(height, np.inf)),
            np.searchsorted(nonzero[0], np.arange(height)).astype(np.int32),
            *(nonzero[1].astype(np.int32), matrix[nonzero], np.zeros(width, np.int32)),
        )
        self._highs.run()
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        solution = self._highs.getSolution()
        *point, depth = solution.col_value
        return Depth(np.array(point), depth, np.abs(solution.row_dual) / lengths)
