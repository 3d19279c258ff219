"""The one loop: solve a relaxation, prove its bound, look for points, and tighten."""

import math
import time
from typing import Any

import numpy as np

from momentsos import sdp
from momentsos.algebra.monomials import MAX_DEGREE
from momentsos.driver.ledger import Ledger
from momentsos.driver.options import Options
from momentsos.driver.planning import Relaxation, first_order, plan, require_problem
from momentsos.driver.proving import Outcome, Prover
from momentsos.driver.reporting import Findings, make_result
from momentsos.errors import InputError, TooLargeError
from momentsos.linalg.threads import one_thread_pool
from momentsos.model.certificate import Certificate
from momentsos.model.moments import MomentTable
from momentsos.model.problem import Problem
from momentsos.model.result import Progress, Result
from momentsos.presolve import presolve
from momentsos.recover.feasibility import Judge
from momentsos.recover.search import PointSearch
from momentsos.stopping import Stopped

_PATIENCE = 3
"""Orders in a row that gain nothing, after which the climb has stalled."""
_LONG = 3.0
"""Before a solve of this many seconds, find a point, so that progress has a gap to show."""
_GRACE = 0.1
"""The share of the time limit by which the search for a point may overrun it."""


def solve(problem: Problem, **options: Any) -> Result:
    """Bound a problem, with proof, and find its best point. The keywords are those of `Options`.

    A time limit or Ctrl-C ends the run with the best result so far.
    """
    require_problem(problem)
    # Overflow shows as a proof that fails or a point that is refused, so it needs no warning.
    with one_thread_pool(), np.errstate(all="ignore"):
        return _Run(problem, Options.of(options)).finish()


class _Run:
    def __init__(self, problem: Problem, options: Options) -> None:
        self.start, self.options = time.monotonic(), options
        self.deadline = self.start + options.seconds
        self.derivation = derivation = presolve(problem, reformulate=options.presolve)
        self.ledger = Ledger(problem, derivation.frame, options.gap_tolerance)
        self.findings, self.stage = Findings(), ""
        self.interim = Ledger(problem, derivation.frame, options.gap_tolerance)
        defaults = sdp.Settings()
        settings = sdp.Settings(
            interior_tolerance=min(defaults.interior_tolerance, options.gap_tolerance / 1000),
            lowrank_tolerance=min(defaults.lowrank_tolerance, options.gap_tolerance / 10),
            deadline=self.deadline,
            seed=options.seed,
        )
        self.prover = Prover(derivation, settings, self._report)
        judge = Judge(problem, derivation.frame, options.feasibility_tolerance)
        grace = max(0.2, _GRACE * options.seconds)
        self.search = PointSearch(derivation.problem, judge, options.seed, self.deadline + grace)

    def finish(self) -> Result:
        try:
            stopped = self._climb()
        except KeyboardInterrupt:
            stopped = Stopped.INTERRUPTED
        if stopped in (Stopped.TIME_LIMIT, Stopped.INTERRUPTED):
            self.ledger.record(self.interim.certificate)
        seconds = time.monotonic() - self.start
        return make_result(self.ledger, self.findings, stopped, seconds)

    def _climb(self) -> Stopped:
        derivation, options = self.derivation, self.options
        order = first_order(derivation.original, derivation.problem, options)
        if derivation.is_contradictory:
            self.ledger.record(derivation.prove_infeasible(None))
            return Stopped.CONVERGED
        relaxation, idle = plan(derivation.problem, order, options), 0
        while True:
            before = self._standing()
            outcome = self._attempt(relaxation)
            if outcome.was_cut_short or not options.is_automatic:
                return outcome.stopped
            if self._is_finished():
                return Stopped.CONVERGED
            idle = 0 if self._has_gained(before) else idle + 1
            if idle >= _PATIENCE + 2 * self.ledger.is_optimal(self.ledger.best):
                return Stopped.STALLED
            following = self._following(relaxation)
            if isinstance(following, Stopped):
                return following
            relaxation = following

    def _following(self, relaxation: Relaxation) -> Relaxation | Stopped:
        """The next relaxation, or the reason why there is none."""
        if 2 * relaxation.order >= MAX_DEGREE:
            return Stopped.STALLED
        try:
            following = plan(relaxation.problem, relaxation.order + 1, self.options)
        except TooLargeError:
            return Stopped.MEMORY
        except InputError:  # the solver that was asked for goes no higher
            return Stopped.STALLED
        if time.monotonic() + following.seconds > self.deadline:
            self.findings.next_seconds = following.seconds
            return Stopped.TIME_LIMIT
        return following

    def _attempt(self, relaxation: Relaxation) -> Outcome:
        self.stage = f"order {relaxation.order}"
        if relaxation.seconds > _LONG and not self.ledger.candidates:
            self._look_for_points(None)
        outcome = self.prover.solve(relaxation)
        self.findings.add(outcome, self.ledger.record(outcome.certificate))
        if self.ledger.is_infeasible:
            return outcome
        self._look_for_points(outcome.moments)
        if outcome.moments and outcome.relaxation is not relaxation and not outcome.was_cut_short:
            wants_more = self.options.minimizers == "all" or not self._is_finished()
            if wants_more and time.monotonic() + relaxation.seconds < self.deadline:
                self._look_for_points(self.prover.with_all_moments(relaxation).moments)
        self._report(None)
        return outcome

    def _look_for_points(self, moments: MomentTable | None) -> None:
        ledger, findings = self.ledger, self.findings
        if moments is not None:
            atoms = self.search.atoms(moments)
            found = [self.search.near(atom) for atom in atoms.points]
            polished = [candidate for candidate in found if candidate]
            ledger.candidates += polished
            estimate = findings.last.estimate if findings.last else None
            attained = [candidate for candidate in polished if ledger.agrees(candidate, estimate)]
            if attained and not findings.minimizers_complete:
                findings.minimizers = self.search.distinct(attained)
                if atoms.flat and len(attained) == len(found):
                    findings.minimizers_complete = self._is_exhaustive(moments)
            if attained and atoms.flat:
                return
        for number, candidate in enumerate(self.search.rounded(moments)):
            ledger.candidates.append(candidate)
            # The mean comes first, and can meet an absolute tolerance without being a minimiser.
            if number and self._gap_is_closed():
                break

    def _is_exhaustive(self, moments: MomentTable) -> bool:
        """Whether the atoms of flat moments are all the minimisers, as far as can be seen.

        Only an accurate interior-point solution has the greatest rank, and so every atom. An atom
        of tiny weight can still hide below the rank threshold, so a search tries to find one.
        """
        last, ledger, frame = self.findings.last, self.ledger, self.derivation.frame
        undetermined = np.delete(frame.scale, self.derivation.problem.occurring).any()
        if self.options.minimizers != "all" or undetermined or not self._gap_is_closed():
            return False
        if not (last and last.is_accurate and last.relaxation.solver == "interior"):
            return False
        ledger.candidates += [*self.search.rounded(moments), *self.search.scattered()]
        rivals = list(filter(ledger.is_optimal, ledger.candidates))
        atoms = self.findings.minimizers
        return all(any(self.search.is_near(rival, atom) for atom in atoms) for rival in rivals)

    def _gap_is_closed(self) -> bool:
        return self.ledger.is_optimal(self.ledger.best)

    def _is_finished(self) -> bool:
        wants_all = self.options.minimizers == "all" and not self.findings.minimizers_complete
        return self.ledger.is_infeasible or (self._gap_is_closed() and not wants_all)

    def _standing(self) -> tuple[float, float]:
        last = self.findings.last
        accurate = last is not None and last.is_accurate
        estimate = last.estimate if last and accurate else None
        return self.ledger.least_cost, -math.inf if estimate is None else estimate

    def _has_gained(self, before: tuple[float, float]) -> bool:
        tolerance = self.options.gap_tolerance / 10
        return any(
            new > old and not math.isclose(new, old, rel_tol=tolerance, abs_tol=tolerance)
            for old, new in zip(before, self._standing(), strict=True)
        )

    def _report(self, certificate: Certificate | None) -> None:
        self.interim.record(certificate)
        self.interim.record(self.ledger.certificate)
        if self.options.progress is None:
            return
        sense, best, proved = self.ledger.problem.sense, self.ledger.best, self.interim.certificate
        self.options.progress(
            Progress(
                stage=self.stage,
                seconds=time.monotonic() - self.start,
                sense=sense,
                bound=proved.bound if proved else None,
                value=sense.sign * best.cost if best else None,
            )
        )
