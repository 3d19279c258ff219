"""`local_lipschitz`: the constant around each sample of a data set."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.files.layouts import Record
from momentsos.files.output import require_writable
from momentsos.files.text import FilePath
from momentsos.model.summary import Summarized, format_bound
from momentsos.runtime.budget import UNAFFORDABLE, Budget, without_deadline
from momentsos.runtime.run import running
from momentsos.runtime.workers import Workers
from momentsos.validation import require_positive
from nnpop.bounds.jacobian.cases import Root, root_work
from nnpop.certificates.writer import NOT_WRITTEN, unless_interrupted, write_claim
from nnpop.formulations.classification import unlabelled
from nnpop.formulations.jacobians import goal_of
from nnpop.lipschitz_constants.api import keywords_for
from nnpop.lipschitz_constants.enclosing import Request, enclose, lipschitz_claim
from nnpop.lipschitz_constants.methods import LipschitzMethod
from nnpop.lipschitz_constants.policy import POLICY
from nnpop.lipschitz_constants.result import LipschitzResult
from nnpop.model.domains import Domain
from nnpop.model.network import Network
from nnpop.model.norms import as_any_norm
from nnpop.model.threats import Threat, radii_of
from nnpop.readers import ModelLike, as_model

_DEFAULT_SECONDS = 1.0
"""For each sample."""
_NUMBERS_IN_A_BATCH = 2_000_000
"""Bounds on gradients that are held at once."""


@dataclass(frozen=True, repr=False)
class LocalLipschitzResult(Summarized):
    """What `local_lipschitz` found on a data set."""

    samples: list[LipschitzResult]
    """In the order of the data. After Ctrl-C, those up to the first that is not done."""
    stopped: ms.Stopped
    message: str
    seconds: float

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON can hold them."""
        return vars(self) | {"samples": [sample.to_dict() for sample in self.samples]}

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts of the printed summary."""
        samples = self.samples
        optimal = sum(sample.status is ms.Status.OPTIMAL for sample in samples)
        rows = [("samples", f"{len(samples)}, of which {optimal} are optimal")]
        bounds = sorted(math.inf if sample.bound is None else sample.bound for sample in samples)
        if samples and bounds[-1] < math.inf:
            median, largest = (
                format_bound(bounds[at], ms.Sense.MAXIMIZE) for at in (len(bounds) // 2, -1)
            )
            rows.append(("upper bounds", f"median {median}, largest {largest} (proved)"))
        if gaps := [sample.gap for sample in samples if sample.gap is not None]:
            rows.append(("gaps", f"median {np.median(gaps):.2g}, largest {max(gaps):.2g}"))
        rows += [("about", sample.function) for sample in samples[:1]]
        rows.append(("time", f"{self.seconds:.2f} s ({self.stopped})"))
        return [*rows, ("note", self.message)] if self.message else rows


def local_lipschitz(
    network: ModelLike,
    x: ArrayLike,
    norm: str | float,
    radius: Any,
    clip: Any = None,
    *,
    output_norm: str | float | None = None,
    output: int | None = None,
    minus: int | None = None,
    first: int | None = None,
    method: str = "auto",
    formulation: str | None = None,
    degree: int | None = None,
    samples: int | None = None,
    time_limit: float | None = None,
    workers: Any = None,
    scheduler: str | None = None,
    certificate: FilePath | None = None,
    **options: Any,
) -> LocalLipschitzResult:
    """Enclose the Lipschitz constant on the ball of that radius around each row of `x`.

    `clip` is the range of every input. The time limit is for each sample, and is 1 s by default.
    `first`, `workers` and `scheduler` are those of `certify`, and the others those of `lipschitz`.
    """
    network = as_model(network, samples=x)
    require_positive("time_limit", time_limit, optional=True)
    report = options.pop("progress", None)
    keywords = keywords_for(method, options | {"time_limit": time_limit or _DEFAULT_SECONDS})
    chosen = LipschitzMethod(method, formulation, degree, samples).resolved(
        network, keywords.parsed
    )
    pool = Workers.of(workers, scheduler)
    if certificate is not None:
        chosen.require_bound()
        require_writable(certificate, network.source.files)
    request = Request(network, chosen, keywords, (norm, output_norm), (output, minus))
    with without_deadline():
        domains = _domains(request, x, radius, clip, first)
    done: dict[int, tuple[LipschitzResult, Record | None]] = {}
    with running(None, keywords.parsed.memory_limit) as budget:
        work = _Work(request, is_recorded=certificate is not None)
        try:
            for number, found in _finished(work, domains, pool):
                done[number] = found
                if report is not None:
                    stage = f"{len(done)} of {len(domains)}"
                    report(ms.Progress(stage, budget.elapsed, ms.Sense.MAXIMIZE, None, None))
                if not budget.allows():
                    break
        except KeyboardInterrupt:
            budget.cancel()
        count = next(number for number in range(len(done) + 1) if number not in done)
        notes = list(network.source.remarks)
        if certificate is not None:
            claims = [done[number][1] for number in range(count)]
            notes.append(unless_interrupted(partial(_write, certificate, request, claims)))
        results = [done[number][0] for number in range(count)]
        stopped = _stopped(results, len(domains), budget)
        return LocalLipschitzResult(results, stopped, " ".join(notes).strip(), budget.elapsed)


def _domains(request: Request, x: Any, radius: Any, clip: Any, first: Any) -> list[Domain]:
    norm = as_any_norm(request.norms[0])
    if norm == 1:
        raise ms.InputError("a ball is in the l2 or the l-inf norm")
    size, *others = radii_of(radius).values()
    if others:
        raise ms.InputError("give one radius")
    points = unlabelled(request.network, x, first)
    threat = Threat.of(norm, clip, None)
    threat.require_inside(np.array([point.mid for point in points]))
    domains = [threat.around(point, size) for point in points]
    request.query(request.network, domains[0])  # to refuse bad keywords before any work
    return domains


def _finished(
    work: _Work, domains: list[Domain], pool: Workers
) -> Iterator[tuple[int, tuple[LipschitzResult, Record | None]]]:
    """Each sample's position and outcome. A batch shares the first bounds on its Jacobians."""
    sizes = work.request.network.sizes
    batch = max(2 * pool.count, _NUMBERS_IN_A_BATCH // (sum(sizes) * sizes[-1]))
    for start in range(0, len(domains), batch):
        chosen = domains[start : start + batch]
        jobs = list(zip(chosen, _roots(work.request, chosen), strict=True))
        with closing(pool.each(work, jobs)) as finished:
            yield from ((start + number, found) for number, found in finished)


def _roots(request: Request, domains: Sequence[Domain]) -> Sequence[Root | None]:
    """Where the automatic method begins with them, and every input moves."""
    query = request.query(request.network, domains[0])
    is_automatic = request.method == LipschitzMethod("auto")
    is_cheap = isinstance(query.model, Network) and root_work(query.model) <= POLICY.cheap_root
    if is_automatic and is_cheap and all(domain.radii.all() for domain in domains):
        assert isinstance(query.model, Network)
        with suppress(*UNAFFORDABLE):
            return Root.of_each(query.model, goal_of(query), domains)
    return [None] * len(domains)


@dataclass(frozen=True)
class _Work:
    """Encloses one sample's constant, here or in another process."""

    request: Request
    is_recorded: bool

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets a plain model."""
        plain = copy.copy(self.request.network)
        return vars(self) | {"request": replace(self.request, network=plain)}

    def __call__(self, job: tuple[Domain, Root | None]) -> tuple[LipschitzResult, Record | None]:
        domain, root = job
        options = self.request.keywords.parsed
        with running(options.time_limit, options.memory_limit) as budget:
            run, result = enclose(
                self.request, domain, budget, is_recorded=self.is_recorded, root=root
            )
            budget.raise_if_cancelled()
            with without_deadline():
                claim = lipschitz_claim(run, self.request) if self.is_recorded else None
        return replace(result, results={}), claim


def _write(path: FilePath, request: Request, claims: list[Record | None]) -> str:
    stored = [claim for claim in claims if claim]
    if not stored:
        return f"{NOT_WRITTEN}: no sample has a bound."
    failure = write_claim(path, request.network, {"kind": "local constants", "samples": stored})
    is_whole = len(stored) == len(claims)
    return failure or ("" if is_whole else f"The certificate holds {len(stored)} of the bounds.")


def _stopped(results: list[LipschitzResult], wanted: int, budget: Budget) -> ms.Stopped:
    if len(results) < wanted:
        return budget.reason_to_stop() or ms.Stopped.TIME_LIMIT
    others = (each.stopped for each in results if each.stopped is not ms.Stopped.CONVERGED)
    return next(others, ms.Stopped.CONVERGED)
