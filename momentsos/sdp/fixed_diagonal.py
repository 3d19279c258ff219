"""Recognising the programs that the low-rank solver takes."""

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.sdp.program import COST, Program


@dataclass(frozen=True)
class FixedDiagonal:
    """One block X whose constraints are a_j X[j, j] = b_i > 0 for each j, and inequalities.

    An inequality is a constraint with a slack of its own, which costs nothing. It has no factors.
    """

    constraints: Ints
    coefficients: Floats
    """i and a_j, by j."""
    inequalities: Ints
    slack_coefficients: Floats
    """The constraint of each slack, and the slack's coefficient there."""


def fixed_diagonal(program: Program) -> FixedDiagonal | None:
    if program.free is not None or not 1 <= len(program.groups) <= 2:
        return None
    group, inequalities, slack_coefficients = program.groups[0], np.zeros(0, np.int64), np.zeros(0)
    for slacks in program.groups[1:]:
        order = np.argsort(slacks.members)
        if slacks.size > 1 or not np.array_equal(slacks.members[order], np.arange(slacks.count)):
            return None
        inequalities, slack_coefficients = slacks.matrices[order], slacks.values[order]
    is_inequality = np.zeros(len(program.rhs) + 1, dtype=bool)
    is_inequality[inequalities] = True
    in_inequality = is_inequality[group.matrices]
    listed = np.flatnonzero((group.matrices != COST) & ~in_inequality)
    listed = listed[np.argsort(group.rows[listed])]
    every, constraints = np.arange(group.size), group.matrices[listed]
    matches = (
        group.count == 1
        and np.array_equal(
            np.sort(np.append(constraints, inequalities)), np.arange(len(program.rhs))
        )
        and np.array_equal(group.rows[listed], every)
        and np.array_equal(group.columns[listed], every)
        and (program.rhs[constraints] * group.values[listed] > 0).all()
        and slack_coefficients.all()
        and (np.maximum(group.rows, group.columns)[in_inequality] < group.size).all()
    )
    found = FixedDiagonal(constraints, group.values[listed], inequalities, slack_coefficients)
    return found if matches else None
