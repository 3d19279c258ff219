"""Fewer stages and neurons for the same function.

Parallel layers with one activation become one, so that two chains side by side are a chain. Of
neurons with the same exact weights one is kept, a constant neuron goes into the biases that follow,
and one that nothing reads is left out. Layers that a convolution gives or reads stay whole.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Ints
from momentsos.rigorous import Enclosure
from nnpop.model.activations import Activation
from nnpop.model.affine import Affine
from nnpop.model.rearrangements import (
    LEFT_OUT,
    columns_read,
    is_matrix,
    weight_pattern,
    with_columns,
    zero_map,
)
from nnpop.model.stages import Stage

_WIDEST_MERGED = 4096
"""Wider layers cost more for their weights than for being apart, and are not compared or merged."""

Layers = tuple[list[Stage], list[Activation]]
"""The stages, and the activation that follows each but the last."""


def reduced(stages: list[Stage], activations: list[Activation]) -> Layers:
    """The same function, with no more stages or neurons."""
    return _without_unread(*_merged(stages, activations))


def summed(parts: Sequence[Stage]) -> Stage:
    """The sum of stages of one size."""
    terms: dict[int, Affine] = {}
    for part in parts:
        for signal, term in part.terms.items():
            terms[signal] = terms[signal].plus(term) if signal in terms else term
    return Stage(dict(sorted(terms.items())))


def stacked(parts: Sequence[Stage]) -> Stage:
    """The entries of these stages, one after another."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(part.size for part in parts)]).tolist()
    placed = [
        Stage({signal: term.placed(start, starts[-1]) for signal, term in part.terms.items()})
        for part, start in zip(parts, starts, strict=False)
    ]
    return summed(placed)


@dataclass(frozen=True)
class _Place:
    """What has become of a signal."""

    signal: int
    size: int
    """That of the new signal."""
    positions: Ints
    """Of each entry in the new signal, or `LEFT_OUT`."""
    constants: Enclosure | None = None
    """The values of the entries that are left out, and elsewhere 0."""


class _Rebuilder:
    """Makes new layers, each of which reads new signals."""

    def __init__(self, inputs: int) -> None:
        self._inputs = inputs
        self._places = {0: _Place(0, inputs, np.arange(inputs))}
        self._stages: list[Stage] = []
        self._activations: list[Activation] = []

    def moved(self, stage: Stage) -> Stage:
        """The stage in terms of the new signals, with no term that has no weights."""
        parts = []
        for signal, term in stage.terms.items():
            place = self._places[signal]
            if place.constants is not None:
                term = term.with_bias(term.enclose(place.constants))
            parts.append(Stage({place.signal: with_columns(term, place.positions, place.size)}))
        total = summed(parts)
        terms = {signal: term for signal, term in total.terms.items() if columns_read(term).any()}
        if len(terms) == len(total.terms):
            return total
        terms = {signal: term.linear for signal, term in terms.items()}
        terms = terms or {0: zero_map(stage.size, self._inputs)}
        first = min(terms)
        return Stage(terms | {first: terms[first].with_bias(total.bias)})

    def add(self, stage: Stage, activation: Activation, kept: Ints) -> tuple[int, int]:
        """Append a layer of these neurons, and give its signal and size. With none, the input's."""
        if not len(kept):
            return 0, self._inputs
        if len(kept) < stage.size:
            stage = stage.rows(kept)
            activation = activation.of_neurons(kept)
        self._stages.append(stage)
        self._activations.append(activation)
        return len(self._stages), stage.size

    def place(self, signal: int, place: _Place) -> None:
        self._places[signal] = place

    def ending_in(self, last: Stage) -> Layers:
        return [*self._stages, self.moved(last)], self._activations


def _merged(stages: list[Stage], activations: list[Activation]) -> Layers:
    rebuilder = _Rebuilder(stages[0].terms[0].shape[1])
    whole = _whole_layers(stages)
    for group in _parallel_groups(stages, activations, whole):
        stage = stacked([rebuilder.moved(stages[number]) for number in group])
        activation = activations[group[0]]
        values = Enclosure.exact(np.zeros(stage.size))
        twins = np.arange(stage.size)
        if group[0] not in whole:
            is_constant, values = _constants(stage, activation)
            twins = np.where(is_constant, LEFT_OUT, _first_twins(stage, activation))
        kept = np.unique(twins[twins != LEFT_OUT])
        signal, size = rebuilder.add(stage, activation, kept)
        positions = np.where(twins == LEFT_OUT, LEFT_OUT, np.searchsorted(kept, twins))
        start = 0
        for number in group:
            part = slice(start, start := start + stages[number].size)
            constants = values[part] if values[part].magnitude.any() else None
            rebuilder.place(number + 1, _Place(signal, size, positions[part], constants))
    return rebuilder.ending_in(stages[-1])


def _whole_layers(stages: list[Stage]) -> set[int]:
    """The numbers of those that a convolution gives or reads."""
    return {
        layer
        for number, stage in enumerate(stages)
        for signal, term in stage.terms.items()
        if not is_matrix(term)
        for layer in (number, signal - 1)
    }


def _parallel_groups(
    stages: list[Stage], activations: list[Activation], whole: set[int]
) -> list[list[int]]:
    """The numbers of layers that can be one, in an order in which they can be computed."""
    depths = [0]
    groups: dict[int, list[list[int]]] = {}
    for number, (stage, activation) in enumerate(zip(stages, activations, strict=False)):
        depths.append(1 + max(depths[signal] for signal in stage.terms))
        level = groups.setdefault(depths[-1], [])
        for group in level if activation.width is None and number not in whole else []:
            width = stage.size + sum(stages[member].size for member in group)
            is_alike = activations[group[0]] == activation and group[0] not in whole
            if is_alike and width <= _WIDEST_MERGED:
                group.append(number)
                break
        else:
            level.append([number])
    return [group for depth in sorted(groups) for group in groups[depth]]


def _constants(stage: Stage, activation: Activation) -> tuple[Bools, Enclosure]:
    """Which neurons have no weights, and their values among zeros."""
    counts = sum(np.diff(weight_pattern(term).indptr) for term in stage.terms.values())
    is_constant = np.asarray(counts == 0)
    if not is_constant.any():
        return is_constant, Enclosure.exact(np.zeros(stage.size))
    with np.errstate(all="ignore"):
        values = activation.enclose(stage.bias)
    is_constant &= np.isfinite(values.magnitude)
    mid, radius = (np.where(is_constant, part, 0.0) for part in (values.mid, values.radius))
    return is_constant, Enclosure(mid, radius)


def _first_twins(stage: Stage, activation: Activation) -> Ints:
    """For each neuron, the first that is known to be the same function."""
    twins = np.arange(stage.size)
    if stage.size > _WIDEST_MERGED or activation.width is not None:
        return twins
    bias = stage.bias
    radii = sum(term.weight.radius.sum(axis=1) for term in stage.terms.values()) + bias.radius
    weights = sparse.hstack([term.weight.mid for term in stage.terms.values()], format="csr")
    weights.eliminate_zeros()
    weights.sort_indices()
    firsts: dict[tuple[float, bytes, bytes], int] = {}
    for neuron in np.flatnonzero(radii == 0).tolist():
        row = slice(*weights.indptr[neuron : neuron + 2])
        key = bias.mid[neuron], weights.indices[row].tobytes(), weights.data[row].tobytes()
        twins[neuron] = firsts.setdefault(key, neuron)
    return twins


def _without_unread(stages: list[Stage], activations: list[Activation]) -> Layers:
    inputs = stages[0].terms[0].shape[1]
    whole = _whole_layers(stages)
    is_read = [np.zeros(size, dtype=bool) for size in (inputs, *(stage.size for stage in stages))]
    is_read[-1][:] = True
    for number, stage in reversed(list(enumerate(stages))):
        rows = is_read[number + 1]
        if not rows.any():
            continue
        rows |= number in whole
        for signal, term in (stage if rows.all() else stage.rows(rows.nonzero()[0])).terms.items():
            is_read[signal] |= columns_read(term)
    rebuilder = _Rebuilder(inputs)
    for number, activation in enumerate(activations):
        rows = is_read[number + 1]
        kept = np.flatnonzero(rows)
        stage = rebuilder.moved(stages[number]) if len(kept) else stages[number]
        signal, size = rebuilder.add(stage, activation, kept)
        positions = np.where(rows, rows.cumsum() - 1, LEFT_OUT)
        rebuilder.place(number + 1, _Place(signal, size, positions))
    return rebuilder.ending_in(stages[-1])
