"""Which implementation of `newton.Space` a program gets, and the one on whole arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from momentsos.linalg.batched import cholesky, inverse_factored, least_eigenvalue
from momentsos.linalg.devices import Array
from momentsos.runtime.threads import interruptibly
from momentsos.runtime.warmth import spares
from momentsos.sdp.interior import newton
from momentsos.sdp.interior.array_schur import MOST_BLOCKS, ArraySchur
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.interior.regularization import COARSEST_IN_DOUBLE, COARSEST_IN_SINGLE
from momentsos.sdp.program import Program

if TYPE_CHECKING:
    from momentsos.sdp.interior.schur import Schur

_LARGEST_COMPILED = 128
_MOST_COMPILED_FLOPS = 2e9
"""Of a step. A compiled one cannot be interrupted, and has only the threads of BLAS."""
_SECONDS_PER_LANCZOS_CELL = 2e-8


@dataclass(frozen=True)
class Stepper:
    """A space, with the functions of `newton` that take it."""

    space: Any
    schur: Schur | ArraySchur
    point_at: Callable[..., newton.Point] = newton.point_at
    next_point: Callable[..., tuple[bool, newton.Point, int]] = newton.next_point

    @staticmethod
    def of(program: Program, cones: Cones, block_flops: float) -> Stepper:
        """`block_flops` are those of an iteration, besides the Schur matrix."""
        tree = program.schur_tree
        blocks = int((cones.sizes > 1).sum())
        is_dense = len(tree) == 1 and len(program.rhs) and blocks <= MOST_BLOCKS
        if is_dense and (not cones.device.is_cpu or spares("numba", _array_seconds(cones))):
            on_arrays = ArraySchur(cones)
            return Stepper(ArraySpace(cones, on_arrays, has_kernels=False), on_arrays)
        from momentsos.sdp.interior.schur import Schur  # it loads Numba

        schur = Schur(cones, tree)
        is_small = (
            max(program.blocks, default=0) <= _LARGEST_COMPILED
            and schur.flops + block_flops <= _MOST_COMPILED_FLOPS
        )
        if is_small and schur.is_plain and cones.device.is_cpu and not cones.has_factors:
            from momentsos.sdp.interior import compiled

            space = compiled.compiled_space(cones, schur)
            return Stepper(space, schur, compiled.point_at, compiled.next_point)
        return Stepper(ArraySpace(cones, schur, has_kernels=cones.device.is_cpu), schur)


def _array_seconds(cones: Cones) -> float:
    """About how long a solve takes with no compiled kernel."""
    sizes = cones.sizes[cones.sizes > 1].astype(np.float64)
    rows = len(cones.row_scales)
    of_blocks = 3e-4 + sizes**2 * (4e-9 * rows + 6e-7 + 2e-9 * sizes)
    return 0.01 + 15 * float(of_blocks.sum() + 2e-9 * rows * len(cones.entries.halves))


class ArraySpace:
    """The methods of `newton.Space`, on NumPy's or CuPy's arrays."""

    def __init__(self, cones: Cones, schur: Schur | ArraySchur, *, has_kernels: bool) -> None:
        self._cones = cones
        self._schur = schur
        self._has_kernels = has_kernels
        if has_kernels:
            cones.use_supports()
        self.apply = cones.apply
        self.adjoint = cones.adjoint
        self.product = cones.product
        self.times_slack = cones.times_slack
        self.apply_product = cones.apply_product
        self.symmetrized = cones.symmetrized
        self.solve_schur = schur.solve

    def factored(self, vector: Array) -> tuple[bool, Array]:
        """Whether all blocks are positive definite, and if so their Cholesky factors."""
        try:
            return True, self._cones.joined(self._cones.blockwise(cholesky, vector))
        except np.linalg.LinAlgError:
            return False, vector

    def inverse(self, factors: Array) -> Array:
        """The inverse of each L L', and 1 for each free variable."""
        return self._cones.joined(self._cones.blockwise(inverse_factored, factors), 1.0)

    def longest(self, point: Array, factors: Array, direction: Array, length: float) -> float:
        """The longest step, up to `length`, that stays in the cone."""
        vectors = point, factors, direction
        for points, roots, changes in zip(*map(self._cones.stacks, vectors), strict=True):
            if self._has_kernels:
                from momentsos.sdp.interior.blocks import longest_step

                search = partial(longest_step, points, roots, changes, length)
                length = interruptibly(search, _SECONDS_PER_LANCZOS_CELL * points.size)
            elif (least := least_eigenvalue(roots, changes)) * length < -1:
                length = -1 / least
        return length

    def factor_schur(self, left: Array, inverse: Array) -> bool:
        """Factor M. False if it is more indefinite than rounding explains."""
        return self._schur.factor(self._cones.lifted(left), self._cones.lifted(inverse))

    def coarsest_residual(self) -> float:
        """What a direction may leave of the primal residual at most."""
        return COARSEST_IN_SINGLE if self._schur.is_single else COARSEST_IN_DOUBLE
