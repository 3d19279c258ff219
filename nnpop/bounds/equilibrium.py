"""Bounds for a monDEQ: from its monotonicity first, and then from the dual of its triangle LP.

For any multipliers n, g'a + h'z = (g - n)'a + (h + W'n)'z + n'(U x + u). The right side is least
where x is at the domain's edge and each (a, z) at a corner of its ReLU's graph.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure, enclose_product
from momentsos.runtime.budget import UNAFFORDABLE
from nnpop.bounds.ascent import Momentum, ascend, batches, falling_lengths
from nnpop.bounds.monotonicity import by_monotonicity, layers_of
from nnpop.model.costs import afford
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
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


def equilibrium_bounds(
    model: MonDEQ, domain: Domain, method: str, best: dict[int, Floats] | None = None
) -> tuple[list[Interval], Exception | None]:
    """The bounds, and the error that cut them short, if any.

    `best` is given the multipliers of each face that the LP has improved.
    """
    least = by_monotonicity(model, domain)
    try:
        _tighten(model, domain, least, _POLICIES[method], best=best)
    except UNAFFORDABLE as error:
        return layers_of(model, least), error.with_traceback(None)
    return layers_of(model, least), None


def bounds_toward(model: MonDEQ, domain: Domain, goal: Sequence[Interval]) -> list[Interval]:
    """Bounds that are worked on for longer, until the first layers' lie within the goal."""
    least = by_monotonicity(model, domain)
    _tighten(model, domain, least, _TOWARD_GOAL, goal)
    return layers_of(model, least)


def _tighten(
    model: MonDEQ,
    domain: Domain,
    least: Floats,
    policy: _Policy,
    goal: Sequence[Interval] = (),
    best: dict[int, Floats] | None = None,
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
        hidden, _ = layers_of(model, least)
        triangles = _Triangles(model, domain, hidden)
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
            multipliers = dual.multipliers(dual.best_shifts)
            found = Lagrangians(model, domain, batch, multipliers).least(hidden)
            if best is not None:
                is_better = found > least[batch]
                best.update(zip(batch[is_better].tolist(), multipliers[is_better], strict=True))
            least[batch] = np.fmax(least[batch], found)
        if goal:
            pairs = zip(goal, layers_of(model, least), strict=False)
            is_done = all((a[0] <= b[0]).all() and (b[1] <= a[1]).all() for a, b in pairs)
        else:
            is_done = not is_plain and -least.sum() > (1 - policy.least_gain) * width
        if is_done:
            return


def _corners(bounds: Interval) -> Floats:
    return np.array([bounds[0], np.clip(0, *bounds), bounds[1]])[:, None]


def _targets(model: MonDEQ, faces: Ints) -> tuple[Floats, Enclosure, Enclosure]:
    """For each face, g, h and the constant of the function g'a + h'z + constant that it bounds."""
    _, size, outputs = model.sizes
    is_negated, positions = np.divmod(faces[:, None], size + outputs)
    signs = np.where(is_negated, -1.0, 1.0)
    targets = np.where(positions == np.arange(size + outputs), signs, 0.0)
    of_outputs = Enclosure.exact(targets[:, size:])
    of_states = enclose_product(of_outputs, model.head.dense)
    return targets[:, :size], of_states, enclose_product(of_outputs, model.head.bias)


class Lagrangians:
    """The right side of the identity above, for some faces with a row of multipliers each."""

    def __init__(self, model: MonDEQ, domain: Domain, faces: Ints, multipliers: Floats) -> None:
        of_received, of_states, constants = _targets(model, faces)
        exact = Enclosure.exact(multipliers)
        self._of_received = Enclosure.exact(of_received) - exact
        self._of_states = of_states + enclose_product(exact, model.feedback.dense)
        of_inputs = domain.image(enclose_product(exact, model.injection.dense))
        self._rest = of_inputs, enclose_product(exact, model.injection.bias), constants

    def least(self, hidden: Interval) -> Floats:
        """Proved faces, for the inputs at which the pre-activations are within these bounds."""
        corners = _corners(hidden)
        values = self._of_received * Enclosure.exact(corners)
        values = values + self._of_states * Enclosure.exact(corners.clip(min=0))
        least = values.lower.min(axis=0)
        total = enclose_product(Enclosure.exact(least), Enclosure.exact(np.ones(least.shape[1])))
        return sum(self._rest, total).lower


class _Triangles:
    """The LP of one round: each ReLU's triangle within its bounds."""

    def __init__(self, model: MonDEQ, domain: Domain, bounds: Interval) -> None:
        size = model.sizes[1]
        afford("bounding the neurons", products=2 * size**3, cells=5 * size**2)
        self.model = model
        self.domain = domain
        self.feedback = model.feedback.dense
        self.corners = _corners(bounds)
        self.is_unstable = (bounds[0] < 0) & (bounds[1] > 0)
        self.chords = model.activations[0].relaxation(bounds).slopes
        self.inverse = np.linalg.inv(np.eye(size) - self.feedback.mid * self.chords)


class _TriangleDual:
    """Lower bounds on some entries of `least`, as a function of shifts of the multipliers.

    With no shifts, the multipliers are those of two parallel lines around each ReLU. The lines
    decouple the neurons, and a shift keeps its use when the bounds narrow.
    """

    def __init__(self, triangles: _Triangles, entries: Ints, shifts: Floats) -> None:
        self.triangles = triangles
        self.of_received, self.of_states, _ = _targets(triangles.model, entries)
        self.shifts = np.where(triangles.is_unstable, shifts, 0.0)
        self.best_shifts = self.shifts.copy()
        self._highest = np.full(len(entries), -np.inf)
        self._momentum = Momentum(shifts.shape)

    def multipliers(self, shifts: Floats) -> Floats:
        """Those that these shifts stand for."""
        wanted = self.of_received + self.of_states.mid * self.triangles.chords
        return np.asarray((wanted + shifts) @ self.triangles.inverse)

    def evaluate(self) -> Floats:
        """The bounds at the present shifts, up to constants and with no proof."""
        triangles = self.triangles
        injection = triangles.model.injection
        multipliers = self.multipliers(self.shifts)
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
