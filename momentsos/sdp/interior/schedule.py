"""Sharing the fronts out among threads."""

import heapq

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.linalg.clique_tree import CliqueTree

_FEWEST_FLOPS = 1e8
"""For less work, starting threads costs more than it saves."""
_GRAIN = 32
"""A subtree is handed over whole if it costs at most one part in this many of a thread's share."""
_LARGE_FRONT = 1500


def shares(tree: CliqueTree, costs: Floats, threads: int) -> list[Ints]:
    """For each thread, whole subtrees; and last, the fronts above them, which have to wait.

    The heaviest subtree is split again and again, and the best of those stages is kept.
    """
    everything = np.arange(len(tree))
    total = float(costs.sum())
    if threads == 1 or total < _FEWEST_FLOPS:
        return [everything]
    weights = costs.tolist()
    firsts = everything.tolist()
    children: list[list[int]] = [[] for _ in range(len(tree) + 1)]
    for child, parent in enumerate(tree.parents.tolist()):
        children[parent].append(child)
        if parent >= 0:
            weights[parent] += weights[child]
            firsts[parent] = min(firsts[parent], firsts[child])
    # BLAS shares out a large front by itself.
    waits = costs / np.where(tree.own_counts + tree.shared.sizes > _LARGE_FRONT, threads, 1)
    heap = sorted((-weights[root], root) for root in children[-1])
    split = list[int]()
    below = total
    waiting = 0.0
    best = (0.9 * float(waits.sum()), -1)
    while heap:
        best = min(best, (waiting + max(-heap[0][0], below / threads), len(split)))
        if -heap[0][0] < total / (_GRAIN * threads):
            break
        split.append(top := heapq.heappop(heap)[1])
        below = below - costs[top]
        waiting = waiting + waits[top]
        for child in children[top]:
            heapq.heappush(heap, (-weights[child], child))
    if best[1] < 0:
        return [everything]
    owners = np.full(len(tree), threads)
    loads = np.zeros(threads)
    above = split[: best[1]]
    roots = {child for top in [-1, *above] for child in children[top]} - set(above)
    for root in sorted(roots, key=lambda root: (-weights[root], root)):
        owners[firsts[root] : root + 1] = thread = loads.argmin()
        loads[thread] += weights[root]
    return [np.flatnonzero(owners == owner) for owner in range(threads + 1)]


def stack_starts(tree: CliqueTree, parts: list[Ints]) -> Ints:
    """Each packed Schur complement goes where those of its children in the same part were."""
    starts = np.zeros(len(tree), dtype=np.int64)
    lengths = tree.shared.sizes * (tree.shared.sizes + 1) // 2
    end = 0
    for part in parts:
        bases = dict[int, int]()
        top = end
        for front, parent, length in zip(
            part.tolist(), tree.parents[part].tolist(), lengths[part].tolist(), strict=True
        ):
            starts[front] = start = bases.pop(front, top)
            bases.setdefault(parent, start)
            top = start + length
            end = max(end, top)
    return starts
