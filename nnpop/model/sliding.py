"""Products with the matrix of a convolution, which is never written out.

The batch is the last axis in memory, so that every copy moves long runs however small the images
are. Results have a row for each member of the batch, in column-major order.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.linalg.batched import multiply
from nnpop.model.costs import afford

_CELLS_AT_ONCE = 250_000
"""Of the unfolded windows. A band of places with this many stays in the processor's cache."""


class Axis(NamedTuple):
    """Along one spatial axis, tap t of place p reads entry p * stride + t * dilation - before."""

    size: int
    places: int
    taps: int
    stride: int
    dilation: int
    before: int

    def overlaps(self) -> Iterator[tuple[int, slice, slice]]:
        """Each tap, the places at which it is not on the padding, and the entries it reads."""
        for tap in range(self.taps):
            offset = tap * self.dilation - self.before
            first = max(0, -(offset // self.stride))
            last = min(self.places - 1, (self.size - 1 - offset) // self.stride)
            if first <= last:
                ends = first * self.stride + offset, last * self.stride + offset + 1
                yield tap, slice(first, last + 1), slice(*ends, self.stride)

    def read_by(self, places: range) -> range:
        """From the first entry that these places read to the last."""
        start = places.start * self.stride - self.before
        stop = start + (len(places) - 1) * self.stride + (self.taps - 1) * self.dilation + 1
        return range(max(start, 0), min(stop, self.size))

    def cropped(self, places: range, entries: range) -> Axis:
        """From these entries alone to these places."""
        before = self.before - places.start * self.stride + entries.start
        return self._replace(size=len(entries), places=len(places), before=before)


class _Band(NamedTuple):
    """Some places of the first axis, and all of the others."""

    columns: slice
    """Its places, among all in row-major order."""
    places: tuple[int, ...]
    copies: list[tuple[tuple[slice | int, ...], tuple[slice, ...]]]
    """For each tap, an index into the unfolded windows, and one into the image."""


@lru_cache(maxsize=4096)
def _bands(axes: tuple[Axis, ...], height: int) -> list[_Band]:
    first, *others = axes
    width = math.prod(axis.places for axis in others)
    channels = slice(None)
    bands = []
    for start in range(0, first.places, height):
        rows = range(first.places)[start : start + height]
        cut = [first.cropped(rows, range(first.size)), *others]
        copies = []
        for overlaps in product(*(axis.overlaps() for axis in cut)):
            taps, places, entries = zip(*overlaps, strict=True)
            copies.append(((channels, *taps, *places), (channels, *entries)))
        columns = slice(rows.start * width, rows.stop * width)
        bands.append(_Band(columns, tuple(axis.places for axis in cut), copies))
    return bands


@dataclass(frozen=True)
class Sliding:
    """Where a kernel of the shape (filters, channels / groups, *taps) is applied."""

    axes: tuple[Axis, ...]
    groups: int

    @property
    def sizes(self) -> tuple[int, ...]:
        """Of the image."""
        return tuple(axis.size for axis in self.axes)

    @property
    def places(self) -> tuple[int, ...]:
        """Of the result."""
        return tuple(axis.places for axis in self.axes)

    def _plan(self, kernel: Floats, count: int) -> list[_Band]:
        places = count * math.prod(self.places)
        cells = places * len(kernel) + count * kernel.shape[1] * self.groups * math.prod(self.sizes)
        afford("a convolution", products=places * kernel.size, cells=cells)
        per_row = self.groups * kernel[0].size * places // self.places[0]
        return _bands(self.axes, min(max(_CELLS_AT_ONCE // max(per_row, 1), 1), self.places[0]))

    def forward(self, kernel: Floats, rows: Floats) -> Floats:
        """The convolution of each row."""
        count = len(rows)
        bands = self._plan(kernel, count)
        channels = kernel.shape[1] * self.groups
        images = np.ascontiguousarray(rows.T).reshape(channels, *self.sizes, count)
        weights = kernel.reshape(self.groups, -1, kernel[0].size)
        found = np.empty((len(kernel), math.prod(self.places), count), kernel.dtype)
        for band in bands if count else ():
            windows = np.zeros((channels, *kernel.shape[2:], *band.places, count), kernel.dtype)
            for in_windows, in_images in band.copies:
                windows[in_windows] = images[in_images]
            sums = multiply(weights, windows.reshape(self.groups, kernel[0].size, -1))
            found[:, band.columns] = sums.reshape(len(kernel), -1, count)
        return found.reshape(len(kernel) * found.shape[1], count).T

    def backward(self, kernel: Floats, rows: Floats) -> Floats:
        """The transposed convolution of each row."""
        count = len(rows)
        bands = self._plan(kernel, count)
        channels = kernel.shape[1] * self.groups
        given = np.ascontiguousarray(rows.T).reshape(len(kernel), math.prod(self.places), count)
        weights = kernel.reshape(self.groups, -1, kernel[0].size).swapaxes(1, 2)
        images = np.zeros((channels, *self.sizes, count), kernel.dtype)
        for band in bands if count else ():
            part = np.ascontiguousarray(given[:, band.columns])
            windows = multiply(weights, part.reshape(self.groups, weights.shape[2], -1))
            windows = windows.reshape(channels, *kernel.shape[2:], *band.places, count)
            for in_windows, in_images in band.copies:
                images[in_images] += windows[in_windows]
        return images.reshape(channels * math.prod(self.sizes), count).T

    def sources(self) -> Ints:
        """The entry of one channel that each place reads with each tap, or -1 on the padding."""
        taps = [axis.taps for axis in self.axes]
        found = np.full((1, *taps, *self.places), -1)
        entries = np.arange(math.prod(self.sizes)).reshape(1, *self.sizes)
        for in_windows, in_images in _bands(self.axes, self.places[0])[0].copies:
            found[in_windows] = entries[in_images]
        return found.reshape(math.prod(taps), -1).T
