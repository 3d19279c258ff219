"""Bounds on the variables that follow from the constraints, rounded outward.

Each constraint g >= 0 is a sum of parts: a x^2 + b x for one variable x, or any other single term.
If the other parts are at most U over the current box, this part is at least -U. That covers
linear bounds, balls, spheres and equalities that define a variable.
"""

import numpy as np

from momentsos.algebra import Domain, Factored
from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import term_ranges
from momentsos.algebra.table import is_two_valued
from momentsos.arrays import Bools, Floats, Ints, max_by, sum_by
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Box
from momentsos.rigorous.enclosure import UNDERFLOW, Enclosure, gamma, quietly

_TIGHTENING_ROUNDS = 8
_LONGEST_FACTOR, _MANY_TERMS = 30, 20_000
_WORK_LIMIT = 10_000_000
"""Term visits. A chain of definitions takes a round for each link."""


@quietly
def implied_box(problem: Problem) -> Box | None:
    """A box around all feasible points, or None if that shows that there are none."""
    is_long = [part.terms.counts > _LONGEST_FACTOR for part in problem.parts[1:]]
    if (
        sum(p.terms.counts @ own for p, own in zip(problem.parts[1:], is_long, strict=True))
        > _MANY_TERMS
    ):
        # Long constraints cost much and tell little, where the short ones give a whole box.
        short = problem.inequalities[~is_long[0]], problem.equalities[~is_long[1]]
        box = _propagated(Problem(problem.sense, problem.objective, *short))
        if box is None or np.isfinite(box.upper - box.lower)[problem.occurring].all():
            return box
    return _propagated(problem)


def _propagated(problem: Problem) -> Box | None:
    variables = problem.variables
    lower, upper = variables.lower, variables.upper
    if (lower > upper).any():
        return None
    if not problem.inequalities.size and not problem.equalities.size:
        return Box(lower, upper)
    parts, real = _Parts(problem), ~is_two_valued(variables.domains)
    is_integer = variables.domains == Domain.INTEGER
    for done in range(
        max(_TIGHTENING_ROUNDS, _WORK_LIMIT // (len(parts.terms) + len(parts.forms) + 2000))
    ):
        implied = parts.tighten(lower, upper)
        if implied is None or (implied.lower > implied.upper).any():
            return None
        new_lower = np.select([is_integer, real], [np.ceil(implied.lower), implied.lower], lower)
        new_upper = np.select([is_integer, real], [np.floor(implied.upper), implied.upper], upper)
        if (new_lower > new_upper).any():
            return None
        newly_finite = np.isinf([lower, upper]).sum() > np.isinf([new_lower, new_upper]).sum()
        narrower = (new_upper - new_lower < 0.9 * (upper - lower)).any()
        lower, upper = new_lower, new_upper
        if not (newly_finite or (narrower and done < _TIGHTENING_ROUNDS)):
            break
    return Box(lower, upper)


def _with_short_factors_expanded(constraints: Factored) -> Factored:
    """A long factor is only bounded as a whole: its many terms would each cost, and tell little."""
    terms, count = constraints.terms, len(constraints.variables)
    is_long = np.concatenate([np.zeros(count), constraints.forms.counts, [0]]) > _LONGEST_FACTOR
    has_long = np.bincount(terms.owners[is_long[terms.monomials].any(axis=1)], minlength=terms.size)
    if not has_long.any():
        return constraints.with_terms(constraints.simplified)
    short, long = (constraints.take(np.flatnonzero(own)) for own in (has_long == 0, has_long))
    return Factored.concatenate([short.with_terms(short.simplified), long])


class _Parts:
    def __init__(self, problem: Problem) -> None:
        inequalities, equalities = map(_with_short_factors_expanded, problem.parts[1:])
        negated = equalities.with_terms(-equalities.terms)
        whole = Factored.concatenate([inequalities, equalities, negated])
        self.terms = terms = whole.terms
        self.forms, count = whole.forms, len(problem.variables)
        self.form_sizes = np.abs(self.forms.coefficients.mid) + self.forms.coefficients.radius
        rows = mono.with_width(terms.monomials, max(terms.degree, 1))
        last, degrees = rows[:, -1], mono.degrees(rows)
        pure = ((rows == last[:, None]) | (rows == mono.PAD)).all(axis=1)
        pure &= (degrees > 0) & (last < count)
        shared = pure & (degrees <= 2)
        keys = np.where(shared, terms.owners * count + last, -1 - np.arange(len(terms)))
        _, first, self.of_term = np.unique(keys, return_index=True, return_inverse=True)
        self.count, self.owners, self.variables = len(first), terms.owners[first], last[first]

        def coefficients(chosen: Bools) -> Enclosure:
            return terms.coefficients[chosen].sum_by(self.of_term[chosen], self.count)

        # A part is lead * x^power + slope * x.
        self.slope = coefficients(pure & (degrees == 1))
        self.lead = coefficients(pure & (degrees % 2 == 0))
        self.power = max_by(self.of_term, np.where(pure, degrees, 0.0), self.count)
        self.rising = (self.power == 1) & (self.slope.lower > 0)
        self.falling = (self.power == 1) & (self.slope.upper < 0)
        self.concave = self.lead.upper < 0
        self.vertex = self.slope / (self.lead * Enclosure.exact(-2.0))
        peak = (self.vertex * self.slope * Enclosure.exact(0.5)).upper
        self.peak = np.where(self.concave, peak, np.inf)

    def tighten(self, lower: Floats, upper: Floats) -> Box | None:
        forms, farthest = self.forms, np.append(np.maximum(-lower, upper), 1.0)
        sizes = self.form_sizes * farthest[mono.with_width(forms.monomials, 1)[:, 0]] + UNDERFLOW
        sizes = sum_by(forms.owners, sizes, forms.size) * (1 + gamma(len(lower) + 2))
        _, tops = term_ranges(self.terms, np.append(lower, -sizes), np.append(upper, sizes))
        tops = np.minimum(Enclosure.exact(tops).sum_by(self.of_term, self.count).upper, self.peak)
        infinite = np.isinf(tops)
        finite_tops = Enclosure.exact(np.where(infinite, 0.0, tops))
        totals = finite_tops.sum_by(self.owners, self.terms.size)
        infinite_counts = np.bincount(self.owners[infinite], minlength=self.terms.size)
        if ((totals.upper < 0) & (infinite_counts == 0)).any():
            return None
        others = (totals[self.owners] - finite_tops).upper
        usable = (infinite_counts[self.owners] == infinite) & np.isfinite(others)

        room = Enclosure.exact(others)
        crossing = -room / self.slope
        reach = _root_above(((room + Enclosure.exact(self.peak)) / -self.lead).upper, self.power)
        ball = self.vertex + Enclosure(np.zeros(self.count), reach)
        below = np.where(self.concave, ball.lower, np.where(self.rising, crossing.lower, -np.inf))
        above = np.where(self.concave, ball.upper, np.where(self.falling, crossing.upper, np.inf))
        usable &= self.power > 0
        return Box(
            _largest(lower, self.variables[usable], below[usable]),
            0.0 - _largest(-upper, self.variables[usable], -above[usable]),
        )


def _largest(current: Floats, positions: Ints, candidates: Floats) -> Floats:
    return np.maximum(current, max_by(positions, candidates, len(current), initial=-np.inf))


def _root_above(values: Floats, powers: Floats) -> Floats:
    values = np.maximum(values, 0.0)
    root = np.sqrt(values)
    squared = (Enclosure.exact(root) * Enclosure.exact(root)).lower
    root = np.where(squared >= values, root, np.nextafter(root, np.inf))
    # The margin is thousands of times the error of any pow().
    return np.where(powers == 2, root, values ** (1 / powers) * (1 + 1e-12))
