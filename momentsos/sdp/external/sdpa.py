"""SDPA takes (P) with each block written out in full, and with no free variable.

It has no time limit, ignores Ctrl-C and ends its process on some errors, so it runs in a worker.
"""

import math

import numpy as np
from scipy import sparse

from momentsos.runtime.budget import Budget
from momentsos.runtime.threads import thread_count
from momentsos.sdp.external import SDPA, packed
from momentsos.sdp.external.packed import Answer, Packed
from momentsos.sdp.external.solver import solve_with
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution

STATUSES = {
    "pdOPT": packed.SOLVED,
    "noINFO": packed.STALLED,
    "pFEAS": packed.STALLED,
    "dFEAS": packed.STALLED,
    "pdFEAS": packed.SOLVED,
    "pdINF": packed.STALLED,
    "pINF_dFEAS": packed.PRIMAL_INFEASIBLE,
    "dUNBD": packed.PRIMAL_INFEASIBLE,
    "pFEAS_dINF": packed.DUAL_INFEASIBLE,
    "pUNBD": packed.DUAL_INFEASIBLE,
}
"""In `sdpacall`, p is (P). SDPA's manual and `sdpap.solve` name the two sides the other way."""
_LEAST_GAP = 1e-6
"""SDPA stops at this absolute gap, as pdFEAS, whatever the tolerance. So b and c are magnified."""
_FIRST_ITERATE = 100.0
_UNBOUNDED = 1e9
"""An iterate of this value is close enough to a ray."""
_SEARCH_REGION = 1e6
"""With the default of 2, SDPA gives up on a solution not much larger than its first iterate."""


def solve(program: Program, settings: Settings) -> Solution:
    """The measured solution of a program."""
    return solve_with(SDPA, _answer, program, settings, needs_worker=True)


def _answer(program: Packed, tolerance: float, budget: Budget) -> Answer:
    """`sdpap.solve` would add conversions that are not needed, and slow checks of its answer."""
    from sdpap import SymCone, param  # only the worker loads it
    from sdpap.sdpacall.sdpacall import solve_sdpa

    scale = math.sqrt(_LEAST_GAP / tolerance)
    options = {
        "print": "no",
        "numThreads": thread_count(),
        "epsilonStar": float(tolerance),
        "epsilonDash": tolerance * scale,
        "lambdaStar": _FIRST_ITERATE * scale,
        "omegaStar": _SEARCH_REGION,
        "lowerBound": -_UNBOUNDED * scale**2,
        "upperBound": _UNBOUNDED * scale**2,
    }
    folding = _folding(program)
    rhs = scale * program.rhs
    cost = scale * program.cost @ folding
    data = program.matrix @ folding, rhs[:, None], cost[:, None]
    cones = SymCone(l=program.scalars + program.free, s=tuple(program.sizes))
    found = solve_sdpa(*map(sparse.csc_matrix, data), cones, param(options))
    primal, dual = (side.toarray().ravel() / scale for side in found[:2])
    info = found[3]
    verdict = STATUSES.get(info["phasevalue"], packed.STALLED)
    return Answer(verdict, folding @ primal, dual, info["iteration"])


def _folding(program: Packed) -> sparse.csr_array:
    """The map from SDPA's variables to x. A free variable is a difference of two of them."""
    cells = program.cells
    sizes = np.array(program.sizes, dtype=np.int64)
    corners = (np.cumsum(sizes**2) - sizes**2)[cells.blocks]
    widths = sizes[cells.blocks]
    below = corners + cells.columns * widths + cells.rows
    above = corners + cells.rows * widths + cells.columns
    blocks = sparse.csr_array(
        (
            np.tile(cells.weights / 2, 2),
            (np.tile(np.arange(len(below)), 2), np.append(below, above)),
        ),
        (len(below), int(np.sum(sizes**2))),
    )
    identity = sparse.eye_array(program.scalars, format="csr")
    scalars = sparse.hstack([identity, -identity[:, : program.free]])
    return sparse.csr_array(sparse.block_diag([scalars, blocks]))
