"""Free variables, removed by solving B'y = f for some entries of y.

Then y = start + N z for any z. The Schur matrix shrinks to N' M N and stays positive definite,
which it would not if the free variables were kept or split in two.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from momentsos.arrays import Floats
from momentsos.sdp.program import FreeVariables

_DEPENDENT = 1e-13
"""A unit column whose squared distance from the span of the others is this small is dropped."""
_INCONSISTENT = 1e-6


class NoFreeVariables:
    """N is the identity."""

    ray: Floats | None = None
    """A u with B u = 0 and f'u < 0, if B'y = f has no solution."""

    def __init__(self, constraints: int) -> None:
        self.start = np.zeros(constraints)

    def reduce(self, vector: Floats) -> Floats:
        """N' v."""
        return vector

    def extend(self, reduced: Floats) -> Floats:
        """N z."""
        return reduced

    def reduce_schur(self, schur: Floats) -> Floats:
        """N' M N. Only the upper triangles count."""
        return schur

    def free_values(self, residual: Floats) -> Floats:
        """The u for which B u matches `residual` in the eliminated rows."""
        return np.zeros(0)


class Elimination(NoFreeVariables):
    """N has the identity in the rows that are kept, and T in those eliminated."""

    def __init__(self, free: FreeVariables, row_scales: Floats) -> None:
        super().__init__(len(row_scales))
        matrix = sparse.csc_array(sparse.diags_array(row_scales) @ free.matrix)
        norms = np.sqrt(matrix.power(2).sum(axis=0))
        self._norms = np.where(norms > 0, norms, 1.0)
        matrix = sparse.csc_array(matrix @ sparse.diags_array(1 / self._norms))
        cost = free.cost / self._norms

        _, pivots, rank, _ = lapack.dpstrf((matrix.T @ matrix).toarray(), tol=_DEPENDENT)
        self._columns = pivots[: min(rank, len(row_scales))] - 1
        rank = len(self._columns)
        places, lower, self._upper = linalg.lu(matrix[:, self._columns].toarray(), p_indices=True)
        rows = np.argsort(places) if rank else np.arange(len(row_scales))
        self._eliminated, self._kept = rows[:rank], rows[rank:]
        self._lower = lower[:rank].copy()
        self._table = -linalg.solve_triangular(self._lower, lower[rank:].T, lower=True, trans=1)
        partial = linalg.solve_triangular(self._upper, cost[self._columns], trans=1)
        self.start[self._eliminated] = linalg.solve_triangular(
            self._lower, partial, lower=True, trans=1
        )

        mismatch = cost - matrix.T @ self.start
        worst = int(np.abs(mismatch).argmax())
        if abs(mismatch[worst]) > _INCONSISTENT * (1 + np.abs(self.start).max(initial=0)):
            ray = -self.free_values(matrix[:, [worst]].toarray()[:, 0])
            ray[worst] += 1 / self._norms[worst]
            self.ray = -ray / mismatch[worst]

    def reduce(self, vector: Floats) -> Floats:
        return np.asarray(vector[self._kept] + vector[self._eliminated] @ self._table)

    def extend(self, reduced: Floats) -> Floats:
        vector = np.empty(len(self.start))
        vector[self._kept], vector[self._eliminated] = reduced, self._table @ reduced
        return vector

    def reduce_schur(self, schur: Floats) -> Floats:
        schur += np.triu(schur, k=1).T
        reduced = schur[np.ix_(self._kept, self._kept)]
        if not self._table.size:
            return reduced
        # With 1 for eliminated and 2 for kept: N' M N = M22 + T' H + H' T, H = M12 + M11 T / 2.
        inner = schur[np.ix_(self._eliminated, self._eliminated)]
        cross = schur[np.ix_(self._kept, self._eliminated)].T
        cross = blas.dgemm(0.5, inner.T, self._table, beta=1.0, c=cross, overwrite_c=True)
        updated = blas.dsyr2k(
            1.0, self._table, cross, beta=1.0, c=reduced.T, trans=1, lower=1, overwrite_c=True
        )
        return np.asarray(updated.T)

    def free_values(self, residual: Floats) -> Floats:
        partial = linalg.solve_triangular(
            self._lower, residual[self._eliminated], lower=True, check_finite=False
        )
        values = np.zeros(len(self._norms))
        values[self._columns] = linalg.solve_triangular(self._upper, partial, check_finite=False)
        return values / self._norms
