"""A dense Schur matrix from batched products: on a GPU, or before any kernel is loaded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.arrays import Ints, concatenated_ranges
from momentsos.linalg.batched import cholesky, solve_factored
from momentsos.linalg.devices import Array, on_host
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.interior.regularization import EMPTY_PIVOT, raised_regularization

MOST_BLOCKS = 50
"""Of size 2 or more. They are taken one at a time."""
_CELLS_AT_ONCE = 2**27


@dataclass(frozen=True)
class _Chunk:
    """Constraints of one block. Each lists as many of its nonzero rows as the others, padded."""

    constraints: Array
    row_numbers: Array
    rows: Any


@dataclass(frozen=True)
class _Block:
    cells: slice
    size: int
    constraints: Array
    matrix: Any
    """Their parts in the block, one to a row."""
    chunks: list[_Chunk]


class ArraySchur:
    """It has the methods of `Schur`, and always works in double precision."""

    is_single = False

    def __init__(self, cones: Cones) -> None:
        self._device = cones.device
        self._regularization = 0.0
        self.largest_front = cones.matrix.shape[0]
        matrix = cones.matrix.tocsc()
        self.flops = self.largest_front**3 / 3
        corners = np.cumsum(cones.sizes**2) - cones.sizes**2
        self._scalars = self._device.put(corners[cones.sizes == 1])
        self._of_scalars = matrix[:, corners[cones.sizes == 1]].tocsr()
        self._blocks = [
            self._block(matrix[:, corner : corner + size**2].tocsr(), corner, size)
            for corner, size in np.column_stack([corners, cones.sizes])[cones.sizes > 1].tolist()
        ]

    def _block(self, matrix: sparse.csr_array, corner: int, size: int) -> _Block:
        device = self._device
        constraints = np.flatnonzero(np.diff(matrix.indptr))
        entries = (matrix := matrix[constraints]).tocoo()
        rows, columns = np.divmod(entries.col, size)
        keys, places = np.unique(entries.row.astype(np.int64) * size + rows, return_inverse=True)
        stacked = sparse.csr_array((entries.data, (places, columns)), (len(keys) + 1, size))
        counts = np.bincount(keys // size, minlength=len(constraints))
        starts = np.cumsum(counts) - counts
        numbers = np.append(keys % size, 0)

        def chunk(chosen: Ints) -> _Chunk:
            table = np.full((len(chosen), counts[chosen].max()), len(keys))
            owners, listed = concatenated_ranges(starts[chosen], counts[chosen])
            table[owners, listed - starts[chosen][owners]] = listed
            parts = device.put(constraints[chosen]), device.put(numbers[table])
            return _Chunk(*parts, device.put_sparse(stacked[table.ravel()]))

        order = np.argsort(counts, kind="stable")
        step = max(1, _CELLS_AT_ONCE // size**2)
        chunks = [chunk(order[first : first + step]) for first in range(0, len(order), step)]
        cells = slice(corner, corner + size**2)
        return _Block(cells, size, device.put(constraints), device.put_sparse(matrix), chunks)

    def use_double(self) -> None:
        """It always does."""

    def factor(self, primal: Array, inverse: Array) -> bool:
        """For lifted X and Z. False if M is more indefinite than rounding explains."""
        self._factor = None
        matrix = self._assembled(primal, inverse)
        every = self._device.arrays.arange(self.largest_front)
        diagonal = matrix[every, every]
        while self._factor is None and self._regularization < np.inf:
            matrix[every, every] = np.maximum(diagonal * (1 + self._regularization), EMPTY_PIVOT)
            try:
                self._factor = cholesky(matrix[None])[0]
            except np.linalg.LinAlgError:
                self._regularization = raised_regularization(self._regularization)
        return self._factor is not None

    def _assembled(self, primal: Array, inverse: Array) -> Array:
        put = self._device.put
        matrix = self._device.arrays.zeros((self.largest_front,) * 2)
        weights = sparse.diags_array(on_host(primal[self._scalars] * inverse[self._scalars]))
        part = (self._of_scalars @ weights @ self._of_scalars.T).tocoo()
        matrix[put(part.row), put(part.col)] = put(part.data)
        for block in self._blocks:
            x, z = (side[block.cells].reshape(block.size, -1) for side in (primal, inverse))
            for chunk in block.chunks:
                left = x[chunk.row_numbers]
                products = left.swapaxes(1, 2) @ (chunk.rows @ z).reshape(left.shape)
                columns = block.matrix @ products.reshape(len(left), -1).T
                matrix[chunk.constraints[:, None], block.constraints] += columns.T
        return matrix

    def solve(self, rhs: Array) -> Array:
        """The y with M y = rhs, for the M that was last factored."""
        return solve_factored(self._factor, rhs)
