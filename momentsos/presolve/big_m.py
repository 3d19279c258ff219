"""Tightening the coefficients of integers in linear inequalities (Savelsbergh, 1994)."""

import numpy as np
from scipy import sparse

from momentsos.arrays import max_by, sum_by
from momentsos.presolve.disjunctions import LinearRows, Splits
from momentsos.presolve.optional import optional
from momentsos.proof.derivation import Derivation
from momentsos.rigorous.enclosure import quietly

_LEAST_GAIN = 1e-3
"""The share by which a coefficient has to shrink."""
_LEAST_DEPTH = 1e-9
"""Relative to its coefficient, a row that can fail by no more than this is as good as void."""


@optional
@quietly
def with_tight_coefficients(derivation: Derivation) -> Derivation:
    """With each big M cut down to the most by which its row can fail on the box.

    The split is whether all such integers are at the bounds that are worst for the row. If so, the
    row is as before. If not, one step of one of them satisfies it, with either coefficient.
    """
    problem = derivation.problem
    table = problem.variables
    may_shrink = (table.is_binary | table.is_integer) & (table.lower < table.upper)
    if not may_shrink.any():
        return derivation
    linear = LinearRows.of(problem)
    entries = linear.matrix.tocoo()
    owners = entries.row.astype(np.int64)
    worst = np.where(entries.data > 0, table.lower[entries.col], table.upper[entries.col])
    depths = -linear.constants - sum_by(owners, entries.data * worst, len(linear.rows))
    sizes = np.abs(entries.data)
    is_big = (depths[owners] < (1 - _LEAST_GAIN) * sizes) & (depths[owners] > _LEAST_DEPTH * sizes)
    is_big &= may_shrink[entries.col] & ~linear.is_equality[owners] & (worst % 1 == 0)
    if not is_big.any():
        return derivation
    rows, numbers = np.unique(owners[is_big], return_inverse=True)
    count = len(rows)
    signs = np.sign(entries.data[is_big])
    columns = np.append(entries.col[is_big], np.full(len(signs), len(table)))
    steps = np.append(-signs, signs * worst[is_big]), (np.tile(numbers, 2), columns)
    excesses = max_by(numbers, sizes[is_big], count) - depths[rows]
    ones = np.ones(count), (2 * np.arange(count), np.arange(count))
    splits = Splits(
        splits=sparse.csr_array(steps, shape=(count, len(table) + 1)),
        assumed=np.column_stack([excesses, depths[rows]]).ravel(),
        weights=sparse.csr_array(ones, shape=(2 * count, count)),
        rows=linear.rows[rows],
    )
    old = linear.matrix[rows]
    cuts, is_proved = splits.cuts(problem, lambda row, variable: old[row, variable] < 0, 0.0)
    if is_proved.any():
        kept = np.delete(np.arange(problem.inequalities.size), splits.rows[is_proved])
        return derivation.then(splits.lemma(kept, cuts, np.flatnonzero(is_proved)))
    return derivation
