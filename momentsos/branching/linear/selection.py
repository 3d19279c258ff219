"""Choosing where to split a node: candidates, their pseudo-costs, and the point of a split."""

import math
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.branching.linear.candidates import fractional, product_errors
from momentsos.branching.linear.policy import POLICY
from momentsos.branching.linear.relaxation import Node
from momentsos.proof.trees.cases import Case, Split
from momentsos.proof.trees.lifting import Lifting
from momentsos.proof.trees.splits import Complementarity, Interval

_LEAST_GAIN_SHARE = 1e-4
"""In a score, a child's gain counts as at least this share of the mean gain."""


class Candidates(NamedTuple):
    """Variables to split."""

    keys: Ints
    """The variable, plus the number of variables if it is its products that are wrong."""
    sizes: Floats
    """For the lower child and the upper, what its gain is taken to be proportional to."""


class Selector:
    """It learns each variable's gain for a unit of its size: its pseudo-costs."""

    def __init__(self, lifting: Lifting) -> None:
        self.lifting = lifting
        self.count = lifting.constant
        self.totals = np.zeros((2 * self.count, 2))
        self.trials = np.zeros((2 * self.count, 2))
        self.root_widths = np.ones(self.count)
        factors = lifting.monomials[self.count + 1 :]
        self.nonlinear = np.unique(factors[factors >= 0])
        """The variables that enter products."""
        self.splittable = np.union1d(self.nonlinear, np.flatnonzero(lifting.steps[: self.count]))

    def note_root(self, case: Case) -> None:
        """Ranges are measured against those of this case."""
        widths = (case.upper - case.lower)[: self.count]
        self.root_widths = np.where((widths > 0) & (widths < math.inf), widths, 1.0)

    def discrete(self, node: Node) -> Candidates:
        """The discrete variables that are fractional."""
        z = node.state.vertex.z
        variables, shares = fractional(self.lifting.steps, self.count, z, POLICY.integrality)
        return Candidates(variables, np.column_stack([shares, 1 - shares]))

    def spatial(self, node: Node) -> tuple[Candidates, float]:
        """The variables of wrong products, and the part of the errors that cuts can remove."""
        lifting = self.lifting
        case = node.case
        point = case.lower, case.upper, node.state.vertex.z
        shares, convex = product_errors(lifting.rows, lifting.monomials, *point, POLICY.least_error)
        return self._by_width(case, shares), convex

    def blind(self, node: Node) -> Candidates:
        """For a node whose program tells nothing: all that can be split."""
        shares = np.zeros(self.count)
        shares[self.splittable] = 1.0
        return self._by_width(node.case, shares)

    def _by_width(self, case: Case, shares: Floats) -> Candidates:
        variables = np.flatnonzero(shares)
        lower = case.lower[variables]
        upper = case.upper[variables]
        widths = upper - lower
        nearest = np.maximum(lower, -upper).clip(min=0)
        can_split = (widths > POLICY.narrowest * nearest) & (nearest < POLICY.farthest)
        relative = np.minimum(widths / self.root_widths[variables], 2.0)
        can_split &= relative > POLICY.narrowest**2
        sizes = (shares[variables] * relative)[can_split]
        sizes = sizes / sizes.max(initial=0.0)
        return Candidates(self.count + variables[can_split], np.column_stack([sizes, sizes]))

    def ranked(self, candidates: Candidates) -> tuple[list[int], Floats, float]:
        """Places from the best down, the expected gains, and the least that a gain counts as."""
        keys = candidates.keys
        trials = self.trials[keys]
        totals = self.totals[keys]
        mean = totals.sum() / trials.sum() if totals.any() else 1.0
        expected = np.where(trials > 0, totals / np.maximum(trials, 1), mean) * candidates.sizes
        least = _LEAST_GAIN_SHARE * mean * candidates.sizes.max()
        scores = (expected + least * candidates.sizes / candidates.sizes.max()).prod(axis=1)
        return np.argsort(-scores, kind="stable").tolist(), expected, least

    def is_reliable(self, key: int) -> bool:
        """Whether both of its pseudo-costs are trusted."""
        return bool(min(self.trials[key]) >= POLICY.reliability)

    def learn(self, key: int, child: int, gain_per_size: float) -> None:
        """Take note of one child's gain."""
        if math.isfinite(gain_per_size):
            self.totals[key, child] += gain_per_size
            self.trials[key, child] += 1

    def split(self, node: Node, key: int) -> tuple[Split, Ints]:
        """The split of a candidate, and the sides that it may move."""
        lifting = self.lifting
        variable = key % self.count
        case = node.case
        lower = float(case.lower[variable])
        upper = float(case.upper[variable])
        value = min(max(float(node.state.vertex.z[variable]), lower), upper)
        sides = np.array([variable, lifting.count + variable])
        if key >= self.count:
            if (product := self._zero_product(node, variable)) is not None:
                factors = lifting.rows.products[product, :2]
                return Complementarity(product), np.append(factors, lifting.count + factors)
            value = _split_point(value, lower, upper)
        if not (step := float(lifting.steps[variable])):
            return Interval(variable, value, value), sides
        offset = step - 1
        value = min(max(value, -2 * POLICY.farthest), 2 * POLICY.farthest)
        below = step * math.floor((value + offset) / step) - offset
        below = min(below, upper - step)
        return Interval(variable, below, below + step), sides

    def _zero_product(self, node: Node, variable: int) -> int | None:
        """A product of this variable that must be zero, while neither factor is."""
        case = node.case
        first, second, column = self.lifting.rows.products.T
        is_zero = (case.lower[column] == 0) & (case.upper[column] == 0)
        if not is_zero.any():
            return None
        z = node.state.vertex.z
        is_zero &= (first == variable) | (second == variable)
        errors = np.where(is_zero, np.abs(z[first] * z[second]), 0.0)
        return int(errors.argmax()) if errors.any() else None


def _split_point(value: float, lower: float, upper: float) -> float:
    """Near the value. Toward a side with no bound, the finite child grows geometrically."""
    if lower == -math.inf and upper == math.inf:
        return value if abs(value) < POLICY.farthest else 0.0
    if upper == math.inf:
        return min(max(2 * value, lower + 3 * max(1.0, abs(lower))), 2 * POLICY.farthest)
    if lower == -math.inf:
        return -_split_point(-value, -upper, math.inf)
    margin = POLICY.least_part * (upper - lower)
    point = value + POLICY.pull * (lower / 2 + upper / 2 - value)
    return min(max(point, lower + margin), upper - margin)
