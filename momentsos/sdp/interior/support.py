"""Products with the slack of a large block in which C and all A_i together are sparse."""

import numpy as np

from momentsos.arrays import Floats, Indices
from momentsos.runtime.jit import kernel
from momentsos.runtime.threads import in_threads, thread_count
from momentsos.sdp.program import BlockGroup

_SMALLEST = 150
_DENSEST = 0.015
"""On a smaller or a denser block, BLAS is as quick."""
_LEAST_SHARED_WORK = 2e6


class Support:
    """The cells of one block on which S, and every change of it, can be nonzero."""

    def __init__(self, group: BlockGroup) -> None:
        every = np.arange(group.size)
        size = group.size
        ends = np.hstack([[group.rows, group.columns], [group.columns, group.rows], [every, every]])
        self._cells = np.unique(ends[0] * size + ends[1])
        self._ends = np.array(np.divmod(self._cells, size), dtype=np.uint32)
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
        in_threads(lambda k: _times_sparse(lefts[k], self._ends, values, outs[k]), self._threads)

    def sampled_product(self, left: Floats, symmetric: Floats, out: Floats) -> None:
        """On these cells only; the others of `out` are left as they are."""
        out.ravel()[self._cells] = _sampled(left[0], symmetric[0], self._ends)


@kernel(fastmath=True)
def _times_sparse(left: Floats, ends: Indices, values: Floats, out: Floats) -> None:
    for i in range(len(left)):
        row = left[i]
        target = out[i]
        target.fill(0)
        for t in range(len(values)):
            target[ends[1, t]] += row[ends[0, t]] * values[t]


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
