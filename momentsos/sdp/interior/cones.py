"""Block-diagonal matrices as flat vectors, and the constraints as one sparse map on them.

A vector lists the cells of all blocks, group after group, and then the free variables.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats, Ints, reciprocals, sum_by
from momentsos.linalg.batched import multiply, symmetrized, transposed
from momentsos.linalg.devices import CPU, Array, Device
from momentsos.sdp.interior.support import Support
from momentsos.sdp.program import COST, BlockGroup, Program

_MOST_DENSE_CELLS = 30_000
"""Up to here a dense product with A is quicker than the call of a sparse one."""


@dataclass(frozen=True)
class BlockEntries:
    """Entry t adds halves[t] (w_r w_c' + w_c w_r') to one constraint in one block."""

    constraints: Ints
    blocks: Ints
    rows: Ints
    columns: Ints
    halves: Floats


class Cones:
    """Each A_i, and then each column of B, is scaled to norm 1."""

    def __init__(self, program: Program, device: Device = CPU, *, is_cold: bool = True) -> None:
        """`is_cold` promises that S starts as a diagonal matrix."""
        self.device = device
        groups = program.all_groups
        count = len(program.rhs)
        self._groups = groups
        self._cone_count = len(program.groups)
        self._vectors = [
            None if g.factors is None else device.put(g.vectors().toarray()[None]) for g in groups
        ]
        self._ends = np.cumsum([0] + [g.count * g.size**2 for g in groups]).tolist()
        self._lifted_ends = np.cumsum([0] + [g.count * g.lifted_size**2 for g in groups]).tolist()
        self.length = self._ends[-1]
        self.cells = self._ends[self._cone_count]
        self.order = sum(group.size * group.count for group in program.groups)
        self.sizes = np.repeat([g.lifted_size for g in groups], [g.count for g in groups])
        """The lifted size of each block. A free variable counts as a block of size 1."""

        first_blocks = np.cumsum([0] + [group.count for group in groups])
        blocks = np.concatenate([g.members + first_blocks[k] for k, g in enumerate(groups)])
        matrices, rows, columns, values = (
            np.concatenate([getattr(group, field) for group in groups])
            for field in ("matrices", "rows", "columns", "values")
        )
        listed = matrices != COST
        is_free = blocks >= first_blocks[self._cone_count]
        squares = np.concatenate([_squared_norms(group) for group in groups])
        self.row_scales = _inverse_norms(matrices, squares, listed & ~is_free, count)
        # Beside a free variable, a tiny entry in a block is only what rounding left.
        of_free = _inverse_norms(matrices, squares, listed & is_free, count)
        has_free = np.bincount(matrices[listed & is_free], minlength=count) > 0
        np.copyto(self.row_scales, of_free, where=has_free & (self.row_scales > 1e7 * of_free))
        values = values * np.append(self.row_scales, 1.0)[matrices]
        block_scales = _inverse_norms(blocks, values**2, listed & is_free, len(self.sizes))
        self.free_scales = block_scales[first_blocks[self._cone_count] :]
        halves = values * block_scales[blocks] / 2
        self.entries = BlockEntries(*(a[listed] for a in (matrices, blocks, rows, columns, halves)))

        corners = (np.cumsum(self.sizes**2) - self.sizes**2)[blocks]
        widths = self.sizes[blocks]
        cells = np.concatenate(
            [corners + rows * widths + columns, corners + columns * widths + rows]
        )
        values = np.tile(halves, 2)
        owners = np.tile(matrices, 2)
        is_cost = np.tile(~listed, 2)
        self.matrix = sparse.csr_array(
            (values[~is_cost], (owners[~is_cost], cells[~is_cost])), (count, self._lifted_ends[-1])
        )
        """A, on the lifted cells and on the CPU."""
        cost = sum_by(cells[is_cost], values[is_cost], self._lifted_ends[-1])
        self.cost = self._lowered(device.put(cost))
        self._supports = [
            Support.of(g) if is_cold and device.is_cpu else None for g in program.groups
        ]
        self._shapes = [
            (slice(begin, end), (group.count, group.size, group.size))
            for group, (begin, end) in zip(program.groups, pairwise(self._ends), strict=False)
        ]
        self._map = device.put_sparse(self.matrix)
        self._adjoint_map = device.put_sparse(self.matrix.T)
        if device.is_cpu and count * self._lifted_ends[-1] <= _MOST_DENSE_CELLS:
            self._map = self.matrix.toarray()
            self._adjoint_map = self._map.T

    def stacks(self, vector: Array) -> list[Array]:
        """Views of the groups of blocks."""
        return [vector[span].reshape(shape) for span, shape in self._shapes]

    def joined(self, stacks: list[Array], free: Array | float = 0.0) -> Array:
        """The vector with these groups of blocks and free variables."""
        if len(self._groups) == len(stacks) == 1:
            return stacks[0].ravel()
        vector: Array = self.device.arrays.empty(self.length)
        vector[self.cells :] = free
        for (span, _), stack in zip(self._shapes, stacks, strict=True):
            vector[span] = stack.ravel()
        return vector

    def blockwise(self, function: Callable[..., Array], *vectors: Array) -> list[Array]:
        """The function's value on each group's stacks from these vectors."""
        return list(map(function, *map(self.stacks, vectors)))

    def product(self, left: Array, right: Array) -> Array:
        """Block by block, and free variable by free variable."""
        return self._product(left, right, None)

    def times_slack(self, left: Array, slack: Array) -> Array:
        """The product with a combination of C, the A_i and the identity."""
        return self._product(left, slack, Support.times_slack)

    def apply_product(self, left: Array, symmetric: Array) -> Array:
        """A of the product, which reads few of its cells in a sparse block."""
        return self.apply(self._product(left, symmetric, Support.sampled_product))

    def _product(self, left: Array, right: Array, sparsely: Callable[..., None] | None) -> Array:
        allocate = (
            self.device.arrays.zeros
            if sparsely and any(self._supports)
            else self.device.arrays.empty
        )
        product = allocate(self.length)
        if self.cells < self.length:
            product[self.cells :] = left[self.cells :] * right[self.cells :]
        for (span, shape), support in zip(self._shapes, self._supports, strict=True):
            stacks = (
                left[span].reshape(shape),
                right[span].reshape(shape),
                product[span].reshape(shape),
            )
            if support and sparsely:
                sparsely(support, *stacks)
            else:
                multiply(*stacks)
        return product

    def symmetrized(self, vector: Array) -> Array:
        """The vector with the symmetric part of each block."""
        return self.joined(self.blockwise(symmetrized, vector), vector[self.cells :])

    def identity(self) -> Array:
        """Identity blocks, with the free variables at 0."""
        vector = np.zeros(self.length)
        for stack in self.stacks(vector):
            stack.reshape(len(stack), stack.shape[1] ** 2)[:, :: stack.shape[1] + 1] = 1.0
        return self.device.put(vector)

    def apply(self, vector: Array) -> Array:
        """A(sym(X)) + B u."""
        return self._map @ self.lifted(vector)

    def adjoint(self, dual: Array) -> Array:
        """A*(y), and then B'y."""
        return self._lowered(self._adjoint_map @ dual)

    def lifted(self, vector: Array) -> Array:
        """w_r' X w_c for all r and c."""
        return self._transformed(
            vector, self._ends, lambda w, x: multiply(multiply(w, x), transposed(w))
        )

    def _lowered(self, lifted: Array) -> Array:
        return self._transformed(
            lifted,
            self._lifted_ends,
            lambda w, x: symmetrized(multiply(transposed(w), multiply(x, w))),
        )

    def _transformed(
        self, vector: Array, ends: list[int], change: Callable[[Array, Array], Array]
    ) -> Array:
        if self._ends == self._lifted_ends:
            return vector
        parts = np.split(vector, ends[1:-1])
        for k, (group, vectors) in enumerate(zip(self._groups, self._vectors, strict=True)):
            if vectors is not None:
                size = round((len(parts[k]) / group.count) ** 0.5)
                repeated = np.broadcast_to(vectors, (group.count, *vectors.shape[1:]))
                parts[k] = change(repeated, parts[k].reshape(group.count, size, size)).ravel()
        return np.concatenate(parts)


def _squared_norms(group: BlockGroup) -> Floats:
    """The squared Frobenius norm of each entry, roughly where it has factors."""
    lengths = np.ones(group.lifted_size)
    if group.factors is not None:
        lengths[group.size :] = group.factors.power(2).sum(axis=1)
    squares = group.values**2 * lengths[group.rows] * lengths[group.columns]
    return np.where(group.rows == group.columns, squares, squares / 2)


def _inverse_norms(owners: Ints, squares: Floats, counted: Bools, count: int) -> Floats:
    return reciprocals(np.sqrt(sum_by(owners[counted], squares[counted], count)))
