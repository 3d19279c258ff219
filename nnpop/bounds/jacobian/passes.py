"""Linear bounds on what the neurons receive, and on the gradients by what they give.

Coefficients are plain floats. What their rounding can lose is bounded by the magnitudes in each
case, and is added to the lines' constants beforehand.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import Enclosure, gamma
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.jacobian.outlines import Outline
from nnpop.bounds.jacobian.wiring import TINY, Wiring, centred, ends, total
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval, intersection

_MOST_WORK = 2e10
"""Multiplications for the bounds on one layer of one case, past which intervals stand."""
_CELLS_AT_ONCE = 1_000_000
_BYTES_PER_CELL = 60


@dataclass(frozen=True)
class Cases:
    """Flat bounds on the inputs and on what each neuron receives, with a column for each case.

    A case is the set of inputs that meet all its bounds, and lie in its domain.
    """

    lower: Floats
    upper: Floats
    domains: Sequence[Domain] = ()
    """None, one for all cases, or one for each."""

    def __len__(self) -> int:
        return len(self.lower.T)

    @property
    def are_bounded(self) -> bool:
        """Whether all their inputs and neurons are. If not, only the slopes' ranges are of use."""
        return bool(np.isfinite(self.lower).all() and np.isfinite(self.upper).all())

    def take(self, chosen: Ints) -> Cases:
        """A copy of these cases."""
        domains = [self.domains[case] for case in chosen] if self.domains[1:] else self.domains
        return Cases(self.lower.take(chosen, axis=1), self.upper.take(chosen, axis=1), domains)

    def at(self, rows: slice) -> Interval:
        """The bounds in these rows."""
        return self.lower[rows], self.upper[rows]


@dataclass(frozen=True)
class Lines:
    """For any t, t y <= t (slope x + offset + on_input a) + |t| (tilt x + spread).

    Here y is v and x is a, or y is h and x is g. None stands for 0.
    """

    slope: Floats
    tilt: Floats | None
    offset: Floats
    spread: Floats
    on_input: Floats | None = None

    @staticmethod
    def between(slopes: Interval, offsets: Interval, sizes: Floats, wiring: Wiring) -> Lines:
        """From the line below and the one above. Each unit of a slope may lose `sizes`."""
        tilt = slopes[1] / 2 - slopes[0] / 2
        steepest = np.maximum(np.abs(slopes[0]), np.abs(slopes[1]))
        lost = steepest * sizes + wiring.rounding * (np.abs(offsets[0]) + np.abs(offsets[1]))
        spread = offsets[1] / 2 - offsets[0] / 2 + 2 * lost + TINY
        slope = (slopes[0] / 2 + slopes[1] / 2)[..., None]
        offset = offsets[0] / 2 + offsets[1] / 2
        return Lines(slope, tilt[..., None] if tilt.any() else None, offset, spread)

    def carry(self, coefficients: Floats, bound: _Sum) -> Floats:
        """From coefficients on y, those on x. The constants go to the bound."""
        sizes = np.abs(coefficients)
        bound.add(dot(self.offset, coefficients), dot(self.spread, sizes))
        found = coefficients * self.slope
        if self.tilt is not None:
            found += sizes * self.tilt
        return found


@dataclass
class _Sum:
    """An upper bound, mid + spread. Where no line is tilted, mid - spread is a lower one."""

    mid: Floats
    spread: Floats

    def add(self, mid: Floats, spread: Floats | float) -> None:
        self.mid = self.mid + mid
        self.spread = self.spread + spread


def dot(by_case: Floats, coefficients: Floats) -> Floats:
    """The sum over the rows, for each case and target."""
    if coefficients.shape[1] == 1:
        return np.asarray(by_case.T @ coefficients[:, 0])
    if coefficients.shape[2] == 1:
        return np.asarray((by_case * coefficients[..., 0]).sum(axis=0)[:, None])
    rows = np.ascontiguousarray(by_case.T)[:, None]
    return np.asarray(rows @ coefficients.transpose(1, 0, 2))[:, 0]


def _rounded_up(mid: Floats, spread: Floats) -> Floats:
    found = mid + spread + gamma(4) * (np.abs(mid) + np.abs(spread))
    return np.where(found > -np.inf, found, np.inf)


class Forward:
    """The neurons of some cases, layer by layer. It narrows their bounds in place, if asked to."""

    def __init__(self, wiring: Wiring, cases: Cases, *, narrows: bool = True) -> None:
        self.wiring = wiring
        self.cases = cases
        self.is_empty = np.zeros(len(cases), dtype=bool)
        self.outlines: list[Outline] = []
        self.lines: list[Lines] = []
        self.errors: list[Floats] = []
        """For each stage, what rounding can lose for each unit of a coefficient on it."""
        self.box = centred(cases.at(wiring.rows[0]))
        self._signals = [self.box]
        self.underflow = TINY * (1 + _sizes(self.box).sum(axis=0))
        for stage in range(len(wiring.activations)):
            self._add_layer(stage, narrows)

    def _add_layer(self, stage: int, narrows: bool) -> None:
        wiring = self.wiring
        bias = wiring.biases[stage][:, None]
        errors = [link.errors(_sizes(self._signals[j])) for j, link in wiring.links[stage].items()]
        self.errors.append(sum(errors, bias.radius + wiring.rounding * np.abs(bias.mid)))
        bounds = self.cases.at(wiring.rows[stage + 1])
        if narrows:
            self._narrow(stage, bounds)
        outline = Outline.of(wiring.activations[stage], bounds)
        self.outlines.append(outline)
        slopes = _value_slopes(outline, bounds)
        below = -outline.greatest(slopes[0][..., None], -np.ones(1))[..., 0]
        above = outline.greatest(-slopes[1][..., None], np.ones(1))[..., 0]
        self.errors[-1] = self.errors[-1] + gamma(4) * outline.sizes[0]
        self.lines.append(Lines.between(slopes, (below, above), self.errors[-1], wiring))
        self._signals.append(centred(outline.value_range))
        self.underflow = self.underflow + TINY * (outline.sizes[0] + outline.sizes[1]).sum(axis=0)

    def _narrow(self, stage: int, bounds: Interval) -> None:
        lower, upper = bounds
        lower[:], upper[:] = intersection(bounds, ends(self.wiring.enclose(stage, self._signals)))
        if stage or self.cases.domains:
            is_wanted = self.wiring.activations[stage].is_unstable((lower.T, upper.T)).T

            def bound(units: Floats) -> _Sum:
                found = _Sum(np.zeros(1), dot(self.errors[stage], np.abs(units)))
                return self.carry({stage: units}, found)

            narrow_rows(self.wiring, bounds, is_wanted, bound, is_two_sided=self.is_two_sided)
        self.is_empty |= (lower > upper).any(axis=0)
        np.maximum(lower, upper, out=upper)

    @property
    def is_two_sided(self) -> bool:
        """Whether one pass bounds its targets from below too."""
        return not self.cases.domains and all(lines.tilt is None for lines in self.lines)

    def carry(self, on_stages: dict[int, Floats], bound: _Sum) -> _Sum:
        """Add a bound on these multiples of the stages, whose `errors` are allowed for already."""
        on_signals: dict[int, Floats] = {}
        for stage in reversed(range(max(on_stages) + 1)):
            coefficients = on_stages.get(stage)
            if stage + 1 in on_signals:
                carried = self.lines[stage].carry(on_signals.pop(stage + 1), bound)
                coefficients = carried if coefficients is None else carried + coefficients
            if coefficients is not None:
                bound.add(np.tensordot(self.wiring.biases[stage].mid, coefficients, 1), 0.0)
                self.wiring.backward(stage, coefficients, on_signals)
        bound.add(*self.on_inputs(on_signals[0]))
        return bound

    def on_inputs(self, coefficients: Floats) -> Interval:
        """Two terms whose sum bounds these functions of the inputs, with room for more sums."""
        sizes = np.abs(coefficients)
        room = 2 * self.wiring.rounding * _sizes(self.box) + TINY
        mid = dot(self.box.mid, coefficients)
        spread = dot(self.box.radius + room, sizes) + self.underflow[:, None]
        if not self.cases.domains:
            return mid, spread
        rows = -np.broadcast_to(coefficients, (len(sizes), *mid.shape)).transpose(1, 2, 0)
        groups = np.split(rows.reshape(-1, len(sizes)), len(self.cases.domains))
        least = [
            domain.least(group) for domain, group in zip(self.cases.domains, groups, strict=True)
        ]
        within = dot(room, sizes) + self.underflow[:, None] - np.reshape(least, mid.shape)
        return np.fmin(_rounded_up(mid, spread), within), np.zeros(mid.shape)


def _sizes(values: Enclosure) -> Floats:
    return np.asarray(np.abs(values.mid) + values.radius)


def _value_slopes(outline: Outline, bounds: Interval) -> Interval:
    """Of the lines below and above. Outside a kink, that of the longer piece beats the chord."""
    lowest, highest = outline.slope_range
    chords = outline.chord(outline.values).clip(lowest, highest)
    if outline.is_smooth:
        return chords, chords
    longest = (outline.points[1::2] - outline.points[::2]).argmax(axis=0)[None]
    pieces = np.take_along_axis(outline.slopes.mid[::2], longest, axis=0)[0]
    bend = outline.slopes.mid[-1] - outline.slopes.mid[0]
    return np.where(bend > 0, pieces, chords), np.where(bend < 0, pieces, chords)


def narrow_rows(
    wiring: Wiring,
    bounds: Interval,
    is_wanted: Bools,
    bound: Callable[[Floats], _Sum],
    *,
    is_two_sided: bool,
) -> None:
    """Narrow the wanted entries in place, by a pass that bounds signed unit vectors."""
    lower, upper = bounds
    size, cases = lower.shape
    is_wanted = is_wanted & (2 * wiring.work * is_wanted.sum(axis=0) <= _MOST_WORK)
    count = int(is_wanted.sum(axis=0).max())
    if not count:
        return
    shared = np.flatnonzero(is_wanted.any(axis=1))[None]
    is_shared = shared.size <= 1.3 * count
    positions = shared if is_shared else np.argsort(~is_wanted.T, axis=1, kind="stable")[:, :count]
    cells = 2 * cases * positions.shape[1] * max(wiring.sizes)
    for part in np.array_split(positions, min(1 + cells // _CELLS_AT_ONCE, count), axis=1):
        checkpoint(size=_BYTES_PER_CELL * cases * part.shape[1] * wiring.size)
        units = (np.arange(size)[:, None, None] == part).astype(np.float64)
        found = bound(units if is_two_sided else np.concatenate([units, -units], axis=2))
        above = _rounded_up(found.mid, found.spread)
        below = _rounded_up(-found.mid, found.spread) if is_two_sided else above[:, part.shape[1] :]
        index = part, np.arange(cases)[:, None]
        # What a case gets must not depend on the others, as a checker has other batches.
        is_kept = is_wanted[index]
        upper[index] = np.minimum(
            upper[index], np.where(is_kept, above[:, : part.shape[1]], np.inf)
        )
        lower[index] = np.maximum(lower[index], np.where(is_kept, -below, -np.inf))


Wanted = Callable[[Interval], Bools]
"""From bounds on the gradients by the inputs, those that are worth narrowing."""


class Backward:
    """Bounds on the gradients of one output for each case, by the inputs and by all signals.

    Without `forward` the cases may be unbounded, and only the range of each slope is used. With no
    `wanted`, the bounds are those of interval arithmetic. `known` bounds are narrowed in place.
    """

    def __init__(
        self,
        wiring: Wiring,
        cases: Cases,
        outputs: Ints,
        wanted: Wanted | None,
        forward: Forward | None = None,
        known: Interval | None = None,
    ) -> None:
        self.wiring = wiring
        self.forward = forward
        self.heads = (np.arange(wiring.outputs)[:, None] == outputs).astype(np.float64)
        shape = cases.lower.shape
        bounds = known or (np.full(shape, -np.inf), np.full(shape, np.inf))
        self.lower: Floats = bounds[0]
        self.upper: Floats = bounds[1]
        self.errors = np.zeros(shape)
        """What rounding can lose for each unit of a coefficient on a gradient."""
        self.underflow = np.full(len(cases), TINY)
        self._lines: dict[int, Lines] = {}
        self._terms: list[list[Enclosure]] = [[] for _ in wiring.sizes]
        self._read(len(wiring.activations), Enclosure.exact(self.heads))
        for stage in reversed(range(len(wiring.activations))):
            self._add_layer(stage, cases, is_linear=wanted is not None)
        bounds = self._enclosed(0)
        if wanted:
            self._narrow(0, wanted(bounds))

    def at(self, signal: int) -> Interval:
        """The bounds on the gradients by that signal."""
        rows = self.wiring.rows[signal]
        return self.lower[rows], self.upper[rows]

    def _read(self, stage: int, adjoints: Enclosure) -> None:
        """Take note of the stage's h."""
        sizes = _sizes(adjoints)
        self.underflow += TINY * sizes.sum(axis=0)
        for signal, link in self.wiring.links[stage].items():
            self._terms[signal].append(link.enclose(adjoints, transposed=True))
            self.errors[self.wiring.rows[signal]] += link.errors(sizes, transposed=True)

    def _enclosed(self, signal: int) -> Interval:
        lower, upper = self.at(signal)
        terms = self._terms[signal] or [Enclosure.exact(np.zeros(lower.shape))]
        lower[:], upper[:] = intersection((lower, upper), ends(total(terms)))
        return lower, upper

    def _add_layer(self, stage: int, cases: Cases, *, is_linear: bool) -> None:
        rows = self.wiring.rows[stage + 1]
        outline = self.forward.outlines[stage] if self.forward else None
        if outline is None:
            within = cases.lower[rows].T, cases.upper[rows].T
            lowest, highest = (end.T for end in self.wiring.activations[stage].slope_bounds(within))
        else:
            lowest, highest = outline.slope_range
        lower, upper = self._enclosed(stage + 1)
        if is_linear:
            self._narrow(stage + 1, lowest < highest)
        # The bounds of an empty case may cross.
        np.maximum(lower, upper, out=upper)
        sizes = np.maximum(-lower, upper)
        self.underflow += TINY * sizes.sum(axis=0)
        self.errors[rows] += gamma(8) * sizes
        corners = np.array([lowest * lower, highest * lower, lowest * upper, highest * upper])
        if is_linear and outline is not None and outline.is_smooth:
            self._lines[stage] = self._coupled_lines(stage, outline)
        elif is_linear:
            self._lines[stage] = self._chords(stage, (lowest, highest), corners)
        products = centred((corners.min(axis=0), corners.max(axis=0)))
        radius = products.radius + gamma(2) * _sizes(products) + TINY
        self._read(stage, Enclosure(products.mid, radius))

    def _chords(self, stage: int, slopes: Interval, corners: Floats) -> Lines:
        """Over all slopes, the greatest d g is convex in g, and the least is concave."""
        lower, upper = self.at(stage + 1)
        lowest, highest = slopes
        rise = (highest - lowest) * np.nan_to_num(upper / (upper - lower)).clip(0, 1)
        gradients = np.array([lower, lower, upper, upper])
        below = highest - rise
        above = lowest + rise
        lost = gamma(4) * np.abs(corners).max(axis=0)
        least = (corners - below * gradients).min(axis=0) - lost
        most = (corners - above * gradients).max(axis=0) + lost
        errors = self.errors[self.wiring.rows[stage + 1]]
        return Lines.between((below, above), (least, most), errors, self.wiring)

    def _coupled_lines(self, stage: int, outline: Outline) -> Lines:
        """The tangent plane of d(a) g in the middle, which is exact to first order."""
        assert self.forward is not None
        gradients = self.at(stage + 1)
        slope = centred(outline.slope_range).mid
        on_input = (outline.chord(outline.slopes) * centred(gradients).mid)[..., None]
        signs = np.array([-1.0, 1.0])
        gaps = outline.greatest(
            -signs * on_input, None, (signs, -signs * slope[..., None], gradients)
        )
        lost = 2 * np.abs(on_input[..., 0]) * self.forward.errors[stage]
        offsets = -gaps[..., 0] - lost, gaps[..., 1] + lost
        errors = self.errors[self.wiring.rows[stage + 1]]
        return replace(
            Lines.between((slope, slope), offsets, errors, self.wiring), on_input=on_input
        )

    def _narrow(self, signal: int, is_wanted: Bools) -> None:
        lines = self._lines.values()
        is_two_sided = all(each.tilt is None for each in lines)
        if self.forward and any(each.on_input is not None for each in lines):
            is_two_sided &= self.forward.is_two_sided
        # The last signal's gradients are weights, which no pass improves.
        if self._lines:
            bound = lambda units: self._carry(signal, units)  # noqa: E731
            narrow_rows(self.wiring, self.at(signal), is_wanted, bound, is_two_sided=is_two_sided)

    def _carry(self, signal: int, targets: Floats) -> _Sum:
        wiring = self.wiring
        lost = dot(self.errors[wiring.rows[signal]], np.abs(targets))
        bound = _Sum(np.zeros(1), 2 * lost + self.underflow[:, None])
        on_gradients = {signal: targets}
        on_stages = {}
        for stage in range(signal, len(wiring.activations)):
            if (tangents := wiring.forward(stage, on_gradients)) is not None:
                lines = self._lines[stage]
                on_gradients[stage + 1] = lines.carry(tangents, bound)
                if lines.on_input is not None:
                    on_stages[stage] = tangents * lines.on_input
        if (tangents := wiring.forward(len(wiring.activations), on_gradients)) is not None:
            bound.add(
                dot(self.heads, tangents), wiring.rounding * dot(self.heads, np.abs(tangents))
            )
        return self.forward.carry(on_stages, bound) if self.forward and on_stages else bound
