"""A box for the variables: by propagation, and by linear programs for what that leaves open."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import monomial_ranges
from momentsos.arrays import Floats, Ints
from momentsos.model.linear_programs import row_multipliers
from momentsos.model.problem import Problem
from momentsos.proof.lemmas import Box, LinearBoundTightening
from momentsos.proof.lemmas.bound_tightening import side_bounds
from momentsos.proof.lemmas.propagation import implied_box
from momentsos.rigorous.enclosure import quietly
from momentsos.runtime.budget import OutOfTimeError, checkpoint

_NARROWEST = 1e-9
"""Relative to its ends, a box narrower than this is mostly rounding error."""
_MOST_WORK = 3e6
"""Programs, times their entries plus the fixed cost of each."""
_FIXED_COST = 3000
_MOST_SECONDS_EACH = 1.0
"""HiGHS cannot be interrupted, so it is stopped after this long."""


@quietly
def propose_box(problem: Problem) -> Box | None:
    """The implied box, wider on the sides that are nearly, but not exactly, a single point."""
    if (box := implied_box(problem)) is None:
        return None
    room = _NARROWEST * np.maximum(np.abs(box.lower), np.abs(box.upper))
    room = np.where((box.lower < box.upper) & (box.upper - box.lower < room), room, 0.0)
    return Box(box.lower - room, box.upper + room)


def propose_linear_tightening(problem: Problem) -> LinearBoundTightening | None:
    """Bounds for the open sides. A nonlinear monomial with a finite range is one more unknown."""
    table = problem.variables
    count = len(table)
    sides = np.flatnonzero(np.isinf(side_bounds(table)))
    if not len(sides):
        return None
    terms = problem.constraints.simplified
    is_usable = terms.degrees > 0
    is_usable[terms.owners[(terms.monomials >= count).any(axis=1)]] = False
    terms = terms.where(is_usable[terms.owners])
    is_open = np.isinf(monomial_ranges(terms.monomials, table.lower, table.upper)).any(axis=0)
    is_usable[terms.owners[is_open & (mono.degrees(terms.monomials) > 1)]] = False
    rows = np.flatnonzero(is_usable & (terms.counts > 1))
    terms = terms.take(rows)
    sides = sides[np.isin(sides % count, terms.monomials)]
    if not 0 < len(sides) * (len(terms) + _FIXED_COST) <= _MOST_WORK:
        return None
    monomials, columns = mono.unique(terms.monomials)
    matrix = sparse.csr_array((terms.coefficients.mid, (terms.owners, columns)))
    ranges = np.column_stack(monomial_ranges(monomials, table.lower, table.upper))
    program = matrix, np.zeros(len(rows)), problem.ceilings[rows] == 0, ranges
    weights = np.zeros((len(sides), len(rows)))
    with suppress(OutOfTimeError):  # the programs that were solved still count
        for place, column in enumerate(mono.find(monomials, sides[:, None] % count)):
            checkpoint()
            cost = np.eye(1, len(monomials), column)[0] * (1.0 if sides[place] < count else -1.0)
            _, weights[place] = row_multipliers(cost, *program, _MOST_SECONDS_EACH)
    is_proved = np.isfinite(_lemma(problem, sides, weights, rows).bounds)
    return _lemma(problem, sides[is_proved], weights[is_proved], rows) if is_proved.any() else None


def _lemma(problem: Problem, sides: Ints, weights: Floats, rows: Ints) -> LinearBoundTightening:
    """With the bounds that the weights prove."""
    owners, places = np.array(np.nonzero(weights), dtype=np.int64)
    unproved = np.zeros(len(sides))
    lemma = LinearBoundTightening(sides, unproved, owners, rows[places], weights[owners, places])
    return replace(lemma, bounds=lemma.proved_bounds(problem))
