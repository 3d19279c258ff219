"""Bounds for a monDEQ: from its margin first, and then from the dual of its triangle LP.

For any multipliers n, g'a + h'z = (g - n)'a + (h + W'n)'z + n'(U x + u). The right side is least
where x is at the domain's edge and each (a, z) at a corner of its ReLU's graph.
"""

from collections.abc import Sequence

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above, spectral_norm_above
from nnpop.bounds.linear import Ascent
from nnpop.bounds.lines import Lines, narrowed, unbounded
from nnpop.model.activations import Interval
from nnpop.model.domains import Domain
from nnpop.model.mondeq import MonDEQ

_EFFORTS = ((0, 0), (2, 0), (24, 12))
"""Rounds, each with the last one's bounds, and steps of ascent in each but the plain ones."""
_EFFORT_FOR_GOAL, _MOST_WORK_FOR_GOAL = (100, 36), 4e11
_RATES_FOR_GOAL = 0.025, 0.25, 0.025, 0.0025
"""In turn: long steps leave a poor corner, and short ones settle the last digits."""
_PLAIN_ROUNDS, _LEAST_GAIN, _RATE, _MOST_WORK = 4, 2e-3, 0.025, 3e10


def enclosed_state(model: MonDEQ, point: Enclosure) -> Enclosure:
    """The exact z for every input in a small enclosure, as z moves by at most |U dx| / m."""
    state = model.enclose_state(point.mid)
    if not point.radius.any():
        return state
    moves = model.injection.weight.times(Enclosure(np.zeros(len(point.mid)), point.radius))
    distance = Enclosure.exact(row_norms_above(moves, 2)) / Enclosure.exact(model.margin)
    return state + Enclosure(np.zeros(()), distance.upper)


def equilibrium_bounds(
    model: MonDEQ, domain: Domain, effort: int, goal: Sequence[Interval] | None = None
) -> list[Interval]:
    """With a `goal`, the work goes on for longer, until the first layers' bounds lie within it."""
    drive = domain.image(model.injection.dense) + model.injection.bias
    centre = enclosed_state(model, domain.anchor)
    # z moves by at most |U dx| / m.
    moves = model.injection.dense * Enclosure.exact(domain.radii)
    stretch = Enclosure.exact(1.0 if domain.norm == 2 else np.count_nonzero(domain.radii)).sqrt()
    reach = (Enclosure.exact(spectral_norm_above(moves)) * stretch).upper
    if domain.norm != 2:
        reach = np.fmin(reach, row_norms_above(Enclosure.exact(row_norms_above(moves, 1)), 2))
    distance = Enclosure.exact(reach) / Enclosure.exact(model.margin)

    def around_centre(matrix: Enclosure) -> Enclosure:
        spread = (Enclosure.exact(row_norms_above(matrix, 2)) * distance).upper
        return enclose_product(matrix, centre) + Enclosure(np.zeros(len(spread)), spread)

    feedback, head = model.feedback.dense, model.head.dense
    bounds = narrowed(unbounded(model.sizes[1]), around_centre(feedback) + drive)
    outputs = narrowed(unbounded(model.sizes[2]), around_centre(head) + model.head.bias)
    size, rounds, steps = model.sizes[1], *(_EFFORTS[effort] if goal is None else _EFFORT_FOR_GOAL)
    work = 8 * (size + model.sizes[2]) * size * (2 * size + model.sizes[0])
    most_work = _MOST_WORK if goal is None else _MOST_WORK_FOR_GOAL
    steps = min(steps, int(most_work / (work * rounds + 1)))
    least = np.concatenate([bounds[0], outputs[0], -bounds[1], -outputs[1]])
    ends = np.split(least, 2)
    targets = np.vstack([np.eye(len(ends[0])), -np.eye(len(ends[0]))])
    shifts = np.zeros((len(targets), size))
    for done in range(rounds):
        bounds = ends[0][:size].copy(), -ends[1][:size]
        if not np.isfinite(least).all():
            break
        is_open = np.append((bounds[0] < 0) & (bounds[1] > 0), np.ones(model.sizes[2], dtype=bool))
        rows, width = np.tile(is_open | (goal is not None), 2), -least.sum()
        dual = _Dual(model, domain, bounds, targets[rows])
        rate = _RATE if goal is None else _RATES_FOR_GOAL[done % len(_RATES_FOR_GOAL)]
        shifts[rows] = dual.improved(shifts[rows], steps * (done >= _PLAIN_ROUNDS), rate)
        least[rows] = np.fmax(least[rows], dual.proved(shifts[rows]))
        if goal is None:
            is_done = done >= _PLAIN_ROUNDS and -least.sum() > (1 - _LEAST_GAIN) * width
        else:
            lower, upper = np.hstack(goal)
            is_done = ((lower <= ends[0][: len(lower)]) & (-upper <= ends[1][: len(upper)])).all()
        if is_done:
            break
    return [(ends[0][:size], -ends[1][:size]), (ends[0][size:], -ends[1][size:])]


class _Dual:
    """A target is a row of weights on the pre-activations, and then on the outputs."""

    def __init__(self, model: MonDEQ, domain: Domain, bounds: Interval, targets: Floats) -> None:
        self.model, self.domain, self.feedback = model, domain, model.feedback.dense
        self.of_received, of_outputs = np.hsplit(targets, [model.sizes[1]])
        self.of_states = enclose_product(Enclosure.exact(of_outputs), model.head.dense)
        self.constants = enclose_product(Enclosure.exact(of_outputs), model.head.bias)
        self.corners = np.array([bounds[0], np.clip(0, *bounds), bounds[1]])[:, None]
        self.chords = Lines.of(model.activations[0], bounds).slopes
        self.inverse = np.linalg.inv(np.eye(model.sizes[1]) - self.feedback.mid * self.chords)

    def _multipliers(self, shifts: Floats) -> Floats:
        """With no shifts, those of two parallel lines around each ReLU. The lines decouple the
        neurons, and a shift keeps its use when the bounds narrow."""
        wanted = self.of_received + self.of_states.mid * self.chords
        return np.asarray((wanted + shifts) @ self.inverse)

    def improved(self, shifts: Floats, steps: int, rate: float) -> Floats:
        injection, feedback, corners = self.model.injection, self.feedback.mid, self.corners
        shifts = shifts * (is_bent := (corners[0] < 0) & (corners[2] > 0))
        best, highest, ascent = shifts.copy(), np.full(len(shifts), -np.inf), Ascent(shifts.shape)
        for step in range(steps):
            multipliers = self._multipliers(shifts)
            of_states = self.of_states.mid + multipliers @ feedback
            values = (self.of_received - multipliers) * corners + of_states * corners.clip(min=0)
            received = np.choose(values.argmin(axis=0), corners)
            drives = injection(self.domain.lowest_points(injection.backward(multipliers)))
            totals = values.min(axis=0).sum(axis=1) + np.vecdot(multipliers, drives)
            best[totals > highest], highest = shifts[totals > highest], np.fmax(highest, totals)
            gradient = (received.clip(min=0) @ feedback.T + drives - received) @ self.inverse.T
            sizes = (np.abs(of_states) + np.abs(of_states).mean(axis=1, keepdims=True)) * is_bent
            shifts += rate * 0.1 ** (step / steps) * sizes * ascent.direction(gradient)
        return np.asarray(best)

    def proved(self, shifts: Floats) -> Floats:
        own, injection = Enclosure.exact(self._multipliers(shifts)), self.model.injection
        of_states = self.of_states + enclose_product(own, self.feedback)
        values = (Enclosure.exact(self.of_received) - own) * Enclosure.exact(self.corners)
        least = (values + of_states * Enclosure.exact(self.corners.clip(min=0))).lower.min(axis=0)
        total = enclose_product(Enclosure.exact(least), Enclosure.exact(np.ones(least.shape[1])))
        total = total + self.domain.image(enclose_product(own, injection.dense))
        return (total + enclose_product(own, injection.bias) + self.constants).lower
