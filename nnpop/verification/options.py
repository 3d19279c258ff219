"""The options that `certify`, `verify` and `maximum` share, parsed once."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import momentsos as ms
from momentsos.runtime.budget import DEFAULT_TIME_LIMIT, Budget, current_budget
from momentsos.runtime.workers import Workers
from momentsos.validation import require_choice, require_positive
from nnpop.model.perturbations import Sparse
from nnpop.options import HIERARCHY_KEYWORDS, SolveKeywords, parsed_options
from nnpop.verification import cells
from nnpop.verification.methods import AUTOMATIC, METHODS, run_method
from nnpop.verification.progress import QueryProgress
from nnpop.verification.relaxations import method_keywords

SPARSE_MODELS = ("l1", "enumeration")
_SPARSITY_KEYWORDS = {"sparsity", "cliques", "sparse_order", "closure"}
_SET_BY_THE_METHOD = {"target", "krivine", "points", "products", "start"}


@dataclass(frozen=True)
class MethodOptions:
    """Which method runs on which cells, and within which limits."""

    method: str
    grid: int | str | None
    sparse: str
    workers: Workers
    time_limit: float
    keywords: SolveKeywords
    """For `momentsos.solve`. Those given omit its defaults and the time limit, as a journal's key
    does, and those parsed include the method's choices."""
    report: Callable[[ms.Progress], None] | None

    @staticmethod
    def of(options: dict[str, Any], *, is_per_sample: bool = False) -> MethodOptions:
        """Validate a user's keywords. A caller's deadline replaces a whole run's default limit."""
        given = dict(options)
        method = given.pop("method", "auto")
        grid = given.pop("grid", None)
        sparse = given.pop("sparse", "l1")
        workers = Workers.of(given.pop("workers", None), given.pop("scheduler", None))
        time_limit = given.pop("time_limit", None)
        report = given.pop("progress", None)
        changed = {name: value for name, value in given.items() if not _is_default(name, value)}
        require_choice("method", method, METHODS)
        require_choice("sparse", sparse, SPARSE_MODELS)
        require_positive("time_limit", time_limit, optional=True)
        if grid not in (None, "adaptive") and not _is_count(grid):
            raise ms.InputError(f"grid must be a positive whole number or adaptive, not {grid!r}")
        if report is not None and not callable(report):
            raise ms.InputError(f"progress must be a function, not {report!r}")
        method = _method_for(method, changed)
        if time_limit is None:
            is_open_ended = method in AUTOMATIC or grid == "adaptive"
            is_unlimited = is_per_sample or current_budget().total == math.inf
            time_limit = DEFAULT_TIME_LIMIT if is_open_ended and is_unlimited else math.inf
        keywords = SolveKeywords(
            changed, parsed_options(method_keywords(method, changed) | changed)
        )
        return MethodOptions(method, grid, sparse, workers, time_limit, keywords, report)

    @property
    def limits(self) -> tuple[float, float | None]:
        """The seconds and the gigabytes, for `running`."""
        return self.time_limit, self.keywords.parsed.memory_limit

    @property
    def has_cells(self) -> bool:
        """Whether the method may run on parts of the domain, and not on the whole."""
        return self.grid is not None or self.sparse != "l1"

    def run(self, progress: QueryProgress, budget: Budget) -> None:
        """Work on a query as these options say. Ctrl-C is raised again, and loses no progress."""
        with progress.within(budget):
            if isinstance(progress.query.domain, Sparse) and self.sparse == "enumeration":
                cells.by_enumeration(progress, self.method, self.workers)
            elif self.grid == "adaptive":
                cells.by_bisection(progress, self.method, self.workers)
            elif self.grid is not None:
                cells.by_grid(progress, self.method, self.workers, int(self.grid))
            else:
                run_method(progress, self.method, budget)


def _method_for(method: str, changed: dict[str, Any]) -> str:
    """An order, a level or subsets select `sos`. What the method cannot take is refused."""
    if changed.keys() & HIERARCHY_KEYWORDS:
        if method not in ("auto", "sos"):
            raise ms.InputError(f"an order, a level and subsets go with sos, not {method}")
        method = "sos"
    if method != "sos" and changed.keys() & _SPARSITY_KEYWORDS:
        raise ms.InputError(f"a sparsity goes with sos, not {method}")
    for name in changed.keys() & _SET_BY_THE_METHOD:
        raise ms.InputError(f"{name} is set by the method, and cannot be given")
    return method


def _is_default(name: str, value: Any) -> bool:
    default = getattr(ms.Options, name, NotImplemented)
    return type(value) is type(default) and bool(value == default)


def _is_count(given: Any) -> bool:
    return isinstance(given, Integral) and not isinstance(given, bool) and int(given) > 0
