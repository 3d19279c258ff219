"""The compiled inner loop of the interior-point solver: assembly of the Schur matrix."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from momentsos.arrays import Floats, Ints

Indices = NDArray[np.uint32]
"""Unsigned, so that Numba emits no check for negative indices."""


@njit(cache=True, fastmath=True, nogil=True)
def add_schur(
    schur: Floats,
    primal: Floats,
    inverse: Floats,
    member_starts: Ints,
    slot_starts: Ints,
    slot_constraints: Ints,
    rows: Indices,
    columns: Indices,
    halves: Floats,
) -> None:
    """Add <A_i, X A_j Z> to the upper triangle of `schur`, for stacks X = primal, Z = inverse.

    A slot is the part of one A_i in one block: the sum of halves[t] (e_r e_c' + e_c e_r') over
    its entries. Each slot is paired with itself and the later slots of its block, either entry by
    entry or through the product X A_i Z, whichever takes less work.
    """
    size = primal.shape[1]
    left, right = np.empty((size, size)), np.empty((size, size))
    product = np.empty((size, size))
    place = np.full(size, -1)
    for member in range(len(primal)):
        x, z = primal[member], inverse[member]
        last_slot = member_starts[member + 1]
        for slot in range(member_starts[member], last_slot):
            begin, end = slot_starts[slot], slot_starts[slot + 1]
            later = slot_starts[last_slot] - begin
            support = min(size, 2 * (end - begin))
            by_product = (
                4.0 * (end - begin) * later > later + size * size * (0.07 * support + 0.3) + 600
            )
            if by_product:
                used = _gather(x, z, rows, columns, halves, begin, end, place, left, right)
                np.dot(left[:used].T, right[:used], product)
            i = slot_constraints[slot]
            for other in range(slot, last_slot):
                total = 0.0
                for t in range(np.uint64(slot_starts[other]), np.uint64(slot_starts[other + 1])):
                    p, q = rows[t], columns[t]
                    if by_product:
                        total += halves[t] * (product[p, q] + product[q, p])
                        continue
                    for s in range(np.uint64(begin), np.uint64(end)):
                        a, b = rows[s], columns[s]
                        total += (halves[s] * halves[t]) * (
                            x[a, p] * z[b, q]
                            + x[a, q] * z[b, p]
                            + x[b, p] * z[a, q]
                            + x[b, q] * z[a, p]
                        )
                j = slot_constraints[other]
                schur[np.uint64(min(i, j)), np.uint64(max(i, j))] += total


@njit(cache=True, fastmath=True, nogil=True)
def _gather(
    x: Floats,
    z: Floats,
    rows: Indices,
    columns: Indices,
    halves: Floats,
    begin: int,
    end: int,
    place: Ints,
    left: Floats,
    right: Floats,
) -> int:
    """Fill `left` with the rows of X, and `right` with those of A Z, in which A has entries."""
    used, size = 0, len(x)
    for t in range(begin, end):
        for a, b in ((rows[t], columns[t]), (columns[t], rows[t])):
            if place[a] < 0:
                place[a] = used
                for k in range(size):
                    left[used, k] = x[a, k]
                    right[used, k] = 0.0
                used += 1
            target, half = place[a], halves[t]
            for k in range(size):
                right[target, k] += half * z[b, k]
    for t in range(begin, end):
        place[rows[t]] = -1
        place[columns[t]] = -1
    return used
