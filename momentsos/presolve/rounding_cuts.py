"""Mixed-integer rounding cuts that a fractional point violates (Marchand and Wolsey, 2001).

Weights w on the linear rows g give the equation a'x + w's = b, in which s = g(x) are the slacks.
Each variable is measured from its nearer bound, as z >= 0. With f the fractional part of b, the
split is whether p'z <= floor(b), where p is a rounded down if its fractional part is at most f, and
up otherwise. Rows of the inverse of a basis give Gomory's mixed-integer cuts.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.model.problem import Problem
from momentsos.presolve.disjunctions import LinearRows, Splits, as_matrix
from momentsos.presolve.optional import optional
from momentsos.proof.derivation import Derivation
from momentsos.rigorous.enclosure import quietly
from momentsos.runtime.budget import checkpoint


@dataclass(frozen=True)
class RoundingPolicy:
    """The numbers that decide which cuts are tried and kept."""

    most_cuts: int = 50
    """In one round. Three times as many candidates are worked out."""
    most_starts: int = 150
    """Rows from which an aggregation begins, the tightest first."""
    longest_aggregation: int = 5
    """Rows, besides variable bounds."""
    most_divisors: int = 8
    """Coefficients of fractional integers by which a sum is divided, each also halved twice."""
    least_fraction: float = 0.02
    """How far b must be from a whole number."""
    least_efficacy: float = 1e-3
    """The distance of the point from a cut."""
    most_parallelism: float = 0.95
    """The cosine between two cuts that are kept."""
    least_share: float = 1e-7
    """Of a cut's largest coefficient, for its others."""
    noise: float = 1e-11
    """Up to this share of its parts, a sum has cancelled."""
    tolerance: float = 1e-6
    """A variable this near to a bound, or to a whole number, is at it."""


POLICY = RoundingPolicy()


@dataclass(frozen=True)
class _Rounding:
    efficacy: float
    weights: Floats
    """Already divided."""
    split: Floats
    fraction: float


@optional
@quietly
def with_rounding_cuts(
    derivation: Derivation, point: Floats, weights: Floats | None = None
) -> Derivation:
    """With cuts that the point violates, after the other inequalities.

    The point begins with a value for each variable. Each row of `weights` is a candidate, with a
    weight of either sign for each row of `Problem.constraints`; nonlinear ones are left out.
    """
    problem = derivation.problem
    table = problem.variables
    point = point[: len(table)].clip(table.lower, table.upper)
    if not (np.abs(point - point.round())[~table.is_real] > POLICY.tolerance).any():
        return derivation
    separator = _Separator(problem, point)
    given: Floats | list[Floats] = [] if weights is None else weights[:, separator.linear.rows]
    found = [*filter(None, map(separator.rounded, given)), *separator.aggregations()]
    if not found:
        return derivation
    found.sort(key=lambda rounding: -rounding.efficacy)
    splits = _splits(separator.linear, found[: 3 * POLICY.most_cuts])
    cuts, is_proved = splits.cuts(
        problem, lambda _, variable: separator.signs[variable] < 0, POLICY.least_share
    )
    proved = np.flatnonzero(is_proved)
    chosen = proved[_selected(as_matrix(cuts.take(proved), len(table)), point)]
    if len(chosen):
        return derivation.then(splits.lemma(np.arange(problem.inequalities.size), cuts, chosen))
    return derivation


class _Separator:
    """The linear rows as seen from one point."""

    def __init__(self, problem: Problem, point: Floats) -> None:
        table = problem.variables
        self.linear = LinearRows.of(problem)
        matrix = self.linear.matrix
        self.columns = matrix.T.tocsr()
        self.sizes = abs(self.columns)
        self.is_whole = ~table.is_real
        self.signs = np.where(table.upper - point < point - table.lower, -1.0, 1.0)
        ends = np.where(self.signs < 0, table.upper, table.lower)
        self.is_free = np.isinf(ends)
        self.ends = np.where(self.is_free, 0.0, np.where(self.is_whole, ends.round(), ends))
        self.z = self.signs * (point - self.ends)
        slacks = (matrix @ point + self.linear.constants).clip(min=0)
        self.slacks = np.where(self.linear.is_equality, 0.0, slacks)
        self.lengths = np.diff(matrix.indptr)
        self.gaps = self.slacks / np.sqrt(matrix.multiply(matrix).sum(axis=1))
        self.room = np.where(self.is_whole, 0.0, np.where(self.is_free, np.inf, self.z))
        """How far each real variable is from its nearest bound, simple or variable."""
        whole_counts = (matrix != 0) @ self.is_whole.astype(np.int64)
        self.is_variable_bound = (self.lengths == 2) & (whole_counts == 1)
        self.substitutions = self._substitutions()

    def _substitutions(self) -> sparse.csr_array:
        """For each real that is as near to a variable bound, such as x <= M b, as to a simple one:
        the weight on that row which takes a unit of it out of a sum."""
        rows = np.flatnonzero(self.is_variable_bound)
        entries = self.linear.matrix[rows].tocoo()
        owners = rows[entries.row]
        distances = self.slacks[owners] / np.abs(entries.data)
        is_near = distances <= self.room[entries.col] + POLICY.tolerance
        near = np.flatnonzero(is_near & ~self.is_whole[entries.col])
        near = near[np.argsort(distances[near], kind="stable")]
        variables, first = np.unique(entries.col[near], return_index=True)
        best = near[first]
        self.room[variables] = distances[best]
        weights = -1 / entries.data[best], (owners[best], variables)
        return sparse.csr_array(weights, shape=self.linear.matrix.shape)

    def _summed(self, weights: Floats) -> Floats:
        """The coefficients of the weighted rows, with no trace of what has cancelled."""
        total = self.columns @ weights
        return np.where(np.abs(total) > POLICY.noise * (self.sizes @ np.abs(weights)), total, 0.0)

    def aggregations(self) -> Iterator[_Rounding]:
        """From each tight row, cancel reals that are far from their bounds until a cut shows."""
        is_usable = (self.lengths > 1) & ~self.is_variable_bound
        is_inside = (self.z > POLICY.tolerance) | self.is_free
        starts = np.flatnonzero(is_usable & (self.sizes.T @ is_inside > 0))
        for start in starts[np.argsort(self.gaps[starts], kind="stable")[: POLICY.most_starts]]:
            weights = np.zeros(len(is_usable))
            weights[start] = 1.0
            for _ in range(POLICY.longest_aggregation):
                total = self._summed(weights)
                if rounding := self.rounded(weights + self.substitutions @ total):
                    yield rounding
                    break
                room = np.where(total != 0, self.room, 0.0)
                variable = int(room.argmax())
                entries = slice(*self.columns.indptr[variable : variable + 2])
                rows = self.columns.indices[entries]
                gaps = np.where(is_usable[rows] & (weights[rows] == 0), self.gaps[rows], np.inf)
                if room[variable] <= POLICY.tolerance or np.isinf(gaps).all():
                    break
                best = gaps.argmin()
                weights[rows[best]] = -total[variable] / self.columns.data[entries][best]

    def rounded(self, weights: Floats) -> _Rounding | None:
        """The best of the sum's multiples, if its cut is violated."""
        checkpoint()
        total = self._summed(weights)
        support = np.flatnonzero(total)
        is_whole = self.is_whole[support]
        z = self.z[support]
        a = -(self.signs * total)[support]
        is_inside = is_whole & (np.abs(z) > POLICY.tolerance)
        if not is_inside.any() or (self.is_free[support] & ~is_whole).any():
            return None
        sizes = np.abs(a[is_inside][np.argsort(-np.abs(z - z.round())[is_inside], kind="stable")])
        divisors = np.outer([1, 0.5, 0.25], sizes[: POLICY.most_divisors]).reshape(-1, 1)
        a = a / divisors
        b = (weights @ self.linear.constants + total @ self.ends) / divisors
        f = b % 1
        p = np.where(is_whole, np.ceil(a - f - POLICY.noise), 0.0)
        cuts = np.minimum(p, (a - f * p) / (1 - f))
        paid = -weights.clip(max=0) @ self.slacks / divisors / (1 - f)
        violations = cuts @ z - (np.floor(b) + paid).ravel()
        efficacies = violations / np.sqrt(np.square(cuts).sum(axis=1))
        is_safe = (np.minimum(f, 1 - f).ravel() >= POLICY.least_fraction) & np.isfinite(efficacies)
        best = int(np.where(is_safe, efficacies, 0.0).argmax())
        if not (is_safe[best] and efficacies[best] >= POLICY.least_efficacy):
            return None
        split = np.zeros(len(total) + 1)
        split[support] = -p[best] * self.signs[support]
        split[-1] = np.floor(b[best, 0]) - split[:-1] @ self.ends
        return _Rounding(efficacies[best], weights / divisors[best], split, f[best, 0])


def _splits(linear: LinearRows, roundings: list[_Rounding]) -> Splits:
    """The first case needs the slacks of negative weight, and the second all the other rows."""
    fractions = np.array([rounding.fraction for rounding in roundings])
    weights = np.array([rounding.weights for rounding in roundings]) / (1 - fractions[:, None])
    negative = np.where(linear.is_equality, 0.0, -weights.clip(max=0))
    cases = np.stack([negative, weights + negative], axis=1).reshape(2 * len(roundings), -1)
    return Splits(
        splits=sparse.csr_array(np.array([rounding.split for rounding in roundings])),
        assumed=np.column_stack([np.ones(len(fractions)), fractions / (1 - fractions)]).ravel(),
        weights=sparse.csr_array(cases),
        rows=linear.rows,
    )


def _selected(cuts: sparse.csr_array, point: Floats) -> Ints:
    """The deepest cuts, no two of them nearly parallel."""
    slopes = cuts[:, :-1]
    products = (slopes @ slopes.T).toarray()
    norms = np.sqrt(products.diagonal())
    efficacies = -(cuts @ np.append(point, 1.0)) / norms
    cosines = products / np.outer(norms, norms)
    chosen: list[int] = []
    for cut in np.argsort(-efficacies, kind="stable").tolist():
        is_new = not (cosines[cut, chosen] > POLICY.most_parallelism).any()
        if is_new and efficacies[cut] >= POLICY.least_efficacy:
            chosen.append(cut)
    return np.array(chosen[: POLICY.most_cuts], dtype=np.int64)
