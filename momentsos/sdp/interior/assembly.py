"""The compiled assembly of the Schur matrix, M_ij = <A_i, X A_j Z>, one block at a time.

Sixteen constraints j are taken at once, one in each lane of a vector register. Their products
X A_j Z are sampled on just the cells that the constraints from there on read, and each A_i then
sums its samples for all sixteen.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Indices, Ints
from momentsos.runtime.jit import is_halted, kernel
from momentsos.runtime.lanes import DOUBLE_WIDTH, add, load, store, zero
from momentsos.runtime.threads import Halt

_MOST_PLANES = 64
"""A constraint with entries in more rows has its product formed whole."""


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
    samples: Indices
    """The number of each entry's cell in its block, counted from the last slot backward."""
    sample_counts: Indices
    """So each slot and the later ones read just the cells up to this number."""
    sampled_entries: Indices
    """An entry in each cell, listed from the place of the block's first entry on."""


class Scratch(NamedTuple):
    """The memory that one thread needs for any block."""

    squares: Floats
    """Three matrices."""
    marks: Ints
    """One for each row, and -1 between uses."""
    lefts: Floats
    rights: Floats
    """Row k of X's gathered rows, or of those of A Z, is plane k. A lane is a column."""
    samples: Floats
    totals: Floats


def scratch_for(slots: Slots) -> Scratch:
    """For the largest of these blocks."""
    largest = int(slots.block_sizes.max(initial=0))
    planes = min(_MOST_PLANES, largest, 2 * int(np.diff(slots.starts).max(initial=0)))
    return Scratch(
        np.empty(3 * largest**2),
        np.full(largest, -1),
        np.empty((planes * largest, DOUBLE_WIDTH)),
        np.empty((planes * largest, DOUBLE_WIDTH)),
        np.empty((int(slots.sample_counts.max(initial=0)), DOUBLE_WIDTH)),
        np.empty((1, DOUBLE_WIDTH)),
    )


@kernel()
def number_samples(slots: Slots, numbers: Indices) -> None:
    """Fill in the last three fields. `numbers` holds a 0 for each cell of the largest block."""
    for block in range(len(slots.block_sizes)):
        size = slots.block_sizes[block]
        first = slots.starts[slots.block_starts[block]]
        count = 0
        for slot in range(slots.block_starts[block + 1] - 1, slots.block_starts[block] - 1, -1):
            for t in range(slots.starts[slot], slots.starts[slot + 1]):
                cell = _cell(slots, t, size)
                if not numbers[cell]:
                    slots.sampled_entries[first + count] = t
                    count += 1
                    numbers[cell] = count
                slots.samples[t] = numbers[cell] - 1
            slots.sample_counts[slot] = count
        for sample in range(count):
            numbers[_cell(slots, slots.sampled_entries[first + sample], size)] = 0


@kernel()
def _cell(slots: Slots, entry: Any, size: int) -> Any:
    row = slots.rows[entry]
    column = slots.columns[entry]
    return min(row, column) * size + max(row, column)


@kernel(fastmath=True)
def add_block(
    front: NDArray[Any],
    block: int,
    share: tuple[Any, Any],
    slots: Slots,
    primal: Floats,
    inverse: Floats,
    diagonal_scale: float,
    scratch: Scratch,
    halt: Halt,
) -> None:
    """Add one block's part of M to the upper triangle of `front`.

    With `share` = (k, n), only every n-th batch of slots from the k-th on is paired with the later
    slots; different shares write to different cells.
    """
    size = slots.block_sizes[block]
    corner = slots.block_cells[block]
    last_slot = slots.block_starts[block + 1]
    places = slots.places
    starts = slots.starts
    halves = slots.halves
    numbers = slots.samples
    samples = scratch.samples
    totals = scratch.totals
    x = primal[corner : corner + size * size]
    z = inverse[corner : corner + size * size]
    first_slot = slots.block_starts[block] + share[0] * DOUBLE_WIDTH
    for first in range(first_slot, last_slot, share[1] * DOUBLE_WIDTH):
        if is_halted(halt):
            return
        lanes = min(DOUBLE_WIDTH, last_slot - first)
        if size > 1:
            _sample(slots, block, first, lanes, x, z, scratch)
        else:
            store(samples, 0, zero(samples))
            for lane in range(lanes):
                for t in range(starts[first + lane], starts[first + lane + 1]):
                    samples[0, lane] += 4 * halves[t] * x[0] * z[0]
        for other in range(np.uint64(first), np.uint64(last_slot)):
            total = zero(samples)
            for t in range(np.uint64(starts[other]), np.uint64(starts[other + np.uint64(1)])):
                total = add(total, halves[t], load(samples, numbers[t]))
            store(totals, 0, total)
            j = places[other]
            earlier = np.int64(other) - first
            if earlier < lanes:
                front[j, j] += diagonal_scale * totals[0, earlier]
            for lane in range(np.uint64(min(lanes, earlier))):
                i = places[np.uint64(first) + lane]
                front[min(i, j), max(i, j)] += totals[0, lane]


@kernel(fastmath=True)
def _sample(
    slots: Slots, block: int, first: int, lanes: int, x: Floats, z: Floats, scratch: Scratch
) -> None:
    """For a batch of slots A, the sum of X A Z at each cell that is read and at its mirror image.

    With k rows gathered, X A Z = left' right. A cell is then a sum of k products, unless BLAS
    forms all cells more quickly.
    """
    size = slots.block_sizes[block]
    cells = size * size
    left = scratch.squares[:cells]
    right = scratch.squares[cells : 2 * cells]
    product = scratch.squares[2 * cells : 3 * cells]
    lefts = scratch.lefts
    rights = scratch.rights
    samples = scratch.samples
    rows = slots.rows
    columns = slots.columns
    count = slots.sample_counts[first]
    entries = slots.sampled_entries[slots.starts[slots.block_starts[block]] :]
    for sample in range(count):
        store(samples, sample, zero(samples))
    planes = 0
    for lane in range(lanes):
        used = _gather(slots, first + lane, size, x, z, scratch.marks, left, right)
        whole_cost = cells * (0.15 * used + 0.3) + 3 * count + 500
        if used > _MOST_PLANES or used * (0.5 * count + 2 * size) > whole_cost:
            np.dot(
                left[: used * size].reshape(used, size).T,
                right[: used * size].reshape(used, size),
                product.reshape(size, size),
            )
            for sample in range(count):
                p = rows[entries[sample]]
                q = columns[entries[sample]]
                samples[sample, lane] = product[p * size + q] + product[q * size + p]
            continue
        for place in range(planes * size, used * size):
            store(lefts, place, zero(lefts))
            store(rights, place, zero(rights))
        planes = max(planes, used)
        for place in range(np.uint64(used * size)):
            lefts[place, np.uint64(lane)] = left[place]
            rights[place, np.uint64(lane)] = right[place]
    for sample in range(count if planes else 0):
        p = rows[entries[sample]]
        q = columns[entries[sample]]
        total = load(samples, sample)
        mirrored = zero(samples)
        for plane in range(0, planes * size, size):
            total = add(total, load(lefts, plane + p), load(rights, plane + q))
            mirrored = add(mirrored, load(lefts, plane + q), load(rights, plane + p))
        store(samples, sample, add(total, 1.0, mirrored))


@kernel(fastmath=True)
def _gather(
    slots: Slots,
    slot: int,
    size: int,
    x: Floats,
    z: Floats,
    marks: Ints,
    left: Floats,
    right: Floats,
) -> int:
    """Fill `left` with the rows of X, and `right` with those of A Z, in which A has entries."""
    rows = slots.rows
    columns = slots.columns
    length = np.uint64(size)
    used = 0
    for t in range(slots.starts[slot], slots.starts[slot + 1]):
        is_diagonal = rows[t] == columns[t]
        weight = 2 * slots.halves[t] if is_diagonal else slots.halves[t]
        for side in range(1 if is_diagonal else 2):
            a = columns[t] if side else rows[t]
            source = length * (rows[t] if side else columns[t])
            if marks[a] < 0:
                marks[a] = used
                target = length * np.uint64(used)
                used += 1
                for k in range(length):
                    left[target + k] = x[length * a + k]
                for k in range(length):
                    right[target + k] = weight * z[source + k]
            else:
                target = length * np.uint64(marks[a])
                for k in range(length):
                    right[target + k] += weight * z[source + k]
    for t in range(slots.starts[slot], slots.starts[slot + 1]):
        marks[rows[t]] = -1
        marks[columns[t]] = -1
    return used
