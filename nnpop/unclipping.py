"""A network that clips its inputs, as the rest of it on the clipped domain.

That has the same outputs and the same Lipschitz constant, as clipping is 1-Lipschitz in both norms.
It has one layer less, whose neurons count as unstable on a domain that touches the limits.
"""

import numpy as np

from nnpop.domains import Box, Domain
from nnpop.mondeq import Model

_FARTHEST = 1e12
"""Limits beyond this stand for none, and make a box too wide to search."""


def unclipped(network: Model, domain: Domain | None) -> tuple[Model, Domain | None]:
    """A network and a domain that stand for these. Rounding only ever makes the domain larger."""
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
