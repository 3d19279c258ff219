"""Block-diagonal matrices as flat vectors, and the constraints as one sparse map on them.

A vector lists the cells of all blocks, group after group, and then the free variables.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats, Ints, reciprocals, sum_by
from momentsos.linalg.batched import multiply, symmetrized, transposed
from momentsos.linalg.devices import CPU, Array, Device
from momentsos.sdp.program import COST, BlockGroup, Program

if TYPE_CHECKING:
    from momentsos.sdp.interior.support import Support

_MOST_DENSE_CELLS = 30_000
"""Up to here a dense product with A is quicker than the call of a sparse one."""


@dataclass(frozen=True)
class BlockEntries:
    """Entry t adds halves[t] (w_r w_c' + w_c w_r') to one constraint in one block."""

    constraints: Ints
    blocks: Ints
    rows: Ints
    columns: Ints
    places: Ints
    mirrors: Ints
    """The two cells, in a lifted vector."""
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
        self._factors = [_stacked_factors(group, device) for group in groups]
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
        corners = (np.cumsum(self.sizes**2) - self.sizes**2)[blocks]
        widths = self.sizes[blocks]
        places = corners + rows * widths + columns
        mirrors = corners + columns * widths + rows
        fields = matrices, blocks, rows, columns, places, mirrors, halves
        self.entries = BlockEntries(*(field[listed] for field in fields))
        of_cost = np.flatnonzero(~listed)
        cost = sum_by(places[of_cost], halves[of_cost], self._lifted_ends[-1])
        cost += sum_by(mirrors[of_cost], halves[of_cost], self._lifted_ends[-1])
        self.shapes = [
            (slice(begin, end), (group.count, group.size, group.size))
            for group, (begin, end) in zip(program.groups, pairwise(self._ends), strict=False)
        ]
        self.has_factors = self._ends != self._lifted_ends
        self.cost = self._lowered(device.put(cost))
        self._is_cold = is_cold
        self._supports: list[Support | None] = [None] * self._cone_count

    def use_supports(self) -> None:
        """From now on, let compiled kernels take the products in large sparse blocks."""
        from momentsos.sdp.interior.support import Support  # it loads Numba

        if self._is_cold:
            self._supports = list(map(Support.of, self._groups[: self._cone_count]))

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """A, on the lifted cells and on the CPU."""
        entries = self.entries
        cells = np.tile(entries.constraints, 2), np.append(entries.places, entries.mirrors)
        shape = len(self.row_scales), self._lifted_ends[-1]
        return sparse.csr_array((np.tile(entries.halves, 2), cells), shape)

    @cached_property
    def _maps(self) -> tuple[Array, Array]:
        """A and its adjoint, on the device."""
        is_small = math.prod(self.matrix.shape) <= _MOST_DENSE_CELLS
        if is_small and self.device.is_cpu and not any(self._supports):
            dense = self.matrix.toarray()
            return dense, dense.T
        return self.device.put_sparse(self.matrix), self.device.put_sparse(self.matrix.T)

    def stacks(self, vector: Array) -> list[Array]:
        """Views of the groups of blocks."""
        return [vector[span].reshape(shape) for span, shape in self.shapes]

    def joined(self, stacks: list[Array], free: Array | float = 0.0) -> Array:
        """The vector with these groups of blocks and free variables."""
        if len(self._groups) == len(stacks) == 1:
            return stacks[0].ravel()
        vector: Array = self.device.arrays.empty(self.length)
        vector[self.cells :] = free
        for (span, _), stack in zip(self.shapes, stacks, strict=True):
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
        return self._product(left, slack, lambda support: support.times_slack)

    def apply_product(self, left: Array, symmetric: Array) -> Array:
        """A of the product, which reads few of its cells in a sparse block."""
        return self.apply(self._product(left, symmetric, lambda support: support.sampled_product))

    def _product(
        self, left: Array, right: Array, sparsely: Callable[[Support], Callable[..., None]] | None
    ) -> Array:
        """`sparsely` may leave cells unset, which A does not read."""
        product = self.device.arrays.empty(self.length)
        if self.cells < self.length:
            product[self.cells :] = left[self.cells :] * right[self.cells :]
        for (span, shape), support in zip(self.shapes, self._supports, strict=True):
            stacks = (
                left[span].reshape(shape),
                right[span].reshape(shape),
                product[span].reshape(shape),
            )
            if support and sparsely:
                sparsely(support)(*stacks)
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
        return self._maps[0] @ self.lifted(vector)

    def adjoint(self, dual: Array) -> Array:
        """A*(y), and then B'y."""
        return self._lowered(self._maps[1] @ dual)

    def lifted(self, vector: Array) -> Array:
        """w_r' X w_c for all r and c."""
        return self._transformed(vector, self._ends, _lifted)

    def _lowered(self, lifted: Array) -> Array:
        return self._transformed(lifted, self._lifted_ends, _lowered)

    def _transformed(
        self, vector: Array, ends: list[int], change: Callable[[Array, Array], Array]
    ) -> Array:
        if not self.has_factors:
            return vector
        parts = []
        for factors, (begin, end) in zip(self._factors, pairwise(ends), strict=True):
            part = vector[begin:end]
            if factors is not None:
                size = math.isqrt(len(part) // len(factors))
                part = change(factors, part.reshape(len(factors), size, size)).ravel()
            parts.append(part)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _stacked_factors(group: BlockGroup, device: Device) -> Array | None:
    if group.factors is None:
        return None
    factors = device.put(group.factors.toarray()[None])
    return np.broadcast_to(factors, (group.count, *factors.shape[1:]))


def _lifted(factors: Array, stack: Array) -> Array:
    """W X W', where W is the identity above the factors F."""
    tall = np.concatenate([stack, multiply(factors, stack)], axis=1)
    return np.concatenate([tall, multiply(tall, transposed(factors))], axis=2)


def _lowered(factors: Array, stack: Array) -> Array:
    """W' H W for a symmetric H, which is H_11 + 2 sym(F' (H_21 + H_22 F / 2))."""
    size = factors.shape[2]
    side = 2 * stack[:, size:, :size] + multiply(stack[:, size:, size:], factors)
    return stack[:, :size, :size] + symmetrized(multiply(transposed(factors), side))


def _squared_norms(group: BlockGroup) -> Floats:
    """The squared Frobenius norm of each entry, roughly where it has factors."""
    lengths = np.ones(group.lifted_size)
    if group.factors is not None:
        lengths[group.size :] = group.factors.power(2).sum(axis=1)
    squares = group.values**2 * lengths[group.rows] * lengths[group.columns]
    return np.where(group.rows == group.columns, squares, squares / 2)


def _inverse_norms(owners: Ints, squares: Floats, counted: Bools, count: int) -> Floats:
    return reciprocals(np.sqrt(sum_by(owners[counted], squares[counted], count)))
