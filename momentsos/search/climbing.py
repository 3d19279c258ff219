"""The automatic strategy: which relaxation or tightening step comes next."""

import math
from contextlib import suppress

import numpy as np

from momentsos.algebra.monomials import MAX_DEGREE
from momentsos.errors import TooLargeError
from momentsos.proof.certificate import Selection
from momentsos.relaxation.plan import Choice, Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.runtime.budget import Stopped
from momentsos.search.ladder import CHEAP, Ladder
from momentsos.search.narrowing import (
    cutoff_above,
    narrowed,
    narrowing_seconds,
    recentred,
    sides_of,
    with_more_integers,
)
from momentsos.search.proving import Outcome
from momentsos.search.refining import adaptive_rounds, product_rounds, takes_products
from momentsos.search.run import Run, Stop

_PATIENCE = 3
"""Orders in a row that gain nothing, after which the climb has stalled."""
_MOST_NARROWINGS = 12


class Climb:
    """A step that finishes the run raises `Stop`."""

    def __init__(self, run: Run) -> None:
        self.run, self.options, self.ladder = run, run.options, Ladder(run.planner)
        self.narrowings = 0
        self.solved: list[Relaxation] = []
        """On the present box, from weak to strong."""

    def __call__(self) -> Stopped:
        run, order, idle = self.run, self.run.planner.first_order, 0
        self._without_high_degrees()
        while order <= MAX_DEGREE // 2:
            before, outcome = self._standing(), self._solve(order)
            following = self.ladder.closer_seconds(self.ladder.complete(order + 1))
            budget = following / 5 if following < self.options.seconds else math.inf
            if following > CHEAP and not run.ledger.is_closed and takes_products(outcome):
                outcome = run.adapt(product_rounds(run.planner, outcome), outcome, budget)[0]
                run.stop_if_finished()
                self.solved.append(outcome.relaxation)
            if self._narrow(outcome, following):
                order = run.planner.first_order
                continue
            if self.ladder.is_worth_dense(
                outcome.relaxation.choice, min(following, self.options.seconds / 2)
            ):
                outcome = run.attempt(self.ladder.built(Choice(order, "dense")))
                run.stop_if_finished()
            if following > CHEAP and not run.ledger.is_closed:
                with suppress(TooLargeError):
                    rounds = adaptive_rounds(run.planner, outcome, run.deadline)
                    if run.adapt(rounds, outcome, budget)[1] is Stopped.TIME_LIMIT:
                        return Stopped.TIME_LIMIT
                run.stop_if_finished()
            idle = 0 if self._has_gained(before) else idle + 1
            if idle >= _PATIENCE + 2 * run.ledger.is_closed or self.options.is_order_1_only:
                break
            order += 1
        return Stopped.STALLED

    def _solve(self, order: int) -> Outcome:
        for rung in self.ladder.rungs(order):
            self._require_time(rung)
            relaxation = self.ladder.built(rung) if isinstance(rung, Choice) else rung
            outcome = self.run.attempt(relaxation)
            self.run.stop_if_finished()
            if isinstance(rung, Choice):
                self.solved.append(relaxation)
        return outcome

    def _without_high_degrees(self) -> None:
        """Constraints that alone force a costly order are often slack, as in power flow."""
        planner = self.run.planner
        problem, order = planner.problem, planner.first_order - 1
        if not order or self.ladder.seconds(self.ladder.complete(order + 1)) <= CHEAP:
            return
        objective, *constraints = (part.simplified.degrees for part in problem.parts)
        order = max(1, (int(objective[0]) + 1) // 2)
        if order == planner.first_order or self.options.structure != "auto":
            return
        kept = Selection(*(np.flatnonzero(degrees <= 2 * order) for degrees in constraints))
        fewer = Planner(planner.derivation.then(kept), self.options, planner.presolve)
        if len(fewer.problem.occurring) == len(problem.occurring):
            choice = Ladder(fewer).complete(max(order, fewer.first_order))
            self.run.attempt(fewer.plan(choice).noted("without the constraints of higher degree"))
            self.run.stop_if_finished()

    def _narrow(self, last: Outcome, following: float) -> bool:
        """By propagation; or by solving, if that is quicker than the next order or the last solve
        was too inaccurate for its value to be proved."""
        run, best = self.run, self.run.ledger.best
        is_allowed = self.options.presolve and not self.options.is_order_1_only
        if not is_allowed or self.narrowings == _MOST_NARROWINGS or run.ledger.is_closed:
            return False
        if not len(sides_of(run.planner.problem)) and not run.planner.derivation.relaxed_integers:
            return False
        cutoff, planner = None, None
        if best:
            cutoff = cutoff_above(best.highest_cost, run.ledger.scale)
            planner = with_more_integers(run.planner, cutoff) or narrowed(run.planner, cutoff)
        has_failed = not last.is_accurate or not run.ledger.is_near(last.estimate)
        if best and has_failed and not planner and not last.is_unbounded:
            planner = recentred(run.planner, best.working)
        budget = min(max(following / 2, 3 * CHEAP * has_failed), run.left / 3)
        for relaxation in reversed([] if planner or last.is_unbounded else self.solved):
            if narrowing_seconds(relaxation) < budget:
                run.stage = "narrowing the box"
                with suppress(TooLargeError):
                    planner = narrowed(run.planner, cutoff, (relaxation, run.prover))
                break
        if planner is not None:
            run.adopt(planner)
            self.ladder, self.solved, self.narrowings = Ladder(planner), [], self.narrowings + 1
        return planner is not None

    def _require_time(self, rung: Relaxation | Choice) -> None:
        """The first relaxation is always started, as any iterate gives a bound."""
        seconds = self.ladder.seconds(rung) if isinstance(rung, Choice) else rung.seconds
        if self.run.findings.last is not None and seconds > self.run.left:
            if isinstance(rung, Choice):
                self.run.planner.require_fit(rung)
            self.run.findings.next_seconds = seconds
            raise Stop(Stopped.TIME_LIMIT)

    def _standing(self) -> tuple[float, float]:
        last = self.run.findings.last
        estimate = last.estimate if last and last.is_accurate else None
        return self.run.ledger.least_cost, -math.inf if estimate is None else estimate

    def _has_gained(self, before: tuple[float, float]) -> bool:
        tolerance, scale = self.options.gap_tolerance / 10, self.run.ledger.scale
        return any(
            new > old and new - old > tolerance * scale.of_estimate(new)
            for old, new in zip(before, self._standing(), strict=True)
        )
