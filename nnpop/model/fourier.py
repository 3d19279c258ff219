"""Convolutions on a circular grid, where each frequency has a matrix of its own.

An image lies in a corner of the grid, and the rest is 0. If the grid is wide enough, that stands
for the padding, and the circular convolution has the true outputs among its own.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from momentsos.arrays import Bools, Ints
from momentsos.rigorous import Enclosure, gamma
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from nnpop.model.costs import afford
from nnpop.model.covariances import COMPLEX_ROUNDINGS, Linear

if TYPE_CHECKING:
    from nnpop.model.convolution import Convolution

Shape = tuple[int, ...]
_PHASE_ERROR = 2.0**-44
"""What exp(i a) is allowed to be off by, for a rounded a below 2 pi: over ten times the truth."""


def points(shape: Shape) -> Ints:
    """The coordinates of all points, as rows."""
    return np.indices(shape).reshape(len(shape), -1).T


@dataclass(frozen=True)
class Grid:
    """Real signals have conjugate values at opposite frequencies, so one of each pair is kept."""

    shape: Shape

    @cached_property
    def _opposites(self) -> Ints:
        return np.asarray(np.ravel_multi_index(-points(self.shape).T, self.shape, mode="wrap"))

    @cached_property
    def kept(self) -> Ints:
        """The flat positions of the kept frequencies."""
        return np.flatnonzero(np.arange(len(self._opposites)) <= self._opposites)

    def blocks(self, frequencies: Ints) -> tuple[Ints, Bools]:
        """The kept block for each, and whether it is that of the opposite frequency."""
        flat = np.ravel_multi_index(tuple(np.moveaxis(frequencies, -1, 0)), self.shape)
        opposite = self._opposites[flat]
        return np.searchsorted(self.kept, np.minimum(flat, opposite)), opposite < flat

    def strided(self, strides: Shape) -> Grid:
        """The grid of the points that remain."""
        sizes, remainders = np.divmod(self.shape, strides)
        assert not remainders.any()
        return Grid(tuple(sizes.tolist()))


@dataclass(frozen=True)
class Footprint:
    """The output at p reads the inputs at strides * p + offsets."""

    offsets: Ints
    """A row for each tap."""
    strides: Shape
    sizes: Shape
    places: Shape
    """Of the image that is read, and of the one that results."""

    @staticmethod
    def of(layer: Convolution) -> Footprint:
        """That of a convolution."""
        taps = points(layer.kernel.mid.shape[2:])
        offsets = taps * layer.dilations - layer.pads[: taps.shape[1]]
        return Footprint(offsets, layer.strides, layer.input_shape[1:], layer.output_shape[1:])

    @property
    def _overhangs(self) -> tuple[Ints, Ints]:
        lasts = (np.array(self.places) - 1) * self.strides + self.offsets.max(axis=0)
        return (-self.offsets.min(axis=0)).clip(min=0), (lasts + 1 - self.sizes).clip(min=0)

    @property
    def reads_padding(self) -> bool:
        """Whether any true output reads beyond the image."""
        return bool(np.any(self._overhangs))

    @property
    def least_grid(self) -> Ints:
        """On a grid this wide, no true output reads the image by going round."""
        wide = self.sizes + np.maximum(*self._overhangs)
        return np.asarray(np.maximum(wide, np.multiply(self.places, self.strides)))

    def keeps_zeros(self, grid: Grid) -> bool:
        """Whether only the true outputs read the image."""
        for axis, length in enumerate(grid.shape):
            stride = self.strides[axis]
            starts = np.arange(self.places[axis] * stride, length, stride)
            if ((starts[:, None] + self.offsets[:, axis]) % length < self.sizes[axis]).any():
                return False
        return True


def tap_matrices(layer: Convolution) -> Enclosure:
    """By tap, filter and channel, with zeros between the groups."""
    filters, depth = layer.kernel.mid.shape[:2]
    taps = math.prod(layer.kernel.mid.shape[2:])
    afford("a kernel", cells=2 * taps * filters * depth * layer.groups)
    rows = np.arange(filters)[:, None]
    columns = rows // (filters // layer.groups) * depth + np.arange(depth)
    whole = Enclosure.exact(np.zeros((taps, filters, depth * layer.groups)))
    for target, given in (whole.mid, layer.kernel.mid), (whole.radius, layer.kernel.radius):
        target[:, rows, columns] = np.moveaxis(given.reshape(filters, depth, taps), 2, 0)
    return whole


@quietly
def symbol(
    kernel: Enclosure, offsets: Ints, strides: Shape, grid: Grid, chosen: slice = slice(None)
) -> Linear:
    """What a convolution does to a covariance, for the chosen frequencies of its result.

    `kernel` has a matrix for each tap. The radius holds the rounding errors of the transform.
    """
    coarse = grid.strided(strides)
    taps, rows, columns = kernel.mid.shape
    frequencies = points(coarse.shape)[coarse.kept[chosen], None] + points(strides) * coarse.shape
    count = math.prod(frequencies.shape[:2])
    cells = count * (8 * rows * columns + 6 * taps)
    afford(
        "a kernel's transform", products=COMPLEX_ROUNDINGS * count * kernel.mid.size, cells=cells
    )
    period = math.lcm(*grid.shape)
    turns = frequencies * (period // np.array(grid.shape)) @ offsets.T % period
    phases = np.exp(2j * np.pi * (turns / period)).reshape(count, taps)
    matrices = (phases @ kernel.mid.reshape(taps, -1)).reshape(*turns.shape[:2], rows, columns)
    rounding = gamma(COMPLEX_ROUNDINGS * taps)
    errors = kernel.radius + (rounding + 2 * _PHASE_ERROR) * np.abs(kernel.mid)
    radius = errors.sum(axis=0) * (1 + rounding) + UNDERFLOW
    return Linear(matrices, radius, *grid.blocks(frequencies), is_real=len(coarse.kept) == 1)
