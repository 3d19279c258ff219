"""Turning the state of a run into a Result."""

import math
from dataclasses import dataclass, field

from momentsos.heuristics.feasibility import Candidate
from momentsos.model.moments import Moments
from momentsos.presolve.description import described
from momentsos.results.decomposition import Decomposition
from momentsos.results.result import Result, Status
from momentsos.runtime.budget import Stopped
from momentsos.search.ledger import Ledger
from momentsos.search.proving import Outcome


@dataclass
class Findings:
    """What a run has learnt besides its bound and its best point."""

    seeks_points: bool = True
    last: Outcome | None = None
    reported: Outcome | None = None
    """The outcome with the best bound; while there is no bound, the last that ran to its end."""
    minimizers: list[Candidate] = field(default_factory=list)
    minimizers_complete: bool = False
    next_seconds: float | None = None
    """The estimated time of a relaxation that was not started."""

    @property
    def is_unfinished(self) -> bool:
        return self.reported is None or self.reported.was_cut_short

    def add(self, outcome: Outcome, has_best_bound: bool) -> None:
        self.last, reported = outcome, self.reported
        if has_best_bound or not reported or not (reported.certificate or outcome.was_cut_short):
            self.reported = outcome


def make_result(ledger: Ledger, findings: Findings, stopped: Stopped, seconds: float) -> Result:
    problem, outcome = ledger.problem, findings.reported
    frame = outcome.relaxation.derivation.frame if outcome else ledger.frame
    sign, best, status = problem.sense.sign, ledger.best, _status(ledger, outcome)
    relaxation = outcome.relaxation if outcome else None
    estimate = outcome.estimate if outcome else None
    if (
        best
        and estimate is not None
        and estimate - best.cost > 0.01 * ledger.scale.of_cost(best.cost)
    ):
        estimate = None  # the point refutes it
    return Result(
        status=status,
        sense=problem.sense,
        bound=ledger.certificate.bound if ledger.certificate else None,
        estimate=sign * estimate + 0.0
        if estimate is not None and math.isfinite(estimate)
        else None,
        value=sign * best.cost + 0.0 if best else None,
        point=best.point(problem) if best else None,
        gap=ledger.gap(ledger.certificate),
        stopped=stopped,
        message=_advice(status, stopped, ledger, findings),
        minimizers=tuple(candidate.point(problem) for candidate in findings.minimizers),
        minimizers_complete=findings.minimizers_complete,
        order=relaxation.order if relaxation else None,
        relaxation=str(relaxation.choice) if relaxation else None,
        presolve=described(relaxation.derivation) if relaxation else "",
        solver=relaxation.solver if relaxation else None,
        blocks=relaxation.blocks if relaxation else {},
        subsets=relaxation.subsets if relaxation else [],
        seconds=seconds,
        certificate=ledger.certificate,
        moments=Moments(outcome.moments, frame) if outcome and outcome.moments else None,
        decomposition=Decomposition(outcome.relaxation.problem, outcome.identity, frame)
        if outcome and outcome.identity
        else None,
        duals=(relaxation.form.row_keys, outcome.solution.dual)
        if relaxation and outcome and outcome.solution and relaxation.solver == "arrow"
        else None,
    )


def _status(ledger: Ledger, outcome: Outcome | None) -> Status:
    if ledger.is_infeasible:
        return Status.INFEASIBLE
    if ledger.certificate:
        return Status.OPTIMAL if ledger.is_optimal(ledger.best) else Status.BOUNDED
    return Status.NO_BOUND if outcome and outcome.is_unbounded else Status.ESTIMATE


def _advice(status: Status, stopped: Stopped, ledger: Ledger, findings: Findings) -> str:
    outcome, last = findings.reported, findings.last
    if status in (Status.OPTIMAL, Status.INFEASIBLE):
        return ""
    if outcome is None or last is None:
        return "No relaxation was solved."
    problem = outcome.relaxation.problem
    unboxed = problem.occurring[~problem.variables.bounded[problem.occurring]]
    names = ", ".join(problem.variables.names[i] for i in unboxed[:3]) + ", ..." * (
        len(unboxed) > 3
    )
    bound_them = f"Give bounds for {names}, or add a ball constraint."
    if status is Status.NO_BOUND:
        verdict = "The solver found no finite bound, which says nothing certain about the problem."
        return f"{verdict} {bound_them}" if names else verdict
    if last.seems_infeasible:
        verdict = "The constraints seem contradictory, but that could not be proved."
        return f"{verdict} {bound_them}" if names else verdict
    if last.was_cut_short:
        return "The solver had not finished; allow more time."
    if status is Status.ESTIMATE:
        return f"No bound could be proved. {bound_them if names else 'Try tighter bounds.'}"
    opening = "The gap is open." if ledger.best else "No feasible point was found."
    if not findings.seeks_points:
        opening = "No point was sought, so the gap is not known."
    if stopped is Stopped.MEMORY:
        return f"{opening} The next relaxation does not fit in memory."
    if findings.next_seconds is not None:
        return f"{opening} The next relaxation needs about {findings.next_seconds:,.0f} s."
    if stopped is Stopped.TIME_LIMIT:
        return f"{opening} More time may help."
    if stopped is Stopped.STALLED and not problem.variables.domains.all():
        return f"{opening} Tighter bounds on the variables may help."
    return f"{opening} A higher order or level may help."
