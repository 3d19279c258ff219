"""Two inputs around a steep point, and a proved lower bound on their difference quotient."""

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, as_typed, untraced
from nnpop.bounds import enclosed_outputs
from nnpop.bounds.operator_norms import norms_above
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.model.domains import Box, inside
from nnpop.model.exact_outputs import rational_outputs
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.norms import dual_norm, steepest

_LENGTHS = 4.0 ** -np.arange(22)
"""The half-widths of the pairs that are tried, as shares of the point's or the domain's size."""
_LEAST_ROOM = 1e-14
"""Relative to an input. With less room than this, moving it would be lost in rounding."""
_NOISE = 1e-11
"""Of the outputs, the share that is put down to rounding errors in choosing a pair."""
_MOST_RELATIVE_RADIUS = 1e-4
"""A rise that is known less well than this is computed again in fractions, if that is cheap."""
_POWER_ROUNDS = 8
_SECONDS_PER_WEIGHT = 4e-8
"""For enclosing the outputs at two inputs, which no deadline stops once it is begun."""


@dataclass(frozen=True)
class Witness:
    """Two inputs, as rows, and a proved lower bound on their difference quotient."""

    pair: Floats
    value: float
    output: int
    """The one that changes most."""


def witness_near(query: LipschitzQuery, point: Floats, change: Floats) -> Witness:
    """The steepest of the pairs point +- h change that lie in the domain; of equals, the widest."""
    domain = query.domain
    if not np.isfinite([point, change]).all() or not change.any():
        point = np.zeros(len(point)) if domain is None else domain.middle
        change = query.moving.astype(np.float64)
    reach = float(np.abs(point).max() or 1 if domain is None else domain.radii.max())
    steps = (reach * _LENGTHS / np.abs(change).max())[:, None] * change
    if domain is not None:
        # An input with little room moves as far as it can, and the others further.
        room = (domain.radii - np.abs(point - domain.center)).clip(min=0) / 2
        steps = np.vstack(
            [steps, np.where(room > _LEAST_ROOM * np.abs(point), steps.clip(-room, room), 0.0)]
        )
    pairs = np.stack([point + steps, point - steps], axis=1)
    pairs = pairs[np.isfinite(pairs).all(axis=(1, 2)) & (pairs[:, 0] != pairs[:, 1]).any(axis=1)]
    if domain is not None:
        pairs = pairs[[all(map(domain.contains, pair)) for pair in pairs]]
    if not len(pairs):
        return measured(query, any_pair(query))
    outputs = query.model(pairs.reshape(-1, len(point))).reshape(len(pairs), 2, -1)
    rises = sizes_of(outputs[:, 0] - outputs[:, 1], query.output_norm)
    runs = sizes_of(pairs[:, 0] - pairs[:, 1], query.norm)
    noise = _NOISE * (np.abs(outputs).max(axis=(1, 2)) + rises / runs * np.abs(point).max())
    return measured(query, pairs[np.nan_to_num((rises - noise) / runs, nan=-np.inf).argmax()])


def witness_at(query: LipschitzQuery, point: Floats) -> Witness:
    """The witness around a point, along about the steepest change there."""
    assert isinstance(query.model, Network)
    jacobian = np.nan_to_num(query.model.jacobian(point) * query.moving, posinf=0.0, neginf=0.0)
    jacobian /= np.abs(jacobian).max() or 1.0
    rises = np.eye(len(jacobian))
    if query.parts == [None]:
        # A power method, from each output, the longest column and the first singular vector.
        longest = jacobian[:, sizes_of(jacobian.T, query.output_norm).argmax()]
        rises = np.vstack([rises, longest, np.linalg.eigh(jacobian @ jacobian.T)[1][:, -1]])
    weights = rises
    for _ in range(_POWER_ROUNDS if query.parts == [None] else 1):
        changes = steepest(weights @ jacobian, query.norm) * query.moving
        rises = changes @ jacobian.T
        weights = steepest(rises, dual_norm(query.output_norm))
    return witness_near(query, point, changes[sizes_of(rises, query.output_norm).argmax()])


def sizes_of(rows: Floats, norm: float) -> Floats:
    """The norm of each row."""
    if norm == 2:
        return np.asarray(np.hypot.reduce(np.abs(rows), axis=1))
    return np.asarray(np.linalg.norm(rows, norm, axis=1))


def any_pair(query: LipschitzQuery) -> Floats:
    """Two inputs of the domain, found with no search. A thin one may hold no second double."""
    domain = query.domain
    if isinstance(domain, Box) and domain.is_box:
        return np.array(domain.inner[::-1])
    if domain is None:
        return np.outer([1.0, -1.0], np.ones(query.model.sizes[0]))
    step = np.eye(1, len(domain.center), int(domain.radii.argmax())) * domain.radii / 2
    ends = (inside(domain, end) for end in domain.nearest(domain.middle + np.vstack([step, -step])))
    return np.array([domain.middle if end is None else end for end in ends])


def carried_over(query: LipschitzQuery, witness: Witness) -> Witness:
    """A witness from a domain that sticks out of the query's by rounding errors."""
    domain = query.domain
    if domain is None:
        return measured(query, witness.pair)
    first, second = (inside(domain, point) for point in witness.pair)
    is_lost = first is None or second is None
    return measured(query, any_pair(query) if is_lost else np.array([first, second]))


def measuring_seconds(model: Model) -> float:
    """About how long `measured` takes."""
    return _SECONDS_PER_WEIGHT * sum(stage.entries for stage in model.stages)


def measured(query: LipschitzQuery, pair: Floats) -> Witness:
    """The witness of a pair. Its quotient is that of the exact function, rounded down."""
    # An input that stays at a typed number, such as 0.1, is there and not at the nearest double.
    errors = None if query.domain is None else query.domain.center_errors
    ends = [point if errors is None else Enclosure(point, errors) for point in pair]
    rise = enclosed_outputs(query.model, ends[0]) - enclosed_outputs(query.model, ends[1])
    if (
        errors is None
        and np.inf > rise.radius.max() > _MOST_RELATIVE_RADIUS * np.abs(rise.mid).max() > 0
    ):
        first, second = (rational_outputs(query.model, point) for point in pair)
        if first is not None:
            rise = untraced(as_typed(first - second, "the outputs"))
    least = np.nan_to_num(np.maximum(rise.lower, -rise.upper).clip(min=0))
    run = Enclosure.exact(pair[0]) - Enclosure.exact(pair[1])
    height = Enclosure.exact(least.max())
    if query.output_norm == 1:
        height = Enclosure.exact(least).sum()
    elif query.output_norm == 2 and least.any():
        shares = Enclosure.exact(least) / height
        height = height * (shares * shares).sum().sqrt()
    value = float((height / Enclosure.exact(norms_above(run, query.norm))).lower)
    return Witness(pair, max(value, 0.0), int(least.argmax()))
