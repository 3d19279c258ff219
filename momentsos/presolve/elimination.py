"""Choosing variables to substitute out: an objective variable, and those of linear equalities."""

from contextlib import suppress

import numpy as np

from momentsos.algebra import Domain, Factored
from momentsos.algebra import monomials as mono
from momentsos.arrays import Ints, max_by
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Elimination, Epigraph
from momentsos.proof.derivation import Derivation
from momentsos.proof.floating.wellformed import InvalidCertificateError

_FEW_VARIABLES = 24
"""Up to this many, a relaxation of order 2 is within reach even with no sparsity."""
_LEAST_PIVOT = 0.1
"""Relative to the equality's largest coefficient, so that the scaling survives."""


def without_objective_variable(derivation: Derivation) -> Derivation:
    """An objective a t + b, where one constraint defines t and the others at most bound it."""
    problem = derivation.problem
    objective, variable = problem.objective.flat, problem.objective.flat.occurring
    if len(variable) != 1 or objective.terms.degree != 1:
        return derivation
    inequalities, equalities = (part.mentions(variable) for part in problem.parts[1:])
    others = np.delete(np.arange(len(problem.variables)), variable)
    with suppress(InvalidCertificateError):
        if not equalities.any() and inequalities.sum() == 1:
            derivation = derivation.then(Epigraph(np.flatnonzero(inequalities), variable))
            equalities = derivation.problem.equalities.flat.mentions(variable)
        elif (inequalities & problem.inequalities.flat.mentions(others)).any():
            return derivation
        if equalities.sum() == 1 and _is_only_linear(derivation.problem, int(variable[0])):
            derivation = derivation.then(Elimination(np.flatnonzero(equalities), variable))
    return derivation


def _is_only_linear(problem: Problem, variable: int) -> bool:
    for part in problem.parts:
        rows = part.terms.monomials
        if variable in rows[mono.degrees(rows) > 1] or variable in part.forms.monomials:
            return False
    return True


def propose_elimination(problem: Problem, forced: Ints) -> Elimination | None:
    """Pivots that are independent of each other, and that make the problem no denser.

    That holds for an equality in two variables, and for a variable that only has bounds besides.
    """
    table, equalities = problem.variables, problem.equalities.flat
    numbers = np.flatnonzero(equalities.terms.degrees == 1)
    terms = equalities.take(numbers).expanded
    terms = terms.where(mono.degrees(terms.monomials) == 1)
    if not len(terms):
        return None
    owners, variables, sizes = terms.owners, terms.monomials[:, 0], np.abs(terms.coefficients.mid)
    uses = _uses(problem)
    is_forced = np.isin(variables, forced) & (uses[variables] > 0)
    is_harmless = (terms.counts[owners] <= 2) | (uses[variables] <= 1)
    is_harmless |= len(problem.occurring) <= _FEW_VARIABLES
    is_stable = sizes >= _LEAST_PIVOT * max_by(owners, sizes, terms.size)[owners]
    is_stable &= sizes > 1e4 * terms.coefficients.radius
    eligible = (table.domains[variables] == Domain.REAL) & is_stable & (is_harmless | is_forced)
    # Only a variable with no box, or a whole equality with one, leaves every bound in sight.
    candidates = np.flatnonzero(eligible)
    own = variables[candidates]
    order = np.lexsort((-sizes[candidates], uses[own], table.bounded[own], ~is_forced[candidates]))
    members = np.split(variables, np.cumsum(terms.counts)[:-1])
    pivots, is_seen, is_pivot = {}, np.zeros(len(table), bool), np.zeros(len(table), bool)
    for owner, variable in zip(owners[candidates[order]], own[order], strict=True):
        if not is_seen[variable] and not is_pivot[members[owner]].any():
            pivots[numbers[owner]], is_pivot[variable], is_seen[members[owner]] = variable, 1, 1
    if not pivots:
        return None
    return Elimination(np.array(list(pivots)), np.array(list(pivots.values())))


def _uses(problem: Problem) -> Ints:
    """For each variable, how often it occurs with others: by constraint, or by objective term."""
    count, found = len(problem.variables), []
    constraints = Factored.concatenate(problem.parts[1:])
    for part, is_by_term in ((problem.objective.flat, True), (constraints, False)):
        terms = part.terms
        owners = np.arange(len(terms)) if is_by_term else terms.owners
        places, columns = np.nonzero(terms.monomials != mono.PAD)
        width = count + part.forms.size
        holders, symbols = np.divmod(
            np.unique(owners[places] * width + terms.monomials[places, columns]), width
        )
        is_shared = np.bincount(holders)[holders] > 1
        is_used = np.isin(part.forms.owners, symbols - count)
        found += [symbols[is_shared], part.forms.monomials[is_used].ravel()]
    symbols = np.concatenate(found)
    return np.bincount(symbols[(symbols >= 0) & (symbols < count)], minlength=count)
