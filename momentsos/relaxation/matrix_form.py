"""The matrix form, for a quadratic problem at order 1: X is the moment matrix itself.

(P) then has a constraint for each constraint of the problem, not for each of the n^2 / 2 moments,
and products of affine forms reach the solver as factors. The constraints are, in order: a unit
diagonal for 1 and the spins, the inequalities less their slacks, and the equalities' multiples.
y holds their multipliers, and S is the Gram matrix.

A linear equality a'(1, x) = 0 times every variable says X a = 0, which leaves (P) no interior. It
is stated as a' X a = 0 instead, so that the solver works on that face.
"""

import numpy as np

from momentsos.algebra import Domain, Polynomial, concatenate
from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import Keys, polynomial_keys, scrambled
from momentsos.algebra.quadratic import quadratic_forms
from momentsos.arrays import Floats, Ints
from momentsos.model.moments import FactoredMoments
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Identity, Multiples, Squares
from momentsos.relaxation.forms import Form, multiples_of
from momentsos.relaxation.margin import with_margin
from momentsos.rigorous.enclosure import Enclosure
from momentsos.sdp import COST, BlockGroup, Program, Solution, SolverStatus
from momentsos.sparsity.pattern import Batch, Pattern


def suits_matrix_form(problem: Problem, pattern: Pattern) -> bool:
    if not problem.is_quadratic or not pattern.blocks:
        return False
    (main, *scalars), members = pattern.blocks, problem.occurring
    degrees = problem.equalities.flat.terms.degrees
    return bool(
        main.count == 1
        and main.unweighted.all()
        and np.array_equal(main.monomials, np.append(mono.PAD, members)[:, None])
        and all(batch.bases.shape[1:] == (1, 0) for batch in scalars)
        and all(batch.constraints.shape[1] == 1 for batch in scalars)
        and not any(batch.unweighted.any() for batch in scalars)
        and all(
            batch.bases.shape[1:] == (1, 0)
            or (
                batch.bases.shape[1:] == main.bases.shape[1:]
                and (degrees[batch.constraints] == 1).all()
            )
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
    SIGN = 1.0

    def __init__(self, problem: Problem, pattern: Pattern, margin: float) -> None:
        self.problem, self.pattern, self._margin = problem, pattern, margin
        self._units = units = unit_positions(problem)
        self._scalars = pattern.blocks[1:]
        weights = concatenate([[], *(problem.products(b.constraints) for b in self._scalars)])
        self._weight_scales = weights.flat.scales
        self._polynomials = polynomials = concatenate(
            [
                with_margin(problem, pattern, margin).ravel(),
                weights / Enclosure.exact(self._weight_scales),
                *(_equality_multiples(problem, batch) for batch in pattern.multipliers),
            ]
        )
        forms = quadratic_forms(polynomials.flat, problem.occurring)
        lifted_size, size = forms.vectors.mid.shape
        self.moment_count = size * (size + 1) // 2 - len(units)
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

    @property
    def row_keys(self) -> Keys:
        own = polynomial_keys(self._polynomials.flat.terms)[1:]
        return np.append(scrambled(self._units), own)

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
        return Identity(squares, self._multiples(solution, of_equalities), diagonal)

    def _multiples(self, solution: Solution, duals: Floats) -> tuple[Multiples, ...]:
        problem, batches = self.problem, self.pattern.multipliers
        if not batches or batches[0].size == 1:
            return multiples_of(problem, self.pattern, duals)
        # S is PSD on the face only. With P the projection on the normals A, take away multiples
        # W'A + A'W that leave (I - P) S (I - P) and a moderate multiple of P.
        linear, first = batches[0], len(solution.dual) - len(duals)
        weights = np.append(-solution.dual, float(solution.status is not self.INFEASIBLE))
        weights[first : first + linear.count] = 0.0
        gram = self.program.groups[0].combination(weights).toarray()
        equalities = problem.equalities[linear.constraints[:, 0]].flat
        terms, normals = equalities.expanded, np.zeros((linear.count, linear.size))
        places = mono.find(linear.bases[0], terms.monomials)
        normals[terms.owners, places] = terms.coefficients.mid / equalities.scales[terms.owners]
        inverse = np.linalg.pinv(normals, rtol=1e-10).T
        crossed = inverse @ gram
        doubled = 2 * crossed - (crossed @ inverse.T) @ normals - np.abs(gram).max() * inverse
        return multiples_of(problem, self.pattern, np.append(doubled, duals[linear.count :]))


def _equality_multiples(problem: Problem, batch: Batch) -> Polynomial:
    equalities = problem.equalities[batch.constraints[:, 0]]
    scaled = equalities / Enclosure.exact(equalities.flat.scales)
    return scaled * scaled if batch.size > 1 else scaled
