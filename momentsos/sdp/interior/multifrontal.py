"""A supernodal multifrontal Cholesky factorisation that assembles the Schur matrix as it goes.

The constraints are numbered in the order of elimination. A front is a dense upper triangle on the
rows of one clique. It receives its blocks and its children's Schur complements, gives its own rows
to the factor, and leaves its Schur complement on a stack. A dense matrix is a single front.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Indices, Ints
from momentsos.linalg.fortran import partial_cholesky
from momentsos.runtime.jit import kernel
from momentsos.runtime.threads import Halt
from momentsos.sdp.interior.assembly import Scratch, Slots, add_block
from momentsos.sdp.interior.regularization import EMPTY_PIVOT


class Fronts(NamedTuple):
    """The clique tree as flat arrays, with each front's place in the factor and on the stack."""

    starts: Ints
    rows: Indices
    """Those of front k are rows[starts[k] : starts[k + 1]], and it owns the first pivots[k]."""
    pivots: Ints
    child_starts: Ints
    children: Ints
    parent_places: Indices
    """Beside `rows`: where each row that a front does not own stands in its parent."""
    block_starts: Ints
    blocks: Ints
    factor_starts: Ints
    stack_starts: Ints


class Factorization(NamedTuple):
    """One thread's part of the work, with all that it reads and writes."""

    chosen: Ints
    """Its fronts."""
    is_begun: bool
    """Whether the only front already holds some blocks."""
    order: Ints
    """The constraints, as they are eliminated."""
    fronts: Fronts
    slots: Slots
    factor: NDArray[Any]
    work: NDArray[Any]
    stack: NDArray[Any]
    scratch: Scratch
    workspace: tuple[NDArray[np.uint8], NDArray[np.int32], NDArray[Any]]
    halt: Halt


@kernel()
def factorize(part: Factorization, primal: Floats, inverse: Floats, diagonal_scale: float) -> bool:
    """Fill in the rows of the factor that its fronts own. False if a pivot is not positive."""
    fronts = part.fronts
    factor = part.factor
    work = part.work
    stack = part.stack
    halt = part.halt
    whole = np.int64(0), np.int64(1)
    for k in part.chosen:
        size = fronts.starts[k + 1] - fronts.starts[k]
        pivots = fronts.pivots[k]
        panel = factor[fronts.factor_starts[k] : fronts.factor_starts[k + 1]]
        front = (panel if size == pivots else work[: size * size]).reshape(size, size)
        for i in range(0 if part.is_begun else size):
            front[i, i:].fill(0)
        for block in fronts.blocks[fronts.block_starts[k] : fronts.block_starts[k + 1]]:
            add_block(
                front, block, whole, part.slots, primal, inverse, diagonal_scale, part.scratch, halt
            )
        for child in fronts.children[fronts.child_starts[k] : fronts.child_starts[k + 1]]:
            first = fronts.starts[child] + fronts.pivots[child]
            places = fronts.parent_places[first : fronts.starts[child + 1]]
            _extend_add(front, places, stack[fronts.stack_starts[child] :])
        for i in range(pivots):
            if front[i, i] == 0:
                front[i, i] = EMPTY_PIVOT
        if pivots and not partial_cholesky(front, pivots, halt, *part.workspace):
            return False
        if size > pivots:
            top = fronts.stack_starts[k]
            for i in range(size):
                row = front[i, i:]
                target = panel[i * size + i :] if i < pivots else stack[top:]
                for j in range(len(row)):
                    target[j] = row[j]
                top += 0 if i < pivots else len(row)
    return True


@kernel(fastmath=True)
def _extend_add(front: NDArray[Any], places: Indices, packed: NDArray[Any]) -> None:
    for i in range(len(places)):
        row = front[places[i]]
        columns = places[i:]
        for j in range(len(columns)):
            row[columns[j]] += packed[j]
        packed = packed[len(columns) :]


@kernel(fastmath=True)
def substitute(part: Factorization, rhs: Floats) -> Floats:
    """The solution of L L' x = rhs, once all parts are factored."""
    fronts = part.fronts
    factor = part.factor
    order = part.order
    vector = rhs.copy()
    count = len(fronts.pivots)
    local = np.empty(len(vector))
    for turn in range(2 * count):
        forward = turn < count
        k = min(turn, 2 * count - 1 - turn)
        rows = fronts.rows[fronts.starts[k] : fronts.starts[k + 1]]
        pivots = fronts.pivots[k]
        size = len(rows)
        for j in range(size):
            local[j] = vector[order[rows[j]]]
        for step in range(pivots):
            i = step if forward else pivots - 1 - step
            first = fronts.factor_starts[k] + i * size + i
            entries = factor[first + 1 : first + size - i]
            later = local[i + 1 : size]
            value = local[i]
            if forward:
                value /= factor[first]
                for j in range(len(entries)):
                    later[j] -= value * entries[j]
            else:
                for j in range(len(entries)):
                    value -= entries[j] * later[j]
                value /= factor[first]
            local[i] = value
        for j in range(size):
            vector[order[rows[j]]] = local[j]
    return vector
