"""The state of a run, and its one loop: solve a relaxation, prove its bound, seek points."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from momentsos import sdp
from momentsos.errors import TooLargeError
from momentsos.heuristics.feasibility import Judge
from momentsos.heuristics.search import PointSearch
from momentsos.model.problem import Problem
from momentsos.options import Options
from momentsos.proof.certificate import Certificate, Identity
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.results.result import Progress, Result
from momentsos.runtime.budget import Stopped
from momentsos.search.ledger import Ledger, gap_scale
from momentsos.search.points import Scout
from momentsos.search.proving import Outcome, Prover
from momentsos.search.refining import Rounds
from momentsos.search.reporting import Findings, make_result

_ROUND_PATIENCE = 8
_LEAST_ROUND_GAIN = 0.01
"""Adaptive rounds have stalled when that many close less than this share of the gap."""
_LONG = 3.0
"""Before a solve of this many seconds, find a point, so that progress has a gap to show."""
_RESERVE, _MOST_RESERVE = 0.06, 10.0
"""The share of the time limit, and the most seconds, kept for the last proof and the last point."""


class Stop(Exception):  # noqa: N818
    def __init__(self, reason: Stopped) -> None:
        self.reason = reason


class Run:
    def __init__(self, problem: Problem, options: Options) -> None:
        self.start, self.options = time.monotonic(), options
        self.deadline = (
            self.start + options.seconds - min(_RESERVE * options.seconds, _MOST_RESERVE)
        )
        planner = Planner.of(problem, options)
        frame = planner.derivation.frame
        scale = gap_scale(problem, frame)
        self.ledger = Ledger(problem, frame, scale, options.gap_tolerance)
        self.findings, self.stage = Findings(seeks_points=options.points), ""
        self.interim = Ledger(problem, frame, scale, options.gap_tolerance)
        defaults = sdp.Settings()
        settings = sdp.Settings(
            interior_tolerance=min(defaults.interior_tolerance, options.gap_tolerance / 1000),
            lowrank_tolerance=min(defaults.lowrank_tolerance, options.gap_tolerance / 10),
            arrow_tolerance=min(defaults.arrow_tolerance, options.gap_tolerance / 3),
            splitting_tolerance=min(3e-6, options.gap_tolerance / 3),
            value_size=scale.for_solver,
            device=options.device,
            goal=math.inf if options.target is None else problem.sense.sign * options.target,
            deadline=self.deadline,
            seed=options.seed,
        )
        self.prover = Prover(settings, self._report, scale.of_estimate)
        self.adopt(planner)

    def adopt(self, planner: Planner) -> None:
        """Go on in its working variables."""
        self.planner, options, ledger, findings = planner, self.options, self.ledger, self.findings
        frame = planner.derivation.frame
        for points in (ledger.candidates, findings.minimizers):
            points[:] = [replace(own, working=frame.placed(own.coordinates)) for own in points]
        judge = Judge(ledger.problem, frame, options.feasibility_tolerance)
        grace = max(0.2, min(_RESERVE * options.seconds, _MOST_RESERVE) / 3)
        search = PointSearch(
            planner.problem, judge, ledger.scale, options.seed, self.deadline + grace
        )
        self.scout = Scout(search, ledger, findings, options.minimizers == "all", options.points)

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    def finish(self, strategy: Callable[["Run"], Stopped]) -> Result:
        try:
            stopped = strategy(self)
        except Stop as stop:
            stopped = stop.reason
        except KeyboardInterrupt:
            stopped = Stopped.INTERRUPTED
        except TooLargeError:
            if self.findings.last is None:
                raise
            stopped = Stopped.MEMORY
        if stopped in (Stopped.TIME_LIMIT, Stopped.INTERRUPTED):
            self.ledger.record(self.interim.certificate)
        # The box alone can prove more than an early iterate, and is exact for a constant.
        is_early = (
            stopped in (Stopped.TIME_LIMIT, Stopped.INTERRUPTED) and self.findings.is_unfinished
        )
        if is_early or not self.planner.problem.objective.flat.terms.degree:
            self.ledger.record(self.planner.derivation.prove_bound(Identity((), ())))
        self.scout.list_minimizers(may_search=stopped is not Stopped.INTERRUPTED)
        seconds = time.monotonic() - self.start
        return make_result(self.ledger, self.findings, stopped, seconds)

    def solve_all(self, rounds: Rounds) -> Stopped:
        outcome = self.attempt(next(rounds))
        with suppress(StopIteration):
            while not self._is_finished():
                outcome = self.attempt(rounds.send(outcome), outcome)
        return outcome.stopped

    def adapt(self, rounds: Rounds, outcome: Outcome, budget: float) -> tuple[Outcome, Stopped]:
        """Tighten until the gap closes or stalls, or the estimated seconds pass `budget`."""
        costs, began = [self.ledger.least_cost], time.monotonic()
        if outcome.seconds > self.left:
            return outcome, Stopped.TIME_LIMIT
        relaxation = None if self._is_finished() else next(rounds, None)
        while relaxation is not None and (budget := budget - relaxation.seconds - 0.05) > 0:
            if relaxation.seconds > self.left:
                self.findings.next_seconds = relaxation.seconds
                return outcome, Stopped.TIME_LIMIT
            number = len(costs)
            # Points are sought in rounds 1, 2, 4 and so on, each time for longer.
            outcome = self.attempt(relaxation, outcome, effort=number * (number.bit_count() == 1))
            costs.append(self.ledger.least_cost)
            if self._is_finished() or number == self.options.rounds:
                break
            if self._have_stalled(costs):
                return outcome, Stopped.STALLED
            now = time.monotonic()
            if 2 * now - began > self.deadline:
                return outcome, Stopped.TIME_LIMIT
            began = now
            try:
                relaxation = rounds.send(outcome)
            except StopIteration:
                break
        if len(costs) > 1 and not self._is_finished():
            self.scout.look(outcome)
        return outcome, Stopped.CONVERGED

    def _have_stalled(self, costs: list[float]) -> bool:
        if len(costs) <= _ROUND_PATIENCE:
            return False
        best, gain = self.ledger.best, costs[-1] - costs[-1 - _ROUND_PATIENCE]
        remaining = best.cost - costs[-1] if best else costs[-1] - costs[0]
        return not gain > _LEAST_ROUND_GAIN * remaining

    def attempt(
        self, relaxation: Relaxation, previous: Outcome | None = None, effort: int = 1
    ) -> Outcome:
        self.stage, scout = str(relaxation.choice), self.scout
        effort *= self.options.points
        is_split = relaxation.solver == "splitting"
        is_long = relaxation.seconds > _LONG or (is_split and scout.search.is_spin.all())
        if effort and is_long and not self.findings.last and not scout.search.is_slow:
            scout.look(None)
        best, wants_all = self.ledger.best, self.options.minimizers == "all"
        attained = best.cost if best and is_split and not wants_all else None
        outcome = self.prover.solve(relaxation, previous, self._useful_error(relaxation), attained)
        self.findings.add(outcome, self.ledger.record(outcome.certificate))
        if self.ledger.is_infeasible:
            raise Stop(Stopped.CONVERGED)
        if effort and (attained is None or not self.ledger.is_closed):
            scout.look(outcome, effort)
        if outcome.moments and outcome.relaxation is not relaxation and not outcome.was_cut_short:
            wants_more = self.options.minimizers == "all" or not self._is_finished()
            if effort and wants_more and time.monotonic() + relaxation.seconds < self.deadline:
                scout.look(self.prover.with_all_moments(relaxation))
        self._report(None)
        if outcome.was_cut_short:
            raise Stop(outcome.stopped)
        return outcome

    def _useful_error(self, relaxation: Relaxation) -> float:
        """A long solve of an automatic run need not resolve much less than the objective's step."""
        best, options = self.ledger.best, self.options
        if (
            best is None
            or not options.is_automatic
            or options.minimizers == "all"
            or relaxation.seconds < _LONG
        ):
            return 0.0
        return min(1e-4, 0.02 * self.ledger.scale.step / self.ledger.scale.of_cost(best.cost))

    def stop_if_finished(self) -> None:
        if self._is_finished():
            raise Stop(Stopped.CONVERGED)

    def _is_finished(self) -> bool:
        wants_all = self.options.minimizers == "all" and not self.findings.minimizers_complete
        is_enough = self.ledger.least_cost > self.prover.settings.goal
        return is_enough or (self.ledger.is_closed and not wants_all)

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
                gap=self.ledger.gap(proved),
            )
        )
