"""The affine constraints A x = b, and solving with their normal matrix A A'."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from momentsos.arrays import Bools, Floats
from momentsos.linalg.devices import Array, Device, on_host
from momentsos.rigorous.products import sparse_product
from momentsos.runtime.budget import checkpoint

_DAMPING = 1e-12
"""Rows may be dependent."""
_LARGEST_DENSE = 3000
"""A matrix of this size is factored in a fraction of a second."""
_LEAST_PIVOT = 1e-5
"""Dividing by a smaller entry of D would lose too many digits."""
_MOST_STEPS = 200


class Plane:
    """In a moment form most cells are in one constraint, so A A' is a diagonal D plus U U'.

    The rows that U touches are solved for on the CPU.
    """

    def __init__(self, matrix: sparse.csr_array, device: Device) -> None:
        self._device = device
        self._host_matrix = matrix
        self._matrix = device.put_sparse(matrix)
        self._adjoint = device.put_sparse(matrix.T)
        is_shared = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 1
        squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
        diagonal = np.maximum(squares @ ~is_shared, _DAMPING)
        shared = matrix[:, is_shared]
        rows = np.flatnonzero(np.diff(shared.indptr))
        self.shared_rows = len(rows)
        self._rows = device.put(rows)
        self._inverse = device.put(1 / diagonal)
        self._solve = _solver(diagonal[rows], shared[rows]) if len(rows) else None

    def apply(self, vector: Array) -> Array:
        """The product A x."""
        return self._matrix @ vector

    def adjoint(self, dual: Array) -> Array:
        """The product A' w."""
        return self._adjoint @ dual

    def solve(self, rhs: Array) -> Array:
        """A w with A A' w = rhs."""
        found = rhs * self._inverse
        if self._solve is not None:
            found[self._rows] = self._device.put(self._solve(on_host(rhs[self._rows])))
        return found

    def across(self, vectors: sparse.csr_array) -> Floats:
        """The products of these rows' parts that are orthogonal to the plane, on the CPU."""
        images = sparse_product(self._host_matrix, vectors.T.tocsr())
        rows = on_host(self._rows)
        inverse = on_host(self._inverse).copy()
        inverse[rows] = 0.0
        weighted = sparse.csr_array(sparse.diags_array(inverse) @ images)
        products: Floats = sparse_product(images.T.tocsr(), weighted).toarray()
        if self._solve is not None:
            shared = images[rows].T.tocsr()
            for row, image in zip(products, shared.toarray(), strict=True):
                checkpoint()
                row += shared @ self._solve(image)
        return products


def _solver(diagonal: Floats, side: sparse.csr_array) -> Callable[[Floats], Floats]:
    """For D + U U': by a dense factorisation on the shorter side of U, if there is a short one."""
    rows, columns = side.shape
    is_weak = diagonal < _LEAST_PIVOT
    if columns + is_weak.sum() < min(rows, _LARGEST_DENSE):
        return _by_columns(diagonal, side, is_weak)
    if rows <= _LARGEST_DENSE:
        gram = sparse_product(side, side.T.tocsr()).toarray()
        gram[np.diag_indices(rows)] += diagonal + _DAMPING * gram.diagonal()
        factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
        return partial(linalg.cho_solve, factor, check_finite=False)
    normal = LinearOperator((rows, rows), lambda w: diagonal * w + side @ (w @ side), dtype=float)
    jacobi = sparse.diags_array(1 / (diagonal + side.power(2).sum(axis=1)))
    solve = partial(cg, rtol=1e-10, maxiter=_MOST_STEPS, M=jacobi, callback=lambda _: checkpoint())
    return lambda rhs: solve(normal, rhs)[0]


def _by_columns(
    diagonal: Floats, side: sparse.csr_array, is_weak: Bools
) -> Callable[[Floats], Floats]:
    """Woodbury's formula, in t = U' w and the w of the rows whose D is too small to divide by."""
    inverse = ~is_weak / diagonal
    weak = side[is_weak].toarray()
    columns = side.shape[1]
    scaled = sparse.csr_array(sparse.diags_array(inverse) @ side)
    inner = sparse_product(side.T.tocsr(), scaled).toarray() + np.eye(columns)
    system = np.block([[inner, -weak.T], [weak, np.diag(diagonal[is_weak])]])
    factor = linalg.lu_factor(system, check_finite=False)
    transposed = scaled.T

    def solve(rhs: Floats) -> Floats:
        both = linalg.lu_solve(
            factor, np.append(transposed @ rhs, rhs[is_weak]), check_finite=False
        )
        found = inverse * rhs - scaled @ both[:columns]
        found[is_weak] = both[columns:]
        return np.asarray(found)

    return solve
