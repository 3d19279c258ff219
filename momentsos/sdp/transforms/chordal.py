"""Splitting large sparse blocks along the cliques of a chordal graph.

Only the entries of X that C or some A_i reads matter, and they have a PSD completion if those on
each clique are PSD (Grone, Johnson, Sa and Wolkowicz, 1984). So each clique becomes a block, with
new constraints that equate the entries that it shares with its parent. Unconnected parts share
none. The original constraints keep their numbers, and their y solves the original (D).
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Ints
from momentsos.linalg.clique_tree import CliqueTree, front_flops
from momentsos.linalg.sets import Sets
from momentsos.runtime.budget import checkpoint
from momentsos.sdp.interior import block_flops
from momentsos.sdp.program import COST, BlockGroup, Program

_SMALLEST = 100
_DENSEST = 0.05
"""A smaller or a denser block has no cliques worth the linking constraints."""
_SECONDS_PER_LINK = 3e-7
_BYTES_PER_LINK = 200
"""For each cell that a clique shares with its parent."""
_FLOPS_PER_PAIR = 100
"""Of assembling the Schur matrix."""


def decomposed(program: Program) -> Program:
    """The same program, if there is nothing to split."""
    groups = list[BlockGroup]()
    count = len(program.rhs)
    for group in program.groups:
        is_sparse = len(group.values) < _DENSEST * group.count * group.size**2
        parts = [group]
        if group.size >= _SMALLEST and is_sparse and group.factors is None:
            parts, count = _split(group, count)
        groups += parts
    if len(groups) == len(program.groups) and all(
        new.size == old.size for new, old in zip(groups, program.groups, strict=True)
    ):
        return program
    rhs = np.append(program.rhs, np.zeros(count - len(program.rhs)))
    free = program.free
    if free is not None:
        added = sparse.csr_array((count - len(program.rhs), len(free.cost)))
        free = replace(free, matrix=sparse.vstack([free.matrix, added], format="csr"))
    return replace(program, groups=tuple(groups), rhs=rhs, free=free)


def _split(group: BlockGroup, count: int) -> tuple[list[BlockGroup], int]:
    """The groups of cliques, and the number of constraints afterwards."""
    rows, columns = (group.members * group.size + side for side in (group.rows, group.columns))
    edges = Sets.of_rows(np.column_stack([rows, columns])[rows != columns])
    if len(edges):
        tree = CliqueTree.extending(edges, group.count * group.size)
        homes = np.minimum(tree.owners[rows], tree.owners[columns])
        present = Sets.of_pairs(homes, group.matrices - COST, len(tree)).sizes
        tree = tree.united(_worth_uniting(tree, present))
    else:
        tree = CliqueTree.disjoint(np.arange(group.count * group.size))
    # Children come before their parents, so the first of two owners holds both nodes.
    homes = np.minimum(tree.owners[rows], tree.owners[columns])
    entries = [(group.matrices, homes, rows, columns, group.values)]
    links = float(np.square(tree.shared.sizes, dtype=np.float64).sum())
    checkpoint(_SECONDS_PER_LINK * links, _BYTES_PER_LINK * links, "splitting the blocks")
    for children, shared in tree.shared.by_size():
        first, second = np.triu_indices(shared.shape[1])
        ends = (shared[:, first].ravel(), shared[:, second].ravel())
        owners = children.repeat(len(first))
        numbers = count + np.arange(len(owners))
        ones = np.ones(len(owners))
        count = count + len(owners)
        entries += [(numbers, owners, *ends, ones), (numbers, tree.parents[owners], *ends, -ones)]
    matrices, homes, rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
    cliques = tree.cliques
    groups = []
    rows = cliques.places(homes, rows)
    columns = cliques.places(homes, columns)
    for size in np.unique(cliques.sizes).tolist():
        numbers = np.flatnonzero(cliques.sizes == size)
        here = cliques.sizes[homes] == size
        members = np.searchsorted(numbers, homes[here])
        groups.append(
            BlockGroup(
                size, len(numbers), matrices[here], members, rows[here], columns[here], values[here]
            )
        )
    return groups, count


def _worth_uniting(tree: CliqueTree, present: Ints) -> Bools:
    """For each clique, whether to unite it with its parent. `present` counts its constraints."""
    shared = tree.shared.sizes
    links = shared * (shared + 1) // 2
    loads = present + np.bincount(tree.parents + 1, links, len(tree) + 1)[1:]
    sizes, pivots, up = (a.astype(np.float64).tolist() for a in (tree.cliques.sizes, loads, links))
    unite = np.zeros(len(tree), dtype=bool)

    def cost(size: float, rows: float, linking: float) -> float:
        assembly = _FLOPS_PER_PAIR * (rows + linking) ** 2
        return float(block_flops(size) + front_flops(rows, linking) + assembly)

    for child, parent in enumerate(tree.parents.tolist()):
        if parent >= 0:
            size = sizes[parent] + sizes[child] - float(shared[child])
            rows = pivots[parent] + pivots[child] - up[child]
            apart = cost(sizes[child], pivots[child], up[child])
            if cost(size, rows, up[parent]) < apart + cost(
                sizes[parent], pivots[parent], up[parent]
            ):
                unite[child] = True
                sizes[parent] = size
                pivots[parent] = rows
    return unite
