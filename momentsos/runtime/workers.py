"""Where independent jobs run: here, on local processes, on an executor, or on a Dask cluster."""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from momentsos.errors import InputError, TooLargeError, missing_extra
from momentsos.runtime.budget import Budget, current_budget
from momentsos.runtime.context import holding
from momentsos.runtime.processes import ChildPool, ThreadPools, is_pool_worker
from momentsos.runtime.threads import thread_count

Job = TypeVar("Job")
Value = TypeVar("Value")

_WORTH_PROCESSES = 4.0
"""Seconds of work left, judged by the jobs so far."""
_MOST_SUBMITTED = 2000
_CONNECTING_SECONDS = 10
_POLLING_SECONDS = 0.1
"""How soon a wait for jobs sees that the budget was cancelled."""
_is_in_job: ContextVar[bool] = ContextVar("is_in_job", default=False)
_PROCESSES = ThreadPools(idle_seconds=10)


@dataclass(frozen=True)
class _JobBudget:
    """A budget for one job. Sent to another process, it keeps its deadline and memory limit."""

    budget: Budget

    def __reduce__(self) -> tuple[Callable[..., "_JobBudget"], tuple[float, float | None]]:
        # Only the time of day means the same on two machines.
        return _received, (time.time() + self.budget.left, memory_share(self.budget, 1))

    def run(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """Call the function within the budget. It starts no workers of its own."""
        with as_job(), self.budget.applied():
            return function(*arguments)


def as_job() -> AbstractContextManager[bool]:
    """For work that is itself one of many jobs, and so starts no workers."""
    return holding(_is_in_job, True)


def memory_share(budget: Budget, processes: int) -> float | None:
    """The gigabytes for each of so many processes. None leaves a lone one its machine's default."""
    if processes == 1 and budget.memory == Budget().memory:
        return None
    return budget.memory / processes / 1e9


def _received(end: float, memory_limit: float | None) -> _JobBudget:
    return _JobBudget(Budget(max(end - time.time(), 0.0), memory_limit))


@dataclass(frozen=True)
class Workers:
    """Where a run's independent jobs go."""

    given: Executor | str | int | None
    """An executor, a Dask scheduler's address, a number of processes, or None for one a core."""

    @staticmethod
    def of(workers: Any, scheduler: Any) -> "Workers":
        """Check a user's `workers` and `scheduler`, of which at most one may be given."""
        is_count = (
            isinstance(workers, Integral) and not isinstance(workers, bool) and int(workers) > 0
        )
        if not (workers is None or is_count or isinstance(workers, Executor)):
            raise InputError(
                f"workers must be a positive whole number or an Executor, not {workers!r}"
            )
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
            raise InputError(
                f"scheduler must be an address such as tcp://host:8786, not {scheduler!r}"
            )
        if scheduler is not None and workers is not None:
            raise InputError("give workers or a scheduler, not both")
        return Workers(scheduler or workers)

    def __reduce__(self) -> tuple[type["Workers"], tuple[int]]:
        """An executor cannot be sent, and a job starts no workers of its own."""
        return Workers, (1,)

    @property
    def is_local(self) -> bool:
        """Whether the jobs stay in this process or its children."""
        return not isinstance(self.given, Executor | str)

    @property
    def are_wanted(self) -> bool:
        """For work that stays in this process by default: whether the user asked for more."""
        return self.given not in (None, 1) and not _is_in_job.get()

    @property
    def count(self) -> int:
        """How many local processes may work at once."""
        if isinstance(self.given, Integral):
            return int(self.given)
        return 1 if is_pool_worker() else thread_count()

    @contextmanager
    def executor(self) -> Iterator[Executor]:
        """The executor of workers that are not local, connected for the length of the block."""
        if isinstance(self.given, Executor):
            yield self.given
            return
        try:
            from distributed import Client
        except ImportError:
            raise missing_extra("a scheduler", "Dask", "dask") from None
        try:
            client = Client(self.given, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {self.given}: {error}") from None
        with client:
            yield client.get_executor(pure=False)

    def each(
        self, function: Callable[[Job], Value], jobs: Sequence[Job]
    ) -> Generator[tuple[int, Value], None, None]:
        """Each job's position and value, as they finish. Closing this drops the jobs not begun.

        Every job runs within the current budget, and cancelling that raises KeyboardInterrupt.
        Local processes start only once the jobs prove slow enough to pay for them. A lone job runs
        here, and so may use the workers itself.
        """
        is_alone = _is_in_job.get() or len(jobs) < 2
        if not (self.is_local or is_alone):
            calls = [partial(_JobBudget(current_budget()).run, function, job) for job in jobs]
            with self.executor() as executor, closing(completed(executor, calls, None)) as futures:
                yield from ((number, future.result()) for number, future in futures)
            return
        budget = current_budget().child()
        for done, job in enumerate(jobs):
            budget.raise_if_cancelled()
            left = len(jobs) - done
            is_slow = budget.elapsed * left > _WORTH_PROCESSES * max(done, 1)
            if not is_alone and min(self.count, left) > 1 and is_slow:
                for number, value in self._on_processes(function, jobs[done:]):
                    yield done + number, value
                return
            yield done, function(job)

    def _on_processes(
        self, function: Callable[[Job], Value], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Value]]:
        """A job that is too large for its share of the memory runs here afterwards, alone."""
        share = memory_share(current_budget(), min(self.count, len(jobs)))
        limits = _JobBudget(current_budget().child(memory_limit=share))
        calls = [partial(limits.run, function, job) for job in jobs]
        too_large = []
        with _PROCESSES.borrowed(self.count, max(1, thread_count() // self.count)) as pool:
            for number, future in completed(pool, calls, self.count + 1):
                if isinstance(future.exception(), TooLargeError):
                    too_large.append(number)
                else:
                    yield number, future.result()
        yield from ((number, function(jobs[number])) for number in too_large)


def capacity_of(executor: Executor) -> int:
    """How many jobs it runs at once. Executors have no public way to tell."""
    if client := getattr(executor, "_client", None):  # Dask's
        return max(1, sum(client.nthreads().values()))
    return int(getattr(executor, "_max_workers", None) or os.cpu_count() or 1)


def completed(
    executor: Executor | ChildPool,
    calls: Sequence[Callable[[], Value]],
    most: int | None,
    check: Callable[[Budget], None] = Budget.raise_if_cancelled,
) -> Generator[tuple[int, Future[Value]], None, None]:
    """Each call's position and future, as they finish, with at most so many under way.

    While it waits, `check` is given the current budget, and may raise.
    """
    budget = current_budget()
    running: dict[Future[Value], int] = {}
    finished = SimpleQueue[Future[Value]]()
    submitted = 0
    try:
        while submitted < len(calls) or running:
            while submitted < len(calls) and len(running) < (most or _MOST_SUBMITTED):
                future = executor.submit(run_call, calls[submitted])
                running[future] = submitted
                future.add_done_callback(finished.put)
                submitted += 1
            check(budget)
            try:
                future = finished.get(timeout=_POLLING_SECONDS)
            except Empty:
                continue
            yield running.pop(future), future
    finally:
        if isinstance(executor, Executor):
            for future in running:
                future.cancel()


def run_call(function: Callable[[], Value]) -> Value:
    """Dask names a task after its function, and would print all the data of a partial."""
    return function()
