"""Cases, and the lifted columns whose boxes they are."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from momentsos.proof.exact.outcomes import UndecidedError, require
from momentsos.proof.exact.polynomials import REAL, SPIN, Monomial, Number, Poly
from momentsos.proof.exact.state import Record, State, picked

_LARGEST = sys.float_info.max


@dataclass(frozen=True, slots=True)
class Case:
    """Some of the feasible points. Each costs more than `cutoff`, or else has its columns in the
    box and costs at least `floor`. The ends are doubles, and nothing changes their lists."""

    lower: list[float]
    upper: list[float]
    floor: Number = -math.inf
    """Infinity says that the box holds none of the points."""
    cutoff: float = math.inf

    def at_least(self, floor: Number) -> Case:
        """The same case, once that floor has been proved."""
        return replace(self, floor=max(self.floor, floor))

    def within(self, column: int, least: float, most: float) -> Case:
        """The part of the case in which a column lies between these ends."""
        lower = list(self.lower)
        upper = list(self.upper)
        lower[column] = max(lower[column], least)
        upper[column] = min(upper[column], most)
        floor = math.inf if lower[column] > upper[column] else self.floor
        return Case(lower, upper, floor, self.cutoff)


@dataclass(frozen=True)
class Rows:
    """The objective, the inequalities and the equalities, as linear forms in the columns."""

    terms: list[dict[int, tuple[int, int]]]
    """For each row, by column: the numerators of the least and the greatest coefficient."""
    denominator: int
    """A power of two."""
    first_equality: int


class Lifting:
    """The problem that a tree starts from, with a column for each of some monomials."""

    def __init__(self, state: State, columns: Record) -> None:
        self.state = state
        self.ring = state.ring
        self.constant = len(state.box)
        self.ring.spend(5 * (self.constant + columns["monomials"].size + columns["products"].size))
        listed = state.basis(columns["monomials"].tolist())
        self.monomials: list[Monomial] = [*((v,) for v in range(self.constant)), (), *listed]
        require(columns["products"].shape[1] == 3, "a product has not three columns")
        self.products: list[list[int]] = columns["products"].tolist()
        for product in self.products:
            left, right, stated = picked(self.monomials, product)
            require(self.ring.monomial(left + right) == stated, "a product is another column")
        self.steps = list(map(self._step, self.monomials))
        """For each column: 0 if it is real, 1 if it is whole, and 2 if it is odd."""

    def _step(self, monomial: Monomial) -> int:
        domains = {self.ring.domains[variable] for variable in monomial}
        if REAL in domains:
            return 0
        return 2 if domains <= {SPIN} else 1

    def root(self) -> Case:
        """The case that holds every feasible point."""
        box = [self.state.box[variable] for variable in range(self.constant)]
        anywhere = [math.inf] * (len(self.monomials) - self.constant - 1)
        lower = [double_below(low) for low, _ in box] + [1.0] + [-end for end in anywhere]
        upper = [double_above(high) for _, high in box] + [1.0] + anywhere
        return Case(lower, upper)

    def next_value(self, column: int, value: Fraction) -> Fraction | int:
        """The least number from this value on that the column, or its negative, can be."""
        step = self.steps[column]
        if not step:
            return value
        return math.ceil(value) | 1 if step == 2 else math.ceil(value)

    @cached_property
    def objective(self) -> Poly:
        """Multiplied out."""
        return self.state.expanded(self.state.objective)

    @cached_property
    def pair_columns(self) -> dict[tuple[int, int], int]:
        """The column of a * b, by (a, b). Of several, it is the first that is listed."""
        found = dict[tuple[int, int], int]()
        for a, b, w in reversed(self.products):
            found[a, b] = found[b, a] = w
        for column in range(len(self.monomials)):
            found[column, self.constant] = found[self.constant, column] = column
        return found

    @cached_property
    def rows(self) -> Rows:
        """Each coefficient is widened to an interval of doubles, so that all share a short
        denominator."""
        state = self.state
        polynomials = [self.objective, *map(state.expanded, state.inequalities + state.equalities)]
        self.ring.spend(20 * sum(map(len, polynomials)))
        places = {monomial: c for c, monomial in reversed(list(enumerate(self.monomials)))}
        if any(monomial not in places for poly in polynomials for monomial in poly.monomials):
            raise UndecidedError("a monomial of the problem is no column")
        intervals = [poly.interval(monomial) for poly in polynomials for monomial in poly.monomials]
        ends = [end for low, high in intervals for end in (double_below(low), double_above(high))]
        if not all(map(math.isfinite, ends)):
            raise UndecidedError("a coefficient is too large")
        numerators, denominator = over_one_denominator(ends)
        pairs = zip(numerators[::2], numerators[1::2], strict=True)
        terms = [{places[m]: next(pairs) for m in poly.monomials} for poly in polynomials]
        return Rows(terms, denominator, 1 + len(state.inequalities))


def double_above(value: Number) -> float:
    """The least double that is not below a number."""
    nearest = float(max(-_LARGEST, min(value, _LARGEST)))
    return nearest if nearest >= value else math.nextafter(nearest, math.inf)


def double_below(value: Number) -> float:
    """The greatest double that is not above a number."""
    return -double_above(-value)


def over_one_denominator(doubles: list[float]) -> tuple[list[int], int]:
    """The numerators of finite doubles over a power of two, and that power."""
    ratios = [double.as_integer_ratio() for double in doubles]
    common = max((power for _, power in ratios), default=1)
    return [whole * (common // power) for whole, power in ratios], common
