"""The negative part of a large symmetric matrix that changes slowly from call to call.

If one end of the spectrum, up to zero, is short, only its eigenvectors are followed. A step of
first-order perturbation corrects them, with the rest of the last full decomposition, and is
followed by one of Rayleigh and Ritz.
"""

import numpy as np

from momentsos.linalg.batched import cholesky, eigh, inverse_triangular
from momentsos.linalg.devices import Array, norm, on_host
from momentsos.rigorous.products import product

_SPARE = 8
_SPARE_SHARE = 0.2
"""Eigenvectors followed beyond zero: a number, and a share of those before it."""
_MOST_SHARE = 0.27
"""Following more of the spectrum is no quicker than computing all of it."""
_LONGEST_AGE = 40
"""An eigenvalue that is not followed can cross zero unseen, so the decomposition is renewed."""
_MOST_CORRECTIONS = 2
_SINGLE_ERROR = 1e-6
"""Of a decomposition in single precision, relative to the Frobenius norm."""
_LARGEST_INVERSE_TRACE = 1e4
"""Of the Gram matrix of unit vectors. Above it, they are nearly dependent."""


class Spectrum:
    """What is remembered of one block's eigenvectors."""

    def __init__(self) -> None:
        self._sign = 1.0
        self._age = _LONGEST_AGE
        self._followed: Array = None
        self._rest: tuple[Array, Array] = None, None

    def negative_part(self, matrix: Array, tolerance: float) -> Array:
        """The least N with N and matrix + N both PSD, to about `tolerance` in norm."""
        self._age += 1
        is_fresh = self._age < _LONGEST_AGE and tolerance > 0
        is_rough = tolerance > _SINGLE_ERROR * norm(matrix.ravel())
        working = matrix.astype(np.float32) if is_rough else matrix
        pairs = self._corrected(working, tolerance) if is_fresh else None
        values, vectors = pairs or self._renewed(working)
        count = _count_negative(values)
        root = vectors[:, :count] * np.sqrt(-values[:count])
        part = product(root, root.T)
        return part if self._sign > 0 else part - matrix

    def _renewed(self, matrix: Array) -> tuple[Array, Array]:
        """The eigenpairs of the matrix, or of minus it if that has fewer negative ones."""
        values, vectors = eigh(matrix)
        self._sign = 1.0 if 2 * _count_negative(values) <= len(values) else -1.0
        if self._sign < 0:
            values = -values[::-1]
            vectors = vectors[:, ::-1]
        count = int((1 + _SPARE_SHARE) * _count_negative(values)) + _SPARE
        followed = vectors[:, :count]
        self._age = 0 if count < _MOST_SHARE * len(values) else _LONGEST_AGE
        if not self._age:
            self._followed = followed.copy()
            self._rest = values[count:, None], vectors[:, count:].astype(np.float32)
        return values[:count], followed

    def _corrected(self, matrix: Array, tolerance: float) -> tuple[Array, Array] | None:
        """None if the followed vectors no longer do."""
        vectors = self._followed
        (rest_values, rest) = self._rest
        count = self._followed.shape[1]
        vectors = vectors.astype(matrix.dtype, copy=False)
        images = self._sign * product(matrix, vectors)
        small = product(vectors.T, images)
        values = small.diagonal()
        residuals = images - product(vectors, small)
        for _ in range(_MOST_CORRECTIONS):
            shares = product(rest.T, residuals.astype(np.float32))
            shares /= (rest_values - np.minimum(values, 0) + 1e-9).astype(np.float32)
            basis = _orthonormal(vectors - product(rest, shares))
            if basis is None:
                return None
            images = self._sign * product(matrix, basis)
            values, axes = eigh(product(basis.T, images))
            vectors = product(basis, axes)
            images = product(images, axes)
            residuals = images - vectors * values
            negative = _count_negative(values)
            if negative > count - 2:
                return None
            if norm(residuals[:, :negative].ravel()) <= tolerance:
                self._followed = vectors
                return values, vectors
        return None


def _count_negative(values: Array) -> int:
    """On the CPU, as CuPy takes seconds to compile a sum of booleans, anew for each size."""
    return int(np.count_nonzero(on_host(values) < 0))


def _orthonormal(vectors: Array) -> Array | None:
    """A basis of their span, by Cholesky's factor. None if they are nearly dependent."""
    gram = product(vectors.T, vectors).astype(np.float64)
    try:
        inverse = inverse_triangular(cholesky(gram[None]))[0]
    except np.linalg.LinAlgError:
        return None
    if not norm((inverse * np.sqrt(gram.diagonal())).ravel()) ** 2 < _LARGEST_INVERSE_TRACE:
        return None
    return product(vectors, inverse.T.astype(vectors.dtype))
