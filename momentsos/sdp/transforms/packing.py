"""A program as one vector x and one sparse matrix. The packing of triangles is stated here.

x lists the free variables, the nonnegative ones, and then the lower triangle of each block, column
by column, with the cells off the diagonal multiplied by sqrt(2).
"""

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints, max_by, triangle_places
from momentsos.linalg.devices import CPU, Array, Device
from momentsos.sdp.program import COST, BlockGroup, Program
from momentsos.sdp.transforms.factors import expanded


def triangle(size: int) -> tuple[Ints, Ints, Floats]:
    """The rows, columns and weights of one block's coordinates."""
    columns, rows = np.triu_indices(size)
    return rows, columns, np.where(rows == columns, 1.0, np.sqrt(2))


class Triangle:
    """Packs and unpacks stacks of symmetric matrices of one size."""

    def __init__(self, size: int, device: Device = CPU) -> None:
        rows, columns, weights = triangle(size)
        self._places = device.put(triangle_places(size))
        self._weights = device.put(weights)
        self._cells = device.put(columns * size + rows)

    def unpacked(self, vector: Array) -> Array:
        """The stack of full matrices that a packed vector lists."""
        cells = vector.reshape(-1, len(self._weights)) / self._weights
        return cells.take(self._places, axis=1)

    def packed(self, stack: Array) -> Array:
        """One vector that lists the matrices of a stack."""
        cells = stack.reshape(len(stack), self._places.size).take(self._cells, axis=1)
        return (cells * self._weights).ravel()


class Packing:
    """Each constraint that is not empty, and then b and c, are scaled to a largest entry of 1."""

    def __init__(self, program: Program) -> None:
        self.program = program
        count = len(program.rhs)
        groups = program.all_groups
        cone_count = len(program.groups)
        order = sorted(range(len(groups)), key=lambda k: (k < cone_count, groups[k].size > 1))
        parts = [_columns(expanded(groups[k]), count) for k in order]
        whole = sparse.hstack([sparse.csr_array((count + 1, 0)), *parts], format="csr")
        whole.eliminate_zeros()
        ends = np.cumsum([0] + [part.shape[1] for part in parts]).tolist()
        self.spans = [slice(*ends[place : place + 2]) for place in np.argsort(order)[:cone_count]]
        self.free = sum(group.count for group in groups[cone_count:])

        owners = np.repeat(np.arange(count + 1), np.diff(whole.indptr))
        largest = max_by(owners, np.abs(whole.data), count + 1)
        whole.data /= largest[owners]
        self.cost_scale = float(largest[0]) or 1.0
        self._row_sizes = largest[1:]
        self.kept = self._row_sizes != 0
        self.unmet = np.where(self.kept, 0.0, program.rhs)
        """The b of each constraint 0 = b."""
        rhs = program.rhs[self.kept] / self._row_sizes[self.kept]
        self.rhs_scale = float(np.abs(rhs).max(initial=0)) or 1.0
        self.matrix = whole[1:][self.kept]
        self.rhs = rhs / self.rhs_scale
        self.cost = whole[:1].toarray()[0]

    def stacks(self, vector: Floats) -> list[Floats]:
        """The blocks of each group."""
        pairs = zip(self.program.groups, self.spans, strict=True)
        return [Triangle(group.size).unpacked(vector[span]) for group, span in pairs]

    def joined(self, stacks: list[Floats], free: Floats) -> Floats:
        """The x with these groups of blocks and free variables."""
        vector = np.append(free, np.empty(len(self.cost) - self.free))
        for stack, span in zip(stacks, self.spans, strict=True):
            vector[span] = Triangle(stack.shape[1]).packed(stack)
        return vector

    def scaled_dual(self, dual: Floats) -> Floats:
        """The program's y as that of the scaled constraints that are kept."""
        return np.asarray((dual * self._row_sizes)[self.kept] / self.cost_scale)

    def unscaled_dual(self, dual: Floats) -> Floats:
        """The way back, with 0 for each empty constraint."""
        unscaled = np.zeros(len(self.kept))
        unscaled[self.kept] = self.cost_scale * dual / self._row_sizes[self.kept]
        return unscaled


def _columns(group: BlockGroup, constraints: int) -> sparse.csr_array:
    """The group's part of c, and below it of A."""
    length = group.size * (group.size + 1) // 2
    rows = np.maximum(group.rows, group.columns)
    columns = np.minimum(group.rows, group.columns)
    places = group.members * length + columns * (2 * group.size - columns - 1) // 2 + rows
    values = np.where(rows == columns, group.values, group.values / np.sqrt(2))
    shape = constraints + 1, group.count * length
    return sparse.csr_array((values, (group.matrices - COST, places)), shape, dtype=np.float64)
