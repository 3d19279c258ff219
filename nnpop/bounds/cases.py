"""Proved bounds on batches of cases. A tree and the checker of its proof both take them from here.

A case is a box of inputs, or the whole domain, together with an interval for each neuron. Arrays
have a row for each case, and the neurons of all hidden layers side by side.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure, gamma
from momentsos.rigorous.enclosure import UNDERFLOW
from momentsos.rigorous.products import Matrix
from momentsos.runtime.steps import pieces
from nnpop.bounds.propagation import LinearBound, Propagation, RoundingErrors
from nnpop.bounds.reduction import Reduction
from nnpop.model.activations import LinearRelaxation
from nnpop.model.domains import Boxes, Domain
from nnpop.model.intervals import Interval
from nnpop.model.rows import Rows

_VALUES_IN_A_PASS = 1e6
"""Targets times neurons."""
_LEAST_SPARSE_WIDTH = 200
"""From this width on, picking rows of the weights is quicker than multiplying by unit vectors."""
_TIE_BREAK = 1 + 2.0**-21 / 3
"""Symmetric intervals are common, and rounding must not choose their lower line for a checker."""


@dataclass(frozen=True)
class Duals(Rows):
    """What a bound on the largest of some outputs is free to choose. Any values give a bound."""

    mixtures: Floats
    """Nonnegative weights on the outputs."""
    slopes: Floats
    """Of the line that stands for each neuron. For a ReLU, that is the lower line."""
    multipliers: Floats
    """On each neuron's lower end where they are positive, and on its upper end where negative."""


@dataclass(frozen=True)
class Tightened:
    """The unstable neurons of one layer, with an entry for each box on which one was unstable."""

    boxes: Ints
    neurons: Ints
    slants: Floats
    """The sum of the gradients of its two linear bounds."""


class CaseBounds:
    """On one reduced network. Every case must lie within its bounds."""

    def __init__(self, reduction: Reduction) -> None:
        self.reduction = reduction
        self.network = reduction.network
        self.domain = reduction.domain
        self._errors = RoundingErrors(self.network, self.domain, reduction.bounds)
        starts = np.cumsum([0, *self.network.sizes[1:-1]]).tolist()
        self.spans = [slice(*pair) for pair in pairwise(starts)]
        """The columns of each hidden layer."""
        self.root: Interval = tuple(np.hstack([np.zeros((2, 0)), *reduction.bounds])[:, None])
        """The neurons' intervals on the whole domain, as one case."""

    def boxes(self, ends: Interval) -> Boxes:
        """The parts of the domain between these ends."""
        extent = Enclosure.between(*ends)
        return self.domain.parts(extent.mid, extent.radius)

    def layers(self, bounds: Interval) -> list[Interval]:
        """A view of each hidden layer's intervals."""
        return [(bounds[0][:, span], bounds[1][:, span]) for span in self.spans]

    def relaxations(self, bounds: Interval) -> list[LinearRelaxation]:
        """The lines of each hidden layer."""
        return [self._relaxation(number, ends) for number, ends in enumerate(self.layers(bounds))]

    def _relaxation(self, number: int, bounds: Interval) -> LinearRelaxation:
        activation = self.network.activations[number]
        lines = activation.relaxation(bounds)
        if not activation.is_relu:
            return lines
        is_steep = -_TIE_BREAK * bounds[0] < bounds[1]
        slopes = np.where(lines.is_unstable, np.maximum(is_steep, lines.leak), lines.slopes)
        return replace(lines, lower_slopes=slopes)

    def first_slopes(self, relaxations: Sequence[LinearRelaxation], count: int) -> Floats:
        """Those of that many cases before any tuning. A proof stores only slopes that differ."""
        return np.hstack([np.zeros((count, 0)), *(lines.lower_slopes for lines in relaxations)])

    def tighten(
        self, boxes: Boxes, bounds: Interval
    ) -> tuple[list[LinearRelaxation], list[Tightened]]:
        """Narrow the unstable neurons' intervals in place, layer by layer, and give their lines."""
        relaxations: list[LinearRelaxation] = []
        tightened = []
        for number, ends in enumerate(self.layers(bounds)):
            tightened.append(self._tighten_layer(boxes, relaxations, ends))
            relaxations.append(self._relaxation(number, ends))
        return relaxations, tightened

    def _tighten_layer(
        self, boxes: Boxes, earlier: list[LinearRelaxation], bounds: Interval
    ) -> Tightened:
        lower, upper = bounds
        is_unstable = self.network.activations[len(earlier)].is_unstable(bounds)
        all_boxes, all_neurons = np.nonzero(is_unstable)
        width = sum(self.network.sizes[: len(earlier) + 1])
        slants = [np.zeros((0, self.network.sizes[0]))]
        for part in pieces(len(all_boxes), _VALUES_IN_A_PASS / 2 / width):
            entries = all_boxes[part], all_neurons[part]
            if not (count := len(entries[0])):
                break
            owners, neurons = np.tile(entries, 2)
            targets = _unit_rows(neurons, np.repeat([1.0, -1.0], count), lower.shape[1])
            linear = self.backward(boxes, earlier, owners, targets)
            # On a box that misses the domain, the bounds may cross. A single point will do then.
            lower[entries] = linear.least[:count].clip(lower[entries], upper[entries])
            upper[entries] = (-linear.least[count:]).clip(lower[entries], upper[entries])
            slants.append(linear.of_inputs[:count] - linear.of_inputs[count:])
        return Tightened(all_boxes, all_neurons, np.vstack(slants))

    def backward(
        self, boxes: Boxes, relaxations: list[LinearRelaxation], owners: Ints, targets: Matrix
    ) -> LinearBound:
        """Bound each target on the box that owns it, by the first choice of slopes."""
        return Propagation(self._errors, boxes[owners], relaxations, owners).backward(targets)

    def margins(self, domain: Domain, bounds: Interval, duals: Duals) -> Floats:
        """For each case, a lower bound on the largest of the outputs that its mixture weights.

        `domain` is the whole one, or has a box for each case.
        """
        propagation = Propagation.within(self._errors, domain, self.layers(bounds))
        slopes = [duals.slopes[:, span] for span in self.spans]
        pushes = [duals.multipliers[:, span] for span in self.spans]
        linear = propagation.backward(
            duals.mixtures, slopes, pushes if duals.multipliers.any() else None
        )
        least = linear.least / duals.mixtures.sum(axis=1)
        least -= gamma(duals.mixtures.shape[1] + 2) * np.abs(least) + UNDERFLOW
        return np.where(np.isfinite(least), least, -np.inf)


def divided(bounds: Interval, columns: Ints, points: Floats) -> Interval:
    """Each row twice: with that column's interval up to the point, and then from it on."""
    lower, upper = (np.repeat(ends, 2, axis=0) for ends in bounds)
    firsts = 2 * np.arange(len(columns))
    points = points.clip(lower[firsts, columns], upper[firsts, columns])
    upper[firsts, columns] = points
    lower[firsts + 1, columns] = points
    return lower, upper


def _unit_rows(positions: Ints, signs: Floats, size: int) -> Matrix:
    if size >= _LEAST_SPARSE_WIDTH:
        return sparse.csr_array((signs, positions, np.arange(len(signs) + 1)), (len(signs), size))
    rows = np.zeros((len(signs), size))
    rows[np.arange(len(signs)), positions] = signs
    return rows
