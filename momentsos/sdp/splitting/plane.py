"""The affine constraints A x = b, and solving with their normal matrix A A'."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from momentsos.linalg.devices import Array, Device, on_host

_DAMPING = 1e-11
"""Rows may be dependent."""


class Plane:
    """In a moment form most cells are in one constraint, so A A' is a diagonal D plus U U'.

    The rows that U touches are solved for on the CPU, by the system [D U; U' -I], whose ordering
    decides whether rows or columns are eliminated first.
    """

    def __init__(self, matrix: sparse.csr_array, device: Device) -> None:
        self._device, self._matrix = device, device.put_sparse(matrix)
        self._adjoint = device.put_sparse(matrix.T)
        is_shared = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 1
        squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
        diagonal, shared = np.maximum(squares @ ~is_shared, _DAMPING), matrix[:, is_shared]
        rows = np.flatnonzero(np.diff(shared.indptr))
        self._rows, self._inverse = device.put(rows), device.put(1 / diagonal)
        if len(rows):
            own, side = sparse.diags_array(diagonal[rows]), shared[rows]
            system = sparse.block_array([[own, side], [side.T, -sparse.eye_array(side.shape[1])]])
            self._factors = splu(
                system.tocsc(), "MMD_AT_PLUS_A", 1e-6, options={"SymmetricMode": True}
            )

    def apply(self, vector: Array) -> Array:
        return self._matrix @ vector

    def adjoint(self, dual: Array) -> Array:
        return self._adjoint @ dual

    def solve(self, rhs: Array) -> Array:
        """A w with A A' w = rhs."""
        found, count = rhs * self._inverse, len(self._rows)
        if count:
            padded = np.zeros(self._factors.shape[0])
            padded[:count] = on_host(rhs[self._rows])
            found[self._rows] = self._device.put(self._factors.solve(padded)[:count])
        return found
