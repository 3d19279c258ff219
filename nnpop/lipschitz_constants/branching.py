"""A run's trees, and the turns that they get."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.runtime.budget import UNAFFORDABLE
from nnpop.bounds.jacobian.cases import Root
from nnpop.formulations.jacobians import part_bounds
from nnpop.formulations.lipschitz_query import Part
from nnpop.lipschitz_constants.case_trees import CaseTree, Evidence
from nnpop.lipschitz_constants.jacobian_tree import JacobianBrancher
from nnpop.lipschitz_constants.policy import POLICY, TreeHistory
from nnpop.lipschitz_constants.run import LipschitzRun, PartBound
from nnpop.lipschitz_constants.slope_tree import SlopeBrancher
from nnpop.lipschitz_constants.witness import witness_at


class ConstantBrancher(JacobianBrancher):
    """Linear bounds on the Jacobian, for the constant of a run."""

    def __init__(self, run: LipschitzRun, root: Root, *, has_bounds: bool) -> None:
        self._query = run.query
        self._has_bounds = has_bounds
        witness = partial(witness_at, run.query) if run.options.points else None
        super().__init__(root, witness, is_recorded=run.is_recorded)

    def known_bounds(self, bounds: dict[Part, PartBound]) -> Floats:
        """For each aim, that of its part."""
        values = np.array([each.bound for each in bounds.values()])
        if len(values) == 1:
            return np.full(self.aims, values[0])
        return values[self.root.goal.heads(np.arange(self.aims))[:, 0]]

    def offers(self, bounds: Floats, evidence: Sequence[Evidence]) -> dict[Part, PartBound]:
        """One proof for all parts."""
        proof = partial(self.proof, evidence, has_bounds=self._has_bounds)
        by_part = part_bounds(self._query, bounds).items()
        return {part: PartBound(bound, "branching", proof=proof) for part, bound in by_part}


class RunTree:
    """A tree whose bounds go to a run. Each turn is as long as all before it."""

    def __init__(
        self, run: LipschitzRun, brancher: ConstantBrancher | SlopeBrancher, first_turn: float
    ) -> None:
        self._run = run
        self._brancher = brancher
        self._cases: CaseTree[Any] = CaseTree(brancher, run.incumbent)
        self._first_turn = first_turn
        self.history = TreeHistory()
        self.is_spent = False
        """Whether it is finished, or has met a limit."""

    def take_turn(self) -> None:
        """Grow, and offer what has been proved, however that ends."""
        run = self._run
        tree = self._cases.tree
        brancher = self._brancher
        brancher.known = brancher.known_bounds(run.bounds)
        self.is_spent = True
        try:
            with run.within_limits():
                stopped = tree.grow(run.budget, max(tree.seconds, self._first_turn))
                run.note_stop(stopped or ms.Stopped.CONVERGED)
                self.is_spent = bool(stopped) or tree.is_finished
        finally:
            bounds, evidence = self._cases.proved()
            run.offer_bounds(brancher.offers(bounds, evidence))
        is_open = brancher.known > run.enough
        highest = bounds[is_open].max(initial=-math.inf)
        self.history = self.history.after(tree.seconds, highest, tree.open_count)
        run.report(f"branching: {tree.nodes:,} cases")


def jacobian_tree(run: LipschitzRun, root: Root, *, has_bounds: bool) -> RunTree | None:
    """None if it does not fit the limits. `has_bounds` if the root has the run's neuron bounds."""
    with suppress(*UNAFFORDABLE):
        brancher = ConstantBrancher(run, root, has_bounds=has_bounds)
        return RunTree(run, brancher, POLICY.first_turn_batches * brancher.seconds(1))
    return None


def slope_tree(run: LipschitzRun, case_seconds: float) -> RunTree:
    """With an SDP for each case, which takes about those seconds."""
    seconds = max(case_seconds, POLICY.least_case_seconds)
    return RunTree(run, SlopeBrancher(run, seconds), POLICY.first_turn_cases * seconds)


def grow_while_quick(run: LipschitzRun, tree: RunTree) -> None:
    """Before dearer bounds are tried: for as long as the tree closes the gap quickly."""
    while not (run.is_done or tree.is_spent):
        if not POLICY.is_quick(tree.history, run.enough, run.budget.left):
            return
        tree.take_turn()


def race(run: LipschitzRun, trees: Sequence[RunTree]) -> None:
    """Give each turn to the most promising tree, until the gap is closed or none is promising."""
    while not run.is_done and (alive := [tree for tree in trees if not tree.is_spent]):
        best = min(alive, key=lambda tree: POLICY.promise(tree.history))
        if not POLICY.is_worth_a_turn(best.history, run.loosest.bound, run.enough):
            run.note_stop(ms.Stopped.STALLED)
            return
        best.take_turn()
