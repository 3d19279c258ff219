"""Clarabel minimises q'y subject to M y + s = h with s in a cone. That is (D), so its dual is x."""

import clarabel
import numpy as np
from scipy import sparse

from momentsos.runtime.budget import Budget
from momentsos.runtime.interrupts import deferred_interrupt
from momentsos.runtime.threads import thread_count
from momentsos.sdp.external import CLARABEL, packed
from momentsos.sdp.external.packed import Answer, Packed
from momentsos.sdp.external.solver import solve_with
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution

STATUSES = {
    "Solved": packed.SOLVED,
    "AlmostSolved": packed.STALLED,
    "PrimalInfeasible": packed.DUAL_INFEASIBLE,
    "AlmostPrimalInfeasible": packed.DUAL_INFEASIBLE,
    "DualInfeasible": packed.PRIMAL_INFEASIBLE,
    "AlmostDualInfeasible": packed.PRIMAL_INFEASIBLE,
    "MaxIterations": packed.STALLED,
    "MaxTime": packed.OUT_OF_TIME,
    "NumericalError": packed.STALLED,
    "InsufficientProgress": packed.STALLED,
    "CallbackTerminated": packed.INTERRUPTED,
    "Unsolved": packed.STALLED,
}


def solve(program: Program, settings: Settings) -> Solution:
    """The measured solution of a program."""
    return solve_with(CLARABEL, _answer, program, settings)


def _answer(program: Packed, tolerance: float, budget: Budget) -> Answer:
    # Clarabel lists the upper triangle by columns, which is the lower one by rows.
    cells = program.cells
    count = len(program.rhs)
    by_rows = np.lexsort((cells.columns, cells.rows, cells.blocks))
    order = np.append(np.arange(program.scalars), program.scalars + by_rows)
    cones = [clarabel.ZeroConeT(program.free), clarabel.NonnegativeConeT(program.nonnegative)]
    cones += map(clarabel.PSDTriangleConeT, program.sizes)
    matrix = sparse.csc_matrix(program.matrix[:, order].T).sorted_indices()

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_threads = thread_count()
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
    settings.time_limit = budget.left
    # The relaxation has chosen its blocks, and the proof needs all of each.
    settings.chordal_decomposition_enable = False
    solver = clarabel.DefaultSolver(
        sparse.csc_matrix((count, count)),
        -program.rhs,
        matrix,
        program.cost[order],
        cones,
        settings,
    )
    with deferred_interrupt() as pressed:
        solver.set_termination_callback(lambda _: pressed.is_set())
        try:
            found = solver.solve()
        except BaseException as error:
            # A failed eigendecomposition panics, with a class that cannot be imported.
            if type(error).__name__ != "PanicException":
                raise
            return Answer(packed.STALLED)
    verdict = STATUSES.get(str(found.status), packed.STALLED)
    if verdict is packed.STALLED and not budget.allows():
        verdict = packed.OUT_OF_TIME  # near the optimum, MaxTime is reported as AlmostSolved
    primal = np.array(found.z)[np.argsort(order)]
    return Answer(verdict, primal, np.array(found.x), found.iterations)
