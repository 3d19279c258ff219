"""Bucket elimination on tables of integers."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos.proof.exact.outcomes import TooSlowError, UndecidedError, require
from momentsos.proof.exact.polynomials import Monomial, Number, Numerators, Poly, Ring
from momentsos.proof.exact.state import Record, picked
from momentsos.proof.exact.trees.cases import Case, Lifting

Table = NDArray[Any]

_MOST_ENTRIES = 2**25
_MOST_LONG_ENTRIES = 2**22
"""In a table of Python's integers, which take several times the memory."""
_SHORT_BITS = 60
"""With values of this many bits, int64 also holds the sum of two marks of infeasible points."""
_KEPT_BITS = 56
"""Rounding a term to fit int64 may lose 2 to minus this power of its polynomial's reach.
The floating-point check allows 16 times as much."""
_STEPS_PER_TERM = 8
_STEPS_PER_TABLE = 30
_STEPS_PER_SHORT_ENTRY = 0.003
_STEPS_PER_LONG_ENTRY = 0.1


@dataclass(frozen=True)
class _Scaled:
    """A polynomial is within `error` of `unit` times these terms, on the case."""

    terms: Numerators
    unit: Fraction
    error: Fraction
    reach: int
    """No sum of some of the terms is larger in size."""

    @property
    def is_short(self) -> bool:
        return self.reach.bit_length() <= _SHORT_BITS


@dataclass
class _Bucket:
    """All that has the same first variable."""

    terms: Numerators = field(default_factory=dict)
    constraints: list[tuple[_Scaled, bool]] = field(default_factory=list)
    """Each with whether it is an equality."""
    passed: list[tuple[list[int], Table]] = field(default_factory=list)
    """The least values over earlier variables, each with the variables that it is a table in."""


def buckets(lifting: Lifting, case: Case, deduction: Record) -> Case:
    """Raise the floor to the bound, if minimising the variables out leaves that much."""
    order = deduction["order"].tolist()
    lifting.ring.spend(_STEPS_PER_TERM * lifting.constant)
    picked(range(lifting.constant), order)
    require(len(set(order)) == len(order), "an index is repeated")
    if _least(lifting, case, order) < deduction["bound"]:
        raise UndecidedError("elimination does not give its bound")
    return case.at_least(deduction["bound"])


def _least(lifting: Lifting, case: Case, order: list[int]) -> Number:
    """A lower bound on the cost, which is infinity if no point is feasible."""
    fixed, ranges = _values(lifting, case)
    if not all(ranges.values()):
        return math.inf
    places = {v: place for place, v in enumerate(v for v in order if v in ranges)}
    axes = [ranges[variable] for variable in places]
    state = lifting.state

    def scaled(poly: Poly) -> _Scaled:
        lifting.ring.spend(_STEPS_PER_TABLE + _STEPS_PER_TERM * len(poly))
        poly = lifting.ring.substituted(poly, fixed)
        require(poly.symbols <= places.keys(), "a variable is neither fixed nor in the order")
        return _scaled(poly, places, axes)

    objective = scaled(lifting.objective)
    listed = [_Bucket() for _ in range(len(axes) + 1)]
    for monomial, value in objective.terms.items():
        listed[min(monomial, default=-1)].terms[monomial] = value
    for number, poly in enumerate(state.inequalities + state.equalities):
        constraint = scaled(state.expanded(poly))
        first = min((monomial[0] for monomial in constraint.terms if monomial), default=-1)
        listed[first].constraints.append((constraint, number >= len(state.inequalities)))
    for place, bucket in enumerate(listed):
        scope, total = _total(lifting.ring, bucket, axes, objective)
        if place < len(axes):
            rest = scope[1:]
            listed[min(rest, default=-1)].passed.append((rest, total.min(axis=0)))
            bucket.passed.clear()
    least = int(total.item())
    return math.inf if least > objective.reach else least * objective.unit - objective.error


def _values(lifting: Lifting, case: Case) -> tuple[dict[int, Poly], dict[int, range]]:
    """The variables that have one value, and the others that have finitely many."""
    fixed = {}
    ranges = {}
    for variable in range(lifting.constant):
        lower = case.lower[variable]
        upper = case.upper[variable]
        step = lifting.steps[variable]
        if not (math.isfinite(lower) and math.isfinite(upper)):
            continue
        if step:
            first = int(lifting.next_value(variable, Fraction(lower)))
            values = range(first, math.floor(upper) + 1, step)
            if values and not values[1:]:
                fixed[variable] = Poly.constant(first)
            else:
                ranges[variable] = values
        elif lower == upper:
            fixed[variable] = Poly.constant(lower)
        elif lower > upper:
            ranges[variable] = range(0)
    return fixed, ranges


def _scaled(poly: Poly, places: dict[int, int], axes: list[range]) -> _Scaled:
    """In the variables' places, and rounded to fit int64 if that loses next to nothing."""
    renamed = {m: tuple(sorted(places[variable] for variable in m)) for m in poly.monomials}
    sizes = {m: math.prod(max(-axes[v][0], axes[v][-1]) for v in m) for m in renamed.values()}
    exact = {renamed[monomial]: value for monomial, value in poly.mid.items()}
    radius = sum(value * sizes[renamed[monomial]] for monomial, value in poly.radius.items())

    def reach_of(terms: Numerators) -> int:
        return sum(abs(value) * sizes[monomial] for monomial, value in terms.items())

    reach = reach_of(exact)
    unit = math.gcd(*exact.values()) or 1
    coarser = max(unit, reach >> (_SHORT_BITS - 2))
    loss = reach_of({monomial: value % coarser for monomial, value in exact.items()})
    if (reach // unit).bit_length() > _SHORT_BITS and loss << _KEPT_BITS <= len(exact) * reach:
        unit = coarser
        radius += loss
    terms = {monomial: value // unit for monomial, value in exact.items() if value // unit}
    denominator = poly.denominator
    return _Scaled(
        terms, Fraction(unit, denominator), Fraction(radius, denominator), reach_of(terms)
    )


def _total(
    ring: Ring, bucket: _Bucket, axes: list[range], objective: _Scaled
) -> tuple[list[int], Table]:
    """The variables of a bucket, and the sum of its tables.

    An infeasible point gets a mark so high that no other terms can bring it down to a true cost.
    """
    parts = [bucket.terms, *(constraint.terms for constraint, _ in bucket.constraints)]
    mentions = [*(m for terms in parts for m in terms), *(rest for rest, _ in bucket.passed)]
    scope = sorted(set[int]().union(*mentions))
    _pay(ring, bucket, [axes[variable] for variable in scope], objective)
    grid = {variable: axes[variable] for variable in scope}
    mark = 2 * objective.reach + 1
    total = _tabulated(bucket.terms, grid, objective.is_short)
    for rest, table in bucket.passed:
        shape = [len(grid[variable]) if variable in rest else 1 for variable in scope]
        total = total + np.asarray(table, total.dtype).reshape(*shape, 1)
        total[total > mark] = mark
    for constraint, is_equality in bucket.constraints:
        values = _tabulated(constraint.terms, grid, constraint.is_short)
        allowance = min(math.floor(constraint.error / constraint.unit), constraint.reach)
        is_violated = (abs(values) if is_equality else -values) > allowance
        total = np.where(is_violated, np.array(mark, total.dtype), total)
    return scope, total


def _pay(ring: Ring, bucket: _Bucket, axes: list[range], objective: _Scaled) -> None:
    """For the tables of a bucket, before any is made."""
    require(not any(values[_MOST_ENTRIES:] for values in axes), "a table is too large")
    entries = math.prod(map(len, axes))
    require(entries <= _MOST_ENTRIES, "a table is too large")
    is_short = objective.is_short and all(scaled.is_short for scaled, _ in bucket.constraints)
    if not is_short and entries > _MOST_LONG_ENTRIES:
        raise TooSlowError("exact arithmetic would be too slow")
    parts = [bucket.terms, *(constraint.terms for constraint, _ in bucket.constraints)]
    passes = len(bucket.passed) + sum(1 + max(map(len, terms), default=0) for terms in parts)
    each = _STEPS_PER_SHORT_ENTRY if is_short else _STEPS_PER_LONG_ENTRY
    ring.spend(passes * (_STEPS_PER_TABLE + each * entries))


def _tabulated(terms: Numerators, grid: dict[int, range], is_short: bool) -> Table:
    """With an axis for each variable of the grid, of length 1 for those that do not occur.

    One more axis of length 1 keeps NumPy from turning a table in no variables into a number.
    """
    kind = np.int64 if is_short else object
    occurring = set[int]().union(*terms)
    columns = {
        variable: np.arange(values.start, values.stop, values.step, dtype=kind).reshape(
            -1, *[1] * (len(grid) - axis)
        )
        for axis, (variable, values) in enumerate(grid.items())
        if variable in occurring
    }
    zero = np.zeros([1] * (len(grid) + 1), kind)
    return _by_horner(list(terms.items()), columns, zero)


def _by_horner(terms: list[tuple[Monomial, int]], columns: dict[int, Table], zero: Table) -> Table:
    """Each variable times the terms that start with it, from the last so that sums grow slowly."""
    total = zero
    cofactors = defaultdict[int, list[tuple[Monomial, int]]](list)
    for monomial, value in terms:
        if monomial:
            cofactors[monomial[0]].append((monomial[1:], value))
        else:
            total = total + value
    for variable in sorted(cofactors, reverse=True):
        total = total + columns[variable] * _by_horner(cofactors[variable], columns, zero)
    return total
