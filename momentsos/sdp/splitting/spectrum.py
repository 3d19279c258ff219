"""The negative part of a large symmetric matrix that changes slowly from call to call.

If one end of the spectrum, up to zero, is short, only its eigenvectors are followed. Davidson's
method corrects them, preconditioned by the rest of the last full decomposition.
"""

from contextlib import suppress

import numpy as np

from momentsos.linalg.batched import cholesky, eigh, inverse_triangular
from momentsos.linalg.devices import Array, is_on_host, norm, on_host
from momentsos.linalg.products import product

_SPARE, _SPARE_SHARE = 8, 0.2
"""Eigenvectors followed beyond zero: a number, and a share of those before it."""
_MOST_SHARE = 0.27
"""Following more of the spectrum is no quicker than computing all of it."""
_LONGEST_AGE = 40
"""An eigenvalue that is not followed can cross zero unseen, so the decomposition is renewed."""
_MOST_CORRECTIONS = 2
_SINGLE_ERROR = 1e-6
"""Of a decomposition in single precision, relative to the Frobenius norm."""
_LEAST_GRAM_EIGENVALUE = 1e-3
"""Of unit vectors. Below it, they are nearly dependent."""
_LARGEST_INVERSE_TRACE = 1e4
"""Of their Gram matrix, up to which its Cholesky factor makes them orthonormal enough."""


class Spectrum:
    def __init__(self) -> None:
        self._sign, self._age = 1.0, _LONGEST_AGE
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
        count = _count_below(values, 0)
        root = vectors[:, :count] * np.sqrt(-values[:count])
        part = product(root, root.T)
        return part if self._sign > 0 else part - matrix

    def _renewed(self, matrix: Array) -> tuple[Array, Array]:
        """The eigenpairs of the matrix, or of minus it if that has fewer negative ones."""
        values, vectors = eigh(matrix)
        self._sign = 1.0 if 2 * _count_below(values, 0) <= len(values) else -1.0
        if self._sign < 0:
            values, vectors = -values[::-1], vectors[:, ::-1]
        count = int((1 + _SPARE_SHARE) * _count_below(values, 0)) + _SPARE
        followed = vectors[:, :count]
        self._age = 0 if count < _MOST_SHARE * len(values) else _LONGEST_AGE
        if not self._age:
            self._followed = followed.copy()
            self._rest = values[count:, None], vectors[:, count:].astype(np.float32)
        return values[:count], followed

    def _corrected(self, matrix: Array, tolerance: float) -> tuple[Array, Array] | None:
        """None if the followed vectors no longer do."""
        vectors, (rest_values, rest), count = self._followed, self._rest, self._followed.shape[1]
        # Rounding errors would add up from call to call.
        vectors = vectors.astype(matrix.dtype, copy=False)
        vectors = 1.5 * vectors - 0.5 * product(vectors, product(vectors.T, vectors))
        images = self._sign * product(matrix, vectors)
        small = product(vectors.T, images)
        values, residuals = small.diagonal(), images - product(vectors, small)
        for _ in range(_MOST_CORRECTIONS):
            shares = product(rest.T, residuals.astype(np.float32))
            shares /= (rest_values - np.minimum(values, 0) + 1e-9).astype(np.float32)
            extra = product(rest, shares).astype(matrix.dtype, copy=False)
            extra = _orthonormal(extra - product(vectors, product(vectors.T, extra)))
            basis = np.hstack([vectors, extra])
            images = np.hstack([images, self._sign * product(matrix, extra)])
            values, axes = eigh(product(basis.T, images))
            values, axes = values[:count], axes[:, :count]
            vectors, images = product(basis, axes), product(images, axes)
            residuals, negative = images - vectors * values, _count_below(values, 0)
            if negative > count - 2:
                return None
            if norm(residuals[:, :negative].ravel()) <= tolerance:
                self._followed = vectors
                return values, vectors
        return None


def _count_below(values: Array, level: float) -> int:
    """On the CPU, as CuPy takes seconds to compile a sum of booleans, anew for each size."""
    return int(np.count_nonzero(on_host(values) < level))


def _orthonormal(vectors: Array) -> Array:
    """A basis of their span, without directions in which they are nearly dependent."""
    gram = product(vectors.T, vectors)
    scales = 1 / np.sqrt(gram.diagonal() + 1e-36)
    gram = gram * scales * scales[:, None]
    if not is_on_host(gram):  # where a small eigendecomposition costs more than all the products
        with suppress(np.linalg.LinAlgError):
            inverse = inverse_triangular(cholesky(gram[None]))[0]
            if norm(inverse.ravel()) ** 2 < _LARGEST_INVERSE_TRACE:
                return product(vectors, scales[:, None] * inverse.T)
    values, axes = eigh(gram)
    lost = _count_below(values, _LEAST_GRAM_EIGENVALUE)
    return product(vectors, scales[:, None] * axes[:, lost:] / np.sqrt(values[lost:]))
