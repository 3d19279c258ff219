"""Finding free variables that a file lists as differences of two nonnegative ones.

Left as they are, both parts can grow without limit, and (D) has no interior.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.sdp.program import COST, FreeVariables, Program


def with_free_variables(program: Program) -> Program:
    """For a program as read from a file. y keeps its meaning."""
    scalars = next((group for group in program.groups if group.size == 1), None)
    if scalars is None or len(program.groups) == 1:
        return program
    cells = scalars.members, scalars.matrices - COST
    columns = sparse.csr_array((scalars.values, cells), (scalars.count, len(program.rhs) + 1))
    prints = columns @ np.random.default_rng(0).uniform(1, 2, columns.shape[1])
    above = np.flatnonzero(prints > 0)
    below = np.flatnonzero(prints < 0)
    _, first, second = np.intersect1d(prints[above], -prints[below], return_indices=True)
    first = above[first]
    second = below[second]
    is_pair = abs(columns[first] + columns[second]).sum(axis=1) == 0
    if not is_pair.any():
        return program
    free = columns[first[is_pair]].T.tocsr()
    stays = np.ones(scalars.count, dtype=bool)
    stays[first[is_pair]] = stays[second[is_pair]] = False
    rest = scalars.with_entries(stays[scalars.members])
    rest = replace(rest, count=int(stays.sum()), members=(np.cumsum(stays) - 1)[rest.members])
    groups = [*(group for group in program.groups if group.size > 1), rest]
    variables = FreeVariables(free[1:], free[:1].toarray()[0])
    return replace(program, groups=tuple(group for group in groups if group.count), free=variables)
