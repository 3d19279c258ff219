"""Checking bounds on variables that come from multipliers of the constraints."""

from dataclasses import replace

import numpy as np

from momentsos.algebra import Factored, Terms
from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import term_ranges
from momentsos.algebra.table import Variables
from momentsos.arrays import Floats, Ints
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Box, LinearNarrowing, Narrowing
from momentsos.proof.floating.remainder import lower_bound
from momentsos.proof.floating.wellformed import require, require_within
from momentsos.rigorous.enclosure import Enclosure, quietly


def narrowed_box(problem: Problem, lemma: LinearNarrowing | Narrowing) -> Box:
    table, sides = problem.variables, lemma.sides
    require(sides.shape == lemma.bounds.shape, "each side needs one bound")
    require_within(sides, 0, 2 * len(table))
    if isinstance(lemma, LinearNarrowing):
        proved = linear_bounds(problem, lemma)
    else:
        require(len(lemma.identities) == len(sides), "each side needs one identity")
        pairs = zip(sides.tolist(), lemma.identities, strict=True)
        parts = ((side_problem(problem, side), identity) for side, identity in pairs)
        proved = np.array([lower_bound(own, identity, own.occurring) for own, identity in parts])
    require(
        (lemma.bounds <= proved) & np.isfinite(lemma.bounds), "a variable's bound is not proved"
    )
    floors = side_bounds(table)
    np.maximum.at(floors, sides, lemma.bounds)
    return Box(floors[: len(table)], 0.0 - floors[len(table) :])


def side_bounds(table: Variables) -> Floats:
    """The lower bounds of x, and then of -x."""
    return np.append(table.lower, -table.upper)


def side_problem(problem: Problem, side: int) -> Problem:
    is_upper, variable = divmod(side, len(problem.variables))
    x = problem.x[variable]
    return replace(problem, objective=-x if is_upper else x)


@quietly
def linear_bounds(problem: Problem, lemma: LinearNarrowing) -> Floats:
    """What the weights prove of each side; -inf where they prove nothing.

    A side is at least its remainder. Rounding leaves tiny terms there in variables with no bound.
    At a feasible point, let M be the largest size of those variables. If each of their sides is at
    least -a - M / 2, then M <= 2 a, which bounds the tiny terms.
    """
    table, sides, count = problem.variables, lemma.sides, len(lemma.sides)
    terms = _remainders(problem, lemma)
    lows, _ = term_ranges(terms, table.lower, table.upper)
    is_open, last = np.isinf(lows), mono.with_width(terms.monomials, 1)[:, -1]
    floors = Enclosure.exact(np.where(is_open, 0.0, lows)).sum_by(terms.owners, count).lower
    sizes = Enclosure.exact(terms.coefficients.magnitude * is_open)
    slopes = sizes.sum_by(terms.owners, count).upper
    usable = np.isfinite(floors) & (slopes <= 0.5)
    usable[terms.owners[is_open & (mono.degrees(terms.monomials) != 1)]] = False
    while True:
        known = side_bounds(table)
        np.maximum.at(known, sides[usable], floors[usable])
        is_held = np.isfinite(known.reshape(2, -1).min(axis=0))
        failing = terms.owners[is_open & usable[terms.owners] & ~is_held[last]]
        if not len(failing):
            break
        usable[failing] = False
    involved: Ints = last[is_open & usable[terms.owners]]
    reach = Enclosure.exact(2 * (-known.reshape(2, -1)[:, involved]).max(initial=0))
    proved = (Enclosure.exact(floors) - Enclosure.exact(slopes) * reach).lower
    return np.where(usable, proved, -np.inf)


def _remainders(problem: Problem, lemma: LinearNarrowing) -> Terms:
    """Each side, less its combination of the constraints."""
    count, constraints = len(lemma.sides), Factored.concatenate(problem.parts[1:])
    same = lemma.owners.shape == lemma.constraints.shape == lemma.weights.shape
    require(same, "each weight needs a side and a constraint")
    require_within(lemma.owners, 0, count)
    require_within(lemma.constraints, 0, constraints.size)
    is_equality = lemma.constraints >= problem.inequalities.size
    require(is_equality | (lemma.weights >= 0), "an inequality has a negative weight")
    used = constraints.take(lemma.constraints).expanded
    is_upper, variables = np.divmod(lemma.sides, len(problem.variables))
    weighted = used.coefficients * Enclosure.exact(-lemma.weights[used.owners])
    return Terms.collect(
        count,
        np.append(np.arange(count), lemma.owners[used.owners]),
        mono.concatenate([variables[:, None], used.monomials]),
        Enclosure.concatenate([Enclosure.exact(1.0 - 2 * is_upper), weighted]),
    )
