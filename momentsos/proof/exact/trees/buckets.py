"""Bucket elimination on tables of integers."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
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
Axis = dict[int, Sequence[int]]
"""For each variable of a group, its value at each point."""

_MOST_LISTED = 2**12
_MOST_AXES = 60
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
    """All that has the same first axis."""

    terms: Numerators = field(default_factory=dict)
    constraints: list[tuple[_Scaled, bool]] = field(default_factory=list)
    """Each with whether it is an equality."""
    passed: list[tuple[list[int], Table]] = field(default_factory=list)
    """The least values over earlier axes, each with the axes that it is a table in."""

    @property
    def polynomials(self) -> list[Numerators]:
        return [self.terms, *(constraint.terms for constraint, _ in self.constraints)]


def buckets(lifting: Lifting, case: Case, deduction: Record) -> Case:
    """Raise the floor to the bound, if minimising the variables out leaves that much."""
    order = deduction["order"].tolist()
    lifting.ring.spend(_STEPS_PER_TERM * lifting.constant)
    picked(range(lifting.constant), order)
    require(len(set(order)) == len(order), "an index is repeated")
    sizes = deduction["sizes"].tolist()
    require(min(sizes, default=0) >= 0 and sum(sizes) == len(order), "the groups do not add up")
    rest = iter(order)
    groups = [list(itertools.islice(rest, size)) for size in sizes]
    if _least(lifting, case, groups) < deduction["bound"]:
        raise UndecidedError("elimination does not give its bound")
    return case.at_least(deduction["bound"])


def _least(lifting: Lifting, case: Case, groups: list[list[int]]) -> Number:
    """A lower bound on the cost, which is infinity if no point is feasible."""
    fixed, ranges = _values(lifting, case)
    if not all(ranges.values()):
        return math.inf
    free = [kept for group in groups if (kept := [v for v in group if v in ranges])]
    places = {variable: place for place, variable in enumerate(itertools.chain(*free))}
    owners = [axis for axis, group in enumerate(free) for _ in group]
    values = [ranges[variable] for variable in places]
    ring = lifting.ring
    state = lifting.state

    def scaled(poly: Poly) -> _Scaled:
        ring.spend(_STEPS_PER_TABLE + _STEPS_PER_TERM * len(poly))
        poly = ring.substituted(poly, fixed)
        require(poly.symbols <= places.keys(), "a variable is neither fixed nor in the order")
        return _scaled(poly, places, values)

    objective = scaled(lifting.objective)
    listed = [_Bucket() for _ in range(len(free) + 1)]
    for monomial, value in objective.terms.items():
        listed[owners[monomial[0]] if monomial else -1].terms[monomial] = value
    for number, poly in enumerate(state.inequalities + state.equalities):
        constraint = scaled(state.expanded(poly))
        first = min((owners[m[0]] for m in constraint.terms if m), default=-1)
        listed[first].constraints.append((constraint, number >= len(state.inequalities)))
    axes = [
        _axis(ring, {places[variable]: ranges[variable] for variable in group}, bucket)
        for group, bucket in zip(free, listed, strict=False)
    ]
    if not all(map(_length, axes)):
        return math.inf
    for axis, bucket in enumerate(listed):
        scope = _scope(bucket, owners)
        total = _total(ring, bucket, {other: axes[other] for other in scope}, objective)
        if axis < len(axes):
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


def _scaled(poly: Poly, places: dict[int, int], values: list[range]) -> _Scaled:
    """In the variables' places, and rounded to fit int64 if that loses next to nothing."""
    renamed = {m: tuple(sorted(places[variable] for variable in m)) for m in poly.monomials}
    sizes = {m: math.prod(max(-values[v][0], values[v][-1]) for v in m) for m in renamed.values()}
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


def _axis(ring: Ring, group: dict[int, range], bucket: _Bucket) -> Axis:
    """The joint values of a group. If they are few, without those that its constraints forbid."""
    require(not any(values[_MOST_ENTRIES:] for values in group.values()), "a table is too large")
    shape = [len(values) for values in group.values()]
    if math.prod(shape) > _MOST_LISTED:
        require(len(group) == 1, "a group is too large")
        return dict(group)
    apart: list[Axis] = [{variable: values} for variable, values in group.items()]
    is_allowed = np.ones([*shape, 1], dtype=bool)
    for constraint, is_equality in bucket.constraints:
        if group.keys() >= set[int]().union(*constraint.terms):
            ring.spend(_STEPS_PER_TABLE + _STEPS_PER_LONG_ENTRY * is_allowed.size)
            is_allowed &= ~_is_violated(constraint, is_equality, apart)
    ring.spend(_STEPS_PER_TABLE + len(group) * is_allowed.size)
    points = list(itertools.compress(itertools.product(*group.values()), is_allowed.flat))
    return {variable: [point[place] for point in points] for place, variable in enumerate(group)}


def _length(axis: Axis) -> int:
    return len(next(iter(axis.values())))


def _scope(bucket: _Bucket, owners: list[int]) -> list[int]:
    """The axes of all that is in a bucket."""
    variables = set[int]().union(*itertools.chain(*bucket.polynomials))
    written = {owners[variable] for variable in variables}
    return sorted(written.union(*(rest for rest, _ in bucket.passed)))


def _total(ring: Ring, bucket: _Bucket, axes: dict[int, Axis], objective: _Scaled) -> Table:
    """The sum of a bucket's tables.

    An infeasible point gets a mark so high that no other terms can bring it down to a true cost.
    """
    grid = list(axes.values())
    _pay(ring, bucket, grid, objective)
    mark = 2 * objective.reach + 1
    total = _tabulated(bucket.terms, grid, objective.is_short)
    for rest, table in bucket.passed:
        shape = [_length(axis) if number in rest else 1 for number, axis in axes.items()]
        total = total + np.asarray(table, total.dtype).reshape(*shape, 1)
        total[total > mark] = mark
    for constraint, is_equality in bucket.constraints:
        is_violated = _is_violated(constraint, is_equality, grid)
        total = np.where(is_violated, np.array(mark, total.dtype), total)
    return total


def _pay(ring: Ring, bucket: _Bucket, grid: list[Axis], objective: _Scaled) -> None:
    """For the tables of a bucket, before any is made."""
    entries = math.prod(map(_length, grid))
    require(entries <= _MOST_ENTRIES and len(grid) <= _MOST_AXES, "a table is too large")
    is_short = objective.is_short and all(scaled.is_short for scaled, _ in bucket.constraints)
    if not is_short and entries > _MOST_LONG_ENTRIES:
        raise TooSlowError("exact arithmetic would be too slow")
    degrees = [max(map(len, terms), default=0) for terms in bucket.polynomials]
    passes = len(bucket.passed) + len(degrees) + sum(degrees)
    each = _STEPS_PER_SHORT_ENTRY if is_short else _STEPS_PER_LONG_ENTRY
    ring.spend(passes * (_STEPS_PER_TABLE + each * entries))


def _is_violated(constraint: _Scaled, is_equality: bool, grid: list[Axis]) -> Table:
    """For every choice of the coefficients."""
    values = _tabulated(constraint.terms, grid, constraint.is_short)
    allowance = min(math.floor(constraint.error / constraint.unit), constraint.reach)
    return np.asarray((abs(values) if is_equality else -values) > allowance)


def _tabulated(terms: Numerators, grid: list[Axis], is_short: bool) -> Table:
    """With length 1 along each axis whose variables do not occur.

    One more axis of length 1 keeps NumPy from turning a table in no variables into a number.
    """
    kind = np.int64 if is_short else object
    occurring = set[int]().union(*terms)
    columns = {
        variable: np.array(values, kind).reshape(-1, *[1] * (len(grid) - place))
        for place, axis in enumerate(grid)
        for variable, values in axis.items()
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
