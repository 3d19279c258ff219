"""Functions of a few discrete variables, as arrays."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import checkpoint

Scope = tuple[int, ...]
"""Ascending axes."""
Monomial = tuple[int, ...]
"""Ascending variables, each as often as its power."""

_BLOCK_ENTRIES = 32
"""Axes are transformed in blocks of at most this many points, by one matrix product a block."""
_RUN_ENTRIES = 256
"""NumPy broadcasts quickly only if both arrays have a run of about this many entries in common."""
_BYTES_PER_SUM = 24
"""For each entry: the sum, and copies of the two tables that it is made from."""


class Table(NamedTuple):
    """A value for each point of the scope's grid."""

    scope: Scope
    values: Floats


class Axes(NamedTuple):
    """An axis stands for one variable, or for a run of them whose joint values are listed."""

    counts: list[int]
    """The points of each axis."""
    owners: list[int]
    """The axis of each variable, ascending."""
    first: Floats
    steps: Floats
    listed: dict[int, Ints]
    """By variable, its steps from its first value at each point, unless they are 0, 1, 2, ..."""

    def values(self, variable: int) -> Floats:
        """Those of a variable at the points of its axis."""
        places = self.listed.get(variable)
        if places is None:
            places = np.arange(self.counts[self.owners[variable]])
        return np.asarray(self.first[variable] + self.steps[variable] * places)

    def scope_of(self, monomials: Iterable[Monomial]) -> Scope:
        """The axes of the variables that occur."""
        return tuple(sorted({self.owners[variable] for variable in united(monomials)}))


def united(tuples: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    """All their members, ascending."""
    return tuple(sorted(set[int]().union(*tuples)))


def tabulated(polynomial: dict[Monomial, float], axes: Axes) -> Table:
    """The polynomial's value at every point.

    This is Yates's algorithm, which is the zeta transform on binaries and the Walsh-Hadamard
    transform on spins. It keeps a row only for the monomials that occur in the variables to come.
    """
    scope = axes.scope_of(polynomial)
    shape = [axes.counts[axis] for axis in scope]
    monomials = list(polynomial)
    rows = np.array(list(polynomial.values()))[:, None]
    end = len(scope)
    while end:
        start = min(_tail_start(shape[:end], _BLOCK_ENTRIES), end - 1)
        monomials, rows = _transformed(monomials, rows, scope[start:end], axes)
        end = start
    return Table(scope, rows.reshape(shape))


def _transformed(
    monomials: list[Monomial], rows: Floats, block: Scope, axes: Axes
) -> tuple[list[Monomial], Floats]:
    """Put each point of the last axes into the sum of the monomials times their rows."""
    heads: dict[Monomial, int] = {}
    tails: dict[Monomial, int] = {}
    head_numbers = []
    tail_numbers = []
    for monomial in monomials:
        cut = bisect_left(monomial, block[0], key=axes.owners.__getitem__)
        head_numbers.append(heads.setdefault(monomial[:cut], len(heads)))
        tail_numbers.append(tails.setdefault(monomial[cut:], len(tails)))
    indices = np.indices([axes.counts[axis] for axis in block]).reshape(len(block), -1)
    points = {
        variable: axes.values(variable)[indices[block.index(axes.owners[variable])]]
        for variable in united(tails)
    }
    count = indices.shape[1]
    width = rows.shape[1]
    entries = len(heads) * width * (len(tails) + count) + len(tails) * count
    checkpoint(size=8 * entries, what="a table of values")
    powers = np.ones((len(tails), count))
    for power, tail in zip(powers, tails, strict=True):
        for variable in tail:
            power *= points[variable]
    stacked = np.zeros((len(heads), len(tails), width))
    stacked[head_numbers, tail_numbers] = rows
    return list(heads), (powers.T @ stacked).reshape(len(heads), -1)


def added(left: Table, right: Table, axes: Axes) -> Table:
    """The sum, on the union of the scopes. It may overwrite either table."""
    scope = united([left.scope, right.scope])
    shape = [axes.counts[axis] for axis in scope]
    checkpoint(size=_BYTES_PER_SUM * math.prod(shape), what="a table of values")
    first = _aligned(left, scope, shape)
    second = _aligned(right, scope, shape)
    larger = first if first.size >= second.size else second
    out = larger if larger.size == math.prod(shape) else None
    return Table(scope, np.add(first, second, out=out).reshape(shape))


def _aligned(table: Table, scope: Scope, shape: list[int]) -> Floats:
    """Ready to broadcast over a larger scope, whose last axes are written out as one."""
    lengths = dict(zip(table.scope, table.values.shape, strict=True))
    present = [lengths.get(axis, 1) for axis in scope]
    start = _tail_start(shape, _RUN_ENTRIES)
    values = table.values.reshape(*present[:start], -1)
    if values.shape[-1] in (1, math.prod(shape[start:])):
        return values
    sources = np.arange(values.shape[-1]).reshape(present[start:])
    return values.take(np.broadcast_to(sources, shape[start:]).ravel(), axis=-1)


def _tail_start(shape: Sequence[int], most_entries: int) -> int:
    """The first of the last axes, of which there are as many as fit in that many entries."""
    start = len(shape)
    entries = 1
    while start and (entries := entries * shape[start - 1]) <= most_entries:
        start -= 1
    return start
