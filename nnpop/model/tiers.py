"""The W of a convolutional monDEQ, which is monotone by its form (Winston and Kolter, 2020).

The state has tiers z_0, z_1, ... of falling resolution, with convolutions A and B on each, and N
from each to the next. The block row of I - W for tier i is

    m z_i + (A_i'A_i + N_i'N_i - B_i + B_i') z_i + 2 A_i'N_(i-1) z_(i-1).

So z'(I - W) z = m |z|^2 + the sum of |A_i z_i + N_(i-1) z_(i-1)|^2, for any kernels.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import EnclosedMatrix, Enclosure, gamma
from momentsos.rigorous.products import Matrix, clear_of_underflow
from nnpop.model.affine import Affine
from nnpop.model.convolution import Convolution


@dataclass(frozen=True)
class Tier:
    """The convolutions that read one tier. Their biases do not count."""

    symmetric: Convolution
    """A."""
    skew: Convolution
    """B, which keeps the tier's shape."""
    down: Convolution | None
    """N, whose outputs have the shape of those of the next tier's A. The last tier has none."""


@dataclass(frozen=True)
class _Block:
    """factor * left' right, from one tier to another. A missing map is the identity."""

    target: slice
    source: slice
    factor: float
    """A power of two or its negative, so that multiplying by it is exact."""
    left: Affine | None
    right: Affine | None

    def transposed(self) -> _Block:
        return _Block(self.source, self.target, self.factor, self.right, self.left)

    def times(self, rows: Floats) -> Floats:
        rows = rows[..., self.source]
        rows = self.right.forward(rows) if self.right else rows
        return self.factor * (self.left.backward(rows) if self.left else rows)

    def enclose(self, vector: Enclosure) -> Enclosure:
        vector = vector[..., self.source]
        vector = self.right.enclose(vector) if self.right else vector
        vector = _enclosed_backward(self.left, vector) if self.left else vector
        return vector * Enclosure.exact(self.factor)

    def written_out(self, size: int) -> Affine:
        """On the whole state, of that size."""
        block = Affine.selection(np.arange(size)[self.source], size)
        block = self.right.after(block) if self.right else block
        if self.left:
            zeros = Enclosure.exact(np.zeros(self.left.shape[1]))
            block = Affine(self.left.weight.transposed(), zeros).after(block)
        return _multiple(Enclosure.exact(self.factor), block.shape[0]).after(block)


def _enclosed_backward(layer: Affine, vector: Enclosure) -> Enclosure:
    rounding = gamma(layer.shape[0])
    size = clear_of_underflow(vector.mid)
    spread = clear_of_underflow(vector.radius)
    of_vector, _ = layer.magnitudes(rounding * size + spread, is_transposed=True)
    _, of_weights = layer.magnitudes(size + spread, is_transposed=True)
    return Enclosure(layer.backward(vector.mid), (of_vector + of_weights) * (1 + rounding))


def _multiple(factor: Enclosure, size: int) -> Affine:
    ones = Enclosure.exact(np.ones(size))
    return Affine.diagonal(ones * factor, Enclosure.exact(np.zeros(size)))


class TieredFeedback(Affine):
    """z -> W z, by convolutions. The symmetric part of I - W is at least `m` I."""

    tiers: tuple[Tier, ...]
    m: Enclosure

    def __init__(self, tiers: Sequence[Tier], m: Enclosure) -> None:
        _require_fitting(tiers)
        if not m.lower > 0:
            raise InputError("a monDEQ's m must be positive")
        size = sum(tier.skew.shape[1] for tier in tiers)
        vars(self).update(tiers=tuple(tiers), m=m, bias=Enclosure.exact(np.zeros(size)))

    @cached_property
    def _blocks(self) -> list[_Block]:
        """W, less its multiple of the identity."""
        starts = np.cumsum([0, *(tier.skew.shape[1] for tier in self.tiers)]).tolist()
        parts = [slice(*ends) for ends in pairwise(starts)]
        blocks = []
        for number, (tier, part) in enumerate(zip(self.tiers, parts, strict=True)):
            blocks.append(_Block(part, part, -1, tier.symmetric.linear, tier.symmetric.linear))
            blocks.append(_Block(part, part, 1, None, tier.skew.linear))
            blocks.append(_Block(part, part, -1, tier.skew.linear, None))
            if tier.down:
                following = self.tiers[number + 1].symmetric.linear
                blocks.append(_Block(part, part, -1, tier.down.linear, tier.down.linear))
                blocks.append(_Block(parts[number + 1], part, -2, following, tier.down.linear))
        return blocks

    @property
    def _diagonal(self) -> Enclosure:
        return Enclosure.exact(1.0) - self.m

    @property
    def shape(self) -> tuple[int, int]:
        """(states, states)."""
        return len(self.bias.mid), len(self.bias.mid)

    @property
    def entries(self) -> int:
        """How many weights it multiplies by."""
        return sum(
            each.entries for part in self._blocks for each in (part.left, part.right) if each
        )

    @cached_property
    def weight(self) -> EnclosedMatrix:
        """W written out, which only a small model can afford."""
        size = self.shape[0]
        parts = [each.written_out(size).placed(each.target.start, size) for each in self._blocks]
        total = reduce(operator.add, (part.weight for part in parts))
        return total + _multiple(self._diagonal, size).weight

    @property
    def content(self) -> list[Any]:
        """All that defines the map."""
        layers = (layer for tier in self.tiers for layer in vars(tier).values() if layer)
        return [float(self.m.mid), float(self.m.radius), *(layer.content for layer in layers)]

    def forward(self, rows: Floats) -> Floats:
        """W z for each row z."""
        return self._sum(self._blocks, rows)

    def backward(self, rows: Matrix) -> Floats:
        """W' y for each row y."""
        return self._sum([block.transposed() for block in self._blocks], rows)

    def _sum(self, blocks: list[_Block], rows: Floats) -> Floats:
        total: Floats = float(self._diagonal.mid) * rows
        for block in blocks:
            total[..., block.target] += block.times(rows)
        return total

    def enclose(self, vector: Enclosure) -> Enclosure:
        """W z for every z in the enclosure."""
        total = vector * self._diagonal
        for block in self._blocks:
            part = total[..., block.target] + block.enclose(vector)
            total.mid[..., block.target] = part.mid
            total.radius[..., block.target] = part.radius
        return total

    def norm(self, norm: float) -> float:
        """An upper bound on an operator norm of W. That in l2 is from those of its convolutions."""
        return self._spectral_norm if norm == 2 else super().norm(norm)

    @cached_property
    def _spectral_norm(self) -> float:
        total = Enclosure.exact(self._diagonal.magnitude)
        for block in self._blocks:
            sizes = [Enclosure.exact(each.norm(2)) for each in (block.left, block.right) if each]
            total = total + reduce(operator.mul, sizes, Enclosure.exact(abs(block.factor)))
        return float(total.upper)

    def __repr__(self) -> str:
        return f"<feedback on the tiers {[tier.skew.input_shape for tier in self.tiers]}>"


def _require_fitting(tiers: Sequence[Tier]) -> None:
    if not tiers or tiers[-1].down:
        raise InputError("a monDEQ needs a last tier, which feeds no other")
    for number, tier in enumerate(tiers):
        shapes = {tier.symmetric.input_shape, tier.skew.input_shape, tier.skew.output_shape}
        is_fitting = len(shapes) == 1
        if number + 1 < len(tiers):
            wanted = tier.skew.input_shape, tiers[number + 1].symmetric.output_shape
            found = tier.down and (tier.down.input_shape, tier.down.output_shape)
            is_fitting &= found == wanted
        if not is_fitting:
            raise InputError(f"mismatched shapes: the convolutions of tier {number} do not fit")
