"""Bounds on every neuron of a feed-forward network, layer by layer."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import Enclosure
from momentsos.rigorous.products import Matrix
from momentsos.runtime.budget import UNAFFORDABLE, checkpoint
from nnpop.bounds.ascent import ascend, batches
from nnpop.bounds.duals import SlopeDual
from nnpop.bounds.propagation import Propagation, RoundingErrors
from nnpop.model.activations import Relu
from nnpop.model.costs import SECONDS_PER_PRODUCT
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval, ends_of
from nnpop.model.network import Network

_MOST_WORK = 1e11
_MOST_TUNING_WORK = 1e10
"""Multiplications for one layer's bounds, past which the cheaper method stands."""
_WORK_PER_ENTRY = 200
"""What a pass does to one coefficient takes as long as this many multiplications."""
_STEP_LENGTHS = [0.7 * 0.87**step for step in range(16)]
_SECONDS_PER_LAYER = 2e-4
"""What a step of ascent spends on a layer, however small."""
_LEAST_SPARSE_WIDTH = 500
"""From this width on, picking rows of the weights is quicker than multiplying by unit vectors."""
_MOST_RELATIVE_WIDTH = 1e-2
"""Around a point, ReLUs' intervals may grow to this share of their values before they are reset."""


def feedforward_bounds(
    network: Network, domain: Domain, method: str
) -> tuple[list[Interval], Exception | None]:
    """The bounds, and the error that cut them short, if any. After that come only intervals.

    Besides those of `neuron_bounds`, the method "point" serves the outputs on a tiny domain.
    """
    found: list[Interval] = []
    propagation = None
    failure = None
    signals = [domain.extent]
    for number, stage in enumerate(network.stages):
        bounds = ends_of(stage.enclose(signals))
        can_gain = method != "interval" if number else not domain.is_box
        if can_gain and failure is None:
            try:
                propagation = _extended(propagation, network, domain, found)
                _tighten(propagation, bounds, method)
            except UNAFFORDABLE as error:
                failure = error.with_traceback(None)
        found.append(bounds)
        if number < len(network.activations):
            signals.append(Enclosure.between(*network.activations[number].image(bounds)))
    return found, failure


def tuning_seconds(network: Network) -> float:
    """About the longest that the method "optimized" can take."""
    works = np.array(network.sizes[1:]) * 2 * _works_per_target(network)
    # A step goes backward and then forward.
    tuning = 2 * np.minimum(len(_STEP_LENGTHS) * works, _MOST_TUNING_WORK)
    passes = len(_STEP_LENGTHS) * len(works) ** 2 / 2
    return float(SECONDS_PER_PRODUCT * (works + tuning).sum() + _SECONDS_PER_LAYER * passes)


def tighten_outputs(network: Network, domain: Domain, bounds: Sequence[Interval]) -> None:
    """Narrow the last of these bounds in place. That is cheap, as few targets are carried back."""
    _tighten(_extended(None, network, domain, bounds[:-1]), bounds[-1], "optimized")


def tighten_limits(
    limits: Floats, directions: Floats, network: Network, domain: Domain, hidden: Sequence[Interval]
) -> None:
    """Lower the upper `limits` on directions @ outputs, in place and batch by batch."""
    propagation = _extended(None, network, domain, hidden)
    steps = _tuning_steps(propagation, len(directions) * _works_per_target(network)[-1])
    for batch in batches(np.arange(len(directions)), sum(network.sizes)):
        limits[batch] = np.fmin(limits[batch], -_least(propagation, -directions[batch], steps))


def _extended(
    known: Propagation | None, network: Network, domain: Domain, hidden: Sequence[Interval]
) -> Propagation:
    """The propagation through all layers with these bounds, from one through the first few."""
    checkpoint()
    errors = RoundingErrors(network, domain) if known is None else known.errors
    relaxations = [] if known is None else list(known.relaxations)
    for number in range(len(relaxations), len(hidden)):
        errors.add(hidden[number])
        relaxations.append(network.activations[number].relaxation(hidden[number]))
    return Propagation(errors, domain, relaxations)


def _works_per_target(network: Network) -> Floats:
    """For each layer, the multiplications of one pass from there back to the inputs."""
    weights = np.cumsum([stage.entries for stage in network.stages], dtype=np.float64)
    return weights + _WORK_PER_ENTRY * np.cumsum(network.sizes, dtype=np.float64)[1:]


def _tuning_steps(propagation: Propagation, work: float) -> int:
    """How many steps of ascent to take, where one pass is that much work."""
    if not any(lines.is_unstable.any() for lines in propagation.relaxations):
        return 0
    return min(len(_STEP_LENGTHS), int(_MOST_TUNING_WORK / (work + 1)))


def _wanted(propagation: Propagation, bounds: Interval, method: str) -> Bools:
    """Which of the newest layer's bounds to narrow. A stable ReLU needs no better ones."""
    activations = propagation.errors.network.activations[len(propagation.relaxations) :]
    lower, upper = bounds
    if activations and method == "point" and isinstance(activations[0], Relu):
        # Left to grow, the intervals would make every neuron of the later layers unstable.
        if (upper - lower).max() > _MOST_RELATIVE_WIDTH * np.abs(upper).max():
            return activations[0].slope_bounds(bounds)[1].astype(bool)
    elif not (activations and propagation.domain.radii.any()):
        return np.ones(len(lower), dtype=bool)
    return activations[0].is_unstable(bounds)


def _tighten(propagation: Propagation, bounds: Interval, method: str) -> None:
    """Narrow the newest layer's bounds in place."""
    network = propagation.errors.network
    number = len(propagation.relaxations)
    lower, upper = bounds
    size = len(lower)
    wanted = _wanted(propagation, bounds, method)
    work = 2 * wanted.sum() * _works_per_target(network)[number]
    if work > _MOST_WORK:
        return
    steps = _tuning_steps(propagation, work) if method == "optimized" else 0
    for batch in batches(np.flatnonzero(np.tile(wanted, 2)), sum(network.sizes[: number + 2])):
        is_lower = batch < size
        targets = _unit_rows(batch % size, np.where(is_lower, 1.0, -1.0), size)
        least = _least(propagation, targets, steps)
        np.fmax.at(lower, batch[is_lower], least[is_lower])
        np.fmin.at(upper, batch[~is_lower] - size, -least[~is_lower])


def _unit_rows(positions: Ints, signs: Floats, size: int) -> Matrix:
    if size >= _LEAST_SPARSE_WIDTH:
        return sparse.csr_array((signs, positions, np.arange(len(signs) + 1)), (len(signs), size))
    return np.where(positions[:, None] == np.arange(size), signs[:, None], 0.0)


def _least(propagation: Propagation, targets: Matrix, steps: int) -> Floats:
    """Lower bounds on the targets, after that many steps of ascent."""
    if not steps:
        return propagation.backward(targets).least
    return ascend(SlopeDual(propagation, targets), _STEP_LENGTHS[:steps])
