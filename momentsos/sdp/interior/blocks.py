"""Compiled operations on single blocks: Cholesky's factor, the inverse, and the longest step."""

import numpy as np

from momentsos.arrays import Floats
from momentsos.runtime.jit import is_halted, kernel
from momentsos.runtime.threads import Halt

_LARGEST_FOR_BISECTION = 16
_LARGEST_TO_TEST = 64
"""Up to the first size, Cholesky tests find a step. Up to the second, one checks the estimate."""
_STEP_ERROR = 2e-4
_LANCZOS_STEPS = 60
_LANCZOS_ERROR = 0.005


@kernel(fastmath=True)
def factor_block(point: Floats, direction: Floats, length: float, factor: Floats) -> bool:
    """Write the L of point + length * direction into a lower triangle. False if there is none."""
    for i in range(np.uint64(len(point))):
        for j in range(i + np.uint64(1)):
            entry = point[i, j] + length * direction[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = entry / factor[j, j]
            elif entry > 0:
                factor[i, i] = np.sqrt(entry)
            else:
                return False
    return True


@kernel(fastmath=True)
def invert_triangle(factor: Floats, inverse: Floats) -> None:
    """Write the inverse of a lower triangular matrix into one of zeros."""
    for i in range(np.uint64(len(factor))):
        pivot = 1 / factor[i, i]
        for j in range(i):
            share = -pivot * factor[i, j]
            for k in range(j + np.uint64(1)):
                inverse[i, k] += share * inverse[j, k]
        inverse[i, i] = pivot


@kernel(fastmath=True)
def longest_step(
    points: Floats, factors: Floats, directions: Floats, length: float, halt: Halt
) -> float:
    """The longest step, up to `length`, that keeps a stack with these factors positive definite.

    Most blocks pass one Cholesky test, which costs a twentieth of their eigenvalues. For a large
    block it is an estimate, good to about a percent.
    """
    size = points.shape[1]
    is_tested = size <= _LARGEST_TO_TEST
    trial = np.empty((size, size) if is_tested else (0, 0))
    for block in range(len(points)):
        point = points[block]
        direction = directions[block]
        if is_tested and factor_block(point, direction, length, trial):
            continue
        if size > _LARGEST_FOR_BISECTION:
            least = _least_eigenvalue(factors[block], direction, halt)
            length = -1 / least if least * length < -1 else length
            if not is_tested or factor_block(point, direction, length, trial):
                continue
        safe = 0.0
        while length - safe > _STEP_ERROR * length and length > 1e-12:
            middle = (safe + length) / 2
            if factor_block(point, direction, middle, trial):
                safe = middle
            else:
                length = middle
        length = safe
    return length


@kernel(fastmath=True)
def _least_eigenvalue(factor: Floats, matrix: Floats, halt: Halt) -> float:
    """Of inv(L) D inv(L)', by Lanczos's method, less the uncertainty of that estimate."""
    size = len(matrix)
    steps = min(_LANCZOS_STEPS, size)
    vectors = np.empty((steps, size))
    diagonal = np.zeros(steps)
    beside = np.zeros(steps)
    vector = np.empty(size)
    for i in range(size):
        vector[i] = np.sin(1.0 + i * i)
    norm = np.sqrt(_dot(vector, vector))
    largest = least = 0.0
    for step in range(steps):
        for i in range(size):
            vectors[step, i] = vector[i] = vector[i] / norm
        vector = _whitened_product(factor, matrix, vector)
        diagonal[step] = _dot(vector, vectors[step])
        # One pass leaves enough error along earlier vectors to triple the solver's iterations.
        for turn in range(2 * step + 2):
            earlier = vectors[turn % (step + 1)]
            _subtract(vector, _dot(vector, earlier), earlier)
        beside[step] = norm = np.sqrt(_dot(vector, vector))
        largest = max(largest, abs(diagonal[step]))
        is_last = not norm > 1e-12 * largest or step + 1 == steps or is_halted(halt)
        if is_last or (step >= 8 and step % 2 == 0):
            value, last_entry = _least_pair(diagonal[: step + 1], beside)
            least = value - norm * last_entry
            if is_last or norm * last_entry <= _LANCZOS_ERROR * max(1.0, abs(value)):
                break
    return least


@kernel(fastmath=True)
def _whitened_product(factor: Floats, matrix: Floats, vector: Floats) -> Floats:
    """inv(L) D inv(L)' times a vector, which is overwritten. D's lower triangle is read once."""
    size = len(vector)
    for i in range(size - 1, -1, -1):
        vector[i] /= factor[i, i]
        _subtract(vector, vector[i], factor[i, :i])
    image = np.empty(size)
    for i in range(size):
        image[i] = _dot(matrix[i, : i + 1], vector)
        _subtract(image, -vector[i], matrix[i, :i])
    for i in range(size):
        image[i] = (image[i] - _dot(factor[i, :i], image)) / factor[i, i]
    return image


@kernel()
def _least_pair(diagonal: Floats, beside: Floats) -> tuple[float, float]:
    """A tridiagonal matrix's least eigenvalue, and the size of its eigenvector's last entry."""
    count = len(diagonal)
    low = high = diagonal[0]
    for i in range(count):
        low = min(low, diagonal[i] - beside[i] - (beside[i - 1] if i else 0.0))
    for _ in range(45):
        middle = (low + high) / 2
        pivot = diagonal[0] - middle
        for i in range(1, count):
            if pivot > 0:
                pivot = diagonal[i] - middle - beside[i - 1] ** 2 / pivot
        if pivot > 0:
            low = middle
        else:
            high = middle
    # The entries grow from the last one backward, so that recurrence is the stable one.
    entry = squares = 1.0
    later = 0.0
    for i in range(count - 1, 0, -1):
        entry, later = ((low - diagonal[i]) * entry - beside[i] * later) / beside[i - 1], entry
        squares += entry * entry
    return low, 1 / np.sqrt(squares) if squares < np.inf else 0.0


@kernel(fastmath=True)
def _dot(left: Floats, right: Floats) -> float:
    """Over the length of the first."""
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@kernel(fastmath=True)
def _subtract(target: Floats, share: float, source: Floats) -> None:
    for k in range(len(source)):
        target[k] -= share * source[k]
