"""The compiled minimisation of the augmented Lagrangian over V with unit rows:

L(V) = c'x + |max(0, weights - penalty (A x + b))|^2 / (2 penalty),   x_p = v_i . v_j
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Indices
from momentsos.runtime.jit import is_halted, kernel
from momentsos.runtime.threads import Halt

Reals = NDArray[Any]
"""In single or in double precision."""


class Pairs(NamedTuple):
    """The pairs (i, j) with their costs c, and the rows of A over them, in CSR form, with b."""

    lefts: Indices
    rights: Indices
    costs: Floats
    starts: Indices
    columns: Indices
    values: Floats
    offsets: Floats
    squares: Reals
    """Where most pairs have a cost, two matrices with which BLAS does the products: room for V V',
    and all the costs. Then only the pairs of A are listed."""
    copies: Reals
    """Room for V and for the gradient, in the precision that the products are taken in."""


@kernel(fastmath=True)
def lagrangian(
    pairs: Pairs,
    weights: Floats,
    penalty: float,
    factor: Floats,
    gradient: Floats,
    slacks: Floats,
    scratch: Reals,
) -> float:
    """L(V). Fills in its gradient along the spheres, and A x + b."""
    entries = scratch[0]
    slopes = scratch[1]
    size, rank = factor.shape
    gram = pairs.squares[0]
    matrix = pairs.squares[1]
    rows = pairs.copies[0]
    pull = pairs.copies[1]
    for i in range(size):
        for k in range(rank):
            rows[i, k] = factor[i, k]
            pull[i, k] = 0
    if len(gram):
        np.dot(rows, rows.T, gram)
    for p in range(len(entries)):
        i = pairs.lefts[p]
        j = pairs.rights[p]
        if len(gram):
            entries[p] = gram[i, j]
        else:
            entry = rows.dtype.type(0)
            for k in range(rank):
                entry += rows[i, k] * rows[j, k]
            entries[p] = entry
        slopes[p] = pairs.costs[p]
    total = 0.0
    for row in range(len(slacks)):
        slack = pairs.offsets[row]
        for t in range(pairs.starts[row], pairs.starts[row + 1]):
            slack += pairs.values[t] * entries[pairs.columns[t]]
        slacks[row] = slack
        push = weights[row] - penalty * slack
        if push > 0:
            total += push * (push / (2 * penalty) + slack - pairs.offsets[row])
            for t in range(pairs.starts[row], pairs.starts[row + 1]):
                slopes[pairs.columns[t]] -= push * pairs.values[t]
    for p in range(len(entries)):
        i = pairs.lefts[p]
        j = pairs.rights[p]
        slope = slopes[p]
        if len(gram):
            matrix[i, j] = matrix[j, i] = slope
        elif slope != 0:
            for k in range(rank):
                pull[i, k] += slope * rows[j, k]
            for k in range(rank):
                pull[j, k] += slope * rows[i, k]
    if len(gram):
        np.dot(matrix, rows, pull)
    # The rows' pulls add up to twice c'x - pushes' A x. The second term was put back above.
    for i in range(size):
        along = 0.0
        for k in range(rank):
            along += pull[i, k] * factor[i, k]
        for k in range(rank):
            gradient[i, k] = pull[i, k] - along * factor[i, k]
        total += along / 2
    return total


@kernel(fastmath=True)
def minimize(
    pairs: Pairs,
    weights: Floats,
    penalty: float,
    scales: Floats,
    factor: Floats,
    slacks: Floats,
    steps: int,
    history: NDArray[np.float32],
    halt: Halt,
) -> None:
    """L-BFGS in place. `scales` guesses the inverse curvature of each row.

    `history` is room for the last moves, history[0], and changes of the gradient, history[1].
    """
    (size, rank) = factor.shape
    memory = history.shape[1]
    scratch = np.empty((2, len(pairs.costs)), pairs.copies.dtype)
    gradient = np.empty((size, rank))
    new_gradient = np.empty((size, rank))
    trial = factor.copy()
    search = np.empty(size * rank, np.float32)
    shares = np.zeros(memory)
    curvatures = np.zeros(memory)
    moves = history[0]
    changes = history[1]
    rows = search.reshape(size, rank)
    value = lagrangian(pairs, weights, penalty, factor, gradient, slacks, scratch)
    stored = 0
    stretch = 1.0
    for _ in range(steps):
        if is_halted(halt):
            return
        for i in range(size):
            for k in range(rank):
                rows[i, k] = gradient[i, k]
        for age in range(stored - 1, max(stored - memory, 0) - 1, -1):
            slot = age % memory
            shares[slot] = _dot(moves[slot], search) / curvatures[slot]
            _add(search, np.float32(-shares[slot]), changes[slot])
        for i in range(size):
            for k in range(rank):
                rows[i, k] *= np.float32(stretch * scales[i])
        for age in range(max(stored - memory, 0), stored):
            slot = age % memory
            share = shares[slot] - _dot(changes[slot], search) / curvatures[slot]
            _add(search, np.float32(share), moves[slot])

        length = 1.0
        new_value = np.inf
        while length > 1e-4:
            for i in range(size):
                squared = 0.0
                for k in range(rank):
                    trial[i, k] = factor[i, k] - length * rows[i, k]
                    squared += trial[i, k] * trial[i, k]
                inverse = 1 / np.sqrt(squared)
                for k in range(rank):
                    trial[i, k] *= inverse
            new_value = lagrangian(pairs, weights, penalty, trial, new_gradient, slacks, scratch)
            if new_value < value:
                break
            length *= 0.3
        if length <= 1e-4:
            lagrangian(pairs, weights, penalty, factor, gradient, slacks, scratch)
            return

        slot = stored % memory
        curvature = 0.0
        scaled = 0.0
        move = moves[slot].reshape(size, rank)
        change = changes[slot].reshape(size, rank)
        for i in range(size):
            for k in range(rank):
                step = trial[i, k] - factor[i, k]
                turn = new_gradient[i, k] - gradient[i, k]
                move[i, k] = step
                change[i, k] = turn
                factor[i, k] = trial[i, k]
                curvature += step * turn
                scaled += turn * turn * scales[i]
        gradient, new_gradient = new_gradient, gradient
        value = new_value
        if curvature > 1e-30:
            curvatures[slot] = curvature
            stretch = curvature / scaled
            stored = stored + 1
        else:
            stored = 0


@kernel(fastmath=True)
def _dot(left: NDArray[np.float32], right: NDArray[np.float32]) -> float:
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return float(total)


@kernel(fastmath=True)
def _add(target: NDArray[np.float32], share: np.float32, source: NDArray[np.float32]) -> None:
    for k in range(len(target)):
        target[k] += share * source[k]
