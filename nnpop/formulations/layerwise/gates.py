"""What a nonlinear layer does to an ellipsoid of changes.

A change t becomes c t + r w, where each group of w is no longer than its group of z, and z is the
first entries of t. For a neuron, c and r are the middle and the half-width of its slopes.

Take a diagonal D, constant on each group, with D > P_zz. Then (t, w) lies in the ellipsoid of
diag(Q, D), where Q = P + P_tz (D - P_zz)^-1 P_zt. So the new covariance is c Q c + r D r.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure
from momentsos.rigorous.enclosure import UNDERFLOW, quietly
from nnpop.model.covariances import (
    Stack,
    adjoint,
    diagonals,
    hermitian,
    is_proved_definite,
    rounding_room,
    with_diagonal_added,
)
from nnpop.model.intervals import Interval

_LEAST_UNIT = 1e-9
"""Of the mean over a layer. A neuron that changes less may be all rounding errors."""
_ROOM_FACTORS = 3.0, 1e2, 1e4, 1e6
"""Multiples of the least room for rounding that are tried, as D - P_zz may be near singular."""


@dataclass(frozen=True, eq=False)
class Gate:
    """A layer with one multiplier for each group."""

    centers: Floats
    """c, for every entry."""
    radii: Floats
    """r, for each group."""
    groups: Ints
    """The group of each entry of z."""
    written: Ints
    """For each group, the entry that its w is added to."""

    @staticmethod
    def of_slopes(slopes: Interval, count: int, size: int) -> Gate:
        """Neurons, of which the first `count` have a multiplier. The others have a single slope.

        Further entries, up to that size, pass unchanged.
        """
        extent = Enclosure.between(*slopes)
        centers = np.append(slopes[0], np.ones(size - len(extent.mid)))
        centers[:count] = extent.mid[:count]
        return Gate(centers, extent.radius[:count], np.arange(count), np.arange(count))

    @property
    def products(self) -> float:
        """About the multiplications for one real block, forward and backward."""
        return 6.0 * len(self.groups) * len(self.centers) ** 2

    def summed(self, values: Floats) -> Floats:
        """From a number for each entry of z, their sum over each group."""
        return np.asarray(np.bincount(self.groups, values, len(self.radii)), dtype=np.float64)

    def units(self, covariance: Stack) -> Floats:
        """Multipliers are given in these units, so that they follow the layers before."""
        variances = self.summed(diagonals(covariance)[:, : len(self.groups)].mean(axis=0))
        return np.asarray(
            variances + _LEAST_UNIT * variances.sum() / max(len(variances), 1) + 1e-280
        )

    def slack(self, covariance: Stack, multipliers: Floats) -> Stack:
        """D - P_zz."""
        read = len(self.groups)
        return with_diagonal_added(-covariance[:, :read, :read], multipliers[self.groups])

    def image(self, widened: Stack, multipliers: Floats) -> Stack:
        """c Q c + r D r, from Q."""
        added = np.zeros(len(self.centers))
        added[self.written] = self.radii * multipliers * self.radii
        return with_diagonal_added(widened * np.outer(self.centers, self.centers), added)

    @quietly
    def above(self, covariance: Stack, ratios: Floats) -> Stack | None:
        """A covariance that holds the image, or None if these multipliers prove none.

        Q = P + Z will do if [[D - P_zz, P_zt], [P_tz, Z]] is definite.
        """
        multipliers = ratios * self.units(covariance)
        slack = self.slack(covariance, multipliers)
        coupling = covariance[:, : len(self.groups)]
        roundings = 2 * sum(coupling.shape[1:]) + 4
        for factor in _ROOM_FACTORS:
            firm = with_diagonal_added(slack, -2 * factor * _room(slack, roundings))
            try:
                excess = hermitian(adjoint(coupling) @ np.linalg.solve(firm, coupling))
            except np.linalg.LinAlgError:
                return None
            floor = factor * roundings * UNDERFLOW * (1 + np.abs(slack).max(initial=0))
            excess = with_diagonal_added(excess, factor * _room(excess, roundings) + floor)
            if is_proved_definite(np.block([[slack, coupling], [adjoint(coupling), excess]])):
                image = self.image(covariance + excess, multipliers)
                underflow = len(self.centers) * UNDERFLOW * diagonals(covariance + excess).max()
                return with_diagonal_added(image, rounding_room(image, 4) + underflow)
        return None


def _room(block: Stack, roundings: int) -> Floats:
    """What the test of the whole matrix takes from the diagonal of this block."""
    return rounding_room(block, roundings) * roundings / (2 * max(block.shape[-1], 1))
