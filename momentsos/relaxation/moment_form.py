"""The moment form, for any Pattern: one constraint of (P) for each monomial.

y is minus the moments, S holds the moment and localising matrices, X the Gram matrices and u the
coefficients of the multipliers. The program's value is minus the relaxation's.
"""

import numpy as np
from scipy import sparse

from momentsos.algebra.fingerprints import Keys, monomial_keys
from momentsos.model.moments import TabulatedMoments
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Identity, Squares
from momentsos.relaxation.entries import lay_out
from momentsos.relaxation.forms import Form, multiples_of
from momentsos.relaxation.margin import with_margin
from momentsos.sdp import BlockGroup, FreeVariables, Program, Solution, SolverStatus
from momentsos.sparsity.pattern import Pattern


class MomentForm(Form):
    UNBOUNDED = SolverStatus.PRIMAL_INFEASIBLE
    INFEASIBLE = SolverStatus.DUAL_INFEASIBLE
    SIGN = -1.0

    def __init__(self, problem: Problem, pattern: Pattern, margin: float) -> None:
        self.problem, self.pattern = problem, pattern
        objective = with_margin(problem, pattern, margin).flat.expanded
        self.layout = layout = lay_out(problem, pattern, objective)
        self.moment_count = len(layout.monomials) - 1
        groups = tuple(
            BlockGroup(
                size=batch.size,
                count=batch.count,
                matrices=entries.moments - 1,
                members=entries.members,
                rows=entries.rows,
                columns=entries.columns,
                values=entries.values * np.where(entries.rows == entries.columns, 1, 2),
            )
            for batch, entries in zip(pattern.blocks, layout.blocks, strict=True)
        )
        self.program = Program(groups, layout.objective[1:], self._free(), -layout.objective[0])

    def _free(self) -> FreeVariables | None:
        if not self.pattern.multipliers:
            return None
        columns = [
            sparse.csr_array(
                (entries.values, (entries.moments, entries.members * batch.size + entries.rows)),
                shape=(len(self.layout.monomials), batch.count * batch.size),
            )
            for batch, entries in zip(
                self.pattern.multipliers, self.layout.multipliers, strict=True
            )
        ]
        matrix = sparse.hstack(columns, format="csr")
        return FreeVariables(matrix[1:], matrix[:1].toarray()[0])

    @property
    def row_keys(self) -> Keys:
        return monomial_keys(self.layout.monomials[1:])

    def estimate(self, solution: Solution) -> float:
        return -solution.dual_value

    def moments(self, solution: Solution) -> TabulatedMoments:
        values = np.append(1.0, -solution.dual)
        return TabulatedMoments(self.layout.monomials, values, self.pattern.symmetries)

    def identity(self, solution: Solution) -> Identity:
        layout, pattern = self.layout, self.pattern
        squares = tuple(
            Squares(batch.constraints, batch.bases, factor / np.sqrt(entries.scales)[:, None, None])
            for batch, entries, factor in zip(
                pattern.blocks, layout.blocks, solution.factors, strict=True
            )
        )
        return Identity(squares, multiples_of(self.problem, pattern, solution.free))
