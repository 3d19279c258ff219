"""What the rounding in a backward pass can lose, from the sizes of the signals."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import gamma
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from nnpop.model.activations import Relu
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.network import Network
from nnpop.model.stages import Stage

_FAR_OFF = 1e6
"""A ReLU this far below its kink counts with its output, 0, and not with its input. Nearer ones
lose little, and the last digits of their bounds are those that certificates were written with."""


class RoundingErrors:
    """What rounding can lose for each unit of a coefficient, within the hidden layers' `bounds`."""

    def __init__(self, network: Network, domain: Domain, bounds: Iterable[Interval] = ()) -> None:
        self.network = network
        self.stages = network.stages
        self.activations = network.activations
        self.underflow = UNDERFLOW
        self.of_received: list[Floats] = []
        """For a coefficient on each stage."""
        self.of_given: list[Floats] = []
        """For one on what each hidden layer gives, if it has ReLUs and slopes from 0 to 1."""
        self.received_sizes: list[Floats] = []
        self._signal_sizes: list[Floats] = []
        self._terms = sum(len(stage.terms) for stage in network.stages)
        self._add_stage(domain.farthest)
        for ends in bounds:
            self.add(ends)

    @quietly
    def _add_stage(self, newest: Floats) -> None:
        """`newest` bounds the size of the last signal that the stage may read."""
        self._signal_sizes.append(newest)
        stage = self.stages[len(self.of_received)]
        total = np.zeros(stage.size)
        for signal, layer in stage.terms.items():
            sizes = self._signal_sizes[signal]
            terms, doubt = layer.magnitudes(sizes)
            lost = self.gamma(stage.size) * (terms + np.abs(layer.bias.mid))
            lost = lost + doubt + layer.bias.radius
            total += (lost + UNDERFLOW) * (1 + gamma(layer.shape[1] + len(stage.terms) - 1))
            self.underflow += 4 * UNDERFLOW * (stage.size + 1) * (float(sizes.sum()) + 1)
        self.of_received.append(total)

    def gamma(self, length: int) -> float:
        """For a sum of that length, which then joins the running total of all layers."""
        return gamma(length + 4 * self._terms)

    @quietly
    def add(self, bounds: Interval) -> None:
        """Cover one more hidden layer, whose pre-activations have these bounds."""
        activation = self.activations[len(self.of_given)]
        sizes = np.maximum(-bounds[0], bounds[1])
        if isinstance(activation, Relu):
            is_off = (bounds[1] < -_FAR_OFF) & (activation.leak == 0)
            given = np.where(is_off, 0.0, sizes * (1 + gamma(1)))
        else:
            lowest, highest = activation.image(bounds)
            given = np.maximum(-lowest, highest)
        # A ReLU's offset is at most its output plus its input, or the allowance for underflow.
        lost = self.gamma(len(sizes)) * (3 * given + 2.0**-40 * sizes.clip(max=1))
        self.of_given.append(lost + UNDERFLOW)
        self.of_received[-1] = self.of_received[-1] + 2 * gamma(2) * sizes
        self.received_sizes.append(sizes)
        self.underflow += 4 * UNDERFLOW * (float(sizes.sum()) + len(sizes))
        self._add_stage(given)

    def of_part(self, stages: Sequence[Stage], neurons: Sequence[Ints]) -> RoundingErrors:
        """For the first stages cut down to these neurons, and to all that those read."""
        part = copy.copy(self)
        part.stages = list(stages)
        pairs = zip(self.activations, neurons[:-1], strict=False)
        part.activations = [activation.of_neurons(chosen) for activation, chosen in pairs]
        part.of_received, part.of_given, part.received_sizes = (
            [layer[chosen] for layer, chosen in zip(layers, neurons, strict=False)]
            for layers in (self.of_received, self.of_given, self.received_sizes)
        )
        return part
