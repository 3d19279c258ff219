"""Bounding one node: solve a relaxation of a derivation, and prove what the solution allows.

This knows nothing of the search around it: no incumbent, no points and no progress line.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from momentsos import sdp
from momentsos.algebra.fingerprints import Keys
from momentsos.arrays import Floats
from momentsos.errors import TooLargeError
from momentsos.model.lengths import without_constants
from momentsos.model.moments import MomentTable
from momentsos.proof.certificate import Certificate, Identity
from momentsos.proof.derivation import Derivation
from momentsos.proof.remainder import proof_cost
from momentsos.relaxation import Form
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.proof_slack import slack_ladder, slack_polynomial
from momentsos.relaxation.warm_start import matched, warm_start
from momentsos.rigorous.enclosure import quietly
from momentsos.runtime.budget import UNAFFORDABLE, Budget, OutOfTimeError, Stopped
from momentsos.search.pop_incumbent import least_cost

_LOOSENINGS = (1e-8, 1e-6)
"""By how much the moment matrices may be indefinite, in the solves after a stall."""
_MOST_PROOF_SHARE = 0.6
"""The solver leaves the proof its estimated time, up to this share of what is left."""
_NEAR_SHARE = 1 / 3
"""A stalled solve is good enough if its proof loses only this share of the gap tolerance."""
_FIRST_SLACK_SHARE = 0.02
_LEAST_SLACK = 1e-13
"""The first slack costs the bound that share of the gap tolerance, but is above rounding."""
_SETTLED = 5
"""Before this iteration, the value of an iterate is mostly that of its arbitrary start."""
_SHORT_ROOM = 1e-5
"""A bound with this share of the objective's largest term to spare needs only single precision."""

Observer = Callable[[Callable[[], Certificate | None]], None]
"""Called at every iterate, with a function that proves that iterate's bound."""


def _unit_size(value: float) -> float:
    return max(1.0, abs(value))


@dataclass(frozen=True)
class Goal:
    """How far a node is to be solved. Costs are the objective with the sign that is minimised."""

    gap_tolerance: float
    size_of: Callable[[float], float] = _unit_size
    """What the error in a relaxation's value is measured against."""
    solver_size_of: Callable[[float], float] | None = None
    """The same within the solver, if its own measure will not do."""
    negligible_error: float = 0.0
    """A relative error below which accuracy is of no use."""
    cutoff: float = math.inf
    """Any bound above this is enough."""
    looseness: float = 0.0
    """For a node of a tree, which is only to be compared with the cutoff. An interior-point solver
    then stops once it proves the cutoff, or has an error of this share of its distance below it."""
    attained: float | None = None
    """The cost of a known point. A solver may stop once it can prove that."""
    best_point: Callable[[Outcome | None], Floats | None] | None = None
    """Gives a point that may be optimal, in the user's variables: at the start, or after a look at
    the moments of an unfinished solve."""
    duals: tuple[Keys, Floats] | None = None
    """Multipliers of a problem with the same constraints, to start from."""
    seed: int = 0
    device: str = "cpu"


@dataclass(frozen=True)
class Outcome:
    """What one relaxation gave. Only the certificate is proved."""

    relaxation: Relaxation
    solver: sdp.Solver
    stopped: Stopped
    seconds: float
    certificate: Certificate | None = None
    estimate: float | None = None
    moments: MomentTable | None = None
    identity: Identity | None = None
    solution: sdp.Solution | None = None
    is_accurate: bool = False
    is_unbounded: bool = False
    seems_infeasible: bool = False
    iterations: int = 0
    """Of all its solves."""
    ceiling: float = -math.inf
    """If it was solved only roughly, as `Goal.looseness` allows: the most that it might prove."""

    @property
    def bound(self) -> float:
        """The proved least cost: minus infinity for none, and infinity for an empty node."""
        return least_cost(self.certificate)


def bound_node(
    relaxation: Relaxation,
    goal: Goal,
    budget: Budget,
    previous: Outcome | None = None,
    *,
    observer: Observer | None = None,
    keeps_all_moments: bool = False,
    rescue: Callable[[Outcome], bool] = lambda _: False,
) -> Outcome:
    """The best bound that this relaxation can be made to prove within the budget.

    `previous` is a similar relaxation's outcome to start from. With `keeps_all_moments` it is one
    solve on the full bases, which a flat extension needs. Raises OutOfTimeError or TooLargeError
    if no solver gets as far as a first iterate.

    A solve without a box that stalls has probably no room for a slack. `rescue` is then asked
    first, and says whether the caller has found another proof.
    """
    with budget.applied():
        if keeps_all_moments:
            return _Node(relaxation, goal, budget, observer).solved(None)
        node = _Node(relaxation.pruned(), goal, budget, observer)
        outcome = node.solved(previous)
        with suppress(*UNAFFORDABLE):
            if relaxation.problem.is_boxed:
                outcome = node.loosened(outcome)
            elif outcome.certificate is None and not outcome.is_unbounded:
                is_rescued = outcome.stopped is Stopped.STALLED and rescue(outcome)
                outcome = outcome if is_rescued else node.with_slack(outcome)
        return replace(outcome, iterations=node.iterations)


class _EarlyStop:
    """A monitor that stops a solver once it is clear on which side of the cutoff the node is."""

    def __init__(self, derivation: Derivation, form: Form, goal: Goal) -> None:
        self.derivation = derivation
        self.form = form
        self.goal = goal
        self.certificate: Certificate | None = None
        """One that reaches the cutoff."""
        self.ceiling = -math.inf
        self._failed_excess = 0.0

    def __call__(self, current: Callable[[], sdp.Solution]) -> bool:
        goal = self.goal
        form = self.form
        solution = current()
        most = form.estimate(solution)
        least = -solution.primal_value if form.is_moment_form else solution.dual_value
        error = solution.error * (goal.solver_size_of or goal.size_of)(most)
        error = max(error, abs(most - least))
        excess = least - goal.cutoff
        if not form.problem.is_boxed:
            if not form.block.slack:  # this solve only shows how much slack there is room for
                return error < goal.looseness * abs(excess)
        elif error < -goal.looseness * excess:
            self.ceiling = most + error
            return True
        # The value of an empty node runs away, and its error never falls.
        is_running = solution.iterations >= _SETTLED and excess > 2 * self._failed_excess
        if excess > error or is_running:
            self._failed_excess = excess
            identity = form.identity(solution)
            if form.is_moment_form and excess > _SHORT_ROOM * form.problem.objective.flat.scales[0]:
                identity = _shortened(identity)
            certificate = self.derivation.prove_bound(identity)
            if least_cost(certificate) >= goal.cutoff:
                self.certificate = certificate
        return self.certificate is not None


@quietly
def _shortened(identity: Identity) -> Identity:
    """With its squares in single precision, which halves them in a file."""
    squares = tuple(
        replace(batch, factors=batch.factors.astype(np.float32).astype(np.float64))
        for batch in identity.squares
    )
    return replace(identity, squares=squares)


class _Node:
    def __init__(
        self, relaxation: Relaxation, goal: Goal, budget: Budget, observer: Observer | None
    ) -> None:
        self.relaxation = relaxation
        self.goal = goal
        self.budget = budget
        self.observer = observer
        self.iterations = 0
        self.early_stop: _EarlyStop | None = None
        """That of the last solve."""

    def solved(self, previous: Outcome | None) -> Outcome:
        """By the chain of solvers. The last outcome stands, with the best proof of any."""
        relaxation = self.relaxation
        form = relaxation.form
        settings = replace(self._settings(form), negligible_error=self.goal.negligible_error)
        if previous is not None and (relaxation.is_reduced or previous.relaxation.is_reduced):
            previous = None  # their blocks cannot be matched
        if previous is not None and previous.solution is not None:
            start = warm_start(form, previous.relaxation.form, previous.solution)
            settings = replace(settings, start=start, is_round=True)
        if self.goal.duals is not None and relaxation.chosen_solver.starts_from_dual:
            settings = replace(settings, start=sdp.Start((), matched(form, *self.goal.duals)))
        outcomes = []
        began = self.budget.elapsed
        for solver, solution in sdp.attempts(
            form.program, relaxation.solver_spec, settings, relaxation.dimensions
        ):
            outcomes.append(self._proved(form, solver, solution, self.budget.elapsed - began))
            began = self.budget.elapsed
            if outcomes[-1].bound == math.inf:
                break
        best = max(reversed(outcomes), key=lambda outcome: outcome.bound)
        return replace(outcomes[-1], certificate=best.certificate)

    def loosened(self, outcome: Outcome) -> Outcome:
        """Where the moments have no interior, the multipliers diverge and the solver stalls.

        Letting the moments be slightly infeasible bounds the multipliers, which stay valid.
        """
        form = self.relaxation.form
        if not outcome.solver.can_loosen or not form.is_moment_form:
            return outcome
        for amount in _LOOSENINGS:
            if outcome.stopped is not Stopped.STALLED or outcome.estimate is None:
                break
            tolerance = self.goal.gap_tolerance * self.goal.size_of(outcome.estimate)
            is_near = abs(outcome.estimate - outcome.bound) <= _NEAR_SHARE * tolerance
            if is_near or not self.budget.reserving().allows(outcome.seconds):
                break
            second = self._again(
                outcome, form, loosening=amount, negligible_error=self.goal.negligible_error
            )
            if second.bound > outcome.bound:
                outcome = second
            elif second.stopped.is_cut_short:
                return replace(outcome, stopped=second.stopped)
        return outcome

    def with_slack(self, outcome: Outcome) -> Outcome:
        """Without a box, only a slack in the Gram matrices can absorb the rounding errors."""
        for slack in self._slacks(outcome):
            if outcome.stopped.is_cut_short:
                break
            form = self.relaxation.form_with_slack(slack)
            second = self._again(outcome, form)
            if second.stopped.is_cut_short:
                outcome = replace(outcome, stopped=second.stopped)
            if second.certificate or second.is_unbounded:
                return replace(outcome, certificate=second.certificate)
        return outcome

    def _slacks(self, outcome: Outcome) -> list[float]:
        if outcome.moments is None or outcome.estimate is None:
            return []
        problem = self.relaxation.problem
        terms = slack_polynomial(problem, self.relaxation.pattern).flat.terms
        size = abs(float(terms.coefficients.mid @ outcome.moments.of(terms.monomials)))
        tolerance = self.goal.gap_tolerance * self.goal.size_of(outcome.estimate)
        if self.early_stop is not None:
            tolerance = max(tolerance, abs(self.goal.cutoff - outcome.estimate))
        objective = problem.objective.flat
        largest = objective.with_terms(without_constants(objective.simplified)).scales[0]
        first = max(_FIRST_SLACK_SHARE * tolerance / max(1.0, size), _LEAST_SLACK * largest)
        return list(slack_ladder(first))

    def _again(
        self, outcome: Outcome, form: Form, loosening: float = 0.0, negligible_error: float = 0.0
    ) -> Outcome:
        """Another solve by the solver of an outcome."""
        settings = self._settings(form)
        settings = replace(settings, loosening=loosening, negligible_error=negligible_error)
        began = self.budget.elapsed
        solution = outcome.solver.run(form.program, settings)
        return self._proved(form, outcome.solver, solution, self.budget.elapsed - began)

    def _settings(self, form: Form) -> sdp.Settings:
        goal = self.goal
        derivation = self.relaxation.derivation
        terms = self.relaxation.dimensions.entries if form.is_moment_form else 0
        proof_seconds = proof_cost(form.problem, terms).seconds
        settings = sdp.Settings(
            gap=goal.gap_tolerance,
            goal=goal.cutoff,
            budget=self.budget.reserving(min(proof_seconds, _MOST_PROOF_SHARE * self.budget.left)),
            seed=goal.seed,
            device=goal.device,
            free_weight=form.block.FREE_WEIGHT,
        )
        if (size_of := goal.solver_size_of) is not None:
            settings = replace(settings, value_size=lambda value: size_of(form.sign * value))
        if form.is_moment_form:  # y is minus the moments, which a box bounds by 1
            attained = None if goal.attained is None else -goal.attained
            radius = 1.0 if form.problem.is_boxed else 0.0
            settings = replace(settings, dual_radius=radius, attained=attained)
            if goal.best_point is not None:
                settings = replace(settings, guess=partial(self._guess, form))
        may_stop = goal.looseness and self.relaxation.chosen_solver.is_interior_point
        if may_stop and goal.cutoff < math.inf:
            self.early_stop = _EarlyStop(derivation, form, goal)
            return replace(settings, monitor=self.early_stop)
        if (observer := self.observer) is None:
            return settings

        def monitor(current: Callable[[], sdp.Solution]) -> bool:
            observer(lambda: derivation.prove_bound(form.identity(current())))
            return False

        return replace(settings, monitor=monitor)

    def _guess(self, form: Form, iterate: sdp.Solution | None) -> Floats | None:
        relaxation = self.relaxation
        outcome = None
        if iterate is not None:
            moments = form.moments(iterate)
            outcome = Outcome(
                relaxation, relaxation.chosen_solver, iterate.stopped, 0.0, moments=moments
            )
        if self.goal.best_point is None or (point := self.goal.best_point(outcome)) is None:
            return None
        return form.dual_at(relaxation.derivation.frame.placed(point))

    def _proved(
        self, form: Form, solver: sdp.Solver, solution: sdp.Solution, seconds: float
    ) -> Outcome:
        outcome = Outcome(self.relaxation, solver, solution.stopped, seconds)
        self.iterations += solution.iterations
        if self.early_stop is not None:
            if self.early_stop.certificate is not None:
                return replace(outcome, certificate=self.early_stop.certificate)
            outcome = replace(outcome, ceiling=self.early_stop.ceiling)
        if form.is_unbounded(solution):
            return replace(outcome, is_unbounded=True)
        if solution.stopped is Stopped.INTERRUPTED:
            self.budget.cancel()
        try:
            with self.budget.wrap_up().applied():
                return self._with_proof(outcome, form, solution)
        except OutOfTimeError:
            stopped = Stopped.INTERRUPTED if self.budget.is_cancelled else Stopped.TIME_LIMIT
            return replace(outcome, stopped=stopped)
        except TooLargeError:
            return replace(outcome, stopped=Stopped.MEMORY)

    def _with_proof(self, outcome: Outcome, form: Form, solution: sdp.Solution) -> Outcome:
        derivation = self.relaxation.derivation
        identity = form.identity(solution)
        if solution.stopped is Stopped.STALLED and (proof := derivation.prove_infeasible(identity)):
            return replace(outcome, certificate=proof, seems_infeasible=True)
        if form.is_infeasible(solution):
            proof = derivation.prove_infeasible(identity) or derivation.prove_bound(identity)
            return replace(outcome, certificate=proof, seems_infeasible=True)
        return replace(
            outcome,
            certificate=derivation.prove_bound(identity),
            estimate=form.estimate(solution),
            moments=form.moments(solution),
            identity=identity,
            solution=solution,
            is_accurate=solution.status is sdp.SolverStatus.OPTIMAL,
        )
