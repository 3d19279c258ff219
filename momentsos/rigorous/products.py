"""Matrix products with a priori bounds on their rounding errors, for any order of summation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.linalg import batched
from momentsos.linalg.devices import is_on_host
from momentsos.rigorous.enclosure import UNDERFLOW, Enclosure, gamma, quietly

_DENSE_SPEEDUP = 40
"""How many times faster BLAS multiplies than the sparse routine does."""
_LEAST_MAGNITUDE = 2.0**-450

Matrix = Any
"""A NumPy array or a SciPy sparse one."""


@dataclass(frozen=True)
class EnclosedMatrix:
    """A sparse matrix that is known to within `radius` of `mid`, entry by entry."""

    mid: sparse.csr_array
    radius: sparse.csr_array

    @staticmethod
    def of_entries(
        rows: Ints, columns: Ints, values: Enclosure, shape: tuple[int, int]
    ) -> "EnclosedMatrix":
        """No position may be given twice."""
        mid, radius = (
            sparse.csr_array((data, (rows, columns)), shape=shape)
            for data in (values.mid, values.radius)
        )
        radius.eliminate_zeros()
        return EnclosedMatrix(mid, radius)

    @property
    def dense(self) -> Enclosure:
        return Enclosure(self.mid.toarray(), self.radius.toarray())

    @cached_property
    def _operands(self) -> tuple[Matrix, Matrix, Matrix, int]:
        mid, radius = quickest_form(self.mid), quickest_form(self.radius)
        length = int(np.diff(self.mid.indptr).max(initial=0))
        return mid, _clear_of_underflow(mid), _clear_of_underflow(radius), length

    def times(self, other: Enclosure) -> Enclosure:
        """The product with a dense vector or matrix."""
        return _enclosed_product(*self._operands, other)

    def transposed(self) -> "EnclosedMatrix":
        return EnclosedMatrix(self.mid.T.tocsr(), self.radius.T.tocsr())

    def __matmul__(self, other: "EnclosedMatrix") -> "EnclosedMatrix":
        error = gamma(int(np.diff(self.mid.indptr).max(initial=0)))
        left, right = _clear_of_underflow(self.mid), _clear_of_underflow(other.mid)
        left_radius, right_radius = map(_clear_of_underflow, (self.radius, other.radius))
        radius = sparse_product(left, error * right + right_radius)
        if left_radius.nnz:
            radius = radius + sparse_product(left_radius, right + right_radius)
        radius.data *= 1 + gamma(self.mid.shape[1])
        return EnclosedMatrix(sparse_product(self.mid, other.mid), radius)


def _clear_of_underflow(matrix: Matrix) -> Matrix:
    """Absolute values, raised so that a rounding error of their products exceeds any underflow."""
    magnitudes = abs(matrix)
    values = magnitudes.data if sparse.issparse(matrix) else magnitudes
    np.maximum(values, _LEAST_MAGNITUDE, out=values, where=values != 0)
    return magnitudes


def quickest_form(matrix: sparse.csr_array) -> Matrix:
    """The matrix, dense if it then multiplies faster."""
    cells = matrix.shape[0] * matrix.shape[1]
    return matrix.toarray() if cells <= min(_DENSE_SPEEDUP * matrix.nnz + 2500, 4e7) else matrix


def product(left: Matrix, right: Matrix) -> Matrix:
    """left @ right, on SciPy's threads where both are dense arrays of NumPy."""
    if not (is_on_host(left) and is_on_host(right)) or min(left.ndim, right.ndim) < 2:
        return left @ right
    return batched.multiply(left[None], right[None])[0]


def enclose_product(left: Enclosure, right: Enclosure) -> Enclosure:
    """A matrix times a vector or a matrix. An entry with no nonzero term is exactly zero."""
    sizes = _clear_of_underflow(left.mid), _clear_of_underflow(left.radius)
    return _enclosed_product(left.mid, *sizes, left.mid.shape[-1], right)


@quietly
def _enclosed_product(
    mid: Matrix, magnitude: Matrix, radius: Matrix, length: int, right: Enclosure
) -> Enclosure:
    size, spread = _clear_of_underflow(right.mid), _clear_of_underflow(right.radius)
    error = product(magnitude, gamma(length) * size + spread)
    if radius.sum():
        error = error + product(radius, size + spread)
    return Enclosure(product(mid, right.mid), error * (1 + gamma(mid.shape[-1])))


def sparse_product(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """left @ right, through BLAS where the factors are dense enough for that to be faster."""
    sparse_work = int(np.diff(right.indptr)[left.indices].sum(dtype=np.int64))
    if _DENSE_SPEEDUP * sparse_work <= left.shape[0] * left.shape[1] * right.shape[1]:
        return left @ right
    return sparse.csr_array(batched.multiply(left.toarray()[None], right.toarray()[None])[0])


def enclose_gram(factors: Floats) -> Enclosure:
    """V V' for each V in a stack."""
    rank = factors.shape[2]
    norms = np.sqrt(np.square(factors).sum(axis=2) + UNDERFLOW)
    radius = 1.01 * gamma(rank) * norms[:, :, None] * norms[:, None, :] + UNDERFLOW
    used = np.asarray(factors.any(axis=2))
    return Enclosure(
        batched.multiply(factors, batched.transposed(factors)),
        np.where(used[:, :, None] & used[:, None, :], radius, 0.0),
    )
