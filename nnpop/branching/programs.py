"""The linear programs that give exact multipliers where ascent would only come near them.

Each is a game. Some affine functions of a point are the rows of a clause, and the others must be at
most 0. The largest row is minimised, and the multipliers are a mixture of the rows and a weight for
each constraint. They are proposals, like those of ascent.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.reduction import Reduction
from nnpop.branching.lagrangian import Assumptions
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.jacobians import Linearized
from nnpop.model.network import Network

_OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "presolve": "off",
    "parallel": "off",
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
    "simplex_iteration_limit": 3000,  # it cannot be interrupted
}
_PENALTY = 1e6
"""On breaking a constraint. An empty case so gets a high margin, and needs no Farkas ray."""
_MOST_ENTRIES = 200_000
"""Of a program for a first mixture."""
_MOST_ROUNDS = 200
_GAP = 1e-9
"""On a domain that is no box, points are added for that many rounds, or until this gap is left."""


@dataclass(frozen=True)
class Solution:
    """Of one game."""

    mixture: Floats
    multipliers: Floats
    point: Floats


def first_mixtures(reduction: Reduction, owners: Ints) -> Floats:
    """For each clause, the weights on its rows that are best if the last layers may give anything
    within their bounds. Those refute rows that contradict each other, on any network."""
    mixtures = 1 / np.bincount(owners)[owners]
    network = reduction.network
    head = network.stages[-1]
    width = sum(term.shape[1] for term in head.terms.values())
    if (mixtures == 1).all() or width * len(owners) > _MOST_ENTRIES:
        return mixtures
    pairs = zip(network.activations, reduction.bounds, strict=True)
    ranges = [reduction.domain.outer, *(activation.image(ends) for activation, ends in pairs)]
    lower, upper = np.hstack([ranges[signal] for signal in head.terms])
    matrix = np.hstack([term.weight.mid.toarray() for term in head.terms.values()])
    for clause in np.unique(owners[mixtures < 1]):
        rows = owners == clause
        values = matrix[rows] @ (lower + upper) / 2 + head.bias.mid[rows]
        if found := _on_cube(matrix[rows] * (upper - lower) / 2, values, int(rows.sum())):
            mixtures[rows] = found.mixture
    return mixtures


def solve_linear_case(
    network: Network, domain: Domain, bounds: list[Interval], is_member: Bools, assumed: Assumptions
) -> Solution | None:
    """For one case on which every neuron is linear. `assumed` has that one row."""
    center = domain.center.ravel()
    radii = domain.radii.ravel()
    signals = [center]
    values = []
    slopes = []
    for stage, activation, ends in zip(network.stages, network.activations, bounds, strict=False):
        slopes.append(activation.slope_bounds(ends)[0])
        values.append(stage(signals))
        signals.append(slopes[-1] * values[-1] + activation.intercepts(ends))
    values.append(network.stages[-1](signals))
    changes = np.hstack(Linearized.of(network, slopes).forward(np.diag(radii))).T
    rows = np.append(len(changes) - len(is_member) + np.flatnonzero(is_member), assumed.neurons[0])
    count = int(is_member.sum())
    signs = np.append(np.ones(count), -assumed.sides[0])
    matrix = signs[:, None] * changes[rows]
    offsets = signs * (np.concatenate(values)[rows] - np.append(np.zeros(count), assumed.points[0]))
    if domain.is_box:
        found = _on_cube(matrix, offsets, count)
    else:
        found = _on_convex_set(matrix, offsets, count, domain)
    if found is None:
        return None
    mixture = np.zeros(len(is_member))
    mixture[is_member] = found.mixture
    return Solution(mixture, found.multipliers, center + radii * found.point)


class _Game:
    """Minimise t + penalty * s, where each row is at most t and each constraint at most s >= 0."""

    def __init__(self, matrix: Floats, offsets: Floats, count: int) -> None:
        import highspy  # slow to import

        scales = np.abs(matrix).sum(axis=1)
        scales[:count] = scales[:count].max()
        shifted = offsets - offsets[:count].max() * (np.arange(len(offsets)) < count)
        self._scales = np.where(scales > 0, scales, np.where(shifted != 0, np.abs(shifted), 1.0))
        self._scales[:count] = self._scales[:count].max()
        self.matrix = matrix / self._scales[:, None]
        self._count = count
        self._optimal = highspy.HighsModelStatus.kOptimal
        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        for name, value in _OPTIONS.items():
            self.highs.setOptionValue(name, value)
        self.add_rows(np.full(len(offsets), -np.inf), -shifted / self._scales)
        is_row = np.arange(len(offsets)) < count
        self.add_columns(-1.0 * np.array([is_row, ~is_row]), [1, _PENALTY], [-np.inf, 0], np.inf)

    def add_rows(self, lower: Floats, upper: Floats) -> None:
        """With no entry so far."""
        none = np.zeros(0, np.int32)
        self.highs.addRows(len(lower), lower, upper, 0, np.zeros(len(lower), np.int32), none, none)

    def add_columns(self, columns: Floats, costs: Any, lower: Any, upper: Any) -> None:
        """One for each row of `columns`."""
        count, height = columns.shape
        ends = (np.zeros(count) + each for each in (costs, lower, upper))
        starts = height * np.arange(count, dtype=np.int32)
        rows = np.tile(np.arange(height, dtype=np.int32), count)
        self.highs.addCols(count, *ends, columns.size, starts, rows, columns.ravel())

    def solve(self) -> tuple[Floats, Floats] | None:
        """The values of the columns after t and s, and the multipliers of all rows."""
        checkpoint()
        self.highs.run()
        if self.highs.getModelStatus() != self._optimal:
            return None
        solution = self.highs.getSolution()
        return np.array(solution.col_value[2:]), -np.array(solution.row_dual)

    def solution(self, duals: Floats, point: Floats) -> Solution:
        """In the units that were given."""
        weights = duals[: len(self._scales)].clip(min=0) / self._scales
        weights /= weights[: self._count].sum()
        return Solution(weights[: self._count], weights[self._count :], point)


def _on_cube(matrix: Floats, offsets: Floats, count: int) -> Solution | None:
    """For the functions matrix @ d + offsets on [-1, 1]^n, of which the first `count` are rows."""
    if not (np.isfinite(matrix).all() and np.isfinite(offsets).all()):
        return None
    game = _Game(matrix, offsets, count)
    game.add_columns(game.matrix.T, 0, -1, 1)
    found = game.solve()
    return game.solution(found[1], found[0]) if found else None


def _on_convex_set(matrix: Floats, offsets: Floats, count: int, domain: Domain) -> Solution | None:
    """On the hull of a few points of the domain. The multipliers choose the next one to add."""
    if not (np.isfinite(matrix).all() and np.isfinite(offsets).all()):
        return None
    center = domain.center.ravel()
    radii = np.where(domain.radii > 0, domain.radii, 1.0).ravel()
    game = _Game(matrix, offsets, count)
    game.add_rows(np.ones(1), np.ones(1))
    points: list[Floats] = []
    duals = np.append(np.arange(len(matrix)) < count, -np.inf)
    best = None
    for _ in range(_MOST_ROUNDS):
        gradient = duals[:-1] @ game.matrix
        point = (domain.lowest_points(gradient[None] / radii)[0] - center) / radii
        if gradient @ point + duals[-1] > -_GAP:
            break
        points.append(point)
        game.add_columns(np.append(game.matrix @ point, 1.0)[None], 0, 0, np.inf)
        if (found := game.solve()) is None:
            break
        weights, duals = found
        best = game.solution(duals, weights @ np.array(points))
    return best
