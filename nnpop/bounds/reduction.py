"""A network on one domain, without its fixed inputs and the neurons that are linear there.

A tree passes through the same network many thousands of times. Most neurons of a convolutional one
keep their sign on the whole domain, and folding them away leaves a few small dense matrices.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import Enclosure, enclose_product
from nnpop.bounds.ascent import batches
from nnpop.bounds.propagation import Propagation, RoundingErrors
from nnpop.model.activations import Activation, LinearRelaxation
from nnpop.model.affine import Affine
from nnpop.model.domains import Box, Domain
from nnpop.model.intervals import Interval
from nnpop.model.network import Network
from nnpop.model.stages import Stage

WORK_PER_NEURON = 300
"""What a pass does to one neuron takes as long as this many multiplications by a weight."""
_WORK_PER_OWN_WEIGHT = 3
"""For the layers as they are, which are sparse or convolutions if they are worth keeping."""
_MOST_WEIGHTS = 3e7


class _Stages(Network):
    """Stages with no graph, which serve only for propagation."""

    def __init__(self, stages: list[Stage], activations: list[Activation]) -> None:
        self.stages = stages
        self.activations = activations


@dataclass(frozen=True)
class Reduction:
    """At each point of the domain, the original's values are those of `network` for some biases
    within their radii."""

    network: Network
    domain: Domain
    """Of the inputs that are kept."""
    bounds: list[Interval]
    """On the hidden layers of `network`."""
    inputs: Ints
    neurons: Ints
    """The numbers of those that are kept. The original's hidden neurons are numbered in one run."""
    center: Floats
    """That of the original domain."""

    def points(self, rows: Floats) -> Floats:
        """The original's inputs, from those that are kept."""
        points = np.tile(self.center, (len(rows), 1))
        points[:, self.inputs] = rows
        return points


def reduced(
    network: Network, domain: Domain, hidden: Sequence[Interval], required: Ints | None = None
) -> Reduction:
    """The form in which a pass is quickest. It keeps the `required` neurons and all that bend."""
    lines = [each.relaxation(ends) for each, ends in zip(network.activations, hidden, strict=True)]
    starts = np.cumsum([0, *network.sizes[1:-1]])
    is_required = np.zeros(starts[-1], dtype=bool)
    is_required[[] if required is None else required] = True
    bent = [
        _is_bent(each) | is_required[start : start + len(each.slopes)]
        for each, start in zip(lines, starts, strict=False)
    ]
    alive = [is_bent | (each.slopes != 0) for is_bent, each in zip(bent, lines, strict=True)]
    is_free = domain.radii > 0 if domain.is_box and domain.radii.any() else domain.radii >= 0
    kept = _cheapest(network, is_free, bent, alive)
    if kept is None:
        everything = np.arange(len(is_free)), np.arange(starts[-1])
        return Reduction(network, domain, list(hidden), *everything, domain.center)
    chosen = list(map(np.flatnonzero, kept))
    folding = _Folding(RoundingErrors(network, domain, hidden), domain, lines, kept, is_free)
    layers = [number for number, neurons in enumerate(chosen) if len(neurons)]
    stages = [folding.stage(number, chosen[number]) for number in layers]
    stages.append(folding.stage(len(chosen), np.arange(network.sizes[-1])))
    activations = [network.activations[number].of_neurons(chosen[number]) for number in layers]
    bounds = [
        (hidden[number][0][kept[number]], hidden[number][1][kept[number]]) for number in layers
    ]
    extent = domain.extent[is_free]
    inner = domain if is_free.all() else Box.around(extent.lower, extent.upper, None)
    numbers = np.flatnonzero(is_free), np.flatnonzero(np.concatenate([np.zeros(0, bool), *kept]))
    return Reduction(_Stages(stages, activations), inner, bounds, *numbers, domain.center)


def _is_bent(lines: LinearRelaxation) -> Bools:
    """Where the two lines are not one and the same."""
    return np.asarray(lines.is_unstable | (lines.least != lines.most))


def _cheapest(
    network: Network, is_free: Bools, bent: list[Bools], alive: list[Bools]
) -> list[Bools] | None:
    """Which neurons to keep, or None for the network as it is.

    Folding a linear neuron joins all that it reads to all that read it, whereas a constant one
    just goes.
    """
    sizes = [int(is_free.sum()), *(int(each.sum()) for each in bent), network.sizes[-1]]
    folded = int(np.dot(sizes[1:], np.cumsum(sizes[:-1]))), sum(sizes), bent
    sizes = [sizes[0], *(int(each.sum()) for each in alive), sizes[-1]]
    stages = zip(sizes[1:], network.stages, strict=True)
    weights = sum(size * sizes[signal] for size, stage in stages for signal in stage.terms)
    own = _WORK_PER_OWN_WEIGHT * sum(stage.entries for stage in network.stages)
    forms = [form for form in (folded, (weights, sum(sizes), alive)) if form[0] <= _MOST_WEIGHTS]
    choices = [*forms, (own, sum(network.sizes), None)]
    return min(choices, key=lambda form: form[0] + WORK_PER_NEURON * form[1])[2]


class _Folding:
    """A backward pass that stops at each neuron that is kept, and is exact at the others."""

    def __init__(
        self,
        errors: RoundingErrors,
        domain: Domain,
        lines: list[LinearRelaxation],
        kept: list[Bools],
        is_free: Bools,
    ) -> None:
        relaxations = [
            LinearRelaxation.parallel(
                *(np.where(is_kept, 0.0, part) for part in (each.slopes, each.least, each.most))
            )
            for each, is_kept in zip(lines, kept, strict=True)
        ]
        self._propagation = Propagation(errors, domain, relaxations)
        self._kept = kept
        self._is_free = is_free

    def stage(self, number: int, neurons: Ints) -> Stage:
        """What these neurons of that layer receive, in the signals that are kept."""
        whole = self._propagation
        propagation = replace(whole, relaxations=whole.relaxations[:number])
        sizes = whole.errors.network.sizes
        fixed = whole.domain.extent[~self._is_free]
        blocks = []
        biases = []
        for batch in batches(neurons, sum(sizes[: number + 2])):
            if not len(batch):
                continue
            entries = np.ones(len(batch)), batch, np.arange(len(batch) + 1)
            linear = propagation.backward(
                sparse.csr_array(entries, (len(batch), sizes[number + 1]))
            )
            pairs = zip(linear.weights, self._kept, strict=False)
            hidden = [weights[:, is_kept] for weights, is_kept in pairs if is_kept.any()]
            blocks.append([linear.of_inputs[:, self._is_free], *hidden])
            biases.append(Enclosure(linear.constants, linear.lost))
            if len(fixed.mid):
                of_fixed = Enclosure.exact(linear.of_inputs[:, ~self._is_free])
                biases[-1] = biases[-1] + enclose_product(of_fixed, fixed)
        matrices = dict(enumerate(map(np.vstack, zip(*blocks, strict=True))))
        first, *others = [signal for signal, matrix in matrices.items() if matrix.any()] or [0]
        terms = {first: Affine.of(matrices[first], Enclosure.concatenate(biases))}
        return Stage(terms | {signal: Affine.of(matrices[signal]) for signal in others})
