"""The deduction of Shor's relaxation with cuts, for a quadratic problem on a case's box."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from momentsos.arrays import Floats
from momentsos.linalg.batched import factor_in_place
from momentsos.proof.schema import InvalidCertificateError, Limit, Numbers, require
from momentsos.proof.trees.cases import Case, Deduction
from momentsos.proof.trees.lifting import Lifting
from momentsos.proof.trees.quadratic_forms import Cube, Multipliers, QuadraticRows, lagrangian
from momentsos.rigorous.enclosure import UNDERFLOW, gamma


@dataclass(frozen=True)
class Quadratic(Deduction, stored_as="Quadratic"):
    """The objective less the multipliers' polynomials is z' M z, as `quadratic_forms` says.

    If M + Diag(shifts) is PSD, the cost is at least minus the sum of shifts[i] z_i^2. A bound of
    infinity says that the same with no objective is positive, so that the box is empty.
    """

    bound: Limit
    multipliers: Multipliers
    shifts: Numbers

    @staticmethod
    def best(
        lifting: Lifting,
        case: Case,
        multipliers: Multipliers,
        diagonal: Floats,
        *,
        is_empty: bool = False,
    ) -> Quadratic | None:
        """The deduction that gives M this diagonal, moved all alike until the matrix is just PSD.

        Gives None if it proves nothing. It leaves room for another machine's rounding errors.
        """
        cube = Cube(lifting, case)
        rows = QuadraticRows.of(lifting)
        try:
            matrix, error = lagrangian(rows, cube, multipliers, has_objective=not is_empty)
        except InvalidCertificateError:  # a weight has the wrong sign
            return None
        shifts = _charged(cube, diagonal - matrix.diagonal())
        shifted = matrix + np.diag(shifts)
        size = float(np.abs(shifted).sum(axis=1).max())
        if not math.isfinite(size + error):
            return None
        least = lapack.dsyevr(shifted, compute_v=False, range="I", il=1, iu=1)[0][0]
        room = error / cube.size + 8 * gamma(cube.size) * (size + np.abs(shifts).max())
        shifts = _charged(cube, shifts + (room - least))
        floor, loss = _floor(cube, shifts, matrix.diagonal() + shifts, error)
        bound = floor - loss
        if not (0 if is_empty else -math.inf) < bound < math.inf:
            return None
        return Quadratic(math.inf if is_empty else bound, multipliers, shifts)

    def apply(self, lifting: Lifting, case: Case) -> Case:
        """Raise the floor."""
        if case.floor == math.inf:
            return case
        cube = Cube(lifting, case)
        is_empty = self.bound == math.inf
        rows = QuadraticRows.of(lifting)
        matrix, error = lagrangian(rows, cube, self.multipliers, has_objective=not is_empty)
        require(len(self.shifts) == cube.size, "each row of a matrix needs one shift")
        pivots = matrix.diagonal() + self.shifts
        np.fill_diagonal(matrix, pivots)
        is_definite = bool(np.isfinite(matrix).all()) and factor_in_place(matrix)
        require(is_definite, "a matrix is not positive semidefinite")
        floor, _ = _floor(cube, self.shifts, pivots, error)
        require(floor > 0 if is_empty else floor >= self.bound, "a matrix does not give its bound")
        return case.at_least(self.bound)


def _charged(cube: Cube, shifts: Floats) -> Floats:
    """The most that each shifts[i] z_i^2 can be."""
    return np.where(cube.is_two_valued, shifts, np.maximum(shifts, 0.0))


@np.errstate(all="ignore")
def _floor(cube: Cube, shifts: Floats, pivots: Floats, error: float) -> tuple[float, float]:
    """What is proved if Cholesky's method runs to the end, and how much rounding took from it.

    `rigorous.definiteness.cholesky_error` explains the error of the factorisation.
    """
    size = cube.size
    trace = np.abs(pivots).sum()
    factoring = (size + 1) * gamma(2 * size + 2) * trace + size**3 * UNDERFLOW * (1 + trace)
    loss = 1.01 * (error + factoring + gamma(size) * np.abs(shifts).sum())
    return float(-_charged(cube, shifts).sum() - loss), float(loss)
