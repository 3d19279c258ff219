"""Telling a user's callback how a run stands."""

import math
from collections.abc import Callable

from momentsos.proof.certificate import Certificate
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

    def begin(self, stage: str) -> None:
        """Name the work that the next reports are about."""
        self._stage = stage

    def observe(self, prove: Callable[[], Certificate | None]) -> None:
        """Now and then, prove a solver's iterate and report it."""
        began = self.budget.elapsed
        if self.callback is None or began < self._next_report:
            return
        self.interim = max(self.interim, prove(), key=least_cost)
        self.report()
        ended = self.budget.elapsed
        self._next_report = ended + max(_INTERVAL, (ended - began) / _PROOF_SHARE)

    def report(self) -> None:
        """Pass on the best bound and value so far."""
        if self.callback is None:
            return
        incumbent = self.incumbent
        sense = incumbent.problem.sense
        proof = max(self.interim, incumbent.proof, key=least_cost)
        value = sense.sign * incumbent.cost if incumbent.cost < math.inf else None
        bound = proof.bound if proof else None
        gap = incumbent.gap(least_cost(proof))
        self.callback(Progress(self._stage, self.budget.elapsed, sense, bound, value, gap))
