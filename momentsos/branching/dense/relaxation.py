"""The semidefinite program of a node, and the way from its multipliers to a deduction."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.branching.dense.duals import Duals
from momentsos.branching.dense.face import Face, Floor
from momentsos.branching.dense.packing import Packing
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.lifting import Lifting
from momentsos.proof.trees.quadratic import Quadratic
from momentsos.proof.trees.quadratic_forms import (
    Cube,
    Multipliers,
    QuadraticRows,
    lagrangian,
)

_NOISE = 1e-4
"""An equality is scaled as if its norm were at least this share of its terms' sizes."""
_REDUNDANT = 1e-9
"""An inequality is left out if the box violates it by less than this share of its terms' sizes."""


class Relaxation:
    """The linear constraints of a case, on its cube."""

    def __init__(self, lifting: Lifting, case: Case) -> None:
        self.lifting = lifting
        self.case = case
        self.rows = rows = QuadraticRows.of(lifting)
        self.cube = cube = Cube(lifting, case)
        self.packing = Packing(cube.size)
        linear = 1 + np.flatnonzero(rows.is_linear[1:])
        self.curved: Ints = 1 + np.flatnonzero(~rows.is_linear[1:])
        """The constraints that are not linear."""
        forms = rows.linear_forms(linear, rows.mid)
        masses = np.abs(forms) @ cube.reach + np.finfo(np.float64).tiny
        forms = forms @ cube.to_box
        is_equality = linear >= rows.first_equality
        self.equalities: Ints = linear[is_equality]
        self._scales = (np.linalg.norm(forms, axis=1) + _NOISE * masses)[is_equality, None]
        self.face = Face(forms[is_equality] / self._scales)
        literals = np.eye(cube.size)[cube.places]
        self.factors = np.zeros((2 * len(literals) + rows.first_equality, cube.size))
        """As forms in z, numbered as in `Multipliers.products`."""
        self.factors[: 2 * len(literals)] = np.concatenate([literals, -literals]) + literals[-1]
        self.factors[2 * len(literals) + linear[~is_equality]] = forms[~is_equality]
        least = forms[:, -1] - np.abs(forms[:, :-1]).sum(axis=1)
        self.inequalities: Ints = linear[~is_equality & (least < -_REDUNDANT * masses)]
        """The linear ones that do not hold on the whole box."""
        self.objective, _ = lagrangian(rows, cube, Multipliers(), has_objective=True)
        self.range = float(np.abs(self.objective).ravel()[:-1].sum())
        """The cost on the cube is within this of that at its centre."""

    def deduction(self, duals: Duals, *, is_empty: bool) -> Quadratic | None:
        """What these weights prove, of the cost or else of the box being empty."""
        duals = duals.active()
        rows = duals.rows.active()
        multipliers = Multipliers(
            rows=rows.members,
            row_weights=rows.weights,
            cliques=duals.cliques.members,
            clique_weights=duals.cliques.weights,
            products=duals.products.members,
            product_weights=duals.products.weights,
            secants=duals.secants.members,
            secant_weights=duals.secants.weights,
        )
        matrix, _ = lagrangian(self.rows, self.cube, multipliers, has_objective=not is_empty)
        matrix += np.diag(np.append(duals.squares.weights, -duals.squares.weights.sum()))
        if not np.isfinite(matrix).all():
            return None
        matrix = _lowered(matrix, self.face.floor(matrix))
        if not self.face.is_whole:
            partners, matrix = self.face.completed(matrix)
            multipliers = self._with_equalities(multipliers, partners)
        diagonal = matrix.diagonal()
        return Quadratic.best(self.lifting, self.case, multipliers, diagonal, is_empty=is_empty)

    def refutation(self) -> Quadratic | None:
        """For a face that is empty."""
        multipliers = self._with_equalities(Multipliers(), self.face.refutation())
        matrix, _ = lagrangian(self.rows, self.cube, multipliers, has_objective=False)
        dominant = np.abs(matrix).sum(axis=1) - np.abs(matrix.diagonal())
        return Quadratic.best(self.lifting, self.case, multipliers, dominant, is_empty=True)

    def _with_equalities(self, multipliers: Multipliers, partners: Floats) -> Multipliers:
        forms = np.ascontiguousarray(partners / self._scales)
        return replace(multipliers, equalities=self.equalities, equality_forms=forms)


def _lowered(matrix: Floats, floor: Floor) -> Floats:
    """The sum of squares that a floor speaks of."""
    shifts = np.full(len(matrix), floor.shift)
    shifts[-1] -= floor.shift * len(matrix) + floor.value
    return matrix + np.diag(shifts)
