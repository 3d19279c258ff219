"""Sets of changes as Hermitian matrices, one for each frequency, and linear maps of them.

The covariance P stands for the ellipsoid {P^(1/2) t : |t| <= 1}, so a map A turns it into A P A*.
A signal on a circular grid has a block-diagonal P in the Fourier basis, with a block over the
channels for each frequency. A plain vector has one frequency. Arrays are stacks of those blocks.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import Enclosure, gamma
from momentsos.rigorous.enclosure import UNDERFLOW, quietly

Stack = NDArray[Any]
"""Real or complex matrices, along the first axis."""
COMPLEX_ROUNDINGS = 4
"""A complex multiplication and addition err by less than this many real roundings."""


def adjoint(stack: Stack) -> Stack:
    """The conjugate transposes."""
    return np.asarray(stack.conj().swapaxes(-1, -2))


def hermitian(stack: Stack) -> Stack:
    """The Hermitian parts, which are so exactly."""
    return np.asarray((stack + adjoint(stack)) / 2)


def diagonals(stack: Stack) -> Floats:
    """The diagonal of each Hermitian matrix."""
    return np.asarray(np.einsum("...ii->...i", stack).real)


def with_diagonal_added(stack: Stack, amounts: Floats | float) -> Stack:
    """A copy with these amounts added to the diagonals."""
    result = stack.copy()
    np.einsum("...ii->...i", result)[...] += amounts
    return result


def identity(frequencies: int, size: int) -> Stack:
    """The covariance of the unit ball."""
    return np.broadcast_to(np.eye(size), (frequencies, size, size))


def rounding_room(stack: Stack, roundings: int) -> Floats:
    """A diagonal that outweighs that many roundings of each entry of semidefinite matrices.

    Errors with |E_ij| <= g sqrt(M_ii M_jj) have x* E x <= g n sum(M_ii |x_i|^2).
    """
    sizes = np.abs(diagonals(stack))
    underflow = UNDERFLOW * (1 + sizes.max(initial=0))
    return np.asarray(stack.shape[-1] * (gamma(COMPLEX_ROUNDINGS * roundings) * sizes + underflow))


@quietly
def is_proved_definite(stack: Stack) -> bool:
    """Whether all are, by Rump's Cholesky test. Each entry may be off by one rounding."""
    room = rounding_room(stack, 2 * stack.shape[-1] + 4)
    try:
        factors = np.linalg.cholesky(with_diagonal_added(stack, -room))
    except np.linalg.LinAlgError:
        return False
    return bool(np.isfinite(diagonals(factors)).all())


@quietly
def radius_above(stack: Stack, enough: float = 0.0) -> float:
    """An upper bound on the ellipsoid's longest semi-axis; `enough`, if that is one."""
    if not np.isfinite(stack).all():
        return math.inf
    if enough and is_proved_definite(with_diagonal_added(-stack, np.nextafter(enough * enough, 0))):
        return enough
    estimate = float(np.linalg.eigvalsh(stack).max())
    for share in np.logspace(-12, 0, 7):
        squared = estimate * (1 + share) + 4 * stack.shape[-1] * UNDERFLOW
        if is_proved_definite(with_diagonal_added(-stack, squared)):
            return float(Enclosure.exact(squared).sqrt().upper)
    return math.inf


@dataclass(frozen=True, eq=False)
class Linear:
    """P -> the mean of A P A* over the aliases: the frequencies that a stride makes into one."""

    matrices: Stack
    """By new frequency, alias, row and column."""
    radius: Floats
    """By row and column, how far each of them may be from the true matrix."""
    sources: Ints
    """By new frequency and alias, the block that is read."""
    is_mirrored: Bools
    """Where that block is of the opposite frequency, and so the conjugate of the one meant."""
    is_real: bool = True
    """Whether the image has the frequency 0 alone."""

    @staticmethod
    def of(matrix: Enclosure) -> Linear:
        """A map of plain vectors."""
        first = np.zeros((1, 1), dtype=np.int64)
        return Linear(matrix.mid[None, None], matrix.radius, first, first > 0)

    @property
    def frequencies(self) -> int:
        """How many blocks it reads."""
        return int(self.sources.max()) + 1

    @property
    def products(self) -> float:
        """The real multiplications of one call."""
        weight = COMPLEX_ROUNDINGS if np.iscomplexobj(self.matrices) else 1
        return weight * self.matrices.size * sum(self.radius.shape)

    def transposed(self) -> Linear:
        """Of a map of plain vectors."""
        return Linear.of(Enclosure(self.matrices[0, 0].T, self.radius.T))

    @cached_property
    def _is_plain(self) -> bool:
        return self.sources.size == 1 and not np.iscomplexobj(self.matrices)

    @cached_property
    def _adjoints(self) -> Stack:
        return np.ascontiguousarray(adjoint(self.matrices))

    def __call__(self, covariance: Stack) -> Stack:
        """The image, up to rounding."""
        count, aliases, rows, _ = self.matrices.shape
        if self._is_plain:
            return np.asarray(self.matrices[0] @ covariance @ self._adjoints[0])
        blocks = covariance[self.sources]
        blocks[self.is_mirrored] = blocks[self.is_mirrored].conj()
        left = self.matrices.swapaxes(1, 2).reshape(count, rows, -1)
        image = left @ (blocks @ self._adjoints).reshape(count, -1, rows) / aliases
        return np.asarray(image.real if self.is_real else image)

    def backward(self, gradient: Stack) -> Stack:
        """From a gradient by the image, that by the covariance."""
        aliases, _, columns = self.matrices.shape[1:]
        if self._is_plain:
            return np.asarray(self._adjoints[0] @ gradient @ self.matrices[0])
        blocks = self._adjoints @ (gradient[:, None] / aliases) @ self.matrices
        blocks[self.is_mirrored] = blocks[self.is_mirrored].conj()
        summed = self._scatter @ blocks.reshape(self.sources.size, -1)
        return np.asarray(summed.reshape(-1, columns, columns))

    @cached_property
    def _scatter(self) -> sparse.csr_array:
        count = self.sources.size
        return sparse.csr_array((np.ones(count), (self.sources.ravel(), np.arange(count))))

    @quietly
    def above(self, covariance: Stack) -> Stack:
        """A covariance that holds the image under every matrix within the radius.

        With an error E in A, (A + E) P (A + E)* <= (1 + e) A P A* + (1 + 1 / e) E P E* for e > 0.
        """
        _, aliases, rows, columns = self.matrices.shape
        image = hermitian(self(covariance))
        # No entry of P exceeds the product of its row's and its column's deviations.
        deviations = np.sqrt(diagonals(covariance))[self.sources][..., None]
        magnitudes = np.abs(self.matrices)
        sizes, errors = (
            rows * np.square(matrix @ deviations)[..., 0].mean(axis=1)
            for matrix in (magnitudes, self.radius)
        )
        share = np.sqrt(errors.sum() / np.abs(diagonals(image)).sum()) if errors.any() else 0.0
        growth = 1 + min(max(float(np.nan_to_num(share)), gamma(1)), 1.0)
        rounding = gamma(COMPLEX_ROUNDINGS * ((aliases + 1) * columns + 4))
        underflow = rows * UNDERFLOW * (1 + magnitudes.max())
        room = growth * (rounding * sizes + errors / (growth - 1) + underflow)
        return with_diagonal_added(growth * image, room * (1 + 2 * rounding))
