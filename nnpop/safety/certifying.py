"""Certifying a classifier on a data set."""

import time
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.toolkit import (
    FilePath,
    Floats,
    Ints,
    Journal,
    JournalFormat,
    Record,
    fingerprint,
    one_thread_pool,
)
from nnpop.domains import as_norm
from nnpop.mondeq import Model, require_model
from nnpop.options import require_choice
from nnpop.proofs import writing
from nnpop.safety import criteria
from nnpop.safety.attack import attack
from nnpop.safety.data import Threat, labelled, leads, normalized, radii_of
from nnpop.safety.properties import Clause, Region
from nnpop.safety.samples import CertifyResult, Sample, Verdict
from nnpop.safety.settings import Settings
from nnpop.safety.task import Task

MODELS = ("auto", "robustness", "lipschitz", "ellipsoid")
JOURNAL = JournalFormat("nnpop-journal", "journal.jsonl", "an nnpop journal")


def certify(
    network: Model,
    x: ArrayLike,
    y: ArrayLike,
    norm: str | float,
    radius: ArrayLike,
    *,
    model: str = "auto",
    constants: str = "difference",
    clip: ArrayLike | None = None,
    max_changed: int | None = None,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    first: int | None = None,
    out: FilePath | None = None,
    certificate: FilePath | None = None,
    **options: Any,
) -> CertifyResult:
    """Whether every input within each radius of a sample keeps its label's output strictly highest.

    The other keywords are `method`, `grid`, `sparse`, `workers`, `scheduler`, and those of
    `momentsos.solve`.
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
        writing.require_certifiable(certificate, settings)
    threat, radii = Threat.of(as_norm(norm), clip, max_changed), radii_of(radius)
    points, labels = labelled(network, x, y, first)
    network, points = (
        normalized(network, points.shape[1:], mean, std),
        points.reshape(len(points), -1),
    )
    threat.require_inside(points)
    work = _Work(network, threat, settings, model, None, certificate is not None)
    journal = None if out is None else Journal(out, JOURNAL, work.key(constants))
    keys = [fingerprint(point, label) for point, label in zip(points, labels.tolist(), strict=True)]
    done, stopped = _stored(journal, keys, radii), ms.Stopped.CONVERGED
    if certificate is not None:  # the journal holds no proofs
        done = {key: own for key, own in done.items() if own.verdict is not Verdict.ROBUST}
    proofs: dict[tuple[int, float], Record] = {}
    jobs = [
        (index, points[index], int(labels[index]), own)
        for index in range(len(points))
        for own in radii
        if (index, own) not in done
    ]
    try:
        if model == "lipschitz" and jobs:
            work = work.with_constants(points, labels, radii[-1], constants)
        with closing(settings.workers.each(work, jobs)) as finished:
            for _, (sample, proof) in finished:
                proofs |= {(sample.index, sample.radius): proof} if proof else {}
                done[sample.index, sample.radius] = sample
                if journal is not None:
                    journal.append({"input": keys[sample.index], "sample": sample.to_dict()})
                _report(settings, list(done.values()), len(points) * len(radii), start)
    except KeyboardInterrupt:
        stopped = ms.Stopped.INTERRUPTED
    samples = [done[key] for key in sorted(done)]
    notes = list(network.notes)
    if certificate is not None:
        notes.append(
            writing.write_robust(certificate, network, [proofs[k] for k in sorted(proofs)])
        )
    return CertifyResult(samples, stopped, " ".join(notes), time.monotonic() - start)


def _stored(
    journal: Journal | None, keys: list[str], radii: list[float]
) -> dict[tuple[int, float], Sample]:
    """Samples are known by their content, so a longer run takes over those of a shorter one."""
    try:
        rows = {
            (row["input"], row["sample"]["radius"]): row["sample"]
            for row in (journal.rows if journal else [])
        }
        return {
            (index, radius): Sample.of_dict(rows[key, radius] | {"index": index})
            for index, key in enumerate(keys)
            for radius in radii
            if (key, radius) in rows
        }
    except (KeyError, TypeError, ValueError) as error:
        raise ms.InputError(f"a row of the journal is damaged: {error!r}") from None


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

    def key(self, constants: str) -> str:
        settings = self.settings
        choices = [self.model, constants, settings.method, settings.grid, settings.sparse]
        words = repr(
            [
                vars(self.threat),
                choices,
                float(settings.seconds),
                sorted(settings.solver_options.items()),
            ]
        )
        return fingerprint(self.network.content, words)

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

    def __call__(self, job: tuple[int, Floats, int, float]) -> tuple[Sample, Record | None]:
        """The verdict, and what a certificate holds of it."""
        start, (index, center, label, radius) = time.monotonic(), job
        clauses = tuple(
            Clause(row[None], np.zeros(1)) for row in leads(self.network.sizes[-1], label)
        )
        with one_thread_pool(), np.errstate(all="ignore"):
            region = Region(self.threat.around(center, radius), clauses)
            task = Task(
                self.network,
                region,
                self.settings.solver_options,
                self.settings.deadline(start),
                is_recorded=self.is_recorded,
            )
            task.try_points(center[None])
            if task.open and self.constants is not None:
                criteria.by_lipschitz(task, center, radius, self.constants[label])
            elif task.open and self.model == "ellipsoid":
                criteria.by_ellipsoid(task, self.network, label)
            elif task.open:
                self.settings.run(task)
            if self.model in ("lipschitz", "ellipsoid") or self.threat.max_changed:
                attack(task, 10, is_for_all=bool(self.threat.max_changed))
            sample = self._sample(task, job, time.monotonic() - start)
            is_wanted = self.is_recorded and sample.verdict is Verdict.ROBUST
            proofs = writing.margins_record(task, self.settings.method) if is_wanted else None
        return sample, proofs and proofs | {"index": index, "label": label}

    def _sample(self, task: Task, job: tuple[int, Floats, int, float], seconds: float) -> Sample:
        index, center, label, radius = job
        worst, margin = int(task.attained.argmin()), float(task.margins.min())
        verdict = Verdict.ROBUST if margin > 0 else Verdict.UNKNOWN
        moves = np.abs(task.points[worst] - center)
        is_falsified = task.counterexample is not None
        return Sample(
            index=index,
            label=label,
            radius=radius,
            verdict=Verdict.FALSIFIED if is_falsified else verdict,
            margin=margin if np.isfinite(margin) else None,
            attained=float(task.attained[worst]) if np.isfinite(task.attained[worst]) else None,
            rival=worst + (worst >= label),
            counterexample=task.counterexample,
            sensitive=np.argsort(-moves, kind="stable")[: np.count_nonzero(moves)].tolist()
            if self.threat.max_changed
            else None,
            method="attack" if is_falsified else task.method,
            seconds=seconds,
        )
