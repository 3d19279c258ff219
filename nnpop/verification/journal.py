"""The journal of `certify`, and which of its verdicts still hold.

Rows are found by the nearest doubles of the sample and the radius. A row's `reading` says which
numbers those stood for and in which precision the model was run. A row with another reading, or
with none, is about the doubles in real arithmetic, and counts only as far as it carries over.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.files.journal import Journal, JournalFormat, fingerprint
from momentsos.files.output import try_writing
from momentsos.files.text import FilePath
from momentsos.rigorous import Enclosure
from nnpop.model.intervals import unbounded
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.stages import Stage
from nnpop.model.threats import Threat
from nnpop.verification.samples import Sample, Verdict

JOURNAL = JournalFormat("nnpop-journal", "journal.jsonl", "an nnpop journal")


@dataclass(frozen=True)
class Job:
    """One sample at one radius."""

    index: int
    center: Enclosure
    label: int
    """The position of its class."""
    radius: Enclosure


Confirm = Callable[[Job, Floats], Floats | None]
"""Gives a counterexample at or next to a point, if that is one."""


class SampleJournal:
    """The verdicts under one network, threat and choices. They name classes by their positions.

    `as_chain` gives the network written out. That is dear, so it is tried only if the folder has
    rows, and none of them knows the network by its operators.
    """

    def __init__(
        self,
        folder: FilePath,
        network: Model,
        as_chain: Callable[[], Model],
        threat: Threat,
        choices: list[Any],
    ) -> None:
        self.network = network
        self.threat = threat
        # These words are part of the format.
        words = repr([vars(threat) | {"clip": threat.clip_range}, *choices])
        self.journal = Journal(folder, JOURNAL, fingerprint(network.content, words))
        if not self.journal.rows and self.journal.path.stat().st_size:
            earlier = Journal(folder, JOURNAL, fingerprint(as_chain().content, words))
            self.journal = earlier if earlier.rows else self.journal
        self.failure = ""
        """Why rows are no longer written."""

    def append(self, job: Job, sample: Sample) -> None:
        """Store one verdict. A failure ends the writing, and not the run."""
        row = {"input": _input_key(job), "reading": self._reading(job), "sample": sample.to_dict()}
        self.failure = self.failure or try_writing(lambda: self.journal.append(row))

    def finished(self, jobs: list[Job], confirm: Confirm) -> list[Sample]:
        """The stored verdicts on these jobs. A sample is known by its content, not its index."""
        try:
            rows = {(row["input"], row["sample"]["radius"]): row for row in self.journal.rows}
            found = [
                self._reused(job, row, confirm)
                for job in jobs
                if (row := rows.get((_input_key(job), float(job.radius.mid))))
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"a row of the journal is damaged: {error!r}") from None
        return list(filter(None, found))

    def _errors(self, job: Job) -> list[Floats]:
        """How far each typed number is from its double."""
        numbers = job.center, job.radius, *(self.threat.clip or ())
        return [np.asarray(each.radius) for each in numbers]

    @cached_property
    def _steepness(self) -> Enclosure:
        return _steepness_of_leads(self.network)

    def _reading(self, job: Job) -> str:
        source = self.network.source
        return fingerprint(self._errors(job), source.can_replay, np.dtype(source.dtype).name)

    def _reused(self, job: Job, row: dict[str, Any], confirm: Confirm) -> Sample | None:
        sample = Sample.of_dict(row["sample"] | {"index": job.index})
        if row.get("reading") == self._reading(job):
            return sample
        margin = None if sample.margin is None else self._lowered(job, sample.margin)
        if sample.verdict is Verdict.ROBUST and not (margin is not None and margin > 0):
            return None
        if sample.counterexample is None:
            return replace(sample, margin=margin)
        point = confirm(job, sample.counterexample)
        return None if point is None else replace(sample, margin=margin, counterexample=point)

    def _lowered(self, job: Job, margin: float) -> float | None:
        """A margin for the typed numbers, from one for their doubles.

        Each input of the typed domain is within `shift`, in the l2 norm, of one of the other.
        """
        error = max(float(each.max()) for each in self._errors(job))
        if not error:
            return margin
        shift = Enclosure.exact(8 * (1 + math.isqrt(job.center.mid.size))) * Enclosure.exact(error)
        lowered = float((Enclosure.exact(margin) - self._steepness * shift).lower)
        return lowered if math.isfinite(lowered) else None


def _input_key(job: Job) -> str:
    return fingerprint(job.center.mid, job.label)


def _steepness_of_leads(network: Model) -> Enclosure:
    """At least the l2 Lipschitz constant of one output less another. It may be infinite."""
    two = Enclosure.exact(2.0)
    if isinstance(network, MonDEQ):
        norms = map(Enclosure.exact, [network.injection.norm(2), network.head.norm(2)])
        return math.prod(norms, start=two / Enclosure.exact(network.margin))
    gains = [Enclosure.exact(1.0)]  # of each signal, in the l-inf norm

    def gain_of(stage: Stage) -> Enclosure:
        terms = stage.terms.items()
        parts = (Enclosure.exact(term.norm(math.inf)) * gains[signal] for signal, term in terms)
        return sum(parts, start=Enclosure.exact(0.0))

    for stage, activation in zip(network.stages, network.activations, strict=False):
        slope = np.abs(activation.slope_bounds(unbounded(stage.size))).max()
        gains.append(gain_of(stage) * Enclosure.exact(slope))
    return two * gain_of(network.stages[-1])
