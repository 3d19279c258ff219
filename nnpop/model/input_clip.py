"""A network that clips its inputs, as the rest of it on the clipped domain.

That has the same outputs and the same Lipschitz constant, as clipping is 1-Lipschitz in both norms.
It has one layer less, whose neurons count as unstable on a domain that touches the limits.
"""

import numpy as np

from momentsos.rigorous import Enclosure
from nnpop.model.domains import Box, Domain
from nnpop.model.intervals import Interval, ends_of, unbounded
from nnpop.model.models import Model
from nnpop.model.source import Clipping

_FARTHEST = 1e12
"""Limits beyond this stand for none, and make a box too wide to search."""


def is_within_limits(clipping: Clipping, domain: Domain) -> bool:
    """Whether the clipping leaves every input of the domain as it is."""
    least, most = domain.outer if domain.center_errors is None else ends_of(domain.extent)
    inner_lower, inner_upper = _inner_limits(clipping)
    return bool(((inner_lower <= least) & (most <= inner_upper)).all())


def _inner_limits(clipping: Clipping) -> Interval:
    lower = np.where(np.isinf(clipping.lower.mid), -np.inf, clipping.lower.upper)
    return lower, np.where(np.isinf(clipping.upper.mid), np.inf, clipping.upper.lower)


def unclipped(network: Model, domain: Domain | None) -> tuple[Model, Domain | None]:
    """A network and a domain that stand for these. Rounding only ever makes the domain larger."""
    clipping = network.source.clipping
    if clipping is None:
        return network, domain
    lower = clipping.lower
    upper = clipping.upper
    inner_lower, inner_upper = _inner_limits(clipping)
    if domain is None and (inner_lower < -_FARTHEST).all() and (inner_upper > _FARTHEST).all():
        return clipping.rest, None
    if domain is not None and is_within_limits(clipping, domain):
        return clipping.rest, domain
    if domain is not None and not domain.is_box:
        return network, domain
    least, most = unbounded(len(lower.mid)) if domain is None else ends_of(domain.extent)
    is_fixed = (most <= lower.lower) | (least >= upper.upper) | (lower.mid == upper.mid)
    if domain is not None:
        is_fixed |= domain.radii == 0
    # Clipping a box gives the box between its clipped corners.
    least = np.minimum(np.maximum(least, lower.lower), inner_upper)
    most = np.maximum(np.minimum(most, upper.upper), inner_lower)
    if np.abs([least, most]).max() > _FARTHEST or is_fixed.all():
        return network, domain
    hull = Enclosure.between(least, most)
    least, most = (np.where(is_fixed, hull.mid, end) for end in (least, most))
    return clipping.rest, Box.around(least, most, np.where(is_fixed, hull.radius, 0.0))
