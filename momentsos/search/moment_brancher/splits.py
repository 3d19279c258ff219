"""Where to split a node, by its moments."""

import math
from dataclasses import dataclass

import numpy as np

from momentsos.algebra import Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Bools, Floats
from momentsos.model.moments import MomentTable, means
from momentsos.model.problem import Problem
from momentsos.proof.derivation import Derivation
from momentsos.proof.trees.splits import Interval
from momentsos.rigorous.enclosure import quietly
from momentsos.search.moment_brancher.policy import POLICY


@dataclass(frozen=True)
class Spread:
    """What a node's moments say of each variable of the tree's problem."""

    lower: Floats
    upper: Floats
    """The node's box after its presolve."""
    means: Floats
    doubts: Floats
    """How far it is from having one allowed value: about its variance on a box of [-1, 1]."""
    is_nonlinear: Bools

    @staticmethod
    @quietly
    def of(derivation: Derivation, moments: MomentTable | None) -> "Spread":
        """With no moments, the means are the box's centre and there are no doubts."""
        frame = derivation.frame
        problem = derivation.problem
        table = frame.user
        count = len(table)
        members = problem.occurring[:, None]
        point = np.zeros(len(frame.working))
        variances = np.zeros(len(frame.working))
        if moments is not None:
            point[members[:, 0]] = np.nan_to_num(moments.of(members))
            squares = moments.of(mono.multiply(members, members, frame.working.domains))
            variances[members[:, 0]] = np.nan_to_num(squares - point[members[:, 0]] ** 2)
        for step in reversed(frame.steps):
            point = step.back(point)
        point = point[:count]
        lower, upper = _box(derivation)
        is_nonlinear = _is_nonlinear(problem)[:count]
        doubts = np.where(is_nonlinear | ~table.is_real, variances[:count], 0.0)
        defined = np.flatnonzero(frame.is_determined[:count] & ~table.is_real & (lower < upper))
        if moments is not None and len(defined):
            x = derivation.original.x[defined]
            seconds = np.nan_to_num(means(moments, frame.to_working(x * x)))
            doubts[defined] = 4 * (seconds - point[defined] ** 2) / (upper - lower)[defined] ** 2
        fractions = np.where(table.is_integer, point % 1, 0.0)
        doubts = doubts.clip(min=0) + 4 * POLICY.fraction_weight * fractions * (1 - fractions)
        return Spread(lower, upper, point, np.nan_to_num(doubts), is_nonlinear)

    @property
    def is_point(self) -> bool:
        """Whether the moments are those of one point, which a split would not cut off."""
        return bool(self.doubts.max(initial=0) < POLICY.least_variance)


def _box(derivation: Derivation) -> tuple[Floats, Floats]:
    table = derivation.frame.user
    lower, upper = derivation.frame.box
    lower = np.fmax(table.lower, np.where(table.is_integer, lower.round(), lower))
    upper = np.fmin(table.upper, np.where(table.is_integer, upper.round(), upper))
    is_free = table.is_two_valued
    return np.where(is_free, table.lower, lower), np.where(is_free, table.upper, upper)


def _is_nonlinear(problem: Problem) -> Bools:
    terms = Terms.concatenate([flat.simplified for flat in problem.polynomials()])
    factors = [flat.forms.monomials.ravel() for flat in problem.polynomials()]
    symbols = np.concatenate([terms.monomials[mono.degrees(terms.monomials) > 1].ravel(), *factors])
    return np.isin(np.arange(len(problem.variables)), symbols)


@quietly
def best_split(problem: Problem, spread: Spread, *, has_bound: bool) -> Interval | None:
    """At the mean of the variable with the most doubt, or else in the middle of the widest.

    Without a bound on the node, an open side is closed first. None if all is as narrow as can be.
    """
    table = problem.variables
    widths = spread.upper - spread.lower
    ends = np.abs([spread.lower, spread.upper])
    sizes = np.where(np.isfinite(ends), ends, 0.0).max(axis=0)
    is_open = np.isinf(widths)
    can_split = np.isin(np.arange(len(table)), problem.occurring)
    can_split &= np.where(is_open, sizes < POLICY.farthest, widths > POLICY.narrowest * sizes)
    can_split &= spread.is_nonlinear | ~table.is_real
    if not can_split.any():
        return None
    if not has_bound and (can_split & is_open).any():
        scores = np.where(is_open, 1 / (1 + sizes) + np.isinf(ends).all(axis=0), 0.0)
    elif spread.doubts[can_split].max() >= POLICY.least_variance:
        scores = spread.doubts
    else:
        whole = table.upper - table.lower
        scores = widths / np.where(np.isfinite(whole), whole, 1 + sizes)
    variable = int(np.where(can_split, scores, -1.0).argmax())
    lower = float(spread.lower[variable])
    upper = float(spread.upper[variable])
    if table.is_two_valued[variable]:
        return Interval(variable, lower, upper)
    mean = float(spread.means[variable])
    if is_open[variable]:
        place = _far_place(lower, upper, mean)
    elif table.is_integer[variable] and not spread.is_point:
        place = mean
    else:
        margin = (0.5 if spread.is_point else POLICY.least_share) * (upper - lower)
        place = min(max(mean, lower + margin), upper - margin)
    if table.is_real[variable]:
        return Interval(variable, place, place)
    below = min(max(float(math.floor(place)), lower), upper - 1)
    return Interval(variable, below, below + 1)


def _far_place(lower: float, upper: float, mean: float) -> float:
    """Well beyond the mean, where the cost may be high enough to prune all that is farther."""
    mean = min(max(mean, lower, -POLICY.farthest), upper, POLICY.farthest)
    step = POLICY.reach * max(1.0, abs(mean))
    return mean + step if upper == math.inf else mean - step
