"""The options that `certify`, `verify` and `maximum` share, validated once."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import momentsos as ms
from momentsos.runtime.workers import Workers
from nnpop.model.perturbations import Sparse
from nnpop.options import given_options, require_choice
from nnpop.verification import cascade, cells
from nnpop.verification.task import Task

SPARSE_MODELS = ("l1", "enumeration")
_DEFAULT_SECONDS = 60.0
_RESERVE, _MOST_RESERVE = 0.03, 2.0


@dataclass(frozen=True)
class Settings:
    method: str
    grid: int | str | None
    sparse: str
    workers: Workers
    seconds: float
    solver_options: dict[str, Any]
    progress: Any

    @staticmethod
    def of(options: dict[str, Any]) -> Settings:
        options = dict(options)
        method, grid = options.pop("method", "auto"), options.pop("grid", None)
        sparse = options.pop("sparse", "l1")
        workers = Workers.of(options.pop("workers", None), options.pop("scheduler", None))
        require_choice("method", method, cascade.METHODS)
        require_choice("sparse", sparse, SPARSE_MODELS)
        if grid not in (None, "adaptive") and not _is_count(grid):
            raise ms.InputError(f"grid must be a positive whole number or adaptive, not {grid!r}")
        options = given_options(options)
        if options.keys() & {"order", "level", "subsets"}:
            if method not in ("auto", "sos"):
                raise ms.InputError(f"an order, a level and subsets go with sos, not {method}")
            method = "sos"
        if method != "sos" and ms.Options.of(options | {"subsets": "adaptive"}).structure != "auto":
            raise ms.InputError(f"a sparsity goes with sos, not {method}")
        for name in options.keys() & {"target", "krivine", "points", "products", "start"}:
            raise ms.InputError(f"{name} is set by the method, and cannot be given")
        ms.Options.of(options | ({"order": 1, "products": True} if method == "sdp+" else {}))
        is_open_ended = method in ("auto", "branch") or grid == "adaptive"
        seconds = options.pop("time_limit", _DEFAULT_SECONDS if is_open_ended else math.inf)
        progress = options.pop("progress", None)
        return Settings(method, grid, sparse, workers, seconds, options, progress)

    def deadline(self, start: float) -> float:
        return start + self.seconds - min(_RESERVE * self.seconds, _MOST_RESERVE)

    def run(self, task: Task) -> None:
        if isinstance(task.domain, Sparse) and self.sparse == "enumeration":
            cells.by_enumeration(task, self.method, self.workers)
        elif self.grid == "adaptive":
            cells.by_bisection(task, self.method, self.workers)
        elif self.grid is not None:
            cells.by_grid(task, self.method, self.workers, int(self.grid))
        else:
            cascade.run(task, self.method)


def _is_count(given: Any) -> bool:
    return isinstance(given, Integral) and not isinstance(given, bool) and int(given) > 0
