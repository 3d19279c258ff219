"""Running a solver until its status passes the check, or nothing is left to try."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from momentsos.runtime.budget import UNAFFORDABLE, Stopped
from momentsos.sdp.program import COST, Program
from momentsos.sdp.solution import Settings, Solution, SolverStatus, Start
from momentsos.sdp.solver import Solver
from momentsos.sdp.statuses.optimality import checked_optimum
from momentsos.sdp.statuses.rays import has_dual_ray, has_primal_ray
from momentsos.sdp.transforms.entries import ProgramEntries
from momentsos.sdp.transforms.equilibration import Units

_WIDE_SPREAD = 4
_EXTREME_SPREAD = 32
"""From the first `Units.spread` on, natural units are tried too, and from the second, first.
Stray tiny entries distort them, so the units of most files are the better ones."""
_TIGHTENING = 1e-4
"""A claim that fails the check is tried again at this share of the tolerance."""
_RAY_CHECKS = {
    SolverStatus.PRIMAL_INFEASIBLE: has_dual_ray,
    SolverStatus.DUAL_INFEASIBLE: has_primal_ray,
}


def solve_checked(solver: Solver, program: Program, settings: Settings) -> Solution:
    """As `Solver.run`, but a status other than `inaccurate` has been checked against the data.

    The solver has the program as written and in its natural units. If it claims what the check
    refutes, it runs to a tighter tolerance, and then with a margin that keeps S inside the cone.
    """
    attempts = _Attempts(program, solver, settings)
    try:
        attempts.settle(settings)
    except (*UNAFFORDABLE, KeyboardInterrupt) as error:
        if attempts.best is None:
            raise
        return replace(attempts.best, stopped=Stopped.by(error))
    assert attempts.best is not None
    return attempts.best


class _Attempts:
    def __init__(self, program: Program, solver: Solver, settings: Settings) -> None:
        self._program = program
        self._solver = solver
        self.tolerance = max(solver.tolerance(settings), settings.acceptable_error)
        entries = ProgramEntries.of(program)
        self._natural = Units.natural(entries)
        self._entries = self._natural.scaled_entries(entries)
        self._outcomes: list[Solution] = []
        self.best: Solution | None = None
        self.refuted: tuple[Units, Solution] | None = None
        """The most nearly true claim that failed the check, in the solver's units."""

    def settle(self, settings: Settings) -> None:
        if any(self.is_settled_by(units, settings) for units in self.choices_of_units()):
            return
        if self.refuted is None:
            return
        units, claimed = self.refuted
        tight = replace(settings, tolerance=_TIGHTENING * self._solver.tolerance(settings))
        if claimed.status is not SolverStatus.OPTIMAL:
            tight = replace(tight, ray_tolerance=_TIGHTENING * tight.ray_tolerance)
            self.is_settled_by(units, tight)
            return
        if self._solver.resumes:
            tight = replace(tight, start=Start(claimed.factors, claimed.dual))
        if not self.is_settled_by(units, tight):
            trace = sum(float(np.square(factor).sum()) for factor in claimed.factors)
            margin = self.tolerance * abs(claimed.primal_value) / (trace or 1.0)
            # The margin must exceed the solver's error, which for `splitting` is the tolerance.
            self.is_settled_by(units, tight if self._solver.resumes else settings, margin)

    def choices_of_units(self) -> list[Units]:
        natural = self._natural
        written = natural - natural
        if natural.spread >= _EXTREME_SPREAD or natural.largest >= _EXTREME_SPREAD:
            return [natural, written]
        return [written, natural] if natural.spread >= _WIDE_SPREAD else [written]

    def is_settled_by(self, units: Units, settings: Settings, margin: float = 0.0) -> bool:
        """Runs the solver once. True if its status stands, or if it was cut short."""
        program = _with_margin(units.scaled_program(self._program), margin)
        claimed = self._solver.run(program, self._monitored(settings, units))
        if self.best is None:  # in case the check is cut short
            unchecked = replace(claimed, status=SolverStatus.INACCURATE)
            self.best = (-units).scaled_solution(self._program, unchecked)
        natural = (self._natural - units).scaled_solution(self._program, claimed)
        outcome = (-self._natural).scaled_solution(self._program, self._checked(natural))
        if outcome.status is not SolverStatus.INACCURATE:
            self.best = outcome
            return True
        self._outcomes.append(outcome)
        best = min(self._outcomes, key=lambda found: np.nan_to_num(found.error, nan=np.inf))
        is_claim = claimed.status is not SolverStatus.INACCURATE
        if is_claim and (self.refuted is None or best is outcome):
            self.refuted = units, claimed
        was_cut_short = claimed.stopped not in (Stopped.CONVERGED, Stopped.STALLED)
        self.best = replace(best, stopped=claimed.stopped if was_cut_short else Stopped.STALLED)
        return was_cut_short

    def _checked(self, solution: Solution) -> Solution:
        if has_ray := _RAY_CHECKS.get(solution.status):
            if has_ray(self._entries, solution):
                return solution
            return replace(solution, status=SolverStatus.INACCURATE, error=np.inf)
        if solution.stopped is Stopped.STALLED and solution.error <= self.tolerance:
            # It missed only a tightened tolerance.
            solution = replace(solution, status=SolverStatus.OPTIMAL, stopped=Stopped.CONVERGED)
        if solution.status is SolverStatus.OPTIMAL:
            return checked_optimum(self._entries, solution, self.tolerance)
        return solution

    def _monitored(self, settings: Settings, units: Units) -> Settings:
        """The monitor sees solutions in the program's units."""
        monitor = settings.monitor
        if monitor is None:
            return settings

        def in_written_units(current: Callable[[], Solution]) -> bool:
            return monitor(lambda: (-units).scaled_solution(self._program, current()))

        return replace(settings, monitor=in_written_units)


def _with_margin(program: Program, margin: float) -> Program:
    """C less that multiple of the identity."""
    if not margin:
        return program

    lowered = (g.with_diagonal(np.full(g.count, COST), -margin) for g in program.groups)

    return replace(program, groups=tuple(lowered))
