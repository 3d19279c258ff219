"""Chordal extensions of a graph that is given as a union of cliques."""

import numpy as np

from momentsos.errors import TooLargeError
from momentsos.linalg.clique_tree import CliqueTree
from momentsos.linalg.sets import Sets

EXTENSIONS = ("min-degree", "min-fill", "maximal")
_MOST_MINIMUM_FILL_WORK = 4e9


def chordal_extension(cliques: Sets, count: int, method: str) -> CliqueTree:
    """The method "maximal" completes each connected component."""
    if method != "maximal":
        trees = (CliqueTree.extending(cliques, count, external=kind) for kind in (True, False))
        tree = min(trees, key=_edge_count)
        if method == "min-degree":
            return tree
        # Each edge that it adds costs a pass over two rows of bits and their common neighbours.
        sizes = tree.cliques.sizes
        if _edge_count(tree) * (count / 64 + sizes.max()) > _MOST_MINIMUM_FILL_WORK:
            raise TooLargeError(
                f"min-fill is too slow for cliques of {sizes.max():,} nodes; use min-degree"
            )
        return CliqueTree.extending(cliques, count, minimum_fill=True)
    labels = cliques.components(count)
    number = int(labels.max(initial=0)) + 1
    return CliqueTree(labels, Sets.of_rows(np.full((number, 1), -1)), np.full(number, -1))


def _edge_count(tree: CliqueTree) -> int:
    own = tree.own_counts
    return int((own * (own - 1) // 2 + own * tree.shared.sizes).sum())
