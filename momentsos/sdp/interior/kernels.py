"""The compiled inner loops of the interior-point solver: Schur assembly and step lengths."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Indices, Ints
from momentsos.runtime.jit import is_halted, kernel
from momentsos.runtime.threads import Halt


class Slots(NamedTuple):
    """The constraints, block by block. A slot is the part of one A_i in one block.

    It is the sum of halves[t] (e_r e_c' + e_c e_r') over its entries t.
    """

    block_sizes: Ints
    block_cells: Ints
    """Where each block begins in the flat X and Z."""
    block_starts: Ints
    """The first slot of each block."""
    starts: Ints
    """The first entry of each slot."""
    places: Indices
    """The row of each slot's constraint in the front to which its block is added."""
    rows: Indices
    columns: Indices
    halves: Floats


@kernel(fastmath=True)
def add_block(
    front: NDArray[Any],
    block: int,
    share: tuple[Any, Any],
    slots: Slots,
    primal: Floats,
    inverse: Floats,
    diagonal_scale: float,
    scratch: Floats,
    marks: Ints,
    halt: Halt,
) -> None:
    """Add one block's <A_i, X A_j Z> to the upper triangle of `front`.

    Each slot is paired with itself and the later ones, either entry by entry or through the
    product X A_i Z, whichever takes less work. With `share` = (k, n), only every n-th slot from the
    k-th on is taken; different shares write to different cells.
    """
    size = slots.block_sizes[block]
    first = slots.block_cells[block]
    starts = slots.starts
    places = slots.places
    last_slot = slots.block_starts[block + 1]
    rows = slots.rows
    columns = slots.columns
    halves = slots.halves
    cells = size * size
    x = primal[first : first + cells].reshape(size, size)
    z = inverse[first : first + cells].reshape(size, size)
    left = scratch[:cells].reshape(size, size)
    right = scratch[cells : 2 * cells].reshape(size, size)
    product = scratch[2 * cells : 3 * cells].reshape(size, size)
    for slot in range(slots.block_starts[block] + share[0], last_slot, share[1]):
        if is_halted(halt):
            return
        begin = starts[slot]
        end = starts[slot + 1]
        later = starts[last_slot] - begin
        support = min(size, 2 * (end - begin))
        by_product = 3.0 * (end - begin) * later > later + cells * (0.05 * support + 0.2) + 300
        if by_product:
            used = _gather(x, z, rows, columns, halves, begin, end, marks, left, right)
            np.dot(left[:used].T, right[:used], product)
        i = places[slot]
        for other in range(np.uint64(slot), np.uint64(last_slot)):
            total = 0.0
            for t in range(np.uint64(starts[other]), np.uint64(starts[other + np.uint64(1)])):
                p = rows[t]
                q = columns[t]
                if by_product:
                    total += halves[t] * (product[p, q] + product[q, p])
                    continue
                for s in range(np.uint64(begin), np.uint64(end)):
                    a = rows[s]
                    b = columns[s]
                    total += (halves[s] * halves[t]) * (
                        x[a, p] * z[b, q]
                        + x[a, q] * z[b, p]
                        + x[b, p] * z[a, q]
                        + x[b, q] * z[a, p]
                    )
            j = places[other]
            front[min(i, j), max(i, j)] += total * diagonal_scale if i == j else total


@kernel(fastmath=True)
def _gather(
    x: Floats,
    z: Floats,
    rows: Indices,
    columns: Indices,
    halves: Floats,
    begin: int,
    end: int,
    marks: Ints,
    left: Floats,
    right: Floats,
) -> int:
    """Fill `left` with the rows of X, and `right` with those of A Z, in which A has entries."""
    used = 0
    size = len(x)
    for t in range(begin, end):
        for a, b in ((rows[t], columns[t]), (columns[t], rows[t])):
            if marks[a] < 0:
                marks[a] = used
                for k in range(size):
                    left[used, k] = x[a, k]
                    right[used, k] = 0.0
                used += 1
            target = marks[a]
            half = halves[t]
            for k in range(size):
                right[target, k] += half * z[b, k]
    for t in range(begin, end):
        marks[rows[t]] = -1
        marks[columns[t]] = -1
    return used


@kernel(fastmath=True)
def longest_step(point: Floats, direction: Floats, length: float) -> float:
    """The longest step, up to `length` and to 4 digits, that keeps a stack positive definite.

    Most blocks pass one Cholesky test, which costs a twentieth of their eigenvalues.
    """
    factor = np.empty(point.shape[1:])
    for block in range(len(point)):
        safe = 0.0
        trial = length
        while length - safe > 2e-4 * length and length > 1e-12:
            if _is_definite(point[block], direction[block], trial, factor):
                safe = trial
            else:
                length = trial
            trial = (safe + length) / 2
        length = safe
    return length


@kernel(fastmath=True)
def _is_definite(point: Floats, direction: Floats, length: float, factor: Floats) -> bool:
    for i in range(len(point)):
        for j in range(i + 1):
            entry = point[i, j] + length * direction[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = entry * factor[j, j]
            elif entry > 0:
                factor[i, i] = 1 / np.sqrt(entry)
            else:
                return False
    return True
