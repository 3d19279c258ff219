"""The Schur matrix <A_i, X A_j Z>, from entrywise products of the inner products a' X b and a' Z b.

Neither X nor Z is ever formed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats
from momentsos.rigorous.products import Matrix, product, quickest_form
from momentsos.sdp.arrow.matrices import Completion, Inverse
from momentsos.sdp.structure import ConstraintTerms

_Vectors = tuple[Matrix, Matrix]
"""Rows, as their columns in the head and those in the tail."""


class _Weights:
    """From terms to the constraints that have any. Often each has just one, of weight 1."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.rows = rows = np.flatnonzero(np.diff(matrix.indptr))
        self._matrix = used = matrix[rows]
        is_square = used.shape == (used.nnz, used.nnz)
        self._is_identity = is_square and not (used != sparse.eye_array(used.nnz)).nnz
        self._is_run = not len(rows) or rows[-1] - rows[0] + 1 == len(rows)

    def between(self, matrix: Floats, other: "_Weights") -> Floats:
        left, right = (side._matrix.astype(matrix.dtype) for side in (self, other))
        matrix = matrix if self._is_identity else left @ matrix
        return matrix if other._is_identity else np.asarray((right @ matrix.T).T)

    def cells(self, other: "_Weights") -> Any:
        if self._is_run and other._is_run and len(self.rows) and len(other.rows):
            return tuple(slice(side.rows[0], side.rows[-1] + 1) for side in (self, other))
        return np.ix_(self.rows, other.rows)


class _Grams:
    """The inner products of the vectors under a diagonal plus U' U."""

    def __init__(self, vectors: Sequence[_Vectors], matrix: Completion | Inverse) -> None:
        self._heads = [head for head, _ in vectors]
        kind = vectors[0][0].dtype
        self._diagonal, head, tail = (
            part.astype(kind) for part in (matrix.diagonal, *matrix.factor)
        )
        self._images = [product(pair[0], head.T) + product(pair[1], tail.T) for pair in vectors]

    def __getitem__(self, pair: tuple[int, int]) -> Floats:
        left, right = pair
        gram = np.asarray(product(self._images[left], self._images[right].T))
        if self._heads[left].size and self._heads[right].size:
            _add(gram, product(self._heads[left] * self._diagonal, self._heads[right].T))
        return gram


class ArrowSchur:
    """Assembles the Schur matrix of each iterate from the terms of the constraints."""

    def __init__(
        self, terms: ConstraintTerms, is_head: Bools, scalar_map: sparse.csr_array
    ) -> None:
        self._vectors = [
            (quickest_form(rows[:, is_head]), quickest_form(rows[:, ~is_head]))
            for rows in (terms.squares, terms.lefts, terms.rights)
        ]
        self._weights = _Weights(terms.square_weights), _Weights(terms.product_weights)
        self._scalar_map = scalar_map

    def matrix(self, primal: Completion, inverse: Inverse, kind: type) -> Floats:
        """In single or double precision."""
        vectors = [tuple(part.astype(kind, copy=False) for part in pair) for pair in self._vectors]
        x = _Grams(vectors, primal)
        z = _Grams(vectors, inverse)
        (squares, products) = self._weights
        (q, a, b) = range(3)

        def both(first: tuple[int, int], second: tuple[int, int]) -> Floats:
            entries = x[first]
            entries *= z[second]
            return entries

        schur = np.zeros((self._scalar_map.shape[0],) * 2, kind)
        schur[squares.cells(squares)] = squares.between(both((q, q), (q, q)), squares)
        mixed = products.between(both((a, q), (b, q)) + both((b, q), (a, q)), squares) / 2
        schur[products.cells(squares)] += mixed
        schur[squares.cells(products)] += mixed.T
        pairs = both((a, b), (b, a))
        pairs = pairs + pairs.T
        pairs += both((a, a), (b, b))
        pairs += both((b, b), (a, a))
        schur[products.cells(products)] += products.between(pairs, products) / 4
        _add(schur, self._scalar_map * (primal.scalars * inverse.scalars) @ self._scalar_map.T)
        return schur


def _add(total: Floats, part: Matrix) -> None:
    if sparse.issparse(part):
        entries = part.tocoo()
        total[entries.row, entries.col] += entries.data
    else:
        total += part
