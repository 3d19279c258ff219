"""The two methods of `reach`, from a request to its result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import Budget, without_deadline
from nnpop.model.closed_loops import repeated
from nnpop.model.domains import Domain
from nnpop.model.input_clip import unclipped
from nnpop.model.intervals import Interval, intersection
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.reachability.branching import BranchingSearch
from nnpop.reachability.ellipsoid import Ellipsoid
from nnpop.reachability.result import ReachResult
from nnpop.reachability.strategy import OuterSetSearch


@dataclass(frozen=True)
class Request:
    """The arguments of `reach` that both methods take."""

    model: Model
    domain: Domain
    shape: str
    steps: int | None
    normals: Enclosure | None
    progress: Callable[[ms.Progress], None] | None

    def result(self, step: int, box: Interval, note: str = "", **fields: Any) -> ReachResult:
        """That of one step, from the fields that depend on the method."""
        function = self.model.source.function
        if self.steps is not None:
            function = f"the states after {step} step{'s' * (step > 1)}"
        absent: dict[str, Any] = dict.fromkeys(("Q", "q", "logdet", "A", "b"))
        return ReachResult(
            function=function,
            shape=self.shape,
            lower=box[0],
            upper=box[1],
            message=" ".join([*self.model.source.remarks, note]).strip(),
            step=self.steps and step,
            **absent | fields,
        )


def by_branching(request: Request, tolerance: float, seed: int, budget: Budget) -> ReachResult:
    """The sets of linear bounds on ever smaller cases."""
    assert isinstance(request.model, Network)

    def report(stage: str) -> None:
        if request.progress is not None:
            request.progress(ms.Progress(stage, budget.elapsed, ms.Sense.MAXIMIZE, None, None))

    steps = request.steps or 1
    rng = np.random.default_rng(seed)
    shape = request.shape
    search = BranchingSearch(request.model, steps, shape, request.normals, tolerance, rng, report)
    sets = []
    with without_deadline():  # each step needs a set, and only the work on its size can stop
        for step, found in enumerate(search.sets(request.domain, budget), 1):
            fields = _fields_of(found.ellipsoid)
            if shape == "polytope":
                fields = {"A": found.normals, "b": found.limits}
            fields |= {"relaxation": "branch", "blocks": {}, "gap": found.gap}
            fields |= {"stopped": found.stopped, "seconds": budget.elapsed}
            sets.append(request.result(step, found.box, **fields))
    return _last_of(sets)


def by_relaxation(
    request: Request, options: dict[str, Any], bounds: list[Interval] | None, budget: Budget
) -> ReachResult:
    """The sets of SOS programs. Each step has its own, on all steps up to it."""
    steps = request.steps or 1
    sets = []
    for step in range(1, steps + 1):
        model = request.model
        if step > 1:
            assert isinstance(model, Network)
            with without_deadline():
                model = repeated(model, step)
        domain: Domain | None = request.domain
        if bounds is None:
            model, domain = unclipped(model, domain)
        assert domain is not None
        share = budget.share(1 / (steps + 1 - step))
        search = OuterSetSearch(model, domain, options, request.progress, share, bounds)
        sets.append(replace(_relaxed(request, step, search), seconds=budget.elapsed))
    return _last_of(sets)


def _relaxed(request: Request, step: int, search: OuterSetSearch) -> ReachResult:
    fields: dict[str, Any] = {}
    if request.shape == "ellipsoid":
        fields = _fields_of(search.ellipsoid())
    elif request.normals is not None:
        fields = {"A": request.normals.mid, "b": search.limits(request.normals)}
    else:
        units = np.eye(request.model.sizes[-1])
        upper, lower = np.split(search.limits(Enclosure.exact(np.vstack([units, 0.0 - units]))), 2)
        search.box = intersection(search.box, (0.0 - lower, upper))
    fields |= {"relaxation": search.relaxation, "blocks": search.blocks, "stopped": search.stopped}
    return request.result(step, search.box, search.note, seconds=0.0, **fields)


def _fields_of(found: Ellipsoid | None) -> dict[str, Any]:
    return {} if found is None else {"Q": found.matrix, "q": found.offset, "logdet": found.logdet}


def _last_of(sets: list[ReachResult]) -> ReachResult:
    """With the earlier ones. It counts as converged only if all of them do."""
    reasons = [each.stopped for each in sets if each.stopped is not ms.Stopped.CONVERGED]
    stopped = max(reversed(reasons), key=lambda each: each.is_cut_short, default=sets[-1].stopped)
    return replace(sets[-1], earlier=tuple(sets[:-1]), stopped=stopped)
