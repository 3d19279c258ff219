"""Vertices of Newton polytopes. A nonnegative polynomial has even ones, with positive terms."""

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.arrays import Ints
from momentsos.runtime.budget import checkpoint

_DIRECTIONS = 512
"""A vertex that they miss costs only a shortcut."""


def vertices(monomials: Ints) -> Ints:
    """The positions of some vertices: each is alone in going furthest in an integer direction."""
    rng = np.random.default_rng(0)
    found = set()
    for _ in range(_DIRECTIONS if len(monomials) else 0):
        checkpoint()
        direction = np.append(rng.integers(-1000, 1001, monomials.max(initial=0) + 1), 0)
        heights = direction[monomials].sum(axis=1)
        if np.count_nonzero(heights == heights.max()) == 1:
            found.add(int(heights.argmax()))
    return np.array(sorted(found), dtype=np.int64)


def is_square(monomial: Ints) -> bool:
    """Whether every power in the monomial is even."""
    return bool(np.array_equal(*mono.halves(monomial[None])))
