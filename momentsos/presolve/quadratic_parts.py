"""Ways to write a polynomial's quadratic part as weighted squares of affine forms, in floats."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, Ints, run_starts
from momentsos.runtime.budget import checkpoint

Form = tuple[tuple[int, float], ...]
"""Ascending variables, where -1 is the constant, each with its coefficient."""


@dataclass(frozen=True)
class SquaresPolicy:
    """The numbers that decide how a quadratic part is restated."""

    largest_block: int = 400
    """Variables. A block is factorised as a dense matrix."""
    most_blocks: int = 2000
    """In all; later ones stay as they are."""
    most_terms: int = 200_000
    """Of the polynomials that may be restated, once they are multiplied out."""
    least_pivot: float = 0.1
    """Relative to the largest. Of such pivots the sparsest is taken."""
    zero_pivot: float = 1e-13
    """Relative to the diagonal entry that it came from."""
    shift: float = 4e-15
    """For each variable of a block, the share of its diagonal that absorbs rounding errors."""
    farthest_centre: float = 100.0
    """Completing the squares may add a constant of this many times their size on the box."""
    negligible_slack: float = 1e-11
    largest_slack: float = 1e-7
    """Relative to `Decomposition.size`: what ends the search, and what may be lost at all."""
    constant_share: float = 1e-3
    """Of the squares' constants in that size."""


POLICY = SquaresPolicy()


@dataclass
class Decomposition:
    """The squares of one polynomial, and its members as the lemma `SquaredForms` has them."""

    squares: list[tuple[Form, float]] = field(default_factory=list)
    members: list[tuple[int, float, bool]] = field(default_factory=list)
    """Each a variable, its typical size, and whether it is centred."""

    def add_square(self, variables: Ints, coefficients: Floats, weight: float) -> None:
        """With the sign of the form fixed, so that equal squares can share a variable."""
        variables = variables[coefficients != 0]
        coefficients = coefficients[coefficients != 0]
        signed = coefficients * np.sign(coefficients[variables >= 0][0])
        self.squares.append((tuple(zip(variables.tolist(), signed.tolist(), strict=True)), weight))

    @property
    def constant(self) -> float:
        """The size of the squares at the origin."""
        return sum(abs(w) * form[0][1] * form[0][1] for form, w in self.squares if form[0][0] < 0)

    @property
    def size(self) -> float:
        """What its slack is measured against."""
        weights = sum(abs(weight) for _, weight in self.squares)
        return weights + POLICY.constant_share * self.constant


def from_factors(
    polynomials: Factored, *, concave: bool, only_sparse: bool
) -> dict[int, Decomposition]:
    """For the polynomials that are written as squares and linear terms, those squares.

    With `only_sparse`, they may have no more entries than a triangular factor.
    """
    count = len(polynomials.variables)
    terms = polynomials.terms
    forms = polynomials.forms
    left, right = mono.with_width(terms.monomials, max(terms.degree, 2))[:, -2:].T
    weights = terms.coefficients.lower
    is_square = (left == right) & (left >= 0) & ((weights > 0) | concave)
    is_varying = (mono.degrees(forms.monomials) == 1) & (forms.coefficients.mid != 0)
    lengths = np.append(np.ones(count), np.bincount(forms.owners[is_varying], minlength=forms.size))
    is_square &= lengths[right] > 0
    has_sum = np.isin(np.arange(terms.size), terms.owners[is_square & (lengths[right] > 1)])
    has_sum[terms.owners[(left >= 0) & ~is_square]] = False
    starts = np.append(0, np.cumsum(terms.counts))
    form_starts = np.append(0, np.cumsum(forms.counts))
    found = {}
    for owner in np.flatnonzero(has_sum & (terms.degrees == 2))[: POLICY.most_blocks].tolist():
        checkpoint()
        places = np.arange(starts[owner], starts[owner + 1])
        part = Decomposition()
        for place in places[is_square[places]].tolist():
            variables = right[place : place + 1]
            coefficients = np.ones(1)
            if (number := right[place] - count) >= 0:
                entries = slice(form_starts[number], form_starts[number + 1])
                variables = forms.monomials[entries, 0]
                coefficients = forms.coefficients.mid[entries]
            part.add_square(variables, coefficients, float(weights[place]))
        _add_members(part, linear=set(right[places[left[places] < 0]].tolist()))
        size = len(part.members)
        if (
            not only_sparse
            or lengths[right[places[is_square[places]]]].sum() <= size * (size + 1) / 2
        ):
            found[owner] = part
    return found


def _add_members(part: Decomposition, linear: set[int]) -> None:
    """A variable with no linear term of its own has only rounding errors left in one."""
    diagonal: dict[int, float] = {}
    for form, weight in part.squares:
        for variable, coefficient in form:
            diagonal[variable] = diagonal.get(variable, 0.0) + abs(
                weight * coefficient * coefficient
            )
    constant = diagonal.pop(mono.PAD, 0.0) or 1.0
    for variable, entry in diagonal.items():
        part.members.append((variable, (constant / (entry or 1.0)) ** 0.5, variable not in linear))


def from_blocks(
    polynomials: Factored, *, concave: bool, is_shifted: bool
) -> dict[int, Decomposition]:
    """An LDL' factorisation of each connected block of products that is semidefinite.

    With `is_shifted`, a little of the diagonal is left over, so that the residue needs no box.
    """
    table = polynomials.variables
    terms = polynomials.expanded
    terms = terms.where(np.isin(mono.degrees(terms.monomials), (1, 2)))
    pairs = mono.with_width(terms.monomials, 2)
    keys = terms.owners[:, None] * len(table) + np.where(pairs < 0, pairs[:, 1:], pairs)
    nodes, ends = np.unique(keys, return_inverse=True)
    left, right = ends.reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(left)), (left, right)), shape=(len(nodes), len(nodes)))
    labels = connected_components(graph, directed=False)[1]
    sizes = np.bincount(labels)[labels[left]]
    order = np.flatnonzero((sizes > 1) & (sizes <= POLICY.largest_block))
    order = order[np.argsort(labels[left[order]], kind="stable")]
    starts = np.append(run_starts(labels[left[order]]), len(order))
    reach = np.maximum(-table.lower, table.upper)
    found: dict[int, Decomposition] = {}
    for start, end in pairwise(starts[: POLICY.most_blocks + 1].tolist()):
        checkpoint()
        chosen = order[start:end]
        variables = np.union1d(mono.PAD, pairs[chosen])
        rows, columns = np.searchsorted(variables, pairs[chosen]).T
        if (rows == columns).sum() < len(variables) - 1:
            continue
        matrix, radii = np.zeros((2, len(variables), len(variables)))
        matrix[rows, columns] = terms.coefficients.mid[chosen] / 2
        radii[rows, columns] = terms.coefficients.radius[chosen] / 2
        block = _Block(variables, matrix + matrix.T, radii + radii.T)
        if (block.sign > 0 or concave) and (part := block.factorised(reach, is_shifted)):
            whole = found.setdefault(int(terms.owners[chosen[0]]), Decomposition())
            whole.squares += part.squares
            whole.members += part.members
    return found


@dataclass
class _Block:
    """The polynomial (1, x)' matrix (1, x), whose constant is left out."""

    variables: Ints
    matrix: Floats
    radii: Floats

    @property
    def sign(self) -> float:
        return float(np.sign(self.matrix[1, 1]))

    def factorised(self, reach: Floats, is_shifted: bool) -> Decomposition | None:
        """With the squares completed, unless their centre is far outside the box."""
        matrix = self.sign * self.matrix
        diagonal = matrix.diagonal()[1:].copy()
        if not (diagonal > 0).all():
            return None
        if is_shifted:
            roots = np.sqrt(diagonal)
            doubt = (self.radii[1:, 1:] / np.outer(roots, roots)).sum(axis=1).max()
            share = POLICY.shift * len(matrix) + 2 * doubt
            matrix[1:, 1:] -= np.diag(self.sign * share * diagonal)
        if (pivots := _pivoted_ldl(matrix)) is None:
            return None
        constant = sum(weight * row[0] ** 2 for _, row, weight in pivots)
        is_near = constant <= POLICY.farthest_centre * diagonal @ reach[self.variables[1:]] ** 2
        part = Decomposition()
        for _, row, weight in pivots:
            row[0] *= is_near
            part.add_square(self.variables, row, self.sign * weight)
        sizes = np.sqrt((part.constant or 1.0) / diagonal).tolist()
        centred = {pivot for pivot, _, _ in pivots if is_near}
        for place, variable in enumerate(self.variables[1:].tolist(), 1):
            part.members.append((variable, sizes[place - 1], place in centred))
        return part


def _pivoted_ldl(matrix: Floats) -> list[tuple[int, Floats, float]] | None:
    """Pivots, rows with a 1 there, and positive weights, whose squares add up to the matrix but
    for its first row and column. None if it is not semidefinite. The matrix is overwritten."""
    original = matrix.diagonal()[1:].copy()
    pivots = []
    while (shares := matrix.diagonal()[1:] / original).max() > POLICY.zero_pivot:
        if shares.min() < -POLICY.zero_pivot * len(matrix):
            return None
        eligible = 1 + np.flatnonzero(shares >= POLICY.least_pivot * shares.max())
        entries = (matrix[eligible, 1:] != 0).sum(axis=1)
        pivot = int(eligible[np.argmin(entries - shares[eligible - 1] / 2)])
        weight = float(matrix[pivot, pivot])
        row = matrix[pivot] / weight
        used = np.flatnonzero(row)
        matrix[used] -= np.outer(matrix[used, pivot], row)
        matrix[pivot] = 0.0
        matrix[:, pivot] = 0.0
        pivots.append((pivot, row, weight))
    left_over = np.abs(matrix[1:, 1:]) / np.sqrt(np.outer(original, original))
    return pivots if left_over.max() <= POLICY.zero_pivot * len(matrix) else None
