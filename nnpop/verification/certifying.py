"""Certifying a classifier on a data set."""

import time
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.files.layouts import Record
from momentsos.files.text import FilePath
from momentsos.runtime.threads import one_thread_pool
from nnpop.certificates import writing
from nnpop.model.domains import Ball, as_norm
from nnpop.model.mondeq import Model, require_model
from nnpop.model.properties import Region
from nnpop.options import require_choice
from nnpop.verification import criteria
from nnpop.verification.attack import attack
from nnpop.verification.counterexamples import Replay, changes_class
from nnpop.verification.data import (
    Threat,
    as_classifier,
    labelled,
    radii_of,
    rival_clauses,
    with_scaling,
)
from nnpop.verification.resuming import JOURNAL, Job, SampleJournal
from nnpop.verification.samples import CertifyResult, Sample, Verdict
from nnpop.verification.settings import Settings
from nnpop.verification.task import Task

MODELS = ("auto", "robustness", "lipschitz", "ellipsoid")


def certify(
    network: Model,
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
    The time limit is for one sample at one radius. Ctrl-C returns the samples that are done.
    `certificate` is a file for the proofs of the robust ones.
    """
    start, settings = time.monotonic(), Settings.of(options)
    require_model(network)
    require_choice("model", model, MODELS)
    require_choice("constants", constants, criteria.CONSTANTS)
    if model in ("lipschitz", "ellipsoid") and (
        settings.method not in ("auto", "sos") or settings.grid
    ):
        raise ms.InputError(f"a method and a grid go with the model robustness, not {model}")
    if certificate is not None:
        if model in ("lipschitz", "ellipsoid"):
            raise ms.InputError(f"a certificate goes with the model robustness, not {model}")
        journals = [] if out is None else [Path(out) / JOURNAL.file]
        writing.require_certifiable(certificate, settings, [*network.source.files, *journals])
    threat, radii = Threat.of(as_norm(norm), clip, max_changed), radii_of(radius)
    data = labelled(network, x, y, first)
    threat.require_inside(data.doubles)
    network = with_scaling(as_classifier(network), data.shape, mean, std)
    work = _Work(network, threat, settings, model, None, certificate is not None)
    journal = None if out is None else SampleJournal(out, network, threat, work.choices(constants))
    classes = data.classes.tolist()
    jobs = {
        (index, nearest): Job(index, center, classes[index], size)
        for index, center in enumerate(data.points)
        for nearest, size in radii.items()
    }
    stored = journal.finished(list(jobs.values()), work.confirmed) if journal else []
    if certificate is not None:  # the journal holds no proofs
        stored = [sample for sample in stored if sample.verdict is not Verdict.ROBUST]
    done = {(sample.index, sample.radius): sample for sample in stored}
    pending = [job for key, job in jobs.items() if key not in done]
    proofs: dict[tuple[int, float], Record] = {}
    stopped = ms.Stopped.CONVERGED
    try:
        if model == "lipschitz" and pending:
            work = work.with_constants(data.doubles, data.classes, max(radii), constants)
        with closing(settings.workers.each(work, pending)) as finished:
            for _, (sample, proof) in finished:
                key = sample.index, sample.radius
                done[key] = sample
                if proof is not None:
                    proofs[key] = proof
                if journal is not None:
                    journal.append(jobs[key], sample)
                _report(settings, list(done.values()), len(jobs), start)
    except KeyboardInterrupt:
        stopped = ms.Stopped.INTERRUPTED
    notes = [*network.source.notes, journal.failure if journal else ""]
    if certificate is not None:
        records = [proofs[key] for key in sorted(proofs)]
        notes.append(writing.write_robust(certificate, network, records))
    return CertifyResult(
        samples=[done[key].with_labels(network.source) for key in sorted(done)],
        stopped=stopped,
        message=" ".join(filter(None, notes)),
        seconds=time.monotonic() - start,
        function=_function(network, is_scaled=mean is not None or std is not None),
    )


def _function(network: Model, *, is_scaled: bool) -> str:
    words = network.source.function
    if is_scaled:
        words += ", of (x - mean) / std"
    if network.sizes[-1] == 1:
        words += f"; above 0 means class {network.source.label_of(1)!r}"
    return words


def _report(settings: Settings, samples: list[Sample], total: int, start: float) -> None:
    if settings.progress:
        counts = (
            f"{sum(own.verdict is verdict for own in samples)} {verdict}" for verdict in Verdict
        )
        stage = f"{len(samples)} of {total}: {', '.join(counts)}"
        settings.progress(
            ms.Progress(stage, time.monotonic() - start, ms.Sense.MINIMIZE, None, None)
        )


@dataclass(frozen=True)
class _Work:
    """Decides one sample, here or in another process."""

    network: Model
    threat: Threat
    settings: Settings
    model: str
    constants: Floats | None
    is_recorded: bool

    def __reduce__(self) -> tuple[Any, ...]:
        plain, quiet = (
            self.network.with_head(self.network.head),
            replace(self.settings, progress=None),
        )
        return _Work, (plain, self.threat, quiet, self.model, self.constants, self.is_recorded)

    def choices(self, constants: str) -> list[Any]:
        """What a verdict depends on, besides the network, the threat and the job."""
        settings = self.settings
        names = [self.model, constants, settings.method, settings.grid, settings.sparse]
        return [names, float(settings.seconds), sorted(settings.solver_options.items())]

    def with_constants(
        self, points: Floats, labels: Ints, radius: float, constants: str
    ) -> "_Work":
        options = self.settings.solver_options
        options = options | {"method": "sublevel"} if self.settings.method == "sos" else options
        options = options | {"time_limit": self.settings.seconds}
        table = criteria.lipschitz_constants(
            self.network, points, labels, self.threat.norm, radius, constants, options
        )
        return replace(self, constants=table)

    def _task(self, job: Job) -> Task:
        source, classes = self.network.source, self.network.sizes[-1]
        return Task(
            self.network,
            Region(self.threat.around(job.center, job.radius), rival_clauses(classes, job.label)),
            self.settings.solver_options,
            self.settings.deadline(time.monotonic()),
            replay=Replay(source, partial(changes_class, job.label)) if source.can_replay else None,
            is_recorded=self.is_recorded,
        )

    def confirmed(self, job: Job, point: Floats) -> Floats | None:
        """A counterexample at or next to that point, if there is one."""
        with np.errstate(all="ignore"):
            task = self._task(job)
            task.try_points(point[None])
        return task.counterexample

    def __call__(self, job: Job) -> tuple[Sample, Record | None]:
        """The verdict, and what a certificate holds of it."""
        start = time.monotonic()
        with one_thread_pool(), np.errstate(all="ignore"):
            task = self._task(job)
            task.try_points(job.center.mid[None])
            if task.open and self.constants is not None:
                ball = Ball(job.center, job.radius, self.threat.norm)
                criteria.by_lipschitz(task, ball, self.constants[job.label])
            elif task.open and self.model == "ellipsoid":
                criteria.by_ellipsoid(task, self.network, job.label)
            elif task.open:
                self.settings.run(task)
            if self.model in ("lipschitz", "ellipsoid") or self.threat.max_changed:
                attack(task, 10, is_for_all=bool(self.threat.max_changed))
            sample = self._sample(task, job, time.monotonic() - start)
            is_wanted = self.is_recorded and sample.verdict is Verdict.ROBUST
            proofs = writing.margins_record(task, self.settings.method) if is_wanted else None
        return sample, proofs and proofs | {"index": job.index, "label": job.label}

    def _sample(self, task: Task, job: Job, seconds: float) -> Sample:
        worst, margin = int(task.attained.argmin()), float(task.margins.min())
        verdict = Verdict.ROBUST if margin > 0 else Verdict.UNKNOWN
        moves = np.abs(task.points[worst] - job.center.mid)
        is_falsified = task.counterexample is not None
        return Sample(
            index=job.index,
            label=job.label,
            radius=float(job.radius.mid),
            verdict=Verdict.FALSIFIED if is_falsified else verdict,
            margin=margin if np.isfinite(margin) else None,
            attained=float(task.attained[worst]) if np.isfinite(task.attained[worst]) else None,
            rival=worst if worst < job.label else worst + 1,
            counterexample=task.counterexample,
            sensitive=np.argsort(-moves, kind="stable")[: np.count_nonzero(moves)].tolist()
            if self.threat.max_changed
            else None,
            method="attack" if is_falsified else task.method,
            seconds=seconds,
        )
