"""The matrix form, for a quadratic problem at order 1: X is the moment matrix itself.

(P) then has a constraint for each constraint of the problem, not for each of the n^2 / 2 moments,
and products of affine forms reach the solver as factors. The constraints are, in order: a unit
diagonal for 1 and the spins, the inequalities less their slacks, and the equalities' multiples.
y holds their multipliers, and S is the Gram matrix.
"""

import numpy as np

from momentsos.algebra import Domain, Polynomial, Terms, concatenate
from momentsos.algebra import monomials as mono
from momentsos.algebra.quadratic import quadratic_forms
from momentsos.arrays import Ints
from momentsos.model.certificate import Identity, Squares
from momentsos.model.moments import FactoredMoments
from momentsos.model.problem import Problem
from momentsos.relaxation.forms import Form, multiples_of
from momentsos.relaxation.margin import with_margin
from momentsos.sdp import COST, BlockGroup, Program, Solution, SolverStatus
from momentsos.sparsity.pattern import Batch, Pattern


def suits_matrix_form(problem: Problem, pattern: Pattern) -> bool:
    if not problem.is_quadratic or not pattern.blocks:
        return False
    (main, *scalars), members = pattern.blocks, problem.occurring
    return bool(
        main.count == 1
        and main.unweighted.all()
        and np.array_equal(main.monomials, np.append(mono.PAD, members)[:, None])
        and all(batch.bases.shape[1:] == (1, 0) for batch in scalars)
        and all(batch.constraints.shape[1] == 1 for batch in scalars)
        and all(
            batch.bases.shape[2] + problem.equalities.flat.terms.degrees[batch.constraints].max()
            <= 2
            for batch in pattern.multipliers
        )
        and Domain.BINARY not in problem.variables.domains[members]
    )


def unit_positions(problem: Problem) -> Ints:
    """The places of 1 and the spins in the basis."""
    return np.flatnonzero(np.append(True, problem.variables.domains[problem.occurring]))


class MatrixForm(Form):
    UNBOUNDED = SolverStatus.DUAL_INFEASIBLE
    INFEASIBLE = SolverStatus.PRIMAL_INFEASIBLE

    def __init__(self, problem: Problem, pattern: Pattern, margin: float) -> None:
        self.problem, self.pattern, self._margin = problem, pattern, margin
        self._units = units = unit_positions(problem)
        self._scalars = pattern.blocks[1:]
        weights = concatenate([[], *(problem.products(b.constraints) for b in self._scalars)])
        self._weight_scales = weights.flat.scales
        polynomials = concatenate(
            [
                with_margin(problem, pattern, margin).ravel(),
                weights / self._weight_scales,
                *(_equality_multiples(problem, batch) for batch in pattern.multipliers),
            ]
        )
        forms = quadratic_forms(polynomials.flat, problem.occurring)
        lifted_size, size = forms.vectors.mid.shape
        matrices = np.where(forms.owners == 0, COST, len(units) + forms.owners - 1)
        groups = [
            BlockGroup(
                size=size,
                count=1,
                matrices=np.append(np.arange(len(units)), matrices),
                members=np.zeros(len(units) + len(matrices), dtype=np.int64),
                rows=np.append(units, forms.rows),
                columns=np.append(units, forms.columns),
                values=np.append(np.ones(len(units)), forms.values.mid),
                factors=forms.vectors.mid[size:] if lifted_size > size else None,
            )
        ]
        if count := weights.size:
            slacks, corner = np.arange(count), np.zeros(count, dtype=np.int64)
            groups.append(
                BlockGroup(1, count, len(units) + slacks, slacks, corner, corner, -np.ones(count))
            )
        rhs = np.append(np.ones(len(units)), np.zeros(polynomials.size - 1))
        self.program = Program(tuple(groups), rhs)

    def estimate(self, solution: Solution) -> float:
        return solution.primal_value

    def moments(self, solution: Solution) -> FactoredMoments:
        return FactoredMoments(self.problem.occurring, solution.factors[0][0])

    def identity(self, solution: Solution) -> Identity:
        problem = self.problem
        ends = np.cumsum([len(self._units), len(self._weight_scales)])
        of_units, of_inequalities, of_equalities = np.split(solution.dual, ends)
        roots = np.sqrt(of_inequalities.clip(min=0) / self._weight_scales)[:, None, None]
        squares = tuple(Squares(batch.constraints, batch.bases, roots) for batch in self._scalars)
        diagonal = -self._margin * np.append(0.0, ~problem.variables.bounded[problem.occurring])
        diagonal[self._units] = -of_units
        return Identity(squares, multiples_of(problem, self.pattern, of_equalities), diagonal)


def _equality_multiples(problem: Problem, batch: Batch) -> Polynomial:
    equalities = problem.equalities[batch.constraints[:, 0]]
    monomials = Polynomial.of_terms(problem.variables, Terms.of_monomials(batch.monomials))
    scaled = (equalities / equalities.flat.scales)[:, None]
    return (scaled * monomials.reshape(batch.count, batch.size)).ravel()
