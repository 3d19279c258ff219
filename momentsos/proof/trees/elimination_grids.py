"""A problem on the finitely many points of a case, sorted into buckets by an order."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.terms import Terms
from momentsos.arrays import Floats, Ints, sum_by
from momentsos.errors import InputError
from momentsos.proof.schema import InvalidCertificateError, require, require_within
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.elimination_tables import (
    Axes,
    Monomial,
    Scope,
    Table,
    added,
    tabulated,
    united,
)
from momentsos.proof.trees.lifting import Lifting
from momentsos.rigorous.enclosure import UNDERFLOW, UNIT_ROUNDOFF, Enclosure, quietly

MOST_LISTED = 2**12
"""The joint values of a group of variables, before its constraints rule any out."""
_LARGEST_INTEGER = 2.0**52
"""Up to this size, whole numbers and their differences are exact."""
_LARGEST_SUM = 1e300
"""If the sizes of all terms add up to less, no partial result overflows."""
_OVERFLOW = "a table would overflow"


class Grid(NamedTuple):
    """Variable i has counts[i] values, from first[i] in steps of steps[i]."""

    first: Floats
    steps: Floats
    counts: Floats
    """Infinity for a variable that is not fixed, and is real or has no usable bounds."""

    @staticmethod
    @quietly
    def of(lifting: Lifting, case: Case) -> Grid:
        """The values that the case leaves to the variables."""
        steps = lifting.steps[: lifting.constant]
        lower = case.lower[: lifting.constant]
        upper = case.upper[: lifting.constant]
        is_listed = (steps > 0) & (np.maximum(np.abs(lower), np.abs(upper)) <= _LARGEST_INTEGER)
        first = np.where(is_listed, np.ceil(lower), lower)
        first += is_listed & (steps == 2) & (first % 2 == 0)
        listed = np.floor((np.floor(upper) - first) / steps) + 1
        is_fixed = (lower == upper) & np.isfinite(lower)
        counts = np.select([lower > upper, is_listed, is_fixed], [0.0, listed, 1.0], np.inf)
        return Grid(first, steps, counts)


class Constraint(NamedTuple):
    """Where the polynomial is computed to be outside this range, it is proved to be violated."""

    polynomial: dict[Monomial, float]
    least: float
    most: float

    def table(self, axes: Axes) -> Table:
        """Infinity at such points, and zero elsewhere."""
        scope, values = tabulated(self.polynomial, axes)
        return Table(scope, np.where((values < self.least) | (values > self.most), np.inf, 0.0))


class Bucket(NamedTuple):
    """The terms of the objective and the constraints that have the same first axis."""

    objective: dict[Monomial, float]
    constraints: list[Constraint]

    @property
    def polynomials(self) -> list[dict[Monomial, float]]:
        """Each of these becomes a table."""
        listed = [self.objective, *(constraint.polynomial for constraint in self.constraints)]
        return [polynomial for polynomial in listed if polynomial]


class Order(NamedTuple):
    """Variables in groups, each of which is eliminated at once."""

    variables: Ints
    sizes: Ints
    """The number of variables in each group in turn."""


@dataclass(frozen=True)
class Ordered:
    """Fixed variables are substituted, and the others are numbered by their place in the order."""

    variables: Ints
    """Those that are not fixed, in that order."""
    groups: Ints
    """The group of the order that each axis stands for."""
    axes: Axes
    buckets: list[Bucket]
    """One for each axis, and a last one for what is constant."""
    error: float
    """The most by which a computed value of the objective differs from a true one."""

    @staticmethod
    def of(terms: Terms, ceilings: Floats, grid: Grid, order: Order) -> Ordered:
        """From the objective and then the constraints, which lie between 0 and their ceilings."""
        variables, labels = _free_variables(order, grid)
        groups, owners = np.unique(labels, return_inverse=True)
        free = Grid(*(part[variables] for part in grid))
        terms = _substituted(terms, grid, variables)
        last = free.first + free.steps * (free.counts - 1)
        error, *errors = _errors(terms, np.maximum(-free.first, last)).tolist()
        objective, *polynomials = _polynomials(terms)
        constraints = [
            Constraint(polynomial, -slack, ceiling + slack)
            for polynomial, slack, ceiling in zip(polynomials, errors, ceilings, strict=True)
            if polynomial
        ]
        axes, constraints = _axes(free, owners.tolist(), constraints)
        buckets = [Bucket({}, []) for _ in range(len(groups) + 1)]
        for monomial, value in objective.items():
            buckets[axes.owners[monomial[0]] if monomial else -1].objective[monomial] = value
        for constraint in constraints:
            buckets[bucket_of(axes.scope_of(constraint.polynomial))].constraints.append(constraint)
        return Ordered(variables, groups, axes, buckets, error)

    def scopes(self) -> Iterator[tuple[Scope, list[Scope], int]]:
        """For each axis in turn: the scope of its bucket's sum, those of its polynomials, and how
        many tables earlier buckets pass on to it."""
        passed: list[list[Scope]] = [[] for _ in self.buckets]
        for axis, bucket in enumerate(self.buckets[:-1]):
            written = list(map(self.axes.scope_of, bucket.polynomials))
            scope = united([(axis,), *written, *passed[axis]])
            passed[bucket_of(scope[1:])].append(scope[1:])
            yield scope, written, len(passed[axis])


def bucket_of(scope: Scope) -> int:
    """That of the first axis, or the last bucket if there is none."""
    return scope[0] if scope else -1


def _free_variables(order: Order, grid: Grid) -> tuple[Ints, Ints]:
    """Those of the order that are not fixed, and the group of each."""
    variables, sizes = order
    require_within(variables, 0, len(grid.counts))
    require(len(np.unique(variables)) == len(variables), "an index is repeated")
    require_within(sizes, 0, len(variables) + 1)
    require(sizes.sum() == len(variables), "the groups do not add up to the order")
    require(np.isfinite(grid.counts[variables]), "a variable has too many values")
    is_free = grid.counts[variables] > 1
    return variables[is_free], np.repeat(np.arange(len(sizes)), sizes)[is_free]


def _polynomials(terms: Terms) -> list[dict[Monomial, float]]:
    polynomials: list[dict[Monomial, float]] = [{} for _ in range(terms.size)]
    starts = (terms.monomials == mono.PAD).sum(axis=1)
    columns = (terms.owners, terms.monomials, starts, terms.coefficients.mid)
    for owner, row, start, value in zip(*(part.tolist() for part in columns), strict=True):
        polynomials[owner][tuple(row[start:])] = value
    return polynomials


def _axes(
    grid: Grid, owners: list[int], constraints: list[Constraint]
) -> tuple[Axes, list[Constraint]]:
    """Without the points that a constraint on one short axis rules out; and the other constraints.

    So k binaries that add up to 1 make an axis of k points, and not of 2^k.
    """
    counts = list(map(int, grid.counts))
    ungrouped = Axes(counts, list(range(len(counts))), grid.first, grid.steps, {})
    members = [tuple(run) for _, run in groupby(ungrouped.owners, owners.__getitem__)]
    shapes = [[counts[variable] for variable in run] for run in members]
    axes = Axes(list(map(math.prod, shapes)), owners, grid.first, grid.steps, {})
    within: dict[int, list[Constraint]] = {a: [] for a, run in enumerate(members) if len(run) > 1}
    require(all(axes.counts[axis] <= MOST_LISTED for axis in within), "a group is too large")
    others = []
    for constraint in constraints:
        scope = axes.scope_of(constraint.polynomial)
        if len(scope) == 1 and axes.counts[scope[0]] <= MOST_LISTED:
            within.setdefault(scope[0], []).append(constraint)
        else:
            others.append(constraint)
    for axis, listed in within.items():
        total = Table(members[axis], np.zeros(shapes[axis]))
        for constraint in listed:
            total = added(total, constraint.table(ungrouped), ungrouped)
        places = np.nonzero(total.values == 0)
        axes.listed.update(zip(members[axis], places, strict=True))
        axes.counts[axis] = len(places[0])
    return axes, others


def _substituted(terms: Terms, grid: Grid, variables: Ints) -> Terms:
    """With the values of the fixed variables put in, and variables[i] renamed to i."""
    is_fixed = np.append(grid.counts == 1, True)
    labels = np.full(len(is_fixed), mono.PAD)
    labels[variables] = np.arange(len(variables))
    is_covered = is_fixed | (labels != mono.PAD)
    require(is_covered[terms.monomials], "a variable is neither fixed nor in the order")
    factors = np.append(np.where(is_fixed[:-1], grid.first, 1.0), 1.0)
    coefficients = terms.coefficients
    for column in factors[terms.monomials].T:
        if (column != 1).any():
            coefficients = coefficients * Enclosure.exact(column)
    rows = np.sort(labels[terms.monomials], axis=1)
    try:
        return Terms.collect(terms.size, terms.owners, rows, coefficients)
    except InputError:
        raise InvalidCertificateError(_OVERFLOW) from None


@quietly
def _errors(terms: Terms, reaches: Floats) -> Floats:
    """For each polynomial, a bound on the error of a value, in whatever order that is computed.

    Variable i is whole and at most reaches[i] in size. A term meets at most one rounding for each
    other term and two for each factor. Twice that is allowed for, which covers the rounding here.
    """
    sizes = np.append(reaches, 1.0)[terms.monomials].prod(axis=1)
    mid = terms.coefficients.mid
    totals = sum_by(terms.owners, np.abs(mid) * sizes, terms.size)
    radii = sum_by(terms.owners, (terms.coefficients.radius + UNDERFLOW) * sizes, terms.size)
    require((totals + radii < _LARGEST_SUM) & np.all(sizes < _LARGEST_SUM), _OVERFLOW)
    shares = 2 * UNIT_ROUNDOFF * (terms.counts + 2 * terms.degrees + 4)
    # Multiples of a power of two add up exactly, as long as they stay below 2^53 times it.
    units = np.maximum(np.ldexp(1 / _LARGEST_INTEGER, np.frexp(totals)[1]), math.sqrt(UNDERFLOW))
    is_inexact = (mid % units[terms.owners] != 0) | (terms.coefficients.radius != 0)
    is_rounded = np.bincount(terms.owners[is_inexact], minlength=terms.size) > 0
    return np.where(is_rounded, radii + shares * (totals + radii), 0.0)
