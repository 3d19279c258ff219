"""Finding the factors of constraints, and multiplying them out for solvers that take none.

As factors, a a' and sym(e_r a') cost one entry each, and a' X a = 0 can be recognised.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats, Ints, run_starts, sum_by
from momentsos.rigorous.products import sparse_product
from momentsos.sdp.program import COST, BlockGroup, Program

_FEWEST_ENTRIES = 55
"""A full triangle on 10 rows."""


def expanded_entries(program: Program) -> int:
    """An upper bound on the number of entries once all factors are multiplied out."""
    total = 0.0
    for group in program.all_groups:
        factored = _is_factored(group)
        total += len(factored) - int(factored.sum())
        if factored.any():
            lengths = np.diff(group.vectors().indptr).astype(np.float64)
            products = lengths[group.rows[factored]] * lengths[group.columns[factored]]
            parts, owners = np.unique(_parts(group)[factored], return_inverse=True)
            total += sum_by(owners, products, len(parts)).clip(max=group.size**2).sum()
    return int(total)


def expanded(group: BlockGroup) -> BlockGroup:
    """The same matrices without factors.

    A part, which is one matrix in one block, is W' H W for its entries H and the vectors W. All
    parts are multiplied at once, stacked, and with their empty rows left out.
    """
    factored = _is_factored(group)
    if not factored.any():
        return group
    vectors = group.vectors()
    plain = ~factored
    keys = _parts(group)[factored] * group.lifted_size + group.rows[factored]
    keys, places = np.unique(keys, return_inverse=True)
    owners, lifted_rows = np.divmod(keys, group.lifted_size)
    entries = sparse.csr_array(
        (group.values[factored], (places, group.columns[factored])), (len(keys), group.lifted_size)
    )
    lefts = vectors[lifted_rows].tocoo()
    keys, places = np.unique(owners[lefts.row] * group.size + lefts.col, return_inverse=True)
    stacked = sparse.csr_array((lefts.data, (places, lefts.row)), (len(keys), len(owners)))
    product = sparse_product(stacked, sparse_product(entries, vectors)).tocoo()
    parts, rows = np.divmod(keys[product.row], group.size)
    matrices, members = np.divmod(parts, group.count)
    return BlockGroup(
        group.size,
        group.count,
        np.append(group.matrices[plain], matrices + COST),
        np.append(group.members[plain], members),
        np.append(group.rows[plain], rows),
        np.append(group.columns[plain], product.col),
        np.append(group.values[plain], product.data),
    )


def _is_factored(group: BlockGroup) -> Bools:
    return np.maximum(group.rows, group.columns) >= group.size


def _parts(group: BlockGroup) -> Ints:
    return (group.matrices.astype(np.int64) - COST) * group.count + group.members


def with_factors(group: BlockGroup) -> BlockGroup:
    """A single block with its long constraints as factors, where they are of such a form."""
    if group.count > 1 or group.factors is not None:
        return group
    order = np.argsort(group.matrices, kind="stable")
    numbers = list[int]()
    weights = []
    vectors = []
    lefts = []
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
    kept = ~np.isin(group.matrices, numbers)
    places = group.size + np.arange(len(numbers))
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
    rows = group.rows[entries]
    columns = group.columns[entries]
    vector = np.zeros(group.size)
    for hub in (int(rows[0]), int(columns[0])):
        if ((rows == hub) | (columns == hub)).all():
            vector[rows + columns - hub] = group.values[entries]
            return hub, vector
    return -1, vector


def _rank_one(group: BlockGroup, entries: Ints) -> tuple[float, Floats] | None:
    """w and a, if these entries, none of them repeated, make up w a a' to rounding error."""
    rows = group.rows[entries]
    columns = group.columns[entries]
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
