"""Operations on stacks of equal-sized matrices, of shape (count, size, size).

Small matrices go through NumPy's batched routines, and large ones one at a time through SciPy's
threaded BLAS. That is column-major, so it is handed transposes, which cost nothing. Those on a
GPU go through CuPy.
"""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from momentsos.arrays import Floats
from momentsos.linalg.devices import Array, is_on_host, on_host
from momentsos.runtime.steps import checkpoint_if_large, pieces
from momentsos.runtime.threads import interruptibly, share_cores

_LARGE = 64
"""Above this size, threaded BLAS beats NumPy's batched routines."""
_MANY_CELLS = 50_000
_FEW = 2
"""Matrices, up to which calling LAPACK for each costs less than NumPy's checks."""
_FLOPS_AT_ONCE = 3e10
_SECONDS_AT_ONCE = 0.3
"""Longer work is cut into pieces, with a checkpoint before each."""
_LARGEST_AT_ONCE = 4500
"""LAPACK factors or inverts a matrix of this size in about a second."""
_QUICK_FLOPS = 1e11
"""A second, on a quick machine: a step that is not begun could not have ended in time."""


def eigh_seconds(size: int) -> float:
    """About how long the eigendecomposition of one matrix takes. It cannot be cut into pieces."""
    return size**2 * (1e-7 + 1e-10 * size)


def transposed(stack: Floats) -> Floats:
    """A view with each matrix transposed."""
    return stack.swapaxes(-1, -2)


def symmetrized(stack: Floats) -> Floats:
    """The symmetric part of each matrix."""
    total = stack + transposed(stack)
    total *= 0.5
    return total


def multiply(left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    """The product of each pair of matrices, written into `out` if that is given."""
    if left.shape[2] == 1:
        return np.multiply(left, right, out=out)
    is_thin = min(left.shape[1], right.shape[2]) <= _LARGE
    is_small = is_thin and (left.shape[1] * left.shape[2] < _MANY_CELLS or not right.size)
    if is_small or not left.size or not is_on_host(left):
        return np.matmul(left, right, out=out)
    shape = (len(left), left.shape[1], right.shape[2])
    gemm = blas.get_blas_funcs("gemm", (left, right))
    product = np.empty(shape, gemm.dtype) if out is None else out
    share_cores()
    checkpoint_if_large(2 * left.size * shape[2] / _QUICK_FLOPS, 0.0, "a product of matrices")
    for number in range(len(left)):
        second = right[number]
        flip_second = not second.flags.c_contiguous
        for part in pieces(shape[1], _FLOPS_AT_ONCE / (2 * max(second.size, 1))):
            first = left[number, part]
            flip_first = not first.flags.c_contiguous
            gemm(
                1.0,
                second if flip_second else second.T,
                first if flip_first else first.T,
                trans_a=flip_second,
                trans_b=flip_first,
                c=product[number, part].T,
                overwrite_c=True,
            )
    return product


def factor_in_place(matrix: Array) -> bool:
    """Overwrite the upper triangle of a row-major matrix with the U of U' U; False if that fails.

    What is below the diagonal stays. A large factorisation can be interrupted as by `checkpoint`.
    """
    size = len(matrix)
    seconds = size**3 / 3 / _QUICK_FLOPS
    checkpoint_if_large(seconds * matrix.itemsize / 8, 0.0, "a Cholesky factorisation")
    if size > _LARGEST_AT_ONCE:
        from momentsos.linalg.fortran import partial_cholesky, workspace  # it loads Numba

        memory = workspace(matrix.dtype)
        return interruptibly(lambda halt: partial_cholesky(matrix, size, halt, *memory), seconds)
    potrf = lapack.dpotrf if matrix.dtype == np.float64 else lapack.spotrf
    _, failed = potrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    return not failed and bool(np.isfinite(matrix.diagonal()).all())


def cholesky(stack: Array) -> Array:
    """Lower triangular factors. Raises LinAlgError if a matrix is not positive definite."""
    if not is_on_host(stack):
        with import_module("cupyx").errstate(linalg="raise"):
            # CuPy's routine for stacks is meant for small matrices.
            factors = np.linalg.cholesky(stack[0] if len(stack) == 1 else stack).reshape(
                stack.shape
            )
    elif stack.shape[1] == 1:
        factors = np.sqrt(np.where(stack > 0, stack, np.nan))
    elif stack.shape[1] <= _LARGE and len(stack) > _FEW:
        factors = np.linalg.cholesky(stack)
    elif stack.shape[1] > _LARGEST_AT_ONCE:
        factors = stack.copy()
        if not all(map(factor_in_place, factors)):
            raise np.linalg.LinAlgError
        factors = np.ascontiguousarray(np.tril(transposed(factors)))
    else:
        factors = stack.copy()
        if any(lapack.dpotrf(matrix.T, overwrite_a=True)[1] for matrix in factors):
            raise np.linalg.LinAlgError
    # Not every LAPACK notices a NaN, but any NaN in a factor reaches its last pivot.
    if not math.isfinite(on_host(factors[:, -1, -1]).sum()):
        raise np.linalg.LinAlgError
    return factors


def is_definite(matrix: Any, factorize: Callable[[Any], object] = cholesky) -> bool:
    """Whether a factorisation that raises LinAlgError outside the cone succeeds."""
    try:
        factorize(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def inverse_factored(factors: Array) -> Array:
    """The inverse of each L L'."""
    size = factors.shape[1]
    if size == 1:
        return 1 / (factors * factors)
    if not is_on_host(factors) or (size <= 8 and len(factors) > _FEW):
        inverses = inverse_triangular(factors)
        return transposed(inverses) @ inverses
    inverses = factors.copy()
    if size > _LARGEST_AT_ONCE:
        for factor, inverse in zip(factors, inverses, strict=True):
            for part in pieces(size, _FLOPS_AT_ONCE / (2 * size**2)):
                units = np.eye(len(inverse[part]), size, part.start)
                inverse[part] = lapack.dpotrs(factor.T, units.T)[0].T
        return symmetrized(inverses)
    routine = lapack.dtrtri if size <= _LARGE else lapack.dpotri
    for matrix in inverses:
        routine(matrix.T, overwrite_c=True)
    if size <= _LARGE:
        return transposed(inverses) @ inverses
    inverses.reshape(len(factors), -1)[:, :: size + 1] /= 2
    return inverses + transposed(inverses)


def inverse_triangular(factors: Array) -> Array:
    """The inverse of each lower triangular L."""
    if len(factors) > 1:
        return np.linalg.inv(factors)
    if is_on_host(factors):
        return lapack.dtrtri(factors[0].T)[0].T[None]
    identity = import_module("cupy").eye(factors.shape[1], dtype=factors.dtype)
    return import_module("cupyx.scipy.linalg").solve_triangular(factors[0].T, identity).T[None]


def solve_factored(factor: Array, rhs: Array) -> Array:
    """The x with L L' x = rhs. L' is column-major, so it is not copied."""
    if is_on_host(factor):
        return lapack.dpotrs(factor.T, rhs)[0]
    solve = import_module("cupyx.scipy.linalg").solve_triangular
    return solve(factor.T, solve(factor.T, rhs, trans="T"))


def eigh(matrix: Array) -> tuple[Array, Array]:
    """The eigenvalues, ascending, and the eigenvectors of one matrix."""
    if not is_on_host(matrix) or not len(matrix):
        values, vectors = np.linalg.eigh(matrix)
        return values, vectors
    share_cores()
    seconds = eigh_seconds(len(matrix)) * matrix.itemsize / 8
    checkpoint_if_large(seconds, 3 * matrix.nbytes, "an eigendecomposition")
    values, vectors, failed = lapack.get_lapack_funcs("syevd", (matrix,))(matrix.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError
    return values, vectors


def eigh_each(stack: Array) -> tuple[Array, Array]:
    """The eigenvalues and the eigenvectors of each matrix."""
    if stack.shape[1] > _LARGE and len(stack):
        values, vectors = map(np.stack, zip(*map(eigh, stack), strict=True))
    elif (seconds := len(stack) * eigh_seconds(stack.shape[1])) > _SECONDS_AT_ONCE:
        parts = pieces(len(stack), len(stack) * _SECONDS_AT_ONCE / seconds)
        found = [np.linalg.eigh(stack[part]) for part in parts]
        values, vectors = map(np.concatenate, zip(*found, strict=True))
    else:
        values, vectors = np.linalg.eigh(stack)
    return values, vectors


def nearest_root(stack: Array) -> Array:
    """V with V V' the nearest PSD matrix."""
    if stack.shape[1] == 1:
        return np.sqrt(np.maximum(stack, 0))
    values, vectors = eigh_each(stack)
    return vectors * np.sqrt(np.maximum(values, 0))[:, None, :]


def least_eigenvalue(factors: Array, stack: Array) -> float:
    """The least eigenvalue of any inv(L) D inv(L)', for L and D from the two stacks."""
    if stack.shape[1] == 1:
        return float((stack / (factors * factors)).min())
    inverses = inverse_triangular(factors)
    whitened = inverses @ stack @ transposed(inverses)
    return float(np.linalg.eigvalsh(whitened[0] if len(stack) == 1 else whitened).min())
