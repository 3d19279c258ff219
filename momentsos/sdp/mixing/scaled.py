"""A program as the low-rank solver sees it:

    minimise  scale <C, X> + constant   over PSD X with a unit diagonal,   A x + b >= 0

C has no diagonal and entries up to 1, and x lists the entries of X at `pairs`. Each row of A has
entries up to 1.
"""

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, max_by, sum_by
from momentsos.sdp.program import COST, Program
from momentsos.sdp.structure import fixed_diagonal

LEAST_LARGE = 300
"""From this size on, products with the factor take most of the time."""


class UnitProgram:
    """Scales a program with a fixed diagonal, and maps solutions both ways."""

    def __init__(self, program: Program) -> None:
        fixed = fixed_diagonal(program)
        assert fixed is not None
        self.program = program
        self.fixed = fixed
        group = program.groups[0]
        self.size = group.size
        count = len(fixed.inequalities)
        self.lengths = np.sqrt(program.rhs[fixed.constraints] / fixed.coefficients)
        stretch = sparse.diags_array(self.lengths)
        cost = group.combination(np.append(np.zeros(len(program.rhs)), 1.0))
        cost = sparse.csr_array(stretch @ cost @ stretch)
        self._cost_diagonal = cost.diagonal()
        cost = sparse.csr_array(cost - sparse.diags_array(self._cost_diagonal))
        self.scale = float(np.abs(cost.data).max(initial=0)) or 1.0
        self.cost = cost / self.scale
        self.constant = float(self._cost_diagonal.sum() + program.offset)

        numbers = np.full(len(program.rhs) - COST, -1)
        numbers[fixed.inequalities] = np.arange(count)
        listed = numbers[group.matrices] >= 0
        owners = numbers[group.matrices[listed]]
        rows = group.rows[listed]
        columns = group.columns[listed]
        values = group.values[listed] * self.lengths[rows] * self.lengths[columns]
        apart = rows != columns
        sizes = max_by(owners[apart], np.abs(values[apart]), count)
        self._row_scales = -np.sign(fixed.slack_coefficients) / np.where(sizes > 0, sizes, 1.0)
        values *= self._row_scales[owners]
        cells = np.minimum(rows, columns) * self.size + np.maximum(rows, columns)
        cells, places = np.unique(cells[apart], return_inverse=True)
        self.pairs = np.divmod(cells, self.size)
        self.rows = sparse.csr_array((values[apart], (owners[apart], places)), (count, len(cells)))
        self._diagonals = sparse.coo_array(
            (values[~apart], (rows[~apart], owners[~apart])), (self.size, count)
        )
        constants = sum_by(owners[~apart], values[~apart], count)
        self.offsets = constants - program.rhs[fixed.inequalities] * self._row_scales

    def penalized_cost(self, weights: Floats) -> sparse.csr_array:
        """The matrix of <C, X> - weights' A x."""
        if not len(weights):
            return self.cost
        half = sparse.csr_array((weights @ self.rows / 2, self.pairs), self.cost.shape)
        return sparse.csr_array(self.cost - half - half.T)

    def value(self, scaled: float) -> float:
        """The user's objective, from <C, X>."""
        return self.scale * scaled + self.constant

    def dual(self, multipliers: Floats, weights: Floats) -> Floats:
        """The program's y, from the multipliers of the diagonal and those of the inequalities."""
        fixed = self.fixed
        dual = np.empty(len(self.program.rhs))
        of_diagonal = self.scale * (multipliers - self._diagonals @ weights) + self._cost_diagonal
        dual[fixed.constraints] = of_diagonal / self.program.rhs[fixed.constraints]
        dual[fixed.inequalities] = self.scale * weights * self._row_scales
        return dual

    def weights(self, dual: Floats) -> Floats:
        """The multipliers of the inequalities in a y."""
        return (dual[self.fixed.inequalities] / (self.scale * self._row_scales)).clip(min=0)

    def factors(self, factor: Floats, slacks: Floats) -> tuple[Floats, ...]:
        """The program's factors, from V and A x + b."""
        sizes = slacks.clip(min=0) / np.abs(self._row_scales * self.fixed.slack_coefficients)
        both = (self.lengths[:, None] * factor)[None], np.sqrt(sizes)[:, None, None]
        return both[: len(self.program.groups)]
