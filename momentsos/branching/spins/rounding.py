"""Signs from a factor: random hyperplanes (Goemans and Williamson, 1995), and then tabu search."""

import numpy as np

from momentsos.arrays import Floats
from momentsos.branching.spins.descent import Singles
from momentsos.runtime.jit import kernel


def rounded(matrix: Floats, factor: Singles, tries: int, rng: np.random.Generator) -> Floats:
    """Signs s with s' matrix s low, of which the last is 1."""
    costs = matrix - np.diag(matrix.diagonal())
    normals = rng.normal(size=(tries, factor.shape[1]))
    normals[0] = factor[-1]
    starts = np.where(normals @ factor.T < 0, -1.0, 1.0)
    best = np.ones(len(costs))
    _search(costs, starts, starts @ costs, best)
    return np.asarray(best * best[-1])


@kernel()
def _search(costs: Floats, starts: Floats, fields: Floats, best: Floats) -> None:
    """From each start, flip the best spin that was not flipped lately, once for each spin."""
    size = len(costs)
    least = np.inf
    free_from = np.empty(size, np.int64)
    for start in range(len(starts)):
        signs = starts[start]
        field = fields[start]
        value = 0.0
        for i in range(size):
            value += signs[i] * field[i]
            free_from[i] = 0
        for step in range(size):
            if value < least:
                least = value
                for i in range(size):
                    best[i] = signs[i]
            chosen = 0
            gain = -np.inf
            for i in range(size):
                if signs[i] * field[i] > gain and free_from[i] <= step:
                    chosen = i
                    gain = signs[i] * field[i]
            value -= 4 * signs[chosen] * field[chosen]
            signs[chosen] = -signs[chosen]
            free_from[chosen] = step + 2 + (start + step) % (2 + size // 8)
            change = 2 * signs[chosen]
            for i in range(size):
                field[i] += change * costs[chosen, i]
