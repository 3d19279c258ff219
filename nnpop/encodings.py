"""Networks and input sets as polynomial constraints. Each function returns a list of them."""

from typing import Any

import numpy as np

import momentsos as ms
from momentsos.rigorous import Enclosure
from nnpop.model.domains import Ball, Box, Domain
from nnpop.model.literals import typed
from nnpop.model.mondeq import MonDEQ
from nnpop.model.norms import as_norm

Constraints = list[ms.Constraint]


def relu(a: Any, z: ms.Polynomial, bounds: tuple[Any, Any] | None = None) -> Constraints:
    """z = max(a, 0). With `bounds` (lower, upper) on a, also the triangle's upper side."""
    constraints = [z >= 0, z >= a, z * (z - a) == 0]
    if bounds is not None:
        least, most = (typed(end, "the bounds") for end in bounds)
        lower = ms.as_polynomial(Enclosure.exact(np.minimum(least.lower, 0)))
        upper = ms.as_polynomial(Enclosure.exact(np.maximum(most.upper, 0)))
        constraints.append(upper * (a - z) - lower * (upper - z) >= 0)
    return constraints


def relu_derivative(a: Any, y: ms.Polynomial, *, clarke: bool = False) -> Constraints:
    """y is 1 where a > 0 and 0 where a < 0. At 0 it is either, or with `clarke` in between."""
    if clarke:
        return [y * (1 - y) >= 0, y * a >= 0, (y - 1) * a >= 0]
    return [y * (y - 1) == 0, (y - 0.5) * a >= 0]


def slope(a: Any, v: ms.Polynomial, lowest: Any = 0, highest: Any = 1) -> Constraints:
    """v = y a, for some y from `lowest` to `highest`."""
    return [(v - lowest * a) * (highest * a - v) >= 0]


def ball(x: ms.Polynomial, center: Any = 0, radius: Any = 1, norm: Any = 2) -> Constraints:
    """x lies within `radius` of `center`, in the norm 2 or "inf"."""
    squares = (x - center) ** 2
    limit = ms.as_polynomial(radius) ** 2
    return [(squares.sum() if as_norm(norm) == 2 else squares) <= limit]


def box(x: ms.Polynomial, lower: Any, upper: Any) -> Constraints:
    """x lies between `lower` and `upper`."""
    return [x >= lower, x <= upper]


def within(x: ms.Polynomial, domain: Domain) -> Constraints:
    """x lies in a `Ball` or a `Box`."""
    if isinstance(domain, Box):
        return box(x, *domain.typed_ends)
    if not isinstance(domain, Ball):
        raise ms.InputError(f"expected a Ball or a Box, not {type(domain).__name__}")
    return ball(x, domain.member, domain.typed_radius, domain.norm)


def equilibrium(model: MonDEQ, x: ms.Polynomial, z: ms.Polynomial) -> Constraints:
    """z is the monDEQ's hidden state at the input x."""
    injection = model.injection
    return relu(model.feedback.dense @ z + injection.dense @ x + injection.bias, z)
