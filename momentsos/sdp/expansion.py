"""Multiplying out factored constraints, for the solvers that take none."""

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Ints, sum_by
from momentsos.rigorous.products import sparse_product
from momentsos.sdp.program import COST, BlockGroup, Program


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
    vectors, plain = group.vectors(), ~factored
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
