"""Joining blocks into one, which is what some solvers take."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.sdp.program import BlockGroup, Program


def with_one_block(program: Program) -> Program:
    """The same (D), with its blocks along the diagonal of one. Only single blocks have factors."""
    blocks = [group for group in program.groups if group.size > 1]
    size = sum(group.size * group.count for group in blocks)
    places = []
    factors = []
    start = 0
    factor_start = size
    for group in blocks:
        cells = np.stack([group.rows, group.columns])
        inside = start + group.members * group.size + cells
        places.append(np.where(cells < group.size, inside, factor_start + cells - group.size))
        if group.factors is not None:
            factors.append(group.factors @ sparse.eye_array(group.size, size, k=start))
            factor_start += group.factors.shape[0]
        start += group.size * group.count
    rows, columns = np.hstack(places)
    joined = BlockGroup(
        size=size,
        count=1,
        matrices=np.concatenate([group.matrices for group in blocks]),
        members=np.zeros_like(rows),
        rows=rows,
        columns=columns,
        values=np.concatenate([group.values for group in blocks]),
        factors=sparse.vstack(factors, format="csr") if factors else None,
    )
    return replace(program, groups=(joined, *(g for g in program.groups if g.size == 1)))
