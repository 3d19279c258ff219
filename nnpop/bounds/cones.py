"""Receptive fields: a few neurons of a convolutional network read only a small part of it.

That part is a network itself, with the same kernels on smaller images. A backward pass through it
leaves out only coefficients that are exactly 0.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous.products import Matrix
from nnpop.bounds.propagation import Propagation
from nnpop.model.activations import LinearRelaxation
from nnpop.model.affine import Affine
from nnpop.model.convolution import Convolution
from nnpop.model.domains import Domain
from nnpop.model.network import Network
from nnpop.model.stages import Stage

_NEURONS_IN_A_TILE = 50
"""Neighbours share a cone. With more it is wider than each needs, and with fewer calls dominate."""
_LARGEST_SHARE = 0.7
"""A cone with more than this share of the neurons is not worth cutting out."""
_LEAST_NEURONS = 2000
"""Nor is one of a network with fewer than this many."""
_LEAST_SPARSE_WIDTH = 500
"""From this width on, picking rows of the weights is quicker than multiplying by unit vectors."""
_WORK_PER_NEURON = 200
"""What a pass does to one coefficient takes as long as this many multiplications."""

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Cone:
    """A part of the layers up to some stage, which holds all that its last neurons depend on."""

    propagation: Propagation
    kept: list[Ints]
    """In ascending order: its inputs, and then its neurons of each stage."""

    @property
    def width(self) -> int:
        """How many coefficients a target has on its way back."""
        return sum(map(len, self.kept))

    @property
    def work(self) -> float:
        """The multiplications of that, or their equal in time."""
        stages = self.propagation.errors.stages[: len(self.kept) - 1]
        return sum(stage.entries for stage in stages) + _WORK_PER_NEURON * self.width

    @staticmethod
    def whole(propagation: Propagation) -> Cone:
        """All of the layers that it goes through."""
        sizes = propagation.errors.network.sizes[: len(propagation.relaxations) + 2]
        return Cone(propagation, [np.arange(size) for size in sizes])

    def targets(self, ends: Ints, size: int) -> Matrix:
        """Rows whose least values are these ends of a stage of that size, the upper negated."""
        is_upper, neurons = np.divmod(ends, size)
        signs = np.where(is_upper, -1.0, 1.0)
        return unit_rows(np.searchsorted(self.kept[-1], neurons), signs, len(self.kept[-1]))


def unit_rows(positions: Ints, signs: Floats, size: int) -> Matrix:
    """Rows of that length with one entry each."""
    if size >= _LEAST_SPARSE_WIDTH:
        return sparse.csr_array((signs, positions, np.arange(len(signs) + 1)), (len(signs), size))
    return np.where(positions[:, None] == np.arange(size), signs[:, None], 0.0)


@dataclass(frozen=True)
class _Region:
    """Some entries of a signal. Those of an image are a box of places, in all channels."""

    entries: Ints
    box: tuple[range, ...] = ()


class Cones:
    """Those of one network. Signal k + 1 has the neurons of stage k, and the last the outputs."""

    def __init__(self, network: Network) -> None:
        self._stages = network.stages
        self._sizes = network.sizes
        self._shapes: list[set[Shape]] = [set() for _ in self._sizes]
        for number, stage in enumerate(self._stages, 1):
            for signal, term in stage.terms.items():
                if isinstance(term, Convolution):
                    self._shapes[signal].add(term.input_shape)
                    self._shapes[number].add(term.output_shape)

    def around(self, propagation: Propagation, neurons: Ints) -> Iterator[tuple[Cone, Ints]]:
        """Cones for these neurons of the newest stage, each with the ones that it is for."""
        is_left = np.ones(len(neurons), dtype=bool)
        for tile in self._tiles(len(propagation.relaxations) + 1, neurons):
            cone = self.of(propagation, neurons[tile])
            if cone.propagation is not propagation:
                is_left[tile] = False
                yield cone, neurons[tile]
        if is_left.any():
            yield Cone.whole(propagation), neurons[is_left]

    def of(self, propagation: Propagation, neurons: Ints) -> Cone:
        """One cone for all these neurons of the newest stage."""
        last = len(propagation.relaxations) + 1
        if not self._has_cones(last):
            return Cone.whole(propagation)
        regions = self._regions(last, neurons, _is_separable(propagation.domain))
        kept = [region.entries for region in regions]
        hidden = sum(self._sizes[1 : last + 1])
        if sum(map(len, kept[1:])) > _LARGEST_SHARE * hidden or not all(map(len, kept)):
            return Cone.whole(propagation)
        stages = [
            Stage({at: _cut(term, rows, regions[at]) for at, term in stage.terms.items()})
            for stage, rows in zip(self._stages, regions[1:], strict=False)
        ]
        return Cone(_within_cone(propagation, stages, kept), kept)

    def _has_cones(self, last: int) -> bool:
        return any(self._shapes[: last + 1]) and sum(self._sizes[: last + 1]) >= _LEAST_NEURONS

    def _regions(self, last: int, neurons: Ints, may_cut_inputs: bool) -> list[_Region]:
        needed = [np.zeros(size, dtype=bool) for size in self._sizes[: last + 1]]
        needed[0][:] = not may_cut_inputs
        needed[last][neurons] = True
        regions = []
        for signal in reversed(range(last + 1)):
            regions.append(rows := _region(needed[signal], self._shapes[signal]))
            terms = self._stages[signal - 1].terms if signal and len(rows.entries) else {}
            for source, term in terms.items():
                _mark_read(term, rows, needed[source])
        return regions[::-1]

    def _tiles(self, signal: int, neurons: Ints) -> list[Ints]:
        """The positions in `neurons` of groups that lie close together."""
        if not self._has_cones(signal) or not len(neurons):
            return []
        coordinates = self._coordinates[signal][:, neurons]
        rank = max(int(np.count_nonzero(np.ptp(coordinates, axis=1))), 1)
        count = math.ceil((len(neurons) / _NEURONS_IN_A_TILE) ** (1 / rank))
        cells = (coordinates * count).astype(np.int64)
        labels = np.ravel_multi_index(tuple(cells), (count,) * len(cells))
        order = np.argsort(labels, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)

    @cached_property
    def _coordinates(self) -> list[Floats]:
        """About where each neuron lies, from 0 to 1 on each axis: if in no image, as it reads."""
        rank = max(len(shape) for shapes in self._shapes for shape in shapes) - 1
        found: list[Floats] = []
        for signal, shapes in enumerate(self._shapes):
            coordinates = np.zeros((rank, self._sizes[signal]))
            if shapes:
                shape = min(shapes)
                places = np.indices(shape)[1:].reshape(len(shape) - 1, -1)
                coordinates[: len(places)] = (places + 0.5) / np.array(shape[1:])[:, None]
            elif signal:
                for source, term in self._stages[signal - 1].terms.items():
                    weights = term.weight.mid
                    rows = np.flatnonzero(np.diff(weights.indptr))
                    coordinates[:, rows] = found[source][:, weights.indices[weights.indptr[rows]]]
            found.append(coordinates)
        return found


def _region(is_needed: Bools, shapes: set[Shape]) -> _Region:
    """A signal that convolutions see in several shapes stays whole."""
    if not shapes or not is_needed.any():
        return _Region(np.flatnonzero(is_needed))
    if len(shapes) > 1:
        return _Region(np.arange(len(is_needed)))
    (shape,) = shapes
    places = np.nonzero(is_needed.reshape(shape).any(axis=0))
    box = tuple(range(axis.min(), axis.max() + 1) for axis in places)
    is_needed.reshape(shape)[_slices(box)] = True
    return _Region(np.flatnonzero(is_needed), box)


def _slices(box: tuple[range, ...]) -> tuple[slice, ...]:
    return (slice(None), *(slice(span.start, span.stop) for span in box))


def _box(region: _Region, shape: Shape) -> tuple[range, ...]:
    return region.box or tuple(map(range, shape[1:]))


def _mark_read(term: Affine, rows: _Region, is_read: Bools) -> None:
    if isinstance(term, Convolution):
        pairs = zip(term.sliding.axes, _box(rows, term.output_shape), strict=True)
        box = tuple(axis.read_by(places) for axis, places in pairs)
        if all(box):
            is_read.reshape(term.input_shape)[_slices(box)] = True
    elif len(rows.entries) == term.shape[0] or term.entries == math.prod(term.shape):
        is_read[:] = True
    else:
        is_read[term.weight.mid[rows.entries].indices] = True


def _cut(term: Affine, rows: _Region, columns: _Region) -> Affine:
    if (len(rows.entries), len(columns.entries)) == term.shape:
        return term
    if isinstance(term, Convolution):
        return term.cropped(_box(rows, term.output_shape), _box(columns, term.input_shape))
    return term.block(rows.entries, columns.entries)


def _is_separable(domain: Domain) -> bool:
    """Whether it bounds a linear function by its centre, radii and norm alone."""
    return type(domain).least is Domain.least


def _within_cone(propagation: Propagation, stages: list[Stage], kept: list[Ints]) -> Propagation:
    inputs, *neurons = kept
    whole = domain = propagation.domain
    if len(inputs) < len(whole.center):
        domain = Domain()
        domain.center = whole.center[inputs]
        domain.radii = whole.radii[inputs]
        domain.norm = whole.norm
        domain.center_errors = None if whole.center_errors is None else whole.center_errors[inputs]
    bounds = zip(propagation.bounds, neurons, strict=False)
    return Propagation(
        propagation.errors.of_part(stages, neurons),
        domain,
        list(map(_lines_of, propagation.relaxations, neurons)),
        bounds=[(lower[chosen], upper[chosen]) for (lower, upper), chosen in bounds],
    )


def _lines_of(lines: LinearRelaxation, chosen: Ints) -> LinearRelaxation:
    arrays = {name: part[chosen] for name, part in vars(lines).items() if np.ndim(part)}
    return replace(lines, **arrays)
