"""Clarabel minimises q'y subject to M y + s = h with s in a cone. That is (D), so its dual is x."""

import time

import clarabel
import numpy as np
from scipy import sparse

from momentsos.runtime.interrupts import deferred_interrupt
from momentsos.runtime.threads import thread_count
from momentsos.sdp.outside import packed
from momentsos.sdp.outside.packed import Answer, Packed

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


def solve(program: Packed, tolerance: float, deadline: float) -> Answer:
    # Clarabel lists the upper triangle by columns, which is the lower one by rows.
    cells, count = program.cells, len(program.rhs)
    by_rows = np.lexsort((cells.columns, cells.rows, cells.blocks))
    order = np.append(np.arange(program.scalars), program.scalars + by_rows)
    cones = [clarabel.ZeroConeT(program.free), clarabel.NonnegativeConeT(program.nonnegative)]
    cones += map(clarabel.PSDTriangleConeT, program.sizes)
    matrix = sparse.csc_matrix(program.matrix[:, order].T).sorted_indices()

    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, thread_count()
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
    settings.time_limit = max(0.0, deadline - time.monotonic())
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
    if verdict is packed.STALLED and time.monotonic() >= deadline:
        verdict = packed.OUT_OF_TIME  # near the optimum, MaxTime is reported as AlmostSolved
    primal = np.array(found.z)[np.argsort(order)]
    return Answer(verdict, primal, np.array(found.x), found.iterations)
