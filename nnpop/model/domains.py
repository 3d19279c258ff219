"""Sets of inputs: what all of them offer, and balls and boxes.

Their numbers mean what was typed, and 1/10 is no double. So a proof covers a slightly larger set,
`center + radii * d`, and a point counts as inside only within a slightly smaller one, `inner`.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentsos import Constraint, InputError, Polynomial
from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import (
    Enclosure,
    enclose_product,
    exact_values,
    gamma,
    row_norms_above,
    untraced,
)
from momentsos.rigorous.enclosure import UNDERFLOW
from nnpop.model.intervals import Interval, ends_of
from nnpop.model.literals import as_flags, spread, typed
from nnpop.model.norms import as_norm, steepest
from nnpop.model.source import Source

_INWARD_SHARES = (0.0, 1e-12, 1e-7)
"""How far toward the middle a point is moved, until it is proved to be inside."""


class Domain:
    """Lies within the points anchor + radii * d, for d in the unit ball of `norm`.

    Methods that take rows take one linear function, or one point, in each.
    """

    center: Floats
    radii: Floats
    norm: float
    center_errors: Floats | None = None
    """Where an input stays at a typed number that is no double: how far that is from `center`."""
    member: Enclosure
    """One point of the domain, as it was typed. It may lie on an open end."""
    typed_numbers: tuple[Enclosure, ...] = ()
    """All that define it."""
    shapes: tuple[tuple[int, ...], ...] = ()
    """Of the arrays that it was given by."""

    @cached_property
    def inner(self) -> Interval:
        """Ends between which every double is in an input's range; if it has none, the nearest."""
        return self.center, self.center

    def contains(self, point: Floats) -> bool:
        """True only if that is proved, for a point of `meant(point)`."""
        lower, upper = self.inner
        return bool(((lower <= point) & (point <= upper)).all())

    def contains_exactly(self, point: NDArray[np.object_]) -> bool:
        """The same for a point of fractions, which may lie on the boundary."""
        return False

    def meant(self, point: Floats) -> Enclosure:
        """An entry that is the nearest double to that of `member` stands for that too."""
        return Enclosure(point, np.where(point == self.member.mid, self.member.radius, 0.0))

    def clamped(self, point: Floats) -> Floats:
        """With each entry moved into `inner`."""
        return point.clip(*self.inner)

    @property
    def middle(self) -> Floats:
        """Moving toward this point never leaves the domain."""
        return self.center

    @property
    def anchor(self) -> Enclosure:
        """The centre, with its errors."""
        if self.center_errors is None:
            return Enclosure.exact(self.center)
        return Enclosure(self.center, self.center_errors)

    @property
    def extent(self) -> Enclosure:
        """All values of each input."""
        if self.center_errors is None:
            return Enclosure(self.center, self.radii)
        return Enclosure(self.center, Enclosure(self.radii, self.center_errors).upper)

    @property
    def outer(self) -> Interval:
        """The ends of center + radii * d."""
        return ends_of(Enclosure(self.center, self.radii))

    @property
    def is_round(self) -> bool:
        """Whether it is a whole l2 ball."""
        return self.norm == 2

    @property
    def is_box(self) -> bool:
        """Whether it is a whole box."""
        return self.norm != 2

    @property
    def is_open(self) -> bool:
        """Whether some of its boundary is left out."""
        return False

    @property
    def is_flat(self) -> bool:
        """Whether equalities tie inputs together, so that it has no volume in those that move."""
        return False

    @property
    def can_be_parted(self) -> bool:
        """Whether bounds on its `parts` become exact as they shrink."""
        return self.is_box

    def parts(self, center: Floats, radii: Floats) -> "Boxes":
        """For the box in each row, a set that holds all that it shares with the domain."""
        return Boxes(center, radii)

    def along_equalities(self, steps: Floats) -> Floats:
        """The part of each step that keeps a flat domain's equalities."""
        return steps

    @property
    def farthest(self) -> Floats:
        """At least the absolute value of each input."""
        return (np.abs(self.center) + self.extent.radius) * (1 + gamma(1))

    def constraints(self, dx: Polynomial) -> list[Constraint]:
        """On the d of the inputs that are not fixed, besides -1 <= d <= 1."""
        return [(dx * dx).sum() <= 1] if self.norm == 2 else []

    def least(self, rows: Floats) -> Floats:
        """A lower bound on each function."""
        sizes = np.abs(rows)
        if self.norm == 2:
            reach = row_norms_above(Enclosure.exact(sizes * self.radii + UNDERFLOW), 2)
        else:
            reach = np.vecdot(sizes, self.radii)
        magnitudes = np.vecdot(sizes, np.abs(self.center)) + 2 * reach
        lost = gamma(rows.shape[1] + 4) * magnitudes + rows.shape[1] * UNDERFLOW
        if self.center_errors is not None:
            lost += np.vecdot(sizes, self.center_errors)
        return np.asarray(np.vecdot(rows, self.center) - (reach + 1.01 * lost))

    def lowest_points(self, rows: Floats) -> Floats:
        """About where each function is least."""
        return self.center - self.radii * steepest(rows * self.radii, self.norm)

    def nearest(self, rows: Floats) -> Floats:
        """Points of the domain near these, up to rounding."""
        if self.norm != 2:
            return rows.clip(self.center - self.radii, self.center + self.radii)
        offsets = rows - self.center
        lengths = np.linalg.norm(offsets, axis=1, keepdims=True).clip(min=UNDERFLOW)
        return np.asarray(self.center + offsets * (self.radii.max() / lengths).clip(max=1))

    def at(self, dx: Floats) -> Floats:
        """The points center + radii * d, for rows with a d for each input that is not fixed."""
        offsets = np.zeros((*dx.shape[:-1], len(self.center)))
        offsets[..., self.radii > 0] = dx
        return self.center + self.radii * offsets

    def image(self, matrix: Enclosure) -> Enclosure:
        """The values that each function can take."""
        doubt = enclose_product(
            Enclosure(0 * matrix.mid, matrix.radius), Enclosure.exact(self.farthest)
        )
        return Enclosure.between(self.least(matrix.mid), -self.least(-matrix.mid)) + doubt

    def require_size(self, inputs: int) -> None:
        """Refuse a network with another number of inputs."""
        if len(self.center) != inputs:
            raise InputError(
                f"the network takes {inputs} inputs, but the domain has {len(self.center)}"
            )


class Boxes(Domain):
    """One box in each row, for the function in the same row."""

    def __init__(self, center: Floats, radii: Floats) -> None:
        self.center = center
        self.radii = radii
        self.norm = math.inf

    def __getitem__(self, chosen: Ints) -> "Boxes":
        return Boxes(self.center[chosen], self.radii[chosen])

    @property
    def is_empty(self) -> Bools:
        """For each box, whether it is proved to hold no point of the domain that it is part of."""
        return np.zeros(len(self.center), dtype=bool)


class Ball(Domain):
    """The points within `radius` of `center`, in the norm 2 or "inf"."""

    def __init__(
        self, center: ArrayLike | Enclosure, radius: Any, norm: str | float = "inf"
    ) -> None:
        given = typed(center, "the centre")
        self.member = given.ravel()
        self.shapes = (given.mid.shape,)
        self.typed_radius = typed(radius, "the radius")
        if self.typed_radius.mid.ndim or self.typed_radius.mid < 0:
            raise InputError(f"the radius must be one number of at least 0, not {radius!r}")
        self.typed_numbers = self.member, self.typed_radius
        self.center = self.member.mid
        self.radius = float(self.typed_radius.mid)
        self.norm = as_norm(norm)
        errors = self.member.radius
        drift = self._length(Enclosure.exact(errors)) if errors.any() else 0.0
        self.outer_radius = float(Enclosure(self.typed_radius.upper, np.array(drift)).upper)
        """No point is farther from `center`."""
        is_point = not self.typed_radius.upper
        self.radii = np.full(len(self.center), 0.0 if is_point else self.outer_radius)
        self.center_errors = errors if is_point and errors.any() else None

    def _length(self, offset: Enclosure) -> float:
        return float(row_norms_above(offset, 2) if self.norm == 2 else offset.magnitude.max())

    @cached_property
    def inner(self) -> Interval:
        """The centre less and plus the radius, rounded inward."""
        center, radius = map(untraced, self.typed_numbers)
        return inner_ends((center - radius).upper, (center + radius).lower, self.center)

    def contains(self, point: Floats) -> bool:
        """True only if the distance from the typed centre is proved to be small enough."""
        if self.norm != 2:
            return super().contains(point)
        if (point == self.center).all():
            return True
        offset = Enclosure.exact(point) - untraced(self.member)
        return bool(self._length(offset) <= self.typed_radius.lower)

    def contains_exactly(self, point: NDArray[np.object_]) -> bool:
        """Whether a point of fractions is inside, or on the boundary."""
        center, radius = map(exact_values, self.typed_numbers)
        if center is None or radius is None:
            return False
        squares = (point - center) ** 2
        return bool((squares.sum() if self.norm == 2 else squares.max()) <= radius**2)

    def __repr__(self) -> str:
        return f"<l-{self.norm:g} ball of radius {self.radius:g} in {len(self.center)} inputs>"


class Box(Domain):
    """The points between `lower` and `upper`. One of them may be a single number.

    `open_ends` marks the lower and the upper ends that are themselves left out.
    """

    def __init__(
        self,
        lower: ArrayLike | Enclosure,
        upper: ArrayLike | Enclosure,
        *,
        open_ends: tuple[ArrayLike, ArrayLike] = (False, False),
    ) -> None:
        least = typed(lower, "the lower bounds")
        most = typed(upper, "the upper bounds")
        try:
            (size,) = np.broadcast_shapes(least.mid.size, most.mid.size)
        except ValueError:
            raise InputError(f"{least.mid.size} lower bounds need as many upper bounds") from None
        self.shapes = least.mid.shape, most.mid.shape
        least = spread(least, size)
        most = spread(most, size)
        if len(crossed := np.flatnonzero(least.mid > most.mid)):
            raise InputError(f"the lower bound of input {crossed[0]} is above its upper bound")
        self.open_ends = tuple(as_flags(flags, size, "open_ends") for flags in open_ends)
        self.typed_numbers = self.typed_ends = least, most
        self.member = least
        self.lower = least.mid
        self.upper = most.mid
        extent = Enclosure.between(*self.outer)
        self.center = extent.mid
        self.radii = extent.radius
        self.norm = math.inf
        errors = np.where(least.mid == most.mid, np.maximum(least.radius, most.radius), 0.0)
        self.center_errors = errors if errors.any() else None

    @staticmethod
    def around(lower: Floats, upper: Floats, errors: Floats | None) -> "Box":
        """Between computed ends. Where they are equal, the input is known to within `errors`."""
        radius = np.zeros(len(lower)) if errors is None else errors
        return Box(Enclosure(lower, radius), Enclosure(upper, radius))

    @property
    def is_open(self) -> bool:
        """Whether it has an open end."""
        return bool(np.any(self.open_ends))

    @property
    def outer(self) -> Interval:
        """The typed ends rounded outward, but for the inputs that are fixed."""
        least, most = map(untraced, self.typed_ends)
        is_fixed = self.lower == self.upper
        lower = np.where(is_fixed, self.lower, least.lower)
        return lower, np.where(is_fixed, self.upper, most.upper)

    @cached_property
    def inner(self) -> Interval:
        """The typed ends, rounded inward."""
        return inner_ends(*self._inward, self.lower)

    @cached_property
    def _inward(self) -> Interval:
        least, most = map(untraced, self.typed_ends)
        lower = np.where(self.open_ends[0], np.nextafter(least.upper, np.inf), least.upper)
        return lower, np.where(self.open_ends[1], np.nextafter(most.lower, -np.inf), most.lower)

    def contains(self, point: Floats) -> bool:
        """True only if that is proved. Never, if a range with an open end holds no double."""
        is_lost = np.logical_or(*self.open_ends) & np.greater(*self._inward)
        return super().contains(point) and not is_lost.any()

    def contains_exactly(self, point: NDArray[np.object_]) -> bool:
        """Whether a point of fractions lies between the typed ends."""
        return is_between(point, *self.typed_ends, self.open_ends)

    def nearest(self, rows: Floats) -> Floats:
        """The points with each entry moved between the ends."""
        return rows.clip(self.lower, self.upper)

    def __repr__(self) -> str:
        return f"<box in {len(self.center)} inputs>"


def inner_ends(lower: Floats, upper: Floats, otherwise: Floats) -> Interval:
    """Ends that were rounded inward, or `otherwise` where that made them cross."""
    is_crossed = lower > upper
    return np.where(is_crossed, otherwise, lower), np.where(is_crossed, otherwise, upper)


def is_between(
    point: NDArray[np.object_], lower: Enclosure, upper: Enclosure, open_ends: Any = (False, False)
) -> bool:
    """Whether fractions are known to lie between two typed ends."""
    least = exact_values(lower)
    most = exact_values(upper)
    if least is None or most is None:
        return False
    is_within = ((least <= point) & (point <= most)).all()
    return bool(
        is_within and not ((least == point) & open_ends[0] | (point == most) & open_ends[1]).any()
    )


def inside(domain: Domain, point: Floats) -> Floats | None:
    """A point near this one that is proved to be inside, where rounding left it just outside."""
    for share in _INWARD_SHARES:
        moved = domain.clamped(point + share * (domain.middle - point))
        if domain.contains(moved):
            return moved
    return None


def require_domain(domain: object, inputs: int) -> None:
    """Refuse all but a domain with that many inputs."""
    if not isinstance(domain, Domain):
        kind = type(domain).__name__
        raise InputError(
            f"the domain must be a Ball or a Box, an Ellipsoid or a Polytope, not {kind}"
        )
    domain.require_size(inputs)


def require_axes(domain: Domain, source: Source) -> None:
    """Refuse a domain whose centre or ends have other axes than the model's input."""
    for shape in domain.shapes:
        if math.prod(shape) == len(domain.center):
            source.sample_shape(shape, len(domain.center), "the domain")
