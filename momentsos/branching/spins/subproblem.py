"""One case of the tree as a matrix, and the way back from its relaxation to proofs and points."""

import numpy as np

from momentsos.arrays import Floats
from momentsos.branching.spins.policy import POLICY
from momentsos.branching.spins.relaxation import Iterate, Relaxation
from momentsos.branching.spins.rounding import rounded
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.lifting import Lifting
from momentsos.proof.trees.quadratic import Quadratic
from momentsos.proof.trees.quadratic_forms import Cube, Multipliers, QuadraticRows, lagrangian


class Subproblem:
    """The case's cost is z' matrix z, in a spin z for each free variable and a last one of 1."""

    def __init__(self, lifting: Lifting, case: Case, start: Iterate) -> None:
        self.lifting = lifting
        self.case = case
        self.cube = Cube(lifting, case)
        rows = QuadraticRows.of(lifting)
        self.matrix, _ = lagrangian(rows, self.cube, Multipliers(), has_objective=True)
        self.relaxation = Relaxation(self.matrix, start)
        self._seconds = 0.0
        self._count_work(0)

    @property
    def seconds(self) -> float:
        """The estimated time of all its work."""
        return self._seconds + self.relaxation.seconds

    def proof(self) -> Quadratic | None:
        """A deduction that comes close to the relaxation's estimate."""
        cooled = self.relaxation.cooled()
        _, cliques, weights = cooled.iterate
        literals = np.sign(cliques) * np.append(0, self.cube.columns + 1)[np.abs(cliques)]
        # A deduction writes a clique as (|u|^2 - 1) / 2 >= 0.
        multipliers = Multipliers(cliques=literals, clique_weights=2 * weights)
        self._count_work(literals.size)
        return Quadratic.best(self.lifting, self.case, multipliers, cooled.slack_diagonal)

    def point(self, rng: np.random.Generator) -> tuple[float, Floats]:
        """A cheap point of the case near the relaxation's solution, after its cost."""
        signs = rounded(self.matrix, self.relaxation.factor, POLICY.hyperplanes, rng)
        self._count_work(0)
        return float(signs @ self.matrix @ signs), (self.cube.to_box @ signs)[:-1]

    def _count_work(self, literals: int) -> None:
        self._seconds += POLICY.seconds_per_call + POLICY.seconds_per_cell * self.matrix.size
        self._seconds += POLICY.seconds_per_literal * literals
