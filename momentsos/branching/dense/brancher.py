"""The nodes of a dense tree: how they are bounded and split, and where points come from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, Ints
from momentsos.branching.cases import CaseBrancher, CaseGrowth, CaseNode, Trunk
from momentsos.branching.dense.admm import Iterate
from momentsos.branching.dense.choice import chosen_split
from momentsos.branching.dense.inheritance import inherited
from momentsos.branching.dense.policy import POLICY
from momentsos.branching.dense.relaxation import Relaxation
from momentsos.branching.dense.rounds import Rounds
from momentsos.branching.linear.propagation import Propagator
from momentsos.proof.derivation import Derivation
from momentsos.proof.schema import InvalidCertificateError
from momentsos.proof.trees.lifting import Columns
from momentsos.proof.trees.quadratic import Quadratic
from momentsos.proof.trees.quadratic_forms import Cube
from momentsos.proof.trees.splits import Interval
from momentsos.runtime.budget import checkpoint
from momentsos.tree.brancher import Growth

_UNLIKELY = 1e-3
"""No mean is taken given an event that is less likely than about this."""


@dataclass(frozen=True)
class Work:
    """What has been done on a node."""

    iterate: Iterate | None = None
    """None for a cold start."""
    bounds: tuple[float, ...] = ()
    """The best estimate after each round."""
    is_settled: bool = False
    """Whether it is time to split."""
    split: Interval | None = None


Node = CaseNode[Work]


class DenseBrancher(CaseBrancher[Work]):
    """For a quadratic problem whose variables have bounds."""

    name = "Shor's relaxation with cuts"

    def __init__(
        self, trunk: Trunk, derivation: Derivation, cardinality: int | None = None
    ) -> None:
        terms = Factored.concatenate(list(derivation.problem.polynomials())).expanded
        pairs = mono.with_width(terms.monomials, 2)[mono.degrees(terms.monomials) == 2]
        columns = replace(Columns.plain(), monomials=np.unique(pairs, axis=0))
        super().__init__(trunk, derivation, columns)
        count = len(derivation.problem.occurring)
        if count >= POLICY.dense_size and len(pairs) >= POLICY.dense_share * count**2:
            self.head_start = POLICY.head_start
        self._cardinality = cardinality
        """The column that counts a knapsack's items, if there is one."""
        self._propagator = Propagator(self.lifting)
        self._point_credit = 0.0
        """The seconds that the search for points may take before it has to wait."""

    def start(self, cutoff: float) -> CaseGrowth[Work]:
        """The root, after its first rounds."""
        growth: CaseGrowth[Work] = Growth(nodes=1)
        root = self._propagated(self.root(Work()), self._propagator.all_sides, growth)
        growth.children.append(self._bounded(root, cutoff, growth))
        return growth

    def expand(self, nodes: Sequence[Node], cutoff: float) -> CaseGrowth[Work]:
        """Go on with each node's rounds, or split it if they have ended."""
        growth: CaseGrowth[Work] = Growth()
        for node in nodes:
            if not node.state.is_settled:
                growth.children.append(self._bounded(node, cutoff, growth))
            elif node.state.split is None:
                self.give_up(node, growth)
            else:
                self._branch(node, node.state.split, growth)
        return growth

    def _branch(self, node: Node, split: Interval, growth: CaseGrowth[Work]) -> None:
        """The children keep their parent's bound until their own turns."""
        record, children = self.split(node, split)
        growth.records.append(record)
        growth.nodes += len(children)
        growth.seconds += POLICY.round_seconds
        parent = Cube(self.lifting, node.case)
        sides = np.array([split.column, split.column + self.lifting.count])
        for child in children:
            child = self._propagated(child, sides, growth)
            iterate = node.state.iterate
            if iterate is not None and child.bound < math.inf:
                iterate = inherited(iterate, parent, Cube(self.lifting, child.case))
            growth.children.append(child.with_state(Work(iterate)))

    def _propagated(self, node: Node, sides: Ints, growth: CaseGrowth[Work]) -> Node:
        before = self._propagator.seconds
        propagation = self._propagator(node.case, sides, math.inf)
        growth.seconds += self._propagator.seconds - before
        return node if propagation is None else self.deduced(node, propagation)

    @np.errstate(all="ignore")
    def _bounded(self, node: Node, cutoff: float, growth: CaseGrowth[Work]) -> Node:
        """The node after one turn of rounds."""
        if node.bound >= cutoff:
            return node
        try:
            relaxation = Relaxation(self.lifting, node.case)
            growth.seconds += 2 * POLICY.round_seconds
            if relaxation.face.is_empty:
                node = self._with_proof(node, relaxation.refutation())
            if node.bound < cutoff:
                node = self._solved(node, relaxation, cutoff, growth)
        except (np.linalg.LinAlgError, InvalidCertificateError):  # its numbers have gone wrong
            return node.with_state(Work(is_settled=True))
        return node

    def _solved(
        self, node: Node, relaxation: Relaxation, cutoff: float, growth: CaseGrowth[Work]
    ) -> Node:
        start = node.state.iterate or Iterate.cold(relaxation)
        rounds = Rounds(relaxation, start, node.state.bounds, is_root=not node.depth)
        rounds.run(cutoff, self.rng)
        growth.seconds += rounds.seconds
        node = self._with_proof(node, rounds.deduction(node.bound, cutoff))
        if node.bound >= cutoff:
            return node.with_state(Work())
        iterate = rounds.iterate
        self._point_credit += POLICY.point_share * rounds.seconds
        self._seek_points(relaxation.cube, iterate.moments, growth)
        # A better point may bring the cutoff within reach.
        has_news = any(cost < cutoff for cost, _ in growth.witnesses)
        is_settled = rounds.is_settled and not (
            has_news and len(rounds.bounds) < POLICY.most_rounds
        )
        split = chosen_split(relaxation, iterate, self._cardinality) if is_settled else None
        return node.with_state(Work(iterate, rounds.bounds, is_settled, split))

    def _with_proof(self, node: Node, deduction: Quadratic | None) -> Node:
        """A better deduction takes the place of the node's last, which keeps the log short."""
        if deduction is not None and deduction.bound > node.case.floor:
            others = tuple(step for step in node.deductions if not isinstance(step, Quadratic))
            with suppress(InvalidCertificateError):
                return self.deduced(replace(node, deductions=others), deduction)
        return node

    def _seek_points(self, cube: Cube, moments: Floats, growth: CaseGrowth[Work]) -> None:
        """From the mean, and then from the means given that some variable is at an end."""
        if self.trunk.polisher is None or not np.isfinite(np.square(moments).sum()):
            return
        mean = moments[-1]
        variances = np.abs(moments.diagonal() - mean**2) + _UNLIKELY**2
        is_promising = variances.sum() < POLICY.point_variance
        guess = mean
        while is_promising or self._point_credit > 0:
            checkpoint()
            before = growth.seconds
            self.try_point(cube.to_box @ guess.clip(-1, 1), growth, polish=True)
            growth.seconds += POLICY.step_seconds
            self._point_credit -= growth.seconds - before
            is_promising = False
            place = self.rng.choice(cube.size, p=variances / variances.sum())
            conditional = mean + self.rng.choice([-1, 1]) * moments[place]
            guess = conditional / conditional[-1] if conditional[-1] > _UNLIKELY else mean
