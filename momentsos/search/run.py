"""One call of `solve`: it has nodes bounded and points sought, and keeps the best of both."""

import math
from contextlib import suppress
from dataclasses import replace

from momentsos.arrays import Floats
from momentsos.errors import TooLargeError
from momentsos.options import Options
from momentsos.relaxation.candidates import Candidates
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.results.result import Result
from momentsos.runtime.budget import UNAFFORDABLE, Budget, Stopped
from momentsos.search import policy
from momentsos.search.exact_faces import ExactFaces
from momentsos.search.forest import Forest
from momentsos.search.node import Goal, Outcome, bound_node
from momentsos.search.points import PointFinder
from momentsos.search.policy import POLICY
from momentsos.search.pop_incumbent import PopIncumbent
from momentsos.search.progress import ProgressReporter
from momentsos.search.rounds import Rounds
from momentsos.search.unboxed import Unboxed
from momentsos.tree.parallel import Crew


class Run:
    """What every strategy works through. Each asks `is_over` after a step."""

    def __init__(self, planner: Planner, options: Options, budget: Budget, crew: Crew) -> None:
        problem = planner.derivation.original
        target = math.inf if options.target is None else problem.sense.sign * options.target
        budget = budget.ending_earlier(policy.report_seconds(budget.total, problem.term_count))
        self.options = options
        self.budget = budget
        self.planner = planner
        self.incumbent = PopIncumbent(
            problem, planner.derivation.frame, options.gap_tolerance, target
        )
        self.points = PointFinder(planner.derivation, self.incumbent, options, budget)
        self.progress = ProgressReporter(options.progress, self.incumbent, budget)
        self.forest = Forest(self.points, self.progress, options, budget, crew)
        self.goal = Goal(options.gap_tolerance, seed=options.seed, device=options.device)
        self.unboxed = Unboxed(self)
        self.faces = ExactFaces(self)
        self.last: Outcome | None = None
        self.reported: Outcome | None = None
        """The outcome with the best bound; while there is none, the last that ran to its end."""
        self.stopped: Stopped | None = None
        """Why the run must end, whatever its strategy would do next."""
        self.deferred_seconds: float | None = None
        """The estimated time of a relaxation that was not started."""

    @property
    def left(self) -> float:
        """The seconds that remain for relaxations."""
        return self.budget.reserving().left

    @property
    def planning_budget(self) -> Budget:
        """For building relaxations. Until one is solved, it leaves time for a cheap answer."""
        return self.budget.share(POLICY.planning_share) if self.last is None else self.budget

    @property
    def has_spare_time(self) -> bool:
        """Whether much is left of a time limit that the user set, and no tree can use it well."""
        is_spare = policy.has_spare_time(self.left, self.options.time_limit)
        return is_spare and (self.last is None or not self.forest.is_ahead)

    @property
    def is_over(self) -> bool:
        """Whether the run must end, or has all that was asked for."""
        wants_more = self.points.wants_all and not self.points.is_complete
        is_enough = self.incumbent.bound > self.incumbent.target
        is_closed = not wants_more and self.incumbent.is_closed
        return self.stopped is not None or is_enough or is_closed

    def adopt(self, planner: Planner) -> None:
        """Go on with the problem of another derivation, such as one on a smaller box."""
        self.planner = planner
        self.points.move_to(planner.derivation)

    def defer(self, seconds: float) -> None:
        """Note that the next relaxation would take longer than the run has."""
        self.deferred_seconds = seconds

    def is_over_before(self, seconds: float) -> bool:
        """Let the trees have their turns before a step of that length. They may end the run."""
        planner = self.planner
        if planner.problem.is_constrained and not planner.problem.is_boxed:
            seconds *= POLICY.solves_without_box
        is_too_wide = (
            planner.is_hermitian and len(planner.problem.occurring) > POLICY.most_for_trees
        )
        self.unboxed.before(seconds)
        if self.unboxed.unbounded:
            return True
        if self.options.is_automatic and not self.points.wants_all and not is_too_wide:
            self.forest.grow_before(min(seconds, self.left))
        if self.incumbent.bound == math.inf:
            self.stopped = Stopped.CONVERGED
        return self.is_over

    def answer_cheaply_first(self, candidates: Candidates) -> None:
        """Find a point before building anything, if the first order may not end in the limit."""
        if self.options.time_limit is None or not self.options.points:
            return
        complete = candidates.complete(self.planner.first_order)
        if candidates.seconds(complete) > self.left:
            with suppress(TooLargeError):  # a refusal must not wait for the search
                self.planner.require_fit(complete)
                self.points.look(None, share=POLICY.first_look_share)

    def solve(
        self, relaxation: Relaxation, previous: Outcome | None = None, effort: int = 1
    ) -> Outcome:
        """Bound a relaxation, and look for points with that effort."""
        self.progress.begin(str(relaxation.choice))
        uses_point = relaxation.chosen_solver.stops_at_attained
        is_spin = self.points.multistart.is_spin.all()
        self._look_before(math.inf if uses_point and is_spin else relaxation.seconds)
        goal = self._goal(relaxation)
        observer = self.progress.observe if self.options.progress else None
        rescue = self.faces.closes_gap
        outcome = bound_node(
            relaxation, goal, self.budget, previous, observer=observer, rescue=rescue
        )
        self._record(outcome)
        if self.incumbent.bound == math.inf:
            self.stopped = Stopped.CONVERGED
            return outcome
        if goal.attained is None or not self.incumbent.is_closed:
            self.points.look(outcome, effort)
        self.unboxed.after_relaxation()
        self.faces.after(outcome)
        if effort and not self.stopped and self._lacks_moments(outcome, relaxation):
            with suppress(*UNAFFORDABLE):
                goal = replace(goal, attained=None, best_point=None, negligible_error=0.0)
                whole = bound_node(
                    relaxation, goal, self.budget, observer=observer, keeps_all_moments=True
                )
                self.points.look(whole)
        self.progress.report()
        if self.budget.is_cancelled:
            self.stopped = Stopped.INTERRUPTED
        elif _is_limit(outcome.stopped):
            self.stopped = outcome.stopped
        return outcome

    def tighten(
        self,
        rounds: Rounds,
        outcome: Outcome,
        *,
        allowance: float = math.inf,
        most: int | None = None,
        may_stall: bool = True,
    ) -> tuple[Outcome, Stopped]:
        """Solve rounds until the gap closes or stalls, or their estimates pass the allowance."""
        bounds = [self.incumbent.bound]
        last_seconds = outcome.seconds
        while not self.is_over and len(bounds) - 1 != most:
            if may_stall and policy.have_stalled(bounds, self.incumbent.cost):
                return outcome, Stopped.STALLED
            if self.is_over_before(0.0):  # choosing a round takes time too
                break
            if self.forest.is_ahead:
                return outcome, Stopped.STALLED
            if last_seconds > self.left:
                return outcome, Stopped.TIME_LIMIT
            began = self.budget.elapsed
            with self.budget.reserving().applied():
                relaxation = rounds.following(outcome)
            if relaxation is None:
                break
            allowance -= relaxation.seconds + POLICY.round_overhead
            if allowance <= 0 or self.is_over_before(relaxation.seconds):
                break
            if not policy.is_worth_starting(
                relaxation.seconds, self.left, is_spare=self.has_spare_time
            ):
                self.defer(relaxation.seconds)
                return outcome, Stopped.TIME_LIMIT
            outcome = self.solve(relaxation, outcome, policy.search_effort(len(bounds)))
            bounds.append(self.incumbent.bound)
            last_seconds = self.budget.elapsed - began
        if len(bounds) > 1 and not self.is_over:
            self.points.look(outcome)
        return outcome, Stopped.CONVERGED

    def spend_spare_time(self) -> None:
        """No further relaxation is within reach, so look for better points."""
        idle = 0
        while self.options.points and self.left > 0 and idle < POLICY.idle_searches:
            self.progress.begin("looking for points")
            before = self.incumbent.cost
            self.points.look(self.reported, effort=1 + idle)
            if not self.points.multistart.is_spin.all():
                self.points.scatter()
            self.progress.observe(lambda: None)
            if self.incumbent.is_done:
                return
            cost = self.incumbent.cost
            has_gained = cost < math.inf and cost + self.incumbent.tolerance(cost) < before
            idle = 0 if has_gained else idle + 1

    def conclude(self, stopped: Stopped) -> None:
        """Add the cheap answers that a run cut short may lack, and list the minimisers."""
        incumbent = self.incumbent
        derivation = self.planner.derivation
        reported = self.reported
        self.forest.conclude()
        is_unfinished = reported is None or _is_limit(reported.stopped)
        if stopped.is_cut_short:
            incumbent.offer_certificate(self.progress.interim)
        # The box alone can prove more than an early iterate, and is exact for a constant.
        is_constant = not derivation.problem.objective.flat.terms.degree
        if (_is_limit(stopped) and is_unfinished) or is_constant:
            incumbent.offer_certificate(derivation.prove_box_bound())
        if stopped is Stopped.TIME_LIMIT:
            self.points.try_last_resort()
        self.unboxed.conclude()
        self.points.list_minimizers()

    def _look_before(self, seconds: float) -> None:
        is_first = self.last is None and not self.points.has_looked
        multistart = self.points.multistart
        is_long = seconds > POLICY.long and not multistart.is_slow
        if is_first and self.options.points and (is_long or multistart.is_large_program):
            self.points.look(None, share=POLICY.first_look_share)

    def _goal(self, relaxation: Relaxation) -> Goal:
        incumbent = self.incumbent
        scale = incumbent.scale
        start = self.options.start
        goal = replace(
            self.goal,
            size_of=scale.of_estimate,
            solver_size_of=scale.for_solver,
            cutoff=incumbent.target,
            duals=start.warm_start if isinstance(start, Result) else None,
        )
        if self.points.wants_all:
            return goal
        if relaxation.chosen_solver.stops_at_attained and self.options.points:
            goal = replace(goal, best_point=self._best_point)
        if incumbent.witness is None:
            return goal
        if relaxation.chosen_solver.stops_at_attained:
            goal = replace(goal, attained=incumbent.cost)
        if not self.options.is_automatic:
            return goal
        if self.planner.is_hermitian:
            return _beside_gap(goal, incumbent.cost)
        step = scale.step / scale.of_cost(incumbent.cost)
        return replace(goal, negligible_error=policy.negligible_error(relaxation.seconds, step))

    def _best_point(self, unfinished: Outcome | None) -> Floats | None:
        """One blind local search is seldom right, unless all variables are spins."""
        if unfinished is not None:
            self.points.look(unfinished)
        elif self.last is None and not self.points.multistart.is_spin.all():
            return None
        best = self.incumbent.witness
        return None if best is None else best.coordinates

    def _record(self, outcome: Outcome) -> None:
        self.last = outcome
        is_best = self.incumbent.offer_certificate(outcome.certificate)
        reported = self.reported
        has_no_bound = reported is not None and reported.certificate is None
        if is_best or reported is None or (has_no_bound and not outcome.stopped.is_cut_short):
            self.reported = outcome

    def _lacks_moments(self, outcome: Outcome, relaxation: Relaxation) -> bool:
        """Whether pruned bases hide the minimisers, and there is time for the full ones."""
        is_pruned = outcome.moments is not None and outcome.relaxation is not relaxation
        if not is_pruned or outcome.stopped.is_cut_short or not self.options.points:
            return False
        return (self.points.wants_all or not self.is_over) and relaxation.seconds < self.left


def _beside_gap(goal: Goal, cost: float) -> Goal:
    """The goal of solving only as finely as the distance to the best point's cost needs."""

    def size_of(value: float) -> float:
        size = goal.size_of(value)
        return policy.size_beside_gap(size, min(cost - value, size), goal.gap_tolerance)

    error = POLICY.tolerance_resolution * goal.gap_tolerance
    return replace(goal, size_of=size_of, solver_size_of=size_of, negligible_error=error)


def _is_limit(stopped: Stopped) -> bool:
    return stopped.is_cut_short or stopped is Stopped.MEMORY
