"""When a node is worked on, proved or split."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from momentsos.branching.cases import CaseBrancher, CaseGrowth, CaseNode
from momentsos.branching.spins.descent import Singles
from momentsos.branching.spins.policy import POLICY
from momentsos.branching.spins.relaxation import Iterate
from momentsos.branching.spins.subproblem import Subproblem
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.quadratic_forms import Cube
from momentsos.proof.trees.splits import Interval
from momentsos.tree.brancher import Growth


class Work(NamedTuple):
    """What has been done on a node. An estimate is of its bound, and is not proved."""

    iterate: Iterate
    inherited: float = -math.inf
    """The parent's last estimate."""
    shortfall: float = 0.0
    """How far the last proof, here or above, fell short of its estimate."""
    estimates: tuple[float, ...] = ()
    """One for each round."""
    is_spent: bool = False
    """Whether more rounds promise less than a split."""


Node = CaseNode[Work]


class SpinBrancher(CaseBrancher[Work]):
    """Adds cliques to a node for as long as they promise to prune it, and then fixes a spin."""

    name = "order 1 with clique cuts"
    head_start = math.inf

    def start(self, cutoff: float) -> CaseGrowth[Work]:
        """The root with no cliques. Its rounds wait for the cutoff that its point gives."""
        growth: CaseGrowth[Work] = Growth(nodes=1)
        case = Case(*self.lifting.box())
        start = Iterate.random(Cube(self.lifting, case).size, self.rng)
        subproblem = Subproblem(self.lifting, case, start)
        subproblem.relaxation.improve(POLICY.first_steps)
        node = self._proved(self.root(Work(start)), subproblem)
        self._hand_back(node, subproblem, cutoff, growth)
        return growth

    def expand(self, nodes: Sequence[Node], cutoff: float) -> CaseGrowth[Work]:
        """Go on with each node's rounds, or split it."""
        growth: CaseGrowth[Work] = Growth()
        for node in nodes:
            if not node.state.is_spent:
                self._bound(node, cutoff, growth)
            elif len(node.state.iterate.factor) > 1:
                self._branch(node, cutoff, growth)
            else:
                self.give_up(node, growth)
        return growth

    def _branch(self, node: Node, cutoff: float, growth: CaseGrowth[Work]) -> None:
        work = node.state
        row = branching_row(work.iterate.factor)
        column = int(Cube(self.lifting, node.case).columns[row])
        split = Interval(column, float(node.case.lower[column]), float(node.case.upper[column]))
        record, children = self.split(node, split)
        growth.records.append(record)
        growth.nodes += len(children)
        for sign, child in zip((-1, 1), children, strict=True):
            iterate = work.iterate.fixed(row, sign, self.rng)
            start = Work(iterate, work.estimates[-1], work.shortfall)
            self._bound(child.with_state(start), cutoff, growth)

    def _bound(self, node: Node, cutoff: float, growth: CaseGrowth[Work]) -> None:
        """Rounds, until the node is pruned or spent, or its turn is over."""
        subproblem = Subproblem(self.lifting, node.case, node.state.iterate)
        relaxation = subproblem.relaxation
        is_over = False
        while not is_over:
            work = node.state
            if work.estimates:
                relaxation.separate(self.rng)
            relaxation.improve(POLICY.round_steps)
            estimates = (*work.estimates, relaxation.estimate)
            goal = cutoff + work.shortfall
            patience = POLICY.patience if node.depth else POLICY.root_patience
            is_spent = is_hopeless(estimates, goal, patience)
            work = work._replace(estimates=estimates, is_spent=is_spent)
            node = node.with_state(work)
            is_over = work.is_spent or subproblem.seconds > POLICY.turn_seconds
            if estimates[-1] >= goal or (is_over and _deserves_proof(work, cutoff)):
                node = self._proved(node, subproblem, -math.inf if is_over else cutoff)
                is_over |= node.bound >= cutoff
        self._hand_back(node, subproblem, cutoff, growth)

    def _proved(self, node: Node, subproblem: Subproblem, least: float = -math.inf) -> Node:
        """With a deduction from the relaxation, if that is a gain and proves at least so much."""
        if (proof := subproblem.proof()) is None:
            return node
        shortfall = max(0.0, subproblem.relaxation.estimate - proof.bound)
        node = node.with_state(node.state._replace(shortfall=shortfall))
        is_kept = proof.bound > node.bound and proof.bound >= least
        return self.deduced(node, proof) if is_kept else node

    def _hand_back(
        self, node: Node, subproblem: Subproblem, cutoff: float, growth: CaseGrowth[Work]
    ) -> None:
        if node.bound < cutoff:
            cost, point = subproblem.point(self.rng)
            if cost < cutoff:
                self.try_point(point, growth, polish=False)
        work = node.state._replace(iterate=subproblem.relaxation.iterate)
        growth.children.append(node.with_state(work))
        growth.seconds += subproblem.seconds


def is_hopeless(estimates: Sequence[float], goal: float, patience: float) -> bool:
    """Whether `patience` more rounds, at the pace of the last two, would miss the goal."""
    if len(estimates) < POLICY.least_rounds:
        return False
    gain = (estimates[-1] - estimates[-3]) / 2
    return len(estimates) >= POLICY.most_rounds or estimates[-1] + patience * gain < goal


def _deserves_proof(work: Work, cutoff: float) -> bool:
    """Whether a proof may prune a node, or would long be a subtree's bound, as the root's is."""
    gap = cutoff - work.estimates[-1]
    if gap <= 0 or work.inherited == -math.inf:
        return True
    return work.is_spent and gap >= POLICY.proof_levels * (work.estimates[-1] - work.inherited)


def branching_row(factor: Singles) -> int:
    """The spin that is undecided, and on which the others depend the most.

    Read X as moments. Fixing spin i takes cov(i, j)^2 / var(i) from the variance of each spin j.
    """
    means = factor[:-1] @ factor[-1]
    centred = factor[:-1] - np.outer(means, factor[-1])
    explained = np.square(centred @ centred.T).sum(axis=1)
    # This is explained / var(i), times the distance 1 - |mean| from a sign.
    return int((explained / (1 + np.abs(means))).argmax())
