"""Projected ascent on the parameters of a dual bound, for a batch of targets at once."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous.enclosure import UNDERFLOW
from momentsos.runtime.budget import checkpoint

_CELLS_AT_ONCE = 500_000
"""Coefficients of one batch of targets. Its arrays then take tens of megabytes."""
_BYTES_PER_CELL = 120
_SIZE_DECAY = 0.9
"""At each step, the largest gradient so far counts for this share of what it did."""
_LAST_LENGTH = 0.1
"""What share of the first step's length is left after the last."""


class Dual(Protocol):
    """A lower bound for each target, which holds at all values of some parameters."""

    def evaluate(self) -> Floats:
        """The bounds at the present parameters."""

    def move(self, length: float) -> None:
        """Step uphill from the parameters last evaluated, and back into their ranges."""


def batches(targets: Ints, width: int) -> Iterator[Ints]:
    """Targets with that many coefficients each, in parts that the budget is asked about."""
    for batch in np.array_split(targets, 1 + len(targets) * width // _CELLS_AT_ONCE):
        checkpoint(size=_BYTES_PER_CELL * len(batch) * width, what="bounding the neurons")
        yield batch


def ascend(dual: Dual, lengths: Iterable[float], enough: Floats | float = np.inf) -> Floats:
    """Each target's best bound, over steps of these lengths or until all are above `enough`."""
    best = dual.evaluate()
    for length in lengths:
        if (best > enough).all():
            break
        checkpoint()
        dual.move(length)
        best = np.fmax(best, dual.evaluate())
    return best


def falling_lengths(first: float, evaluations: int) -> list[float]:
    """The lengths of the steps between that many evaluations, which fall geometrically."""
    return [first * _LAST_LENGTH ** (step / evaluations) for step in range(evaluations - 1)]


class Momentum:
    """Smooths gradients that jump, and scales each entry by its recent sizes."""

    def __init__(self, shape: tuple[int, ...], dtype: type = np.float64) -> None:
        self._drift: Floats = np.zeros(shape, dtype)
        self._size: Floats = np.full(shape, UNDERFLOW if dtype is np.float64 else 1e-30, dtype)

    def direction(self, gradient: Floats) -> Floats:
        """Take in this gradient, and give a direction with entries of about 1 at most."""
        self._drift += gradient
        self._drift /= 2
        self._size *= _SIZE_DECAY
        np.fmax(self._size, np.abs(gradient), out=self._size)
        return np.asarray(np.fmax(self._drift / self._size, -1.0))
