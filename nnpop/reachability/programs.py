"""SOS programs for the least ellipsoid, in round coordinates w, and for a half-space."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product
from nnpop.encodings import Constraints

_MOST_STRETCH = 1e4
"""Keeps the volume from vanishing where the constraints flatten the set."""
_TOLERANCE = 2e-6
"""The results are rescaled by what is proved, so they need few digits and no second solve."""


@dataclass(frozen=True)
class Stage:
    """One relaxation of the network's constraints."""

    words: str
    constraints: Constraints
    options: dict[str, Any]
    """Those of `SosProgram.nonnegative`, and the solver."""

    def require(self, program: ms.SosProgram, polynomial: Any, *more: ms.Constraint) -> None:
        """Have the polynomial be nonnegative where the constraints, and those others, hold."""
        hierarchy = {name: value for name, value in self.options.items() if name != "solver"}
        program.nonnegative(polynomial, [self.constraints, *more], **hierarchy)

    @property
    def solving(self) -> dict[str, Any]:
        """The keywords of the solve."""
        chosen = {name: self.options[name] for name in self.options.keys() & {"solver", "seed"}}
        return chosen | {"retry": False, "tolerance": _TOLERANCE}


@dataclass(frozen=True)
class Fit:
    """It is proved that norm(matrix @ (1, w)) <= radius."""

    matrix: Floats
    radius: float

    @property
    def logdet(self) -> float:
        """That of the map from the ellipsoid to the unit ball."""
        square = self.matrix[:, 1:]
        return float(np.linalg.slogdet(square)[1]) - len(square) * math.log(self.radius)


def first_order(w: ms.Polynomial, stage: Stage) -> tuple[Fit | None, ms.SosResult]:
    """The least ellipsoid from u'(T w + t) <= 1 for all u in the unit ball.

    No two inputs meet in a term of that, so the `arrow` solver applies. A triangular T loses no
    ellipsoid, and its determinant needs no further block.
    """
    program = ms.SosProgram()
    u = ms.variables("u", len(w))
    is_free = np.tri(len(w), len(w) + 1, 1, dtype=bool)
    places = np.where(is_free, np.cumsum(is_free).reshape(is_free.shape), 0)
    matrix = ms.concatenate([[0], program.variables("T", int(is_free.sum()))])[places]
    diagonal = np.diag(matrix[:, 1:])
    program.require(diagonal / _MOST_STRETCH <= 1)
    stage.require(program, 1 - u @ (matrix @ ms.concatenate([[1], w])), u @ u <= 1)
    result = program.maximize_logdet(diagonal, **stage.solving)
    if (most := _proved_most(result)) is None:
        return None, result
    return _fit(np.asarray(result[matrix]), most.upper), result


def higher_order(
    w: ms.Polynomial, extents: Floats, stage: Stage
) -> tuple[Fit | None, ms.SosResult]:
    """The least ellipsoid from (1, w)' M (1, w) <= 1 for a PSD matrix M, where abs(w) <= extents.

    That adds no variable to the moment matrices.
    """
    program = ms.SosProgram()
    unknown = program.matrix("M", 1 + len(w), psd=True)
    terms = ms.concatenate([[1], w])
    program.require(np.diag(unknown)[1:] / _MOST_STRETCH**2 <= 1)
    stage.require(program, 1 - terms @ (unknown @ terms))
    result = program.maximize_logdet(unknown[1:, 1:], **stage.solving)
    if (most := _proved_most(result)) is None or result.value is None:
        return None, result
    gram = np.asarray(result[unknown])
    values, vectors = np.linalg.eigh(gram[1:, 1:])
    roots = np.sqrt(np.abs(values))
    matrix = np.column_stack([gram[0, 1:] @ vectors / roots, (vectors * roots).T])
    factor = Enclosure.exact(matrix)
    excess = enclose_product(factor.transposed(), factor) - Enclosure.exact(gram)
    errors = excess.magnitude
    errors[0, 0] = excess.upper[0, 0]
    sizes = Enclosure.exact(np.append(1.0, extents))
    squared = most + (Enclosure.exact(errors) * sizes * sizes[:, None]).sum()
    return _fit(matrix, squared.sqrt().upper), result


def highest(objective: ms.Polynomial, stage: Stage) -> tuple[float, ms.SosResult]:
    """A proved upper bound on the objective, which may be infinite."""
    program = ms.SosProgram()
    limit = program.variables("limit")
    stage.require(program, 1 - (objective - limit))
    result = program.minimize(limit, **stage.solving)
    if (most := _proved_most(result)) is None:
        return math.inf, result
    return float((most + Enclosure.exact(np.asarray(result[limit]))).upper), result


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
