"""Bounds for a monDEQ: from its monotonicity first, and then from the dual of its triangle LP.

For any multipliers n, g'a + h'z = (g - n)'a + (h + W'n)'z + n'(U x + u). The right side is least
where x is at the domain's edge and each (a, z) at a corner of its ReLU's graph.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure, enclose_product, row_norms_above, spectral_norm_above
from momentsos.runtime.budget import UNAFFORDABLE
from nnpop.bounds.ascent import Momentum, ascend, batches, falling_lengths
from nnpop.model.affine import Affine
from nnpop.model.convolutional_mondeq import ConvolutionalMonDEQ
from nnpop.model.costs import afford, despite_deadline
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval, ends_of
from nnpop.model.mondeq import MonDEQ


@dataclass(frozen=True)
class _Policy:
    rounds: int
    """Each starts from the bounds of the last."""
    steps: int = 0
    """Of ascent, in each round but the plain ones."""
    most_work: float = 3e10
    """Multiplications for all those steps. Past this, a round takes fewer."""
    lengths: tuple[float, ...] = (0.025,)
    """Of a round's first step, in turn. Long ones leave a poor corner, and short ones settle."""
    plain_rounds: int = 4
    least_gain: float = 2e-3
    """With no goal, a round of ascent that narrows the bounds by a smaller share is the last."""


_POLICIES = {"interval": _Policy(0), "crown": _Policy(2), "optimized": _Policy(24, 12)}
_TOWARD_GOAL = _Policy(100, 36, most_work=4e11, lengths=(0.025, 0.25, 0.025, 0.0025))


def enclosed_state(model: MonDEQ, point: Enclosure) -> Enclosure:
    """The exact z for every input in a small enclosure, as z moves by at most |U dx| / m."""
    state = model.enclose_state(point.mid)
    if not point.radius.any():
        return state
    spread = Enclosure(np.zeros(len(point.mid)), point.radius)
    moves = model.injection.linear.enclose(spread)
    distance = Enclosure.exact(row_norms_above(moves, 2)) / Enclosure.exact(model.margin)
    return state + Enclosure(np.zeros(()), distance.upper)


def equilibrium_bounds(
    model: MonDEQ, domain: Domain, method: str
) -> tuple[list[Interval], Exception | None]:
    """The bounds, and the error that cut them short, if any."""
    least = _by_monotonicity(model, domain)
    try:
        _tighten(model, domain, least, _POLICIES[method])
    except UNAFFORDABLE as error:
        return _layers(model, least), error.with_traceback(None)
    return _layers(model, least), None


def bounds_toward(model: MonDEQ, domain: Domain, goal: Sequence[Interval]) -> list[Interval]:
    """Bounds that are worked on for longer, until the first layers' lie within the goal."""
    least = _by_monotonicity(model, domain)
    _tighten(model, domain, least, _TOWARD_GOAL, goal)
    return _layers(model, least)


def _layers(model: MonDEQ, least: Floats) -> list[Interval]:
    """`least` bounds the pre-activations and the outputs from below, and then their negatives."""
    lower, negated = np.split(least.copy(), 2)
    size = model.sizes[1]
    return [(lower[:size], -negated[:size]), (lower[size:], -negated[size:])]


def _by_monotonicity(model: MonDEQ, domain: Domain) -> Floats:
    """z moves by at most |U dx| / m from where it is at the centre."""
    if isinstance(model, ConvolutionalMonDEQ):
        return _by_operator_norms(model, domain)
    moves = model.injection.dense * Enclosure.exact(domain.radii)
    try:
        norm = spectral_norm_above(moves)
    except UNAFFORDABLE:
        norm = float(row_norms_above(moves.ravel(), 2))
    stretch = Enclosure.exact(1.0 if domain.norm == 2 else np.count_nonzero(domain.radii)).sqrt()
    reach = (Enclosure.exact(norm) * stretch).upper
    if domain.norm != 2:
        reach = np.fmin(reach, row_norms_above(Enclosure.exact(row_norms_above(moves, 1)), 2))
    distance = Enclosure.exact(reach) / Enclosure.exact(model.margin)
    return _near(model, domain, enclosed_state(model, domain.anchor), distance)


@despite_deadline
def _by_operator_norms(model: MonDEQ, domain: Domain) -> Floats:
    """The same with no matrix written out. No row of W is longer than its norm."""
    radii = Enclosure.exact(domain.radii)
    length = radii.mid.max() if domain.norm == 2 else row_norms_above(radii, 2)
    reach = Enclosure.exact(model.injection.norm(2)) * Enclosure.exact(length)
    if domain.norm != 2:
        moves = model.injection.linear.enclose(Enclosure(0 * domain.radii, domain.radii))
        reach = Enclosure.exact(np.fmin(reach.upper, row_norms_above(moves, 2)))
    distance = reach / Enclosure.exact(model.margin)
    centre = enclosed_state(model, domain.anchor)

    def around_centre(layer: Affine, lengths: Floats | float) -> Enclosure:
        spread = (Enclosure.exact(lengths) * distance).upper
        return layer.enclose(centre) + Enclosure(np.zeros(spread.shape), spread)

    received = around_centre(model.feedback, model.feedback.norm(2))
    received = received + model.injection.enclose(domain.extent)
    outputs = around_centre(model.head, row_norms_above(model.head.dense, 2))
    lower, upper = ends_of(Enclosure.concatenate([received, outputs]))
    return np.append(lower, -upper)


@despite_deadline
def _near(model: MonDEQ, domain: Domain, centre: Enclosure, distance: Enclosure) -> Floats:
    """The bounds that hold where z is within that distance of the centre."""

    def around_centre(matrix: Enclosure) -> Enclosure:
        spread = (Enclosure.exact(row_norms_above(matrix, 2)) * distance).upper
        return enclose_product(matrix, centre) + Enclosure(np.zeros(len(spread)), spread)

    drive = domain.image(model.injection.dense) + model.injection.bias
    received = around_centre(model.feedback.dense) + drive
    outputs = around_centre(model.head.dense) + model.head.bias
    lower, upper = ends_of(Enclosure.concatenate([received, outputs]))
    return np.append(lower, -upper)


def _tighten(
    model: MonDEQ, domain: Domain, least: Floats, policy: _Policy, goal: Sequence[Interval] = ()
) -> None:
    """Raise `least` in place, batch by batch."""
    inputs, size, outputs = model.sizes
    work = 8 * (size + outputs) * size * (2 * size + inputs)
    steps = min(policy.steps, int(policy.most_work / (work * policy.rounds + 1)))
    if policy.rounds:
        afford("bounding the neurons", products=2 * size**3, cells=7 * size**2)
    shifts = np.zeros((len(least), size))
    for done in range(policy.rounds):
        if not np.isfinite(least).all():
            return
        triangles = _Triangles(model, domain, _layers(model, least)[0])
        is_open = np.append(triangles.is_unstable | bool(goal), np.ones(outputs, dtype=bool))
        is_plain = done < policy.plain_rounds
        lengths = falling_lengths(policy.lengths[done % len(policy.lengths)], steps)
        width = -least.sum()
        # The arrays of a dual have a layer for each of three corners.
        for batch in batches(np.flatnonzero(np.tile(is_open, 2)), max(3 * size, inputs, outputs)):
            dual = _TriangleDual(triangles, batch, shifts[batch])
            if steps and not is_plain:
                ascend(dual, lengths)
                shifts[batch] = dual.best_shifts
            least[batch] = np.fmax(least[batch], dual.proved())
        if goal:
            pairs = zip(goal, _layers(model, least), strict=False)
            is_done = all((a[0] <= b[0]).all() and (b[1] <= a[1]).all() for a, b in pairs)
        else:
            is_done = not is_plain and -least.sum() > (1 - policy.least_gain) * width
        if is_done:
            return


class _Triangles:
    """The LP of one round: each ReLU's triangle within its bounds."""

    def __init__(self, model: MonDEQ, domain: Domain, bounds: Interval) -> None:
        size = model.sizes[1]
        afford("bounding the neurons", products=2 * size**3, cells=5 * size**2)
        self.model = model
        self.domain = domain
        self.feedback = model.feedback.dense
        self.corners = np.array([bounds[0], np.clip(0, *bounds), bounds[1]])[:, None]
        self.is_unstable = (bounds[0] < 0) & (bounds[1] > 0)
        self.chords = model.activations[0].relaxation(bounds).slopes
        self.inverse = np.linalg.inv(np.eye(size) - self.feedback.mid * self.chords)


class _TriangleDual:
    """Lower bounds on some entries of `least`, as a function of shifts of the multipliers.

    With no shifts, the multipliers are those of two parallel lines around each ReLU. The lines
    decouple the neurons, and a shift keeps its use when the bounds narrow.
    """

    def __init__(self, triangles: _Triangles, entries: Ints, shifts: Floats) -> None:
        _, size, outputs = triangles.model.sizes
        head = triangles.model.head
        is_negated, positions = np.divmod(entries[:, None], size + outputs)
        signs = np.where(is_negated, -1.0, 1.0)
        targets = np.where(positions == np.arange(size + outputs), signs, 0.0)
        self.triangles = triangles
        self.of_received, of_outputs = np.hsplit(targets, [size])
        self.of_states = enclose_product(Enclosure.exact(of_outputs), head.dense)
        self.constants = enclose_product(Enclosure.exact(of_outputs), head.bias)
        self.shifts = np.where(triangles.is_unstable, shifts, 0.0)
        self.best_shifts = self.shifts.copy()
        self._highest = np.full(len(entries), -np.inf)
        self._momentum = Momentum(shifts.shape)

    def _multipliers(self, shifts: Floats) -> Floats:
        wanted = self.of_received + self.of_states.mid * self.triangles.chords
        return np.asarray((wanted + shifts) @ self.triangles.inverse)

    def evaluate(self) -> Floats:
        """The bounds at the present shifts, up to constants and with no proof."""
        triangles = self.triangles
        injection = triangles.model.injection
        multipliers = self._multipliers(self.shifts)
        self._weights = self.of_states.mid + multipliers @ triangles.feedback.mid
        values = (self.of_received - multipliers) * triangles.corners
        values += self._weights * triangles.corners.clip(min=0)
        self._received = np.choose(values.argmin(axis=0), triangles.corners)
        self._drives = injection(triangles.domain.lowest_points(injection.backward(multipliers)))
        totals = values.min(axis=0).sum(axis=1) + np.vecdot(multipliers, self._drives)
        np.copyto(self.best_shifts, self.shifts, where=(totals > self._highest)[:, None])
        self._highest = np.fmax(self._highest, totals)
        return np.asarray(totals)

    def move(self, length: float) -> None:
        """The gradient by the multipliers is what the minimiser leaves of W z + U x + u = a."""
        triangles = self.triangles
        residuals = self._received.clip(min=0) @ triangles.feedback.mid.T + self._drives
        gradient = (residuals - self._received) @ triangles.inverse.T
        sizes = np.abs(self._weights) + np.abs(self._weights).mean(axis=1, keepdims=True)
        sizes = np.where(triangles.is_unstable, sizes, 0.0)
        self.shifts += length * sizes * self._momentum.direction(gradient)

    def proved(self) -> Floats:
        """The bounds at the best shifts, with all rounding errors taken off."""
        triangles = self.triangles
        injection = triangles.model.injection
        multipliers = Enclosure.exact(self._multipliers(self.best_shifts))
        of_states = self.of_states + enclose_product(multipliers, triangles.feedback)
        of_received = Enclosure.exact(self.of_received) - multipliers
        values = of_received * Enclosure.exact(triangles.corners)
        values = values + of_states * Enclosure.exact(triangles.corners.clip(min=0))
        least = values.lower.min(axis=0)
        total = enclose_product(Enclosure.exact(least), Enclosure.exact(np.ones(least.shape[1])))
        total = total + triangles.domain.image(enclose_product(multipliers, injection.dense))
        return (total + enclose_product(multipliers, injection.bias) + self.constants).lower
