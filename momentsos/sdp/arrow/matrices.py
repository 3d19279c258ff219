"""Symmetric matrices that are given only on the pattern [[diagonal, side'], [side, corner]].

The rows of the diagonal part are the head, and the others the tail. S is zero off this pattern. X
matters only on it, and stands for its completion of greatest determinant (Fukuda, Kojima, Murota
and Nakata, 2001). That and the inverse of S are both a diagonal plus a matrix of the tail's rank,
so no operation here costs more than the size times the square of the tail's.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from momentsos.arrays import Floats
from momentsos.rigorous.products import SECONDS_PER_FLOP, product
from momentsos.runtime.steps import checkpoint_if_large

Rows = tuple[Floats, Floats]
"""A matrix, as its columns in the head and those in the tail."""


@dataclass(frozen=True)
class Arrow:
    """With the blocks of size 1 beside it."""

    diagonal: Floats
    side: Floats
    corner: Floats
    scalars: Floats

    @property
    def _parts(self) -> tuple[Floats, ...]:
        return self.diagonal, self.side, self.corner, self.scalars

    def plus(self, share: float, other: Arrow) -> Arrow:
        """This matrix plus that multiple of the other."""
        sums = [share * part for part in other._parts]
        for total, part in zip(sums, self._parts, strict=True):
            total += part
        return Arrow(*sums)

    def times(self, share: float) -> Arrow:
        """That multiple of this matrix."""
        return Arrow(*(share * part for part in self._parts))

    def dot(self, other: Arrow) -> float:
        """The inner product, in which the side counts twice."""
        sums = [np.vdot(*pair) for pair in zip(self._parts, other._parts, strict=True)]
        return float(sum(sums) + sums[1])

    def identity(self) -> Arrow:
        """The identity on the same pattern."""
        ones = np.ones_like(self.diagonal), np.ones_like(self.scalars)
        return Arrow(ones[0], np.zeros(self.side.shape), np.eye(len(self.corner)), ones[1])

    def shrunk(self, share: float) -> Arrow:
        """Less that share of its own diagonal."""
        corner = self.corner - np.diag(share * self.corner.diagonal())
        return Arrow((1 - share) * self.diagonal, self.side, corner, self.scalars)

    @property
    def _is_bipartite(self) -> bool:
        return bool(np.count_nonzero(self.corner) == np.count_nonzero(self.corner.diagonal()))

    def after(self, rows: Rows) -> Rows:
        """The rows times this matrix."""
        head, tail = rows
        of_corner = (
            tail * self.corner.diagonal() if self._is_bipartite else product(tail, self.corner)
        )
        return head * self.diagonal + product(tail, self.side), product(
            head, self.side.T
        ) + of_corner


class Inverse:
    """The inverse of S. With T = [-side / diagonal, I], it is Diag(1 / diagonal, 0) + T' K T."""

    def __init__(self, slack: Arrow) -> None:
        """Raises LinAlgError if S is not positive definite."""
        _require_positive(slack.diagonal, slack.scalars)
        _checkpoint(slack.side)
        self.matrix = slack
        self.diagonal = 1 / slack.diagonal
        self.scalars = 1 / slack.scalars
        side = slack.side * np.sqrt(self.diagonal)
        self._lower = _cholesky(blas.dsyrk(-1.0, side.T, 1.0, slack.corner.T, trans=1, lower=1))

    @cached_property
    def factor(self) -> Rows:
        """U, with U' U = T' K T."""
        tail = lapack.dtrtri(self._lower, lower=1)[0]
        return _triangular_product(tail, self.matrix.side * -self.diagonal), tail

    @cached_property
    def _tail_rows(self) -> Rows:
        """K T."""
        head, tail = self.factor
        corner = lapack.dlauum(tail, lower=1)[0]
        return _triangular_product(tail, head, transposed=True), corner + np.tril(corner, -1).T

    @property
    def projected(self) -> Arrow:
        """Its entries on the pattern."""
        head, _ = self.factor
        diagonal = self.diagonal + np.einsum("ki,ki->i", head, head)
        return Arrow(diagonal, *self._tail_rows, self.scalars)

    def after(self, rows: Rows) -> Rows:
        """The rows times this matrix."""
        head = rows[0] * self.diagonal
        reduced = rows[1] - product(head, self.matrix.side.T)
        return head + product(reduced, self._tail_rows[0]), product(reduced, self._tail_rows[1])

    def weighted(self, weights: Floats, middle: Arrow) -> Arrow:
        """sym(Diag(weights, 0) M Z) on the pattern."""
        gains = self.matrix.side * -self.diagonal
        side = product(self._tail_rows[1], (gains * middle.diagonal + middle.side) * weights)
        diagonal = weights * middle.diagonal * self.diagonal + np.einsum("ki,ki->i", side, gains)
        return Arrow(diagonal, side / 2, np.zeros(middle.corner.shape), 0 * middle.scalars)


class Completion:
    """X, completed as Diag(diagonal, 0) + U' U."""

    def __init__(self, primal: Arrow) -> None:
        """Raises LinAlgError if X has no positive definite completion."""
        _require_positive(primal.diagonal, primal.scalars)
        _checkpoint(primal.side)
        lower = _cholesky(primal.corner.T.copy(order="F"))
        head = blas.dtrsm(1.0, lower, primal.side.T, side=1, lower=1, trans_a=1).T
        self.matrix = primal
        self.scalars = primal.scalars
        self.factor = (head, lower.T)
        self.diagonal = primal.diagonal - np.einsum("ki,ki->i", head, head)
        _require_positive(self.diagonal)

    def response(self, middle: Arrow, inverse: Inverse) -> tuple[Arrow, Rows]:
        """sym(X M Z) on the pattern, and U M Z."""
        carried = inverse.after(middle.after(self.factor))
        through = projected(self.factor, carried, self.scalars * middle.scalars * inverse.scalars)
        return through.plus(1, inverse.weighted(self.diagonal, middle)), carried

    def changed_response(
        self, change: Arrow, middle: Arrow, inverse: Inverse, carried: Rows
    ) -> Arrow:
        """sym(dX M Z) on the pattern, with dX completed as the derivative of the completion."""
        # dX = Diag(weights, 0) + U' J + J' U.
        head, upper = self.factor
        half = _solved(upper, _solved(upper, change.corner).T) / 2
        turn = _solved(upper, change.side) - product(half, head), product(half, upper)
        weights = change.diagonal - 2 * np.einsum("ki,ki->i", head, turn[0])
        scalars = change.scalars * middle.scalars * inverse.scalars / 2
        first = projected(self.factor, inverse.after(middle.after(turn)), scalars)
        second = projected(turn, carried, scalars)
        return first.plus(1, second).plus(1, inverse.weighted(weights, middle))

    def whole_factor(self) -> Floats:
        """V with V V' = X."""
        head, tail = self.factor
        of_diagonal = np.eye(head.shape[1] + len(tail), head.shape[1]) * np.sqrt(self.diagonal)
        return np.hstack([np.vstack([head.T, tail.T]), of_diagonal])


def projected(left: Rows, right: Rows, scalars: Floats) -> Arrow:
    """sym(left' right) on the pattern."""
    half = left[1].T / 2
    side = product(half, right[0])
    corner = product(half, right[1])
    side += product(right[1].T / 2, left[0])
    return Arrow(np.einsum("ki,ki->i", left[0], right[0]), side, corner + corner.T, scalars)


def _checkpoint(side: Floats) -> None:
    """Before a call of BLAS that costs the tail's square times the size."""
    flops = len(side) ** 2 * sum(side.shape)
    checkpoint_if_large(flops * SECONDS_PER_FLOP, 2 * side.nbytes, "a step of the arrow solver")


def _require_positive(*vectors: Floats) -> None:
    if not all((vector > 0).all() for vector in vectors):
        raise np.linalg.LinAlgError


def _cholesky(matrix: Floats) -> Floats:
    lower, failed = lapack.dpotrf(matrix, lower=1, overwrite_a=1)
    if failed or not np.isfinite(lower.diagonal()).all():
        raise np.linalg.LinAlgError
    return np.asarray(lower)


def _triangular_product(lower: Floats, matrix: Floats, *, transposed: bool = False) -> Floats:
    _checkpoint(matrix)
    return np.asarray(blas.dtrmm(1.0, lower, matrix.T, side=1, lower=1, trans_a=not transposed).T)


def _solved(upper: Floats, matrix: Floats) -> Floats:
    """The inverse of upper', times the matrix."""
    _checkpoint(matrix)
    return np.asarray(blas.dtrsm(1.0, upper.T, matrix.T, side=1, lower=1, trans_a=1).T)
