"""A network's stages as operators on columns, and the same with its stable neurons folded away."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, gamma
from nnpop.model.activations import Activation
from nnpop.model.affine import Affine
from nnpop.model.costs import afford
from nnpop.model.intervals import Interval
from nnpop.model.network import Network

TINY = 2.0**-400
"""Exceeds all that underflow can lose in a sum. Its square is no subnormal, which would be slow."""
WORK_PER_NEURON = 100
"""What a pass does to one coefficient takes as long as this many multiplications."""
_MOST_DENSE = 300_000
"""Cells of a layer that is multiplied as a dense matrix, whatever its structure."""


class Link(ABC):
    """The weights by which a stage reads one signal."""

    entries: int
    rounding: float
    """Bounds the relative error of a product with them, once it is added to the other links'."""

    @abstractmethod
    def times(self, columns: Floats, *, transposed: bool = False) -> Floats:
        """W x, or W' x, for each column x."""

    @abstractmethod
    def magnitudes(self, sizes: Floats, *, transposed: bool = False) -> Interval:
        """The same product with the weights' absolute values, and that with their radii."""

    def errors(self, sizes: Floats, *, transposed: bool = False) -> Floats:
        """How far `times` can be from the true product, for columns of at most these sizes."""
        products, radii = self.magnitudes(sizes, transposed=transposed)
        return (self.rounding * products + radii) * (1 + self.rounding) + TINY

    def enclose(self, columns: Enclosure, *, transposed: bool = False) -> Enclosure:
        """The true product for all columns in the enclosure. Its radius has room for the sum."""
        spread = self.magnitudes(columns.radius, transposed=transposed)[0] * (1 + self.rounding)
        errors = self.errors(np.abs(columns.mid) + columns.radius, transposed=transposed)
        return Enclosure(self.times(columns.mid, transposed=transposed), spread + errors)


class _Dense(Link):
    def __init__(self, weight: Enclosure, links: int) -> None:
        self.weight = weight
        self.sizes = np.abs(weight.mid)
        self.entries = weight.mid.size
        self.rounding = gamma(max(weight.mid.shape) + links + 4)

    @staticmethod
    def _product(matrix: Floats, columns: Floats, transposed: bool) -> Floats:
        found = (matrix.T if transposed else matrix) @ columns.reshape(len(columns), -1)
        return found.reshape(len(found), *columns.shape[1:])

    def times(self, columns: Floats, *, transposed: bool = False) -> Floats:
        return self._product(self.weight.mid, columns, transposed)

    def magnitudes(self, sizes: Floats, *, transposed: bool = False) -> Interval:
        radii = self._product(self.weight.radius, sizes, transposed)
        return self._product(self.sizes, sizes, transposed), radii


class _Operator(Link):
    def __init__(self, layer: Affine, links: int) -> None:
        self.layer = layer
        self.entries = layer.entries
        self.rounding = gamma(max(layer.shape) + links + 4)

    @staticmethod
    def _as_columns(rows: Floats, like: Floats) -> Floats:
        return np.ascontiguousarray(rows.T).reshape(-1, *like.shape[1:])

    def times(self, columns: Floats, *, transposed: bool = False) -> Floats:
        product: Callable[[Floats], Floats]
        product = self.layer.backward if transposed else self.layer.forward
        return self._as_columns(product(columns.reshape(len(columns), -1).T), columns)

    def magnitudes(self, sizes: Floats, *, transposed: bool = False) -> Interval:
        rows = sizes.reshape(len(sizes), -1).T
        products, radii = self.layer.magnitudes(rows, is_transposed=transposed)
        return self._as_columns(products, sizes), self._as_columns(radii, sizes)


@dataclass(frozen=True)
class Wiring:
    """The stages of a network. Flat arrays have a row for each input, and then for each neuron."""

    inputs: int
    links: Sequence[Mapping[int, Link]]
    """For each stage, by the signal that they read."""
    biases: Sequence[Enclosure]
    activations: Sequence[Activation]

    @staticmethod
    def of(network: Network) -> Wiring:
        """That of a network as it is."""
        count = len(network.stages)

        def link(layer: Affine) -> Link:
            is_small = layer.shape[0] * layer.shape[1] <= _MOST_DENSE
            return _Dense(layer.dense, count) if is_small else _Operator(layer, count)

        links = [{j: link(term) for j, term in stage.terms.items()} for stage in network.stages]
        biases = [stage.bias for stage in network.stages]
        return Wiring(network.sizes[0], links, biases, network.activations)

    @staticmethod
    def homogeneous(network: Network) -> Wiring:
        """That of t f(x / t), in which a last input t multiplies all biases."""
        plain = Wiring.of(network)
        links = []
        for stage, of_stage in zip(network.stages, plain.links, strict=True):
            shape = len(stage.bias.mid), plain.inputs
            afford("the network without biases", cells=6.0 * shape[0] * shape[1])
            first = stage.terms[0].dense if 0 in stage.terms else Enclosure.exact(np.zeros(shape))
            weight = Enclosure.concatenate([first, stage.bias[:, None]], axis=1)
            links.append({**of_stage, 0: _Dense(weight, len(plain.links))})
        biases = [Enclosure.exact(np.zeros(bias.mid.shape)) for bias in plain.biases]
        return Wiring(plain.inputs + 1, links, biases, plain.activations)

    @cached_property
    def sizes(self) -> list[int]:
        """Those of the signals, of which the first is the input."""
        return [self.inputs, *(len(bias.mid) for bias in self.biases[:-1])]

    @cached_property
    def rows(self) -> list[slice]:
        """Where each signal lies in a flat array."""
        ends = np.cumsum(self.sizes).tolist()
        return [slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True)]

    @property
    def size(self) -> int:
        """The rows of a flat array."""
        return sum(self.sizes)

    @property
    def outputs(self) -> int:
        """How many it has."""
        return len(self.biases[-1].mid)

    @cached_property
    def work(self) -> int:
        """One pass for one target takes as long as this many multiplications."""
        entries = sum(link.entries for links in self.links for link in links.values())
        return entries + WORK_PER_NEURON * self.size

    @cached_property
    def rounding(self) -> float:
        """Bounds the relative error of a sum with a few terms for every neuron."""
        return gamma(4 * (self.size + self.outputs) + 32)

    def forward(self, stage: int, signals: Mapping[int, Floats]) -> Floats | None:
        """The stage without its bias, for the signals that are not 0. None stands for 0."""
        parts = [link.times(signals[j]) for j, link in self.links[stage].items() if j in signals]
        return reduce(np.add, parts) if parts else None

    def received(self, stage: int, signals: Mapping[int, Floats]) -> Floats:
        """The stage with its bias, from all signals before it."""
        found = self.forward(stage, signals)
        assert found is not None
        return np.asarray((found.T + self.biases[stage].mid).T)

    def backward(self, stage: int, columns: Floats, coefficients: dict[int, Floats]) -> None:
        """From coefficients on the stage, add to those on each signal that it reads."""
        for j, link in self.links[stage].items():
            found = link.times(columns, transposed=True)
            coefficients[j] = found + coefficients[j] if j in coefficients else found

    def enclose(self, stage: int, signals: Sequence[Enclosure]) -> Enclosure:
        """The stage for all signals in these enclosures, which have a column for each case."""
        bias = self.biases[stage][:, None]
        parts = [link.enclose(signals[j]) for j, link in self.links[stage].items()]
        return total([*parts, Enclosure(bias.mid, bias.radius + self.rounding * np.abs(bias.mid))])

    def unstable(self, bounds: Interval) -> Bools:
        """The rows of flat bounds that have more than one slope. The inputs have none."""
        found = np.zeros(bounds[0].shape, dtype=bool)
        for activation, rows in zip(self.activations, self.rows[1:], strict=True):
            found[rows] = activation.is_unstable((bounds[0][rows].T, bounds[1][rows].T)).T
        return found

    def reduced(self, bounds: Interval, is_kept: Bools) -> Wiring:
        """The same function with only these rows. Within the flat bounds, the others are affine."""
        width = int(is_kept.sum())
        afford("folding the stable neurons", cells=6.0 * self.size * width)
        # Each signal becomes a matrix on the rows that are kept, with a last column of constants.
        signals = [Enclosure.exact(np.eye(self.inputs, width + 1))]
        counts = [self.inputs]
        links = []
        biases = []
        activations = []
        for stage, of_stage in enumerate(self.links):
            received = self._folded(
                stage, [link.enclose(signals[j]) for j, link in of_stage.items()]
            )
            is_last = stage == len(self.activations)
            chosen = (
                np.arange(self.outputs)
                if is_last
                else np.flatnonzero(is_kept[self.rows[stage + 1]])
            )
            if len(chosen):
                links.append(self._links(received[chosen], counts))
                biases.append(received[chosen, -1])
            if is_last:
                break
            activation = self.activations[stage]
            within = bounds[0][self.rows[stage + 1]], bounds[1][self.rows[stage + 1]]
            given = _affine_part(activation, within, received)
            given.mid[chosen] = given.radius[chosen] = 0
            given.mid[chosen, sum(counts) + np.arange(len(chosen))] = 1
            signals.append(given)
            if len(chosen):
                counts.append(len(chosen))
                activations.append(activation.of_neurons(chosen))
        return Wiring(self.inputs, links, biases, activations)

    def _folded(self, stage: int, parts: list[Enclosure]) -> Enclosure:
        received = total(parts)
        constants = received[:, -1] + self.biases[stage]
        received.mid[:, -1] = constants.mid
        received.radius[:, -1] = constants.radius
        return received

    def _links(self, matrix: Enclosure, counts: list[int]) -> dict[int, Link]:
        ends = np.cumsum(counts)[:-1]
        mids, radii = (
            np.split(part[:, : sum(counts)], ends, 1) for part in (matrix.mid, matrix.radius)
        )
        return {
            signal: _Dense(Enclosure(mid.copy(), radius.copy()), len(self.links))
            for signal, (mid, radius) in enumerate(zip(mids, radii, strict=True))
        }


def _affine_part(activation: Activation, bounds: Interval, received: Enclosure) -> Enclosure:
    """What the stable neurons give. Its last column is constant, as is that of `received`."""
    slopes = activation.slope_bounds(bounds)[0][:, None]
    intercepts = activation.intercepts(bounds)
    mid = slopes * received.mid
    radius = np.abs(slopes) * received.radius + gamma(2) * np.abs(mid) + TINY
    mid[:, -1] += intercepts
    radius[:, -1] += gamma(2) * np.abs(intercepts)
    return Enclosure(mid, radius * (1 + gamma(2)))


def total(parts: Sequence[Enclosure]) -> Enclosure:
    """The sum of enclosures whose radii have room for its rounding, as those of a `Link` do."""
    radius = reduce(np.add, (part.radius for part in parts)) * (1 + gamma(len(parts)))
    return Enclosure(reduce(np.add, (part.mid for part in parts)), radius)


def centred(bounds: Interval) -> Enclosure:
    """An enclosure of the intervals. It is quicker than `Enclosure.between`, and a little wider."""
    lower, upper = bounds
    mid = lower / 2 + upper / 2
    return Enclosure(mid, np.maximum(upper - mid, mid - lower) * (1 + gamma(1)))


def ends(values: Enclosure) -> Interval:
    """The ends of an enclosure, rounded outward in the same quick way. NaN bounds nothing."""
    radius = values.radius + gamma(2) * (np.abs(values.mid) + values.radius) + TINY
    return np.fmax(values.mid - radius, -np.inf), np.fmin(values.mid + radius, np.inf)
