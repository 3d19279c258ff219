"""Narrowing the box to the points that are at least as good as a known one."""

import time
from dataclasses import replace

import numpy as np

from momentsos.algebra import Domain
from momentsos.algebra import monomials as mono
from momentsos.algebra.table import Variables
from momentsos.arrays import Floats, Ints
from momentsos.model.gap import GapScale
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Cutoff, Narrowing, Rescaling
from momentsos.proof.derivation import Derivation
from momentsos.proof.floating.narrowing import side_bounds, side_problem
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.search.proving import Prover
from momentsos.sparsity.cover import Cover

_ROOM = 3e-4
"""The cutoff is this much above the point's cost, relatively, so that the set keeps an interior."""
_ROOM_AT_ZERO = 1e-2
"""For a cost of zero, as a share of that room."""
_ENOUGH_SHRINKING = 0.85
_ACCURACY, _OVERHEAD = 1e-5, 0.03
_FAR_OUT = 2
_REACHED = 0.02
"""A side that some solution comes this near, as a share of the width, is not worth a solve."""


def sides_of(problem: Problem) -> Ints:
    """Those of the real variables that lack a bound or enter a product."""
    table, is_wanted = problem.variables, np.zeros(len(problem.variables) + 1, dtype=bool)
    for part in problem.parts:
        rows = part.terms.monomials[mono.degrees(part.terms.monomials) > 1]
        is_wanted[rows[rows < len(table)]] = is_wanted[part.forms.monomials] = True
    members = problem.occurring
    members = members[
        (table.domains == Domain.REAL)[members] & (is_wanted[:-1] | ~table.bounded)[members]
    ]
    return np.append(members, len(table) + members)


def narrowing_seconds(relaxation: Relaxation) -> float:
    solves = len(sides_of(relaxation.problem)) * (1 if relaxation.problem.is_boxed else 2)
    return solves * (relaxation.seconds + _OVERHEAD)


def narrowed(
    planner: Planner, cutoff: Cutoff | None, by: tuple[Relaxation, Prover] | None = None
) -> Planner | None:
    """By propagation and linear programs, after minimising each side over a relaxation if one is
    given. None unless the box shrinks."""
    derivation, base = by[0].derivation if by else planner.derivation, planner.problem
    if cutoff is not None:
        derivation = derivation.then(cutoff)
    if by:
        derivation = derivation.then(_by_solving(planner, derivation, *by))
    boxed = planner.presolve.boxed(derivation)
    if boxed.is_contradictory or not _has_shrunk(base, boxed.problem.variables):
        return None
    return _planner(planner, planner.presolve.within(boxed, base))


def cutoff_above(cost: float, scale: GapScale) -> Cutoff:
    """Keeps all points that are as good as one of this cost, and some room."""
    size = min(scale.of_cost(cost), max(abs(cost), _ROOM_AT_ZERO * scale.of_cost(cost)))
    return Cutoff(np.array([cost + _ROOM * size]))


def _planner(old: Planner, derivation: Derivation) -> Planner | None:
    return None if derivation.is_contradictory else Planner(derivation, old.options, old.presolve)


def with_more_integers(planner: Planner, cutoff: Cutoff) -> Planner | None:
    """Presolve afresh under a cutoff, if that lets it keep integers that it had to relax."""
    if not (before := planner.derivation.relaxed_integers):
        return None
    derivation = planner.presolve(planner.derivation.original, cutoff)
    return _planner(planner, derivation) if derivation.relaxed_integers < before else None


def recentred(planner: Planner, point: Floats) -> Planner | None:
    """Around a point that is far out in the variables with no box, where moments are ill scaled."""
    table, members = planner.problem.variables, planner.problem.occurring
    shift = np.zeros(len(table))
    shift[members] = np.where(table.bounded, 0.0, point.round())[members]
    if np.abs(shift).max(initial=0) < _FAR_OUT:
        return None
    moved = planner.derivation.then(Rescaling(shift, np.ones(len(table))))
    return _planner(planner, planner.presolve.finished(moved))


def _has_shrunk(problem: Problem, table: Variables) -> bool:
    old, members = problem.variables, np.unique(sides_of(problem) % len(table))
    if (table.bounded & ~old.bounded)[members].any():
        return True
    members = members[old.bounded[members]]
    shares = ((table.upper - table.lower)[members] / (old.upper - old.lower)[members]).clip(0.01)
    return bool(len(members) and np.log(shares).mean() < np.log(_ENOUGH_SHRINKING))


def _by_solving(
    planner: Planner, derivation: Derivation, model: Relaxation, prover: Prover
) -> Narrowing:
    problem, sides = derivation.problem, sides_of(planner.problem)
    # An objective with every variable leaves no symmetry that a single side would break.
    generic = replace(problem, objective=problem.x[problem.occurring].sum())
    choice = replace(model.choice, sparsity="correlative" if model.choice.has_cliques else "dense")
    own = Planner(Derivation(generic, (), generic), planner.options, planner.presolve)
    cover = Cover.holding(generic, model.clique_sets, choice.order)
    relaxation = own.on_cover(choice, cover)
    table, found = problem.variables, {}
    floors, widths = side_bounds(table)[sides], (table.upper - table.lower)[sides % len(table)]
    lowest: Floats = np.full(len(sides), np.inf)
    for place, side in enumerate(sides.tolist()):
        if time.monotonic() + relaxation.seconds > prover.settings.deadline:
            break
        if lowest[place] < floors[place] + _REACHED * widths[place]:
            continue
        single = side_problem(problem, side)
        aimed = replace(relaxation, derivation=Derivation(single, (), single))
        outcome = prover.aside().solve(aimed, enough=_ACCURACY)
        if outcome.stopped is outcome.stopped.INTERRUPTED:
            raise KeyboardInterrupt
        if (proof := outcome.certificate) and proof.bound is not None and proof.identity:
            found[side] = proof.bound, proof.identity
        if outcome.moments and outcome.is_accurate:
            means = outcome.moments.of(sides[: len(sides) // 2, None])
            lowest = np.fmin(lowest, np.append(means, -means))
    bounds = np.array([bound for bound, _ in found.values()], dtype=np.float64)
    identities = tuple(identity for _, identity in found.values())
    return Narrowing(np.array(list(found), dtype=np.int64), bounds, identities)
