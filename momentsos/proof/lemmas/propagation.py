"""The box that follows from the constraints by propagation, rounded outward.

Each constraint g >= 0 is a sum of parts: a x^2 + b x for one variable x, or any other single term.
If the other parts are at most U over the current box, this part is at least -U. That covers
linear bounds, balls, spheres and equalities that define a variable.
"""

from dataclasses import dataclass, replace
from typing import Any, assert_never
from weakref import WeakKeyDictionary

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import term_ranges
from momentsos.arrays import Bools, Floats, max_by
from momentsos.model.constraints import Kind
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Consequence, Lemma
from momentsos.proof.lemmas.constraints import rearranged
from momentsos.proof.remainder import symbol_ranges
from momentsos.proof.schema import Ends, require
from momentsos.rigorous.enclosure import Enclosure, quietly
from momentsos.runtime.budget import checkpoint
from momentsos.runtime.memo import recalled

# A checker has to find a box at least as small as the one in a file, so these must not shrink.
_TIGHTENING_ROUNDS = 8
"""After these, only a side that has become finite leads to another round."""
_ENOUGH_SHRINKING = 0.9
"""A round that leaves every width above this share of what it was is the last."""
_WORK_LIMIT = 10_000_000
"""Term visits. A chain of definitions takes a round for each link."""
_ROUND_OVERHEAD = 2000
"""What a round costs besides its terms, in term visits."""
_LONGEST_FACTOR = 30
"""A factor or a constraint with more terms is long: its terms would each cost, and tell little."""
_MANY_TERMS = 20_000
"""With more terms than this in long constraints, the short ones are tried alone first."""
_SECONDS_PER_TERM = 1e-6
_BYTES_PER_TERM = 300
"""What one round takes."""


@dataclass(frozen=True)
class Box(Lemma, stored_as="Box"):
    """Every feasible point lies within these bounds."""

    lower: Ends
    upper: Ends

    def apply(self, problem: Problem) -> Consequence:
        """Declare the bounds, once propagation has found a box within them."""
        old = problem.variables
        require(self.lower.shape == self.upper.shape == old.lower.shape, "a box has the wrong size")
        if implied := implied_box(problem):
            contains = (self.lower <= implied.lower) & (self.upper >= implied.upper)
            require(contains, "a box does not follow from the constraints")
        return Consequence(problem.redeclared(replace(old, lower=self.lower, upper=self.upper)))


# A box is first proposed and then checked, and one propagation serves both.
_known: WeakKeyDictionary[Problem, Box | None] = WeakKeyDictionary()


def implied_box(problem: Problem) -> Box | None:
    """A box around all feasible points, or None if that shows that there are none."""
    if problem not in _known:
        _known[problem] = recalled(
            lambda: [implied_box, _inputs(problem)], lambda: _short_constraints_first(problem)
        )
    return _known[problem]


def _inputs(problem: Problem) -> list[Any]:
    """All that propagation reads."""
    table = problem.variables
    numbers = [group.polynomials.content for group in problem.groups()]
    return [table.domains, table.lower, table.upper, problem.occurring, numbers]


@quietly
def _short_constraints_first(problem: Problem) -> Box | None:
    lengths = {group.kind: group.polynomials.terms.counts for group in problem.groups()}
    if sum(counts[counts > _LONGEST_FACTOR].sum() for counts in lengths.values()) > _MANY_TERMS:
        short = {kind: np.flatnonzero(lengths[kind] <= _LONGEST_FACTOR) for kind in lengths}
        box = _propagated(rearranged(problem, short, {}).problem)
        if box is None or np.isfinite(box.upper - box.lower)[problem.occurring].all():
            return box
    return _propagated(problem)


def _propagated(problem: Problem) -> Box | None:
    table = problem.variables
    box = Box(table.lower, table.upper)
    if (box.lower > box.upper).any():
        return None
    if not problem.constraint_count:
        return box
    parts = _Parts(_nonnegative(problem))
    cases = [table.is_integer, table.is_real]
    for done in range(max(_TIGHTENING_ROUNDS, _WORK_LIMIT // (parts.work + _ROUND_OVERHEAD))):
        checkpoint(_SECONDS_PER_TERM * parts.work)
        implied = parts.tighten(box)
        if implied is None or (implied.lower > implied.upper).any():
            return None
        lower = np.select(cases, [np.ceil(implied.lower), implied.lower], box.lower)
        upper = np.select(cases, [np.floor(implied.upper), implied.upper], box.upper)
        if (lower > upper).any():
            return None
        has_new_side = np.isinf([box.lower, box.upper]).sum() > np.isinf([lower, upper]).sum()
        is_narrower = (upper - lower < _ENOUGH_SHRINKING * (box.upper - box.lower)).any()
        box = Box(lower, upper)
        if not (has_new_side or (is_narrower and done < _TIGHTENING_ROUNDS)):
            break
    return box


def _nonnegative(problem: Problem) -> Factored:
    """Polynomials that the constraints make nonnegative."""
    found = []
    for group in problem.groups():
        polynomials = _with_short_factors_expanded(group.polynomials)
        match group.kind:
            case Kind.INEQUALITY:
                found += [polynomials]
            case Kind.EQUALITY:
                found += [polynomials, polynomials.with_terms(-polynomials.terms)]
            case _:
                assert_never(group.kind)
    return Factored.concatenate(found)


def _with_short_factors_expanded(constraints: Factored) -> Factored:
    """A long factor is only bounded as a whole."""
    terms = constraints.terms
    lengths = np.concatenate([np.ones(len(constraints.variables)), constraints.forms.counts, [0]])
    is_long = (lengths > _LONGEST_FACTOR)[terms.monomials].any(axis=1)
    has_long = np.bincount(terms.owners[is_long], minlength=terms.size) > 0
    if not has_long.any():
        return constraints.with_terms(constraints.simplified)
    short, long = (constraints.take(np.flatnonzero(chosen)) for chosen in (~has_long, has_long))
    return Factored.concatenate([short.with_terms(short.simplified), long])


class _Parts:
    """Nonnegative polynomials, cut into parts. A part is lead * x^power + slope * x, or a term."""

    def __init__(self, polynomials: Factored) -> None:
        self.polynomials = polynomials
        terms = polynomials.terms
        self.work = len(terms) + len(polynomials.forms)
        checkpoint(2 * _SECONDS_PER_TERM * self.work, _BYTES_PER_TERM * self.work, "propagation")
        count = len(polynomials.variables)
        rows = mono.with_width(terms.monomials, max(terms.degree, 1))
        last = rows[:, -1]
        degrees = mono.degrees(rows)
        is_pure = ((rows == last[:, None]) | (rows == mono.PAD)).all(axis=1)
        is_pure &= (degrees > 0) & (last < count)
        is_shared = is_pure & (degrees <= 2)
        keys = np.where(is_shared, terms.owners * count + last, -1 - np.arange(len(terms)))
        _, first, self.of_term = np.unique(keys, return_index=True, return_inverse=True)
        self.count = len(first)
        self.owners = terms.owners[first]
        self.variables = last[first]

        def coefficients(chosen: Bools) -> Enclosure:
            return terms.coefficients[chosen].sum_by(self.of_term[chosen], self.count)

        self.slope = coefficients(is_pure & (degrees == 1))
        self.lead = coefficients(is_pure & (degrees % 2 == 0))
        self.power = max_by(self.of_term, np.where(is_pure, degrees, 0.0), self.count)
        self.rising = (self.power == 1) & (self.slope.lower > 0)
        self.falling = (self.power == 1) & (self.slope.upper < 0)
        self.concave = self.lead.upper < 0
        self.vertex = self.slope / (self.lead * Enclosure.exact(-2.0))
        peak = (self.vertex * self.slope * Enclosure.exact(0.5)).upper
        self.peak = np.where(self.concave, peak, np.inf)

    def tighten(self, box: Box) -> Box | None:
        """One round. None if some polynomial is negative on the whole box."""
        terms = self.polynomials.terms
        _, tops = term_ranges(terms, *symbol_ranges(self.polynomials, box.lower, box.upper))
        tops = np.minimum(Enclosure.exact(tops).sum_by(self.of_term, self.count).upper, self.peak)
        is_infinite = np.isinf(tops)
        finite_tops = Enclosure.exact(np.where(is_infinite, 0.0, tops))
        totals = finite_tops.sum_by(self.owners, terms.size)
        infinite_counts = np.bincount(self.owners[is_infinite], minlength=terms.size)
        if ((totals.upper < 0) & (infinite_counts == 0)).any():
            return None
        others = (totals[self.owners] - finite_tops).upper
        is_usable = infinite_counts[self.owners] == np.where(is_infinite, 1, 0)
        is_usable &= np.isfinite(others) & (self.power > 0)

        room = Enclosure.exact(others)
        crossing = -room / self.slope
        reach = _root_above(((room + Enclosure.exact(self.peak)) / -self.lead).upper, self.power)
        ball = self.vertex + Enclosure(np.zeros(self.count), reach)
        below = np.select([self.concave, self.rising], [ball.lower, crossing.lower], -np.inf)
        above = np.select([self.concave, self.falling], [ball.upper, crossing.upper], np.inf)
        lower, negated_upper = (
            max_by(self.variables[is_usable], ends[is_usable], len(box.lower), initial=-np.inf)
            for ends in (below, -above)
        )
        return Box(np.maximum(box.lower, lower), 0.0 - np.maximum(-box.upper, negated_upper))


def _root_above(values: Floats, powers: Floats) -> Floats:
    values = np.maximum(values, 0.0)
    root = np.sqrt(values)
    squared = (Enclosure.exact(root) * Enclosure.exact(root)).lower
    root = np.where(squared >= values, root, np.nextafter(root, np.inf))
    # The allowance is thousands of times the error of any pow().
    return np.where(powers == 2, root, values ** (1 / powers) * (1 + 1e-12))
