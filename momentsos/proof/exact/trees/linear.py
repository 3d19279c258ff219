"""The deductions of a linear relaxation. Of N columns, side i is z_i and side N + i is -z_i."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations_with_replacement

from momentsos.proof.exact.outcomes import UndecidedError, require
from momentsos.proof.exact.state import Record, columns, picked
from momentsos.proof.exact.trees.cases import Case, Lifting, over_one_denominator
from momentsos.proof.exact.trees.implications import Inequality, WholeBox, side_by_product

_STEPS_PER_BOUND = 15
_STEPS_PER_TERM = 1.5


def propagation(lifting: Lifting, case: Case, deduction: Record) -> Case:
    """Raise each side in turn to its bound, which its reason implies on the box so far."""
    steps = columns(deduction, "sides", "bounds", "reasons")
    lifting.ring.spend(_STEPS_PER_BOUND * len(steps))
    box = WholeBox(lifting, case, deduction)
    reasons = _Reasons(lifting, box)
    for number, (side, bound, reason) in enumerate(steps):
        is_shown = box.has(side, bound) or reasons.imply(reason, side, bound)
        if not (is_shown or any(reasons.imply(r, side, bound) for *_, r in steps[:number])):
            raise UndecidedError("a bound was not found to follow from its reason")
        box.raise_side(side, bound)
        if box.is_empty:
            break
    return box.case()


class _Reasons:
    """The rows and the products, on a box that shrinks."""

    def __init__(self, lifting: Lifting, box: WholeBox) -> None:
        self.lifting = lifting
        self.box = box
        self.earlier = dict[int, Inequality]()
        """Each was bounded on a larger box, which is often enough for its next step too."""

    def imply(self, reason: int, side: int, bound: float) -> bool:
        """Whether the reason with this number gives the side that bound."""
        box = self.box
        rows = self.lifting.rows
        self.lifting.ring.spend(_STEPS_PER_BOUND)
        if reason >= 2 * len(rows.terms):
            (product,) = picked(self.lifting.products, [reason - 2 * len(rows.terms)])
            return box.reaches(side, side_by_product(box, side, *product), bound)
        if reason in self.earlier and box.reaches(side, self.earlier[reason].side(side), bound):
            return True
        row, is_negated = divmod(reason, 2)
        if reason != 1 and row < (rows.first_equality if is_negated else 1):
            return False
        terms = rows.terms[row]
        if is_negated:
            terms = {column: (-high, -low) for column, (low, high) in terms.items()}
        self.earlier[reason] = Inequality(box, terms, rows.denominator, has_cutoff=row == 0)
        return box.reaches(side, self.earlier[reason].side(side), bound)


def combination(lifting: Lifting, case: Case, deduction: Record) -> Case:
    """Add up weighted inequalities, and take the floor and the bounds that their sum gives."""
    box = WholeBox(lifting, case, deduction)
    terms, denominator = _weighted_sum(lifting, box, deduction)
    has_objective = deduction["rows"][:1].tolist() == [0]
    total = Inequality(box, terms, denominator, has_cutoff=has_objective)
    if not has_objective and total.most < 0:
        return case.at_least(math.inf)
    floor = -total.most if has_objective else -math.inf
    claims = columns(deduction, "sides", "bounds")
    if not claims:
        return case.at_least(floor)
    lifting.ring.spend(_STEPS_PER_BOUND * len(claims))
    for side, bound in claims:
        if not (box.has(side, bound) or box.reaches(side, total.side(side), bound)):
            raise UndecidedError("a bound was not found to follow from the sum")
        box.raise_side(side, bound)
        if box.is_empty:
            break
    return box.case().at_least(floor)


def _weighted_sum(
    lifting: Lifting, box: WholeBox, deduction: Record
) -> tuple[dict[int, tuple[int, int]], int]:
    """The numerators of the ends of its coefficients, and their denominator."""
    rows = lifting.rows
    cuts = _Cuts(lifting, deduction)
    first_cut = len(rows.terms) + 4 * len(lifting.products)
    require(len(deduction["rows"]) == len(deduction["weights"]), "arrays differ in length")
    weights, scale = over_one_denominator(deduction["weights"].tolist())
    common = max(rows.denominator, box.unit**2, cuts.unit**2)
    lows = defaultdict[int, int](int)
    highs = defaultdict[int, int](int)
    for place, (number, weight) in enumerate(zip(deduction["rows"].tolist(), weights, strict=True)):
        if number == 0:
            require(place == 0 and weight == -scale, "the objective must come first, times -1")
        else:
            is_equality = rows.first_equality <= number < len(rows.terms)
            require(weight >= 0 or is_equality, "an inequality has a negative weight")
        if number < len(rows.terms):
            (terms,) = picked(rows.terms, [number])
            lifting.ring.spend(3 + _STEPS_PER_TERM * len(terms))
            factor = weight * (common // rows.denominator)
            smaller, larger = (lows, highs) if weight > 0 else (highs, lows)
            for column, (low, high) in terms.items():
                smaller[column] += factor * low
                larger[column] += factor * high
            continue
        if number < first_cut:
            factor = weight * (common // box.unit**2)
            exact_terms = _envelope(lifting, box, number - len(rows.terms))
        else:
            factor = weight * (common // cuts.unit**2)
            exact_terms = cuts.terms(number - first_cut)
        for column, coefficient in exact_terms:
            lows[column] += factor * coefficient
            highs[column] += factor * coefficient
    return {column: (low, highs[column]) for column, low in lows.items()}, scale * common


def _envelope(lifting: Lifting, box: WholeBox, number: int) -> Iterator[tuple[int, int]]:
    """The terms of +-(a - p)(b - q) >= 0 for a corner (p, q), over the square of the box's unit."""
    lifting.ring.spend(5 * _STEPS_PER_TERM)
    product, corner = divmod(number, 4)
    is_upper_b, is_upper_a = divmod(corner, 2)
    a, b, w = lifting.products[product]
    p = box.ends(a)[is_upper_a]
    q = box.ends(b)[is_upper_b]
    if not (isinstance(p, int) and isinstance(q, int)):
        raise UndecidedError("an envelope lacks a bound")
    sign = 1 if is_upper_a == is_upper_b else -1
    yield w, sign * box.unit**2
    yield a, -sign * q * box.unit
    yield b, -sign * p * box.unit
    yield lifting.constant, sign * p * q


class _Cuts:
    """Linear forms v, each of which gives v^2 >= 0, or if it is whole v^2 - v >= 0."""

    def __init__(self, lifting: Lifting, deduction: Record) -> None:
        self.lifting = lifting
        self.starts = deduction["cut_starts"].tolist()
        self.is_whole = deduction["cut_is_whole"].tolist()
        self.columns = deduction["cut_columns"].tolist()
        lifting.ring.spend(len(self.columns))
        self.coefficients, self.unit = over_one_denominator(deduction["cut_coefficients"].tolist())
        require(len(self.starts) == len(self.is_whole) + 1, "arrays differ in length")
        require(len(self.columns) == len(self.coefficients), "arrays differ in length")

    def terms(self, number: int) -> Iterator[tuple[int, int]]:
        """Those of one cut, over the square of the unit."""
        (is_whole,) = picked(self.is_whole, [number])
        start, end = self.starts[number : number + 2]
        require(0 <= start <= end <= len(self.columns), "an index is out of range")
        self.lifting.ring.spend(5 + _STEPS_PER_TERM * (end - start) ** 2 / 2)
        form = list(zip(self.columns[start:end], self.coefficients[start:end], strict=True))
        steps = picked(self.lifting.steps, self.columns[start:end])
        if is_whole:
            require(all(steps) and all(c % self.unit == 0 for _, c in form), "a cut is not whole")
            yield from ((column, -coefficient * self.unit) for column, coefficient in form)
        products = self.lifting.pair_columns
        for (i, (a, left)), (j, (b, right)) in combinations_with_replacement(enumerate(form), 2):
            require((a, b) in products, "a product in a cut is no column")
            yield products[a, b], left * right * (1 if i == j else 2)
