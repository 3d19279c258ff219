"""`sweep`, for polynomial problems."""

from typing import Any

from momentsos.experiments.cells import Record
from momentsos.experiments.instances import as_problem
from momentsos.experiments.renewal import renewed
from momentsos.experiments.results import SweepResults
from momentsos.experiments.study import Study
from momentsos.model.problem import Problem
from momentsos.options import Options
from momentsos.proof.problem_record import problem_record
from momentsos.search.api import solve


def sweep(instances: Any, **keywords: Any) -> SweepResults:
    """Solve every instance at every combination of the options that are given as lists.

    An instance is a problem, a graph for MaxCut, a file, or a function from a seed to one of those;
    a dict gives them names. The keywords are those of `Options` and of `SweepPlan`.
    """
    return _PROBLEMS.run(instances, keywords)


def _solved(problem: Problem, keywords: dict[str, Any]) -> Record:
    result = solve(problem, **keywords)
    return result.to_dict() | {
        "witness": result.point and dict(result.point),
        "subsets": result.subsets,
    }


_PROBLEMS = Study(
    name="problem",
    is_instance=lambda given: isinstance(given, Problem) or hasattr(given, "is_directed"),
    load=as_problem,
    content=problem_record,
    solve=_solved,
    validate=Options.of,
    defaults=vars(Options()),
    whole=("cliques", "bases"),
    question=(),
    baseline=lambda problem: {"order": problem.minimum_order},
    renew=renewed,
)
