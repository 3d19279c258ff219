"""Compiled searches for the cuts that a factored moment matrix of spins violates."""

import heapq

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Ints
from momentsos.runtime.jit import kernel

_SIZE_BITS = 0x7FFFFFFF
"""All but the sign of a single. As integers, these order the sizes, in vector instructions."""
_LEAST_GAIN = 1e-5
"""Of an exchange. It is above the rounding errors, so that no exchange is undone."""


@kernel()
def _largest_free(bits: NDArray[np.int32], masks: NDArray[np.int32]) -> int:
    """The position of the entry of largest size, of those whose mask is not 0."""
    largest = np.int32(0)
    for j in range(len(bits)):
        largest = max(largest, np.int32(bits[j] & masks[j]))
    position = np.int32(0)
    for j in range(len(bits)):
        is_largest = np.int32(bits[j] & masks[j]) == largest
        position = max(position, np.int32(j) if is_largest else np.int32(0))
    return int(position)


@kernel(fastmath=True)
def odd_cliques(gram: NDArray[np.float32], nodes: Ints, signs: Ints, held: int) -> Floats:
    """Lower b' X b for each row of nodes and signs by exchanging nodes, all but the first `held`.

    Returns about those values. One below 1 is a violated cut.
    """
    count, length = nodes.shape
    size = len(gram)
    values = np.zeros(count)
    field = np.empty(size, np.float32)
    bits = field.view(np.int32)
    masks = np.full(size, _SIZE_BITS, np.int32)
    for row in range(count):
        members = nodes[row]
        sides = signs[row]
        field.fill(0)
        for t in range(length):
            _add_row(field, sides[t], gram[members[t]])
            masks[members[t]] = 0
        place = held
        unchanged = 0
        while unchanged < length - held:
            old = members[place]
            side = sides[place]
            _add_row(field, -side, gram[old])
            best = _largest_free(bits, masks)
            if not masks[best] or abs(field[best]) <= abs(field[old]) + _LEAST_GAIN:
                best = old
            masks[old] = _SIZE_BITS
            masks[best] = 0
            members[place] = best
            sides[place] = -1 if field[best] > 0 else 1
            is_same = best == old and side * field[old] < _LEAST_GAIN
            unchanged = unchanged + 1 if is_same else 1
            _add_row(field, sides[place], gram[best])
            place = place + 1 if place + 1 < length else held
        for t in range(length):
            values[row] += sides[t] * field[members[t]]
            masks[members[t]] = _SIZE_BITS
    return values


@kernel(fastmath=True)
def _add_row(field: NDArray[np.float32], sign: int, row: NDArray[np.float32]) -> None:
    factor = np.float32(sign)
    for j in range(len(field)):
        field[j] += factor * row[j]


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
    lengths = np.zeros(count, np.int64)
    distances = np.zeros(2 * count)
    sources = np.zeros(2 * count, np.int64) - 1
    parents = np.zeros(2 * count, np.int64)
    depths = np.zeros(2 * count, np.int64)
    for source in range(count):
        sources[2 * source] = source
        distances[2 * source] = 0.0
        depths[2 * source] = 0
        heap = [(0.0, 2 * source)]
        best = 1.0
        near = -1
        far = -1
        bridge = 0
        visits = 0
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
                    target = 2 * neighbours[arc] + ((state & 1) ^ flip)
                    reach = distance + costs[arc, flip]
                    mirror = target ^ 1
                    is_settled = sources[mirror] == source and distances[mirror] <= distance
                    if is_settled and reach + distances[mirror] < best:
                        best = reach + distances[mirror]
                        near = state
                        far = mirror
                        bridge = flip
                    if 2 * reach < best and (
                        sources[target] != source or reach < distances[target]
                    ):
                        sources[target] = source
                        distances[target] = reach
                        parents[target] = state
                        depths[target] = depths[state] + 1
                        heapq.heappush(heap, (reach, target))
        if near < 0:
            continue
        fork = near
        other = far
        while fork != other:
            if depths[fork] > depths[other]:
                fork = parents[fork]
            else:
                other = parents[other]
        middle = depths[near] - depths[fork]
        lengths[source] = middle + 1 + depths[far] - depths[fork]
        nodes[source, middle] = near >> 1
        signs[source, middle] = 1 - 2 * bridge
        for place in range(middle - 1, -1, -1):
            nodes[source, place] = parents[near] >> 1
            signs[source, place] = 1 - 2 * ((near ^ parents[near]) & 1)
            near = parents[near]
        for place in range(middle + 1, lengths[source]):
            nodes[source, place] = far >> 1
            signs[source, place] = 1 - 2 * ((far ^ parents[far]) & 1)
            far = parents[far]
    return lengths
