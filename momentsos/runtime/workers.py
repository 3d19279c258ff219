"""Where independent jobs run: here, on local processes, on an executor, or on a Dask cluster."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from queue import SimpleQueue
from typing import Any, TypeVar

from momentsos.errors import InputError, missing_extra
from momentsos.runtime.processes import ChildPool, ThreadPools, is_pool_worker
from momentsos.runtime.threads import thread_count

Job = TypeVar("Job")
Value = TypeVar("Value")

_WORTH_PROCESSES = 4.0
"""Seconds of work left, judged by the jobs so far."""
_MOST_SUBMITTED = 2000
_CONNECTING_SECONDS = 10
_is_in_job: ContextVar[bool] = ContextVar("is_in_job", default=False)
_PROCESSES = ThreadPools(idle_seconds=10)


@dataclass(frozen=True)
class Workers:
    given: Executor | str | int | None
    """An executor, a Dask scheduler's address, a number of processes, or None for one a core."""

    @staticmethod
    def of(workers: Any, scheduler: Any) -> "Workers":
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
        return not isinstance(self.given, Executor | str)

    @property
    def count(self) -> int:
        """Of local processes."""
        if isinstance(self.given, Integral):
            return int(self.given)
        return 1 if is_pool_worker() else thread_count()

    @contextmanager
    def executor(self) -> Iterator[Executor]:
        """For workers that are not local."""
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

        Local processes start only once the jobs prove slow enough to pay for them. A lone job runs
        here, and so may use the workers itself.
        """
        calls = [partial(_as_job, function, job) for job in jobs]
        is_alone = _is_in_job.get() or len(jobs) < 2
        if not (self.is_local or is_alone):
            with self.executor() as executor, closing(completed(executor, calls, None)) as futures:
                yield from ((number, future.result()) for number, future in futures)
            return
        start = time.monotonic()
        for done, job in enumerate(jobs):
            left = len(jobs) - done
            is_slow = (time.monotonic() - start) * left > _WORTH_PROCESSES * max(done, 1)
            if not is_alone and min(self.count, left) > 1 and is_slow:
                yield from self._on_processes(calls, done)
                return
            yield done, function(job)

    def _on_processes(
        self, calls: Sequence[Callable[[], Value]], first: int
    ) -> Iterator[tuple[int, Value]]:
        threads = max(1, thread_count() // self.count)
        with _PROCESSES.borrowed(self.count, threads) as pool:
            for number, future in completed(pool, calls[first:], self.count + 1):
                yield first + number, future.result()


def _as_job(function: Callable[[Job], Value], job: Job) -> Value:
    token = _is_in_job.set(True)
    try:
        return function(job)
    finally:
        _is_in_job.reset(token)


def completed(
    executor: Executor | ChildPool, calls: Sequence[Callable[[], Value]], most: int | None
) -> Generator[tuple[int, Future[Value]], None, None]:
    """Each call's position and future, as they finish, with at most so many under way."""
    running: dict[Future[Value], int] = {}
    finished, submitted = SimpleQueue[Future[Value]](), 0
    try:
        while submitted < len(calls) or running:
            while submitted < len(calls) and len(running) < (most or _MOST_SUBMITTED):
                running[future := executor.submit(_call, calls[submitted])] = submitted
                future.add_done_callback(finished.put)
                submitted += 1
            future = finished.get()
            yield running.pop(future), future
    finally:
        if isinstance(executor, Executor):
            for future in running:
                future.cancel()


def _call(function: Callable[[], Value]) -> Value:
    """Dask names a task after its function, and would print all the data of a partial."""
    return function()
