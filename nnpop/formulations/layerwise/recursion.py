"""A network as linear maps and gates in turn, and the bounds that multipliers prove of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product, gamma
from momentsos.rigorous.enclosure import quietly
from nnpop.formulations.layerwise.gates import Gate
from nnpop.model.costs import afford
from nnpop.model.covariances import COMPLEX_ROUNDINGS, Linear, Stack, identity, radius_above

Step = Linear | Gate
_CELLS_PER_ENTRY = 16
"""Doubles held for each entry of a step's matrices, during the rigorous pass or the search."""


@dataclass(frozen=True, eq=False)
class Recursion:
    """The steps begin with a linear one. The multipliers are one vector, step after step."""

    steps: Sequence[Step]
    is_boxed: bool = False
    """Whether the inputs change within a box, and then have multipliers too, which come first."""
    rows: Floats | None = None
    """The constant is the largest change of one of these combinations of the outputs, its cases.

    With None there is one case, the l2 norm of all.
    """
    factor: float = 1.0
    """Every bound is multiplied by this."""

    @property
    def entry(self) -> Linear:
        """The first step."""
        assert isinstance(self.steps[0], Linear)
        return self.steps[0]

    @property
    def cases(self) -> int:
        """How many bounds a pass gives."""
        return 1 if self.rows is None else len(self.rows)

    @property
    def counts(self) -> list[int]:
        """The multipliers of the inputs, and those of each step."""
        inputs = self.entry.radius.shape[1] if self.is_boxed else 0
        return [inputs, *(len(step.radii) if isinstance(step, Gate) else 0 for step in self.steps)]

    def split(self, multipliers: Floats) -> list[Floats]:
        """As `counts` has them."""
        return np.split(multipliers, np.cumsum(self.counts)[:-1])

    @property
    def cost(self) -> tuple[float, float]:
        """About the multiplications of a pass forward and backward, and the doubles it holds."""
        products = cells = blocks = 0.0
        for step in self.steps:
            if isinstance(step, Linear):
                blocks = len(step.sources) * (COMPLEX_ROUNDINGS if len(step.sources) > 1 else 1)
                products += 2 * step.products
                cells += _CELLS_PER_ENTRY * step.matrices.size / 4
            else:
                products += blocks * step.products
                cells += _CELLS_PER_ENTRY * blocks * len(step.centers) ** 2 / 4
        return products, cells

    def start(self, weights: Floats) -> Stack:
        """The inputs' covariance. Weights d give the ellipsoid diag(d) sum(1 / d) around a box."""
        if not self.is_boxed:
            return identity(self.entry.frequencies, self.entry.radius.shape[1])
        return np.diag(weights * (np.sum(1 / weights) * (1 + gamma(len(weights) + 4))))[None]

    @quietly
    def proved(self, multipliers: Floats) -> Floats:
        """A bound for each case. It is infinite if the multipliers prove none."""
        unproved = np.full(self.cases, math.inf)
        is_in_range = (multipliers > 1e-100) & (multipliers < 1e100)
        if multipliers.shape != (sum(self.counts),) or not is_in_range.all():
            return unproved
        products, cells = self.cost
        afford("the layer-wise bound", products=products, cells=2 * cells)
        weights, *ratios = self.split(multipliers)
        covariance = self.start(weights)
        for step, given in zip(self.steps, ratios, strict=True):
            afford("the layer-wise bound", cells=covariance.size)
            image = (
                step.above(covariance, given) if isinstance(step, Gate) else step.above(covariance)
            )
            if image is None or not np.isfinite(image).all():
                return unproved
            covariance = image
        return (Enclosure.exact(self._sizes(covariance)) * Enclosure.exact(self.factor)).upper

    def _sizes(self, covariance: Stack) -> Floats:
        if self.rows is None:
            return np.array([radius_above(covariance)])
        rows = Enclosure.exact(self.rows)
        terms = enclose_product(rows, Enclosure.exact(covariance[0])) * rows
        squares = enclose_product(terms, Enclosure.exact(np.ones(self.rows.shape[1])))
        return Enclosure.exact(squares.upper).sqrt().upper
