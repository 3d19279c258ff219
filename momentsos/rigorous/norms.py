"""Proved upper bounds on eigenvalues, norms and ellipsoids. Overflow gives infinity."""

import math

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from momentsos.arrays import Floats
from momentsos.rigorous.definiteness import cholesky_error
from momentsos.rigorous.enclosure import UNDERFLOW, Enclosure, gamma, quietly
from momentsos.rigorous.products import EnclosedMatrix, enclose_product

_MOST_DENSE_FLOPS = 1e11
_LARGEST_FOR_EIGH = 1100
_POWER_STEPS = 20


@quietly
def row_norms_above(matrix: Enclosure, norm: float) -> Floats:
    """The l1 or l2 norm of each row."""
    sizes = np.abs(matrix.mid) + matrix.radius
    largest = sizes.max(axis=-1, initial=0)
    ratios = sizes / np.where(largest > 0, largest, 1.0)[..., None]
    norms = largest * np.linalg.norm(ratios, norm, axis=-1) * (1 + gamma(sizes.shape[-1] + 4))
    return np.where(largest == 0, 0.0, np.where(np.isnan(norms), np.inf, norms + UNDERFLOW))


@quietly
def largest_eigenvalue_above(matrix: Enclosure) -> float:
    """For any symmetric matrix whose lower triangle lies in that of `matrix`."""
    mid, radius = _mirrored(matrix.mid), _mirrored(matrix.radius)
    scale = float(row_norms_above(Enclosure(mid, radius), 1).max(initial=0))
    if not 1e-280 < scale < 1e280:
        return scale
    estimate, own = scale * _top_eigenvalue(mid / scale), Enclosure.exact(mid.diagonal())
    for share in np.logspace(-14, 0, 8):
        pivots, trial = estimate + share * len(mid) * scale - own.mid, -mid
        np.fill_diagonal(trial, pivots)
        if _cholesky(trial) is not None:
            proved = (Enclosure(pivots, cholesky_error(pivots, radius)) + own).upper
            return min(scale, float(proved.max()))
    return scale


def _top_eigenvalue(matrix: Floats) -> float:
    size = len(matrix)
    if size > _LARGEST_FOR_EIGH:
        from scipy.sparse.linalg import ArpackError, eigsh  # slow to import

        start = np.random.default_rng(0).standard_normal(size)
        try:
            return float(eigsh(matrix, 1, which="LA", v0=start, tol=1e-9, ncv=40, maxiter=20)[0][0])
        except ArpackError:
            pass
    return float(linalg.eigvalsh(matrix)[-1])


@quietly
def spectral_norm_above(matrix: Enclosure | EnclosedMatrix) -> float:
    """Tight to about nine digits, unless the matrix is too large for a dense factorisation."""
    rows, columns = matrix.mid.shape
    if isinstance(matrix, EnclosedMatrix):
        if rows * columns * min(rows, columns) > _MOST_DENSE_FLOPS:
            return _norm_of_magnitudes(matrix)
        matrix = matrix.dense
    matrix, scale = _normalized(matrix if rows <= columns else matrix.transposed())
    squared = largest_eigenvalue_above(enclose_product(matrix, matrix.transposed()))
    return float((Enclosure.exact(squared).sqrt() * scale).upper)


def _norm_of_magnitudes(matrix: EnclosedMatrix) -> float:
    """Collatz and Wielandt: for any positive x, the norm squared is at most max(|A|'|A| x / x)."""
    sizes = abs(matrix.mid) + matrix.radius
    exact = EnclosedMatrix(sizes, 0 * matrix.radius)
    vector = np.ones(sizes.shape[1])
    for _ in range(_POWER_STEPS):
        vector = (sizes @ vector) @ sizes
        vector = np.nan_to_num(vector / vector.max()) + 1e-6
    image = exact.transposed().times(exact.times(Enclosure.exact(vector)))
    return float((image / Enclosure.exact(vector)).sqrt().upper.max()) * (1 + gamma(1))


@quietly
def compressed(matrix: Enclosure) -> Enclosure:
    """A square L with L L' >= A A', so that the image of the unit ball under L holds that under A.

    Where none is found, A itself.
    """
    scaled, scale = _normalized(matrix)
    gram = enclose_product(scaled, scaled.transposed())
    mid, radius = _mirrored(gram.mid), _mirrored(gram.radius)
    own = mid.diagonal() + 1e-200
    pivots = own + 2 * cholesky_error(own, radius)
    is_above = (Enclosure(pivots, cholesky_error(pivots, radius))).lower >= mid.diagonal()
    np.fill_diagonal(mid, pivots)
    factor = _cholesky(mid) if is_above.all() else None
    return matrix if factor is None else Enclosure.exact(factor) * scale


def _normalized(matrix: Enclosure) -> tuple[Enclosure, Enclosure]:
    """Divided by a power of two where squaring it could over- or underflow, and that power."""
    exponent = math.frexp(float(np.abs(matrix.mid).max(initial=0)))[1]
    if abs(exponent) < 100:
        return matrix, Enclosure.exact(1.0)
    scale = Enclosure.exact(math.ldexp(1.0, exponent - 1))
    return matrix / scale, scale


def _mirrored(matrix: Floats) -> Floats:
    return np.where(np.tri(len(matrix), dtype=bool), matrix, matrix.T)


def _cholesky(matrix: Floats) -> Floats | None:
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    return None if failed or not np.isfinite(factor.diagonal()).all() else np.asarray(factor.T)
