"""Proved neuron bounds, stage by stage: intervals, and then a backward pass for chosen ends.

A search and a checker share all of this. They differ only in where the choices come from. A stage
of n neurons has 2 n ends: end i is the lower bound of neuron i, and end n + i its upper bound.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import Enclosure
from momentsos.rigorous.products import Matrix
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.ascent import batches
from nnpop.bounds.cones import Cone, Cones
from nnpop.bounds.propagation import LinearBound, Propagation
from nnpop.bounds.rounding import RoundingErrors
from nnpop.model.activations import LinearRelaxation
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval, ends_of, intersection
from nnpop.model.network import Network


class Derivation:
    """The bounds so far. Those of the newest stage are narrowed in place.

    `relax` gives the shared lines of the hidden layer with some number, from its final bounds.
    """

    def __init__(
        self,
        network: Network,
        domain: Domain,
        relax: Callable[[int, Interval], LinearRelaxation],
        known: Sequence[Interval] = (),
    ) -> None:
        self.network = network
        self.domain = domain
        self.cones = Cones(network)
        self.bounds: list[Interval] = []
        self._relax = relax
        self._known = known
        self._errors: RoundingErrors | None = None
        self._relaxations: list[LinearRelaxation] = []

    def stages(self) -> Iterator[int]:
        """Give each stage its intervals in turn, and wait while they are narrowed."""
        signals = [self.domain.extent]
        for number, stage in enumerate(self.network.stages):
            if number:
                image = self.network.activations[number - 1].image(self.bounds[-1])
                signals.append(Enclosure.between(*image))
            bounds = ends_of(stage.enclose(signals))
            self.bounds.append(intersection(bounds, self._known[number]) if self._known else bounds)
            yield number

    def propagation(self) -> Propagation:
        """From the newest stage back to the inputs."""
        checkpoint()
        self._errors = self._errors or RoundingErrors(self.network, self.domain)
        hidden = self.bounds[:-1]
        for number in range(len(self._relaxations), len(hidden)):
            self._errors.add(hidden[number])
            self._relaxations.append(self._relax(number, hidden[number]))
        return Propagation(self._errors, self.domain, list(self._relaxations), bounds=hidden)

    def substitute(self, cone: Cone, ends: Ints, is_gain: Bools | None = None) -> None:
        """Narrow these ends with the shared lines, and mark those that gain."""
        for batch in batches(ends, cone.width) if len(ends) else ():
            least = cone.propagation.backward(cone.targets(batch, len(self.bounds[-1][0]))).least
            if is_gain is not None:
                is_gain[batch] = self.gains(batch, least) > 0
            self.narrow(batch, least)

    def gains(self, ends: Ints, least: Floats) -> Floats:
        """By how much `narrow` would move these ends."""
        lower, upper = self.bounds[-1]
        is_upper, neurons = np.divmod(ends, len(lower))
        return least - np.where(is_upper, -upper[neurons], lower[neurons])

    def narrow(self, ends: Ints, least: Floats) -> None:
        """Take in proved values of these ends, with the upper ones negated."""
        lower, upper = self.bounds[-1]
        is_lower = ends < len(lower)
        np.fmax.at(lower, ends[is_lower], least[is_lower])
        np.fmin.at(upper, ends[~is_lower] - len(lower), -least[~is_lower])


def with_slopes(
    propagation: Propagation, targets: Matrix, neurons: Sequence[Ints], slopes: Sequence[Floats]
) -> LinearBound:
    """A pass in which each target has its own slopes at these neurons of each hidden layer."""
    layers = []
    for lines, chosen, given in zip(propagation.relaxations, neurons, slopes, strict=True):
        layer = np.repeat(lines.lower_slopes[:, None], targets.shape[0], axis=1)
        layer[chosen] = given.T
        layers.append(layer.T)
    return propagation.backward(targets, layers)
