"""Recording how a run stands, and telling a user's callback."""

import math
from collections.abc import Callable

from momentsos.proof.certificate import Certificate
from momentsos.results.history import History, Snapshot, next_slot
from momentsos.results.result import Progress
from momentsos.runtime.budget import Budget
from momentsos.search.pop_incumbent import PopIncumbent, least_cost

_INTERVAL = 1.0
"""The least seconds before the first report from within a solve, and between two."""
_PROOF_SHARE = 0.05
"""Proofs along the way may take this share of the time."""


class ProgressReporter:
    """Proofs of iterates are kept apart from the incumbent's, so that a run that reaches its end
    gives a result that does not depend on the clock."""

    def __init__(
        self, callback: Callable[[Progress], None] | None, incumbent: PopIncumbent, budget: Budget
    ) -> None:
        self.callback = callback
        self.incumbent = incumbent
        self.budget = budget
        self.interim: Certificate | None = None
        self._stage = ""
        self._next_report = budget.elapsed + _INTERVAL
        self._history = History()
        self._next_record = 0.0
        self._tree_bound = -math.inf
        self._nodes = 0
        self._open_nodes = 0

    def begin(self, stage: str) -> None:
        """Name the work that the next reports are about."""
        self._stage = stage
        self._record()

    def observe(self, prove: Callable[[], Certificate | None]) -> None:
        """Now and then, prove a solver's iterate and report it."""
        began = self.budget.elapsed
        if self.callback is None or began < self._next_report:
            self._record_if_due(began)
            return
        self.interim = max(self.interim, prove(), key=least_cost)
        self.report()
        ended = self.budget.elapsed
        self._next_report = ended + max(_INTERVAL, (ended - began) / _PROOF_SHARE)

    def observe_tree(self, bound: float, nodes: int, open_nodes: int) -> None:
        """After each batch of a tree: its least cost, the nodes of all trees, and its open ones."""
        self._tree_bound = max(self._tree_bound, bound)
        self._nodes = nodes
        self._open_nodes = open_nodes
        self.observe(lambda: None)

    def report(self) -> None:
        """Pass on the best bound and value so far."""
        self._record()
        if self.callback is None:
            return
        least = self._least_cost
        seconds, bound, value, _ = self._snapshot(least)
        sense = self.incumbent.problem.sense
        gap = self.incumbent.gap(least)
        counts = self._nodes, self._open_nodes
        self.callback(Progress(self._stage, seconds, sense, bound, value, gap, *counts))

    def history(self) -> tuple[Snapshot, ...]:
        """For a result. It ends with the incumbent's own bound and value."""
        self._history.add(self._snapshot(self.incumbent.bound))
        return tuple(self._history.snapshots)

    @property
    def _least_cost(self) -> float:
        """A tree proves nothing beyond the point whose cost has pruned it."""
        of_trees = min(self._tree_bound, self.incumbent.cost)
        return max(least_cost(self.interim), self.incumbent.bound, of_trees)

    def _snapshot(self, least: float) -> Snapshot:
        sign = self.incumbent.problem.sense.sign
        bound, value = (
            sign * cost + 0.0 if math.isfinite(cost) else None
            for cost in (least, self.incumbent.cost)
        )
        return Snapshot(self.budget.elapsed, bound, value, max(self._nodes, 1))

    def _record_if_due(self, seconds: float) -> None:
        if seconds >= self._next_record:
            self._record()

    def _record(self) -> None:
        snapshot = self._snapshot(self._least_cost)
        self._history.add(snapshot)
        self._next_record = next_slot(snapshot.seconds)
