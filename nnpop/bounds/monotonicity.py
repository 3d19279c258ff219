"""What a monDEQ's margin alone proves: its state moves by at most |U dx| / m.

Bounds come as *faces*: the lower bounds on the pre-activations and the outputs, and then those on
their negatives.
"""

import math

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above, spectral_norm_above
from momentsos.runtime.budget import UNAFFORDABLE
from nnpop.bounds.operator_norms import coarse_spectral_norm
from nnpop.model.affine import Affine
from nnpop.model.convolutional_mondeq import ConvolutionalMonDEQ
from nnpop.model.costs import despite_deadline
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval, ends_of
from nnpop.model.mondeq import MonDEQ


def enclosed_state(model: MonDEQ, point: Enclosure) -> Enclosure:
    """The exact z for every input in a small enclosure, as z moves by at most |U dx| / m."""
    state = model.enclose_state(point.mid)
    if not point.radius.any():
        return state
    spread = Enclosure(np.zeros(len(point.mid)), point.radius)
    moves = model.injection.linear.enclose(spread)
    distance = Enclosure.exact(row_norms_above(moves, 2)) / Enclosure.exact(model.margin)
    return state + Enclosure(np.zeros(()), distance.upper)


def layers_of(model: MonDEQ, least: Floats) -> list[Interval]:
    """The bounds on the pre-activations and on the outputs, from the faces."""
    lower, negated = np.split(least.copy(), 2)
    size = model.sizes[1]
    return [(lower[:size], -negated[:size]), (lower[size:], -negated[size:])]


def by_monotonicity(model: MonDEQ, domain: Domain) -> Floats:
    """The faces, from the state at the centre."""
    if isinstance(model, ConvolutionalMonDEQ):
        return _by_operator_norms(model, domain)
    moves = model.injection.dense * Enclosure.exact(domain.radii)
    try:
        norm = spectral_norm_above(moves)
    except UNAFFORDABLE:
        norm = float(row_norms_above(moves.ravel(), 2))
    stretch = Enclosure.exact(1.0 if domain.norm == 2 else np.count_nonzero(domain.radii)).sqrt()
    reach = (Enclosure.exact(norm) * stretch).upper
    if domain.norm != 2:
        reach = np.fmin(reach, row_norms_above(Enclosure.exact(row_norms_above(moves, 1)), 2))
    distance = Enclosure.exact(reach) / Enclosure.exact(model.margin)
    return _near(model, domain, enclosed_state(model, domain.anchor), distance)


@despite_deadline
def _by_operator_norms(model: MonDEQ, domain: Domain) -> Floats:
    """The same with no matrix written out. No row of W is longer than its norm, or its sum."""
    centre = enclosed_state(model, domain.anchor)
    radii = Enclosure.exact(domain.radii)
    length = radii.mid.max() if domain.norm == 2 else row_norms_above(radii, 2)
    gain = min(coarse_spectral_norm(model.injection), _norm_if_affordable(model.injection))
    reach = Enclosure.exact(gain) * Enclosure.exact(length)
    moves = model.injection.linear.enclose(Enclosure(0 * domain.radii, domain.radii))
    reach = Enclosure.exact(np.fmin(reach.upper, row_norms_above(moves, 2)))
    distance = reach / Enclosure.exact(model.margin)
    ones = np.ones(model.sizes[1])
    row_sums = model.feedback.enclose(Enclosure(0 * ones, ones)).magnitude

    def around_centre(layer: Affine, lengths: Floats) -> Enclosure:
        spread = (Enclosure.exact(lengths) * distance).upper
        return layer.enclose(centre) + Enclosure(np.zeros(spread.shape), spread)

    received = around_centre(model.feedback, row_sums.clip(max=_norm_if_affordable(model.feedback)))
    received = received + model.injection.enclose(domain.extent)
    outputs = around_centre(model.head, row_norms_above(model.head.dense, 2))
    lower, upper = ends_of(Enclosure.concatenate([received, outputs]))
    return np.append(lower, -upper)


def _norm_if_affordable(layer: Affine) -> float:
    """Its l2 norm, or infinity if that does not fit the limits, as a convolution's may not."""
    try:
        return layer.norm(2)
    except UNAFFORDABLE:
        return math.inf


@despite_deadline
def _near(model: MonDEQ, domain: Domain, centre: Enclosure, distance: Enclosure) -> Floats:
    """The bounds that hold where z is within that distance of the centre."""

    def around_centre(matrix: Enclosure) -> Enclosure:
        spread = (Enclosure.exact(row_norms_above(matrix, 2)) * distance).upper
        return enclose_product(matrix, centre) + Enclosure(np.zeros(len(spread)), spread)

    drive = domain.image(model.injection.dense) + model.injection.bias
    received = around_centre(model.feedback.dense) + drive
    outputs = around_centre(model.head.dense) + model.head.bias
    lower, upper = ends_of(Enclosure.concatenate([received, outputs]))
    return np.append(lower, -upper)
