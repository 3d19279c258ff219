"""Inputs that a file sets equal everywhere, as it does to feed two networks the same input.

They become one input. That leaves a box, or a polytope of fewer sides, in fewer dimensions.
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from momentsos.arrays import Ints
from nnpop.readers.vnnlib.normal_form import Formula, Row, conjuncts


def merged_numbers(assertions: Iterable[Formula], inputs: int) -> Ints | None:
    """For each input its new number, in the order of first appearance. None if none are tied."""
    parts = (part for formula in assertions for part in conjuncts(formula))
    orders = [pair for part in parts if isinstance(part, Row) and (pair := _ordered_pair(part))]
    if not orders:
        return None
    # Inputs that are each at most the next around a cycle are equal.
    graph = sparse.csr_array((np.ones(len(orders)), np.array(orders).T), (inputs, inputs))
    count, labels = connected_components(graph, connection="strong")
    _, firsts = np.unique(labels, return_index=True)
    return None if count == inputs else np.asarray(firsts.argsort().argsort()[labels])


def _ordered_pair(row: Row) -> tuple[int, int] | None:
    """The inputs i and j, if the row says that input i is at most input j."""
    if len(row.weights) != 2 or row.offset or row.is_strict:
        return None
    (first, weight), (second, other) = row.weights
    if second.letter != "X" or weight != -other:
        return None
    return (first.number, second.number) if weight > 0 else (second.number, first.number)
