"""A polynomial problem's relaxation as a conic program: one measure of mass 1."""

from collections.abc import Callable

import numpy as np

from momentsos.algebra import Polynomial
from momentsos.algebra.fingerprints import Keys
from momentsos.arrays import Floats
from momentsos.model.moments import MomentTable
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Identity
from momentsos.relaxation.measure_blocks import MatrixBlock, MomentBlock
from momentsos.relaxation.program_builder import ProgramBuilder
from momentsos.relaxation.sizes import matrix_dimensions
from momentsos.runtime.stages import stage
from momentsos.sdp import COST, Solution
from momentsos.sparsity.pattern import Pattern

Measure = Callable[[Problem, Pattern, Polynomial, float], MomentBlock | MatrixBlock]
"""Makes a measure's rows, from the arguments of a `MeasureBlock`."""


class Form:
    """The program of one measure, and the way back from its solutions. Row 0 is the objective.

    In the moment form that is the constant's row: the bound is what the identity leaves of the
    objective's constant. In the matrix form it is the objective's integral.
    """

    def __init__(self, block: MomentBlock | MatrixBlock) -> None:
        self.block = block
        self.problem = block.problem
        self.pattern = block.pattern
        self.moment_count = block.moment_count
        self.is_moment_form = isinstance(block, MomentBlock)
        """Whether y is minus the moments. If not, X is the moment matrix."""
        self.sign = -1.0 if self.is_moment_form else 1.0
        """The program's value times this is the relaxation's."""
        if isinstance(block, MomentBlock):
            rhs = block.coefficients
        else:
            rhs = np.zeros(block.row_count)
            rhs[block.mass_rows] = 1.0
        self._builder = builder = ProgramBuilder()
        rows = np.append(COST, builder.new_rows(rhs[1:]))
        self._placement = builder.add(rows, block.groups, block.free)
        self.program = builder.build(offset=0.0 - rhs[0])

    @property
    def row_keys(self) -> Keys:
        """A key for each constraint of (P), the same in every relaxation that has it."""
        return self.block.row_keys[1:]

    def dual_at(self, point: Floats) -> Floats | None:
        """The y of a working point's moments. None unless the rows are plain monomials."""
        block = self.block
        if not isinstance(block, MomentBlock) or not block.ROWS_ARE_MONOMIALS:
            return None
        return np.asarray(-np.append(point, 1.0)[block.monomials[1:]].prod(axis=1))

    def is_unbounded(self, solution: Solution) -> bool:
        """Whether the solver found that the relaxation has no finite value."""
        return solution.status is self.block.NO_IDENTITY

    def is_infeasible(self, solution: Solution) -> bool:
        """Whether the solver found that no moments are feasible. `identity` then gives the ray."""
        return solution.status is self.block.NO_MOMENTS

    def estimate(self, solution: Solution) -> float:
        """The objective at the solution's moments."""
        return -solution.dual_value if self.is_moment_form else solution.primal_value

    def moments(self, solution: Solution) -> MomentTable:
        """The moments, in the problem's variables."""
        return self.block.moments(self._builder.read(self._placement, solution))

    def identity(self, solution: Solution) -> Identity:
        """The identity from which a bound can be proved, however inexact the solution is."""
        return self.block.identity(self._builder.read(self._placement, solution))


@stage("assembly")
def assemble(
    problem: Problem, pattern: Pattern, slack: float = 0.0, measure: Measure | None = None
) -> Form:
    """Write a Pattern as a program, by default in the form with the smaller Schur matrix.

    For `slack` see `proof_slack`.
    """
    if measure is None:
        measure = MomentBlock if matrix_dimensions(problem, pattern) is None else MatrixBlock
    return Form(measure(problem, pattern, problem.objective.ravel(), slack))
