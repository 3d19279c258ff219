"""One group of blocks as the linear maps that the interior-point method needs."""

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, run_starts, sum_by
from momentsos.linalg.batched import multiply, symmetrized, transposed
from momentsos.sdp.interior.kernels import add_schur
from momentsos.sdp.program import COST, BlockGroup

_HEAVY = 64
"""A constraint with more entries in a block is assembled first, so that few pairs involve it."""


def squared_norms(group: BlockGroup, constraints: int) -> Floats:
    """The squared Frobenius norm of each A_i, roughly where it has factors."""
    lengths = np.ones(group.lifted_size)
    if group.factors is not None:
        lengths[group.size :] = group.factors.power(2).sum(axis=1)
    squares = group.values**2 * lengths[group.rows] * lengths[group.columns]
    squares[group.rows != group.columns] /= 2
    listed = group.matrices != COST
    return sum_by(group.matrices[listed], squares[listed], constraints)


class Cone:
    """A, A* and the Schur term of a group, with each A_i multiplied by row_scales[i]."""

    def __init__(self, group: BlockGroup, row_scales: Floats) -> None:
        self.size, self.count, self._lifted_size = group.size, group.count, group.lifted_size
        self._vectors = None
        if group.factors is not None:
            vectors = group.vectors().toarray()
            self._vectors = np.broadcast_to(vectors, (group.count, *vectors.shape))
        first_cells = group.members * self._lifted_size**2
        cells = first_cells + group.rows * self._lifted_size + group.columns
        mirrors = first_cells + group.columns * self._lifted_size + group.rows
        halves = group.values * np.append(row_scales, 1.0)[group.matrices] / 2
        total_cells = group.count * self._lifted_size**2

        is_cost = group.matrices == COST
        both = np.concatenate([cells[is_cost], mirrors[is_cost]])
        self.cost = self._lowered(sum_by(both, np.tile(halves[is_cost], 2), total_cells))

        listed = np.flatnonzero(~is_cost)
        both = np.concatenate([cells[listed], mirrors[listed]])
        self._map = sparse.csr_array(
            (np.tile(halves[listed], 2), (np.tile(group.matrices[listed], 2), both)),
            shape=(len(row_scales), total_cells),
        )
        self._adjoint_map = self._map.T

        slots = group.members[listed] * len(row_scales) + group.matrices[listed]
        _, inverse, lengths = np.unique(slots, return_inverse=True, return_counts=True)
        heaviness = np.where(lengths > _HEAVY, lengths, 0)[inverse]
        order = np.lexsort((slots, -heaviness, group.members[listed]))
        listed, starts = listed[order], run_starts(slots[order])
        self._slots = (
            np.searchsorted(group.members[listed[starts]], np.arange(group.count + 1)),
            np.append(starts, len(listed)),
            group.matrices[listed[starts]],
            group.rows[listed].astype(np.uint32),
            group.columns[listed].astype(np.uint32),
            halves[listed],
        )

    def identity(self) -> Floats:
        return np.tile(np.eye(self.size), (self.count, 1, 1))

    def apply(self, stack: Floats) -> Floats:
        """A(sym(M)) for a stack of any square matrices M."""
        return np.asarray(self._map @ self._lifted(stack).ravel())

    def adjoint(self, dual: Floats) -> Floats:
        return self._lowered(self._adjoint_map @ dual)

    def add_schur(self, schur: Floats, primal: Floats, inverse: Floats) -> None:
        add_schur(schur, self._lifted(primal), self._lifted(inverse), *self._slots)

    def _lifted(self, stack: Floats) -> Floats:
        """w_r' M w_c for all r and c."""
        if self._vectors is None:
            return stack
        return multiply(multiply(self._vectors, stack), transposed(self._vectors))

    def _lowered(self, cells: Floats) -> Floats:
        stack = cells.reshape(self.count, self._lifted_size, self._lifted_size)
        if self._vectors is None:
            return stack
        return symmetrized(multiply(transposed(self._vectors), multiply(stack, self._vectors)))
