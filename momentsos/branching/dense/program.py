"""A node's objective and constraints in the coordinates in which ADMM works."""

from dataclasses import replace

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.branching.dense.duals import Duals
from momentsos.branching.dense.packing import Polynomials, sparse_rows
from momentsos.branching.dense.relaxation import Relaxation


class Program:
    """Its packed matrices stand for w w', where w = scales * (z - origin), and the constant is 1.

    ADMM converges far sooner where the two matrices are centred, and scaled alike.
    """

    def __init__(self, relaxation: Relaxation, origin: Floats, scales: Floats) -> None:
        cube = relaxation.cube
        self.relaxation = relaxation
        self.packing = relaxation.packing
        self.to_cube = np.diag(np.append(1 / scales, 1.0))
        self.to_cube[:-1, -1] = origin
        self.from_cube = np.diag(np.append(scales, 1.0))
        self.from_cube[:-1, -1] = -scales * origin
        self._first_column = len(relaxation.factors)
        self._first_literal = self._first_column + len(cube.places)
        forms = [relaxation.factors, cube.to_box, np.eye(cube.size)[cube.places]]
        self._forms = sparse_rows(np.concatenate(forms) @ self.to_cube)

    def packed_form(self, matrix: Floats) -> Floats:
        """Of a quadratic form in z."""
        return self.packing.packed(self.to_cube.T @ matrix @ self.to_cube)

    def form(self, packed: Floats) -> Floats:
        """The inverse of `packed_form`."""
        return self.from_cube.T @ self.packing.unpacked(packed) @ self.from_cube

    def packed_moments(self, moments: Floats) -> Floats:
        """Of a matrix Z."""
        return self.packing.packed(self.from_cube @ moments @ self.from_cube.T)

    def moments(self, packed: Floats) -> Floats:
        """The inverse of `packed_moments`."""
        return self.to_cube @ self.packing.unpacked(packed) @ self.to_cube.T

    def constraints(self, duals: Duals) -> tuple[Polynomials, Bools]:
        """Those that these weigh, and which of them are equalities."""
        relaxation = self.relaxation
        free = duals.squares.members
        polynomials = self._curved()
        polynomials += self._products(np.column_stack([free, free + len(relaxation.cube.places)]))
        if len(duals.secants):
            polynomials += self._secants(duals.secants.members)
        polynomials += self._products(duals.products.members)
        polynomials += self._cliques(duals.cliques.members)
        is_equality = [
            duals.rows.members >= relaxation.rows.first_equality,
            relaxation.cube.is_two_valued[:-1],
            np.zeros(len(duals.secants) + len(duals.products) + len(duals.cliques), dtype=bool),
        ]
        return polynomials, np.concatenate(is_equality)

    def _secants(self, secants: Ints) -> Polynomials:
        count = len(secants)
        columns, levels = secants.T
        forms = np.tile(self.relaxation.cube.to_box[columns], (2, 1))
        forms[:, -1] -= np.append(levels, levels + 1)
        terms = np.arange(count), np.arange(count), count + np.arange(count), np.ones(count)
        return Polynomials.of_products(
            terms, count, sparse_rows(forms @ self.to_cube), self.packing
        )

    def _curved(self) -> Polynomials:
        rows = self.relaxation.rows
        chosen = self.relaxation.curved
        is_chosen = (rows.owners > 0) & ~rows.is_linear[rows.owners]
        owners = np.searchsorted(chosen, rows.owners[is_chosen])
        left = rows.left[is_chosen] + self._first_column
        right = rows.right[is_chosen] + self._first_column
        terms = owners, left, right, rows.mid[is_chosen]
        return Polynomials.of_products(terms, len(chosen), self._forms, self.packing)

    def _products(self, pairs: Ints) -> Polynomials:
        terms = np.arange(len(pairs)), pairs[:, 0].copy(), pairs[:, 1].copy(), np.ones(len(pairs))
        return Polynomials.of_products(terms, len(pairs), self._forms, self.packing)

    def _cliques(self, cliques: Ints) -> Polynomials:
        first, second = np.triu_indices(cliques.shape[1], 1)
        owners, pairs = np.nonzero((cliques != 0)[:, second])
        left = cliques[owners, first[pairs]]
        right = cliques[owners, second[pairs]]
        offset = self._first_literal - 1
        signs = np.sign(left * right).astype(np.float64)
        terms = owners.copy(), np.abs(left) + offset, np.abs(right) + offset, signs
        sums = Polynomials.of_products(terms, len(cliques), self._forms, self.packing)
        return replace(sums, constants=sums.constants + np.count_nonzero(cliques, axis=1) // 2)
