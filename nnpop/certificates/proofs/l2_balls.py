"""Proofs that use the l2 ball around a domain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.proof.schema import Indices, InvalidCertificateError, require, require_within
from nnpop.bounds.l2.contraction import Contraction
from nnpop.bounds.l2.lagrangian import BallLagrangian, Multipliers
from nnpop.bounds.l2.radii import ball_around, radius_bounds
from nnpop.certificates.proofs.base import BoundsProof, MarginProof, Premises
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.models import Model
from nnpop.model.network import Network


def _network(model: Model) -> Network:
    if not isinstance(model, Network):
        raise InvalidCertificateError("an l2 bound needs a feed-forward network")
    return model


@dataclass(frozen=True)
class NormBounds(BoundsProof, name="norm bounds"):
    """The layers' norms limit how far each neuron is from its value at the centre."""

    def verify(self, model: Model, domain: Domain, known: Sequence[Interval]) -> list[Interval]:
        """The bounds of one pass."""
        return radius_bounds(_network(model), ball_around(domain))


@dataclass(frozen=True)
class ContractionProof(MarginProof, name="contraction"):
    """One contraction, with multipliers for some rows of the clauses."""

    contraction: Contraction
    rows: Indices
    multipliers: Multipliers

    def verify(self, premises: Premises) -> Floats:
        """The margins, after one factorisation and one pass in each direction."""
        network = _network(premises.model)
        require(bool(premises.bounds and network.activations), "an l2 bound needs neuron bounds")
        self._require_well_formed(network)
        require(self.contraction.is_proved(network.stages[:-1]), "a contraction does not hold")
        lagrangian = BallLagrangian(network, premises.domain, premises.bounds)
        least = np.full(network.sizes[-1], -np.inf)
        least[self.rows] = lagrangian.least(self.rows, self.contraction, self.multipliers)
        return premises.clauses.largest(least)

    def _require_well_formed(self, network: Network) -> None:
        inputs, *widths, outputs = network.sizes
        neurons = sum(widths)
        count = len(self.rows)
        claim = self.contraction
        given = self.multipliers
        shapes = [
            ((claim.slopes, claim.gains, claim.spreads), (neurons,)),
            ((given.scales, given.of_ball), (count,)),
            ((given.moves,), (count, inputs)),
            ((given.residuals, given.pushes), (count, neurons)),
        ]
        fits = all(array.shape == shape for arrays, shape in shapes for array in arrays)
        require(fits and count > 0, "the multipliers of an l2 bound have a wrong size")
        require_within(self.rows, 0, outputs)
        for values in claim.gains, claim.spreads, claim.input_spread, given.scales, given.of_ball:
            require(np.greater_equal(values, 0), "a multiplier of an l2 bound is negative")
