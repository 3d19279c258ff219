"""The table of solvers. The automatic choice takes the first that suits a program."""

from momentsos.sdp.arrow import ARROW
from momentsos.sdp.cascade import CASCADE
from momentsos.sdp.external import CLARABEL, MOSEK, SCS, SDPA
from momentsos.sdp.interior import INTERIOR
from momentsos.sdp.mixing import MIXING
from momentsos.sdp.solver import Solver
from momentsos.sdp.splitting import SPLITTING

CATALOGUE = (MIXING, CASCADE, ARROW, SPLITTING, INTERIOR, MOSEK, CLARABEL, SCS, SDPA)

GENERAL = INTERIOR
"""It takes any program, detects infeasibility, and has the most reliable estimate of its time."""

SOLVERS = tuple(dict.fromkeys(["auto", GENERAL.name, *(solver.name for solver in CATALOGUE)]))
"""The names that a user may give."""


def solver_in(module: str) -> Solver:
    """The solver that this module runs."""
    return next(solver for solver in CATALOGUE if solver.module == module)
