"""Symmetric matrices as vectors, and polynomials as rows that act on them. See `kernels`."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints, sum_by
from momentsos.branching.dense.kernels import SparseRows, multiply_out


class Packing:
    """For matrices of one size."""

    def __init__(self, size: int) -> None:
        rows, columns = np.tril_indices(size)
        self.size = size
        self.count = len(rows)
        self._entries = rows * size + columns
        self._scales = np.where(rows == columns, 1.0, math.sqrt(2))
        self._cells = np.empty((size, size), dtype=np.int64)
        self._cells[rows, columns] = self._cells[columns, rows] = np.arange(self.count)

    def packed(self, matrix: Floats) -> Floats:
        """The vector of a symmetric matrix."""
        return matrix.take(self._entries) * self._scales

    def unpacked(self, vector: Floats) -> Floats:
        """The matrix of a vector."""
        return (vector / self._scales).take(self._cells)


def sparse_rows(matrix: Floats) -> SparseRows:
    """The entries of a dense matrix that are not zero."""
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return SparseRows(starts, columns.copy(), matrix[rows, columns])


@dataclass(frozen=True)
class Polynomials:
    """Entry e adds values[e] times cell cells[e] to polynomial owners[e], which ascend."""

    owners: Ints
    cells: Ints
    values: Floats
    constants: Floats

    @staticmethod
    def of_products(
        terms: tuple[Ints, Ints, Ints, Floats], count: int, forms: SparseRows, packing: Packing
    ) -> Polynomials:
        """From terms (owner, left form, right form, weight)."""
        owners, cells, values = multiply_out(*terms, forms, packing.size)
        varies = cells < packing.count - 1
        constants = sum_by(owners[~varies], values[~varies], count)
        return Polynomials(owners[varies], cells[varies], values[varies], constants)

    def __add__(self, other: Polynomials) -> Polynomials:
        """One list after the other."""
        return Polynomials(
            np.append(self.owners, other.owners + len(self.constants)),
            np.append(self.cells, other.cells),
            np.append(self.values, other.values),
            np.append(self.constants, other.constants),
        )

    def rows(self) -> SparseRows:
        """Without the constants."""
        starts = np.searchsorted(self.owners, np.arange(len(self.constants) + 1))
        return SparseRows(starts, self.cells, self.values)

    def combined(self, weights: Floats, packing: Packing) -> Floats:
        """The weighted sum, packed."""
        total = sum_by(self.cells, weights[self.owners] * self.values, packing.count)
        total[-1] = weights @ self.constants
        return total
