"""Compiled searches for an elimination order that adds few edges."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from momentsos.arrays import Bools, Ints
from momentsos.runtime.jit import is_halted, kernel
from momentsos.runtime.threads import Halt

_EXACT_WORK = 256
_FIRST_EXACT_WORK = 100_000_000
"""Overlapping cliques make the approximate degree too high. It is counted exactly where that takes
this few visits for one node, or at the start for all nodes."""


@kernel()
def eliminate(
    starts: Ints,
    pool: Ints,
    holder_starts: Ints,
    holders: Ints,
    ranks: Ints,
    external: bool,
    most_items: int,
    halt: Halt,
) -> tuple[Ints, Ints, Ints]:
    """Eliminate the nodes of a union of cliques, by least `ranks` or, if none, by least degree.

    The cliques are (starts, pool), and (holder_starts, holders) lists those of each node. This is
    the approximate minimum degree method of Amestoy, Davis and Duff: eliminating a node replaces
    its cliques by their union, so no edge is ever stored, and nodes in the same cliques are fused.
    An `external` degree leaves out a node's fused twins. That suits meshes, but can add edges to a
    graph that needs none.

    Returns the step at which each node went, and as (starts, items) the neighbours left by each.
    It ends unfinished once those are more than `most_items`.
    """
    count = len(holder_starts) - 1
    given = len(starts) - 1
    begins = np.zeros(given + count, np.int64)
    ends = np.zeros(given + count, np.int64)
    for clique in range(given):
        begins[clique] = starts[clique]
        ends[clique] = starts[clique + 1]
    clique_weights = ends - begins
    used = len(pool)
    outside = np.zeros(given + count, np.int64)
    seen = np.zeros(given + count, np.int64) - 1
    holder_ends = holder_starts[1:].copy()
    holders = holders.copy()
    weights = np.ones(count, np.int64)
    fused_next = np.arange(count)
    fused_last = np.arange(count)
    steps = np.zeros(count, np.int64)
    marks = np.zeros(count, np.int64)
    hashes = np.arange(count)
    twins = np.zeros(count, np.int64) - 1
    stamps = np.zeros(count, np.int64)
    stamp = np.int64(0)
    rest_starts = np.zeros(count + 1, np.int64)
    rests = np.zeros(count, np.int64)
    # Doubly linked lists of nodes by score; entry count + s is the head of the list for score s.
    after = np.arange(2 * count + 1)
    before = np.arange(2 * count + 1)
    for node in range(count - 1, -1, -1):
        degree = 0
        for clique in holders[holder_starts[node] : holder_ends[node]]:
            degree += clique_weights[clique] - 1
        if not len(ranks) and degree < max(_EXACT_WORK, _FIRST_EXACT_WORK // count):
            held_by = holders[holder_starts[node] : holder_ends[node]]
            stamp = stamp + 1
            degree = max(
                0, _weight_beyond(held_by, begins, ends, pool, weights, marks, 0, stamps, stamp) - 1
            )
        _link(after, before, node, count + (ranks[node] if len(ranks) else min(degree, count)))

    step = 0
    remaining = count
    least = 0
    while remaining and rest_starts[step] <= most_items and not is_halted(halt):
        while after[count + least] == count + least:
            least += 1
        pivot = after[count + least]
        new = given + step
        pool = _with_room(pool, used + count)
        rests = _with_room(rests, rest_starts[step] + count)
        begins[new] = used
        pool[used] = pivot
        marks[pivot] = step + 1
        used += 1
        for clique in holders[holder_starts[pivot] : holder_ends[pivot]]:
            for node in pool[begins[clique] : ends[clique]]:
                if weights[node] and marks[node] <= step:
                    pool[used] = node
                    marks[node] = step + 1
                    used += 1
        ends[new] = used
        union = pool[begins[new] : used]
        for node in union:
            after[before[node]] = after[node]
            before[after[node]] = before[node]
            for clique in holders[holder_starts[node] : holder_ends[node]]:
                if seen[clique] != step:
                    seen[clique] = step
                    outside[clique] = clique_weights[clique]
                outside[clique] -= weights[node]

        rest_end = rest_starts[step]
        for node in union:
            # Cliques inside the union are absorbed; a node with no other goes with the pivot.
            kept = holder_starts[node]
            hashes[node] = 0
            for clique in holders[holder_starts[node] : holder_ends[node]]:
                if outside[clique]:
                    holders[kept] = clique
                    kept += 1
                    hashes[node] = (hashes[node] + clique * 40503) % count
            goes = kept == holder_starts[node]
            member = node
            for _ in range(weights[node]):
                if goes:
                    steps[member] = step
                else:
                    rests[rest_end] = member
                    rest_end += 1
                member = fused_next[member]
            if goes:
                remaining -= weights[node]
                weights[node] = 0
            else:
                holders[kept] = new
                holder_ends[node] = kept + 1
        rest_starts[step + 1] = rest_end
        clique_weights[new] = rest_end - rest_starts[step]

        for node in union:
            twin = twins[hashes[node]]
            if (
                weights[node]
                and twin >= 0
                and _same(holder_starts, holder_ends, holders, node, twin)
            ):
                fused_next[fused_last[twin]] = node
                fused_last[twin] = fused_last[node]
                weights[twin] += weights[node]
                weights[node] = 0
            elif weights[node]:
                twins[hashes[node]] = node
        for node in union:
            twins[hashes[node]] = -1
            if weights[node]:
                held_by = holders[holder_starts[node] : holder_ends[node] - 1]
                degree = 0
                work = 0
                for clique in held_by:
                    degree += outside[clique]
                    work += ends[clique] - begins[clique]
                if len(held_by) > 1 and work < _EXACT_WORK:
                    stamp += 1
                    degree = _weight_beyond(
                        held_by, begins, ends, pool, weights, marks, step, stamps, stamp
                    )
                degree += clique_weights[new] - (weights[node] if external else 1)
                score = ranks[node] if len(ranks) else min(degree, remaining)
                _link(after, before, node, count + score)
                least = min(least, score)
        step += 1
    return steps, rest_starts[: step + 1], rests[: rest_starts[step]]


@kernel()
def _weight_beyond(
    cliques: Ints,
    begins: Ints,
    ends: Ints,
    pool: Ints,
    weights: Ints,
    marks: Ints,
    step: int,
    stamps: Ints,
    stamp: np.int64,
) -> int:
    """The weight of the nodes in these cliques, each counted once, but for the marked ones."""
    total = 0
    for clique in cliques:
        for node in pool[begins[clique] : ends[clique]]:
            if marks[node] <= step and stamps[node] != stamp:
                stamps[node] = stamp
                total += weights[node]
    return total


@kernel()
def _link(after: Ints, before: Ints, node: int, head: int) -> None:
    after[node] = after[head]
    before[node] = head
    before[after[head]] = node
    after[head] = node


@kernel()
def _with_room(array: Ints, length: int) -> Ints:
    if length <= len(array):
        return array
    longer = np.empty(2 * length, np.int64)
    for place in range(len(array)):
        longer[place] = array[place]
    return longer


@kernel()
def _same(starts: Ints, ends: Ints, items: Ints, first: int, second: int) -> bool:
    """Whether two ascending lists are equal."""
    length = ends[first] - starts[first]
    same = length == ends[second] - starts[second]
    for offset in range(length):
        same = same and items[starts[first] + offset] == items[starts[second] + offset]
    return bool(same)


@kernel()
def minimum_fill_ranks(starts: Ints, items: Ints, count: int, halt: Halt) -> Ints:
    """The order that always takes a node whose elimination adds the fewest edges."""
    adjacency = np.zeros((count, (count + 63) // 64), np.int64)
    degrees = np.zeros(count, np.int64)
    fills = np.zeros(count, np.int64)
    ranks = np.arange(count)
    neighbours = np.zeros(count, np.int64)
    common = np.zeros(count, np.int64)
    for clique in range(len(starts) - 1):
        _join(items[starts[clique] : starts[clique + 1]], adjacency, degrees, fills, common)
    for rank in range(count):
        if is_halted(halt):
            break
        pivot = np.argmin(fills * (count + 1) + degrees)
        degree = _shared(adjacency[pivot], adjacency[pivot], neighbours)
        _join(neighbours[:degree], adjacency, degrees, fills, common)
        for node in neighbours[:degree]:
            adjacency[node, pivot >> 6] ^= 1 << (pivot & 63)
            fills[node] -= degrees[node] - degree
            degrees[node] -= 1
        ranks[pivot] = rank
        fills[pivot] = count * count
    return ranks


@kernel()
def _join(nodes: Ints, adjacency: Ints, degrees: Ints, fills: Ints, common: Ints) -> None:
    """Make the nodes a clique. fills[v] counts the pairs of neighbours of v with no edge."""
    for u in nodes:
        for v in nodes:
            if u < v and not adjacency[u, v >> 6] >> (v & 63) & 1:
                shared = _shared(adjacency[u], adjacency[v], common)
                for node in common[:shared]:
                    fills[node] -= 1
                for a, b in ((u, v), (v, u)):
                    fills[a] += degrees[a] - shared
                    degrees[a] += 1
                    adjacency[a, b >> 6] |= 1 << (b & 63)


@kernel()
def _shared(first: Ints, second: Ints, found: Ints) -> int:
    """List the bits that two rows share, and return their number."""
    count = 0
    for word in range(len(first)):
        bits = first[word] & second[word]
        while bits:
            found[count] = 64 * word + trailing_zeros(bits)  # type: ignore[call-arg]
            count += 1
            bits &= bits - 1
    return count


@kernel()
def postorder(parents: Ints, is_merged: Bools) -> tuple[Ints, Ints]:
    """The node that each ends up in, and the nodes that stay, each subtree before its root.

    A parent's number is above its children's, whose order is kept.
    """
    count = len(parents)
    targets = np.arange(count)
    sizes = np.zeros(count + 1, dtype=np.int64)
    for node in range(count):
        sizes[node] += 0 if is_merged[node] else 1
        sizes[parents[node]] += sizes[node]
    order = np.empty(sizes[-1], dtype=np.int64)
    ends = sizes.copy()
    for node in range(count - 1, -1, -1):
        above = targets[parents[node]] if parents[node] >= 0 else -1
        if is_merged[node]:
            targets[node] = above
        else:
            ends[node] = ends[above] - 1
            order[ends[node]] = node
            ends[above] -= sizes[node]
    return targets, order
