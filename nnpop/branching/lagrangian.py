"""Ascent on the slopes, multipliers and mixtures of many cases at once (alpha- and beta-CROWN).

It only proposes, and so may compute in single precision. Each neuron stands for a line,
y = slope * z + offset, which lies below its graph if y has a positive coefficient and else above.
Arrays here have a column for each target, whereas those that come in and go out have a row.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.cases import CaseBounds, Duals
from nnpop.branching.layers import Layer
from nnpop.model.activations import Activation, LinearRelaxation
from nnpop.model.domains import Boxes, Domain
from nnpop.model.intervals import Interval
from nnpop.model.rows import Rows

_SIZE_DECAY = 0.9
"""At each step, the largest gradient so far counts for this share of what it did."""
_PRIMAL_MEMORY = 0.75
"""The relaxed point jumps between corners, and its mean nears the linear program's solution."""
_SHARE_TO_DROP = 0.25
"""Targets that are high enough leave the batch once they are this share of it."""
_LEAST_WEIGHT = 1e-9
"""Keeps every row of a clause in its mixture, so that the weights have a positive sum."""
_CHORD_SLACK = 1e-3
"""A chord counts as an envelope if the graph passes it by less than this share of the gap."""


@dataclass(frozen=True)
class Assumptions(Rows):
    """The splits of neurons that lead to each case: side * (z - point) >= 0. A side of 0 pads."""

    neurons: Ints
    points: Floats
    sides: Floats
    multipliers: Floats
    """Nonnegative."""

    @staticmethod
    def none(count: int) -> Assumptions:
        """For that many cases with no split."""
        empty = np.zeros((count, 0))
        return Assumptions(empty.astype(np.int64), empty, empty, empty)

    def spread(self, multipliers: Floats, width: int) -> Floats:
        """These multipliers of the splits, as one for each neuron. It acts on the tightest."""
        spread = np.zeros((len(multipliers), width))
        rows = np.arange(len(multipliers))[:, None]
        np.add.at(spread, (rows, self.neurons), self.sides * multipliers)
        return spread


@dataclass(frozen=True)
class Targets:
    """Clauses on cases, with a row for each, and where their ascent starts."""

    domain: Domain
    """The whole one, or a box for each target."""
    bounds: Interval
    relaxations: Sequence[LinearRelaxation]
    is_member: Bools
    """Which outputs are the rows of its clause."""
    mixtures: Floats
    slopes: Floats
    assumptions: Assumptions


@dataclass(frozen=True)
class Ascended(Rows):
    """The best that was found for each target, and its relaxed solution. None of it is proved."""

    values: Floats
    mixtures: Floats
    slopes: Floats
    multipliers: Floats
    """Of the assumptions."""
    weights: Floats
    """The coefficients on the inputs, and then on the neurons' outputs."""
    received: Floats
    given: Floats
    """The means of the neurons' inputs and outputs over the last steps."""

    def duals(self, assumptions: Assumptions) -> Duals:
        """In the form that is proved, with slopes that a proof can store as singles."""
        multipliers = assumptions.spread(self.multipliers, self.slopes.shape[1])
        slopes = self.slopes.astype(np.float32).astype(np.float64)
        return Duals(self.mixtures.astype(np.float64), slopes, multipliers)


class _Columns:
    """Arrays with a column for each target that is still in the batch."""

    def keep(self, chosen: Ints) -> None:
        for name, part in vars(self).items():
            if isinstance(part, np.ndarray):
                setattr(self, name, part.take(chosen, axis=-1))
            elif isinstance(part, _Columns):
                part.keep(chosen)


class _Parameter(_Columns):
    """Its steps follow gradients that are smoothed, and scaled by their recent sizes."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.best = values.copy()
        self._drift = np.zeros_like(values)
        self._size = np.full_like(values, np.finfo(values.dtype).tiny ** 0.5)

    def direction(self, gradient: Floats) -> Floats:
        """Take in this gradient, and give a direction with entries of about 1 at most."""
        self._drift += gradient
        self._drift *= 0.5
        self._size *= _SIZE_DECAY
        np.maximum(self._size, np.abs(gradient), out=self._size)
        return self._drift / self._size


class Lagrangian(_Columns):
    """The dual function of a batch of targets."""

    def __init__(self, cases: CaseBounds, layers: list[Layer], targets: Targets) -> None:
        def columns(rows: Any) -> Any:
            return np.array(rows.T, layers[-1].bias.dtype, order="C")

        def packed(parts: list[Any]) -> Any:
            return columns(np.hstack([targets.slopes[:, :0], *parts]))

        self._layers = layers
        self._hidden = list(zip(cases.network.activations, cases.spans, layers, strict=False))
        self._inputs = cases.network.sizes[0]
        self._domain = targets.domain
        self._numbers = np.arange(len(targets.slopes))
        self._lower = columns(targets.bounds[0])
        self._upper = columns(targets.bounds[1])
        triples = zip(self._hidden, cases.layers(targets.bounds), targets.relaxations, strict=True)
        ranges = [_ranges(layer[0], ends, lines) for layer, ends, lines in triples]
        self._lowest = packed([each[0] for each in ranges])
        self._highest = packed([each[1] for each in ranges])
        self._chord_sides = packed([each[2] for each in ranges])
        self._chords = packed([lines.slopes for lines in targets.relaxations])
        self._rises = packed([lines.most for lines in targets.relaxations])
        self._slopes = _Parameter(columns(targets.slopes).clip(self._lowest, self._highest))
        self._mixtures = _Parameter(columns(targets.mixtures))
        self._is_member = targets.is_member.T
        self._multipliers = _Parameter(columns(targets.assumptions.multipliers))
        self._split = np.ascontiguousarray(targets.assumptions.neurons.T)
        self._points = columns(targets.assumptions.points)
        self._sides = columns(targets.assumptions.sides)
        self._received = np.zeros_like(self._lower)
        self._given = np.zeros_like(self._lower)
        self.passes = 0
        """Counts a pass for each target, backward or forward."""

    def ascend(self, lengths: Sequence[float], enough: Floats) -> Ascended:
        """Take steps of these lengths. A target stops early once its value is above `enough`."""
        self._enough = enough
        self._best = np.full(len(enough), -np.inf)
        parts = []
        for step, length in enumerate([*lengths, None]):
            self._keep_best(self.evaluate(), is_first=not step)
            is_done = self._best > self._enough
            if length is None or is_done.all():
                break
            if is_done.mean() >= _SHARE_TO_DROP:
                parts.append(self._results(np.flatnonzero(is_done)))
                self._keep_only(np.flatnonzero(~is_done))
            checkpoint()
            self._move(length, max(1 - _PRIMAL_MEMORY, 1 / (step + 1)))
        parts.append(self._results(np.arange(len(self._best))))
        order = np.argsort(np.concatenate([numbers for numbers, _ in parts]))
        return Ascended.stacked([found for _, found in parts]).take(order)

    def evaluate(self) -> Floats:
        """The values at the present parameters, by one backward pass."""
        mixtures = self._mixtures.values
        self.passes += len(self._numbers)
        self._weights = np.zeros(
            (self._inputs + len(self._lower), len(self._numbers)), mixtures.dtype
        )
        self._used = np.empty_like(self._lower)
        self._offsets = np.empty_like(self._lower)
        self._touched = np.zeros_like(self._lower)
        pushes = self._sides * self._multipliers.values
        coefficients = np.zeros_like(self._lower)
        np.subtract.at(coefficients.ravel(), self._entries().ravel(), pushes.ravel())
        of_neurons = self._weights[self._inputs :]
        values = self._layers[-1].bias @ mixtures + (pushes * self._points).sum(axis=0)
        self._layers[-1].backward(mixtures, self._weights)
        for activation, span, layer in reversed(self._hidden):
            self._choose_lines(activation, span, of_neurons[span] < 0)
            coefficients[span] += of_neurons[span] * self._used[span]
            values += layer.bias @ coefficients[span]
            layer.backward(coefficients[span], self._weights)
        values += np.einsum("ij,ij->j", of_neurons, self._offsets)
        self._corners = self._lowest_points(self._weights[: self._inputs])
        values += np.einsum("ij,ij->j", self._weights[: self._inputs], self._corners)
        return np.asarray(values, np.float64)

    def _entries(self) -> Ints:
        """Where each assumption's neuron lies in a flattened array."""
        return self._split * len(self._numbers) + np.arange(len(self._numbers))

    def _choose_lines(self, activation: Activation, span: slice, is_above: Bools) -> None:
        slopes = self._slopes.values[span]
        if activation.is_relu:
            above = is_above.astype(slopes.dtype)  # arithmetic is quicker than `where`
            np.add(slopes, above * (self._chords[span] - slopes), out=self._used[span])
            np.multiply(above, self._rises[span], out=self._offsets[span])
            return
        is_chord = self._chord_sides[span] == np.where(is_above, 1, -1)
        self._used[span] = slopes = np.where(is_chord, self._chords[span], slopes)
        least, most = activation.touching(slopes.T, (self._lower[span].T, self._upper[span].T))
        self._touched[span] = touched = np.where(is_above, most.T, least.T)
        self._offsets[span] = activation(touched.T).T - slopes * touched

    def _lowest_points(self, weights: Floats) -> Floats:
        domain = self._domain
        if not domain.is_box:
            return domain.lowest_points(weights.T.astype(np.float64)).T.astype(weights.dtype)
        center, radii = (
            np.atleast_2d(each).T.astype(weights.dtype) for each in (domain.center, domain.radii)
        )
        corners = np.sign(weights)
        corners *= radii
        return np.subtract(center, corners, out=corners)

    def _keep_best(self, values: Floats, *, is_first: bool) -> None:
        is_better = (values > self._best) | is_first
        self._best = np.fmax(self._best, values)
        slopes = self._slopes.values
        for activation, span, _ in self._hidden:
            if not activation.is_relu:
                slopes = slopes.copy() if slopes is self._slopes.values else slopes
                slopes[span] = self._used[span]
        np.copyto(self._slopes.best, slopes, where=is_better)
        for parameter in self._mixtures, self._multipliers:
            np.copyto(parameter.best, parameter.values, where=is_better)

    def _move(self, length: float, freshness: float) -> None:
        """The gradients are read from the point at which the last values were attained."""
        self.passes += len(self._numbers)
        signals = np.empty_like(self._weights)
        signals[: self._inputs] = self._corners
        given = signals[self._inputs :]
        received = np.empty_like(given)
        for _, span, layer in self._hidden:
            received[span] = layer(signals)
            np.add(self._used[span] * received[span], self._offsets[span], out=given[span])
        self._received += freshness * (received - self._received)
        self._given += freshness * (given - self._given)
        self._move_slopes(length, received)
        if self._split.size:
            self._move_multipliers(length, received)
        if self._is_member.sum() > len(self._numbers):
            self._move_mixtures(length, self._layers[-1](signals))

    def _move_slopes(self, length: float, received: Floats) -> None:
        weights = self._weights[self._inputs :]
        gradient = np.maximum(weights, 0) * received
        for activation, span, _ in self._hidden:
            if not activation.is_relu:
                is_free = self._chord_sides[span] * weights[span] >= 0
                gradient[span] = is_free * weights[span] * (received[span] - self._touched[span])
        steps = self._slopes.direction(gradient)
        steps *= self._highest - self._lowest
        steps *= length
        slopes = self._slopes.values
        slopes += steps
        np.fmin(np.fmax(slopes, self._lowest, out=slopes), self._highest, out=slopes)

    def _move_multipliers(self, length: float, received: Floats) -> None:
        """A step is as long as the neuron's own weight, together with a typical one."""
        entries = self._entries()
        sizes = np.abs(self._weights[self._inputs :])
        widths = self._upper - self._lower
        typical = np.einsum("ij,ij->j", sizes, widths) / widths.sum(axis=0).clip(min=1e-30)
        multipliers = self._multipliers.values
        scales = sizes.take(entries) + typical + multipliers / 2
        violations = self._sides * (self._points - received.take(entries))
        multipliers += length / 2 * scales * self._multipliers.direction(violations)
        np.fmax(multipliers, 0, out=multipliers)

    def _move_mixtures(self, length: float, outputs: Floats) -> None:
        """Weight goes to the rows that are above the mixture's value."""
        mixtures = self._mixtures.values
        excess = self._is_member * (outputs - (outputs * mixtures).sum(axis=0))
        excess /= np.abs(excess).max(axis=0) + np.finfo(excess.dtype).tiny
        mixtures += 2 * length * self._mixtures.direction(excess) * np.abs(excess)
        mixtures[:] = self._is_member * (np.fmax(mixtures, 0) + _LEAST_WEIGHT)
        mixtures /= mixtures.sum(axis=0)

    def _keep_only(self, chosen: Ints) -> None:
        self.keep(chosen)
        if isinstance(self._domain, Boxes):
            self._domain = self._domain[chosen]

    def _results(self, chosen: Ints) -> tuple[Ints, Ascended]:
        best = (each.best for each in (self._mixtures, self._slopes, self._multipliers))
        arrays = self._best, *best, self._weights, self._received, self._given
        return self._numbers[chosen], Ascended(*(array.T[chosen] for array in arrays))


def _ranges(
    activation: Activation, bounds: Interval, lines: LinearRelaxation
) -> tuple[Floats, Floats, Floats]:
    """The least and the greatest slope worth trying, and 1 or -1 where the chord is the best line
    above or below, as for a convex or a concave function."""
    if activation.is_relu:
        lowest = np.where(lines.is_unstable, lines.leak, lines.slopes)
        return lowest, np.maximum(lines.is_unstable, lines.slopes), np.zeros(lowest.shape)
    lowest, highest = activation.slope_bounds(bounds)
    at_ends = activation(bounds[0]) - lines.slopes * bounds[0]
    slack = _CHORD_SLACK * (lines.most - lines.least)
    sides = np.where(lines.most - at_ends <= slack, 1.0, -1.0 * (at_ends - lines.least <= slack))
    is_finite = np.isfinite(lowest) & np.isfinite(highest)
    return (
        np.where(is_finite, lowest, lines.slopes),
        np.where(is_finite, highest, lines.slopes),
        sides,
    )
