"""The lemmas that change the variables: their domains, their units, or which there are."""

from dataclasses import dataclass, replace

import numpy as np

from momentsos.algebra import Domain, Polynomial, Terms, Variables
from momentsos.algebra import monomials as mono
from momentsos.algebra.table import domain_ranges, require_variable_count
from momentsos.arrays import Ints, concatenated_ranges
from momentsos.model.constraints import Kind
from momentsos.model.point import Definition, Extension, Scaling
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Consequence, Lemma
from momentsos.proof.lemmas.constraints import (
    all_but,
    linear_coefficients,
    rearranged,
    require_pairs,
)
from momentsos.proof.schema import Indices, Numbers, require, require_within
from momentsos.rigorous.enclosure import Enclosure

_LARGEST_INTEGER = 2.0**52
"""Up to this size, the width of an integer's range is computed exactly."""


@dataclass(frozen=True)
class TwoValued(Lemma, stored_as="TwoValued"):
    """These equalities say x^2 = 1 or x^2 = x. They are replaced by the variable's domain."""

    equalities: Indices

    def apply(self, problem: Problem) -> Consequence:
        """Drop the equalities, and declare their variables spins or binaries."""
        equalities, variables, domains = two_valued_equalities(problem)
        require(np.isin(self.equalities, equalities), "an equality is not x^2 = 1 or x^2 = x")
        is_used = np.isin(equalities, self.equalities)
        chosen = variables[is_used]
        old = problem.variables
        table = Variables(old.names, old.domains.copy(), old.lower.copy(), old.upper.copy())
        table.domains[chosen] = domains[is_used]
        table.lower[chosen], table.upper[chosen] = domain_ranges(table.domains[chosen])
        dropped = rearranged(problem, all_but(problem, Kind.EQUALITY, self.equalities), {})
        return replace(dropped, problem=dropped.problem.redeclared(table))


def two_valued_equalities(problem: Problem) -> tuple[Ints, Ints, Ints]:
    """The equalities that are exactly a (x^2 - 1) or a (x^2 - x), with x and its domain."""
    terms = problem.equalities.flat.simplified
    equalities = np.flatnonzero((terms.counts == 2) & (terms.degrees == 2))
    chosen = terms.take(equalities)
    rows = mono.with_width(chosen.monomials, 2).reshape(-1, 4)
    low, high = chosen.coefficients.mid.reshape(-1, 2).T
    variables = rows[:, 3]
    is_spin = rows[:, 1] == mono.PAD
    matches = (
        (rows[:, 0] == mono.PAD)
        & (is_spin | (rows[:, 1] == variables))
        & (rows[:, 2] == variables)
        & (variables < len(problem.variables))
        & (low == -high)
        & ~chosen.coefficients.radius.reshape(-1, 2).any(axis=1)
    )
    domains = np.where(is_spin, Domain.SPIN, Domain.BINARY)
    return equalities[matches], variables[matches], domains[matches]


@dataclass(frozen=True)
class Rescaling(Lemma, stored_as="Rescaling"):
    """Substitute x = shift + scale * u. A binary becomes a spin; a constant may get scale 0.

    Integers have to be expanded or relaxed first.
    """

    shift: Numbers
    scale: Numbers

    def apply(self, problem: Problem) -> Consequence:
        """Rewrite every polynomial, and round the box outward."""
        old = problem.variables
        shift = self.shift
        scale = self.scale
        require(shift.shape == scale.shape == old.lower.shape, "a rescaling has the wrong size")
        require(~old.is_integer, "integers cannot be rescaled")
        is_fixed = (scale == 0) & (old.lower == shift) & (old.upper == shift)
        is_allowed = np.select(
            [old.is_binary, old.is_spin],
            [(shift == 0.5) & (scale == 0.5), (shift == 0) & (scale == 1)],
            default=(scale > 0) | is_fixed,
        )
        require(is_allowed & np.isfinite(shift + scale), "a rescaling loses feasible points")
        lower, upper = (
            (Enclosure.exact(end) - Enclosure.exact(shift)) / Enclosure.exact(scale)
            for end in (old.lower, old.upper)
        )
        table = Variables(
            old.names,
            np.where(old.is_real, Domain.REAL, Domain.SPIN),
            np.where(is_fixed, 0.0, lower.lower),
            np.where(is_fixed, 0.0, upper.upper),
        )
        step = Scaling(shift, scale, table)
        return Consequence(problem.mapped(step.applied), step=step)


@dataclass(frozen=True)
class Elimination(Lemma, stored_as="Elimination"):
    """Each equality is a x + rest, where x is its real variable and no rest has any of them.
    Substitute x = -rest / a, and drop the equalities."""

    equalities: Indices
    variables: Indices

    def apply(self, problem: Problem) -> Consequence:
        """Rewrite every polynomial. The variables keep their places, and occur nowhere."""
        require_pairs(self.equalities, problem.equalities.size, self.variables, problem.variables)
        leads, rest = linear_coefficients(problem.equalities[self.equalities].flat, self.variables)
        terms = rest.terms.with_coefficients(-rest.terms.coefficients / leads[rest.terms.owners])
        step = Definition(self.variables, rest.with_terms(terms))
        dropped = rearranged(problem, all_but(problem, Kind.EQUALITY, self.equalities), {})
        return Consequence(dropped.problem.mapped(step.applied), dropped.sources, step)


@dataclass(frozen=True)
class BinaryExpansion(Lemma, stored_as="Digits"):
    """Each of these integers is ceil(lower) + sum(2^k b_k), with as many new binaries b as its
    range has bits. Add ceil(lower) + sum(2^k b_k) - x = 0, and relax every integer to a real."""

    variables: Indices

    def apply(self, problem: Problem) -> Consequence:
        """Append the binaries, and one equality for each integer."""
        old = problem.variables
        chosen = self.variables
        require_within(chosen, 0, len(old))
        require(old.is_integer[chosen], "a variable is not an integer")
        least = np.ceil(old.lower[chosen])
        most = np.floor(old.upper[chosen])
        require(np.abs([least, most]) <= _LARGEST_INTEGER, "an integer lacks a bound")
        counts = np.frexp((most - least).clip(min=0))[1].astype(np.int64)
        require_variable_count(len(old) + int(counts.sum()))
        owners, places = concatenated_ranges(np.zeros_like(counts), counts)
        table = _with_digits(old, chosen[owners], places)
        numbers = np.arange(len(chosen))
        symbols = [np.full(len(chosen), mono.PAD), chosen, np.arange(len(old), len(table))]
        sums = Terms.collect(
            len(chosen),
            np.concatenate([numbers, numbers, owners]),
            np.concatenate(symbols)[:, None],
            Enclosure.exact(np.concatenate([least, -np.ones(len(chosen)), 2.0**places])),
        )
        step = Extension(table)
        added = {Kind.EQUALITY: Polynomial.of_terms(table, sums)}
        return replace(rearranged(problem.mapped(step.applied), {}, added), step=step)


def _with_digits(old: Variables, integers: Ints, places: Ints) -> Variables:
    """With every integer relaxed, and a new binary for each integer and place."""
    mark = "#" * (1 + max((name.count("#") for name in old.names), default=0))
    names = (f"{old.names[i]}{mark}{k}" for i, k in zip(integers, places, strict=True))
    binaries = np.full(len(places), Domain.BINARY)
    lower, upper = map(np.append, (old.lower, old.upper), domain_ranges(binaries))
    relaxed = np.where(old.is_integer, Domain.REAL, old.domains)
    table = Variables((*old.names, *names), np.append(relaxed, binaries), lower, upper)
    require(len(table.positions) == len(table), "an integer is repeated")
    return table
