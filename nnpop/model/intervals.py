"""Arrays of intervals, as their lower and upper ends."""

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure

Interval = tuple[Floats, Floats]
"""Lower and upper ends, which may be infinite."""


def unbounded(size: int) -> Interval:
    """That many copies of the real line."""
    return np.full(size, -np.inf), np.full(size, np.inf)


def ends_of(values: Enclosure) -> Interval:
    """An enclosure's ends, rounded outward."""
    return values.lower, values.upper


def intersection(first: Interval, second: Interval) -> Interval:
    """The tighter of two bounds at each end."""
    return np.fmax(first[0], second[0]), np.fmin(first[1], second[1])
