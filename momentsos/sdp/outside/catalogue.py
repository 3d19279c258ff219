"""The outside solvers: where each comes from, and what it costs beyond `interior`."""

from dataclasses import dataclass
from importlib.util import find_spec

from momentsos.errors import InputError


@dataclass(frozen=True)
class Outside:
    module: str
    package: str
    """Its name on PyPI."""
    slowdown: float
    """Roughly how many times longer than `interior` it takes."""
    bytes_per_entry: int
    """For each entry of the constraints, once they are multiplied out."""
    bytes_per_cell: int
    """For each cell of a block."""
    has_dense_cones: bool = False
    """Whether it factors, for each block, a matrix with a row for each cell of the triangle."""
    has_schur_matrix: bool = True


OUTSIDE = {
    "mosek": Outside("mosek", "mosek", 1.0, 200, 200),
    "clarabel": Outside("clarabel", "clarabel", 2.0, 250, 200, has_dense_cones=True),
    "scs": Outside("scs", "scs", 5.0, 250, 600, has_schur_matrix=False),
    "sdpa": Outside("sdpap", "sdpa-python", 3.0, 500, 300),
}


def require_installed(solver: str) -> None:
    """Refuse an outside solver whose package is missing, without importing it."""
    if solver in OUTSIDE and find_spec(OUTSIDE[solver].module) is None:
        raise InputError(
            f"the solver {solver} is not installed; "
            f"install it with: pip install {OUTSIDE[solver].package}"
        )
