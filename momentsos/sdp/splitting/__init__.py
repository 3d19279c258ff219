"""`splitting`: Douglas-Rachford splitting, which is ADMM on (D), with Anderson's acceleration.

- A weight balances the two residuals.
- In a moment form A A' is a diagonal plus a term from the few cells that are in several
  constraints. That term is factored densely if it is small, and else goes to conjugate gradients.
- Near a minimiser the moment matrix has few large eigenvalues. Only their eigenvectors are then
  updated, by a first-order correction and a Rayleigh-Ritz step, in place of a full decomposition.
- Its error includes what the residual will take from the proved bound. Given the value of a known
  point, it stops once the Gram matrices prove that value, however inexact the moments still are.
- Given the point itself, or one rounded from a slow run's iterate, it first tries the far shorter
  search of `complementary`.
"""

from momentsos.runtime.budget import Budget
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.interior import INTERIOR
from momentsos.sdp.rates import SPLITTING_RATES, Work, current_machine
from momentsos.sdp.solver import Needs, Solver

_USUAL_ITERATIONS = 300
_SMALLEST = 60
"""On a smaller block `interior` is as quick, and more accurate."""
_LEAST_SHARE = 0.1
"""Of all cells, in the largest block. On many small blocks it converges slowly."""
_LEAD = 2.0
"""How many times quicker than `interior` it must be estimated, as its iterations vary widely."""


def _iterations(sizes: Dimensions) -> int:
    has_long_localising_constraints = 2 * sizes.most_expanded > 3 * sizes.triangles()
    return _USUAL_ITERATIONS * (15 if has_long_localising_constraints else 1)


def iteration_work(sizes: Dimensions) -> Work:
    """What the estimate of its time goes by."""
    # With as many constraints as a moment form has, S is of low rank and is followed.
    flops_per_cube = 1 if 15 * sizes.constraints > sizes.cells else 8
    flops = sum(flops_per_cube * count * size**3 for size, count in sizes.blocks.items())
    terms = sizes.most_expanded
    # Cells in several constraints are solved for, if many then by conjugate gradients.
    if (shared := sizes.most_expanded - sizes.triangles()) > 60_000:
        terms += 20 * shared
    return Work(1, sum(sizes.blocks.values()), sizes.cells, terms, flops)


def _seconds(sizes: Dimensions) -> float:
    return _iterations(sizes) * current_machine().seconds(iteration_work(sizes), SPLITTING_RATES)


def _memory(sizes: Dimensions) -> int:
    return 260 * sizes.cells + 250 * sizes.most_expanded


def _suits(sizes: Dimensions, needs: Needs, budget: Budget) -> bool:
    is_scattered = sizes.largest < _SMALLEST or sizes.largest**2 / sizes.cells < _LEAST_SHARE
    if sizes.factors or sizes.fixed_diagonal or is_scattered:
        return False
    if not budget.fits(INTERIOR.memory(sizes)):
        return _memory(sizes) < INTERIOR.memory(sizes)
    is_quicker = _LEAD * _seconds(sizes) < INTERIOR.seconds(sizes)
    return is_quicker and not needs.accuracy and budget.fits(_memory(sizes))


SPLITTING = Solver(
    name="splitting",
    module=f"{__name__}.solver",
    seconds=_seconds,
    memory=_memory,
    default_tolerance=1e-6,
    tolerance_for_gap=lambda gap: min(3e-6, gap / 3),
    suits=_suits,
    fallback=INTERIOR,
    finishing_seconds=lambda sizes: sizes.eigh_seconds,
    iterations=_iterations,
    takes_factors=False,
    prefers_free_variables=True,
    resumes=True,
    stops_at_attained=True,
)
