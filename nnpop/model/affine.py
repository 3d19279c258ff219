"""Affine layers, dense or sparse, whose weights are known to within a radius."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from momentsos import InputError
from momentsos.arrays import Floats, Ints, real_array
from momentsos.rigorous import EnclosedMatrix, Enclosure, gamma, spectral_norm_above
from momentsos.rigorous.products import Matrix, product, quickest_form
from nnpop.model.costs import afford, despite_deadline, require_weight_count

_MOST_KEPT_WEIGHTS = 2_000_000
"""A larger layer encloses its products piece by piece, and keeps no dense copies for that."""


def enclosed(values: Any, what: str) -> Enclosure:
    """A user's numbers, or an enclosure as it is."""
    if not isinstance(values, Enclosure):
        return Enclosure.exact(real_array(values, what))
    mid = real_array(values.mid, what)
    radius = real_array(values.radius, what)
    if mid.shape != radius.shape or (radius < 0).any():
        raise InputError(f"the enclosure of {what} needs a radius of at least 0 for each entry")
    return Enclosure(mid, radius)


def require_finite(*parts: Floats) -> None:
    """Refuse a layer with these numbers if one has overflowed."""
    if not all(np.isfinite(part).all() for part in parts):
        raise InputError("a layer's weights overflow double precision")


@dataclass(frozen=True, eq=False)
class Affine:
    """x -> W x + b. The radii hold the rounding errors of folding several layers into one."""

    weight: EnclosedMatrix
    bias: Enclosure
    unwidened: Affine | None = None
    """The layer that `widened` made this one from."""

    def __post_init__(self) -> None:
        weight = self.weight
        require_finite(weight.mid.data, weight.radius.data, self.bias.mid, self.bias.radius)

    @staticmethod
    def of(weight: Any, bias: Any = None, names: tuple[str, str] = ("W", "b")) -> Affine:
        """From arrays, a sparse matrix or enclosures. A bias of None is zero."""
        matrix = _matrix(weight, names[0])
        shape = matrix.mid.shape
        offset = enclosed(np.zeros(shape[0]) if bias is None else bias, names[1])
        if offset.mid.size != shape[0] or np.squeeze(offset.mid).ndim > 1:
            raise InputError(
                f"mismatched shapes: {names[0]} is {shape}, so {names[1]} needs {shape[0]} "
                f"entries, but has shape {offset.mid.shape}"
            )
        return Affine(matrix, offset.ravel())

    @staticmethod
    def diagonal(scale: Enclosure, shift: Enclosure) -> Affine:
        """x -> scale * x + shift, for two vectors."""
        size = len(scale.mid)
        every = np.arange(size)
        return Affine(EnclosedMatrix.of_entries(every, every, scale, (size, size)), shift)

    @staticmethod
    def identity(size: int) -> Affine:
        """x -> x."""
        return Affine.diagonal(Enclosure.exact(np.ones(size)), Enclosure.exact(np.zeros(size)))

    @staticmethod
    def selection(chosen: Ints, size: int) -> Affine:
        """x -> x[chosen], for vectors of that size."""
        count = len(chosen)
        ones = Enclosure.exact(np.ones(count))
        weight = EnclosedMatrix.of_entries(np.arange(count), chosen, ones, (count, size))
        return Affine(weight, Enclosure.exact(np.zeros(count)))

    @property
    def entries(self) -> int:
        """How many weights it multiplies by."""
        return int(self.weight.mid.nnz)

    @property
    def linear(self) -> Affine:
        """x -> W x."""
        return self.with_bias(Enclosure.exact(np.zeros(self.shape[0])))

    def with_bias(self, bias: Enclosure) -> Affine:
        """x -> W x + bias."""
        return Affine(self.weight, bias)

    @property
    def shape(self) -> tuple[int, int]:
        """(outputs, inputs)."""
        rows, columns = self.weight.mid.shape
        return rows, columns

    @cached_property
    @despite_deadline
    def matrix(self) -> Matrix:
        """The nearest weights, dense if they then multiply faster."""
        return quickest_form(self.weight.mid)

    @property
    @despite_deadline
    def dense(self) -> Enclosure:
        """W as a new dense enclosure."""
        require_weight_count(self.shape[0] * self.shape[1])
        return self.weight.dense

    def norm(self, norm: float) -> float:
        """An upper bound on the l2 or l-inf operator norm of W."""
        if norm == 2:
            return self._spectral_norm
        ones = np.ones(self.shape[1])
        return float(self.linear.enclose(Enclosure(0 * ones, ones)).upper.max())

    @cached_property
    def _spectral_norm(self) -> float:
        """Kept, and sent to workers with the layer, so that all samples of a data set share it."""
        return spectral_norm_above(self.weight)

    @property
    def content(self) -> list[Any]:
        """All that defines the map."""
        return [self.weight.mid, self.weight.radius, self.bias.mid, self.bias.radius]

    def __call__(self, rows: Floats) -> Floats:
        """The image of each row, up to rounding."""
        found = self.forward(rows)
        return found + self.bias.mid.astype(found.dtype, copy=False)

    @cached_property
    def _single_matrix(self) -> Matrix:
        return self.matrix.astype(np.float32)

    def _matrix_for(self, rows: Matrix) -> Matrix:
        return self._single_matrix if rows.dtype == np.float32 else self.matrix

    def forward(self, rows: Floats) -> Floats:
        """W x for each row x, in the rows' precision."""
        return np.asarray(product(rows, self._matrix_for(rows).T))

    def backward(self, rows: Matrix) -> Floats:
        """W' y for each row y of a dense or sparse matrix, in the rows' precision."""
        found = product(rows, self._matrix_for(rows))
        return np.asarray(found.toarray() if sparse.issparse(found) else found)

    def magnitudes(self, sizes: Floats, *, is_transposed: bool = False) -> tuple[Floats, Floats]:
        """|W| s and R s for each row s, where R holds W's radii, up to rounding."""
        afford("a layer's magnitudes", cells=1.5 * self.entries)
        mid, radius = abs(self.matrix), self.weight.radius
        if is_transposed:
            return sizes @ mid, sizes @ radius
        return (mid @ sizes.T).T, (radius @ sizes.T).T

    @despite_deadline
    def enclose(self, vector: Enclosure) -> Enclosure:
        """W x + b for every x in the enclosure, or in each of its rows."""
        columns = vector.transposed()
        pieces = min(1 + self.weight.mid.nnz // _MOST_KEPT_WEIGHTS, self.shape[0])
        if pieces == 1:
            return self.weight.times(columns).transposed() + self.bias
        ends = pairwise(np.linspace(0, self.shape[0], pieces + 1, dtype=int))
        parts = [self.rows(slice(*pair)).weight.times(columns) for pair in ends]
        return Enclosure.concatenate(parts).transposed() + self.bias

    def after(self, first: Affine) -> Affine:
        """The map that applies `first` and then this one."""
        if self.shape[1] != first.shape[0]:
            raise InputError(f"mismatched shapes: a layer {self.shape} follows one {first.shape}")
        if (absorbed := first.absorbing(self)) is not None:
            return absorbed
        paths = np.diff(first.weight.mid.indptr)[self.weight.mid.indices].sum(dtype=np.int64)
        require_weight_count(min(int(paths), self.shape[0] * first.shape[1]))
        with np.errstate(all="ignore"):
            return Affine(self.weight @ first.weight, self.enclose(first.bias))

    def absorbing(self, second: Affine) -> Affine | None:
        """This map and then that one, where a kind of layer folds them without their matrices."""
        return None

    def plus(self, other: Affine) -> Affine:
        """The sum of two maps of one shape. Weights that cancel exactly are left out."""
        with np.errstate(all="ignore"):
            return Affine(self.weight + other.weight, self.bias + other.bias)

    def placed(self, start: int, size: int) -> Affine:
        """The map to that many outputs, all 0 but for its own, which begin at `start`."""
        margins = start, size - start - self.shape[0]
        shape = size, self.shape[1]
        mid, radius = (
            sparse.csr_array((part.data, part.indices, np.pad(part.indptr, margins, "edge")), shape)
            for part in (self.weight.mid, self.weight.radius)
        )
        bias = Enclosure(np.pad(self.bias.mid, margins), np.pad(self.bias.radius, margins))
        return Affine(EnclosedMatrix(mid, radius), bias)

    def widened(self, share: float) -> Affine:
        """With room for each weight to be off by that share, a small one, of itself."""
        mid = self.weight.mid
        radius = self.weight.radius
        room = 2 * share * (abs(mid) + radius)
        room.data = np.maximum(room.data, np.finfo(np.float64).tiny)
        return Affine(EnclosedMatrix(mid, (radius + room) * (1 + gamma(1))), self.bias, self)

    def rows(self, chosen: Any) -> Affine:
        """The map to the chosen outputs alone."""
        weight = EnclosedMatrix(self.weight.mid[chosen], self.weight.radius[chosen])
        return Affine(weight, self.bias[chosen], self.unwidened and self.unwidened.rows(chosen))

    def block(self, rows: Ints, columns: Ints) -> Affine:
        """The map to these outputs from these inputs, with all other inputs at 0."""
        mid = self.weight.mid[rows][:, columns]
        radius = self.weight.radius
        radius = radius[rows][:, columns] if radius.nnz else sparse.csr_array(mid.shape)
        return Affine(EnclosedMatrix(mid, radius), self.bias[rows])


def _matrix(weight: Any, name: str) -> EnclosedMatrix:
    if sparse.issparse(weight) and weight.ndim == 2 and min(weight.shape):
        entries = sparse.coo_array(weight)
        mid = sparse.csr_array((real_array(entries.data, name), entries.coords), entries.shape)
        return EnclosedMatrix(mid, sparse.csr_array(mid.shape))
    values = enclosed(weight, name)
    if values.mid.ndim > 2 or not values.mid.size:
        raise InputError(f"{name} must be a nonempty matrix, but has shape {values.mid.shape}")
    require_weight_count(values.mid.size)
    return EnclosedMatrix(_compressed(values.mid), _compressed(values.radius))


def _compressed(values: Floats) -> sparse.csr_array:
    """As `csr_array` does, in a third of its memory."""
    values = np.atleast_2d(values)
    is_entry = values != 0
    columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)
    starts = np.append(0, is_entry.sum(axis=1)).cumsum(dtype=np.int32)
    return sparse.csr_array((values[is_entry], columns[is_entry], starts), values.shape)
