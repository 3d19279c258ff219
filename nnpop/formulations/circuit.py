"""A network with its stable neurons substituted out, as two matrices.

With slopes from lo to hi, an activation changes by lo a + (hi - lo) w when its input changes by a,
where w = y a for some y from 0 to 1. A neuron with lo = hi needs no w. For ReLUs the same matrices
give the values too, with w = relu(a).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from momentsos.arrays import Bools, Ints
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above
from momentsos.rigorous.norms import compressed
from nnpop.model.activations import Interval
from nnpop.model.affine import Affine, require_weight_count
from nnpop.model.mondeq import Model, MonDEQ

Neuron = tuple[int, int]
"""A hidden layer, and a position in it."""

_MOST_RELATIVE_RADIUS = 1e-10
"""Radii grow exponentially along stable neurons. Past this, a layer keeps its variables."""
_SECONDS_PER_ENTRY = 2e-7
_SECONDS_PER_PRODUCT = 1e-10
_BYTES_PER_ENTRY = 64
"""What building a circuit costs, for each entry of its matrices and each multiplication."""


@dataclass(frozen=True)
class Size:
    """The dimensions of a circuit or a lifted problem, and about what it takes to build."""

    inputs: int
    neurons: int
    """The unstable ones."""
    outputs: int
    seconds: float
    memory: float
    """In bytes."""

    @property
    def entries(self) -> int:
        """How many the circuit's two matrices have."""
        return (self.neurons + self.outputs) * (1 + self.inputs + self.neurons)


@dataclass(frozen=True)
class Circuit:
    """a = inner (1, x, w), and the output is outer (1, x, w)."""

    inner: Enclosure
    outer: Enclosure
    layers: Ints
    neurons: Ints
    """The hidden layer of each w, and its position there."""
    margin: float | None = None
    """For an equilibrium, whose neurons read each other: that of monotonicity."""

    @property
    def inputs(self) -> int:
        return int(self.outer.mid.shape[1]) - 1 - len(self.neurons)

    @property
    def matrix(self) -> Enclosure:
        return Enclosure.concatenate([self.inner, self.outer])

    @cached_property
    def stages(self) -> list[slice]:
        """The neurons, layer by layer."""
        starts = np.unique(self.layers, return_index=True)[1].tolist()
        return [slice(*ends) for ends in pairwise([*starts, len(self.layers)])]

    @property
    def is_read(self) -> Bools:
        """Which neurons feed other neurons."""
        block = self.inner[:, 1 + self.inputs :]
        return np.asarray(block.mid.any(axis=0) | block.radius.any(axis=0))

    def columns(self, neurons: Bools) -> Ints:
        """Those of 1, x and the marked neurons."""
        return np.flatnonzero(np.append(np.ones(1 + self.inputs, dtype=bool), neurons))

    def of_neurons(self, intervals: Sequence[Interval]) -> Interval:
        """Pick the circuit's neurons from intervals that are given layer by layer."""
        starts = np.cumsum([0] + [len(lower) for lower, _ in intervals])
        lower, upper = np.hstack([np.zeros((2, 0)), *intervals])[
            :, starts[self.layers] + self.neurons
        ]
        return lower, upper

    def with_outputs(self, outer: Enclosure) -> Circuit:
        return replace(self, outer=outer)

    def with_fewer_inputs(self, *, is_round: bool = True) -> Circuit:
        """Without those that nothing reads. In an l2 ball, no more of them than rows that do."""
        columns = self.matrix[:, 1 : 1 + self.inputs]
        is_read = (columns.mid != 0) | (columns.radius != 0)
        rows, inputs = is_read.any(axis=1), is_read.any(axis=0)
        columns = columns[:, inputs] if inputs.any() else columns[:, :1]
        if is_round and 0 < rows.sum() < inputs.sum() and rows.sum() ** 2 < 2 * is_read.sum():
            square = compressed(columns[rows])
            columns = Enclosure.exact(np.zeros((len(rows), square.mid.shape[1])))
            columns.mid[rows], columns.radius[rows] = square.mid, square.radius
        return self.with_inputs(columns)

    def with_inputs(self, columns: Enclosure, constants: Enclosure | None = None) -> Circuit:
        """With other columns for x, and for 1, for the rows of `matrix`."""
        matrix, count = self.matrix, len(self.neurons)
        first = matrix[:, :1] if constants is None else constants[:, None]
        matrix = Enclosure.concatenate([first, columns, matrix[:, 1 + self.inputs :]], 1)
        return replace(self, inner=matrix[:count], outer=matrix[count:])

    def pruned(self) -> Circuit:
        """Without the neurons that no input moves or no output reads. For changes, not values."""
        matrix, count, first = self.matrix, len(self.neurons), 1 + self.inputs
        links = (matrix.mid != 0) | (matrix.radius != 0)
        moved, read = links[:count, 1:first].any(axis=1), links[count:, first:].any(axis=0)
        for reached, edges in ((moved, links[:count, first:].T), (read, links[:count, first:])):
            fresh = reached
            while fresh.any():
                fresh = edges[fresh].any(axis=0) & ~reached
                reached |= fresh
        kept = moved & read
        if kept.all():
            return self
        columns = self.columns(kept)
        inner, outer = self.inner[kept][:, columns], self.outer[:, columns]
        return Circuit(inner, outer, self.layers[kept], self.neurons[kept], self.margin)


def circuit_size(model: Model, slopes: Sequence[Interval]) -> Size:
    """What `circuit_of` would build, and at what cost. Nothing is built for this."""
    sizes = np.array(model.sizes, dtype=np.float64)
    neurons = sum(int(np.count_nonzero(lowest < highest)) for lowest, highest in slopes)
    width = 1 + sizes[0] + neurons
    weights = sizes[1:] @ sizes[:-1]
    if isinstance(model, MonDEQ):
        weights += sizes[1] ** 2
    entries = weights + width * sizes[1:].sum()
    products = width * (weights - sizes[0] * sizes[1])
    seconds = _SECONDS_PER_ENTRY * entries + _SECONDS_PER_PRODUCT * products
    return Size(model.sizes[0], neurons, model.sizes[-1], seconds, _BYTES_PER_ENTRY * entries)


def circuit_of(model: Model, slopes: Sequence[Interval], watched: Sequence[Neuron] = ()) -> Circuit:
    """What the `watched` neurons receive follows the outputs."""
    if isinstance(model, MonDEQ):
        return _of_equilibrium(model, slopes[0], [position for _, position in watched])
    return chained(with_bias(model.layers[0]), model.layers[1:], slopes, watched)


def with_bias(layer: Affine) -> Enclosure:
    return Enclosure.concatenate([layer.bias[:, None], layer.dense], axis=1)


def chained(
    first: Enclosure,
    layers: Sequence[Affine],
    slopes: Sequence[Interval],
    watched: Sequence[Neuron] = (),
) -> Circuit:
    """`first` maps (1, x) to the first hidden layer. Each of `layers` follows an activation."""
    current, rows, kept = first, [], [np.zeros(0, dtype=np.int64)]
    seen: dict[Neuron, Enclosure] = {}
    for number, (layer, (lowest, highest)) in enumerate(zip(layers, slopes, strict=True)):
        seen |= {own: current[[own[1]]] for own in watched if own[0] == number}
        if current.radius.max() > _MOST_RELATIVE_RADIUS * np.abs(current.mid).max():
            lowest = np.where(lowest == 1, 0.0, lowest)
        free, passing = np.flatnonzero(lowest < highest), np.flatnonzero(lowest)
        rows.append(current[free])
        kept.append(free)
        width = current.mid.shape[1] + len(free)
        require_weight_count(width * (sum(map(len, kept)) + layer.shape[0]))
        weight, jumps = layer.dense, Enclosure.exact(highest[free]) - Enclosure.exact(lowest[free])
        carried = enclose_product(
            _times(weight[:, passing], Enclosure.exact(lowest[passing])), current[passing]
        )
        constants = (carried[:, 0] + layer.bias)[:, None]
        parts = [constants, carried[:, 1:], _times(weight[:, free], jumps)]
        current = Enclosure.concatenate(parts, axis=1)
    width = current.mid.shape[1]
    inner = Enclosure.concatenate([current[:0], *(_padded(part, width) for part in rows)])
    numbers = np.repeat(np.arange(len(layers)), list(map(len, kept[1:])))
    outer = Enclosure.concatenate([current, *(_padded(seen[own], width) for own in watched)])
    return Circuit(inner, outer, numbers, np.concatenate(kept))


def _times(matrix: Enclosure, scales: Enclosure) -> Enclosure:
    return matrix if (scales.mid == 1).all() and not scales.radius.any() else matrix * scales


def _padded(matrix: Enclosure, width: int) -> Enclosure:
    zeros = Enclosure.exact(np.zeros((len(matrix.mid), width - matrix.mid.shape[1])))
    return Enclosure.concatenate([matrix, zeros], axis=1)


def _of_equilibrium(model: MonDEQ, slopes: Interval, watched: list[int]) -> Circuit:
    free, active = np.flatnonzero(slopes[0] < slopes[1]), np.flatnonzero(slopes[0])
    feedback, head = model.feedback.dense, with_bias(model.head)
    inner = Enclosure.concatenate([with_bias(model.injection), feedback[:, free]], axis=1)
    outer = _padded(head[:, :1], 1 + model.sizes[0])
    outer = Enclosure.concatenate([outer, head[:, 1 + free]], axis=1)
    if len(active):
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
