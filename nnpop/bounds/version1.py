"""Neuron bounds as the checker of a certificate of version 1 must derive them again.

Such a certificate holds bounds and no slopes. So every number here, and the order of every
operation, is part of that format. Its networks are chains of ReLUs, tanh or sigmoid.
"""

from dataclasses import replace

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous.products import Matrix
from nnpop.bounds.ascent import Momentum, ascend, batches
from nnpop.bounds.cones import unit_rows
from nnpop.bounds.derivation import Derivation
from nnpop.bounds.propagation import Propagation
from nnpop.model.affine import Affine
from nnpop.model.convolution import Convolution
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.network import Network

_MOST_WORK = 1e11
_MOST_TUNING_WORK = 1e10
"""Multiplications for one layer's bounds, past which the cheaper method stands."""
_WORK_PER_NEURON = 200
_STEP_LENGTHS = [0.7 * 0.87**step for step in range(16)]


@np.errstate(all="ignore")
def version_1_bounds(network: Network, domain: Domain) -> list[Interval]:
    """Those of the method "optimized" at that version. If they exceed the budget, this raises."""
    relaxations = [activation.relaxation for activation in network.activations]
    derivation = Derivation(_written_out(network), domain, lambda at, ends: relaxations[at](ends))
    for number in derivation.stages():
        if number or not domain.is_box:
            _tighten(derivation, number)
    return derivation.bounds


def _written_out(network: Network) -> Network:
    """With a matrix for each convolution, as the work is counted by its nonzero entries."""
    if not network.is_chain or not any(isinstance(each, Convolution) for each in network.layers):
        return network
    steps = (
        Affine(step.weight, step.bias) if isinstance(step, Convolution) else step
        for step in network.steps
    )
    return Network.of(network.sizes[0], steps)


def _tighten(derivation: Derivation, number: int) -> None:
    network = derivation.network
    propagation = replace(derivation.propagation(), bounds=())
    is_wanted = np.ones(network.sizes[number + 1], dtype=bool)
    if number < len(network.activations) and derivation.domain.radii.any():
        is_wanted = network.activations[number].is_unstable(derivation.bounds[-1])
    weights = sum(stage.entries for stage in network.stages[: number + 1])
    sizes = network.sizes[: number + 2]
    work = 2.0 * is_wanted.sum() * (weights + _WORK_PER_NEURON * sum(sizes))
    if work > _MOST_WORK:
        return
    can_tune = any(lines.is_unstable.any() for lines in propagation.relaxations)
    steps = int(_MOST_TUNING_WORK / (work + 1)) if can_tune else 0
    for ends in batches(np.flatnonzero(np.tile(is_wanted, 2)), sum(sizes)):
        targets = unit_rows(ends % sizes[-1], np.where(ends < sizes[-1], 1.0, -1.0), sizes[-1])
        derivation.narrow(ends, ascend(_ProvedDual(propagation, targets), _STEP_LENGTHS[:steps]))


class _ProvedDual:
    """Proved lower bounds on the targets, as a function of the slopes below unstable ReLUs."""

    def __init__(self, propagation: Propagation, targets: Matrix) -> None:
        self.propagation = propagation
        self.targets = targets
        ones = np.ones((targets.shape[0], 1))
        self.slopes = [lines.lower_slopes * ones for lines in propagation.relaxations]
        self.momenta = [Momentum(layer.shape) for layer in self.slopes]

    def evaluate(self) -> Floats:
        """The bounds at the present slopes."""
        self.last = self.propagation.backward(self.targets, self.slopes)
        return self.last.least

    def move(self, length: float) -> None:
        """The bound's derivative by a slope is the neuron's weight times what it receives."""
        _, *received = self.propagation.minimizer(self.last, self.slopes)
        for number, lines in enumerate(self.propagation.relaxations):
            gradient = self.last.weights[number].clip(min=0) * received[number]
            moved = self.slopes[number] + length * self.momenta[number].direction(gradient)
            np.copyto(self.slopes[number], moved.clip(lines.leak, 1), where=lines.is_unstable)
