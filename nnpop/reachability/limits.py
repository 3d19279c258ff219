"""Upper limits on many linear functions of a network's outputs, each near a value that it takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure, enclose_product
from momentsos.runtime.budget import UNAFFORDABLE, Budget, Stopped
from nnpop.bounds.feedforward import tighten_limits
from nnpop.branching.batches import Goals
from nnpop.branching.inputs import InputBrancher
from nnpop.branching.linear_tree import LinearTree
from nnpop.branching.neurons import NeuronBrancher
from nnpop.certificates.proofs.base import Premises
from nnpop.formulations.margins import ClauseRows
from nnpop.model.costs import despite_deadline
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.network import Network
from nnpop.model.properties import Clause
from nnpop.reachability.result import covering

_MOST_INPUTS_TO_SPLIT = 16
"""More than for a verdict, as here all rows share the work on each box."""


def splits_inputs(domain: Domain) -> bool:
    """Whether one tree halves the domain for all rows. If not, each row's tree splits neurons."""
    return domain.can_be_parted and int(np.count_nonzero(domain.radii)) <= _MOST_INPUTS_TO_SPLIT


@dataclass
class LimitSearch:
    """Lowers `limits` on rows @ outputs and raises `values`, until they are `allowances` apart."""

    network: Network
    domain: Domain
    bounds: Sequence[Interval]
    """On the neurons, and last on the outputs."""
    rows: Enclosure
    values: Floats
    """The largest that each row was seen to take."""
    allowances: Floats

    def __post_init__(self) -> None:
        outputs = Enclosure.between(*self.bounds[-1])
        self._ranges = despite_deadline(enclose_product)(self.rows, outputs)
        self.limits = self._ranges.upper.copy()
        self.stopped = Stopped.CONVERGED

    @property
    def open(self) -> Ints:
        """The rows that need more work."""
        return np.flatnonzero(~(self.limits < self.values + self.allowances))

    def run(self, budget: Budget) -> None:
        """However it ends, the limits are proved."""
        try:
            with budget.applied():
                self._propagate()
                if not all(np.isfinite(ends).all() for ends in self.bounds):
                    return  # past a pole, a tree has no bound on its rounding errors
                rows = self.open
                groups = [rows] if splits_inputs(self.domain) else list(rows[:, None])
                for number, group in enumerate(groups if len(rows) else []):
                    self._branch(group, budget.share(1 / (len(groups) - number)))
        except (KeyboardInterrupt, *UNAFFORDABLE) as error:
            self.stopped = Stopped.by(error)
            if isinstance(error, KeyboardInterrupt):
                budget.cancel()

    def _propagate(self) -> None:
        rows = self.open
        limits = np.full(len(rows), np.inf)
        tighten_limits(limits, self.rows.mid[rows], self.network, self.domain, self.bounds[:-1])
        largest = np.abs(self.bounds[-1]).max(axis=0)
        self.limits[rows] = np.fmin(self.limits[rows], covering(limits, self.rows[rows], largest))

    def _branch(self, rows: Ints, budget: Budget) -> None:
        """The margin of the clause -row @ y <= 0 is the negative of the row's limit."""
        budget.require_time()
        clauses = ClauseRows.of(
            self.network, [Clause.at_most_zero(-self.rows[row]) for row in rows]
        )

        def offer_points(points: Floats) -> None:
            outputs = self.network(self.domain.nearest(points))
            self.values = np.fmax(self.values, (outputs @ self.rows.mid.T).max(axis=0))

        goals = Goals(
            range(len(rows)), lambda: -(self.values + self.allowances)[rows], offer_points
        )
        negated = -self.limits[rows], -self._ranges.lower[rows]
        premises = Premises(clauses, self.domain, [*self.bounds[:-1], negated])
        brancher = InputBrancher if splits_inputs(self.domain) else NeuronBrancher
        tree: LinearTree[Any] = LinearTree(brancher(premises, goals))
        try:
            self.stopped = tree.grow(budget) or self.stopped
        finally:
            self.limits[rows] = np.fmin(self.limits[rows], 0.0 - tree.margins)
