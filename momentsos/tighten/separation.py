"""Compiled searches for the cuts that a factored moment matrix of spins violates."""

import heapq

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.runtime.jit import kernel


@kernel(fastmath=True)
def odd_cliques(gram: Floats, nodes: Ints, signs: Ints, held: int) -> Floats:
    """Lower b' X b for each row of nodes and signs by exchanging nodes, all but the first `held`.

    Returns those values. One below 1 is a violated cut.
    """
    count, length = nodes.shape
    size, values = len(gram), np.empty(count)
    field = np.empty(size)
    for row in range(count):
        own, sides = nodes[row], signs[row]
        field.fill(0)
        for t in range(length):
            for j in range(size):
                field[j] += sides[t] * gram[own[t], j]
        place, unchanged = held, 0
        while unchanged < length - held:
            old, side = own[place], sides[place]
            for j in range(size):
                field[j] -= side * gram[old, j]
            best, strongest = old, abs(field[old]) + 1e-9
            for j in range(size):
                if abs(field[j]) > strongest:
                    is_used = False
                    for t in range(length):
                        is_used |= own[t] == j
                    if not is_used:
                        best, strongest = j, abs(field[j])
            own[place], sides[place] = best, -1 if field[best] > 0 else 1
            is_same = best == old and side * field[old] < 1e-9
            unchanged, side = unchanged + 1 if is_same else 1, sides[place]
            for j in range(size):
                field[j] += side * gram[best, j]
            place = place + 1 if place + 1 < length else held
        values[row] = 0.0
        for t in range(length):
            values[row] += sides[t] * field[own[t]]
    return values


@kernel()
def odd_cycles(
    starts: Ints, neighbours: Ints, costs: Floats, most_visits: int, nodes: Ints, signs: Ints
) -> Ints:
    """From each node, the cheapest cycle with an odd number of minus signs, if it costs below 1.

    An arc costs costs[arc, 0] with a plus and costs[arc, 1] with a minus. Dijkstra's search runs on
    the states 2 * node + parity, and a cycle closes where both states of a node are reached. Fills
    a row of `nodes` and `signs` for each node, and returns the lengths.
    """
    count, room = nodes.shape
    lengths, distances = np.zeros(count, np.int64), np.zeros(2 * count)
    sources, parents = np.zeros(2 * count, np.int64) - 1, np.zeros(2 * count, np.int64)
    depths = np.zeros(2 * count, np.int64)
    for source in range(count):
        sources[2 * source], distances[2 * source], depths[2 * source] = source, 0.0, 0
        heap, best, near, far, bridge, visits = [(0.0, 2 * source)], 1.0, -1, -1, 0, 0
        while heap and visits < most_visits:
            distance, state = heapq.heappop(heap)
            if 2 * distance >= best:
                break
            if distance > distances[state] or 2 * depths[state] + 3 > room:
                continue
            node = state >> 1
            for arc in range(starts[node], starts[node + 1]):
                visits += 1
                for flip in range(2):
                    target, reach = (
                        2 * neighbours[arc] + ((state & 1) ^ flip),
                        distance + costs[arc, flip],
                    )
                    mirror = target ^ 1
                    is_settled = sources[mirror] == source and distances[mirror] <= distance
                    if is_settled and reach + distances[mirror] < best:
                        best, near, far, bridge = reach + distances[mirror], state, mirror, flip
                    if 2 * reach < best and (
                        sources[target] != source or reach < distances[target]
                    ):
                        sources[target], distances[target], parents[target] = source, reach, state
                        depths[target] = depths[state] + 1
                        heapq.heappush(heap, (reach, target))
        if near < 0:
            continue
        fork, other = near, far
        while fork != other:
            if depths[fork] > depths[other]:
                fork = parents[fork]
            else:
                other = parents[other]
        middle = depths[near] - depths[fork]
        lengths[source] = middle + 1 + depths[far] - depths[fork]
        nodes[source, middle], signs[source, middle] = near >> 1, 1 - 2 * bridge
        for place in range(middle - 1, -1, -1):
            nodes[source, place] = parents[near] >> 1
            signs[source, place], near = 1 - 2 * ((near ^ parents[near]) & 1), parents[near]
        for place in range(middle + 1, lengths[source]):
            nodes[source, place] = far >> 1
            signs[source, place], far = 1 - 2 * ((far ^ parents[far]) & 1), parents[far]
    return lengths
