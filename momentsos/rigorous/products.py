"""Matrix products with a priori bounds on their rounding errors, for any order of summation."""

import operator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.linalg import batched
from momentsos.linalg.devices import is_on_host
from momentsos.rigorous.enclosure import UNDERFLOW, Enclosure, gamma, quietly
from momentsos.rigorous.traced import untraced
from momentsos.runtime.steps import checkpoint_if_large, pieces

_DENSE_SPEEDUP = 40
"""How many times faster BLAS multiplies than the sparse routine does."""
_LEAST_MAGNITUDE = 2.0**-450
_FEW_CELLS = 2500
_MOST_DENSIFIED_CELLS = 4e7
SECONDS_PER_FLOP = 1e-11
"""On a quick machine, so that a step which is not begun could not have ended in time."""
_FLOPS_AT_ONCE = 1.5e10
CELLS_AT_ONCE = 2_000_000
"""Entries of a matrix that are copied or scanned in one piece."""
_ENTRIES_AT_ONCE = 5_000_000
_PRODUCT = "a product of matrices"

Matrix = Any
"""A NumPy array or a SciPy sparse one."""


@dataclass(frozen=True)
class EnclosedMatrix:
    """A sparse matrix that is known to within `radius` of `mid`, entry by entry.

    `times` multiplies it with a dense `Enclosure`, and `@` with another of its kind. Both hold the
    exact product of any two members, and their rounding errors grow only with the number of
    entries in a row.
    """

    mid: sparse.csr_array
    radius: sparse.csr_array

    @staticmethod
    def of_entries(
        rows: Ints, columns: Ints, values: Enclosure, shape: tuple[int, int]
    ) -> "EnclosedMatrix":
        """The matrix with these values at these positions, none of which may be given twice."""
        mid, radius = (
            sparse.csr_array((data, (rows, columns)), shape=shape)
            for data in (values.mid, values.radius)
        )
        radius.eliminate_zeros()
        return EnclosedMatrix(mid, radius)

    @property
    def dense(self) -> Enclosure:
        """The same matrix with its zeros written out."""
        return Enclosure(_as_dense(self.mid), _as_dense(self.radius))

    @cached_property
    def _operands(self) -> tuple[Matrix, Matrix, Matrix, int]:
        mid = quickest_form(self.mid)
        radius = quickest_form(self.radius)
        length = int(np.diff(self.mid.indptr).max(initial=0))
        return mid, clear_of_underflow(mid), clear_of_underflow(radius), length

    def times(self, other: Enclosure) -> Enclosure:
        """The product with a dense vector or matrix."""
        return _enclosed_product(*self._operands, other)

    def transposed(self) -> "EnclosedMatrix":
        """The transpose, again stored by rows."""
        return EnclosedMatrix(self.mid.T.tocsr(), self.radius.T.tocsr())

    def __add__(self, other: "EnclosedMatrix") -> "EnclosedMatrix":
        parts = self.mid, self.radius, other.mid, other.radius
        rows, columns = reduce(operator.add, (part != 0 for part in parts)).nonzero()
        if not len(rows):
            return self
        mid, radius, other_mid, other_radius = (part[rows, columns] for part in parts)
        values = Enclosure(mid, radius) + Enclosure(other_mid, other_radius)
        total = EnclosedMatrix.of_entries(rows, columns, values, self.mid.shape)
        total.mid.eliminate_zeros()
        return total

    def __matmul__(self, other: "EnclosedMatrix") -> "EnclosedMatrix":
        error = gamma(int(np.diff(self.mid.indptr).max(initial=0)))
        left = clear_of_underflow(self.mid)
        right = clear_of_underflow(other.mid)
        left_radius, right_radius = map(clear_of_underflow, (self.radius, other.radius))
        radius = sparse_product(left, error * right + right_radius)
        if left_radius.nnz:
            radius = radius + sparse_product(left_radius, right + right_radius)
        radius.data *= 1 + gamma(self.mid.shape[1])
        return EnclosedMatrix(sparse_product(self.mid, other.mid), radius)


def clear_of_underflow(matrix: Matrix) -> Matrix:
    """Absolute values, raised so that a rounding error of their products exceeds any underflow."""
    checkpoint_if_large(0.0, 9 * matrix.size, _PRODUCT)
    magnitudes = abs(matrix)
    values = magnitudes.data if sparse.issparse(matrix) else magnitudes
    np.maximum(values, _LEAST_MAGNITUDE, out=values, where=values != 0)
    return magnitudes


def quickest_form(matrix: sparse.csr_array) -> Matrix:
    """The matrix, dense if it then multiplies faster."""
    cells = matrix.shape[0] * matrix.shape[1]
    if cells > min(_DENSE_SPEEDUP * matrix.nnz + _FEW_CELLS, _MOST_DENSIFIED_CELLS):
        return matrix
    return _as_dense(matrix)


def _as_dense(matrix: sparse.csr_array) -> Floats:
    checkpoint_if_large(0.0, 8 * matrix.shape[0] * matrix.shape[1], "a dense matrix")
    return np.asarray(matrix.toarray())


def product(left: Matrix, right: Matrix) -> Matrix:
    """The plain product left @ right, of dense or sparse operands, in pieces if it is long."""
    if min(left.ndim, right.ndim) < 2:
        return left @ right
    is_dense = is_on_host(left) and is_on_host(right)
    has_sparse_rows = isinstance(left, sparse.csr_array) and is_on_host(right)
    if not (is_dense or has_sparse_rows):
        return left @ right
    rows = left.shape[0]
    columns = right.shape[1]
    flops = 2 * left.size * columns * (1 if is_dense else _DENSE_SPEEDUP)
    checkpoint_if_large(flops * SECONDS_PER_FLOP, 8 * rows * columns, _PRODUCT)
    multiply = _blas_product if is_dense else operator.matmul
    if flops <= _FLOPS_AT_ONCE:
        return multiply(left, right)
    result = np.empty((rows, columns), np.result_type(left.dtype, right.dtype))
    for part in pieces(rows, rows * _FLOPS_AT_ONCE / flops):
        result[part] = multiply(left[part], right)
    return result


def _blas_product(left: Floats, right: Floats) -> Floats:
    """On SciPy's threads."""
    return np.asarray(batched.multiply(left[None], right[None])[0])


def enclose_product(left: Enclosure, right: Enclosure) -> Enclosure:
    """An enclosure of left @ right, for a dense matrix times a vector or a matrix.

    It holds the exact product of any two members, and costs two or three plain products. The
    rounding error is bounded by gamma(n) |left| |right|, and not measured; but an entry with no
    nonzero term is exactly zero.
    """
    length = left.mid.shape[-1]
    cells = left.mid.size * right.mid.size // max(length, 1) ** 2
    checkpoint_if_large(4 * cells * length * SECONDS_PER_FLOP, 32 * cells, _PRODUCT)
    if left.mid.size > CELLS_AT_ONCE and left.mid.ndim == 2:
        # Pieces no smaller than `right`, whose magnitudes each of them takes again.
        parts = list(pieces(len(left.mid), max(CELLS_AT_ONCE, right.mid.size) / length))
        if len(parts) > 1:
            return Enclosure.joined([enclose_product(untraced(left)[p], right) for p in parts], 0)
    sizes = clear_of_underflow(left.mid), clear_of_underflow(left.radius)
    return _enclosed_product(left.mid, *sizes, length, right)


@quietly
def _enclosed_product(
    mid: Matrix, magnitude: Matrix, radius: Matrix, length: int, right: Enclosure
) -> Enclosure:
    size = clear_of_underflow(right.mid)
    spread = clear_of_underflow(right.radius)
    checkpoint_if_large(0.0, 8 * size.size, _PRODUCT)
    error = product(magnitude, gamma(length) * size + spread)
    if radius.sum():
        error = error + product(radius, size + spread)
    return Enclosure(product(mid, right.mid), error * (1 + gamma(mid.shape[-1])))


def sparse_product(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """The plain product, through BLAS where that is faster, and in pieces if it is long."""
    rows, length = left.shape
    cells = rows * right.shape[1]
    sparse_work = int(np.diff(right.indptr)[left.indices].sum(dtype=np.int64))
    is_sparse = _DENSE_SPEEDUP * sparse_work <= cells * length
    flops = 2 * min(_DENSE_SPEEDUP * sparse_work, cells * length)
    checkpoint_if_large(flops * SECONDS_PER_FLOP, 0.0, _PRODUCT)
    factor = right if is_sparse else _as_dense(right)

    def times(band: sparse.csr_array) -> sparse.csr_array:
        if is_sparse:
            return band @ factor
        return sparse.csr_array(_blas_product(_as_dense(band), factor))

    # How many entries the product has is known only as they come.
    count = max(flops / _FLOPS_AT_ONCE, min(sparse_work, cells) / _ENTRIES_AT_ONCE)
    if count <= 1:
        return times(left)
    bands: list[sparse.csr_array] = []
    for part in pieces(rows, rows / count):
        bands.append(times(left[part]))
        checkpoint_if_large(0.0, 12 * sum(band.nnz for band in bands), _PRODUCT)
    return sparse.vstack(bands, format="csr")


def enclose_gram(factors: Floats) -> Enclosure:
    """An enclosure of V V' for each V in a stack."""
    count, size, rank = factors.shape
    cells = count * size**2
    checkpoint_if_large(2 * cells * rank * SECONDS_PER_FLOP, 25 * cells, "a Gram matrix")
    norms = np.sqrt(np.square(factors).sum(axis=2) + UNDERFLOW)
    radius = 1.01 * gamma(rank) * norms[:, :, None] * norms[:, None, :] + UNDERFLOW
    used = np.asarray(factors.any(axis=2))
    return Enclosure(
        batched.multiply(factors, batched.transposed(factors)),
        np.where(used[:, :, None] & used[:, None, :], radius, 0.0),
    )
