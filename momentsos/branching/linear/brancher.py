"""The brancher: it splits by reliability branching, and now and then looks for points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Floats
from momentsos.branching.cases import CaseBrancher, CaseGrowth, Trunk
from momentsos.branching.linear.columns import lifted_columns
from momentsos.branching.linear.diving import Diver
from momentsos.branching.linear.policy import POLICY
from momentsos.branching.linear.relaxation import LinearRelaxation, LinearState, Node
from momentsos.branching.linear.selection import Candidates, Selector
from momentsos.branching.linear.tightening import shrinking, tightened
from momentsos.proof.derivation import Derivation
from momentsos.proof.trees.cases import NodeProof
from momentsos.tree.brancher import Growth

LinearGrowth = CaseGrowth[LinearState]

_SECONDS_PER_NODE = 1.5e-4
"""Besides propagation and linear programs."""


class _Trial(NamedTuple):
    """A split whose children have been bounded."""

    record: NodeProof
    children: list[Node]
    gains: Floats


class LinearBrancher(CaseBrancher[LinearState]):
    """For any problem that can be multiplied out."""

    name = "linear programs"
    dive_share = POLICY.dive_share

    def __init__(self, trunk: Trunk, derivation: Derivation) -> None:
        super().__init__(trunk, derivation, lifted_columns(derivation.problem))
        self.relaxation = LinearRelaxation(self.lifting)
        self.selector = Selector(self.lifting)
        self.diver = Diver(self)
        self.seconds = 0.0
        self.root_rounds = 0

    def start(self, cutoff: float) -> LinearGrowth:
        """The root, with the bound of its first program."""
        before = self.relaxation.seconds
        root = self.root(self.relaxation.first_state())
        root = self.relaxation.bounded(root, cutoff, is_patient=True)
        self.selector.note_root(root.case)
        return Growth([root], nodes=1, seconds=self.relaxation.seconds - before)

    def expand(self, nodes: Sequence[Node], cutoff: float) -> LinearGrowth:
        """Look for points, and shrink or split each node."""
        growth = LinearGrowth()
        before = self.relaxation.seconds
        for node in nodes:
            if self.diver.has_found(node, cutoff, growth):
                growth.children.append(node)  # with the new cutoff it may be pruned
            elif (smaller := self._tightened(node, cutoff)) is not None:
                growth.children.append(smaller)
            else:
                self.branch(node, cutoff, growth)
        growth.seconds += self.relaxation.seconds - before + _SECONDS_PER_NODE * len(nodes)
        self.seconds += growth.seconds
        return growth

    def _tightened(self, node: Node, cutoff: float) -> Node | None:
        """The root after a round of bound tightening. Below it, a split gains more for its cost."""
        if node.depth or self.root_rounds >= POLICY.tightening_rounds:
            return None
        variables = self.selector.nonlinear
        variables = variables[(node.case.upper - node.case.lower)[variables] > 0]
        variables = variables[~self.derivation.problem.variables.is_two_valued[variables]]
        smaller = tightened(self.relaxation, node, self.rng.permutation(variables), cutoff)
        smaller = self.relaxation.bounded(smaller, cutoff, is_patient=True)
        has_gained = shrinking(node, smaller, variables) > POLICY.least_shrinking
        self.root_rounds = self.root_rounds + 1 if has_gained else POLICY.tightening_rounds
        self.selector.note_root(smaller.case)
        return smaller

    def branch(self, node: Node, cutoff: float, growth: LinearGrowth) -> None:
        """Add the node's children to the growth; or the node with more cuts; or it as a leaf."""
        selector = self.selector
        candidates = selector.discrete(node)
        convex = 0.0
        if not len(candidates.keys):
            candidates, convex = selector.spatial(node)
        needs_cuts = node.state.is_solved and convex >= candidates.sizes.sum()
        if needs_cuts and node.state.settled_at != cutoff:
            growth.children.append(self.relaxation.bounded(node, cutoff, is_patient=True))
            return
        if not node.state.is_solved or not len(candidates.keys):
            candidates = selector.blind(node)
        if not len(candidates.keys):
            self.give_up(node, growth)
            return
        record, children, _ = self._best_split(node, candidates, cutoff)
        growth.records.append(record)
        growth.children += sorted(children, key=lambda child: child.bound)
        growth.nodes += len(children)

    def _best_split(self, node: Node, candidates: Candidates, cutoff: float) -> _Trial:
        """Candidates whose pseudo-costs are not yet trusted are tried in full."""
        order, expected, least = self.selector.ranked(candidates)
        best_score = -math.inf
        best_place = order[0]
        best = None
        idle = 0
        end = self.relaxation.seconds + POLICY.most_trial_seconds
        for place in order[: POLICY.most_trials]:
            tried = None
            gains = expected[place]
            if not self.selector.is_reliable(candidates.keys[place]):
                tried = self._tried(node, candidates, place, cutoff)
                gains = tried.gains
                if any(child.bound >= cutoff for child in tried.children):
                    return tried
            score = max(gains[0], least) * max(gains[1], least)
            idle = 0 if score > best_score else idle + 1
            if score > best_score:
                best_score = score
                best_place = place
                best = tried
            if idle >= POLICY.look_ahead or self.relaxation.seconds > end:
                break
        return best or self._tried(node, candidates, best_place, cutoff)

    def _tried(self, node: Node, candidates: Candidates, place: int, cutoff: float) -> _Trial:
        key = int(candidates.keys[place])
        split, sides = self.selector.split(node, key)
        record, children = self.split(node, split)
        children = [self.relaxation.bounded(child, cutoff, sides) for child in children]
        gains = np.array([self._gain(node, child, cutoff) for child in children])
        for number, gain_per_size in enumerate(gains / candidates.sizes[place]):
            self.selector.learn(key, number, gain_per_size)
        return _Trial(record, children, gains)

    def _gain(self, node: Node, child: Node, cutoff: float) -> float:
        """How much nearer the child is to being pruned: mostly by its bound, and a little by its
        box, which is all that tells candidates apart while the bound is flat."""
        value = node.state.value
        gap = cutoff - value if cutoff < math.inf else abs(value)
        if child.bound >= cutoff:
            closed = 1.0
        else:
            closed = (child.state.value - value) / gap if 0 < gap < math.inf else 0.0
        closed = min(max(closed, 0.0), 1.0) if math.isfinite(closed) else 0.0
        lost = 1.0 if child.bound >= cutoff else shrinking(node, child, self.selector.splittable)
        return closed + POLICY.box_weight * lost
