"""Products with the slack of a large block in which C and all A_i together are sparse."""

import numpy as np

from momentsos.arrays import Floats, Indices
from momentsos.runtime.jit import kernel
from momentsos.runtime.lanes import DOUBLE_WIDTH, add, load, store, zero
from momentsos.runtime.threads import in_threads, thread_count
from momentsos.sdp.program import BlockGroup

_SMALLEST = 150
_DENSEST = 0.05
"""On a smaller or a denser block, BLAS is as quick."""
_LEAST_SHARED_WORK = 1e8


class Support:
    """The cells of one block on which S, and every change of it, can be nonzero."""

    def __init__(self, group: BlockGroup) -> None:
        every = np.arange(group.size)
        size = group.size
        ends = np.hstack([[group.rows, group.columns], [group.columns, group.rows], [every, every]])
        self._cells = np.unique(ends[0] * size + ends[1])
        self._ends = np.array(np.divmod(self._cells, size), dtype=np.uint32)
        self._starts = np.searchsorted(self._ends[0], np.arange(size + 1)).astype(np.uint32)
        self._threads = thread_count() if size * len(self._cells) > _LEAST_SHARED_WORK else 1

    @staticmethod
    def of(group: BlockGroup) -> "Support | None":
        """None where dense products are as quick."""
        if group.count > 1 or group.size < _SMALLEST or group.factors is not None:
            return None
        support = Support(group)
        return support if len(support._cells) < _DENSEST * group.size**2 else None

    def times_slack(self, left: Floats, slack: Floats, out: Floats) -> None:
        """Write the product into `out`, reading the slack on these cells only."""
        values = slack.ravel()[self._cells]
        lefts, outs = (np.array_split(stack[0], self._threads) for stack in (left, out))
        matrix = self._starts, self._ends[1], values
        in_threads(lambda k: _times_sparse(lefts[k], *matrix, outs[k]), self._threads)

    def sampled_product(self, left: Floats, symmetric: Floats, out: Floats) -> None:
        """On these cells only; the others of `out` are left as they are."""
        out.ravel()[self._cells] = _sampled(left[0], symmetric[0], self._ends)


@kernel(fastmath=True)
def _times_sparse(
    left: Floats, starts: Indices, columns: Indices, values: Floats, out: Floats
) -> None:
    """The product with a symmetric matrix in CSR form, for a row of `left` in each lane."""
    size = left.shape[1]
    panel = np.zeros((size, DOUBLE_WIDTH))
    totals = np.empty((size, DOUBLE_WIDTH))
    for first in range(0, len(left), DOUBLE_WIDTH):
        lanes = min(DOUBLE_WIDTH, len(left) - first)
        for lane in range(lanes):
            row = left[first + lane]
            for k in range(size):
                panel[k, lane] = row[k]
        for k in range(size):
            total = zero(panel)
            for t in range(starts[k], starts[k + 1]):
                total = add(total, values[t], load(panel, columns[t]))
            store(totals, k, total)
        for lane in range(lanes):
            row = out[first + lane]
            for k in range(size):
                row[k] = totals[k, lane]


@kernel(fastmath=True)
def _sampled(left: Floats, symmetric: Floats, ends: Indices) -> Floats:
    values = np.empty(ends.shape[1])
    for t in range(len(values)):
        row = left[ends[0, t]]
        column = symmetric[ends[1, t]]
        total = 0.0
        for k in range(len(row)):
            total += row[k] * column[k]
        values[t] = total
    return values
