"""The compiled inner loop of the low-rank solver."""

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Ints
from momentsos.runtime.jit import kernel


@kernel(fastmath=True)
def relax_rows(
    starts: Ints, columns: NDArray[np.uint32], values: Floats, factor: Floats, weights: Floats
) -> None:
    """Sweep over the unit rows of `factor` once for each overrelaxation weight.

    The CSR matrix C has no diagonal. With the other rows held, row i is best along -(C V)_i; it
    moves `weight` times as far as that. For a weight in (0, 2) the cost never rises.
    """
    size, rank = factor.shape
    target = np.empty(rank)
    for weight in weights:
        for i in range(size):
            for k in range(rank):
                target[k] = 0.0
            for entry in range(starts[i], starts[i + 1]):
                value = values[entry]
                j = columns[entry]
                for k in range(rank):
                    target[k] -= value * factor[j, k]
            length = 0.0
            for k in range(rank):
                length += target[k] * target[k]
            if length < 1e-280:
                continue
            scale = weight / np.sqrt(length)
            length = 0.0
            for k in range(rank):
                target[k] = scale * target[k] + (1.0 - weight) * factor[i, k]
                length += target[k] * target[k]
            scale = 1.0 / np.sqrt(length)
            for k in range(rank):
                factor[i, k] = scale * target[k]
