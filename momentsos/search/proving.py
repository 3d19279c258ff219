"""Solving one relaxation, and proving what can be proved from the solution."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from momentsos import sdp
from momentsos.model.lengths import without_constants
from momentsos.model.moments import MomentTable
from momentsos.proof.certificate import Certificate, Identity
from momentsos.relaxation import Form, assemble
from momentsos.relaxation.margin import margin_polynomial
from momentsos.relaxation.moment_form import MomentForm
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.warm_start import matched, warm_start
from momentsos.runtime.budget import Stopped
from momentsos.search.ledger import least_cost

_FIRST_REPORT = 1.0
"""Seconds before the first progress report, and at least that many between two."""
_PROOF_SHARE = 0.05
"""Proofs along the way may take this share of the time."""
_UPDATES_PER_ROUND = 10
_LOOSENINGS = (1e-8, 1e-6)
_MARGINS = (1, 10, 100, 10_000, 1_000_000)


@dataclass(frozen=True)
class Outcome:
    relaxation: Relaxation
    stopped: Stopped
    certificate: Certificate | None = None
    estimate: float | None = None
    moments: MomentTable | None = None
    identity: Identity | None = None
    solution: sdp.Solution | None = None
    seconds: float = 0.0
    is_accurate: bool = False
    is_unbounded: bool = False
    seems_infeasible: bool = False

    @property
    def was_cut_short(self) -> bool:
        return self.stopped in (Stopped.TIME_LIMIT, Stopped.INTERRUPTED)


class Prover:
    """`report` hears of proofs along the way. They never enter a result that ran to its end, so
    that the result does not depend on the clock."""

    def __init__(
        self,
        settings: sdp.Settings,
        report: Callable[[Certificate | None], None],
        size_of: Callable[[float], float],
    ) -> None:
        self.settings, self.report = settings, report
        self.size_of = size_of
        """What the error in a relaxation's value is measured against."""
        self.next_report = time.monotonic() + _FIRST_REPORT

    def aside(self) -> "Prover":
        """For another objective than the user's: a working variable, which is of about size 1."""
        settings = replace(self.settings, goal=math.inf, value_size=None)
        return Prover(settings, lambda _: self.report(None), lambda value: max(1.0, abs(value)))

    def solve(
        self,
        relaxation: Relaxation,
        previous: Outcome | None = None,
        enough: float = 0.0,
        attained: float | None = None,
    ) -> Outcome:
        """A round that follows `previous` starts from there, and `lowrank` cuts it short.

        `enough` is a relative error below which accuracy is of no use, and `attained` the cost
        of a known point.
        """
        tolerance = max(self.settings.interior_tolerance, enough)
        pruned, settings = relaxation.pruned(), replace(self.settings, interior_tolerance=tolerance)
        if pruned.solver == "splitting":
            settings = _for_splitting(pruned, settings, attained)
        if previous is not None and previous.solution is not None:
            start = warm_start(pruned.form, previous.relaxation.form, previous.solution)
            settings = replace(settings, start=start, lowrank_updates=_UPDATES_PER_ROUND)
        start, given = settings.start, pruned.options.start
        if given and given.duals and pruned.solver == "arrow":
            start = sdp.Start((), matched(pruned.form, *given.duals))
        outcome = self._solve(pruned, pruned.form, replace(settings, start=start))
        if pruned.options.solver == "auto":
            outcome = self._retried(outcome, settings)
        outcome = self._loosened(outcome, settings)
        if outcome.certificate or outcome.is_unbounded or relaxation.problem.is_boxed:
            return outcome
        for margin in self._margins(outcome):
            if outcome.was_cut_short:
                break
            attempt = self._solve(
                pruned, assemble(pruned.problem, pruned.pattern, margin), self.settings
            )
            if attempt.was_cut_short:
                outcome = replace(outcome, stopped=attempt.stopped)
            if attempt.certificate or attempt.is_unbounded:
                return replace(outcome, certificate=attempt.certificate)
        return outcome

    def _retried(self, outcome: Outcome, settings: sdp.Settings) -> Outcome:
        """With the next solvers that fit, until one does not stall. The best proof stays."""
        relaxation, sizes = outcome.relaxation, outcome.relaxation.dimensions
        solver = sizes.second_choice(relaxation.solver)
        if solver is None or outcome.stopped is not Stopped.STALLED:
            return outcome
        is_late = time.monotonic() + sizes.seconds(solver) > settings.deadline
        if is_late or not sizes.fits(solver, relaxation.options.memory_limit):
            return outcome
        other = replace(relaxation, options=replace(relaxation.options, solver=solver))
        second = self._retried(self._solve(other, relaxation.form, settings), settings)
        if least_cost(second.certificate) < least_cost(outcome.certificate):
            return replace(second, certificate=outcome.certificate)
        return second

    def _loosened(self, outcome: Outcome, settings: sdp.Settings) -> Outcome:
        """Where the moments have no interior, the multipliers diverge and the solver stalls.

        Letting the moments be slightly infeasible bounds the multipliers, which stay valid.
        """
        relaxation, form = outcome.relaxation, outcome.relaxation.form
        if not (
            relaxation.solver == "interior"
            and isinstance(form, MomentForm)
            and form.problem.is_boxed
        ):
            return outcome
        for amount in _LOOSENINGS:
            cost, estimate = least_cost(outcome.certificate), outcome.estimate
            if outcome.stopped is not Stopped.STALLED or estimate is None:
                break
            is_near = (
                abs(estimate - cost)
                <= relaxation.options.gap_tolerance * self.size_of(estimate) / 3
            )
            if is_near or time.monotonic() + outcome.seconds > settings.deadline:
                break
            second = self._solve(relaxation, form, replace(settings, start=None, loosening=amount))
            if least_cost(second.certificate) > cost:
                outcome = second
            elif second.was_cut_short:
                return replace(outcome, stopped=second.stopped)
        return outcome

    def with_all_moments(self, relaxation: Relaxation) -> Outcome:
        """Solve on the full bases, whose moments a flat extension needs."""
        return self._solve(relaxation, relaxation.form, self.settings)

    def _margins(self, outcome: Outcome) -> list[float]:
        """From one that costs the bound a small part of the gap tolerance, upward."""
        relaxation = outcome.relaxation
        if outcome.moments is None or outcome.estimate is None:
            return []
        terms = margin_polynomial(relaxation.problem, relaxation.pattern).flat.terms
        size = abs(float(terms.coefficients.mid @ outcome.moments.of(terms.monomials)))
        affordable = 0.02 * relaxation.options.gap_tolerance * self.size_of(outcome.estimate)
        objective = relaxation.problem.objective.flat
        largest = objective.with_terms(without_constants(objective.simplified)).scales[0]
        first = max(affordable / max(1.0, size), 1e-13 * largest)
        return [first * growth for growth in _MARGINS]

    def _solve(self, relaxation: Relaxation, form: Form, settings: sdp.Settings) -> Outcome:
        derivation = relaxation.derivation

        def monitor(current: Callable[[], sdp.Solution]) -> bool:
            if (start := time.monotonic()) >= self.next_report:
                self.report(derivation.prove_bound(form.identity(current())))
                end = time.monotonic()
                self.next_report = end + max(_FIRST_REPORT, (end - start) / _PROOF_SHARE)
            return False

        watched = relaxation.options.progress is not None
        settings = replace(settings, monitor=monitor if watched else None)
        if (cost_size := self.settings.value_size) is not None:
            settings = replace(settings, value_size=lambda value: cost_size(form.SIGN * value))
        began = time.monotonic()
        solution = sdp.run(form.program, relaxation.solver, settings)
        outcome = Outcome(relaxation, solution.stopped, seconds=time.monotonic() - began)
        if solution.status is form.UNBOUNDED:
            return replace(outcome, is_unbounded=True)
        identity = form.identity(solution)
        if solution.stopped is Stopped.STALLED and (proof := derivation.prove_infeasible(identity)):
            return replace(outcome, certificate=proof, seems_infeasible=True)
        if solution.status is form.INFEASIBLE:
            certificate = derivation.prove_infeasible(identity)
            certificate = certificate or derivation.prove_bound(identity)
            return replace(outcome, certificate=certificate, seems_infeasible=True)
        return replace(
            outcome,
            certificate=derivation.prove_bound(identity),
            estimate=form.estimate(solution),
            moments=form.moments(solution),
            identity=identity,
            solution=solution,
            is_accurate=solution.status is sdp.SolverStatus.OPTIMAL,
        )


def _for_splitting(
    relaxation: Relaxation, settings: sdp.Settings, attained: float | None
) -> sdp.Settings:
    """In the moment form y is minus the moments, which the proof bounds by the box."""
    options, sizes, problem = relaxation.options, relaxation.dimensions, relaxation.problem
    has_time = time.monotonic() + 1.7 * sizes.seconds("interior") < settings.deadline
    if options.solver == "auto" and has_time:
        settings = replace(
            settings, splitting_iterations=sizes.splitting_iterations(options.memory_limit)
        )
    if not isinstance(relaxation.form, MomentForm):
        return settings
    return replace(settings, dual_radius=float(problem.is_boxed), attained=attained and -attained)
