"""Chordal extensions of a graph that is given as a union of cliques."""

import numpy as np

from momentsos.linalg.clique_tree import CliqueTree
from momentsos.sets import Sets

EXTENSIONS = ("min-degree", "min-fill", "maximal")


def chordal_extension(cliques: Sets, count: int, method: str) -> CliqueTree:
    """The method "maximal" completes each connected component."""
    if method == "min-fill":
        return CliqueTree.extending(cliques, count, minimum_fill=True)
    if method == "min-degree":
        trees = (CliqueTree.extending(cliques, count, external=kind) for kind in (True, False))
        return min(
            trees, key=lambda tree: float(((tree.own_counts + tree.shared.sizes) ** 4.0).sum())
        )
    labels = cliques.components(count)
    number = int(labels.max(initial=0)) + 1
    return CliqueTree(labels, Sets.of_rows(np.full((number, 1), -1)), np.full(number, -1))
