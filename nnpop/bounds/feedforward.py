"""Bounds on every neuron of a feed-forward network, layer by layer."""

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.bounds.linear import Ascent, Charges, Propagation
from nnpop.bounds.lines import Lines, narrowed, unbounded
from nnpop.model.activations import Interval
from nnpop.model.domains import Domain
from nnpop.model.network import Network

_CELLS_AT_ONCE = 500_000
_MOST_WORK, _MOST_TUNING_WORK = 1e11, 1e10
"""Multiplications for one layer's bounds, past which the cheaper method stands."""
_WORK_PER_ENTRY = 200
_TUNING_STEPS = 16


def feedforward_bounds(network: Network, domain: Domain, effort: int) -> list[Interval]:
    charges, lines = Charges(network, domain), list[Lines]()
    found, values = [], domain.extent
    for number, layer in enumerate(network.layers):
        bounds = narrowed(unbounded(layer.shape[0]), layer.enclose(values))
        if effort if number else not domain.is_box:
            bounds = _tightened(Propagation(charges, domain, lines), bounds, is_tuned=effort > 1)
        found.append(bounds)
        if number < len(network.activations):
            activation = network.activations[number]
            charges.add(bounds)
            lines.append(Lines.of(activation, bounds))
            ends = activation.enclose(Enclosure.exact(np.stack(bounds)))
            values = Enclosure.between(ends.lower[0], ends.upper[1])
    return found


def _tightened(propagation: Propagation, bounds: Interval, *, is_tuned: bool) -> Interval:
    """For the newest layer. A ReLU that is already stable needs no better bounds."""
    network, number, size = propagation.charges.network, len(propagation.lines), len(bounds[0])
    wanted, width = np.ones(size, dtype=bool), sum(network.sizes[: number + 2])
    if number < len(network.activations) and propagation.domain.radii.any():
        wanted = np.less(*network.activations[number].slope_bounds(bounds))
    weights = sum(layer.weight.mid.nnz for layer in network.layers[: number + 1])
    work = 2 * wanted.sum() * (weights + _WORK_PER_ENTRY * width)
    if work > _MOST_WORK:
        return bounds
    has_slopes = any(lines.is_bent.any() for lines in propagation.lines)
    steps = min(_TUNING_STEPS, int(_MOST_TUNING_WORK / (work + 1))) * is_tuned * has_slopes
    least, rows = np.append(bounds[0], -bounds[1]), np.flatnonzero(np.tile(wanted, 2))
    for part in np.array_split(rows, 1 + len(rows) * width // _CELLS_AT_ONCE):
        targets = np.zeros((len(part), size))
        targets[np.arange(len(part)), part % size] = np.where(part < size, 1, -1)
        least[part] = np.fmax(least[part], tuned(propagation, targets, steps))
    return least[:size], -least[size:]


def tuned(propagation: Propagation, targets: Floats, steps: int) -> Floats:
    """Lower bounds, after that many steps of ascent on the slopes below the unstable ReLUs."""
    if not steps:
        return propagation.carried(targets).least
    slopes = [np.tile(lines.under, (len(targets), 1)) for lines in propagation.lines]
    ascents, best = [Ascent(own.shape) for own in slopes], np.full(len(targets), -np.inf)
    for step in range(steps):
        carried = propagation.carried(targets, slopes)
        best, (_, *received) = (
            np.maximum(best, carried.least),
            propagation.minimizer(carried, slopes),
        )
        # The bound's derivative by a slope is the neuron's weight times what it receives.
        for number, lines in enumerate(propagation.lines):
            gradient = carried.weights[number].clip(min=0) * received[number]
            moved = slopes[number] + 0.7 * 0.87**step * ascents[number].direction(gradient)
            slopes[number] = np.where(lines.is_bent, moved.clip(lines.leak, 1), lines.under)
    return np.asarray(np.maximum(best, propagation.carried(targets, slopes).least))
