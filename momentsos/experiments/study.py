"""Running the cells of a sweep that are not stored yet."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

from momentsos.errors import InputError
from momentsos.experiments.cells import FAILURES, REVISION, Cell, Children, failure
from momentsos.experiments.grid import Setting, require_cells, settings_of
from momentsos.experiments.instances import named
from momentsos.experiments.results import JOURNAL, SweepResults, file_names
from momentsos.files.journal import Journal, fingerprint
from momentsos.files.layouts import Record
from momentsos.files.output import require_distinct, try_writing
from momentsos.files.text import FilePath, as_path
from momentsos.model.problem import Sense
from momentsos.results.result import Progress
from momentsos.runtime.budget import (
    Budget,
    OutOfTimeError,
    Stopped,
    current_budget,
    without_deadline,
)
from momentsos.runtime.run import running
from momentsos.runtime.workers import Workers, completed, memory_share
from momentsos.validation import require_positive

_GRACE = 30.0
"""Seconds, past twice its time limit, in which a cell may compile before it is ended."""
_LONGEST_LIMIT = 1e6
_LONGEST_TIMEOUT = 1e7
_NOT_SWEPT = ("certificate", "plot", "start")


@dataclass(frozen=True)
class Study:
    """A kind of sweep. Its functions get an instance, and the keywords of one setting."""

    name: str
    is_instance: Callable[[Any], bool]
    load: Callable[[Any], Any]
    content: Callable[[Any], Any]
    solve: Callable[[Any, dict[str, Any]], Record]
    """Gives the fields that `cells.FIELDS` names, and perhaps `counts`, a dict of more columns."""
    validate: Callable[[dict[str, Any]], object]
    defaults: Mapping[str, Any]
    whole: Collection[str]
    """The options whose one value is a list."""
    question: Collection[str]
    """The options that change the true value, and not only how it is bounded."""
    baseline: Callable[[Any], dict[str, Any]]
    """The keywords of an instance's first relaxation."""
    renew: Callable[[Any, dict[str, Any], Record], Record | None] = lambda *_: None
    """Also gets a row of revision 1. Gives it as it would read today, or None to solve again."""
    solves: Callable[[Any, dict[str, Any]], int] = lambda *_: 1
    """How many times a cell may take its time limit."""

    def run(self, instances: Any, keywords: dict[str, Any]) -> SweepResults:
        """Sweep over these instances. The keywords are the settings, and those of `SweepPlan`."""
        with running(None, None) as budget, without_deadline(is_cancellable=True):
            return _sweep(self, instances, keywords, budget)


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
    settings: Sequence[Mapping[str, Any]] | None = None
    """Dicts of options, for settings that form no grid. Each is joined with the other options."""

    def __post_init__(self) -> None:
        require_positive("timeout", self.timeout, _LONGEST_TIMEOUT, optional=True)


@dataclass(frozen=True)
class _Task:
    solve: Callable[[], Record]
    keywords: dict[str, Any]
    first_key: str
    """Its key in revision 1."""
    renew: Callable[[Record], Record | None]
    solves: int


class _Rows:
    """The rows of a sweep's cells, each stored as it arrives."""

    def __init__(self, heads: list[Record], plan: SweepPlan) -> None:
        self._journal = None if plan.out is None else Journal(plan.out, JOURNAL, "cells")
        self.done = {row.get("cell"): row for row in (self._journal.rows if self._journal else [])}
        if plan.retry:
            self.done = {
                key: row for key, row in self.done.items() if row.get("status") not in FAILURES
            }
        self.failure = ""
        """Why a row could not be stored, if one could not."""
        # A first relaxation may also be a cell that was asked for, and is then stored as that.
        self._firsts = {head["cell"] for head in heads if head["is_baseline"]}
        baselines_first = sorted(heads, key=lambda head: not head["is_baseline"])
        self._heads = {head["cell"]: head for head in baselines_first}
        for key in self._heads.keys() & self.done.keys():
            self._store_new_role(key)

    def keep(self, key: str, record: Record, is_final: bool = True) -> None:
        self.done[key] = self._heads[key] | {"is_first": key in self._firsts} | record
        if self._journal and is_final:
            append = partial(self._journal.append, self.done[key])
            self.failure = try_writing(append) or self.failure

    def renew(self, key: str, task: _Task) -> None:
        """Take over what a row of revision 1 found, if it passes today's rules."""
        earlier = self.done.get(task.first_key)
        if key in self.done or earlier is None or (renewed := task.renew(earlier)) is None:
            return
        described = {*self._heads[key], "is_first"}
        self.keep(key, {name: renewed[name] for name in renewed if name not in described})

    def _store_new_role(self, key: str) -> None:
        row = self.done[key]
        head = self._heads[key]
        if row.get("is_baseline") and not head["is_baseline"]:
            self.keep(key, row | head | {"is_first": True})
        elif key in self._firsts and not row.get("is_first"):
            self.keep(key, row | {"is_first": True})


def _sweep(study: Study, instances: Any, keywords: dict[str, Any], budget: Budget) -> SweepResults:
    plan = SweepPlan(
        **{name: keywords[name] for name in keywords.keys() & vars(SweepPlan()).keys()}
    )
    workers = Workers.of(plan.workers, plan.scheduler)
    given = {name: values for name, values in keywords.items() if name not in vars(plan)}
    settings = settings_of(
        given, study.defaults, study.whole, partial(_validate, study), plan.settings
    )
    listed = named(instances, plan.instance_seeds, study.is_instance)
    require_cells(len(listed) * len(settings))
    best = _checked_best(plan.best or {}, listed)
    if best and len({fingerprint(each.key_of(study.question)) for each in settings}) > 1:
        raise InputError(f"best goes with one value each of {', '.join(study.question)}")
    loaded = {name: study.load(instance) for name, instance in listed.items()}
    heads, tasks = _cells(study, loaded, settings)
    if plan.out is not None:
        for name in file_names({name for setting in settings for name in setting.labels}):
            require_distinct(as_path(plan.out) / name, listed.values())
    rows = _Rows(heads, plan)
    for key, task in tasks.items():
        rows.renew(key, task)
    missing = {key: task for key, task in tasks.items() if key not in rows.done}
    with budget.applied():
        is_whole = _run(missing, plan, workers, rows)
    records = [rows.done[head["cell"]] | head for head in heads if head["cell"] in rows.done]
    results = SweepResults.of(records, best, is_complete=is_whole).with_note(rows.failure)
    return results if plan.out is None else results.saved(plan.out)


def _validate(study: Study, keywords: dict[str, Any]) -> None:
    for name in keywords.keys() & _NOT_SWEPT:
        raise InputError(f"{name} is for one solve, and does not go with a sweep")
    for name in keywords.keys() & vars(SweepPlan()).keys():
        raise InputError(f"{name} is for the whole sweep, and does not go in a setting")
    study.validate(keywords)


def _cells(
    study: Study, instances: dict[str, Any], settings: list[Setting]
) -> tuple[list[Record], dict[str, _Task]]:
    """What is known of each row beforehand, and a task for each distinct key."""
    heads = []
    tasks = dict[str, _Task]()
    baselines = set[tuple[str, str]]()
    given: dict[str, list[Any]] = {
        name: [setting.keywords.get(name) for setting in settings]
        for name in ("time_limit", "memory_limit")
    }
    limits = {
        name: max(values)
        for name, values in given.items()
        if all(isinstance(value, Real) for value in values)
    }
    for name, instance in instances.items():
        content = fingerprint(study.name, study.content(instance))
        for setting in settings:
            kept = {
                option: value
                for option, value in setting.keywords.items()
                if option in study.question
            }
            question = fingerprint(content, setting.key_of(study.question), REVISION)
            wanted = [(setting, False)]
            if (name, question) not in baselines:
                baselines.add((name, question))
                first = kept | limits | study.baseline(instance)
                wanted.append((settings_of(first, study.defaults, first, len)[0], True))
            for chosen, is_baseline in wanted:
                key = fingerprint(content, chosen.keys, REVISION)
                heads.append(
                    {
                        "cell": key,
                        "question": question,
                        "instance": name,
                        "settings": chosen.labels,
                        "keys": chosen.keys,
                        "is_baseline": is_baseline,
                        "revision": REVISION,
                    }
                )
                tasks[key] = _Task(
                    solve=partial(study.solve, instance, chosen.sendable),
                    keywords=chosen.keywords,
                    first_key=fingerprint(content, chosen.keys),
                    renew=partial(study.renew, instance, chosen.keywords),
                    solves=study.solves(instance, chosen.keywords),
                )
    return heads, tasks


def _run(tasks: dict[str, _Task], plan: SweepPlan, workers: Workers, rows: _Rows) -> bool:
    """False if Ctrl-C or the caller's budget ended it.

    That budget's deadline ends cells and never shortens one, whose row would belie its key. For
    the same reason, a row that lacked memory is stored only if it had all that its key allows.
    """
    if not tasks:
        return True
    budget = current_budget()
    count = min(workers.count, len(tasks)) if workers.is_local else 1
    children = Children(max(1, budget.threads // count) if workers.is_local else 1)

    def solve(keys: list[str], at_once: int) -> None:
        cells = [_cell(tasks[key], plan, at_once, children) for key in keys]
        most = at_once if workers.is_local else None
        with closing(completed(executor, cells, most, Budget.require_time)) as futures:
            for number, future in futures:
                try:
                    record = future.result()
                    limit = tasks[keys[number]].keywords.get("memory_limit")
                    had_all = at_once == 1 and budget.memory >= Budget(memory_limit=limit).memory
                    is_final = had_all or not _lacked_memory(record)
                except Exception as error:  # the executor's fault, so a rerun tries again
                    record = failure("crashed", repr(error))
                    is_final = False
                rows.keep(keys[number], record, is_final)
                if plan.progress:
                    stage = f"{len(rows.done) - stored} of {len(tasks)} cells"
                    plan.progress(Progress(stage, budget.elapsed, Sense.MINIMIZE, None, None))

    stored = len(rows.done)
    with ThreadPoolExecutor(count) if workers.is_local else workers.executor() as executor:
        try:
            solve(list(tasks), count)
            if count > 1:  # alone, a cell has all the memory
                solve([key for key in tasks if _lacked_memory(rows.done[key])], 1)
        except (KeyboardInterrupt, OutOfTimeError):
            return False
        finally:
            children.end()
    return True


def _lacked_memory(record: Record) -> bool:
    return record["status"] == "out of memory" or record.get("stopped") == Stopped.MEMORY


def _cell(task: _Task, plan: SweepPlan, at_once: int, children: Children) -> Cell:
    limit = task.keywords.get("time_limit")
    seconds = task.solves * limit if isinstance(limit, int | float) else math.inf
    timeout = 2 * seconds + _GRACE if 0 < seconds < _LONGEST_LIMIT else None
    budget = current_budget().child(memory_limit=task.keywords.get("memory_limit"))
    return Cell(task.solve, plan.timeout or timeout, memory_share(budget, at_once), children)


def _checked_best(best: Any, names: Collection[str]) -> Mapping[str, float]:
    if not isinstance(best, Mapping):
        raise InputError(f"best must map instance names to values, not {best!r}")
    for name, value in best.items():
        if name not in names:
            raise InputError(f"best names {name!r}, but the instances are {', '.join(names)}")
        if not isinstance(value, Real) or not abs(float(value)) < float("inf"):
            raise InputError(f"the best value of {name} must be a finite number, not {value!r}")
    return best
