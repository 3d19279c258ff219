"""LipSDP by its recursion, whose cost grows only linearly with the depth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.runtime.threads import one_thread
from nnpop.bounds.operator_norms import times
from nnpop.certificates.proofs.base import LipschitzProof
from nnpop.certificates.proofs.norms import EuclideanProof, LayerwiseProof
from nnpop.formulations.layerwise.dense import dense_products
from nnpop.formulations.layerwise.queries import Layerwise
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.lipschitz_constants.multipliers import MultiplierSearch, Trial, first_multipliers
from nnpop.lipschitz_constants.policy import POLICY
from nnpop.lipschitz_constants.run import LipschitzRun, PartBound
from nnpop.model.costs import seconds_for
from nnpop.model.network import Network

Stall = Callable[[list[float], int], bool]
"""Whether to stop, from the bounds so far and the length of the recursion."""
_SECONDS_PER_STEP = 1e-4
"""What a pass spends on a step, however small."""
_PASSES_FOR_A_PROOF = 4


def dense_pass_seconds(query: LipschitzQuery) -> float:
    """About how long a pass takes with a multiplier for each neuron, before it is built."""
    network = query.model
    if not (isinstance(network, Network) and query.has_finite_slopes):
        return math.inf
    products = dense_products(network.stages, query.slopes, np.flatnonzero(query.moving))
    return seconds_for(products, 0) + 2 * _SECONDS_PER_STEP * len(network.stages)


@dataclass(frozen=True)
class LayerwiseBounds:
    """The work on one recursion. If that is `is_converted`, it is for the l2 norm."""

    run: LipschitzRun
    layerwise: Layerwise
    is_by_channel: bool
    is_converted: bool

    @staticmethod
    def of(
        run: LipschitzRun, *, is_by_channel: bool, is_plain: bool = False
    ) -> "LayerwiseBounds | None":
        """LipSDP as published `is_plain`: in the l2 norm, with slopes that hold everywhere."""
        query = run.query.without_bounds().in_l2() if is_plain else run.query
        layerwise = Layerwise.of(query, is_by_channel=is_by_channel)
        return LayerwiseBounds(run, layerwise, is_by_channel, is_plain) if layerwise else None

    @property
    def pass_seconds(self) -> float:
        """The estimate for one pass forward and backward."""
        recursion = self.layerwise.recursion
        return seconds_for(*recursion.cost) / 2 + _SECONDS_PER_STEP * len(recursion.steps)

    def first(self, method: str) -> dict[Part, PartBound]:
        """The bounds of the multipliers in closed form."""
        self.run.budget.require_time(_PASSES_FOR_A_PROOF * self.pass_seconds)
        multipliers = first_multipliers(self.layerwise.recursion)
        return {} if multipliers is None else self._proved(multipliers, method)

    def optimize(self, method: str, has_stalled: Stall) -> None:
        """Offer the best multipliers for all parts together, and then for each that is loosest."""
        run = self.run
        run.budget.require_time(POLICY.least_passes * self.pass_seconds)
        start = first_multipliers(self.layerwise.recursion)
        if start is None:
            return
        with one_thread():
            shared = self._descend(self.layerwise, start, method, has_stalled)
        if not self.layerwise.has_cases_by_part or len(run.bounds) == 1:
            return
        treated: set[Part] = set()
        while not run.is_done and (part := run.loosest_part) not in treated:
            treated.add(part)
            assert part is not None
            run.budget.require_time(POLICY.least_passes * self.pass_seconds)
            with one_thread():
                self._descend(self.layerwise.only(part), shared, method, has_stalled)

    def _descend(
        self,
        layerwise: Layerwise,
        start: Floats,
        method: str,
        has_stalled: Stall,
    ) -> Floats:
        """Offers the best multipliers that it finds, however it ends, and returns them."""
        run = self.run
        factor = layerwise.recursion.factor * (run.query.widening if self.is_converted else 1)
        proving = _PASSES_FOR_A_PROOF * self.pass_seconds
        best: Trial | None = None
        history: list[float] = []
        try:
            for trial in MultiplierSearch(layerwise.recursion).trials(start, POLICY.accuracy):
                best = trial if best is None or trial.estimate < best.estimate else best
                history.append(factor * best.estimate)
                run.report(method)
                is_enough = history[-1] < run.enough * (1 - POLICY.accuracy)
                if is_enough or has_stalled(history, len(layerwise.recursion.steps)):
                    break
                if not run.budget.allows(self.pass_seconds + proving):
                    run.note_stop(ms.Stopped.TIME_LIMIT)
                    break
        finally:
            multipliers = start if best is None else best.multipliers
            with run.within_limits(), run.budget.wrap_up().applied():
                run.offer_bounds(self._proved(multipliers, method))
        return multipliers

    def _proved(self, multipliers: Floats, method: str) -> dict[Part, PartBound]:
        bounds = self.layerwise.proved(multipliers)
        proof: LipschitzProof = LayerwiseProof(self.is_by_channel, multipliers)
        if self.is_converted:
            proof = EuclideanProof(proof)
            bounds = {part: times(self.run.query.widening, bounds[part]) for part in bounds}
        return {part: PartBound(bound, method, proof=proof) for part, bound in bounds.items()}


def by_layers(run: LipschitzRun, name: str, has_stalled: Stall) -> None:
    """With multipliers for the channels, and then for the neurons if that can converge in time."""
    with run.within_limits():
        if layers := LayerwiseBounds.of(run, is_by_channel=True):
            layers.optimize(name, has_stalled)
    passes = POLICY.typical_passes if run.loosest.method == name else POLICY.least_passes
    if run.is_done:
        return
    with run.within_limits():
        if run.budget.allows(passes * dense_pass_seconds(run.query)):
            if layers := LayerwiseBounds.of(run, is_by_channel=False):
                layers.optimize(name, has_stalled)
        elif run.loosest.method != name:
            run.note_stop(ms.Stopped.TIME_LIMIT)
