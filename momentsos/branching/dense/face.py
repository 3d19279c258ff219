"""The linear equalities of a node. Times the variables, they confine Z to a face of the cone."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from momentsos.arrays import Floats

_DEPENDENT = 1e-9
"""A smaller singular value of the scaled equalities counts as zero."""
_NEWTON_STEPS = 30
_CONVERGED = 1e-3


class Floor(NamedTuple):
    """On the null space, z' M z + shift * sum(z_i^2 - 1) - value is a sum of squares."""

    value: float
    shift: float


class Face:
    """The null space of some linear forms in z, which are scaled alike."""

    def __init__(self, forms: Floats) -> None:
        self.size = forms.shape[1]
        left, values, right = np.linalg.svd(forms)
        rank = int((values > _DEPENDENT).sum())
        self._inverse = right[:rank].T @ (left[:, :rank] / values[:rank]).T
        self._across = right[:rank].T @ right[:rank]
        """The projector on the span of the forms."""
        self.is_whole = rank == 0
        self.basis: Floats = right[rank:].T
        along = self.basis @ self.basis[-1]
        self.is_empty = bool(self._across[-1, -1] > np.abs(self._across[-1, :-1]).sum() + 1e-6)
        """Whether `refutation` shows that no point of the cube is in it."""
        self.centre: Floats = along / max(along[-1], _DEPENDENT)
        """Its point of least norm."""
        self._directions = np.eye(self.size, self.size - 1)
        if rank and not self.is_empty:
            self._directions = self.basis @ linalg.null_space(self.basis[-1:])

    def refutation(self) -> Floats:
        """Forms to multiply the equalities by, so that their sum is negative on the cube."""
        partners = np.zeros((self._inverse.shape[1], self.size))
        partners[:, -1] = -self._inverse[-1]
        return partners

    def floor(self, matrix: Floats) -> Floor:
        """The best that one shift gives, which is the dual of a trust-region problem.

        Unlike a shift of all eigenvalues alike, it loses only the square of the matrix's error
        where the relaxation is exact.
        """
        pulled = matrix @ self.centre
        values, vectors = np.linalg.eigh(self._directions.T @ matrix @ self._directions)
        slopes = np.square(pulled @ self._directions @ vectors)
        room = max(self.size - self.centre @ self.centre, _DEPENDENT)
        margin = 1e-13 * np.abs(matrix).max() + 1e-100
        shift = max(0.0, margin - values.min(initial=math.inf))
        for _ in range(_NEWTON_STEPS):
            # Moré and Sorensen's steps, on the reciprocal of the minimiser's norm, only rise.
            squares = slopes / (values + shift) ** 2
            total = squares.sum()
            if total <= room * (1 + _CONVERGED):
                break
            shift += (math.sqrt(total / room) - 1) * total / (squares / (values + shift)).sum()
        value = self.centre @ pulled - shift * room - (slopes / (values + shift)).sum()
        return Floor(float(value), float(shift))

    def completed(self, matrix: Floats) -> tuple[Floats, Floats]:
        """For a matrix that is PSD on the null space: forms to multiply the equalities by, and
        the PSD matrix that is left once those products are taken from it."""
        filling = np.abs(matrix.diagonal()).mean() * np.eye(self.size)
        partners = 2 * matrix - matrix @ self._across - filling
        taken = self._across @ partners
        return self._inverse.T @ partners, matrix - (taken + taken.T) / 2
