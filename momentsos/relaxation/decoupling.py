"""Splitting localising blocks where the Gram entries between the parts are forced to be zero.

An edge is one weight g with two monomials b and c, in whichever blocks hold them. If a term of
g b c is not in the objective and arises from no other edge, that edge's Gram entries add up to
zero. A weight's Gram matrix then splits along the components of its other edges, and the
relaxation keeps its value. A ball on many variables leaves sparse relaxations many such edges.
"""

import numpy as np

from momentsos.arrays import Ints
from momentsos.linalg.sets import Sets
from momentsos.model.problem import Problem
from momentsos.relaxation.entries import lay_out
from momentsos.sparsity.pattern import Batch, Pattern

_MOST_PASSES = 10


def decoupled(problem: Problem, pattern: Pattern) -> Pattern:
    if all(batch.size == 1 or batch.unweighted.all() for batch in pattern.blocks):
        return pattern
    layout, nodes = lay_out(problem, pattern, problem.objective.flat.expanded), pattern.nodes()
    count = 1 + max(int(own.max()) for own in nodes)
    is_needed = layout.objective != 0
    is_needed[0] = True
    for entries in layout.multipliers:
        is_needed[entries.moments] = True
    found = []
    for batch, entries, own in zip(pattern.blocks, layout.blocks, nodes, strict=True):
        is_edge = ~batch.unweighted[entries.members] & (entries.rows != entries.columns)
        is_needed[entries.moments[~is_edge]] = True
        ends = np.sort(
            [own[entries.members, side][is_edge] for side in (entries.rows, entries.columns)],
            axis=0,
        )
        found.append(np.stack([ends[0] * count + ends[1], entries.moments[is_edge]]))
    keys, moments = np.hstack(found)
    keys, edges = np.unique(keys, return_inverse=True)
    terms = Sets.of_pairs(edges, moments, len(keys))
    is_live = np.ones(len(keys), dtype=bool)
    for _ in range(_MOST_PASSES):
        uses = np.bincount(terms.items[is_live[terms.owners]], minlength=len(is_needed))
        is_live[terms.owners[((uses == 1) & ~is_needed)[terms.items]]] = False
    if is_live.all():
        return pattern
    labels = Sets.of_rows(np.column_stack(np.divmod(keys[is_live], count))).components(count)
    blocks: list[Batch] = []
    for batch, own in zip(pattern.blocks, nodes, strict=True):
        classes: Ints = labels[own] * ~batch.unweighted[:, None]
        blocks += batch.classified(classes)
    return Pattern.of(blocks, pattern.multipliers, pattern.symmetries).without_repeats()
