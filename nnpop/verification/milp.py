"""The exact mixed-integer program, by HiGHS. Its optimum is an estimate, and proves nothing."""

import os
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
from scipy import sparse

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.runtime.budget import Budget, Stopped, checkpoint
from momentsos.runtime.native_output import silenced
from momentsos.runtime.processes import ThreadPools
from nnpop.formulations.circuit import circuit_of, model_slopes
from nnpop.formulations.lift import centred
from nnpop.verification.progress import QueryProgress

_RELATIVE_GAP = 1e-7
_SMALL_ENTRIES = 100_000
_SECONDS_HERE = 1.0
"""HiGHS cannot be interrupted. So a small program gets this long here, and then a child process."""
_BYTES_PER_ENTRY = 400
"""HiGHS holds several copies of the matrix."""
_POLL_SECONDS = 0.05
_OUT_OF_TIME = 1
"""The status by which SciPy reports a limit."""
_CHILDREN = ThreadPools(idle_seconds=10)


@dataclass(frozen=True)
class _Program:
    """Minimise the last variable, subject to rows @ variables <= limits."""

    rows: sparse.csr_array
    limits: Floats
    lengths: tuple[int, int, int, int]
    """Of dx, the values z, a binary d for each unstable ReLU, and the margin."""

    def solve(self, seconds: float) -> Any:
        from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import

        ends = np.repeat([[-1, 0, 0, -np.inf], [1, np.inf, 1, np.inf]], self.lengths, axis=1)
        with silenced():
            return milp(
                np.repeat([0, 0, 0, 1], self.lengths),
                constraints=LinearConstraint(self.rows, ub=self.limits),
                integrality=np.repeat([0, 0, 1, 0], self.lengths),
                bounds=Bounds(*ends),
                options={"time_limit": min(max(seconds, 1e-3), 1e9), "mip_rel_gap": _RELATIVE_GAP},
            )


def solve_milp(progress: QueryProgress, clause: int, budget: Budget) -> None:
    """Offer the minimiser of one clause's margin as an input, and its optimum as an estimate."""
    query = progress.query
    if not query.domain.is_box or not all(each.is_relu for each in query.model.activations):
        raise InputError("the method milp takes ReLUs, on a box or an l-inf ball")
    checkpoint()
    model = query.clauses.only([clause]).model
    circuit = centred(circuit_of(model, model_slopes(model, progress.bounds)), query.domain)
    lower, upper = circuit.of_neurons(progress.bounds[:-1])
    constants, weights = np.hsplit(circuit.inner.mid, [1])
    count = len(circuit.neurons)
    checkpoint(
        0.0, 2 * _BYTES_PER_ENTRY * int(np.count_nonzero(weights)), "the mixed-integer program"
    )
    # HiGHS drops small coefficients, and its gap is in absolute terms too.
    outer = circuit.outer.mid
    offset = outer[:, 0].max()
    unit = np.abs(outer[:, 1:]).max(initial=0) or 1.0
    values = sparse.eye_array(count, circuit.inputs + count, k=circuit.inputs)
    excess = sparse.csr_array(weights) - values
    blocks = [
        [excess, None, None],  # a <= z
        [-excess, sparse.diags_array(-lower), None],  # z <= a - l (1 - d)
        [values, sparse.diags_array(-upper), None],  # z <= u d
        [sparse.csr_array(outer[:, 1:] / unit), None, -np.ones((len(outer), 1))],
    ]
    limits = -constants[:, 0], constants[:, 0] - lower, 0 * lower, (offset - outer[:, 0]) / unit
    rows = sparse.block_array(blocks, format="csr")
    found = _solved(
        _Program(rows, np.concatenate(limits), (circuit.inputs, count, count, 1)), budget
    )
    if found.success:
        progress.note_estimate(float(offset + unit * found.fun))
    if found.status == _OUT_OF_TIME:
        progress.note_stop(Stopped.TIME_LIMIT)
    if found.x is not None:
        progress.offer_points(
            query.domain.nearest(query.domain.at(found.x[None, : circuit.inputs]))
        )


def _solved(program: _Program, budget: Budget) -> Any:
    """A child that overruns the time or the memory is killed by the exception that says so."""
    if program.rows.nnz <= _SMALL_ENTRIES:
        is_last_try = not budget.allows(2 * _SECONDS_HERE)
        found = program.solve(budget.left if is_last_try else _SECONDS_HERE)
        if found.status != _OUT_OF_TIME or is_last_try:
            return found
    with _CHILDREN.borrowed(1, 1) as pool:
        child = psutil.Process(pool.call(_loaded_process))
        at_start = child.memory_info().rss
        future = pool.submit(program.solve, budget.left)
        while wait([future], _POLL_SECONDS).not_done:
            checkpoint(0.0, child.memory_info().rss - at_start, "the mixed-integer program")
        return future.result()


def _loaded_process() -> int:
    """The id of the calling process, once it has loaded the solver."""
    import scipy.optimize  # noqa: F401

    return os.getpid()
