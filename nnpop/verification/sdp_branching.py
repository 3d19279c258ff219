"""Branching on the signs of ReLUs, with the order-1 SDP on each case. It takes monDEQs too."""

import heapq
from dataclasses import dataclass, field

import numpy as np

import momentsos as ms
from momentsos.runtime.budget import Budget
from nnpop.formulations.branching import least_decided
from nnpop.formulations.circuit import Neuron
from nnpop.formulations.lift import Lifted
from nnpop.formulations.margins import lifted_for
from nnpop.verification.progress import QueryProgress
from nnpop.verification.relaxations import margin_of, solve_margin

Signs = dict[Neuron, int]
_EVEN_SHARE = 0.1
"""Every neuron's weight includes this share of the mean multiplier, as its own may be 0."""


@dataclass(frozen=True, order=True)
class _Case:
    """The inputs at which some neurons have these signs. Cases are ordered by their margins."""

    margin: float
    signs: Signs = field(compare=False)
    neuron: Neuron | None = field(compare=False)
    """The one to split next, if any."""


def branch_with_sdps(progress: QueryProgress, clause: int, budget: Budget) -> None:
    """Split the worst case of one clause, while there is time to bound its two children."""
    heap: list[_Case] = []
    children = [Signs()]
    seconds = 0.0
    while budget.allows(seconds):
        began = budget.elapsed
        for signs in children:
            heapq.heappush(heap, _bounded(progress, clause, signs))
        seconds = budget.elapsed - began
        worst = heapq.heappop(heap)
        progress.offer_margin(clause, worst.margin, "branch" if worst.signs else "sdp")
        if not progress.is_open(clause) or worst.neuron is None:
            return
        children = [worst.signs | {worst.neuron: sign} for sign in (1, -1)]
    progress.note_stop(ms.Stopped.TIME_LIMIT)


def _bounded(progress: QueryProgress, clause: int, signs: Signs) -> _Case:
    query = progress.query
    bounds = [(lower.copy(), upper.copy()) for lower, upper in progress.bounds]
    for (layer, position), sign in signs.items():
        lower, upper = bounds[layer]
        (lower if sign > 0 else upper)[position] = 0.0
    lifted = lifted_for("sdp", query.model, query.domain, bounds, list(signs))
    received = lifted.outputs[query.model.sizes[-1] :]
    assumptions = [received * np.array([*signs.values()], float) >= 0] if signs else []
    result = solve_margin(progress, "sdp", lifted, clause, assumptions)
    margin = max(margin_of(result), progress.margin(clause))
    is_open = margin <= progress.enough(clause)
    return _Case(margin, signs, _neuron_to_split(lifted, result) if is_open else None)


def _neuron_to_split(lifted: Lifted, result: ms.Result) -> Neuron | None:
    if result.stopped.is_cut_short or not lifted.is_relu.any():
        return None
    if not (result.moments and result.decomposition):
        return None
    multipliers = np.abs(result.decomposition.weights(lifted.complementary))
    weights = np.zeros(len(lifted.z))
    weights[lifted.is_relu] = multipliers + _EVEN_SHARE * multipliers.mean()
    return least_decided(
        result.moments, lifted.circuit, lifted.z, lifted.received, weights, lifted.is_relu
    )
