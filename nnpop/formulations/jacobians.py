"""Lipschitz constants and signed derivatives as goals for the bounds on a Jacobian."""

import math
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.bounds.jacobian.cases import Root
from nnpop.bounds.jacobian.goals import Goal, lipschitz_goal
from nnpop.bounds.jacobian.signs import possible_signs
from nnpop.formulations.circuit import Circuit, circuit_of, model_slopes
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.model.domains import Box, Domain, require_domain
from nnpop.model.intervals import Interval, ends_of
from nnpop.model.models import Model
from nnpop.model.network import Network

_OPENING = 2.0**-50, 1e-100
"""A fixed input is given this much room on each side, relative and absolute."""


def goal_of(query: LipschitzQuery) -> Goal:
    """The one whose largest aim is the query's constant."""
    return lipschitz_goal(query.model.sizes[-1], query.moving, *query.norms)


def root_of(query: LipschitzQuery, height: float | None = None) -> Root:
    """That goal on the query's domain. With a `height`, it is on the rays through all inputs."""
    assert isinstance(query.model, Network)
    if height is not None:
        return Root.of_rays(query.model, goal_of(query), height)
    return Root.of(query.model, goal_of(query), query.domain, query.bounds)


def part_bounds(query: LipschitzQuery, aims: Floats) -> dict[Part, float]:
    """From a bound on each aim of that goal."""
    if query.parts == [None]:
        return {None: max(float(aims[0]), 0.0)}
    found = np.zeros(len(query.parts))
    np.maximum.at(found, goal_of(query).heads(np.arange(len(aims)))[:, 0], aims)
    return dict(enumerate(found.tolist()))


def entries_query(model: Model, output: Any, minus: Any, domain: Domain | None) -> LipschitzQuery:
    """The query whose aims are all entries of the Jacobian, with both signs."""
    if not isinstance(model, Network):
        raise InputError("bounds on a Jacobian take a feed-forward network, and no monDEQ")
    if domain is not None:
        require_domain(domain, model.sizes[0])
        if domain.is_flat or not domain.radii.all():
            domain = _opened(domain)
    return LipschitzQuery.of(model, 1, output, minus, domain, math.inf).without_bounds()


def _opened(domain: Domain) -> Box:
    """The values on a domain with no volume do not tell the derivatives across it."""
    lower, upper = ends_of(domain.extent)
    room = np.where(domain.radii > 0, 0.0, _OPENING[0] * np.abs(lower) + _OPENING[1])
    return Box(Enclosure.exact(lower - room), Enclosure.exact(upper + room))


def entry_bounds(query: LipschitzQuery, aims: Floats) -> Interval:
    """The least and the greatest Jacobian, from a bound on each aim of an `entries_query`."""
    assert isinstance(query.model, Network)
    root = root_of(query)
    hidden = [root.whole.at(rows) for rows in root.wiring.rows[1:]]
    slopes = model_slopes(query.model, [(lower[:, 0], upper[:, 0]) for lower, upper in hidden])
    is_possible = possible_signs(query.model, slopes)
    pages = aims.reshape(is_possible.shape)
    upper, negated = np.where(is_possible, pages, np.minimum(pages, 0.0))
    return 0.0 - negated, upper


def fixed_circuit(query: LipschitzQuery, part: Part, path: Any) -> tuple[Circuit, list[Interval]]:
    """The circuit of a part with some slopes fixed, and the ranges of all slopes.

    Each step of the path gives a neuron, and the side of its range to which its slope is fixed.
    """
    lowest, highest = np.hstack([np.zeros((2, 0)), *query.slopes])
    for neuron, _, side in path:
        lowest[neuron] = highest[neuron] = (highest if side > 0 else lowest)[neuron]
    starts = np.cumsum(query.model.sizes[1:-2], dtype=np.int64)
    slopes = list(zip(np.split(lowest, starts), np.split(highest, starts), strict=True))
    slopes = slopes[: len(query.slopes)]
    return query.tangents(part, circuit_of(query.model, slopes)).pruned(), slopes


def linear_constant(circuit: Circuit, norms: tuple[float, float]) -> float:
    """A bound on the constant of a circuit that has no neurons."""
    columns = circuit.outer[:, 1:].transposed()
    inputs, outputs = columns.mid.shape
    goal = lipschitz_goal(outputs, np.ones(inputs, dtype=bool), *norms)
    return float(np.fmin(goal.all_bounds(ends_of(columns)), np.inf).max())
