"""A quadratic problem on a box, written on a cube, and its Lagrangian there.

Of n variables, column n is the constant, so every polynomial is a quadratic form in y = (x, 1).
Each x_i is c_i + h_i z_i, for the centre c and the half-width h of the box, and |z_i| <= 1. The
constant and each fixed variable have z_i = 1. So a matrix has a row for each variable that is not
fixed, in their order, and a last one for the constant.

As no z_i exceeds 1, an error in a matrix changes its form by at most the sum of its entries' sizes.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.arrays import Bools, Floats, Ints, sum_by
from momentsos.model.problem import Problem
from momentsos.proof.schema import (
    Indices,
    IntegerRows,
    NumberRows,
    Numbers,
    require,
    require_within,
)
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.lifting import Lifting
from momentsos.rigorous.enclosure import gamma
from momentsos.rigorous.products import SECONDS_PER_FLOP
from momentsos.runtime.steps import checkpoint_if_large

_TINY = 1e-70
"""Added to the size of each factor, it makes a bound on rounding errors cover underflow too."""
LARGEST_SECANT = 2**26
"""Below this, k (k + 1) is computed exactly."""
_MOST_LITERALS = 100
"""The work for a clique grows with the square of its length."""
_BYTES_PER_ENTRY = 50
"""For all the copies of a matrix that are held at one time."""


def _no_indices() -> Ints:
    return np.zeros(0, dtype=np.int64)


def _no_pairs() -> Ints:
    return np.zeros((0, 2), dtype=np.int64)


def _no_numbers() -> Floats:
    return np.zeros(0)


def _checkpoint(rows: int, size: int) -> None:
    """Before products of matrices with so many rows and columns."""
    seconds = 4 * rows * size**2 * SECONDS_PER_FLOP
    checkpoint_if_large(seconds, _BYTES_PER_ENTRY * rows * size, "a quadratic form on a box")


@dataclass(frozen=True)
class Multipliers:
    """Polynomials that are nonnegative at every feasible point of a box, with their weights.

    Row 0 of a problem is its objective. Then come its inequalities, and then its equalities.
    """

    rows: Indices = field(default_factory=_no_indices)
    row_weights: Numbers = field(default_factory=_no_numbers)
    cliques: IntegerRows = field(default_factory=_no_pairs)
    """Rows of literals: i + 1 stands for z_i, -(i + 1) for -z_i, and zeros pad. The products of
    all pairs of k literals add up to at least -floor(k / 2): that holds at the corners of the cube,
    and is linear in each literal. A triangle with the constant in it is (1 +- z_i) (1 +- z_j)."""
    clique_weights: Numbers = field(default_factory=_no_numbers)
    products: IntegerRows = field(default_factory=_no_pairs)
    """Pairs of factors. With N = n + 1, factor i is 1 + z_i, factor N + i is 1 - z_i, and factor
    2 N + r is row r, a linear inequality."""
    product_weights: Numbers = field(default_factory=_no_numbers)
    secants: IntegerRows = field(default_factory=_no_pairs)
    """Rows (i, k), each for (x_i - k) (x_i - k - 1), where x_i is whole."""
    secant_weights: Numbers = field(default_factory=_no_numbers)
    equalities: Indices = field(default_factory=_no_indices)
    equality_forms: NumberRows = field(default_factory=lambda: np.zeros((0, 0)))
    """For each of those rows, a linear equality, the linear form in z that multiplies it."""


def shortened(weights: Floats, bits: int) -> Floats:
    """Rounded to so many significant bits, which makes a certificate compress well."""
    fractions, exponents = np.frexp(weights)
    return np.asarray(np.ldexp(np.rint(fractions * 2.0**bits), exponents - bits))


class QuadraticRows:
    """A problem's rows. Term t adds its coefficient times y[left[t]] y[right[t]] to owners[t]."""

    def __init__(self, problem: Problem) -> None:
        terms = Factored.concatenate(list(problem.polynomials())).expanded
        require(terms.degree <= 2, "the problem is not quadratic")
        self.constant = len(problem.variables)
        pairs = mono.with_width(terms.monomials, 2)
        self.left, self.right = np.where(pairs == mono.PAD, self.constant, pairs).T.copy()
        self.owners = terms.owners
        self.mid = np.array(terms.coefficients.mid)
        self.radius = np.array(terms.coefficients.radius)
        self.count = terms.size
        self.first_equality = 1 + problem.inequalities.size
        self.is_linear = terms.degrees <= 1

    @staticmethod
    def of(lifting: Lifting) -> QuadraticRows:
        """Those of a lifting's problem, which are made once."""
        if lifting not in _ROWS:
            _ROWS[lifting] = QuadraticRows(lifting.problem)
        return _ROWS[lifting]

    def linear_forms(self, rows: Ints, coefficients: Floats) -> Floats:
        """These linear rows as forms in y, with one of the coefficients for each term."""
        distinct, places = np.unique(rows, return_inverse=True)
        chosen = np.isin(self.owners, distinct)
        forms = np.zeros((len(distinct), self.constant + 1))
        columns = np.minimum(self.left[chosen], self.right[chosen])
        forms[np.searchsorted(distinct, self.owners[chosen]), columns] = coefficients[chosen]
        return forms[places]


_ROWS: WeakKeyDictionary[Lifting, QuadraticRows] = WeakKeyDictionary()


class Cube:
    """The coordinates z of a case's box. Only a variable that no row has may lack a bound."""

    def __init__(self, lifting: Lifting, case: Case) -> None:
        count = lifting.constant + 1
        _checkpoint(count, count)
        lower = np.append(case.lower[: count - 1], 1.0)
        upper = np.append(case.upper[: count - 1], 1.0)
        is_bounded = np.isfinite(lower) & np.isfinite(upper)
        require(is_bounded[lifting.problem.occurring], "a variable has no bound")
        lower = np.where(is_bounded, lower, 0.0)
        upper = np.where(is_bounded, upper, 0.0)
        self.columns: Ints = np.append(np.flatnonzero(lower < upper), count - 1)
        """The column of y for each row of a matrix."""
        self.size = len(self.columns)
        self.places: Ints = np.full(count, self.size - 1)
        """The row of a matrix for each column of y."""
        self.places[self.columns] = np.arange(self.size)
        self.to_box: Floats = np.zeros((count, self.size))
        """y = to_box @ z, but for one rounding of each entry."""
        self.to_box[np.arange(count), self.places] = upper / 2 - lower / 2
        self.to_box[:, -1] = upper / 2 + lower / 2
        self.reach: Floats = np.maximum(-lower, upper) + _TINY
        """The greatest size of each column of y."""
        steps = lifting.steps[:count]
        has_whole_ends = (lower == np.floor(lower)) & (upper == np.floor(upper))
        is_binary = (steps == 1) & has_whole_ends & (upper - lower == 1)
        is_spin = (steps == 2) & (lower == -1) & (upper == 1)
        self.is_whole: Bools = steps > 0
        """For each column of y."""
        self.is_two_valued: Bools = (is_binary | is_spin | (lower == upper))[self.columns]
        """For each row of a matrix, whether z_i^2 = 1."""


class Form(NamedTuple):
    """z' matrix z, as computed. The matrix need not be symmetric."""

    matrix: Floats
    mass: float
    """The sum of the sizes of all the terms that were added up."""
    spread: float
    """The most that the radii of the problem's coefficients can change its value."""


@np.errstate(all="ignore")
def lagrangian(
    rows: QuadraticRows, cube: Cube, multipliers: Multipliers, *, has_objective: bool
) -> tuple[Floats, float]:
    """A symmetric M and an e such that z' M z - e is at most the cost, or 0, where z is feasible.

    Raises InvalidCertificateError if a multiplier is not allowed. An overflow makes M or e
    infinite or NaN.
    """
    parts = [_weighted_rows(rows, cube, multipliers, has_objective)]
    if len(multipliers.cliques):
        parts.append(_weighted_cliques(cube, multipliers.cliques, multipliers.clique_weights))
    if len(multipliers.products):
        parts.append(_weighted_products(rows, cube, multipliers))
    if len(multipliers.equalities):
        parts.append(_multiplied_equalities(rows, cube, multipliers))
    total = -np.sum([part.matrix for part in parts], axis=0)
    # No term goes through more roundings than this on its way into an entry.
    roundings = 4 * len(cube.places) + 2 * len(multipliers.rows) + len(multipliers.secants) + 20
    roundings += multipliers.cliques.size * multipliers.cliques.shape[1]
    roundings += 5 * len(multipliers.products) + len(multipliers.equalities)
    error = sum(gamma(roundings) * part.mass + part.spread for part in parts)
    return (total + total.T) / 2, error * (1 + gamma(roundings + len(rows.mid) + total.size))


def _require_weights(weights: Floats, count: int, is_free: Bools | bool = False) -> None:
    require(len(weights) == count, "each inequality needs one weight")
    require((weights >= 0) | is_free, "an inequality has a negative weight")


def _weighted_rows(
    rows: QuadraticRows, cube: Cube, multipliers: Multipliers, has_objective: bool
) -> Form:
    """The constraints and the secants, less the objective."""
    chosen = multipliers.rows
    require_within(chosen, 1, rows.count)
    _require_weights(multipliers.row_weights, len(chosen), chosen >= rows.first_equality)
    weights = sum_by(chosen, multipliers.row_weights, rows.count)
    sizes = sum_by(chosen, np.abs(multipliers.row_weights) + _TINY, rows.count)
    weights[0] = -float(has_objective)
    sizes[0] = float(has_objective)
    count = len(cube.places)
    cells = rows.left * count + rows.right
    matrix = sum_by(cells, weights[rows.owners] * rows.mid, count**2).reshape(count, count)
    reach = sizes[rows.owners] * cube.reach[rows.left] * cube.reach[rows.right]
    mass = reach @ (np.abs(rows.mid) + _TINY)
    if len(multipliers.secants):
        mass += _add_secants(matrix, cube, multipliers.secants, multipliers.secant_weights)
    return Form(cube.to_box.T @ matrix @ cube.to_box, float(mass), float(reach @ rows.radius))


def _add_secants(matrix: Floats, cube: Cube, secants: Ints, weights: Floats) -> float:
    """Add them to a form in y, and give their mass."""
    require(secants.shape[1] == 2, "a secant has not two numbers")
    _require_weights(weights, len(secants))
    columns, levels = secants.T
    require_within(columns, 0, len(cube.places))
    require_within(levels, -LARGEST_SECANT, LARGEST_SECANT)
    require(cube.is_whole[columns], "a secant's variable is not whole")
    np.add.at(matrix, (columns, columns), weights)
    np.add.at(matrix, (columns, -1), -weights * (2 * levels + 1))
    matrix[-1, -1] += weights @ (levels * (levels + 1))
    return float((weights + _TINY) @ np.square(cube.reach[columns] + np.abs(levels) + 1))


def _weighted_cliques(cube: Cube, cliques: Ints, weights: Floats) -> Form:
    require(cliques.shape[1] <= _MOST_LITERALS, "a clique has too many literals")
    _require_weights(weights, len(cliques))
    require_within(cliques, -len(cube.places), len(cube.places) + 1)
    # With the longest first, the cliques that have a literal in some position are a slice.
    lengths = np.count_nonzero(cliques, axis=1)
    order = np.argsort(-lengths, kind="stable")
    literals = np.ascontiguousarray(cliques[order].T)
    require((literals[:-1] != 0) | (literals[1:] == 0), "a clique has a literal after its end")
    places = cube.places[np.abs(literals) - 1]
    signs = np.sign(literals).astype(np.float64)
    matrix = np.zeros(cube.size**2)
    for last in range(1, len(literals)):
        count = np.count_nonzero(lengths > last)
        cells = places[:last, :count] + cube.size * places[last, :count]
        terms = signs[:last, :count] * (signs[last, :count] * weights[order[:count]])
        matrix += sum_by(cells.ravel(), terms.ravel(), len(matrix))
    matrix[-1] += weights @ (lengths // 2)
    return Form(matrix.reshape(cube.size, -1), float((weights + _TINY) @ (lengths**2 / 2)), 0.0)


def _linear_rows(rows: QuadraticRows, cube: Cube, chosen: Ints) -> tuple[Floats, Floats, Floats]:
    """Forms in z, with the mass and the spread of each."""
    require(rows.is_linear[chosen], "a factor is not linear")
    forms = rows.linear_forms(chosen, rows.mid)
    masses = (np.abs(forms) + _TINY) @ cube.reach
    return forms @ cube.to_box, masses, rows.linear_forms(chosen, rows.radius) @ cube.reach


def _weighted_products(rows: QuadraticRows, cube: Cube, multipliers: Multipliers) -> Form:
    weights = multipliers.product_weights
    require(multipliers.products.shape[1] == 2, "a product has not two factors")
    _require_weights(weights, len(multipliers.products))
    count = len(cube.places)
    _checkpoint(len(weights), count)
    factors, numbers = np.unique(multipliers.products.ravel(), return_inverse=True)
    require_within(factors, 0, 2 * count + rows.first_equality)
    require(factors != 2 * count, "the objective is no factor")
    sides = factors[factors < 2 * count]
    side_forms = np.zeros((len(sides), cube.size))
    side_forms[np.arange(len(sides)), cube.places[sides % count]] = np.where(sides < count, 1, -1)
    side_forms[:, -1] += 1
    row_forms, masses, spreads = _linear_rows(rows, cube, factors[len(sides) :] - 2 * count)
    forms = np.concatenate([side_forms, row_forms])
    masses = np.append(np.full(len(sides), 2.0), masses)
    spreads = np.append(np.zeros(len(sides)), spreads)
    left, right = numbers.reshape(-1, 2).T
    partners = np.zeros_like(forms)
    np.add.at(partners, left, weights[:, None] * forms[right])
    spread = spreads[left] * (masses + spreads)[right] + masses[left] * spreads[right]
    sizes = weights + _TINY
    mass = sizes @ (masses[left] * masses[right])
    return Form(forms.T @ partners, float(mass), float(sizes @ spread))


def _multiplied_equalities(rows: QuadraticRows, cube: Cube, multipliers: Multipliers) -> Form:
    partners = multipliers.equality_forms
    require_within(multipliers.equalities, rows.first_equality, rows.count)
    require(partners.shape == (len(multipliers.equalities), cube.size), "a form has another size")
    _checkpoint(len(partners), len(cube.places))
    forms, masses, spreads = _linear_rows(rows, cube, multipliers.equalities)
    sizes = np.abs(partners).sum(axis=1) + _TINY
    return Form(forms.T @ partners, float(sizes @ masses), float(sizes @ spreads))
