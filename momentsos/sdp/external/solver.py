"""Running an outside solver, and measuring its answer instead of taking its word."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import partial

import numpy as np

from momentsos.arrays import Floats
from momentsos.linalg.batched import nearest_root
from momentsos.linalg.devices import norm
from momentsos.runtime.budget import Budget, OutOfTimeError, Stopped, current_budget
from momentsos.runtime.native_output import silenced
from momentsos.runtime.processes import ThreadPools
from momentsos.runtime.steps import checkpoint_if_large
from momentsos.runtime.threads import awaited, thread_count
from momentsos.sdp.choice import require_memory
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.external.packed import (
    DUAL_INFEASIBLE,
    OUT_OF_TIME,
    PRIMAL_INFEASIBLE,
    SOLVED,
    STALLED,
    Answer,
    Packed,
    Verdict,
)
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution, wrapping_up
from momentsos.sdp.solver import Solver
from momentsos.sdp.transforms.face import Face
from momentsos.sdp.transforms.packing import Packing

_CLAIMED_RAY_ERROR = 1e-6
"""The relative residual up to which a ray is accepted, if the solver says that it is one."""
_LEAST_TOLERANCE = 1e-13
"""Double precision allows no less."""
_LONGEST_IN_PROCESS = 5.0
"""Estimated seconds. An iteration of a longer run would be a noticeable wait."""
_WORKER_SHARE = 0.8
_START_SECONDS = 1.0
"""A worker is told to stop after that share of the time, less its start, so as not to be killed."""
_WORKERS = ThreadPools(idle_seconds=300)


Adapter = Callable[[Packed, float, Budget], Answer]
"""Solves a packed program to a tolerance."""


def solve_with(
    solver: Solver,
    adapter: Adapter,
    program: Program,
    settings: Settings,
    *,
    needs_worker: bool = False,
) -> Solution:
    """Solve on the face, as these solvers too lose accuracy without an interior.

    They cannot be stopped within an iteration, so a long run goes to a process that can be killed.
    """
    face = Face(program)
    sizes = Dimensions.of(face.program)
    if face.is_proper:  # it has new factors
        require_memory(solver, sizes, settings.budget, "the program", "Try a smaller one.")
    finishing = solver.finishing_seconds(sizes)
    checkpoint_if_large(2 * finishing, 0.0, "a first iteration")
    is_long = solver.seconds(sizes) > _LONGEST_IN_PROCESS
    call = partial(_in_worker if needs_worker or is_long else _in_this_process, adapter)
    budget = settings.budget.child(settings.budget.left - finishing)
    solution = _solve(call, face.program, solver.tolerance(settings), settings, budget)
    with wrapping_up(settings.budget, solution.stopped):
        return face.restore(solution)


def _in_this_process(adapter: Adapter, packed: Packed, tolerance: float, seconds: float) -> Answer:
    with silenced():
        return adapter(packed, tolerance, current_budget().child(seconds))


def _in_worker(adapter: Adapter, packed: Packed, tolerance: float, seconds: float) -> Answer:
    if not seconds:
        return Answer(OUT_OF_TIME)
    work = partial(_in_this_process, adapter, packed, tolerance)
    try:
        with _WORKERS.borrowed(1, thread_count()) as worker:
            return awaited(worker.submit(work, _WORKER_SHARE * seconds - _START_SECONDS))
    except (OutOfTimeError, KeyboardInterrupt) as error:
        return Answer(STALLED._replace(stopped=Stopped.by(error)))
    except BrokenExecutor:
        return Answer(STALLED)


def _solve(
    call: Callable[[Packed, float, float], Answer],
    program: Program,
    wanted: float,
    settings: Settings,
    budget: Budget,
) -> Solution:
    packing = Packing(program)
    packed = Packed.of(packing)
    unmet = packing.unmet
    if unmet.any():  # a constraint 0 = b is a ray by itself
        return _Measured(packing, Answer(STALLED)).solution(PRIMAL_INFEASIBLE, np.sign(unmet))
    if not all(np.isfinite(data).all() for data in (packed.matrix.data, packed.rhs, packed.cost)):
        return _Measured(packing, Answer(STALLED)).solution(STALLED, np.zeros(len(unmet)))

    def attempt(tolerance: float) -> _Measured:
        with budget.applied():
            answer = call(packed, max(tolerance, _LEAST_TOLERANCE), budget.left)
        is_void = answer.primal is None and answer.verdict.stopped.is_cut_short
        with wrapping_up(settings.budget.child(0.0 if is_void else None), answer.verdict.stopped):
            return _Measured(packing, answer)

    best = last = attempt(wanted)
    # The solver judged in scaled units, in which a value near 0 hides an error that matters.
    if best.answer.verdict == SOLVED and best.error > max(settings.acceptable_error, wanted):
        last = attempt(wanted * wanted / best.error)
        best = min(best, last, key=lambda measured: measured.error)
    verdict = best.verdict(settings, wanted)
    if not last.ran_to_its_end:
        verdict = verdict._replace(stopped=last.answer.verdict.stopped)
    return best.solution(verdict, packing.unscaled_dual(best.dual))


class _Measured:
    """An answer in scaled units, with its blocks projected on the cone."""

    def __init__(self, packing: Packing, answer: Answer) -> None:
        self.packing = packing
        self.answer = answer
        primal, self.dual = _own_point(packing, answer.primal, answer.dual)
        self.factors = [nearest_root(stack) for stack in packing.stacks(primal)]
        self.free = primal[: packing.free]
        primal = packing.joined([factor @ factor.mT for factor in self.factors], self.free)
        self.applied = packing.matrix @ primal
        self.combined = packing.matrix.T @ self.dual
        self.cost = float(packing.cost @ primal)
        self.gain = float(packing.rhs @ self.dual)
        unit = packing.rhs_scale * packing.cost_scale
        self.values = [unit * value + packing.program.offset for value in (self.cost, self.gain)]
        residual = self.applied - packing.rhs
        slack = packing.cost - self.combined
        violation = self._outside_cone(slack)
        # The parts of the gap can cancel while both objectives are far from the optimum.
        gap = np.abs([primal @ (slack - violation), primal @ violation, self.dual @ residual]).sum()
        errors = [
            norm(residual) / max(1.0, norm(packing.rhs)),
            norm(violation) / max(1.0, norm(packing.cost)),
            unit * gap / max(min(map(abs, self.values)), min(1.0, unit)),
        ]
        self.error = float(np.max(errors))

    @property
    def ran_to_its_end(self) -> bool:
        return self.answer.verdict.stopped in (Stopped.CONVERGED, Stopped.STALLED)

    def verdict(self, settings: Settings, wanted: float) -> Verdict:
        if self.error <= max(settings.acceptable_error, wanted):
            return SOLVED
        for ray, residual, progress in (
            (PRIMAL_INFEASIBLE, lambda: self._outside_cone(-self.combined), self.gain),
            (DUAL_INFEASIBLE, lambda: self.applied, -self.cost),
        ):
            tolerance = _CLAIMED_RAY_ERROR if self.answer.verdict == ray else settings.ray_tolerance
            if progress > 0 and norm(residual()) < tolerance * progress:
                return ray
        return STALLED

    def solution(self, verdict: Verdict, dual: Floats) -> Solution:
        scale = self.packing.rhs_scale
        return Solution(
            status=verdict.status,
            stopped=verdict.stopped,
            factors=tuple(scale**0.5 * factor for factor in self.factors),
            free=scale * self.free,
            dual=dual,
            primal_value=self.values[0],
            dual_value=self.values[1],
            error=self.error,
            iterations=self.answer.iterations,
        )

    def _outside_cone(self, slack: Floats) -> Floats:
        """What is left of a slack of (D) after its projection on the cone is taken away."""
        if not np.isfinite(slack).all():
            return slack
        roots = [nearest_root(-stack) for stack in self.packing.stacks(slack)]
        return self.packing.joined([-root @ root.mT for root in roots], slack[: self.packing.free])


def _own_point(
    packing: Packing, primal: Floats | None, dual: Floats | None
) -> tuple[Floats, Floats]:
    """Without t. Identity blocks and zeros stand in for what is missing or not finite."""
    if primal is None or not np.isfinite(primal).all():
        stacks = [np.tile(np.eye(g.size), (g.count, 1, 1)) for g in packing.program.groups]
        primal = packing.joined(stacks, np.zeros(packing.free))
    elif not len(packing.rhs):
        primal = np.delete(primal, packing.free)
    if dual is None or not np.isfinite(dual).all():
        dual = np.zeros(len(packing.rhs))
    return primal, dual[: len(packing.rhs)]
