"""Tightening the slope relaxation by cases: a neuron has its least slope, or its greatest.

The norm of the Jacobian is quasiconvex in each slope, so one of the two cases holds the maximum.
"""

import heapq
import math
import time
from dataclasses import dataclass, field

import numpy as np

import momentsos as ms
from momentsos.rigorous import row_norms_above, spectral_norm_above
from nnpop.formulations.circuit import Circuit, circuit_of
from nnpop.formulations.lipschitz_query import Part
from nnpop.lipschitz_constants.relaxing import solve_slope
from nnpop.lipschitz_constants.tally import Proved, Tally
from nnpop.model.activations import Interval

_PATIENCE = 40
_LEAST_GAIN = 0.02
"""The search has stalled when its later half closes less than this share of the gap."""


@dataclass(order=True)
class _Case:
    priority: float
    """Minus the bound."""
    part: Part = field(compare=False)
    slopes: list[Interval] = field(compare=False)
    neuron: tuple[int, int] | None = field(compare=False, default=None)
    """The layer and the position to split next."""
    is_solved: bool = field(compare=False, default=False)


def branch(tally: Tally) -> None:
    """Split the loosest case until the gap closes or stalls, or time runs out."""
    cases = [_Case(-own.bound, part, tally.query.slopes) for part, own in tally.proved.items()]
    heapq.heapify(cases)
    history, seconds = list[float](), 0.0
    while not tally.is_closed:
        if cases[0].is_solved and cases[0].neuron is None:
            break
        history.append(bound := -cases[0].priority)
        gain = history[len(history) // 2] - bound
        if len(history) > _PATIENCE and gain < _LEAST_GAIN * (bound - tally.enough):
            tally.stopped = ms.Stopped.STALLED
            break
        if tally.left < 1.3 * seconds:
            tally.stopped = ms.Stopped.TIME_LIMIT
            break
        began, case = time.monotonic(), heapq.heappop(cases)
        for child in _children(case) if case.is_solved else [case]:
            heapq.heappush(cases, _solved(tally, child))
        seconds = time.monotonic() - began
        bound = max(-other.priority for other in cases if other.part == case.part)
        tally.record(case.part, Proved(bound, "branching", "slope"))
        tally.report(f"branching: {len(cases):,} cases")


def _children(case: _Case) -> list[_Case]:
    assert case.neuron is not None
    (layer, position), children = case.neuron, []
    for end in case.slopes[layer]:
        lowest, highest = (own.copy() for own in case.slopes[layer])
        lowest[position] = highest[position] = end[position]
        slopes = [*case.slopes[:layer], (lowest, highest), *case.slopes[layer + 1 :]]
        children.append(_Case(case.priority, case.part, slopes))
    return children


def _solved(tally: Tally, case: _Case) -> _Case:
    query, neuron = tally.query, None
    circuit = query.tangents(case.part, circuit_of(query.model, case.slopes)).pruned()
    if not len(circuit.neurons):
        matrix = circuit.outer[:, 1:]
        bound = spectral_norm_above(matrix) if query.norm == 2 else row_norms_above(matrix, 1)[0]
    else:
        result, circuit, received = solve_slope(
            tally, circuit, query.norm, "branching", 1.0, tally.enough
        )
        tally.heed(result)
        bound = math.inf if result.bound is None else result.bound
        if bound > tally.enough:
            neuron = _least_decided(result, circuit, received, case.slopes)
    return _Case(max(case.priority, -float(bound)), case.part, case.slopes, neuron, True)


def _least_decided(
    result: ms.Result, circuit: Circuit, received: ms.Polynomial, slopes: list[Interval]
) -> tuple[int, int] | None:
    """The neuron that the relaxation has furthest from both on and off, by its multiplier."""
    is_free = np.less(*circuit.of_neurons(slopes))
    if not (
        is_free.any() and result.moments and result.certificate and result.certificate.identity
    ):
        return None
    v = ms.variables("v", len(is_free))
    spreads = np.abs(result.moments(v**2)) * np.abs(result.moments((received - v) ** 2))
    # The slope conditions are the last inequalities.
    roots = result.certificate.identity.squares[0].factors[-len(v) :, 0, 0]
    chosen = np.where(is_free, np.nan_to_num(roots**2 * np.sqrt(spreads)), -1).argmax()
    return int(circuit.layers[chosen]), int(circuit.neurons[chosen])
