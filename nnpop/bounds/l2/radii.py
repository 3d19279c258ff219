"""Neuron bounds from norms: on an l2 ball, each signal stays in a ball around the centre's."""

import numpy as np

from momentsos import InputError
from momentsos.rigorous import Enclosure, gamma, row_norms_above
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from nnpop.bounds.operator_norms import line_norms
from nnpop.model.domains import Ball, Domain
from nnpop.model.intervals import Interval, ends_of
from nnpop.model.network import Network
from nnpop.model.perturbations import Clipped


def l2_ball(domain: Domain) -> Ball | None:
    """The l2 ball that the domain is, or was clipped from. None for any other."""
    ball = domain.ball if isinstance(domain, Clipped) else domain
    return ball if isinstance(ball, Ball) and ball.norm == 2 else None


@quietly
def ball_around(domain: Domain) -> Ball:
    """An l2 ball that holds the domain: its own, or else the one through its box's corners."""
    if ball := l2_ball(domain):
        return ball
    radius = row_norms_above(Enclosure.exact(domain.extent.radius), 2)
    if not np.isfinite(radius):
        raise InputError("the domain is too wide for an l2 ball in double precision")
    return Ball(Enclosure.exact(domain.center), Enclosure.exact(radius), 2)


@quietly
def radius_bounds(network: Network, ball: Ball) -> list[Interval]:
    """Bounds on what each hidden layer receives, and last on the outputs, in one pass."""
    centers = [Enclosure.exact(ball.center)]
    radii = [ball.outer_radius]
    found = []
    for number, stage in enumerate(network.stages):
        center = stage.enclose(centers)
        terms = stage.terms.items()
        rounding = 1 + gamma(len(terms) + 2)
        reach = sum(line_norms(term, 2, axis=1) * radii[signal] for signal, term in terms)
        bounds = ends_of(Enclosure(center.mid, (center.radius + reach) * rounding + UNDERFLOW))
        found.append(bounds)
        if number < len(network.activations):
            activation = network.activations[number]
            steepest = np.abs(activation.slope_bounds(bounds)).max()
            radius = sum(term.norm(2) * radii[signal] for signal, term in terms)
            centers.append(activation.enclose(center))
            radii.append(float(steepest * (radius + UNDERFLOW) * rounding + UNDERFLOW))
    return found
