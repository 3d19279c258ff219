"""A problem on the finitely many points of a case, sorted into buckets by an order."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.terms import Terms
from momentsos.arrays import Floats, Ints, sum_by
from momentsos.errors import InputError
from momentsos.proof.schema import InvalidCertificateError, require, require_within
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.elimination_tables import Monomial, Scope, scope_of
from momentsos.proof.trees.lifting import Lifting
from momentsos.rigorous.enclosure import UNDERFLOW, UNIT_ROUNDOFF, Enclosure, quietly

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

    def values(self, variable: int) -> Floats:
        """Those of one variable, ascending."""
        return np.asarray(
            self.first[variable] + self.steps[variable] * np.arange(self.counts[variable])
        )


class Constraint(NamedTuple):
    """Where the polynomial is computed to be outside this range, it is proved to be violated."""

    polynomial: dict[Monomial, float]
    least: float
    most: float


class Bucket(NamedTuple):
    """The terms of the objective and the constraints that have the same first variable."""

    objective: dict[Monomial, float]
    constraints: list[Constraint]

    @property
    def polynomials(self) -> list[dict[Monomial, float]]:
        """Each of these becomes a table."""
        listed = [self.objective, *(constraint.polynomial for constraint in self.constraints)]
        return [polynomial for polynomial in listed if polynomial]


@dataclass(frozen=True)
class Ordered:
    """Fixed variables are substituted, and the others are numbered by their place in the order."""

    variables: Ints
    """Those that are not fixed, in that order."""
    buckets: list[Bucket]
    """One for each of them, and a last one for what is constant."""
    error: float
    """The most by which a computed value of the objective differs from a true one."""

    @staticmethod
    def of(terms: Terms, ceilings: Floats, grid: Grid, order: Ints) -> Ordered:
        """From the objective and then the constraints, which lie between 0 and their ceilings."""
        require_within(order, 0, len(grid.counts))
        require(len(np.unique(order)) == len(order), "an index is repeated")
        variables = order[grid.counts[order] > 1]
        require(np.isfinite(grid.counts[variables]), "a variable has too many values")
        terms = _substituted(terms, grid, variables)
        last = grid.first[variables] + grid.steps[variables] * (grid.counts[variables] - 1)
        errors = _errors(terms, np.maximum(-grid.first[variables], last)).tolist()
        polynomials: list[dict[Monomial, float]] = [{} for _ in errors]
        starts = (terms.monomials == mono.PAD).sum(axis=1)
        columns = (terms.owners, terms.monomials, starts, terms.coefficients.mid)
        for owner, row, start, value in zip(*(part.tolist() for part in columns), strict=True):
            polynomials[owner][tuple(row[start:])] = value
        buckets = [Bucket({}, []) for _ in range(len(variables) + 1)]
        for monomial, value in polynomials[0].items():
            buckets[bucket_of(monomial)].objective[monomial] = value
        for polynomial, error, ceiling in zip(polynomials[1:], errors[1:], ceilings, strict=True):
            if polynomial:
                constraint = Constraint(polynomial, -error, ceiling + error)
                buckets[bucket_of(scope_of(polynomial))].constraints.append(constraint)
        return Ordered(variables, buckets, errors[0])

    def scopes(self) -> Iterator[tuple[Scope, list[Scope], int]]:
        """For each variable in turn: the scope of its bucket's sum, those of its polynomials, and
        how many tables earlier buckets pass on to it."""
        passed: list[list[Scope]] = [[] for _ in self.buckets]
        for variable, bucket in enumerate(self.buckets[:-1]):
            written = list(map(scope_of, bucket.polynomials))
            scope = scope_of([(variable,), *written, *passed[variable]])
            passed[bucket_of(scope[1:])].append(scope[1:])
            yield scope, written, len(passed[variable])


def bucket_of(scope: Scope) -> int:
    """That of the first variable, or the last bucket if there is none."""
    return scope[0] if scope else -1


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
