"""`interior`: an infeasible primal-dual method with the HKM direction and Mehrotra's corrector.

- Blocks of one size are handled as one stack. Constraints may be low-rank factors.
- The Schur matrix is never stored: a multifrontal Cholesky factorisation assembles each front of a
  clique tree as it reaches it. A dense matrix is one front. Subtrees run on separate threads.
- A large factorisation starts in single precision. It only preconditions conjugate gradients, so
  the directions lose no accuracy.
- Free variables get a proximal term, which keeps the Schur matrix definite and sparse.
- `newton` states a step once. A small program runs it as one compiled call, and a large one on
  whole arrays. A command solves its first small programs on arrays too, and so loads no kernel.
- Constraints a' X a = 0 leave no interior, and are solved for.
- In a large sparse block, products with S touch only its pattern, which leaves two dense products
  an iteration.
"""

from momentsos.linalg.clique_tree import front_flops
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.rates import INTERIOR_RATES, Work, current_machine
from momentsos.sdp.solver import Solver

USUAL_ITERATIONS = 18
"""Of a path-following method."""
_SCHUR_CELLS_PER_CELL = 12
"""A cell of a block is passed over that many times as often."""


def block_flops(size: float) -> float:
    """What one block costs an iteration, besides the Schur matrix."""
    return size**2 * (20 * size + 4000)


def iteration_work(sizes: Dimensions) -> Work:
    """What the estimate of its time goes by."""
    flops = sum(count * front_flops(*front) for front, count in sizes.front_counts.items())
    flops += sum(20 * count * size**3 for size, count in sizes.blocks.items())
    flops += 40 * sizes.factors * sizes.largest**2
    pairs = sizes.entries**2 if sizes.entry_pairs is None else sizes.entry_pairs
    terms = min(sizes.entries * sizes.constraints, pairs)
    cells = sizes.cells + sizes.schur_cells // _SCHUR_CELLS_PER_CELL
    return Work(1, sum(sizes.blocks.values()), cells, terms, flops)


def _seconds(sizes: Dimensions) -> float:
    return USUAL_ITERATIONS * current_machine().seconds(iteration_work(sizes), INTERIOR_RATES)


def _memory(sizes: Dimensions) -> int:
    lifted = (sizes.largest + sizes.factors) ** 2 if sizes.factors else 0
    work = max(((rows + shared) ** 2 for rows, shared in sizes.front_counts if shared), default=0)
    return 8 * (sizes.schur_cells + 2 * work + 22 * sizes.cells + 4 * lifted) + 200 * sizes.entries


INTERIOR = Solver(
    name="interior",
    module=f"{__name__}.solver",
    seconds=_seconds,
    memory=_memory,
    default_tolerance=1e-8,
    tolerance_for_gap=lambda gap: min(1e-8, gap / 1000),
    suits=lambda *_: True,
    has_schur_matrix=True,
    prefers_free_variables=True,
    is_interior_point=True,
    reaches_fine_tolerance=True,
    gives_greatest_rank=True,
    can_loosen=True,
)
