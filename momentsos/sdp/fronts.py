"""The sparsity of the Schur matrix: two constraints meet where they share a block."""

import numpy as np

from momentsos.arrays import Floats
from momentsos.linalg.clique_tree import CliqueTree, front_flops
from momentsos.linalg.sets import Sets

_LARGEST_DENSE = 300


def front_tree(cliques: Sets, count: int) -> CliqueTree:
    """The fronts for a matrix that is dense on each clique, united where that saves time."""
    if count <= _LARGEST_DENSE or cliques.sizes.max(initial=0) > 0.9 * count:
        return CliqueTree.single(count)
    tree = CliqueTree.extending(cliques, count)
    return tree.centred(_costs(tree)).merged(_is_quicker_united)


def tree_flops(tree: CliqueTree) -> float:
    return float(_costs(tree).sum())


def _costs(tree: CliqueTree) -> Floats:
    return np.asarray(front_flops(tree.own_counts.astype(np.float64), tree.shared.sizes))


def _is_quicker_united(own: int, shared: int, parent_own: int, parent_shared: int) -> bool:
    apart = front_flops(own, shared) + front_flops(parent_own, parent_shared)
    return bool(front_flops(own + parent_own, parent_shared) < apart)
