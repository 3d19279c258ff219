"""Tightening the slope relaxation by cases: a neuron has its least slope, or its greatest.

The norm of the Jacobian is quasiconvex in each slope, so one of the two cases holds the maximum.
`bound_case` and `split_case` know the problem, and `branch` knows only the queue.
"""

import heapq
from dataclasses import dataclass, field, replace

import numpy as np

import momentsos as ms
from momentsos.rigorous import row_norms_above, spectral_norm_above
from nnpop.formulations.branching import least_decided
from nnpop.formulations.circuit import Neuron, circuit_of
from nnpop.formulations.lipschitz import ScaledSlope
from nnpop.formulations.lipschitz_query import Part
from nnpop.lipschitz_constants.policy import POLICY
from nnpop.lipschitz_constants.relaxations import proved_bound, solve_slope
from nnpop.lipschitz_constants.run import LipschitzRun, PartBound
from nnpop.model.intervals import Interval


@dataclass(frozen=True, order=True)
class SlopeCase:
    """A part, with ranges for the slopes. Cases sort with the loosest first."""

    cost: float
    """Minus a proved bound on it, as the incumbent counts."""
    part: Part = field(compare=False)
    slopes: list[Interval] = field(compare=False)
    is_relaxed: bool = field(compare=False, default=False)
    """Otherwise its bound is inherited."""
    neuron: Neuron | None = field(compare=False, default=None)
    """The one to split on, if splitting can help."""


def bound_case(run: LipschitzRun, case: SlopeCase) -> SlopeCase:
    """The case with the bound of its own relaxation, where that is better."""
    query = run.query
    circuit = query.tangents(case.part, circuit_of(query.model, case.slopes)).pruned()
    neuron = None
    if len(circuit.neurons):
        result, stated = solve_slope(run, circuit, query.norms, "branching", target=run.enough)
        bound = proved_bound(result)
        if bound > run.enough:
            neuron = _least_decided(result, stated, case.slopes)
    elif query.norm == 2:
        bound = spectral_norm_above(circuit.outer[:, 1:])
    else:
        bound = float(row_norms_above(circuit.outer[:, 1:], 1)[0])
    return replace(case, cost=max(case.cost, -bound), is_relaxed=True, neuron=neuron)


def split_case(case: SlopeCase) -> list[SlopeCase]:
    """The two cases that fix the slope of its neuron. They inherit its bound."""
    assert case.neuron is not None
    layer, position = case.neuron
    children = []
    for end in case.slopes[layer]:
        lowest, highest = map(np.copy, case.slopes[layer])
        lowest[position] = highest[position] = end[position]
        slopes = [*case.slopes[:layer], (lowest, highest), *case.slopes[layer + 1 :]]
        children.append(SlopeCase(case.cost, case.part, slopes))
    return children


def branch(run: LipschitzRun, case_seconds: float) -> None:
    """Work on the loosest case until the gap closes or stalls, or no further case fits the time."""
    slopes = run.query.slopes
    cases = [SlopeCase(-proved.bound, part, slopes) for part, proved in run.bounds.items()]
    heapq.heapify(cases)
    history = []
    while not run.is_done and (cases[0].neuron or not cases[0].is_relaxed):
        history.append(-cases[0].cost)
        if POLICY.has_stalled(history, run.enough):
            run.stopped = ms.Stopped.STALLED
            return
        if not run.budget.allows(case_seconds):
            run.stopped = ms.Stopped.TIME_LIMIT
            return
        case = heapq.heappop(cases)
        for child in split_case(case) if case.is_relaxed else [case]:
            heapq.heappush(cases, bound_case(run, child))
        bound = max(-other.cost for other in cases if other.part == case.part)
        run.offer_bounds({case.part: PartBound(bound, "branching", "slope")})
        run.report(f"branching: {len(cases):,} cases")


def _least_decided(result: ms.Result, stated: ScaledSlope, slopes: list[Interval]) -> Neuron | None:
    """The neuron that the relaxation has furthest from both on and off, by its multiplier."""
    circuit = stated.circuit
    is_free = np.less(*circuit.of_neurons(slopes))
    if not (is_free.any() and result.moments and result.decomposition):
        return None
    weights = np.asarray(result.decomposition.weights(stated.slope_conditions))
    return least_decided(result.moments, circuit, stated.changes, stated.received, weights, is_free)
