"""The compiled inner loop of the low-rank solver."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Indices, Ints
from momentsos.runtime.jit import kernel
from momentsos.runtime.lanes import DOUBLE_WIDTH, WIDTH, add, dot, load, store, zero

_ROWS_IN_CACHE = 512


def relax_rows(
    starts: Ints, columns: Indices, values: NDArray[Any], factor: Floats, weights: Floats
) -> None:
    """Sweep over the unit rows of `factor` once for each overrelaxation weight.

    The CSR matrix C has no diagonal. With the other rows held, row i is best along -(C V)_i; it
    moves `weight` times as far as that. For a weight in (0, 2) the cost never rises. The sweeps
    are in the precision of `values`.
    """
    size, rank = factor.shape
    width = WIDTH if values.dtype == np.float32 else DOUBLE_WIDTH
    pieces = -(-rank // width)
    padded = np.zeros((size, pieces * width), values.dtype)
    padded[:, :rank] = factor
    # Neighbours often have consecutive numbers, and a row would wait for the one before it.
    every = np.arange(size)
    order = np.lexsort((every % 2, every // _ROWS_IN_CACHE))
    _sweeps(
        order,
        starts,
        columns,
        values,
        padded.reshape(-1, width),
        pieces,
        weights.astype(values.dtype),
    )
    factor[:] = padded[:, :rank]
    if values.dtype == np.float32:
        factor /= np.sqrt(np.vecdot(factor, factor))[:, None]


@kernel(fastmath=True)
def _sweeps(
    order: Ints,
    starts: Ints,
    columns: Indices,
    values: NDArray[Any],
    factor: NDArray[Any],
    pieces: int,
    weights: NDArray[Any],
) -> None:
    """Each row of V is that many rows of `factor`, which fit in vector registers."""
    number = values.dtype.type
    pull = np.empty((pieces, factor.shape[1]), values.dtype)
    for weight in weights:
        kept = number(1) - weight
        for i in order:
            squared = along = own = number(0)
            for piece in range(pieces):
                total = zero(factor)
                for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    total = add(total, values[entry], load(factor, columns[entry] * pieces + piece))
                store(pull, piece, total)
                row = load(factor, i * pieces + piece)
                squared += dot(total, total)
                along += dot(total, row)
                own += dot(row, row)
            if squared < np.finfo(values.dtype).tiny / np.finfo(values.dtype).eps:
                continue
            share = -weight / np.sqrt(squared)
            scale = number(1) / np.sqrt(weight * weight + kept * (2 * share * along + kept * own))
            for piece in range(pieces):
                row = add(zero(factor), scale * kept, load(factor, i * pieces + piece))
                store(factor, i * pieces + piece, add(row, scale * share, load(pull, piece)))
