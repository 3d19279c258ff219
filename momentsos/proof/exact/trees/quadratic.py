"""Shor's relaxation with cuts: a Lagrangian on the cube of a case, less a sum of squares.

Each free variable is c + h z_i with |z_i| <= 1, for the centre c and the half-width h of its
interval. The constant, which is the last column, and every other variable have z_i = 1.
"""

import math
from collections import defaultdict
from fractions import Fraction
from itertools import combinations
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from momentsos.proof.exact.outcomes import UndecidedError, require
from momentsos.proof.exact.state import Record, columns, picked
from momentsos.proof.exact.trees.cases import Case, Lifting, over_one_denominator

_LIMB_BITS = 20
_LIMBS = 3
"""A factor's entries are cut into so many pieces, whose products NumPy adds up exactly."""
_WEIGHTS = ("row_weights", "clique_weights", "product_weights", "secant_weights", "equality_forms")


class _Rows(NamedTuple):
    """The objective, the inequalities and the equalities."""

    terms: list[list[tuple[int, int, int, int]]]
    """Each has two columns, and the numerators of its coefficient's mid and radius."""
    denominator: int
    first_equality: int
    occurring: set[int]


class _Form(NamedTuple):
    """A linear form in z, in numerators. It is within `radius` of the true one on the cube."""

    terms: list[tuple[int, int]]
    radius: int = 0

    @property
    def reach(self) -> int:
        """The greatest size of its terms on the cube."""
        return sum(abs(value) for _, value in self.terms)


_ROWS = WeakKeyDictionary[Lifting, _Rows]()


def quadratic(lifting: Lifting, case: Case, deduction: Record) -> Case:
    """Raise the floor to the deduction's bound, which is infinite for an empty box."""
    multipliers = deduction["multipliers"]
    shifts = deduction["shifts"].tolist()
    is_empty = deduction["bound"] == math.inf
    weights = [weight for name in _WEIGHTS for weight in multipliers[name].ravel().tolist()]
    total = _Lagrangian(lifting, case, over_one_denominator(weights + shifts)[1])
    require(len(shifts) == len(total.matrix), "each row of a matrix needs one shift")
    if not is_empty:
        total.subtract_row(0, -1.0)
    _subtract_constraints(total, multipliers)
    _subtract_cuts(total, multipliers)
    floor = total.floor(shifts)
    if not (floor > 0 if is_empty else floor >= deduction["bound"]):
        raise UndecidedError("a matrix does not give its bound")
    return case.at_least(deduction["bound"])


class _Lagrangian:
    """A quadratic form in z that is within `radius` of the true one on the cube, in numerators."""

    def __init__(self, lifting: Lifting, case: Case, weight_unit: int) -> None:
        self.lifting = lifting
        self.rows = _rows(lifting)
        count = lifting.constant
        box = [*zip(case.lower[:count], case.upper[:count], strict=True), (1.0, 1.0)]
        for column, (lower, upper) in enumerate(box):
            if math.isinf(lower) or math.isinf(upper):
                require(column not in self.rows.occurring, "a variable has no bound")
                box[column] = 0.0, 0.0
        free = [column for column, (lower, upper) in enumerate(box) if lower < upper]
        self.is_two_valued = [_has_two_values(lifting.steps[v], *box[v]) for v in free] + [True]
        self.last = len(free)
        places = {column: place for place, column in enumerate(free)}
        self.places = [places.get(column, self.last) for column in range(count + 1)]
        ends, box_unit = over_one_denominator([end for interval in box for end in interval])
        self.column_unit = 2 * box_unit
        self.columns = [
            _Form([(place, upper - lower), (self.last, upper + lower)])
            for place, lower, upper in zip(self.places, ends[::2], ends[1::2], strict=True)
        ]
        self.form_unit = self.column_unit * self.rows.denominator
        self.weight_unit = weight_unit
        self.unit = weight_unit * self.form_unit**2
        self.price = 0.3 + (self.unit.bit_length() / 1000) ** 2
        """The steps that one product of numerators takes."""
        lifting.ring.spend((self.last + 1) ** 2 * (self.last / 50 + 8 * self.price))
        self.matrix = [[0] * (self.last + 1) for _ in range(self.last + 1)]
        self.radius = 0
        self._linear_rows: dict[int, _Form] = {}

    def whole(self, weight: float) -> int:
        """The numerator of a weight."""
        numerator, power = weight.as_integer_ratio()
        return numerator * (self.weight_unit // power)

    def subtract_product(self, weight: int, left: _Form, right: _Form) -> None:
        """The units of the three multiply to `unit`."""
        self.lifting.ring.spend(2 + self.price * len(left.terms) * len(right.terms))
        for i, first in left.terms:
            row = self.matrix[i]
            scaled = weight * first
            for j, second in right.terms:
                row[j] -= scaled * second
        if left.radius or right.radius:
            spread = left.radius * (right.reach + right.radius) + left.reach * right.radius
            self.radius += abs(weight) * spread

    def subtract_row(self, number: int, weight: float) -> None:
        """One of the problem's polynomials."""
        scale = self.whole(weight) * self.rows.denominator
        for a, b, mid, radius in self.rows.terms[number]:
            self.subtract_product(scale * mid, self.columns[a], self.columns[b])
            if radius:
                self.radius += abs(scale) * radius * self.columns[a].reach * self.columns[b].reach

    def linear_row(self, number: int) -> _Form:
        """Over `form_unit`."""
        if number not in self._linear_rows:
            values = defaultdict[int, int](int)
            spread = 0
            for a, b, mid, radius in self.rows.terms[number]:
                require(b == self.lifting.constant, "a factor is not linear")
                spread += radius * self.columns[a].reach
                for place, value in self.columns[a].terms:
                    values[place] += mid * value
            self._linear_rows[number] = _Form(list(values.items()), spread)
        return self._linear_rows[number]

    def factor(self, number: int) -> _Form:
        """A side of the cube or a linear inequality, over `form_unit`."""
        count = len(self.places)
        if 0 <= number < 2 * count:
            slope = self.form_unit if number < count else -self.form_unit
            return _Form([(self.places[number % count], slope), (self.last, self.form_unit)])
        require(0 < number - 2 * count < self.rows.first_equality, "a factor is no inequality")
        return self.linear_row(number - 2 * count)

    def floor(self, shifts: list[float]) -> Fraction:
        """A lower bound on the true form at the points of the cube that the domains allow."""
        matrix = np.array(self.matrix, dtype=object)
        doubled = matrix + matrix.T
        charges = self.radius
        for place, shift in enumerate(shifts):
            whole = self.whole(shift) * self.form_unit**2
            doubled[place, place] += 2 * whole
            charges += whole if self.is_two_valued[place] else max(whole, 0)
        return -Fraction(charges, self.unit) - _distance_to_squares(doubled) / (2 * self.unit)


def _rows(lifting: Lifting) -> _Rows:
    if lifting not in _ROWS:
        state = lifting.state
        rows = [lifting.objective, *map(state.expanded, state.inequalities + state.equalities)]
        lifting.ring.spend(3 * sum(map(len, rows)))
        if any(row.degree > 2 for row in rows):
            raise UndecidedError("the problem is not quadratic")
        common = math.lcm(*(row.denominator for row in rows))
        terms: list[list[tuple[int, int, int, int]]] = [[] for _ in rows]
        for row, listed in zip(rows, terms, strict=True):
            scale = common // row.denominator
            for monomial in row.monomials:
                a, b = (*monomial, lifting.constant, lifting.constant)[:2]
                mid = row.mid.get(monomial, 0)
                listed.append((a, b, scale * mid, scale * row.radius.get(monomial, 0)))
        occurring = {variable for row in rows for variable in row.symbols}
        _ROWS[lifting] = _Rows(terms, common, 1 + len(state.inequalities), occurring)
    return _ROWS[lifting]


def _has_two_values(step: int, lower: float, upper: float) -> bool:
    if step == 2:
        return (lower, upper) == (-1, 1)
    return step == 1 and lower == int(lower) and upper == int(lower) + 1


def _weighted(multipliers: Record, name: str, weights: str) -> list[tuple[Any, ...]]:
    """Inequalities, each with its weight."""
    require((multipliers[weights] >= 0).all(), "an inequality has a negative weight")
    return columns(multipliers, name, weights)


def _subtract_constraints(total: _Lagrangian, multipliers: Record) -> None:
    rows = total.rows
    for number, weight in columns(multipliers, "rows", "row_weights"):
        require(0 < number < len(rows.terms), "an index is out of range")
        require(weight >= 0 or number >= rows.first_equality, "an inequality has a negative weight")
        total.subtract_row(number, weight)
    for number, form in columns(multipliers, "equalities", "equality_forms"):
        require(rows.first_equality <= number < len(rows.terms), "a row is no equality")
        require(len(form) == len(total.matrix), "a form has another size")
        partner = _Form(list(enumerate(map(total.whole, form))))
        total.subtract_product(total.form_unit, total.linear_row(number), partner)
    for pair, weight in _weighted(multipliers, "products", "product_weights"):
        require(len(pair) == 2, "a product has not two factors")
        total.subtract_product(total.whole(weight), *map(total.factor, pair))


def _subtract_cuts(total: _Lagrangian, multipliers: Record) -> None:
    for secant, weight in _weighted(multipliers, "secants", "secant_weights"):
        require(len(secant) == 2, "a secant has not two numbers")
        column, level = secant
        (form,) = picked(total.columns, [column])
        require(total.lifting.steps[column], "a secant's variable is not whole")
        left, right = (
            _Form([*form.terms, (total.last, -value * total.column_unit)])
            for value in (level, level + 1)
        )
        total.subtract_product(total.whole(weight) * total.rows.denominator**2, left, right)
    for clique, weight in _weighted(multipliers, "cliques", "clique_weights"):
        literals = [literal for literal in clique if literal]
        require(literals == clique[: len(literals)], "a clique has a literal after its end")
        total.lifting.ring.spend(5 + total.price * len(literals) ** 2 / 2)
        places = picked(total.places, [abs(literal) - 1 for literal in literals])
        whole = total.whole(weight) * total.form_unit**2
        for (i, first), (j, second) in combinations(zip(places, literals, strict=True), 2):
            total.matrix[i][j] -= whole if first * second > 0 else -whole
        total.matrix[-1][-1] -= whole * (len(literals) // 2)


def _distance_to_squares(matrix: Any) -> Fraction:
    """The sum of the sizes of the entries of a symmetric matrix of integers, less some L L'.

    L is a guess in floating point, and any would be sound.
    """
    scale = np.abs(matrix).max() * len(matrix) or 1
    values, vectors = np.linalg.eigh((matrix / scale).astype(np.float64))
    bits = _LIMBS * _LIMB_BITS
    factor = np.ldexp(vectors * np.sqrt(values.clip(min=0)), bits).astype(np.int64)
    sizes = np.abs(factor.clip(1 - 2**bits, 2**bits - 1))
    limbs = [
        np.sign(factor) * (sizes >> (_LIMB_BITS * k) & 2**_LIMB_BITS - 1) for k in range(_LIMBS)
    ]
    rest = matrix << 2 * bits
    for power in range(2 * _LIMBS - 1):
        pairs = [(a, power - a) for a in range(_LIMBS) if 0 <= power - a < _LIMBS]
        products = np.sum([limbs[a] @ limbs[b].T for a, b in pairs], axis=0)
        rest -= products.astype(object) * (scale << _LIMB_BITS * power)
    return Fraction(np.abs(rest).sum(), 1 << 2 * bits)
