"""Many small linear programs: minimise costs @ u on the unit cube, with sides @ u <= limits.

This is the dual simplex method with long steps, on a dense tableau for each program. The value of
each side is a variable with two bounds too, so every basis gives multipliers, and the method may
stop at any time. Nothing here is trusted: a bound follows from any multipliers of at least 0.
"""

import numpy as np

from momentsos.arrays import Floats, Ints

_FLOOR = -2.0
"""Below the value of any side, as their l1 norms are at most 1."""
_FEASIBLE = 1e-12
_LEAST_PIVOT = 1e-10
_TIE_BREAK = 1e-12
"""Costs, of size 1, get up to twice this much, since ties would let the method cycle."""
_RAY_LENGTH = 1e6
"""How far the multipliers follow a direction that shows a program to be infeasible."""
_PIVOTS_PER_SIDE = 4
_SPARE_PIVOTS = 10


def solve_on_cubes(costs: Floats, sides: Floats, limits: Floats) -> tuple[Floats, Floats]:
    """The sides' multipliers and the minimiser, for each program along the first axis."""
    cost_sizes = np.abs(costs).max(axis=1, keepdims=True, initial=0.0)
    cost_sizes[cost_sizes == 0] = 1
    side_sizes = np.abs(sides).sum(axis=2) + np.abs(limits) * _LEAST_PIVOT
    side_sizes[side_sizes == 0] = 1
    tableaux = _Tableaux(costs / cost_sizes, sides / side_sizes[..., None], limits / side_sizes)
    unsolved = np.arange(len(costs))
    for _ in range(_SPARE_PIVOTS + _PIVOTS_PER_SIDE * limits.shape[1]):
        if not len(unsolved := tableaux.step(unsolved)):
            break
    return tableaux.multipliers() * cost_sizes / side_sizes, tableaux.points()


class _Tableaux:
    """basic = matrix @ nonbasic + constants, where each variable is taken from its range's middle.

    Variables are numbered: first u, then the sides' values. A nonbasic one is at the end of its
    range that its cost prefers.
    """

    def __init__(self, costs: Floats, sides: Floats, limits: Floats) -> None:
        count, height, self.size = sides.shape
        limits = limits.clip(_FLOOR * 0.75, -_FLOOR)
        ties = _TIE_BREAK * (1 + np.sin(np.arange(self.size)) ** 2)
        self.costs = costs + np.where(costs < 0, -ties, ties)
        self.matrix = sides
        self.constants = -(limits + _FLOOR) / 2
        self.radii = np.hstack([np.ones((count, self.size)), (limits - _FLOOR) / 2])
        self.nonbasic = np.tile(np.arange(self.size), (count, 1))
        self.basic = np.tile(self.size + np.arange(height), (count, 1))
        self.rays = np.zeros(self.radii.shape)
        """The costs of basic variables, in infeasible programs."""

    def _values(self, chosen: Ints) -> tuple[Floats, Floats]:
        """Those of the nonbasic and of the basic variables."""
        radii = self.radii[chosen[:, None], self.nonbasic[chosen]]
        nonbasic = np.where(self.costs[chosen] < 0, radii, -radii)
        return nonbasic, np.vecdot(self.matrix[chosen], nonbasic[:, None]) + self.constants[chosen]

    def step(self, chosen: Ints) -> Ints:
        """Let the most violated variable leave the basis. Gives the programs that go on."""
        nonbasic, basic = self._values(chosen)
        excess = np.abs(basic) - self.radii[chosen[:, None], self.basic[chosen]]
        kept = np.flatnonzero(excess.max(axis=1) > _FEASIBLE)
        chosen = chosen[kept]
        nonbasic = nonbasic[kept]
        rows = excess[kept].argmax(axis=1)
        signs = np.sign(basic[kept, rows])
        entries = self.matrix[chosen, rows] * signs[:, None]
        helps = (entries * nonbasic > 0) & (np.abs(entries) > _LEAST_PIVOT)
        ratios = np.where(helps, np.abs(self.costs[chosen] / np.where(helps, entries, 1)), np.inf)
        order = np.argsort(ratios, axis=1)
        gains = np.take_along_axis(np.where(helps, 2 * entries * nonbasic, 0.0), order, axis=1)
        is_enough = gains.cumsum(axis=1) >= excess[kept, rows][:, None] - _FEASIBLE / 2
        columns = order[np.arange(len(chosen)), is_enough.argmax(axis=1)]
        can_pivot = is_enough[:, -1]
        lengths = np.where(can_pivot, ratios[np.arange(len(chosen)), columns], _RAY_LENGTH)
        self.costs[chosen] += lengths[:, None] * entries
        leaving = -lengths * signs
        ended = chosen[~can_pivot]
        self.rays[ended, self.basic[ended, rows[~can_pivot]]] = leaving[~can_pivot]
        self._pivot(chosen[can_pivot], rows[can_pivot], columns[can_pivot], leaving[can_pivot])
        return np.asarray(chosen[can_pivot])

    def _pivot(self, chosen: Ints, rows: Ints, columns: Ints, leaving_costs: Floats) -> None:
        every = np.arange(len(chosen))
        matrix = self.matrix[chosen]
        pivots = matrix[every, rows, columns]
        row = -matrix[every, rows] / pivots[:, None]
        row[every, columns] = 1 / pivots
        constants = -self.constants[chosen, rows] / pivots
        column = matrix[every, :, columns]
        matrix[every, :, columns] = 0
        matrix += column[:, :, None] * row[:, None, :]
        matrix[every, rows] = row
        self.matrix[chosen] = matrix
        self.constants[chosen] += column * constants[:, None]
        self.constants[chosen, rows] = constants
        self.costs[chosen, columns] = leaving_costs
        entering = self.nonbasic[chosen, columns]
        self.nonbasic[chosen, columns] = self.basic[chosen, rows]
        self.basic[chosen, rows] = entering

    def multipliers(self) -> Floats:
        """Those of the sides."""
        costs = self.rays.copy()
        np.put_along_axis(costs, self.nonbasic, self.costs, axis=1)
        return np.asarray(np.fmax(-costs[:, self.size :], 0))

    def points(self) -> Floats:
        """The present u, moved into the cube."""
        values = np.zeros(self.radii.shape)
        pairs = zip((self.nonbasic, self.basic), self._values(np.arange(len(values))), strict=True)
        for numbers, found in pairs:
            np.put_along_axis(values, numbers, found, axis=1)
        return np.asarray(np.nan_to_num(values[:, : self.size]).clip(-1, 1))
