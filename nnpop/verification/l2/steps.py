"""When the l2 bounds run: as a named method, and between the other steps of `auto`."""

import math

import numpy as np

from momentsos import InputError
from momentsos.runtime.budget import Budget
from nnpop.bounds.l2.contraction import proof_products
from nnpop.bounds.l2.radii import ball_around, l2_ball, radius_bounds
from nnpop.certificates.proofs.l2_balls import NormBounds
from nnpop.model.costs import seconds_for
from nnpop.model.network import Network
from nnpop.verification.attack import attack
from nnpop.verification.l2.policy import POLICY
from nnpop.verification.l2.search import BallSearch
from nnpop.verification.progress import QueryProgress

L2_METHODS = ("l2-norms", "l2-layers", "l2-sdp")


def run_l2_method(progress: QueryProgress, method: str) -> None:
    """Bound all open clauses by one of `L2_METHODS`, on the l2 ball around any domain."""
    network = progress.query.model
    if not isinstance(network, Network):
        raise InputError(f"the method {method} takes a feed-forward network, not a monDEQ")
    _by_norms(progress, network, method)
    if progress.open and method != "l2-norms":
        progress.tighten_neurons("crown")
        progress.offer_floors(method)
        _by_contraction(progress, network, is_by_layers=method == "l2-layers", is_for_all=True)


class L2Steps:
    """Those of `auto`. Each does nothing unless a feed-forward network is on an l2 ball."""

    def __init__(self, progress: QueryProgress, budget: Budget) -> None:
        self._progress = progress
        self._budget = budget
        model = progress.query.model
        is_round = l2_ball(progress.query.domain) is not None
        self._network = model if is_round and isinstance(model, Network) else None
        self._unstable = math.inf
        """How many neurons were unstable at the last search."""

    def before_propagation(self) -> None:
        """Try the norms and an attack, unless propagation costs no more on so small a network."""
        progress = self._progress
        network = self._network
        if network is None or not progress.open:
            return
        weights = sum(stage.entries for stage in network.stages)
        if weights * sum(network.sizes[1:]) > POLICY.least_products_for_norms:
            with progress.if_affordable():
                _by_norms(progress, network, "l2-norms")
            attack(progress, self._budget, POLICY.first_effort)

    def after_propagation(self) -> None:
        """Search, unless the neuron bounds have hardly changed. Layers go before a dear SDP."""
        progress = self._progress
        network = self._network
        if network is None or not progress.open:
            return
        pairs = zip(network.activations, progress.bounds, strict=False)
        unstable = sum(int(each.is_unstable(bounds).sum()) for each, bounds in pairs)
        if unstable >= POLICY.unstable_share * self._unstable:
            return
        self._unstable = unstable
        seconds = seconds_for(proof_products(network.stages[:-1], unstable), unstable**2)
        if seconds > POLICY.cheap_proof_seconds:
            with progress.if_affordable():
                _by_contraction(progress, network, is_by_layers=True)
        if self._budget.allows(seconds) and self._budget.fits(8 * unstable**2):
            with progress.if_affordable():
                _by_contraction(progress, network, is_by_layers=False)


def _by_norms(progress: QueryProgress, network: Network, method: str) -> None:
    bounds = radius_bounds(network, ball_around(progress.query.domain))
    progress.offer_bounds(bounds, NormBounds())
    progress.offer_floors(method)


def _by_contraction(
    progress: QueryProgress, network: Network, *, is_by_layers: bool, is_for_all: bool = False
) -> None:
    is_point = not progress.query.domain.radii.any()
    if progress.open and network.activations and not is_point and not progress.overflows:
        with np.errstate(all="ignore"):
            BallSearch(progress, network, is_by_layers=is_by_layers).run(is_for_all=is_for_all)
