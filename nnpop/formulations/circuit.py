"""A network with its stable neurons substituted out, as two matrices.

With slopes from lo to hi, an activation changes by lo a + (hi - lo) w when its input changes by a,
where w = y a for some y from 0 to 1. A neuron with lo = hi needs no w. The same matrices give the
values too, if the neurons' intercepts are counted. Then w = (activation(a) - lo a) / (hi - lo),
which is relu(a) for a ReLU.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above
from momentsos.rigorous.norms import compressed
from momentsos.runtime.steps import pieces
from nnpop.model.affine import Affine
from nnpop.model.costs import afford, require_weight_count, seconds_for
from nnpop.model.intervals import Interval
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.stages import Stage

Neuron = tuple[int, int]
"""A hidden layer, and a position in it."""

_MOST_RELATIVE_RADIUS = 1e-10
"""Radii grow exponentially along stable neurons. Past this, a layer keeps a variable for each
neuron of slope 1, as if its least slope were 0."""
_CELLS_PER_COPY = 3
_CELLS_PER_SUM = 10
"""Doubles held for each entry, while an enclosure is rearranged or added to another."""
_ENTRIES_AT_ONCE = 100_000
_WHAT = "substituting the stable neurons"


@dataclass(frozen=True)
class Size:
    """The dimensions of a circuit or a lifted problem, and about what it takes to build."""

    inputs: int
    neurons: int
    """The unstable ones."""
    outputs: int
    entries: int
    """At most this many entries of the circuit's matrices are not zero."""
    seconds: float
    memory: float
    """In bytes."""


@dataclass(frozen=True)
class Circuit:
    """a = inner (1, x, w), and the output is outer (1, x, w)."""

    inner: Enclosure
    outer: Enclosure
    layers: Ints
    neurons: Ints
    """The hidden layer of each w, and its position there."""
    margin: float | None = None
    """For an equilibrium, whose neurons read each other: its margin of monotonicity."""

    @property
    def inputs(self) -> int:
        """The length of x."""
        return int(self.outer.mid.shape[1]) - 1 - len(self.neurons)

    @property
    def matrix(self) -> Enclosure:
        """A copy of `inner` above `outer`."""
        return self.stacked(slice(None))

    def stacked(self, columns: slice | Ints) -> Enclosure:
        """These columns of `matrix`, with no copy made of the others."""
        parts = [self.inner[:, columns], self.outer[:, columns]]
        afford(_WHAT, cells=_CELLS_PER_COPY * sum(part.mid.size for part in parts))
        return Enclosure.concatenate(parts)

    @cached_property
    def stages(self) -> list[slice]:
        """The neurons, layer by layer."""
        starts = np.unique(self.layers, return_index=True)[1].tolist()
        return [slice(*ends) for ends in pairwise([*starts, len(self.layers)])]

    @property
    def is_read(self) -> Bools:
        """Which neurons feed other neurons."""
        return np.asarray(_may_be_nonzero(self.inner[:, 1 + self.inputs :]).any(axis=0))

    def columns(self, neurons: Bools) -> Ints:
        """The positions of 1, x and the marked neurons."""
        return np.flatnonzero(np.append(np.ones(1 + self.inputs, dtype=bool), neurons))

    def of_neurons(self, intervals: Sequence[Interval]) -> Interval:
        """Pick the circuit's neurons from intervals that are given layer by layer."""
        starts = np.cumsum([0] + [len(lower) for lower, _ in intervals])
        positions = starts[self.layers] + self.neurons
        lower, upper = np.hstack([np.zeros((2, 0)), *intervals])[:, positions]
        return lower, upper

    def with_outputs(self, outer: Enclosure) -> Circuit:
        """The same neurons, with other outputs."""
        return replace(self, outer=outer)

    def with_fewer_inputs(self, *, is_round: bool = True) -> Circuit:
        """Without the inputs that nothing reads. In an l2 ball, no more than the rows that do."""
        columns = self.stacked(slice(1, 1 + self.inputs))
        is_read = _may_be_nonzero(columns)
        rows = is_read.any(axis=1)
        inputs = is_read.any(axis=0)
        columns = columns[:, inputs] if inputs.any() else columns[:, :1]
        if is_round and 0 < rows.sum() < inputs.sum() and rows.sum() ** 2 < 2 * is_read.sum():
            square = compressed(columns[rows])
            columns = Enclosure.exact(np.zeros((len(rows), square.mid.shape[1])))
            columns.mid[rows] = square.mid
            columns.radius[rows] = square.radius
        return self.with_inputs(columns)

    def with_inputs(self, columns: Enclosure, constants: Enclosure | None = None) -> Circuit:
        """With other columns for x, and for 1, for the rows of `matrix`."""
        first = self.stacked(slice(1)) if constants is None else constants[:, None]
        count = len(self.neurons)
        afford(_WHAT, cells=_CELLS_PER_COPY * (columns.mid.size + len(columns.mid) * count))
        inner, outer = (
            Enclosure.concatenate([first[rows], columns[rows], old[:, 1 + self.inputs :]], 1)
            for rows, old in ((slice(count), self.inner), (slice(count, None), self.outer))
        )
        return replace(self, inner=inner, outer=outer)

    def pruned(self) -> Circuit:
        """Without the neurons that no input moves or no output reads. For changes, not values."""
        first = 1 + self.inputs
        links = _may_be_nonzero(self.inner)
        is_moved = _reached(links[:, 1:first].any(axis=1), links[:, first:].T)
        is_read = _reached(_may_be_nonzero(self.outer[:, first:]).any(axis=0), links[:, first:])
        kept = is_moved & is_read
        if kept.all():
            return self
        afford(_WHAT, cells=_CELLS_PER_COPY * links.size)
        columns = self.columns(kept)
        inner = self.inner[np.ix_(kept, columns)]
        outer = self.outer[:, columns]
        return Circuit(inner, outer, self.layers[kept], self.neurons[kept], self.margin)


def _may_be_nonzero(matrix: Enclosure) -> Any:
    return (matrix.mid != 0) | (matrix.radius != 0)


def _reached(starts: Bools, edges: Bools) -> Bools:
    """The nodes to which a path leads from the marked ones. Row i marks the edges from node i."""
    reached = fresh = starts
    while fresh.any():
        fresh = edges[fresh].any(axis=0) & ~reached
        reached = reached | fresh
    return reached


def model_slopes(model: Model, bounds: Sequence[Interval]) -> list[Interval]:
    """The range of each hidden neuron's slope within its bounds."""
    pairs = zip(model.activations, bounds[: len(model.activations)], strict=True)
    return [activation.slope_bounds(ends) for activation, ends in pairs]


def circuit_size(model: Model, slopes: Sequence[Interval]) -> Size:
    """What `circuit_of` would build, and at what cost. Nothing is built for this."""
    sizes = np.array(model.sizes, dtype=np.float64)
    counts = [np.count_nonzero(lowest < highest) for lowest, highest in slopes]
    passing = np.array([np.count_nonzero(lowest) for lowest, _ in slopes], dtype=np.float64)
    widths = 1 + sizes[0] + np.cumsum([0, *counts])
    products = 3 * (sizes[2:] * passing) @ widths[:-1]
    largest = max((sizes[1:] * widths).max(), (sizes[1:] * sizes[:-1]).max())
    entries = np.append(counts, sizes[-1]) @ widths
    if isinstance(model, MonDEQ):
        entries += counts[0] ** 2
        products += passing[0] * (passing[0] ** 2 + 6 * sizes[1] * widths[-1])
        largest = sizes[1] * (sizes[1] + widths[-1])
    cells = 2 * _CELLS_PER_COPY * ((sum(counts) + sizes[-1]) * widths[-1] + largest)
    seconds = seconds_for(products, cells + _CELLS_PER_COPY * sizes[1:] @ (sizes[:-1] + widths))
    inputs, *_, outputs = model.sizes
    return Size(inputs, int(sum(counts)), outputs, int(entries), float(seconds), float(8 * cells))


def circuit_of(model: Model, slopes: Sequence[Interval]) -> Circuit:
    """The model within these slopes, for changes. Its constants leave out the intercepts."""
    if isinstance(model, MonDEQ):
        return _of_equilibrium(model, slopes[0], [])
    return _substituted(_with_bias(model.entry), model.stages[1:], slopes)


def circuit_within(
    model: Model, bounds: Sequence[Interval], watched: Sequence[Neuron] = ()
) -> Circuit:
    """The model's values within these bounds. What the `watched` receive follows the outputs."""
    slopes = model_slopes(model, bounds)
    if isinstance(model, MonDEQ):
        return _of_equilibrium(model, slopes[0], [position for _, position in watched])
    pairs = zip(model.activations, bounds, strict=False)
    intercepts = [np.zeros(model.sizes[0]), *(each.intercepts(ends) for each, ends in pairs)]
    stages = [
        Stage(
            {signal: _shifted(layer, intercepts[signal]) for signal, layer in stage.terms.items()}
        )
        for stage in model.stages[1:]
    ]
    return _substituted(_with_bias(model.entry), stages, slopes, watched)


def _shifted(layer: Affine, shift: Floats) -> Affine:
    """x -> layer(x + shift)."""
    return Affine(layer.weight, layer.enclose(Enclosure.exact(shift))) if shift.any() else layer


def _with_bias(layer: Affine) -> Enclosure:
    afford(_WHAT, cells=_CELLS_PER_COPY * layer.shape[0] * layer.shape[1])
    return Enclosure.concatenate([layer.bias[:, None], layer.dense], axis=1)


@dataclass(frozen=True)
class _Hidden:
    """What a hidden layer gives, in terms of (1, x, w): slopes * received + jumps * w."""

    passing: Ints
    """The neurons whose least slope is not 0."""
    slopes: Enclosure
    received: Enclosure
    """A row for each of those, in the columns that come before this layer's w."""
    free: Ints
    """The neurons that have a w."""
    jumps: Enclosure

    def read_by(self, layer: Affine) -> Enclosure:
        """That layer of it."""
        width = self.received.mid.shape[1] + len(self.free)
        cells = layer.shape[0] * (layer.shape[1] + 2 * width)
        afford(_WHAT, cells=_CELLS_PER_COPY * (self.received.mid.size + cells))
        weight = layer.dense
        carried = enclose_product(_times(weight[:, self.passing], self.slopes), self.received)
        constants = (carried[:, 0] + layer.bias)[:, None]
        parts = [constants, carried[:, 1:], _times(weight[:, self.free], self.jumps)]
        return Enclosure.concatenate(parts, axis=1)


def _substituted(
    first: Enclosure,
    stages: Sequence[Stage],
    slopes: Sequence[Interval],
    watched: Sequence[Neuron] = (),
) -> Circuit:
    """The circuit in which `first` maps (1, x) to a hidden layer, and `stages` follow that."""
    current = first
    rows: list[Enclosure] = []
    neurons: list[int] = []
    seen: dict[Neuron, Enclosure] = {}
    hidden: dict[int, _Hidden] = {}
    last_readers = {signal: number for number, stage in enumerate(stages) for signal in stage.terms}
    width = first.mid.shape[1]
    for number, (stage, (lowest, highest)) in enumerate(zip(stages, slopes, strict=True)):
        seen |= {neuron: current[[neuron[1]]] for neuron in watched if neuron[0] == number}
        if current.radius.max() > _MOST_RELATIVE_RADIUS * np.abs(current.mid).max():
            lowest = np.where((lowest == 1) & (highest == 1), 0.0, lowest)
        free = np.flatnonzero(lowest < highest)
        passing = np.flatnonzero(lowest)
        neurons += free.tolist()
        width += len(free)
        require_weight_count(width * (len(neurons) + stage.size))
        afford(_WHAT, cells=_CELLS_PER_COPY * current.mid.size)
        rows.append(current[free])
        jumps = Enclosure.exact(highest[free]) - Enclosure.exact(lowest[free])
        least = Enclosure.exact(lowest[passing])
        hidden[number + 1] = _Hidden(passing, least, current[passing], free, jumps)
        current = _received(stage, hidden, width)
        hidden = {each: hidden[each] for each in hidden if last_readers.get(each, 0) > number}
    numbers = np.repeat(np.arange(len(stages)), [len(part.mid) for part in rows])
    outer = _padded([current, *(seen[neuron] for neuron in watched)], width)
    return Circuit(_padded(rows, width), outer, numbers, np.array(neurons, dtype=np.int64))


def _received(stage: Stage, hidden: dict[int, _Hidden], width: int) -> Enclosure:
    """A stage in terms of the first `width` entries of (1, x, w)."""
    parts = (
        hidden[signal].read_by(layer) if signal else _with_bias(layer)
        for signal, layer in stage.terms.items()
    )
    whole = (part if part.mid.shape[1] == width else _padded([part], width) for part in parts)
    return reduce(operator.add, whole)


def _times(matrix: Enclosure, scales: Enclosure) -> Enclosure:
    if (scales.mid == 1).all() and not scales.radius.any():
        return matrix
    return scaled_columns(matrix, scales)


def scaled_columns(matrix: Enclosure, scales: Enclosure) -> Enclosure:
    """Each column times its scale, in pieces that take little memory besides the result."""
    afford(_WHAT, cells=2 * _CELLS_PER_COPY * matrix.mid.size)
    parts = pieces(len(matrix.mid), _ENTRIES_AT_ONCE / max(len(scales.mid), 1))
    return Enclosure.concatenate([matrix[part] * scales for part in parts])


def _padded(blocks: list[Enclosure], width: int) -> Enclosure:
    """The blocks below each other, filled up with zeros to that width."""
    starts = np.cumsum([0] + [len(block.mid) for block in blocks])
    afford(_WHAT, cells=2 * starts[-1] * width)
    whole = Enclosure.exact(np.zeros((starts[-1], width)))
    for block, (start, end) in zip(blocks, pairwise(starts), strict=True):
        whole.mid[start:end, : block.mid.shape[1]] = block.mid
        whole.radius[start:end, : block.mid.shape[1]] = block.radius
    return whole


def _of_equilibrium(model: MonDEQ, slopes: Interval, watched: list[int]) -> Circuit:
    """The neurons that are always on solve a linear system, and are eliminated."""
    inputs, size, _ = model.sizes
    free = np.flatnonzero(slopes[0] < slopes[1])
    active = np.flatnonzero(slopes[0])
    cells = size * (1 + inputs + len(free))
    afford(_WHAT, cells=_CELLS_PER_COPY * (cells + size**2))
    feedback = model.feedback.dense
    head = _with_bias(model.head)
    inner = Enclosure.concatenate([_with_bias(model.injection), feedback[:, free]], axis=1)
    outer = Enclosure.concatenate([_padded([head[:, :1]], 1 + inputs), head[:, 1 + free]], axis=1)
    if len(active):
        products = len(active) * (len(active) ** 2 + 6 * cells)
        afford(_WHAT, products=products, cells=_CELLS_PER_SUM * cells + 4 * len(active) ** 2)
        block = model.operator[np.ix_(active, active)]
        guess = np.asarray(np.linalg.solve(block.mid, inner.mid[active]), np.float64)
        residual = inner[active] - enclose_product(block, Enclosure.exact(guess))
        # The block has the margin m too, so its inverse has a norm of at most 1 / m.
        errors = Enclosure.exact(row_norms_above(residual.transposed(), 2))
        errors = errors / Enclosure.exact(model.margin)
        states = Enclosure(guess, np.broadcast_to(errors.upper, guess.shape))
        inner = inner + enclose_product(feedback[:, active], states)
        outer = outer + enclose_product(head[:, 1 + active], states)
    outer = Enclosure.concatenate([outer, inner[watched]])
    return Circuit(inner[free], outer, np.zeros_like(free), free, model.margin)
