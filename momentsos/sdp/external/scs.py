"""SCS minimises q'y subject to M y + s = h with s in a cone. That is (D), so its dual is x.

It orders the cones and packs the triangles as `Packed` does.
"""

import math

import scs
from scipy import sparse

from momentsos.runtime.budget import Budget
from momentsos.sdp.external import SCS, packed
from momentsos.sdp.external.packed import Answer, Packed
from momentsos.sdp.external.solver import solve_with
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution

STATUSES = {
    scs.SOLVED: packed.SOLVED,
    scs.SOLVED_INACCURATE: packed.STALLED,
    scs.INFEASIBLE: packed.DUAL_INFEASIBLE,
    scs.INFEASIBLE_INACCURATE: packed.DUAL_INFEASIBLE,
    scs.UNBOUNDED: packed.PRIMAL_INFEASIBLE,
    scs.UNBOUNDED_INACCURATE: packed.PRIMAL_INFEASIBLE,
    scs.INDETERMINATE: packed.STALLED,
    scs.FAILED: packed.STALLED,
    scs.SIGINT: packed.INTERRUPTED,
    scs.UNFINISHED: packed.STALLED,
}
_MOST_ITERATIONS = 20_000
_NO_LIMIT = 0.0


def solve(program: Program, settings: Settings) -> Solution:
    """The measured solution of a program."""
    return solve_with(SCS, _answer, program, settings)


def _answer(program: Packed, tolerance: float, budget: Budget) -> Answer:
    seconds = max(1e-6, budget.left)
    found = scs.SCS(
        {"A": sparse.csc_matrix(program.matrix.T), "b": program.cost, "c": -program.rhs},
        {"z": program.free, "l": program.nonnegative, "s": program.sizes},
        verbose=False,
        eps_abs=tolerance,
        eps_rel=tolerance,
        eps_infeas=1e-8,
        max_iters=_MOST_ITERATIONS,
        time_limit_secs=_NO_LIMIT if math.isinf(seconds) else seconds,
    ).solve()
    info = found["info"]
    verdict = STATUSES.get(info["status_val"], packed.STALLED)
    if "time_limit" in info["status"]:  # the number is then only a best guess
        verdict = packed.OUT_OF_TIME
    return Answer(verdict, found["y"], found["x"], max(0, info["iter"]))
