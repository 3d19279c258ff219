"""The recursion that bounds a Lipschitz query. A certificate stores only its multipliers."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from momentsos.rigorous.norms import compressed
from nnpop.bounds.operator_norms import conversion, corners, times
from nnpop.formulations.layerwise.dense import dense_steps
from nnpop.formulations.layerwise.images import image_recursion
from nnpop.formulations.layerwise.recursion import Recursion, Step
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.model.covariances import Linear
from nnpop.model.network import Network

_MOST_BOXED = 2000
"""More inputs than this get no multipliers of their own: their box is enclosed in a ball."""
_MOST_CORNERED = 11
"""Outputs, whose l1 norm is the largest of their sums with any signs."""


@dataclass(frozen=True, eq=False)
class Layerwise:
    """A recursion, with the parts of a query that it is for."""

    recursion: Recursion
    parts: list[Part]

    @staticmethod
    def of(query: LipschitzQuery, *, is_by_channel: bool) -> Layerwise | None:
        """With a multiplier for each channel, or for each neuron. None if the model has no such."""
        network = query.model
        if not isinstance(network, Network):
            return None
        inputs = np.flatnonzero(query.moving)
        factor = conversion(len(inputs), query.norm, 2)
        if is_by_channel:
            plain = image_recursion(network.graph)
            if plain is None:
                return None
            return _with_outputs(query, list(plain.steps), times(factor, plain.factor))
        if not query.has_finite_slopes:
            return None
        steps = dense_steps(network.stages, query.slopes, inputs)
        if query.norm == math.inf and len(inputs) <= _MOST_BOXED:
            return _with_outputs(query, steps, 1.0, is_boxed=True)
        first = steps[0]
        assert isinstance(first, Linear)
        if np.less(*first.radius.shape):
            steps[0] = Linear.of(compressed(Enclosure(first.matrices[0, 0], first.radius)))
        return _with_outputs(query, steps, factor)

    @property
    def has_cases_by_part(self) -> bool:
        """Whether each part is a case of its own, for which other multipliers may be better."""
        return self.recursion.rows is not None and self.parts != [None]

    def only(self, part: int) -> Layerwise:
        """The same for one such part."""
        recursion = self.recursion
        assert recursion.rows is not None
        rows = recursion.rows[[self.parts.index(part)]]
        return Layerwise(replace(recursion, rows=rows), [part])

    def proved(self, multipliers: Floats) -> dict[Part, float]:
        """The bounds that they prove."""
        bounds = np.nan_to_num(self.recursion.proved(multipliers), nan=np.inf, posinf=np.inf)
        if self.has_cases_by_part:
            return dict(zip(self.parts, bounds.tolist(), strict=True))
        return dict.fromkeys(self.parts, float(bounds.max()))


def _with_outputs(
    query: LipschitzQuery, steps: list[Step], factor: float, *, is_boxed: bool = False
) -> Layerwise:
    """Outputs that are still an image are measured in the l2 norm alone."""
    count = query.model.sizes[-1]
    last = steps[-1]
    is_flat = isinstance(last, Linear) and (len(last.sources), len(last.radius)) == (1, count)
    rows = None
    if is_flat and query.parts != [None]:
        rows = np.eye(count)
    elif is_flat and query.output_norm == 1 and count <= _MOST_CORNERED:
        rows = corners(count)
    elif query.output_norm == 1:
        factor = times(factor, conversion(count, 2, 1))
    return Layerwise(Recursion(steps, is_boxed, rows, factor), query.parts)
