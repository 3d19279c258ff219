"""Polytopes as sets of inputs.

One that is flat, as with an equality, may hold no doubles at all. A point of doubles then stands
for the point of fractions next to it that meets the equalities.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentsos import Constraint, InputError, Polynomial, TooLargeError
from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, as_typed, enclose_product, exact_values, untraced
from nnpop.model.domains import Box, Boxes, Domain
from nnpop.model.half_spaces import CutBoxes, HalfSpaces
from nnpop.model.intervals import Interval
from nnpop.model.literals import as_flags, fractions, holds, spread, typed
from nnpop.model.polytope_hulls import EmptySetError, hull
from nnpop.model.rational_algebra import solved_for_some

MOST_ENTRIES = 10_000
"""Inequalities times the inputs that they read. Each linear bound solves a program of that size."""
_FLAT = 1e-10
"""A side is taken for an equality if no point is farther from it than this share of its terms."""
_NEAR = 1e-9
"""A point stands for one that differs by at most this share of each input's size."""
_SWEEPS = 8
"""Of projections on the sides in turn, before what is still outside moves toward the middle."""


class Polytope(Domain):
    """The points x with A @ x <= b, between `lower` and `upper` if those are given.

    It must be bounded and not empty. `strict` marks the rows of A that mean <, and `open_ends` is
    as for a `Box`. An equality is two opposite rows.
    """

    def __init__(
        self,
        A: ArrayLike | Enclosure,  # noqa: N803
        b: ArrayLike | Enclosure,
        lower: ArrayLike | Enclosure = -math.inf,
        upper: ArrayLike | Enclosure = math.inf,
        *,
        strict: ArrayLike = False,
        open_ends: tuple[ArrayLike, ArrayLike] = (False, False),
    ) -> None:
        normals = typed(A, "a polytope's A")
        limits = typed(b, "a polytope's b")
        _require_shapes(normals.mid, limits.mid)
        self.A = normals.mid
        self.b = limits.mid
        self.strict = as_flags(strict, len(self.b), "strict")
        given = [_ends(end, self.A.shape[1]) for end in (lower, upper)]
        self.typed_numbers = normals, limits, *given
        self.typed_ends = given[0], given[1]
        self.open_ends = tuple(as_flags(each, self.A.shape[1], "open_ends") for each in open_ends)
        self.lower = given[0].mid
        self.upper = given[1].mid
        self.sides = HalfSpaces(untraced(normals), limits.upper)
        self.box = _tight_box(self.sides, given, self.open_ends)
        """Around it: the given ends, where no inequality is tighter."""
        self.center = self.box.center
        self.radii = self.box.radii
        self.norm = math.inf
        self.center_errors = self.box.center_errors

    @property
    def is_box(self) -> bool:
        """Never. `center` and `radii` are those of a box around it, and `center` may be outside."""
        return False

    @property
    def can_be_parted(self) -> bool:
        """Always."""
        return True

    @property
    def is_open(self) -> bool:
        """Whether a side or an end is strict."""
        return bool(self.strict.any() or np.any(self.open_ends))

    @property
    def is_flat(self) -> bool:
        """Whether some of its sides hold with equality at all its points."""
        return bool(self._is_tight.any())

    @property
    def outer(self) -> Interval:
        """The ends of the box around it."""
        return self.box.outer

    @cached_property
    def inner(self) -> Interval:
        """Those ends, rounded inward."""
        return self.box.inner

    @cached_property
    def _read(self) -> Bools:
        return np.asarray(self.A.any(axis=0))

    @cached_property
    def middle(self) -> Floats:
        """The mean of the points that are farthest from each side, and from each end."""
        units = _units(self._read)
        corners = self.lowest_points(np.vstack([self.A, units, -units]))
        return np.where(self._read, corners.mean(axis=0), self.center)

    @cached_property
    def member(self) -> Enclosure:  # type: ignore[override]
        """The point that `middle` stands for."""
        return self.meant(self.clamped(self.middle))

    @cached_property
    def _is_tight(self) -> Bools:
        """For each side, whether it is in effect an equality on inputs that are not fixed."""
        slacks = self.b - np.vecdot(self.A, self.lowest_points(self.A))
        terms = np.abs(self.A) @ (self.radii + _NEAR**0.5 * self.farthest)
        return np.asarray((slacks <= _FLAT * terms) & (np.abs(self.A) @ self.radii > 0))

    @cached_property
    def exact_sides(self) -> Any:
        """[A, -b] in fractions, or None."""
        normals, limits = map(exact_values, self.typed_numbers[:2])
        return None if normals is None or limits is None else np.column_stack([normals, -limits])

    @cached_property
    def _dependent(self) -> tuple[list[int], Any] | None:
        """The inputs that the equalities determine, and how."""
        if self.exact_sides is None:
            return None
        return solved_for_some(self.exact_sides[self._is_tight], self.radii)

    def exact_point(self, point: Floats) -> Any:
        """The point of fractions that one of doubles stands for, if that is in the polytope."""
        fixed = exact_values(self.box.member) if self.center_errors is not None else None
        values = fractions(point)
        if fixed is not None:
            values = np.where((self.radii == 0) & (point == self.center), fixed, values)
        if self.is_flat and self._dependent is not None:
            chosen, rows = self._dependent
            values[chosen] = -rows @ np.append(values, 1)
        is_near = (np.abs(values.astype(float) - point) <= _NEAR * self.farthest).all()
        return values if is_near and self.contains_exactly(values) else None

    def contains(self, point: Floats) -> bool:
        """True only if that is proved, for a point of `meant(point)`."""
        if not self.box.contains(point):
            return False
        values = enclose_product(self.sides.normals, self.box.meant(point))
        excess = values - untraced(self.typed_numbers[1])
        if not self.is_flat and (excess.upper < 0).all():
            return True
        is_outside = (excess.lower > _NEAR * (np.abs(self.A) @ self.farthest)).any()
        return not is_outside and self.exact_point(point) is not None

    def contains_exactly(self, point: NDArray[np.object_]) -> bool:
        """Whether a point of fractions meets all inequalities."""
        if self.exact_sides is None or not self.box.contains_exactly(point):
            return False
        read = np.append(self._read, True)
        return holds(self.exact_sides[:, read] @ np.append(point, 1)[read], self.strict)

    def meant(self, point: Floats) -> Enclosure:
        """In a flat polytope, with room for the point next to it that meets the equalities."""
        near = self.box.meant(point)
        if not self.is_flat or (values := self.exact_point(point)) is None:
            return near
        moves = as_typed(values - fractions(point), "a point").magnitude
        return Enclosure(point, np.maximum(near.radius, moves))

    def constraints(self, dx: Polynomial) -> list[Constraint]:
        """Its inequalities."""
        normals = self.sides.normals
        moving = self.radii > 0
        if not moving.any():
            return []
        room = untraced(self.typed_numbers[1]) - enclose_product(normals, self.anchor)
        moves = normals[:, moving] * Enclosure.exact(self.radii[moving])
        sizes = np.abs(moves.mid).sum(axis=1)
        scales = np.ldexp(1.0, -np.frexp(sizes)[1].clip(-400, 400))[sizes > 0]
        moves = moves[sizes > 0].scaled(scales[:, None])
        return [moves @ dx <= room[sizes > 0].scaled(scales)] if len(scales) else []

    def least(self, rows: Floats) -> Floats:
        """A lower bound on each function, from the multipliers of a linear program."""
        return self.sides.least(self.box, rows)

    def lowest_points(self, rows: Floats) -> Floats:
        """About where each function is least."""
        return self.sides.lowest_points(self.box, rows)

    def nearest(self, rows: Floats) -> Floats:
        """Points of the polytope near these, up to rounding."""
        normals = self.A * self.radii
        squares = np.square(normals).sum(axis=1)
        points = self.box.nearest(rows)
        for _ in range(_SWEEPS):
            violated = (points @ self.A.T > self.b).any(axis=0) & (squares > 0)
            for side in np.flatnonzero(violated):
                excess = (points @ self.A[side] - self.b[side]).clip(min=0)
                points = points - np.outer(excess / squares[side], normals[side] * self.radii)
            points = self.box.nearest(points)
        steps = self.along_equalities(points - self.middle)
        is_loose = ~self._is_tight
        rises = np.hstack([steps @ self.A[is_loose].T, steps, -steps])
        slacks = self.b[is_loose] - self.A[is_loose] @ self.middle
        rooms = np.concatenate([slacks, self.box.upper - self.middle, self.middle - self.box.lower])
        # An input that the inequalities pin has no room, and moves only by rounding errors.
        rooms = np.maximum(rooms, 0) + np.spacing(np.append(slacks, np.tile(self.farthest, 2)))
        with np.errstate(over="ignore"):
            stretches = (rises / np.abs(rooms)).max(axis=1, keepdims=True)
        return self.box.nearest(self.middle + steps / stretches.clip(min=1))

    def along_equalities(self, steps: Floats) -> Floats:
        """The part of each step that keeps the equalities."""
        return steps - (steps @ self.A[self._is_tight].T) @ self._corrections

    @cached_property
    def _corrections(self) -> Floats:
        """For each equality, the shortest step in the box's units that raises it by 1."""
        normals = self.A[self._is_tight] * self.radii
        sizes = np.abs(normals).sum(axis=1, keepdims=True)
        return np.asarray(np.linalg.pinv(normals / sizes, rtol=_FLAT).T / sizes * self.radii)

    def parts(self, center: Floats, radii: Floats) -> Boxes:
        """What the inequalities leave of each box."""
        return CutBoxes(center, radii, self.sides)

    def __repr__(self) -> str:
        return f"<polytope of {len(self.b)} inequalities in {len(self.center)} inputs>"


def _require_shapes(normals: Floats, limits: Floats) -> None:
    if normals.ndim != 2 or not normals.size or limits.shape != normals.shape[:1]:
        raise InputError(
            "a polytope needs a matrix A and a b with an entry for each row, but their shapes are "
            f"{normals.shape} and {limits.shape}"
        )
    read = int(normals.any(axis=0).sum())
    if len(limits) * read > MOST_ENTRIES:
        raise TooLargeError(
            f"{len(limits):,} inequalities times the {read:,} inputs that they read is past the "
            f"limit of {MOST_ENTRIES:,} for a polytope"
        )


def _ends(given: Any, size: int) -> Enclosure:
    ends = typed(given, "a polytope's bounds", allow_infinite=True)
    if ends.mid.size not in (1, size):
        raise InputError(f"a polytope in {size} inputs needs as many bounds, not {ends.mid.size}")
    return spread(ends, size)


def _tight_box(sides: HalfSpaces, given: list[Enclosure], open_ends: Any) -> Box:
    """Each end is the given one, or the proved one if that is tighter."""
    least, most = given
    size = len(least.mid)
    lower = np.where(np.isinf(least.mid), least.mid, least.lower)
    upper = np.where(np.isinf(most.mid), most.mid, most.upper)
    is_read = np.asarray(sides.normals.magnitude.any(axis=0))
    is_empty = (lower > upper).any() or np.isposinf(lower).any() or np.isneginf(upper).any()
    if not is_empty:
        lower, upper = hull(sides.normals, sides.limits, (lower, upper))
    if not is_empty and (lower <= upper).all():
        rough = Box(Enclosure.exact(lower), Enclosure.exact(upper))
        units = _units(is_read)
        found = sides.least(rough, np.vstack([units, -units, np.zeros(size)]))
        lower[is_read] = np.maximum(lower[is_read], found[: len(units)])
        upper[is_read] = np.minimum(upper[is_read], -found[len(units) : -1])
        is_empty = found[-1] > 0 or (sides.limits[~sides.normals.magnitude.any(axis=1)] < 0).any()
    if is_empty or (lower > upper).any():
        raise EmptySetError("the polytope is empty: no point meets all its inequalities")
    ends = []
    flags = []
    for end, proved, is_tighter, is_open in zip(
        given, (lower, upper), (lower > least.mid, upper < most.mid), open_ends, strict=True
    ):
        both = Enclosure.concatenate([end, Enclosure.exact(proved)])
        ends.append(both[np.arange(size) + size * is_tighter])
        flags.append(is_open & ~is_tighter)
    return Box(*ends, open_ends=(flags[0], flags[1]))


def _units(is_chosen: Bools) -> Floats:
    """The unit vectors of the chosen inputs, as rows."""
    return np.where(np.flatnonzero(is_chosen)[:, None] == np.arange(len(is_chosen)), 1.0, 0.0)
