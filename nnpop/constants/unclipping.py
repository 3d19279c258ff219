"""The constant of a network that clips its inputs, as that of the rest on a smaller domain.

Clipping is 1-Lipschitz in both norms, and maps a domain into itself if it leaves the centre alone.
So the rest of the network has a constant at least as large there, and on the part within the
limits the same. It has one layer less, and suits the relaxations better.
"""

from dataclasses import replace

import numpy as np

from nnpop.constants.question import Question
from nnpop.constants.witness import Witness, measured
from nnpop.domains import Box, Domain
from nnpop.mondeq import Model

_FARTHEST = 1e12
"""Limits beyond this stand for none, and make a box too wide to search."""
_INWARD_SHARES = 0.0, 1e-12, 1e-9, 1e-6


def unclipped(network: Model, domain: Domain | None) -> tuple[Model, Domain | None]:
    """A network and a domain with the same constant, but for rounding, and never a smaller one."""
    clipping = network.source.clipping
    if clipping is None:
        return network, domain
    lower, upper = clipping.lower.lower, clipping.upper.upper
    if domain is not None:
        least = np.nextafter(domain.center - domain.radii, -np.inf)
        most = np.nextafter(domain.center + domain.radii, np.inf)
        inner_lower = np.nextafter(clipping.lower.mid, np.inf)
        inner_upper = np.nextafter(clipping.upper.mid, -np.inf)
        if ((inner_lower <= least) & (most <= inner_upper)).all():
            return clipping.rest, domain
        if not domain.is_box:
            return network, domain
        # Clipping a box gives the box between its clipped corners.
        least, most = (np.where(domain.radii > 0, end, domain.center) for end in (least, most))
        if ((most < lower) | (least > upper)).any():
            return network, domain
        lower, upper = np.maximum(least, lower), np.minimum(most, upper)
    if np.abs([lower, upper]).max() > _FARTHEST or (lower == upper).all():
        return network, domain
    return clipping.rest, Box(lower, upper)


def of_the_clipped(question: Question, witness: Witness) -> Witness:
    """The witness for the question as it was asked, whose domain it may miss by rounding."""
    domain = question.domain
    if domain is None:
        return measured(question, witness.pair)
    for share in _INWARD_SHARES:
        pair = witness.pair + share * (domain.center - witness.pair)
        if all(map(domain.contains, pair)):
            return measured(question, pair)
    return replace(witness, pair=np.array([domain.center, domain.center]), value=0.0)
