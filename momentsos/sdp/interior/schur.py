"""Assembling and factoring the Schur matrix M, with M_ij = <A_i, X A_j Z>."""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from momentsos.arrays import Floats
from momentsos.sdp.interior.scaled import Blocks, ScaledProgram

_SMALLEST_FOR_SINGLE = 1200


class DenseSchur:
    """A large M starts in single precision, which halves the time while M is well conditioned.

    The factor only preconditions the Newton system, so the directions are as accurate either way.
    """

    def __init__(self, program: ScaledProgram) -> None:
        self._program, self._regularization = program, 0.0
        size = len(program.row_scales)
        is_single = len(program.rhs) == size >= _SMALLEST_FOR_SINGLE
        self._matrix = np.empty((size, size), dtype=np.float32 if is_single else np.float64)
        self._cholesky = self._matrix
        self.flops = len(program.rhs) ** 3 / 3

    @property
    def is_single(self) -> bool:
        return bool(self._matrix.dtype == np.float32)

    def use_double(self) -> None:
        shape = self._matrix.shape
        del self._matrix, self._cholesky
        self._matrix = self._cholesky = np.empty(shape)

    def factor(self, primal: Blocks, inverse: Blocks) -> None:
        """Raises LinAlgError if M is indefinite by more than rounding can explain."""
        while not self._try_to_factor(primal, inverse):
            if self.is_single:
                self.use_double()
            elif self._regularization > 1e-5:
                raise np.linalg.LinAlgError
            else:
                self._regularization = max(1e-15, 20 * self._regularization)

    def _try_to_factor(self, primal: Blocks, inverse: Blocks) -> bool:
        self._matrix.fill(0)
        for cone, x, z in zip(self._program.cones, primal, inverse, strict=True):
            cone.add_schur(self._matrix, x, z)
        schur = self._program.elimination.reduce_schur(self._matrix)
        diagonal = np.einsum("ii->i", schur)
        # An empty row gets a tiny pivot: its dy is 0 if its b is, and otherwise a ray.
        floor = 1e-25 * diagonal.max(initial=1.0)
        diagonal[:] = np.maximum(diagonal * (1 + self._regularization), floor)
        potrf = get_lapack_funcs("potrf", dtype=schur.dtype)
        self._cholesky, failed = potrf(schur.T, lower=True, overwrite_a=True, clean=False)
        return not failed and bool(np.isfinite(self._cholesky.diagonal()).all())

    def solve(self, rhs: Floats) -> Floats:
        if not len(rhs):
            return rhs
        trsv, factor = get_blas_funcs("trsv", dtype=self._cholesky.dtype), self._cholesky
        return np.asarray(trsv(factor, trsv(factor, rhs, lower=1), lower=1, trans=1), np.float64)
