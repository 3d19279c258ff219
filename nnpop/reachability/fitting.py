"""SOS programs for the least ellipsoid, in round coordinates w, and for a half-space."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product
from nnpop.encodings import Constraints

_SOLVING = ("solver", "time_limit", "memory_limit", "seed")
_MOST_STRETCH = 1e4
"""Keeps the volume from vanishing where the constraints flatten the set."""


@dataclass(frozen=True)
class Fit:
    """It is proved that norm(matrix @ (1, w)) <= radius."""

    matrix: Floats
    radius: float

    @property
    def logdet(self) -> float:
        """Of the unit ball's map."""
        square = self.matrix[:, 1:]
        return float(np.linalg.slogdet(square)[1]) - len(square) * math.log(self.radius)


def first_order(
    w: ms.Polynomial, constraints: Constraints, options: dict[str, Any]
) -> tuple[Fit | None, ms.SosResult]:
    """u'(T w + t) <= 1 for all u in the unit ball.

    No two inputs meet in a term of that, so the `arrow` solver applies. A triangular T loses no
    ellipsoid, and its determinant needs no further block.
    """
    program, size = ms.SosProgram(), len(w)
    u, is_free = ms.variables("u", size), np.tri(size, size + 1, 1, dtype=bool)
    places = np.cumsum(is_free).reshape(is_free.shape) * is_free
    matrix = ms.concatenate([[0], program.variables("T", int(is_free.sum()))])[places]
    diagonal = np.diag(matrix[:, 1:])
    program.require(diagonal / _MOST_STRETCH <= 1)
    reach = u @ (matrix @ ms.concatenate([[1], w]))
    hierarchy, solving = _divided(options)
    program.nonnegative(1 - reach, [constraints, u @ u <= 1], **hierarchy)
    result = program.maximize_logdet(diagonal, **solving)
    if (most := _proved_most(result)) is None:
        return None, result
    return _fit(np.asarray(result[matrix]), most.upper), result


def higher_order(
    w: ms.Polynomial, extents: Floats, constraints: Constraints, options: dict[str, Any]
) -> tuple[Fit | None, ms.SosResult]:
    """(1, w)' M (1, w) <= 1 for a PSD matrix M. That adds no variable to the moment matrices."""
    program, (hierarchy, solving) = ms.SosProgram(), _divided(options)
    unknown, terms = program.matrix("M", 1 + len(w), psd=True), ms.concatenate([[1], w])
    program.require(np.diag(unknown)[1:] / _MOST_STRETCH**2 <= 1)
    program.nonnegative(1 - terms @ (unknown @ terms), constraints, **hierarchy)
    result = program.maximize_logdet(unknown[1:, 1:], **solving)
    if (most := _proved_most(result)) is None or result.value is None:
        return None, result
    gram = np.asarray(result[unknown])
    values, vectors = np.linalg.eigh(gram[1:, 1:])
    roots = np.sqrt(np.abs(values))
    matrix = np.column_stack([gram[0, 1:] @ vectors / roots, (vectors * roots).T])
    factor, sizes = Enclosure.exact(matrix), Enclosure.exact(np.append(1.0, extents))
    excess = enclose_product(factor.transposed(), factor) - Enclosure.exact(gram)
    errors = excess.magnitude
    errors[0, 0] = excess.upper[0, 0]
    squared = most + (Enclosure.exact(errors) * sizes * sizes[:, None]).sum()
    return _fit(matrix, squared.sqrt().upper), result


def highest(
    objective: ms.Polynomial, constraints: Constraints, options: dict[str, Any]
) -> tuple[float, ms.SosResult]:
    """A proved upper bound, which may be infinite."""
    program, (hierarchy, solving) = ms.SosProgram(), _divided(options)
    limit = program.variables("limit")
    program.nonnegative(1 - (objective - limit), constraints, **hierarchy)
    result = program.minimize(limit, **solving)
    if (most := _proved_most(result)) is None:
        return math.inf, result
    return float((most + Enclosure.exact(np.asarray(result[limit]))).upper), result


def _divided(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    hierarchy = {k: given for k, given in options.items() if k not in ("solver", "time_limit")}
    solving = {k: given for k, given in options.items() if k in _SOLVING}
    # The results are rescaled by what is proved, so they need no margin and few digits.
    return hierarchy, solving | {"retry": False, "tolerance": 2e-6}


def _proved_most(result: ms.SosResult) -> Enclosure | None:
    """The constraint is 1 - p >= 0, and its certificate bounds p however early the solve ended."""
    certificate = next(iter(result.certificates), None)
    if certificate is None or certificate.bound is None:
        return None
    return Enclosure.exact(1.0) - Enclosure.exact(certificate.bound)


def _fit(matrix: Floats, radius: Floats) -> Fit | None:
    if not (np.isfinite(matrix).all() and 0 < radius < math.inf):
        return None
    return Fit(matrix, float(radius))
