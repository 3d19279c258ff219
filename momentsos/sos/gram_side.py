"""An SOS program as (P), from moment forms: X holds the Gram matrices, and u begins with the
decision variables. Each row says that a coefficient, or an entry of a matrix, is matched."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats
from momentsos.proof.certificate import Identity
from momentsos.relaxation.dependence import without_dependent_rows
from momentsos.relaxation.moment_form import MomentForm
from momentsos.sdp import COST, BlockGroup, FreeVariables, Program, Solution, SolverStatus
from momentsos.sos.matrices import Matrices
from momentsos.sos.nonnegativity import Nonnegativity
from momentsos.sos.sides import Conditions, Margins, Side
from momentsos.sos.unknowns import Linear


class GramSide(Side):
    INFEASIBLE = SolverStatus.PRIMAL_INFEASIBLE
    UNBOUNDED = SolverStatus.DUAL_INFEASIBLE

    def __init__(self, conditions: Conditions, margins: Margins) -> None:
        self._width, self.implied = len(conditions.gain), []
        self._forms: list[MomentForm] = []
        self._groups: list[BlockGroup] = []
        self._targets: list[sparse.csr_array] = []
        self._multiples: list[sparse.csr_array] = []
        for polynomial, margin in zip(conditions.polynomials, margins.polynomials, strict=True):
            self._add_polynomial(polynomial, margin)
        for matrices in conditions.matrices:
            self._add_matrices(matrices, margins.matrices)
        for matrices in conditions.auxiliary:
            self._add_matrices(matrices, 0.0)
        self._add((), conditions.equalities.matrix)
        targets = sparse.vstack(self._targets, format="csr")
        matrix = sparse.hstack([-targets[:, 1:], sparse.block_diag(self._multiples)], format="csr")
        cost = np.append(-conditions.gain[1:], np.zeros(matrix.shape[1] + 1 - self._width))
        free = FreeVariables(matrix, cost) if len(cost) else None
        rhs = targets[:, :1].toarray()[:, 0]
        self.program = without_dependent_rows(Program(tuple(self._groups), rhs, free))

    def _add(
        self,
        groups: tuple[BlockGroup, ...],
        targets: sparse.csr_array,
        multiples: sparse.csr_array | None = None,
    ) -> None:
        """A group's COST is the first of the new rows: in a moment form, that of the constant."""
        shift = sum(own.shape[0] for own in self._targets) - COST
        self._groups += [replace(group, matrices=group.matrices + shift) for group in groups]
        self._targets.append(targets)
        none = sparse.csr_array((targets.shape[0], 0))
        self._multiples.append(none if multiples is None else multiples)

    def _add_polynomial(self, polynomial: Nonnegativity, margin: float) -> None:
        form = MomentForm(polynomial.problem, polynomial.pattern, margin)
        layout, free = form.layout, form.program.free
        terms = polynomial.with_margin(margin).flat.expanded
        rows = mono.find(layout.monomials, terms.monomials)
        found = rows >= 0
        targets = Linear(
            len(layout.monomials),
            self._width,
            rows[found],
            terms.owners[found],
            terms.coefficients[found],
        )
        is_lone = np.ones(targets.count, dtype=bool)
        for entries in layout.blocks + layout.multipliers:
            is_lone[entries.moments] = False
        if is_lone.any():
            pairs = zip(targets.exact_rows(), is_lone, strict=True)
            self.implied += [row for row, lone in pairs if lone and row]
        multiples = free and sparse.vstack([sparse.csr_array(free.cost[None]), free.matrix])
        self._forms.append(form)
        self._add(form.program.groups, targets.matrix, multiples)

    def _add_matrices(self, matrices: Matrices, margin: float) -> None:
        members, rows, columns = matrices.places
        numbers, ones = COST + np.arange(len(rows)), np.ones(len(rows))
        group = BlockGroup(matrices.size, matrices.count, numbers, members, rows, columns, ones)
        self._add((group,), matrices.with_margin(margin))

    def values(self, solution: Solution) -> Floats:
        return solution.free[: self._width - 1]

    def identities(self, solution: Solution) -> list[Identity]:
        factors, free, identities = solution.factors, solution.free[self._width - 1 :], []
        for form, multiples in zip(self._forms, self._multiples, strict=False):
            groups, count = len(form.program.groups), multiples.shape[1]
            own = replace(solution, factors=factors[:groups], free=free[:count])
            identities.append(form.identity(own))
            factors, free = factors[groups:], free[count:]
        return identities
