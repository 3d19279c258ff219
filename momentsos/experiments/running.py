"""Running the cells of a sweep that are not stored yet."""

import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

from momentsos.errors import InputError
from momentsos.experiments.cells import FAILURES, Cell, Record, failure
from momentsos.experiments.grid import Setting, require_cells, settings_of
from momentsos.experiments.instances import named
from momentsos.experiments.isolation import Children
from momentsos.experiments.results import JOURNAL, SweepResults
from momentsos.experiments.workers import Workers, completed
from momentsos.formats.journal import Journal, fingerprint
from momentsos.formats.text import FilePath
from momentsos.linalg.threads import thread_count
from momentsos.model.problem import Sense
from momentsos.model.result import Progress

_GRACE = 30.0
_NOT_SWEPT = ("certificate", "start")


@dataclass(frozen=True)
class Study:
    """A kind of sweep. Its functions get an instance, and the keywords of one setting."""

    name: str
    is_instance: Callable[[Any], bool]
    load: Callable[[Any], Any]
    content: Callable[[Any], Any]
    solve: Callable[[Any, dict[str, Any]], Record]
    """Gives the fields that `cells.FIELDS` names."""
    validate: Callable[[dict[str, Any]], object]
    defaults: Mapping[str, Any]
    whole: Collection[str]
    """The options whose one value is a list."""
    question: Collection[str]
    """The options that change the true value, and not only how it is bounded."""
    baseline: Callable[[Any], dict[str, Any]]
    """The keywords of an instance's first relaxation."""

    def run(self, instances: Any, keywords: dict[str, Any]) -> SweepResults:
        return _sweep(self, instances, keywords)


@dataclass(frozen=True)
class SweepPlan:
    """How a sweep is run. `sweep` takes these keywords beside the settings."""

    out: FilePath | None = None
    """A folder in which rows are stored as they finish, and from which a rerun resumes."""
    instance_seeds: Any = 0
    """What each generator is called with."""
    best: Mapping[str, float] | None = None
    """Known values by instance name, for the share of the gap closed."""
    workers: Executor | int | None = None
    scheduler: str | None = None
    timeout: float | None = None
    """Seconds after which a cell is ended. With a time limit, by default twice that and 30 more."""
    retry: bool = False
    """Whether to run the stored cells that failed again."""
    progress: Callable[[Progress], None] | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None and not (
            isinstance(self.timeout, Real) and 0 < self.timeout < 1e7
        ):
            raise InputError(f"timeout must be a positive number of seconds, not {self.timeout!r}")


def _sweep(study: Study, instances: Any, keywords: dict[str, Any]) -> SweepResults:
    plan = SweepPlan(
        **{name: keywords[name] for name in keywords.keys() & vars(SweepPlan()).keys()}
    )
    workers = Workers.of(plan.workers, plan.scheduler)
    given = {name: values for name, values in keywords.items() if name not in vars(plan)}
    for name in given.keys() & _NOT_SWEPT:
        raise InputError(f"{name} is for one solve, and does not go with a sweep")
    settings = settings_of(given, study.defaults, study.whole, study.validate)
    listed = named(instances, plan.instance_seeds, study.is_instance)
    require_cells(len(listed) * len(settings))
    best = _checked_best(plan.best or {}, listed)
    if best and len({fingerprint(own.key_of(study.question)) for own in settings}) > 1:
        raise InputError(f"best goes with one value each of {', '.join(study.question)}")
    heads, tasks = _cells(study, {name: study.load(own) for name, own in listed.items()}, settings)
    journal = None if plan.out is None else Journal(plan.out, JOURNAL, "cells")
    done = {row.get("cell"): row for row in (journal.rows if journal else [])}
    if plan.retry:
        done = {key: row for key, row in done.items() if row.get("status") not in FAILURES}
    # A first relaxation may also be a cell that was asked for, and is then stored as that.
    firsts = {head["cell"] for head in heads if head["is_baseline"]}
    stored = {head["cell"]: head for head in sorted(heads, key=lambda own: not own["is_baseline"])}

    def keep(key: str, record: Record, is_final: bool) -> None:
        done[key] = stored[key] | {"is_first": key in firsts} | record
        if journal and is_final:
            journal.append(done[key])

    for key in stored.keys() & done.keys():
        has_new_role = done[key].get("is_baseline") and not stored[key]["is_baseline"]
        if has_new_role or (key in firsts and not done[key].get("is_first")):
            asked = stored[key] if has_new_role else {}
            keep(key, done[key] | asked | {"is_first": key in firsts or has_new_role}, True)
    is_whole = _run(
        {key: task for key, task in tasks.items() if key not in done}, plan, workers, keep
    )
    records = [done[head["cell"]] | head for head in heads if head["cell"] in done]
    results = SweepResults.of(records, best, is_complete=is_whole)
    return results if plan.out is None else results.saved(plan.out)


_Task = tuple[Callable[[], Record], float | None]
"""What to call, and its time limit."""


def _cells(
    study: Study, instances: dict[str, Any], settings: list[Setting]
) -> tuple[list[Record], dict[str, _Task]]:
    """What is known of each row beforehand, and a task for each distinct key."""
    heads, tasks, baselines = [], dict[str, _Task](), set[tuple[str, str]]()
    given: dict[str, list[Any]] = {
        name: [own.keywords.get(name) for own in settings]
        for name in ("time_limit", "memory_limit")
    }
    limits = {
        name: max(own) for name, own in given.items() if all(isinstance(v, Real) for v in own)
    }
    for name, instance in instances.items():
        content = fingerprint(study.name, study.content(instance))
        for setting in settings:
            kept = {k: v for k, v in setting.keywords.items() if k in study.question}
            question = fingerprint(content, setting.key_of(study.question))
            wanted = [(setting, False)]
            if (name, question) not in baselines:
                baselines.add((name, question))
                first = kept | limits | study.baseline(instance)
                wanted.append((settings_of(first, study.defaults, first, len)[0], True))
            for own, is_baseline in wanted:
                key = fingerprint(content, own.key_of(None))
                head = {"cell": key, "question": question, "instance": name, "settings": own.labels}
                heads.append(head | {"keys": own.keys, "is_baseline": is_baseline})
                solve = partial(study.solve, instance, own.sendable)
                tasks[key] = solve, own.keywords.get("time_limit")
    return heads, tasks


def _run(
    tasks: dict[str, _Task],
    plan: SweepPlan,
    workers: Workers,
    keep: Callable[[str, Record, bool], None],
) -> bool:
    """False after Ctrl-C."""
    if not tasks:
        return True
    count, start, keys = min(workers.count, len(tasks)), time.monotonic(), list(tasks)
    children = Children(max(1, thread_count() // count) if workers.is_local else 1)
    cells = [
        Cell(
            solve, plan.timeout or (2 * limit + _GRACE if limit and limit < 1e6 else None), children
        )
        for solve, limit in tasks.values()
    ]
    with ExitStack() as stack:
        executor = stack.enter_context(
            ThreadPoolExecutor(count) if workers.is_local else workers.executor()
        )
        stack.callback(children.end)
        futures = stack.enter_context(
            closing(completed(executor, cells, count if workers.is_local else None))
        )
        try:
            for finished, (number, future) in enumerate(futures, 1):
                try:
                    record, is_final = future.result(), True
                except Exception as error:  # the executor's fault, so a rerun tries again
                    record, is_final = failure("crashed", repr(error)), False
                keep(keys[number], record, is_final)
                if plan.progress:
                    stage, seconds = f"{finished} of {len(keys)} cells", time.monotonic() - start
                    plan.progress(Progress(stage, seconds, Sense.MINIMIZE, None, None))
        except KeyboardInterrupt:
            return False
    return True


def _checked_best(best: Any, names: Collection[str]) -> Mapping[str, float]:
    if not isinstance(best, Mapping):
        raise InputError(f"best must map instance names to values, not {best!r}")
    for name, value in best.items():
        if name not in names:
            raise InputError(f"best names {name!r}, but the instances are {', '.join(names)}")
        if not isinstance(value, Real) or not abs(float(value)) < float("inf"):
            raise InputError(f"the best value of {name} must be a finite number, not {value!r}")
    return best
