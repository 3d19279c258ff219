"""Proved upper bounds on eigenvalues, norms and ellipsoids. Overflow gives infinity."""

import math
from contextlib import suppress

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from momentsos.arrays import Floats
from momentsos.linalg.batched import factor_in_place
from momentsos.rigorous.definiteness import cholesky_error
from momentsos.rigorous.enclosure import UNDERFLOW, Enclosure, gamma, quietly
from momentsos.rigorous.products import (
    CELLS_AT_ONCE,
    SECONDS_PER_FLOP,
    EnclosedMatrix,
    enclose_product,
)
from momentsos.rigorous.traced import untraced
from momentsos.runtime.budget import checkpoint
from momentsos.runtime.steps import checkpoint_if_large, pieces

_MOST_DENSE_FLOPS = 1e11
_LARGEST_FOR_EIGH = 1100
_LARGEST_AT_ONCE = 3000
"""Rows of a Cholesky factorisation that takes under half a second."""
_POWER_STEPS = 20
_SECONDS_PER_CELL = 1e-9
_NORM = "bounding the norm of a matrix"


@quietly
def row_norms_above(matrix: Enclosure, norm: float) -> Floats:
    """An upper bound on the l1 or the l2 norm of each row, for every member of the enclosure.

    `norm` is 1 or 2. A vector counts as one row. Squares neither over- nor underflow on the way.
    """
    if matrix.mid.size > CELLS_AT_ONCE and matrix.mid.ndim == 2 and len(matrix.mid) > 1:
        parts = pieces(len(matrix.mid), CELLS_AT_ONCE / matrix.mid.shape[1])
        return np.concatenate([row_norms_above(untraced(matrix)[part], norm) for part in parts])
    sizes = np.abs(matrix.mid) + matrix.radius
    largest = sizes.max(axis=-1, initial=0)
    ratios = sizes / np.where(largest > 0, largest, 1.0)[..., None]
    norms = largest * np.linalg.norm(ratios, norm, axis=-1) * (1 + gamma(sizes.shape[-1] + 4))
    return np.where(largest == 0, 0.0, np.where(np.isnan(norms), np.inf, norms + UNDERFLOW))


@quietly
def largest_eigenvalue_above(matrix: Enclosure) -> float:
    """An upper bound on the eigenvalues of each symmetric matrix with this lower triangle.

    The largest is estimated, and a Cholesky factorisation of the shifted matrix proves a bound
    just above that (Rump, BIT 46, 2006). Failing that, the bound is the largest l1 norm of a row.
    """
    _checkpoint_factorisation(len(matrix.mid))
    mid = _mirrored(matrix.mid)
    radius = _mirrored(matrix.radius)
    scale = float(row_norms_above(Enclosure(mid, radius), 1).max(initial=0))
    if not 1e-280 < scale < 1e280:
        return scale
    estimate = scale * _top_eigenvalue(mid / scale)
    diagonal = Enclosure.exact(mid.diagonal())
    for share in np.logspace(-14, 0, 8):
        pivots = estimate + share * len(mid) * scale - diagonal.mid
        trial = -mid
        np.fill_diagonal(trial, pivots)
        if factor_in_place(trial):
            proved = (Enclosure(pivots, cholesky_error(pivots, radius)) + diagonal).upper
            return min(scale, float(proved.max()))
    return scale


def _checkpoint_factorisation(size: int, more_flops: float = 0.0, copies: int = 3) -> None:
    """Come before all the work that leads up to a Cholesky factorisation of this size."""
    checkpoint_if_large((size**3 / 3 + more_flops) * SECONDS_PER_FLOP, 8 * copies * size**2, _NORM)


def _top_eigenvalue(matrix: Floats) -> float:
    size = len(matrix)
    if size > _LARGEST_FOR_EIGH:
        from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh  # slow to import

        def times(vector: Floats) -> Floats:
            checkpoint()
            return matrix @ vector

        operator = LinearOperator(matrix.shape, times, dtype=np.float64)
        start = np.random.default_rng(0).standard_normal(size)
        with suppress(ArpackError):
            values, _ = eigsh(operator, 1, which="LA", v0=start, tol=1e-9, ncv=40, maxiter=20)
            return float(values[0])
    # Half of its 4 n^3 / 3 flops run at the speed of memory.
    _checkpoint_factorisation(size, more_flops=5 * size**3, copies=1)
    return float(linalg.eigvalsh(matrix)[-1])


@quietly
def spectral_norm_above(matrix: Enclosure | EnclosedMatrix) -> float:
    """An upper bound on the largest singular value of every member of the enclosure.

    It is tight to about nine digits. For a sparse matrix that is too large to be factorised
    densely, it is a bound on the norm of the matrix of absolute values.
    """
    rows, columns = matrix.mid.shape
    if isinstance(matrix, EnclosedMatrix):
        if rows * columns * min(rows, columns) > _MOST_DENSE_FLOPS:
            return _norm_of_magnitudes(matrix)
        matrix = matrix.dense
    size = min(rows, columns)
    _checkpoint_factorisation(size, more_flops=4 * size * rows * columns, copies=5)
    matrix, scale = _normalized(matrix if rows <= columns else matrix.transposed())
    squared = largest_eigenvalue_above(enclose_product(matrix, matrix.transposed()))
    return float((Enclosure.exact(squared).sqrt() * scale).upper)


def _norm_of_magnitudes(matrix: EnclosedMatrix) -> float:
    """Collatz and Wielandt: for any positive x, the norm squared is at most max(|A|'|A| x / x)."""
    sizes = abs(matrix.mid) + matrix.radius
    exact = EnclosedMatrix(sizes, 0 * matrix.radius)
    vector = np.ones(sizes.shape[1])
    for _ in range(_POWER_STEPS):
        checkpoint_if_large(sizes.nnz * _SECONDS_PER_CELL, 0.0, _NORM)
        vector = (sizes @ vector) @ sizes
        vector = np.nan_to_num(vector / vector.max()) + 1e-6
    image = exact.transposed().times(exact.times(Enclosure.exact(vector)))
    return float((image / Enclosure.exact(vector)).sqrt().upper.max()) * (1 + gamma(1))


@quietly
def compressed(matrix: Enclosure) -> Enclosure:
    """A square L with L L' >= A A', so that the image of the unit ball under L holds that under A.

    Where none is found, A itself.
    """
    size = len(matrix.mid)
    _checkpoint_factorisation(size, more_flops=4 * size * matrix.mid.size, copies=5)
    scaled, scale = _normalized(matrix)
    gram = enclose_product(scaled, scaled.transposed())
    mid = _mirrored(gram.mid)
    radius = _mirrored(gram.radius)
    diagonal = mid.diagonal() + 1e-200
    pivots = diagonal + 2 * cholesky_error(diagonal, radius)
    is_above = (Enclosure(pivots, cholesky_error(pivots, radius))).lower >= mid.diagonal()
    np.fill_diagonal(mid, pivots)
    factor = _cholesky(mid) if is_above.all() else None
    return matrix if factor is None else Enclosure.exact(factor) * scale


def _normalized(matrix: Enclosure) -> tuple[Enclosure, Enclosure]:
    """Divided by a power of two where squaring it could over- or underflow, and that power."""
    exponent = math.frexp(max(matrix.mid.max(initial=0), -matrix.mid.min(initial=0)))[1]
    if abs(exponent) < 100:
        return matrix, Enclosure.exact(1.0)
    scale = Enclosure.exact(math.ldexp(1.0, exponent - 1))
    return matrix / scale, scale


def _mirrored(matrix: Floats) -> Floats:
    size = len(matrix)
    mirrored = np.empty((size, size))
    indices = np.arange(size)
    for part in pieces(size, CELLS_AT_ONCE / max(size, 1)):
        mirrored[part] = np.where(indices[part, None] >= indices, matrix[part], matrix.T[part])
    return mirrored


def _cholesky(matrix: Floats) -> Floats | None:
    if len(matrix) > _LARGEST_AT_ONCE:
        return np.triu(matrix).T if factor_in_place(matrix) else None
    # Checking a network's certificate computes this again, and other variants round otherwise.
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    return None if failed or not np.isfinite(factor.diagonal()).all() else np.asarray(factor.T)
