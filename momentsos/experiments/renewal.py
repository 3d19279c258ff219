"""Judging by today's rules a row that release 0.2.0 or an earlier one stored.

Its key covers the problem's numbers with their radii, so its bound is proved for this very
problem; one with a typed decimal has another key. Its point, status and gap were judged more
loosely, and are judged again.
"""

from typing import Any

import numpy as np

from momentsos.errors import InputError
from momentsos.experiments.cells import Record
from momentsos.heuristics.feasibility import FeasibilityTest
from momentsos.model.problem import Problem
from momentsos.options import Options
from momentsos.relaxation.planner import Planner
from momentsos.results.result import Status
from momentsos.search.optimality import PopIncumbent


def renewed(problem: Problem, keywords: dict[str, Any], row: Record) -> Record | None:
    """The row with today's gap, if it has a bound and a feasible point and its status stands."""
    try:
        options = Options.of(keywords)
        bound = float(row["bound"])
        point = np.array([row["witness"][name] for name in problem.variables.names], dtype=float)
        with np.errstate(all="ignore"):
            frame = Planner.of(problem, options.relaxation).derivation.frame
    except (InputError, KeyError, TypeError, ValueError):
        return None
    candidate = FeasibilityTest(problem, frame, options.feasibility_tolerance).candidate(
        point, point
    )
    incumbent = PopIncumbent(problem, frame, options.gap_tolerance)
    incumbent.offer_bound(problem.sense.sign * bound, None)  # a row keeps no certificate
    if candidate is None or not incumbent.is_credible(candidate.cost):
        return None
    incumbent.offer_point(candidate)
    status = Status.OPTIMAL if incumbent.is_closed else Status.BOUNDED
    if status != row.get("status"):
        return None
    return row | {"gap": incumbent.gap(incumbent.bound)}
