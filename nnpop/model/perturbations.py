"""The inputs that an attacker can reach: a ball that may be clipped, and may change few inputs."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, exact_values, gamma, untraced
from nnpop.model.domains import Ball, Box, Domain, inner_ends, is_between
from nnpop.model.intervals import Interval

Clip = tuple[Enclosure, Enclosure]
"""The lower and the upper end, of all inputs or of each. They may be infinite."""
NO_CLIP = Enclosure.exact(-np.inf), Enclosure.exact(np.inf)


def perturbations(ball: Ball, clip: Clip | None, max_changed: int | None) -> Domain:
    """The ball, or what the two limits leave of it."""
    if clip is None and max_changed is None:
        return ball
    restricted = Clipped if max_changed is None else Sparse
    return restricted(ball, clip or NO_CLIP, max_changed or 0)


def _rounded(end: Enclosure, direction: float) -> Floats:
    """To a double on that side. An infinite end stays, which an enclosure's own ends would not."""
    return np.where(end.radius > 0, end.upper if direction > 0 else end.lower, end.mid)


class Clipped(Box):
    """A ball within a box that holds its centre. `lower` and `upper` are rounded outward."""

    def __init__(self, ball: Ball, clip: Clip, max_changed: int = 0) -> None:
        limits = _rounded(clip[0], -1), _rounded(clip[1], 1)
        super().__init__(*(Enclosure.exact(end.clip(*limits)) for end in ball.outer))
        self.ball = ball
        self.clip = clip
        self.max_changed = max_changed
        self.member = ball.member
        self.typed_numbers = (*ball.typed_numbers, *clip)
        self.center_errors = ball.center_errors

    @property
    def is_box(self) -> bool:
        """Whether the ball is an l-inf one."""
        return self.ball.norm != 2

    @property
    def middle(self) -> Floats:
        """The ball's centre."""
        return self.ball.center

    @cached_property
    def inner(self) -> Interval:
        """The ball's inner ends, within the clip's."""
        lower = np.maximum(self.ball.inner[0], _rounded(self.clip[0], 1))
        upper = np.minimum(self.ball.inner[1], _rounded(self.clip[1], -1))
        return inner_ends(lower, upper, self.ball.center)

    def contains(self, point: Floats) -> bool:
        """True only if it is proved to be in both the box and the ball."""
        return super().contains(point) and self.ball.contains(point)

    def contains_exactly(self, point: NDArray[np.object_]) -> bool:
        """Whether a point of fractions is in both."""
        return is_between(point, *self.clip) and self.ball.contains_exactly(point)

    def _offsets(self, dx: ms.Polynomial) -> ms.Polynomial:
        """From the ball's centre, in units of its radius."""
        moving = self.radii > 0
        shifts = Enclosure.exact(self.center[moving]) - Enclosure.exact(self.ball.center[moving])
        moves = dx * Enclosure.exact(self.radii[moving]) + shifts
        return (moves / Enclosure.exact(self.ball.outer_radius)).expand()

    def constraints(self, dx: ms.Polynomial) -> list[ms.Constraint]:
        """The l2 ball's, if it is one."""
        return [] if self.is_box or not len(dx) else [(self._offsets(dx) ** 2).expand().sum() <= 1]

    def _rooms(self, rows: Floats) -> Floats:
        """How far each input can go in the direction that lowers a function."""
        center = self.ball.center
        return np.asarray(np.where(rows > 0, center - self.lower, self.upper - center))

    def least(self, rows: Floats) -> Floats:
        """A lower bound on each function, from the box and the ball."""
        of_box = super().least(rows)
        if self.is_box:
            return of_box
        # The box bounds the inputs that it stops, and the ball the others.
        is_stopped = self._rooms(rows) < np.abs(self.ball.lowest_points(rows) - self.ball.center)
        stopped = super().least(np.where(is_stopped, rows, 0.0))
        free = self.ball.least(np.where(is_stopped, 0.0, rows))
        return np.asarray(np.fmax(of_box, np.nextafter(stopped + free, -np.inf)))

    def lowest_points(self, rows: Floats) -> Floats:
        """About where each function is least."""
        if self.is_box:
            return super().lowest_points(rows)
        return self.nearest(self.ball.lowest_points(np.where(self._rooms(rows) > 0, rows, 0.0)))

    def nearest(self, rows: Floats) -> Floats:
        """The points moved into the box, and then into the ball."""
        return self.ball.nearest(super().nearest(rows))


class Sparse(Clipped):
    """At most `max_changed` inputs differ from the centre of an l-inf ball.

    Bounds and constraints are those of the l1 relaxation, which is the convex hull.
    """

    def __init__(self, ball: Ball, clip: Clip, max_changed: int = 0) -> None:
        super().__init__(ball, clip, max_changed)
        # The inputs that do not change stay at the typed centre.
        self.unchanged = Ball(untraced(ball.member), Enclosure.exact(0.0))
        self.center_errors = self.unchanged.center_errors

    @property
    def is_box(self) -> bool:
        """Never, as the inputs share the changes."""
        return False

    def clamped(self, point: Floats) -> Floats:
        """With each changed entry moved into `inner`."""
        return np.where(point == self.ball.center, point, super().clamped(point))

    def contains_exactly(self, point: NDArray[np.object_]) -> bool:
        """Whether a point of fractions is in the clipped ball, and changes few enough inputs."""
        changed = np.count_nonzero(point != exact_values(self.member))
        return bool(changed <= self.max_changed) and super().contains_exactly(point)

    def contains(self, point: Floats) -> bool:
        """Whether few enough inputs differ from the centre, and each is within its range."""
        changed = np.count_nonzero(point != self.ball.center)
        return bool(changed <= self.max_changed) and bool((self.clamped(point) == point).all())

    def constraints(self, dx: ms.Polynomial) -> list[ms.Constraint]:
        """A variable bounds the size of each change, and their sum is limited."""
        if self.max_changed >= len(dx):
            return []
        sizes = ms.variables("change", len(dx), lower=0, upper=1)
        offsets = self._offsets(dx)
        return [sizes >= offsets, sizes >= -offsets, sizes.sum() <= self.max_changed]

    def _largest(self, sizes: Floats) -> Floats:
        """1 for the `max_changed` largest entries of each row, and else 0."""
        marks = np.zeros(sizes.shape)
        np.put_along_axis(marks, np.argsort(-sizes, axis=1)[:, : self.max_changed], 1, axis=1)
        return marks

    def least(self, rows: Floats) -> Floats:
        """A lower bound on each function, from the changes that lower it most."""
        gains = np.abs(rows) * self._rooms(rows)
        reach = np.vecdot(gains, self._largest(gains)) * (1 + gamma(rows.shape[1] + 4))
        return np.asarray(np.nextafter(self.unchanged.least(rows) - reach, -np.inf))

    def lowest_points(self, rows: Floats) -> Floats:
        """Where each function is least."""
        chosen = self._largest(np.abs(rows) * self._rooms(rows))
        return np.where(chosen, np.where(rows > 0, self.lower, self.upper), self.ball.center)

    def nearest(self, rows: Floats) -> Floats:
        """The points moved into the box, with only their largest changes kept."""
        rows = super().nearest(rows)
        return np.where(self._largest(np.abs(rows - self.ball.center)), rows, self.ball.center)

    def subset(self, inputs: tuple[int, ...]) -> Box:
        """The box on which only these inputs change."""
        is_free = np.isin(np.arange(len(self.center)), inputs)
        lower, upper = (np.where(is_free, end, self.ball.center) for end in self.outer)
        return Box.around(lower, upper, np.where(is_free, 0.0, self.member.radius))
