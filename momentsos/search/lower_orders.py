"""What is solved before the least order, where a few polynomials alone make that costly."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from momentsos.errors import TooLargeError
from momentsos.proof.lemmas import Selection
from momentsos.relaxation.candidates import Candidates, is_worth_weakening
from momentsos.relaxation.measure_blocks import MomentBlock
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.relaxation.spec import Choice
from momentsos.relaxation.switched import switched_relaxation
from momentsos.search import policy
from momentsos.search.node import Outcome
from momentsos.search.policy import POLICY
from momentsos.search.run import Run
from momentsos.sparsity.cover import Cover
from momentsos.sparsity.high_degrees import high_degree_cover, lower_order


class _ThinMomentBlock(MomentBlock):
    """Equalities on overlapping sets leave the moments a very thin interior."""

    FREE_WEIGHT = 300.0


def relax_below_first_order(run: Run, candidates: Candidates) -> Outcome | None:
    """Solve the minimal relaxation, if there is one that is much quicker than the least order."""
    planner = run.planner
    if planner.first_order == 1 or planner.spec.sparsity.kind != "auto":
        return None
    _relax_switched(run)
    if run.is_over:
        return None
    if candidates.is_quick(planner.first_order):
        return None
    order = lower_order(planner.structure)
    if order >= planner.first_order:
        return None
    full_seconds = candidates.seconds(candidates.complete(planner.first_order))
    if full_seconds <= POLICY.cheap:
        return None
    minimal = None
    with suppress(TooLargeError):
        minimal = minimal_relaxation(planner, order, full_seconds)
    if minimal is None or minimal.seconds > POLICY.cheap:
        _relax_without_high_degrees(run)
    if minimal is None or run.is_over_before(minimal.seconds):
        return None
    is_spare = run.has_spare_time
    if run.last is None or policy.is_worth_starting(minimal.seconds, run.left, is_spare=is_spare):
        return run.solve(minimal)
    return None


def minimal_relaxation(planner: Planner, order: int, full_seconds: float) -> Relaxation | None:
    """That order on the cliques, with small sets of a higher one for the terms that need it.

    Only a box bounds the moments of those terms.
    """
    if planner.solver_spec.needs_one_block or not planner.problem.is_boxed:
        return None
    if planner.spec.symmetry is not None:  # the sets need not be symmetric
        planner = Planner(planner.derivation, planner.spec)
    raised = high_degree_cover(planner.structure, order)
    if raised is None:
        return None
    remark = f"{len(raised.sets):,} subsets for the terms of higher degree"
    choice = Choice(order, "correlative", remark=remark)
    cliques = Cover.holding(planner.structure, planner.cliques(choice).sets, order)
    relaxation = planner.build(choice, Cover.concatenate([cliques, raised]))
    if not is_worth_weakening(relaxation.seconds, full_seconds):
        return None
    if relaxation.measure is None and relaxation.pattern.multipliers:
        return replace(relaxation, measure=_ThinMomentBlock)
    return relaxation


def _relax_switched(run: Run) -> None:
    planner = run.planner
    if planner.is_hermitian or planner.solver_spec.needs_one_block or planner.spec.symmetry:
        return
    with suppress(TooLargeError):
        relaxation = switched_relaxation(planner)
        if relaxation is None or not run.budget.fits(relaxation.memory):
            return
        if relaxation.seconds < run.left and not run.is_over_before(0.0):
            run.solve(relaxation)


def _relax_without_high_degrees(run: Run) -> None:
    """The constraints above the objective's order are often slack."""
    planner = run.planner
    problem = planner.problem
    order = max(1, (problem.objective.flat.simplified.degree + 1) // 2)
    if order == planner.first_order or planner.is_hermitian:
        return
    degrees = (group.polynomials.simplified.degrees for group in problem.groups())
    kept = Selection(*(np.flatnonzero(of_kind <= 2 * order) for of_kind in degrees))
    fewer = Planner(planner.derivation.then(kept), planner.spec)
    if len(fewer.problem.occurring) < len(problem.occurring):
        return
    candidates = Candidates(fewer)
    choice = candidates.complete(max(order, fewer.first_order))
    if not run.is_over_before(candidates.seconds(choice)):
        run.solve(fewer.plan(replace(choice, remark="without the constraints of higher degree")))
