"""`arrow`: the path of `interior`, for one block in which many rows meet only on the diagonal.

Such rows, the head, are for instance the inputs of a network; the others are the tail. X is kept
on that arrow pattern and stands for its maximum-determinant completion, so a step costs the size
times the square of the tail, besides the Schur matrix. A large Schur matrix is in single precision
while its pivots allow.

It ends on a y whose S is definite by more than a proof's rounding errors, so that a bound follows
even where the variables have no box. It may stop at `Settings.goal`.
"""

from momentsos.runtime.budget import Budget
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.interior import INTERIOR, USUAL_ITERATIONS
from momentsos.sdp.rates import current_machine
from momentsos.sdp.solver import Needs, Solver

_LONGEST_TAIL = 0.6
"""As a share of the block. Beyond it the pattern is too full to gain from."""


def _seconds(sizes: Dimensions) -> float:
    tail = sizes.tail or 0
    flops = 50 * tail**2 * sizes.largest + (3 * tail + 200) * sizes.vectors**2
    return USUAL_ITERATIONS * ((flops + sizes.constraints**3 / 3) / current_machine().flops + 0.003)


def _memory(sizes: Dimensions) -> int:
    tail = sizes.tail or 0
    tall = tail * (30 * sizes.largest + 3 * sizes.vectors)
    squares = 2 * sizes.vectors**2 + 3 * sizes.constraints**2 + 3 * sizes.largest**2
    return 8 * (tall + squares) + 200 * sizes.entries


def _suits(sizes: Dimensions, needs: Needs, budget: Budget) -> bool:
    is_narrow = (sizes.tail or 0) <= _LONGEST_TAIL * sizes.largest
    return needs.definite_slack or (is_narrow and _seconds(sizes) < INTERIOR.seconds(sizes))


ARROW = Solver(
    name="arrow",
    module=f"{__name__}.solver",
    seconds=_seconds,
    memory=_memory,
    default_tolerance=3e-6,
    tolerance_for_gap=lambda gap: min(3e-6, gap / 3),
    accepts=lambda sizes: sizes.tail is not None,
    requirement="one block, as of a quadratic problem at order 1 with the sparsity dense and no "
    "linear equality",
    suits=_suits,
    fallback=INTERIOR,
    needs_one_block=True,
    has_schur_matrix=True,
    is_interior_point=True,
    starts_from_dual=True,
)
