"""Solving one linear program by HiGHS's dual simplex method, from a given basis."""

from enum import Enum, auto
from typing import Any, NamedTuple

import highspy
import numpy as np

from momentsos.arrays import Floats
from momentsos.branching.linear.inequalities import Pool
from momentsos.branching.linear.scaled import Scaled, Statuses, unscaled

_OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "parallel": "off",
    "simplex_scale_strategy": 0,  # the program is scaled already
    "simplex_dual_edge_weight_strategy": 1,  # Devex, as steepest edges would be computed afresh
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
    "simplex_iteration_limit": 3000,  # it cannot be interrupted
}
_BY_ROWS = int(highspy.MatrixFormat.kRowwise)
_MINIMIZE = int(highspy.ObjSense.kMinimize)
_STATUSES = np.array([highspy.HighsBasisStatus(number) for number in range(4)], dtype=object)
_SECONDS_PER_SOLVE = 2e-4
_SECONDS_PER_ENTRY = 3e-7
"""For each row, column and coefficient."""
_SECONDS_PER_STEP = 7e-6
_SECONDS_PER_STEP_AND_ENTRY = 4e-9


class Verdict(Enum):
    """What the solver says of a program. None of it is proved."""

    SOLVED = auto()
    INFEASIBLE = auto()
    UNFINISHED = auto()
    FAILED = auto()


_VERDICTS = {
    highspy.HighsModelStatus.kOptimal: Verdict.SOLVED,
    highspy.HighsModelStatus.kInfeasible: Verdict.INFEASIBLE,
    highspy.HighsModelStatus.kIterationLimit: Verdict.UNFINISHED,
}


class Vertex(NamedTuple):
    """The end of one solve, and the start of the next."""

    z: Floats
    """The value of each lifted column."""
    statuses: Statuses
    pool: Pool


class Simplex:
    """It keeps nothing between two solves, so any node may come next."""

    def __init__(self) -> None:
        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        for name, value in _OPTIONS.items():
            self.highs.setOptionValue(name, value)
        self.seconds = 0.0
        """The estimated time of all its work."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Simplex, (), {"seconds": self.seconds}

    def solve(self, program: Scaled, start: Vertex) -> tuple[Verdict, Vertex, Floats]:
        """With the multipliers of the pool in the problem's units; if infeasible, a Farkas ray."""
        pool = start.pool
        width = len(program.costs)
        height = len(pool.numbers)
        entries = width + height + len(program.values)
        self.seconds += _SECONDS_PER_SOLVE + _SECONDS_PER_ENTRY * entries
        if not height:
            t = np.where(program.costs < 0, program.upper, program.lower)
            z, statuses, _ = unscaled(program, pool.ages, t, np.zeros(0, np.int32))
            return Verdict.SOLVED, Vertex(z, statuses, pool), np.zeros(0)
        verdict = self._run(program, pool)
        status, steps = self.highs.getInfoValue("simplex_iteration_count")
        steps = steps if status == highspy.HighsStatus.kOk else 0  # else it is left unset
        self.seconds += steps * (_SECONDS_PER_STEP + _SECONDS_PER_STEP_AND_ENTRY * entries)
        if verdict is Verdict.INFEASIBLE:
            _, has_ray, ray = self.highs.getDualRay()
            if has_ray:
                return verdict, start, ray / program.row_scales
        solution = self.highs.getSolution()
        if verdict in (Verdict.INFEASIBLE, Verdict.FAILED) or not solution.dual_valid:
            return Verdict.FAILED, start, np.zeros(height)
        basics = self.highs.getBasicVariables()[1]
        z, statuses, ages = unscaled(program, pool.ages, np.array(solution.col_value), basics)
        duals = np.array(solution.row_dual) * program.cost_scale / program.row_scales
        return verdict, Vertex(z, statuses, Pool(pool.numbers, pool.forms, ages)), duals

    def _run(self, program: Scaled, pool: Pool) -> Verdict:
        width = len(program.costs)
        sizes = width, len(pool.numbers), len(program.values)
        arrays = program[:8]
        is_integer = np.zeros(width, np.int32)
        status = self.highs.passModel(*sizes, _BY_ROWS, _MINIMIZE, 0.0, *arrays, is_integer)
        if status == highspy.HighsStatus.kError:
            return Verdict.FAILED
        basis = highspy.HighsBasis()
        basis.col_status = _STATUSES[program.statuses].tolist()
        basis.row_status = _STATUSES[np.minimum(pool.ages, 1)].tolist()
        basis.alien = False
        basis.valid = True
        self.highs.setBasis(basis)
        self.highs.run()
        return _VERDICTS.get(self.highs.getModelStatus(), Verdict.FAILED)
