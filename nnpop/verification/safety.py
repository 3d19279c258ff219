"""`verify`: whether a network is safe, in that no input meets a property's assertions."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.files.layouts import Record
from momentsos.files.output import require_writable, try_writing
from momentsos.files.text import FilePath
from momentsos.model.summary import Summarized, format_bound
from momentsos.runtime.budget import Budget, without_deadline
from momentsos.runtime.run import running
from nnpop.certificates.writer import INTERRUPTED, NOT_WRITTEN, write_unsat
from nnpop.formulations.margins import require_fitting
from nnpop.model.literals import listed
from nnpop.model.models import Model
from nnpop.model.properties import Property, Region
from nnpop.readers import ModelLike, as_model_for, read_property
from nnpop.verification.counterexamples import Replay, meets_clause
from nnpop.verification.methods import AUTOMATIC, screen
from nnpop.verification.options import MethodOptions
from nnpop.verification.progress import QueryProgress
from nnpop.verification.query import MarginQuery
from nnpop.verification.result_file import withdraw_result, write_result


class Answer(StrEnum):
    """A verdict, in the words of the verification competition."""

    UNSAT = "unsat"
    SAT = "sat"
    UNKNOWN = "unknown"
    TIMEOUT = "timeout"


_MEANINGS = {
    Answer.UNSAT: "proved: no input meets the assertions, which describe the unsafe set",
    Answer.SAT: "an input meets the assertions, which describe the unsafe set",
    Answer.UNKNOWN: "neither proved nor falsified",
    Answer.TIMEOUT: "neither proved nor falsified in time",
}
_BESIDE = (
    "The assertions are proved to hold, in real numbers, at an input whose entries differ from "
    "these by at most {:.1e}."
)
_ROUNDING_UP = 1.05
"""Times this, a number does not get smaller when it is shown with two digits."""
_MOST_SHOWN = 8
_FEW_REGIONS = 2
"""Of more regions than this, each gets a first look before any gets a long turn."""


@dataclass(frozen=True, repr=False)
class VerifyResult(Summarized):
    """What `verify` found, with the counterexample or the margin."""

    verdict: Answer
    counterexample: Floats | None
    outputs: Floats | None
    """At the counterexample, in the network's own precision."""
    margin: float | None
    """Proved: every input misses each clause by at least this. Below 0 it is the remaining gap."""
    method: str
    seconds: float
    function: str
    """What the proof and the margin are about."""
    note: str = ""
    """How the network differs from its model, and why a file was not written."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON can hold them, with the note as a part of a message."""
        fields = {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in vars(self).items()
        }
        message = ". ".join(filter(None, [_MEANINGS[self.verdict], fields.pop("note")]))
        return fields | {"message": message}

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts of the printed summary."""
        rows = [
            ("verdict", f"{self.verdict} ({_MEANINGS[self.verdict]})"),
            ("about", self.function),
        ]
        for label, values in (("input", self.counterexample), ("output", self.outputs)):
            if values is not None:
                rows.append((label, listed(values, _MOST_SHOWN)))
        if self.margin is not None:
            least = format_bound(self.margin, ms.Sense.MINIMIZE)
            rows.append(("margin", f"at least {least}, by {self.method}"))
        rows.append(("time", f"{self.seconds:.2f} s"))
        if self.note:
            rows.append(("note", self.note))
        return rows


def verify(
    network: ModelLike,
    prop: FilePath | Property,
    *,
    others: Mapping[str, ModelLike] | None = None,
    result: FilePath | None = None,
    certificate: FilePath | None = None,
    **options: Any,
) -> VerifyResult:
    """Whether some input meets a property's assertions. `result` is a file to write the answer to.

    If the property declares several networks, `others` has the later ones by their names.
    `certificate` is a file for the proof of `unsat`. The other keywords are `method`, `grid`,
    `workers`, and those of `momentsos.solve`.
    """
    start = time.perf_counter()
    if result is not None:
        withdraw_result(result)
    chosen = MethodOptions.of(options)
    with running(*chosen.limits) as budget:
        with without_deadline():
            given = prop
            prop = prop if isinstance(prop, Property) else read_property(prop)
            network = as_model_for(prop, network, others)
            inputs = [given, *network.source.files]
            if result is not None:
                require_writable(result, [*inputs, certificate])
            if certificate is not None:
                require_writable(certificate, inputs)
            require_fitting(network, prop)
        search = _RegionSearch(network, prop.regions, chosen, is_recorded=certificate is not None)
        try:
            search.run(budget.reserving())
        except KeyboardInterrupt:
            budget.cancel()
        with without_deadline():
            found = _result(network, prop, search.outcomes, time.perf_counter() - start)
    notes = [*network.source.remarks, found.note]
    if result is not None:
        answer = found.verdict, found.counterexample, found.outputs
        notes.append(try_writing(partial(write_result, result, *answer, prop.interfaces)))
    if certificate is not None and found.verdict is Answer.UNSAT:
        records = [outcome.record for outcome in search.outcomes]
        is_lost = budget.is_cancelled and not all(records)
        notes.append(
            INTERRUPTED if is_lost else write_unsat(certificate, network, prop.regions, records)
        )
    elif certificate is not None:
        notes.append(f"{NOT_WRITTEN}: only unsat has one.")
    return replace(found, note=" ".join(filter(None, notes)))


@dataclass(frozen=True)
class _Outcome:
    """All that is kept of the work on a region, as a property may have thousands."""

    margins: Floats
    method: str = ""
    counterexample: Floats | None = None
    is_late: bool = False
    record: Record | None = None
    distance: float = 0.0
    """From the counterexample to the real input that it stands for."""

    @property
    def is_safe(self) -> bool:
        return bool(self.margins.min() > 0)


class _RegionSearch:
    """Gives each region its turns, and holds its outcome at any moment, so Ctrl-C loses none."""

    def __init__(
        self,
        network: Model,
        regions: tuple[Region, ...],
        options: MethodOptions,
        *,
        is_recorded: bool,
    ) -> None:
        replay = Replay(network.source, meets_clause) if network.source.can_replay else None
        self._query_of = partial(MarginQuery.of, network, is_recorded=is_recorded, replay=replay)
        self._regions = regions
        self._options = options
        self.outcomes = [_Outcome(np.full(len(region.clauses), -np.inf)) for region in regions]

    def run(self, budget: Budget) -> None:
        """A turn takes half of what is left, so that a hard region hides no easy counterexample."""
        numbers = range(len(self._regions))
        is_screened = len(numbers) > _FEW_REGIONS and self._options.method in AUTOMATIC
        if is_screened and any(self._is_met(each, budget, is_first_look=True) for each in numbers):
            return
        waiting = [number for number in numbers if not self.outcomes[number].is_safe]
        for number in waiting:
            if self._is_met(number, budget if number == waiting[-1] else budget.share(0.5)):
                return
        for number in waiting[:-1]:
            outcome = self.outcomes[number]
            if outcome.is_late and not outcome.is_safe and self._is_met(number, budget):
                return

    def _is_met(self, number: int, budget: Budget, *, is_first_look: bool = False) -> bool:
        """Work on one region, and say whether that found a counterexample."""
        earlier = self.outcomes[number]
        self.outcomes[number] = replace(earlier, is_late=not budget.is_cancelled)
        if number and not budget.allows():
            return False
        with without_deadline():
            progress = QueryProgress(self._query_of(self._regions[number], self._options.keywords))
        is_recorded = progress.query.is_recorded
        if not is_recorded:  # those margins come without their proofs
            progress.offer_margins(earlier.margins, earlier.method)
        try:
            if is_first_look:
                screen(progress, budget)
            else:
                self._options.run(progress, budget)
        finally:
            self.outcomes[number] = outcome = _Outcome(
                progress.margins,
                progress.method,
                progress.counterexample,
                progress.is_late and not budget.is_cancelled,
                distance=progress.counterexample_distance,
            )
            if is_recorded and outcome.is_safe:
                self.outcomes[number] = replace(outcome, record=progress.record())
        return progress.counterexample is not None


def _result(
    network: Model, prop: Property, outcomes: list[_Outcome], seconds: float
) -> VerifyResult:
    source = network.source
    for outcome in outcomes:
        if (point := outcome.counterexample) is not None:
            outputs = source.replay(point) if source.can_replay else network(point)
            function = "the model's outputs" if source.is_left_out else source.function
            note = _BESIDE.format(outcome.distance * _ROUNDING_UP) if outcome.distance else ""
            inputs = point[prop.positions]
            return VerifyResult(
                Answer.SAT, inputs, outputs, None, "attack", seconds, function, note
            )
    no_region = _Outcome(np.array([math.inf]))
    worst = min(outcomes, key=lambda outcome: outcome.margins.min(), default=no_region)
    verdict = Answer.UNSAT if worst.is_safe else Answer.UNKNOWN
    if any(outcome.is_late and not outcome.is_safe for outcome in outcomes):
        verdict = Answer.TIMEOUT
    margin = float(worst.margins.min())
    finite = margin if math.isfinite(margin) else None
    return VerifyResult(verdict, None, None, finite, worst.method, seconds, source.function)
