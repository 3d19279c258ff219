"""A program as the splitting method sees it."""

import numpy as np

from momentsos.arrays import Floats, reciprocals
from momentsos.linalg.devices import Array, device_named, norm, on_host
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings
from momentsos.sdp.splitting import SPLITTING
from momentsos.sdp.splitting.cone import Cone
from momentsos.sdp.splitting.plane import Plane
from momentsos.sdp.transforms.packing import Packing, triangle


class SplitProgram:
    """Packed, with like columns in all groups. c and the least x on the plane have norm 1.

    The scale of a row does not matter, as the projection on the plane is exact.
    """

    def __init__(
        self, program: Program, settings: Settings, *, balances_rows: bool = False
    ) -> None:
        """With `balances_rows`, each row of a block gets a unit of its own."""
        self.device = device = device_named(settings.device)
        self._settings = settings
        self.finishing_seconds = finishing_seconds(program, settings)
        self.packing = packing = Packing(program)
        matrix = packing.matrix
        self._units = _row_units(packing, balances_rows)
        """The user's X is D X D, for these diagonals of D."""
        self._scales = np.ones(len(packing.cost))
        for span, units in zip(packing.spans, self._units, strict=True):
            rows, columns, _ = triangle(units.shape[1])
            self._scales[span] = (units[:, rows] * units[:, columns]).ravel()
        matrix.data *= self._scales[matrix.indices]
        self.plane = Plane(matrix, device)
        self.cone = Cone(packing, device)
        cost = device.put(packing.cost * self._scales)
        rhs = device.put(packing.rhs)
        nearest = self.plane.adjoint(self.plane.solve(rhs))
        self._cost_size = norm(cost) or 1.0
        rhs_size = norm(nearest) or 1.0
        self.cost = cost / self._cost_size
        self.rhs = rhs / rhs_size
        self.nearest = nearest / rhs_size
        self.usual_cost = _median_size(self.cost)
        self.usual_rhs = _median_size(self.rhs)
        self.rhs_scale = packing.rhs_scale * rhs_size
        self.unit = self.rhs_scale * packing.cost_scale * self._cost_size
        radii = self.scaled_dual(np.full(len(program.rhs), settings.dual_radius))
        self.prices = self.unit * radii
        """What a unit of residual in each row can cost."""

    def value(self, scaled: float) -> float:
        """The user's objective, from a scaled one."""
        return self.unit * scaled + self.packing.program.offset

    def size_of(self, primal: float, dual: float) -> float:
        """What a gap between two values is relative to."""
        return self._settings.size_of(primal, dual, least=min(1.0, self.unit))

    def scaled_dual(self, dual: Floats) -> Array:
        """The user's y in these units, on the device."""
        return self.device.put(self.packing.scaled_dual(dual) / self._cost_size)

    def unscaled_dual(self, dual: Array) -> Floats:
        """A y of these units in the user's, on the CPU."""
        return self.packing.unscaled_dual(self._cost_size * on_host(dual))

    def scaled_primal(self, factors: tuple[Floats, ...]) -> Array:
        """The packed x in these units, from the user's factors."""
        packing = self.packing
        packed = packing.joined([factor @ factor.mT for factor in factors], np.zeros(packing.free))
        return self.device.put(packed / (self._scales * self.rhs_scale))

    def unscaled_factors(self, roots: list[Floats]) -> tuple[Floats, ...]:
        """The user's factors, from those of the blocks of an x."""
        pairs = zip(self._units, roots, strict=True)
        return tuple(self.rhs_scale**0.5 * units[:, :, None] * root for units, root in pairs)

    def unscaled_free(self, point: Array) -> Floats:
        """The user's free variables."""
        return np.asarray(self.rhs_scale * on_host(point[: self.packing.free]))

    def on_plane(self, point: Array) -> Array:
        """The nearest x with A x = b."""
        plane = self.plane
        nearest = plane.adjoint(plane.solve(self.rhs - plane.apply(point)))
        nearest += point
        return nearest


def finishing_seconds(program: Program, settings: Settings) -> float:
    """The time that the factors of a solution take."""
    sizes = Dimensions(program.blocks, len(program.rhs))
    return SPLITTING.finishing_seconds(sizes) if settings.device == "cpu" else 0.0


def _row_units(packing: Packing, balances_rows: bool) -> list[Floats]:
    """For each group, a unit for each row of each block.

    A balanced row has the root of its weight in a rough solution of A x = b. A row that meets all
    others in the objective, as that of the constant does, is far heavier than they are.
    """
    matrix = packing.matrix
    squares = matrix.power(2)
    lengths = squares.sum(axis=0)
    units = [
        np.full((group.count, group.size), _typical(lengths[span]) ** -0.2)
        for group, span in zip(packing.program.groups, packing.spans, strict=True)
    ]
    if balances_rows:
        rough = (packing.rhs / squares.sum(axis=1)) @ matrix
        for of_group, stack in zip(units, packing.stacks(np.abs(rough)), strict=True):
            weights = stack.sum(axis=2)
            usual = np.median(weights, axis=1, keepdims=True)
            of_group *= np.sqrt(np.maximum(weights * reciprocals(usual), 1.0))
    return units


def _median_size(vector: Array) -> float:
    """Of the entries that are not zero; of two middle ones, the smaller."""
    sizes = on_host(abs(vector))
    return float(np.quantile(sizes[sizes > 0], 0.5, method="lower")) if sizes.any() else 1.0


def _typical(squared_lengths: Floats) -> float:
    used = squared_lengths[squared_lengths > 0]
    return float(used.mean()) if len(used) else 1.0
