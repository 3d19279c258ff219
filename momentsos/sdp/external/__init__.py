"""Solvers from other packages. Each is imported only when it is asked for.

An adapter is a module with a function from a `Packed` program to an `Answer`. `solver.solve_with`
does all that they have in common, and measures the answer instead of taking the solver's word.
"""

from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.interior import INTERIOR, USUAL_ITERATIONS
from momentsos.sdp.rates import current_machine
from momentsos.sdp.solver import Solver

_BYTES_PER_DENSE_CONE_CELL = 60


def _external(
    name: str,
    package: tuple[str, str],
    *,
    slowdown: float,
    bytes_per_entry: int,
    bytes_per_cell: int,
    has_dense_cones: bool = False,
    has_schur_matrix: bool = True,
) -> Solver:
    """A solver that takes about `slowdown` times as long as `interior`.

    With dense cones it factors, for each block, a matrix with a row for each cell of the triangle.
    """

    def seconds(sizes: Dimensions) -> float:
        flops = 200 * sizes.most_expanded + (sizes.triangles(3) if has_dense_cones else 0)
        flops = min(flops, 10**300)  # a larger integer is no float
        extra = USUAL_ITERATIONS * flops / current_machine().flops
        return slowdown * (INTERIOR.seconds(sizes) + extra)

    def memory(sizes: Dimensions) -> int:
        schur = 16 * sizes.schur_cells if has_schur_matrix or sizes.factors else 0
        cones = _BYTES_PER_DENSE_CONE_CELL * sizes.triangles(2) if has_dense_cones else 0
        return schur + cones + bytes_per_entry * sizes.most_expanded + bytes_per_cell * sizes.cells

    return Solver(
        name=name,
        module=f"{__name__}.{name}",
        seconds=seconds,
        memory=memory,
        default_tolerance=INTERIOR.default_tolerance,
        tolerance_for_gap=INTERIOR.tolerance_for_gap,
        finishing_seconds=lambda sizes: 2.5 * sizes.eigh_seconds,
        package=package,
        takes_factors=False,
        has_schur_matrix=has_schur_matrix,
        reaches_fine_tolerance=True,
    )


MOSEK = _external("mosek", ("mosek", "mosek"), slowdown=1, bytes_per_entry=200, bytes_per_cell=200)
CLARABEL = _external(
    "clarabel",
    ("clarabel", "clarabel"),
    slowdown=2,
    bytes_per_entry=250,
    bytes_per_cell=200,
    has_dense_cones=True,
)
SCS = _external(
    "scs",
    ("scs", "scs"),
    slowdown=5,
    bytes_per_entry=250,
    bytes_per_cell=600,
    has_schur_matrix=False,
)
SDPA = _external(
    "sdpa", ("sdpap", "sdpa-python"), slowdown=3, bytes_per_entry=500, bytes_per_cell=300
)
