"""Checking the lemmas that take variables out or bring them in."""

from dataclasses import replace

import numpy as np

from momentsos.algebra import Domain, Factored, Polynomial, Terms, Variables, concatenate
from momentsos.algebra import monomials as mono
from momentsos.algebra.table import domain_ranges, require_variable_count
from momentsos.arrays import Ints, concatenated_ranges
from momentsos.model.point import Definition
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Digits, Elimination, Epigraph
from momentsos.proof.floating.wellformed import require, require_within
from momentsos.rigorous.enclosure import Enclosure

_LARGEST_INTEGER = 2.0**52


def linear_coefficients(polynomials: Factored, variables: Ints) -> tuple[Enclosure, Factored]:
    """Split polynomial k as a[k] * x[variables[k]] + rest[k], where no rest has any of those x."""
    if polynomials.terms.degree <= 1:
        polynomials = Factored(polynomials.variables, polynomials.expanded)
    terms = polynomials.terms
    last = mono.with_width(terms.monomials, 1)[:, -1]
    is_own = (mono.degrees(terms.monomials) == 1) & (last == variables[terms.owners])
    rest = polynomials.with_terms(terms.where(~is_own))
    require(is_own.sum() == len(variables), "a variable has no linear term")
    require(~np.isin(variables, rest.occurring), "a variable occurs outside its linear term")
    leads = terms.coefficients[is_own]
    require((leads.lower > 0) | (leads.upper < 0), "a coefficient may be zero")
    return leads, rest


def _require_pairs(constraints: Ints, count: int, variables: Ints, table: Variables) -> None:
    require(constraints.shape == variables.shape, "each variable needs one constraint")
    for numbers, end in ((constraints, count), (variables, len(table))):
        require_within(numbers, 0, end)
        require(len(np.unique(numbers)) == len(numbers), "an index is repeated")
    require(table.domains[variables] == Domain.REAL, "a variable is not real")


def apply_epigraph(problem: Problem, lemma: Epigraph) -> Problem:
    table, chosen, variables = problem.variables, lemma.inequalities, lemma.variables
    _require_pairs(chosen, problem.inequalities.size, variables, table)
    require(np.isinf([table.lower[variables], table.upper[variables]]), "a variable has a bound")
    others = problem.inequalities[np.delete(np.arange(problem.inequalities.size), chosen)]
    for part in (others, problem.equalities):
        require(~np.isin(variables, part.flat.occurring), "a variable is in another constraint")
    leads, _ = linear_coefficients(problem.inequalities[chosen].flat, variables)
    for lead, variable in zip(leads.mid, variables[:, None], strict=True):
        cost, _ = linear_coefficients(problem.objective.flat, variable)
        require(np.sign(cost.mid) == np.sign(lead), "the objective moves away from a constraint")
    equalities = concatenate([problem.equalities, problem.inequalities[chosen]])
    return replace(problem, inequalities=others, equalities=equalities)


def apply_elimination(problem: Problem, lemma: Elimination) -> tuple[Problem, Definition]:
    chosen, count = lemma.equalities, problem.equalities.size
    _require_pairs(chosen, count, lemma.variables, problem.variables)
    leads, rest = linear_coefficients(problem.equalities[chosen].flat, lemma.variables)
    terms = rest.terms.with_coefficients(-rest.terms.coefficients / leads[rest.terms.owners])
    definition = Definition(lemma.variables, rest.with_terms(terms))
    others = problem.equalities[np.delete(np.arange(count), chosen)]
    return replace(problem, equalities=others).mapped(definition.applied), definition


def apply_digits(problem: Problem, lemma: Digits) -> Problem:
    old, chosen = problem.variables, lemma.variables
    require_within(chosen, 0, len(old))
    require(old.domains[chosen] == Domain.INTEGER, "a variable is not an integer")
    least, most = np.ceil(old.lower[chosen]), np.floor(old.upper[chosen])
    require(np.abs([least, most]) <= _LARGEST_INTEGER, "an integer lacks a bound")
    counts = np.frexp((most - least).clip(min=0))[1].astype(np.int64)
    require_variable_count(len(old) + int(counts.sum()))
    owners, places = concatenated_ranges(0 * counts, counts)
    mark = "#" * (1 + max((name.count("#") for name in old.names), default=0))
    names = (f"{old.names[i]}{mark}{k}" for i, k in zip(chosen[owners], places, strict=True))
    binaries = np.full(len(owners), Domain.BINARY)
    lower, upper = map(np.append, (old.lower, old.upper), domain_ranges(binaries))
    domains = np.append(np.where(old.domains == Domain.INTEGER, Domain.REAL, old.domains), binaries)
    table = Variables((*old.names, *names), domains, lower, upper)
    require(len(table.positions) == len(table), "an integer is repeated")
    numbers = np.arange(len(chosen))
    sums = Terms.collect(
        len(chosen),
        np.concatenate([numbers, numbers, owners]),
        np.concatenate([np.full(len(chosen), mono.PAD), chosen, np.arange(len(old), len(table))])[
            :, None
        ],
        Enclosure.exact(np.concatenate([least, -np.ones(len(chosen)), 2.0**places])),
    )
    problem = problem.mapped(lambda part: part.extended(table))
    equalities = concatenate([problem.equalities, Polynomial.of_terms(table, sums)])
    return replace(problem, equalities=equalities)
