"""The constraints that a node uses, with their weights.

They are written as `Multipliers` has them, which does not depend on the node.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from momentsos.arrays import Floats, Ints, sum_by
from momentsos.proof.trees.quadratic_forms import Cube

_MIXERS = (0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9)
"""Odd numbers that scramble an integer's bits."""


@dataclass(frozen=True)
class Pool:
    """Constraints of one kind, with their weights."""

    members: Ints
    weights: Floats

    @staticmethod
    def of(members: Ints) -> Pool:
        """With no weight yet."""
        return Pool(members, np.zeros(len(members)))

    def __len__(self) -> int:
        return len(self.weights)

    def __add__(self, other: Pool) -> Pool:
        members = np.concatenate([self.members, other.members])
        return Pool(members, np.append(self.weights, other.weights))

    def active(self) -> Pool:
        """Those that have a weight."""
        has_weight = self.weights != 0
        return Pool(self.members[has_weight], self.weights[has_weight])

    def merged(self) -> Pool:
        """Cuts that differ only in their members' order, or in all their signs, become one."""
        codes = np.abs(self.members) * _MIXERS[0]
        codes = (codes ^ (codes >> 29)) * _MIXERS[1]
        keys = np.abs((np.sign(self.members) * (codes ^ (codes >> 32))).sum(axis=1))
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return Pool(self.members[first[order]], sum_by(groups, self.weights, len(first))[order])


@dataclass(frozen=True)
class Duals:
    """Every constraint of a node's relaxation but its linear equalities."""

    rows: Pool
    """The problem's constraints that are not linear."""
    squares: Pool
    """The columns i that are free, each for 1 - z_i^2."""
    secants: Pool
    products: Pool
    cliques: Pool

    @staticmethod
    def first(curved: Ints, cube: Cube, clique_width: int) -> Duals:
        """With no cuts."""
        no_pairs = Pool.of(np.zeros((0, 2), dtype=np.int64))
        no_cliques = Pool.of(np.zeros((0, clique_width), dtype=np.int64))
        return Duals(Pool.of(curved), Pool.of(cube.columns[:-1]), no_pairs, no_pairs, no_cliques)

    @property
    def weights(self) -> Floats:
        """Those of one pool after another."""
        return np.concatenate([pool.weights for pool in vars(self).values()])

    def with_weights(self, weights: Floats) -> Duals:
        """The same constraints."""
        pools = vars(self).values()
        parts = np.split(weights, np.cumsum([len(pool) for pool in pools])[:-1])
        return Duals(*(Pool(pool.members, part) for pool, part in zip(pools, parts, strict=True)))

    def active(self) -> Duals:
        """Without the cuts that have no weight."""
        return replace(
            self,
            secants=self.secants.active(),
            products=self.products.active(),
            cliques=self.cliques.active(),
        )
