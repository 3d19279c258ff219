"""`lowrank` for one block with a fixed diagonal and any number of inequalities.

It keeps X = V V' with unit rows. The inequalities go into the cost with weights, which the method
of multipliers finds by L-BFGS. For given weights, overrelaxed coordinate descent solves for V: the
mixing method (Wang, Chang and Kolter, 2017). A sparse Cholesky test then makes the dual feasible,
however early the run stops.
"""

from momentsos.runtime.budget import Budget
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.interior import INTERIOR
from momentsos.sdp.solver import Needs, Solver

_SMALLEST = 50
"""Below this size `interior` is as quick, and more accurate."""
_LONGEST_FOR_INTERIOR = 30.0
"""Seconds, above which it takes a program with inequalities, though it is less accurate."""


def _suits(sizes: Dimensions, needs: Needs, budget: Budget) -> bool:
    general_seconds = INTERIOR.seconds(sizes)
    if needs.patience is not None and general_seconds > needs.patience:
        return True
    is_plain = sizes.constraints == sizes.largest
    return sizes.largest >= _SMALLEST and (is_plain or general_seconds > _LONGEST_FOR_INTERIOR)


MIXING = Solver(
    name="lowrank",
    module=f"{__name__}.solver",
    seconds=lambda sizes: 1e-6 * sizes.entries + 2e-4 * sizes.largest,
    memory=lambda sizes: 200 * sizes.entries + 2000 * sizes.largest,
    default_tolerance=1e-6,
    tolerance_for_gap=lambda gap: min(1e-6, gap / 10),
    accepts=lambda sizes: sizes.fixed_diagonal,
    requirement="one block with a fixed diagonal and otherwise only inequalities, such as MaxCut "
    "at order 1",
    suits=_suits,
    needs_one_block=True,
)
