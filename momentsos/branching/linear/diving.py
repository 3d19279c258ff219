"""Points from linear programs: local solves, dives, and sub-trees around the best point."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from momentsos.arrays import Floats
from momentsos.branching.linear.policy import POLICY
from momentsos.branching.linear.relaxation import Node
from momentsos.tree.brancher import Growth

if TYPE_CHECKING:
    from momentsos.branching.linear.brancher import LinearBrancher, LinearGrowth

_MOST_DIVE_SECONDS = 0.3


class Diver:
    """Nothing that it does is part of the proof."""

    def __init__(self, brancher: LinearBrancher) -> None:
        self.brancher = brancher
        self.seconds = 0.0
        self.searches = 0
        self.best: Floats | None = None
        """The best point that it knows, in the user's variables."""
        self.best_cost = math.inf
        if (best := brancher.trunk.best) is not None:
            self.best = best.coordinates
            self.best_cost = best.cost
        self._last_label = -1

    def has_found(self, node: Node, cutoff: float, growth: LinearGrowth) -> bool:
        """Search from a node, if its solution is nearly feasible or a search is due. Says whether
        that gave a point below the cutoff."""
        brancher = self.brancher
        is_new = node.label != self._last_label
        if brancher.trunk.polisher is None or not node.state.is_solved or not is_new:
            return False
        share = POLICY.point_share if cutoff < math.inf else POLICY.point_share_with_none
        is_due = self.seconds <= share * brancher.seconds
        is_whole = not len(brancher.selector.discrete(node).keys)
        if not is_due and not (is_whole and self._is_nearly_feasible(node)):
            return False
        self._last_label = node.label
        before = brancher.relaxation.seconds + growth.seconds
        count = len(growth.witnesses)
        self.searches += 1
        if is_whole:
            self._try(node, growth)
        elif self.searches % 3 or not self._search_near_best(node, cutoff, growth):
            self._dive(node, cutoff, growth)
        self.seconds += brancher.relaxation.seconds + growth.seconds - before
        return any(cost < cutoff for cost, _ in growth.witnesses[count:])

    def _is_nearly_feasible(self, node: Node) -> bool:
        candidates, convex = self.brancher.selector.spatial(node)
        return not len(candidates.keys) and convex < 1e-4

    def _try(self, node: Node, growth: LinearGrowth) -> None:
        found = self.brancher.try_point(
            node.state.vertex.z, growth, polish=True, cutoff=self.best_cost
        )
        if found is not None and found.cost < self.best_cost:
            self.best = found.coordinates
            self.best_cost = found.cost

    def _dive(self, node: Node, cutoff: float, growth: LinearGrowth) -> None:
        """Round one variable at a time, and the other way where that fails."""
        brancher = self.brancher
        relaxation = brancher.relaxation
        end = relaxation.seconds + _MOST_DIVE_SECONDS
        lean = brancher.rng.choice([0.1, 0.3, 0.5])  # a share above this is rounded up
        while len((candidates := brancher.selector.discrete(node)).keys):
            shares = candidates.sizes[:, 0]
            distances = np.where(shares > lean, (1 - shares) * lean, shares * (1 - lean))
            place = int((distances * brancher.rng.uniform(1, 2, len(shares))).argmin())
            split, sides = brancher.selector.split(node, int(candidates.keys[place]))
            _, children = brancher.split(node, split)
            for child in reversed(children) if shares[place] > lean else children:
                child = relaxation.bounded(child, cutoff, sides)
                if child.bound < cutoff and child.state.is_solved:
                    break
            else:
                if cutoff < math.inf:
                    return
                break
            node = child
            if relaxation.seconds > end:
                break
        self._try(node, growth)

    def _search_near_best(self, node: Node, cutoff: float, growth: LinearGrowth) -> bool:
        """Depth first, with the variables fixed on which the node agrees with the best point.
        Says whether there were enough of them."""
        brancher = self.brancher
        if self.best is None:
            return False
        frame = brancher.derivation.frame
        discrete = np.flatnonzero(brancher.lifting.steps[: len(frame.user)])
        best = frame.placed(self.best)[discrete].round()
        agrees = np.abs(node.state.vertex.z[discrete] - best) < 0.1
        if agrees.mean() < POLICY.least_agreement:
            return False
        lower = node.case.lower.copy()
        upper = node.case.upper.copy()
        lower[discrete[agrees]] = upper[discrete[agrees]] = best[agrees]
        part = replace(node, case=node.case._replace(lower=lower, upper=upper))
        relaxation = brancher.relaxation
        end = relaxation.seconds + _MOST_DIVE_SECONDS
        stack = [relaxation.bounded(part, cutoff, relaxation.propagator.all_sides)]
        for _ in range(POLICY.subtree_nodes):
            if not stack or relaxation.seconds > end:
                break
            node = stack.pop()
            if node.bound >= min(cutoff, self.best_cost) or not node.state.is_solved:
                continue
            if len(brancher.selector.discrete(node).keys):
                scratch: LinearGrowth = Growth()
                brancher.branch(node, cutoff, scratch)
                stack += reversed(scratch.children)
            else:
                self._try(node, growth)
        return True
