"""The constraints as a map on arrow matrices."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats, concatenated_ranges
from momentsos.sdp.arrow.matrices import Arrow, Rows, projected
from momentsos.sdp.program import COST, BlockGroup, Program
from momentsos.sdp.structure import ConstraintTerms

_MOST_ENTRIES_PER_ROW = 4
"""A term with more entries than this times the block's size is not multiplied out."""


class Constraints:
    """For a program whose first group is one block, and whose others have blocks of size 1."""

    def __init__(self, program: Program, terms: ConstraintTerms) -> None:
        group = program.groups[0]
        head = program.head
        count = len(program.rhs)
        scalars = _scalar_map(program.groups[1:], count)
        self.scalar_map = scalars[1:]
        self.order = group.size + scalars.shape[1]
        cost = group.combination(np.append(np.zeros(count), 1.0))
        tail = cost[~head]
        scalar_costs = scalars[:1].toarray()[0]
        self.cost = Arrow(
            cost.diagonal()[head], tail[:, head].toarray(), tail[:, ~head].toarray(), scalar_costs
        )
        weights = sparse.hstack([terms.square_weights, terms.product_weights], format="csr")
        lefts, rights = (
            sparse.vstack([terms.squares, rows], format="csr")
            for rows in (terms.lefts, terms.rights)
        )
        entries = np.diff(lefts.indptr).astype(np.int64) * np.diff(rights.indptr)
        is_heavy = entries > _MOST_ENTRIES_PER_ROW * group.size
        self._cell_map = weights[:, ~is_heavy] @ _cells(lefts[~is_heavy], rights[~is_heavy], head)
        self._heavy_weights = weights[:, is_heavy]
        self._lefts, self._rights = (_split(rows[is_heavy], head) for rows in (lefts, rights))

    def apply(self, matrix: Arrow) -> Floats:
        """A(X), which reads X only on the pattern."""
        cells = np.concatenate([matrix.diagonal, matrix.side.ravel(), matrix.corner.ravel()])
        heavy = sum(map(np.vecdot, matrix.after(self._lefts), self._rights))
        scalars = self.scalar_map @ matrix.scalars
        return np.asarray(self._cell_map @ cells + self._heavy_weights @ heavy + scalars)

    def adjoint(self, dual: Floats) -> Arrow:
        """A*(y), which is zero off the pattern."""
        tail, head = self.cost.side.shape
        diagonal, side, corner = np.split(dual @ self._cell_map, [head, head + tail * head])
        corner = corner.reshape(tail, tail)
        total = Arrow(
            diagonal, side.reshape(tail, head) / 2, (corner + corner.T) / 2, dual @ self.scalar_map
        )
        if not len(weights := (dual @ self._heavy_weights)[:, None]):
            return total
        lefts = weights * self._lefts[0], weights * self._lefts[1]
        return total.plus(1, projected(lefts, self._rights, 0 * total.scalars))


def _split(rows: sparse.csr_array, is_head: Bools) -> Rows:
    return rows[:, is_head].toarray(), rows[:, ~is_head].toarray()


def _cells(lefts: sparse.csr_array, rights: sparse.csr_array, is_head: Bools) -> sparse.csr_array:
    """For each a and b, the coefficients of a' M b on the diagonal, side and corner of M."""
    head = int(is_head.sum())
    tail = int((~is_head).sum())
    places = np.where(is_head, np.cumsum(is_head), head + np.cumsum(~is_head)) - 1
    owners = np.repeat(np.arange(lefts.shape[0]), np.diff(lefts.indptr))
    first, second = concatenated_ranges(rights.indptr[owners], np.diff(rights.indptr)[owners])
    ends = places[lefts.indices[first]], places[rights.indices[second]]
    low = np.minimum(*ends)
    high = np.maximum(*ends)
    in_corner = head + tail * head + (high - head) * tail + low - head
    cells = np.where(
        high < head, low, np.where(low < head, head + (high - head) * head + low, in_corner)
    )
    values = lefts.data[first] * rights.data[second]
    shape = lefts.shape[0], head + tail * (head + tail)
    return sparse.csr_array((values, (owners[first], cells)), shape)


def _scalar_map(groups: Sequence[BlockGroup], count: int) -> sparse.csr_array:
    """A column for each block of size 1: its cost, and then its part in each constraint."""
    parts = [
        sparse.csr_array((g.values, (g.matrices - COST, g.members)), (count + 1, g.count))
        for g in groups
    ]
    return sparse.hstack([sparse.csr_array((count + 1, 0)), *parts], format="csr")
