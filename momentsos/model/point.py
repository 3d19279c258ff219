"""Points, and the change of variables between a user's problem and the one that is solved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.algebra import Factored, Polynomial, Variables
from momentsos.algebra.factored import affine_images
from momentsos.arrays import Floats
from momentsos.errors import InputError
from momentsos.rounding import Enclosure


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
class Frame:
    """x = shift + scale * u, between the user's variables x and the working variables u."""

    user: Variables
    working: Variables
    shift: Floats
    scale: Floats

    def to_working(self, polynomial: Polynomial) -> Factored:
        flat = polynomial.flat.over(self.user)
        if flat.variables is not self.user:
            raise InputError(f"{flat.variables.names[-1]} is not a variable of the problem")
        images = affine_images(Enclosure.exact(self.shift), Enclosure.exact(self.scale))
        return flat.composed(images, self.working)

    def to_user(self, polynomial: Polynomial) -> Polynomial:
        # A fixed variable has scale 0, and no working polynomial mentions it.
        slope = 1 / np.where(self.scale > 0, self.scale, 1.0)
        images = affine_images(Enclosure.exact(-self.shift * slope), Enclosure.exact(slope))
        return Polynomial(polynomial.flat.composed(images, self.user), polynomial.shape)
