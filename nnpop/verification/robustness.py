"""`certify`: the robustness of a classifier on a data set."""

from __future__ import annotations

import copy
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.files.layouts import Record
from momentsos.files.output import require_writable
from momentsos.files.text import FilePath
from momentsos.runtime.budget import Budget, current_budget, without_deadline
from momentsos.runtime.run import running
from momentsos.validation import require_choice
from nnpop.certificates.writer import unless_interrupted, write_robust
from nnpop.certificates.written_out import written_out
from nnpop.formulations.classification import (
    Labelled,
    as_classifier,
    labelled,
    rival_clauses,
    with_scaling,
)
from nnpop.model.domains import Ball
from nnpop.model.models import Model
from nnpop.model.norms import as_norm
from nnpop.model.properties import Region
from nnpop.model.threats import Threat, radii_of
from nnpop.readers import ModelLike, as_model
from nnpop.verification import criteria
from nnpop.verification.attack import attack
from nnpop.verification.counterexamples import Replay, changes_class
from nnpop.verification.journal import JOURNAL, Job, SampleJournal
from nnpop.verification.options import MethodOptions
from nnpop.verification.policy import POLICY
from nnpop.verification.progress import QueryProgress
from nnpop.verification.query import MarginQuery
from nnpop.verification.samples import CertifyResult, Sample, Verdict

_CRITERIA = ("lipschitz", "ellipsoid")
MODELS = ("auto", "robustness", *_CRITERIA)
_SHARE_FOR_CONSTANTS = 0.7
"""Lipschitz constants may take this share of all samples' time. An attack may follow on each."""


def certify(
    network: ModelLike,
    x: ArrayLike,
    y: ArrayLike,
    norm: str | float,
    radius: Any,
    *,
    model: str = "auto",
    constants: str = "difference",
    clip: Any = None,
    max_changed: int | None = None,
    mean: Any = None,
    std: Any = None,
    first: int | None = None,
    out: FilePath | None = None,
    certificate: FilePath | None = None,
    **options: Any,
) -> CertifyResult:
    """Whether every input within each radius of a sample keeps its label's output strictly highest.

    `y` holds the model's own labels, such as scikit-learn's `classes_`. The other keywords are
    `method`, `grid`, `sparse`, `workers`, `scheduler`, and those of `momentsos.solve`.
    The time limit is for one sample at one radius, and the memory limit for all workers together.
    Ctrl-C returns the samples that are done. `certificate` is a file for the robust ones' proofs.
    """
    start = time.perf_counter()
    chosen = MethodOptions.of(options, is_per_sample=True)
    network = as_model(network, samples=x) if np.ndim(y) else as_model(network, x)
    _require_model_options(model, constants, chosen, is_recorded=certificate is not None)
    if certificate is not None:
        journals = [] if out is None else [Path(out) / JOURNAL.file]
        require_writable(certificate, [*network.source.files, *journals])
    threat = Threat.of(as_norm(norm), clip, max_changed)
    radii = radii_of(radius)
    with without_deadline():
        data = labelled(network, x, y, first)
        threat.require_inside(data.doubles)
        as_chain = partial(_as_chain, network, data.shape, mean, std)
        network = with_scaling(as_classifier(network), data.shape, mean, std)
        work = _Work(network, threat, chosen, model, constants, certificate is not None)
        jobs = [
            Job(index, center, int(data.classes[index]), size)
            for index, center in enumerate(data.points)
            for size in radii.values()
        ]
        journal = None
        if out is not None:
            journal = SampleJournal(out, network, as_chain, threat, work.choices)
        verdicts = _Verdicts(work, jobs, journal)
    with running(None, chosen.keywords.parsed.memory_limit) as budget:
        stopped = verdicts.complete(data, budget)
    notes = [*network.source.notes, journal.failure if journal else ""]
    if certificate is not None:
        notes.append(
            unless_interrupted(lambda: write_robust(certificate, network, verdicts.proofs))
        )
    return CertifyResult(
        samples=[sample.with_labels(network.source) for sample in verdicts.samples],
        stopped=stopped,
        message=" ".join(filter(None, notes)),
        seconds=time.perf_counter() - start,
        function=_function(network, is_scaled=mean is not None or std is not None),
    )


def _as_chain(network: Model, shape: tuple[int, ...], mean: Any, std: Any) -> Model:
    return with_scaling(as_classifier(written_out(network)), shape, mean, std)


def _require_model_options(
    model: str, constants: str, options: MethodOptions, *, is_recorded: bool
) -> None:
    require_choice("model", model, MODELS)
    require_choice("constants", constants, criteria.CONSTANTS)
    if model in _CRITERIA and (options.method not in ("auto", "sos") or options.grid):
        raise ms.InputError(f"a method and a grid go with the model robustness, not {model}")
    if model in _CRITERIA and is_recorded:
        raise ms.InputError(f"a certificate goes with the model robustness, not {model}")


def _function(network: Model, *, is_scaled: bool) -> str:
    words = network.source.function
    if is_scaled:
        words += ", of (x - mean) / std"
    if network.sizes[-1] == 1:
        words += f"; above 0 means class {network.source.label_of(1)!r}"
    return words


class _Verdicts:
    """Those on the jobs that are done, beginning with the ones in the journal."""

    def __init__(self, work: _Work, jobs: list[Job], journal: SampleJournal | None) -> None:
        self._work = work
        self._jobs = jobs
        self._done: dict[tuple[int, float], tuple[Sample, Record | None]] = {}
        self.journal = journal
        if journal is not None:
            for sample in journal.finished(jobs, work.confirmed):
                if not (work.is_recorded and sample.verdict is Verdict.ROBUST):  # it has no proofs
                    self._done[sample.index, sample.radius] = sample, None

    @property
    def samples(self) -> list[Sample]:
        return [self._done[key][0] for key in sorted(self._done)]

    @property
    def proofs(self) -> list[tuple[int, int, Record | None]]:
        done = (self._done[key] for key in sorted(self._done))
        return [
            (sample.index, int(sample.label), record)
            for sample, record in done
            if sample.verdict is Verdict.ROBUST
        ]

    def complete(self, data: Labelled, budget: Budget) -> ms.Stopped:
        """Decide the other jobs, and say why that ended."""
        pending = [
            job for job in self._jobs if (job.index, float(job.radius.mid)) not in self._done
        ]
        reason = ms.Stopped.CONVERGED
        try:
            work = self._work.prepared(data, pending, budget)
            with closing(work.options.workers.each(work, pending)) as finished:
                for number, (sample, record, cut_by) in finished:
                    reason = cut_by or reason
                    is_as_keyed = not cut_by and work.had_its_limits(budget)
                    self._add(pending[number], sample, record, budget, is_as_keyed=is_as_keyed)
                    if len(self._done) < len(self._jobs) and (stopped := budget.reason_to_stop()):
                        return stopped
        except KeyboardInterrupt:
            budget.cancel()
            return ms.Stopped.INTERRUPTED
        return reason

    def _add(
        self, job: Job, sample: Sample, record: Record | None, budget: Budget, *, is_as_keyed: bool
    ) -> None:
        options = self._work.options
        self._done[sample.index, sample.radius] = sample, record
        # A budget around `certify` may have left the sample less than the journal's key says.
        if self.journal and (is_as_keyed or sample.verdict is not Verdict.UNKNOWN):
            self.journal.append(job, sample)
        if options.report:
            counts = Counter(each.verdict for each, _ in self._done.values())
            words = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict)
            stage = f"{len(self._done)} of {len(self._jobs)}: {words}"
            options.report(ms.Progress(stage, budget.elapsed, ms.Sense.MINIMIZE, None, None))


@dataclass(frozen=True)
class _Work:
    """Decides one sample, here or in another process."""

    network: Model
    threat: Threat
    options: MethodOptions
    model: str
    constants: str
    is_recorded: bool
    table: Floats | None = None
    """The Lipschitz constants of each label's leads, for that model of robustness."""
    is_table_limited: bool = False
    """Whether a budget around `certify` left those less time or memory than the options do."""
    memory_alone: float = 0.0
    """The bytes of a job that runs again alone, once its share of them has proved too small."""

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets a plain model, and no callback."""
        plain = copy.copy(self.network)
        return vars(self) | {"network": plain, "options": replace(self.options, report=None)}

    @property
    def choices(self) -> list[Any]:
        """What a verdict depends on, besides the network, the threat and the job."""
        options = self.options
        names = [self.model, self.constants, options.method, options.grid, options.sparse]
        return [names, float(options.time_limit), sorted(options.keywords.given.items())]

    def prepared(self, data: Labelled, jobs: list[Job], budget: Budget) -> _Work:
        """This work with what all of these jobs share."""
        if self.model != "lipschitz" or not jobs:
            return replace(self, memory_alone=budget.memory if self.options.workers.is_local else 0)
        keywords = self.options.keywords.given | {"time_limit": self.options.time_limit}
        if self.options.method == "sos":
            keywords["method"] = "sublevel"
        radius = max(float(job.radius.mid) for job in jobs)
        seconds = _SHARE_FOR_CONSTANTS * self.options.time_limit * len(jobs)
        is_limited = not budget.allows(seconds) or self._has_less_memory(budget)
        table = criteria.lipschitz_constants(
            self.network,
            data,
            self.threat.norm,
            radius,
            self.constants,
            keywords,
            budget.child(seconds),
        )
        return replace(self, table=table, is_table_limited=is_limited)

    def had_its_limits(self, budget: Budget) -> bool:
        """Whether the table, and a job that ends now, surely had all the time of the options."""
        return not self.is_table_limited and budget.allows(self.options.time_limit)

    def _has_less_memory(self, budget: Budget) -> bool:
        return budget.memory < Budget(*self.options.limits).memory

    def _progress(self, job: Job, point: Floats) -> QueryProgress:
        """The start of the work on a job, with one input tried."""
        source = self.network.source
        domain = self.threat.around(job.center, job.radius)
        query = MarginQuery.of(
            self.network,
            Region(domain, rival_clauses(self.network.sizes[-1], job.label)),
            self.options.keywords,
            is_recorded=self.is_recorded,
            replay=Replay(source, partial(changes_class, job.label)) if source.can_replay else None,
        )
        progress = QueryProgress(query)
        progress.offer_points(point[None])
        return progress

    def confirmed(self, job: Job, point: Floats) -> Floats | None:
        """A counterexample at or next to that point, if there is one."""
        with np.errstate(all="ignore"):
            return self._progress(job, point).counterexample

    def __call__(self, job: Job) -> tuple[Sample, Record | None, ms.Stopped | None]:
        """The verdict, what a certificate holds of it, and any outer limit that left it unknown."""
        has_less_time = not current_budget().allows(self.options.time_limit)
        with running(*self.options.limits) as budget:
            with without_deadline():
                progress = self._progress(job, job.center.mid)
            self._decide(progress, job, budget.reserving())
            sample = self._sample(progress, job, budget.elapsed)
            if sample.verdict is not Verdict.UNKNOWN:
                is_wanted = self.is_recorded and sample.verdict is Verdict.ROBUST
                return sample, progress.record() if is_wanted else None, None
            if progress.is_short_of_memory and budget.memory < self.memory_alone:
                raise ms.TooLargeError("the sample needs more than a worker's share of the memory")
            if progress.is_short_of_memory and self._has_less_memory(budget):
                return sample, None, ms.Stopped.MEMORY
            return (
                sample,
                None,
                ms.Stopped.TIME_LIMIT if progress.is_late and has_less_time else None,
            )

    def _decide(self, progress: QueryProgress, job: Job, budget: Budget) -> None:
        is_sparse = self.threat.max_changed is not None
        if progress.open and self.model not in _CRITERIA:
            self.options.run(progress, budget)
        with progress.within(budget):
            if progress.open and self.table is not None:
                ball = Ball(job.center, job.radius, self.threat.norm)
                criteria.by_lipschitz(progress, ball, self.table[job.label])
            elif progress.open and self.model == "ellipsoid":
                criteria.by_ellipsoid(progress, job.label)
            if self.model in _CRITERIA or is_sparse:
                attack(progress, budget, POLICY.named_effort, is_for_all=is_sparse)

    def _sample(self, progress: QueryProgress, job: Job, seconds: float) -> Sample:
        worst = int(progress.attained.argmin())
        attained = float(progress.attained[worst])
        margin = float(progress.margins.min())
        verdict = Verdict.ROBUST if margin > 0 else Verdict.UNKNOWN
        is_falsified = progress.counterexample is not None
        moves = np.abs(progress.best_points([worst])[0] - job.center.mid)
        moved = np.argsort(-moves, kind="stable")[: np.count_nonzero(moves)]
        return Sample(
            index=job.index,
            label=job.label,
            radius=float(job.radius.mid),
            verdict=Verdict.FALSIFIED if is_falsified else verdict,
            margin=margin if np.isfinite(margin) else None,
            attained=attained if np.isfinite(attained) else None,
            rival=worst if worst < job.label else worst + 1,
            counterexample=progress.counterexample,
            sensitive=moved.tolist() if self.threat.max_changed else None,
            method="attack" if is_falsified else progress.method,
            seconds=seconds,
        )
