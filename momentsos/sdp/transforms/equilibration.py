"""Units for a program in which its entries are near 1, whatever units it was written in.

Each row of each block, each matrix and b get a power of two, so that the logarithms of the entries
are least in the sense of least squares (Curtis and Reid, 1972). With D for the rows:

    A_i -> 2^v_i D A_i D        C -> 2^v D C D        b_i -> 2^(v_i + w) b_i
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from momentsos.arrays import Floats, Ints, max_by
from momentsos.runtime.steps import checkpoint_if_large
from momentsos.sdp.program import COST, BlockGroup, FreeVariables, Program
from momentsos.sdp.solution import Solution
from momentsos.sdp.transforms.entries import ProgramEntries

_MOST_STEPS = 500
_LARGEST_EXPONENT = 2000
"""Beyond this, not even the root of a unit is a double."""


@dataclass(frozen=True)
class Units:
    """The exponents of two."""

    of_rows: Ints
    of_matrices: Ints
    """v_i, and last that of the cost."""
    of_rhs: int

    @staticmethod
    def natural(entries: ProgramEntries) -> "Units":
        """Those that equilibrate the program."""
        order = entries.order
        count = len(entries.rhs)
        checkpoint_if_large(2e-7 * len(entries.values), 200 * len(entries.values), "equilibration")
        used = np.flatnonzero(entries.rhs)
        unknowns = order + count + 2
        matrices = order + entries.matrices % (count + 1)
        of_entries = np.column_stack([entries.rows, entries.columns, matrices])
        of_rhs = np.column_stack([order + used, np.full(len(used), unknowns - 1)])
        incidence = sparse.vstack(
            [_incidence(of_entries, unknowns), _incidence(of_rhs, unknowns)], format="csr"
        )
        cells = np.where(entries.is_diagonal, entries.values, entries.values / 2)
        logarithms = np.log2(np.abs(np.append(cells, entries.rhs[used]))).clip(-1075, 1024)
        normal = incidence.T @ incidence
        jacobi = sparse.diags_array(1 / np.maximum(normal.diagonal(), 1))
        fitted, _ = cg(
            normal,
            -logarithms @ incidence,
            rtol=1e-8,
            maxiter=_MOST_STEPS,
            M=jacobi,
            callback=lambda _: checkpoint_if_large(1e-8 * normal.nnz, 0.0, "equilibration"),
        )
        if not np.abs(fitted).max() < _LARGEST_EXPONENT:
            fitted = np.zeros(unknowns)
        exponents = np.rint(fitted).astype(np.int64)
        return Units(exponents[:order], exponents[order:-1], int(exponents[-1]))

    def __neg__(self) -> "Units":
        return Units(-self.of_rows, -self.of_matrices, -self.of_rhs)

    def __sub__(self, other: "Units") -> "Units":
        """Those that lead from the other units to these."""
        of_rows = self.of_rows - other.of_rows
        of_matrices = self.of_matrices - other.of_matrices
        return Units(of_rows, of_matrices, self.of_rhs - other.of_rhs)

    @property
    def spread(self) -> int:
        """The base-2 logarithm of the largest ratio on the diagonal of D D.

        The solvers normalise the A_i, b and C themselves, but not the rows.
        """
        return int(2 * np.ptp(self.of_rows))

    @property
    def largest(self) -> int:
        """The largest size of an exponent."""
        return int(np.abs(np.hstack([self.of_rows, self.of_matrices, self.of_rhs])).max())

    def scaled_entries(self, entries: ProgramEntries) -> ProgramEntries:
        """The entries and b in these units."""
        exponents = self.of_rows[entries.rows] + self.of_rows[entries.columns]
        exponents += self.of_matrices[entries.matrices]
        values = np.ldexp(entries.values, exponents)
        return replace(entries, values=values, rhs=self._scaled_rhs(entries.rhs))

    def scaled_program(self, program: Program) -> Program:
        """The program in these units, without its offset."""
        parts = self._by_group(program)
        groups = tuple(map(self._scaled_group, program.groups, parts))
        free = program.free
        if free is not None:
            columns = np.ldexp(1.0, 2 * parts[-1].ravel())
            rows = sparse.diags_array(np.ldexp(1.0, self.of_matrices[:COST]))
            matrix = sparse.csr_array(rows @ free.matrix @ sparse.diags_array(columns))
            free = FreeVariables(matrix, np.ldexp(free.cost * columns, self.of_matrices[COST]))
        return Program(groups, self._scaled_rhs(program.rhs), free)

    def scaled_solution(self, program: Program, solution: Solution) -> Solution:
        """A solution of the program, as one of the scaled program."""
        parts = self._by_group(program)
        factors = [
            np.ldexp(factor * 2 ** (self.of_rhs / 2), -exponents[:, :, None])
            for factor, exponents in zip(solution.factors, parts, strict=False)
        ]
        of_free = self.of_rows[len(self.of_rows) - len(solution.free) :]
        of_values = self.of_rhs + self.of_matrices[COST]
        return replace(
            solution,
            primal_value=float(np.ldexp(solution.primal_value, of_values)),
            dual_value=float(np.ldexp(solution.dual_value, of_values)),
            factors=tuple(factors),
            free=np.ldexp(solution.free, self.of_rhs - 2 * of_free),
            dual=np.ldexp(solution.dual, self.of_matrices[COST] - self.of_matrices[:COST]),
        )

    def _scaled_rhs(self, rhs: Floats) -> Floats:
        return np.ldexp(rhs, self.of_matrices[:COST] + self.of_rhs)

    def _by_group(self, program: Program) -> list[Ints]:
        """The exponents of the rows, with one line to a block."""
        groups = program.all_groups
        ends = np.cumsum([group.count * group.size for group in groups])
        parts = zip(np.split(self.of_rows, ends[:-1]), groups, strict=True)
        return [part.reshape(group.count, group.size) for part, group in parts]

    def _scaled_group(self, group: BlockGroup, of_rows: Ints) -> BlockGroup:
        factors = group.factors
        if factors is not None:  # the group is one block; each factor keeps entries up to 1
            factors = factors.tocoo()
            data = np.ldexp(factors.data, of_rows[0, factors.col])
            of_factors = np.frexp(max_by(factors.row, np.abs(data), factors.shape[0]))[1]
            data = np.ldexp(data, -of_factors[factors.row])
            factors = sparse.csr_array((data, factors.coords), factors.shape)
            of_rows = np.append(of_rows, of_factors)[None]
        exponents = of_rows[group.members, group.rows] + of_rows[group.members, group.columns]
        exponents += self.of_matrices[group.matrices]
        return replace(group, values=np.ldexp(group.values, exponents), factors=factors)


def _incidence(unknowns: Ints, count: int) -> sparse.csr_array:
    """A matrix whose row k adds up the unknowns[k]."""
    starts = np.arange(0, unknowns.size + 1, unknowns.shape[1])
    parts = np.ones(unknowns.size), unknowns.ravel(), starts
    return sparse.csr_array(parts, shape=(len(unknowns), count))
