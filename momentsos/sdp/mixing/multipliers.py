"""The method of multipliers, which finds the weights of the inequalities."""

from functools import partial

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, sum_by
from momentsos.runtime.budget import checkpoint
from momentsos.runtime.threads import interruptibly
from momentsos.sdp.mixing.quasi_newton import Pairs, minimize
from momentsos.sdp.mixing.scaled import LEAST_LARGE, UnitProgram

_MEMORY = 4
_STEPS = 30
_LAST_STEPS = 200
"""Quasi-Newton steps before an update of the weights. The bound that weights give is only as good
as the minimisation before them, so the last one is long."""
_SECONDS_PER_PRODUCT = 5e-10
_PENALTY = 0.3
"""Relative to the mean cost of a pair."""
_USUAL_DEGREE = 100
"""Rows with more neighbours are stiffer, and the penalty grows with their number."""
_DENSE_SHARE = 0.08
"""With more than this share of all cells listed, dense products are quicker."""
_QUICK_SHARE = 0.25
"""A rough solve of a large dense program takes this share of the steps, as new cuts gain more."""
_LEAST_DEGREE = 8
"""Pairs with a cost, for each row, of a program that counts as dense there."""
_ACTIVE_SHARE = 0.1
"""How much of the penalty's greatest curvature is expected at a row."""


class Multipliers:
    """The present V and weights, with the `slacks` A x + b of the inequalities."""

    def __init__(
        self, program: UnitProgram, factor: Floats, weights: Floats, *, is_rough: bool
    ) -> None:
        self.factor = factor
        self.weights = weights
        self.slacks = np.zeros(len(weights))
        size = program.size
        rows = program.rows
        upper = sparse.triu(program.cost, format="coo")
        both = np.append(
            upper.row.astype(np.int64) * size + upper.col,
            program.pairs[0] * size + program.pairs[1],
        )
        cells, places = np.unique(both, return_inverse=True)
        costs = sum_by(places[: upper.nnz], 2 * upper.data, len(cells))
        columns = places[upper.nnz :][rows.indices]
        ends = np.stack(np.divmod(cells, size))
        is_quick = is_rough and size >= LEAST_LARGE
        self._precision = np.float32 if is_quick else np.float64  # twice as fast
        self._share = _QUICK_SHARE if is_quick and upper.nnz > _LEAST_DEGREE * size else 1.0
        is_dense = _DENSE_SHARE * size**2 < len(cells)
        squares = np.zeros((2, size, size) if is_dense else (2, 0, 0), self._precision)
        listed = np.arange(len(cells))
        if is_dense:
            squares[1] = 2 * program.cost.toarray()
            listed = places[upper.nnz :]
        lefts, rights = ends[:, listed].astype(np.uint32, order="C")
        self._pairs = Pairs(
            lefts,
            rights,
            costs[listed],
            rows.indptr.astype(np.uint32),
            (rows.indices if is_dense else columns).astype(np.uint32),
            rows.data,
            program.offsets,
            squares,
            np.empty(0),
        )
        self._products = len(cells)
        typical = 2 * float(np.abs(upper.data).mean()) if upper.nnz else 1.0
        fields = np.sqrt(sum_by(ends.ravel(), np.tile(costs**2, 2), size))
        stiffening = float(np.clip((fields.mean() / typical) ** 2 / _USUAL_DEGREE, 1, 20))
        self._penalty = _PENALTY * typical * stiffening
        loads = sum_by(ends.ravel(), np.tile(sum_by(columns, rows.data**2, len(cells)), 2), size)
        self._scales = 1 / (fields + _ACTIVE_SHARE * self._penalty * loads + 1e-3 * typical)

    def update(self, *, is_last: bool) -> None:
        """Minimise the augmented Lagrangian roughly, and move the weights by the slacks."""
        checkpoint(size=8 * self.factor.nbytes, what="the weights of the inequalities")
        history = np.empty((2, _MEMORY, self.factor.size), dtype=np.float32)
        steps = round(self._share * (_LAST_STEPS if is_last else _STEPS))
        search = partial(
            minimize,
            self._pairs._replace(copies=np.empty((2, *self.factor.shape), self._precision)),
            self.weights,
            self._penalty,
            self._scales,
            self.factor,
            self.slacks,
            steps,
            history,
        )
        work = self._products * self.factor.shape[1] + len(self._pairs.values)
        interruptibly(search, _SECONDS_PER_PRODUCT * steps * work)
        self.weights = (self.weights - self._penalty * self.slacks).clip(min=0)
