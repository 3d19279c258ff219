"""Deciding a VNN-LIB property."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.files.output import require_writable, try_writing
from momentsos.files.text import FilePath
from momentsos.model.summary import Summarized, format_bound
from momentsos.rigorous import exact_values
from momentsos.runtime.threads import one_thread_pool
from nnpop.certificates import writing
from nnpop.model.domains import require_axes
from nnpop.model.literals import listed
from nnpop.model.mondeq import Model, require_model
from nnpop.model.properties import Clause, Property
from nnpop.readers import read_property
from nnpop.verification.competition import withdraw_result, write_result
from nnpop.verification.counterexamples import Replay, meets_clause
from nnpop.verification.settings import Settings
from nnpop.verification.task import Task


class Answer(StrEnum):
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
_MOST_SHOWN = 8


@dataclass(frozen=True, repr=False)
class VerifyResult(Summarized):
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
        arrays = {
            name: own.tolist() for name, own in vars(self).items() if isinstance(own, np.ndarray)
        }
        fields = {name: own for name, own in vars(self).items() if name != "note"}
        message = ". ".join(filter(None, [_MEANINGS[self.verdict], self.note]))
        return fields | arrays | {"message": message}

    def summary_rows(self) -> list[tuple[str, str]]:
        rows = [
            ("verdict", f"{self.verdict} ({_MEANINGS[self.verdict]})"),
            ("about", self.function),
        ]
        for label, values in (("input", self.counterexample), ("output", self.outputs)):
            if values is not None:
                rows.append((label, listed(values, _MOST_SHOWN)))
        if self.margin is not None:
            rows.append(
                (
                    "margin",
                    f"at least {format_bound(self.margin, ms.Sense.MINIMIZE)}, by {self.method}",
                )
            )
        rows.append(("time", f"{self.seconds:.2f} s"))
        if self.note:
            rows.append(("note", self.note))
        return rows


def verify(
    network: Model,
    prop: FilePath | Property,
    *,
    result: FilePath | None = None,
    certificate: FilePath | None = None,
    **options: Any,
) -> VerifyResult:
    """Whether some input meets a property's assertions. `result` is a file to write the answer to.

    `certificate` is a file for the proof of `unsat`. The other keywords are `method`, `grid`,
    `workers`, and those of `momentsos.solve`.
    """
    start = time.monotonic()
    if result is not None:
        withdraw_result(result)
    settings = Settings.of(options)
    require_model(network)
    inputs = [prop, *network.source.files]
    if result is not None:
        require_writable(result, [*inputs, certificate])
    if certificate is not None:
        writing.require_certifiable(certificate, settings, inputs)
    prop = prop if isinstance(prop, Property) else read_property(prop)
    require_fitting(network, prop)
    tasks: list[Task] = []
    with one_thread_pool(), np.errstate(all="ignore"), suppress(KeyboardInterrupt):
        _decide(network, prop, settings, settings.deadline(start), certificate is not None, tasks)
    found = _result(network, tasks, len(prop.regions), start)
    notes = list(network.source.remarks)
    if result is not None:
        answer = found.verdict, found.counterexample, found.outputs
        notes.append(try_writing(partial(write_result, result, *answer)))
    if certificate is not None and found.verdict is Answer.UNSAT:
        notes.append(writing.write_unsat(certificate, network, tasks, settings.method))
    elif certificate is not None:
        notes.append(f"{writing.NOT_WRITTEN}: only unsat has one.")
    return replace(found, note=" ".join(filter(None, notes)))


def require_fitting(network: Model, prop: Property) -> None:
    """Refuse a property that is about other inputs or outputs than the network's."""
    if (prop.inputs, prop.outputs) != (network.sizes[0], network.sizes[-1]):
        raise ms.InputError(
            f"the property has {prop.inputs} inputs and {prop.outputs} outputs, but the network "
            f"has {network.sizes[0]} and {network.sizes[-1]}"
        )
    for region in prop.regions:
        require_axes(region.domain, network.source)
    clauses = (clause for region in prop.regions for clause in region.clauses)
    if network.source.is_left_out and not all(map(_only_compares, clauses)):
        raise ms.InputError(
            f"this property would be misjudged: the network gives {network.source.function}, which "
            "settle only comparisons of two outputs, such as (>= Y_0 Y_1)"
        )


def _only_compares(clause: Clause) -> bool:
    """Whether each row says that one output is at most another. A final step keeps their order."""
    weights = exact_values(clause.typed_weights)
    if weights is None or clause.typed_offsets.magnitude.any():
        return False
    return bool(((weights != 0).sum(axis=1) == 2).all() and (weights.sum(axis=1) == 0).all())


def _decide(
    network: Model,
    prop: Property,
    settings: Settings,
    deadline: float,
    is_recorded: bool,
    tasks: list[Task],
) -> None:
    """Each region's task joins `tasks` as it begins, so that Ctrl-C loses none."""
    replay = Replay(network.source, meets_clause) if network.source.can_replay else None
    options = settings.solver_options
    for done, region in enumerate(prop.regions):
        # Half of what is left, so that a hard region does not hide an easy counterexample.
        now = time.monotonic()
        turn = now + (deadline - now) / min(2, len(prop.regions) - done)
        tasks.append(Task(network, region, options, turn, replay=replay, is_recorded=is_recorded))
        settings.run(tasks[-1])
        if tasks[-1].counterexample is not None:
            return
    for task in tasks:
        if task.open and task.deadline < deadline and task.left < 0.1:
            task.deadline = deadline
            settings.run(task)


def _result(network: Model, tasks: list[Task], regions: int, start: float) -> VerifyResult:
    source = network.source
    for task in tasks:
        if (point := task.counterexample) is not None:
            outputs = source.replay(point) if source.can_replay else network(point)
            seconds = time.monotonic() - start
            function = "the model's outputs" if source.is_left_out else source.function
            return VerifyResult(Answer.SAT, point, outputs, None, "attack", seconds, function)
    worst = min(tasks, key=lambda task: task.margins.min(), default=None)
    margin = -np.inf if len(tasks) < regions else float(worst.margins.min()) if worst else np.inf
    verdict = (
        Answer.TIMEOUT if any(task.open and task.left < 0.5 for task in tasks) else Answer.UNKNOWN
    )
    return VerifyResult(
        Answer.UNSAT if margin > 0 else verdict,
        None,
        None,
        margin if np.isfinite(margin) else None,
        worst.method if worst else "",
        time.monotonic() - start,
        source.function,
    )
