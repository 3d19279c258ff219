"""All that a search for neuron bounds chose, from which the bounds follow again with no search.

No bound is stored. The passes depend continuously on what is, so that another machine gets the same
bounds up to their last digits. Whatever is stored, the bounds that follow are true.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.proof.schema import Flags, Indices, NumberRows, require
from nnpop.bounds.ascent import batches
from nnpop.bounds.cones import Cone
from nnpop.bounds.derivation import Derivation, with_slopes
from nnpop.bounds.lines import lines_with
from nnpop.model.activations import LinearRelaxation
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.network import Network


@dataclass(frozen=True)
class OwnSlopes:
    """Some ends of a stage, each of which is bounded with slopes of its own."""

    ends: Indices
    neurons: tuple[Indices, ...]
    """For each earlier layer, those that have such slopes."""
    slopes: tuple[NumberRows, ...]
    """For each earlier layer, with a row for each end and a column for each of those neurons."""

    def least(self, cone: Cone, size: int) -> Floats:
        """The ends, with the upper ones negated. The cone is theirs, in a stage of that size."""
        shapes = [(len(self.ends), len(neurons)) for neurons in self.neurons]
        is_fitting = [slopes.shape for slopes in self.slopes] == shapes
        require(is_fitting and len(shapes) == len(cone.kept) - 2, "slopes have a wrong size")
        positions: list[Ints] = []
        slopes: list[Floats] = []
        for kept, neurons, given in zip(cone.kept[1:], self.neurons, self.slopes, strict=False):
            # A neuron outside of the cone has the weight 0.
            _, in_cone, columns = np.intersect1d(kept, neurons, return_indices=True)
            positions.append(in_cone)
            slopes.append(given[:, columns])
        least = np.empty(len(self.ends))
        for rows in batches(np.arange(len(self.ends)), cone.width):
            targets = cone.targets(self.ends[rows], size)
            of_rows = [layer[rows] for layer in slopes]
            least[rows] = with_slopes(cone.propagation, targets, positions, of_rows).least
        return least


@dataclass(frozen=True)
class StageChoices:
    """How the intervals of one stage were narrowed."""

    is_substituted: Flags
    """For each end, whether by a pass with the lines that all targets share."""
    tuned: tuple[OwnSlopes, ...]
    shared: NumberRows | None
    """If later passes went through this layer, the slopes of the lines that they shared."""


@np.errstate(all="ignore")
def replayed(
    choices: Sequence[StageChoices], network: Network, domain: Domain, known: Sequence[Interval]
) -> list[Interval]:
    """The bounds that follow from these choices, and from `known` if that is not empty."""
    require(len(choices) == len(network.stages), "the neuron bounds are for another depth")

    def relax(number: int, bounds: Interval) -> LinearRelaxation:
        activation = network.activations[number]
        slopes = choices[number].shared
        shape = 1 if activation.is_relu else 2, len(bounds[0])
        require(slopes is not None and slopes.shape == shape, "slopes have a wrong size")
        assert slopes is not None
        return lines_with(slopes, activation, bounds)

    derivation = Derivation(network, domain, relax, known)
    for number in derivation.stages():
        chosen = choices[number]
        size = network.stages[number].size
        require(chosen.is_substituted.shape == (2 * size,), "neuron bounds have a wrong size")
        if not chosen.is_substituted.any() and not chosen.tuned:
            continue
        propagation = derivation.propagation()
        neurons = np.flatnonzero(chosen.is_substituted.reshape(2, size).any(axis=0))
        for cone, members in derivation.cones.around(propagation, neurons):
            ends = np.append(members, members + size)
            derivation.substitute(cone, ends[chosen.is_substituted[ends]])
        require_distinct(chosen.tuned, 2 * size)
        for own in chosen.tuned:
            cone = derivation.cones.of(propagation, own.ends % size)
            derivation.narrow(own.ends, own.least(cone, size))
    return derivation.bounds


def require_distinct(tuned: Sequence[OwnSlopes], count: int) -> None:
    """Require that none of that many ends has slopes twice, which limits a checker's work."""
    ends = [end for own in tuned for end in own.ends.tolist()]
    require(all(len(own.ends) for own in tuned), "slopes are for no neuron")
    require(all(0 <= end < count for end in ends), "slopes are for a neuron out of range")
    require(len(set(ends)) == len(ends), "a bound has slopes twice")
