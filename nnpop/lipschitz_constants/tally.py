"""The state of one run: the best bound on each part, the best witness, and the clock."""

import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.results.result import relative_gap
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.lipschitz_constants.closed_forms import Bounds
from nnpop.lipschitz_constants.search import Population, Search
from nnpop.lipschitz_constants.witness import Witness, witness_near

_RESERVE, _MOST_RESERVE = 0.02, 1.0
ZERO_BOUND = 1e-300
"""What rounding outward can leave of a constant of 0."""


@dataclass(frozen=True)
class Proved:
    bound: float = math.inf
    method: str = ""
    formulation: str | None = None
    estimate: float | None = None


class Tally:
    def __init__(self, query: LipschitzQuery, options: dict[str, Any], seconds: float) -> None:
        self.query, self.options, self.start = query, options, time.monotonic()
        self.settings = ms.Options.of(options)
        self.deadline = self.start + seconds - min(_RESERVE * seconds, _MOST_RESERVE)
        self.proved = dict.fromkeys(query.parts, Proved())
        self.results: dict[Part, ms.Result] = {}
        self.forms: dict[Part, str | None] = {}
        """How a certificate names the problem of each result, if it can."""
        self.witness: Witness | None = None
        self.steepness = dict.fromkeys(query.parts, 0.0)
        """The most that the search has seen on each part. Not proved."""
        self.stopped, self.notes = ms.Stopped.CONVERGED, list(query.model.source.remarks)

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def loosest(self) -> Proved:
        return max(self.proved.values(), key=lambda proved: proved.bound)

    @property
    def enough(self) -> float:
        """A bound below this closes the gap, or meets the user's target."""
        closing = (self.witness.value if self.witness else 0) * (1 + self.settings.gap_tolerance)
        return max(closing, self.settings.target or 0.0, ZERO_BOUND)

    @property
    def is_closed(self) -> bool:
        return self.loosest.bound <= self.enough

    @property
    def steepest_first(self) -> list[Part]:
        return sorted(self.proved, key=lambda part: -self.steepness[part])

    def is_late(self, done: int) -> bool:
        """Whether to start no further part. The first is always started."""
        if done and self.left <= 0:
            self.stopped = ms.Stopped.TIME_LIMIT
        return bool(done) and self.left <= 0

    def record(self, part: Part, proved: Proved) -> None:
        if proved.bound < self.proved[part].bound:
            self.proved[part] = proved

    def record_all(self, bounds: Bounds, method: str) -> None:
        for part, bound in bounds.items():
            self.record(part, Proved(bound, method))
        self.report(method)

    def record_result(
        self, part: Part, result: ms.Result, method: str, formulation: str, form: str | None = None
    ) -> None:
        bound, known = math.inf if result.bound is None else result.bound, self.results.get(part)
        self.record(part, Proved(bound, method, formulation, result.estimate))
        if known is None or known.bound is None or bound < known.bound:
            self.results[part], self.forms[part] = result, form
        self.heed(result)

    def heed(self, result: ms.Result) -> None:
        """Note why a solve ended, and pass on a Ctrl-C that it caught."""
        if self.stopped is not ms.Stopped.TIME_LIMIT and result.stopped is not ms.Stopped.CONVERGED:
            self.stopped = result.stopped
        if result.stopped is ms.Stopped.INTERRUPTED:
            raise KeyboardInterrupt

    def solve(self, problem: ms.Problem, stage: str, share: float = 1.0, **own: Any) -> ms.Result:
        """With that share of the time that is left. The user's options come first."""

        def show(progress: ms.Progress) -> None:
            is_whole = len(self.proved) == 1 and stage in ("shor", "sublevel", "lipopt")
            self.report(f"{stage}: {progress.stage}", progress.bound if is_whole else None)

        given = {name: value for name, value in self.options.items() if name != "target"}
        watched = {"progress": show if self.settings.progress else None}
        limit = {"time_limit": max(share * self.left, 1e-6)}
        chosen: dict[str, Any] = own | given | watched | limit
        return ms.solve(problem, **chosen)

    def report(self, stage: str, interim: float | None = None) -> None:
        if self.settings.progress:
            bound = min(self.loosest.bound, math.inf if interim is None else interim)
            value, seconds = (
                self.witness.value if self.witness else None,
                time.monotonic() - self.start,
            )
            proved = bound if bound < math.inf else None
            gap = relative_gap(value, proved)
            self.settings.progress(
                ms.Progress(stage, seconds, ms.Sense.MAXIMIZE, proved, value, gap)
            )

    @cached_property
    def search(self) -> Search:
        return Search(self.query, self.settings.seed, self.deadline)

    def look(self, effort: float) -> None:
        """Search for a witness, for at most a quarter of the time that is left."""
        if not self.settings.points:
            return
        self.search.deadline = time.monotonic() + self.left / 4
        self.consider(self.search.climbed(max(effort, 1.0)))
        self.report("witness")

    def consider(self, population: Population | None) -> None:
        if population is None:
            return
        if self.query.parts != [None]:
            outputs = np.abs(population.weights).argmax(axis=1).tolist()
            for part, score in zip(outputs, population.scores.tolist(), strict=True):
                self.steepness[part] = max(self.steepness[part], score)
        best = population.best(3)
        points = self.search.chart.points(best.places)
        for point, change, score in zip(points, best.changes, best.scores, strict=True):
            if self.witness is None or score > self.witness.value * (1 + 1e-6):
                found = witness_near(self.query, point, change)
                self.witness = max(self.witness or found, found, key=lambda own: own.value)
