"""Finding the constraints a a' and sym(e_r a') in a program that lists them entry by entry.

As factors they cost one entry each, and a constraint a' X a = 0 can be recognised.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints, run_starts
from momentsos.sdp.program import COST, BlockGroup

_FEWEST_ENTRIES = 55
"""A full triangle on 10 rows."""


def with_factors(group: BlockGroup) -> BlockGroup:
    if group.count > 1 or group.factors is not None:
        return group
    order = np.argsort(group.matrices, kind="stable")
    numbers, weights, vectors, lefts = list[int](), [], [], []
    for entries in np.split(order, run_starts(group.matrices[order])[1:]):
        if len(entries) < _FEWEST_ENTRIES or group.matrices[entries[0]] == COST:
            continue
        hub, star = _star(group, entries)
        if found := (1.0, star) if hub >= 0 else _rank_one(group, entries):
            lefts.append(hub if hub >= 0 else group.size + len(numbers))
            numbers.append(group.matrices[entries[0]])
            weights.append(found[0])
            vectors.append(found[1])
    if not numbers:
        return group
    kept, places = ~np.isin(group.matrices, numbers), group.size + np.arange(len(numbers))
    return replace(
        group,
        matrices=np.append(group.matrices[kept], numbers),
        members=np.zeros(kept.sum() + len(numbers), dtype=np.int64),
        rows=np.append(group.rows[kept], lefts),
        columns=np.append(group.columns[kept], places),
        values=np.append(group.values[kept], weights),
        factors=sparse.csr_array(np.array(vectors)),
    )


def _star(group: BlockGroup, entries: Ints) -> tuple[int, Floats]:
    """r and a, if all these entries are in row or column r, as for a neuron. Otherwise r is -1."""
    rows, columns, vector = group.rows[entries], group.columns[entries], np.zeros(group.size)
    for hub in (int(rows[0]), int(columns[0])):
        if ((rows == hub) | (columns == hub)).all():
            vector[rows + columns - hub] = group.values[entries]
            return hub, vector
    return -1, vector


def _rank_one(group: BlockGroup, entries: Ints) -> tuple[float, Floats] | None:
    """w and a, if these entries, none of them repeated, make up w a a' to rounding error."""
    rows, columns = group.rows[entries], group.columns[entries]
    support = np.union1d(rows, columns)
    if 2 * len(entries) != len(support) * (len(support) + 1):
        return None
    values = group.values[entries] / np.where(rows == columns, 1, 2)
    pivot = np.where(rows == columns, np.abs(values), 0).argmax()
    in_line = (rows == rows[pivot]) | (columns == rows[pivot])
    vector = np.zeros(group.size)
    vector[(rows + columns - rows[pivot])[in_line]] = values[in_line] / values[pivot]
    matches = np.allclose(
        values[pivot] * vector[rows] * vector[columns], values, rtol=1e-15, atol=0
    )
    return (float(values[pivot]), vector) if matches else None
