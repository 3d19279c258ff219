"""Proofs by linear bound propagation. They hold the slopes, so a checker makes each pass once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.proof.schema import require
from momentsos.rigorous.enclosure import quietly
from nnpop.bounds.choices import OwnSlopes, StageChoices, replayed, require_distinct
from nnpop.bounds.cones import Cone
from nnpop.bounds.propagation import Propagation, RoundingErrors
from nnpop.certificates.proofs.base import BoundsProof, MarginProof, Premises
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.models import Model
from nnpop.model.network import Network

_MOST_SWEEPS = 2


@dataclass(frozen=True)
class PropagatedBounds(BoundsProof, name="propagated bounds"):
    """Each sweep has the choices for every stage, and starts from the bounds of the last."""

    sweeps: tuple[tuple[StageChoices, ...], ...]

    def verify(self, model: Model, domain: Domain, known: Sequence[Interval]) -> list[Interval]:
        """The bounds that follow from those choices."""
        network = _feedforward(model)
        require(0 < len(self.sweeps) <= _MOST_SWEEPS, "neuron bounds take one sweep or two")
        bounds = list(known)
        for choices in self.sweeps:
            bounds = replayed(choices, network, domain, bounds)
        return bounds


@dataclass(frozen=True)
class PropagatedMargins(MarginProof, name="propagated margins"):
    """For some rows of the clauses, one backward pass each within the premises' neuron bounds."""

    rows: tuple[OwnSlopes, ...]

    @quietly
    def verify(self, premises: Premises) -> Floats:
        """A clause's margin is at least the least value of any of its rows."""
        network = _feedforward(premises.model)
        require(bool(premises.bounds), "slopes need neuron bounds")
        size = network.sizes[-1]
        require_distinct(self.rows, size)
        hidden = premises.bounds[:-1]
        errors = RoundingErrors(network, premises.domain, hidden)
        whole = Cone.whole(Propagation.within(errors, premises.domain, hidden))
        least = np.full(size, -np.inf)
        for own in self.rows:
            least[own.ends] = own.least(whole, size)
        return premises.clauses.largest(least)


def _feedforward(model: Model) -> Network:
    require(isinstance(model, Network), "slopes are given for a monDEQ")
    assert isinstance(model, Network)
    return model
