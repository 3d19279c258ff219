"""The proof of a monDEQ's neuron bounds: one row of multipliers for each face.

The search narrows the bounds in rounds, but the proof needs only the last. Suppose that wherever
the pre-activations lie in a box, the multipliers keep them off its faces. They are continuous in
the input, so if they lie in the box for one input, they do on the domain's whole convex hull.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.proof.schema import Ends, Indices, NumberRows, require
from momentsos.rigorous import Enclosure
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from momentsos.runtime.budget import Stopped, checkpoint
from nnpop.bounds.ascent import batches
from nnpop.bounds.equilibrium import Lagrangians, equilibrium_bounds
from nnpop.bounds.monotonicity import by_monotonicity, enclosed_state, layers_of
from nnpop.certificates.proofs.base import BoundsProof, Offered
from nnpop.model.domains import Domain, inside
from nnpop.model.intervals import Interval
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ

_FIRST_ROOM = 2.0**-42
_ROOM_GROWTH = 1.1
_MOST_WIDENINGS = 200
"""The stored box may touch what it proves. It is widened by a share of its size that grows."""


@quietly
def proved_equilibrium_bounds(
    model: MonDEQ, domain: Domain, method: str
) -> tuple[list[Interval], Stopped, Offered[BoundsProof]]:
    """The bounds of `neuron_bounds`, why the work on them ended, and their proof."""
    best: dict[int, Floats] = {}
    bounds, failure = equilibrium_bounds(model, domain, method, best)
    lower, upper = np.hstack(bounds)

    def proof() -> BoundsProof:
        faces = np.array(list(best), dtype=np.int64)
        multipliers = np.reshape(list(best.values()), (len(best), model.sizes[1]))
        return EquilibriumBounds(faces, multipliers, np.append(lower, -upper)[faces])

    return bounds, Stopped.by(failure) if failure else Stopped.CONVERGED, proof


@dataclass(frozen=True)
class EquilibriumBounds(BoundsProof, name="equilibrium bounds"):
    """Every face that it does not list is that of monotonicity."""

    faces: Indices
    multipliers: NumberRows
    box: Ends
    """About where those faces lie."""

    @quietly
    def verify(self, model: Model, domain: Domain, known: Sequence[Interval]) -> list[Interval]:
        """The bounds that the multipliers give within a box that they keep closed."""
        require(isinstance(model, MonDEQ), "bounds for a monDEQ are given for another network")
        assert isinstance(model, MonDEQ)
        _, size, outputs = model.sizes
        faces = self.faces
        is_fitting = self.multipliers.shape == (len(faces), size) and len(self.box) == len(faces)
        require(is_fitting, "a monDEQ's multipliers have a wrong size")
        require(len(np.unique(faces)) == len(faces), "a face is given twice")
        require((faces < 2 * (size + outputs)).all(), "a face is out of range")
        proved = by_monotonicity(model, domain)
        member = inside(domain, domain.middle)
        if member is None or not len(faces):
            return layers_of(model, proved)
        parts = [
            Lagrangians(model, domain, faces[batch], self.multipliers[batch])
            for batch in batches(np.arange(len(faces)), 3 * size)
        ]
        is_output = faces % (size + outputs) >= size
        box = proved.copy()
        at_member = _faces_at(model, domain.meant(member))
        box[faces] = np.fmax(proved[faces], np.minimum(self.box, at_member[faces]))
        room = _FIRST_ROOM * np.tile(np.abs(box).reshape(2, -1).max(axis=0), 2)[faces] + UNDERFLOW
        box[faces] = np.fmax(proved[faces], box[faces] - room)
        for _ in range(_MOST_WIDENINGS):
            checkpoint()
            hidden, _ = layers_of(model, box)
            found = np.concatenate([part.least(hidden) for part in parts])
            is_closed = is_output | (found > box[faces]) | (box[faces] <= proved[faces])
            if is_closed.all():
                proved[faces] = np.fmax(proved[faces], found)
                break
            # The others must stay: a face may lose many times what those that it reads give way.
            box[faces] = np.where(is_closed, box[faces], np.fmax(proved[faces], found - room))
            room *= _ROOM_GROWTH
        return layers_of(model, proved)


def _faces_at(model: MonDEQ, point: Enclosure) -> Floats:
    state = enclosed_state(model, point)
    received = model.feedback.enclose(state) + model.injection.enclose(point)
    outputs = model.head.enclose(state)
    return np.concatenate([received.lower, outputs.lower, -received.upper, -outputs.upper])
