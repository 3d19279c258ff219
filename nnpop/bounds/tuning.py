"""The search for good slopes, for each target its own (alpha-CROWN). It proves nothing.

Arrays here have a row for each neuron and a column for each target, so that picking the unstable
neurons moves whole rows. Only those have slopes to tune.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.rigorous.products import Matrix
from nnpop.bounds.ascent import Momentum, ascend
from nnpop.bounds.propagation import Propagation

_LEAST_CELLS_FOR_SINGLE = 20_000
"""With fewer coefficients in a pass, single precision saves no time."""
_SINGLE_SIZES = 1e-8, 1e8
_LEAST_SINGLE_WIDTH = 1e-4
"""It needs layers whose largest bound is in that range, and intervals this share of it wide."""
_KINK_STEPS = 32
"""A ReLU's slope is rounded to a multiple of 1 / this. That loses little, and packs well."""
_LARGEST_SLOPE = 1e30
"""Any other is rounded to single precision, which ends not far beyond."""
_CURVE_LENGTH = 0.5
"""Steps on a curve are this much shorter, as its best slope is seldom at an end of the range."""


def tuned_slopes(
    propagation: Propagation, targets: Matrix, lengths: Iterable[float]
) -> tuple[list[Ints], list[Floats]]:
    """For each hidden layer, the unstable neurons and their slopes, with a row for each target."""
    dual = _SlopeDual(propagation, targets)
    ascend(dual, lengths)
    return [layer.unstable for layer in dual.layers], [layer.rounded() for layer in dual.layers]


class _Layer:
    """The lines around a layer's neurons. A target uses the lower where its weight is positive."""

    def __init__(self, propagation: Propagation, number: int, count: int, dtype: Any) -> None:
        lines = propagation.relaxations[number]
        lower, upper = propagation.bounds[number]
        whole = propagation.errors.activations[number]
        self.unstable = np.flatnonzero(whole.is_unstable((lower, upper)))
        self.activation = whole.of_neurons(self.unstable)
        self.bounds = lower[self.unstable], upper[self.unstable]
        ends = np.clip(self.activation.slope_bounds(self.bounds), -_LARGEST_SLOPE, _LARGEST_SLOPE)
        self.lowest, self.highest = ends.astype(dtype)[:, :, None]
        self.fixed_slopes = lines.slopes.astype(dtype)[:, None]
        self.fixed_offsets = lines.least.astype(dtype)[:, None] if lines.least.any() else None
        self.upper_slopes = self.fixed_slopes[self.unstable]
        self.rises = lines.most[self.unstable, None].astype(dtype)
        self.slopes = np.repeat(lines.lower_slopes[self.unstable, None].astype(dtype), count, 1)
        self.best = self.slopes.copy()
        self.is_new = True
        self.momentum = Momentum(self.slopes.shape, dtype)

    def backward(self, rows: Floats) -> Floats:
        """From weights on what it gives, in place, those on what it receives."""
        self.weights = rows[self.unstable]
        rows *= self.fixed_slopes
        is_below = self.weights > 0
        if self.activation.is_relu:
            self.used = self.upper_slopes + is_below * (self.slopes - self.upper_slopes)
            self.offsets = ~is_below * self.rises
            self.pulls = self.weights * is_below
        else:
            if self.is_new:
                np.copyto(self.slopes, self.upper_slopes, where=~is_below)
                self.is_new = False
            self.used = self.slopes
            points = np.where(is_below.T, *self.activation.touching(self.slopes.T, self.bounds))
            self.points = points.T
            self.offsets = self.activation(points).T - self.slopes * self.points
        rows[self.unstable] = self.weights * self.used
        return rows

    def forward(self, rows: Floats) -> Floats:
        """From what it receives, in place, what the lines in use give."""
        self.received = rows[self.unstable]
        rows *= self.fixed_slopes
        if self.fixed_offsets is not None:
            rows += self.fixed_offsets
        rows[self.unstable] = self.used * self.received + self.offsets
        return rows

    def move(self, length: float) -> None:
        """A line turns about the point where it touches, which for a ReLU is 0."""
        if self.activation.is_relu:
            self.slopes += length * self.momentum.direction(self.pulls * self.received)
        else:
            direction = self.momentum.direction(self.weights * (self.received - self.points))
            self.slopes += _CURVE_LENGTH * length * (self.highest - self.lowest) * direction
        np.clip(self.slopes, self.lowest, self.highest, out=self.slopes)

    def rounded(self) -> Floats:
        """The best slopes as a certificate stores them."""
        best: NDArray[Any] = np.nan_to_num(self.best.T.astype(np.float32, copy=False))
        if self.activation.is_relu:
            return np.asarray(np.rint(best * _KINK_STEPS) / _KINK_STEPS).astype(np.float16)
        return best


class _SlopeDual:
    """The targets' lower bounds, up to rounding, as a function of the slopes."""

    def __init__(self, propagation: Propagation, targets: Matrix) -> None:
        count = targets.shape[0]
        dtype = np.float32 if _suits_single(propagation, count) else np.float64
        self.targets = targets.astype(dtype)
        self.columns = (self.targets.toarray() if sparse.issparse(targets) else self.targets).T
        self.domain = propagation.domain
        self.stages = propagation.errors.stages
        numbers = range(len(propagation.relaxations))
        self.layers = [_Layer(propagation, number, count, dtype) for number in numbers]
        self.highest = np.full(count, -np.inf)

    def evaluate(self) -> Floats:
        """Go back to the inputs, and forward from where the bounds are attained."""
        signals = [self._lowest_points(self._backward()).T]
        for stage, layer in zip(self.stages, self.layers, strict=False):
            signals.append(layer.forward(np.ascontiguousarray(stage(signals).T)).T)
        values = np.einsum("nt,tn->t", self.columns, self.stages[len(self.layers)](signals))
        is_better = values > self.highest
        self.highest[is_better] = values[is_better]
        for layer in self.layers:
            np.copyto(layer.best, layer.slopes, where=is_better)
        return np.asarray(values)

    def _backward(self) -> Floats:
        by_signal: dict[int, Floats] = {}
        self.stages[len(self.layers)].backward(self.targets, by_signal)
        for number, layer in reversed(list(enumerate(self.layers))):
            if number + 1 in by_signal:
                rows = np.ascontiguousarray(by_signal.pop(number + 1).T)
            else:
                rows = np.zeros((self.stages[number].size, len(self.highest)), self.targets.dtype)
            self.stages[number].backward(layer.backward(rows).T, by_signal)
        return by_signal[0].T

    def _lowest_points(self, columns: Floats) -> Floats:
        domain = self.domain
        if not domain.is_box:
            return domain.lowest_points(columns.T.astype(np.float64)).T.astype(columns.dtype)
        points = np.copysign(domain.radii.astype(columns.dtype)[:, None], columns)
        return np.subtract(domain.center.astype(columns.dtype)[:, None], points, out=points)

    def move(self, length: float) -> None:
        """Take one step uphill."""
        for layer in self.layers:
            layer.move(length)


def _suits_single(propagation: Propagation, count: int) -> bool:
    bounds = [propagation.domain.outer, *propagation.bounds]
    if count * sum(len(lower) for lower, _ in bounds) < _LEAST_CELLS_FOR_SINGLE:
        return False
    sizes = np.array([max(-lower.min(), upper.max()) for lower, upper in bounds])
    widths = np.array([(upper - lower).max() for lower, upper in bounds])
    is_moderate = (_SINGLE_SIZES[0] < sizes) & (sizes < _SINGLE_SIZES[1])
    return bool((is_moderate & (widths > _LEAST_SINGLE_WIDTH * sizes)).all())
