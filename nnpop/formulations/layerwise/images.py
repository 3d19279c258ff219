"""The steps of a convolutional network, by frequency, with a multiplier for each channel.

All images that are still to be read share one circular grid and one covariance. Outside an image
the grid must be 0 wherever padding is read. A convolution spills over, and the activation after it
clears that: its slopes are taken to include 0, and are 0 out there.

From the last node of that kind which alone carries all information, the network goes on densely.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.bounds.gains import Gains
from nnpop.bounds.operator_norms import coarse_spectral_norm
from nnpop.formulations.layerwise.dense import dense_steps
from nnpop.formulations.layerwise.gates import Gate
from nnpop.formulations.layerwise.recursion import Recursion, Step
from nnpop.model.activations import Activation
from nnpop.model.affine import Affine
from nnpop.model.composites import Maxima
from nnpop.model.convolution import Convolution, channel_scales
from nnpop.model.covariances import Linear
from nnpop.model.fourier import Footprint, Grid, Shape, points, symbol, tap_matrices
from nnpop.model.graph import INPUT, Concatenation, Graph, Node, Sum
from nnpop.model.intervals import Interval, unbounded
from nnpop.model.lowering import lowered


@dataclass(frozen=True)
class _Layout:
    """How a node lies on the grid."""

    shape: Shape
    """(channels, *sizes)."""
    strides: Shape
    """Of all layers up to it, multiplied."""
    footprint: Footprint | None = None


def image_recursion(graph: Graph) -> Recursion | None:
    """From the l2 norm to the l2 norm, over all inputs. None if the graph does not suit."""
    first = next((node for node in graph.nodes if isinstance(node.operation, Convolution)), None)
    if first is None:
        return None
    assert isinstance(first.operation, Convolution)
    start = first.operands[0]
    shape = first.operation.input_shape
    layouts = _layouts(graph, start, shape)
    cuts = [number for number in layouts if _is_cut(graph, number)]
    if len(cuts) < 2 or cuts[0] != start:
        return None
    layouts = {number: layout for number, layout in layouts.items() if number <= cuts[-1]}
    state = _State(graph, layouts)
    for number in list(layouts)[1:]:
        if number not in state.done and not state.advance(number):
            return None
    if cuts[-1] != graph.output and not state.flatten(cuts[-1]):
        return None
    factor = Gains(graph.ending_at(start), (2, 2), coarse_spectral_norm).of_output(2)
    return Recursion(state.steps, factor=factor)


def _is_cut(graph: Graph, number: int) -> bool:
    return all(min(node.operands) >= number for node in graph.nodes[number + 1 :])


def _layouts(graph: Graph, start: int, shape: Shape) -> dict[int, _Layout]:
    """Of the nodes from that one on, for as long as they are images."""
    layouts = {start: _Layout(shape, (1,) * len(shape[1:]))}
    for number, node in enumerate(graph.nodes[start + 1 :], start + 1):
        operands = [layouts[operand] for operand in node.operands if operand in layouts]
        layout = _layout(node, operands) if len(operands) == len(node.operands) else None
        if layout is None:
            break
        layouts[number] = layout
    return layouts


def _layout(node: Node, operands: list[_Layout]) -> _Layout | None:
    shape = operands[0].shape
    strides = operands[0].strides
    if any((other.shape[1:], other.strides) != (shape[1:], strides) for other in operands):
        return None
    footprint = None
    match node.operation:
        case Convolution() as layer if layer.input_shape == shape:
            footprint = Footprint.of(layer)
        case Maxima() as maxima:
            footprint = _pooling(maxima.windows, shape)
        case Affine() as layer if channel_scales(layer, shape) is not None:
            return _Layout(shape, strides)
        case Activation() | Sum() | Concatenation():
            return _Layout((node.size // math.prod(shape[1:]), *shape[1:]), strides)
    if footprint is None:
        return None
    channels = node.size // math.prod(footprint.places)
    strides = tuple(np.multiply(strides, footprint.strides).tolist())
    return _Layout((channels, *footprint.places), strides, footprint)


def _pooling(windows: Ints, shape: Shape) -> Footprint | None:
    """Offsets that cover every window, if they slide over each channel."""
    channels, *coordinates = np.unravel_index(windows, shape)
    places = []
    strides = []
    for along in coordinates:
        ends = np.unique(np.column_stack([along.min(axis=1), along.max(axis=1)]), axis=0)
        places.append(len(ends))
        strides.append(int(np.diff(ends, axis=0).max(initial=1)))
    results = points((shape[0], *places))
    if len(results) != len(windows) or (channels != results[:, :1]).any():
        return None
    offsets = np.stack(coordinates, axis=-1) - results[:, None, 1:] * strides
    offsets = np.unique(offsets.reshape(-1, len(places)), axis=0)
    if len(offsets) > windows.shape[1]:
        return None
    return Footprint(offsets, tuple(strides), shape[1:], tuple(places))


def _first_grid(graph: Graph, layouts: dict[int, _Layout]) -> Grid:
    needs = []
    for number, layout in layouts.items():
        needs.append(np.multiply(layout.shape[1:], layout.strides))
        if layout.footprint:
            operand = layouts[graph.nodes[number].operands[0]]
            needs.append(layout.footprint.least_grid * operand.strides)
    unit = np.lcm.reduce([layout.strides for layout in layouts.values()])
    return Grid(tuple((-(-np.max(needs, axis=0) // unit) * unit).tolist()))


@dataclass(frozen=True)
class _Rows:
    """Some channels of the next state: a matrix for each tap, on all channels of this one."""

    kernel: Enclosure
    offsets: Ints


class _State:
    """The steps so far, and where the nodes that are still to be read lie in the covariance."""

    def __init__(self, graph: Graph, layouts: dict[int, _Layout]) -> None:
        self.graph = graph
        self.layouts = layouts
        self.grid = _first_grid(graph, layouts)
        start = min(layouts)
        self.width = layouts[start].shape[0]
        self.channels = {start: np.arange(self.width)}
        self.cleared = {start}
        """The nodes that are 0 outside their image."""
        self.done = {start}
        self.steps: list[Step] = []

    def advance(self, number: int) -> bool:
        """Compute a node. False if that would need two grids at once."""
        node = self.graph.nodes[number]
        operand = node.operands[0]
        match node.operation:
            case Convolution():
                return self._convolve(number)
            case Maxima():
                return self._pool(number)
            case Activation() as activation:
                lowest, highest = activation.slope_bounds(unbounded(node.size))
                self._activate(number, operand, (lowest, highest))
                return bool(np.isfinite([lowest, highest]).all())
            case Affine() as layer:
                scales = channel_scales(layer, self.layouts[operand].shape)
                assert scales is not None
                matrix = self._picking(operand) * scales[:, None]
            case Sum():
                matrix = sum(map(self._picking, node.operands[1:]), self._picking(operand))
            case _:
                matrix = Enclosure.concatenate(list(map(self._picking, node.operands)))
        if self.cleared.issuperset(node.operands):
            self.cleared.add(number)
        self._map({number: self._pointwise(matrix)})
        return True

    def _picking(self, number: int) -> Enclosure:
        return Enclosure.exact(np.eye(self.width)[self.channels[number]])

    def _pointwise(self, matrix: Enclosure) -> _Rows:
        return _Rows(matrix[None], np.zeros((1, len(self.grid.shape)), dtype=np.int64))

    def _reading(self, kernel: Enclosure, offsets: Ints, operand: int) -> _Rows:
        whole = Enclosure.exact(np.zeros((*kernel.mid.shape[:2], self.width)))
        whole.mid[:, :, self.channels[operand]] = kernel.mid
        whole.radius[:, :, self.channels[operand]] = kernel.radius
        return _Rows(whole, offsets)

    def _still_read(self, results: Sequence[int]) -> list[int]:
        nodes = self.graph.nodes
        waiting = set(range(min(self.layouts), len(nodes))) - self.done - set(results)
        read = {operand for number in waiting for operand in nodes[number].operands}
        return [number for number in self.channels if number in read and number not in results]

    def _map(self, results: dict[int, _Rows], strides: Shape | None = None) -> None:
        """The next state has these nodes, and then those that are kept."""
        kept = self._still_read(list(results))
        results = results | {number: self._pointwise(self._picking(number)) for number in kept}
        self.done.update(results)
        parts = list(results.values())
        starts = np.cumsum([0, *(part.kernel.mid.shape[1] for part in parts)])
        self.channels = {each: np.arange(*starts[k : k + 2]) for k, each in enumerate(results)}
        offsets = np.unique(np.vstack([part.offsets for part in parts]), axis=0)
        kernel = Enclosure.exact(np.zeros((len(offsets), starts[-1], self.width)))
        for part, rows in zip(parts, self.channels.values(), strict=True):
            taps = (part.offsets[:, None] == offsets).all(axis=2).argmax(axis=1)
            kernel.mid[taps[:, None], rows] = part.kernel.mid
            kernel.radius[taps[:, None], rows] = part.kernel.radius
        is_same = np.array_equal(kernel.mid, np.eye(self.width)[None]) and not kernel.radius.any()
        if self.steps and is_same and not offsets.any() and strides is None:
            return
        strides = strides or (1,) * len(self.grid.shape)
        self.steps.append(symbol(kernel, offsets, strides, self.grid))
        self.grid = self.grid.strided(strides)
        self.width = int(starts[-1])

    def _activate(self, number: int, operand: int, slopes: Interval) -> None:
        self._map({number: self._pointwise(self._picking(operand))})
        count = len(self.channels[number])
        lowest, highest = (end.reshape(count, -1) for end in slopes)
        hull = lowest.min(axis=1, initial=0), highest.max(axis=1, initial=0)
        self.steps.append(Gate.of_slopes(hull, count, self.width))
        self.cleared.add(number)

    def _convolve(self, number: int) -> bool:
        """Both branches of a residual block must take a stride in the same step."""
        nodes = self.graph.nodes
        strides = self.layouts[number].strides
        is_strided = strides != self.layouts[nodes[number].operands[0]].strides
        together = {
            other: layer
            for other, layout in self.layouts.items()
            if isinstance(layer := nodes[other].operation, Convolution)
            and other not in self.done
            and nodes[other].operands[0] in self.channels
            and (other == number or (is_strided and layout.strides == strides))
        }
        for other, layer in together.items():
            (operand,) = nodes[other].operands
            if Footprint.of(layer).reads_padding and operand not in self.cleared:
                ones = np.ones(nodes[operand].size)
                self._activate(operand, operand, (ones, ones))
        if is_strided and self._still_read(list(together)):
            return False
        results = {}
        for other, layer in together.items():
            (operand,) = nodes[other].operands
            footprint = Footprint.of(layer)
            results[other] = self._reading(tap_matrices(layer), footprint.offsets, operand)
            if operand in self.cleared and footprint.keeps_zeros(self.grid):
                self.cleared.add(other)
        self._map(results, together[number].strides)
        return True

    def _pool(self, number: int) -> bool:
        """A maximum of n changes by a convex combination of their changes.

        That is their mean, give or take sqrt(1 - 1 / n) times the length of their deviations.
        """
        (operand,) = self.graph.nodes[number].operands
        footprint = self.layouts[number].footprint
        assert footprint is not None
        if max(footprint.strides) > 1 and self._still_read([number]):
            return False
        if operand in self.cleared and footprint.keeps_zeros(self.grid):
            self.cleared.add(number)
        taps = len(footprint.offsets)
        count = self.layouts[number].shape[0]
        shares = np.vstack([taps * np.eye(taps) - 1, np.ones(taps)]).T
        numerators = np.kron(shares[:, :, None], np.eye(count)[None])
        kernel = Enclosure.exact(numerators) / Enclosure.exact(taps)
        self._map({number: self._reading(kernel, footprint.offsets, operand)}, footprint.strides)
        self.channels[number] = self.channels[number][taps * count :]
        radii = np.full(count, (Enclosure.exact(taps - 1) / Enclosure.exact(taps)).sqrt().upper)
        groups = np.tile(np.arange(count), taps)
        self.steps.append(Gate(np.ones(self.width), radii, groups, self.channels[number]))
        if number == self.graph.output:
            self._map({number: self._pointwise(self._picking(number))})
        return True

    def flatten(self, cut: int) -> bool:
        """Add the rest of the network, whose first layer is a convolution as large as the image."""
        rest = Graph(self.graph.nodes[cut].size)
        for node in self.graph.nodes[cut + 1 :]:
            rest.add(node.operation, *(operand - cut for operand in node.operands))
        stages, activations = lowered(rest)
        pairs = zip(activations, stages, strict=False)
        slopes = [activation.slope_bounds(unbounded(stage.size)) for activation, stage in pairs]
        is_read_again = any(INPUT in stage.terms for stage in stages[1:])
        if is_read_again or not all(np.isfinite(ends).all() for ends in slopes):
            return False
        first, *others = dense_steps(stages, slopes, np.arange(rest.nodes[INPUT].size))
        assert isinstance(first, Linear)
        channels, *sizes = self.layouts[cut].shape
        mid, radius = (
            part.reshape(len(part), channels, -1).transpose(2, 0, 1)
            for part in (first.matrices[0, 0], first.radius)
        )
        rows = self._reading(Enclosure(mid, radius), points(tuple(sizes)), cut)
        self.steps += [symbol(rows.kernel, rows.offsets, self.grid.shape, self.grid), *others]
        return True
