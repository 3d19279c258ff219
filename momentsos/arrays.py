"""Array types and index helpers used throughout."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentsos.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.uint32]
"""Unsigned, so that Numba emits no check for negative indices."""


def real_array(data: ArrayLike, what: str, *, allow_infinite: bool = False) -> Floats:
    """Copy a user's numbers to doubles. `what` names them in errors."""
    try:
        values = np.asarray(data)
        if values.dtype.kind not in "biufO":
            kind = "text" if values.dtype.kind in "SU" else f"{values.dtype.name} data"
            raise InputError(f"found {kind}")
        values = values.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be real numbers: {error}") from None
    if np.isnan(values).any():
        raise InputError(f"{what} must not contain NaN")
    if not allow_infinite and np.isinf(values).any():
        raise InputError(f"{what} must be finite, but an entry is infinite")
    return values


def concatenated_ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """List every member of the given ranges, as (number of its range, member)."""
    which = np.repeat(np.arange(len(lengths)), lengths)
    offsets = starts - (np.cumsum(lengths) - lengths)
    return which, offsets[which] + np.arange(len(which))


def run_starts(values: Ints) -> Ints:
    """Positions at which a run of equal values begins."""
    begins = np.ones(len(values), dtype=bool)
    begins[1:] = values[1:] != values[:-1]
    return np.flatnonzero(begins)


def run_numbers(starts: Ints, length: int) -> Ints:
    """For each of `length` positions, the number of the run that holds it."""
    marks = np.zeros(length, dtype=np.int64)
    marks[starts[1:]] = 1
    return marks.cumsum()


def sum_by(groups: Ints, values: Floats, count: int) -> Floats:
    """Add up the values in each of `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def max_by(groups: Ints, values: Floats, count: int, initial: float = 0.0) -> Floats:
    """The largest value in each of `count` groups, and at least `initial`."""
    largest = np.full(count, initial)
    np.maximum.at(largest, groups, values)
    return largest


def first_mentions(keys: Ints) -> Bools:
    """Which rows differ from every row above them."""
    order = np.lexsort(keys.T)
    is_first = np.ones(len(keys), dtype=bool)
    is_first[order[1:]] = (keys[order[1:]] != keys[order[:-1]]).any(axis=1)
    return is_first


def triangle_places(size: int) -> Ints:
    """For each cell of a symmetric matrix, its place in the upper triangle, listed by rows."""
    rows, columns = np.triu_indices(size)
    places = np.empty((size, size), dtype=np.int64)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return places


def reciprocals(sizes: Floats) -> Floats:
    """One over each size, and 1 for a size of 0."""
    return 1 / np.where(sizes > 0, sizes, 1.0)
