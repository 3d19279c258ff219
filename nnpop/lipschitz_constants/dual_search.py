"""A search for the multipliers of `dual_bounds`, by tuning the lines of a linear bound.

Multipliers that follow from lines stay on the ridges of the dual function, where a plain
subgradient method would zigzag. Each neuron has four settings:

- the plane that bounds d g, a mixture of McCormick's two;
- the line that bounds d by a, and the line that bounds v by a, each a mixture of two;
- the multiplier on one end of a's interval, by which a split rules inputs out.

Nothing here is rigorous.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.ascent import Momentum
from nnpop.bounds.jacobian.duals import Coefficients
from nnpop.bounds.jacobian.outlines import Outline
from nnpop.bounds.jacobian.passes import Backward
from nnpop.bounds.jacobian.wiring import centred

SETTINGS = 4
_PLANE, _SLOPE_LINE, _VALUE_LINE, PUSH = range(SETTINGS)
"""The rows of the settings. All 0 gives the untuned lines."""
_MEMORY = 0.7
"""The mean of the maximisers keeps this share at each step."""
_LEAST_BULGE = 1e-9
"""Of a function's size. With less, it counts as no higher than its chord."""


@dataclass(frozen=True)
class _Line:
    """A mixture of two lines, with the difference between them."""

    slope: Floats
    offset: Floats
    slope_change: Floats
    offset_change: Floats
    setting: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return self.slope * inputs + self.offset

    def change(self, inputs: Floats) -> Floats:
        return self.slope_change * inputs + self.offset_change


class _Envelope:
    """On each side of a function, the lines from its ends to where it is furthest out."""

    def __init__(self, outline: Outline, heights: Enclosure) -> None:
        self.below, self.above = (self._side(outline, heights, sign) for sign in (-1.0, 1.0))

    @staticmethod
    def _side(outline: Outline, heights: Enclosure, sign: float) -> Floats:
        points = outline.points
        chord = outline.chord(heights)
        bulges = sign * (heights.mid - heights.mid[0] - chord * (points - points[0]))
        bulge = bulges.max(axis=0)
        apex = np.take_along_axis(points, bulges.argmax(axis=0)[None], axis=0)[0]
        left = apex - points[0]
        right = points[-1] - apex
        is_bent = (bulge > _LEAST_BULGE * np.abs(heights.mid).max(axis=0)) & (left * right > 0)
        slopes = chord + sign * np.where(is_bent, [bulge / left, -bulge / right], 0.0)
        gaps = sign * (heights.mid - slopes[:, None] * points) + heights.radius
        offsets = sign * gaps.max(axis=1)
        if outline.is_smooth:
            first = np.where(is_bent, right / (left + right), 0.0)
        elif heights is outline.values:
            first = right > left
        else:
            first = np.abs(slopes[1]) < np.abs(slopes[0])
        changes = slopes[1] - slopes[0], offsets[1] - offsets[0]
        return np.array([slopes[0], offsets[0], *changes, first])[..., None]

    def line(self, coefficients: Floats, settings: Floats) -> _Line:
        """The one that bounds these multiples of the function from above."""
        chosen = np.where(coefficients > 0, self.above, self.below)
        slope, offset, slope_change, offset_change, first = chosen
        share = np.minimum(np.maximum(first + settings, 0), 1)
        slope = slope + share * slope_change
        offset = offset + share * offset_change
        return _Line(slope, offset, slope_change, offset_change, share - first)


class _Layer:
    """What one step of the search computes for a layer."""

    def __init__(self, backward: Backward, stage: int) -> None:
        assert backward.forward is not None
        outline = backward.forward.outlines[stage]
        self.rows = backward.wiring.rows[stage + 1]
        self.values = _Envelope(outline, outline.values)
        self.slopes = _Envelope(outline, outline.slopes)
        self.d = centred(outline.slope_range)[..., None]
        self.g = centred(backward.at(stage + 1))[..., None]
        # Across 0, a kink's best plane is the one that does not read d.
        nearest = np.nan_to_num(-self.g.mid / self.g.radius).clip(-1, 1)
        self.first_plane = np.zeros(nearest.shape) if outline.is_smooth else nearest
        self.has_planes = outline.is_smooth | (np.abs(nearest) == 1)

    def relax_product(self, tangents: Floats, settings: Floats) -> tuple[Floats, Floats]:
        """From coefficients on h, those on g and on a."""
        self.tangents = tangents
        self.plane = np.minimum(np.maximum(self.first_plane + settings[_PLANE], -1), 1)
        self.signed_radius = np.sign(tangents) * self.d.radius
        self.on_g = self.d.mid - self.plane * self.signed_radius
        self.on_d = self.g.mid + self.plane * self.g.radius
        self.pulls = tangents * self.on_d
        self.slope_line = self.slopes.line(self.pulls, settings[_SLOPE_LINE])
        settings[_PLANE] = self.plane - self.first_plane
        settings[_SLOPE_LINE] = self.slope_line.setting
        return tangents * self.on_g, self.pulls * self.slope_line.slope + settings[PUSH]

    def relax_value(self, weights: Floats, settings: Floats) -> Floats:
        """From coefficients on v, those on a."""
        self.weights = weights
        self.value_line = self.values.line(weights, settings[_VALUE_LINE])
        settings[_VALUE_LINE] = self.value_line.setting
        return weights * self.value_line.slope

    def adjoints(self, received: Floats, gradients: Floats, derivatives: Floats) -> Floats:
        """The h of the maximiser. The bound's derivatives by the lines' settings are filled in."""
        from_d = self.slope_line(received) - self.d.mid
        from_g = gradients - self.g.mid
        by_plane = self.g.radius * from_d - self.signed_radius * from_g
        derivatives[_PLANE] = self.tangents * by_plane * self.has_planes
        derivatives[_SLOPE_LINE] = self.pulls * self.slope_line.change(received)
        derivatives[_VALUE_LINE] = self.weights * self.value_line.change(received)
        tangent = self.d.mid * gradients + self.g.mid * from_d
        return np.asarray(tangent + self.signed_radius * self.g.radius + self.plane * by_plane)


class DualSearch:
    """For each case and target. `settings` has a flat array for each kind, and is changed."""

    def __init__(self, backward: Backward, targets: Coefficients, settings: Floats) -> None:
        assert backward.forward is not None
        self.wiring = backward.wiring
        self.forward = backward.forward
        self.heads = backward.heads[..., None]
        self.targets = targets
        self.settings = settings
        self.layers = [_Layer(backward, stage) for stage in range(len(self.wiring.activations))]
        self.ends = self.forward.cases.lower[..., None], self.forward.cases.upper[..., None]
        shape = settings.shape[1:]
        self.multipliers = Coefficients(np.zeros(shape), np.zeros(shape))
        """The best so far."""
        self.maximiser = np.zeros(shape)
        """The inputs, and what each neuron receives: a mean over the steps, so nearly feasible."""
        self._derivatives = np.zeros(settings.shape)

    def run(self, lengths: list[float], pushes: Floats, enough: Floats) -> None:
        """Steps of these lengths, until all bounds are `enough`. `pushes` scale the last kind."""
        momentum = Momentum(self.settings.shape)
        best = np.full(self.settings.shape[2:], np.inf)
        kept = self.settings.copy()
        for step, length in enumerate([*lengths, 0.0]):
            checkpoint()
            multipliers, on_inputs = self._multipliers()
            values, point = self._maximised(on_inputs)
            is_better = values < best
            best = np.where(is_better, values, best)
            np.copyto(kept, self.settings, where=is_better)
            np.copyto(self.multipliers.on_gradients, multipliers.on_gradients, where=is_better)
            np.copyto(self.multipliers.on_received, multipliers.on_received, where=is_better)
            self.maximiser += (point - self.maximiser) * max(1 - _MEMORY, 1 / (1 + step))
            if not length or (best <= enough).all():
                break
            moves = -length * momentum.direction(self._derivatives)
            before = self.settings[PUSH].copy()
            moves[PUSH] *= pushes + np.abs(before)
            self.settings += moves
            self.settings[PUSH][before * self.settings[PUSH] < 0] = 0
        self.settings[:] = kept

    def _multipliers(self) -> tuple[Coefficients, Floats]:
        """Those of the present settings, and the coefficients that are left on the inputs."""
        wiring = self.wiring
        shape = self.maximiser.shape
        on_gradients = np.zeros(shape) + self.targets.on_gradients
        on_received = np.zeros(shape) + self.targets.on_received
        by_signal = {j: on_gradients[rows] for j, rows in enumerate(wiring.rows)}
        for stage, layer in enumerate(self.layers):
            tangents = wiring.forward(stage, by_signal)
            assert tangents is not None
            on_g, on_a = layer.relax_product(tangents, self.settings[:, layer.rows])
            on_gradients[layer.rows] += on_g
            on_received[layer.rows] += on_a
        on_signals = {0: np.zeros(by_signal[0].shape)}
        for stage, layer in reversed(list(enumerate(self.layers))):
            weights = on_signals.get(stage + 1, np.zeros(1))
            on_received[layer.rows] += layer.relax_value(weights, self.settings[:, layer.rows])
            wiring.backward(stage, on_received[layer.rows], on_signals)
        return Coefficients(on_gradients, on_received), on_signals[0]

    def _maximised(self, on_inputs: Floats) -> tuple[Floats, Floats]:
        """The bounds, and the flat points at which the lines attain them."""
        wiring = self.wiring
        signals = {0: self._highest_points(on_inputs)}
        parts = [signals[0]]
        for stage, layer in enumerate(self.layers):
            parts.append(wiring.received(stage, signals))
            signals[stage + 1] = layer.value_line(parts[-1])
        gradients = {0: np.zeros(signals[0].shape)}
        wiring.backward(len(self.layers), self.heads, gradients)
        for stage, layer in reversed(list(enumerate(self.layers))):
            given = gradients.setdefault(stage + 1, np.zeros(layer.tangents.shape))
            adjoints = layer.adjoints(parts[stage + 1], given, self._derivatives[:, layer.rows])
            wiring.backward(stage, adjoints, gradients)
        point = np.concatenate(parts)
        pushes = self.settings[PUSH]
        nearest = np.minimum(np.maximum(point, self.ends[0]), self.ends[1])
        ends = np.where(pushes > 0, self.ends[0], np.where(pushes < 0, self.ends[1], nearest))
        np.subtract(point, ends, out=self._derivatives[PUSH])
        self._derivatives[PUSH, wiring.rows[0]] = 0
        values = (pushes * self._derivatives[PUSH] + self.targets.on_received * point).sum(axis=0)
        for signal, rows in enumerate(wiring.rows):
            values += (self.targets.on_gradients[rows] * gradients[signal]).sum(axis=0)
        return values, point

    def _highest_points(self, on_inputs: Floats) -> Floats:
        box = self.forward.box[..., None]
        corners = box.mid + box.radius * np.sign(on_inputs)
        domains = self.forward.cases.domains
        if not domains:
            return np.asarray(corners)
        groups = np.split(-on_inputs.reshape(len(on_inputs), -1).T, len(domains))
        rows = [domain.lowest_points(group) for domain, group in zip(domains, groups, strict=True)]
        points = np.concatenate(rows).T.reshape(on_inputs.shape)
        is_lower = (on_inputs * points).sum(axis=0) < (on_inputs * corners).sum(axis=0)
        return np.where(is_lower, points, corners)
