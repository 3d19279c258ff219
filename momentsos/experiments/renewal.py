"""Judging by today's rules a row that release 0.2.0 or an earlier one stored.

Its key covers the problem's numbers with their radii, so its bound is proved for this very
problem; one with a typed decimal has another key. Its point, status and gap were judged more
loosely, and are judged again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.errors import InputError
from momentsos.experiments.cells import Record
from momentsos.heuristics.feasibility import Judge
from momentsos.model.problem import Problem
from momentsos.options import Options
from momentsos.relaxation.planner import Planner
from momentsos.results.result import Status
from momentsos.search.ledger import Ledger, gap_scale


@dataclass
class _StoredLedger(Ledger):
    """A row keeps its bound, and not the certificate."""

    bound: float = 0.0

    @property
    def least_cost(self) -> float:
        return self.problem.sense.sign * self.bound


def renewed(problem: Problem, keywords: dict[str, Any], row: Record) -> Record | None:
    """The row with today's gap, if it has a bound and a feasible point and its status stands."""
    try:
        options = Options.of(keywords)
        bound = float(row["bound"])
        point = np.array([row["witness"][name] for name in problem.variables.names], dtype=float)
        with np.errstate(all="ignore"):
            frame = Planner.of(problem, options).derivation.frame
    except (InputError, KeyError, TypeError, ValueError):
        return None
    candidate = Judge(problem, frame, options.feasibility_tolerance).candidate(point, point)
    scale = gap_scale(problem, frame)
    ledger = _StoredLedger(problem, frame, scale, options.gap_tolerance, bound=bound)
    if candidate is None or not ledger.is_credible(candidate):
        return None
    status = Status.OPTIMAL if ledger.is_optimal(candidate) else Status.BOUNDED
    if status != row.get("status"):
        return None
    return row | {"gap": scale.gap(candidate.cost, ledger.least_cost)}
