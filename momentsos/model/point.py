"""Points, and the change of variables between a user's problem and the one that is solved."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from momentsos.algebra import Domain, Factored, Polynomial, Variables
from momentsos.algebra.evaluation import enclose
from momentsos.algebra.factored import affine_images
from momentsos.algebra.table import union
from momentsos.arrays import Bools, Floats, Ints
from momentsos.errors import InputError
from momentsos.rigorous.enclosure import Enclosure, quietly


class Point(dict[str, float]):
    """Values by variable name.

    `point[x]` gives the value of any variable, array of variables or polynomial, `point[node]`
    the side of a graph's node, and `numpy.asarray(point)` all values in order.
    """

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, Polynomial):
            return key(self)
        if isinstance(key, str):
            raise KeyError(key)
        return self[str(key)]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return np.array(list(self.values()), dtype=dtype or np.float64)


@dataclass(frozen=True)
class Scaling:
    """x = shift + scale * u. Each step rewrites polynomials forward, and points `back`."""

    shift: Floats
    scale: Floats
    variables: Variables

    def applied(self, polynomials: Factored) -> Factored:
        images = affine_images(Enclosure.exact(self.shift), Enclosure.exact(self.scale))
        return polynomials.composed(images, self.variables)

    def back(self, point: Floats) -> Floats:
        point = point.copy()
        point[: len(self.shift)] = self.shift + self.scale * point[: len(self.shift)]
        return point


@dataclass(frozen=True)
class Definition:
    """Variables as polynomials in the others."""

    variables: Ints
    images: Factored

    def applied(self, polynomials: Factored) -> Factored:
        redeclared = polynomials.redeclared(self.images.variables)
        return redeclared.with_replaced(self.variables, self.images)

    def back(self, point: Floats) -> Floats:
        point, known = point.copy(), Enclosure.exact(point[: len(self.images.variables)])
        point[self.variables] = enclose(self.images, known).mid
        return point


@dataclass(frozen=True)
class Extension:
    """More variables, after the others."""

    variables: Variables

    def applied(self, polynomials: Factored) -> Factored:
        return polynomials.extended(self.variables)

    def back(self, point: Floats) -> Floats:
        return point


Step = Scaling | Definition | Extension


@dataclass(frozen=True)
class Frame:
    """Between the user's variables and the working ones, which keep their places."""

    user: Variables
    working: Variables
    steps: tuple[Step, ...]

    @cached_property
    def scaling(self) -> Scaling:
        """All scalings as one, up to rounding."""
        shift, scale = np.zeros(len(self.working)), np.ones(len(self.working))
        for step in self.steps:
            if isinstance(step, Scaling):
                shift[: len(step.shift)] += scale[: len(step.shift)] * step.shift
                scale[: len(step.shift)] *= step.scale
        return Scaling(shift, scale, self.working)

    @cached_property
    @quietly
    def box(self) -> tuple[Floats, Floats]:
        """The working box in the user's units, up to rounding."""
        scaling, count = self.scaling, len(self.user)
        lower = scaling.shift + scaling.scale * self.working.lower
        upper = scaling.shift + scaling.scale * self.working.upper
        return lower[:count], upper[:count]

    @cached_property
    def is_determined(self) -> Bools:
        """The variables that are fixed, or follow from the others."""
        defined = [step.variables for step in self.steps if isinstance(step, Definition)]
        is_defined = np.isin(np.arange(len(self.working)), np.concatenate([[], *defined]))
        return np.asarray(is_defined | (self.scaling.scale == 0))

    @cached_property
    def is_discrete(self) -> Bools:
        """Of the user's variables, by declaration or by an equality."""
        return np.asarray(self.user.domains + self.working.domains[: len(self.user)] > 0)

    def coordinates(self, working: Floats) -> Floats:
        """A point in the user's units and within their bounds, followed by any added variables."""
        point, unscaled = (
            working,
            len(list(takewhile(lambda s: not isinstance(s, Scaling), self.steps))),
        )
        for step in reversed(self.steps[unscaled:]):
            point = step.back(point)
        point = self._declared(point)
        # An objective variable is computed from the final values of the others.
        for step in reversed(self.steps[:unscaled]):
            point = self._declared(step.back(point))
        return point

    def _declared(self, point: Floats) -> Floats:
        user, (own, added) = self.user, np.split(point, [len(self.user)])
        lower, upper = user.point_bounds
        whole = own.round().clip(np.ceil(lower), np.floor(upper))
        own = np.where(user.domains == Domain.INTEGER, whole, own.clip(lower, upper))
        return np.append(own, added) + 0.0

    def placed(self, coordinates: Floats) -> Floats:
        """The working point of such coordinates. Added variables get no useful value."""
        coordinates = np.pad(coordinates[: len(self.user)], (0, len(self.working) - len(self.user)))
        scale = self.scaling.scale
        return np.asarray((coordinates - self.scaling.shift) / np.where(scale > 0, scale, np.inf))

    def to_working(self, polynomial: Polynomial) -> Factored:
        flat = polynomial.flat.over(self.user)
        if flat.variables is not self.user:
            raise InputError(f"{flat.variables.names[-1]} is not a variable of the problem")
        for step in self.steps:
            flat = step.applied(flat)
        return flat.redeclared(self.working)

    def to_user(self, polynomial: Polynomial) -> Polynomial:
        # A fixed variable has scale 0, and no working polynomial mentions it.
        slope = 1 / np.where(self.scaling.scale > 0, self.scaling.scale, 1.0)
        images = affine_images(Enclosure.exact(-self.scaling.shift * slope), Enclosure.exact(slope))
        digits = Variables.named(self.working.names[len(self.user) :], Domain.BINARY)
        return Polynomial(
            polynomial.flat.composed(images, union([self.user, digits])), polynomial.shape
        )
