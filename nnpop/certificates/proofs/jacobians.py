"""Proofs of Lipschitz constants by cases: with linear bounds on the Jacobian, or with SDPs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.proof.schema import Indices, Integers, NumberRows, require, require_within
from momentsos.rigorous.enclosure import quietly
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.jacobian.cases import Root, is_homogeneous
from nnpop.bounds.jacobian.duals import Coefficients
from nnpop.certificates.proofs.base import LipschitzProof
from nnpop.certificates.proofs.cells import narrowed
from nnpop.certificates.proofs.polynomial import PolynomialProof
from nnpop.certificates.proofs.relaxations import scaled_problem
from nnpop.certificates.proofs.trees import Splits
from nnpop.formulations.jacobians import fixed_circuit, linear_constant, part_bounds, root_of
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.model.network import Network


def _greatest(splits: Splits, cases: Ints, bounds: Floats) -> float:
    """The upper bound on the whole, from those on some cases."""
    return -float(splits.least(cases, -bounds[:, None])[0])


@dataclass(frozen=True)
class AimTree:
    """Cases for one aim. A split's column is a position among the rows that the proof keeps."""

    aim: int
    splits: Splits
    cases: Indices
    multipliers: NumberRows
    """For each of those cases: those on the gradients by the neurons, then on what they receive."""


@dataclass(frozen=True)
class JacobianProof(LipschitzProof, name="jacobian"):
    """Linear bounds on the Jacobian: on the whole domain, and on the cases of some trees."""

    has_bounds: bool = False
    """Whether it starts from the query's neuron bounds. In any case it narrows them itself."""
    height: float | None = None
    """For all inputs, as rays: see `Root.of_rays`."""
    kept: Indices | None = None
    """The inputs and the neurons, numbered in one run, that are not folded away. None is all."""
    trees: tuple[AimTree, ...] = ()

    def verify(self, query: LipschitzQuery) -> Mapping[Part, float]:
        """A bound on every part."""
        return part_bounds(query, self.aim_bounds(query))

    @quietly
    def aim_bounds(self, query: LipschitzQuery) -> Floats:
        """An upper bound on each aim of the query's goal, by one pass for each stored case."""
        root = self._root(query)
        bounds = root.bounds.copy()
        if not self.trees:
            return bounds
        require(root.whole.are_bounded, "cases need bounds on all inputs and neurons")
        width = 2 * (root.wiring.size - root.wiring.inputs)
        for tree in self.trees:
            require(tree.aim < len(bounds), "an aim is out of range")
            tree.splits.require_tree(tree.cases)
            require_within(tree.splits.columns, 0, root.wiring.size)
            require(tree.multipliers.shape == (len(tree.cases), width), "multipliers are missing")
        stored = [(tree, position) for tree in self.trees for position in range(len(tree.cases))]
        starts = range(0, len(stored), root.capacity)
        found = [_case_bounds(root, stored[start : start + root.capacity]) for start in starts]
        ends = np.cumsum([len(tree.cases) for tree in self.trees])
        for tree, of_cases in zip(
            self.trees, np.split(np.hstack([[], *found]), ends), strict=False
        ):
            bounds[tree.aim] = min(bounds[tree.aim], _greatest(tree.splits, tree.cases, of_cases))
        return bounds

    def _root(self, query: LipschitzQuery) -> Root:
        require(isinstance(query.model, Network), "bounds on a Jacobian need a network")
        assert isinstance(query.model, Network)
        if self.height is not None:
            has_rays = query.domain is None and is_homogeneous(query.model)
            require(has_rays and 0 < self.height < math.inf, "rays do not cover these inputs")
        root = root_of(query if self.has_bounds else query.without_bounds(), self.height)
        if self.kept is None:
            return root
        require_within(self.kept, 0, root.wiring.size)
        is_kept = np.isin(np.arange(root.wiring.size), self.kept)
        is_whole = is_kept[root.wiring.rows[0]].all() and is_kept[root.unstable].all()
        require(is_whole, "The proof folds away an input or an unstable neuron")
        return root.reduced(is_kept)


def _case_bounds(root: Root, stored: list[tuple[AimTree, int]]) -> Floats:
    """For the cases at these positions of their trees."""
    checkpoint()
    whole = root.limits[0], root.limits[1]
    limits = [narrowed(whole, tree.splits.path(tree.cases[at])) for tree, at in stored]
    lower, upper = np.stack(limits, axis=-1)
    evaluation = root.evaluation((lower, upper), np.array([tree.aim for tree, _ in stored]))
    numbers = np.stack([tree.multipliers[at].reshape(2, -1) for tree, at in stored], axis=-1)
    on_gradients, on_received = np.pad(numbers, ((0, 0), (root.wiring.inputs, 0), (0, 0)))
    return evaluation.with_multipliers(
        Coefficients(on_gradients[..., None], on_received[..., None])
    )


@dataclass(frozen=True)
class SlopeLeaf:
    """A bound on the scaled slope form of one case."""

    exponents: Integers
    proof: PolynomialProof


@dataclass(frozen=True)
class SlopeTreeProof(LipschitzProof, name="tree of slopes"):
    """Each split fixes a neuron to its least slope, or to its greatest. Its point is not read.

    The norm of the Jacobian is quasiconvex in each slope, so one of the two holds the maximum.
    """

    part: int | None
    splits: Splits
    cases: Indices
    leaves: tuple[SlopeLeaf | None, ...]
    """None is for a case that is linear."""

    @quietly
    def verify(self, query: LipschitzQuery) -> Mapping[Part, float]:
        """The bound on that part."""
        require(self.part in query.parts, "an output is out of range")
        require(query.has_finite_slopes, "a slope has no bound")
        self.splits.require_tree(self.cases)
        require_within(self.splits.columns, 0, sum(query.model.sizes[1:-1]))
        require(len(self.cases) == len(self.leaves), "cases are missing")
        bounds = []
        for case, leaf in zip(self.cases, self.leaves, strict=True):
            checkpoint()
            circuit, _ = fixed_circuit(query, self.part, self.splits.path(case))
            if leaf is None:
                require(not len(circuit.neurons), "a case with neurons has no proof")
                bounds.append(linear_constant(circuit, query.norms))
            else:
                bounds.append(
                    leaf.proof.verify(scaled_problem(circuit, query.norms, leaf.exponents))
                )
        return {self.part: _greatest(self.splits, self.cases, np.array(bounds))}
