"""Branching on the signs of ReLUs, with the order-1 SDP on each case. It takes monDEQs too."""

from collections.abc import Sequence

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import Budget
from nnpop.certificates.proofs.cells import Path, SdpTreeProof, lifted_case
from nnpop.certificates.proofs.neurons import StatedBounds
from nnpop.certificates.proofs.polynomial import PolynomialProof
from nnpop.certificates.proofs.trees import Splits
from nnpop.formulations.branching import least_decided
from nnpop.formulations.lift import Lifted
from nnpop.verification.part_trees import Outcome, PartBrancher
from nnpop.verification.progress import QueryProgress
from nnpop.verification.relaxations import margin_of, solve_margin, stated_bounds

_EVEN_SHARE = 0.1
"""Every neuron's weight includes this share of the mean multiplier, as its own may be 0."""


def branch_with_sdps(progress: QueryProgress, clause: int, budget: Budget) -> None:
    """Split the worst case of one clause, again and again."""
    _SdpBrancher(progress, clause).run(budget)


class _SdpBrancher(PartBrancher[ms.Certificate]):
    def __init__(self, progress: QueryProgress, clause: int) -> None:
        super().__init__(progress, [clause])
        self._clause = clause
        self._bounds = stated_bounds(progress)

    def outcomes(self, paths: Sequence[Path]) -> list[Outcome[ms.Certificate]]:
        return list(map(self._outcome, paths))

    def _outcome(self, path: Path) -> Outcome[ms.Certificate]:
        query = self.progress.query
        lifted, assumptions = lifted_case(query.model, query.domain, self._bounds, path)
        result = solve_margin(self.progress, "sdp", lifted, self._clause, assumptions)
        margin = margin_of(result)
        cut = None
        if margin <= self.progress.enough(self._clause) and (neuron := _to_split(lifted, result)):
            cut = sum(query.model.sizes[1 : neuron[0] + 1]) + neuron[1], 0.0
        return Outcome(np.array([margin]), result.certificate if query.is_recorded else None, cut)

    def offer(
        self, margins: Floats, splits: Splits, cases: Ints, proofs: Sequence[ms.Certificate]
    ) -> None:
        def proof() -> SdpTreeProof:
            leaves = tuple(map(PolynomialProof.of, proofs))
            return SdpTreeProof(self._clause, StatedBounds.of(self._bounds), splits, cases, leaves)

        method = "branch" if len(splits.parents) else "sdp"
        self.progress.offer_margin(self._clause, float(margins[0]), method, proof)


def _to_split(lifted: Lifted, result: ms.Result) -> tuple[int, int] | None:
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
