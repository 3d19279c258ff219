"""What is to be bounded from above: a norm of the Jacobian, or its entries.

A goal has numbered *aims*, each of which is bounded on its own.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import Enclosure, enclose_product, gamma, spectral_norm_above
from nnpop.bounds.jacobian.wiring import TINY, centred
from nnpop.bounds.operator_norms import conversion, corners, norms_above, times
from nnpop.model.intervals import Interval
from nnpop.model.norms import dual_norm

_MOST_SIGNS = 11
"""A cube's corners are enumerated up to this dimension."""


@dataclass(frozen=True)
class Goal(ABC):
    """Bounds on gradients come with a row for each input, and a column for each of `heads`."""

    outputs: int
    moving: Bools
    """The inputs that count."""

    @property
    @abstractmethod
    def aims(self) -> int:
        """How many it has."""

    @abstractmethod
    def heads(self, aims: Ints) -> Ints:
        """For each aim, a row of the outputs whose gradients it reads."""

    @abstractmethod
    def bounds(self, gradients: Interval, aims: Ints) -> Floats:
        """An upper bound for each of these aims."""

    def all_bounds(self, jacobian: Interval) -> Floats:
        """One for every aim, from bounds with a column for each output."""
        return self.bounds(jacobian, np.arange(self.aims))

    def wanted(self, gradients: Interval, aims: Ints) -> Bools:
        """Which of these bounds are worth narrowing."""
        return np.broadcast_to(self.moving[:, None], gradients[0].shape)

    def _sizes(self, gradients: Interval) -> Floats:
        return np.asarray(np.maximum(-gradients[0], gradients[1])[self.moving].clip(min=0))


class LinearGoal(Goal):
    """Each aim reads one gradient, and is below a rising function of a linear one."""

    @abstractmethod
    def linear(self, gradients: Interval, aims: Ints) -> tuple[Floats, Floats]:
        """That linear function's coefficients, and its constant."""

    def finished(self, values: Floats, gradients: Interval) -> Floats:
        """The bounds that follow from upper bounds on the linear function."""
        return values

    def unfinished(self, bounds: Floats, gradients: Interval) -> Floats:
        """About the values from which `finished` gives these bounds."""
        return bounds


@dataclass(frozen=True)
class Entries(LinearGoal):
    """The entries of the Jacobian in row-major order, and then the same negated."""

    @property
    def aims(self) -> int:
        """Two for each output and input that counts."""
        return 2 * self.outputs * int(self.moving.sum())

    def _places(self, aims: Ints) -> tuple[Bools, Ints, Ints]:
        inputs = np.flatnonzero(self.moving)
        side, output, position = np.unravel_index(aims, (2, self.outputs, len(inputs)))
        return side == 1, output, inputs[position]

    def heads(self, aims: Ints) -> Ints:
        """The entry's output."""
        return self._places(aims)[1][:, None]

    def bounds(self, gradients: Interval, aims: Ints) -> Floats:
        """The entry's own."""
        is_negated, _, inputs = self._places(aims)
        index = inputs, np.arange(len(aims))
        return np.where(is_negated, -gradients[0][index], gradients[1][index])

    def all_bounds(self, jacobian: Interval) -> Floats:
        """The upper bounds, and the lower ones negated."""
        return np.concatenate([jacobian[1][self.moving].T, -jacobian[0][self.moving].T]).ravel()

    def wanted(self, gradients: Interval, aims: Ints) -> Bools:
        """The entry alone."""
        return np.asarray(np.arange(len(self.moving))[:, None] == self._places(aims)[2])

    def linear(self, gradients: Interval, aims: Ints) -> tuple[Floats, Floats]:
        """A signed unit vector."""
        signs = np.where(self._places(aims)[0], -1.0, 1.0)
        return signs * self.wanted(gradients, aims), np.zeros(len(aims))


@dataclass(frozen=True)
class GradientNorms(LinearGoal):
    """For each output, the l1 or the l2 norm of its gradient."""

    norm: float

    @property
    def aims(self) -> int:
        """The outputs."""
        return self.outputs

    def heads(self, aims: Ints) -> Ints:
        """The aims themselves."""
        return aims[:, None]

    def bounds(self, gradients: Interval, aims: Ints) -> Floats:
        """The norm of the largest entries."""
        return norms_above(Enclosure.exact(self._sizes(gradients).T), self.norm)

    def wanted(self, gradients: Interval, aims: Ints) -> Bools:
        """In the l1 norm, an entry of known sign is linear already."""
        is_open = (gradients[0] < 0) & (gradients[1] > 0)
        return self.moving[:, None] & (is_open | (self.norm == 2))

    def _scales(self, gradients: Interval) -> Floats:
        """Powers of two, which keep squares within range."""
        return np.asarray(np.ldexp(1.0, np.frexp(self._sizes(gradients).max(axis=0))[1]))

    def linear(self, gradients: Interval, aims: Ints) -> tuple[Floats, Floats]:
        """The sum of the chords of |g|, or of g^2 over a scale."""
        ends = np.array(gradients) * self.moving[:, None]
        if self.norm == 2:
            scaled = ends / self._scales(gradients)
            heights = scaled * ends
            slopes = scaled.sum(axis=0)
        else:
            heights = np.abs(ends)
            slopes = np.nan_to_num(ends.sum(axis=0) / (ends[1] - ends[0])).clip(-1, 1)
        lines = slopes * ends
        lost = gamma(len(slopes) + 4) * (heights + np.abs(lines)).sum(axis=(0, 1))
        lost += TINY * (1 + np.abs(ends).sum(axis=(0, 1)))
        return slopes, (heights - lines).max(axis=0).sum(axis=0) + 2 * lost

    def finished(self, values: Floats, gradients: Interval) -> Floats:
        """The root of a sum of squares. No norm is negative, so such a case is empty."""
        if self.norm == 2:
            roots = np.sqrt(np.abs(values)) * np.sqrt(self._scales(gradients)) * (1 + gamma(4))
            return np.where(values < 0, -np.inf, roots)
        return np.where(values < 0, -np.inf, values)

    def unfinished(self, bounds: Floats, gradients: Interval) -> Floats:
        """In the l2 norm, the squares over the scale."""
        return bounds * np.abs(bounds / self._scales(gradients)) if self.norm == 2 else bounds


@dataclass(frozen=True)
class MatrixNorm(Goal):
    """The operator norm of the whole Jacobian."""

    norm: float
    output_norm: float

    @property
    def aims(self) -> int:
        """Only one."""
        return 1

    def heads(self, aims: Ints) -> Ints:
        """All outputs."""
        return np.tile(np.arange(self.outputs), (len(aims), 1))

    def bounds(self, gradients: Interval, aims: Ints) -> Floats:
        """From an enclosure of each case's matrix."""
        matrices = centred(gradients)[self.moving]
        starts = self.outputs * np.arange(len(aims))
        return np.array([self._norm(matrices[:, at : at + self.outputs]) for at in starts])

    def _norm(self, columns: Enclosure) -> float:
        """The matrix has a row for each input."""
        if not np.isfinite(columns.radius + columns.mid).all():
            return math.inf
        inputs, outputs = columns.mid.shape
        if self.norm == 1:
            return float(norms_above(columns, self.output_norm).max())
        if self.output_norm == 1 and outputs <= min(
            _MOST_SIGNS, inputs if self.norm > 2 else outputs
        ):
            return _over_signs(columns.transposed(), dual_norm(self.norm))
        if self.norm == math.inf and inputs <= _MOST_SIGNS:
            return _over_signs(columns, self.output_norm)
        of_rows = Enclosure.exact(norms_above(columns.transposed(), dual_norm(self.norm)))
        factors = conversion(inputs, self.norm, 2), conversion(outputs, 2, self.output_norm)
        through_l2 = times(spectral_norm_above(columns), *factors)
        return min(through_l2, float(norms_above(of_rows, self.output_norm)))


def _over_signs(rows: Enclosure, norm: float) -> float:
    """The largest norm of a sum of the rows with any signs."""
    signs = corners(len(rows.mid))
    return float(norms_above(enclose_product(Enclosure.exact(signs), rows), norm).max())


def lipschitz_goal(outputs: int, moving: Bools, norm: float, output_norm: float) -> Goal:
    """The goal whose largest aim is the Jacobian's norm."""
    if outputs > 1 and output_norm != math.inf:
        return MatrixNorm(outputs, moving, norm, output_norm)
    if norm == 1:
        return Entries(outputs, moving)
    return GradientNorms(outputs, moving, dual_norm(norm))
