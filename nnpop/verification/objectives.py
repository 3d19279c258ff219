"""What `maximum` is asked and returns, and its work on a linear objective."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.model.summary import Summarized, format_bound
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import Budget, without_deadline
from nnpop.certificates.proofs.base import MarginProof, QuadraticProof
from nnpop.model.domains import Domain
from nnpop.model.models import Model
from nnpop.model.properties import Clause, Region
from nnpop.verification.options import MethodOptions
from nnpop.verification.progress import QueryProgress
from nnpop.verification.query import MarginQuery
from nnpop.verification.relaxations import Multipliers, multipliers_of


@dataclass(frozen=True, repr=False)
class Maximum(Summarized):
    """What `maximum` found: a proved bound above the maximum, and a value that is attained."""

    bound: float | None
    """Proved to be at least the maximum."""
    estimate: float | None
    """The optimum of the relaxation or the MILP, as its solver computed it. Not proved."""
    value: float
    point: Floats
    """The best input found, where the function is about `value`."""
    method: str
    multipliers: Multipliers | None
    """For the method `qc`."""
    result: ms.Result | None
    """The polynomial problem that was solved last, if any, with its certificate."""
    seconds: float
    function: str
    """What the outputs y of the objective are."""
    message: str = ""

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts of the printed summary."""
        rows = [("value", f"{self.value:.10g}"), ("method", self.method)]
        if self.bound is not None:
            most = format_bound(self.bound, ms.Sense.MAXIMIZE)
            rows.insert(0, ("upper bound", f"{most} (proved)"))
        elif self.estimate is not None:
            rows.insert(0, ("estimate", f"{self.estimate:.10g} (not proved)"))
        if self.function not in self.message:
            rows.append(("about", self.function))
        rows.append(("time", f"{self.seconds:.2f} s"))
        if self.message:
            rows.append(("note", self.message))
        return rows


@dataclass(frozen=True)
class Objective:
    """linear @ y + y @ matrix @ y, for the network's outputs y on the domain."""

    network: Model
    domain: Domain
    linear: Enclosure
    matrix: Enclosure | None
    is_recorded: bool


@dataclass(frozen=True)
class Proved:
    """The best bound that has a proof."""

    bound: float
    proof: Callable[[], MarginProof | QuadraticProof]


def of_linear(
    objective: Objective, options: MethodOptions, budget: Budget
) -> tuple[Maximum, Proved | None]:
    """The maximum is the negative of the margin of the clause -linear @ y <= 0."""
    region = Region(objective.domain, (Clause.at_most_zero(-objective.linear),))
    with without_deadline():
        query = MarginQuery.of(
            objective.network,
            region,
            options.keywords,
            is_decision=False,
            is_recorded=objective.is_recorded,
        )
        progress = QueryProgress(query)
        progress.offer_points(query.domain.nearest(query.domain.center[None]))
    with suppress(KeyboardInterrupt):
        options.run(progress, budget.reserving())
    solved = progress.solved
    found = Maximum(
        bound=negated(progress.margin(0)),
        estimate=negated(progress.estimate),
        value=-float(progress.attained[0]),
        point=progress.best_points([0])[0],
        method=progress.method,
        multipliers=multipliers_of(solved) if solved and options.method == "qc" else None,
        result=solved.result if solved else None,
        seconds=budget.elapsed,
        function=objective.network.source.function,
    )
    bound = negated(progress.ledger.margin(0))
    return found, None if bound is None else Proved(bound, progress.ledger.proof)


def negated(number: float | None) -> float | None:
    """None for all but a finite number."""
    return 0.0 - number if number is not None and math.isfinite(number) else None
