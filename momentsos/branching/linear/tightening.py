"""Shrinking a node's box by minimising and maximising variables over its program (OBBT)."""

import math

import numpy as np

from momentsos.arrays import Ints
from momentsos.branching.linear.inequalities import Pool
from momentsos.branching.linear.policy import POLICY
from momentsos.branching.linear.relaxation import LinearRelaxation, Node
from momentsos.branching.linear.simplex import Verdict
from momentsos.runtime.budget import checkpoint

_REACHED = 0.03
"""A side that some solution comes this near, as a share of the range, is not worth a solve."""
_ROUNDS = 3
"""Of adding violated inequalities, for one side."""


def tightened(relaxation: LinearRelaxation, node: Node, variables: Ints, cutoff: float) -> Node:
    """One round over the variables, in their order, for as long as the policy allows."""
    count = relaxation.lifting.count
    end = relaxation.seconds + POLICY.tightening_seconds
    vertex = node.state.vertex
    if cutoff < math.inf:
        vertex = vertex._replace(pool=Pool.of_rows(np.zeros(1, np.int64)).joined(vertex.pool))
    least_seen = (
        np.append(vertex.z, -vertex.z) if node.state.is_solved else np.full(2 * count, np.inf)
    )
    for side in np.column_stack([variables, count + variables]).ravel().tolist():
        case = node.case
        is_upper, column = divmod(side, count)
        width = case.upper[column] - case.lower[column]
        bound = -case.upper[column] if is_upper else case.lower[column]
        room = _REACHED * width if width < math.inf else 0.0
        if not width or least_seen[side] <= bound + room:
            continue
        checkpoint()
        costs = np.zeros(count)
        costs[column] = -1.0 if is_upper else 1.0
        for remaining in reversed(range(_ROUNDS)):
            verdict, vertex, duals, scales = relaxation.solved(case, vertex, costs, cutoff)
            if verdict is not Verdict.SOLVED or not remaining:
                break
            if (larger := relaxation.with_violated(case, vertex, scales, 1e-4)) is None:
                break
            vertex = larger
        if verdict is Verdict.SOLVED:
            least_seen = np.minimum(least_seen, np.append(vertex.z, -vertex.z))
        has_cutoff = len(duals) > 0 and vertex.pool.numbers[0] == 0 and duals[0] > 0
        lead = float(duals[0]) if has_cutoff else 0.0
        node, sides = relaxation.proved(node, vertex.pool, duals, lead, cutoff)
        if len(sides) and node.bound < cutoff:
            node = relaxation.propagated(node, cutoff, sides)
        if node.bound >= cutoff or relaxation.seconds > end:
            break
    return node


def shrinking(before: Node, after: Node, variables: Ints) -> float:
    """The mean share that the variables' ranges have lost."""
    old, new = ((node.case.upper - node.case.lower)[variables] for node in (before, after))
    kept = np.where(new < old, new.clip(min=0) / old, 1.0)
    return float(1 - kept.mean()) if len(kept) else 0.0
