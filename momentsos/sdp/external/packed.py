"""What an adapter is given and what it returns. `sdp.transforms.packing` states the order of x.

(P)  minimise c'x  subject to  A x = b,  x in K
(D)  maximise b'y  subject to  c - A'y in the dual of K
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import Stopped
from momentsos.sdp.solution import SolverStatus
from momentsos.sdp.transforms.packing import Packing, triangle


class Cells(NamedTuple):
    """For each coordinate of x in a block: its place, and the factor by which it is packed."""

    blocks: Ints
    rows: Ints
    columns: Ints
    weights: Floats


@dataclass(frozen=True)
class Packed:
    """It has at least one constraint, and none is empty."""

    matrix: sparse.csr_array
    rhs: Floats
    cost: Floats
    free: int
    nonnegative: int
    sizes: list[int]
    """Of the blocks, each at least 2."""

    @staticmethod
    def of(packing: Packing) -> "Packed":
        """If no constraint is left, it gets t = 1 for a new variable t."""
        groups = packing.program.groups
        free = packing.free
        matrix = packing.matrix
        rhs = packing.rhs
        cost = packing.cost
        nonnegative = sum(group.count for group in groups if group.size == 1)
        sizes = [group.size for group in groups if group.size > 1 for _ in range(group.count)]
        if not len(rhs):
            matrix = sparse.csr_array(([1.0], ([0], [free])), (1, len(cost) + 1))
            rhs = np.ones(1)
            cost = np.insert(cost, free, 0.0)
            nonnegative = nonnegative + 1
        return Packed(matrix, rhs, cost, free, nonnegative, sizes)

    @property
    def scalars(self) -> int:
        """The number of coordinates of x before the first block."""
        return self.free + self.nonnegative

    @cached_property
    def cells(self) -> Cells:
        """Where in its block each of the other coordinates lies."""
        known = {size: triangle(size) for size in {0, *self.sizes}}
        triangles = [known[size] for size in (0, *self.sizes)]
        rows, columns, weights = map(np.concatenate, zip(*triangles, strict=True))
        lengths = np.array([size * (size + 1) // 2 for size in self.sizes], dtype=np.int64)
        return Cells(np.repeat(np.arange(len(lengths)), lengths), rows, columns, weights)


class Verdict(NamedTuple):
    """A solver's own status, in the terms of (P) and (D). It is checked before it is passed on."""

    status: SolverStatus
    stopped: Stopped


SOLVED = Verdict(SolverStatus.OPTIMAL, Stopped.CONVERGED)
PRIMAL_INFEASIBLE = Verdict(SolverStatus.PRIMAL_INFEASIBLE, Stopped.CONVERGED)
DUAL_INFEASIBLE = Verdict(SolverStatus.DUAL_INFEASIBLE, Stopped.CONVERGED)
STALLED = Verdict(SolverStatus.INACCURATE, Stopped.STALLED)
OUT_OF_TIME = Verdict(SolverStatus.INACCURATE, Stopped.TIME_LIMIT)
OUT_OF_MEMORY = Verdict(SolverStatus.INACCURATE, Stopped.MEMORY)
INTERRUPTED = Verdict(SolverStatus.INACCURATE, Stopped.INTERRUPTED)


@dataclass(frozen=True)
class Answer:
    """What an external solver claims, in the packed program's units."""

    verdict: Verdict
    primal: Floats | None = None
    """x, or a ray of (P), if the solver has one."""
    dual: Floats | None = None
    iterations: int = 0
