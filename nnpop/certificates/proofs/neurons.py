"""Neuron bounds with their proofs, and proofs of margins that share such bounds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from momentsos.arrays import Floats
from momentsos.proof.schema import Ends, require
from momentsos.runtime.budget import Stopped, checkpoint
from momentsos.validation import require_choice
from nnpop.bounds import BOUND_METHODS
from nnpop.bounds.feedforward import sweeps
from nnpop.certificates.proofs.base import BoundsProof, MarginProof, Offered, Premises
from nnpop.certificates.proofs.equilibrium import proved_equilibrium_bounds
from nnpop.certificates.proofs.propagation import PropagatedBounds
from nnpop.model.domains import Domain, require_domain
from nnpop.model.intervals import Interval, intersection
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ


def proved_bounds(
    model: Model, domain: Domain, method: str, known: Sequence[Interval] = ()
) -> tuple[list[Interval], Stopped, Offered[BoundsProof]]:
    """The bounds of `neuron_bounds`, why the work on them ended, and their proof.

    The search starts from any `known` bounds, which the proof then takes for granted.
    """
    require_domain(domain, model.sizes[0])
    require_choice("method", method, BOUND_METHODS)
    if isinstance(model, MonDEQ):
        return proved_equilibrium_bounds(model, domain, method)
    made = sweeps(model, domain, method, known)
    failure = made[-1].failure
    proof = PropagatedBounds(tuple(sweep.choices for sweep in made))
    return made[-1].bounds, Stopped.by(failure) if failure else Stopped.CONVERGED, proof


def verified_bounds(
    proofs: Sequence[BoundsProof], model: Model, domain: Domain, known: Sequence[Interval] = ()
) -> list[Interval]:
    """What is known after each of the proofs in turn."""
    bounds = list(known)
    for proof in proofs:
        checkpoint()
        found = proof.verify(model, domain, bounds)
        bounds = list(map(intersection, found, bounds or found))
    return bounds


@dataclass(frozen=True)
class WithBounds(MarginProof, name="with bounds"):
    """Neuron bounds, and proofs that take them for granted. The best margins count."""

    bounds: tuple[BoundsProof, ...]
    proofs: tuple[MarginProof, ...]

    def verify(self, premises: Premises) -> Floats:
        """The best margins, among which are those that the bounds on the rows give."""
        bounds = verified_bounds(self.bounds, premises.model, premises.domain, premises.bounds)
        margins = premises.clauses.largest(bounds[-1][0]) if bounds else premises.margins()
        for proof in self.proofs:
            checkpoint()
            margins = np.fmax(margins, proof.verify(replace(premises, bounds=bounds)))
        return margins


@dataclass(frozen=True)
class StatedBounds:
    """Neuron bounds to the last digit, for a proof whose problem must be stated as it was."""

    lower: tuple[Ends, ...]
    upper: tuple[Ends, ...]

    @staticmethod
    def of(bounds: Sequence[Interval]) -> StatedBounds:
        """From bounds that were `widened`, as a checker's own differ in their last digits."""
        return StatedBounds(tuple(low for low, _ in bounds), tuple(high for _, high in bounds))

    @property
    def intervals(self) -> list[Interval]:
        """Layer by layer."""
        return list(zip(self.lower, self.upper, strict=True))

    def first_unproved(self, proved: Sequence[Interval]) -> int | None:
        """The first layer, counted from 1, on which these bounds do not hold those."""
        shapes = [lower.shape for lower, _ in proved]
        for ends in self.lower, self.upper:
            require([end.shape for end in ends] == shapes, "the neuron bounds have a wrong size")
        for number, (outer, inner) in enumerate(zip(self.intervals, proved, strict=True), 1):
            if not ((outer[0] <= inner[0]) & (inner[1] <= outer[1])).all():
                return number
        return None

    def verify(self, proved: Sequence[Interval]) -> list[Interval]:
        """These bounds, if they hold those that are proved."""
        number = self.first_unproved(proved)
        require(number is None, f"The bounds on layer {number} do not follow from the network")
        return self.intervals
