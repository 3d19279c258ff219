"""The sparsity of the Schur matrix: two constraints meet where they share a block."""

import numpy as np

from momentsos.linalg.clique_tree import CliqueTree
from momentsos.sets import Sets

_LARGEST_DENSE = 300
_FLOPS_PER_COPY = 100
_FLOPS_PER_FRONT = 30_000


def front_tree(cliques: Sets, count: int) -> CliqueTree:
    """The fronts for a matrix that is dense on each clique, united where that saves time."""
    if count <= _LARGEST_DENSE or cliques.sizes.max(initial=0) > 0.9 * count:
        return CliqueTree.single(count)
    return CliqueTree.extending(cliques, count).merged(_is_quicker_united)


def tree_flops(tree: CliqueTree) -> float:
    own, shared = tree.own_counts.astype(np.float64), tree.shared.sizes.astype(np.float64)
    return sum(map(_front_flops, own.tolist(), shared.tolist()))


def _front_flops(own: float, shared: float) -> float:
    arithmetic = own**3 / 3 + own * shared * (own + shared)
    return arithmetic + _FLOPS_PER_COPY * shared**2 + _FLOPS_PER_FRONT


def _is_quicker_united(own: int, shared: int, parent_own: int, parent_shared: int) -> bool:
    apart = _front_flops(own, shared) + _front_flops(parent_own, parent_shared)
    return _front_flops(own + parent_own, parent_shared) < apart
