"""An SOS program as (D), from matrix forms: y lists the decision variables and then the
multipliers, and S holds the Gram matrices. So the work does not grow with the monomials."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.algebra.quadratic import quadratic_forms
from momentsos.arrays import Floats, Ints
from momentsos.proof.certificate import Identity
from momentsos.relaxation.matrix_form import MatrixForm, unit_positions
from momentsos.sdp import COST, BlockGroup, FreeVariables, Program, Solution, SolverStatus
from momentsos.sos.matrices import Matrices
from momentsos.sos.nonnegativity import Nonnegativity
from momentsos.sos.sides import Conditions, Margins, Side


class SlackSide(Side):
    INFEASIBLE = SolverStatus.DUAL_INFEASIBLE
    UNBOUNDED = SolverStatus.PRIMAL_INFEASIBLE

    def __init__(self, conditions: Conditions, margins: Margins) -> None:
        self._count = self._rows = len(conditions.gain) - 1
        self._forms: list[tuple[MatrixForm, slice]] = []
        self.implied, groups = [], []
        for polynomial, margin in zip(conditions.polynomials, margins.polynomials, strict=True):
            groups += self._polynomial_groups(polynomial, margin)
        groups += [_matrix_group(own, margins.matrices) for own in conditions.matrices]
        groups += [_matrix_group(own, 0.0) for own in conditions.auxiliary]
        free, equalities = None, conditions.equalities.matrix
        if conditions.equalities.count:
            padding = sparse.csr_array((self._rows - self._count, equalities.shape[0]))
            matrix = sparse.vstack([equalities[:, 1:].T, padding], format="csr")
            free = FreeVariables(matrix, -equalities[:, :1].toarray()[:, 0])
        rhs = np.append(conditions.gain[1:], np.zeros(self._rows - self._count))
        self.program = Program(tuple(sorted(groups, key=lambda group: -group.size)), rhs, free)

    def _polynomial_groups(self, polynomial: Nonnegativity, margin: float) -> list[BlockGroup]:
        problem, first = polynomial.problem, self._rows
        form = MatrixForm(problem, polynomial.pattern, margin)
        self._rows += len(form.program.rhs)
        self._forms.append((form, slice(first, self._rows)))
        main, *scalars = (_constraints_only(group, first) for group in form.program.groups)
        forms = quadratic_forms(polynomial.with_margin(margin).flat, problem.occurring)
        vectors = forms.vectors.mid
        own = _affine_group(
            main.size, 1, forms.owners, forms.values.mid, 0 * forms.rows, forms.rows, forms.columns
        )
        own = replace(own, factors=vectors[main.size :] if vectors.shape[0] > main.size else None)
        # The multipliers of the unit diagonal add up to the bound, which must be nonnegative.
        units = first + np.arange(len(unit_positions(problem)))
        corner = np.zeros_like(units)
        bound = BlockGroup(1, 1, units, corner, corner, corner, -np.ones(len(units)))
        return [_as_one_block([main, own], [0, 0], main.size), *scalars, bound]

    def values(self, solution: Solution) -> Floats:
        return solution.dual[: self._count]

    def identities(self, solution: Solution) -> list[Identity]:
        return [
            form.identity(replace(solution, dual=solution.dual[rows])) for form, rows in self._forms
        ]


def with_one_block(program: Program) -> Program:
    """The same (D) with its blocks along the diagonal of one, which is what `arrow` takes."""
    blocks = [group for group in program.groups if group.size > 1]
    starts = np.cumsum([0] + [group.size * group.count for group in blocks]).tolist()
    scalars = (group for group in program.groups if group.size == 1)
    return replace(program, groups=(_as_one_block(blocks, starts[:-1], starts[-1]), *scalars))


def _as_one_block(groups: Sequence[BlockGroup], starts: Sequence[int], size: int) -> BlockGroup:
    """Each group's blocks stand one after another from its start. Only single ones have factors."""
    places, factors, end = [], [], size
    for group, start in zip(groups, starts, strict=True):
        own = np.stack([group.rows, group.columns])
        inside = start + group.members * group.size + own
        places.append(np.where(own < group.size, inside, end + own - group.size))
        if group.factors is not None:
            factors.append(group.factors @ sparse.eye_array(group.size, size, k=start))
            end += group.factors.shape[0]
    rows, columns = np.hstack(places)
    return BlockGroup(
        size=size,
        count=1,
        matrices=np.concatenate([group.matrices for group in groups]),
        members=np.zeros_like(rows),
        rows=rows,
        columns=columns,
        values=np.concatenate([group.values for group in groups]),
        factors=sparse.vstack(factors, format="csr") if factors else None,
    )


def _constraints_only(group: BlockGroup, first: int) -> BlockGroup:
    own = group.with_entries(group.matrices != COST)
    return replace(own, matrices=first + own.matrices)


def _affine_group(size: int, count: int, numbers: Ints, values: Floats, *at: Ints) -> BlockGroup:
    """S gains each value times the decision variable of that number, at (member, row, column)."""
    signed = np.where(numbers == 0, values, -values)
    return BlockGroup(size, count, numbers + COST, at[0], at[1], at[2], signed)


def _matrix_group(matrices: Matrices, margin: float) -> BlockGroup:
    entries = matrices.with_margin(margin).tocoo()
    members, rows, columns = (own[entries.row] for own in matrices.places)
    numbers, values = entries.col.astype(np.int64), entries.data * np.where(rows == columns, 1, 2)
    return _affine_group(matrices.size, matrices.count, numbers, values, members, rows, columns)
