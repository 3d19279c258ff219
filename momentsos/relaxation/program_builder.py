"""Joining blocks of rows into one conic program, and reading each one's part of a solution.

A client creates rows of (P), and then adds cone variables and free variables to them. What it adds
numbers its rows from 0, and is placed by a list that gives each a row of the program, or COST for
the objective. So nothing about the whole program is wired into a block:

- A polynomial problem adds one measure, and sends the row that normalises it to COST.
- An SOS program adds a measure for each constraint, and its decision variables across them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.linalg.dependence import independent_rows
from momentsos.sdp import COST, BlockGroup, FreeVariables, Program, Solution, SolverStatus


@dataclass(frozen=True)
class Placement:
    """Where one addition stands among the rows, the groups and the free variables."""

    rows: Ints
    groups: slice
    free: slice


class ProgramBuilder:
    """Collects a program's parts in the order in which they are added."""

    def __init__(self) -> None:
        self._rhs = np.zeros(0)
        self._groups: list[BlockGroup] = []
        self._free: list[tuple[Floats, Ints, Ints]] = []
        """The values, rows and columns of the free variables' entries."""
        self._free_count = 0
        self._kept: Ints | slice = slice(0, COST)
        """The rows that the built program has."""

    def new_rows(self, rhs: Floats) -> Ints:
        """The numbers of new rows with these right sides."""
        self._rhs = np.append(self._rhs, rhs)
        return np.arange(len(self._rhs) - len(rhs), len(self._rhs))

    def add(
        self, rows: Ints, groups: Sequence[BlockGroup] = (), free: sparse.coo_array | None = None
    ) -> Placement:
        """Add new variables, whose row i goes to rows[i]. `free` has a column for each free one."""
        first_group = len(self._groups)
        first_free = self._free_count
        self._groups += [replace(group, matrices=rows[group.matrices]) for group in groups]
        if free is not None:
            self._free.append((free.data, rows[free.row], first_free + free.col))
            self._free_count += free.shape[1]
        return Placement(
            rows, slice(first_group, len(self._groups)), slice(first_free, self._free_count)
        )

    def build(self, offset: float = 0.0) -> Program:
        """The program with all its rows."""
        if not self._free_count:
            return Program(tuple(self._groups), self._rhs, None, offset)
        values, rows, columns = map(np.concatenate, zip(*self._free, strict=True))
        shape = len(self._rhs) + 1, self._free_count
        matrix = sparse.csr_array((values, (rows - COST, columns)), shape)
        free = FreeVariables(matrix[1:], matrix[:1].toarray()[0])
        return Program(tuple(self._groups), self._rhs, free, offset)

    def build_independent(self) -> Program:
        """The same (P) without the rows that are combinations of others. No group has factors.

        A small block weighted by a long constraint, such as a neuron's, gives far more monomials
        than it has entries. Their rows make the Schur matrix large and singular.
        """
        program = self.build()
        keep = independent_rows(_as_matrix(program))
        if keep.all():
            return program
        self._kept = np.flatnonzero(keep)
        numbers = np.append(np.cumsum(keep) - 1, COST)
        groups = (g.with_entries(np.append(keep, True)[g.matrices]) for g in program.groups)
        return Program(
            tuple(replace(group, matrices=numbers[group.matrices]) for group in groups),
            program.rhs[keep],
            program.free and replace(program.free, matrix=program.free.matrix[keep]),
        )

    def read(self, placement: Placement, solution: Solution) -> Solution:
        """One addition's part of a solution, in its own numbering.

        As S = C - A*(y), a row that went to COST has y = -1, and y = 0 along a ray of (D).
        """
        dual = np.zeros(len(self._rhs) + 1)
        dual[self._kept] = solution.dual
        dual[COST] = 0.0 if solution.status is SolverStatus.PRIMAL_INFEASIBLE else -1.0
        return replace(
            solution,
            factors=solution.factors[placement.groups],
            free=solution.free[placement.free],
            dual=dual[placement.rows],
        )


def _as_matrix(program: Program) -> sparse.csr_array:
    """A column for each cell of a block, for each free variable, and for b."""
    parts = []
    for group in program.all_groups:
        cells = (group.members * group.size + group.rows) * group.size + group.columns
        shape = len(program.rhs) + 1, group.count * group.size**2
        parts.append(sparse.csr_array((group.values, (group.matrices - COST, cells)), shape)[1:])
    matrix = sparse.hstack([*parts, sparse.csr_array(program.rhs[:, None])], format="csr")
    matrix.eliminate_zeros()
    return matrix
