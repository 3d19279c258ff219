"""A witness that a model of lower precision reproduces.

The search's pair can be 1e-9 apart, and then float32 sees one point, or only its own rounding
errors. So the pair is moved apart, in the same direction, until its rise stands clear of them.
"""

import numpy as np

from momentsos.arrays import Floats, Ints
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants.witness import Witness, measured, sizes_of
from nnpop.model.domains import Domain
from nnpop.model.network import Network
from nnpop.model.stages import Stage

_DISTANCES = 2.0 ** -np.arange(0, 24, 0.5)
"""From the pair's middle, as shares of the largest."""
_MOST_NOISE = 0.005
"""The share of a witness's quotient that the model's rounding errors may take up."""
_MOST_HALF_NOISE = 0.05
"""The same for 16 bits, which hold only two or three digits."""
_SAFETY = 2.0
"""Another runtime adds in another order, and errs by up to this times what is seen here."""
_TIE = 1e-8
"""Pairs that differ by this share are equally steep."""
_INWARD = 1 - 1e-6
"""Of the domain's radius, so that rounding leaves the points inside."""
_BATCH = 2**22
"""Differences of outputs that are formed at once."""


def reproducible(
    query: LipschitzQuery, witness: Witness, network: Network, rows: list[int]
) -> Witness:
    """The steepest pair near the witness that rounding errors do not drown, or else the clearest.

    The query is about the outputs `rows` of `network`, which knows the model's float type.
    """
    if not witness.value:
        return witness
    points, first, second, runs = _candidates(query, witness.pair)
    outputs = query.model(points)
    batches = np.array_split(np.arange(len(runs)), 1 + len(runs) * outputs.shape[1] // _BATCH)
    changes = (outputs[first[batch]] - outputs[second[batch]] for batch in batches)
    rises = np.concatenate([sizes_of(change, query.output_norm) for change in changes])
    of_inputs, of_outputs = _rounding_errors(query, network, points, rows)
    noise = (of_outputs[first] + of_outputs[second]) / rises
    noise += (of_inputs[first] + of_inputs[second]) / runs
    noise = np.nan_to_num(noise, nan=np.inf, posinf=np.inf)
    if not np.isfinite(noise).any():
        return witness
    allowed = _MOST_HALF_NOISE if np.dtype(network.source.dtype).itemsize == 2 else _MOST_NOISE
    is_chosen = noise <= max(allowed, noise.min())
    quotients = rises / runs
    is_chosen &= quotients >= quotients[is_chosen].max() * (1 - _TIE)
    best = np.where(is_chosen, noise, np.inf).argmin()
    return measured(query, points[[first[best], second[best]]])


def _candidates(query: LipschitzQuery, pair: Floats) -> tuple[Floats, Ints, Ints, Floats]:
    """Points of the domain, the two positions among them of each pair, and the pairs' lengths.

    The pairs are any two points of the witness's line, and pairs moved away from the domain's edge.
    """
    domain = query.domain
    middle = pair.mean(axis=0)
    step = (pair[0] - pair[1]) / 2
    length = np.abs(step).max()
    direction = step / length
    unit = float(sizes_of(direction[None], query.norm)[0])
    if domain is None:
        longest = 4 * max(np.abs(middle).max(), length, 1.0)
    else:
        longest = _INWARD * domain.radii.max() / np.linalg.norm(direction, domain.norm)
    distances = np.append(longest * _DISTANCES, length)
    places = np.unique(np.concatenate([-distances, distances]))
    points = middle + places[:, None] * direction
    first, second = np.triu_indices(len(points), 1)
    runs = unit * (places[second] - places[first])
    if domain is None:
        return points, first, second, runs
    ends = _fitted(domain, middle, distances[:, None] * direction)
    numbers = len(points) + np.arange(len(distances))
    first = np.append(first, numbers)
    second = np.append(second, numbers + len(distances))
    runs = np.append(runs, sizes_of(ends[0] - ends[1], query.norm))
    points = np.vstack([points, *ends])
    is_inside = np.array(list(map(domain.contains, points)))
    is_kept = is_inside[first] & is_inside[second]
    return points, first[is_kept], second[is_kept], runs[is_kept]


def _fitted(domain: Domain, middle: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """The ends of the pairs middle +- step, each moved inward until it fits the domain."""
    offset = middle - domain.center
    radii = _INWARD * domain.radii
    if domain.norm == 2:
        room = (radii.max() - sizes_of(steps, 2)).clip(min=0)
        offsets = np.fmin(room / np.linalg.norm(offset), 1)[:, None] * offset
    else:
        steps = steps.clip(-radii, radii)
        offsets = offset.clip(np.abs(steps) - radii, radii - np.abs(steps))
    return domain.center + offsets + steps, domain.center + offsets - steps


def _rounding_errors(
    query: LipschitzQuery, network: Network, points: Floats, rows: list[int]
) -> tuple[Floats, Floats]:
    """About how far the model's own inputs and outputs are off at each point.

    Its arithmetic is imitated, as the model itself may hide the logits behind a softmax.
    """
    kind = network.source.dtype

    def rounded(values: Floats) -> Floats:
        return values.astype(kind).astype(np.float32)

    def received(stage: Stage) -> Floats:
        return rounded(stage.forward(signals) + stage.bias.mid.astype(np.float32))

    inputs = rounded(points)
    signals = [inputs]
    for stage, activation in zip(network.stages, network.activations, strict=False):
        signals.append(rounded(activation(received(stage))))
    values = received(network.stages[-1])[:, rows]
    spacing = np.abs(np.spacing(values.astype(kind)).astype(np.float64))
    errors = np.abs(values - network(points)[:, rows]) + spacing / 2
    if len(rows) > query.model.sizes[-1]:
        errors = errors.sum(axis=1, keepdims=True)
    sizes = sizes_of(errors, query.output_norm)
    # An error can be small by luck.
    sizes = np.maximum(sizes, np.median(sizes))
    return sizes_of((inputs - points)[:, query.moving], query.norm), _SAFETY * sizes
