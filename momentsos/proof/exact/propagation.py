"""Narrowing the box by the constraints.

A constraint is a sum of parts: a x^2 + b x for one variable, or any other single term. If the other
parts add up to at most U on the box, then this part is at least -U.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from momentsos.proof.exact.polynomials import INTEGER, Monomial, Number, Poly
from momentsos.proof.exact.ranges import (
    Box,
    Interval,
    above,
    below,
    is_infinite,
    root_above,
    term_range,
)
from momentsos.proof.exact.state import State

_EXTRA_ROUNDS = 10
"""Beyond one for each infinite side, which a chain of definitions can take."""
_STEPS_PER_TERM = 60


@dataclass
class _Part:
    terms: dict[Monomial, tuple[Fraction, Fraction]]

    def __post_init__(self) -> None:
        top = max(self.terms, key=len)
        self.variable = top[0] if top and top[0] == top[-1] >= 0 else None
        self.power = len(top)
        self.lead = self.terms[top][1]
        self.slopes = self.terms.get(top[:1], (Fraction(0), Fraction(0)))
        self.is_concave = self.variable is not None and self.power % 2 == 0 and self.lead < 0

    def most(self, box: Box) -> Number:
        most = _most_in_all([term_range(ends, m, box)[1] for m, ends in self.terms.items()])
        if self.is_concave:
            return min(most, max(slope**2 for slope in self.slopes) / (-4 * self.lead))
        return most

    def allowed(self, room: Fraction) -> Interval:
        """Holds each value of the variable at which the part can be at least -room."""
        if self.is_concave:
            ends = []
            for slope in set(self.slopes):
                vertex = slope / (-2 * self.lead)
                reach = root_above(max(vertex**2 - room / self.lead, Fraction(0)), self.power)
                ends += [vertex - reach, vertex + reach]
            return min(ends), max(ends)
        if self.power == 1 and self.slopes[0] > 0:
            return min(-room / slope for slope in self.slopes), math.inf
        if self.power == 1 and self.slopes[1] < 0:
            return -math.inf, max(-room / slope for slope in self.slopes)
        return -math.inf, math.inf


def propagate(state: State, goal: Box | None) -> bool:
    """Narrow the state's box until it lies within `goal`, or is empty. Says whether it did."""
    box = state.box
    state.is_empty |= any(lower > upper for lower, upper in box.values())
    wanting = set(box) if goal is None else {v for v in box if not _is_within(box[v], goal[v])}
    if state.is_empty or (goal is not None and not wanting):
        return True
    constraints = sorted(_constraints(state), key=len)
    readers = defaultdict(list)
    for number, poly in enumerate(constraints):
        for variable in state.occurring([poly]):
            readers[variable].append(number)
    parts = dict[int, list[_Part]]()
    waiting = set(range(len(constraints)))
    open_sides = sum(is_infinite(end) for ends in box.values() for end in ends)
    for _ in range(_EXTRA_ROUNDS + open_sides):
        for number in sorted(waiting):
            waiting.remove(number)
            if number not in parts:
                parts[number] = _parts(constraints[number])
            for variable in _narrowed(state, constraints[number], parts[number]):
                waiting.update(readers[variable])
                if goal is not None and _is_within(box[variable], goal[variable]):
                    wanting.discard(variable)
            if state.is_empty or (goal is not None and not wanting):
                return True
    return False


def _is_within(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _constraints(state: State) -> Iterator[Poly]:
    """Multiplied out, and also as written, where the square of a factor is plainly nonnegative."""
    for poly in (*state.inequalities, *state.equalities, *(-zero for zero in state.equalities)):
        yield (expanded := state.expanded(poly))
        if expanded is not poly:
            yield poly


def _parts(poly: Poly) -> list[_Part]:
    groups = defaultdict[Monomial, dict[Monomial, tuple[Fraction, Fraction]]](dict)
    for monomial in poly.monomials:
        is_square = len(monomial) == 2 and monomial[0] == monomial[1]
        groups[monomial[:1] if is_square else monomial][monomial] = poly.interval(monomial)
    return list(map(_Part, groups.values()))


def _narrowed(state: State, poly: Poly, parts: list[_Part]) -> list[int]:
    """Use one constraint, and list the variables that gained."""
    box = state.box
    state.ring.spend(_STEPS_PER_TERM * len(poly))
    ranges = {s: box[s] if s >= 0 else _factor_range(state, s) for s in poly.symbols}
    tops = [part.most(ranges) for part in parts]
    infinite = sum(map(is_infinite, tops))
    total = Fraction(sum(top for top in tops if not is_infinite(top)))
    state.is_empty |= not infinite and total < 0
    gained = []
    for part, top in zip(parts, tops, strict=True):
        if (variable := part.variable) is None or infinite > (1 if is_infinite(top) else 0):
            continue
        state.ring.spend(_STEPS_PER_TERM if part.is_concave else 0)
        least, most = part.allowed(total if isinstance(top, float) else total - top)
        lower, upper = box[variable]
        lower = below(least) if least > lower else lower
        upper = above(most) if most < upper else upper
        if state.ring.domains[variable] == INTEGER:
            lower = lower if is_infinite(lower) else Fraction(math.ceil(lower))
            upper = upper if is_infinite(upper) else Fraction(math.floor(upper))
        if (lower, upper) != box[variable]:
            box[variable] = lower, upper
            state.is_empty |= lower > upper
            gained.append(variable)
    return gained


def _factor_range(state: State, symbol: int) -> Interval:
    factor = state.factors[symbol]
    state.ring.spend(_STEPS_PER_TERM / 3 * len(factor))
    terms = [term_range(factor.interval(m), m, state.box) for m in factor.monomials]
    return -_most_in_all([-low for low, _ in terms]), _most_in_all([high for _, high in terms])


def _most_in_all(tops: list[Number]) -> Number:
    return math.inf if any(map(is_infinite, tops)) else sum(tops)
