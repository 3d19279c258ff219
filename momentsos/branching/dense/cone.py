"""Projecting on a face of the cone of PSD matrices."""

import numpy as np
from scipy.linalg import lapack

from momentsos.arrays import Floats
from momentsos.branching.dense.policy import POLICY


class ConeProjector:
    """Projects on the PSD matrices whose range is in the span of some columns, or on all of them.

    The answers have low rank and change slowly, so a step of block Lanczos from the last
    eigenvectors serves for a decomposition (Rontsis, Goulart and Nakatsukasa, 2022).
    """

    def __init__(self, span: Floats | None) -> None:
        self.basis = None if span is None else _orthonormal(span)
        self.seconds = 0.0
        """The estimated time of its work."""
        self._count = 0
        self._tracked: Floats | None = None

    def on_face(self, matrix: Floats) -> Floats:
        """The part of a matrix that the projection depends on."""
        if self.basis is None:
            return matrix
        return self.basis @ (self.basis.T @ matrix @ self.basis) @ self.basis.T

    def projected(self, matrix: Floats) -> Floats:
        """Raises LinAlgError if the matrix is not finite."""
        basis = self.basis
        if self._tracked is not None:
            moved = matrix @ self._tracked
            if basis is None:
                basis = _orthonormal(np.hstack([self._tracked, moved]))
            else:
                basis = basis @ _orthonormal(basis.T @ np.hstack([self._tracked, moved]))
        values, vectors, failed = lapack.dsyevd(
            matrix if basis is None else basis.T @ matrix @ basis
        )
        if failed:
            raise np.linalg.LinAlgError
        self.seconds += POLICY.eigen_seconds * len(values) * (len(values) + len(matrix)) / 2
        rank = int((values > 0).sum())
        wanted = rank + POLICY.spare_vectors
        vectors = vectors[:, -wanted:] if basis is None else basis @ vectors[:, -wanted:]
        size = len(matrix) if self.basis is None else self.basis.shape[1]
        self._count += 1
        may_track = wanted <= POLICY.tracked_share * size and self._count % POLICY.refresh > 0
        self._tracked = vectors if may_track else None
        root = vectors[:, vectors.shape[1] - rank :] * np.sqrt(values[len(values) - rank :])
        return np.asarray(root @ root.T)


def _orthonormal(columns: Floats) -> Floats:
    return np.asarray(lapack.dorgqr(*lapack.dgeqrf(columns)[:2])[0])
