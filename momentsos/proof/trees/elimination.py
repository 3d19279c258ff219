"""The deduction of bucket elimination, or non-serial dynamic programming (Dechter, 1999).

The terms and constraints that hold the first variable are added up as one table, and the least
value over that variable is passed on as a table in the others. The work is exponential in the
treewidth, and not in the number of variables.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra.terms import Terms
from momentsos.arrays import Bools, Floats
from momentsos.model.problem import Problem
from momentsos.proof.schema import Indices, InvalidCertificateError, Limit, require
from momentsos.proof.trees.cases import Case, Deduction
from momentsos.proof.trees.elimination_grids import Bucket, Grid, Order, Ordered, bucket_of
from momentsos.proof.trees.elimination_tables import Axes, Scope, Table, added, tabulated
from momentsos.proof.trees.lifting import Lifting
from momentsos.rigorous.enclosure import Enclosure

MOST_ENTRIES = 2**25
"""In one table."""
MOST_AXES = 60
"""Of one table. Those of one point do not add to its entries."""
MOST_WORK = 2**32
"""The entries of each bucket's sum, times the tables that it adds up, over all buckets."""


@dataclass(frozen=True)
class Buckets(Deduction, stored_as="Buckets"):
    """Minimising the variables out in this order leaves at least `bound`.

    Each variable that occurs is fixed by the case, or is in the order and has finitely many values.
    """

    order: Indices
    sizes: Indices
    """The order is cut into groups of so many variables, each of which makes one axis."""
    bound: Limit

    def apply(self, lifting: Lifting, case: Case) -> Case:
        """Raise the floor."""
        proved = minimum(lifting, case, Order(self.order, self.sizes)).bound
        require(self.bound <= proved, "elimination does not give its bound")
        return case.at_least(self.bound)


class Minimum(NamedTuple):
    """What elimination finds on a case."""

    bound: float
    """Proved. Infinity says that no point is feasible."""
    error: float
    """How much of it was given up for rounding errors and for the coefficients' radii."""
    point: Floats | None
    """The minimiser. It violates no constraint by more than such errors."""


_latest = WeakKeyDictionary[Lifting, tuple[tuple[bytes, ...], Minimum]]()
"""A search finds a minimum and then has its deduction checked, which would double the work."""


def minimum(lifting: Lifting, case: Case, order: Order) -> Minimum:
    """Raises InvalidCertificateError if the order does not suit the case, or passes a limit."""
    key = tuple(array.tobytes() for array in (case.lower, case.upper, *order))
    latest = _latest.get(lifting)
    if latest is None or latest[0] != key:
        found = _minimum(lifting.problem, Grid.of(lifting, case), order)
        latest = _latest[lifting] = key, found
    return latest[1]


def expanded_terms(problem: Problem) -> Terms:
    """The objective and then the constraints, multiplied out."""
    return Factored.concatenate([flat.untraced for flat in problem.polynomials()]).expanded


def _minimum(problem: Problem, grid: Grid, order: Order) -> Minimum:
    if not grid.counts.all():
        return Minimum(math.inf, 0.0, None)
    ordered = Ordered.of(expanded_terms(problem), problem.ceilings, grid, order)
    axes = ordered.axes
    if not all(axes.counts):
        return Minimum(math.inf, 0.0, None)
    _require_affordable(ordered)
    least, choices = _eliminated(ordered.buckets, axes)
    if least == math.inf:
        return Minimum(math.inf, 0.0, None)
    point = np.where(np.isfinite(grid.first), grid.first, 0.0)
    point[ordered.variables] = _minimiser(choices, axes)
    bound = (Enclosure.exact(least) - Enclosure.exact(ordered.error)).lower
    return Minimum(float(bound), ordered.error, point)


def _require_affordable(ordered: Ordered) -> None:
    work = 0.0
    for scope, written, passed in ordered.scopes():
        entries = math.prod(ordered.axes.counts[axis] for axis in scope)
        work += entries * max(1, len(written) + passed)
        if entries > MOST_ENTRIES or len(scope) > MOST_AXES or work > MOST_WORK:
            raise InvalidCertificateError("the tables of an elimination are too large")


def _eliminated(buckets: list[Bucket], axes: Axes) -> tuple[float, list[tuple[Scope, Bools]]]:
    """The least cost, and for each axis that occurs, where its point is a best one.

    A rounded sum never falls as an operand rises, so that is the least of the costs that the same
    additions would give at each point.
    """
    passed: list[list[Table]] = [[] for _ in buckets]
    choices = []
    for axis, bucket in enumerate(buckets[:-1]):
        if passed[axis] or bucket.polynomials:
            scope, values = _total(bucket, passed[axis], axes)
            least = np.asarray(values.min(axis=0))
            choices.append((scope, values == least))
            passed[bucket_of(scope[1:])].append(Table(scope[1:], least))
            passed[axis].clear()
    passed[-1].append(Table((), np.zeros(())))
    return float(_total(buckets[-1], passed[-1], axes).values), choices


def _total(bucket: Bucket, passed: list[Table], axes: Axes) -> Table:
    """The sum of a bucket's tables. Those passed on are mostly the largest, and come last."""
    passed = sorted(passed, key=lambda table: table.values.size)
    return reduce(partial(added, axes=axes), chain(_tables(bucket, axes), passed))


def _tables(bucket: Bucket, axes: Axes) -> Iterator[Table]:
    for constraint in bucket.constraints:
        yield constraint.table(axes)
    if bucket.objective:
        yield tabulated(bucket.objective, axes)


def _minimiser(choices: list[tuple[Scope, Bools]], axes: Axes) -> list[float]:
    """From the last axis back, each takes a point that is best for those after it."""
    places = [0] * len(axes.counts)
    for (axis, *others), is_best in reversed(choices):
        chosen = tuple(places[other] for other in others)
        places[axis] = int(np.moveaxis(is_best, 0, -1)[chosen].argmax())
    return [axes.values(variable)[places[axis]] for variable, axis in enumerate(axes.owners)]
