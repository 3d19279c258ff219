"""MOSEK takes (P), with matrix variables. Its triangles are those of `Packed`, without sqrt(2)."""

import math
from typing import Any

import mosek
import numpy as np

from momentsos.errors import InputError
from momentsos.runtime.budget import Budget
from momentsos.runtime.interrupts import deferred_interrupt
from momentsos.runtime.threads import thread_count
from momentsos.sdp.external import MOSEK, packed
from momentsos.sdp.external.packed import Answer, Packed
from momentsos.sdp.external.solver import solve_with
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution

STATUSES = {
    "optimal": packed.SOLVED,
    "integer_optimal": packed.SOLVED,
    "prim_infeas_cer": packed.PRIMAL_INFEASIBLE,
    "dual_infeas_cer": packed.DUAL_INFEASIBLE,
    "prim_illposed_cer": packed.STALLED,
    "dual_illposed_cer": packed.STALLED,
    "prim_feas": packed.STALLED,
    "dual_feas": packed.STALLED,
    "prim_and_dual_feas": packed.STALLED,
    "unknown": packed.STALLED,
}
"""By `solsta`."""
EARLY_STOPS = {
    "trm_max_time": packed.OUT_OF_TIME,
    "trm_user_callback": packed.INTERRUPTED,
    "err_space": packed.OUT_OF_MEMORY,
}
"""By `rescode`. After any other termination code, the solution's status decides."""


def solve(program: Program, settings: Settings) -> Solution:
    """The measured solution of a program."""
    return solve_with(MOSEK, _answer, program, settings)


def _answer(program: Packed, tolerance: float, budget: Budget) -> Answer:
    try:
        with mosek.Task() as task, deferred_interrupt() as pressed:
            _state(task, program)
            _configure(task, tolerance, budget.left)
            task.set_Progress(lambda _: int(pressed.is_set()))
            return _read_answer(task, program, task.optimize())
    except mosek.Error as error:
        code = _name(error.errno)
        cause = " ".join(str(error.msg).split())
        if code in EARLY_STOPS:
            return Answer(EARLY_STOPS[code])
        if "licens" in code or code == "err_flexlm":
            raise InputError(
                "MOSEK has no usable licence. Put one in ~/mosek/mosek.lic, or use the solver "
                f"auto, which needs none. MOSEK says: {cause}"
            ) from None
        raise InputError(f"MOSEK refused the program ({code}: {cause})") from None


def _state(task: Any, program: Packed) -> None:
    count = len(program.rhs)
    free = program.free
    scalars = program.scalars
    task.putobjsense(mosek.objsense.minimize)
    task.appendcons(count)
    task.putconboundslice(0, count, [mosek.boundkey.fx] * count, program.rhs, program.rhs)
    if scalars:
        task.appendvars(scalars)
        task.putvarboundsliceconst(0, free, mosek.boundkey.fr, -math.inf, math.inf)
        task.putvarboundsliceconst(free, scalars, mosek.boundkey.lo, 0.0, math.inf)
        task.putcslice(0, scalars, program.cost[:scalars])
        entries = program.matrix[:, :scalars].tocoo()
        task.putaijlist(*np.array(entries.coords, np.int32), entries.data)
    if program.sizes:
        task.appendbarvars(program.sizes)
        # An entry below the diagonal stands for its mirror image too.
        cells = program.cells
        cost = program.cost[scalars:]
        places = np.array([cells.blocks, cells.rows, cells.columns], np.int32)
        used = cost != 0
        task.putbarcblocktriplet(*places.compress(used, axis=1), (cost / cells.weights)[used])
        entries = program.matrix[:, scalars:].tocoo()
        task.putbarablocktriplet(
            entries.row.astype(np.int32),
            *places.take(entries.col, axis=1),
            entries.data / cells.weights[entries.col],
        )


def _configure(task: Any, tolerance: float, seconds: float) -> None:
    task.putintparam(mosek.iparam.log, 0)
    task.putintparam(mosek.iparam.num_threads, thread_count())
    task.putintparam(mosek.iparam.intpnt_basis, mosek.basindtype.never)
    for optimizer in ("intpnt_tol", "intpnt_co_tol"):  # for linear and for conic programs
        for measure in ("pfeas", "dfeas", "rel_gap"):
            parameter = getattr(mosek.dparam, f"{optimizer}_{measure}")
            task.putdouparam(parameter, tolerance)
    if math.isfinite(seconds):
        task.putdouparam(mosek.dparam.optimizer_max_time, max(seconds, 0.0))


def _read_answer(task: Any, program: Packed, termination: Any) -> Answer:
    interior = mosek.soltype.itr
    early_stop = EARLY_STOPS.get(_name(termination))
    if not task.solutiondef(interior):
        return Answer(early_stop or packed.STALLED)
    verdict = early_stop or STATUSES.get(_name(task.getsolsta(interior)), packed.STALLED)
    blocks = [task.getbarxj(interior, block) for block in range(len(program.sizes))]
    primal = np.concatenate([task.getxx(interior) if program.scalars else [], *blocks])
    primal[program.scalars :] *= program.cells.weights
    iterations = task.getintinf(mosek.iinfitem.intpnt_iter)
    return Answer(verdict, primal, np.array(task.gety(interior)), iterations)


def _name(member: Any) -> str:
    return str(member).rpartition(".")[2]
