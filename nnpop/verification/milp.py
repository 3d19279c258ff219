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
from nnpop.formulations.circuit import Circuit, circuit_within
from nnpop.formulations.lift import centred
from nnpop.formulations.neuron_shapes import neuron_corners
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
    equations: int
    """This many of the first rows hold with equality."""
    lengths: tuple[int, int, int, int, int]
    """Of dx, the neurons' w, the share of each piece, a binary for each kink, and the margin."""

    def solve(self, seconds: float) -> Any:
        from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import

        ends = [[-1, -np.inf, 0, 0, -np.inf], [1, np.inf, 1, 1, np.inf]]
        floors = np.where(np.arange(len(self.limits)) < self.equations, self.limits, -np.inf)
        with silenced():
            return milp(
                np.repeat([0, 0, 0, 0, 1], self.lengths),
                constraints=LinearConstraint(self.rows, floors, self.limits),
                integrality=np.repeat([0, 0, 0, 1, 0], self.lengths),
                bounds=Bounds(*np.repeat(ends, self.lengths, axis=1)),
                options={"time_limit": min(max(seconds, 1e-3), 1e9), "mip_rel_gap": _RELATIVE_GAP},
            )


def solve_milp(progress: QueryProgress, clause: int, budget: Budget) -> None:
    """Offer the minimiser of one clause's margin as an input, and its optimum as an estimate."""
    query = progress.query
    is_linear = all(each.is_piecewise_linear for each in query.model.activations)
    if not query.domain.is_box or not is_linear:
        raise InputError(
            "the method milp takes ReLUs and other piecewise linear activations, on a box or an "
            "l-inf ball"
        )
    checkpoint()
    model = query.clauses.only([clause]).model
    circuit = centred(circuit_within(model, progress.bounds), query.domain)
    entries = int(np.count_nonzero(circuit.inner.mid))
    checkpoint(0.0, _BYTES_PER_ENTRY * entries, "the mixed-integer program")
    # HiGHS drops small coefficients, and its gap is in absolute terms too.
    outer = circuit.outer.mid.copy()
    offset = outer[:, 0].max()
    outer[:, 0] -= offset
    unit = np.abs(outer[:, 1:]).max(initial=0) or 1.0
    corners = neuron_corners(model, circuit, progress.bounds)
    found = _solved(_incremental(circuit, *corners, outer / unit), budget)
    if found.success:
        progress.note_estimate(float(offset + unit * found.fun))
    if found.status == _OUT_OF_TIME:
        progress.note_stop(Stopped.TIME_LIMIT)
    if found.x is not None:
        progress.offer_points(
            query.domain.nearest(query.domain.at(found.x[None, : circuit.inputs]))
        )


def _incremental(circuit: Circuit, points: Floats, values: Floats, outer: Floats) -> _Program:
    """Each neuron goes some share along each piece of its graph, and ends one before the next."""
    count = len(circuit.neurons)
    owners, positions = np.nonzero(np.diff(points, axis=1))
    pieces = len(owners)
    lengths, rises = (
        sparse.csr_array(
            (np.diff(each, axis=1)[owners, positions], (owners, np.arange(pieces))), (count, pieces)
        )
        for each in (points, values)
    )
    before = np.flatnonzero(np.diff(owners) == 0)
    shares = sparse.eye_array(pieces, format="csr")
    kinks = sparse.eye_array(len(before))
    given = sparse.eye_array(count, circuit.inputs + count, k=circuit.inputs)
    blocks = [
        [sparse.csr_array(circuit.inner.mid[:, 1:]), -lengths, None, None],
        [given, -rises, None, None],
        [None, -shares[before], kinks, None],  # a kink is passed only after the piece before it
        [None, shares[before + 1], -kinks, None],  # and only then the next piece begins
        [sparse.csr_array(outer[:, 1:]), None, None, -np.ones((len(outer), 1))],
    ]
    starts = points[:, 0] - circuit.inner.mid[:, 0]
    limits = np.concatenate([starts, values[:, 0], np.zeros(2 * len(before)), -outer[:, 0]])
    sizes = circuit.inputs, count, pieces, len(before), 1
    return _Program(sparse.block_array(blocks, format="csr"), limits, 2 * count, sizes)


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
